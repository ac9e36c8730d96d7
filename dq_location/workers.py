"""Spreads work over the machine's cores."""

import multiprocessing
import os
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_WORKERS = 8

# Forked workers inherit the task, so closures and large inputs are never pickled; only results are.
_task: tuple[Callable[[Any], Any], Sequence[Any]] | None = None


def spread(
    work: Callable[[Item], Result], items: Sequence[Item], *, per_worker: int
) -> Generator[Result, None, None]:
    """`map(work, items)`, in order, forking one worker for every `per_worker` items up to the core count."""
    workers = min(os.cpu_count() or 1, MAX_WORKERS, len(items) // per_worker)
    if workers < 2 or _task is not None:
        yield from map(work, items)
        return
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _adopt, (work, items))
    try:
        yield from pool.map(_do, range(len(items)), chunksize=max(1, len(items) // (workers * 16)))
    finally:
        pool.shutdown(cancel_futures=True)


def _adopt(work: Callable[[Any], Any], items: Sequence[Any]) -> None:
    global _task
    _task = (work, items)


def _do(index: int) -> Any:
    assert _task is not None
    work, items = _task
    return work(items[index])
