"""Models that are built from each other, which dbt and SQLMesh both refuse."""

from collections.abc import Iterator, Mapping
from graphlib import CycleError, TopologicalSorter

from dq_location.model.dataset import Dataset, DatasetKind
from dq_location.model.repository import Problem


def cycle_problems(datasets: Mapping[str, Dataset]) -> Iterator[Problem]:
    """One for each cycle that shares no model with another."""
    parents = {
        model.id: [parent for parent in model.parents if parent != model.id]
        for model in datasets.values()
        if model.enabled and model.kind in (DatasetKind.MODEL, DatasetKind.SNAPSHOT)
    }
    while cycle := _cycle(parents):
        names = " -> ".join(datasets[model].name for model in cycle)
        yield Problem(datasets[cycle[0]].span, f"models read each other in a cycle: {names}", blocks=True)
        for model in cycle[1:]:
            del parents[model]


def _cycle(parents: Mapping[str, list[str]]) -> list[str]:
    try:
        TopologicalSorter(parents).prepare()
    except CycleError as error:
        return list(error.args[1])
    return []
