"""What dbt's four built-in tests promise."""

import re
from collections.abc import Mapping
from typing import Any

from dq_location.model.rule import AcceptedValues, NotNull, Reference, Rule, Unique
from dq_location.model.span import Setting, Span
from dq_location.readers.dbt.config import Config
from dq_location.readers.dbt.packages.arguments import column_of
from dq_location.readers.dbt.templates.relations import Relation
from dq_location.readers.dbt.templates.unknown import reason_of

BUILT_IN = ("unique", "not_null", "accepted_values", "relationships")
_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_NO_MYTH = Setting("")


def built_in_rules(name: str, arguments: Mapping[str, Any]) -> tuple[Rule, ...]:
    column = column_of(arguments.get("column_name"))
    if column is None:
        return ()
    if name == "unique":
        return (Unique((column,)),)
    if name == "not_null":
        return (NotNull(column),)
    if name == "relationships":
        parent, key = arguments.get("to"), column_of(arguments.get("field"))
        return (Reference((column,), parent.dataset, (key,)),) if isinstance(parent, Relation) and key else ()
    values, quoted = arguments.get("values"), bool(arguments.get("quote", True))
    if not isinstance(values, list | tuple) or reason_of(list(values)):
        return ()
    texts = [str(value) for value in values]
    if not quoted and all(len(text) > 1 and text[0] == text[-1] == "'" for text in texts):
        texts, quoted = [text[1:-1] for text in texts], True
    return (AcceptedValues(column, tuple(text.replace("''", "'") for text in texts), quoted=quoted),)


def myth_of(rules: tuple[Rule, ...], config: Config, span: Span) -> Setting[str]:
    match rules:
        case (AcceptedValues(values=values, quoted=True, negated=False),):
            if values and all(map(_NUMBER.fullmatch, values)):
                return Setting(
                    "quoted numbers are cast to the column's type, so a bad value still fails", span
                )
    stores = config.setting("store_failures")
    if stores.value is True:
        return Setting("store_failures keeps the failing rows and does not change the verdict", stores.origin)
    return _NO_MYTH
