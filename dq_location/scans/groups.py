"""Which datasets share a finding: one habit of a team is one finding, not one a table."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property

from dq_location.facts.index import Facts
from dq_location.model.dataset import Dataset, DatasetKind
from dq_location.scans.feeds import in_use

# A project with more sources or areas than this is one group, as nobody works through such a list.
MAX_GROUPS = 50


class Groups:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts

    def area(self, dataset: Dataset) -> str:
        """Its folder, down to such as `models/marts`."""
        return _folder(dataset, 1 if dataset.project in self._with_many_areas else 2)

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
