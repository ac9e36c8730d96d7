"""The violation long ago."""

from collections.abc import Iterator
from contextlib import suppress

from dq_location.model.proof import Oracle
from dq_location.model.values import replace
from dq_location.oracles.family.catch import Catch
from dq_location.oracles.violation import Violation
from dq_location.sql.clock import NOW
from dq_location.twin.changes import LONG_AGO, STALE
from dq_location.twin.scratch import SqlFailed
from dq_location.twin.tables import Tables, aged, cells_of, times, values, with_cells, with_rows


def old_row(catch: Catch) -> Iterator[Violation]:
    """Only where the time is not what is wrong, as it is with a date ahead or a birth too recent."""
    case, meant = catch.case, catch.meant
    if case.test.rules or not catch.program.reads_clock or meant.watches_age or meant.only_asks_when:
        return
    dated = [it for it in catch.program.datasets if _times_read(catch, it)]
    if not dated or not (seen := catch.in_rows):
        return
    if not meant.spans_two_times and any(_needs_its_time(catch, seen, it) for it in dated):
        return
    planted = f"{seen.planted}, from before the test's window"
    yield Violation(Oracle.SLICE, planted, _long_ago(seen.within(case.clean)))
    # A test that fails on an empty window needs good rows in it.
    table = case.clean.get(seen.dataset)
    if table and seen.row and seen.changed == {seen.dataset: with_rows(table, seen.row)}:
        older = aged(replace(table, rows=(seen.row,)), times(table), LONG_AGO)
        yield Violation(Oracle.SLICE, planted, {seen.dataset: with_rows(table, *older.rows)})


def long_stale(catch: Catch) -> Iterator[Violation]:
    """For a test that objects to a feed which is a little late."""
    if catch.program.reads_clock and catch.meant.watches_age and is_about_age(catch):
        yield Violation(Oracle.STALE, STALE, _long_ago(catch.seen.within(catch.case.clean)))


def is_about_age(catch: Catch) -> bool:
    """Whether the test is there to notice that no new row comes."""
    if catch.meant.watches_age:
        tables = catch.seen.changed.values()
        cells = (cell for table in tables for column in times(table) for cell in values(table, column))
        return not any(cell and cell > str(NOW) for cell in cells)
    with suppress(SqlFailed):
        newest = catch.meant.takes_newest and catch.program.reads_clock
        return newest and catch.case.probe.sees(_long_ago(catch.case.clean))
    return False


def _needs_its_time(catch: Catch, seen: Violation, dataset: str) -> bool:
    """Whether the test stops objecting once the planted rows have an ordinary row's times."""
    case = catch.case
    if not (planted := catch.planted_rows(seen, dataset)):
        return False
    table = seen.changed[dataset]
    usual = cells_of(table, case.world.spare[dataset], _times_read(catch, dataset))
    rows = tuple(with_cells(table, row, usual) if row in planted else row for row in table.rows)
    with suppress(SqlFailed):
        return not case.probe.sees({**seen.within(case.clean), dataset: replace(table, rows=rows)})
    return True


def _times_read(catch: Catch, dataset: str) -> list[str]:
    return [it for it in times(catch.case.clean[dataset]) if (dataset, it) in catch.program.uses]


def _long_ago(tables: Tables) -> Tables:
    return {name: aged(table, times(table), LONG_AGO) for name, table in tables.items()}
