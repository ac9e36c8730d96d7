"""Reads the modules in which an orchestrator finds its work."""

from collections.abc import Callable, Iterator
from functools import partial

from dq_location.model.span import Span
from dq_location.model.values import replace
from dq_location.readers.jobs.python.decorators import function_of
from dq_location.readers.jobs.python.flow import why_stopped
from dq_location.readers.jobs.python.interpreter import Interpreter
from dq_location.readers.jobs.python.values import Class, Function, Term, Value, either
from dq_location.readers.jobs.scope import Scope


def explore(reader: Interpreter, work: Callable[[], Value], span: Span, scope: Scope) -> bool:
    """Reads definitions, and says whether they could be read to the end."""
    reader.restart()
    try:
        reader.attempt(work)
    except Exception as error:
        scope.report(span, f"this Python was not followed: {why_stopped(error)}")
        return False
    return True


def value_of(reader: Interpreter, work: Callable[[], Value], span: Span, scope: Scope) -> Value:
    """What the work returns; unknown if it could not be read."""
    returned: list[Value] = []
    explore(reader, lambda: returned.append(work()), span, scope)
    return either(returned)


def explore_file(reader: Interpreter, file: str, scope: Scope) -> bool:
    read = explore(reader, partial(reader.module, file), Span(file), scope)
    return read and reader.sources.syntax(file) is not None


def unread_functions(reader: Interpreter, file: str) -> Iterator[Function]:
    """The file's functions and methods that no call has reached, callers before what they usually call."""
    functions = []
    for value in reader.module(file).variables.values():
        if isinstance(value, Class):
            methods = [member for member in value.members.values() if isinstance(member, Function)]
            functions += [replace(method, arguments=(Term(value.name, kind=value),)) for method in methods]
        else:
            functions.append(function_of(value) if isinstance(value, Term) else value)
    return (
        one for one in reversed(functions) if isinstance(one, Function) and one.node not in reader.entered
    )
