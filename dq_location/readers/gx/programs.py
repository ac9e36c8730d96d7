"""Finds the suites and checkpoints that Python files build, whether or not any job runs those files."""

from collections.abc import Iterable
from functools import partial

from dq_location.model.repository import Problem
from dq_location.model.span import Span
from dq_location.readers.gx.calls import record
from dq_location.readers.gx.suite import Store
from dq_location.readers.jobs.python.definitions import unread_functions
from dq_location.readers.jobs.python.flow import why_stopped
from dq_location.readers.jobs.python.interpreter import Interpreter
from dq_location.readers.jobs.python.library import Libraries
from dq_location.readers.jobs.python.scripts import pytest_entries
from dq_location.readers.jobs.python.sources import Sources


def add_programs(sources: Sources, files: Iterable[str], store: Store) -> tuple[Problem, ...]:
    problems = []
    for file in files:
        reader = Interpreter(sources, Libraries({}))
        try:
            _read_everything(reader, file)
        except Exception as error:
            message = f"this Python was not followed: {why_stopped(error)}"
            problems.append(Problem(Span(file), message, blocks=False))
        record(reader.trace, store)
    problems += sources.problems
    sources.problems.clear()
    return tuple(problems)


def _read_everything(reader: Interpreter, file: str) -> None:
    reader.attempt(partial(reader.run_file, file, "__main__"))
    for entry in pytest_entries(reader.sources, file):
        reader.restart()
        reader.attempt(partial(entry.work, reader))
    for function in unread_functions(reader, file):
        reader.restart()
        reader.attempt(partial(reader.call, function, [], {}, {}))
