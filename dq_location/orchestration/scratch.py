"""Scratch folders that do not outlast their run, even one that is killed."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PREFIX = "dq-scan-run-"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A folder is in use for as long as it is locked, and the kernel unlocks it when its process dies."""
    for abandoned in Path(tempfile.gettempdir()).glob(f"{PREFIX}*"):
        with suppress(OSError), _locked(abandoned):
            shutil.rmtree(abandoned)
    # It takes the name that others sweep only once it is locked.
    new = Path(tempfile.mkdtemp(prefix="dq-scan-new-"))
    with _locked(new):
        folder = new.rename(new.with_name(PREFIX + new.name.rpartition("-")[2]))
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
