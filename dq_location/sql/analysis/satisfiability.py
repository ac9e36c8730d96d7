"""Decides that no values make a condition true.

Each operand that is not a constant is a variable, and so is the order of two such operands. The constants
that a variable is compared with cut its values into a few stretches, and the search is for one stretch of
each that meets the condition. Whatever is not understood may be true, so "never" is always right.
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from decimal import Decimal, InvalidOperation
from typing import Any

from msgspec import Struct
from sqlglot import exp

from dq_location.sql.analysis import functions
from dq_location.sql.analysis.nulls import is_null, never_null, not_null_if
from dq_location.sql.terms import conjuncts, results_of, unwrapped

_MAX_STEPS = 2000
_IGNORE_CASE = frozenset({"mysql", "tsql", "fabric", "doris", "starrocks"})
_ANY_NUMBER_OF = re.compile(r"\^?(?:(?:\.|\\\w|\[[^]]+\])[*?])+")
# How a value may stand to a constant: below it, at it, above it, or NULL.
Signs = frozenset[int | None]
_VALUE: Signs = frozenset((-1, 0, 1))
_NULL: Signs = frozenset((None,))
_SIGNS: dict[type[exp.Expr], Signs] = {
    exp.LT: frozenset((-1,)),
    exp.LTE: frozenset((-1, 0)),
    exp.EQ: frozenset((0,)),
    exp.NEQ: frozenset((-1, 1)),
    exp.GTE: frozenset((0, 1)),
    exp.GT: frozenset((1,)),
}
Constant = bool | Decimal | str


class _Atom(Struct, frozen=True, eq=False):
    variable: Hashable
    signs: Signs
    constant: Constant | None = None


class _Group(Struct, frozen=True):
    every: bool
    members: tuple["_Atom | _Group", ...]


_Formula = _Atom | _Group
_MAYBE, _NEVER = _Group(True, ()), _Group(False, ())


def never_true(terms: Iterable[exp.Expr], dialect: str) -> bool:
    """Whether no row meets all the terms.

    >>> [never_true([exp.condition(sql)], "duckdb") for sql in ("a > b and b >= a", "a > 1 and a < 2")]
    [True, False]
    """
    reader = _Reader(dialect in _IGNORE_CASE)
    formulas = [reader.formula(term, True) for term in terms]
    return not _Search(reader.stretches()).finds([*formulas, *reader.ranges], {})


class _Reader:
    def __init__(self, ignores_case: bool) -> None:
        self._ignores_case = ignores_case
        self._atoms: dict[Hashable, list[_Atom]] = defaultdict(list)
        self._numbers: dict[exp.Expr, int] = {}
        # What is known of the variables whatever the data.
        self.ranges: list[_Formula] = []

    def formula(self, condition: exp.Expr, truth: bool) -> _Formula:
        """What holds where the condition is true, or where it is false. Where it is NULL it is neither."""
        node = unwrapped(condition)
        if isinstance(node, exp.Not):
            return self.formula(node.this, not truth)
        if isinstance(node, exp.And | exp.Or):
            terms = conjuncts(node, type(node))
            return _Group(isinstance(node, exp.And) == truth, tuple(self.formula(it, truth) for it in terms))
        if any(map(functions.is_volatile, node.walk())):
            return _MAYBE
        present = [self._is(operand, _VALUE) for operand in not_null_if(node, truth)]
        return _Group(True, (self._test(node, truth != bool(node.args.get("negate"))), *present))

    def _test(self, node: exp.Expr, truth: bool) -> _Formula:
        if type(node) in _SIGNS:
            return self._compare(node.this, type(node), node.expression, truth)
        if isinstance(node, exp.In) and node.expressions:
            options = (self._compare(node.this, exp.EQ, it, truth) for it in node.expressions)
            return _Group(not truth, tuple(options))
        if isinstance(node, exp.Between) and not node.args.get("symmetric"):
            bounds = (exp.GTE, node.args["low"]), (exp.LTE, node.args["high"])
            return _Group(truth, tuple(self._compare(node.this, kind, end, truth) for kind, end in bounds))
        if isinstance(node, exp.Is) and isinstance(node.expression, exp.Null):
            return self._is(node.this, _NULL if truth else _VALUE)
        if isinstance(node, exp.Is) and isinstance(node.expression, exp.Boolean):
            wanted = self.formula(node.this, node.expression.this == truth)
            return wanted if truth else _Group(False, (wanted, self._is(node.this, _NULL)))
        if isinstance(node, exp.NullSafeEQ | exp.NullSafeNEQ) and unwrapped(node.left) == unwrapped(
            node.right
        ):
            return _MAYBE if isinstance(node, exp.NullSafeEQ) == truth else _NEVER
        if not truth and _matches_any_text(node):
            return _NEVER
        if node.args.get("negate"):
            node = node.copy()
            node.set("negate", None)
        return self._compare(node, exp.EQ, exp.false(), not truth)

    def _compare(self, one: exp.Expr, comparison: type[exp.Expr], other: exp.Expr, truth: bool) -> _Formula:
        signs = _SIGNS[comparison] if truth else _VALUE - _SIGNS[comparison]
        left, right = unwrapped(one), unwrapped(other)
        if isinstance(left, exp.Tuple) or isinstance(right, exp.Any | exp.All | exp.Tuple):
            return _MAYBE
        if is_null(left) or is_null(right):
            return _NEVER
        constant = _constant(right)
        if constant is None and (_constant(left) is not None or self._variable(left) > self._variable(right)):
            left, right, constant = right, left, _constant(left)
            signs = frozenset(-sign for sign in signs if sign is not None)
        if constant is None:
            return self._order(left, right, signs)
        if signs == {0} and not self._ignores_case and _in_wrong_case(left, constant):
            return _NEVER
        return self._atom(self._variable(left), signs, constant)

    def _order(self, left: exp.Expr, right: exp.Expr, signs: Signs) -> _Formula:
        impossible = {1} if _never_more(left, right) else set()
        impossible |= {-1} if _never_more(right, left) else set()
        return self._atom((self._variable(left), self._variable(right)), signs - impossible, Decimal(0))

    def _is(self, operand: exp.Expr, signs: Signs) -> _Formula:
        # Whether a row value is NULL differs between warehouses.
        node = unwrapped(operand)
        return _MAYBE if isinstance(node, exp.Tuple) else self._atom(self._variable(node), signs)

    def _atom(self, variable: Hashable, signs: Signs, constant: Constant | None = None) -> _Atom:
        self._atoms[variable].append(atom := _Atom(variable, signs, constant))
        return atom

    def _variable(self, node: exp.Expr) -> int:
        if node not in self._numbers:
            self._numbers[node] = number = len(self._numbers)
            self.ranges += self._range(node, number)
        return self._numbers[node]

    def _range(self, node: exp.Expr, variable: int) -> Iterator[_Formula]:
        def among(*options: tuple[type[exp.Expr], int]) -> _Formula:
            atoms = (self._atom(variable, _SIGNS[it] | _NULL, Decimal(bound)) for it, bound in options)
            return _Group(False, tuple(atoms))

        if never_null(node):
            yield self._atom(variable, _VALUE)
        results = results_of(node)
        if all(is_null(it) or _constant(it) is not None for it in results):
            constants = map(_constant, results)
            yield _Group(
                False,
                tuple(self._atom(variable, _NULL if it is None else _SIGNS[exp.EQ], it) for it in constants),
            )
        elif isinstance(node, exp.Count | exp.Length):
            yield among((exp.EQ, 0), (exp.GTE, 1))
        elif isinstance(node, exp.Window) and isinstance(node.this, functions.NUMBERINGS):
            yield among((exp.EQ, 1), (exp.GTE, 2))
        elif _cancels(node) or (isinstance(node, exp.Abs) and _cancels(unwrapped(node.this))):
            yield among((exp.EQ, 0))
        elif isinstance(node, exp.Abs):
            yield among((exp.GTE, 0))

    def stretches(self) -> dict[_Atom, frozenset[int | None]]:
        """Where each atom holds. The variable's constants are at 1, 3, 5..., and other values in between."""
        found = {}
        for atoms in self._atoms.values():
            places = self._places(atoms)
            truths = any(isinstance(constant, bool) for _, constant in places)
            positions = (1, 3) if truths else range(2 * len(places) + 1)
            for atom in atoms:
                place = places.get((type(atom.constant), atom.constant))
                held = (it for it in positions if _admits(atom.signs, it, place))
                found[atom] = frozenset(held) | (atom.signs & _NULL)
        return found

    def _places(self, atoms: list[_Atom]) -> dict[tuple[type, Constant | None], int]:
        """Empty where the constants' order or equality depends on a type that is not known."""
        constants = {(type(it.constant), it.constant) for it in atoms if it.constant is not None}
        if {kind for kind, _ in constants} == {bool}:
            return {(bool, False): 1, (bool, True): 3}
        meanings = {it: self._meaning(it[1]) for it in constants}
        if len({type(it) for it in meanings.values()}) != 1 or len(set(meanings.values())) < len(meanings):
            return {}
        texts = [it for it in atoms if isinstance(it.constant, str) and (-1 in it.signs) != (1 in it.signs)]
        if texts and not all(isinstance(it, datetime) for it in meanings.values()):
            return {}
        return {it: 2 * index + 1 for index, it in enumerate(sorted(meanings, key=meanings.__getitem__))}

    def _meaning(self, constant: Constant) -> Any:
        """The same for two texts that some type or collation takes to be equal."""
        if not isinstance(constant, str):
            return constant
        with suppress(ValueError):
            if constant[4:5] == "-" and (time := datetime.fromisoformat(constant)).tzinfo is None:
                return time
        with suppress(InvalidOperation):
            return str(Decimal(constant).normalize())
        return (constant.casefold() if self._ignores_case else constant).rstrip()


