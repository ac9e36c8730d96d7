"""What became of each test the last time that dbt came to it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import inf
from textwrap import shorten

from dq_location.model.data_test import DataTest, LastRun, RunStatus
from dq_location.model.secrets import masked
from dq_location.model.values import replace
from dq_location.readers.dbt.artifacts.folders import Opened
from dq_location.readers.dbt.artifacts.formats import Result, Results
from dq_location.readers.dbt.artifacts.ids import id_of, without_hash
from dq_location.readers.dbt.artifacts.matching import Match
from dq_location.readers.dbt.graph import TESTS, Node, Resource

MAX_MESSAGE = 200
# `dbt compile` and `dbt docs generate` give each test the status `success`, and run none.
_OF_A_TEST = {it.value: it for it in RunStatus}
_OF_FRESHNESS = {**_OF_A_TEST, "error": RunStatus.FAIL, "runtime error": RunStatus.ERROR}


class Record:
    """One run_results.json or sources.json."""

    def __init__(self, opened: Opened[Results], matches: Sequence[Match]) -> None:
        self.span, self._content = opened.span, opened.content
        self._target = str(self._content.args.get("target") or "") or None
        same_run = [it for it in matches if self._is_of_the_run(it)]
        self._match = next(iter(same_run or matches), None)
        self._results = defaultdict(list)
        for result in self._content.results:
            self._results[without_hash(result.unique_id)].append(result)

    def tests_of(self, nodes: Sequence[Node]) -> Iterator[tuple[str, LastRun | None, float | None]]:
        """Each test that it has a result for, with its seconds. None where the test has changed since."""
        for node in nodes:
            freshness = node.resource is Resource.SOURCE
            test = node.freshness if freshness else node.id if node.resource in TESTS else None
            result = self._result(node) if test else None
            status = result and (_OF_FRESHNESS if freshness else _OF_A_TEST).get(result.status)
            if not (test and result and status):
                continue
            if self._match and node.id in self._match.changed:
                yield test, None, None
                continue
            message = str(result.message or "") if status is RunStatus.ERROR else ""
            message = shorten(masked(message), MAX_MESSAGE, placeholder=" ...")
            last = LastRun(status, self.span.file, message, self._is_current(node, result), self._target)
            seconds = result.execution_time
            yield (
                test,
                last,
                seconds if status.judged and seconds is not None and 0 <= seconds < inf else None,
            )

    def _result(self, node: Node) -> Result | None:
        """Only a manifest tells two tests of one name apart."""
        namesakes = self._results.get(id_of(node), [])
        if self._match and (listed := self._match.nodes.get(node.id)):
            return next((it for it in namesakes if it.unique_id == listed.unique_id), None)
        return namesakes[0] if len(namesakes) == 1 else None

    def _is_of_the_run(self, match: Match) -> bool:
        invocation = self._content.metadata.invocation_id
        return bool(invocation) and match.manifest.metadata.invocation_id == invocation

    def _is_current(self, node: Node, result: Result) -> bool:
        match = self._match
        if not match or node.resource is not Resource.TEST or node.id in match.affected:
            return False
        compiled = match.nodes[node.id].compiled_code if node.id in match.nodes else None
        return self._is_of_the_run(match) or (bool(compiled) and compiled == result.compiled_code)


def with_last_run(test: DataTest, last_run: LastRun, seconds: float | None) -> DataTest:
    return test if test.last_run else replace(test, last_run=last_run, seconds=seconds)
