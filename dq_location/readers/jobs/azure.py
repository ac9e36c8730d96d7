"""Azure Pipelines: stages, jobs, steps and local templates."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from dq_location.model.job import UNKNOWN, Invocation, Job, Trigger
from dq_location.readers.jobs.containers import build_image
from dq_location.readers.jobs.expressions import evaluate, interpolated, member, truth
from dq_location.readers.jobs.scope import MAX_DEPTH, ROOT, Scope
from dq_location.readers.jobs.steps import (
    MAIN_BRANCHES,
    as_text,
    document,
    in_sequence,
    job_of,
    merged,
    start_of,
    variables_of,
)
from dq_location.readers.tree import folder_of, join
from dq_location.readers.yaml_nodes import Map, Seq

_PIPELINE = re.compile(r"(azure|ado|devops|pipeline).*\.ya?ml$", re.IGNORECASE)
_STARTS = ("trigger", "pr", "schedules", "pool")
_DEPLOYMENT = ("runOnce", "rolling", "canary", "preDeploy", "deploy", "routeTraffic", "postRouteTraffic")
# YAML reads the `on` above `success` as true.
_PARTS = ("stages", "jobs", "steps", "strategy", "extends", *_DEPLOYMENT, True, "success")
_SCRIPTS = ("script", "bash", "pwsh", "powershell", "inlineScript")
_REASONS = {Trigger.SCHEDULE: "Schedule", Trigger.DEPLOY: "IndividualCI", Trigger.PULL_REQUEST: "PullRequest"}
_CHECKOUT = ("Build.SourcesDirectory", "System.DefaultWorkingDirectory", "Build.Repository.LocalPath")


def azure_jobs(scope: Scope) -> Iterator[Job]:
    for file in filter(_PIPELINE.search, scope.tree.files):
        text = scope.tree.head(file, 200_000)
        if not re.search(rb"(?m)^\W{0,3}(trigger|pr|schedules|pool):", text) or file.startswith(".github/"):
            continue
        pipeline = document(scope, file)
        yield from merged(_run(pipeline, trigger, scope) for trigger in _triggers(pipeline))


def _triggers(pipeline: Map) -> list[Trigger]:
    pushes = str(pipeline.get("trigger", "none"))
    found = [Trigger.SCHEDULE] * ("schedules" in pipeline)
    found += [Trigger.DEPLOY] * any(branch in pushes for branch in MAIN_BRANCHES)
    found += [Trigger.PULL_REQUEST] * (pipeline.get("pr", "none") != "none" or "trigger" not in pipeline)
    return found or [Trigger.MANUAL]


def _run(pipeline: Map, trigger: Trigger, scope: Scope) -> Job:
    span = pipeline.span(next((key for key in _STARTS if key in pipeline), None))
    known = dict.fromkeys(_CHECKOUT, ROOT) | {"Build.Reason": _REASONS.get(trigger, "Manual")}
    steps = _walk(pipeline, _parameters(pipeline, {}), known, scope.via(span, "the pipeline starts"))
    heard = re.findall(r"failed\(\).{0,400}", str(pipeline))
    return job_of(pipeline.file, "Azure Pipelines", span, trigger, in_sequence(scope, steps), heard)


def _parameters(holder: Map, given: Mapping[str, Any]) -> dict[str, Any]:
    declared = {
        str(entry.get("name")): entry.get("default", UNKNOWN) for entry in holder.seq("parameters").maps()
    }
    return {**holder.map("parameters"), **declared, **given}


def _walk(
    node: Any, parameters: Mapping[str, Any], known: Mapping[str, str], scope: Scope
) -> Iterator[list[Invocation]]:
    scope.reading.spend()
    if isinstance(node, Seq):
        for item in node:
            yield from _walk(item, parameters, known, scope)
    if not isinstance(node, Map):
        return
    variables = dict(known)

    def lookup(path: str) -> Any:
        context, _, name = path.partition(".")
        return (
            variables.get(name, UNKNOWN)
            if context == "variables"
            else member({"parameters": parameters, UNKNOWN: UNKNOWN}, path)
        )

    def filled(value: object) -> str:
        # `$(name)` with a name that is no variable stays, and is then the shell's.
        text = interpolated(value, lookup)
        return re.sub(
            r"\$\(([\w.]+)\)", lambda m: variables.get(m[1], m[0] if m[1] == "pwd" else UNKNOWN), text
        )

    own = {
        str(entry["name"]): entry.get("value") for entry in node.seq("variables").maps() if "name" in entry
    }
    for name, value in variables_of(own or node.map("variables")).items():
        variables[name] = filled(value)
    if truth(evaluate(as_text(node.get("condition", True)), lookup)) is False:
        return
    if filled(node.get("enabled")) == "false":
        return
    if filled(node.get("continueOnError")) == "true":
        scope = scope.tolerating(node.span("continueOnError"), "`continueOnError` carries on")
    if "template" in node:
        yield from _template(
            node, {k: filled(v) for k, v in node.map("parameters").items()}, variables, scope
        )
    for key, value in node.items():
        condition = re.fullmatch(r"\$\{\{\s*(?:(?:else)?if (.*)|else|each .*?)\s*\}\}", str(key))
        if key in _PARTS or (condition and truth(evaluate(condition[1] or "true", lookup)) is not False):
            yield from _walk(value, parameters, variables, scope)
    exported = {re.sub(r"\W", "_", name).upper(): value for name, value in variables.items()}
    yield from _step(node, filled, scope.exporting(exported))


def _step(node: Map, filled: Callable[[object], str], scope: Scope) -> Iterator[list[Invocation]]:
    settings = node.map("inputs") or node
    scope = scope.exporting({str(name): filled(value) for name, value in node.map("env").items()})
    scope = scope.cd(filled(settings.get("workingDirectory", ".")))
    for key in (key for key in _SCRIPTS if key in settings):
        python = str(node.get("task")).startswith("Python")
        script, span = filled(settings[key]), start_of(settings, key)
        inner = (
            scope.doubting(span, "it sets the task's result itself") if "task.complete" in script else scope
        )
        yield inner.command(["python", "-c", script], span) if python else inner.shell(script, span)
    for key in (key for key in ("filePath", "scriptPath") if key in settings):
        yield scope.command(
            [filled(settings[key]), *filled(settings.get("arguments")).split()], settings.span(key)
        )
    if str(node.get("task")).startswith("Docker@") and "build" in str(settings.get("command", "build")):
        named = {str(key).lower(): value for key, value in settings.items()}.get("dockerfile", "Dockerfile")
        yield build_image(scope.find(filled(named)), [], node.span("task"), scope)


def _template(
    node: Map, given: Mapping[str, Any], known: Mapping[str, str], scope: Scope
) -> Iterator[list[Invocation]]:
    name, span = as_text(node["template"]).removesuffix("@self"), node.span("template")
    file = name[1:] if name.startswith("/") else join(folder_of(node.file), name)
    if file not in scope.tree or scope.depth >= MAX_DEPTH:
        yield [scope.opaque(span, f"the template {name} is not in this repository")]
        return
    template = document(scope, file)
    yield from _walk(template, _parameters(template, given), known, scope.via(span, f"uses {file}"))
