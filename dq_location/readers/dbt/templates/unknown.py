"""Values that only a warehouse or an absent package could give, and the marks they leave in SQL."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from dq_location.model.query import GAP, Query, relation

# A mark spells out what it stands for, so it survives macros that treat it as any other string.
_MARK = re.compile(r"dq_(ref|hole)_([0-9a-f]*)_", re.IGNORECASE)
_IN_COMMENT = re.compile(r"(?:[^'\n-]|'[^'\n]*'|-(?!-))*+--")
_LOOK_BACK = 300
_OPENING_GAPS = re.compile(rf"\A(\s*{GAP}\b)+(?=\s*(with\b|select\b|--|/\*))", re.IGNORECASE)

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


class Unknown:
    """Anything derived from it is unknown too. Printing it leaves a mark; branching on it is a guess."""

    __slots__ = ("_reason",)

    def __init__(self, reason: str) -> None:
        self._reason = reason

    def __repr__(self) -> str:
        return f"dq_hole_{self._reason.encode(errors='replace').hex()}_"

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return Unknown, (self._reason,)

    def __hash__(self) -> int:
        return 0

    def __iter__(self) -> Iterator["Unknown"]:
        # One item, so that a loop which writes a list of columns still leaves valid SQL.
        guess(self._reason)
        return iter([self])

    def __len__(self) -> int:
        guess(self._reason)
        return 1

    def _false(self, *_: object) -> bool:
        guess(self._reason)
        return False

    def _same(self, *_: Any, **__: Any) -> "Unknown":
        return self

    __bool__ = __eq__ = __lt__ = __le__ = __gt__ = __ge__ = __contains__ = _false
    __call__ = __getitem__ = __neg__ = __sub__ = __rsub__ = __truediv__ = __rtruediv__ = _same
    __floordiv__ = __rfloordiv__ = _same


def reason_of(value: object) -> str | None:
    """Why a value, or some part of it, is unknown."""
    if isinstance(value, Unknown | str | list | dict) and "dq_hole_" in (text := str(value)):
        return next((_spelled(mark) for mark in _MARK.finditer(text) if mark[1] == "hole"), None)
    return None


def relation_mark(dataset: str) -> str:
    return f"dq_ref_{dataset.encode().hex()}_"


def has_marks(text: str) -> bool:
    return _MARK.search(text) is not None


def without_marks(text: str) -> str:
    """For a fragment of SQL, in which a relation has no number."""
    return _MARK.sub(GAP, text)


def to_query(text: str, dialect: str, first: Iterable[str] = (), guessed: Iterable[str] = ()) -> Query:
    """Numbers the relations in rendered SQL, starting with those of `first`, and lists its gaps.

    >>> to_query(f"select {Unknown('no macro')} from {relation_mark('a.b')}", "duckdb")
    Query(text='select dq_gap from dq_relation_0', dialect='duckdb', datasets=('a.b',), gaps=('no macro',))
    """
    numbers = {dataset: number for number, dataset in enumerate(first)}
    gaps = dict.fromkeys(guessed)

    def replace(mark: re.Match[str]) -> str:
        before = text[max(0, mark.start() - _LOOK_BACK) : mark.start()].rpartition("\n")[2]
        after = text[mark.end() : mark.end() + 1]
        if "--" in before and _IN_COMMENT.match(before):
            return ""
        if mark[1].lower() == "hole":
            gaps[_spelled(mark)] = None
            return GAP
        if before.endswith("'") and after == "'":
            return _table(mark)
        name = relation(numbers.setdefault(_spelled(mark), len(numbers)))
        # A real name is quoted, so `join{{ ref('a') }}b` needs no spaces.
        left, right = (" " if side.isalpha() else "" for side in (before[-1:], after))
        return left + name + right

    sql = _MARK.sub(replace, text).strip()
    # A macro called before the statement is there for its effects, and would only spoil the parse.
    return Query(_OPENING_GAPS.sub("", sql).lstrip() if gaps else sql, dialect, tuple(numbers), tuple(gaps))


def _spelled(mark: re.Match[str]) -> str:
    return bytes.fromhex(mark[2][: len(mark[2]) // 2 * 2]).decode(errors="replace")


def _table(mark: re.Match[str]) -> str:
    return re.sub(r"\W", "_", _spelled(mark).rpartition(".")[2])
