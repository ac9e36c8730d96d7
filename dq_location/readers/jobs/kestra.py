"""Kestra flows."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct

from dq_location.model.job import UNKNOWN, Invocation, Job, Trigger
from dq_location.model.span import Span
from dq_location.model.values import replace
from dq_location.readers.jobs.conditions import Decision, decide
from dq_location.readers.jobs.overlay import overlaid
from dq_location.readers.jobs.scope import TEST_COMMAND, Scope, Shell
from dq_location.readers.jobs.steps import ERREXIT, as_text, in_sequence, job_of, listed, variables_of
from dq_location.readers.tree import Tree, folder_of
from dq_location.readers.vocabulary import Vocabulary
from dq_location.readers.yaml_nodes import Map

# By a flow's id, the files that start it.
Callers = Mapping[str, Sequence[str]]

_MAX_BYTES = 100_000
_CALL = re.compile(rb"flowId: *['\"]?([\w.-]+)")
_EXPRESSION = re.compile(r"\{\{(.{0,500}?)\}\}|\{%.{0,500}?%\}")
_SCRIPTED = re.compile(r"\.(DbtCLI|SQLMeshCLI|Commands|shell\.Script|Bash)$")
_DBT_TASK = re.compile(r"\.dbt\.cli\.(Build|Run|Test|Seed|Snapshot|Freshness)$")
FLOW = Vocabulary(
    "key of a Kestra flow",
    modelled="id namespace tasks triggers variables inputs disabled errors finally afterExecution *Defaults",
    harmless="""description labels outputs concurrency retry sla revision deleted tenantId listeners
        workerGroup""",
)
TASK = Vocabulary(
    "key of a Kestra task",
    modelled="""id type task tasks then else cases defaults finally condition runIf disabled allowFailure env
        projectDir beforeCommands commands script failFast select exclude selector target""",
    harmless="""description timeout retry logLevel logToFile workerGroup allowWarning errors dependsOn value
        values concurrent concurrencyLimit taskRunner runner docker dockerOptions containerImage
        namespaceFiles inputFiles outputFiles outputDirectory profiles storeManifest loadManifest
        parseRunResults engine dbtPath thread debug fullRefresh warningOnStdErr targetOS cache
        dependencies""",
)
TRIGGER = Vocabulary(
    "key of a Kestra trigger",
    modelled="id type disabled inputs",
    harmless="""description cron timezone withSeconds labels backfill lateMaximumDelay recoverMissedSchedules
        stopAfter conditions preconditions states key interval logLevel workerGroup""",
)
GROUPS = Vocabulary(
    "task that holds others",
    modelled="AllowFailure If",
    harmless="Sequential Parallel Dag WorkingDirectory Worker Switch ForEach EachSequential EachParallel",
)
_OCCASIONAL = re.compile(r"(trigger|execution|taskrun)\.")


def is_flow(document: Map) -> bool:
    return "namespace" in document and any("kestra" in _type(task) for task in document.seq("tasks").maps())


def kestra_job(flow: Map, callers: Callers, scope: Scope) -> Job:
    name, span = flow.get("id", flow.file), flow.span("id")
    values = {f"vars.{key}": as_text(value) for key, value in flow.map("variables").items()}
    triggers = list(filter(_enabled, flow.seq("triggers").maps()))
    called = _is_subflow(flow, callers)
    for given in flow.seq("inputs").maps():
        key = given.get("id", given.get("name"))
        chosen = any(as_text(key) in trigger.map("inputs") for trigger in triggers) or called
        values[f"inputs.{key}"] = UNKNOWN if chosen else as_text(given.get("defaults", UNKNOWN))
    # A task starts in a temporary folder.
    start = replace(scope, directory=None).via(span, f"the flow {name} starts")
    start = start.checked(FLOW, flow).checked(TRIGGER, *triggers)
    defaults = [entry for key in ("pluginDefaults", "taskDefaults") for entry in flow.seq(key).maps()]
    calls = in_sequence(scope, _Flow(values, defaults).steps(flow, start))
    trigger = Trigger.SCHEDULE if (triggers or called) and _enabled(flow) else Trigger.MANUAL
    return job_of(name, "Kestra", span, trigger, calls, [flow.get("errors"), flow.get("afterExecution")])


def flow_callers(tree: Tree) -> Callers:
    callers = defaultdict(list)
    for file in (file for file in tree.files if file.endswith((".yml", ".yaml"))):
        for flow in set(_CALL.findall(tree.head(file, _MAX_BYTES))):
            callers[flow.decode()].append(file)
    return callers


def _is_subflow(flow: Map, callers: Callers) -> bool:
    """Whether a flow beside it or below it starts it."""
    folder = f"{folder_of(flow.file)}/".removeprefix("./")
    return any(
        file != flow.file and file.startswith(folder) for file in callers.get(as_text(flow.get("id")), ())
    )


def _type(task: Map) -> str:
    return as_text(task.get("type"))


def _enabled(part: Map) -> bool:
    return part.get("disabled") is not True


class _Flow(Struct, frozen=True):
    # What `{{ ... }}` stands for in a run that nobody gives inputs.
    values: dict[str, str]
    # The values that the flow gives to every task whose type starts in some way.
    defaults: list[Map]

    def filled(self, written: object) -> str:
        text = _EXPRESSION.sub(
            lambda found: self.values.get((found[1] or "").strip(), UNKNOWN), as_text(written)
        )
        return _EXPRESSION.sub(UNKNOWN, text)

    def steps(self, holder: Map, scope: Scope) -> Iterator[list[Invocation]]:
        chosen, always = self._holds(holder, "condition"), Decision(True)
        groups = [(holder.seq("then"), chosen), (holder.seq("else"), ~chosen)]
        groups += [(holder.seq(key), always) for key in ("tasks", "defaults", "finally")]
        groups += [(holder.map("cases").seq(case), always) for case in holder.map("cases")]
        for entry, branch in ((entry, branch) for group, branch in groups for entry in group.maps()):
            # A `Dag` wraps each of its tasks.
            task = self._with_defaults(entry.map("task") or entry)
            own = self._holds(task, "runIf")
            if not _enabled(task) or False in (branch.holds, own.holds):
                continue
            scope.reading.spend()
            inner = scope.checked(TASK, entry, task).unsure_of(branch.unread(holder.span("condition")))
            inner = inner.unsure_of(own.unread(task.span("runIf")))
            if task.get("allowFailure") or _type(task).endswith(".AllowFailure"):
                place = task.span("allowFailure" if "allowFailure" in task else "type")
                inner = inner.tolerating(place, "an allowed failure only ends the flow with a warning")
            yield self._work(task, inner.via(task.span("id"), f"task {task.get('id')}"))
            kind = _type(task).rpartition(".")[2]
            yield from self.steps(task, inner.unsure_of(GROUPS.unread([kind], task.span("type"))))

    def _with_defaults(self, task: Map) -> Map:
        for entry in (entry for entry in self.defaults if _type(task).startswith(_type(entry))):
            task = (
                overlaid(task, entry.map("values"))
                if entry.get("forced")
                else overlaid(entry.map("values"), task)
            )
        return task

    def _holds(self, task: Map, key: str) -> Decision:
        text = re.sub(r"\{\{|\}\}", "", as_text(task.get(key, True)))
        expression = text.replace(" and ", " && ").replace(" or ", " || ").replace("not ", "!")
        return decide(expression.strip(), self._value, _OCCASIONAL)

    def _value(self, name: str) -> object:
        value = self.values.get(name, UNKNOWN)
        return {"true": True, "false": False}.get(value, value)

    def _work(self, task: Map, scope: Scope) -> list[Invocation]:
        kind, span = _type(task), task.span("type")
        variables = {name: self.filled(value) for name, value in variables_of(task.map("env")).items()}
        if "projectDir" in task:
            variables["DBT_PROJECT_DIR"] = self.filled(task["projectDir"])
        scope = scope.exporting(variables)
        if found := _DBT_TASK.search(kind):
            argv = ["dbt", "source", "freshness"] if found[1] == "Freshness" else ["dbt", found[1].lower()]
            for option in ("select", "exclude", "selector", "target"):
                argv += [word for text, _ in self._texts(task, option) for word in (f"--{option}", text)]
            return scope.command(argv, span)
        if _SCRIPTED.search(kind):
            texts = self._texts(task, "beforeCommands", "commands", "script")
            if not texts:
                return [scope.opaque(span, "its commands come from defaults outside the flow")]
            return scope.script(texts, Shell() if task.get("failFast") is False else ERREXIT)
        unread = TEST_COMMAND.search(as_text([task.get(key) for key in ("commands", "script", "spec")]))
        if unread or re.search(r"\.dbt\.cloud\.TriggerRun$|\.soda\.", kind):
            return [scope.opaque(span, f"what its {kind.rpartition('.')[2]} task runs is not followed")]
        return []

    def _texts(self, task: Map, *keys: str) -> list[tuple[str, Span]]:
        return [(self.filled(text), span) for key in keys for text, span in listed(task, key)]
