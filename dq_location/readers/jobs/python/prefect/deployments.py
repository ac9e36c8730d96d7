"""The deployments that start Prefect flows, from `prefect.yaml` and from Python."""

import re
from collections.abc import Iterator
from functools import partial

from msgspec import Struct

from dq_location.model.job import UNKNOWN
from dq_location.model.span import Location, Span
from dq_location.model.values import replace
from dq_location.readers.jobs.python.decorators import function_of
from dq_location.readers.jobs.python.definitions import explore, unread_functions
from dq_location.readers.jobs.python.interpreter import Interpreter
from dq_location.readers.jobs.python.keywords import as_arguments, unread_arguments
from dq_location.readers.jobs.python.library import Libraries
from dq_location.readers.jobs.python.prefect.words import DEPLOYMENT, PROJECT, SCHEDULE
from dq_location.readers.jobs.python.sources import Sources
from dq_location.readers.jobs.python.values import Function, Term, Value, items, surely, text, truth
from dq_location.readers.jobs.scope import Scope
from dq_location.readers.tree import Unreadable
from dq_location.readers.yaml_nodes import Map, load

_DEPLOYS = ("serve", "deploy", "to_deployment", "build_from_flow")
_CALL = re.compile(rf"\.({'|'.join(_DEPLOYS)})\(")


class Deployment(Struct, frozen=True):
    # As `flows/nightly.py:nightly`.
    entrypoint: str
    scheduled: bool
    parameters: dict[str, Value]
    unread: tuple[Location, ...]

    def starts(self, flow: Function) -> bool:
        if self.entrypoint == UNKNOWN:
            return True
        *_, module, name = ["", *re.split(r"[/.:]", self.entrypoint.replace(".py:", ":"))]
        stem = flow.span.file.removesuffix(".py").rpartition("/")[2]
        return name == flow.name and (module in (stem, "") or UNKNOWN in module)


def deployments_of(files: list[str], sources: Sources, scope: Scope) -> Iterator[Deployment]:
    for path in [path for path in scope.tree.files if path.endswith("prefect.yaml")]:
        try:
            project = load(scope.tree, path)
        except Unreadable as error:
            scope.report(error.problem.span, error.problem.message)
            continue
        for entry in items(project.get("deployments")) if isinstance(project, Map) else ():
            if isinstance(project, Map) and isinstance(entry, Map):
                found = _deployment(as_arguments(entry, Span(path)), text(entry.get("entrypoint", UNKNOWN)))
                yield replace(found, unread=found.unread + PROJECT.unread_keys(project))
    for file in [file for file in files if _CALL.search(sources.text(file))]:
        yield from _in_python(file, Interpreter(sources, Libraries({})), scope)


def _in_python(file: str, reader: Interpreter, scope: Scope) -> Iterator[Deployment]:
    explore(reader, partial(reader.run_file, file, "__main__"), Span(file), scope)
    if not any(term.name in _DEPLOYS for term in reader.trace):
        for function in unread_functions(reader, file):
            explore(reader, partial(reader.call, function, [], {}, {}), function.span, scope)
    for call in reader.trace:
        # The functions `serve` and `deploy` only take deployments that were made before.
        if call.name in _DEPLOYS and call.owner and call.owner.dotted != "prefect":
            flow = call.given("flow", at=0) if call.name == "build_from_flow" else call.owner
            yield _deployment(call, _entrypoint(flow))


def _entrypoint(flow: Value) -> str:
    for term in flow.lineage() if isinstance(flow, Term) else ():
        if term.name == "from_source":
            return text(term.given("entrypoint", at=1))
        if isinstance(function := function_of(term), Function):
            return f"{function.span.file}:{function.name}"
    return UNKNOWN


def _deployment(settings: Term, entrypoint: str) -> Deployment:
    listed = [settings.given("schedule"), *map(surely, items(settings.given("schedules") or []))]
    schedules = [
        one if isinstance(one, Term) else as_arguments(one, settings.span)
        for one in listed
        if isinstance(one, Term | dict) and one != {}
    ]
    timed = any(
        truth(settings.given(name)) is not False for name in ("cron", "interval", "rrule", "triggers")
    )
    timed = timed or any(schedule.given("active") is not False for schedule in schedules)
    parameters = as_arguments(settings.given("parameters"), settings.span).keywords
    return Deployment(
        entrypoint,
        timed and settings.given("paused") is not True,
        {name: UNKNOWN if "{{" in text(value) else value for name, value in parameters.items()},
        (*unread_arguments(DEPLOYMENT, settings), *unread_arguments(SCHEDULE, *schedules)),
    )
