"""What the CI systems have in common: YAML files of jobs, each a sequence of steps."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from dq_location.model.job import Invocation, Job, Trigger
from dq_location.model.span import Span
from dq_location.model.values import replace
from dq_location.readers.jobs.scope import Scope, Shell
from dq_location.readers.tree import Unreadable
from dq_location.readers.yaml_nodes import Block, Map, Seq, load_all

NOTIFIES = re.compile(
    r"slack|teams|pagerduty|opsgenie|discord|telegram|e?mail|notif|webhook|alert|\bsns|issue|\bedr monitor",
    re.IGNORECASE,
)
MAIN_BRANCHES = ("main", "master", "production", "prod")
ERREXIT = Shell(("-e",))
PIPEFAIL = Shell(("-e", "-o", "pipefail"))
_WINDOWS_BUILT_IN = re.compile(r"^[ \t]*(echo|Write-\w+|Get-\w+)\b[^\n>;|]*$", re.MULTILINE | re.IGNORECASE)


def windows_script(text: str) -> str:
    """PowerShell and cmd end with the status of their last program, which their own commands leave alone."""
    return _WINDOWS_BUILT_IN.sub("", text)


def document(scope: Scope, file: str) -> Map:
    """A file's last YAML document. One that its platform would reject blocks the classes that need jobs."""
    scope.reading.opened.add(file)
    documents = scope.reading.documents
    if file not in documents:
        try:
            # GitLab puts a header before it.
            *_, last = [None, *load_all(scope.tree.text(file), file)]
        except Unreadable as error:
            scope.report(error.problem.span, error.problem.message, blocks=True)
            last = None
        documents[file] = last if isinstance(last, Map) else Map(file)
    return documents[file]


def start_of(holder: Map | Seq, key: Any) -> Span:
    """The line on which a value's text starts."""
    value = holder[key]
    span = holder.span(key)
    return Span(span.file, value.line) if isinstance(value, Block) else span


def listed(holder: Map, key: object) -> list[tuple[Any, Span]]:
    """The items of a value that may be one item or a list, however nested."""

    def items(parent: Map | Seq, place: Any) -> Iterator[tuple[Any, Span]]:
        if isinstance(value := parent[place], Seq):
            for index in range(len(value)):
                yield from items(value, index)
        elif value is not None:
            yield value, start_of(parent, place)

    return list(items(holder, key)) if key in holder else []


def as_text(value: object) -> str:
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def variables_of(entries: Mapping[Any, Any]) -> dict[str, str]:
    return {str(k): as_text(v.get("value") if isinstance(v, Map) else v) for k, v in entries.items()}


def in_sequence(scope: Scope, steps: Iterable[list[Invocation]]) -> tuple[Invocation, ...]:
    """Follows a job's steps. One that looks at a result casts doubt on the hidden failures before it."""
    scope.reading.start_job()
    job = scope.job
    reached = [(call, len(job.observers)) for step in steps for call in step]
    return tuple(replace(call, doubt=call.doubt or job.observer_since(seen, call)) for call, seen in reached)


def merged(jobs: Iterable[Job]) -> list[Job]:
    """One job for the readings that differ only in their trigger, and none for those that reach nothing."""
    distinct: list[Job] = []
    works: list[object] = []
    for job in (job for job in jobs if job.invocations):
        if (work := _work(job)) in works:
            place = works.index(work)
            distinct[place] = replace(distinct[place], triggers=distinct[place].triggers | job.triggers)
        else:
            distinct.append(job)
            works.append(work)
    return distinct


def _work(job: Job) -> object:
    """Variables that name the event would otherwise keep every reading apart."""
    calls = [
        (
            call.arguments,
            call.chain,
            call.directory,
            call.skeletons,
            call.tolerated,
            call.unread,
            _own_variables(call),
        )
        for call in job.invocations
    ]
    return job.name, job.span, calls


def _own_variables(call: Invocation) -> dict[str, str]:
    return {k: v for k, v in call.environment.items() if not k.startswith(("GITHUB_", "CI_", "BUILD_"))}


def job_of(
    name: object, system: str, span: Span, trigger: Trigger, calls: tuple[Invocation, ...], written: object
) -> Job:
    """`written` is the part of the file in which a notification would show."""
    return Job(str(name), system, span, frozenset({trigger}), calls, bool(NOTIFIES.search(str(written))))


def unread_job(span: Span, why: str, scope: Scope) -> Job:
    """Stands for automation that is not followed, and so may run any test."""
    return Job(span.file, "other", span, frozenset(), (scope.opaque(span, why),))
