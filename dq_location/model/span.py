"""Places in the audited repository, and values that remember where they were set."""

from typing import Generic, TypeVar

from msgspec import Struct

T_co = TypeVar("T_co", covariant=True)


class Span(Struct, frozen=True, order=True):
    """A line of a file. The path is relative to the audited root, with forward slashes."""

    file: str
    line: int = 1

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class Location(Struct, frozen=True, order=True):
    """A span, with what the reader should notice there."""

    span: Span
    note: str = ""


class Setting(Struct, Generic[T_co], frozen=True):
    """An effective value and the line that decided it; no origin means the framework's default."""

    value: T_co
    origin: Span | None = None
    # Where a YAML alias brought the origin into use.
    alias: Span | None = None
    # False when the value hangs on something only known at run time, so `value` is a best guess.
    known: bool = True
    # Why the value is not what the line appears to say, such as "error_after has no period".
    note: str = ""
    # The line was meant to give another value, and the framework ignores it.
    malformed: bool = False
