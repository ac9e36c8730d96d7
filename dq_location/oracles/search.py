"""Derives data from a test's SQL alone: first rows that it passes, then a change that it objects to."""

import re
from collections.abc import Callable, Iterator
from itertools import chain, cycle, islice
from random import Random

from dq_location.model.connected import groups
from dq_location.model.proof import Oracle
from dq_location.model.table import Bulk, Cell
from dq_location.model.values import replace
from dq_location.oracles import violation as plant
from dq_location.oracles.draws import Draw, pools_of, rounds_of_draws, with_draws
from dq_location.oracles.violation import Violation
from dq_location.sql.families import NUMERIC, family_of
from dq_location.twin.cells import around
from dq_location.twin.program import Place, Program
from dq_location.twin.scratch import SqlFailed
from dq_location.twin.shrink import fewest
from dq_location.twin.solver import pick
from dq_location.twin.tables import (
    Cells,
    Tables,
    cells_of,
    describe,
    emptied,
    filled,
    resized,
    type_of,
    with_bulk,
    with_cells,
)
from dq_location.twin.world import World

MAX_ROWS = 200_000_000
_SINGLE_CHANGES = 30
_NEAR_MISSES = 64
_WILD_ROUNDS = 8
_COUNT = re.compile(r"\bCOUNT\(|\bROW_NUMBER\(")
_WHOLE_NUMBER = re.compile(r"(?<![\w'.-])\d+(?![\w'.])")

Judge = Callable[[Tables], bool]


def sought(world: World, program: Program) -> World:
    """Each column holds the first value that the SQL compares it with, so that rows get past its filters."""
    for group in groups(program.uses, program.equal):
        values = [value for place in group for value in program.uses[place].values[:1]]
        for dataset, column in group if values else ():
            if cells := around(type_of(world.tables[dataset], column), values[0]):
                world = world.with_cells(dataset, [{column: cells[0]}])
    return world


def repairs(world: World, program: Program) -> Iterator[World]:
    """Other data to try when a test fails on the world's, likeliest first. The last is no rows at all."""
    datasets = program.datasets
    single = replace(world, tables={**world.tables, **{d: resized(world.tables[d], 1) for d in datasets}})
    yield sought(world, program)
    yield _with_every_value(world, program)
    for count in _counts(program):
        yield world.with_table(datasets[0], resized(world.tables[datasets[0]], count))
    if len(datasets) > 1:
        yield world.with_table(datasets[0], single.tables[datasets[0]])
    yield single
    yield sought(single, program)
    pools = pools_of(world, program)
    for cell in ("0", None):
        numbers = [
            p for p in pools if cell is None or family_of(type_of(world.tables[p[0]], p[1])) in NUMERIC
        ]
        yield _with_values(world, dict.fromkeys(numbers, cell))
    for place, cell in islice(_single_changes(pools), _SINGLE_CHANGES):
        yield _with_values(world, {place: cell})
    random = Random(0)
    for _ in range(_WILD_ROUNDS):
        yield _with_values(single, {place: pick(pool, random) for place, pool in pools.items()})
    yield replace(world, tables={**world.tables, **{d: emptied(world.tables[d]) for d in datasets}})


def _with_every_value(world: World, program: Program) -> World:
    """A row for each value that the SQL looks for in a column, as a test that demands them all needs."""
    for (dataset, column), use in program.uses.items():
        table = world.tables[dataset]
        cells = [cell for value in use.values for cell in around(type_of(table, column), value)[:1]]
        if len(cells) > 1 and table.rows:
            rows = (with_cells(table, row, {column: cell}) for cell, row in zip(cells, cycle(table.rows)))
            world = world.with_table(dataset, replace(table, rows=tuple(rows)))
    return world


def find_violation(world: World, program: Program, sees: Judge, pinned: Cells) -> Violation | None:
    """A change that `sees` objects to. Random rows of the first table keep the `pinned` cells."""

    def objects(tables: Tables) -> bool:
        try:
            return sees(tables)
        except SqlFailed:
            return False

    def first(violations: Iterator[Violation | None]) -> Violation | None:
        return next((v for v in violations if v and objects(v.within(world.tables))), None)

    return (
        first(_row_changes(world, program))
        or wild_rows(world, program, objects, pinned)
        or first(_table_changes(world, program))
    )


