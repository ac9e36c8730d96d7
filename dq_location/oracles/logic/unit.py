"""Runs a unit test: the model on the test's own fixtures, against the rows that it expects."""

import re
from collections import Counter
from functools import cached_property

from msgspec import Struct

from dq_location.model.data_test import DataTest, Fixture, UnitCase
from dq_location.model.proof import Experiment, Step
from dq_location.model.query import relation
from dq_location.model.table import Table
from dq_location.model.values import replace
from dq_location.oracles.bench import Bench
from dq_location.oracles.logic.model import Unbuildable
from dq_location.oracles.logic.mutants import Mutants, Mutation, mutants_of
from dq_location.sql.families import Family
from dq_location.sql.parse import Untranslatable
from dq_location.twin import scratch
from dq_location.twin.cells import UNTYPED
from dq_location.twin.probe import executed
from dq_location.twin.program import Place, compile_query
from dq_location.twin.scratch import SqlFailed
from dq_location.twin.steps import run_steps
from dq_location.twin.tables import Tables, cells_of, emptied, project, type_of, unrenamed, values, with_cells
from dq_location.twin.world import synthesize

_RESULT = "the unit test's result"
_WRITTEN_AS = (
    (re.compile(r"-?(0|[1-9]\d{0,17})"), Family.INTEGER),
    (re.compile(r"-?(0|[1-9]\d*)(\.\d+)?"), Family.NUMBER),
    (re.compile(r"true|false", re.IGNORECASE), Family.BOOLEAN),
    (re.compile(r"\d{4}-\d\d-\d\d"), Family.DATE),
    (re.compile(r"\d{4}-\d\d-\d\d([ T][\d:.]+)?"), Family.TIMESTAMP),
)


class UnitRun(Struct, frozen=True, dict=True):
    """A unit test that passes on the model as it is."""

    test: DataTest
    case: UnitCase
    step: Step
    given: Tables
    expected: Table

    @cached_property
    def mutants(self) -> Mutants:
        assert self.case.model is not None
        return mutants_of(self.case.model)

    def failure(self, mutation: Mutation) -> Experiment | None:
        """How the mutant fails the test, if it does. Raises `SqlFailed` and `Untranslatable`."""
        if mutation not in self.mutants:
            return None
        step = replace(self.step, sql=self.mutants.sql(mutation))
        executed.add(hash((step.sql, self.expected)))
        if self.matches(step):
            return None
        return Experiment((self.test.id,), self.given, {}, (self.step,), (step,), self.expected)

    def matches(self, step: Step) -> bool:
        result = run_steps([step], self.given)[_RESULT]
        if not set(self.expected.columns) <= set(result.columns):
            return False
        compared = project(result, unrenamed(self.expected.columns))
        # As dbt does, the expected cells take the types of the model's columns.
        types = (type_of(result, column) for column in self.expected.columns)
        typed = replace(self.expected, types=tuple(Family.TEXT if it == UNTYPED else it for it in types))
        expected = scratch.select(f"select * from {relation(0)}", [typed]) if typed.columns else typed
        return Counter(compared.rows) == Counter(expected.rows)


def unit_run(test: DataTest, bench: Bench) -> UnitRun:
    """Raises `Unbuildable`."""
    case = test.unit
    if case is None or case.model is None:
        raise Unbuildable(test.unreadable or "its fixtures or its model could not be read")
    try:
        expected, given = _table(case.expect), {fixture.dataset: _table(fixture) for fixture in case.given}

        def known(dataset: str) -> set[str]:
            return {*bench.known_columns(dataset), *(given[dataset].columns if dataset in given else ())}

        def declared(place: Place) -> Family | None:
            return bench.declared(place) or _written_family(given.get(place[0]), place[1])

        program = compile_query(case.model, wanted=expected.columns, known=known)
        typed = {fixture.dataset for fixture in case.given if fixture.query}
        world = synthesize(_RESULT, [program], [], declared)
        shaped = {d: _typed_like(t, given[d]) if d in typed else t for d, t in world.tables.items()}
        tables = {dataset: _filled(shaped[dataset], given.get(dataset)) for dataset in program.datasets}
        run = UnitRun(test, case, program.step(_RESULT), tables, expected)
        if run.matches(run.step):
            return run
    except (Untranslatable, SqlFailed) as error:
        raise Unbuildable(f"it does not run on DuckDB: {error}") from error
    raise Unbuildable("it does not pass on DuckDB")


def _table(fixture: Fixture) -> Table:
    if fixture.query is None:
        return Table(fixture.columns, (Family.TEXT.value,) * len(fixture.columns), fixture.rows)
    program = compile_query(fixture.query)
    if program.datasets:
        raise Unbuildable(f"one of its fixtures reads the table {program.datasets[0]}")
    return scratch.select(program.sql, [])


def _typed_like(shaped: Table, given: Table) -> Table:
    """A fixture that is written in SQL has types of its own, except where it holds only NULLs."""
    own = {name: type_of(given, name) for name in given.columns if set(values(given, name)) - {None}}
    return replace(shaped, types=tuple(map(own.get, shaped.columns, shaped.types)))


def _filled(shaped: Table, given: Table | None) -> Table:
    """The given rows, with NULL in the columns that they leave out."""
    if given is None:
        return emptied(shaped)
    blank = (None,) * len(shaped.columns)
    return replace(
        shaped, rows=tuple(with_cells(shaped, blank, cells_of(given, r, given.columns)) for r in given.rows)
    )


def _written_family(given: Table | None, column: str) -> Family | None:
    cells = (
        [cell for row in given.rows if (cell := cells_of(given, row, [column]).get(column))] if given else []
    )
    return next((f for form, f in _WRITTEN_AS if cells and all(map(form.fullmatch, cells))), None)
