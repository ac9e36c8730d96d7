"""The commands of prefect-dbt, prefect-shell and prefect-soda-core."""

from collections.abc import Callable
from functools import partial

from dq_location.model.job import UNKNOWN, Invocation
from dq_location.model.span import Location
from dq_location.model.values import replace
from dq_location.readers.jobs.python.commands import Command, exported, moved, opaque, run_dbt, run_soda
from dq_location.readers.jobs.python.interpreter import Interpreter
from dq_location.readers.jobs.python.keywords import unread_arguments
from dq_location.readers.jobs.python.prefect.states import run_task, state_of
from dq_location.readers.jobs.python.prefect.words import COMMAND, RETURNS_FAILED, unread_options
from dq_location.readers.jobs.python.values import Level, Result, Term, Value, leaves, text, truth
from dq_location.readers.jobs.scope import Scope

_DBT_TASKS = {
    "run_dbt_build": "dbt build",
    "run_dbt_test": "dbt test",
    "run_dbt_model": "dbt run",
    "run_dbt_source_freshness": "dbt source freshness",
    "trigger_dbt_cli_command": None,
}


def prefect_command(reader: Interpreter, call: Term) -> Command | None:
    if not call.package.startswith("prefect_") or call.name == "with_options":
        return None
    owner = call.owner or Term()
    # As in `run_dbt_test.with_options(retries=1).submit()`.
    name = next(
        (one.name for one in call.lineage() if one.name not in ("", "submit", "fn", "with_options")), ""
    )
    if name == "invoke":
        return _runner(reader, call, owner)
    if name == "soda_scan_execute":
        checks = call.given("checks", at=2)
        path = checks.given("sodacl_yaml_path", default=UNKNOWN) if isinstance(checks, Term) else UNKNOWN
        # It catches the exit code of failed checks and returns the log.
        return Command(lambda scope: [run_soda(_checked(scope, call), ("scan",), path, call)])
    if "cloud" in call.dotted and name.startswith(("trigger", "run_")):
        return opaque(call, "it starts a dbt Cloud job")
    if name in ("run", "trigger") and owner.name.endswith("Operation"):
        reach = partial(_script, call, owner, list(map(text, leaves(owner.given("commands", at=0)))))
        if name == "run":
            return Command(reach, partial(_raising, reader))
        unwatched = Location(call.span, "nothing waits for the completion of what this starts")
        return Command(reach, _failed_state, hider=lambda: unwatched)
    if name != "shell_run_command" and name not in _DBT_TASKS:
        return None
    words = [_DBT_TASKS.get(name) or call.given("command", at=0), call.given("extra_command_args") or []]
    command = " ".join(map(text, leaves(words)))
    if name in _DBT_TASKS and not command.startswith(("dbt ", UNKNOWN)):
        command = f"dbt {command}"
    raises = name not in _DBT_TASKS or RETURNS_FAILED.unread(reader.sources.tree, call.span.file)
    end: Callable[[Result], Value] = partial(_raising, reader) if raises else _failed_state
    returned = Location(
        call.span, "this task returns a failed state, and the flow does not return or check it"
    )
    return Command(
        partial(_script, call, call, [command]),
        lambda result: run_task(reader, call, partial(end, result)),
        hider=lambda: None if raises else returned,
    )


def _raising(reader: Interpreter, result: Result) -> Value:
    if result.level is Level.FAIL:
        reader.throw("RuntimeError")
    return result


def _failed_state(result: Result) -> Value:
    return state_of(error=Term("RuntimeError")) if result.level is Level.FAIL else result


def _checked(scope: Scope, *calls: Term) -> Scope:
    options = [term for call in calls for term in call.lineage() if term.name == "with_options"]
    return scope.unsure_of(unread_arguments(COMMAND, *calls) + unread_options(*options))


def _runner(reader: Interpreter, call: Term, runner: Term) -> Command:
    settings = runner.given("settings")
    settings = settings if isinstance(settings, Term) else Term()
    raising = runner.given("raise_on_failure", default=True)

    def reach(scope: Scope) -> list[Invocation]:
        return run_dbt(moved(_checked(scope, runner, settings), settings.given("project_dir")), call)

    def answer(result: Result) -> Value:
        return reader.decide(raising, partial(_raising, reader, result), lambda: result)

    lenient = Location(
        runner.line_of("raise_on_failure"), "`raise_on_failure=False`, and nothing checks the result"
    )
    return Command(reach, answer, hider=lambda: lenient if truth(raising) is False else None)


def _script(call: Term, options: Term, commands: list[str], scope: Scope) -> list[Invocation]:
    if options.given("shell") == "bash":
        options = replace(options, keywords=options.keywords | {"shell": None})
    folder = options.given("project_dir", "working_dir", "cwd")
    scope = exported(moved(_checked(scope, options), folder), options.given("env"))
    # The commands become the lines of one script, which bash runs without `-e`.
    before = options.given("helper_command")
    scope, lines = scope.respelled([text(before)] * bool(before) + commands)
    return scope.shell("\n".join(lines), call.span)
