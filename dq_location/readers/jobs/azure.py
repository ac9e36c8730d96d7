"""Azure Pipelines: stages, jobs, steps and local templates."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from dq_location.model.job import UNKNOWN, Invocation, Job, Trigger
from dq_location.readers.jobs.containers import build_image
from dq_location.readers.jobs.expressions import WHOLE_EXPRESSION, evaluate, interpolated, member, truth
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
_DIRECTIVE = re.compile(
    r"\$\{\{\s*(?:each (?P<item>\w+) in (?P<items>.+)"
    r"|(?=if |else)(?P<otherwise>else)?(?:if (?P<condition>.+))?)\s*\}\}"
)
# Where `$(name)` names no variable, it is the shell's.
_MACRO = re.compile(r"\$\((?!pwd\))([\w.]+)\)")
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
    starts = {
        Trigger.SCHEDULE: "schedules" in pipeline,
        Trigger.DEPLOY: any(branch in pushes for branch in MAIN_BRANCHES),
        Trigger.PULL_REQUEST: pipeline.get("pr", "none") != "none" or "trigger" not in pipeline,
    }
    return [trigger for trigger, holds in starts.items() if holds] or [Trigger.MANUAL]


def _run(pipeline: Map, trigger: Trigger, scope: Scope) -> Job:
    span = pipeline.span(next((key for key in _STARTS if key in pipeline), None))
    known = dict.fromkeys(_CHECKOUT, ROOT) | {"Build.Reason": _REASONS.get(trigger, "Manual")}
    steps = _walk(
        pipeline, _Names({"parameters": _parameters(pipeline)}, known), scope.via(span, "the pipeline starts")
    )
    heard = re.findall(r"failed\(\).{0,400}", str(pipeline))
    return job_of(pipeline.file, "Azure Pipelines", span, trigger, in_sequence(scope, steps), heard)


def _parameters(holder: Map) -> dict[str, Any]:
    declared = {
        str(entry.get("name")): entry.get("default", UNKNOWN) for entry in holder.seq("parameters").maps()
    }
    return {**holder.map("parameters"), **declared}


@dataclass(frozen=True)
class _Names:
    """What expressions can name: `parameters`, the items of the `each` loops around, and variables."""

    contexts: Mapping[str, Any]
    variables: Mapping[str, str]

    def lookup(self, path: str) -> Any:
        context, _, name = path.partition(".")
        if context == "variables":
            return self.variables.get(name, UNKNOWN)
        return member(self.contexts.get(context, UNKNOWN), name)

    def filled(self, written: object) -> str:
        text = interpolated(written, self.lookup)
        return _MACRO.sub(lambda macro: self.variables.get(macro[1], UNKNOWN), text)

    def value(self, written: Any) -> Any:
        """A parameter may hold a list, such as one of steps."""
        whole = WHOLE_EXPRESSION.fullmatch(written) if isinstance(written, str) else None
        value = evaluate(whole[1].strip(), self.lookup) if whole else written
        return value if isinstance(value, Map | Seq) else self.filled(written)

    def declaring(self, holder: Map) -> "_Names":
        entries = [entry for entry in holder.seq("variables").maps() if "name" in entry]
        own = {str(entry["name"]): entry for entry in entries} or holder.map("variables")
        names = self
        for name, value in variables_of(own).items():
            names = replace(names, variables={**names.variables, name: names.filled(value)})
        return names

    def adding(self, context: str, value: Any) -> "_Names":
        return replace(self, contexts={**self.contexts, context: value})


def _walk(node: Any, names: _Names, scope: Scope) -> Iterator[list[Invocation]]:
    scope.reading.spend()
    node = names.value(node) if isinstance(node, str) else node
    if isinstance(node, Seq):
        for item, inner in _expanded(map(_as_entry, node), names):
            yield from _walk(item, inner, scope)
    if not isinstance(node, Map):
        return
    names = names.declaring(node)
    skipped = truth(evaluate(as_text(node.get("condition", True)), names.lookup)) is False
    if skipped or names.filled(node.get("enabled")) == "false":
        return
    if names.filled(node.get("continueOnError")) == "true":
        scope = scope.tolerating(node.span("continueOnError"), "`continueOnError` carries on")
    if "template" in node:
        yield from _template(node, names, scope)
    parts = [(key, value) for key, value in node.items() if key in _PARTS or _DIRECTIVE.fullmatch(str(key))]
    for part, inner in _expanded(parts, names):
        yield from _walk(part, inner, scope)
    exported = {re.sub(r"\W", "_", name).upper(): value for name, value in names.variables.items()}
    yield from _step(node, names.filled, scope.exporting(exported))


def _as_entry(item: Any) -> tuple[Any, Any]:
    """In a list, an `if` and its `else` are items of their own."""
    directive = isinstance(item, Map) and len(item) == 1 and _DIRECTIVE.fullmatch(str(*item))
    return next(iter(item.items())) if directive else (None, item)


def _expanded(entries: Iterable[tuple[Any, Any]], names: _Names) -> Iterator[tuple[Any, _Names]]:
    """The values that `if`, `elseif`, `else` and `each` keep, with the names that each one sees."""
    taken = False
    for key, value in entries:
        directive = _DIRECTIVE.fullmatch(str(key))
        if directive is None:
            yield value, names
        elif directive["item"]:
            items = evaluate(directive["items"], names.lookup)
            if isinstance(items, Map):
                items = [{"key": name, "value": item} for name, item in items.items()]
            for item in items if isinstance(items, list) else [UNKNOWN]:
                yield value, names.adding(directive["item"], item)
        elif not (taken and directive["otherwise"]):
            holds = truth(evaluate(directive["condition"] or "true", names.lookup))
            taken = bool(holds)
            if holds is not False:
                yield value, names


def _step(node: Map, filled: Callable[[object], str], scope: Scope) -> Iterator[list[Invocation]]:
    settings = node.map("inputs") or node
    scope = scope.exporting({str(name): filled(value) for name, value in node.map("env").items()})
    scope = scope.cd(filled(settings.get("workingDirectory", ".")))
    for key in (key for key in _SCRIPTS if key in settings):
        python = str(node.get("task")).startswith("Python")
        script, span = filled(settings[key]), start_of(settings, key)
        if "task.complete" in script:
            scope = scope.doubting(span, "it sets the task's result itself")
        yield scope.command(["python", "-c", script], span) if python else scope.shell(script, span)
    for key in (key for key in ("filePath", "scriptPath") if key in settings):
        argv = [filled(settings[key]), *filled(settings.get("arguments")).split()]
        yield scope.command(argv, settings.span(key))
    if str(node.get("task")).startswith("Docker@") and "build" in str(settings.get("command", "build")):
        named = {str(key).lower(): value for key, value in settings.items()}.get("dockerfile", "Dockerfile")
        yield build_image(scope.find(filled(named)), [], node.span("task"), scope)


def _template(node: Map, names: _Names, scope: Scope) -> Iterator[list[Invocation]]:
    name, span = as_text(node["template"]).removesuffix("@self"), node.span("template")
    file = name[1:] if name.startswith("/") else join(folder_of(node.file), name)
    if file not in scope.tree or scope.depth >= MAX_DEPTH:
        yield [scope.opaque(span, f"the template {name} is not in this repository")]
        return
    template = document(scope, file)
    given = {name: names.value(value) for name, value in node.map("parameters").items()}
    # Steps that are passed in still name the parameters of the file that holds them.
    parameters = names.contexts["parameters"] | _parameters(template) | given
    yield from _walk(template, names.adding("parameters", parameters), scope.via(span, f"uses {file}"))
