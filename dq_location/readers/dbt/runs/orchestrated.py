"""Commands whose orchestrator reads the project's graph itself, and runs only a part of what they select."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Protocol

from dq_location.model.job import Invocation, Run
from dq_location.model.values import replace
from dq_location.readers.dbt.graph import Graph, Node
from dq_location.readers.dbt.runs.methods import Index, existing_in
from dq_location.readers.dbt.runs.selection import Selector
from dq_location.readers.dbt.runs.spec import Rejected, from_arguments
from dq_location.readers.tree import Tree


class Nodes:
    """A project as an orchestrator sees it in the manifest."""

    def __init__(self, tree: Tree, graph: Graph) -> None:
        self.graph = graph
        self._tree = tree

    def selected(self, select: Sequence[str], exclude: Sequence[str], *, most: bool = True) -> frozenset[str]:
        try:
            return self.selector.select(from_arguments(select, exclude), most=most)
        except Rejected:
            return self.selector.enabled if most else frozenset()

    def read_by(self, test: str) -> tuple[str, ...]:
        """The datasets that a test reads. A constraint or a freshness check is no node, and reads its own."""
        node, dataset = self.graph.nodes.get(test), self.graph.tests[test].dataset
        return node.parents if node else (dataset,) if dataset else ()

    def among(self, ids: Iterable[str]) -> Iterator[Node]:
        return (self.graph.nodes[id] for id in ids if id in self.graph.nodes)

    @cached_property
    def selector(self) -> Selector:
        graph = self.graph
        return Selector(Index(graph.nodes, graph.name, existing_in(self._tree, graph.folder)))


class Division(Protocol):
    def parts(self, run: Run, builds: frozenset[str], nodes: Nodes) -> Iterable[Run]:
        """What the orchestrator makes of a run. `builds` is all that its command builds."""


@dataclass(frozen=True, slots=True)
class Orchestrated(Invocation):
    division: Division | None = None


def divided_by(division: Division, call: Invocation) -> Orchestrated:
    plain = {field.name: getattr(call, field.name) for field in fields(Invocation)}
    return Orchestrated(**plain, division=division)


def with_tests(run: Run, tests: Iterable[str]) -> Run:
    kept = frozenset(tests)
    return replace(run, tests=kept, variants={id: test for id, test in run.variants.items() if id in kept})


def split_off(run: Run, tests: Iterable[str], invocation: Invocation) -> Run:
    """Some of a run's tests, whose failure or whose chance to run differs from that of the rest."""
    return replace(with_tests(run, tests), invocation=invocation, builds=frozenset(), unmatched={})


def divided(runs: Sequence[Run], tree: Tree, graphs: Sequence[Graph]) -> Iterator[Run]:
    projects = [Nodes(tree, graph) for graph in graphs]
    builds: dict[int, frozenset[str]] = defaultdict(frozenset)
    for run in runs:
        builds[id(run.invocation)] |= run.builds
    for run in runs:
        division = run.invocation.division if isinstance(run.invocation, Orchestrated) else None
        nodes = division and next((nodes for nodes in projects if _lies_in(run, nodes.graph)), None)
        if division and nodes:
            parts = division.parts(run, builds[id(run.invocation)], nodes)
            yield from (part for part in parts if part.tests or part.builds or part.unmatched)
        else:
            yield run


def _lies_in(run: Run, graph: Graph) -> bool:
    return (
        bool(run.tests or run.builds) and run.tests <= graph.tests.keys() and run.builds <= graph.nodes.keys()
    )
