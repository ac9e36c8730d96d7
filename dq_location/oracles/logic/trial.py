"""Judges a model's mutants by its unit tests, and by following their output through the twin."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from difflib import get_close_matches
from functools import cache

from dq_location.model.data_test import Basis, DataTest, Kind
from dq_location.model.dataset import Dataset
from dq_location.model.proof import (
    SAME_OUTPUT,
    Experiment,
    Oracle,
    Outcome,
    Proof,
    Step,
    Trial,
    Verdict,
    Weakness,
    not_run,
)
from dq_location.model.query import Query
from dq_location.model.span import Location, Span
from dq_location.model.table import Table
from dq_location.model.values import replace
from dq_location.oracles.bench import Bench
from dq_location.oracles.faults.proofs import proofs_of
from dq_location.oracles.logic.model import Unbuildable, subject_of
from dq_location.oracles.logic.mutants import INCREMENTAL_FILTER, Mutation, mutants_of
from dq_location.oracles.logic.scenes import Rounds, Scene, scenes_of
from dq_location.oracles.logic.unit import UnitRun, unit_run
from dq_location.oracles.verdict import leniency
from dq_location.sql.parse import Untranslatable
from dq_location.twin.follow import Change, Follower, Trail
from dq_location.twin.probe import executed
from dq_location.twin.scratch import SqlFailed
from dq_location.twin.steps import run_steps
from dq_location.twin.tables import change_between, in_order

MAX_MUTANTS = 300
# An audit needs a survivor to show, and not all of them.
AUDIT_MUTANTS = 10
UNIT_TEST_MUTANTS = 20
# Of a line. Finding a like one takes time by the square of their length.
_COMPARED_CHARACTERS = 500

SourceOf = Callable[[str], str]


class ModelTrial:
    """Raises `Unbuildable` and `Untranslatable`."""

    def __init__(self, model: str, bench: Bench, source_of: SourceOf) -> None:
        self.subject = subject_of(model, bench)
        self.dataset: Dataset = bench.twin.design.models[model].dataset
        self._rounds = scenes_of(self.subject)
        self._bench, self._source_of = bench, source_of
        self._follower = cache(self._follower_in)
        self.full = mutants_of(self.subject.query)
        self.increment = mutants_of(later) if (later := self.subject.later_query) else None
        # The twin numbers its rows where the warehouse would give them random values.
        shape = bench.evidence.shapes.get(model)
        self.invented = shape.invented if shape else {}
        self.units: list[UnitRun] = []
        # The unit tests that might catch a mutant and cannot be run.
        self._left_out: list[DataTest] = []
        for test in (it for it in bench.tests.get(model, ()) if it.kind is Kind.UNIT and it.enabled):
            try:
                self.units.append(unit_run(test, bench))
            except Unbuildable:
                self._left_out.append(test)

    def scenes(self, *, incremental: bool) -> Iterator[Scene]:
        wanted = (lazy for scenes in self._rounds for lazy in scenes if lazy.incremental == incremental)
        return filter(None, (lazy.build() for lazy in wanted))

    def mutations(self) -> list[Mutation]:
        """Two that only a later run can show come first: they need fewer scenes, and few tests reach them."""
        later = [m for m in self.increment.varied() if m not in self.full] if self.increment else []
        return [*later[:2], *self.full.varied(), *later[2:]][:MAX_MUTANTS]

    def plainest_first(self, mutations: Sequence[Mutation]) -> Iterator[tuple[Mutation, Proof]]:
        """Judges each. Those that the first scenes settle come first: the others cost more."""
        unsettled = []
        for mutation in mutations:
            proof = self.judge(mutation, rounds=2)
            if proof.outcome is Outcome.NOT_RUN and not proof.noticed_by:
                unsettled.append(mutation)
            else:
                yield mutation, proof
        yield from ((mutation, self.judge(mutation)) for mutation in unsettled)

    def judge(self, mutation: Mutation, rounds: int | None = None) -> Proof:
        mutants, query = self.full, self.subject.query
        if self.increment and self.subject.later_query and mutation not in self.full:
            mutants, query = self.increment, self.subject.later_query
        span = _source_span(self.dataset, query, mutants.line(mutation), self._source_of)
        operator = mutation.operator if mutants is self.full else INCREMENTAL_FILTER
        try:
            proof = self._judge(mutation, self._rounds[:rounds])
        except (SqlFailed, Untranslatable) as error:
            proof = not_run(Oracle.LOGIC, f"the mutant does not run: {error}")
        return replace(
            proof, planted=str(mutation), operator=operator, location=Location(span, str(mutation))
        )

    def mutated(self, scene: Scene, mutation: Mutation) -> tuple[Step, ...] | None:
        """The scene's steps for the model with the mutation in each run that has it; None if none has."""
        steps = list(scene.steps)
        for index, mutants in enumerate([self.full, self.increment] if scene.incremental else [self.full]):
            if mutants and mutation in mutants:
                steps[index] = replace(steps[index], sql=mutants.sql(mutation))
        return None if steps == list(scene.steps) else tuple(steps)

    def _judge(self, mutation: Mutation, rounds: Rounds) -> Proof:
        if failures := [failure for unit in self.units if (failure := unit.failure(mutation))]:
            return _caught_by_unit_tests(failures)
        proofs = []
        for proof in self._data_tests(mutation, rounds):
            if proof.outcome is Outcome.CAUGHT:
                return proof
            proofs.append(proof)
        survivor = next((proof for proof in proofs if proof.outcome is Outcome.SURVIVED), None)
        if survivor and self._left_out:
            test = self._left_out[0]
            reason = f"{test.name} at {test.span} might catch it and could not be tried"
            return replace(not_run(Oracle.LOGIC, reason), noticed_by=tuple(it.id for it in self._left_out))
        return survivor or next(iter(proofs), not_run(Oracle.LOGIC, SAME_OUTPUT))

    def _data_tests(self, mutation: Mutation, rounds: Rounds) -> Iterator[Proof]:
        """A proof for each scene in which the mutant's output differs, of the first round that has one."""
        ran, failure, differs = False, None, False
        for scenes in rounds:
            for scene in filter(
                None, (lazy.build() for lazy in scenes if lazy.incremental or mutation in self.full)
            ):
                steps = self.mutated(scene, mutation)
                if steps is None:
                    continue
                try:
                    output = in_order(run_steps(steps, scene.inputs)[self.dataset.id])
                    executed.add(hash(steps))
                    if output.rows != scene.output.rows:
                        yield self._hear(scene, steps, output)
                        differs = True
                    ran = True
                except SqlFailed as error:
                    failure = error
            if differs:
                return
        if failure and not ran:
            raise failure

    def _follower_in(self, scene: Scene) -> Follower:
        """Over the twin as the scene's rows leave it, as far as the tests after the model can tell."""
        follower, twin, model = self._bench.follower, self._bench.twin, self.dataset.id
        tables = {
            **{name: it for name, it in scene.inputs.items() if name in twin.level},
            model: scene.output,
        }
        if not (changed := {name: it for name, it in tables.items() if it != twin.tables[name]}):
            return follower
        after = {model, *twin.descendants([model])}
        after |= {name for test in twin.tests_after([model]) for name in twin.tests[test].reads}
        return follower.rebased({**changed, model: scene.output}, after | twin.ancestors(after), full=True)

    def _hear(self, scene: Scene, steps: tuple[Step, ...], output: Table) -> Proof:
        follower, model = self._follower(scene), self.dataset.id
        trail = Trail(Change("", {model: output}))
        follower.follow([trail])
        *_, proof = proofs_of(Oracle.LOGIC, [trail], follower)
        if proof.experiment is None:
            return proof
        run = "the second run gives" if scene.incremental else "the model gives"
        reason = f"{run} {change_between(scene.output, output)}, and no test fails"
        clean, later = {**proof.experiment.clean, **scene.inputs}, proof.experiment.steps
        planted = {name: table for name, table in proof.experiment.planted.items() if name != model}
        return replace(
            proof,
            basis=Basis.OWN_SQL,
            reason="" if proof.caught_by else reason,
            experiment=Experiment(
                proof.experiment.tests, clean, planted, (*scene.steps, *later), (*steps, *later)
            ),
        )


