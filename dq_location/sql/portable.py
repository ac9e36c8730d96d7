"""Prepares a warehouse's query for scratch DuckDB: one spelling, a fixed clock, only stand-in tables."""

from collections.abc import Sequence
from datetime import datetime

from sqlglot import exp

from dq_location.model.query import RELATION, Query, relation
from dq_location.sql.clock import is_clock
from dq_location.sql.parse import Untranslatable, parse

# Later than any date that a repository is likely to have written into a filter.
NOW = datetime(2035, 6, 15, 12)

_DATES = frozenset({"current_date", "curdate", "utc_date", "today"})
_WIDEST_INTEGERS = frozenset({exp.DType.UINT256, exp.DType.INT256})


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
    return tree, _localize(tree, dialect, names), fix_clock(tree)


def fix_clock(tree: exp.Expr) -> bool:
    """Replaces every reading of the clock below the root by `NOW`, and says whether there was one."""
    readings = [node for node in tree.find_all(exp.Func, exp.Column) if is_clock(node)]
    for node in readings:
        name = (node.name if isinstance(node, exp.Anonymous | exp.Column) else node.sql_name()).lower()
        moment, type_name = (NOW.date(), "DATE") if name in _DATES else (NOW, "TIMESTAMP")
        if name == "current_time":
            node.replace(exp.cast(exp.Literal.string(str(NOW.time())), "TIME"))
        else:
            node.replace(exp.cast(exp.Literal.string(str(moment)), type_name))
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
        elif isinstance(node, exp.DataType) and node.this in _WIDEST_INTEGERS:
            node.set("this", exp.DType.INT128)
        elif isinstance(node, exp.Typeof) and dialect != "duckdb":
            raise Untranslatable(f"it compares {dialect}'s type names, which differ from DuckDB's")
        elif isinstance(node, exp.TableSample):
            raise Untranslatable("it reads a random sample")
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
        if table.db == "information_schema":
            raise Untranslatable("it reads the warehouse's catalog")
        if table.db or table.name not in ctes:
            name = ".".join(part.name for part in table.parts)
            _renumber(table, named.setdefault(name, len(names) + len(named)))
    return tuple(named)


def _renumber(table: exp.Table, index: int) -> None:
    if not table.alias:
        table.set("alias", exp.TableAlias(this=table.this))
    table.set("this", exp.to_identifier(relation(index)))
    table.set("db", None)
    table.set("catalog", None)
