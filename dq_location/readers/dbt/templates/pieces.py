"""Renders a template tag by tag, so that what models have in common is compiled once.

Compiling a template costs Jinja milliseconds, most of them spent on tags that hundreds of models share.
Here text is never compiled, each distinct tag or loop is compiled once, and all run in one context.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from jinja2 import TemplateSyntaxError
from jinja2.runtime import Context

from dq_location.readers.dbt.templates.plain import plain_expression
from dq_location.readers.dbt.templates.sandbox import SANDBOX, compiled, new_context, run

# Gives the text that it writes.
_Piece = Callable[[Context], str]

_OPENING = re.compile(r"\{[{#%]")
_STRING = r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+\""""
# What stands in a tag. A closing mark in a string, as a hook has, does not end it.
_INSIDE = {
    "{{": re.compile(rf"""(?:[^'"}}]++|{_STRING}|}}(?!}}))*+(?=}}}})""", re.DOTALL),
    "{%": re.compile(rf"""(?:[^'"%]++|{_STRING}|%(?!}}))*+(?=%}})""", re.DOTALL),
    "{#": re.compile(r".*?(?=#})", re.DOTALL),
}
_STATEMENT = re.compile(r"\s*(if|elif|else|endif|set|endset|for|endfor|do|break|continue)\b(.*)", re.DOTALL)
_ASSIGNMENT = re.compile(r"\s*([a-z_]\w*)\s*=(.*)", re.DOTALL | re.IGNORECASE)


class _Indivisible(Exception):
    """The template is invalid, or has a tag whose meaning may hang on the rest."""


@dataclass(slots=True)
class _Tag:
    # The text between the previous tag and this one, trimmed as either asks.
    before: str
    # A statement's keyword, "{{" or "{#", or "" for the end of the template.
    kind: str
    content: str
    line: int
    start: int
    end: int


@dataclass(slots=True)
class _Choice:
    """An `if`: each condition, or None for `else`, with its body."""

    branches: list[tuple[_Piece | None, list[_Piece]]] = field(default_factory=list)

    def __call__(self, context: Context) -> str:
        taken = next((body for holds, body in self.branches if holds is None or holds(context)), [])
        return _written(taken, context)


def rendered(source: str) -> str:
    """The text that the source gives in the active scope. Raises Jinja's `TemplateSyntaxError`."""
    try:
        pieces = _pieces(source)
    except (_Indivisible, TemplateSyntaxError):
        return run(compiled(source), new_context())
    return _written(pieces, new_context())


def _written(pieces: list[_Piece], context: Context) -> str:
    return SANDBOX.concat([piece(context) for piece in pieces])


# An incremental model is rendered twice running.
@lru_cache(maxsize=4)
def _pieces(source: str) -> list[_Piece]:
    pieces, last = _body(_tags(source), source)
    if last.kind:
        raise _Indivisible
    return pieces


def _body(tags: Iterator[_Tag], source: str) -> tuple[list[_Piece], _Tag]:
    """The pieces up to the first tag that starts none, and that tag."""
    pieces = []
    for tag in tags:
        pieces.append(_text(tag.before))
        if tag.kind == "{{":
            pieces.append(_output(tag, source))
        elif tag.kind == "if":
            pieces.append(_choice(tag, tags, source))
        elif _opens_block(tag):
            pieces.append(_by_jinja(source[tag.start : _end_of_block(tags)], tag.line))
        elif tag.kind in ("set", "do"):
            pieces.append(_statement(tag, source))
        elif tag.kind != "{#":
            return pieces, tag
    raise _Indivisible


def _choice(tag: _Tag, tags: Iterator[_Tag], source: str) -> _Choice:
    choice = _Choice()
    while tag.kind in ("if", "elif"):
        holds = _condition(tag)
        body, tag = _body(tags, source)
        choice.branches.append((holds, body))
    if tag.kind == "else" and not tag.content.strip():
        body, tag = _body(tags, source)
        choice.branches.append((None, body))
    if tag.kind != "endif" or tag.content.strip():
        raise _Indivisible
    return choice


def _text(text: str) -> _Piece:
    return lambda _: text


def _output(tag: _Tag, source: str) -> _Piece:
    if value := plain_expression(tag.content):
        return lambda context: str(value(context, tag.line))
    return _by_jinja(source[tag.start : tag.end], tag.line)


def _condition(tag: _Tag) -> _Piece:
    """It writes something if the condition holds."""
    return _by_jinja(f"{{% if {tag.content} %}}yes{{% endif %}}", tag.line)


def _statement(tag: _Tag, source: str) -> _Piece:
    assignment = _ASSIGNMENT.fullmatch(tag.content) if tag.kind == "set" else None
    if not assignment or "config" in tag.content or not (value := plain_expression(assignment[2])):
        return _by_jinja(source[tag.start : tag.end], tag.line)

    def assign(context: Context) -> str:
        context.vars[assignment[1]] = value(context, tag.line)
        return ""

    return assign


def _by_jinja(source: str, line: int) -> _Piece:
    # Only `config()` needs to know its line; any other piece serves wherever it stands.
    template = compiled("{#" + "\n" * (line - 1) + "#}" + source if "config" in source else source)
    return lambda context: run(template, context)


def _opens_block(tag: _Tag) -> bool:
    return tag.kind == "for" or (tag.kind == "set" and "=" not in tag.content)


def _end_of_block(tags: Iterator[_Tag]) -> int:
    depth = 1
    for tag in tags:
        depth += _opens_block(tag) - (tag.kind in ("endfor", "endset"))
        if not depth:
            return tag.end
    raise _Indivisible


def _tags(source: str) -> Iterator[_Tag]:
    """The end of a nested dictionary cuts its tag short, which then fails to compile."""
    position, line, trims = 0, 1, False
    while opening := _OPENING.search(source, position):
        kind, start = opening[0], opening.start()
        if not (inside := _INSIDE[kind].match(source, opening.end())):
            raise _Indivisible
        text, inner, close = source[position:start], inside[0], inside.end()
        content = inner.removeprefix("-").removesuffix("-")
        if kind == "{%" and (statement := _STATEMENT.fullmatch(content)):
            kind, content = statement.groups()
        if kind == "{%":
            raise _Indivisible
        line += text.count("\n")
        text = text.lstrip() if trims else text
        yield _Tag(text.rstrip() if inner.startswith("-") else text, kind, content, line, start, close + 2)
        position, line, trims = close + 2, line + inner.count("\n"), inner[1:].endswith("-")
    rest = source[position:].removesuffix("\n")
    yield _Tag(rest.lstrip() if trims else rest, "", "", line, len(source), len(source))
