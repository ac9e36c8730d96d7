"""Tells which datasets and tests of an earlier commit are those of a later one."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import TypeVar

from dq_location.model.data_test import DataTest
from dq_location.model.dataset import Dataset
from dq_location.model.repository import Repository

# The share of lines that a renamed and edited model keeps; git's own default.
MIN_SIMILARITY = 0.5
# Past this many pairs, only models that were renamed without an edit are recognised.
MAX_PAIRS_COMPARED = 40_000

Element = TypeVar("Element", Dataset, DataTest)


@dataclass(frozen=True)
class Successors:
    """From an earlier id to the later one. What was deleted has no entry."""

    datasets: Mapping[str, str]
    tests: Mapping[str, str]


def successors(before: Repository, after: Repository) -> Successors:
    datasets = _pair(
        before.datasets,
        after.datasets,
        lambda dataset, _: (dataset.kind, dataset.name),
        lambda dataset, _: dataset.query and (dataset.kind, dataset.query.text),
        lambda dataset, _: dataset.rows,
        lambda dataset, _: not dataset.query and dataset.table and (dataset.kind, dataset.table),
    )
    datasets |= _similar(before, after, datasets)

    def guarded(test: DataTest, earlier: bool) -> str | None:
        return datasets.get(test.dataset or "", test.dataset) if earlier else test.dataset

    tests = _pair(
        before.tests,
        after.tests,
        lambda test, earlier: (guarded(test, earlier), test.name, test.columns, test.rules),
        lambda test, earlier: (guarded(test, earlier), test.name, test.columns),
        lambda test, earlier: test.query and (guarded(test, earlier), test.kind, test.query.text),
        lambda test, earlier: test.unit and (guarded(test, earlier), test.unit.expect.rows),
    )
    return Successors(datasets, tests)


def _pair(
    before: Mapping[str, Element], after: Mapping[str, Element], *keys: Callable[[Element, bool], Hashable]
) -> dict[str, str]:
    """Pairs by id, and what is left by each key in turn. A key is told whether its element is the earlier."""
    pairs = {name: name for name in before if name in after}
    for key in keys:
        waiting = defaultdict(list)
        for element in reversed(_unpaired(after, pairs.values())):
            waiting[key(element, False)].append(element.id)
        for element in _unpaired(before, pairs):
            if (wanted := key(element, True)) and waiting.get(wanted):
                pairs[element.id] = waiting[wanted].pop()
    return pairs


def _unpaired(elements: Mapping[str, Element], paired: Iterable[str]) -> list[Element]:
    taken = set(paired)
    return [element for element in elements.values() if element.id not in taken]


def _similar(before: Repository, after: Repository, paired: Mapping[str, str]) -> dict[str, str]:
    gone, come = (
        _lines(_unpaired(before.datasets, paired)),
        _lines(_unpaired(after.datasets, paired.values())),
    )
    if len(gone) * len(come) > MAX_PAIRS_COMPARED:
        return {}
    likeness = [
        ((old & new).total() / max(old.total(), new.total()), earlier, later)
        for earlier, old in gone.items()
        for later, new in come.items()
    ]
    pairs: dict[str, str] = {}
    for share, earlier, later in sorted(likeness, reverse=True):
        if share >= MIN_SIMILARITY and earlier not in pairs and later not in pairs.values():
            pairs[earlier] = later
    return pairs


def _lines(datasets: list[Dataset]) -> dict[str, Counter[str]]:
    return {
        dataset.id: Counter(filter(None, (line.strip(" \t,") for line in dataset.query.text.split("\n"))))
        for dataset in datasets
        if dataset.query and dataset.query.text.strip(" \t,\n")
    }