class _Search:
    def __init__(self, stretches: Mapping[_Atom, frozenset[int | None]]) -> None:
        self._stretches, self._steps = stretches, 0

    def finds(self, formulas: list[_Formula], left: dict[Hashable, frozenset[int | None]]) -> bool:
        """Whether the formulas can all hold on the stretches that are left. True if that takes too long."""
        self._steps += 1
        pending, left, choices = list(formulas), dict(left), []
        while pending:
            formula = pending.pop()
            if isinstance(formula, _Atom):
                held = self._stretches[formula]
                left[formula.variable] = held & left.get(formula.variable, held)
            elif formula.every:
                pending += formula.members
            else:
                choices.append(formula)
        if not all(left.values()):
            return False
        if not choices or self._steps > _MAX_STEPS:
            return True
        options = [[it for it in choice.members if self._may_hold(it, left)] for choice in choices]
        fewest = options.index(min(options, key=len))
        others: list[_Formula] = [*choices[:fewest], *choices[fewest + 1 :]]
        return any(self.finds([option, *others], left) for option in options[fewest])

    def _may_hold(self, formula: _Formula, left: Mapping[Hashable, frozenset[int | None]]) -> bool:
        if isinstance(formula, _Atom):
            held = self._stretches[formula]
            return not held.isdisjoint(left.get(formula.variable, held))
        return (all if formula.every else any)(self._may_hold(it, left) for it in formula.members)


