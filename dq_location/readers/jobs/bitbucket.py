"""Bitbucket Pipelines."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from dq_location.model.job import Invocation, Job, Trigger
from dq_location.model.span import Span
from dq_location.readers.jobs.scope import ROOT, Scope
from dq_location.readers.jobs.steps import ERREXIT, MAIN_BRANCHES, document, in_sequence, job_of, listed
from dq_location.readers.yaml_nodes import Map, Seq

_FILE = "bitbucket-pipelines.yml"
# Only a custom pipeline can be scheduled, and its schedule lives in Bitbucket's settings.
_PERIODIC = ("nightly", "daily", "hourly", "weekly", "schedule", "cron")


def bitbucket_jobs(scope: Scope) -> Iterator[Job]:
    pipelines = document(scope, _FILE).map("pipelines") if _FILE in scope.tree else Map()
    scope = scope.exporting({"BITBUCKET_CLONE_DIR": ROOT})
    for kind in pipelines:
        group = pipelines.map(kind) or pipelines
        for name in group if pipelines.map(kind) else [kind]:
            span, steps = group.span(name), list(_steps(group.seq(name)))
            for manual in (False, True):
                inner = scope.via(span, f"the pipeline {name} starts")
                chosen = (step for step in steps if (step.get("trigger") == "manual") == manual)
                calls = in_sequence(scope, (part for step in chosen for part in _scripts(step, inner)))
                trigger = Trigger.MANUAL if manual else _trigger(str(kind), str(name))
                yield job_of(name, "Bitbucket Pipelines", span, trigger, calls, steps)


def _trigger(kind: str, name: str) -> Trigger:
    if kind == "custom":
        return Trigger.SCHEDULE if any(word in name.lower() for word in _PERIODIC) else Trigger.MANUAL
    patterns = name.strip("{}").split(",")
    deploys = kind == "branches" and any(fnmatchcase(b, one) for b in MAIN_BRANCHES for one in patterns)
    return Trigger.DEPLOY if deploys or kind == "tags" else Trigger.PULL_REQUEST


def _steps(entries: Seq) -> Iterator[Map]:
    for entry in entries.maps():
        if "step" in entry:
            yield entry.map("step")
        for group in ("parallel", "stage"):
            yield from _steps(entry.seq(group) or entry.map(group).seq("steps"))


def _scripts(step: Map, scope: Scope) -> Iterator[list[Invocation]]:
    def followed(key: str, scope: Scope) -> list[Invocation]:
        texts: list[tuple[str, Span]] = [entry for entry in listed(step, key) if isinstance(entry[0], str)]
        # Bitbucket's own lines come after the last entry, so that one's status is not the script's.
        return scope.script([*texts, (":", step.span())], ERREXIT) if texts else []

    if step.map("on-fail").get("strategy") == "ignore":
        scope = scope.tolerating(step.span("on-fail"), "the `ignore` strategy keeps the pipeline green")
    yield followed("script", scope)
    yield followed(
        "after-script", scope.tolerating(step.span("after-script"), "`after-script` never fails a step")
    )
    pipes = (
        entry for entry, _ in listed(step, "script") if isinstance(entry, Map) and "dbt" in str(entry).lower()
    )
    yield [scope.opaque(pipe.span(), "what this pipe runs is not in these files") for pipe in pipes]
