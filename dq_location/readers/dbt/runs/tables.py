"""Whether the tests of a command see the rows that its job has built."""

from collections import defaultdict

from dq_location.model.job import UNKNOWN, Run, Trigger
from dq_location.model.values import replace
from dq_location.readers.dbt.graph import Graph, Resource
from dq_location.readers.dbt.runs.command import Command

_PRODUCTION = ("prod", "production", "prd")


class Tables:
    """What one job has built so far."""

    def __init__(self) -> None:
        # For each project and target, whether each dataset was last built with rows.
        self._filled: dict[tuple[str, str | None], dict[str, bool]] = defaultdict(dict)

    def by_rows_seen(self, run: Run, command: Command, graph: Graph) -> list[Run]:
        """The run, with the tests that look at other rows than those set apart."""
        filled = self._filled[graph.folder, command.value("--target")]
        filled |= dict.fromkeys(run.builds, not run.empty)
        if run.empty or not filled:
            return [run]
        nodes = (graph.nodes[test] for test in run.tests & graph.nodes.keys())
        tests = [node for node in nodes if node.resource is Resource.TEST and node.parents]
        # After `dbt run --empty`, a plain `dbt test` sees no rows in those models either.
        blind = frozenset(t.id for t in tests if not any(filled.get(parent, True) for parent in t.parents))
        apart = replace(run, tests=blind, empty=True)
        if command.on("--defer") and command.on("--favor-state"):
            # A `ref` to a model that the command does not build then leads to the other environment.
            missed = (
                t
                for t in tests
                if run.builds.isdisjoint(t.parents) and not filled.keys().isdisjoint(t.parents)
            )
            apart = _deferred(replace(run, tests=frozenset(test.id for test in missed)), command)
        rest = run.tests - apart.tests
        if rest == run.tests:
            return [run]
        return (
            [replace(run, tests=rest), replace(apart, builds=frozenset(), unmatched={})] if rest else [apart]
        )


def _deferred(run: Run, command: Command) -> Run:
    """Production may defer to its own earlier state, whose tables are the ones just built."""
    target = (command.value("--target") or UNKNOWN).lower()
    if Trigger.PULL_REQUEST in run.job.triggers or (UNKNOWN not in target and target not in _PRODUCTION):
        return replace(run, empty=True, deferred=True)
    return replace(run, uncertain="`--favor-state` may point its tests at another environment's tables")
