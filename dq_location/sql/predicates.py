"""Simple conditions on one value, which can be checked without a database."""

import re
from contextlib import suppress
from datetime import datetime
from decimal import Decimal, InvalidOperation
from enum import StrEnum, auto
from functools import lru_cache
from typing import Any, NamedTuple

from dq_location.model.table import Cell


class Operator(StrEnum):
    IN = auto()
    NOT_IN = auto()
    ABOVE = auto()
    AT_MOST = auto()
    BELOW = auto()
    AT_LEAST = auto()
    LIKE = auto()
    NOT_LIKE = auto()
    # The value holds a match of a regular expression.
    MATCHES = auto()
    # It is compared with another column, so it must be smaller, or larger, than stand-in values usually are.
    SMALL = auto()
    LARGE = auto()


_PAIRS = {
    Operator.IN: Operator.NOT_IN,
    Operator.ABOVE: Operator.AT_MOST,
    Operator.BELOW: Operator.AT_LEAST,
    Operator.LIKE: Operator.NOT_LIKE,
}
_OPPOSITES = _PAIRS | {second: first for first, second in _PAIRS.items()}
_SIGNS = {Operator.ABOVE: (1,), Operator.AT_LEAST: (0, 1), Operator.BELOW: (-1,), Operator.AT_MOST: (-1, 0)}
ORDERINGS = frozenset(_SIGNS)
SHIFTS = frozenset({Operator.SMALL, Operator.LARGE})


class Predicate(NamedTuple):
    operator: Operator
    # None stands for NULL.
    values: tuple[Cell, ...] = ()

    def opposite(self) -> "Predicate | None":
        other = _OPPOSITES.get(self.operator)
        return Predicate(other, self.values) if other else None

    def holds(self, cell: Cell) -> bool:
        """
        >>> Predicate(Operator.ABOVE, ("9",)).holds("10"), Predicate(Operator.LIKE, ("a%",)).holds("ba")
        (True, False)
        """
        if self.operator in SHIFTS:
            return True
        if cell is None:
            return self.operator is Operator.IN and None in self.values
        if self.operator in (Operator.IN, Operator.NOT_IN):
            return (ordered(cell) in _members(self.values)) == (self.operator is Operator.IN)
        values = [value for value in self.values if value is not None]
        if self.operator in ORDERINGS:
            return all(_compared(cell, value) in _SIGNS[self.operator] for value in values)
        if self.operator is Operator.MATCHES:
            # Another engine's syntax may be no pattern to Python.
            with suppress(re.error):
                return all(re.search(value, cell) for value in values)
            return False
        return all(_like(cell, value) == (self.operator is Operator.LIKE) for value in values)


IS_NULL = Predicate(Operator.IN, (None,))
NOT_NULL = Predicate(Operator.NOT_IN, (None,))
IS_TRUE = Predicate(Operator.IN, ("true",))
IS_FALSE = Predicate(Operator.IN, ("false",))


@lru_cache(maxsize=4096)
def _members(values: tuple[Cell, ...]) -> frozenset[Any]:
    return frozenset(ordered(value) for value in values if value is not None)


def _compared(first: str, second: str) -> int:
    left, right = ordered(first), ordered(second)
    if type(left) is not type(right):
        left, right = first, second
    return int(left > right) - int(left < right)


@lru_cache(maxsize=16384)
def ordered(cell: str) -> Any:
    """The number or the time that a cell spells, or else the cell."""
    with suppress(InvalidOperation):
        if (number := Decimal(cell)).is_finite():
            return number
    with suppress(ValueError):
        return datetime.fromisoformat(cell).replace(tzinfo=None)
    return cell


def _like(cell: str, pattern: str) -> bool:
    """Takes `_` for itself, which is one of the characters that it matches."""
    first, *rest = pattern.split("%")
    if not rest or not cell.startswith(first):
        return cell == pattern
    at = len(first)
    for part in rest[:-1]:
        if (found := cell.find(part, at)) < 0:
            return False
        at = found + len(part)
    return cell[at:].endswith(rest[-1])
