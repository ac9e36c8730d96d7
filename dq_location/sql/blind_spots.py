"""Forms of SQL that keep a test from returning a row. Each is a lead for an experiment, not a verdict."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from sqlglot import exp

from dq_location.sql import signatures
from dq_location.sql.families import ISO_DATE
from dq_location.sql.origins import Origins, Slot
from dq_location.sql.parse import to_duckdb
from dq_location.sql.terms import conjuncts


@dataclass(frozen=True, slots=True)
class BlindSpots:
    # Filters that every returned row must pass, where trying a few values settles whether any can.
    filters: tuple[str, ...] = ()
    # The columns of `NOT IN (subquery)`, which one NULL turns off.
    not_in: tuple[Slot, ...] = ()
    # It judges one aggregate of a whole table, which is NULL when the table is empty.
    whole_table_aggregate: bool = False
    # It compares groups through an inner join.
    inner_join_of_groups: bool = False


def blind_spots(tree: exp.Expr, origins: Origins) -> BlindSpots:
    selects = list(tree.find_all(exp.Select))
    joins = [join for select in selects for join in select.args.get("joins") or ()]
    keyed = [join for join in joins if join.args.get("on") or join.args.get("using")]
    return BlindSpots(
        filters=tuple(_filters(origins)),
        not_in=tuple(slot for node in tree.find_all(exp.In) for slot in _nullable_list(node, origins)),
        whole_table_aggregate=any(map(_aggregates_whole_table, selects)),
        inner_join_of_groups=bool(keyed)
        and not any(join.side for join in keyed)
        and not tree.find(exp.SetOperation)
        and any(select.args.get("group") for select in selects),
    )


def _decidable(condition: exp.Expr) -> bool:
    """Whether it only compares bare columns with literals, so that values around those cover every case."""
    condition = condition.unnest()
    if isinstance(condition, exp.And | exp.Or):
        return _decidable(condition.left) and _decidable(condition.right)
    if isinstance(condition, exp.Not):
        return _decidable(condition.this)
    if isinstance(condition, exp.Boolean | exp.Null | exp.Column):
        return True
    if not isinstance(condition, (*signatures.COMPARISONS, exp.Is, exp.In, exp.Between)):
        return False
    operands = list(condition.iter_expressions())
    columns = {operand.sql() for operand in operands if isinstance(operand, exp.Column)}
    constants = [operand for operand in operands if not isinstance(operand, exp.Column)]
    ordered = isinstance(condition, (*signatures.ORDERINGS, exp.Between))
    return len(columns) <= 1 and all(_plain(constant, ordered and bool(columns)) for constant in constants)


def _plain(constant: exp.Expr, ordered: bool) -> bool:
    """Whether stand-in values can hit the constant and, where order matters, lie on either side of it."""
    if constant.is_string:
        return _is_time(constant.name) if ISO_DATE.match(constant.name) else not ordered
    if constant.is_number:
        # Its neighbours are one away, which a huge double loses, and a millionth away.
        number = constant.to_py()
        return abs(number) < 10**15 and (not ordered or round(number, 5) == number)
    return isinstance(constant, exp.Boolean | exp.Null)


def _is_time(text: str) -> bool:
    try:
        datetime.fromisoformat(text)
    except ValueError:
        return False
    return True


def _filters(origins: Origins) -> list[str]:
    """Follows the result down through selects that return no row when they are given none."""
    filters = []
    scope = origins.scopes[-1] if origins.scopes else None
    while scope is not None and isinstance(select := scope.expression, exp.Select):
        limit = select.args.get("limit")
        if isinstance(limit, exp.Limit) and limit.expression.name == "0":
            filters.append("false")
        if having := select.args.get("having"):
            # A group holds at least one row.
            filters.append(
                decidable_part(exp.and_(having.this, "count(*) > 0" if select.args.get("group") else None))
            )
        aggregates = select.args.get("having") or any(item.find(exp.AggFunc) for item in select.selects)
        if aggregates and not select.args.get("group"):
            break
        if where := select.args.get("where"):
            filters.append(decidable_part(exp.and_(where.this, *_matched(select, where.this))))
        sources = list(origins.sources(scope).values())
        scope = sources[0] if len(sources) == 1 and not isinstance(sources[0], exp.Table) else None
    query = scope.expression if scope else None
    if isinstance(query, exp.Except) and query.this.unnest() == query.expression.unnest():
        filters.append("false")
    return filters


def _matched(select: exp.Select, where: exp.Expr) -> Iterator[exp.Expr]:
    """That a join's columns are not NULL, where it is inner or the filter drops its unmatched rows."""
    compared = [term for term in conjuncts(where) if isinstance(term, signatures.COMPARISONS)]
    needed = {
        side.table for term in compared for side in term.iter_expressions() if isinstance(side, exp.Column)
    }
    joins = select.args.get("joins") or ()
    for join in () if any(join.side in ("RIGHT", "FULL") for join in joins) else joins:
        inner = not join.side or join.this.alias_or_name in needed
        if inner and join.kind != "ANTI" and join.args.get("on"):
            sides = (
                s for t in conjuncts(join.args["on"]) if isinstance(t, exp.EQ) for s in t.iter_expressions()
            )
            yield from (side.is_(exp.null()).not_() for side in sides if isinstance(side, exp.Column))


def decidable_part(whole: exp.Expr) -> str:
    """A DuckDB condition that the whole implies, and that values around its literals can settle."""
    condition = exp.paren(whole)
    counts = list(condition.find_all(exp.Count))
    for count in counts:
        count.replace(exp.column(count.sql(), quoted=True))
    for column in list(condition.find_all(exp.Column)):
        column.replace(exp.column("_".join(part.name for part in column.parts), quoted=True))
    terms = list(conjuncts(condition))
    # A column that must be NULL has one value, which settles any term about that column alone.
    nulls = [{t.this.sql()} for t in terms if isinstance(t, exp.Is) and t.sql().endswith("IS NULL")]
    kept = [
        f"({to_duckdb(t)})"
        for t in terms
        if _decidable(t) or (_columns(t) in nulls and not t.find(exp.Query))
    ]
    names = [to_duckdb(exp.column(count.sql(), quoted=True)) for count in counts]
    never_negative = [f"{name} >= 0 and ({name} = 0 or {name} >= 1)" for name in dict.fromkeys(names)]
    return " and ".join(kept + never_negative) if kept else "true"


def _columns(term: exp.Expr) -> set[str]:
    return {column.sql() for column in term.find_all(exp.Column)}


def _nullable_list(node: exp.In, origins: Origins) -> list[Slot]:
    query = node.args.get("query")
    if not isinstance(node.parent, exp.Not) or query is None or not query.selects:
        return []
    listed = query.selects[0].unalias()
    traced = origins.of(listed) if isinstance(listed, exp.Column) else []
    return [origin for origin in traced if isinstance(origin, Slot)]


def _aggregates_whole_table(select: exp.Select) -> bool:
    clauses = [*select.expressions, *filter(None, [select.args.get("having")])]
    found = [node for clause in clauses for node in clause.find_all(exp.Max, exp.Min, exp.Sum, exp.Avg)]
    return not select.args.get("group") and any(not node.find_ancestor(exp.Window) for node in found)
