"""Prefect flows as jobs."""

from collections.abc import Iterator, Sequence
from functools import partial

from dq_location.model.job import UNKNOWN, Job, Trigger
from dq_location.model.values import replace
from dq_location.readers.jobs.python.decorators import call_wrapped, function_of
from dq_location.readers.jobs.python.definitions import explore_file
from dq_location.readers.jobs.python.interpreter import Interpreter
from dq_location.readers.jobs.python.keywords import behind
from dq_location.readers.jobs.python.library import Libraries
from dq_location.readers.jobs.python.prefect.deployments import Deployment, deployments_of
from dq_location.readers.jobs.python.prefect.states import has_failed
from dq_location.readers.jobs.python.prefect.words import PREFECT, PREFECT_3
from dq_location.readers.jobs.python.reactions import Entry, invocations_of
from dq_location.readers.jobs.python.sources import TOOLS, Sources
from dq_location.readers.jobs.python.values import Function, Term
from dq_location.readers.jobs.scope import Scope

_BY_HAND = Deployment(UNKNOWN, scheduled=False, parameters={}, unread=())


def prefect_jobs(files: list[str], sources: Sources, scope: Scope) -> Iterator[Job]:
    scope = replace(scope, directory=None)
    working = [file for file in files if "flow" in sources.text(file) and sources.reaches(file, TOOLS)]
    deployments = list(deployments_of(files, sources, scope)) if working else []
    deployed: list[Job] = []
    others: list[Job] = []
    for file in working:
        reader = Interpreter(sources, Libraries({}))
        explore_file(reader, file, scope)
        for flow in [term for term in reader.trace if term.name == "flow" and term.span.file == file]:
            if isinstance(function := function_of(flow), Function):
                own = [one for one in deployments if one.starts(function)]
                (deployed if own else others).extend(_jobs(flow, function, reader, own or [_BY_HAND], scope))
    # A subflow is a part of the deployed flow that calls it, and no job of its own.
    reached = {(call.span, call.arguments) for job in deployed for call in job.invocations}
    yield from deployed
    yield from (job for job in others if any((c.span, c.arguments) not in reached for c in job.invocations))


def _jobs(
    flow: Term, function: Function, reader: Interpreter, deployments: Sequence[Deployment], scope: Scope
) -> Iterator[Job]:
    scope = scope.via(flow.span, f"flow {function.name}")
    for deployment in deployments:
        work = partial(call_wrapped, decorated=flow, arguments=[], keywords=deployment.parameters)
        if found := invocations_of(Entry(flow.span, lambda _: reader, work, has_failed), scope):
            if old := PREFECT_3.unread(scope.tree, flow.span.file):
                found = [
                    replace(call, doubt=call.doubt or old[0]) if call.tolerated else call for call in found
                ]
            calls = tuple(behind([*PREFECT.unread(scope.tree, flow.span.file), *deployment.unread], found))
            triggers = frozenset({Trigger.SCHEDULE if deployment.scheduled else Trigger.MANUAL})
            yield Job(function.name, "Prefect", flow.span, triggers, calls, "on_failure" in flow.keywords)
