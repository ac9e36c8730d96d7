"""Constraints that a model puts on its table with no contract: in a post-hook, or as a unique index."""

import re
from collections.abc import Iterator

from msgspec import Struct

from dq_location.model.span import Span
from dq_location.readers.dbt.config import Config, listed
from dq_location.readers.dbt.packages.arguments import columns_of

_THIS = r"\{\{-?\s*this\s*-?\}\}"
_ALTER = rf"alter\s+table\s+{_THIS}\s+"
_COLUMNS = r'\s*\(([\w\s,"]+)\)'
_ADD = rf"{_ALTER}add\s+(?:constraint\s[^;()]{{1,200}}?\s)?"
_STATEMENTS = (
    ("not_null", rf'{_ALTER}(?:alter|modify)\s+(?:column\s+)?([\w"]+)\s+(?:set\s+)?not\s+null'),
    ("primary_key", rf"{_ADD}primary\s+key{_COLUMNS}"),
    ("unique", rf"{_ADD}unique{_COLUMNS}"),
    ("unique", rf"create\s+unique\s+index\s[^;()]{{0,200}}?\bon\s+{_THIS}{_COLUMNS}(?!\s*where)"),
)
_PATTERNS = [(kind, re.compile(statement, re.IGNORECASE)) for kind, statement in _STATEMENTS]


class TableConstraint(Struct, frozen=True):
    # As a contract would name it, such as "primary_key".
    kind: str
    columns: tuple[str, ...]
    span: Span


def table_constraints(config: Config, model: Span) -> Iterator[TableConstraint]:
    """A hook is read as it is written, and never run."""
    for setting in (*config.each("post_hook"), *config.each("post-hook")):
        for hook in listed(setting.value):
            sql = str(hook.get("sql") if isinstance(hook, dict) else hook)
            for kind, pattern in _PATTERNS:
                for names in pattern.findall(sql):
                    yield TableConstraint(kind, columns_of(names.split(",")), setting.origin or model)
    indexes = config.setting("indexes")
    for index in listed(indexes.value):
        if isinstance(index, dict) and index.get("unique") is True:
            yield TableConstraint("unique", columns_of(listed(index.get("columns"))), indexes.origin or model)
