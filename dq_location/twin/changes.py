"""The ways to spoil one of the twin's tables. A fault in a single row is planted in several rows in turn."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import timedelta
from decimal import Decimal
from functools import lru_cache

from dq_location.model.shape import Shape
from dq_location.model.table import Cell, Row, Table
from dq_location.model.values import replace
from dq_location.sql.families import Family, family_of
from dq_location.sql.paths import steps
from dq_location.sql.predicates import Predicate, ordered
from dq_location.sql.rules import LAST_MODIFIED
from dq_location.twin.cells import as_number, stranger
from dq_location.twin.follow import Change, Follower, Stakes, Trail
from dq_location.twin.loads import HISTORY
from dq_location.twin.tables import (
    Cells,
    aged,
    cells_of,
    describe,
    emptied,
    filled,
    project,
    times,
    type_of,
    unrenamed,
    values,
    with_cells,
    with_column,
    with_rows,
)
from dq_location.twin.twin import Twin

# Past any freshness threshold or rolling window that a team would set.
LONG_AGO = timedelta(days=3650)
STALE = "no new row for ten years"
EMPTY = "no rows at all"
UNIT_FACTOR = 100
_UNSEEN_NUMBER = 987_654


class Spoiler:
    """Each method gives the changes to try; none where the table offers no place for the fault."""

    def __init__(self, twin: Twin, dataset: str, rows_tried: int) -> None:
        self._twin, self._dataset, self._rows_tried = twin, dataset, rows_tried
        self.table = twin.tables[dataset]

    def _change(self, planted: str, table: Table) -> Change:
        return Change(planted, {self._dataset: table})

    def keys(self) -> list[tuple[str, ...]]:
        return [
            it
            for it in self._twin.design.plan.keys.get(self._dataset, ())
            if set(it) <= set(self.table.columns)
        ]

    def _named(self, row: Row) -> str:
        return describe(self.table, row, next(iter(self.keys()), self.table.columns[:1]))

    def rows(self, usable: Callable[[Row], bool] = bool) -> list[Row]:
        """The newest row, then those that filters, branches and joins downstream treat most differently."""
        table, asked = self.table, self._twin.design.plan.asked
        rows = self._newest_first(list(filter(usable, dict.fromkeys(table.rows))))
        checks = tuple(
            (at, it)
            for at, column in enumerate(table.columns)
            for it in asked.get((self._dataset, column), ())
        )
        traits = _traits(table, checks, self._partners())
        chosen = rows[:1]
        seen = set(traits[rows[0]]) if rows else set()
        while len(chosen) < self._rows_tried and (more := [row for row in rows if traits[row] - seen]):
            chosen.append(max(more, key=lambda row: len(traits[row] - seen)))
            seen |= traits[chosen[-1]]
        # Real rows also differ in ways that no condition shows.
        spread = (
            rows[::-1][:: max(len(rows) // self._rows_tried, 1)]
            if self._twin.is_seeded(self._dataset)
            else []
        )
        return list(dict.fromkeys([*chosen, *spread]))[: self._rows_tried]

    def _partners(self) -> tuple[tuple[int, frozenset[Cell]], ...]:
        """For each column of a seed that is joined, the values on the other side. Made-up rows all join."""
        plan, tables = self._twin.design.plan, self._twin.tables
        columns = enumerate(self.table.columns if self._dataset in plan.seeds else ())
        return tuple(
            (at, frozenset(values(tables[other], name)))
            for at, column in columns
            for other, name in plan.layout.partners.get((self._dataset, column), ())
            if other in tables and name in tables[other].columns
        )

    def _newest_first(self, rows: list[Row]) -> list[Row]:
        if not (dated := [column for column in times(self.table) if column != LAST_MODIFIED]):
            return rows
        index = self.table.columns.index(dated[0])
        return sorted(rows, key=lambda row: str(ordered(row[index] or "")), reverse=True)

    def duplicate(self) -> list[Change]:
        """A key that the model invents is new in the second row, as it would be after any build."""
        table, shape = self.table, self._twin.design.shapes.get(self._dataset, Shape())
        fresh = {it: self._fresh(it) for it in (*shape.invented, *shape.numbered) if it in table.columns}
        return [
            self._change(
                f"a second copy of the row with {self._named(row)}",
                with_rows(table, with_cells(table, row, fresh)),
            )
            for row in self.rows()
        ]

    def repeated_key(self, key: Sequence[str]) -> list[Change]:
        """A row with another's key, which passes the same filters and otherwise differs from it."""
        table, asked = self.table, self._twin.design.plan.asked
        if not set(key) <= set(table.columns):
            return []
        filtered = [it for it in table.columns if (self._dataset, it) in asked]
        other_keys = (column for own in self.keys() for column in own if column not in key)
        fresh = {column: self._fresh(column) for column in other_keys}
        rows = self.rows(lambda row: None not in cells_of(table, row, key).values())
        # One comes at another time, which gets it past a test of the key together with a load time.
        ways = [*((row, times(table)) for row in rows), *((row, ()) for row in rows[:1] if times(table))]
        changes = []
        for row, dated in ways:
            other = next((it for it in table.rows if it != row), row)
            second = with_cells(table, other, cells_of(table, row, [*key, *dated, *filtered]) | fresh)
            changes.append(
                self._change(f"a second row with {describe(table, row, key)}", with_rows(table, second))
            )
        # A filter on the time may keep every row of the twin, and still miss a repeat on an older day.
        if changes and (sliced := [it for it in times(table) if it in filtered and it not in key]):
            older = aged(replace(table, rows=(second,)), sliced, timedelta(days=1)).rows
            changes.append(self._change(f"{changes[-1].planted}, a day older", with_rows(table, *older)))
        return changes

    def _fresh(self, column: str) -> Cell:
        return stranger(type_of(self.table, column), values(self.table, column), nearby=True)

    def in_a_row(self, cells: Cells, words: str) -> list[Change]:
        """`words` has a field for the cells."""
        table = self.table
        if not cells or not set(cells) <= set(table.columns):
            return []
        changes = []
        for row in self.rows(
            lambda row: all(cell not in (None, cells[it]) for it, cell in cells_of(table, row, cells).items())
        ):
            at, spoiled = table.rows.index(row), with_cells(table, row, cells)
            changed = replace(table, rows=(*table.rows[:at], spoiled, *table.rows[at + 1 :]))
            changes.append(self._change(words.format(describe(table, spoiled, cells)), changed))
        return changes

    def null(self, columns: Iterable[str]) -> list[Change]:
        return self.in_a_row(dict.fromkeys(columns), "a row with {}")

    def orphan(self, columns: Iterable[str]) -> list[Change]:
        return self.in_a_row(self.unseen(columns), "a row with {}, which has no parent")

    def new_value(self, columns: Iterable[str], value: str | None = None) -> list[Change]:
        cells = self.unseen(columns) if value is None else dict.fromkeys(columns, value)
        return self.in_a_row(cells, "a row with {}, a value never seen before")

    def unseen(self, columns: Iterable[str]) -> Cells:
        """Values that no table has. Text that holds numbers gets a number, since SQL may cast it."""
        cells = {}
        for column in (column for column in columns if column in self.table.columns):
            type_name, taken = type_of(self.table, column), values(self.table, column)
            digits = family_of(type_name) is Family.TEXT and all(
                as_number(it) is not None for it in taken if it
            )
            whole = family_of(type_name) is Family.INTEGER and type_name in ("INTEGER", "BIGINT")
            cells[column] = str(_UNSEEN_NUMBER) if digits or whole else stranger(type_name, taken)
        return cells if None not in cells.values() else {}

    def why_not(self, columns: Iterable[str]) -> str:
        """Why a fault in these columns gave no change."""
        if missing := [column for column in columns if column not in self.table.columns]:
            return f"the twin's table has no plain column {missing[0]}"
        return "the twin's table has no row that it would change"

    def batch_twice(self) -> list[Change]:
        return self._whole("every row is there twice", with_rows(self.table, *self.table.rows))

    def empty(self) -> list[Change]:
        return self._whole(EMPTY, emptied(self.table))

    def partial(self) -> list[Change]:
        rows = self.table.rows
        return self._whole(
            "nine tenths of the rows lost", replace(self.table, rows=rows[: max(len(rows) // 10, 1)])
        )

    def empty_batch(self) -> list[Change]:
        table = self._twin.tables.get(self._dataset + HISTORY, self.table)
        planted = "an empty batch on top of history that is two days old"
        return [self._change(planted, aged(table, times(table), timedelta(days=2)))]

    def stale(self) -> list[Change]:
        """A loader that still runs and brings nothing keeps the warehouse's metadata fresh."""
        dated = [column for column in times(self.table) if column != LAST_MODIFIED]
        touched = ", while loads keep touching the table" if LAST_MODIFIED in self.table.columns else ""
        return [Change(STALE + touched, {self._dataset: aged(self.table, dated, LONG_AGO)}, stale=True)]

    def all_null(self, column: str) -> list[Change]:
        return self._whole(f"{column} is NULL in every row", filled(self.table, column, None))

    def unit_change(self, column: str) -> list[Change]:
        def scaled(cell: Cell) -> Cell:
            number = as_number(cell) if cell else None
            return cell if number is None else f"{number * Decimal(UNIT_FACTOR):f}"

        return self._whole(
            f"{column} is {UNIT_FACTOR} times what it was", with_column(self.table, column, scaled)
        )

    def dropped(self, column: str) -> list[Change]:
        rest = project(self.table, unrenamed(it for it in self.table.columns if steps(it)[0] != column))
        return self._whole(f"the column {column} is gone", rest)

    def _whole(self, planted: str, table: Table) -> list[Change]:
        return [self._change(planted, table)] if table != self.table else []

    def late_row(self, loaders: Collection[str]) -> list[Change]:
        """The oldest row arrives only now, so it is in none of the `loaders`' earlier runs."""
        twin, table = self._twin, self.table
        if len(table.rows) < 2 or not loaders:
            return []
        late = self._newest_first(list(table.rows))[-1]
        without = Trail(
            Change("", {self._dataset: replace(table, rows=tuple(r for r in table.rows if r != late))}, True)
        )
        Follower(twin, Stakes(), thorough=True).follow(
            [without], {*loaders, *twin.ancestors(loaders)}, heard=False
        )
        histories = {}
        for name in (name for name in loaders if name in without.tables):
            stored, then, now = twin.tables[name + HISTORY], without.tables[name].rows, twin.tables[name].rows
            rows = [row for row in stored.rows if row in then] + [row for row in then if row not in now]
            histories[name + HISTORY] = replace(stored, rows=tuple(rows))
        planted = f"the row with {self._named(late)} arrives after newer ones were loaded"
        return [Change(planted, histories)] if not without.lost_at else []


@lru_cache(maxsize=2048)
def _traits(
    table: Table, checks: tuple[tuple[int, Predicate], ...], joins: tuple[tuple[int, frozenset[Cell]], ...]
) -> Mapping[Row, frozenset[tuple[int, bool]]]:
    """What each row makes of each check and join, which are given with their column's position."""
    return {
        row: frozenset(
            enumerate([it.holds(row[at]) for at, it in checks] + [row[at] in it for at, it in joins])
        )
        for row in table.rows
    }
