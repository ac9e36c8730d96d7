"""Decides whether a program acts on a test command's result.

The program is read once with the command passing and once with it failing. If the failure leaves no way
to a normal end, the command gates the job. If the two readings differ only in what they print or log, the
failure is hidden. Anything in between is in doubt.
"""

from collections.abc import Callable, Sequence

from msgspec import Struct

from dq_location.model.job import Invocation, Tool
from dq_location.model.span import Location, Span
from dq_location.model.values import replace
from dq_location.readers.jobs.python.commands import moved
from dq_location.readers.jobs.python.flow import Exit, Jump, TooLong, why_stopped
from dq_location.readers.jobs.python.interpreter import Interpreter
from dq_location.readers.jobs.python.library import Libraries, Site
from dq_location.readers.jobs.python.prefect.words import unread_around
from dq_location.readers.jobs.python.statements import REPORTING, exception_names
from dq_location.readers.jobs.python.values import Level, Term, Value, fingerprint, known, options
from dq_location.readers.jobs.scope import Scope
from dq_location.readers.soda.runs import IGNORE_WARNINGS

# Steps spent on the failures of one script or task; the commands that remain are in doubt.
MAX_TRACING_STEPS = 2_000_000
# What becomes of their failure bears on no test.
_DBT_CHORES = frozenset(
    {"clean", "compile", "debug", "deps", "docs", "ls", "list", "parse", "run-operation", "show"}
)
_SKIPS = frozenset({"AirflowSkipException", "Skipped"})
_EXITS = frozenset({"SystemExit", "Exit"})


class Entry(Struct, frozen=True):
    """A script or a task."""

    span: Span
    # A reader in the state from which the work starts.
    prepare: Callable[[Libraries], Interpreter]
    work: Callable[[Interpreter], Value]
    # Whether the platform fails the task for what it returns; None where that cannot be told.
    rejects: Callable[[Value], bool | None] = lambda value: False
    # The line that may go on to read what it returns.
    consumer: Span | None = None
    # The platform setting that explains why a failed result that is returned does no harm.
    lenient: Location | None = None
    # It names a tool, so an end before any command is more likely a misreading than its purpose.
    must_start: bool = False
    # By arguments and folder, since many jobs run one script in the same way.
    readings: dict[tuple[str, ...], list["_Reading"]] = {}


class _Reading(Struct, frozen=True):
    libraries: Libraries
    returned: list[Value]
    # The lines at which it fails, and whether it can also end well.
    failures: set[Span]
    survives: bool
    # A task's reader goes on to its next reading, so what it noted in this one is kept here.
    committed: bool
    caught: list[tuple[Exit, Location]]
    escapes: list[Span]
    stored: set[tuple[Span, str]]
    steps: int


def invocations_of(entry: Entry, scope: Scope, argv: Sequence[str] = ()) -> list[Invocation]:
    libraries = Libraries(scope.environment, argv, scope.absolute("."))
    try:
        first = _first_reading(entry, libraries)
    except Exception as error:
        why = why_stopped(error)
        scope.report(entry.span, f"this Python was not followed: {why}")
        return [scope.opaque(entry.span, why)]
    if not first.survives and not first.libraries.sites and entry.must_start:
        why = "as far as can be told it stops here, so what follows was not read"
        return [scope.opaque(min(first.failures), why)]
    found: list[Invocation] = []
    budget = MAX_TRACING_STEPS
    for site in first.libraries.sites:
        reached = site.command.reach(_scope_at(site, scope))
        if any(map(_may_test, reached)):
            budget -= 2 * first.steps
            tolerated, doubt = _reaction(entry, libraries, site) if budget > 0 else _unfollowed(site)
            if tolerated and site.command.repeated():
                continue
            heeds_only_failures = not tolerated and _survives_warning(entry, libraries, site)
            flags = (IGNORE_WARNINGS,) if heeds_only_failures else ()
            reached = [
                replace(
                    one,
                    arguments=one.arguments + flags,
                    tolerated=one.tolerated or tolerated,
                    doubt=one.doubt or doubt,
                )
                for one in reached
            ]
        found += reached
    return found


def _may_test(call: Invocation) -> bool:
    chore = call.tool is Tool.DBT and not _DBT_CHORES.isdisjoint(call.arguments[:1])
    return call.tool is not Tool.OPAQUE and not chore


def _scope_at(site: Site, scope: Scope) -> Scope:
    if site.directory != scope.absolute("."):
        scope = moved(scope, site.directory)
    calls = [Location(span, f"calls {function.name}()") for span, function in site.stack if span.file]
    return replace(scope, chain=(*scope.chain, *calls)).unsure_of(unread_around(site.call))


def _first_reading(entry: Entry, libraries: Libraries) -> _Reading:
    earlier = entry.readings.setdefault((libraries.directory, *libraries.argv), [])
    for reading in earlier:
        if reading.libraries.holds_under(libraries.environment):
            return reading
    earlier.append(_read(entry, libraries))
    return earlier[-1]


