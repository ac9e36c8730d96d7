"""One project, read under the production target, and again under each job's conditions where they matter."""

from collections import defaultdict
from collections.abc import Sequence

from dq_location.model.data_test import DataTest
from dq_location.model.job import UNKNOWN
from dq_location.model.repository import Problem
from dq_location.model.span import Span
from dq_location.readers.dbt.entries import Entry
from dq_location.readers.dbt.graph import TESTS, Conditions, Variant
from dq_location.readers.dbt.loading import as_loaded
from dq_location.readers.dbt.plans import plans_of
from dq_location.readers.dbt.reading import Reading, follow
from dq_location.readers.dbt.readings import readings_of
from dq_location.readers.dbt.templates.renderer import Renderer
from dq_location.readers.dbt.templates.scope import TARGET, Key


class Evaluation:
    def __init__(self, renderer: Renderer, documents: Sequence[Entry], *, static: bool) -> None:
        self.renderer = renderer
        self._plans = list(plans_of(renderer, documents, static=static))
        # Before any test is disabled for its parents' sake.
        self._raw = readings_of(self._plans, renderer, documents, static=static)
        self._places: dict[str, list[int]] = defaultdict(list)
        self._consulting: dict[Key, list[int]] = defaultdict(list)
        self._tests_on: dict[str, list[str]] = defaultdict(list)
        for place, reading in enumerate(self._raw):
            self._places[reading.node.id].append(place)
            for key in reading.trace.consulted:
                self._consulting[key].append(place)
            for parent in reading.node.parents if reading.node.resource in TESTS else ():
                self._tests_on[parent].append(reading.node.id)
        self.readings = {node: self._settled(node, {}) for node in self._places}
        self._variants: dict[str, Variant] = {}

    def as_written(self, node: str) -> Reading:
        reading = self._chosen(node, {})
        assert reading
        return reading

    def duplicates(self) -> list[Problem]:
        """dbt refuses a project in which two enabled nodes have one identity."""
        first: dict[str, Span] = {}
        found = []
        for reading in self._raw:
            named = reading.dataset or reading.consumer or next(iter(reading.tests), None)
            # Where conditions decide what is enabled, the real ones may leave only one.
            if not (named and named.span and reading.node.enabled) or reading.trace.consulted:
                continue
            if any(test.discard for test in reading.tests) and not reading.dataset:
                continue
            if (identity := reading.identity or reading.node.id) in first:
                message = f"{named.name} is also defined at {first[identity]}"
                datasets = (reading.dataset.id,) if reading.dataset else ()
                found.append(Problem(named.span, message, blocks=True, datasets=datasets))
            first.setdefault(identity, named.span)
        return found

    def under(self, conditions: Conditions) -> Variant:
        given: dict[Key, object] = {("var", name): value for name, value in conditions.variables.items()}
        given |= {("env", name): value for name, value in conditions.environment.items()}
        if UNKNOWN in conditions.variables:
            given |= {key: UNKNOWN for key in self._consulting if key[0] == "var" and key not in given}
        if conditions.target not in (None, self.renderer.default_target):
            given[TARGET] = conditions.target
        changed = sorted(key for key in given if key in self._consulting)
        if not changed:
            return Variant()
        # A branch that a changed value opens may consult any other.
        memo = repr(sorted(given.items(), key=lambda item: item[0]))
        if memo not in self._variants:
            self._variants[memo] = self._vary(self.renderer.under(conditions), changed)
        return self._variants[memo]

    def _vary(self, renderer: Renderer, changed: list[Key]) -> Variant:
        places = sorted({place for key in changed for place in self._consulting[key]})
        again = {place: follow(self._plans[place], renderer) for place in places}
        touched = dict.fromkeys(reading.node.id for reading in again.values())
        for place, reading in again.items():
            if reading.node.enabled != self._raw[place].node.enabled:
                touched |= dict.fromkeys(self._tests_on.get(reading.node.id, ()))
        nodes = {}
        tests: dict[str, DataTest] = {}
        for node in touched:
            before, after = self.readings[node], self._settled(node, again)
            if after.node != before.node:
                nodes[node] = after.node
            tests |= {test.id: test for test in after.tests if test not in before.tests}
        return Variant(nodes, tests)

    def _chosen(self, node: str, again: dict[int, Reading]) -> Reading | None:
        """Of the definitions that share a name, the one that is enabled."""
        readings = [again.get(place, self._raw[place]) for place in self._places.get(node, ())]
        if len(readings) > 1:
            readings.sort(key=lambda r: (not r.node.enabled, any(test.discard for test in r.tests)))
        return readings[0] if readings else None

    def _settled(self, node: str, again: dict[int, Reading]) -> Reading:
        reading = self._chosen(node, again)
        assert reading
        if reading.node.resource in TESTS:
            return as_loaded(reading, lambda parent: self._chosen(parent, again))
        return reading
