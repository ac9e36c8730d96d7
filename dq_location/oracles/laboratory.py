"""Runs the experiments of one audit, on every core."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from dq_location.model.data_test import DataTest
from dq_location.model.evidence import Evidence
from dq_location.model.proof import Fault, FaultKind, Oracle, Proof, Trial, not_run
from dq_location.oracles import probe
from dq_location.oracles.bench import Bench, Case, home
from dq_location.oracles.faults import drift, inputs, loads, row
from dq_location.oracles.trial import try_test, unproven
from dq_location.workers import spread

Item = TypeVar("Item")
Result = TypeVar("Result")

_PLANTERS: Mapping[FaultKind, tuple[Oracle, Callable[[Fault, Bench], tuple[Proof, ...]]]] = {
    FaultKind.DUPLICATE: (Oracle.ROW, row.bad_row),
    FaultKind.NULL: (Oracle.ROW, row.bad_row),
    FaultKind.ORPHAN: (Oracle.ROW, row.bad_row),
    FaultKind.UNKNOWN_VALUE: (Oracle.ROW, row.bad_row),
    FaultKind.VIOLATION: (Oracle.ROW, row.survivor_of_test),
    FaultKind.STALE: (Oracle.STALE, loads.stale),
    FaultKind.EMPTY: (Oracle.EMPTY, loads.empty),
    FaultKind.EMPTY_BATCH: (Oracle.EMPTY, loads.empty_batch),
    FaultKind.DUPLICATE_INPUT: (Oracle.INPUT, inputs.duplicate_input),
    FaultKind.NEW_MEMBER: (Oracle.NEW_MEMBER, inputs.new_member),
    FaultKind.PARTIAL_LOAD: (Oracle.PARTIAL_LOAD, loads.partial_load),
    FaultKind.DRIFT: (Oracle.DRIFT, drift.drift),
}


class Laboratory:
    def __init__(
        self, evidence: Evidence, progress: Callable[[str, int, int], None] = lambda *_: None
    ) -> None:
        self.bench = Bench(evidence)
        self._progress = progress
        self._executed: set[int] = set()

    @property
    def executed(self) -> int:
        return len(self._executed)

    def try_tests(self, tests: Iterable[DataTest]) -> dict[str, Trial]:
        """Tries these tests and the others of their datasets."""
        benches = [self.bench.tests[dataset] for dataset in dict.fromkeys(map(home, tests))]
        trials = dict(self.bench.evidence.trials)
        for tried in self._run("Trying each test", self._try, benches):
            for test, (case, trial) in tried.items():
                self.bench.cases[test], trials[test] = case, trial
        self.bench.evidence = replace(self.bench.evidence, trials=trials)
        return trials

    def plant(self, faults: Sequence[Fault]) -> dict[Fault, tuple[Proof, ...]]:
        by_dataset = defaultdict(list)
        for fault in faults:
            by_dataset[fault.dataset].append(fault)
        batches = list(by_dataset.values())
        results = self._run("Planting faults", lambda batch: list(map(self._plant, batch)), batches)
        return {
            f: p
            for batch, proofs in zip(batches, results, strict=True)
            for f, p in zip(batch, proofs, strict=True)
        }

    def _try(self, tests: Sequence[DataTest]) -> dict[str, tuple[Case | str, Trial]]:
        tried: dict[str, tuple[Case | str, Trial]] = {}
        for test in tests:
            try:
                tried[test.id] = (self.bench.case(test), try_test(test, self.bench))
            except Exception as error:
                tried[test.id] = (_crash(error), unproven(_crash(error)))
        return tried

    def _plant(self, fault: Fault) -> tuple[Proof, ...]:
        if fault.kind not in _PLANTERS:
            return (not_run(Oracle.LOGIC, "logic mutants are not available"),)
        oracle, planter = _PLANTERS[fault.kind]
        try:
            return planter(fault, self.bench)
        except Exception as error:
            return (not_run(oracle, _crash(error)),)

    def _run(self, stage: str, work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        def counted(item: Item) -> tuple[Result, set[int]]:
            probe.executed.clear()
            return work(item), set(probe.executed)

        for done, (result, executed) in enumerate(spread(counted, items, per_worker=25), 1):
            self._executed |= executed
            self._progress(stage, done, len(items))
            yield result


def _crash(error: Exception) -> str:
    """A crash is never a catch or a pass, and never stops the other experiments."""
    return f"internal error: {type(error).__name__}: {error}"
