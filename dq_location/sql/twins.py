"""Sees that both sides of a comparison are the same totals of the same rows, as after a copy and paste."""

from collections.abc import Mapping

from sqlglot import exp
from sqlglot.optimizer.scope import Scope

from dq_location.sql.terms import conjuncts


def twin_columns(
    select: exp.Select, sources: Mapping[str, exp.Table | Scope]
) -> dict[tuple[str, str], exp.Column]:
    """If the select pairs each group with itself: by alias and name, the same column of the first side."""
    joins = select.args.get("joins") or []
    sides = [it.expression for it in sources.values() if isinstance(it, Scope) and not it.outer_columns]
    if len(joins) != 1 or len(sides) != 2 or joins[0].side or joins[0].kind == "ANTI":
        return {}
    first, second = sides
    if not (isinstance(first, exp.Select) and isinstance(second, exp.Select)):
        return {}
    if _unnamed(first) != _unnamed(second) or first.find(exp.Window) or first.is_star:
        return {}
    one, other = sources
    same: dict[tuple[str, str], exp.Column] = {}
    for ours, theirs in zip(first.selects, second.selects, strict=True):
        column = exp.column(ours.alias_or_name, one)
        same |= {(table, ours.alias_or_name): column for table in (one, "")}
        same |= {(table, theirs.alias_or_name): column for table in (other, "")}
    keys = {it.alias_or_name for it in first.selects if not it.find(exp.AggFunc)}
    group = first.args.get("group")
    selected = [item.unalias() for item in first.selects]
    grouped_by = group.expressions if group else []
    one_row_each = len(keys) == len(grouped_by) < len(selected) and all(
        it.is_int or it in selected for it in grouped_by
    )
    return same if one_row_each and keys <= _matched_with_itself(joins[0], same) else {}


def _unnamed(select: exp.Select) -> exp.Select:
    copy = select.copy()
    copy.set("expressions", [item.unalias() for item in copy.selects])
    return copy


def _matched_with_itself(join: exp.Join, same: Mapping[tuple[str, str], exp.Column]) -> set[str]:
    names = {column.name for column in join.args.get("using") or ()}
    for term in conjuncts(join.args.get("on")):
        if (
            isinstance(term, exp.EQ)
            and isinstance(term.left, exp.Column)
            and isinstance(term.right, exp.Column)
        ):
            left, right = (same.get((side.table, side.name)) for side in (term.left, term.right))
            if left and left == right and term.left != term.right:
                names.add(left.name)
    return names
