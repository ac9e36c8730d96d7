"""Reads Soda's files together, as one scan may take many."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec import Struct

from dq_location.model.data_test import DataTest
from dq_location.model.dataset import Column, DatasetKind, Framework
from dq_location.model.repository import Lane, Problem, Repository
from dq_location.model.values import replace
from dq_location.readers.context import Context
from dq_location.readers.identities import unused_id
from dq_location.readers.soda.check import Check
from dq_location.readers.soda.contract import contract_checks
from dq_location.readers.soda.data_tests import data_tests
from dq_location.readers.soda.discovery import yaml_contents
from dq_location.readers.soda.runs import (
    SODA_CLOUD,
    CheckFile,
    scanned_sources,
    soda_runs,
    supplied_variables,
)
from dq_location.readers.soda.scope import Scope
from dq_location.readers.soda.sections import sodacl_checks
from dq_location.readers.soda.selectors import fields_by_line
from dq_location.readers.tree import Tree, Unreadable, folder_of
from dq_location.readers.yaml_nodes import Map, load

_DATA_SOURCE = re.compile(rb"data_source (\S+):.{0,4000}?\btype: *[\"']?(\w+)", re.DOTALL)
_CONTRACT_SOURCE = re.compile(rb"^()type: *[\"']?(\w+)", re.MULTILINE)
_DIALECTS = {
    **{name: name for name in ("athena", "bigquery", "databricks", "duckdb", "mysql", "oracle")},
    **{name: name for name in ("postgres", "redshift", "snowflake", "spark", "trino")},
    **dict.fromkeys(("sqlserver", "synapse", "fabric"), "tsql"),
    "spark_df": "spark",
}


class _File(Struct, frozen=True):
    scope: Scope
    document: Map
    # The file that configures its data source, and that source's name.
    source: tuple[str, str]
    adapter: str | None

    @property
    def contract(self) -> bool:
        return "dataset" in self.document


def read_files(context: Context, paths: Sequence[str]) -> Repository:
    problems: list[Problem] = []
    files = {file.scope.path: file for file in _load(context, paths, problems)}
    checks = [c for f in files.values() if f.contract for c in contract_checks(f.scope, f.document)]
    checks += sodacl_checks([(f.scope, f.document) for f in files.values() if not f.contract])
    tests, strict = _tests(checks, files)
    _declare_columns(context, files, checks)
    runs = tuple(soda_runs(context, _check_files(context, files, tests, strict))) if files else ()
    versions = {"4" if file.contract else "3": file.adapter for file in files.values()}
    lanes = [Lane(Framework.SODA, ".", version=v, adapter=adapter) for v, adapter in sorted(versions.items())]
    return Repository(
        lanes=tuple(lanes or [Lane(Framework.SODA, ".")] * bool(problems)),
        tests=tests,
        jobs=tuple(run.job for run in runs if run.job.system == SODA_CLOUD),
        runs=runs,
        problems=tuple(problems),
    )


def _data_sources(tree: Tree) -> dict[tuple[str, str], str]:
    """The type of each data source, by the file that configures it and its name."""
    sources = {}
    for path, content in yaml_contents(tree):
        if b"data_source " in content or b"connection:" in content:
            for name, kind in _DATA_SOURCE.findall(content) or _CONTRACT_SOURCE.findall(content):
                if kind.decode().lower() in _DIALECTS:
                    sources[path, name.decode(errors="replace")] = kind.decode().lower()
    return sources


def _source_of(path: str, scanned: str | None, sources: Iterable[tuple[str, str]]) -> tuple[str, str]:
    """The data source that the file is scanned on; failing that, the nearest."""

    def fit(source: tuple[str, str]) -> tuple[bool, int]:
        return source[1] == scanned, len(posixpath.commonpath([folder_of(source[0]), path]))

    return max(sources, key=fit, default=("", ""))


def _load(context: Context, paths: Sequence[str], problems: list[Problem]) -> Iterator[_File]:
    sources, supplied = _data_sources(context.tree), supplied_variables(context)
    scanned = scanned_sources(context, paths)
    for path in paths:
        try:
            document = load(context.tree, path)
        except Unreadable as error:
            problems.append(error.problem)
            continue
        if isinstance(document, Map):
            near = _source_of(path, scanned.get(path), sources)
            declared = document.map("variables").items()
            defaults = {name: v.get("default") if isinstance(v, Map) else v for name, v in declared}
            variables = {str(name): str(value) for name, value in defaults.items() if value is not None}
            dialect = _DIALECTS[sources.get(near, "duckdb")]
            scope = Scope(context, path, dialect, variables | supplied, problems)
            yield _File(scope, document, near, sources.get(near))


def _tests(
    checks: Sequence[Check], files: Mapping[str, _File]
) -> tuple[dict[str, DataTest], dict[str, DataTest]]:
    tests: dict[str, DataTest] = {}
    strict = {}
    for check in checks:
        name = ".".join(["soda", check.dataset or "", check.name.replace(" ", "_"), *check.columns])
        test, variant = data_tests(check, unused_id(name, tests), files[check.span.file].scope.dialect)
        tests[test.id] = test
        if variant:
            strict[test.id] = variant
    return tests, strict


def _declare_columns(context: Context, files: Mapping[str, _File], checks: Sequence[Check]) -> None:
    """A contract describes its table, unless another framework already does."""
    for path, dataset_id in {check.span.file: check.dataset for check in checks}.items():
        dataset = context.catalog.datasets.get(dataset_id or "")
        if dataset and dataset.kind is DatasetKind.TABLE and files[path].contract:
            columns = tuple(
                Column(str(c["name"]).lower(), c.span("name"), c.get("data_type") and str(c["data_type"]))
                for c in files[path].document.seq("columns").maps()
                if "name" in c
            )
            context.catalog.add(replace(dataset, columns=columns, contracted=True))


def _check_files(
    context: Context,
    files: Mapping[str, _File],
    tests: Mapping[str, DataTest],
    strict: Mapping[str, DataTest],
) -> dict[str, CheckFile]:
    by_file: dict[str, list[DataTest]] = defaultdict(list)
    tables = defaultdict(set)
    for test in tests.values():
        by_file[test.span.file].append(test)
        if test.dataset and context.catalog.datasets[test.dataset].kind is DatasetKind.TABLE:
            tables[files[test.span.file].source].add(test.dataset)
    loaded = {source: frozenset(datasets) for source, datasets in tables.items()}
    return {
        path: CheckFile(
            file.contract,
            by_file[path],
            {test.id: strict[test.id] for test in by_file[path] if test.id in strict},
            loaded.get(file.source, frozenset()),
            agent.span("checks_schedule") if (agent := file.document.map("soda_agent")) else None,
            fields_by_line(file.document) if file.contract else {},
        )
        for path, file in files.items()
    }
