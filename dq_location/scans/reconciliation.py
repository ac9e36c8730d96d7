"""An incremental aggregate can drift from its detail and nothing notices.

An aggregate is recognised by its SQL first, and by a name such as `*_daily` second. One that is rebuilt in
full cannot drift.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from dq_location.facts.controls import is_about_more_than_keys
from dq_location.facts.index import Facts
from dq_location.model.data_test import Kind
from dq_location.model.dataset import Dataset, DatasetKind, Materialization
from dq_location.model.finding import COUNT, Candidate, Status, Subject
from dq_location.model.proof import Fault, FaultKind
from dq_location.model.query import GAP
from dq_location.model.remedy import AddTest
from dq_location.model.rule import Reconciles, Reference
from dq_location.model.span import Location
from dq_location.scans.bare_names import read_by_name
from dq_location.scans.groups import Groups
from dq_location.scans.rule import Suspect, at_most, cite
from dq_location.sql.clock import mentions_clock

_AGGREGATE_NAME = re.compile(r"(?:^|_)(?:hourly|daily|weekly|monthly|agg|rollup|summary|totals)(?:_|$)")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def unreconciled_aggregate(facts: Facts, suspect: Suspect) -> Iterator[Candidate]:
    """No test would notice an incremental aggregate that no longer matches its detail.

    A late, corrected or deleted row falls behind the incremental filter, and the total stays wrong for
    good. A reconciliation that inner-joins the two sides, or compares only counts, misses some of that.

    ```sql
    select sold_on, sum(amount) from sales
    where sold_on >= (select max(sold_on) from {{ this }}) group by 1
    ```

    Fix: add a test that full-joins the aggregate to a fresh total of the detail.
    """
    groups, doubts = facts.once(Groups), facts.once(read_by_name)
    for dataset in facts.own(DatasetKind.MODEL):
        shape, incremental = facts.shape(dataset.id), facts.incremental(dataset.id)
        by_name = incremental and bool(shape.unreadable and _AGGREGATE_NAME.search(dataset.name.lower()))
        details = [
            d for d in (dataset.parents if by_name else _details_of(dataset, facts)) if d != dataset.id
        ]
        if not details:
            continue
        detail = _compared_with(dataset, details, facts) if incremental else details[0]
        branch = dataset.increment.origin or dataset.span
        area = groups.area(dataset) if incremental else dataset.project
        candidate = replace(
            suspect(
                Subject(dataset.id),
                area,
                f"{dataset.name} can drift from {facts.name(detail)} and no test fails",
                Location(
                    branch if branch.file == dataset.span.file else dataset.span,
                    f"totals {facts.name(detail)}",
                ),
                cite(dataset.materialization.origin if incremental else None, "built incrementally"),
                cite(dataset.properties, f"the tests of {dataset.name}"),
            ),
            headline=f"{COUNT} aggregates in {area} have no reconciliation that catches drift",
            violation=Fault(FaultKind.DRIFT, dataset.id, other=detail),
            advice="Add a test that full-joins the aggregate to a fresh total of its detail.",
            remedies=(AddTest(dataset.id, Reconciles(detail)),),
        )
        ceiling = _ceiling(dataset, details, facts)
        if not ceiling and dataset.id in doubts:
            ceiling = Status.FLAGGED, doubts[dataset.id]
        yield at_most(ceiling[0], candidate, ceiling[1]) if ceiling else candidate


def _ceiling(dataset: Dataset, details: list[str], facts: Facts) -> tuple[Status, str] | None:
    shape, key = facts.shape(dataset.id), dataset.unique_key.value
    if not facts.incremental(dataset.id):
        return Status.REFUTED, "an aggregate that is rebuilt in full cannot drift"
    if shape.unreadable:
        return Status.FLAGGED, f"only its name says that it is an aggregate: {shape.unreadable}"
    if shape.stamped.intersection(key):
        return Status.REFUTED, "it keeps the totals as they stood on each day"
    if not dataset.increment.value and not key:
        return Status.FLAGGED, "with no incremental branch and no key, it may be a history of past totals"
    if not dataset.increment.value and not _depends_on_the_day(dataset):
        # A late or corrected row is picked up, and only a group that vanishes stays behind.
        return Status.HARDENING, "each run totals all of the detail and merges the result"
    if comparing := _tested_comparison(dataset, details, facts):
        return Status.FLAGGED, f"the tests of {comparing} see both, and may reconcile them"
    return None


def _details_of(dataset: Dataset, facts: Facts) -> tuple[str, ...]:
    """An incremental model may also store the totals that a view computes for it."""
    shape = facts.shape(dataset.id)
    if shape.details or len(shape.drivers) != 1 or shape.keys or not facts.incremental(dataset.id):
        return shape.details
    parent = facts.datasets.get(shape.drivers[0])
    unstored = parent and parent.materialization.value in (Materialization.VIEW, Materialization.EPHEMERAL)
    return facts.shape(parent.id).details if parent and unstored else ()


def _depends_on_the_day(dataset: Dataset) -> bool:
    """A date in the SQL may be one that a variable supplies."""
    text = dataset.query.text if dataset.query else ""
    return mentions_clock(text) or bool(_DATE.search(text)) or GAP in text


def _tested_comparison(dataset: Dataset, details: list[str], facts: Facts) -> str:
    """A model that sets the aggregate beside its detail, or that a test sets beside the detail."""
    children = facts.repository.children(dataset.id)
    upstream = {*details, *facts.repository.ancestors(details)} if children else set()
    for child in children:
        parents = set(facts.datasets[child].parents) - {dataset.id}
        for test in filter(is_about_more_than_keys, facts.strict(child)):
            if (parents and parents <= upstream) or not upstream.isdisjoint(test.reads):
                return facts.name(child)
    return ""


def _compared_with(dataset: Dataset, details: list[str], facts: Facts) -> str:
    """The detail that a test already compares it with, which may lie further upstream, or else the first."""
    tests = [t for t in facts.reading(dataset.id) if t.kind is not Kind.UNIT]
    compared = [d for t in tests if not any(isinstance(r, Reference) for r in t.rules) for d in t.reads]
    if set(compared) <= {dataset.id}:
        return details[0]
    upstream = {*details, *facts.repository.ancestors(details)} - {dataset.id}
    found = [name for name in compared if name in details] + [name for name in compared if name in upstream]
    return [*found, *details][0]
