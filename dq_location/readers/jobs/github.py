"""GitHub Actions workflows. Each is read once for every kind of event that starts it."""

import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from functools import partial
from itertools import islice, product
from typing import Any

from msgspec import Struct

from dq_location.model.job import UNKNOWN, Invocation, Job, Trigger
from dq_location.model.span import Location
from dq_location.model.values import replace
from dq_location.readers.jobs.conditions import Decision, all_of
from dq_location.readers.jobs.github_steps import Contexts, follow_steps, inputs_of
from dq_location.readers.jobs.scope import MAX_DEPTH, ROOT, Scope
from dq_location.readers.jobs.steps import MAIN_BRANCHES, NOTIFIES, document, in_sequence, listed, merged
from dq_location.readers.vocabulary import Vocabulary
from dq_location.readers.yaml_nodes import Map

# GitHub's own limit.
MAX_MATRIX = 256
_WORKFLOW = re.compile(r"\.github/workflows/[^/]+\.ya?ml")
_ASKS_EVENT = re.compile(r"event_name|github\.event\.|github[._](head_|base_)?ref|\binputs\.", re.IGNORECASE)
_TRIGGERS = {
    "schedule": Trigger.SCHEDULE,
    **dict.fromkeys(("push", "release", "deployment", "repository_dispatch"), Trigger.DEPLOY),
    **dict.fromkeys(
        ("pull_request", "pull_request_target", "merge_group", "issue_comment"), Trigger.PULL_REQUEST
    ),
}
WORKFLOW = Vocabulary(
    "key of a GitHub Actions workflow",
    # YAML reads an unquoted `on` as true.
    modelled="on True jobs env defaults name",
    harmless="run-name permissions concurrency cache-mode description",
)
EVENTS = Vocabulary(
    "event of GitHub Actions",
    modelled=f"{' '.join(_TRIGGERS)} workflow_run workflow_call workflow_dispatch",
    harmless="""branch_protection_rule check_run check_suite create delete deployment_status discussion* fork
        gollum image_version issues label milestone page_build project* public pull_request_review*
        registry_package status watch""",
)
FILTERS = Vocabulary(
    "key of a GitHub Actions event",
    modelled="branches tags workflows inputs cron",
    harmless="branches-ignore tags-ignore paths paths-ignore types outputs secrets timezone",
)
JOB = Vocabulary(
    "key of a GitHub Actions job",
    modelled="if needs runs-on steps env defaults strategy continue-on-error outputs uses with container",
    harmless="name permissions environment concurrency timeout-minutes services secrets snapshot cache-mode",
)
STRATEGY = Vocabulary("key of a job's strategy", modelled="matrix", harmless="fail-fast max-parallel")
DEFAULTS = Vocabulary("key of a workflow's defaults", modelled="run shell working-directory")
_EXPORTED = ("event_name", "ref", "ref_name", "head_ref", "workspace")
_REFS = {"schedule": f"refs/heads/{UNKNOWN}", "pull_request": f"refs/pull/{UNKNOWN}"}
_RESULTS = {True: "success", False: "skipped", None: UNKNOWN}
_STATUS_FUNCTION = re.compile(r"\b(always|cancelled|failure)\(")
_NO_DATA_WORK = re.compile(
    r"lint|docs|auto-release|issue|ticket|commit|codeql|label|stale|dependa|slack|notif|security|release-please|jira",
    re.IGNORECASE,
)


def github_jobs(scope: Scope) -> Iterator[Job]:
    files = [file for file in scope.tree.under(".github") if _WORKFLOW.fullmatch(file)]
    workflows = {file: document(scope, file) for file in files}
    by_name = {str(workflow.get("name", file)): workflow for file, workflow in workflows.items()}
    watched = {
        str(name)
        for workflow in workflows.values()
        for name, _ in listed(_events(workflow).map("workflow_run"), "workflows")
        if NOTIFIES.search(str(workflow.get("jobs")))
    }
    for workflow in workflows.values():
        heard = str(workflow.get("name")) in watched or any(map(_notifies, workflow.map("jobs").values()))
        yield from (replace(job, notifies=heard) for job in _readings(workflow, by_name, scope))


def _readings(workflow: Map, others: Mapping[str, Map], scope: Scope) -> list[Job]:
    """The workflow's jobs under each of its events; under the first alone if nothing asks which it is."""
    starts, jobs = list(_starts(workflow, others)), list[Job]()
    scope.reading.opened = {workflow.file}
    for event, trigger in starts:
        jobs += _jobs(workflow, event, trigger, scope)
        if not any(_ASKS_EVENT.search(scope.text(file)) for file in list(scope.reading.opened)):
            triggers = frozenset(trigger for _, trigger in starts)
            return [replace(job, triggers=triggers) for job in jobs]
    return merged(jobs)