def mutate(model: str, bench: Bench, source_of: SourceOf, *, thorough: bool) -> tuple[Proof, ...]:
    try:
        trial = ModelTrial(model, bench, source_of)
    except (Unbuildable, Untranslatable) as error:
        return (not_run(Oracle.LOGIC, str(error)),)
    if thorough:
        return tuple(map(trial.judge, trial.mutations()))
    proofs = []
    for _, proof in trial.plainest_first(trial.mutations()[:AUDIT_MUTANTS]):
        proofs.append(proof)
        if proof.outcome is Outcome.SURVIVED:
            break
    return tuple(proofs)


def try_unit_test(test: DataTest, bench: Bench) -> Trial:
    """A unit test is effective if some mistake in the model fails it."""
    try:
        run = unit_run(test, bench)
    except Unbuildable as error:
        return Trial(Verdict.UNPROVEN, (not_run(Oracle.LOGIC, str(error)),))
    proof = _first_catch(run, run.mutants.varied()[:UNIT_TEST_MUTANTS])
    if proof.outcome is not Outcome.CAUGHT:
        reason = "none of the mutants that were tried fails it"
        return Trial(Verdict.UNPROVEN, (not_run(Oracle.LOGIC, reason),))
    if test.enabled:
        return Trial(Verdict.EFFECTIVE, (proof,))
    off = replace(proof, outcome=Outcome.SURVIVED, reason=leniency(test), caught_by=())
    return Trial(Verdict.INERT, (off,), (Weakness.DISABLED,))


