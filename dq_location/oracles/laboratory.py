"""Runs the experiments of one audit, on every core. A crash in one is no catch, no pass and no end."""

from collections.abc import Callable, Collection, Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from dq_location.machine import crash_reason
from dq_location.model.data_test import DataTest, Kind, UnitCase
from dq_location.model.evidence import Evidence
from dq_location.model.incident import Course, Fate, Incident, TwinTable
from dq_location.model.job import Runs
from dq_location.model.proof import Fault, FaultKind, Outcome, Proof, Trial, not_run
from dq_location.model.values import replace
from dq_location.oracles.allowance import follow_within_limits, rows_tried, too_costly_to_plant
from dq_location.oracles.bench import Bench, home
from dq_location.oracles.faults import planting
from dq_location.oracles.faults.drift import drift
from dq_location.oracles.faults.proofs import proofs_of
from dq_location.oracles.faults.survivor import survivor_of_test
from dq_location.oracles.logic.model import Unbuildable
from dq_location.oracles.logic.trial import SourceOf, mutate, try_unit_test
from dq_location.oracles.logic.witness import witness
from dq_location.oracles.recorded import against_last_run
from dq_location.oracles.trial import try_test, unproven
from dq_location.sql.parse import Untranslatable
from dq_location.twin import incidents, probe
from dq_location.twin.courses import course_of
from dq_location.twin.export import summary_of
from dq_location.twin.follow import TOO_FAR, Change, Follower, Stakes, Trail
from dq_location.twin.twin import Twin
from dq_location.workers import spread

Item = TypeVar("Item")
Result = TypeVar("Result")

# Effort is counted in characters of SQL. These faults run a model's SQL, about so many times.
_BUILDS = {FaultKind.LOGIC: 40, FaultKind.DRIFT: 10, FaultKind.VIOLATION: 0}
_UNIT_TEST_BUILDS = 10
_PLAIN_FAULT_EFFORT = 150
_EFFORT_WORTH_A_WORKER = 15_000
_SPARED = Course(Fate.NOT_RUN, reason=TOO_FAR)


