"""The garbage collector's settings for an audit, and how much memory it has taken."""

import gc
import resource
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_RARELY = (200_000, 2**30, 2**30)


@contextmanager
def rare_collections() -> Iterator[None]:
    """An audit builds millions of small objects that live to the end, so each is looked at once at most."""
    before = gc.get_threshold()
    gc.set_threshold(*_RARELY)
    try:
        yield
    finally:
        # All count as old now, so that the usual threshold does not have them looked at straight away.
        gc.freeze()
        gc.unfreeze()
        gc.set_threshold(*before)


def collect_everything() -> None:
    """Where much that has lived long is garbage now."""
    gc.unfreeze()
    gc.collect()


def peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def collecting_after(work: Callable[[Item], Result]) -> Callable[[Item], Result]:
    """Syntax trees are cyclic. Collected at once, they are still in the CPU's cache and never grow old."""
    if gc.get_threshold() == _RARELY:
        gc.freeze()

    def collecting(item: Item) -> Result:
        result = work(item)
        # A very large tree has outlived a collection while it was in use.
        gc.collect(1)
        return result

    return collecting
