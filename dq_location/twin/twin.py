"""The finished twin: its tables, how each was made, and the tests that pass on it."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from msgspec import Struct

from dq_location.model.data_test import DataTest
from dq_location.model.values import replace
from dq_location.twin.build import NO_ROWS, Recipe
from dq_location.twin.design import Design
from dq_location.twin.model_sql import Known
from dq_location.twin.panel import Panel
from dq_location.twin.probe import Probe
from dq_location.twin.scratch import SqlFailed
from dq_location.twin.tables import Tables

FAILS_WHEN_CLEAN = "it does not pass on the twin's clean rows"


class Twin(Struct, frozen=True, dict=True):
    design: Design
    known: Mapping[str, Known]
    # Also what each incremental model held before its run.
    tables: Tables
    recipes: Mapping[str, Recipe]
    # The models that have stand-in rows, with the reason.
    bridges: Mapping[str, str]
    # The next three are by test id, and leave out unit tests. An absent test cannot judge a fault.
    tests: Mapping[str, DataTest]
    probes: Mapping[str, Probe]
    absent: Mapping[str, str]
    # For each dataset, the tests that read it.
    panels: Mapping[str, Sequence[Panel]]

    @property
    def children(self) -> Mapping[str, Sequence[str]]:
        return self.design.children

    @property
    def level(self) -> Mapping[str, int]:
        return self.design.level

    def with_tables(
        self, tables: Tables, recipes: Mapping[str, Recipe], bridges: Mapping[str, str]
    ) -> "Twin":
        """Another clean state, on which other tests may pass."""
        state = {**self.tables, **tables}
        probes = {
            it.test.id: it for name in tables for panel in self.panels.get(name, ()) for it in panel.probes
        }
        absent = {test: reason for test, reason in self.absent.items() if test not in probes}
        absent |= {test: reason for test, probe in probes.items() if (reason := objection(probe, state))}
        return replace(self, tables=state, recipes=recipes, bridges=bridges, absent=absent)

    def name(self, element: str) -> str:
        """What people call a dataset or a test."""
        found = self.design.datasets.get(element) or self.tests.get(element)
        return found.name if found else element

    def remark(self, dataset: str) -> str:
        """Why faults cannot be followed through it; empty if they can."""
        if recipe := self.recipes.get(dataset):
            return recipe.doubt or ("" if self.tables[dataset].rows else NO_ROWS)
        return self.bridges.get(dataset, "")

    def obstacle(self, dataset: str) -> str:
        """Why no experiment can rest on its SQL; empty if one can."""
        if recipe := self.recipes.get(dataset):
            return recipe.doubt if recipe.approximate else ""
        return self.bridges.get(dataset, "the model has no SQL")

    def ancestors(self, datasets: Iterable[str]) -> frozenset[str]:
        return self.design.ancestors(datasets)

    def descendants(self, datasets: Iterable[str]) -> frozenset[str]:
        return self.design.descendants(datasets)

    def in_order(self, datasets: Iterable[str]) -> list[str]:
        """Parents first."""
        return sorted(datasets, key=lambda name: (self.level[name], name))

    def path(self, start: str, end: str) -> tuple[str, ...]:
        """A shortest way from a dataset to one of its descendants."""
        if end not in self._next_towards:
            following, pending = {end: end}, [end]
            for name in pending:
                pending += (further := [it for it in self.design.parents[name] if it not in following])
                following |= dict.fromkeys(further, name)
            self._next_towards[end] = following
        path = [start]
        while path[-1] != end:
            path.append(self._next_towards[end][path[-1]])
        return tuple(path)

    @cached_property
    def _next_towards(self) -> dict[str, dict[str, str]]:
        return {}

    def tests_after(self, datasets: Iterable[str]) -> Sequence[str]:
        """The tests that read any of the datasets, or anything built from them."""
        if (start := frozenset(datasets)) not in self._tests_after:
            reached = self.in_order((start | self.descendants(start)) & self.panels.keys())
            panels = dict.fromkeys(panel for name in reached for panel in self.panels[name])
            self._tests_after[start] = [test.id for panel in panels for test in panel.tests if test.enabled]
        return self._tests_after[start]

    @cached_property
    def _tests_after(self) -> dict[frozenset[str], list[str]]:
        return {}

    def is_seeded(self, dataset: str) -> bool:
        """Whether its rows come from the repository's own data."""
        seeds = self.design.plan.seeds
        roots = (
            (it for it in (dataset, *self.ancestors([dataset])) if not self.design.parents[it])
            if seeds
            else ()
        )
        return bool(seeds) and all(root in seeds for root in roots)


def objection(probe: Probe, tables: Tables) -> str:
    """Why the test cannot judge a fault in these tables; empty if it can."""
    try:
        return FAILS_WHEN_CLEAN if probe.sees(tables) else ""
    except SqlFailed as error:
        return f"its SQL does not run on DuckDB: {error}"
