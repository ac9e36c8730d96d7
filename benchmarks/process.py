"""Measures one command as a whole process, with all that it starts."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_SAMPLE_SECONDS = 0.5
_MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024


class Failed(Exception):
    """The command did not do its work, so its time says nothing."""


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.wall:.2f} s, {self.cpu:.2f} CPU s, {self.megabytes:,.0f} MB"


def total(costs: Sequence[Cost]) -> Cost:
    """Of commands that run one after another."""
    return Cost(sum(c.wall for c in costs), sum(c.cpu for c in costs), max(c.megabytes for c in costs))


def measure(
    command: Sequence[str | Path],
    folder: Path,
    *,
    environment: Mapping[str, str] | None = None,
    success: Container[int] = (0,),
) -> Cost:
    """Raises `Failed` with the end of the output, if the exit code is not one of `success`."""
    ended, samples = threading.Event(), [0]

    def sample() -> None:
        while not ended.wait(_SAMPLE_SECONDS):
            samples.append(sum(_resident_bytes(process.pid)))

    with tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        process = subprocess.Popen(
            command, cwd=folder, env={**os.environ, **(environment or {})}, stdout=output, stderr=output
        )
        threading.Thread(target=sample, daemon=True).start()
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - started
        ended.set()
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode not in success:
            output.seek(0)
            raise Failed(f"exit code {process.returncode}: {output.read().decode(errors='replace')[-400:]}")
    # The kernel knows the peak of the largest process only, so their sum is sampled.
    peak = max(*samples, usage.ru_maxrss * _MAXRSS_BYTES)
    return Cost(wall, usage.ru_utime + usage.ru_stime, peak / 1e6)


def _resident_bytes(process: int) -> Iterator[int]:
    """Of a process and each descendant, with the pages that they share divided among them. Linux only."""
    with suppress(OSError, IndexError):
        # Children first: one that is forked after its parent was read would have their pages counted twice.
        tasks = Path(f"/proc/{process}/task").glob("*/children")
        children = [int(child) for task in tasks for child in task.read_text().split()]
        yield int(Path(f"/proc/{process}/smaps_rollup").read_text().split("Pss:")[1].split()[0]) * 1024
        for child in children:
            yield from _resident_bytes(child)