def wild_rows(world: World, program: Program, objects: Judge, pinned: Cells) -> Violation | None:
    """Adds many random rows at once, and if that does it, keeps the few that matter."""
    rounds = islice(rounds_of_draws(world, program, pinned), _WILD_ROUNDS)
    for draws in chain([_near_misses(world, program, pinned)], rounds):
        if draws and objects(with_draws(world, draws)):
            needed = fewest(draws, lambda some: objects(with_draws(world, some)))
            return _as_violation(world, program, needed)
    return None


def _near_misses(world: World, program: Program, pinned: Cells) -> list[Draw]:
    """The first table's spare row, each time with one cell changed."""
    pools = {
        place: pool for place, pool in pools_of(world, program).items() if place[0] == program.datasets[0]
    }
    return [
        {dataset: with_cells(world.tables[dataset], world.spare[dataset], {column: cell, **pinned})}
        for (dataset, column), cell in islice(_single_changes(pools), _NEAR_MISSES)
    ]


def _row_changes(world: World, program: Program) -> Iterator[Violation | None]:
    if not program.datasets:
        return
    dataset = program.datasets[0]
    table = world.tables[dataset]
    if len(program.datasets) > 1 and table.rows:
        yield Violation(Oracle.ROW, "one row lost", {dataset: replace(table, rows=table.rows[1:])})
    yield plant.duplicate(world, dataset, ())
    if program.reads_clock:
        yield plant.stale(world, dataset)


def _table_changes(world: World, program: Program) -> Iterator[Violation | None]:
    for dataset in program.datasets:
        yield plant.empty(world, dataset)
        yield plant.duplicate(world, dataset, ())
        table = world.tables[dataset]
        for count in (*_counts(program), 1000) if table.rows else ():
            copies = with_bulk(table, Bulk(table.rows[0], count))
            yield Violation(Oracle.ROW, f"{count:,} copies of a row", {dataset: copies})
    for (dataset, column), cell in islice(_single_changes(pools_of(world, program)), _SINGLE_CHANGES):
        table = filled(world.tables[dataset], column, cell)
        if table.rows:
            yield Violation(
                Oracle.ROW, f"{describe(table, table.rows[0], [column])} in every row", {dataset: table}
            )


def _counts(program: Program) -> list[int]:
    """Numbers of rows that the SQL may be looking for."""
    numbers = map(int, _WHOLE_NUMBER.findall(program.sql)) if _COUNT.search(program.sql) else ()
    written = [number for number in dict.fromkeys(numbers) if 1 < number < MAX_ROWS][:3]
    return [count for number in written for count in (number + 1, number)]


def _single_changes(pools: dict[Place, list[Cell]]) -> Iterator[tuple[Place, Cell]]:
    """Each column's first value, then each one's last, then inwards from both ends."""
    for turn in range(max(map(len, pools.values()), default=0)):
        index = -(turn + 1) // 2 if turn % 2 else turn // 2
        yield from ((place, pool[index]) for place, pool in pools.items() if turn < len(pool))


def _with_values(world: World, cells: dict[Place, Cell]) -> World:
    for (dataset, column), cell in cells.items():
        world = world.with_cells(dataset, [{column: cell}])
    return world


def _as_violation(world: World, program: Program, draws: list[Draw]) -> Violation:
    rows = [(dataset, row) for draw in draws for dataset, row in draw.items()]
    dataset, row = rows[0]
    table, read = world.tables[dataset], program.columns(dataset)
    usual = cells_of(table, world.spare[dataset], read)
    columns = tuple([c for c, cell in cells_of(table, row, read).items() if cell != usual[c]] or read)
    others = f", and {len(rows) - 1} related" if len(rows) > 1 else ""
    planted = f"a row with {describe(world.tables[dataset], row, columns) or 'new values'}{others}"
    changed = {d: table for d, table in with_draws(world, draws).items() if table != world.tables[d]}
    return Violation(Oracle.ROW, planted, changed, dataset, row, columns)
