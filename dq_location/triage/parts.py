"""Retells a grouped finding for the part of it that counts: what is new, not waived, or asked for."""

from collections.abc import Mapping, Sequence

from dq_location.facts.index import Facts
from dq_location.model.audit import Audit
from dq_location.model.finding import Finding, Subject
from dq_location.model.proof import Oracle
from dq_location.model.values import replace
from dq_location.triage.findings import findings_of


def cut_down(audit: Audit, findings: Sequence[Finding]) -> Audit:
    """The audit with these findings, of which some have fewer subjects than they had."""
    whole = {finding.id: finding.subjects for finding in audit.findings}
    parts = {it.id: it.subjects for it in findings if it.subjects != whole.get(it.id)}
    return _retold(replace(audit, findings=tuple(findings)), parts)


def about_what_is_new(audit: Audit) -> Audit:
    """Otherwise a pull request would be sent to a model that it never touched."""
    new = {finding.id: audit.new_subjects(finding) for finding in audit.findings}
    return _retold(audit, {it.id: new[it.id] for it in audit.findings if new[it.id] not in ((), it.subjects)})


def _retold(audit: Audit, parts: Mapping[str, Sequence[Subject]]) -> Audit:
    findings = list(audit.findings)
    # A finding's waived part has the same cause as its rest, and would be grouped with it again.
    for shown in (True, False):
        wanted = {
            (finding.rule, frozenset(parts[finding.id])): index
            for index, finding in enumerate(findings)
            if finding.id in parts and finding.shown is shown
        }
        subjects = {(rule, subject) for rule, part in wanted for subject in part}
        claims = [it for it in audit.claims if (it.rule, it.subject) in subjects]
        for part in findings_of(claims, audit.faults, Facts(audit.evidence)) if claims else ():
            if (index := wanted.pop((part.rule, frozenset(part.subjects)), None)) is not None:
                findings[index] = _told_as(findings[index], part)
    return replace(audit, findings=tuple(findings))


def _told_as(finding: Finding, part: Finding) -> Finding:
    # What real dbt said, and the proof of a patch, came after the findings were first made.
    ruled = {id(proof.experiment): proof for proof in finding.proofs if proof.confirmed is not None}
    proofs = [ruled.get(id(proof.experiment), proof) for proof in part.proofs]
    # A regression that is told in the reason is as serious whichever subjects are left.
    if finding.status is part.status and finding.reason == finding.ruled_reason:
        finding = replace(finding, severity=part.severity, ruling=part.ruling)
        finding = replace(finding, reason=part.reason, ruled_reason=part.reason)
    return replace(
        finding,
        title=part.title,
        locations=part.locations,
        proofs=(*proofs, *(proof for proof in finding.proofs if proof.oracle is Oracle.FIX)),
        settle=finding.settle and (part.settle or finding.settle),
        faults=part.faults,
        remedies=part.remedies,
    )
