"""Which tests could catch a fault, going by what they assert."""

import re
from enum import IntEnum

from dq_location.facts.index import Facts
from dq_location.model import rule as rules
from dq_location.model.data_test import DataTest, Kind
from dq_location.model.dataset import DatasetKind
from dq_location.model.proof import Fault, FaultKind, Oracle, Outcome, Weakness
from dq_location.model.rule import Bounds, Rule
from dq_location.model.shape import Shape
from dq_location.sql.clock import mentions_clock

_WHOLE_TABLE = (FaultKind.EMPTY, FaultKind.EMPTY_BATCH, FaultKind.PARTIAL_LOAD)
_ABOUT_TIME = re.compile(r"fresh|recen|stale|late(?:st|ncy)|up_to_date|(?<![a-z])(?:lag|age)(?![a-z])")
_ABOUT_VOLUME = re.compile(r"empty|row_?count|volume|at_least|has_(?:rows|data)|number_of_rows")
# Before THEN, such a comparison mostly spares a ratio from dividing by zero.
_TOO_FEW = re.compile(r"count\([*1]\)\s*(?:=\s*0|<=?\s*\d)(?!\d*\s+then\b)", re.IGNORECASE)
_AGGREGATE = re.compile(r"\b(?:count|count_?if|sum|max|min|avg|exists)\s*\(", re.IGNORECASE)
_COMPARES_VALUES = re.compile(r"\bsum\s*\(|\b(?:except|minus)\b", re.IGNORECASE)


class Catch(IntEnum):
    NO = 0
    # Only an experiment can tell.
    MAYBE = 1
    YES = 2


def violation_of(test: DataTest) -> Fault | None:
    """The fault that a test exists to catch, where its one rule names it."""
    if test.dataset is None or len(test.rules) != 1:
        return None
    match rule := test.rules[0]:
        case rules.Unique():
            return Fault(FaultKind.DUPLICATE, test.dataset, rule.columns)
        case rules.NotNull():
            return Fault(FaultKind.NULL, test.dataset, (rule.column,))
        case rules.Reference():
            return Fault(FaultKind.ORPHAN, test.dataset, rule.columns, rule.parent)
        case rules.AcceptedValues(negated=False):
            return Fault(FaultKind.UNKNOWN_VALUE, test.dataset, (rule.column,))
        case _:
            return None


def could_catch(test: DataTest, fault: Fault, facts: Facts) -> Catch:
    """Whether the test would notice, were its settings strict."""
    if fault.kind is FaultKind.LOGIC or test.kind is Kind.UNIT:
        return Catch.MAYBE if fault.kind is FaultKind.LOGIC and test.kind is Kind.UNIT else Catch.NO
    if fault.kind is FaultKind.DRIFT:
        if not test.fully_read and not test.columns and not test.rules:
            return Catch.MAYBE
        if not reads_both_sides(test, fault):
            return Catch.NO
        totals = test.query is not None and _COMPARES_VALUES.search(test.query.text)
        return Catch.YES if totals and Weakness.JOIN_BLIND not in facts.weaknesses(test) else Catch.MAYBE
    if fault.kind is FaultKind.EMPTY and test.reads == (fault.dataset,) and _failed_on_no_rows(test, facts):
        return Catch.YES
    if not test.rules:
        return Catch.MAYBE if _might_be_about(test, fault) else Catch.NO
    if test.dataset != fault.dataset:
        compares = any(isinstance(rule, rules.Reconciles) for rule in test.rules)
        return Catch.MAYBE if compares or fault.kind is FaultKind.EMPTY else Catch.NO
    if fault.kind is FaultKind.STALE and _demands_recent_rows(test):
        return Catch.YES
    if fault.kind in _WHOLE_TABLE:
        return max(_catches_loss(rule, test, fault) for rule in test.rules)
    return max(_catches_row(rule, fault, facts) for rule in test.rules)


def reads_both_sides(test: DataTest, drift: Fault) -> bool:
    return {drift.dataset, drift.other} <= set(test.reads)


def forbids_rows(test: DataTest) -> bool:
    return any(isinstance(rule, rules.RowCount) and rule.bounds.high == "0" for rule in test.rules)


def is_about_time(test: DataTest) -> bool:
    if test.rules:
        return any(isinstance(rule, rules.Recency) for rule in test.rules)
    text = test.query.text if test.query else ""
    newest = "max(" in text.lower() and mentions_clock(text)
    named = _ABOUT_TIME.search(test.name.lower()) and (mentions_clock(text) or not test.fully_read)
    return test.kind is Kind.FRESHNESS or newest or (bool(named) and test.kind is not Kind.UNIT)


def is_about_more_than_keys(test: DataTest) -> bool:
    return not test.rules or not isinstance(test.rules[0], rules.Unique | rules.NotNull | rules.Reference)


