"""Which checks a `soda scan` or a `soda contract verify` runs."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache

from msgspec import Struct

from dq_location.model.data_test import DataTest
from dq_location.model.job import UNKNOWN, Invocation, Job, Run, Tool, Trigger
from dq_location.model.span import Location, Setting, Span
from dq_location.model.values import replace
from dq_location.readers.command_line import CommandLine, command_line, is_vague, named_by
from dq_location.readers.context import Context, name_parts
from dq_location.readers.named_tables import TableNames, files_of
from dq_location.readers.soda.selectors import FILTERS, PATHS, Fields, Selector, keeps, selectors_of
from dq_location.readers.vocabulary import Versions, Vocabulary, behind, unread_word

# Not Soda's own: the reader of Python jobs adds it where the caller acts on failures alone.
IGNORE_WARNINGS = "--ignore-warnings"
SODA_CLOUD = "Soda Cloud"
_VARIABLE_OPTIONS = ("-v", "--variable", "--set")
_WITH_VALUE = frozenset(
    {"-c", "--configuration", "--contract", "-d", "--dataset", "-ds", "--data-source", *_VARIABLE_OPTIONS}
    | {"-s", "--scan-definition", "-sc", "--soda-cloud", "-srf", "--scan-results-file", *PATHS, *FILTERS}
    | {
        "-t",
        "--data-timestamp",
        "-T",
        "--template",
        "--template-path",
        "-btm",
        "--blocking-timeout-in-minutes",
    }
)
SCAN = Vocabulary(
    "option of soda scan",
    modelled=f"-d --data-source -v --variable {IGNORE_WARNINGS}",
    harmless="""-c --configuration -s --scan-definition -t --data-timestamp -V --verbose -srf
        --scan-results-file -T --template --template-path -l --local""",
)
VERIFY = Vocabulary(
    "option of soda contract verify",
    modelled=f"-c --contract -d --dataset --set -cp --check-paths -cf --check-filter {IGNORE_WARNINGS}",
    harmless="""-ds --data-source -sc --soda-cloud -r --use-runner -a --use-agent -p --publish -v --verbose
        -btm --blocking-timeout-in-minutes -dw --diagnostics-warehouse -mdw
        --metadata-diagnostics-warehouse""",
)
_VERSIONS = Versions("soda-core*", "3.0", "5")


class CheckFile(Struct, frozen=True):
    contract: bool
    tests: Sequence[DataTest]
    # The tests that can warn, as they are where a warning fails the job.
    strict: Mapping[str, DataTest]
    # The tables of its data source that no other framework builds.
    loaded: frozenset[str]
    # A contract's own schedule in Soda Cloud.
    schedule: Span | None = None
    # What a selector can ask of a contract's checks, by their line.
    fields: Mapping[int, Sequence[Fields]] = {}


def supplied_variables(context: Context) -> dict[str, str]:
    """The variables to which every command that sets them gives one known value."""
    values: dict[str, set[str]] = {}
    for _, call in context.invocations(Tool.SODA):
        for assignment in command_line(call.arguments, _WITH_VALUE).values(*_VARIABLE_OPTIONS):
            name, _equals, value = assignment.partition("=")
            values.setdefault(name, set()).add(value if value and UNKNOWN not in value else f"${{{name}}}")
    return {name: seen.pop() if len(seen) == 1 else f"${{{name}}}" for name, seen in values.items()}


def scanned_sources(context: Context, paths: Sequence[str]) -> dict[str, str]:
    """For each file that a `soda scan` names, the data source that it is scanned on."""
    sources: dict[str, str] = {}
    known = dict.fromkeys(paths)
    for _, call in context.invocations(Tool.SODA):
        line = command_line(call.arguments, _WITH_VALUE)
        for name in line.values("-d", "--data-source") if line.words[:1] == ("scan",) else ():
            for argument in line.words[1:]:
                sources |= dict.fromkeys(named_by(argument, call.directory, known, inside=True), name)
    return sources


def soda_runs(context: Context, files: Mapping[str, CheckFile]) -> Iterator[Run]:
    """A job handles its data source's tables, apart from those that only other jobs check or name."""
    runs = list(_runs(context, files))
    datasets = {test.id: test.dataset or "" for file in files.values() for test in file.tests}
    certain = [run for run in runs if not run.uncertain]
    checked = {datasets[test] for run in certain for test in run.tests}
    names = TableNames(context, checked - {""})
    # By the identity of the job, since comparing jobs takes as long as they are.
    ours, users = defaultdict[int, set[str]](set), defaultdict[str, set[int]](set)
    for run in runs:
        ours[id(run.job)].update(datasets[test] for test in run.tests)
    for run in certain:
        for file in files_of(run.job, run.invocation):
            users[file].add(id(run.job))
    unchecked = cache(lambda tables: tables - checked)

    @cache
    def handled(job: int, tables: frozenset[str], own_files: frozenset[str]) -> frozenset[str]:
        return frozenset(unchecked(tables) | (tables & (ours[job] | names.named_in(own_files))))

    for run in runs:
        # A module that several jobs share names the tables of them all.
        own = (file for file in files_of(run.job, run.invocation) if users[file] <= {id(run.job)})
        yield replace(run, builds=handled(id(run.job), run.builds, frozenset({*own, run.job.span.file})))


