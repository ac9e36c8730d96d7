"""Cosmos runs a test only in the task of a rendered node that the test reads."""

from collections.abc import Iterator, Mapping

from msgspec import Struct

from dq_location.model.job import Run
from dq_location.model.span import Location, Span
from dq_location.model.values import replace
from dq_location.readers.dbt.graph import TESTS, Node, Resource
from dq_location.readers.dbt.runs.orchestrated import Nodes, split_off, with_tests
from dq_location.readers.jobs.python.airflow.words import TASK
from dq_location.readers.tree import join
from dq_location.readers.vocabulary import Vocabulary

_NODE_ARGUMENTS = Vocabulary(
    "argument for a node's own task", harmless=f"{TASK.harmless} on_failure_callback"
)


class Rendering(Struct, frozen=True):
    select: tuple[str, ...]
    exclude: tuple[str, ...]
    # Cosmos 1.15 or later, whose test tasks heed the exclusion.
    recent: bool
    # `TestBehavior.BUILD`, under which only a task that builds a node tests it.
    build: bool
    # Whether sources are rendered, and whether only those that a rendered node reads.
    sources: bool
    pruned: bool
    # Whether the task of a seed, or of an ephemeral model, runs its tests.
    seeds: bool
    ephemerals: bool
    # A test that reads several nodes has a task of its own.
    detached: bool
    indirect: str
    # The trigger rule with which tasks go on after a failure, and the mode that may run further tests.
    going_on: Location | None
    watcher: Location | None

    def parts(self, run: Run, builds: frozenset[str], nodes: Nodes) -> Iterator[Run]:
        selected = list(nodes.among(nodes.selected(self.select, self.exclude)))
        rendered = {node.id for node in selected if node.id in builds} | self._sources(selected)
        hosts = {node.id for node in nodes.among(rendered) if self._runs_tests(node)}
        if not self.recent and not self.build:
            hosts &= {parent for node in selected if node.resource in TESTS for parent in node.parents}
        kept = {test for test in run.tests if self._runs(test, rendered, hosts, nodes)}
        call, lost = run.invocation, run.tests - kept
        for node in nodes.among(sorted(rendered | kept)):
            if unread := _own_arguments(node, nodes):
                # Its task's trigger rule also decides what becomes of a failure before it.
                near = {node.id, *node.parents}
                touched = {test for test in kept if not near.isdisjoint(nodes.read_by(test))}
                yield split_off(run, touched, replace(call, unread=call.unread + unread))
                kept -= touched
        hidden = set()
        if self.going_on:
            followed = {parent for node in nodes.among(rendered) for parent in node.parents}
            last = hosts - followed
            hidden = {
                test for test in kept if last.isdisjoint(nodes.read_by(test)) and not self._apart(test, nodes)
            }
        yield replace(with_tests(run, kept - hidden), builds=run.builds & rendered)
        yield split_off(run, hidden, replace(call, tolerated=call.tolerated or self.going_on))
        if self.watcher:
            yield split_off(run, lost, replace(call, unread=(*call.unread, self.watcher)))

    def _sources(self, selected: list[Node]) -> set[str]:
        sources = {node.id for node in selected if node.resource is Resource.SOURCE and self.sources}
        read = {parent for node in selected for parent in node.parents}
        return sources & read if self.pruned else sources

    def _runs_tests(self, node: Node) -> bool:
        if node.resource is Resource.MODEL:
            return self.ephemerals or node.config.get("materialized") != "ephemeral"
        return {Resource.SOURCE: not self.build, Resource.SEED: self.seeds}.get(node.resource, True)

    def _runs(self, test: str, rendered: set[str], hosts: set[str], nodes: Nodes) -> bool:
        read = set(nodes.read_by(test))
        if test not in nodes.graph.nodes:
            return not read.isdisjoint(rendered)
        if self._apart(test, nodes):
            return True
        if self.indirect == "empty" or (self.indirect == "cautious" and len(read) > 1):
            return False
        if self.indirect == "buildable":
            return any(read <= nodes.selector.upstream({host}) for host in read & hosts)
        return not read.isdisjoint(hosts)

    def _apart(self, test: str, nodes: Nodes) -> bool:
        return self.detached and len(set(nodes.read_by(test))) > 1


def _own_arguments(node: Node, nodes: Nodes) -> tuple[Location, ...]:
    """What a node sets under `meta.cosmos.operator_kwargs` that is not understood."""
    given = node.config
    for key in ("meta", "cosmos", "operator_kwargs"):
        inner = given.get(key)
        given = inner if isinstance(inner, Mapping) else {}
    return _NODE_ARGUMENTS.unread(given, Span(join(nodes.graph.folder, node.yaml_path or node.path)))
