"""What one template may cost."""

import os
import resource
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import TypeVar

from dq_location.model.span import Span

# Loop turns and calls. Counting them gives the same answer on every machine.
MAX_STEPS = 500_000
MAX_LENGTH = 10_000_000
MAX_MACRO_DEPTH = 64
MAX_INTEGER_BITS = 10_000
# For work that steps and lengths do not see, such as a regular expression that backtracks.
MAX_CPU_SECONDS = 5
MAX_MEMORY_BYTES = 500_000_000
_AGAIN_AFTER_SECONDS = 0.5

Value = TypeVar("Value")


class Refusal(BaseException):
    """A limit was passed. It is no `Exception`, so that leniency about errors does not swallow it."""

    def __init__(self, message: str, span: Span | None = None) -> None:
        self.message = message
        self.span = span


class CutShort(Refusal):
    """The limit was one of time or memory, which another machine might not have passed."""

    # In this process.
    count = 0

    def __init__(self, message: str) -> None:
        super().__init__(message)
        CutShort.count += 1


def bounded(value: Value) -> Value:
    if isinstance(value, str | list | tuple):
        check_length(len(value))
    return value


def check_length(length: int) -> None:
    if length > MAX_LENGTH:
        raise Refusal(f"builds a value longer than the limit of {MAX_LENGTH:,}")


def check_operands(operator: str, left: object, right: object) -> None:
    """Refuses a product or a power before it is computed."""
    if isinstance(left, int) and isinstance(right, int):
        bits = (left.bit_length() - 1) * right if operator == "**" else left.bit_length() + right.bit_length()
        if bits > MAX_INTEGER_BITS:
            raise Refusal(f"computes a number larger than the limit of {MAX_INTEGER_BITS:,} bits")
    for repeated, times in ((left, right), (right, left)):
        if isinstance(repeated, str | list | tuple) and isinstance(times, int):
            check_length(len(repeated) * times)


@contextmanager
def confined() -> Iterator[None]:
    """Has the operating system cap time and memory, as far as it can, and names what stopped the work."""
    try:
        with _time_cap(), _memory_cap():
            yield
    except RecursionError as error:
        raise Refusal("nests or recurses too deeply") from error
    # Some of CPython's own code reports a failed allocation as a `SystemError`.
    except (MemoryError, SystemError) as error:
        raise CutShort(f"needs more memory than the limit of {MAX_MEMORY_BYTES:,} bytes") from error


def _out_of_time(*_: object) -> None:
    raise CutShort(f"runs longer than the limit of {MAX_CPU_SECONDS} seconds")


@contextmanager
def _time_cap() -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGVTALRM, _out_of_time)
    # It repeats, since Python drops an exception that is raised in a finalizer or a collector's callback.
    signal.setitimer(signal.ITIMER_VIRTUAL, MAX_CPU_SECONDS, _AGAIN_AFTER_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)


@contextmanager
def _memory_cap() -> Iterator[None]:
    soft, hard = resource.getrlimit(resource.RLIMIT_AS)
    # Only Linux tells the size of the address space and enforces a limit on it.
    with suppress(OSError):
        pages = int(os.pread(_memory_statistics(os.getpid()), 64, 0).split()[0])
        cap = pages * os.sysconf("SC_PAGE_SIZE") + MAX_MEMORY_BYTES
        if soft == resource.RLIM_INFINITY or cap < soft:
            resource.setrlimit(resource.RLIMIT_AS, (cap, hard))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, (soft, hard))


@cache
def _memory_statistics(process: int) -> int:
    """Kept open, since opening it takes as long as most templates do."""
    return os.open("/proc/self/statm", os.O_RDONLY)
