"""Tries what integer division hides, and tells where a result rests on a column's guessed type."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

from dq_location.model.proof import Oracle, Outcome, Proof
from dq_location.model.table import Bulk, Table
from dq_location.model.values import replace
from dq_location.oracles.bench import Bench, Case
from dq_location.oracles.search import find_violation, repairs
from dq_location.oracles.verdict import judge
from dq_location.oracles.violation import Violation
from dq_location.sql.families import Family
from dq_location.sql.parse import duckdb_type
from dq_location.twin.program import Place, Program
from dq_location.twin.scratch import SqlFailed
from dq_location.twin.tables import Tables, with_bulk, with_rows

_MANY = 1000


def exactly(sql: str) -> str:
    """The same DuckDB SQL with every quotient keeping its fraction."""
    return sql.replace(" // ", " / ")


def guessed_operands(program: Program, bench: Bench) -> list[Place]:
    """The divided columns of which nothing says whether they hold integers."""
    return [place for place in _operands(program) if bench.declared(place) is None]


def as_declared(tables: Tables, program: Program, bench: Bench) -> Tables:
    """Stand-in integers are all 64 bits wide, and on Postgres only the sum of narrower ones is an integer."""
    narrowed = dict(tables)
    for dataset, column in _operands(program):
        described = bench.repository.datasets.get(dataset)
        declared = (
            next((it.type for it in described.columns if it.name == column), None) if described else None
        )
        if dataset in tables and duckdb_type(declared or "int", "postgres") != Family.INTEGER:
            narrowed[dataset] = _narrowed(narrowed[dataset], column)
    return narrowed


def truncated_survivor(case: Case, seen: Violation, bench: Bench) -> Proof | None:
    """Data that the test objects to with exact division, and passes on the warehouse."""
    probe, program = case.probe, case.probe.program
    if not program.blind_spots.quotients.fraction_meant:
        return None
    exact = replace(probe, program=replace(program, sql=exactly(program.sql)))

    def hidden(tables: Tables) -> bool:
        with suppress(SqlFailed):
            return exact.sees(tables) and not probe.sees(as_declared(tables, program, bench))
        return False

    worlds = chain([case.world], repairs(case.world, program))
    world = next((it for it in worlds if exact.passes(it.tables) and probe.passes(it.tables)), None)
    if world is None:
        return None
    found = next((it for it in _all_but_one(case, seen) if hidden(it.within(world.tables))), None)
    if not (found := found or find_violation(world, program, hidden, {})):
        return None
    found = replace(found, changed=as_declared(found.changed, program, bench))
    clean = as_declared(world.tables, program, bench)
    proof = judge(case, found, "the warehouse divides integers without their fraction", clean)
    return proof if proof.outcome is Outcome.SURVIVED else None


def _all_but_one(case: Case, seen: Violation) -> Iterator[Violation]:
    for dataset, table in seen.changed.items():
        if table.rows and not table.bulk:
            nearly = with_bulk(with_rows(table, case.world.spare[dataset]), Bulk(table.rows[0], _MANY))
            planted = f"{seen.planted} but one, of over {_MANY:,}"
            if seen.row is None and len(table.rows) == len(case.clean[dataset].rows):
                yield Violation(Oracle.ROW, planted, {**seen.changed, dataset: nearly})


def _operands(program: Program) -> list[Place]:
    slots = program.blind_spots.quotients.columns
    return [
        program.place(slot)
        for slot in slots
        if any(used == slot.column for _, used in program.names[slot.relation])
    ]


def _narrowed(table: Table, column: str) -> Table:
    typed = zip(table.columns, table.types, strict=True)
    return replace(table, types=tuple("INTEGER" if it == (column, Family.INTEGER) else it[1] for it in typed))
