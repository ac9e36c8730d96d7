"""Finds the tests that add nothing: whenever one fails, so does another of the same dataset.

This is derived from the tests' SQL and rules, and holds for any data. That two tests caught the same planted
faults would prove nothing.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal, InvalidOperation

from msgspec.structs import astuple

from dq_location.model.data_test import ANY_FAILURE, ROW_COUNT, DataTest, Kind
from dq_location.model.evidence import Evidence
from dq_location.model.plan import Surplus
from dq_location.model.proof import Verdict
from dq_location.model.rule import (
    AcceptedValues,
    Bounds,
    Length,
    NotNull,
    Pattern,
    Range,
    Reference,
    RowCount,
    RowRule,
    Rule,
    Unique,
)

# What holds for a table holds for any slice of it.
_KEPT_BY_A_SLICE = (Unique, NotNull, AcceptedValues, Reference, Range, Length, Pattern, RowRule)


def surplus_of(evidence: Evidence) -> tuple[Surplus, ...]:
    """The slowest first. All can be dropped together, since none is covered by one that is listed."""
    by_dataset: dict[str, list[DataTest]] = defaultdict(list)
    for test in evidence.repository.tests.values():
        if test.enabled and test.dataset and test.kind not in (Kind.UNIT, Kind.CONSTRAINT):
            by_dataset[test.dataset].append(test)
    found = [it for tests in by_dataset.values() for it in _Covers(evidence).among(tests)]
    return tuple(sorted(found, key=lambda it: -(it.seconds or 0)))


class _Covers:
    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence

    def among(self, tests: Sequence[DataTest]) -> Iterator[Surplus]:
        """Of two that cover each other, the later one goes."""
        kept = list(tests)
        for test in reversed(tests):
            others = [it for it in kept if it is not test]
            if test.package is None and self._cover(test, others):
                kept = others
        for test in tests:
            if test not in kept and (cover := self._cover(test, kept)):
                yield Surplus(test.id, tuple(it.id for it in cover[0]), cover[1], test.seconds)

    def _cover(self, test: DataTest, others: Sequence[DataTest]) -> tuple[list[DataTest], str] | None:
        others = [it for it in others if self._runs_with(it, test)]
        if same := [it for it in others if _is_same(it, test)]:
            return same[:1], "it is declared twice"
        if len(test.rules) != 1 or not _means_its_rule(test):
            return None
        (rule,) = test.rules
        strict = [it for it in others if self._is_strict(it) and _sees_as_much(it, test)]
        for other in strict:
            for stricter in other.rules:
                if implies(stricter, rule):
                    return [other], _reason(stricter, rule)
                if isinstance(stricter, Unique) and isinstance(rule, Unique):
                    filled = _never_null(stricter.columns, strict)
                    if filled and set(stricter.columns) <= set(rule.columns):
                        return list(dict.fromkeys([other, *filled])), _reason(stricter, rule)
        return None

    def _runs_with(self, other: DataTest, test: DataTest) -> bool:
        """A job that selects by tag or by name may run only one of the two, or change its settings."""
        return (other.framework, other.project) == (test.framework, test.project) and all(
            other.id in run.tests and run.variants.keys().isdisjoint((other.id, test.id))
            for run in self._evidence.repository.runs
            if test.id in run.tests
        )

    def _is_strict(self, test: DataTest) -> bool:
        settings = test.settings
        return (
            _means_its_rule(test)
            and self._evidence.trials[test.id].verdict is Verdict.EFFECTIVE
            and settings.severity.value == "error"
            and settings.error_if.value == ANY_FAILURE
            and not settings.tolerated_share.value
        )


def implies(stricter: Rule, rule: Rule) -> bool:
    """Whether every table that keeps the first rule keeps the second.

    >>> implies(Range("age", Bounds("18", "99")), Range("age", Bounds(low="0")))
    True
    """
    match stricter, rule:
        case Unique(), Unique():
            # Tests of a set of columns differ in what they make of NULLs in some of them.
            counts_nulls = stricter.nulls_equal or (len(rule.columns) == 1 and not rule.nulls_equal)
            return counts_nulls and set(stricter.columns) <= set(rule.columns)
        case AcceptedValues(), AcceptedValues() if stricter.column == rule.column:
            ours, theirs = set(stricter.values), set(rule.values)
            alike = (stricter.negated, stricter.quoted) == (rule.negated, rule.quoted)
            return alike and (theirs <= ours if rule.negated else ours <= theirs)
        case (Range(column, inner), Range(other, outer)) | (Length(column, inner), Length(other, outer)):
            return column == other and _is_within(inner, outer)
        case RowCount(), RowCount():
            return _is_within(stricter.bounds, rule.bounds)
        case _:
            return stricter == rule and isinstance(rule, _KEPT_BY_A_SLICE)


def _is_within(inner: Bounds, outer: Bounds) -> bool:
    low = _is_tighter(inner.low, inner.strict_low, outer.low, outer.strict_low, sign=1)
    return low and _is_tighter(inner.high, inner.strict_high, outer.high, outer.strict_high, sign=-1)


def _is_tighter(limit: str | None, strict: bool, other: str | None, other_strict: bool, *, sign: int) -> bool:
    if other is None or limit is None:
        return other is None
    try:
        return (sign * Decimal(limit), strict) >= (sign * Decimal(other), other_strict)
    except InvalidOperation:
        return limit == other and strict >= other_strict


def _never_null(columns: Sequence[str], tests: Sequence[DataTest]) -> list[DataTest]:
    """A test for each of the columns, or none."""
    found = [next((it for it in tests if NotNull(column) in it.rules), None) for column in columns]
    return [] if None in found else list(filter(None, found))


def _is_same(first: DataTest, second: DataTest) -> bool:
    if not first.fully_read or first.query != second.query:
        return False
    return _values(first) == _values(second)


def _values(test: DataTest) -> list[object]:
    return [setting and setting.value for setting in astuple(test.settings)]


def _means_its_rule(test: DataTest) -> bool:
    """The project's own SQL may do more, or less, than its name says."""
    settings = test.settings
    plain = settings.fail_calc.value == ROW_COUNT and settings.limit.value is None
    return test.definition is None and test.fully_read and plain


def _sees_as_much(other: DataTest, test: DataTest) -> bool:
    where = other.settings.where.value
    return where == test.settings.where.value or (
        where is None and isinstance(test.rules[0], _KEPT_BY_A_SLICE)
    )


def _reason(stricter: Rule, rule: Rule) -> str:
    if (
        isinstance(stricter, Unique)
        and isinstance(rule, Unique)
        and set(stricter.columns) < set(rule.columns)
    ):
        return f"{', '.join(stricter.columns)} is unique by itself"
    return (
        "another test holds the same rule, at least as strictly"
        if stricter == rule
        else "another test allows less"
    )