def _events(workflow: Map) -> Map:
    # YAML reads an unquoted `on` as true.
    key = True if True in workflow else "on"
    if isinstance(workflow.get(key), Map):
        return workflow.map(key)
    events = Map(workflow.file, workflow.span(key).line)
    events.update(dict.fromkeys(str(name) for name, _ in listed(workflow, key)))
    return events


def _starts(workflow: Map, others: Mapping[str, Map], depth: int = 0) -> Iterator[tuple[str, Trigger]]:
    events = _events(workflow)
    for event in map(str, events):
        if event == "workflow_run" and depth < 3:
            names = (str(name) for name, _ in listed(events.map(event), "workflows"))
            starts = (
                start for name in names for start in _starts(others.get(name, Map()), others, depth + 1)
            )
            yield from dict.fromkeys((event, trigger) for _, trigger in starts)
        elif "**" in events.map(event).seq("branches-ignore") and "tags" not in events.map(event):
            continue
        elif event == "push" and not _branch(events.map(event)) and "tags" not in events.map(event):
            yield event, Trigger.PULL_REQUEST
        elif event != "workflow_call":
            yield event, _TRIGGERS.get(event, Trigger.MANUAL)


def _branch(push: Map) -> str | None:
    """The main branch whose pushes start the workflow. With no filter, it checks every change."""
    patterns = [str(pattern) for pattern, _ in listed(push, "branches")]
    return next((name for name in MAIN_BRANCHES if any(fnmatchcase(name, one) for one in patterns)), None)


def _notifies(job: Any) -> bool:
    parts = [job, *job.seq("steps").maps()] if isinstance(job, Map) else []
    return any(
        re.search(r"failure|always|cancelled", str(part.get("if"))) and NOTIFIES.search(str(part))
        for part in parts
    )


def _jobs(workflow: Map, event: str, trigger: Trigger, scope: Scope) -> Iterator[Job]:
    events, jobs = _events(workflow), workflow.map("jobs")
    github = _github(events, event)
    contexts = Contexts(
        {
            "github": github,
            "job": {"status": "success", UNKNOWN: UNKNOWN},
            "inputs": github["event"]["inputs"],
        }
    )
    variables = {f"GITHUB_{name.upper()}": github[name] for name in _EXPORTED} | {"CI": "true"}
    filters = (part for name in events for part in (events.map(name), *events.seq(name).maps()))
    start = scope.exporting(variables).checked(EVENTS, events).checked(FILTERS, *filters)
    start = start.via(events.span(), f"the workflow {workflow.get('name', workflow.file)} starts")
    crons = tuple(str(entry["cron"]) for entry in events.seq(event).maps() if "cron" in entry)
    for name, starts in _starting(jobs, contexts, start).items():
        calls = in_sequence(scope, _job(workflow, name, starts, contexts, start))
        yield Job(str(name), "GitHub Actions", jobs.span(name), frozenset({trigger}), calls, schedules=crons)


def _github(events: Map, event: str) -> dict[str, Any]:
    """The `github` context, as far as the kind of event tells it."""
    one_branch = event == "push" and len(events.map(event).seq("branches")) < 2
    branch = _branch(events.map(event)) if one_branch else None
    ref = f"refs/heads/{branch}" if branch else _REFS.get(event, UNKNOWN)
    # Outside a manual start, a workflow's inputs are empty, whatever defaults they declare.
    inputs = inputs_of(events.map(event), {}) if event == "workflow_dispatch" else {}
    payload: dict[str, Any] = {"inputs": inputs, UNKNOWN: UNKNOWN}
    if event in ("schedule", "push", "workflow_dispatch"):
        payload |= dict.fromkeys(("pull_request", "action", "issue", "release", "workflow_run"))
    crons = [entry.get("cron") for entry in events.seq(event).maps()]
    payload["schedule"] = UNKNOWN if crons[1:] else next(iter(crons), None)
    return {
        **dict.fromkeys(("head_ref", "base_ref"), UNKNOWN if event.startswith("pull_request") else ""),
        "event_name": event,
        "event": payload,
        "ref": ref,
        "ref_name": branch or UNKNOWN,
        "workspace": ROOT,
        UNKNOWN: UNKNOWN,
    }


class _Start(Struct, frozen=True):
    # Whether the job runs; None if only on some occasions.
    holds: bool | None
    unread: tuple[Location, ...]


