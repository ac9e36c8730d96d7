"""Reads Great Expectations: every suite, the table that it guards, and the jobs that run it."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from dq_location.model.data_test import DataTest
from dq_location.model.dataset import Framework
from dq_location.model.job import UNKNOWN, Invocation, Job, Run, Tool
from dq_location.model.repository import Lane, Problem, Repository
from dq_location.model.rule import RowRule
from dq_location.model.span import Span
from dq_location.readers.context import Context, name_parts
from dq_location.readers.gx.checks import COSMETIC, bare_check, check_of
from dq_location.readers.gx.programs import add_programs
from dq_location.readers.gx.stored import CONFIGURATION, read_stored
from dq_location.readers.gx.suite import Expectation, Request, Store, Suite
from dq_location.readers.jobs.python.great_expectations import Validating
from dq_location.readers.jobs.python.sources import sources_of
from dq_location.readers.tree import Tree, folder_of
from dq_location.sql.rules import failing_rows

_REQUIREMENTS = re.compile(r"(^|/)(requirements[\w-]*\.txt|pyproject\.toml|Pipfile)$")
_PIN = re.compile(
    r"(?<![\w-])great[-_]expectations(?:\[[^\]]*\])?[\s\"]*=?[\s\"]*([<>=~^!]*\s*\d[\w.,<>=*]*)"
)
_DECORATION = re.compile(r"[._ -]+(suite|expectations?|warning|critical|error|basic|checks?|data)$")


def read_gx(context: Context) -> Repository:
    problems: list[Problem] = []
    store = read_stored(context.tree, problems)
    add_programs(sources_of(context.tree), store, problems)
    calls = [(job, call, _expand(_requests(call), store)) for job, call in context.invocations(Tool.GX)]
    calls = [(job, call, requests) for job, call, requests in calls if requests]
    if not store.suites and not calls:
        return Repository(problems=tuple(problems))
    stored = _expand(
        (one for named in (store.checkpoints, store.definitions) for all_ in named.values() for one in all_),
        store,
    )
    suites = _Suites(context, [one for _, _, requests in calls for one in requests], [*store.suites, *stored])
    runs = tuple(run for job, call, requests in calls for run in suites.runs(job, call, requests))
    lane = Lane(Framework.GX, suites.project, version=_version(context.tree))
    return Repository(lanes=(lane,), tests=suites.tests, runs=runs, problems=tuple(problems))


def _requests(call: Invocation) -> Iterable[Request]:
    if isinstance(call, Validating):
        return call.requests
    match [word for word in call.arguments if not word.startswith("-")]:
        case [*_, "checkpoint", "run", name]:
            return [Request(checkpoint=name)]
        case words if "validation-operator" in words or any(UNKNOWN in word for word in words):
            return [Request()]
    return []


def _expand(requests: Iterable[Request], store: Store) -> list[Request]:
    """Replaces each stored checkpoint and validation definition by the suites that it really runs."""
    checked = [
        one for request in requests for one in store.checkpoints.get(request.checkpoint or "") or [request]
    ]
    return [
        one for request in checked for one in store.definitions.get(request.definition or "") or [request]
    ]


def _version(tree: Tree) -> str | None:
    texts = (sources_of(tree).text(path) for path in tree.files if _REQUIREMENTS.search(path))
    return next((pin[1].lstrip("= ") for text in texts if (pin := _PIN.search(text))), None)


class _Suites:
    """Makes one test of each expectation for each table that its suite is used on."""

    def __init__(self, context: Context, run: list[Request], others: list[Request]) -> None:
        self.context = context
        roots = [
            folder_of(folder_of(path))
            for path in context.tree.files
            if posixpath.basename(path) == CONFIGURATION
        ]
        self.project = min(roots, default=".")
        self.tests: dict[str, DataTest] = {}
        self._ids: dict[tuple[str, str, str], str] = {}
        self._taken: Counter[str] = Counter()
        self._defined = {
            _table_of(name) for dataset in context.catalog.datasets.values() for name in (dataset.table,)
        }
        self._tables: dict[str, dict[str, None]] = defaultdict(dict)
        self._contents: dict[str, list[Expectation]] = defaultdict(list)
        self._stored: set[str] = set()
        followed = {one.span for request in run if request.suite for one in request.suite.expectations}
        # Read without its caller, a function gives a vaguer copy of what a job has already shown.
        others = [
            replace(request, suite=_without_copies(request.suite, followed))
            for request in others
            if request.suite
        ]
        requests = [(request, request.suite) for request in (*run, *others) if request.suite]
        self._stored_empty = {
            suite.name: suite
            for _, suite in requests
            if not (suite.expectations or suite.fetched or suite.span.file.endswith(".py"))
        }
        for request, suite in requests:
            self._contents[suite.name] += suite.expectations
            if table := self._table(request):
                self._tables[suite.name][table] = None
        for request, suite in requests:
            if suite.expectations or (not suite.fetched and UNKNOWN not in suite.name):
                ids = self._tests_of(request, suite)
                self._stored.update(ids if suite.fetched or not suite.span.file.endswith(".py") else ())

    def runs(self, job: Job, call: Invocation, requests: list[Request]) -> Iterator[Run]:
        certain: set[str] = set()
        possible: set[str] = set()
        for request in requests:
            suite = request.suite
            name = request.checkpoint or request.definition or (suite.name if suite else UNKNOWN)
            if suite and (found := self._tests_of(request, suite)):
                certain.update(found)
            elif UNKNOWN in name:
                possible.update(self.tests)
            else:
                # It lives in GX Cloud or outside version control, and is a test all the same.
                missing = bare_check(name, call.span, None, self.project)
                certain.add(
                    self._add(
                        name, replace(missing, unreadable="its expectations are not in the repository"), ""
                    )
                )
                possible.update(() if suite else self._stored)
        builds = self._handled(job, call, certain)
        if certain:
            yield Run(job, call, frozenset(certain), builds)
        if possible - certain:
            why = "the files do not say which suites this validates"
            yield Run(job, call, frozenset(possible - certain), builds, uncertain=why)

    def _handled(self, job: Job, call: Invocation, tests: set[str]) -> frozenset[str]:
        """The datasets that the job validates, or that its files name."""
        files = dict.fromkeys((job.span.file, *(link.span.file for link in call.chain)))
        sources = sources_of(self.context.tree)
        words = "_" + "_".join(re.sub(r"[\W_]+", "_", sources.text(file).lower()) for file in files) + "_"
        datasets = {test.dataset for test in self.tests.values() if test.dataset}
        tables = {one: re.sub(r"[\W_]+", "_", self.context.catalog.datasets[one].table) for one in datasets}
        named = {one for one, table in tables.items() if f"_{table}_" in words}
        return frozenset(named | {dataset for test in tests if (dataset := self.tests[test].dataset)})

    def _table(self, request: Request) -> str | None:
        """A data frame's or a file's name stands for a table only where another framework defines one."""
        names = (request.asset, request.suite and _DECORATION.sub("", request.suite.name))
        return request.table or next(
            (name for name in names if name and _table_of(name) in self._defined), None
        )

    def _tests_of(self, request: Request, suite: Suite) -> list[str]:
        expectations = (
            self._contents[suite.name] if suite.fetched and UNKNOWN not in suite.name else suite.expectations
        )
        if not expectations and suite.fetched and suite.name in self._stored_empty:
            suite = self._stored_empty[suite.name]
        elif not expectations and (suite.fetched or self._contents[suite.name]):
            return []
        name = (
            suite.name
            if UNKNOWN not in suite.name
            else posixpath.basename(suite.span.file).removesuffix(".py")
        )
        table = self._table(request)
        span = expectations[0].span if suite.fetched else suite.span
        ids = []
        for target in [table] if table else list(self._tables[suite.name]) or [name]:
            dataset = self.context.catalog.resolve(target, Framework.GX, span, self.project)
            for expectation in expectations:
                given = sorted(
                    (str(k), repr(v)) for k, v in expectation.arguments.items() if k not in COSMETIC
                )
                key = (name, dataset, f"{expectation.type}{given}")
                if key not in self._ids:
                    self._add(name, check_of(expectation, dataset, self.project), key[2])
                ids.append(self._ids[key])
            if not expectations:
                ids.append(self._add(name, self._empty(suite.span, dataset), ""))
        return ids

    def _empty(self, span: Span, dataset: str) -> DataTest:
        """A suite with no expectations succeeds whatever the data."""
        return replace(
            bare_check("empty suite", span, dataset, self.project),
            query=failing_rows(RowRule("true"), dataset),
        )

    def _add(self, suite: str, test: DataTest, content: str) -> str:
        key = (suite, test.dataset or "", content)
        if key not in self._ids:
            stem = ".".join(filter(None, ("gx", suite, test.dataset, test.name, *test.columns)))
            self._taken[stem] += 1
            self._ids[key] = stem if self._taken[stem] == 1 else f"{stem}.{self._taken[stem]}"
            self.tests[self._ids[key]] = replace(test, id=self._ids[key])
        return self._ids[key]


def _table_of(name: str) -> str:
    return name_parts(name)[-1]


def _without_copies(suite: Suite, followed: set[Span]) -> Suite:
    def vague(one: Expectation) -> bool:
        return UNKNOWN in f"{suite.name}{one.type}{one.arguments}"

    kept = tuple(
        one
        for one in suite.expectations
        if not (vague(one) and (one.span in followed or one.type == UNKNOWN))
    )
    return (
        suite if len(kept) == len(suite.expectations) else replace(suite, expectations=kept, fetched=not kept)
    )
