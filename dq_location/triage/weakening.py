"""Tells whether a test lets through more than it did."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from dq_location.model.data_test import DataTest, Settings
from dq_location.model.proof import Trial, Verdict
from dq_location.model.span import Setting, Span

_THRESHOLD = re.compile(r"\s*(>=|>|!=|<>)\s*(\d{1,18})\s*")
_STRENGTH = {Verdict.INERT: 0, Verdict.WEAKENED: 1, Verdict.EFFECTIVE: 2}


@dataclass(frozen=True, slots=True)
class Weakening:
    # Such as "severity went from error to warn".
    what: str
    # The line that is to blame.
    origin: Span | None
    # Why it may be no weakening after all; empty when it is one.
    doubt: str = ""


def can_block(test: DataTest) -> bool:
    settings = test.settings
    return test.enabled and (settings.severity.value == "error" or settings.warnings_fail.value)


def weakening(old: DataTest, new: DataTest, old_trial: Trial, new_trial: Trial) -> Weakening | None:
    """The surest sign that `new` is more lenient than `old`."""
    signs = list(_lenient_settings(old.settings, new.settings, new))
    if _STRENGTH.get(new_trial.verdict, 2) < _STRENGTH.get(old_trial.verdict, 0):
        what = f"it was {old_trial.verdict} and is now {new_trial.verdict}"
        proven = [Weakening(sign.what, sign.origin) for sign in signs]
        signs = proven or [Weakening(what, new.definition or new.span)]
    return min(signs, key=lambda sign: bool(sign.doubt), default=None)


def _lenient_settings(old: Settings, new: Settings, test: DataTest) -> Iterator[Weakening]:
    def sign(name: str, doubt: str = "") -> Weakening:
        before: Setting[Any] = getattr(old, name)
        after: Setting[Any] = getattr(new, name)
        doubt = doubt if after.known else "the new value is only known at run time"
        what = f"{name} went from {_shown(before.value)} to {_shown(after.value)}"
        return Weakening(what, after.origin, doubt)

    if test.discard:
        yield Weakening(f"the declaration is now dropped: {test.discard.reason}", test.discard.span)
    elif not test.enabled:
        yield sign("enabled")
    elif not can_block(test):
        yield sign("severity" if old.severity.value != new.severity.value else "warnings_fail")
    if new.tolerated_share.value > old.tolerated_share.value:
        yield sign("tolerated_share")
    passed, passes = _tolerated(old.error_if.value), _tolerated(new.error_if.value)
    if passed is not None and passes is not None:
        if passes > passed:
            yield sign("error_if")
    elif passes != 0 and new.error_if.value != old.error_if.value:
        yield sign("error_if", "the two thresholds cannot be compared")
    if new.where.value and new.where.value.split() != (old.where.value or "").split():
        yield sign("where", "a slice can be part of the rule")
    if new.limit.value not in (None, old.limit.value) and (new.limit.value or 0) <= (passes or 0):
        yield sign("limit")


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
    return f"`{value}`" if isinstance(value, str) else str(value).lower()
