"""Picks a value of some type that meets some predicates."""

from collections.abc import Iterator
from datetime import timedelta
from functools import lru_cache
from itertools import chain

from dq_location.model.table import Cell
from dq_location.sql.families import NUMERIC, TEMPORAL, Family, family_of
from dq_location.sql.predicates import ORDERINGS, Operator, Predicate
from dq_location.twin.cells import around, as_number, nth, older
from dq_location.twin.solver import matching

Predicates = frozenset[Predicate]

_FLAGS = {"true": "1", "false": "0"}
_LARGE = 100
_EARLIER = timedelta(days=1)


@lru_cache(maxsize=65536)
def choose(type_name: str, predicates: Predicates, position: int = 0) -> tuple[Cell] | None:
    """The ordinary value of that position if it will do. Otherwise, as far as can be, another for each."""
    checked = sorted((_as(type_name, it) for it in predicates), key=repr)
    ordinary = _ordinary(type_name, {predicate.operator for predicate in predicates}, position)
    named = (value for predicate in checked for value in _suggested(type_name, predicate, position))
    options = chain([ordinary], named, (nth(type_name, position + offset) for offset in (1, 1000)))
    # What has ruled out one value is likely to rule out the next, so it is asked first.
    strictest: list[Predicate] = []
    for cell in options:
        if all(it.holds(cell) for it in reversed(strictest)):
            if (failed := next((it for it in reversed(checked) if not it.holds(cell)), None)) is None:
                return (cell,)
            strictest.append(failed)
    return None


def _as(type_name: str, predicate: Predicate) -> Predicate:
    """Warehouses take 1 and 0 for true and false, and the other way round."""
    family = family_of(type_name)
    if family is not Family.BOOLEAN and family not in NUMERIC:
        return predicate
    spelled = _FLAGS if family in NUMERIC else {digit: flag for flag, digit in _FLAGS.items()}
    return predicate._replace(
        values=tuple(it and spelled.get(it.lower(), it.lower()) for it in predicate.values)
    )


def _ordinary(type_name: str, operators: set[Operator], position: int) -> Cell:
    family = family_of(type_name)
    if family in TEMPORAL and Operator.SMALL in operators:
        return older(type_name, nth(type_name, position), _EARLIER)
    larger = family not in TEMPORAL and Operator.LARGE in operators
    return nth(type_name, position + _LARGE * larger)


def _suggested(type_name: str, predicate: Predicate, position: int) -> Iterator[Cell]:
    values = [value for value in predicate.values if value is not None]
    if predicate.operator is Operator.IN:
        turn = position % len(values) if values else 0
        yield from (cell for value in values[turn:] + values[:turn] for cell in around(type_name, value)[:1])
        yield from [None] if None in predicate.values else []
    elif predicate.operator in ORDERINGS:
        sign = -1 if predicate.operator in (Operator.BELOW, Operator.AT_MOST) else 1
        near = around(type_name, values[0])
        yield from (_moved(type_name, cell, sign * (position + 1)) for cell in near[:1])
        yield from near
    elif family_of(type_name) is Family.TEXT and predicate.operator is Operator.LIKE:
        before, any_text, after = values[0].rpartition("%")
        yield values[0].replace("%", str(position + 1))
        yield before.replace("%", "") + (str(position + 1) if any_text else "") + after
    elif family_of(type_name) is Family.TEXT and predicate.operator is Operator.MATCHES:
        examples = matching(values[0], position + 1)
        yield from examples[::-1]


def _moved(type_name: str, cell: str, steps: int) -> Cell:
    if family_of(type_name) in TEMPORAL:
        return older(type_name, cell, timedelta(days=-steps))
    number = as_number(cell)
    return cell + "1" if number is None else f"{number + steps:f}"
