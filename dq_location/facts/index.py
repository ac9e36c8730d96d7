"""The evidence, indexed by the questions that are asked of it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, wraps
from typing import Any, TypeVar

from msgspec import Struct

from dq_location.facts.leniency import possible_weaknesses, slice_is_never_accepted, weaknesses_in_settings
from dq_location.facts.usage import Standing, Use, uses_of
from dq_location.model.data_test import DataTest, Kind
from dq_location.model.dataset import Column, Dataset, DatasetKind, Materialization
from dq_location.model.evidence import Evidence
from dq_location.model.proof import Fault, Verdict, Weakness
from dq_location.model.repository import reach
from dq_location.model.rule import Unique
from dq_location.model.shape import Origin, Shape
from dq_location.sql.traits import traits_of

# How many models a column or a fault is followed through.
MAX_HOPS = 12

Derived = TypeVar("Derived")
Subject = TypeVar("Subject", bound=Dataset | Fault)

_NO_SQL = Shape(unreadable="it has no SQL")


class Invention(Struct, frozen=True):
    column: str
    # The model that makes it, and the function with which it does.
    dataset: str
    function: str


class Facts:
    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        self.repository = evidence.repository
        self.datasets = evidence.repository.datasets
        self._weaknesses: dict[str, tuple[Weakness, ...]] = {}
        self._columns: dict[str, tuple[str, ...]] = {}
        self._keys: dict[str, list[tuple[DataTest, tuple[str, ...]]]] = {}
        self._strict: dict[str, list[DataTest]] = {}
        self._derived: dict[object, Any] = {}

    def once(self, derive: "Callable[[Facts], Derived]") -> Derived:
        """What several rules work out from the facts, kept for the next."""
        if derive not in self._derived:
            self._derived[derive] = derive(self)
        derived: Derived = self._derived[derive]
        return derived

    def own(self, *kinds: DatasetKind) -> Iterator[Dataset]:
        """The datasets of these kinds that the repository defines and builds."""
        return (d for d in self.datasets.values() if d.kind in kinds and d.enabled and not d.package)

    @cached_property
    def tests(self) -> Sequence[DataTest]:
        """The tests that are reported on, each as the job that decides sees it."""
        every = (execution.test for execution in self.evidence.executions.values())
        return [test for test in every if not test.package and test.kind is not Kind.CONSTRAINT]

    def test(self, test: str) -> DataTest:
        return self.evidence.executions[test].test

    def guarding(self, dataset: str) -> Sequence[DataTest]:
        """Whatever is declared on the dataset: constraints, packages' tests and disabled ones too."""
        return self._guarding.get(dataset, ())

    def declared(self, dataset: str) -> list[DataTest]:
        """Its tests, however weak, and the constraints that the warehouse enforces."""
        return [test for test in self.guarding(dataset) if test.enabled or test.kind is not Kind.CONSTRAINT]

    def unenforced(self, dataset: str) -> list[DataTest]:
        """The constraints that say what should hold, and check nothing."""
        return [test for test in self.guarding(dataset) if not test.enabled and test.kind is Kind.CONSTRAINT]

    def keys(self, dataset: str) -> Sequence[tuple[DataTest, tuple[str, ...]]]:
        """Each uniqueness rule among what is `declared`, with its columns."""
        if dataset not in self._keys:
            rules = ((test, rule) for test in self.declared(dataset) for rule in test.rules)
            self._keys[dataset] = [(test, rule.columns) for test, rule in rules if isinstance(rule, Unique)]
        return self._keys[dataset]

    def reading(self, dataset: str) -> list[DataTest]:
        return [self.test(test.id) for test in self.repository.tests_reading(dataset)]

    def strict(self, dataset: str) -> Sequence[DataTest]:
        """The tests that read the dataset and that no setting or flaw keeps from failing."""
        if dataset not in self._strict:
            self._strict[dataset] = [t for t in self.reading(dataset) if t.enabled and not self.weaknesses(t)]
        return self._strict[dataset]

    def weaknesses(self, test: DataTest) -> tuple[Weakness, ...]:
        """As its trial found them, or else as its settings show them."""
        if test.id not in self._weaknesses:
            trial = self.evidence.trials[test.id]
            tried = trial.verdict is not Verdict.UNPROVEN and test.enabled
            missing = trial.weaknesses if test.enabled else ()
            found = trial.weaknesses if tried else (*weaknesses_in_settings(test), *missing)
            if not found and slice_is_never_accepted(test, self.guarding(test.dataset or "")):
                found = (Weakness.EMPTY_SLICE,)
            self._weaknesses[test.id] = found or possible_weaknesses(test.settings)
        return self._weaknesses[test.id]

    def weakened_by(self, weakness: Weakness) -> Sequence[DataTest]:
        return self._weakened.get(weakness, ())

    def shape(self, dataset: str) -> Shape:
        return self.evidence.shapes.get(dataset, _NO_SQL)

    def use(self, dataset: str | None) -> Use:
        """A test that names no dataset, or a job, is taken to matter."""
        return self._uses.get(dataset or "") or Use(Standing.FEEDS)

    def incremental(self, dataset: str) -> bool:
        found = self.datasets.get(dataset)
        return found is not None and found.materialization.value is Materialization.INCREMENTAL

    def columns(self, dataset: str, hops: int = MAX_HOPS) -> tuple[str, ...]:
        """Every column that the SQL, the documentation or a test shows the dataset to have."""
        if dataset not in self._columns and dataset in self.datasets and hops:
            self._columns[dataset] = ()
            found, shape = self.datasets[dataset], self.shape(dataset)
            names = [name for parent in shape.passes for name in self.columns(parent, hops - 1)]
            names += [*shape.columns, *(column.name for column in found.columns)]
            names += [name for test in self.guarding(dataset) for name in test.columns]
            names += found.rows.columns if found.rows else ()
            self._columns[dataset] = tuple(dict.fromkeys(names))
        return self._columns.get(dataset, ())

    def lineage(self, origin: Origin) -> Iterator[Origin]:
        """A column, then each column upstream of which it is a plain copy."""
        for _ in range(MAX_HOPS):
            yield origin
            origins = self.shape(origin[0]).origins(origin[1])
            if len(origins) != 1:
                return
            origin = origins[0]

    def invention(self, dataset: str, key: Sequence[str]) -> Invention | None:
        """What makes a key differ on every row, in this model or in one whose column it copies."""
        for column in key:
            for owner, name in self.lineage((dataset, column)):
                shape = self.shape(owner)
                if name in shape.invented:
                    return Invention(column, owner, shape.invented[name])
                if name in shape.numbered and set(shape.numbered[name]) <= set(key):
                    return Invention(column, owner, "row_number()")
        return None

    def described_alike(self, column: Column) -> int:
        """How many datasets have a column of this name and description."""
        return self._descriptions[column.name, column.description]

    def driven_by(self, dataset: str) -> set[str]:
        """The models that gain rows only when it does. A table that is only joined in drives none."""
        return reach([dataset], self._driven)

    def naming(self, dataset: str) -> DataTest | None:
        """A test that names the dataset's table outright. It runs, but no lineage leads to it."""
        found = self.datasets.get(dataset)
        return self._naming.get((found.project, found.table)) if found else None

    def namesakes(self, source: str) -> list[str]:
        """The sources of other projects that have this source's name, and so are the same table."""
        named = self._sources.get(self.name(source).lower(), ())
        return [other for other in named if other != source] if source in named else []

    def name(self, dataset: str | None) -> str:
        return self.datasets[dataset].name if dataset and dataset in self.datasets else dataset or ""

    def describe(self, test: DataTest) -> str:
        """Such as "unique on orders.order_id"."""
        if test.dataset is None or test.kind in (Kind.SINGULAR, Kind.UNIT):
            return test.name
        columns = test.columns if test.kind is not Kind.FRESHNESS else ()
        suffix = f".{columns[0]}" if len(columns) == 1 else f" ({', '.join(columns)})" if columns else ""
        return f"{test.name} on {self.name(test.dataset)}{suffix}"

    def cited(self, test: DataTest) -> str:
        return f"{self.describe(test)} ({test.span})"

    @cached_property
    def _weakened(self) -> Mapping[Weakness, Sequence[DataTest]]:
        tests = defaultdict(list)
        for test in self.tests:
            for weakness in self.weaknesses(test):
                tests[weakness].append(test)
        return tests

    @cached_property
    def _driven(self) -> Mapping[str, Sequence[str]]:
        models = defaultdict(list)
        for model, shape in self.evidence.shapes.items():
            if len(shape.drivers) == 1:
                models[shape.drivers[0]].append(model)
        return models

    @cached_property
    def _naming(self) -> Mapping[tuple[str, str], DataTest]:
        singular = ((it, traits_of(it.query)) for it in self.tests if it.kind is Kind.SINGULAR and it.enabled)
        return {(test.project, table): test for test, traits in singular if traits for table in traits.tables}

    @cached_property
    def _descriptions(self) -> Counter[tuple[str, str]]:
        return Counter((c.name, c.description) for dataset in self.datasets.values() for c in dataset.columns)

    @cached_property
    def _sources(self) -> Mapping[str, Sequence[str]]:
        sources = defaultdict(list)
        for dataset in self.own(DatasetKind.SOURCE):
            sources[dataset.name.lower()].append(dataset.id)
        return sources

    @cached_property
    def _uses(self) -> Mapping[str, Use]:
        return uses_of(self.repository)

    @cached_property
    def _guarding(self) -> Mapping[str | None, Sequence[DataTest]]:
        tests = defaultdict(list)
        for execution in self.evidence.executions.values():
            tests[execution.test.dataset].append(execution.test)
        return tests


def once_for_each(derive: Callable[[Subject, Facts], Derived]) -> Callable[[Subject, Facts], Derived]:
    def answers(_: Facts) -> dict[str | Fault, Derived]:
        return {}

    @wraps(derive)
    def remembered(subject: Subject, facts: Facts) -> Derived:
        known, key = facts.once(answers), subject if isinstance(subject, Fault) else subject.id
        if key not in known:
            known[key] = derive(subject, facts)
        return known[key]

    return remembered
