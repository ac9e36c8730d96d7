"""Runs the experiments of one audit, on every core. A crash in one is no catch, no pass and no end."""

from collections.abc import Callable, Collection, Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from dq_location.machine import crash_reason
from dq_location.model.data_test import DataTest, Kind, UnitCase
from dq_location.model.evidence import Evidence
from dq_location.model.incident import Course, Incident, TwinTable
from dq_location.model.job import Runs
from dq_location.model.proof import Fault, FaultKind, Outcome, Proof, Trial
from dq_location.model.values import replace
from dq_location.oracles.bench import Bench, home
from dq_location.oracles.faults.drift import drift
from dq_location.oracles.faults.survivor import survivor_of_test
from dq_location.oracles.following import follow, follow_to_the_end, unproved
from dq_location.oracles.logic.model import Unbuildable
from dq_location.oracles.logic.trial import SourceOf, mutate, try_unit_test
from dq_location.oracles.logic.witness import witness
from dq_location.oracles.recorded import against_last_run
from dq_location.oracles.trial import try_test, unproven
from dq_location.sql.parse import Untranslatable
from dq_location.twin import probe
from dq_location.twin.export import summary_of
from dq_location.twin.follow import Follower, Stakes
from dq_location.twin.twin import Twin
from dq_location.workers import under_way

Item = TypeVar("Item")
Result = TypeVar("Result")

# Effort is counted in characters of SQL. These faults run a model's SQL, about so many times.
_BUILDS = {FaultKind.LOGIC: 40, FaultKind.DRIFT: 10, FaultKind.VIOLATION: 0}
_UNIT_TEST_BUILDS = 10
_PLAIN_FAULT_EFFORT = 150
_EFFORT_WORTH_A_WORKER = 15_000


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
        with self._under_way("Trying each test", self._try, benches, _trial_effort) as results:
            for tried in results:
                trials |= {id: against_last_run(it, declared[id].last_run) for id, it in tried.items()}
        self.bench.evidence = replace(self.bench.evidence, trials=trials)
        return trials

    def plant(
        self, faults: Sequence[Fault], scored: Sequence[Incident] = ()
    ) -> tuple[dict[Fault, tuple[Proof, ...]], dict[Incident, Course]]:
        self._progress("Following faults", 0, 1)
        apart = [fault for fault in faults if fault.kind in _BUILDS]
        # These start at once, and fill the time in which one core waits for another.
        with self._under_way(
            "Planting faults", lambda it: (it, self._plant(it)), apart, self._effort
        ) as planted:
            followed = follow(self.bench.follower, [it for it in faults if it.kind not in _BUILDS], scored)
            proofs = followed.proofs | dict(planted)
        self._executed |= followed.executed
        return {fault: proofs[fault] for fault in faults}, followed.courses

    def drill(self, wanted: Collection[Incident]) -> dict[Incident, Course]:
        followed = follow_to_the_end(self.bench.follower, wanted)
        self._executed |= followed.executed
        return followed.courses

    def unit_test_for(
        self, model: str, planted: str | None = None, known: Sequence[Proof] = ()
    ) -> tuple[UnitCase, Proof] | None:
        """A unit test that catches a surviving mutant, and that mutant's proof; see `witness`."""
        try:
            return witness(model, planted, known, self.bench, self._source_of)
        except (Unbuildable, Untranslatable):
            return None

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
            return unproved(fault, error)

    def _effort(self, fault: Fault) -> int:
        dataset = self.bench.repository.datasets.get(fault.dataset)
        length = len(dataset.query.text) if dataset and dataset.query else 0
        return _PLAIN_FAULT_EFFORT + length * _BUILDS[fault.kind]

    @contextmanager
    def _under_way(
        self, stage: str, work: Callable[[Item], Result], items: Sequence[Item], effort: Callable[[Item], int]
    ) -> Iterator[Iterator[Result]]:
        """The results do not come in the order of the items."""

        def counted(item: Item) -> tuple[Result, set[int]]:
            probe.executed.clear()
            return work(item), set(probe.executed)

        def reported(results: Iterable[tuple[Result, set[int]]]) -> Iterator[Result]:
            for done, (result, executed) in enumerate(results, 1):
                self._executed |= executed
                self._progress(stage, done, len(items))
                yield result

        # Work starts at both ends. With the shortest in the middle, no core is left to wait for another.
        longest_first = sorted(items, key=effort, reverse=True)
        ordered = longest_first[1::2] + longest_first[::2][::-1]
        workers = max(sum(map(effort, items)) // _EFFORT_WORTH_A_WORKER, 1)
        with under_way(counted, ordered, per_worker=max(len(items) // workers, 1)) as results:
            yield reported(results)


def _gating(evidence: Evidence) -> frozenset[str]:
    """The tests whose failure stops a job, and the models whose error does."""
    tests = (test for test, execution in evidence.executions.items() if execution.runs is Runs.GATING)
    stopping = (
        run for run, it in evidence.failures.items() if it.outcome is Outcome.CAUGHT and not run.uncertain
    )
    return frozenset([*tests, *(model for run in stopping for model in run.builds)])


def _trial_effort(tests: Iterable[DataTest]) -> int:
    sql = ((it.unit.model, _UNIT_TEST_BUILDS) if it.unit and it.unit.model else (it.query, 1) for it in tests)
    return sum(len(query.text) * builds for query, builds in sql if query)
