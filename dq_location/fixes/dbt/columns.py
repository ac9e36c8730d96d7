"""How a column must be written for the warehouse to find it.

DuckDB ignores letter case even in quotes, so no proof would notice a name that Snowflake refuses.
"""

from sqlglot import Dialect, exp

from dq_location.model.dataset import Dataset
from dq_location.sql.parse import Untranslatable, parse


def spelled(column: str, dataset: Dataset) -> str:
    """In quotes where the model's own SQL quotes it, and the quotes matter."""
    if dataset.query is None:
        return column
    try:
        tree = parse(dataset.query.text, dataset.query.dialect)
    except Untranslatable:
        return column
    queries = [tree, *reversed(tree.ctes)] if isinstance(tree, exp.Query) else []
    outputs = (it for query in queries for it in query.selects if it.output_name.lower() == column)
    name = next((it.args.get("alias", it.this) for it in outputs), None)
    if not isinstance(name, exp.Identifier) or not name.quoted:
        return column
    dialect = Dialect.get_or_raise(dataset.query.dialect)
    return name.sql(dialect) if dialect.case_sensitive(name.name) or not column.isidentifier() else column
