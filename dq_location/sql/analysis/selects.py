"""Applies the clauses of one SELECT in the order in which SQL does."""

from collections.abc import Callable, Iterator

from sqlglot import exp

from dq_location.model.query import GAP
from dq_location.model.values import replace
from dq_location.sql.analysis import functions
from dq_location.sql.analysis.filters import add_numberings, keep_where
from dq_location.sql.analysis.joins import Partner, apply_join
from dq_location.sql.analysis.members import limits
from dq_location.sql.analysis.names import Names
from dq_location.sql.analysis.notes import Bindings, Notes
from dq_location.sql.analysis.projection import Projection
from dq_location.sql.analysis.rows import NONE, Copier, Rows, Value
from dq_location.sql.analysis.values import term_value
from dq_location.sql.terms import unwrapped

RowsOf = Callable[[exp.Expr], Rows]


def select_rows(
    select: exp.Select, source: RowsOf, subquery: RowsOf, bindings: Bindings, notes: Notes
) -> Rows:
    first = select.args.get("from_")
    read = source(first.this) if first else Rows(keys=(((), "a single row"),), never_empty=True)
    rows = replace(read, requires=((read,),), select=select)
    names = Names(rows, bindings, subquery)
    if first:
        names.sources[first.this.alias_or_name.lower()] = read
    optional: list[Partner] = []
    for join in select.args.get("joins") or ():
        partner = apply_join(join, source(join.this), names, notes)
        if join.side in ("RIGHT", "FULL"):
            optional.clear()
        elif join.side and not join.is_semi_or_anti_join:
            optional.append(partner)
    for lateral in select.args.get("laterals") or ():
        names.sources[lateral.alias_or_name.lower()] = Rows.unknown()
        _explode(rows)
    keep_where(select.args.get("where"), names, notes)
    notes.limited.update(limits(select.args.get("where"), names))
    # A filter that drops a left join's unmatched rows makes it an inner join.
    for partner in reversed(optional):
        if partner.is_never_missing(rows):
            partner.match_every_row(names)
    return _output(select, names, notes)


def _output(select: exp.Select, names: Names, notes: Notes) -> Rows:
    names.calls.clear()
    rows, projection = names.rows, Projection(select, names, notes)
    if any(join.method for join in select.args.get("joins") or ()):
        rows.ordered = False
    calls = list(names.calls)
    group, having = select.args.get("group"), select.args.get("having")
    later = [
        it for clause in ("qualify", "order") if select.args.get(clause) for it in _calls(select.args[clause])
    ]
    if group or any(map(functions.is_aggregate, (*calls, *later, *(_calls(having) if having else ())))):
        _group(select, projection, names)
    elif having or not _is_row_by_row(select, calls):
        _may_total(rows)
    add_numberings(names)
    keep_where(having and having.this, names, notes)
    keep_where(select.args.get("qualify"), names, notes)
    if any(map(functions.returns_rows, calls)):
        _explode(rows)
    if group and _has_subtotals(group):
        # A subtotal has NULL in place of any expression that is grouped by.
        rows = replace(Copier(optional=False).rows(rows), keys=(), never_null=frozenset(), select=None)
    distinct = select.args.get("distinct")
    if distinct and (on := distinct.args.get("on")):
        rows.collapse([_item(by, projection, names) for by in on.expressions], "deduplication")
        rows.depend_on(rows.reads)
        rows.keeps = NONE
    elif distinct:
        rows.distinct()
    return rows


def _group(select: exp.Select, projection: Projection, names: Names) -> None:
    rows, group = names.rows, select.args.get("group")
    if group is None:
        key = []
    elif group.args.get("all") and not group.expressions:
        key = _all_but_aggregates(projection, names)
    else:
        key = [_item(by, projection, names) for by in group.expressions]
    if any(value.measure for _, value in projection.items):
        rows.details = rows.details or _measured(projection, names)
    if group is None:
        names.bindings.totals[id(select)] = replace(rows)
        _may_total(rows)
        rows.never_empty = True
    elif _has_subtotals(group):
        _may_total(rows)
        rows.depend_on(rows.reads)
    elif all(value.constant for value in key) or (group.args.get("all") and not _reads_a_row(select)):
        _may_total(rows)
    else:
        names.bindings.groups[id(select)] = key
    rows.keys = ()
    rows.collapse(key, "GROUP BY")


