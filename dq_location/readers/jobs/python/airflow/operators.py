"""What each kind of Airflow operator runs."""

import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from dq_location.model.job import UNKNOWN, Invocation
from dq_location.model.span import Location, Span
from dq_location.model.values import replace
from dq_location.readers.gx.calls import requests_of_operator
from dq_location.readers.jobs.python.airflow import dbt
from dq_location.readers.jobs.python.airflow.cosmos import cosmos_invocations
from dq_location.readers.jobs.python.airflow.tasks import COSMOS, Task
from dq_location.readers.jobs.python.airflow.words import GX_OPERATORS, OLD_GX_OPERATOR, words_of
from dq_location.readers.jobs.python.commands import exported, moved, run_program, words
from dq_location.readers.jobs.python.definitions import explore, value_of
from dq_location.readers.jobs.python.great_expectations import validating
from dq_location.readers.jobs.python.interpreter import Interpreter
from dq_location.readers.jobs.python.keywords import behind, unread_arguments
from dq_location.readers.jobs.python.reactions import Entry, invocations_of
from dq_location.readers.jobs.python.sources import TOOLS
from dq_location.readers.jobs.python.values import (
    Class,
    Default,
    Function,
    Term,
    Value,
    items,
    known,
    leaves,
    options,
    text,
)
from dq_location.readers.jobs.scope import Scope, Shell
from dq_location.readers.vocabulary import unread_word

_SKIP_EXIT_CODE = 99
_TEMPLATE = re.compile(r"\{\{(.*?)\}\}|\{%-?\s*if.*?endif\s*-?%\}|\{%.*?%\}", re.DOTALL)
_PARAMETER = re.compile(r"\s*params(?:\.|\[[\"'])(\w+)(?:[\"']\])?\s*")
_RUNS_ELSEWHERE = re.compile(
    r"Dbt|Soda|Pod|Docker|Container|Ecs|CloudRun|Batch|Databricks|Http|Lambda|SSH|Job"
)
_RUNS_NO_TESTS = re.compile("Sensor|Docs|Artifact|Deps|Operation")
_DBT_CHORE = re.compile(r"\bdbt (deps|docs|debug|compile|parse|clean|run-operation)")
_DATA_TESTS = re.compile(r"dbt|soda|sqlmesh|expectation|data.?quality", re.IGNORECASE)


def invocations_of_task(task: Task, reader: Interpreter, scope: Scope, idle: set[Class]) -> list[Invocation]:
    """`idle` gathers the repository's own operator classes in which no test command was found."""
    return behind(_unread(task), _work(task, reader, _heeding_exit_code(task.operator, scope), idle))


def _unread(task: Task) -> Iterator[Location]:
    kind = task.operator.name
    words = dbt.ARGUMENTS if kind in COSMOS or dbt.OPERATOR.fullmatch(kind) else words_of(kind)
    if words is None:
        yield unread_word(kind, task.written.span, "Airflow operator")
        return
    yield from task.unread(words)
    if kind not in COSMOS:
        yield from unread_arguments(words, task.written)


def _skipping_codes(operator: Term) -> tuple[int, ...]:
    codes = leaves(operator.given("skip_on_exit_code", "skip_exit_code", default=_SKIP_EXIT_CODE))
    return tuple(code for code in codes if isinstance(code, int))


def _heeding_exit_code(operator: Term, scope: Scope) -> Scope:
    if operator.given("wait_for_completion") is False:
        return scope.tolerating(
            operator.line_of("wait_for_completion"), "the task does not wait for the result"
        )
    if operator.given("wait_for_termination", default=True) is not True:
        span = operator.line_of("wait_for_termination")
        return scope.tolerating(span, "the task does not wait").doubting(
            span, "a sensor may wait for the run"
        )
    name = "skip_on_exit_code" if "skip_on_exit_code" in operator.keywords else "skip_exit_code"
    if not known(list(leaves(operator.given(name)))):
        return scope.unsure_of([unread_word(UNKNOWN, operator.line_of(name), "exit code that skips a task")])
    # A shell script may turn one exit code into another, so its skeleton decides.
    if 1 in _skipping_codes(operator) and not re.search("(?i)bash|ssh", operator.name):
        return scope.tolerating(operator.line_of(name), "exit code 1 only skips the task")
    return scope


