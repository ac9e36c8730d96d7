"""Something wrong, planted in stand-in data; and the plain ways to plant it."""

from collections.abc import Iterable, Sequence
from datetime import timedelta

from msgspec import Struct

from dq_location.model.proof import Oracle
from dq_location.model.table import Row
from dq_location.sql.clock import NOW
from dq_location.sql.rules import LAST_MODIFIED
from dq_location.twin.cells import moment, stranger
from dq_location.twin.changes import EMPTY, LONG_AGO, STALE
from dq_location.twin.tables import (
    ROW_MARKER,
    Cells,
    Tables,
    aged,
    cells_of,
    describe,
    emptied,
    filled,
    times,
    type_of,
    values,
    with_cells,
    with_rows,
)
from dq_location.twin.world import World


class Violation(Struct, frozen=True):
    oracle: Oracle
    # In words: "a second row with order_id = 2".
    planted: str
    changed: Tables
    # Where the change is a row added to one table: that table, the row, and the columns that are wrong.
    dataset: str = ""
    row: Row | None = None
    columns: tuple[str, ...] = ()

    def within(self, tables: Tables) -> Tables:
        return {**tables, **self.changed}


def added_row(world: World, dataset: str, cells: Cells, words: str = "a row with {}") -> Violation:
    """The spare row with these cells, as far as the table has their columns."""
    table = world.tables[dataset]
    row = with_cells(table, world.spare[dataset], cells)
    planted = words.format(describe(table, row, cells) or ", ".join(cells))
    return Violation(Oracle.ROW, planted, {dataset: with_rows(table, row)}, dataset, row, tuple(cells))


def duplicate(world: World, dataset: str, key: Sequence[str]) -> Violation | None:
    """A new row that repeats an old one's key; with no key, all of it."""
    table = world.tables[dataset]
    if not table.rows:
        return None
    keys = (cells_of(table, row, key or table.columns) for row in table.rows)
    cells = next(
        (it for it in keys if None not in it.values()), cells_of(table, table.rows[0], key or table.columns)
    )
    complete = key and len(cells) == len(key)
    named = f"a second row with the same {', '.join(key)}".replace("{", "{{").replace("}", "}}")
    words = "a second row with {}" if complete else named if key else "an exact copy of a row"
    return added_row(world, dataset, {c: cell for c, cell in cells.items() if c != ROW_MARKER}, words)


def null(world: World, dataset: str, columns: Sequence[str]) -> Violation:
    return added_row(world, dataset, dict.fromkeys(columns))


def strange_cells(world: World, dataset: str, columns: Sequence[str], avoid: Iterable[str] = ()) -> Cells:
    """Values for the columns that appear nowhere in the world."""
    table = world.tables[dataset]
    taken = {*avoid, *(cell for other in world.tables.values() for row in other.rows for cell in row)}
    cells = {}
    for column in (column for column in columns if column in table.columns):
        type_name = type_of(table, column)
        cells[column] = stranger(type_name, taken) or stranger(type_name, [*avoid, *values(table, column)])
    return cells


def orphan(world: World, dataset: str, columns: Sequence[str]) -> Violation:
    cells = strange_cells(world, dataset, columns) or dict.fromkeys(columns)
    return added_row(world, dataset, cells, "a row with {}, which has no parent")


def unknown_value(world: World, dataset: str, columns: Sequence[str], known: Iterable[str] = ()) -> Violation:
    cells = strange_cells(world, dataset, columns, tuple(known)) or dict.fromkeys(columns)
    return added_row(world, dataset, cells, "a row with {}, a value never seen before")


def empty(world: World, dataset: str) -> Violation:
    return Violation(Oracle.EMPTY, EMPTY, {dataset: emptied(world.tables[dataset])})


def stale(world: World, dataset: str, *, touched: bool = False) -> Violation:
    """With `touched`, a loader still runs and brings nothing, so the warehouse's metadata stays fresh."""
    table = world.tables[dataset]
    columns = [column for column in times(table) if not (touched and column == LAST_MODIFIED)]
    planted = STALE + (", while loads keep touching the table" if columns != times(table) else "")
    return Violation(Oracle.STALE, planted, {dataset: aged(table, columns, LONG_AGO)})


def overdue(world: World, dataset: str, allowed: timedelta) -> Violation:
    """Every time is only just older than is allowed."""
    table, when = world.tables[dataset], NOW - min(allowed, LONG_AGO) - timedelta(minutes=1)
    for column in times(table):
        table = filled(table, column, moment(type_of(table, column), when))
    return Violation(Oracle.STALE, "a newest row that is only just too old", {dataset: table})
