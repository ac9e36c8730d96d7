"""Values that only a warehouse or an absent package could give, and the marks they leave in SQL."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from dq_location.cache.entries import storable
from dq_location.model.query import GAP

# A mark spells out what it stands for, so it survives macros that treat it as any other string.
MARK = re.compile(r"dq_(ref|hole)_([0-9a-f]*)_", re.IGNORECASE)

_guesses: ContextVar[list[str]] = ContextVar("guesses")


@contextmanager
def guesses() -> Iterator[list[str]]:
    """Collects the reason for each decision that is made on an unknown value."""
    found: list[str] = []
    token = _guesses.set(found)
    try:
        yield found
    finally:
        _guesses.reset(token)


def guesses_so_far() -> list[str]:
    return _guesses.get([])


def guess(*reasons: str) -> None:
    guesses_so_far().extend(reasons)


def aside(function: Any) -> Callable[..., Any]:
    """For a call that writes no SQL: what is guessed from now until it returns shapes no row."""
    start = len(guesses_so_far())

    def called(*arguments: Any, **keywords: Any) -> Any:
        result = function(*arguments, **keywords)
        if isinstance(result, str) and not result:
            del guesses_so_far()[start:]
        return result

    return called


class Hole(NamedTuple):
    """What the mark of an unknown value spells."""

    reason: str
    # Of the variable or setting whose value it is.
    name: str = ""
    # Where it is the schema or database of a dataset: that dataset, and its table's name.
    dataset: str = ""
    table: str = ""

    @staticmethod
    def read(digits: str) -> "Hole":
        return Hole(*spelled(digits).split("\0")[:4])

    @property
    def mark(self) -> str:
        text = "\0".join(self).rstrip("\0")
        return f"dq_hole_{text.encode(errors='replace').hex()}_"


@storable
class Unknown:
    """Anything derived from it is unknown too. Printing it leaves a mark; branching on it is a guess."""

    __slots__ = ("_hole",)

    def __init__(self, reason: str, name: str = "", dataset: str = "", table: str = "") -> None:
        self._hole = Hole(reason, name, dataset, table)

    def __repr__(self) -> str:
        return self._hole.mark

    def __reduce__(self) -> tuple[type, tuple[str, ...]]:
        return Unknown, tuple(self._hole)

    def __hash__(self) -> int:
        return 0

    def __iter__(self) -> Iterator["Unknown"]:
        # One item, so that a loop which writes a list of columns still leaves valid SQL.
        guess(self._hole.reason)
        return iter([self])

    def __len__(self) -> int:
        guess(self._hole.reason)
        return 1

    def _false(self, *_: object) -> bool:
        guess(self._hole.reason)
        return False

    def _same(self, *_: Any, **__: Any) -> "Unknown":
        return Unknown(*self._hole)

    __bool__ = __eq__ = __lt__ = __le__ = __gt__ = __ge__ = __contains__ = _false
    __call__ = __getitem__ = __neg__ = __sub__ = __rsub__ = __truediv__ = __rtruediv__ = _same
    __floordiv__ = __rfloordiv__ = _same


@storable
class Withheld(Unknown):
    """A text that may be a secret. Comparing it gives the true answer; to any other use it is unknown."""

    __slots__ = ("_text",)

    def __init__(self, reason: str, name: str, text: str) -> None:
        super().__init__(reason, name)
        self._text = text

    def __reduce__(self) -> tuple[type, tuple[str, ...]]:
        return Withheld, (self._hole.reason, self._hole.name, self._text)

    def __eq__(self, other: object) -> bool:  # type: ignore[override]
        return self._text == other

    def __bool__(self) -> bool:  # type: ignore[override]
        return True

    def __hash__(self) -> int:
        return hash(self._text)


def reason_of(value: object) -> str | None:
    """Why a value, or some part of it, is unknown."""
    if isinstance(value, Unknown | str | list | dict) and "dq_hole_" in (text := str(value)):
        return next((Hole.read(mark[2]).reason for mark in MARK.finditer(text) if mark[1] == "hole"), None)
    return None


def holder_of(schema: object) -> tuple[str, str]:
    """The dataset that a schema was taken from, and the name of its table."""
    return (schema._hole.dataset, schema._hole.table) if isinstance(schema, Unknown) else ("", "")


def relation_mark(dataset: str) -> str:
    return f"dq_ref_{dataset.encode().hex()}_"


def has_marks(text: str) -> bool:
    return MARK.search(text) is not None


def without_marks(text: str) -> str:
    """For a fragment of SQL, in which a relation has no number."""
    return MARK.sub(GAP, text)


def spelled(digits: str) -> str:
    return bytes.fromhex(digits[: len(digits) // 2 * 2]).decode(errors="replace")