def _may_total(rows: Rows) -> None:
    """An aggregate of no rows is still a row."""
    rows.needs, rows.repeats, rows.conditions, rows.requires = NONE, NONE, (), ()
    rows.never_null &= set(rows.columns.values())


def _explode(rows: Rows) -> None:
    rows.multiply()
    rows.lose_rows()


def _item(node: exp.Expr, projection: Projection, names: Names) -> Value:
    """An item of GROUP BY or DISTINCT ON, which may be a position."""
    if not unwrapped(node).is_int:
        return term_value(node, names)
    position = unwrapped(node).to_py()
    return projection.positions[position - 1] if 0 < position <= len(projection.positions) else Value()


def _all_but_aggregates(projection: Projection, names: Names) -> list[Value]:
    totals = {
        value: node for node, value in projection.items if any(map(functions.is_aggregate, _calls(node)))
    }
    key = [value for value in names.rows.columns.values() if value not in totals]
    # In `a + sum(b)`, `a` is grouped by as well.
    beside = (
        it for node in totals.values() for it in node.dfs(prune=_ends_a_row) if isinstance(it, exp.Column)
    )
    hidden = [value for column in beside if (value := names.find(column)) not in totals]
    # Beside a `*` the key is not known, and DuckDB does not group a list of constants at all.
    unsure = names.rows.stars or (not totals and all(value.constant for value in key))
    return [*key, *hidden, *([Value()] if unsure else [])]


def _has_subtotals(group: exp.Group) -> bool:
    listed = any(
        isinstance(it, exp.Rollup | exp.Cube | exp.GroupingSets | exp.Tuple) for it in group.expressions
    )
    return listed or any(given for name, given in group.args.items() if name not in ("expressions", "all"))


def _calls(node: exp.Expr) -> Iterator[exp.Expr]:
    """The functions of an expression, outside its subqueries."""
    if not isinstance(node, exp.Column):
        parts = node.dfs(prune=lambda it: isinstance(it, exp.Query))
        yield from (part for part in parts if isinstance(part, exp.Func | exp.Unnest))


def _ends_a_row(node: exp.Expr) -> bool:
    return isinstance(
        node, exp.Query | exp.Anonymous | exp.Filter | exp.WithinGroup
    ) or functions.is_aggregate(node)


def _reads_a_row(select: exp.Select) -> bool:
    """Whether the select list names a column outside anything that may be an aggregate."""
    parts = (part for node in select.expressions for part in node.dfs(prune=_ends_a_row))
    return any(isinstance(it, exp.Column | exp.Star) and not it.name.lower().startswith(GAP) for it in parts)


def _is_row_by_row(select: exp.Select, calls: list[exp.Expr]) -> bool:
    """A function that is not known, or a macro, may be an aggregate."""
    if _reads_a_row(select):
        return True
    return not any(isinstance(it, exp.Anonymous) for it in calls) and not any(
        it.find(exp.Column) for it in select.expressions
    )


def _measured(projection: Projection, names: Names) -> tuple[str, ...]:
    """The parents whose rows are totalled, which under a calendar are not the ones in FROM position."""
    drivers = names.rows.drivers
    columns = (c for node, value in projection.items if value.measure for c in node.find_all(exp.Column))
    origins = [names.bindings.values.get(id(column), Value()).origins for column in columns]
    parents = dict.fromkeys(parent for found in origins for parent, _ in found)
    # Beside a value that is computed from the drivers' rows, a parent's column is only a rate or a unit.
    return tuple(parents) if parents and all(origins) and parents.keys().isdisjoint(drivers) else drivers
