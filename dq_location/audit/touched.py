"""Finds the datasets that a change can affect, so that experiments run on those alone."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

from msgspec.structs import astuple

from dq_location.model.data_test import DataTest
from dq_location.model.dataset import Dataset
from dq_location.model.repository import Repository

Element = TypeVar("Element")


def touched(before: Repository, after: Repository) -> frozenset[str]:
    """What differs in anything but its place in the files, with its parents and children."""
    changed, tests = altered(before, after)
    changed.update(set(_consumed(before)) ^ set(_consumed(after)))
    scope = set()
    for side in (before, after):
        changed |= {dataset for test in tests & side.tests.keys() for dataset in side.tests[test].reads}
    for side in (before, after):
        present = [side.datasets[name] for name in changed if name in side.datasets]
        scope |= {name for it in present for name in (it.id, *it.parents, *side.children(it.id))}
    return frozenset(scope)


def altered(before: Repository, after: Repository) -> tuple[set[str], set[str]]:
    """The ids of the datasets that differ, and of the tests that differ or are run in another way."""
    tests = {
        *_differing(before.tests, after.tests, _test_meaning),
        *_differing(_runs(before), _runs(after), list),
    }
    return set(_differing(before.datasets, after.datasets, _dataset_meaning)), tests


def _differing(
    before: Mapping[str, Element], after: Mapping[str, Element], meaning: Callable[[Element], Any]
) -> Iterator[str]:
    yield from before.keys() ^ after.keys()
    yield from (
        name for name in before.keys() & after.keys() if meaning(before[name]) != meaning(after[name])
    )


def _dataset_meaning(dataset: Dataset) -> Any:
    settings = dataset.materialization, dataset.grain, dataset.load_column, dataset.static
    return (
        (dataset.parents, dataset.enabled, dataset.public, dataset.contracted, dataset.layer),
        dataset.query,
        dataset.increment.value,
        dataset.loading,
        dataset.rows,
        dataset.optional,
        # Scans read the grain, and whether a column is mandatory, from descriptions.
        dataset.description,
        dataset.tags,
        [setting.value for setting in settings],
        [(column.name, column.type, column.optional, column.description) for column in dataset.columns],
    )


def _test_meaning(test: DataTest) -> Any:
    return (
        test.dataset,
        test.rules,
        test.query,
        test.unit,
        [setting.value for setting in astuple(test.settings) if setting],
    )


def _consumed(repository: Repository) -> Iterator[str]:
    return (dataset for consumer in repository.consumers for dataset in consumer.datasets)


def _runs(repository: Repository) -> Mapping[str, list[Any]]:
    """By test, how each run treats it."""
    treatments = defaultdict(list)
    for run in repository.runs:
        call = run.invocation
        scripts = [(skeleton.script, skeleton.flags) for skeleton in call.skeletons]
        manner = (
            run.job.triggers,
            bool(run.uncertain),
            run.empty,
            bool(call.tolerated),
            bool(call.doubt),
            scripts,
        )
        for test in run.tests:
            treatments[test].append((manner, test in run.variants and _test_meaning(run.variants[test])))
    return treatments