def _work(task: Task, reader: Interpreter, scope: Scope, idle: set[Class]) -> list[Invocation]:
    operator = task.operator
    if operator.name in COSMOS:
        return cosmos_invocations(task, scope)
    if found := dbt.dbt_operator_invocations(operator, scope):
        return found
    if operator.name.startswith(("GreatExpectations", "GXValidate")):
        return _validation(operator, reader, scope)
    found = _python(task, reader, scope, idle) or _shell(task, reader, scope) or _container(task, scope)
    if not found and _may_test_elsewhere(task):
        return [scope.opaque(operator.span, f"{operator.name} runs work that is not in the repository")]
    return found


def _may_test_elsewhere(task: Task) -> bool:
    operator = task.operator
    if not _RUNS_ELSEWHERE.search(operator.name) or _RUNS_NO_TESTS.search(operator.name):
        return False
    labels = _spelled([operator.name, task.name, operator.given("image", "job_name", "task_definition")])
    command = _spelled([operator.given(key) for key in ("cmds", "arguments", "command")])
    return bool(_DATA_TESTS.search(labels)) and not _DBT_CHORE.search(command)


def _spelled(value: Value) -> str:
    return " ".join(map(text, leaves(value)))


def _parameters(task: Task) -> dict[Value, Value]:
    declared: dict[Value, Value] = {}
    for given in (task.dag.given("params"), task.operator.given("params")):
        declared |= given if isinstance(given, dict) else {}
    defaults = {
        name: value.given("default", at=0) if isinstance(value, Term) else value
        for name, value in declared.items()
    }
    return {name: Default(value) if isinstance(value, str) else value for name, value in defaults.items()}


def _rendered(template: str, task: Task) -> str:
    """A templated field as a scheduled run sees it, on as many lines as before."""
    parameters = _parameters(task)

    def filled(match: re.Match[str]) -> str:
        parameter = _PARAMETER.fullmatch(match[1] or "")
        # A parameter with no default is one that a person gives.
        given = parameters.get(parameter[1]) if parameter else None
        value = UNKNOWN if given is None else text(given)
        return value + "\\\n" * match[0].count("\n")

    return _TEMPLATE.sub(filled, template)


def _call_task(task: Task, reader: Interpreter, function: Value) -> Value:
    given = task.operator.given("op_kwargs")
    context = {UNKNOWN: Term(), "params": _parameters(task)}
    keywords = {
        key: _rendered(value, task) if isinstance(value, str) else value
        for key, value in (given if isinstance(given, dict) else {}).items()
    }
    return reader.call(function, items(task.operator.given("op_args", default=[])), context | keywords, {})


def returned_by(task: Task, reader: Interpreter, scope: Scope) -> Value:
    work = partial(_call_task, task, reader, task.operator.given("python_callable"))
    return value_of(reader, work, task.operator.span, scope)


def _python(task: Task, reader: Interpreter, scope: Scope, idle: set[Class]) -> list[Invocation]:
    operator = task.operator
    own = reader.attribute(task.handle, "execute") if task.handle.kind else None
    function = own if isinstance(own, Function) else operator.given("python_callable")
    files = [one.closure.file for one in options(function) if isinstance(one, Function)]
    if not any(reader.sources.reaches(file, TOOLS) for file in files):
        return []
    # Large DAG folders use one operator class hundreds of times, with arguments that say nothing of tests.
    arguments = _spelled(operator.keywords)
    if task.handle.kind in idle and not re.search(f"{_DATA_TESTS.pattern}|test|check|valid", arguments):
        return []
    branches = re.search("branch|short_?circuit|sensor", operator.name, re.IGNORECASE)
    pulled = task.handle.name == "" or "xcom_pull" in reader.sources.text(operator.span.file)
    consumer = operator.span if branches or (task.downstream and pulled) else None
    work = partial(_call_task, task, function=function)
    entry = Entry(operator.span, lambda _: reader, work, consumer=consumer)
    found = invocations_of(entry, scope)
    if not found and task.handle.kind and function is own:
        idle.add(task.handle.kind)
    return found