def _starting(jobs: Map, contexts: Contexts, scope: Scope) -> dict[str, _Start]:
    """A job is skipped with any job that it needs, unless its `if` asks how they ended."""
    starts: dict[str, _Start] = {}

    def start(name: str) -> _Start:
        if name not in starts:
            # GitHub rejects a cycle, which must only end here.
            starts[name], job = _Start(None, ()), jobs.map(name)
            needs = {str(other): start(str(other)) for other, _ in listed(job, "needs")}
            results = {other: {"result": _RESULTS[it.holds], UNKNOWN: UNKNOWN} for other, it in needs.items()}
            own = contexts.adding(needs=results | {UNKNOWN: UNKNOWN}).condition(job, scope)
            binding = () if _STATUS_FUNCTION.search(str(job.get("if"))) else needs.values()
            holds = all_of([own, *(Decision(other.holds) for other in binding)]).holds
            inherited = (place for other in binding for place in other.unread)
            starts[name] = _Start(holds, (*own.unread(job.span("if")), *inherited)[:1])
        return starts[name]

    return {name: start(name) for name in jobs}


def _job(
    workflow: Map, name: str, start: _Start, contexts: Contexts, scope: Scope
) -> Iterator[list[Invocation]]:
    if start.holds is False:
        return
    job = workflow.map("jobs").map(name)
    settings = (workflow.map("defaults"), job.map("defaults"))
    scope = scope.checked(WORKFLOW, workflow).checked(JOB, job).checked(STRATEGY, job.map("strategy"))
    scope = scope.checked(DEFAULTS, *settings, *(part.map("run") for part in settings)).unsure_of(
        start.unread
    )
    seen: list[Invocation] = []
    for matrix in _matrix(job.map("strategy").get("matrix"), contexts, scope):
        here, inner = contexts.adding(matrix=matrix, steps={}), scope
        for variables in (job.map("container").map("env"), workflow.map("env"), job.map("env")):
            inner = inner.exporting(here.filled(variables, inner))
        inner = here.tolerance(job, inner)
        if inner.tolerated and f"needs.{name}.result" in str(workflow.get("jobs")):
            inner = inner.doubting(workflow.map("jobs").span(name), "a later job looks at this job's result")
        windows = "windows" in here.text(job.get("runs-on"), inner).lower()
        defaults = {"shell": "pwsh" if windows else "", **settings[0].map("run"), **settings[1].map("run")}
        steps = _called(job, here, inner) if "uses" in job else follow_steps(job, here, inner, defaults)
        for calls in steps:
            # Legs of a matrix that differ only in, say, the Python version are one.
            yield (fresh := [call for call in calls if call not in seen])
            seen += fresh
        scope.job.notice(here.filled(job.map("outputs"), inner).values(), job.span("outputs"))


def _called(job: Map, contexts: Contexts, scope: Scope) -> Iterator[list[Invocation]]:
    uses, span = str(job["uses"]), job.span("uses")
    file = uses.removeprefix("./")
    if file not in scope.tree or scope.depth >= MAX_DEPTH:
        path = uses.partition("@")[0]
        why = f"it calls {path}, a workflow outside this repository"
        yield [] if _NO_DATA_WORK.search(path.rpartition("/")[2]) else [scope.opaque(span, why)]
        return
    workflow = document(scope, file)
    given = {name: contexts.value(value, scope) for name, value in job.map("with").items()}
    inner = contexts.adding(inputs=inputs_of(_events(workflow).map("workflow_call"), given))
    # A called workflow does not inherit its caller's variables.
    variables = {key: value for key, value in scope.environment.items() if key.startswith("GITHUB_")}
    scope = replace(scope.via(span, f"calls {file}"), environment=variables)
    for name, start in _starting(workflow.map("jobs"), inner, scope).items():
        yield from _job(workflow, name, start, inner, scope)


def _matrix(written: Any, contexts: Contexts, scope: Scope) -> list[Any]:
    value = partial(contexts.value, scope=scope)
    matrix = value(written)
    if not isinstance(matrix, dict):
        return [UNKNOWN]
    lists = {key: value(values) for key, values in matrix.items()}
    include, exclude = (lists.pop(key, None) or [] for key in ("include", "exclude"))
    axes = [map(value, values) if isinstance(values, list) else [UNKNOWN] for values in lists.values()]
    legs = [dict(zip(lists, leg, strict=True)) for leg in islice(product(*axes), MAX_MATRIX)] if lists else []
    if not isinstance(include, list) or not isinstance(exclude, list):
        return [leg | {UNKNOWN: UNKNOWN} for leg in legs or [{}]]
    excluded = [entry for entry in exclude if isinstance(entry, dict)]
    legs = [leg for leg in legs if not any(entry.items() <= leg.items() for entry in excluded)]
    original = list(legs)
    for entry in (entry for entry in include if isinstance(entry, dict)):
        fitting = [
            leg for leg in original if all(leg[key] == entry[key] for key in lists.keys() & entry.keys())
        ]
        for leg in fitting:
            leg.update(entry)
        legs += [] if fitting else [dict(entry)]
    return legs if lists else legs or [{}]