def is_about_volume(test: DataTest) -> bool:
    counts = any(isinstance(rule, rules.RowCount) for rule in test.rules)
    counts = counts or bool(not test.rules and test.query and _TOO_FEW.search(test.query.text))
    # `not_empty_string` is about a value, and counts nothing.
    may_count = not test.fully_read or bool(test.query and _AGGREGATE.search(test.query.text))
    named = _ABOUT_VOLUME.search(test.name.lower())
    return counts or bool(named and may_count and not (named[0] == "empty" and test.columns))


def tested_key(columns: tuple[str, ...], shape: Shape) -> set[str]:
    """The columns that a uniqueness test really compares, once hashes are opened."""
    return {part for column in columns for part in shape.composed.get(column, (column,))}


def _failed_on_no_rows(test: DataTest, facts: Facts) -> bool:
    proofs = facts.evidence.trials[test.id].proofs
    return any(proof.oracle is Oracle.EMPTY and proof.outcome is Outcome.CAUGHT for proof in proofs)


def _might_be_about(test: DataTest, fault: Fault) -> bool:
    text = test.query.text if test.query else None
    # The count or the date may lie in the part of its SQL that is not known.
    unread = not test.fully_read
    if fault.kind is FaultKind.STALE:
        return is_about_time(test) or mentions_clock(text or "") or (unread and test.kind is Kind.SINGULAR)
    if fault.kind in _WHOLE_TABLE:
        counts = text is not None and (
            len(test.reads) > 1 or bool(_AGGREGATE.search(text)) or "row_count" in text.lower()
        )
        return counts or (unread and (not test.columns or is_about_time(test) or is_about_volume(test)))
    if fault.kind is FaultKind.DUPLICATE and text and not unread:
        return bool(_AGGREGATE.search(text)) or "over" in text.lower()
    named = " ".join([*test.columns, text or ""]).lower()
    return (unread and not test.columns) or not fault.columns or any(it in named for it in fault.columns)


def _catches_loss(rule: Rule, test: DataTest, fault: Fault) -> Catch:
    empty = fault.kind is FaultKind.EMPTY
    if isinstance(rule, rules.RowCount):
        return Catch.YES if empty and _demands_rows(rule.bounds) else Catch.MAYBE
    if isinstance(rule, rules.Recency):
        return Catch.YES if empty and rule.column and test.kind is Kind.FRESHNESS else Catch.MAYBE
    return Catch.MAYBE if isinstance(rule, rules.Statistic | rules.Reconciles) else Catch.NO


def _demands_rows(bounds: Bounds) -> bool:
    return bounds.low is not None and bounds.low.isdecimal() and (int(bounds.low) > 0 or bounds.strict_low)


def _demands_recent_rows(test: DataTest) -> bool:
    counts = (rule for rule in test.rules if isinstance(rule, rules.RowCount))
    return any(_demands_rows(rule.bounds) for rule in counts) and mentions_clock(
        test.settings.where.value or ""
    )


def _catches_row(rule: Rule, fault: Fault, facts: Facts) -> Catch:
    shape = facts.shape(fault.dataset)
    match fault.kind, rule:
        case FaultKind.DUPLICATE, rules.Unique(columns):
            repeated = not fault.columns or tested_key(columns, shape) <= tested_key(fault.columns, shape)
            # A key that was invented upstream still repeats when this model's own join fans out.
            made = facts.invention(fault.dataset, columns)
            caught = repeated and (
                not made or (made.dataset != fault.dataset and made.column in fault.columns)
            )
        case FaultKind.NULL, rules.NotNull(column):
            caught = column in fault.columns
        case FaultKind.ORPHAN | FaultKind.UNKNOWN_VALUE, rules.Reference(columns):
            caught = columns == fault.columns
        case FaultKind.ORPHAN | FaultKind.UNKNOWN_VALUE, rules.AcceptedValues(column, negated=False):
            caught = (column,) == fault.columns
        case FaultKind.STALE, rules.Recency(column):
            rebuilt = facts.datasets[fault.dataset].kind is DatasetKind.MODEL
            rebuilt = rebuilt and not facts.incremental(fault.dataset)
            caught = column is not None and not (rebuilt and column in shape.stamped)
        case FaultKind.DUPLICATE, rules.RowCount(bounds) if bounds.low == bounds.high is not None:
            return Catch.MAYBE
        case FaultKind.DUPLICATE, rules.Reconciles():
            return Catch.MAYBE
        case _, rules.RowRule(condition) if fault.kind is not FaultKind.DUPLICATE:
            return Catch.MAYBE if any(name in condition.lower() for name in fault.columns) else Catch.NO
        case _:
            caught = False
    return Catch.YES if caught else Catch.NO
