"""The protection score: the share of a fixed set of planted faults that would stop a job."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from dq_location.model.audit import Audit
from dq_location.model.dataset import Dataset, Layer
from dq_location.model.job import Runs
from dq_location.model.proof import Fault, FaultKind, Outcome, Proof
from dq_location.model.protection import Alternatives, Hazard, hazards_of, scored_datasets
from dq_location.report.plain import percent

NO_OWNER = "(no owner)"


class Result(StrEnum):
    """What became of a planted fault, from worst to best."""

    SURVIVED = "survived"
    NOT_RUN = "not_run"
    # A test failed, but no job is known to stop for it.
    UNGATED = "ungated"
    STOPPED = "stopped"


_ORDER = {result: index for index, result in enumerate(Result)}


@dataclass(frozen=True, slots=True)
class Score:
    stopped: int = 0
    ungated: int = 0
    survived: int = 0
    not_run: int = 0

    @property
    def planted(self) -> int:
        """Faults that were not run stay in the denominator."""
        return self.stopped + self.ungated + self.survived + self.not_run

    @property
    def share(self) -> float | None:
        return self.stopped / self.planted if self.planted else None

    def __str__(self) -> str:
        if not self.planted:
            return "no score: the repository defines no model or source to plant faults in"
        return (
            f"{percent(self.share)}: {self.stopped:,} of {self.planted:,} faults would stop a job; "
            f"{self.ungated:,} fail a test that no job is known to stop for, "
            f"{self.survived:,} get through, {self.not_run:,} not run"
        )


@dataclass(frozen=True)
class Protection:
    total: Score
    by_layer: Mapping[str, Score]
    by_owner: Mapping[str, Score]
    # The next two are by dataset id.
    by_dataset: Mapping[str, Score]
    results: Mapping[str, Mapping[Hazard, Result]]


def protection_of(audit: Audit) -> Protection:
    repository = audit.evidence.repository
    datasets = scored_datasets(repository)
    loaded_twice: dict[str, list[Proof]] = defaultdict(list)
    for fault, proofs in audit.faults.items():
        if fault.kind is FaultKind.DUPLICATE_INPUT:
            loaded_twice[fault.dataset] += proofs
    results = {
        dataset.id: {
            hazard: _best(alternatives, audit, loaded_twice[dataset.id])
            for hazard, alternatives in hazards_of(dataset, repository).items()
        }
        for dataset in datasets
    }

    def by(key: Callable[[Dataset], str]) -> dict[str, Score]:
        groups: dict[str, list[Result]] = defaultdict(list)
        for dataset in datasets:
            groups[key(dataset)] += results[dataset.id].values()
        return {name: _tally(groups[name]) for name in sorted(groups)}

    layers = by(lambda dataset: dataset.layer)
    return Protection(
        total=_tally(result for row in results.values() for result in row.values()),
        by_layer={layer.value: layers[layer] for layer in Layer if layer in layers},
        by_owner=by(lambda dataset: dataset.owner or NO_OWNER),
        by_dataset=by(lambda dataset: dataset.id),
        results=results,
    )


def _best(alternatives: Alternatives, audit: Audit, loaded_twice: Sequence[Proof]) -> Result:
    """With no known key there is nowhere to plant a NULL, so that fault is not run."""
    results = ([_result(fault, audit, loaded_twice) for fault in faults] for faults in alternatives)
    worst = (min(own, key=_ORDER.__getitem__) for own in results)
    return max(worst, key=_ORDER.__getitem__, default=Result.NOT_RUN)


def catchers(fault: Fault, audit: Audit) -> list[str]:
    """The tests that were seen to fail for a fault.

    A uniqueness test on a key that the model invents is left out: it fails for a copy of a finished row,
    which no build can produce.
    """
    shape = audit.evidence.shapes.get(fault.dataset)
    invented = set(shape.invented) if shape and fault.kind is FaultKind.DUPLICATE else set()
    tests = audit.evidence.repository.tests
    proofs = (proof for proof in audit.faults.get(fault, ()) if proof.outcome is Outcome.CAUGHT)
    return [test for proof in proofs for test in proof.caught_by if invented.isdisjoint(tests[test].columns)]


def _result(fault: Fault, audit: Audit, loaded_twice: Sequence[Proof]) -> Result:
    if tests := catchers(fault, audit):
        gating = any(audit.evidence.executions[test].runs is Runs.GATING for test in tests)
        return Result.STOPPED if gating else Result.UNGATED
    proofs = audit.faults.get(fault, ())
    if fault.kind is FaultKind.DUPLICATE and any(proof.caught_by for proof in proofs):
        # Only an invented key caught the copy, so it is a row loaded twice that tells.
        proofs = tuple(loaded_twice)
    return Result.SURVIVED if any(proof.outcome is Outcome.SURVIVED for proof in proofs) else Result.NOT_RUN


def _tally(results: Iterable[Result]) -> Score:
    return Score(**{result.value: number for result, number in Counter(results).items()})
