"""Closes the gaps in our rendering of models and tests with the SQL that dbt compiled."""

from collections.abc import Sequence
from contextlib import suppress

from sqlglot import exp

from dq_location.model.data_test import Basis, DataTest
from dq_location.model.dataset import Dataset
from dq_location.model.query import Query
from dq_location.model.span import Setting
from dq_location.model.values import replace
from dq_location.readers.dbt.artifacts.branches import both_runs, reads
from dq_location.readers.dbt.artifacts.compiled import Relations
from dq_location.readers.dbt.artifacts.formats import ManifestNode
from dq_location.readers.dbt.artifacts.matching import Match
from dq_location.readers.dbt.graph import Resource
from dq_location.readers.dbt.reading import Reading
from dq_location.sql.parse import Untranslatable, parse

_IS_INCREMENTAL = "macro.dbt.is_incremental"


def has_gap(reading: Reading, *, static: bool) -> bool:
    """A template that dbt would reject has no gap to close."""
    if not reading.node.enabled or any(problem.blocks for problem in reading.trace.problems):
        return False
    if reading.node.resource is Resource.TEST:
        return not static and not reading.tests[0].fully_read
    dataset = reading.dataset
    if not dataset or reading.node.resource not in (Resource.MODEL, Resource.SNAPSHOT):
        return False
    if dataset.query is None:
        return not dataset.span.file.lower().endswith(".py")
    later = dataset.increment.value
    unfinished = dataset.asks_warehouse or dataset.query.gaps or (later and later.gaps)
    return bool(unfinished) or not _is_a_query(dataset.query)


def _is_a_query(query: Query) -> bool:
    """A macro that we stand in for, or a branch that we guess, may have written something else."""
    try:
        return isinstance(parse(query.text, query.dialect), exp.Query)
    except Untranslatable:
        return False


class Closer:
    def __init__(self, match: Match, dialect: str, absent: Sequence[str]) -> None:
        """`absent` are the ids that stand for the nodes of packages that are not installed."""
        self._match, self._dialect = match, dialect
        by_name = {node.name: node for node in match.manifest.nodes.values()}
        unseen = {id: by_name[name] for id in absent if (name := id.rpartition(".")[2]) in by_name}
        self._relations = Relations(match.nodes | unseen)

    def closed(self, reading: Reading) -> Reading | None:
        match, id = self._match, reading.node.id
        node = match.nodes.get(id)
        if node is None or not node.compiled_code or id in match.changed:
            return None
        # A test compiles to that day's answer, which may well be `select 1 where false`.
        outdated = id in match.affected or id in match.stubbed or not reading.dataset
        if outdated and match.asks_warehouse(node):
            return None
        with suppress(Untranslatable):
            if reading.dataset and (dataset := self._dataset(reading.dataset, node)):
                # What stopped our own rendering no longer leaves a class partial.
                trace = replace(
                    reading.trace, problems=[it for it in reading.trace.problems if not it.classes]
                )
                return _with_parents(replace(reading, dataset=dataset, trace=trace), dataset.parents)
            if not reading.dataset and (test := self._test(reading.tests[0], node)):
                return _with_parents(replace(reading, tests=(test,)), test.reads)
        return None

    def _dataset(self, dataset: Dataset, node: ManifestNode) -> Dataset | None:
        # Its tables are cut down to one batch's times.
        if node.config.incremental_strategy == "microbatch":
            return None
        own = dataset.increment.value
        compiled = self._relations.query(node, self._dialect, own.datasets if own else ())
        runs: tuple[Query, Query | None] | None = compiled, None
        if own or (dataset.incremental and _IS_INCREMENTAL in self._match.macros_of(node)):
            runs = both_runs(dataset, compiled)
        if runs is None:
            return None
        full, later = runs
        parents = dict.fromkeys((*dataset.parents, *compiled.datasets))
        return replace(
            dataset,
            query=full,
            increment=replace(dataset.increment, value=later),
            parents=tuple(parent for parent in parents if parent != dataset.id),
            asks_warehouse=False,
        )

    def _test(self, test: DataTest, node: ManifestNode) -> DataTest | None:
        query = self._relations.query(node, self._dialect, test.reads[:1])
        if not query.datasets or not reads(query, query.datasets[0]):
            return None
        # A macro that we could not read may have set it.
        fail_calc = test.settings.fail_calc
        if node.config.fail_calc and node.config.fail_calc != fail_calc.value:
            if fail_calc.origin:
                return None
            fail_calc = Setting(node.config.fail_calc)
        return replace(
            test,
            dataset=query.datasets[0],
            query=query,
            basis=Basis.OWN_SQL,
            unreadable="",
            settings=replace(test.settings, fail_calc=fail_calc),
        )


def _with_parents(reading: Reading, parents: Sequence[str]) -> Reading:
    """A macro that we could not read may hold a `ref()`."""
    node = replace(reading.node, parents=tuple(dict.fromkeys((*reading.node.parents, *parents))))
    return replace(reading, node=node)
