"""Everything that was read, in every framework."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from msgspec import Struct
from msgspec.structs import force_setattr

from dq_location.model.data_test import DataTest
from dq_location.model.dataset import Consumer, Dataset, Framework
from dq_location.model.finding import DefectClass
from dq_location.model.job import Job, Run
from dq_location.model.policy import Waiver
from dq_location.model.secrets import masked
from dq_location.model.span import Location, Span
from dq_location.model.warehouse import Warehouse

# Gives a dataset the SQL that it has when the warehouse answers its questions.
Template = Callable[[Dataset, Warehouse], Dataset]


class Lane(Struct, frozen=True):
    """One project of one framework."""

    framework: Framework
    project: str
    name: str = ""
    # The framework's version, as far as the repository shows it.
    version: str | None = None
    # The warehouse, such as "snowflake".
    adapter: str | None = None
    # Packages that its tests may use, with their pinned versions.
    packages: Mapping[str, str | None] = {}


class Problem(Struct, frozen=True):
    """Input that could not be read."""

    span: Span
    message: str
    # True if the framework would reject it too, or it passes a limit; false if only we cannot follow it.
    blocks: bool
    classes: tuple[DefectClass, ...] = tuple(DefectClass)
    # Datasets about which too little is known to report a missing test.
    datasets: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        # A parser's complaint quotes its input, and goes on to logs and to Dagster's metadata.
        force_setattr(self, "message", masked(self.message))


@dataclass(frozen=True)
class Repository:
    lanes: tuple[Lane, ...] = ()
    datasets: Mapping[str, Dataset] = field(default_factory=dict)
    tests: Mapping[str, DataTest] = field(default_factory=dict)
    consumers: tuple[Consumer, ...] = ()
    jobs: tuple[Job, ...] = ()
    runs: tuple[Run, ...] = ()
    # Waivers written in a model's or a test's `meta`.
    waivers: tuple[Waiver, ...] = ()
    # Models of other projects that this one reads, as (project name, model name).
    imports: tuple[tuple[str, str], ...] = ()
    problems: tuple[Problem, ...] = ()
    # Each of the user's artifacts that was used, with what it gave.
    artifacts: tuple[Location, ...] = ()
    # The datasets and tests that have changed since a manifest among them was written.
    outdated: frozenset[str] = frozenset()
    # What is written beside each line that makes a test or a job lenient.
    comments: Mapping[Span, Location] = field(default_factory=dict)
    # Of the datasets that ask the warehouse, by id.
    templates: Mapping[str, Template] = field(default_factory=dict, compare=False, repr=False)

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "templates": {}}

    def render(self, dataset: str, warehouse: Warehouse) -> Dataset:
        """The dataset with its template's questions answered. Only on the main thread is its time capped."""
        template = self.templates.get(dataset)
        return template(self.datasets[dataset], warehouse) if template else self.datasets[dataset]

    def name_of(self, element: str) -> str:
        """What the user calls the dataset or the test with this id."""
        found = self.datasets.get(element) or self.tests.get(element)
        return found.name if found else element

    def children(self, dataset: str) -> Sequence[str]:
        return self._children.get(dataset, ())

    def tests_reading(self, dataset: str) -> Sequence[DataTest]:
        """Every test that looks at the dataset, whichever one it guards."""
        return self._tests_reading.get(dataset, ())

    def ancestors(self, datasets: Iterable[str]) -> set[str]:
        return reach(datasets, self._parents)

    def descendants(self, datasets: Iterable[str]) -> set[str]:
        return reach(datasets, self._children)

    @cached_property
    def _parents(self) -> Mapping[str, Sequence[str]]:
        return {dataset.id: dataset.parents for dataset in self.datasets.values()}

    @cached_property
    def _children(self) -> Mapping[str, Sequence[str]]:
        children = defaultdict(list)
        for dataset in self.datasets.values():
            if dataset.enabled:
                for parent in dataset.parents:
                    children[parent].append(dataset.id)
        return children

    @cached_property
    def _tests_reading(self) -> Mapping[str, Sequence[DataTest]]:
        tests = defaultdict(list)
        for test in self.tests.values():
            for dataset in test.reads:
                tests[dataset].append(test)
        return tests


def reacher(edges: Mapping[str, Sequence[str]]) -> Callable[[Iterable[str]], frozenset[str]]:
    """`reach` for edges that are searched from the same places again and again."""
    search = lru_cache(maxsize=1024)(lambda start: frozenset(reach(start, edges)))
    return lambda start: search(frozenset(start))


def reach(start: Iterable[str], edges: Mapping[str, Sequence[str]]) -> set[str]:
    found: set[str] = set()
    pending = list(start)
    while pending:
        for neighbour in edges.get(pending.pop(), ()):
            if neighbour not in found:
                found.add(neighbour)
                pending.append(neighbour)
    return found
