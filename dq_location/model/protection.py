"""The fixed set of faults by which every dataset's protection is scored.

Which datasets are scored, and on how many hazards, never depends on the tests. If it did, deleting a
test could shrink the denominator and raise the score.
"""

from enum import StrEnum

from dq_location.model.dataset import Dataset, DatasetKind, Layer, Materialization
from dq_location.model.proof import Fault, FaultKind
from dq_location.model.repository import Repository
from dq_location.model.rule import Unique


class Hazard(StrEnum):
    DUPLICATE_ROW = "duplicate row"
    NULL_KEY = "NULL key"
    EMPTY_LOAD = "empty load"
    PARTIAL_LOAD = "partial load"
    STALE_FEED = "stale feed"


# A hazard is stopped when every fault of any one alternative is.
Alternatives = list[tuple[Fault, ...]]


def scored_datasets(repository: Repository) -> list[Dataset]:
    """Models and snapshots that are built, and the sources that something reads.

    A table that is known only because a check names it is left out: it would vanish with its checks.
    """
    return [
        dataset
        for dataset in repository.datasets.values()
        if dataset.enabled
        and dataset.package is None
        and dataset.layer is not Layer.SCRATCH
        and dataset.materialization.value is not Materialization.EPHEMERAL
        and dataset.kind not in (DatasetKind.SEED, DatasetKind.TABLE)
        and (dataset.kind is not DatasetKind.SOURCE or repository.children(dataset.id))
    ]


def hazards_of(dataset: Dataset, repository: Repository) -> dict[Hazard, Alternatives]:
    hazards: dict[Hazard, Alternatives] = {
        Hazard.DUPLICATE_ROW: [(Fault(FaultKind.DUPLICATE, dataset.id),)],
        Hazard.NULL_KEY: [
            tuple(Fault(FaultKind.NULL, dataset.id, (column,)) for column in key)
            for key in _keys(dataset, repository)
        ],
        Hazard.EMPTY_LOAD: [(Fault(FaultKind.EMPTY, dataset.id),)],
        Hazard.PARTIAL_LOAD: [(Fault(FaultKind.PARTIAL_LOAD, dataset.id),)],
    }
    if dataset.kind is DatasetKind.SOURCE:
        hazards[Hazard.STALE_FEED] = [(Fault(FaultKind.STALE, dataset.id),)]
    return hazards


def scored_faults(repository: Repository) -> list[Fault]:
    faults = (
        fault
        for dataset in scored_datasets(repository)
        for alternatives in hazards_of(dataset, repository).values()
        for alternative in alternatives
        for fault in alternative
    )
    return list(dict.fromkeys(faults))


def _keys(dataset: Dataset, repository: Repository) -> list[tuple[str, ...]]:
    """Every key that is declared or tested. Losing a test can only shorten this list."""
    tests = [test for test in repository.tests_reading(dataset.id) if test.dataset == dataset.id]
    tested = [rule.columns for test in tests for rule in test.rules if isinstance(rule, Unique)]
    return [key for key in dict.fromkeys([dataset.grain.value, dataset.unique_key.value, *tested]) if key]
