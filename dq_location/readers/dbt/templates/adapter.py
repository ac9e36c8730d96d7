"""Answers a template's questions to the warehouse, as far as the files can."""

from collections.abc import Callable
from typing import Any

from dq_location.readers.dbt.graph import Resource
from dq_location.readers.dbt.index import Definition, Index
from dq_location.readers.dbt.templates.relations import Relation, column
from dq_location.readers.dbt.templates.unknown import Unknown, guess
from dq_location.readers.dbt.warehouse import Warehouse
from dq_location.readers.seeds import read_seed


def introspection(
    index: Index, warehouse: Warehouse, this: Relation | None, is_incremental: Callable[[], bool]
) -> dict[str, Any]:
    def get_relation(database: Any = None, schema: Any = None, identifier: Any = None) -> Any:
        if this and identifier == this.identifier:
            return this if is_incremental() else None
        # A table that the project declares is taken to exist, here as everywhere in an audit.
        found = index.with_table(str(identifier))
        return found.relation() if found else Unknown("whether a table exists is only known to the warehouse")

    def get_columns_in_relation(relation: Any) -> Any:
        reason = "a table's columns are only known to the warehouse"
        definition = index.by_id.get(relation.dataset) if isinstance(relation, Relation) else None
        if definition is None:
            return Unknown(reason)
        if definition.resource is Resource.SEED:
            names = read_seed(definition.package.tree, definition.span.file, {}).columns
            return [column(name, None, warehouse.quote) for name in names]
        declared = [entry.fields for entry in definition.columns() if not entry.discard]
        if declared and not _contracted(definition):
            guess(reason)
        columns = [column(str(each.get("name")), each.get("data_type"), warehouse.quote) for each in declared]
        return columns or Unknown(reason)

    return {
        "type": lambda: warehouse.type,
        "quote": lambda name: warehouse.quote(name),
        "get_relation": get_relation,
        "get_columns_in_relation": get_columns_in_relation,
    }


def _contracted(definition: Definition) -> bool:
    """Only a contract promises that the declared columns are all of them."""
    return definition.fields.map("config").map("contract").get("enforced") is True
