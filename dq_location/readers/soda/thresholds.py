"""The values of a metric that pass a check."""

import math
import re
from decimal import Decimal

from msgspec import Struct

from dq_location.model.data_test import ANY_FAILURE
from dq_location.model.rule import Bounds
from dq_location.model.values import replace
from dq_location.sql.rules import outside

SECONDS = {"d": 86_400, "h": 3_600, "m": 60}

_NUMBER = r"[-+]?(?:\d{1,30}(?:\.\d{0,30})?|\.\d{1,30})"
_AMOUNT = rf"(?:\d{{1,9}} ?[dhm] ?){{1,3}}|{_NUMBER} ?%?"
_COMPARISON = re.compile(rf"(<=|>=|!=|<>|==|=|<|>) ?({_AMOUNT})", re.ASCII)
_BETWEEN = re.compile(rf"(not )?between ([\[(]?) ?({_AMOUNT}) ?and ({_AMOUNT}) ?([\])]?)", re.ASCII)


class Unsupported(Exception):
    """A check that cannot be followed. The message says why."""


class Threshold(Struct, frozen=True):
    """Values within the bounds pass; or, if `inverted`, the others do. Ages are in seconds."""

    bounds: Bounds
    inverted: bool = False

    def opposite(self) -> "Threshold":
        bounds = self.bounds
        if self.inverted or (bounds.low is None) == (bounds.high is None):
            return replace(self, inverted=not self.inverted)
        return Threshold(Bounds(bounds.high, bounds.low, not bounds.strict_high, not bounds.strict_low))

    def breached_by(self, value: str) -> str:
        """A SQL condition."""
        condition = outside(value, self.bounds)
        return f"not ({condition})" if self.inverted else condition

    @property
    def ceiling(self) -> float | None:
        """Where all from zero up to some value pass and nothing above, that value."""
        bounds = self.bounds
        if self.inverted or bounds.high is None:
            return None
        low, high = float(bounds.low or "-inf"), float(bounds.high)
        from_zero = low < 0 or (low == 0 and not bounds.strict_low)
        return high if from_zero and (high > 0 or (high == 0 and not bounds.strict_high)) else None

    def failing_counts(self) -> str:
        """The counts that do not pass, as `Settings.error_if` spells them.

        >>> [parse_threshold(text).failing_counts() for text in ("< 1", "< 3", "between (1 and 5]")]
        ['!= 0', '>= 3', 'not between 2 and 5']
        """
        bounds = self.bounds
        lowest = _whole(bounds.low, strict=bounds.strict_low, sign=1)
        highest = _whole(bounds.high, strict=bounds.strict_high, sign=-1)
        if self.ceiling is not None and highest == 0:
            return ANY_FAILURE
        if lowest is None or self.ceiling is not None:
            return f"{'>=' if bounds.strict_high else '>'} {bounds.high}"
        if highest is None:
            return f"{'<=' if bounds.strict_low else '<'} {bounds.low}"
        if lowest == highest:
            return f"{'=' if self.inverted else '!='} {lowest}"
        return f"{'' if self.inverted else 'not '}between {lowest} and {highest}"


def compared(operator: str, amount: str) -> Threshold:
    if operator in ("<", "<="):
        return Threshold(Bounds(high=amount, strict_high=operator == "<"))
    if operator in (">", ">="):
        return Threshold(Bounds(low=amount, strict_low=operator == ">"))
    return Threshold(Bounds(amount, amount), inverted=operator in ("!=", "<>"))


def parse_threshold(text: str) -> Threshold:
    """The values for which SodaCL's `< 5%`, `not between 1 and 3` or `< 1d6h` holds."""
    text = " ".join(text.lower().split())
    if match := _COMPARISON.fullmatch(text):
        return compared(match[1], _amount(match[2]))
    if match := _BETWEEN.fullmatch(text):
        bounds = Bounds(_amount(match[3]), _amount(match[4]), match[2] == "(", match[5] == ")")
        return Threshold(bounds, inverted=bool(match[1]))
    raise Unsupported(f"`{text}` is not a threshold" if text else "it has no threshold")


def number(value: str, scale: int = 1) -> str:
    text = value.strip()
    # How Python prints a very small or very large number that YAML has read.
    if re.fullmatch(rf"{_NUMBER}e[-+]\d\d", text, re.ASCII):
        text = format(Decimal(text), "f")
    if not re.fullmatch(_NUMBER, text, re.ASCII):
        raise Unsupported(f"`{value}` is not a number")
    return text if scale == 1 else str(round(float(text) * scale))


def _amount(text: str) -> str:
    if spans := re.findall(r"(\d+) ?([dhm])", text):
        return str(sum(int(count) * SECONDS[unit] for count, unit in spans))
    return text.rstrip(" %")


def _whole(bound: str | None, *, strict: bool, sign: int) -> int | None:
    """The first whole number that a bound admits, going inwards: up from a low one, down from a high one."""
    if bound is None:
        return None
    value = sign * float(bound)
    return sign * (math.floor(value) + 1 if strict else math.ceil(value))
