"""The calls that have Great Expectations validate something."""

from dataclasses import dataclass, fields

from dq_location.model.job import UNKNOWN, Invocation, Tool
from dq_location.model.span import Span
from dq_location.readers.gx.calls import is_repeated, requests_of
from dq_location.readers.gx.meanings import columns_of
from dq_location.readers.gx.suite import Request
from dq_location.readers.jobs.python.commands import Command
from dq_location.readers.jobs.python.interpreter import Interpreter
from dq_location.readers.jobs.python.values import Term
from dq_location.readers.jobs.scope import Scope


@dataclass(frozen=True, slots=True)
class Validating(Invocation):
    """An invocation from Python, whose suites may exist nowhere but in that program."""

    requests: tuple[Request, ...] = ()


def gx_command(reader: Interpreter, call: Term) -> Command | None:
    requests = requests_of(call)
    if not requests:
        return None
    return Command(lambda scope: [validating(scope, requests, call.span)], repeated=lambda: is_repeated(call))


def validating(scope: Scope, requests: list[Request], span: Span) -> Validating:
    plain = scope.invocation(Tool.GX, ("validate", *dict.fromkeys(map(_name, requests))), span)
    return Validating(*(getattr(plain, field.name) for field in fields(plain)), requests=tuple(requests))  # type: ignore[misc]


def _name(request: Request) -> str:
    """One line in a loop validates many things, and commands with the same words count as one."""
    suite = request.suite
    if request.checkpoint or request.definition or suite is None:
        return request.checkpoint or request.definition or UNKNOWN
    words = [suite.name, request.table or request.asset]
    if len(suite.expectations) == 1:
        words += [suite.expectations[0].type, *columns_of(suite.expectations[0].arguments)]
    return ":".join(dict.fromkeys(filter(None, words)))
