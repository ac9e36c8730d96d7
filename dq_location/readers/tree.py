"""The audited files. Every reader goes through here, so nothing outside the root is ever opened."""

import codecs
import hashlib
import os
import posixpath
import re
from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TypeVar, cast

from pathspec import GitIgnoreSpec

from dq_location.model.repository import Problem
from dq_location.model.span import Span
from dq_location.model.values import replace
from dq_location.readers.gaps import Gap, is_submodule

MAX_FILE_BYTES = 20_000_000
_NEVER_SOURCE = frozenset(
    {".git", ".tox", ".nox", ".terraform", ".mypy_cache", "__pycache__", "node_modules", "site-packages"}
)
_INSTALLED_PACKAGES = frozenset({"dbt_packages", "dbt_modules", "dbt_internal_packages"})
_Key = TypeVar("_Key", bound=Hashable)
_Result = TypeVar("_Result")


class Unreadable(Exception):
    """A file that its framework would reject, or that passes one of our limits."""

    def __init__(self, span: Span, message: str) -> None:
        super().__init__(span, message)
        self.problem = Problem(span, message, blocks=True)


@dataclass(frozen=True)
class Tree:
    """Paths are relative to the root, with forward slashes; the root itself is "."."""

    root: Path
    exclude: tuple[str, ...] = ()
    # Contents that take the place of what is on disk, so that a patch can be tried without writing it.
    overlay: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def files(self) -> Sequence[str]:
        """The repository's own files, sorted: no dependencies, build output or virtual environments."""
        own = (path for path in self._everything if _INSTALLED_PACKAGES.isdisjoint(path.split("/")))
        return [path for path in own if self._readable[path]]

    def under(self, folder: str) -> Sequence[str]:
        """The files below a folder, sorted, with installed dbt packages and links that cannot be followed."""
        if folder == ".":
            return self._everything
        # "0" is the character after "/".
        start, end = (bisect_left(self._everything, folder + mark) for mark in "/0")
        return self._everything[start:end]

    def matching(self, pattern: re.Pattern[str]) -> Sequence[str]:
        """The own files in whose path the pattern is found."""
        return self.once(_matching, pattern)

    def once(self, read: Callable[["Tree", _Key], _Result], key: _Key) -> _Result:
        """For a search of the whole tree that many jobs or tests ask for."""
        if (read, key) not in self._answers:
            self._answers[read, key] = read(self, key)
        return cast(_Result, self._answers[read, key])

    @cached_property
    def gaps(self) -> Mapping[str, Gap]:
        """The folders whose files are out of sight, sorted."""
        return dict(sorted((join(".", path), it) for path, it in self._found.items() if isinstance(it, Gap)))

    def missing_from(self, folders: Iterable[str], *, blocks: bool = True) -> list[Problem]:
        """For a reader that needs every file of these folders."""
        starts = ["" if it == "." else f"{it}/" for it in folders]
        return [
            Problem(Span(path), gap.value, blocks)
            for path, gap in self.gaps.items()
            if any(f"{path}/".startswith(it) or it.startswith(f"{path}/") for it in starts)
        ]

    def __contains__(self, path: str) -> bool:
        return path in self._readable

    def text(self, path: str) -> str:
        """A file's text without its byte-order mark, and with "\\n" ending each line."""
        return self.verbatim(path).removeprefix("\ufeff").replace("\r\n", "\n")

    def verbatim(self, path: str) -> str:
        if path in self.overlay:
            return self.overlay[path]
        content = self.head(path, MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise Unreadable(Span(path), f"the file is larger than the limit of {MAX_FILE_BYTES:,} bytes")
        return decoded(content, path)

    def head(self, path: str, size: int) -> bytes:
        if path not in self:
            raise Unreadable(Span(path), "no such file in the repository")
        if not self._readable[path]:
            raise Unreadable(Span(path), "the link loops, leads nowhere or leaves the repository")
        try:
            with (self.root / path).open("rb") as file:
                return file.read(min(size, os.fstat(file.fileno()).st_size))
        except OSError as error:
            raise Unreadable(Span(path), f"the file cannot be read: {error.strerror}") from error

    def digest(self, path: str) -> bytes:
        """Differs whenever what is read from the file does."""
        try:
            content = (
                ascii(self.overlay[path]).encode()
                if path in self.overlay
                else self.head(path, MAX_FILE_BYTES + 1)
            )
        except Unreadable as error:
            return error.problem.message.encode()
        return hashlib.sha256(content).digest() + bytes([path in self.overlay])

    def patched(self, contents: Mapping[str, str]) -> "Tree":
        return replace(self, overlay={**self.overlay, **contents})

    @cached_property
    def _answers(self) -> dict[Hashable, object]:
        return {}

    @cached_property
    def _everything(self) -> list[str]:
        return sorted(self._readable)

    @cached_property
    def _readable(self) -> dict[str, bool]:
        """A link that cannot be followed is listed too, so that a reader that needs it is told why."""
        return {path: it for path, it in self._found.items() if isinstance(it, bool)}

    @cached_property
    def _found(self) -> dict[str, bool | Gap]:
        root = self.root.resolve()
        found = dict(_walk(root, str(root), "", linked=False)) | dict.fromkeys(self.overlay, True)
        excluded = set(GitIgnoreSpec.from_lines(self.exclude).match_files(found)) if self.exclude else ()
        return {path: it for path, it in found.items() if path not in excluded}


def decoded(content: bytes, path: str, *, whole: bool = True) -> str:
    """Content that is not `whole` may end in the middle of a character. Raises `Unreadable`."""
    try:
        return codecs.getincrementaldecoder("utf-8")().decode(content, final=whole)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise Unreadable(Span(path, line), "the file is not UTF-8; save it as UTF-8") from error


def join(folder: str, path: str) -> str:
    """A path as the tree spells it.

    >>> join("warehouse", "../common/macros/"), join(".", "models"), join("a", "..")
    ('common/macros', 'models', '.')
    """
    return posixpath.normpath(posixpath.join(folder, path))


def folder_of(path: str) -> str:
    return posixpath.dirname(path) or "."


def _matching(tree: Tree, pattern: re.Pattern[str]) -> list[str]:
    return list(filter(pattern.search, tree.files))


def _walk(root: Path, folder: str, prefix: str, *, linked: bool) -> Iterator[tuple[str, bool | Gap]]:
    """Each file with whether it can be read. A folder that is out of sight ends in a slash."""
    try:
        entries = list(os.scandir(folder))
    except OSError:
        yield prefix, Gap.FORBIDDEN
        return
    names = {entry.name for entry in entries}
    if prefix and not names.isdisjoint(("pyvenv.cfg", "conda-meta")):
        return
    if prefix and names <= {".git"} and is_submodule(Path(folder).resolve()):
        yield prefix, Gap.SUBMODULE
    for entry in entries:
        if entry.name in _NEVER_SOURCE or (entry.name == "target" and "dbt_project.yml" in names):
            continue
        path = prefix + entry.name
        if entry.is_symlink():
            target = Path(os.path.realpath(entry.path))
            if gap := _unfollowed(root, Path(folder), target, linked=linked):
                if gap in (Gap.BROKEN, Gap.OUTSIDE):
                    yield path, False
                if _is(target.is_dir) or (gap is Gap.BROKEN and "." not in entry.name):
                    yield f"{path}/", gap
                continue
        if entry.is_dir():
            yield from _walk(root, entry.path, f"{path}/", linked=linked or entry.is_symlink())
        elif entry.is_file():
            yield path, True


def _unfollowed(root: Path, folder: Path, target: Path, *, linked: bool) -> Gap | None:
    if not _is(target.exists):
        return Gap.BROKEN
    if not target.is_relative_to(root):
        return Gap.OUTSIDE
    if folder.resolve().is_relative_to(target):
        return Gap.LOOP
    # One link per path: links to folders of links would multiply without end.
    return Gap.NESTED if linked and target.is_dir() else None


def _is(question: Callable[[], bool]) -> bool:
    """A link may lead into a folder that we may not enter."""
    with suppress(OSError):
        return question()
    return False
