"""Which datasets share a finding: one habit of a team is one finding, not one a table."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property

from dq_location.facts.index import Facts
from dq_location.model.dataset import Dataset, DatasetKind
from dq_location.model.finding import Candidate, Status
from dq_location.scans.feeds import in_use

# A project with more sources or areas than this is one group, as nobody works through such a list.
MAX_GROUPS = 50
MIN_MODELS_WITH_A_HABIT = 5


class Groups:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts

    def area(self, dataset: Dataset) -> str:
        """Its folder, down to such as `models/marts`."""
        return _folder(dataset, 1 if dataset.project in self._with_many_areas else 2)

    def habits(self, candidates: Iterable[Candidate], problem: str) -> Iterator[Candidate]:
        """Where many models of an area have the problem, it becomes one cause. The problem ends its title."""
        placed = [(self.area(self._facts.datasets[it.subject.dataset or ""]), it) for it in candidates]
        models = defaultdict(set)
        for area, candidate in placed:
            if candidate.ceiling in (Status.CONFIRMED, Status.FLAGGED):
                models[area].add(candidate.subject.dataset)
        for area, candidate in placed:
            if len(models[area]) >= MIN_MODELS_WITH_A_HABIT:
                headline = f"In {area}, {problem}"
                yield replace(candidate, cause=area, other_cause=candidate.cause, headline=headline)
            else:
                yield replace(candidate, other_cause=area)

    def feed(self, dataset: Dataset) -> tuple[str, str]:
        """The cause that it shares with the datasets loaded beside it, and what a title calls them."""
        if source := _source(dataset):
            if dataset.project in self._with_many_sources:
                place = "the project" if dataset.project == "." else dataset.project
                return f"{dataset.project} sources", f"source tables of {place}"
            return f"{dataset.project} {source}", f"tables of the source {source}"
        area = self.area(dataset)
        if self._facts.incremental(dataset.id):
            return f"{area} incremental models", f"incremental models in {area}"
        words = {DatasetKind.MODEL: "models", DatasetKind.TABLE: "tables checked"}.get(dataset.kind, "tables")
        return f"{area} tables", f"{words} in {area}"

    @cached_property
    def _with_many_areas(self) -> set[str]:
        return _crowded(self._facts.own(DatasetKind.MODEL), lambda model: _folder(model, 2))

    @cached_property
    def _with_many_sources(self) -> set[str]:
        return _crowded(in_use(self._facts, DatasetKind.SOURCE), _source)


def _crowded(datasets: Iterable[Dataset], group_of: Callable[[Dataset], str]) -> set[str]:
    groups = defaultdict(set)
    for dataset in datasets:
        groups[dataset.project].add(group_of(dataset))
    return {project for project, found in groups.items() if len(found) > MAX_GROUPS}


def _source(dataset: Dataset) -> str:
    return dataset.name.rpartition(".")[0] if dataset.kind is DatasetKind.SOURCE else ""


def _folder(dataset: Dataset, depth: int) -> str:
    above = 0 if dataset.project == "." else dataset.project.count("/") + 1
    return "/".join(dataset.span.file.split("/")[:-1][: above + depth]) or "."