class Laboratory:
    def __init__(
        self,
        evidence: Evidence,
        twin: Twin,
        consumers: Iterable[str],
        source_of: SourceOf,
        progress: Callable[[str, int, int], None] = lambda *_: None,
        thorough: Container[str] = (),
    ) -> None:
        """`source_of` reads a file. Every mutant is tried on the `thorough` models, and a few on others."""
        self.twin = twin
        self.bench = Bench(evidence, Follower(twin, Stakes(frozenset(consumers), _gating(evidence))))
        self._source_of = source_of
        self._progress = progress
        self._thorough = thorough
        self._executed: set[int] = set()

    @property
    def executed(self) -> int:
        return len(self._executed)

    def move_to(self, twin: Twin) -> None:
        """A twin of the same repository that may hold more of it."""
        self.twin, self.bench = twin, Bench(self.bench.evidence, Follower(twin, self.bench.follower.stakes))

    def summary(self) -> dict[str, TwinTable]:
        return summary_of(self.twin)

    def try_tests(self, tests: Iterable[DataTest]) -> dict[str, Trial]:
        """Tries these tests and the others of their datasets."""
        benches = [self.bench.tests[dataset] for dataset in dict.fromkeys(map(home, tests))]
        trials, declared = dict(self.bench.evidence.trials), self.bench.repository.tests
        for tried in self._run(
            "Trying each test", self._try, benches, lambda own: sum(map(_trial_effort, own))
        ):
            trials |= {id: against_last_run(it, declared[id].last_run) for id, it in tried.items()}
        self.bench.evidence = replace(self.bench.evidence, trials=trials)
        return trials

    def plant(
        self, faults: Sequence[Fault], scored: Sequence[Incident] = ()
    ) -> tuple[dict[Fault, tuple[Proof, ...]], dict[Incident, Course]]:
        """Faults and incidents travel together, since many of them change a table in the same way."""
        self._progress("Following faults", 0, 1)
        count, proofs = rows_tried(self.twin), dict[Fault, tuple[Proof, ...]]()
        trails = _Trails()
        of_faults = {}
        for fault in (fault for fault in faults if fault.kind not in _BUILDS):
            try:
                of_faults[fault] = trails.of(planting.changes_for(fault, self.twin, count))
            except Exception as error:
                proofs[fault] = _not_run(fault, error)
        spared = too_costly_to_plant(scored, self.bench.follower)
        of_incidents = {
            it: trails.of(incidents.changes_for(it, self.twin, count)) for it in scored if it not in spared
        }
        with self._counting():
            follow_within_limits(self.bench.follower, of_faults, of_incidents)
        proofs |= {fault: self._proofs(fault, own) for fault, own in of_faults.items()}
        apart = [fault for fault in faults if fault.kind in _BUILDS]
        proofs |= dict(self._run("Planting faults", lambda it: (it, self._plant(it)), apart, self._effort))
        courses = {it: self._course(it, own, self.bench.follower) for it, own in of_incidents.items()}
        return {fault: proofs[fault] for fault in faults}, courses | dict.fromkeys(spared, _SPARED)

    def drill(self, wanted: Collection[Incident]) -> dict[Incident, Course]:
        """Follows each incident to its very end, and tells its harm even if a test catches it."""
        follower, trails = Follower(self.twin, self.bench.follower.stakes, thorough=True), _Trails()
        count = rows_tried(self.twin, thorough=True)
        planted = {
            incident: trails.of(incidents.changes_for(incident, self.twin, count)) for incident in wanted
        }
        with self._counting():
            follower.follow(trails.all())
        return {it: self._course(it, own, follower, every_harm=True) for it, own in planted.items()}

    def unit_test_for(
        self, model: str, planted: str | None = None, known: Sequence[Proof] = ()
    ) -> tuple[UnitCase, Proof] | None:
        """A unit test that catches a surviving mutant, and that mutant's proof; see `witness`."""
        try:
            return witness(model, planted, known, self.bench, self._source_of)
        except (Unbuildable, Untranslatable):
            return None

    @contextmanager
    def _counting(self) -> Iterator[None]:
        probe.executed.clear()
        yield
        self._executed |= probe.executed

    def _course(
        self, incident: Incident, trails: Sequence[Trail], follower: Follower, *, every_harm: bool = False
    ) -> Course:
        if trails:
            return course_of(trails, follower, every_harm=every_harm)
        return Course(Fate.NOT_RUN, reason=incidents.why_not(incident, self.twin))

    def _proofs(self, fault: Fault, trails: Sequence[Trail]) -> tuple[Proof, ...]:
        try:
            if fault.kind is FaultKind.NEW_MEMBER:
                trails = planting.through_the_case(fault, trails, self.twin)
            return proofs_of(fault.kind.oracle, trails, self.bench.follower)
        except Exception as error:
            return _not_run(fault, error)

    def _try(self, tests: Sequence[DataTest]) -> dict[str, Trial]:
        tried = {}
        for test in tests:
            try:
                tried[test.id] = (try_unit_test if test.kind is Kind.UNIT else try_test)(test, self.bench)
            except Exception as error:
                tried[test.id] = unproven(crash_reason(error))
        return tried

    def _plant(self, fault: Fault) -> tuple[Proof, ...]:
        try:
            if fault.kind is FaultKind.LOGIC:
                return mutate(
                    fault.dataset, self.bench, self._source_of, thorough=fault.dataset in self._thorough
                )
            return (drift if fault.kind is FaultKind.DRIFT else survivor_of_test)(fault, self.bench)
        except Exception as error:
            return _not_run(fault, error)

    def _effort(self, fault: Fault) -> int:
        dataset = self.bench.repository.datasets.get(fault.dataset)
        length = len(dataset.query.text) if dataset and dataset.query else 0
        return _PLAIN_FAULT_EFFORT + length * _BUILDS[fault.kind]

    def _run(
        self, stage: str, work: Callable[[Item], Result], items: Sequence[Item], effort: Callable[[Item], int]
    ) -> Iterator[Result]:
        """The results do not come in the order of the items."""

        def counted(item: Item) -> tuple[Result, set[int]]:
            probe.executed.clear()
            return work(item), set(probe.executed)

        # Work starts at both ends. With the shortest in the middle, no core is left to wait for another.
        longest_first = sorted(items, key=effort, reverse=True)
        ordered = longest_first[1::2] + longest_first[::2][::-1]
        workers = max(sum(map(effort, items)) // _EFFORT_WORTH_A_WORKER, 1)
        results = spread(counted, ordered, per_worker=max(len(items) // workers, 1))
        for done, (result, executed) in enumerate(results, 1):
            self._executed |= executed
            self._progress(stage, done, len(items))
            yield result


class _Trails:
    """One trail for each distinct change."""

    def __init__(self) -> None:
        self._trails: dict[object, Trail] = {}

    def of(self, changes: Iterable[Change]) -> list[Trail]:
        keyed = (((it.planted, it.stale, it.entry, it.suspect, *it.tables.items()), it) for it in changes)
        return [self._trails.setdefault(key, Trail(change)) for key, change in keyed]

    def all(self) -> list[Trail]:
        return list(self._trails.values())


def _not_run(fault: Fault, error: Exception) -> tuple[Proof, ...]:
    return (
        not_run(
            fault.kind.oracle, str(error) if isinstance(error, planting.NoPlace) else crash_reason(error)
        ),
    )


def _gating(evidence: Evidence) -> frozenset[str]:
    """The tests whose failure stops a job, and the models whose error does."""
    tests = (test for test, execution in evidence.executions.items() if execution.runs is Runs.GATING)
    stopping = (
        run for run, it in evidence.failures.items() if it.outcome is Outcome.CAUGHT and not run.uncertain
    )
    return frozenset([*tests, *(model for run in stopping for model in run.builds)])


def _trial_effort(test: DataTest) -> int:
    if test.unit and test.unit.model:
        return len(test.unit.model.text) * _UNIT_TEST_BUILDS
    return len(test.query.text) if test.query else 0
