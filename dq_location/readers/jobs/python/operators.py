"""Python's operators, on values that may be partly unknown."""

import ast
import operator
import posixpath
import re
from collections.abc import Callable
from typing import Any

from dq_location.model.job import UNKNOWN
from dq_location.readers.jobs.python.values import (
    MAX_LENGTH,
    Default,
    Either,
    Perhaps,
    Result,
    Term,
    Value,
    derived,
    each,
    either,
    known,
    leaves,
    options,
    text,
    traced,
)

_ARITHMETIC: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.BitOr: operator.or_,
    ast.BitAnd: operator.and_,
}
_COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.Is: operator.eq,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda item, collection: item in collection,
}
_OPPOSITES: dict[type, type] = {ast.NotEq: ast.Eq, ast.IsNot: ast.Is, ast.NotIn: ast.In}
_LARGEST_NUMBER = 2**64


class Status(str):
    """A node's status in a dbt result, which compares equal to a member of dbt's enums."""


def after(start: str, word: Value) -> str:
    """A word as text. A target that falls back to `dev` on a laptop is set otherwise in production."""
    targeted = start[-12:].rstrip(" =").endswith(("--target", " -t"))
    return UNKNOWN if targeted and isinstance(word, Default) else text(word)


def concatenate(parts: list[Value]) -> Value:
    if traced(parts):
        return derived(parts)
    joined: Value = ""
    for part in parts:
        # A value that may be None is only put into a text once a condition has ruled that out.
        ends = [end for end in options(part) if end is not None] or [None]
        joined = either(start + after(start, end) for start in options(joined) for end in ends)
        if not isinstance(joined, str | Either) or any(len(one) > MAX_LENGTH for one in options(joined)):
            return UNKNOWN
    return joined


def join_path(parts: list[Value]) -> Value:
    joined: Value = parts[0] if parts else "."
    for part in parts[1:]:
        joined = either(
            posixpath.join(text(start), text(end)) for start in options(joined) for end in options(part)
        )
    return each(joined, lambda path: path if isinstance(path, str) and len(path) < MAX_LENGTH else UNKNOWN)


def calculate(kind: ast.operator, left: Value, right: Value) -> Value:
    """`NotImplemented` where the operands say nothing about the result."""
    strings = any(isinstance(option, str) for side in (left, right) for option in options(side))
    if isinstance(kind, ast.Add) and strings:
        return concatenate([left, right])
    if isinstance(kind, ast.Div) and strings:
        return join_path([left, right])
    if isinstance(kind, ast.Mod) and isinstance(left, str):
        return _interpolate(left, right)
    if isinstance(kind, ast.BitOr) and isinstance(left, dict) and isinstance(right, dict):
        return left | right
    if isinstance(kind, ast.RShift) and isinstance(left, int) and right == 8:
        # The exit code inside the status that `os.system` returns.
        return left >> 8
    if type(kind) in _ARITHMETIC and isinstance(left, int | float) and isinstance(right, int | float):
        try:
            number = _ARITHMETIC[type(kind)](left, right)
        except (ArithmeticError, TypeError):
            return Term()
        return number if abs(number) < _LARGEST_NUMBER else Term()
    return NotImplemented


def _interpolate(template: str, values: Value) -> Value:
    positional = iter(values if isinstance(values, tuple) else [values])
    parts: list[Value] = []
    for index, piece in enumerate(re.split(r"(%(?:\(\w+\))?[\d.]*[sdrf])", template)):
        if index % 2 == 0:
            parts.append(piece)
        elif piece[1] == "(":
            parts.append(subscript(values, piece[2 : piece.index(")")]))
        else:
            parts.append(next(positional, UNKNOWN))
    return concatenate(parts)


def compare(kind: ast.cmpop, left: Value, right: Value) -> bool | None:
    """None where only a run could tell."""
    base = _OPPOSITES.get(type(kind), type(kind))
    answers = {_compare(base, one, other) for one in options(left) for other in options(right)}
    answer = answers.pop() if len(answers) == 1 else None
    return answer if answer is None or base is type(kind) else not answer


def _compare(kind: type, left: Value, right: Value) -> bool | None:
    if isinstance(left, Status):
        names = [leaf.name.lower() if isinstance(leaf, Term) else text(leaf) for leaf in leaves(right)]
        return left in names if all(names) else None
    if right is None and kind in (ast.Is, ast.Eq):
        if isinstance(left, Result):
            return False
        return None if isinstance(left, Term) and not left.kind else left is None
    if kind is ast.In and isinstance(right, dict):
        right = [Term() if key == UNKNOWN else key for key in right]
    if kind is ast.In and isinstance(right, list | tuple):
        answers = {
            None if isinstance(item, Perhaps) else _compare(ast.Eq, left, item) for item in right[:1000]
        }
        return True if True in answers else None if None in answers else False
    if not known(left) or not known(right) or isinstance(left, Default) or isinstance(right, Default):
        return None
    try:
        return bool(_COMPARISONS[kind](left, right))
    except TypeError:
        return None


def subscript(container: Value, key: Value) -> Value:
    if isinstance(container, dict):
        if isinstance(key, str | int | None) and known(key):
            return container.get(key, Term())
        return either(container.values())
    if isinstance(container, list | tuple) and any(isinstance(item, Perhaps) for item in container):
        certain = next(index for index, item in enumerate(container) if isinstance(item, Perhaps))
        if isinstance(key, slice) and key.stop is None and 0 <= (key.start or 0) <= certain:
            return container[key]
        return container[key] if isinstance(key, int) and 0 <= key < certain else derived(container)
    if isinstance(container, list | tuple | str) and isinstance(key, int | slice):
        try:
            return container[key]
        except IndexError:
            return Term()
    return derived([container, key])
