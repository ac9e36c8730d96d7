"""Keeps results between commands, each under a digest of all that it was computed from.

Nothing is ever invalidated: other inputs, or another version of the code, give another digest. Outside
`opened`, nothing is read or kept.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from dq_location.cache.entries import Damaged, Entry
from dq_location.cache.store import Store
from dq_location.machine import watching

Result = TypeVar("Result")

_store: Store | None = None


@contextmanager
def opened(folder: Path | None) -> Iterator[None]:
    global _store
    outer, _store = _store, Store(folder) if folder else None
    try:
        yield
    finally:
        save()
        _store = outer


def is_open() -> bool:
    """For inputs that take a while to gather."""
    return _store is not None


def save() -> None:
    """Writes what is new, and lets go of the file. A process does so before it forks, and before it ends."""
    if _store:
        _store.save()
        _store.close()


def remembered(
    inputs: tuple[Any, ...], compute: Callable[[], Result], keep: Callable[[Result], bool] | None = None
) -> Result:
    """`inputs` name the computation, and hold all that its result depends on.

    A result is not kept if it met a fault of the machine. Threads cannot tell whose fault one was, so work
    that runs in them says itself what to `keep`.
    """
    if (store := _store) is None:
        return compute()
    entry = Entry(inputs)
    result: Result
    if sealed := store.get(entry.name):
        try:
            result = entry.unsealed(sealed)
            return result
        except Damaged:
            pass
    if keep:
        lasting = keep(result := compute())
    else:
        with watching() as faults:
            result = compute()
        lasting = not faults
    if lasting and (sealed := entry.sealed(result)):
        store.put(entry.name, sealed)
    return result