def _admits(signs: Signs, position: int, place: int | None) -> bool:
    return bool(signs & _VALUE) if place is None else (position > place) - (position < place) in signs


def _constant(node: exp.Expr) -> Constant | None:
    if isinstance(node, exp.Boolean):
        return bool(node.this)
    if isinstance(node, exp.Cast) and node.to.this is exp.DType.DATE and len(node.name) == len("2000-01-01"):
        node = node.this
    if node.is_string:
        return None if is_null(node) else node.name
    with suppress(ValueError, InvalidOperation):
        return Decimal(node.to_py()) if node.is_number else None
    return None


def _cancels(node: exp.Expr) -> bool:
    return isinstance(node, exp.Sub) and unwrapped(node.left) == unwrapped(node.right)


def _never_more(one: exp.Expr, other: exp.Expr) -> bool:
    if isinstance(one, exp.Count) and isinstance(other, exp.Count):
        distinct = isinstance(one.this, exp.Distinct) and one.this.expressions == [other.this]
        return distinct or isinstance(other.this, exp.Star) or one == other
    return one == other or (
        isinstance(one, exp.Min) and isinstance(other, exp.Max) and one.this == other.this
    )


def _in_wrong_case(node: exp.Expr, text: Constant) -> bool:
    """As in `lower(status) = 'PAID'`."""
    if not isinstance(node, exp.Lower | exp.Upper) or not isinstance(text, str):
        return False
    return text.isascii() and text != (text.lower() if isinstance(node, exp.Lower) else text.upper())


def _matches_any_text(node: exp.Expr) -> bool:
    """As in `code like '%'`. A search that is content with no characters finds them anywhere."""
    if not isinstance(node, exp.Like | exp.ILike | exp.RegexpLike):
        return False
    pattern = node.expression.name if isinstance(node.expression, exp.Literal | exp.RawString) else ""
    if not isinstance(node, exp.RegexpLike):
        return set(pattern) == {"%"}
    return not node.args.get("full_match") and _ANY_NUMBER_OF.fullmatch(pattern) is not None
