"""Tries to knock each candidate down. It sees what is claimed and the facts, not how the scan got there."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from dq_location.facts.controls import tested_key
from dq_location.facts.index import Facts
from dq_location.facts.usage import Standing
from dq_location.model.finding import Candidate, DefectClass, Severity, Status
from dq_location.model.proof import Fault, FaultKind, Outcome, Proof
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
    if not use.consumed:
        return replace(ruling, status=Status.HARDENING, reason=f"nothing is known to consume {name}")

    search = Search(candidate, faults, facts)
    if control := search.control():
        cited = (Location(control.test.span, "the control"),)
        return replace(
            ruling, status=Status.REFUTED, reason=control.reason, proofs=control.proofs, locations=cited
        )
    proofs = search.proofs()
    also = (*candidate.also, *([DefectClass.CANNOT_FAIL] if search.lenient_key_test() else ()))
    ruling = replace(ruling, proofs=proofs, locations=search.lookalikes(), also=also)
    if guarantee := _guarantee(candidate, facts):
        return replace(ruling, status=Status.HARDENING, reason=guarantee)
    if candidate.ceiling is not Status.CONFIRMED:
        return ruling
    if doubt := search.doubt() or _unproven(proofs, facts):
        return replace(ruling, status=Status.FLAGGED, reason=doubt)
    return ruling


def _guarantee(candidate: Candidate, facts: Facts) -> str:
    """Why the model's present SQL cannot produce the violation. A test would still guard later edits."""
    fault = candidate.violation
    if fault is None or candidate.subject.test or candidate.defect is DefectClass.COVERAGE_SHAPE:
        return ""
    shape, name = facts.shape(fault.dataset), facts.name(fault.dataset)
    if fault.kind is FaultKind.NULL and shape.never_null.issuperset(fault.columns):
        return f"the SQL of {name} never leaves {fault.columns[0]} NULL"
    # Each run of an incremental model only sees its own batch.
    if fault.kind in (FaultKind.DUPLICATE, FaultKind.DUPLICATE_INPUT) and not facts.incremental(
        fault.dataset
    ):
        whole_row = fault.kind is FaultKind.DUPLICATE_INPUT or not fault.columns
        for key in shape.keys:
            if whole_row or tested_key(key.columns, shape) <= tested_key(fault.columns, shape):
                return f"the {key.by} in {name} rules it out on every rebuild"
    return ""


def _unproven(proofs: tuple[Proof, ...], facts: Facts) -> str:
    if any(proof.outcome is Outcome.SURVIVED for proof in proofs):
        return ""
    if facts.evidence.static:
        return "no experiment was run; an audit without --static would settle it"
    return next((f"{p.oracle} could not be run: {p.reason}" for p in proofs), "no experiment could be run")
