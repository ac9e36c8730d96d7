"""Prefect flows as jobs."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from dq_location.model.job import Job, Trigger
from dq_location.readers.jobs.python.definitions import deployed, explore_file
from dq_location.readers.jobs.python.interpreter import TOOLS, Interpreter
from dq_location.readers.jobs.python.library import Libraries, call_wrapped, function_of
from dq_location.readers.jobs.python.reactions import Entry, invocations_of
from dq_location.readers.jobs.python.sources import Sources
from dq_location.readers.jobs.python.values import Function
from dq_location.readers.jobs.scope import Scope

_SCHEDULED = re.compile(r"\b(cron|interval|rrule|schedules?)\s*(=|:\s*\S)")
_DEPLOYS = re.compile(r"\.(serve|deploy|to_deployment|build_from_flow)\(")


def prefect_jobs(sources: Sources, scope: Scope) -> Iterator[Job]:
    files = list(deployed(sources, "prefect"))
    manifests = [path for path in scope.tree.files if path.endswith("prefect.yaml")] if files else []
    deployments = [sources.text(path) for path in (*files, *manifests)]
    scheduling = [
        text
        for text in deployments
        if _SCHEDULED.search(text) and (_DEPLOYS.search(text) or "entrypoint:" in text)
    ]
    scope = replace(scope, directory=None)
    for file in [file for file in files if "flow" in sources.text(file) and sources.reaches(file, TOOLS)]:
        reader = Interpreter(sources, Libraries({}))
        explore_file(reader, file, scope)
        for flow in [term for term in reader.trace if term.name == "flow" and term.span.file == file]:
            if not isinstance(function := function_of(flow), Function):
                continue
            work = partial(call_wrapped, decorated=flow, arguments=[], keywords={})
            entry = Entry(flow.span, lambda _: reader, work)  # noqa: B023
            if found := invocations_of(entry, scope.via(flow.span, f"flow {function.name}")):
                trigger = (
                    Trigger.SCHEDULE if any(function.name in text for text in scheduling) else Trigger.MANUAL
                )
                notifies = "on_failure" in flow.keywords
                yield Job(function.name, "Prefect", flow.span, frozenset({trigger}), tuple(found), notifies)
