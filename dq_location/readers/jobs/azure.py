"""Azure Pipelines: stages, jobs, steps and local templates."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from msgspec import Struct

from dq_location.model.job import UNKNOWN, Invocation, Job, Trigger
from dq_location.model.span import Location
from dq_location.model.values import replace
from dq_location.readers.jobs.conditions import Decision, all_of, decide, switch
from dq_location.readers.jobs.containers import build_image
from dq_location.readers.jobs.expressions import WHOLE_EXPRESSION, evaluate, interpolated, member
from dq_location.readers.jobs.overlay import keeping, overlaid
from dq_location.readers.jobs.scope import MAX_DEPTH, ROOT, Scope
from dq_location.readers.jobs.steps import (
    MAIN_BRANCHES,
    as_text,
    document,
    in_sequence,
    job_of,
    listed,
    merged,
    start_of,
    variables_of,
    windows_script,
)
from dq_location.readers.tree import folder_of, join
from dq_location.readers.vocabulary import Vocabulary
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
KEYS = Vocabulary(
    "key of an Azure pipeline",
    modelled=f"""{" ".join(map(str, _PARTS))} {" ".join(_SCRIPTS)} trigger pr schedules variables parameters
        stage job deployment template condition dependsOn enabled continueOnError task inputs env
        workingDirectory ignoreLASTEXITCODE failOnStderr cron ${{{{*if* ${{{{*else* ${{{{*each*""",
    harmless="""name displayName pool resources container services workspace environment uses target
        lockBehavior timeoutInMinutes cancelTimeoutInMinutes retryCountOnTaskFailure
        appendCommitMessageToRunName templateContext isSkippable errorActionPreference matrix maxParallel
        parallel increments failure branches always batch""",
)
TASKS = Vocabulary(
    "task that runs a script",
    modelled="bash cmdline powershell azurecli azurepowershell pythonscript shellscript docker",
)
# Azure ignores their case.
INPUTS = Vocabulary(
    "input of an Azure task",
    modelled="""script inlinescript filepath scriptpath arguments workingdirectory *ignorelastexitcode
        failonstd* failonstandarderror scripttype command dockerfile""",
    harmless="""targettype scriptsource scriptlocation azuresubscription connectedservicenamearm
        addspntoenvironment useglobalconfig visibleazlogin keepazsessionactive *preference showwarnings pwsh
        noprofile norc pythoninterpreter containerregistry repository tags buildcontext addpipelinedata
        addbaseimagedata""",
)
_OCCASIONAL = re.compile(r"variables\.(Build|System|Agent)\.|.*\.result$", re.IGNORECASE)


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
    start = scope.via(span, "the pipeline starts").checked(KEYS, *pipeline.seq("schedules").maps())
    steps = _walk(pipeline, _Names({"parameters": _parameters(pipeline)}, known), start)
    heard = re.findall(r"failed\(\).{0,400}", str(pipeline))
    return job_of(pipeline.file, "Azure Pipelines", span, trigger, in_sequence(scope, steps), heard)


def _parameters(holder: Map) -> dict[str, Any]:
    declared = {
        str(entry.get("name")): entry.get("default", UNKNOWN) for entry in holder.seq("parameters").maps()
    }
    return {**holder.map("parameters"), **declared}


class _Names(Struct, frozen=True):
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

    def condition(self, node: Map) -> Decision:
        return decide(interpolated(node.get("condition", True), self.lookup), self.lookup, _OCCASIONAL)


# A value that the directives keep, the names that it sees, and the switch that may drop it.
_Kept = tuple[Any, _Names, tuple[Location, ...]]


def _walk(node: Any, names: _Names, scope: Scope) -> Iterator[list[Invocation]]:
    scope.reading.spend()
    node = names.value(node) if isinstance(node, str) else node
    if isinstance(node, Seq):
        yield from _in_turn(_expanded(map(_as_entry, node), names, Map(node.file, node.line)), scope)
    if not isinstance(node, Map):
        return
    node, scope = _with_insertions(node, names, scope)
    names = names.declaring(node)
    decision, enabled = names.condition(node), names.filled(node.get("enabled")).lower()
    if decision.holds is False or enabled == "false":
        return
    scope = scope.checked(KEYS, node).unsure_of(decision.unread(node.span("condition")))
    if UNKNOWN in enabled or ("stage" in node and node.get("trigger") == "manual"):
        key = "enabled" if UNKNOWN in enabled else "trigger"
        scope = scope.unsure_of([switch(key, node.span(key))])
    scope = _tolerating(node, "continueOnError", names, scope)
    if "template" in node:
        yield from _template(node, names, scope)
    parts = [(key, value) for key, value in node.items() if key in _PARTS or _DIRECTIVE.fullmatch(str(key))]
    for part, inner, unread in _expanded(parts, names, node):
        yield from _walk(part, inner, scope.unsure_of(unread))
    exported = {re.sub(r"\W", "_", name).upper(): value for name, value in names.variables.items()}
    yield from _step(node, names, scope.exporting(exported))


def _in_turn(items: Iterable[_Kept], scope: Scope) -> Iterator[list[Invocation]]:
    """A stage or job is skipped with one that it depends on. By default a stage depends on the one before."""
    earlier: dict[str, Decision] = {}
    for item, names, unread in items:
        decision = Decision(True)
        if isinstance(item, Map) and (name := item.get("stage") or item.get("job") or item.get("deployment")):
            needed = [as_text(other) for other, _ in listed(item, "dependsOn")]
            needed = [*earlier][-1:] if "stage" in item and "dependsOn" not in item else needed
            # A condition of its own replaces `succeeded()`.
            if "succeeded(" in as_text(item.get("condition", "succeeded()")):
                decision = all_of(earlier.get(other, decision) for other in needed)
            earlier[as_text(name)] = all_of([decision, names.declaring(item).condition(item)])
            unread += decision.unread(item.span("dependsOn"))
        if decision.holds is not False:
            yield from _walk(item, names, scope.unsure_of(unread))


def _with_insertions(node: Map, names: _Names, scope: Scope) -> tuple[Map, Scope]:
    """In a mapping, `${{ if }}` adds keys to it."""
    inserting = [key for key in node if _DIRECTIVE.fullmatch(str(key)) and isinstance(node[key], Map)]
    if not inserting:
        return node, scope
    whole = keeping(node, lambda key: key not in inserting)
    for keys, _, unread in _expanded(((key, node[key]) for key in inserting), names, node):
        whole, scope = overlaid(whole, keys), scope.unsure_of(unread)
    return whole, scope


def _tolerating(settings: Map, key: str, names: _Names, scope: Scope) -> Scope:
    value, span = names.filled(settings.get(key)).lower(), settings.span(key)
    if value in ("", "false"):
        return scope
    scope = scope.tolerating(span, f"`{key}` carries on")
    return scope if value == "true" else scope.doubting(span, "its value is only known at run time")


def _as_entry(item: Any) -> tuple[Any, Any]:
    """In a list, an `if` and its `else` are items of their own."""
    directive = isinstance(item, Map) and len(item) == 1 and _DIRECTIVE.fullmatch(str(*item))
    return next(iter(item.items())) if directive else (None, item)


def _expanded(entries: Iterable[tuple[Any, Any]], names: _Names, holder: Map) -> Iterator[_Kept]:
    """The values that `if`, `elseif`, `else` and `each` keep."""
    taken = False
    for key, value in entries:
        directive = _DIRECTIVE.fullmatch(str(key))
        if directive is None:
            yield value, names, ()
        elif directive["item"]:
            items = evaluate(directive["items"], names.lookup)
            if isinstance(items, Map):
                items = [{"key": name, "value": item} for name, item in items.items()]
            for item in items if isinstance(items, list) else [UNKNOWN]:
                yield value, names.adding(directive["item"], item), ()
        elif not (taken and directive["otherwise"]):
            decision = decide(directive["condition"] or "true", names.lookup, _OCCASIONAL)
            taken = bool(decision.holds)
            if decision.holds is not False:
                yield value, names, decision.unread(holder.span(key))


def _step(node: Map, names: _Names, scope: Scope) -> Iterator[list[Invocation]]:
    settings, filled = node.map("inputs") or node, names.filled
    task = as_text(node.get("task")).partition("@")[0].lower()
    scope = scope.unsure_of(TASKS.unread([task] if task else [], node.span("task")))
    for key in settings:
        word, span = str(key).lower(), settings.span(key)
        scope = scope.unsure_of(INPUTS.unread([word] if task else [], span))
        if word.endswith("ignorelastexitcode"):
            scope = _tolerating(settings, key, names, scope)
        elif word.startswith("failonst") and settings[key]:
            scope = scope.doubting(span, "anything on standard error fails the step")
    windows = task == "powershell" or filled(settings.get("scriptType")) in ("ps", "pscore", "batch")
    scope = scope.exporting({str(name): filled(value) for name, value in node.map("env").items()})
    scope = scope.cd(filled(settings.get("workingDirectory", ".")))
    for key in (key for key in _SCRIPTS if isinstance(settings.get(key), str)):
        script, span, python = filled(settings[key]), start_of(settings, key), task.startswith("python")
        script = windows_script(script) if windows or key in ("pwsh", "powershell") else script
        if "task.complete" in script:
            scope = scope.doubting(span, "it sets the task's result itself")
        yield scope.command(["python", "-c", script], span) if python else scope.shell(script, span)
    for key in (key for key in ("filePath", "scriptPath") if key in settings):
        argv = [filled(settings[key]), *filled(settings.get("arguments")).split()]
        yield scope.command(argv, settings.span(key))
    if task == "docker" and "build" in str(settings.get("command", "build")):
        named = {str(key).lower(): value for key, value in settings.items()}.get("dockerfile", "Dockerfile")
        yield build_image(scope.find(filled(named)), [], node.span("task"), scope)


def _template(node: Map, names: _Names, scope: Scope) -> Iterator[list[Invocation]]:
    name, span = as_text(node["template"]).removesuffix("@self"), node.span("template")
    file = name[1:] if name.startswith("/") else join(folder_of(node.file), name)
    if file not in scope.tree or scope.depth >= MAX_DEPTH:
        yield [scope.opaque(span, f"the template {name} is not in this repository")]
        return
    scope.reading.started.add(file)
    template = document(scope, file)
    given = {name: names.value(value) for name, value in node.map("parameters").items()}
    # Steps that are passed in still name the parameters of the file that holds them.
    parameters = names.contexts["parameters"] | _parameters(template) | given
    yield from _walk(template, names.adding("parameters", parameters), scope.via(span, f"uses {file}"))
