"""Prepares a warehouse's query for scratch DuckDB: one spelling, a fixed clock, only stand-in tables."""

from collections.abc import Sequence
from datetime import timedelta

from sqlglot import exp

from dq_location.model.query import RELATION, Query, relation
from dq_location.sql.clock import NOW, is_clock, rendered_from_clock
from dq_location.sql.parse import Untranslatable, parse
from dq_location.sql.terms import is_sequence

# The readings of the clock that are not timestamps.
_READINGS = {
    **dict.fromkeys(("current_date", "curdate", "utc_date", "today"), (str(NOW.date()), "DATE")),
    "yesterday": (str(NOW.date() - timedelta(days=1)), "DATE"),
    "current_time": (str(NOW.time()), "TIME"),
}
_CATALOGS = frozenset({"information_schema", "account_usage", "pg_catalog"})
_EXTRACTED_TYPES = {"date": "DATE", "time": "TIME", "datetime": "TIMESTAMP"}
# Stand-in times have no zone.
_SNOWFLAKE_TIMES = frozenset({"to_timestamp", "to_timestamp_ltz", "to_timestamp_tz"})
_CLICKHOUSE_CASTS = {"todate": "DATE", "todatetime": "TIMESTAMP"}
_WIDEST_INTEGERS = frozenset({exp.DType.UINT256, exp.DType.INT256})
# Where DuckDB differs: its LIKE has no escape character, and its COUNT_IF of nothing is NULL.
_BACKSLASH_ESCAPES = frozenset(
    {"bigquery", "postgres", "redshift", "mysql", "spark", "databricks", "clickhouse"}
)
_COUNTS_FROM_ZERO = frozenset({"bigquery", "trino", "athena", "presto", "spark", "databricks", "clickhouse"})


def qualifiers(query: Query) -> tuple[str | None, ...]:
    """For each relation, its own name if the SQL may use that to qualify columns, as in `orders.id`."""
    lowered = query.text.lower()
    names = (dataset.rpartition(".")[2].lower() for dataset in query.datasets)
    return tuple(name if f"{name}." in lowered or f'{name}".' in lowered else None for name in names)


def portable(text: str, dialect: str, names: Sequence[str | None]) -> tuple[exp.Expr, tuple[str, ...], bool]:
    """The query's tree, the tables that it names outright, and whether it reads the clock.

    `names` are its `qualifiers`.
    """
    tree = parse(text, dialect)
    return tree, _localize(tree, dialect, names), fix_clock(tree) or rendered_from_clock(text)


def fix_clock(tree: exp.Expr) -> bool:
    """Replaces every reading of the clock below the root by `NOW`, and says whether there was one."""
    readings = [node for node in tree.find_all(exp.Func, exp.Column) if is_clock(node)]
    for node in readings:
        name = (
            node.sql_name()
            if isinstance(node, exp.Func) and not isinstance(node, exp.Anonymous)
            else node.name
        ).lower()
        moment, type_name = _READINGS.get(name, (str(NOW), "TIMESTAMP"))
        node.replace(exp.cast(exp.Literal.string(moment), type_name))
    return bool(readings)


def _localize(tree: exp.Expr, dialect: str, names: Sequence[str | None]) -> tuple[str, ...]:
    """Rewrites the tree in place. Tables named outright are numbered after the relations, and returned."""
    if not isinstance(tree, exp.Query):
        raise Untranslatable("the SQL is not a query")
    tables, ctes = [], set()
    for node in list(tree.walk()):
        if isinstance(node, exp.Identifier):
            node.set("this", node.name.lower())
        elif isinstance(node, exp.Table):
            tables.append(node)
        elif isinstance(node, exp.CTE):
            ctes.add(node.alias.lower())
        else:
            _mend(node, dialect)
    named: dict[str, int] = {}
    for table in tables:
        if not isinstance(table.this, exp.Identifier):
            continue
        if numbered := RELATION.fullmatch(table.name):
            if int(numbered[1]) >= len(names):
                raise Untranslatable(f"the name {table.name} is reserved for scratch data")
            if not table.alias and (own := names[int(numbered[1])]):
                table.set("alias", exp.TableAlias(this=exp.to_identifier(own)))
            continue
        if table.db in _CATALOGS or table.name == "__tables__":
            raise Untranslatable("it reads the warehouse's catalog")
        if table.db or table.name not in ctes:
            name = ".".join(part.name for part in table.parts)
            _renumber(table, named.setdefault(name, len(names) + len(named)))
    return tuple(named)


