"""Buildkite pipelines. Schedules live outside the repository, so each is read as a check on changes."""

import re
from collections.abc import Iterator

from dq_location.model.job import Invocation, Job, Trigger
from dq_location.readers.jobs.scope import Scope, Shell
from dq_location.readers.jobs.steps import (
    ERREXIT,
    as_text,
    document,
    in_sequence,
    job_of,
    listed,
    variables_of,
)
from dq_location.readers.yaml_nodes import Map

_PIPELINE = re.compile(r"\.buildkite/pipeline[\w.-]*\.ya?ml")


def buildkite_jobs(scope: Scope) -> Iterator[Job]:
    for file in filter(_PIPELINE.fullmatch, scope.tree.under(".buildkite")):
        pipeline = document(scope, file)
        span = pipeline.span("steps")
        calls = in_sequence(scope, _steps(pipeline, scope.via(span, "the pipeline starts")))
        yield job_of(file, "Buildkite", span, Trigger.PULL_REQUEST, calls, pipeline)


def _steps(step: Map, scope: Scope) -> Iterator[list[Invocation]]:
    scope = scope.exporting(variables_of(step.map("env")))
    statuses = tuple(entry.get("exit_status") for entry in step.seq("soft_fail").maps())
    if step.get("soft_fail") is True or "*" in statuses:
        scope = scope.tolerating(step.span("soft_fail"), "`soft_fail` keeps the build green")
    entries = [*listed(step, "command"), *listed(step, "commands")]
    texts = [(as_text(text).replace("$$", "$"), span) for text, span in entries]
    passing = tuple(status for status in statuses if isinstance(status, int))
    yield scope.script(texts, Shell(ERREXIT.flags, passing))
    for inner in step.seq("steps").maps():
        yield from _steps(inner, scope)
