"""Cuts SQLMesh's files into statements, properties and arguments, each of which knows its line.

sqlglot parses `MODEL (...)` and `@macros` only once SQLMesh has patched it, so this works on the text.
"""

import re

from msgspec import Struct

from dq_location.model.span import Span
from dq_location.sql.text import literal

_COMMENT = r"--[^\n]*|/\*.*?(?:\*/|\Z)|\{#.*?(?:#\}|\Z)"
_JINJA = r"\{\{.*?(?:\}\}|\Z)|\{%.*?(?:%\}|\Z)"
_STANDARD = r"""'[^']*'?|"[^"]*"?|`[^`]*`?|\$\$.*?(?:\$\$|\Z)"""
_BACKSLASHED = r"""'(?:[^'\\]|\\.)*'?|"(?:[^"\\]|\\.)*"?|`[^`]*`?|\$\$.*?(?:\$\$|\Z)"""
_OPAQUE = {
    escapes: re.compile(rf"({_COMMENT})|{_JINJA}|{strings}", re.DOTALL)
    for escapes, strings in ((False, _STANDARD), (True, _BACKSLASHED))
}
_BACKSLASH_DIALECTS = {"bigquery", "clickhouse", "databricks", "mysql", "redshift", "snowflake", "spark"}
_PUNCTUATION = re.compile(r"[()\[\]{},;]")
_WORD = re.compile(r"@?\w*")
# `sqlmesh format` quotes an argument that is named like a keyword: `"column" := status`.
_QUOTED_KEY = re.compile(r"""("\w+"|`\w+`)(?=\s*:?=)""")
_ASSIGNMENT = re.compile(r"\s*(?::=|=)?")


class Piece(Struct, frozen=True):
    """Text without comments. In `mask` its strings and Jinja are blotted out, so punctuation is real."""

    text: str
    mask: str
    span: Span

    def __bool__(self) -> bool:
        return bool(self.text)

    def cut(self, start: int, end: int | None = None) -> "Piece":
        text = self.text[start:end]
        start += len(text) - len(text.lstrip())
        text = text.strip()
        span = Span(self.span.file, self.span.line + self.text.count("\n", 0, start))
        return Piece(text, self.mask[start : start + len(text)], span)

    def split(self, separator: str) -> list["Piece"]:
        """The parts between separators that are outside every bracket."""
        parts, depth, start = [], 0, 0
        for mark in _PUNCTUATION.finditer(self.mask):
            depth += (mark[0] in "([{") - (mark[0] in ")]}")
            if mark[0] == separator and depth <= 0:
                parts.append(self.cut(start, mark.start()))
                start = mark.end()
        return [part for part in (*parts, self.cut(start)) if part]

    def closing(self, opening: int) -> int | None:
        """Where the bracket at `opening` closes."""
        depth = 0
        for mark in _PUNCTUATION.finditer(self.mask, opening):
            depth += (mark[0] in "([{") - (mark[0] in ")]}")
            if depth == 0:
                return mark.start()
        return None

    @property
    def bracketed(self) -> bool:
        return self.mask.startswith(("(", "[")) and self.closing(0) == len(self.mask) - 1

    def items(self) -> list["Piece"]:
        """The members of `(a, b)` or `[a, b]`; anything else is its own only member."""
        listed = self.cut(len("array")) if self.word == "array" else self
        return listed.cut(1, -1).split(",") if listed.bracketed else [self] * bool(self)

    @property
    def word(self) -> str:
        return self._first.strip('"`').lower()

    @property
    def _first(self) -> str:
        found = _QUOTED_KEY.match(self.text) or _WORD.match(self.mask)
        return found[0] if found else ""

    @property
    def rest(self) -> "Piece":
        """What follows the first word, and any `:=` or `=` after it."""
        found = _ASSIGNMENT.match(self.mask, len(self._first))
        return self.cut(found.end() if found else 0)

    def properties(self) -> dict[str, "Piece"]:
        """The entries of `NAME (key value, key := value)`."""
        return {item.word: item.rest for item in self.rest.items()}

    @property
    def value(self) -> str:
        """A name or a string without its quotes."""
        return self.text.strip("'\"`")

    @property
    def is_true(self) -> bool:
        return self.value.lower() in ("true", "1", "yes")

    def names(self) -> tuple[str, ...]:
        return tuple(item.value.lower() for item in self.items())


def piece(text: str, span: Span, dialect: str = "") -> Piece:
    """
    >>> header = piece("MODEL (name a.b, -- it's\\n  grain (x, y))", Span("m.sql")).properties()
    >>> header["name"].text, header["grain"].names(), header["grain"].span.line
    ('a.b', ('x', 'y'), 2)
    """
    opaque = _OPAQUE[dialect in _BACKSLASH_DIALECTS]
    plain = opaque.sub(lambda found: re.sub(r"[^\n]", " ", found[0]) if found[1] else found[0], text)
    return Piece(plain, opaque.sub(lambda found: "'" * len(found[0]), plain), span).cut(0)


def sql_value(value: object) -> str:
    if isinstance(value, list):
        return f"({', '.join(map(sql_value, value))})"
    return str(value) if isinstance(value, int | float) else literal(None if value is None else str(value))
