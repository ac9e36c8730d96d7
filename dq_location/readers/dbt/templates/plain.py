"""A short cut for templates that only call functions on literals, as most models do.

Compiling a template costs Jinja milliseconds. These calls read the same in Python, whose parser is far
quicker. They are interpreted here, under the sandbox's own rules, and never given to `eval`.
"""

import ast
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from jinja2.utils import missing

from dq_location.readers.dbt.templates.sandbox import LINES, SANDBOX, active, attempt

# Given the line on which the expression starts.
_Expression = Callable[[int], Any]

_OPENING = re.compile(r"\{[{#]")
_CONSTANTS = {"true": True, "false": False, "none": None}


class _NotPlain(Exception):
    pass


def plain_template(source: str) -> Callable[[], str] | None:
    """A function that renders the source in the active scope, or None if that takes Jinja."""
    if "{%" in source:
        return None
    parts: list[str | tuple[_Expression, int]] = []
    position, line, trim = 0, 1, False
    while opening := _OPENING.search(source, position):
        end = source.find("}}" if opening.group() == "{{" else "#}", opening.end())
        if end < 0:
            return None
        text, inner = source[position : opening.start()], source[opening.end() : end]
        line += text.count("\n")
        text = text.lstrip() if trim else text
        parts.append(text.rstrip() if inner.startswith("-") else text)
        if opening.group() == "{{":
            if (expression := _parse(inner.removeprefix("-").removesuffix("-"))) is None:
                return None
            parts.append((expression, line))
        position, line, trim = end + 2, line + inner.count("\n"), inner.endswith("-")
    rest = source[position:].removesuffix("\n")
    parts.append(rest.lstrip() if trim else rest)
    return lambda: SANDBOX.concat(part if isinstance(part, str) else str(part[0](part[1])) for part in parts)


@lru_cache(maxsize=8192)
def _parse(text: str) -> _Expression | None:
    # The two languages differ over escapes, comments and triple quotes.
    if not text.strip() or not text.isascii() or any(sign in text for sign in ("\\", "#", "'''", '"""')):
        return None
    try:
        return _expression(ast.parse(f"({text})", mode="eval").body)
    except (SyntaxError, ValueError, _NotPlain):
        return None


def _expression(node: ast.expr | None) -> _Expression:
    match node:
        case ast.Constant(value=str() | int() | float() | None as constant):
            return lambda _: constant
        case ast.Name(id=name):
            return lambda _: _CONSTANTS[name] if name in _CONSTANTS else _resolve(name)
        case ast.Attribute(value=value, attr=attribute):
            owner = _expression(value)
            return lambda line: SANDBOX.getattr(owner(line), attribute)
        case ast.List(elts=elements):
            items = [_expression(element) for element in elements]
            return lambda line: [item(line) for item in items]
        case ast.Dict(keys=keys, values=values):
            pairs = [(_expression(key), _expression(value)) for key, value in zip(keys, values, strict=True)]
            return lambda line: {key(line): value(line) for key, value in pairs}
        case ast.Call():
            return _call(node)
    raise _NotPlain


def _call(node: ast.Call) -> _Expression:
    function, arguments = _expression(node.func), [_expression(argument) for argument in node.args]
    keywords = {keyword.arg: _expression(keyword.value) for keyword in node.keywords if keyword.arg}
    configures = isinstance(node.func, ast.Name) and node.func.id == "config"
    if len(keywords) < len(node.keywords) or (configures and arguments):
        raise _NotPlain
    if configures:
        offsets = {keyword.arg: keyword.value.lineno - 1 for keyword in node.keywords}
        keywords[LINES] = lambda line: {key: line + offset for key, offset in offsets.items()}
    return lambda line: attempt(
        function(line),
        *[argument(line) for argument in arguments],
        **{name: value(line) for name, value in keywords.items()},
    )


def _resolve(name: str) -> Any:
    value = active().lookup(name)
    return SANDBOX.globals.get(name, SANDBOX.undefined(name=name)) if value is missing else value
