"""The rows of a UNION, INTERSECT or EXCEPT."""

from itertools import chain

from sqlglot import exp

from dq_location.model.values import replace
from dq_location.sql.analysis.rows import NONE, Rows, Value


def union(branches: list[Rows], *, by_name: bool, distinct: bool) -> Rows:
    first = branches[0]
    names = list(dict.fromkeys(chain(*(it.columns for it in branches))) if by_name else first.columns)
    aligned = [_aligned(branch, first, names, by_name=by_name) for branch in branches]
    stacks = dict(zip(names, zip(*aligned, strict=True), strict=True))
    columns = {name: _merged(name, stack) for name, stack in stacks.items()}
    details = [branch.details for branch in branches]
    rows = Rows(
        columns=columns,
        ordered=first.ordered and not by_name,
        never_null=frozenset(
            columns[name]
            for name, stack in stacks.items()
            if all(value in branch.never_null for value, branch in zip(stack, branches, strict=True))
        ),
        drivers=tuple(dict.fromkeys(chain(*(branch.drivers for branch in branches)))),
        details=tuple(dict.fromkeys(chain(*details))) if all(details) else (),
        needs=frozenset.intersection(*(branch.needs for branch in branches)),
        keeps=NONE.union(*(branch.keeps for branch in branches)),
        repeats=NONE.union(*(branch.repeats for branch in branches)),
        filters=any(branch.filters for branch in branches),
        multiplies=True,
        never_empty=any(branch.never_empty for branch in branches),
        requires=(tuple(branches),),
    )
    if all(_is_alike(branch, first) and all(it.table.dataset for it in branch.stars) for branch in branches):
        rows.stars = tuple(dict.fromkeys(chain(*(branch.stars for branch in branches))))
    elif first.stars or (by_name and any(branch.stars for branch in branches)):
        rows.stars = Rows.unknown().stars
    for branch in branches:
        rows.absorb(branch)
    if distinct:
        rows.distinct()
    return rows


def compared(query: exp.SetOperation, left: Rows, right: Rows) -> Rows:
    """INTERSECT and EXCEPT keep some of the left side's rows."""
    rows = replace(left, filters=True, repeats=NONE, requires=((left,),), select=None)
    rows.lose_rows()
    rows.absorb(right)
    rows.depend_on(rows.reads)
    if isinstance(query, exp.Intersect):
        rows.needs |= right.needs
        rows.requires += ((right,),)
    elif left.select and left.select == right.select:
        rows.conditions += (exp.false(),)
    return rows


def _is_alike(branch: Rows, first: Rows) -> bool:
    """Tables that are stacked with `*` are taken to have their columns in the same order."""
    return bool(branch.stars and first.stars) and list(branch.columns) == list(first.columns)


def _aligned(branch: Rows, first: Rows, names: list[str], *, by_name: bool) -> list[Value]:
    if by_name or branch is first or _is_alike(branch, first):
        return [branch.columns.get(name) or Value(optional=not branch.stars) for name in names]
    if branch.ordered and first.ordered and len(branch.columns) == len(names):
        return list(branch.columns.values())
    counts = NONE.union(*(value.counts for value in branch.columns.values()))
    return [Value(counts=counts, ranked=any(it.ranked for it in branch.columns.values())) for _ in names]


def _merged(name: str, values: tuple[Value, ...]) -> Value:
    copied = all(value.origins for value in values)
    return Value(
        name,
        tuple(dict.fromkeys(origin for value in values for origin in value.origins)) if copied else (),
        cast=any(value.cast for value in values),
        counts=NONE.union(*(value.counts for value in values)),
        optional=any(value.optional for value in values),
        closed=all(value.closed for value in values),
        stamped=all(value.stamped for value in values),
        computed=any(value.computed for value in values),
        measure=any(value.measure for value in values),
        ranked=any(value.ranked for value in values),
    )
