"""What only a comparison can show: a test weakened or deleted, and a job that stopped running tests."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from dq_location.model.audit import Audit, WaiverState
from dq_location.model.finding import DefectClass, Finding, Severity, Status
from dq_location.model.remedy import Fix
from dq_location.triage.change import Change, Regression
from dq_location.triage.compare import DELETED, NO_LONGER_RUN, WEAKENED
from dq_location.triage.findings import finding_id
from dq_location.triage.renames import Successors
from dq_location.triage.waive import waiver_for

EXPLANATIONS = {
    WEAKENED: """A test that could stop a job before the change lets more through after it.

It was disabled or set to warn, its threshold or its tolerated share went up, or its SQL no longer
catches the row that it caught. A new `where` is flagged, since a slice can be part of the rule. It is no
finding if another test does the same work.

Fix: restore the setting, or waive the finding with the reason.""",
    DELETED: """A test that could stop a job is gone, and what it guarded is still there.

It is no finding if its model or column went with it, or if another test does the same work. It is flagged
if a new test may have taken its place.

Fix: restore the test, or waive the finding with the reason.""",
    NO_LONGER_RUN: """A job used to stop for a test's failure, and no job of its kind does now.

Production jobs and pull-request jobs are compared apart. It is flagged if a job that cannot be followed
may still run the test, or if only the pull-request job lost it.

Fix: run the tests again, or declare the job that does in `dq-scan.toml`.""",
}
_FIXES = {
    WEAKENED: "Restore the test's strictness, or waive this finding with the reason for relaxing it.",
    DELETED: "Restore the test, or waive this finding with the reason that it is no longer needed.",
    NO_LONGER_RUN: "Have the job run these tests and stop when they fail, or declare the job that does.",
}


def with_regressions(audit: Audit, earlier: Audit, links: Successors) -> Audit:
    """Puts the regressions first. One that a new failing finding already reports is told in that finding."""
    change = Change(earlier, audit, links)
    # A waiver that the base had for a finding's id was not written to accept this change.
    accepted = {
        (use.waiver.finding or "").lower() for use in earlier.waivers if use.state is WaiverState.USED
    }
    reported = {
        key: finding.id
        for finding in audit.failing
        for subject in audit.new_subjects(finding)
        if accepted.isdisjoint((finding.id, finding.other_ids.get(subject)))
        for key in (subject.test, (subject.dataset, subject.column))
        if key
    }
    folded, groups = defaultdict(list), defaultdict(list)
    for it in (*change.weakened(), *change.deleted(), *change.no_longer_run()):
        if host := reported.get(it.subject.test or (it.subject.dataset, it.subject.column)):
            folded[host].append(it)
        else:
            groups[it.rule, it.cause, it.doubt].append(it)
    own = sorted(map(_finding, groups.values()), key=lambda finding: finding.status is not Status.CONFIRMED)
    told = (
        replace(it, reason=f"{_title(folded[it.id])}. {it.reason}".strip()) if it.id in folded else it
        for it in audit.findings
    )
    return replace(
        audit, findings=tuple(sorted((*own, *told), key=lambda it: it.status is not Status.CONFIRMED))
    )


def _title(group: Sequence[Regression]) -> str:
    first = group[0]
    tests = first.test if len(group) == 1 else f"{len(group):,} tests"
    verb = {WEAKENED: "weakens", DELETED: "deletes", NO_LONGER_RUN: "stops gating"}[first.rule]
    return f"This change {verb} {tests}" + (f": {first.what}" if first.what else "")


def _finding(group: Sequence[Regression]) -> Finding:
    first = group[0]
    defect = DefectClass.NEVER_RUNS if first.rule == NO_LONGER_RUN else DefectClass.CANNOT_FAIL
    name = finding_id(defect, (first.rule, first.cause, first.doubt))
    return Finding(
        id=name,
        defect=defect,
        rule=first.rule,
        status=Status.FLAGGED if first.doubt else Status.CONFIRMED,
        severity=Severity.MEDIUM,
        title=_title(group),
        subjects=tuple(dict.fromkeys(it.subject for it in group)),
        locations=tuple(dict.fromkeys(it.location for it in group)),
        fix=Fix(_FIXES[first.rule]),
        proofs=first.proofs,
        reason=first.doubt,
        settle=waiver_for(name),
        candidates=len(group),
    )
