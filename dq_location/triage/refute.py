"""Tries to knock each candidate down. It sees what is claimed and the facts, not how the scan got there."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from dq_location.facts.index import Facts
from dq_location.facts.usage import Standing
from dq_location.model.finding import Candidate, DefectClass, Severity, Status
from dq_location.model.proof import Fault, Outcome, Proof
from dq_location.model.span import Location
from dq_location.triage import guarantees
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
    # Why, though confirmed, it does little harm today.
    mitigation: str = ""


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
    if untested and (guarantee := guarantees.by_its_sql(untested, facts)):
        return replace(ruling, status=Status.HARDENING, reason=guarantee)
    if candidate.ceiling is not Status.CONFIRMED:
        return ruling
    # That someone wrote a test for it is evidence that a dataset matters.
    doubt = "" if candidate.subject.test else use.doubt
    doubt = doubt or _cannot_occur_today(candidate, facts) or search.doubt() or _unproven(proofs, facts)
    if doubt:
        return replace(ruling, status=Status.FLAGGED, reason=doubt)
    return replace(ruling, mitigation=candidate.mitigation or _mitigation(candidate, facts))


def _untested_fault(candidate: Candidate) -> Fault | None:
    """The violation of a missing test. A test that exists should work, whatever the SQL rules out."""
    missing = not candidate.subject.test and candidate.defect is not DefectClass.COVERAGE_SHAPE
    return candidate.violation if missing else None


def _cannot_occur_today(candidate: Candidate, facts: Facts) -> str:
    dataset = candidate.subject.dataset or ""
    shape, name = facts.shape(dataset), facts.name(dataset)
    # It reads nothing and selects only NULLs, to fill a place in a standard schema.
    if shape.columns and not shape.drivers and shape.optional.issuperset(shape.columns):
        return f"{name} is a placeholder, with no data so far"
    if shape.literal and not candidate.subject.test and not facts.incremental(dataset):
        return f"the rows of {name} are written in its SQL, and only an edit changes them"
    if candidate.defect is DefectClass.CANNOT_FAIL and candidate.violation:
        guarantee = guarantees.by_its_sql(candidate.violation, facts)
        return guarantee and f"{guarantee}, so the test only guards against later edits"
    if (fault := _untested_fault(candidate)) is None:
        return ""
    excuses = (guarantees.by_overwriting, _excused_by_upstream, guarantees.by_unread_sql)
    return next(filter(None, (excuse(fault, facts) for excuse in excuses)), "")


def _excused_by_upstream(fault: Fault, facts: Facts) -> str:
    """This refutes nothing, since the model's own SQL can change; but nothing shows the violation today."""
    use = facts.use(fault.dataset)
    # What is published is promised to its readers, whatever is edited next.
    if use.standing is Standing.PUBLISHED:
        return ""
    # The first table that people read needs a test of its own. A step on the way may not.
    return guarantees.upstream(fault, facts, by_any_test=not use.final)


def _mitigation(candidate: Candidate, facts: Facts) -> str:
    fault = candidate.violation
    if fault is None or candidate.defect in (DefectClass.NEVER_RUNS, DefectClass.COVERAGE_SHAPE):
        return ""
    return guarantees.by_merging(fault, facts) or guarantees.upstream(fault, facts, by_any_test=True)


def _unproven(proofs: tuple[Proof, ...], facts: Facts) -> str:
    if any(proof.outcome is Outcome.SURVIVED for proof in proofs):
        return ""
    if facts.evidence.static:
        return "no experiment was run; an audit without --static would settle it"
    return next((f"{p.oracle} could not be run: {p.reason}" for p in proofs), "no experiment could be run")
