"""Rows whose statistic lies within bounds. A profiler's bounds are too narrow to be hit by chance."""

import re
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from fractions import Fraction
from math import ceil

from dq_location.model.rule import Bounds, Rule, Statistic
from dq_location.model.table import Bulk, Cell, Table
from dq_location.model.values import replace
from dq_location.sql.families import Family
from dq_location.twin.cells import as_number
from dq_location.twin.tables import retyped, with_cells
from dq_location.twin.world import World

MAX_ROWS = 2_000_000

_FUNCTION = re.compile(r'(?:coalesce\()?(\w+)\((distinct |length\()?"([^"]+)"')
_GROUP_SIZE = re.compile(r"""count\(\*\) filter \(where "([^"]+)" (?:is null|= '(.*)')\)""", re.DOTALL)
_QUANTILE = re.compile(r'quantile_disc\("([^"]+)", (\d*\.?\d+)\)')
# The values of one column whose statistic is `x`.
_VALUES: dict[str, Callable[[Decimal], list[Decimal]]] = {
    "min|max|avg|median|sum": lambda x: [x],
    "stddev|stddev_samp": lambda x: [-x, Decimal(0), x],
    "stddev_pop": lambda x: [-x, x],
    "variance|var_samp": lambda x: [-abs(x).sqrt(), Decimal(0), abs(x).sqrt()],
    "var_pop": lambda x: [-abs(x).sqrt(), abs(x).sqrt()],
}


def fitted(world: World, dataset: str, rules: Sequence[Rule]) -> Iterator[World]:
    """The world with the dataset's rows made to keep the rules, if they are statistics of a known form."""
    statistics = [rule for rule in rules if isinstance(rule, Statistic)]
    table = world.tables[dataset]
    for fit in (_group_sizes, _quantiles, _single) if statistics and table.rows else ():
        if found := fit(table, statistics):
            yield world.with_table(dataset, found)


def _group_sizes(table: Table, statistics: Sequence[Statistic]) -> Table | None:
    rows, bulk = [], []
    for statistic in statistics:
        group, size = _GROUP_SIZE.fullmatch(statistic.aggregate), _middle(statistic.bounds)
        if group is None or size is None or size > MAX_ROWS:
            return None
        if size:
            rows.append(
                with_cells(table, table.rows[0], {group[1]: group[2] and group[2].replace("''", "'")})
            )
            bulk.append(Bulk(rows[-1], int(size) - 1))
    return replace(table, rows=tuple(rows), bulk=tuple(bulk))


def _quantiles(table: Table, statistics: Sequence[Statistic]) -> Table | None:
    """A staircase of a hundred rows, each on the step of the nearest quantile."""
    steps, column = {}, ""
    for statistic in statistics:
        found, target = _QUANTILE.fullmatch(statistic.aggregate), _middle(statistic.bounds)
        if found is None or target is None or found[1] not in table.columns:
            return None
        column, steps[float(found[2])] = found[1], f"{target:f}"
    nearest = (min(steps, key=lambda share: abs(share - (row + 0.5) / 100)) for row in range(100))
    return _holding(table, column, Family.NUMBER, [steps[share] for share in nearest])


def _single(table: Table, statistics: Sequence[Statistic]) -> Table | None:
    statistic = statistics[0]
    found, target = _FUNCTION.match(statistic.aggregate), _middle(statistic.bounds)
    if found is None or target is None or found[3] not in table.columns:
        return None
    function, inner, column = found.groups()
    if function == "count":
        share = _simplest(target, statistic.bounds) if "/" in statistic.aggregate else None
        counted, total = (share.numerator, share.denominator) if share is not None else (ceil(target),) * 2
        return _counted(table, column, counted, total, distinct=bool(inner))
    if inner:
        return _holding(table, column, Family.TEXT, ["x" * min(ceil(target), MAX_ROWS)])
    values = next((make(target) for names, make in _VALUES.items() if function in names.split("|")), None)
    return _holding(table, column, Family.NUMBER, [f"{value:f}" for value in values]) if values else None


def _middle(bounds: Bounds) -> Decimal | None:
    low, high = (as_number(bound) if bound else None for bound in (bounds.low, bounds.high))
    if low is not None and high is not None:
        return (low + high) / 2
    if low is not None:
        return low + bounds.strict_low
    return None if high is None else high - bounds.strict_high


def _simplest(target: Decimal, bounds: Bounds) -> Fraction:
    """A share within the bounds that needs few rows."""
    low, high = (float(as_number(bound or "") or target) for bound in (bounds.low, bounds.high))
    shares = [Fraction(target).limit_denominator(min(10**digits, MAX_ROWS)) for digits in range(1, 8)]
    return next((share for share in shares if low <= float(share) <= high), shares[-1])


def _counted(table: Table, column: str, counted: int, total: int, *, distinct: bool) -> Table | None:
    """Of `total` rows, `counted` have values of their own; the rest repeat one, or else are NULL."""
    if not 0 < counted <= total <= MAX_ROWS:
        return None
    first = table.rows[0]
    rest = first if distinct else with_cells(table, first, {column: None})
    bulk = (Bulk(first, counted - 1, (column,)), Bulk(rest, total - counted))
    return replace(table, rows=(first,), bulk=tuple(each for each in bulk if each.count))


def _holding(table: Table, column: str, family: Family, cells: Sequence[Cell]) -> Table:
    rows = (with_cells(table, table.rows[0], {column: cell}) for cell in cells)
    return retyped(Table(table.columns, table.types, tuple(rows)), column, family.value)
