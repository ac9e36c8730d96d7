"""What two declarations of a test say by themselves. It names a loss's cause, and stands in for a retrial."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from dq_location.model.data_test import DataTest
from dq_location.model.rule import (
    AcceptedValues,
    Bounds,
    HasColumns,
    Length,
    Range,
    Recency,
    RowCount,
    Rule,
    Statistic,
    Unique,
)
from dq_location.model.span import Setting, Span
from dq_location.model.values import replace

SLICE = "a slice can be part of the rule"
COUNTING = "the two ways of counting cannot be compared"
_THRESHOLD = re.compile(r"\s*(>=|>|!=|<>)\s*(\d{1,18})\s*")


class Cause(Struct, frozen=True):
    # Such as "severity went from error to warn".
    what: str
    # The line that is to blame.
    origin: Span | None
    # Why it may be no loss, or a decision about the rule; empty when it is a loss.
    doubt: str = ""


def can_block(test: DataTest) -> bool:
    settings = test.settings
    return test.enabled and (settings.severity.value == "error" or settings.warnings_fail.value)


def looser_setting(old: DataTest, new: DataTest) -> Cause | None:
    """The surest sign in the settings that `new` lets more through than `old`."""
    return min(_looser_settings(old, new), key=lambda cause: bool(cause.doubt), default=None)


def implies(rule: Rule, wanted: Rule) -> bool:
    """Whether rows that keep `rule` are sure to keep `wanted`.

    >>> implies(Range("a", Bounds("0", "5")), Range("a", Bounds("0")))
    True
    >>> implies(Recency("loaded_at", 9), Recency("loaded_at", 5))
    False
    """
    match rule, wanted:
        case Unique(), Unique():
            return set(rule.columns) <= set(wanted.columns)
        case HasColumns(), HasColumns():
            return set(rule.columns) >= set(wanted.columns)
        case AcceptedValues(), AcceptedValues() if rule.column == wanted.column:
            few, many = (wanted, rule) if rule.negated else (rule, wanted)
            return rule.negated == wanted.negated and set(few.values) <= set(many.values)
        case Recency(), Recency():
            return rule.seconds <= wanted.seconds and bool(rule.column or not wanted.column)
        case Range() | Length(), Range() | Length() if type(rule) is type(wanted):
            return rule.column == wanted.column and _within(rule.bounds, wanted.bounds)
        case Statistic(), Statistic():
            return rule.aggregate == wanted.aggregate and _within(rule.bounds, wanted.bounds)
        case RowCount(), RowCount():
            return _within(rule.bounds, wanted.bounds)
    return rule == wanted


def _within(inner: Bounds, outer: Bounds) -> bool:
    def holds(limit: str | None, strict: bool, other: str | None, other_strict: bool, sign: int) -> bool:
        if other is None or limit == other:
            return other is None or strict or not other_strict
        try:
            return (sign * float(limit or ""), strict) >= (sign * float(other), other_strict)
        except ValueError:
            return False

    return holds(inner.low, inner.strict_low, outer.low, outer.strict_low, 1) and holds(
        inner.high, inner.strict_high, outer.high, outer.strict_high, -1
    )


def _looser_settings(earlier: DataTest, test: DataTest) -> Iterator[Cause]:
    old, new = earlier.settings, test.settings

    def cause(name: str, doubt: str = "") -> Cause:
        before: Setting[Any] = getattr(old, name)
        after: Setting[Any] = getattr(new, name)
        doubt = doubt if after.known else "the new value is only known at run time"
        # Only a job's flag sets it, and that is the line to look at when the flag is gone.
        origin = before.origin if name == "warnings_fail" else after.origin
        return Cause(f"{name} went from {_shown(before.value)} to {_shown(after.value)}", origin, doubt)

    if test.discard:
        dropped = f"the declaration is now dropped: {test.discard.reason}"
        yield Cause(dropped, test.discard.span, test.discard.doubt)
    elif not test.enabled:
        yield cause("enabled")
    elif not can_block(test):
        yield cause("severity" if old.severity.value != new.severity.value else "warnings_fail")
    if new.tolerated_share.value > old.tolerated_share.value:
        yield cause("tolerated_share")
    passed, passes = _tolerated(old.error_if.value), _tolerated(new.error_if.value)
    if passed is not None and passes is not None:
        if passes > passed:
            yield cause("error_if")
    elif passes != 0 and new.error_if.value != old.error_if.value:
        yield cause("error_if", COUNTING)
    if new.where.value and new.where.value.split() != (old.where.value or "").split():
        # One variable can move many different slices, and that is one cause.
        narrowed = cause("where", SLICE)
        yield replace(narrowed, what="`where` selects other rows") if old.where.value else narrowed
    if new.fail_calc.value != old.fail_calc.value and new.fail_calc.origin:
        yield cause("fail_calc", COUNTING)
    if new.limit.value not in (None, old.limit.value) and (new.limit.value or 0) <= (passes or 0):
        yield cause("limit")


def _tolerated(condition: str) -> int | None:
    """How many failures pass under a condition for failing.

    >>> [_tolerated(condition) for condition in ("!= 0", ">10", ">= 10", "between 1 and 5", "!= 3")]
    [0, 10, 9, None, None]
    """
    match = _THRESHOLD.fullmatch(condition)
    if match is None:
        return None
    number = int(match[2])
    return {">": number, ">=": number - 1}.get(match[1], None if number else 0)


def _shown(value: object) -> str:
    if isinstance(value, float):
        return f"{value:g}"
    return f"`{' '.join(value.split())}`" if isinstance(value, str) else str(value).lower()
