"""Faults of the machine: a missing or killed program, a time limit, no memory, a full disk.

An experiment that meets one is not run, which can drop the finding that would have failed the gate. Its
callers take it for one more experiment that could not be done, so the fault is noted here, where the audit
finds it whatever became of the error. Workers hand their notes to their parent.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Struct

from dq_location.model.finding import DefectClass
from dq_location.model.wording import internal_error


class MachineFailed(Exception):
    """The command cannot go on, and neither its arguments nor the repository are to blame."""


class MachineFault(Struct, frozen=True, order=True):
    reason: str
    # The classes that may lack a finding because of it.
    classes: tuple[DefectClass, ...] = tuple(it for it in DefectClass if it is not DefectClass.NEVER_RUNS)


_watchers: list[set[MachineFault]] = []


def note(*faults: MachineFault) -> None:
    for watcher in _watchers[-1:]:
        watcher.update(faults)


def crash_reason(error: Exception) -> str:
    """Why an experiment ended in an error that nothing expects."""
    if not isinstance(error, MemoryError | OSError):
        return internal_error(error)
    note(fault := MachineFault(f"an experiment was cut short: {str(error) or 'out of memory'}"))
    return fault.reason


@contextmanager
def watching(*, passing_on: bool = True) -> Iterator[set[MachineFault]]:
    """Gathers the faults that are noted meanwhile. An enclosing watcher gets them too, if `passing_on`."""
    _watchers.append(faults := set[MachineFault]())
    try:
        yield faults
    finally:
        _watchers.pop()
        note(*(faults if passing_on else ()))