def _read(entry: Entry, libraries: Libraries) -> _Reading:
    reader = entry.prepare(libraries)
    reader.restart()
    reader.library, reader.directory = libraries, libraries.directory
    ends = [end for end in reader.attempt(lambda: entry.work(reader)) if end.committed == reader.committed]
    endings = [(end.span, entry.rejects(end.value)) for end in ends]
    endings += [(path.span, _fails(path)) for path in reader.take(0, Jump.RAISE)]
    failures = {span for span, fails in endings if fails is not False}
    survives = not endings or not all(fails for _, fails in endings)
    noted = reader.committed, reader.caught, reader.escapes, reader.stored, reader.steps
    return _Reading(libraries, [end.value for end in ends], failures, survives, *noted)


def _fails(path: Exit) -> bool | None:
    names = exception_names(path.value)
    if not names & _EXITS:
        return not names & _SKIPS
    code = path.value.given("code", at=0) if isinstance(path.value, Term) else None
    # An exit status is one byte, so the 256 that `os.system` returns for a failure becomes 0.
    codes = [one % 256 if isinstance(one, int) else one for one in options(code)]
    answers = {bool(one) if known(one) else isinstance(one, str) or None for one in codes}
    return answers.pop() if len(answers) == 1 else None


def _reaction(entry: Entry, libraries: Libraries, site: Site) -> tuple[Location | None, Location | None]:
    """The line that hides the command's failure, if any, and the line that may act on it even so."""
    if site.handed_to:
        return _unfollowed(site)[0], Location(site.handed_to, "a library runs this function and sees it fail")
    try:
        failing = _read(entry, libraries.aimed(site.key, Level.FAIL))
        if failing.committed and not failing.survives:
            return None, None
        passing = _read(entry, libraries.aimed(site.key, Level.PASS))
    except (TooLong, RecursionError):
        return _unfollowed(site)
    if not failing.committed:
        return _unfollowed(site)
    swallowed = _swallowed(failing, passing)
    hider = swallowed or _hidden(entry, site, failing, passing)
    return hider, _doubt(entry, failing, passing, swallowed=bool(swallowed))


def _unfollowed(site: Site) -> tuple[Location, Location]:
    where = Location(site.call.span, "what becomes of this result could not be followed")
    return where, where


def _survives_warning(entry: Entry, libraries: Libraries, site: Site) -> bool:
    """Only Soda's library tells its caller of warnings."""
    if not site.call.package.startswith("soda"):
        return False
    try:
        return _read(entry, libraries.aimed(site.key, Level.WARN)).survives
    except (TooLong, RecursionError):
        return True


def _swallowed(failing: _Reading, passing: _Reading) -> Location | None:
    usual = {path.span for path, _ in passing.caught}
    return next((where for path, where in reversed(failing.caught) if path.span not in usual), None)


def _changed(one: _Reading, other: _Reading) -> list[Term]:
    """The library calls of one reading that the other does not make in the same way."""
    made = {(call.span, call.name, given) for call, given in other.libraries.effects}
    return [call for call, given in one.libraries.effects if (call.span, call.name, given) not in made]


def _reports(call: Term) -> bool:
    return bool(REPORTING.search(".".join(call.dotted.split(".")[-2:])))


def _hidden(entry: Entry, site: Site, failing: _Reading, passing: _Reading) -> Location:
    if lenient := entry.lenient or site.command.hider():
        return lenient
    if report := next(filter(_reports, _changed(failing, passing)), None):
        return Location(report.span, "the failure is only printed, logged or sent; nothing raises or exits")
    if site.call.given("raise_on_error") is False:
        return Location(
            site.call.line_of("raise_on_error"), "`raise_on_error=False`, and nothing checks the result"
        )
    return Location(site.call.span, "this call does not raise when tests fail, and nothing checks its result")


def _doubt(entry: Entry, failing: _Reading, passing: _Reading, *, swallowed: bool) -> Location | None:
    if sometimes := failing.failures - passing.failures:
        return Location(min(sometimes), "this stops the job under a condition that is only known at run time")
    if failing.escapes:
        return Location(failing.escapes[0], "this reads the result in a way that cannot be followed")
    if failing.failures and not swallowed and (kept := failing.stored - passing.stored):
        return Location(min(kept)[0], "this keeps the result, and a later condition may depend on it")
    # An exception skips whatever comes after it, which is no reaction to the result.
    calls = _changed(failing, passing) + ([] if swallowed else _changed(passing, failing))
    reporting = {call.span for call in calls if _reports(call)}
    if call := next((call for call in calls if call.span not in reporting), None):
        return Location(call.span, "this call depends on the result and cannot be followed")
    if entry.consumer and fingerprint(failing.returned) != fingerprint(passing.returned):
        return Location(entry.consumer, "the result is returned, and a later task may act on it")
    return None
