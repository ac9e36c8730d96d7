"""One project's answer to a command."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

from msgspec import Struct

from dq_location.model.data_test import DataTest
from dq_location.model.job import UNKNOWN, Invocation, Job, Run
from dq_location.model.span import Location
from dq_location.model.values import replace
from dq_location.readers.dbt.graph import TESTS, Conditions, Graph, Node, Resource, Variant
from dq_location.readers.dbt.runs import strictness
from dq_location.readers.dbt.runs.command import Command, Verb, mapping_in
from dq_location.readers.dbt.runs.methods import DATASETS, RESOURCE_TYPES, Index, existing_in
from dq_location.readers.dbt.runs.options import unread_in
from dq_location.readers.dbt.runs.selection import Selector
from dq_location.readers.dbt.runs.selector_file import SelectorFile
from dq_location.readers.dbt.runs.spec import (
    EVERYTHING,
    Criterion,
    Indirect,
    Rejected,
    Spec,
    criteria,
    from_arguments,
    indirect_of,
)
from dq_location.readers.dbt.runs.unmatched import may_be_in_missing_package, unmatched
from dq_location.readers.tree import Tree
from dq_location.readers.vocabulary import behind

_HANDLES: Mapping[Verb, tuple[Resource, ...]] = {
    Verb.BUILD: (*DATASETS, *TESTS),
    Verb.TEST: TESTS,
    Verb.RUN: (Resource.MODEL,),
    Verb.SEED: (Resource.SEED,),
    Verb.SNAPSHOT: (Resource.SNAPSHOT,),
    Verb.FRESHNESS: (Resource.SOURCE,),
    Verb.ANY: (*DATASETS, *TESTS, Resource.SOURCE),
}
_TESTING = (Verb.BUILD, Verb.TEST, Verb.FRESHNESS)
_REFERENCE = re.compile(r"selector:([^\s,+]+)")
_AT_RUN_TIME = "what it selects is only known at run time"


class _Work(Struct, frozen=True):
    tests: frozenset[str]
    builds: frozenset[str]


_NO_WORK = _Work(frozenset(), frozenset())


class Project:
    """Remembers each selection, since jobs repeat the same few commands."""

    def __init__(self, tree: Tree, graph: Graph) -> None:
        self.graph = graph
        self._tree = tree
        self._file = SelectorFile(tree, graph)
        self._selectors: list[tuple[Mapping[str, Node], Selector]] = []
        self._specs: dict[object, Spec] = {}
        self._works: dict[object, _Work] = {}
        self._unmatched: dict[object, dict[str, str | None]] = {}

    def runs(self, job: Job, call: Invocation, command: Command) -> list[Run]:
        """What it is sure to run, and what it might. Raises `Rejected` or `Unreadable` where dbt would."""
        conditions = _conditions(command, call)
        variant = self.graph.under(conditions)
        selector = self._selector(variant)
        call = behind(call, *self._unread(call, command, conditions))
        spec, exact = self._spec(command, conditions)
        indirect = self._indirect(command)
        parts = list(criteria(spec))
        most = least = self._work(
            selector, selector.select(spec, indirect or Indirect.EAGER), command, most=True
        )
        uncertain = _AT_RUN_TIME
        if not exact:
            least = _NO_WORK
        elif indirect is None or any(part.unknown for part in parts) or _unknown_types(command):
            certain = selector.select(spec, indirect or Indirect.EMPTY, most=False)
            least = self._work(selector, certain, command, most=False)
        if exact and any(
            self._starts_in_missing_package(p, selector) for p in criteria(spec, excluded=False)
        ):
            uncertain = "it selects the children of nodes in a package that is not installed"
            most = self._work(selector, selector.enabled, command, most=True)
        on_change = any(part.stateful for part in parts)
        run = replace(self._run(job, call, command, least, variant), on_change=on_change)
        if exact and least == most:
            silent = command.verb in _TESTING and not self._stops(command, call, most)
            unmatched = self._matching_nothing(spec, indirect or Indirect.EAGER, selector) if silent else {}
            return [replace(run, unmatched=unmatched)]
        rest = self._run(
            job, call, command, _Work(most.tests - least.tests, most.builds - least.builds), variant
        )
        rest = replace(rest, on_change=on_change, uncertain=uncertain)
        return [rest] if least == _NO_WORK else [run, rest]

    def recorded(self, job: Job, call: Invocation, command: Command, nodes: frozenset[str]) -> Run:
        """The run that is on record as having handled these nodes."""
        variant = self.graph.under(_conditions(command, call))
        work = self._work(self._selector(variant), nodes, command, most=True)
        return self._run(job, call, command, work, variant)

    def _run(self, job: Job, call: Invocation, command: Command, work: _Work, variant: Variant) -> Run:
        disabled = [
            test
            for test in (*self._disabled, *variant.tests)
            if test in work.tests and not (variant.tests.get(test) or self.graph.tests[test]).enabled
        ]
        tests = work.tests.difference(disabled) if disabled else work.tests
        variants = {id: test for id, test in variant.tests.items() if id in tests}
        setting = strictness.promoted(strictness.TEST_WARNED, command, self.graph.flags, call.span)
        if setting.origin:
            for test in [*self._can_warn, *variants.values()]:
                current = variant.tests.get(test.id, test)
                if test.id in tests and strictness.can_only_warn(current):
                    settings = replace(current.settings, warnings_fail=setting)
                    variants[test.id] = replace(current, settings=settings)
        empty = command.on("--empty") and command.verb in (Verb.BUILD, Verb.RUN, Verb.SNAPSHOT)
        return Run(job, call, tests, work.builds, variants, empty=empty)

    @cached_property
    def _disabled(self) -> list[str]:
        return [test.id for test in self.graph.tests.values() if not test.enabled]

    @cached_property
    def _can_warn(self) -> list[DataTest]:
        return list(filter(strictness.can_only_warn, self.graph.tests.values()))

    def _starts_in_missing_package(self, part: Criterion, selector: Selector) -> bool:
        descends = part.children != 0 or part.childrens_parents
        return descends and not selector.index.matches(part) and may_be_in_missing_package(part, self.graph)

    def _selector(self, variant: Variant) -> Selector:
        for nodes, selector in self._selectors:
            if nodes is variant.nodes or nodes == variant.nodes:
                return selector
        exists = existing_in(self._tree, self.graph.folder)
        selector = Selector(Index({**self.graph.nodes, **variant.nodes}, self.graph.name, exists))
        self._selectors.append((variant.nodes, selector))
        return selector

    def _indirect(self, command: Command) -> Indirect | None:
        """None when it is only known at run time."""
        value = command.value("--indirect-selection") or self.graph.flags.get("indirect_selection")
        return None if UNKNOWN in str(value) else indirect_of(value or Indirect.EAGER)

    def _named(self, command: Command, conditions: Conditions) -> str | None:
        """The selector of selectors.yml that takes the place of `--select` and `--exclude`."""
        own = command.select or command.options.get("--exclude")
        return command.value("--selector") or (None if own else self._file.under(conditions).default)

    def _unread(self, call: Invocation, command: Command, conditions: Conditions) -> Iterator[Location]:
        yield from unread_in(call, command.unread, self._tree, self.graph.folder)
        terms = " ".join((*command.select, *command.words("--exclude")))
        for name in filter(None, (self._named(command, conditions), *_REFERENCE.findall(terms))):
            yield from self._file.unread(name)

    def _spec(self, command: Command, conditions: Conditions) -> tuple[Spec, bool]:
        """With whether it is the command's own, and not a stand-in for one that cannot be told."""
        name = self._named(command, conditions)
        arguments = (command.select, tuple(command.options.get("--exclude", ())))
        if command.open_ended or command.unread or UNKNOWN in (name or ""):
            return EVERYTHING, False
        if name:
            named = self._file.under(conditions).named
            if name not in named:
                raise Rejected(f"selectors.yml has no selector named `{name}`")
            return named[name], True
        if _REFERENCE.search(str(arguments)):
            return from_arguments(*arguments, self._file.under(conditions).named), True
        if arguments not in self._specs:
            self._specs[arguments] = from_arguments(*arguments)
        return self._specs[arguments], True

    def _work(self, selector: Selector, selected: frozenset[str], command: Command, *, most: bool) -> _Work:
        types = _resource_types(command, most)
        key = (selector, selected, types, command.verb is Verb.BUILD)
        if key not in self._works:
            nodes = [
                node for node in map(selector.index.nodes.__getitem__, selected) if node.resource in types
            ]
            builds = frozenset(node.id for node in nodes if node.resource in DATASETS)
            tests = (test for node in nodes for test in _tests_of(node, command.verb, builds))
            self._works[key] = _Work(frozenset(filter(self.graph.tests.__contains__, tests)), builds)
        return self._works[key]

    def _stops(self, command: Command, call: Invocation, work: _Work) -> bool:
        """Whether a selector that matches nothing would, or might, fail the command."""
        events = [strictness.NO_MATCH] + ([] if work.tests or work.builds else [strictness.NOTHING_SELECTED])
        return any(
            strictness.promoted(event, command, self.graph.flags, call.span).origin for event in events
        )

    def _matching_nothing(self, spec: Spec, indirect: Indirect, selector: Selector) -> dict[str, str | None]:
        key = (spec, indirect, selector)
        if key not in self._unmatched:
            self._unmatched[key] = unmatched(spec, indirect, selector, self.graph)
        return self._unmatched[key]


