"""Tests downstream that may catch a violation, where the SQL leaves it open whether it gets that far."""

import re
from collections.abc import Iterator

from dq_location.facts.controls import Catch, could_catch, forbids_rows
from dq_location.facts.flow import echoes, faults_behind, slice_suffices
from dq_location.facts.index import MAX_HOPS, Facts
from dq_location.model.data_test import DataTest
from dq_location.model.proof import Fault, FaultKind, Verdict
from dq_location.model.rule import AcceptedValues, Range, Rule
from dq_location.sql.clock import mentions_clock

_EVERY_ROW = re.compile(r"(?:--.*\n\s*+)*+select\s[\w*,\s]{1,500}?\sfrom\s+\w+", re.IGNORECASE)


def possible_controls(fault: Fault, facts: Facts) -> Iterator[DataTest]:
    yield from _of_audit_models(fault, facts)
    for echo in _possible_echoes(fault, facts):
        for test in facts.strict(echo.dataset):
            if not test.settings.where.value and could_catch(test, echo, facts) is Catch.YES:
                yield test
    if fault.kind is FaultKind.EMPTY:
        yield from _untried_on_emptied(fault, facts)


def _emptied_with(empty: Fault, facts: Facts) -> Iterator[Fault]:
    return (echo for echo in echoes(empty, facts) if echo.kind is FaultKind.EMPTY)


def _untried_on_emptied(empty: Fault, facts: Facts) -> Iterator[DataTest]:
    for echo in _emptied_with(empty, facts):
        for test in facts.strict(echo.dataset):
            untried = facts.evidence.trials[test.id].verdict is Verdict.UNPROVEN and not test.advisory
            if untried and not test.rules and could_catch(test, echo, facts):
                yield test


def _of_audit_models(fault: Fault, facts: Facts) -> Iterator[DataTest]:
    """A model that nothing reads may list the bad rows, or count the rows of each key, for a test."""
    repository = facts.repository
    for child in (it for it in repository.children(fault.dataset) if not repository.children(it)):
        counts = any(set(key.columns) == set(fault.columns) for key in facts.shape(child).keys)
        counts = counts and fault.kind is FaultKind.DUPLICATE and bool(facts.shape(child).details)
        for test in facts.strict(child):
            if _fails_on_any_row(test) or (counts and any(map(_allows_only_one, test.rules))):
                yield test


def _fails_on_any_row(test: DataTest) -> bool:
    return forbids_rows(test) or (
        test.query is not None and _EVERY_ROW.fullmatch(test.query.text) is not None
    )


def _allows_only_one(rule: Rule) -> bool:
    listed = isinstance(rule, AcceptedValues) and rule.values == ("1",)
    return listed or (isinstance(rule, Range) and rule.bounds.high == "1")


def _possible_echoes(fault: Fault, facts: Facts) -> Iterator[Fault]:
    if fault.kind is FaultKind.DUPLICATE and not facts.use(fault.dataset).final:
        # A merge hides a row that comes again later, but not two that come in one batch.
        yield from echoes(fault, facts, partly=slice_suffices(fault.dataset, facts), past_merges=True)
    if fault.kind is FaultKind.DUPLICATE:
        yield from (Fault(fault.kind, reader) for reader in _partial_readers(fault.dataset, facts))
    elif fault.kind is FaultKind.NULL:
        yield from _in_other_copies(fault, facts)
        shape = facts.shape(fault.dataset)
        for join in shape.joins:
            if any(shape.name_of((join.left, column)) in fault.columns for column in join.left_columns):
                yield from (null for null in _left_null(join.right, facts) if null.dataset == fault.dataset)
    elif fault.kind is FaultKind.ORPHAN:
        joiners = (fault.dataset, *facts.repository.children(fault.dataset))
        yield from (null for null in _left_null(fault.other or "", facts) if null.dataset in joiners)
    elif fault.kind is FaultKind.EMPTY:
        for each in (fault, *_emptied_with(fault, facts)):
            yield from _left_null(each.dataset, facts)


def _partial_readers(dataset: str, facts: Facts) -> Iterator[str]:
    """Those that repeat a repeated row if they take it, and whose tests the team may well rely on.

    A join to the dataset doubles the rows that refer to it. A reader of every row, or of every new one,
    may test the key under another name. A `select *` that nothing reads is there to be tested. What the
    only reader of an inner model filters out reaches nobody.
    """
    readers = facts.repository.children(dataset)
    sole = len(readers) == 1 and not facts.use(dataset).final
    for child in readers:
        shape = facts.shape(child)
        for_tests = shape.passes == (dataset,) and not shape.columns and not facts.repository.children(child)
        # A filter on the clock never sees a repeat that lies on two days.
        query = facts.datasets[child].query
        steady = sole and query is not None and not mentions_clock(query.text)
        every_row = steady or not shape.filters or facts.incremental(child)
        if dataset in shape.repeats and (for_tests or every_row or dataset not in shape.drivers):
            yield child


def _in_other_copies(null: Fault, facts: Facts) -> Iterator[Fault]:
    """A NULL that can only have come from upstream also reaches the others who copy that column."""
    on_its_way = {null.dataset}
    for _ in range(MAX_HOPS):
        if len(behind := faults_behind(null, facts)) != 1:
            return
        (null,) = behind
        yield from (echo for echo in echoes(null, facts) if echo.dataset not in on_its_way)
        on_its_way.add(null.dataset)


def _left_null(unmatched: str, facts: Facts) -> Iterator[Fault]:
    """An outer join that finds no row in a table fills its columns with NULLs."""
    for child in facts.repository.children(unmatched):
        shape = facts.shape(child)
        for column, (parent, _) in shape.copies.items() if unmatched not in shape.needs else ():
            if parent == unmatched and column in shape.optional:
                yield Fault(FaultKind.NULL, child, (column,))
