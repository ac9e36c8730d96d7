"""The garbage collector's settings for an audit, and how much memory it has taken."""

import gc
import resource
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_NEVER = 2**30


@contextmanager
def rare_collections() -> Iterator[None]:
    """An audit builds millions of small objects that live to the end, so each is looked at once at most.

    A command that audits again and again calls `gc.collect` in between.
    """
    before = gc.get_threshold()
    gc.set_threshold(200_000, _NEVER, _NEVER)
    try:
        yield
    finally:
        _age_everything()
        gc.set_threshold(*before)


def peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def collecting_after(work: Callable[[Item], Result]) -> Callable[[Item], Result]:
    """Syntax trees are cyclic. Collected at once, they are still in the CPU's cache and never grow old.

    Only what is made from now on is looked at.
    """
    _age_everything()

    def collecting(item: Item) -> Result:
        result = work(item)
        # A very large tree has outlived a collection while it was in use.
        gc.collect(1)
        return result

    return collecting


def _age_everything() -> None:
    """Moves all objects to the oldest generation, without the time that a collection would take."""
    gc.freeze()
    gc.unfreeze()