def try_unit_test_on(planted: str, test: DataTest, bench: Bench) -> Proof:
    """Whether a unit test catches the mistake with these words, in any of the places where it can be made."""
    try:
        run = unit_run(test, bench)
    except Unbuildable as error:
        return not_run(Oracle.LOGIC, str(error))
    return _first_catch(run, [mutation for mutation in run.mutants.varied() if str(mutation) == planted])


def _first_catch(run: UnitRun, mutations: Sequence[Mutation]) -> Proof:
    """Or else a survivor, if any of them ran."""
    proof = not_run(Oracle.LOGIC, "the model has no such mutant that runs")
    for mutation in mutations:
        with suppress(SqlFailed, Untranslatable):
            if failure := run.failure(mutation):
                return replace(_caught_by_unit_tests([failure]), planted=str(mutation))
            proof = Proof(Oracle.LOGIC, Outcome.SURVIVED, Basis.OWN_SQL, str(mutation))
    return proof


def _caught_by_unit_tests(failures: Sequence[Experiment]) -> Proof:
    tests = tuple(test for failure in failures for test in failure.tests)
    return Proof(Oracle.LOGIC, Outcome.CAUGHT, Basis.OWN_SQL, caught_by=tests, experiment=failures[0])


def _source_span(dataset: Dataset, query: Query, line: int, source_of: SourceOf) -> Span:
    """Templating moves lines, so the rendered one is looked for in the file, nearest to where it is."""
    rendered = query.text.split("\n")[line - 1].strip()[:_COMPARED_CHARACTERS]
    written = [text.strip()[:_COMPARED_CHARACTERS] for text in source_of(dataset.span.file).split("\n")]
    match = (
        rendered if rendered in written else next(iter(get_close_matches(rendered, written, 1, 0.5)), None)
    )
    lines = [number for number, text in enumerate(written, 1) if text == match]
    return (
        Span(dataset.span.file, min(lines, key=lambda number: abs(number - line))) if lines else dataset.span
    )
