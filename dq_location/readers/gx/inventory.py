"""Every suite's tests, the table that each guards, and the jobs that run them."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain

from dq_location.model.data_test import DataTest
from dq_location.model.dataset import Framework
from dq_location.model.job import UNKNOWN, Invocation, Job, Run, Tool
from dq_location.model.repository import Lane, Repository
from dq_location.model.rule import RowRule
from dq_location.model.span import Span
from dq_location.model.values import replace
from dq_location.readers.command_line import command_line
from dq_location.readers.context import Context, name_parts
from dq_location.readers.gx.checks import COSMETIC, bare_check, check_of
from dq_location.readers.gx.programs import add_programs
from dq_location.readers.gx.stored import CONFIGURATION
from dq_location.readers.gx.suite import Expectation, Request, Store, Suite
from dq_location.readers.identities import unused_id
from dq_location.readers.jobs.python.great_expectations import Validating
from dq_location.readers.jobs.python.sources import sources_of
from dq_location.readers.named_tables import TableNames, files_of
from dq_location.readers.tree import Tree, folder_of
from dq_location.readers.vocabulary import Versions, Vocabulary, behind
from dq_location.sql.rules import failing_rows

_REQUIREMENTS = re.compile(r"(^|/)(requirements[\w-]*\.txt|pyproject\.toml|Pipfile)$")
_PIN = re.compile(
    r"(?<![\w-])great[-_]expectations(?:\[[^\]]*\])?[\s\"]*=?[\s\"]*([<>=~^!]*\s*\d[\w.,<>=*]*)"
)
# To spell out one of these makes no other expectation.
_DEFAULTS = (("mostly", 1), ("strict_min", False), ("strict_max", False))
_DECORATION = re.compile(r"[._ -]+(suite|expectations?|warning|critical|error|basic|checks?|data)$")

OPTIONS = Vocabulary(
    "option of great_expectations",
    harmless="-v --verbose -c --config -y --yes --assume-yes --v2-api --v3-api",
)
_WITH_COMMAND_LINE = Versions("great-expectations", "0.12", "1.0.0a1")


def read_suites(context: Context, store: Store, programs: Sequence[str]) -> Repository:
    problems = add_programs(sources_of(context.tree), programs, store)
    calls = [
        (job, _checked(call, context), _expand(_requests(call), store))
        for job, call in context.invocations(Tool.GX)
    ]
    calls = [(job, call, requests) for job, call, requests in calls if requests]
    if not store.suites and not calls:
        return Repository(problems=problems)
    runnable = _expand(chain(*store.checkpoints.values(), *store.definitions.values()), store)
    suites = _Suites(context, [one for _, _, requests in calls for one in requests], store.suites + runnable)
    runs = tuple(run for job, call, requests in calls for run in suites.runs(job, call, requests))
    lane = Lane(Framework.GX, suites.project, version=_version(context.tree))
    return Repository(lanes=(lane,), tests=suites.tests, runs=runs, problems=problems)


def _checked(call: Invocation, context: Context) -> Invocation:
    if isinstance(call, Validating):
        return call
    options = command_line(call.arguments, ("-c", "--config")).names
    return behind(
        call, *OPTIONS.unread(options, call.span), *_WITH_COMMAND_LINE.unread_by(call, context.tree)
    )


def _requests(call: Invocation) -> Iterable[Request]:
    if isinstance(call, Validating):
        return call.requests
    match [word for word in call.arguments if not word.startswith("-")]:
        case ["checkpoint", "run", name, *_] | [*_, "checkpoint", "run", name]:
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
        configurations = (path for path in context.tree.files if posixpath.basename(path) == CONFIGURATION)
        self.project = min((folder_of(folder_of(path)) for path in configurations), default=".")
        self.tests: dict[str, DataTest] = {}
        # By suite, dataset and what is asserted.
        self._ids: dict[tuple[str, str, str], str] = {}
        self._defined = {_table_of(dataset.table) for dataset in context.catalog.datasets.values()}
        self._tables: dict[str, dict[str, None]] = defaultdict(dict)
        self._contents: dict[str, list[Expectation]] = defaultdict(list)
        # The tests that a checkpoint kept elsewhere could name.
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
            if not (suite.expectations or suite.fetched or suite.in_python)
        }
        for request, suite in requests:
            self._contents[suite.name] += [one for one in suite.expectations if one.in_suite]
            if table := self._table(request):
                self._tables[suite.name][table] = None
        # An empty file that nothing asks for is what `suite new` leaves behind, and promises nothing.
        unused = self._stored_empty.keys() - {suite.name for _, suite in requests if suite.fetched}
        for request, suite in requests:
            if suite.expectations or not (suite.fetched or UNKNOWN in suite.name or suite.name in unused):
                ids = self._tests_of(request, suite)
                self._stored.update(ids if suite.fetched or not suite.in_python else ())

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
                missing = replace(missing, unreadable="its expectations are not in the repository")
                certain.add(self._add(name, missing, ""))
                possible.update(self._namesakes(name) if suite else self._stored)
        builds = self._handled(job, call, certain)
        if certain:
            yield Run(job, call, frozenset(certain), builds)
        if possible - certain:
            why = "the files do not say which suites this validates"
            yield Run(job, call, frozenset(possible - certain), builds, uncertain=why)

    def _namesakes(self, name: str) -> list[str]:
        """A suite's name is its path below the store's folder, which may lie deeper than was assumed."""
        return [test for (suite, _, _), test in self._ids.items() if suite.endswith(f".{name}")]

    @cached_property
    def _table_names(self) -> TableNames:
        return TableNames(self.context, {test.dataset for test in self.tests.values() if test.dataset})

    def _handled(self, job: Job, call: Invocation, tests: set[str]) -> frozenset[str]:
        """The datasets that the job validates, or that its files name."""
        named = self._table_names.named_in(files_of(job, call))
        return frozenset(named | {dataset for test in tests if (dataset := self.tests[test].dataset)})

    def _table(self, request: Request) -> str | None:
        """A data frame's or a file's name stands for a table only where another framework defines one."""
        names = (request.asset, request.suite and _DECORATION.sub("", request.suite.name))
        return request.table or next(
            (name for name in names if name and _table_of(name) in self._defined), None
        )

    def _tests_of(self, request: Request, suite: Suite) -> list[str]:
        named = UNKNOWN not in suite.name
        expectations = self._contents[suite.name] if suite.fetched and named else suite.expectations
        if not expectations and suite.fetched and suite.name in self._stored_empty:
            suite = self._stored_empty[suite.name]
        elif not expectations and (suite.fetched or self._contents[suite.name]):
            return []
        name = suite.name if named else posixpath.basename(suite.span.file).removesuffix(".py")
        table = self._table(request)
        span = expectations[0].span if suite.fetched else suite.span
        ids = []
        for target in [table] if table else list(self._tables[suite.name]) or [name]:
            dataset = self.context.catalog.resolve(target, Framework.GX, span, self.project)
            for expectation in expectations:
                key = (name, dataset, _content(expectation))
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
            self._ids[key] = unused_id(stem, self.tests)
            self.tests[self._ids[key]] = replace(test, id=self._ids[key])
        return self._ids[key]


def _content(expectation: Expectation) -> str:
    """The same for a stored expectation and for the Python that wrote it, though GX adds the defaults."""
    given = (
        (str(key), repr(int(value) if isinstance(value, float) and value.is_integer() else value))
        for key, value in expectation.arguments.items()
        if key not in COSMETIC and value is not None and (key, value) not in _DEFAULTS
    )
    return f"{expectation.type}{sorted(given)}"


def _table_of(name: str) -> str:
    return name_parts(name)[-1]


def _without_copies(suite: Suite, followed: set[Span]) -> Suite:
    def is_copy(one: Expectation) -> bool:
        if one.span not in followed:
            return one.type == UNKNOWN
        return suite.unnamed or UNKNOWN in f"{suite.name}{one.type}{one.arguments}"

    kept = tuple(one for one in suite.expectations if not is_copy(one))
    return suite if kept == suite.expectations else replace(suite, expectations=kept, fetched=not kept)
