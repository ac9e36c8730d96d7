"""Spreads work over the machine's cores.

Workers are forked, so closures and large inputs are never pickled; only results are. Whatever a worker
fails to deliver is done again by its parent, which is also where an error is then raised.
"""

import gc
import io
import mmap
import multiprocessing
import os
import pickle
import signal
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from dq_location.cache import save
from dq_location.machine import note, watching
from dq_location.memory import collecting_after

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_CORES = 8
ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

# Whether other processes have the other cores.
_sharing = False


def cores() -> int:
    """How many cores this process may use."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return 1 if _sharing else min(allowed or 1, MAX_CORES)


def spread(
    work: Callable[[Item], Result], items: Sequence[Item], *, per_worker: int
) -> Generator[Result, None, None]:
    """`map(work, items)`, in order, on one core for every `per_worker` items."""
    with under_way(work, items, per_worker=per_worker) as results:
        yield from results


@contextmanager
def under_way(
    work: Callable[[Item], Result], items: Sequence[Item], *, per_worker: int
) -> Iterator[Iterator[Result]]:
    """As `spread`, but the workers start at once, from the back.

    This process starts from the front when the results are asked for, and goes on until they meet.
    """
    sharing, work = min(cores(), len(items) // per_worker), collecting_after(work)
    if sharing < 2:
        yield map(work, items)
        return
    # It needs no lock: if two processes take the same item, that is only done twice.
    taken = mmap.mmap(-1, len(items))

    def from_the_back() -> Iterator[tuple[int, Result]]:
        for at in reversed(range(len(items))):
            if not taken[at]:
                taken[at] = True
                yield at, work(items[at])

    def from_the_front() -> Iterator[Result]:
        delivered = cache(lambda: dict(pair for results in workers for pair in results()))
        for at, item in enumerate(items):
            theirs, taken[at] = taken[at], True
            yield delivered()[at] if theirs and at in delivered() else work(item)

    with taken, ExitStack() as stack:
        workers = [stack.enter_context(_forked(from_the_back)) for _ in range(sharing - 1)]
        yield from_the_front()


def threaded(
    work: Callable[[Item], Result], items: Sequence[Item], effort: Callable[[Item], int] = lambda _: 0
) -> list[Result]:
    """`map(work, items)` for work that is mostly DuckDB's, which lets other threads run."""
    count = min(cores(), len(items))
    if count < 2:
        return list(map(work, items))
    # With the longest first, no core is left to wait for another.
    order = sorted(range(len(items)), key=lambda at: -effort(items[at]))
    # The threads end before the next fork.
    pool = ThreadPoolExecutor(count)
    try:
        started = {at: pool.submit(work, items[at]) for at in order}
        wait(started.values(), return_when=FIRST_EXCEPTION)
        return [started[at].result() for at in range(len(items))]
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def meanwhile(work: Callable[[], Result], *, worth_a_fork: bool) -> Iterator[Callable[[], Result]]:
    """Starts the work on another core, and gives a function that waits for its result."""
    if not worth_a_fork or cores() < 2:
        yield cache(work)
        return
    with _forked(lambda: [work()]) as results:
        yield cache(lambda: (results() or [work()])[0])


class _MemberLost(Exception):
    """A member of a team has died or raised an error."""


class Team:
    """As one of its members sees it. All run the same code, each on its own share of the work."""

    def __init__(self, member: int = 0, size: int = 1, links: Sequence[Connection] = ()) -> None:
        self.member, self.size, self._links = member, size, links

    def gather(self, value: Item) -> list[Item]:
        """Every member's value, once all have come to the same call."""
        try:
            if self.member:
                self._links[0].send(value)
                return list(self._links[0].recv())
            values = [value, *(link.recv() for link in self._links)]
            for link in self._links:
                link.send(values)
            return values
        except (EOFError, OSError) as error:
            raise _MemberLost from error


def as_a_team(work: Callable[[Team], Result], size: int) -> list[Result]:
    """Each member's result, for work that is done in steps and must agree on the next."""
    global _sharing
    if (size := min(size, cores())) > 1:
        with suppress(_MemberLost), ExitStack() as stack:
            links, workers = [], []
            for member in range(1, size):
                ours, theirs = multiprocessing.Pipe()
                links.append(stack.enter_context(ours))
                with theirs:
                    workers.append(
                        stack.enter_context(_forked(partial(map, work, [Team(member, size, [theirs])])))
                    )
            _sharing = True
            try:
                own = work(Team(0, size, links))
            finally:
                _sharing = False
            if len(results := [own, *(it for delivered in workers for it in delivered())]) == size:
                return results
    return [work(Team())]


@contextmanager
def _forked(produce: Callable[[], Iterable[Any]]) -> Iterator[Callable[[], list[Any]]]:
    """Gives a function that waits for the worker's results."""
    inbox, outbox = multiprocessing.Pipe(duplex=False)

    def send() -> None:
        _become_worker()
        # Each result is pickled at once, so that the parent does not have to wait for that.
        pickler = pickle.Pickler(pickled := io.BytesIO())
        with suppress(Exception), watching() as faults:
            for result in produce():
                pickler.dump((result, tuple(faults)))
            save()
            outbox.send_bytes(pickled.getbuffer())

    def receive() -> list[Any]:
        results = []
        # The worker's death ends the pipe, and its last result ends the pickles.
        with suppress(EOFError, OSError):
            unpickler = pickle.Unpickler(io.BytesIO(inbox.recv_bytes()))
            while True:
                result, faults = unpickler.load()
                results.append(result)
                note(*faults)
        return results

    worker = multiprocessing.get_context("fork").Process(target=send)
    save()
    with inbox, ExitStack() as stack:
        with outbox, _endings_held_back():
            worker.start()
            stack.callback(worker.join)
            stack.callback(worker.kill)
        yield receive


@contextmanager
def _endings_held_back() -> Iterator[None]:
    """A signal that arrived during a fork would be lost in Python's fork hooks."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, ENDINGS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _become_worker() -> None:
    """A worker forks no further, ends quietly on a signal, and does not outlive a parent that is killed."""
    global _sharing
    _sharing = True
    # A collection writes to each object that it looks at, which would copy the parent's pages.
    gc.freeze()

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    for number in ENDINGS:
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, ENDINGS)
    threading.Thread(target=watch, daemon=True).start()
