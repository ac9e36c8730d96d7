"""CircleCI: workflows, jobs, and reusable commands with their parameters."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from dq_location.model.job import UNKNOWN, Invocation, Job, Trigger
from dq_location.model.span import Span
from dq_location.readers.jobs.expressions import interpolated, member
from dq_location.readers.jobs.scope import MAX_DEPTH, Scope, Shell, flags_among
from dq_location.readers.jobs.steps import (
    MAIN_BRANCHES,
    PIPEFAIL,
    as_text,
    document,
    in_sequence,
    job_of,
    listed,
    start_of,
    variables_of,
)
from dq_location.readers.yaml_nodes import Map

_FILE = ".circleci/config.yml"
_PARAMETER = re.compile(r"(?<!\\)<<\s*(\w+\.[\w.-]+)\s*>>")
_BASH_ENV = "/circleci/env"


def circleci_jobs(scope: Scope) -> Iterator[Job]:
    config = document(scope, _FILE) if _FILE in scope.tree else Map()
    workflows = [workflow for workflow in config.map("workflows").values() if isinstance(workflow, Map)]
    entries = [(w, *_named(entry), span) for w in workflows for entry, span in listed(w, "jobs")]
    for workflow, name, settings, span in entries or [(Map(), "build", Map(), config.span("jobs"))]:
        job = config.map("jobs").map(name)
        inner = scope.via(span, f"the job {name} starts").exporting({"BASH_ENV": _BASH_ENV})
        inner = inner.exporting(variables_of(job.map("environment")))
        varied = dict.fromkeys(settings.map("matrix").map("parameters"), UNKNOWN)
        parameters = _parameters(job, varied | settings)
        steps = _steps(config, job, parameters, job, inner) if job else [_orb(name, span, inner)]
        calls = in_sequence(scope, steps)
        yield job_of(name, "CircleCI", span, _trigger(workflow, settings), calls, job)


def _named(entry: Any) -> tuple[str, Map]:
    name = next(iter(entry), "") if isinstance(entry, Map) else as_text(entry)
    return name, entry.map(name) if isinstance(entry, Map) else Map()


def _trigger(workflow: Map, settings: Map) -> Trigger:
    scheduled = "schedule" in f"{workflow.get('triggers')}{workflow.get('when')}"
    if scheduled and "not" not in workflow.map("when"):
        return Trigger.SCHEDULE
    branches = (name for name, _ in listed(settings.map("filters").map("branches"), "only"))
    return Trigger.DEPLOY if any(name in MAIN_BRANCHES for name in branches) else Trigger.PULL_REQUEST


def _parameters(holder: Map, given: Mapping[str, Any]) -> dict[str, Any]:
    declared = holder.map("parameters")
    return {name: declared.map(name).get("default", UNKNOWN) for name in declared} | dict(given)


def _orb(name: str, span: Span, scope: Scope) -> list[Invocation]:
    return [scope.opaque(span, f"{name} is defined in an orb")] if "dbt" in name and "/" in name else []


def _steps(
    config: Map, holder: Map, parameters: Mapping[str, Any], job: Map, scope: Scope
) -> Iterator[list[Invocation]]:
    def filled(value: object) -> str:
        contexts = {"parameters": parameters, UNKNOWN: UNKNOWN}
        return interpolated(value, lambda path: member(contexts, path), _PARAMETER)

    for entry, span in listed(holder, "steps"):
        scope.reading.spend()
        name, settings = _named(entry)
        if name == "run" and isinstance(entry, Map):
            yield _run(entry, job, filled, scope)
        elif name in ("when", "unless"):
            yield from _steps(config, settings, parameters, job, scope)
        elif (command := config.map("commands").map(name)) and scope.depth < MAX_DEPTH:
            given = _parameters(command, {key: filled(value) for key, value in settings.items()})
            yield from _steps(config, command, given, job, scope.via(span, f"calls {name}"))
        else:
            yield _orb(name, span, scope)


def _run(step: Map, job: Map, filled: Callable[[object], str], scope: Scope) -> list[Invocation]:
    settings = step.map("run")
    holder, key = (settings, "command") if settings else (step, "run")
    if key not in holder or settings.get("when") == "on_fail":
        return []
    variables = {name: filled(value) for name, value in variables_of(settings.map("environment")).items()}
    folder = filled(settings.get("working_directory", ".")).removeprefix("~/project").lstrip("/")
    scope = scope.exporting(scope.job.channels.setdefault(_BASH_ENV, {}) | variables).cd(folder or ".")
    if settings.get("background"):
        scope = scope.tolerating(settings.span("background"), "nothing waits for a background step")
    own = as_text(settings.get("shell", job.get("shell"))).split()
    shell = Shell(flags_among(own)) if own else PIPEFAIL
    return scope.shell(filled(holder[key]).replace("\\<<", "<<"), start_of(holder, key), shell)
