"""Writes a patch to disk: every file, or none."""

import os
import shutil
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from uuid import uuid4


class NotWritten(Exception):
    """The repository is as it was."""


def write_all(root: Path, before: Mapping[str, str | None], after: Mapping[str, str]) -> None:
    """`before` holds what each file was when it was read, or None if it was not there.

    New contents are staged beside their files and renamed over them, so that even a killed process leaves
    each file whole. After any lesser failure or an interrupt, the files already replaced are put back.
    """
    targets = {path: _target(root, path) for path in after}
    written = {target: path for path, target in targets.items()}
    for path, target in targets.items():
        if after[path] != after[other := written[target]]:
            raise NotWritten(f"{path} and {other} are one file and need different edits; nothing was written")
    try:
        with ExitStack() as undo:
            staged = {path: _staged(target, after[path], undo) for path, target in targets.items()}
            for path, target in targets.items():
                if (target.read_bytes() if target.exists() else None) != _encoded(before[path]):
                    raise NotWritten(f"{path} is not as it was when it was read; nothing was written")
            for path, target in targets.items():
                undo.callback(_restore, target, before[path])
                staged[path].replace(target)
            undo.pop_all()
    except OSError as error:
        raise NotWritten(f"{error}; nothing was written") from error


def _encoded(text: str | None) -> bytes | None:
    return None if text is None else text.encode()


def _target(root: Path, path: str) -> Path:
    """A link stays a link, and the file behind it changes."""
    target = (root / path).resolve()
    if not target.is_relative_to(root.resolve()):
        raise NotWritten(f"{path} is outside {root}; nothing was written")
    if target.exists() and not os.access(target, os.W_OK):
        raise NotWritten(f"{path} is read-only; nothing was written")
    return target


def _staged(target: Path, text: str, undo: ExitStack) -> Path:
    for folder in reversed([folder for folder in target.parents if not folder.exists()]):
        folder.mkdir()
        undo.callback(folder.rmdir)
    # No framework loads a file with this ending, should one be left behind.
    staged = target.with_name(f".{uuid4().hex}.dq-scan-tmp")
    undo.callback(staged.unlink, missing_ok=True)
    with staged.open("xb") as file:
        file.write(text.encode())
        file.flush()
        os.fsync(file.fileno())
    with suppress(FileNotFoundError):
        shutil.copymode(target, staged)
    return staged


def _restore(target: Path, text: str | None) -> None:
    if text is None:
        target.unlink(missing_ok=True)
    elif target.read_bytes() != text.encode():
        with ExitStack() as cleanup:
            _staged(target, text, cleanup).replace(target)