def _mend(node: exp.Expr, dialect: str) -> None:
    """Forms that sqlglot passes on, and that DuckDB would reject or read in another way."""
    if isinstance(node, exp.DataType) and node.this in _WIDEST_INTEGERS:
        node.set("this", exp.DType.INT128)
    elif isinstance(node, exp.Typeof) and dialect != "duckdb":
        raise Untranslatable(f"it compares {dialect}'s type names, which differ from DuckDB's")
    elif isinstance(node, exp.TableSample):
        raise Untranslatable("it reads a random sample")
    elif isinstance(node, exp.SafeFunc):
        node.replace(exp.Try(this=node.this))
    elif isinstance(node, exp.Chr):
        node.set("expressions", [exp.cast(code, "INT", copy=False) for code in node.expressions])
    elif isinstance(node, exp.Like | exp.ILike) and dialect in _BACKSLASH_ESCAPES:
        _escape_by_backslash(node)
    elif isinstance(node, exp.CountIf) and dialect in _COUNTS_FROM_ZERO and not node.find(exp.Distinct):
        node.replace(exp.Count(this=exp.Nullif(this=node.this, expression=exp.false())))
    elif is_sequence(node):
        node.replace(exp.Window(this=exp.RowNumber(), over="OVER"))
    elif isinstance(node, exp.Unnest):
        _qualify_element(node)
    elif isinstance(node, exp.Anonymous):
        _mend_call(node, dialect)
    elif isinstance(node, exp.Extract) and (type_name := _EXTRACTED_TYPES.get(node.name.lower())):
        node.replace(exp.cast(node.expression, type_name, copy=False))


def _mend_call(call: exp.Anonymous, dialect: str) -> None:
    name = call.name.lower()
    if name in _SNOWFLAKE_TIMES and (dialect == "snowflake" or name != "to_timestamp"):
        call.set("this", "to_timestamp_ntz")
    elif name in _CLICKHOUSE_CASTS and len(call.expressions) == 1:
        call.replace(exp.cast(call.expressions[0], _CLICKHOUSE_CASTS[name], copy=False))


def _escape_by_backslash(like: exp.Expr) -> None:
    if "\\" in like.expression.name and not isinstance(like.parent, exp.Escape):
        escaped = like.replace(exp.Escape(expression=exp.Literal.string("\\")))
        escaped.set("this", like)


def _qualify_element(unnest: exp.Unnest) -> None:
    """After BigQuery's `unnest(tags) as tags` the name means the element; DuckDB finds it ambiguous."""
    alias, select = unnest.args.get("alias"), unnest.parent_select
    if not (alias and select and len(alias.columns) == 1 and not alias.this):
        return
    name = alias.columns[0].name.lower()
    if any(column.name.lower() == name for column in unnest.find_all(exp.Column)):
        alias.set("this", exp.to_identifier(f"{name}_elements"))
        for column in select.find_all(exp.Column):
            outside = column.parent_select is select and column.find_ancestor(exp.Unnest) is not unnest
            if outside and not column.table and column.name.lower() == name:
                column.set("table", alias.this.copy())


def _renumber(table: exp.Table, index: int) -> None:
    if not table.alias:
        table.set("alias", exp.TableAlias(this=table.this))
    table.set("this", exp.to_identifier(relation(index)))
    table.set("db", None)
    table.set("catalog", None)
