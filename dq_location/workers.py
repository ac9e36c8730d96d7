"""Spreads work over the machine's cores."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_CORES = 8
# Small enough that all cores finish together, and large enough that handing them out costs little.
_BATCHES_PER_CORE = 24
_ENDINGS = (signal.SIGINT, signal.SIGTERM)

# Forked workers inherit the task, so closures and large inputs are never pickled; only results are.
_task: Callable[[Any], Any] | None = None


def cores() -> int:
    """How many cores this process may use."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(allowed or 1, MAX_CORES)


def spread(
    work: Callable[[Item], Result], items: Sequence[Item], *, per_worker: int
) -> Generator[Result, None, None]:
    """`map(work, items)`, in order, on one core for every `per_worker` items.

    Forked workers start at the back and this process at the front, so its share is never pickled.
    """
    sharing = min(cores(), len(items) // per_worker)
    if sharing < 2 or _task is not None:
        yield from map(work, items)
        return
    size = max(1, len(items) // (sharing * _BATCHES_PER_CORE))
    batches = [slice(start, start + size) for start in range(0, len(items), size)]
    with _forked(sharing - 1, lambda batch: list(map(work, items[batch]))) as pool:
        offered = [pool.submit(_do, batch) for batch in reversed(batches)]
        for batch in batches:
            offer = offered.pop()
            yield from map(work, items[batch]) if offer.cancel() else offer.result()


@contextmanager
def _forked(workers: int, task: Callable[[Any], Any]) -> Iterator[ProcessPoolExecutor]:
    global _task
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _follow_parent)
    _task = task
    try:
        # The first task forks, and a signal that arrives meanwhile would be lost in Python's fork hooks.
        before = signal.pthread_sigmask(signal.SIG_BLOCK, _ENDINGS)
        try:
            pool.submit(int)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)
        yield pool
    finally:
        _task = None
        pool.shutdown(cancel_futures=True)


def _follow_parent() -> None:
    """A worker ends quietly on Ctrl-C, and does not outlive a parent that is killed."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    for number in _ENDINGS:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _ENDINGS)
    threading.Thread(target=watch, daemon=True).start()


def _do(argument: Any) -> Any:
    assert _task is not None
    return _task(argument)
