"""V564: the detail has changed since the aggregate's rows were built from it."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from datetime import timedelta
from itertools import islice

from msgspec import Struct

from dq_location.model.data_test import DataTest
from dq_location.model.proof import Fault, Oracle, Outcome, Proof, not_run
from dq_location.model.rule import Reconciles
from dq_location.model.table import Row, Table
from dq_location.model.values import replace
from dq_location.oracles.bench import Bench
from dq_location.oracles.faults.proofs import proofs_of
from dq_location.sql.families import NUMERIC, family_of
from dq_location.twin.cells import as_number, older, stranger
from dq_location.twin.follow import Change, Follower, Trail
from dq_location.twin.scratch import SqlFailed
from dq_location.twin.tables import aged, cells_of, times, type_of, values, with_cells, with_column, with_rows
from dq_location.twin.twin import Twin

# A tolerance that lets a difference of this size through is no allowance for rounding.
DRIFT = 1000
# Into a gap that a recent window still covers, and into another year.
_LATENESS = (timedelta(days=3), timedelta(days=400))
# As they are, past a week of late rows, and in a month that is closed.
_SETTLED = (timedelta(0), timedelta(days=10), timedelta(days=45))
_FORMS_TRIED = 12


class _Way(Struct, frozen=True):
    words: str
    # What a table of the detail may have been when the aggregate was built.
    earlier: Callable[[Table], Iterator[Table]]
    # How many groups the aggregate then has too many.
    surplus: int


def _with_other_amount(table: Table) -> Iterator[Table]:
    for row in table.rows:
        for column in (it for it in table.columns if family_of(type_of(table, it)) in NUMERIC):
            amount = as_number(cells_of(table, row, [column])[column] or "0") or 0
            moved = with_cells(table, row, {column: str(amount + DRIFT)})
            yield replace(table, rows=tuple(moved if other == row else other for other in table.rows))


def _without_a_row(table: Table) -> Iterator[Table]:
    return (replace(table, rows=tuple(it for it in table.rows if it != row)) for row in table.rows)


def _with_another_group(table: Table) -> Iterator[Table]:
    row = table.rows[0]
    dates = cells_of(table, row, times(table))
    moves = [{it: older(type_of(table, it), cell, age) for it, cell in dates.items()} for age in _LATENESS]
    others = ({it: stranger(type_of(table, it), values(table, it))} for it in table.columns)
    yield from (with_rows(table, with_cells(table, row, cells)) for cells in (*moves, *others))


_LATE_ROW = _Way("a late row in {}, in a group that the aggregate lacks", _without_a_row, -1)
_WAYS = (
    _Way(f"an amount changed by {DRIFT:,} in a row of {{}}", _with_other_amount, 0),
    _LATE_ROW,
    _Way("a row deleted from {}, the last of its group", _with_another_group, 1),
)


def drift(fault: Fault, bench: Bench) -> tuple[Proof, ...]:
    twin, aggregate, detail = bench.twin, fault.dataset, fault.other or ""
    if obstacle := twin.obstacle(aggregate):
        return (not_run(Oracle.DRIFT, obstacle),)
    # A reconciliation may read the detail at any stage of its life.
    stages = {detail} | twin.ancestors([aggregate]) | twin.descendants([detail])
    stages -= {aggregate} | twin.descendants([aggregate])
    comparing = {test for test in twin.tests_after([aggregate]) if _may_compare(twin.tests[test], stages)}
    shape = bench.evidence.shapes.get(aggregate)
    keys = shape.keys[0].columns if shape and shape.keys else ()
    found: dict[_Way, tuple[Proof, ...]] = {}
    for follower in _states(aggregate, comparing, bench.follower):
        for way in _WAYS if comparing else [_LATE_ROW]:
            if way in found and found[way][0].outcome is Outcome.CAUGHT:
                continue
            tables = islice(_outdated(way, aggregate, keys, follower.twin), _FORMS_TRIED if comparing else 1)
            planted = way.words.format(twin.name(detail))
            if trails := [Trail(Change(planted, {aggregate: table})) for table in tables]:
                proofs = _judged(trails, comparing, follower)
                found[way] = proofs if proofs[0].outcome is Outcome.CAUGHT else found.get(way, proofs)
    # An aggregate that only counts has no amount to change.
    proofs = tuple(proof for way in _WAYS for proof in found.get(way, ()))
    return proofs or (not_run(Oracle.DRIFT, "no change to the detail was seen to alter the aggregate"),)


def _may_compare(test: DataTest, stages: set[str]) -> bool:
    if not all(isinstance(rule, Reconciles) for rule in test.rules):
        return False
    return bool(stages.intersection(test.reads)) or not (test.columns or test.fully_read)


def _judged(trails: Sequence[Trail], comparing: Collection[str], follower: Follower) -> tuple[Proof, ...]:
    """A reconciliation need not compare every measure, so one catch is enough. Other tests fail by chance."""
    Follower(follower.twin, follower.stakes, thorough=bool(comparing)).follow(trails)
    for hearing in (trail.hearing for trail in trails):
        hearing.caught, hearing.broken = [test for test in hearing.caught if test in comparing], []
        hearing.unheard = {test: why for test, why in hearing.unheard.items() if test in comparing}
    return proofs_of(Oracle.DRIFT, [next((it for it in trails if it.hearing.caught), trails[0])], follower)


def _states(aggregate: str, comparing: Collection[str], follower: Follower) -> Iterator[Follower]:
    """A test may allow for rounding, and leave out the days that are still open."""
    yield follower
    twin = follower.twin
    probes = [twin.probes[test] for test in comparing if test in twin.probes]
    read = {aggregate, *(name for probe in probes for name in probe.program.datasets)}
    within = read | twin.ancestors(read)
    roots = [name for name in twin.in_order(within) if name not in twin.recipes]
    for age in _SETTLED[: len(_SETTLED) if any(it.program.reads_clock for it in probes) else bool(probes)]:
        tables = {name: _enlarged(name, twin) for name in roots}
        yield follower.rebased(
            {name: aged(it, times(it), age) for name, it in tables.items()}, within, full=True
        )


def _enlarged(dataset: str, twin: Twin) -> Table:
    """Numbers that a filter or a join looks at stay as they are."""
    table, plan = twin.tables[dataset], twin.design.plan
    for column, type_name in zip(table.columns, table.types, strict=True):
        place = dataset, column
        if family_of(type_name) in NUMERIC and place not in plan.asked and place not in plan.layout.leaders:
            table = with_column(table, column, lambda cell: cell and str((as_number(cell) or 0) * DRIFT))
    return table


def _outdated(way: _Way, aggregate: str, keys: Sequence[str], twin: Twin) -> Iterator[Table]:
    """The aggregate as its own SQL builds it from each earlier form of its inputs."""
    recipe, now = twin.recipes[aggregate], twin.tables[aggregate]
    if way is _LATE_ROW:
        yield from way.earlier(now)
        return
    inputs = {name: twin.tables[name] for name in recipe.full.inputs}
    for dataset in (dataset for dataset, table in inputs.items() if table.rows):
        for table in islice(way.earlier(inputs[dataset]), 4 * _FORMS_TRIED):
            with suppress(SqlFailed):
                then = recipe.run({**inputs, dataset: table}, full=True)
                regrouped = not way.surplus and _groups(then, keys) != _groups(now, keys)
                if len(then.rows) - len(now.rows) == way.surplus and then != now and not regrouped:
                    yield then


def _groups(table: Table, keys: Sequence[str]) -> set[Row]:
    return {tuple(cells_of(table, row, keys).values()) for row in table.rows}
