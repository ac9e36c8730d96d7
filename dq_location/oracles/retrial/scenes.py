"""Carries a fault from the tables of one commit to those of another, and finds other faults near it."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, cycle, islice, zip_longest

from msgspec import Struct

from dq_location.model.change import Successors
from dq_location.model.proof import Oracle, Proof
from dq_location.model.table import Bulk, Cell, Row, Table
from dq_location.model.values import replace
from dq_location.oracles.draws import pools_of, rounds_of_draws, with_draws
from dq_location.sql.families import Family
from dq_location.twin.cells import nth
from dq_location.twin.program import Place, Program
from dq_location.twin.tables import ROW_MARKER, Tables, describe, type_of, values, with_cells
from dq_location.twin.world import World

_CELL_CHANGES = 120
_RANDOM_ROWS = 48


class Scene(Struct, frozen=True):
    """One fault, in the head's names."""

    oracle: Oracle
    words: str
    clean: Tables
    # The tables that the fault changed.
    planted: Tables

    @property
    def tables(self) -> Tables:
        return {**self.clean, **self.planted}


def scenes_of(proofs: Iterable[Proof], links: Successors) -> Iterator[Scene]:
    def renamed(tables: Tables) -> Tables:
        return {links.dataset(name): _renamed_table(name, table, links) for name, table in tables.items()}

    for proof in proofs:
        if proof.experiment and not proof.experiment.steps:
            clean, planted = proof.experiment.clean, proof.experiment.planted
            yield Scene(proof.oracle, proof.planted, renamed(clean), renamed(planted))


def renamed_program(program: Program, links: Successors) -> Program:
    """The same SQL, reading the head's tables and columns."""

    def moved(place: Place) -> Place:
        return links.dataset(place[0]), links.column(*place)

    return replace(
        program,
        datasets=tuple(map(links.dataset, program.datasets)),
        names=tuple(
            tuple((links.column(dataset, real), used) for real, used in names)
            for dataset, names in zip(program.datasets, program.names, strict=True)
        ),
        uses={moved(place): use for place, use in program.uses.items()},
        alike=tuple((moved(a), moved(b)) for a, b in program.alike),
        equal=tuple((moved(a), moved(b)) for a, b in program.equal),
    )


def padded(scene: Scene, programs: Sequence[Program], donors: Sequence[Tables]) -> Scene:
    """With every table and column that the programs read, from the first donor that has each."""
    clean, planted = dict(scene.clean), dict(scene.planted)
    for dataset in (name for program in programs for name in program.datasets if name not in clean):
        lent = (donor[dataset] for donor in donors if dataset in donor)
        clean[dataset] = next(lent, Table((ROW_MARKER,), (Family.INTEGER.value,), (("1",),)))
    for dataset, column in dict.fromkeys(place for program in programs for place in program.uses):
        if column not in clean[dataset].columns:
            tables = (donor[dataset] for donor in donors if dataset in donor)
            donor = next((it for it in tables if column in it.columns and it.rows), None)
            type_name = type_of(donor, column) if donor else Family.TEXT.value
            cells = values(donor, column) if donor else [nth(type_name, index) for index in range(8)]
            for side in (clean, planted):
                if dataset in side:
                    side[dataset] = _with_column(side[dataset], column, type_name, cells)
    return replace(scene, clean=clean, planted=planted)


def near(scene: Scene, programs: Sequence[Program]) -> Iterator[Scene]:
    """The bad row, then a good one, with one cell changed each time; then random rows."""
    clean = scene.clean
    if not all(clean[name].rows for program in programs for name in program.datasets):
        return
    world = World(clean, {name: table.rows[-1] for name, table in clean.items() if table.rows})
    pools: dict[Place, list[Cell]] = {}
    for place, pool in (entry for program in programs for entry in pools_of(world, program).items()):
        # Each program's own values first: they lie at the edges of its rule.
        mixed = chain.from_iterable(zip_longest(pools.get(place, ()), pool))
        pools[place] = list(dict.fromkeys([None, *mixed]))
    turns = zip_longest(*([(place, cell) for cell in pool] for place, pool in pools.items()))
    changes = list(islice(filter(None, chain.from_iterable(turns)), _CELL_CHANGES))
    for start in (scene.planted, {}):
        for (dataset, column), cell in changes:
            table = start.get(dataset) if start else clean[dataset]
            if table and table.rows and column in table.columns and not table.bulk:
                row = with_cells(table, table.rows[-1], {column: cell})
                changed = {**start, dataset: replace(table, rows=(*table.rows[:-1], row))}
                words = _words(table, row, programs, dataset)
                yield Scene(scene.oracle if start else Oracle.ROW, words, clean, changed)
    for draw in islice(chain.from_iterable(rounds_of_draws(world, programs[0], {})), _RANDOM_ROWS):
        for dataset, row in islice(draw.items(), 1):
            tables = with_draws(world, [draw])
            words = _words(clean[dataset], row, programs, dataset)
            yield Scene(Oracle.ROW, words, clean, {name: tables[name] for name in draw})


def _words(table: Table, row: Row, programs: Sequence[Program], dataset: str) -> str:
    columns = dict.fromkeys(column for program in programs for column in program.columns(dataset))
    return f"a row with {describe(table, row, columns) or 'new values'}"


def _renamed_table(dataset: str, table: Table, links: Successors) -> Table:
    def names(columns: Iterable[str]) -> tuple[str, ...]:
        return tuple(links.column(dataset, column) for column in columns)

    bulk = tuple(replace(it, varying=names(it.varying)) for it in table.bulk)
    return replace(table, columns=names(table.columns), bulk=bulk)


def _with_column(table: Table, column: str, type_name: str, cells: Sequence[Cell]) -> Table:
    rows = tuple((*row, cell) for row, cell in zip(table.rows, cycle(cells)))
    bulk = tuple(Bulk((*it.row, cells[0]), it.count, it.varying) for it in table.bulk)
    return Table((*table.columns, column), (*table.types, type_name), rows, bulk)
