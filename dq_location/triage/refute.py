"""Tries to knock each candidate down. It sees what is claimed and the facts, not how the scan got there."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache

from dq_location.facts.controls import Catch, could_catch, tested_key
from dq_location.facts.flow import faults_behind
from dq_location.facts.index import MAX_HOPS, Facts
from dq_location.facts.usage import Standing
from dq_location.model.finding import Candidate, DefectClass, Severity, Status
from dq_location.model.proof import Fault, FaultKind, Outcome, Proof
from dq_location.model.shape import Shape
from dq_location.model.span import Location
from dq_location.triage.controls import Search


@dataclass(frozen=True, slots=True)
class Ruling:
    candidate: Candidate
    status: Status
    reason: str
    severity: Severity
    standing: Standing
    proofs: tuple[Proof, ...] = ()
    # The control that refutes it, or the tests that look like controls and are not.
    locations: tuple[Location, ...] = ()
    also: tuple[DefectClass, ...] = ()


def rule_on(candidate: Candidate, faults: Mapping[Fault, tuple[Proof, ...]], facts: Facts) -> Ruling:
    use, name = facts.use(candidate.subject.dataset), facts.name(candidate.subject.dataset)
    severity = list(Severity)[max(0, candidate.severity.rank - use.minor)]
    ruling = Ruling(candidate, candidate.ceiling, candidate.caveat, severity, use.standing, candidate.proofs)
    if candidate.ceiling is Status.REFUTED:
        return ruling
    if use.standing is Standing.SCRATCH:
        return replace(ruling, status=Status.REFUTED, reason=f"{name} is scratch, deprecated or disabled")

    search = Search(candidate, faults, facts)
    control = search.control() if use.consumed else search.own_control()
    if control:
        cited = (Location(control.test.span, "the control"),)
        return replace(
            ruling, status=Status.REFUTED, reason=control.reason, proofs=control.proofs, locations=cited
        )
    if not use.consumed:
        return replace(ruling, status=Status.HARDENING, reason=f"nothing is known to consume {name}")

    proofs = search.proofs()
    also = (*candidate.also, *([DefectClass.CANNOT_FAIL] if search.lenient_key_test() else ()))
    ruling = replace(ruling, proofs=proofs, locations=search.lookalikes(), also=also)
    untested = _untested_fault(candidate)
    if untested and (guarantee := _guarantee(untested, facts)):
        return replace(ruling, status=Status.HARDENING, reason=guarantee)
    if candidate.ceiling is not Status.CONFIRMED:
        return ruling
    # That someone wrote a test for it is evidence that a dataset matters.
    doubt = "" if candidate.subject.test else use.doubt
    doubt = doubt or _cannot_occur_today(candidate, facts) or search.doubt() or _unproven(proofs, facts)
    return replace(ruling, status=Status.FLAGGED, reason=doubt) if doubt else ruling


def _untested_fault(candidate: Candidate) -> Fault | None:
    """The violation of a missing test. A test that exists should work, whatever the SQL rules out."""
    missing = not candidate.subject.test and candidate.defect is not DefectClass.COVERAGE_SHAPE
    return candidate.violation if missing else None


def _cannot_occur_today(candidate: Candidate, facts: Facts) -> str:
    shape = facts.shape(candidate.subject.dataset or "")
    # It reads nothing and selects only NULLs, to fill a place in a standard schema.
    if shape.columns and not shape.drivers and shape.optional.issuperset(shape.columns):
        return f"{facts.name(candidate.subject.dataset)} is a placeholder, with no data so far"
    untested = _untested_fault(candidate)
    # What is published is promised to its readers, whatever is edited next.
    published = facts.use(candidate.subject.dataset).standing is Standing.PUBLISHED
    return _stopped_upstream(untested, facts) if untested and not published else ""


def _guarantee(fault: Fault, facts: Facts) -> str:
    """Why the model's present SQL cannot produce the violation. A test would still guard later edits."""
    shape, name = facts.shape(fault.dataset), facts.name(fault.dataset)
    if fault.kind is FaultKind.NULL and shape.never_null.issuperset(fault.columns):
        return f"the SQL of {name} never leaves {fault.columns[0]} NULL"
    # Each run of an incremental model only sees its own batch.
    if facts.incremental(fault.dataset):
        return ""
    if fault.kind is FaultKind.ORPHAN and _matched_with_parent(fault, shape):
        return f"{name} only keeps rows that it finds in {facts.name(fault.other)}"
    if fault.kind in (FaultKind.DUPLICATE, FaultKind.DUPLICATE_INPUT):
        whole_row = fault.kind is FaultKind.DUPLICATE_INPUT or not fault.columns
        for key in shape.keys:
            if whole_row or tested_key(key.columns, shape) <= tested_key(fault.columns, shape):
                return f"the {key.by} in {name} rules it out on every rebuild"
    return ""


def _matched_with_parent(orphan: Fault, shape: Shape) -> bool:
    """Whether the foreign key is copied from its parent, or an inner join compares the two."""
    compared = {
        (table, column)
        for join in shape.joins
        if join.inner and orphan.other in (join.left, join.right)
        for table, columns in ((join.left, join.left_columns), (join.right, join.right_columns))
        for column in columns
    }
    origins = [origin for column in orphan.columns for origin in shape.origins(column)]
    return bool(origins) and all(origin[0] == orphan.other or origin in compared for origin in origins)


def _stopped_upstream(fault: Fault, facts: Facts) -> str:
    """This refutes nothing, since the model's own SQL can change; but nothing shows the violation today."""
    final = facts.use(fault.dataset).final

    @cache
    def barrier_before(later: Fault, hops: int) -> str:
        """Every input must have one."""
        found = ""
        for earlier in faults_behind(later, facts) if hops else ():
            found = _barrier(earlier, final, facts) or barrier_before(earlier, hops - 1)
            if not found:
                break
        return found

    barrier = barrier_before(fault, MAX_HOPS)
    return barrier and f"{barrier}, so it would take an edit to {facts.name(fault.dataset)} to let it in"


def _barrier(fault: Fault, before_a_final_table: bool, facts: Facts) -> str:
    # The first table that people read needs a test of its own. A step on the way, or a copy, may not.
    tests_count = facts.use(fault.dataset).final or not before_a_final_table
    for test in facts.strict(fault.dataset) if tests_count else ():
        if not test.settings.where.value and could_catch(test, fault, facts) is Catch.YES:
            return f"{facts.describe(test)} ({test.span}) stops it upstream"
    return _guarantee(fault, facts)


def _unproven(proofs: tuple[Proof, ...], facts: Facts) -> str:
    if any(proof.outcome is Outcome.SURVIVED for proof in proofs):
        return ""
    if facts.evidence.static:
        return "no experiment was run; an audit without --static would settle it"
    return next((f"{p.oracle} could not be run: {p.reason}" for p in proofs), "no experiment could be run")
