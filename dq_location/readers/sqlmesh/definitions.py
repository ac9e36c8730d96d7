"""`MODEL` and `AUDIT` blocks, with the statements that belong to each."""

import re
from collections.abc import Iterator, Mapping

from msgspec import Struct

from dq_location.model.span import Span
from dq_location.model.values import replace
from dq_location.readers.sqlmesh.syntax import Piece, piece
from dq_location.readers.tree import Unreadable

_QUERY_WORDS = ("select", "with", "from", "values")
_LEADING_COMMENT = re.compile(r"\s*(?:/\*(.*?)\*/|((?:--[^\n]*\n\s*)+))", re.DOTALL)


class Definition(Struct, frozen=True):
    is_audit: bool
    span: Span
    properties: Mapping[str, Piece]
    # The `@DEF` statements in force.
    macros: tuple[Piece, ...] = ()
    query: Piece | None = None
    # The query is Jinja.
    templated: bool = False
    comment: str = ""
    # A blueprint's variables, as SQL text.
    variables: Mapping[str, str] = {}

    @property
    def name(self) -> str:
        return re.sub(r"""["'`]""", "", self.properties["name"].text)

    @property
    def reads_this_model(self) -> bool:
        return self.query is not None and "this_model" in self.query.text.lower()

    def flag(self, key: str, *, default: bool) -> bool:
        return self.properties[key].is_true if key in self.properties else default


def definitions(text: str, path: str, dialect: str) -> list[Definition]:
    """The blocks of one file. Raises `Unreadable`."""
    found: list[Definition] = []
    # The statement after an inline audit's query belongs to the model again.
    current = 0
    for statement, templated in _statements(piece(text, Span(path), dialect)):
        if statement.word in ("model", "audit") and statement.rest.mask.startswith("("):
            if not statement.rest.bracketed:
                reason = f"{statement.word.upper()} ( is not closed by a bracket and a semicolon"
                raise Unreadable(statement.span, reason)
            found.append(Definition(statement.word == "audit", statement.span, statement.properties()))
            current = len(found) - 1
        elif not found:
            continue
        elif statement.word == "@def":
            found[current] = replace(found[current], macros=(*found[current].macros, statement))
        elif templated or statement.word in _QUERY_WORDS or statement.mask.startswith(("(", "@")):
            # A macro call before or after the query is a statement of its own.
            if found[current].query is None or not statement.mask.startswith("@"):
                found[current] = replace(found[current], query=statement, templated=templated)
            if not statement.mask.startswith("@") and not found[0].is_audit:
                current = 0
    if found and (comment := _LEADING_COMMENT.match(text)):
        found[0] = replace(found[0], comment=" ".join((comment[1] or comment[2]).replace("--", "").split()))
    return found


def _statements(source: Piece) -> Iterator[tuple[Piece, bool]]:
    """Each statement, and whether it is a Jinja query. Jinja statements do not bear on what is audited."""
    position = 0
    blocks = re.compile(r"jinja_(query|statement)_begin\s*;(.*?)(?:jinja_end|\Z)", re.IGNORECASE | re.DOTALL)
    for block in blocks.finditer(source.mask):
        yield from ((plain, False) for plain in source.cut(position, block.start()).split(";"))
        if block[1].lower() == "query":
            yield source.cut(*block.span(2)), True
        position = block.end()
    yield from ((plain, False) for plain in source.cut(position).split(";"))
