"""The files that writers read, and their lines."""

from collections.abc import Sequence
from typing import Protocol

from msgspec import Struct


class Files(Protocol):
    """The repository's files, by path from its root."""

    def __contains__(self, path: str) -> bool: ...

    def under(self, folder: str) -> Sequence[str]: ...

    def text(self, path: str) -> str:
        """Without a byte-order mark, and with "\\n" ending each line. Writers count offsets in this."""

    def verbatim(self, path: str) -> str: ...


class Declined(Exception):
    """Why no safe edit can be written."""


class Line(Struct, frozen=True):
    """One line of a text, without its ending."""

    start: int
    text: str

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def indent(self) -> str:
        return self.text[: len(self.text) - len(self.text.lstrip())]

    def opens_at(self, offset: int) -> bool:
        """Whether only its indentation stands before the offset."""
        return self.start + len(self.indent) == offset


def line_at(text: str, offset: int) -> Line:
    start, end = text.rfind("\n", 0, offset) + 1, text.find("\n", offset)
    return Line(start, text[start:end] if end >= 0 else text[start:])


def separator_after(text: str, last: int) -> str:
    """A list's new member goes on a line of its own if the last one, which starts at `last`, has one."""
    line = line_at(text, last)
    return f",\n{line.indent}" if line.opens_at(last) else ", "


def line_numbered(text: str, number: int) -> Line:
    """
    >>> line_numbered("a\\n  b\\nc", 2)
    Line(start=2, text='  b')
    """
    return line_at(text, sum(len(line) + 1 for line in text.split("\n", number)[: number - 1]))
