"""What `ref()`, `source()` and `this` give to a template.

The sandbox shows a template every attribute without a leading underscore, so none may lead back to us.
"""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from dq_location.cache.entries import storable
from dq_location.readers.dbt.templates.unknown import Unknown, relation_mark

_TEXT_TYPES = dict.fromkeys(("bigquery", "databricks", "spark"), "string")
_TEXT_TYPES |= dict.fromkeys(("trino", "athena"), "varchar")
_NUMBER_TYPES = {
    "bigquery": {"float": "float64", "integer": "int64"},
    "trino": {"float": "double"},
    "athena": {"float": "double"},
}


@storable
class Relation:
    type = "table"
    is_table = True
    is_view = is_cte = False

    def __init__(self, dataset: str, name: str) -> None:
        self.dataset = dataset
        self.identifier = self.name = self.table = name

    @property
    def schema(self) -> Unknown:
        return schema_of(self.dataset, self.name)

    database = project = schema

    def __repr__(self) -> str:
        return relation_mark(self.dataset)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Relation) and other.dataset == self.dataset

    def __hash__(self) -> int:
        return hash(self.dataset)

    def render(self) -> str:
        return repr(self)

    def include(self, *_: Any, **__: Any) -> "Relation":
        return self

    quote = replace_path = incorporate = include


def schema_of(dataset: str, table: str) -> Unknown:
    return Unknown("a table's schema is only known at run time", "schema", dataset, table)


def api(adapter: str, create: Callable[..., Any]) -> SimpleNamespace:
    def translate_type(name: str) -> str:
        types = {"string": _TEXT_TYPES.get(adapter, "text"), **_NUMBER_TYPES.get(adapter, {})}
        return types.get(name.lower(), name)

    def numeric_type(name: str, precision: int, scale: int) -> str:
        return name if adapter == "bigquery" else f"{name}({precision},{scale})"

    return SimpleNamespace(
        Column=SimpleNamespace(translate_type=translate_type, numeric_type=numeric_type),
        Relation=SimpleNamespace(create=create),
    )