def _runs(context: Context, files: Mapping[str, CheckFile]) -> Iterator[Run]:
    kinds = {kind: {path: it for path, it in files.items() if it.contract == kind} for kind in (False, True)}
    for job, call in context.invocations(Tool.SODA):
        line = command_line(call.arguments, _WITH_VALUE)
        contract = line.words[:2] == ("contract", "verify")
        if line.has("-h", "--help"):
            continue
        if contract or line.words[:1] == ("scan",):
            # `-v` takes no value here.
            line = command_line(call.arguments, _WITH_VALUE - {"-v"}, PATHS) if contract else line
            paths, doubt = _selected(line, call.directory, kinds[contract], contract=contract)
            unread = (VERIFY if contract else SCAN).unread(line.names, call.span)
            known = behind(call, *unread, *_VERSIONS.unread_by(call, context.tree))
            named = [files[path] for path in paths]
            yield from _filtered(_run(job, known, named, doubt), named, selectors_of(line))
        elif UNKNOWN in "".join(line.words[:1]):
            yield _run(job, call, list(files.values()), "its command is only known at run time")
    for file in files.values():
        if file.schedule:
            call = Invocation(Tool.SODA, ("contract", "verify"), (Location(file.schedule, "its schedule"),))
            job = Job("checks_schedule", SODA_CLOUD, file.schedule, frozenset({Trigger.SCHEDULE}), (call,))
            yield _run(job, call, [file], "Soda Cloud runs it only once the contract is published")


def _filtered(run: Run, files: Sequence[CheckFile], selectors: Sequence[Selector]) -> Iterator[Run]:
    if unread := [selector for selector in selectors if not selector.known]:
        word = unread_word(f"{unread[0].field}={unread[0].value}", run.invocation.span, "filter of checks")
        yield replace(run, invocation=behind(run.invocation, word))
        return
    kept: dict[frozenset[bool], set[str]] = defaultdict(set)
    for file in files:
        for test in file.tests:
            # Several checks on one line cannot be told apart, unless their types differ.
            written = [one for one in file.fields.get(test.span.line, ()) if one["type"] == test.name]
            kept[frozenset(keeps(selectors, one) for one in written or [{}])].add(test.id)
    yield replace(run, tests=frozenset(kept[frozenset({True})]))
    if mixed := kept[frozenset({True, False})]:
        yield replace(run, tests=frozenset(mixed), uncertain="its filter keeps only some checks of a line")


def _selected(
    line: CommandLine, directory: str | None, files: Mapping[str, CheckFile], *, contract: bool
) -> tuple[list[str], str]:
    """The files that the command names, and why that is in doubt if it is."""
    if contract and not line.has("-c", "--contract") and line.has("-d", "--dataset"):
        table = name_parts(line.values("-d", "--dataset")[0])[-1]
        paths = [p for p, file in files.items() if any(_is_on(table, test) for test in file.tests)]
        return paths or list(files), "it verifies the copy of the contract that Soda Cloud holds"
    arguments = [*line.values("-c", "--contract"), *line.words[2:]] if contract else line.words[1:]
    found = [named_by(argument, directory, files, inside=True) for argument in arguments]
    if not any(found):
        return list(files), "it names no checks file that is in the repository"
    vague = any(map(is_vague, arguments))
    return sorted(set().union(*found)), "its files are only known at run time" if vague else ""


def _is_on(table: str, test: DataTest) -> bool:
    return name_parts(test.dataset or "")[-1] == table


def _run(job: Job, call: Invocation, files: Sequence[CheckFile], doubt: str) -> Run:
    fails = Setting(True, call.span, note="Soda exits non-zero on a warning")
    lenient = IGNORE_WARNINGS in call.arguments
    strict = [] if lenient else [test for file in files for test in file.strict.values()]
    loaded = {file.loaded for file in files}
    return Run(
        job,
        call,
        tests=frozenset(test.id for file in files for test in file.tests),
        # Runs on one data source share its set.
        builds=loaded.pop() if len(loaded) == 1 else frozenset().union(*loaded),
        variants={t.id: replace(t, settings=replace(t.settings, warnings_fail=fails)) for t in strict},
        uncertain=doubt,
    )
