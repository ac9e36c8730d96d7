"""Runs the experiments of one audit, on every core."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import TypeVar

from dq_location.model.data_test import DataTest, Kind, UnitCase
from dq_location.model.evidence import Evidence
from dq_location.model.proof import Fault, FaultKind, Proof, Trial, not_run
from dq_location.oracles import probe
from dq_location.oracles.bench import Bench, Case, home
from dq_location.oracles.build import Unbuildable
from dq_location.oracles.faults import drift, inputs, loads, row
from dq_location.oracles.logic.trial import ModelTrial, SourceOf, mutate, try_unit_test
from dq_location.oracles.logic.witness import witness
from dq_location.oracles.trial import try_test, unproven
from dq_location.sql.parse import Untranslatable
from dq_location.workers import spread

Item = TypeVar("Item")
Result = TypeVar("Result")

# These run models, and cost a hundred times what the others do.
_BUILDS = frozenset({FaultKind.LOGIC, FaultKind.NEW_MEMBER, FaultKind.DUPLICATE_INPUT, FaultKind.DRIFT})
_DATASETS_WORTH_A_WORKER = 25
_PLANTERS: Mapping[FaultKind, Callable[[Fault, Bench], tuple[Proof, ...]]] = {
    FaultKind.DUPLICATE: row.bad_row,
    FaultKind.NULL: row.bad_row,
    FaultKind.ORPHAN: row.bad_row,
    FaultKind.UNKNOWN_VALUE: row.bad_row,
    FaultKind.VIOLATION: row.survivor_of_test,
    FaultKind.STALE: loads.stale,
    FaultKind.EMPTY: loads.empty,
    FaultKind.EMPTY_BATCH: loads.empty_batch,
    FaultKind.DUPLICATE_INPUT: inputs.duplicate_input,
    FaultKind.NEW_MEMBER: inputs.new_member,
    FaultKind.PARTIAL_LOAD: loads.partial_load,
    FaultKind.DRIFT: drift.drift,
}


class Laboratory:
    def __init__(
        self,
        evidence: Evidence,
        source_of: SourceOf,
        progress: Callable[[str, int, int], None] = lambda *_: None,
        thorough: Container[str] = (),
    ) -> None:
        """`source_of` reads a file. Every mutant is tried on the `thorough` models, and a few on others."""
        self.bench = Bench(evidence)
        self._source_of = source_of
        self._progress = progress
        self._thorough = thorough
        self._executed: set[int] = set()

    @property
    def executed(self) -> int:
        return len(self._executed)

    def try_tests(self, tests: Iterable[DataTest]) -> dict[str, Trial]:
        """Tries these tests and the others of their datasets."""
        benches = [self.bench.tests[dataset] for dataset in dict.fromkeys(map(home, tests))]
        trials = dict(self.bench.evidence.trials)
        for tried in self._run("Trying each test", self._try, benches, _DATASETS_WORTH_A_WORKER):
            for test, (case, trial) in tried.items():
                self.bench.cases[test], trials[test] = case, trial
        self.bench.evidence = replace(self.bench.evidence, trials=trials)
        return trials

    def plant(self, faults: Sequence[Fault]) -> dict[Fault, tuple[Proof, ...]]:
        batches = defaultdict(list)
        for fault in faults:
            batches[fault.dataset, fault.kind in _BUILDS].append(fault)
        # Workers start at the back. So they take the longest builds, and none is left to wait for at the end.
        ordered = sorted(batches.values(), key=self._effort)
        per_worker = 1 if sum(builds for _, builds in batches) > 1 else _DATASETS_WORTH_A_WORKER
        results = self._run(
            "Planting faults", lambda batch: list(map(self._plant, batch)), ordered, per_worker
        )
        proofs = dict(zip(chain.from_iterable(ordered), chain.from_iterable(results), strict=True))
        return {fault: proofs[fault] for fault in faults}

    def unit_test_for(self, model: str, planted: str | None = None) -> tuple[UnitCase, Proof] | None:
        """See `witness`."""
        try:
            return witness(ModelTrial(model, self.bench, self._source_of), planted)
        except (Unbuildable, Untranslatable):
            return None

    def _effort(self, batch: Sequence[Fault]) -> tuple[bool, int]:
        dataset = self.bench.repository.datasets.get(batch[0].dataset)
        length = len(dataset.query.text) if dataset and dataset.query and batch[0].kind in _BUILDS else 0
        return any(fault.kind is FaultKind.LOGIC for fault in batch), length

    def _try(self, tests: Sequence[DataTest]) -> dict[str, tuple[Case | str, Trial]]:
        tried: dict[str, tuple[Case | str, Trial]] = {}
        for test in tests:
            try:
                trial = (try_unit_test if test.kind is Kind.UNIT else try_test)(test, self.bench)
                tried[test.id] = (self.bench.case(test), trial)
            except Exception as error:
                tried[test.id] = (_crash(error), unproven(_crash(error)))
        return tried

    def _plant(self, fault: Fault) -> tuple[Proof, ...]:
        try:
            if fault.kind is FaultKind.LOGIC:
                return mutate(
                    fault.dataset, self.bench, self._source_of, thorough=fault.dataset in self._thorough
                )
            return _PLANTERS[fault.kind](fault, self.bench)
        except Exception as error:
            return (not_run(fault.kind.oracle, _crash(error)),)

    def _run(
        self, stage: str, work: Callable[[Item], Result], items: Sequence[Item], per_worker: int
    ) -> Iterator[Result]:
        def counted(item: Item) -> tuple[Result, set[int]]:
            probe.executed.clear()
            return work(item), set(probe.executed)

        for done, (result, executed) in enumerate(spread(counted, items, per_worker=per_worker), 1):
            self._executed |= executed
            self._progress(stage, done, len(items))
            yield result


def _crash(error: Exception) -> str:
    """A crash is never a catch or a pass, and never stops the other experiments."""
    return f"internal error: {type(error).__name__}: {error}"
