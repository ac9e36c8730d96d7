"""The jobs that the user's settings declare, and the steps in the repository that start them."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from dq_location.model.job import Invocation, Job, Tool, Trigger
from dq_location.model.policy import DeclaredJob
from dq_location.model.span import Location
from dq_location.model.values import replace
from dq_location.readers.jobs.scope import Scope
from dq_location.readers.jobs.steps import PIPEFAIL, in_sequence
from dq_location.readers.tree import join
from dq_location.readers.vocabulary import behind

_DECLARED = "declared here"


def declared_job(declared: DeclaredJob, scope: Scope) -> Job:
    inner = scope.cd(declared.directory)
    calls = in_sequence(scope, [inner.shell(declared.command or "", declared.span, PIPEFAIL)])
    place = (Location(declared.span, _DECLARED),)
    calls += tuple(Invocation(Tool.DBT_RESULTS, (it,), place, declared.directory) for it in declared.results)
    system = "declared" if declared.command else "dbt results"
    # Its alerts are elsewhere too.
    return Job(declared.name, system, declared.span, frozenset({Trigger.SCHEDULE}), calls, notifies=True)


def with_declared(
    jobs: Sequence[Job], declared: Sequence[tuple[DeclaredJob, Job]], scope: Scope
) -> list[Job]:
    """A declared job takes the place of each unreadable step that is said to start it."""
    found: set[str] = set()

    def filled(job: Job) -> Iterator[Invocation]:
        for step in job.invocations:
            started = []
            for entry, outside in declared if step.tool is Tool.OPAQUE else ():
                if names := [name for name in entry.triggered_by if _is_named(name, job, step)]:
                    found.update(names)
                    started += [_started_by(step, call, entry) for call in outside.invocations]
            yield from started or [step]

    jobs = [replace(job, invocations=tuple(filled(job))) for job in jobs]
    apart = []
    for entry, job in declared:
        missing = [name for name in entry.triggered_by if name not in found]
        for name in missing:
            scope.report(entry.span, f"`triggered_by`: {name} names no step that starts work elsewhere")
        if not entry.triggered_by:
            apart.append(job)
        elif missing:
            doubt = Location(entry.span, f"{missing[0]}, which is said to start it, was not found")
            calls = tuple(behind(call, doubt) for call in job.invocations)
            apart.append(replace(job, triggers=frozenset(), invocations=calls))
    return apart + jobs


def _is_named(name: str, job: Job, step: Invocation) -> bool:
    """`FILE` or `FILE::NAME`, where the name is the job's or that of a task on the way to the step."""
    file, _, task = name.partition("::")
    files = {job.span.file, *(place.span.file for place in step.chain)}
    names = {job.name, *(word for place in step.chain[:-1] for word in place.note.split()[1:])}
    return any(fnmatchcase(it, join(".", file)) for it in files) and (not task or task in names)


def _started_by(step: Invocation, call: Invocation, entry: DeclaredJob) -> Invocation:
    """Its failure has to pass through the step, which must therefore wait for it."""
    start = Location(step.span, f"starts {entry.name}"), Location(entry.span, _DECLARED)
    chain = tuple(dict.fromkeys((*step.chain[:-1], *start, *call.chain)))
    return replace(
        call,
        chain=chain,
        skeletons=step.skeletons + call.skeletons,
        tolerated=step.tolerated or call.tolerated,
        doubt=step.doubt or call.doubt,
        unread=step.unread + call.unread,
    )
