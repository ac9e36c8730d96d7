"""Turns a surviving mutant into the smallest unit test that catches it."""

from collections.abc import Callable, Iterator, Sequence

from dq_location.model.data_test import Fixture, UnitCase
from dq_location.model.proof import Outcome, Proof, Step
from dq_location.model.table import Row
from dq_location.model.values import replace
from dq_location.oracles.bench import Bench
from dq_location.oracles.logic.mutants import Mutation
from dq_location.oracles.logic.scenes import Scene
from dq_location.oracles.logic.trial import ModelTrial, SourceOf
from dq_location.oracles.truncation import as_declared, exactly, guessed_operands
from dq_location.sql.parse import Untranslatable
from dq_location.twin.loads import HISTORY
from dq_location.twin.program import compile_query
from dq_location.twin.scratch import SqlFailed
from dq_location.twin.shrink import fewest
from dq_location.twin.steps import inputs_of, run_steps
from dq_location.twin.tables import ROW_MARKER, Tables, change_between, project, unrenamed

_MUTANTS_TRIED = 20
_Readings = Callable[[Step, Tables], Iterator[tuple[Step, Tables]]]


def witness(
    model: str, planted: str | None, known: Sequence[Proof], bench: Bench, source_of: SourceOf
) -> tuple[UnitCase, Proof] | None:
    """A unit test that catches a surviving mutant, and that mutant's proof. Raises as `ModelTrial` does.

    `planted` picks the mutant. Without it the test is of the incremental branch, where there is one.
    The survivors among the `known` proofs come first, since they need not be judged again.
    """
    trial = ModelTrial(model, bench, source_of)

    def in_later_run(mutation: Mutation) -> bool:
        return bool(trial.increment) and (planted is None or mutation not in trial.full)

    def judged(mutations: list[Mutation]) -> Iterator[tuple[Mutation, Proof]]:
        for proof in (proof for proof in known if proof.outcome is Outcome.SURVIVED):
            if len(same := [it for it in mutations if str(it) == proof.planted]) == 1:
                yield same[0], proof
        yield from trial.plainest_first(mutations)

    named = [mutation for mutation in trial.mutations() if planted in (None, str(mutation))][:_MUTANTS_TRIED]
    for mutation, proof in judged(
        [it for it in named if _can_be_tested(trial, incremental=in_later_run(it))]
    ):
        survived = proof.outcome is Outcome.SURVIVED
        if survived and (case := _case(trial, mutation, bench, incremental=in_later_run(mutation))):
            return case, proof
    return None


def _can_be_tested(trial: ModelTrial, *, incremental: bool) -> bool:
    program = trial.subject.increment if incremental else trial.subject.program
    # A unit test runs on the real clock, and these rows were made for a fixed one.
    return program is not None and not program.reads_clock and any(trial.scenes(incremental=incremental))


def _case(trial: ModelTrial, mutation: Mutation, bench: Bench, *, incremental: bool) -> UnitCase | None:
    """With `incremental`, the test exercises a later run and gives the model's own earlier rows."""
    query = (incremental and trial.subject.later_query) or trial.subject.query
    program = compile_query(query, known=bench.known_columns)

    def other_readings(step: Step, tables: Tables) -> Iterator[tuple[Step, Tables]]:
        if program.blind_spots.quotients.columns:
            yield step, as_declared(tables, program, bench)
        if guessed_operands(program, bench):
            yield replace(step, sql=exactly(step.sql)), tables

    for scene in trial.scenes(incremental=incremental):
        try:
            steps = trial.mutated(scene, mutation)
            if steps and (case := _smallest(trial, scene, steps[1 if incremental else 0], other_readings)):
                return case
        except (SqlFailed, Untranslatable):
            continue
    return None


def _smallest(trial: ModelTrial, scene: Scene, mutant: Step, other_readings: _Readings) -> UnitCase | None:
    """None too if the expected rows depend on a column type that was guessed."""
    right = scene.steps[1 if scene.incremental else 0]
    whole = {**scene.inputs, **run_steps(scene.steps, scene.inputs)}
    given = dict(zip(right.inputs, inputs_of(right, whole), strict=True))
    # A fixture holds plain cells.
    if any("." in column for table in given.values() for column in table.columns):
        return None

    def tables(rows: list[tuple[str, Row]]) -> Tables:
        return {
            name: replace(t, rows=tuple(row for of, row in rows if of == name)) for name, t in given.items()
        }

    def differs(rows: list[tuple[str, Row]]) -> bool:
        try:
            good, bad = (run_steps([step], tables(rows))[step.dataset] for step in (right, mutant))
        except SqlFailed:
            return False
        return bool(good.rows and change_between(good, bad))

    rows = [(name, row) for name, table in given.items() for row in table.rows]
    if not differs(rows):
        return None
    least = tables(fewest(rows, differs))
    expected = run_steps([right], least)[right.dataset]
    stable = unrenamed(column for column in expected.columns if column not in trial.invented)
    expected = project(expected, stable)
    for step, inputs in other_readings(right, least):
        if change_between(expected, project(run_steps([step], inputs)[step.dataset], stable)):
            return None
    fixtures = [
        Fixture(name.removesuffix(HISTORY), table.columns, table.rows)
        if table.columns != (ROW_MARKER,)
        else Fixture(name.removesuffix(HISTORY), (), ((),) * len(table.rows))
        for name, table in least.items()
    ]
    return UnitCase(
        tuple(fixtures), Fixture(trial.dataset.id, expected.columns, expected.rows), None, scene.incremental
    )