def _conditions(command: Command, call: Invocation) -> Conditions:
    target, variables = command.value("--target"), command.value("--vars")
    return Conditions(
        None if target is None or UNKNOWN in target else target,
        mapping_in(variables, "--vars") if variables else {},
        call.environment,
    )


def _unknown_types(command: Command) -> bool:
    return UNKNOWN in "".join(command.words("--resource-types") + command.words("--exclude-resource-types"))


def _resource_types(command: Command, most: bool) -> frozenset[Resource]:
    handled = frozenset(_HANDLES[command.verb])
    if command.verb not in (Verb.BUILD, Verb.TEST):
        return handled
    if _unknown_types(command) and not most:
        return frozenset()
    wanted, unwanted = (
        [word.lower() for word in command.words(option)]
        for option in ("--resource-types", "--exclude-resource-types")
    )
    for word in wanted + unwanted:
        if word not in (*RESOURCE_TYPES, "all", "default") and UNKNOWN not in word:
            raise Rejected(f"`{word}` is not a resource type")
    every = not wanted or any(word in ("all", "default") or UNKNOWN in word for word in wanted)
    return frozenset(kind for kind in handled if (every or kind in wanted) and kind not in unwanted)


def _tests_of(node: Node, verb: Verb, builds: frozenset[str]) -> Iterable[str]:
    if node.resource is Resource.SOURCE:
        return (node.freshness,) if node.freshness else ()
    # `build` runs a unit test only as the first step of building its model.
    if node.resource is Resource.UNIT_TEST and verb is Verb.BUILD and builds.isdisjoint(node.parents):
        return ()
    return (node.id,) if node.resource in TESTS else node.constraints
