"""Writes new YAML in the layout of the file that receives it."""

import json
import re
from typing import Any

import yaml
from msgspec import Struct

_PLAIN = re.compile(r"[\w(][\w .,'()/=<>!+*-]*(?<! )")


class Inline(dict[str, Any]):
    """A mapping to write on one line. A tuple is the same for a sequence."""


class Noted(Struct, frozen=True):
    """A value with a comment at the end of its line."""

    value: Any
    note: str


def inline(value: Any, *, in_flow: bool = False) -> str:
    """
    >>> inline(Inline(to="source('a', 'b')", values=("on", "x", 3, None)))
    '{to: "source(\\'a\\', \\'b\\')", values: ["on", x, 3, null]}'
    """
    if isinstance(value, Noted):
        return inline(value.value, in_flow=in_flow)
    if isinstance(value, dict):
        pairs = (f"{inline(key, in_flow=True)}: {inline(item, in_flow=True)}" for key, item in value.items())
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(inline(item, in_flow=True) for item in value)}]"
    if isinstance(value, str) and _stands_bare(value) and not (in_flow and "," in value):
        return value
    return json.dumps(value, ensure_ascii=False)


def is_block(value: Any) -> bool:
    if isinstance(value, str):
        return "\n" in value
    return bool(value) and isinstance(value, dict | list) and not isinstance(value, Inline)


def block(value: Any, indents: tuple[int, int]) -> list[str]:
    """The lines of a value that starts in the first column.

    >>> block([{"name": "id", "tests": ["unique"]}], (2, 0))
    ['- name: id', '  tests:', '  - unique']
    """
    if not is_block(value):
        return [inline(value) + (f"  # {value.note}" if isinstance(value, Noted) else "")]
    if isinstance(value, str):
        return ["|", *value.splitlines()]
    lines = []
    if isinstance(value, list):
        for item in value:
            first, *rest = block(item, indents)
            lines += [f"- {first}", *indented(rest, 2)]
        return lines
    for key, item in value.items():
        inner = block(item, indents)
        if item is None:
            lines.append(f"{inline(key)}:")
        elif isinstance(item, str) or not is_block(item):
            lines += [f"{inline(key)}: {inner[0]}", *indented(inner[1:], indents[0])]
        else:
            lines += [f"{inline(key)}:", *indented(inner, indents[isinstance(item, list)])]
    return lines


def indented(lines: list[str], columns: int) -> list[str]:
    return [" " * columns + line if line else line for line in lines]


def _stands_bare(text: str) -> bool:
    try:
        return bool(_PLAIN.fullmatch(text)) and yaml.load(text, yaml.CSafeLoader) == text
    except (yaml.YAMLError, ValueError):
        return False