def _shell(task: Task, reader: Interpreter, scope: Scope) -> list[Invocation]:
    operator = task.operator
    scripts: list[Value] = [operator.given("bash_command")]
    if operator.name == "bash":
        scripts.append(returned_by(task, reader, scope))
    elif "SSH" in operator.name:
        scripts = [operator.given("command")]
    shell = Shell(passing=_skipping_codes(operator))
    scope = exported(moved(scope, operator.given("cwd")), operator.given("env", "environment"))
    found = []
    for script in [_rendered(text(one), task) for one in leaves(scripts) if one is not None]:
        span = operator.line_of("bash_command")
        # A command that is only the name of a script is a template, which is pasted in.
        file = reader.sources.locate([script]) if re.fullmatch(r"\S+\.(sh|bash)", script) else None
        if file and file in scope.tree:
            script, span = _rendered(reader.sources.text(file), task), Span(file)
        inner, (script,) = scope.respelled([script])
        found += inner.shell(script, span, shell)
    return found


def _container(task: Task, scope: Scope) -> list[Invocation]:
    operator = task.operator
    if "SSH" in operator.name:
        return []
    argv: list[str] = []
    for key in ("cmds", "entrypoint", "arguments", "command"):
        value = operator.given(key) or _override(operator.given("overrides"), key)
        if isinstance(value, str):
            with suppress(ValueError):
                argv += shlex.split(_rendered(value, task))
        elif value is not None:
            argv += [_rendered(word, task) for word in words(value)]
    # An image that is named after a tool has it as its entry point.
    tool = re.search(r"dbt|soda", text(operator.given("image")).rpartition("/")[2])
    if tool and argv[:1] and argv[0] in ("build", "test", "run", "source", "seed", "snapshot", "scan"):
        argv.insert(0, tool[0])
    scope = exported(scope, operator.given("env_vars", "environment"))
    return run_program(moved(scope, operator.given("working_dir")), argv, operator)


def _override(overrides: Value, key: str) -> Value:
    containers = overrides.get("containerOverrides") if isinstance(overrides, dict) else None
    return next((one.get(key) for one in items(containers) if isinstance(one, dict)), None)


def _validation(operator: Term, reader: Interpreter, scope: Scope) -> list[Invocation]:
    versions = GX_OPERATORS if operator.name.startswith("GX") else OLD_GX_OPERATOR
    scope = scope.unsure_of(versions.unread(scope.tree, operator.span.file))
    configured = dict(operator.keywords)

    def configure(name: str) -> None:
        context = Term("get_context", Term("great_expectations"), [])
        configured[name] = reader.call(operator.keywords[name], [context], {}, {})

    for name in (name for name in operator.keywords if name.startswith("configure_")):
        explore(reader, partial(configure, name), operator.span, scope)
    if operator.given("fail_task_on_validation_failure") is False:
        span = operator.line_of("fail_task_on_validation_failure")
        scope = scope.tolerating(span, "`fail_task_on_validation_failure=False` keeps the task green")
        passed_on = any(
            word in reader.sources.text(span.file) for word in ("xcom_pull", ".output", "XComArg")
        )
        if operator.given("validation_failure_callback") or passed_on:
            scope = scope.doubting(span, "a callback or a later task may act on the result")
    return [validating(scope, requests_of_operator(replace(operator, keywords=configured)), operator.span)]
