"""Which datasets share a finding: the same gap all over a folder is one finding."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

from dq_location.facts.index import Facts
from dq_location.model.claim import Claim
from dq_location.model.dataset import Dataset, DatasetKind
from dq_location.model.ground import Point
from dq_location.model.values import replace
from dq_location.scans.feeds import in_use

# A project with more sources or areas than this is one group, as nobody works through such a list.
MAX_GROUPS = 50
MIN_MODELS_IN_A_GROUP = 5


class Groups:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts

    def area(self, dataset: Dataset) -> str:
        """Its folder, down to such as `models/marts`."""
        return _folder(dataset, 1 if dataset.project in self._with_many_areas else 2)

    def by_area(self, claims: Iterable[Claim], problem: str) -> Iterator[Claim]:
        """Where many models of an area have the problem, it becomes one cause. The problem ends its title."""
        placed = [(self.area(self._facts.datasets[it.subject.dataset or ""]), it) for it in claims]
        models = defaultdict(set)
        for area, claim in placed:
            if all(ground.point in (Point.GUESS, Point.UNSETTLED) for ground in claim.grounds):
                models[area].add(claim.subject.dataset)
        for area, claim in placed:
            if len(models[area]) >= MIN_MODELS_IN_A_GROUP:
                yield replace(
                    claim, cause=area, other_causes=(claim.cause,), headline=f"In {area}, {problem}"
                )
            else:
                yield replace(claim, other_causes=(area,))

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
