"""Puts a change's losses beside the head's findings, and decides which of them are new."""

from collections.abc import Sequence
from datetime import date

from dq_location.model.audit import Audit
from dq_location.model.finding import Finding, Severity, Status, Subject
from dq_location.model.policy import Policy, Waiver
from dq_location.model.values import replace
from dq_location.triage.compare import (
    CHANGE_RULES,
    against_audit,
    debt_of,
    debts_now,
    whatever_the_rule,
)
from dq_location.triage.gate.blame import Blame
from dq_location.triage.gate.change import Change
from dq_location.triage.gate.findings import loss_findings
from dq_location.triage.gate.losses import Loss
from dq_location.triage.gate.notices import exposure_notice, terms_of, waiver_notices


class Decision:
    """Both audits come unwaived. The waivers are each side's own, from its settings and its files."""

    def __init__(
        self,
        change: Change,
        audits: tuple[Audit, Audit],
        waivers: tuple[Sequence[Waiver], Sequence[Waiver]],
        losses: Sequence[Loss],
    ) -> None:
        earlier, later = audits
        self._change, self._blame = change, Blame(change, earlier, losses)
        new = against_audit(later, earlier, change.links, "").introduced
        caused = [replace(it, subjects=new[it.id]) for it in later.findings if it.id in new]
        findings = (*loss_findings(losses, caused), *later.findings)
        # With its losses, the confirmed ones first.
        self.audit = replace(later, findings=tuple(sorted(findings, key=_is_unconfirmed)))
        known = {whatever_the_rule(it) for it in debts_now(earlier, change.links, later.evidence)}
        self._worse = {
            (finding.id, subject)
            for finding in caused
            for subject in finding.subjects
            if whatever_the_rule(debt_of(finding, subject, later.evidence)) in known
            and self._blame.is_own(finding, subject)
        }
        old = {terms_of(it, change.links.tests.get) for it in waivers[0]}
        self._new_waivers = dict.fromkeys(it for it in waivers[1] if terms_of(it) not in old)

    def is_outgrown(self, waiver: Waiver, finding: Finding, subject: Subject) -> bool:
        """A waiver of the base covers a loss only by naming its rule, and nothing that has got worse."""
        if waiver in self._new_waivers:
            return False
        if finding.rule in CHANGE_RULES:
            return waiver.finding != finding.rule
        return (finding.id, subject) in self._worse

    def compared(self, later: Audit, earlier: Audit, against: str, policy: Policy, today: date) -> Audit:
        """Both are waived by now."""
        comparison = against_audit(later, earlier, self._change.links, against)
        introduced, exposed, blame = {}, [], self._blame
        for finding in later.findings:
            untold = [
                it for it in comparison.introduced.get(finding.id, ()) if not blame.is_told(finding, it)
            ]
            if own := tuple(it for it in untold if blame.is_own(finding, it)):
                introduced[finding.id] = own
            if finding.status is Status.CONFIRMED:
                exposed += [(finding, it) for it in untold if it not in own]
        notices = (
            *waiver_notices(list(self._new_waivers), self.audit, today),
            *exposure_notice(exposed, later.evidence.repository),
        )
        new = (it for it in later.findings if it.id in introduced)
        advice = frozenset(it.id for it in new if self._is_advice(it, introduced[it.id], policy))
        comparison = replace(comparison, introduced=introduced, advice=advice, notices=notices)
        return replace(later, comparison=comparison)

    def _is_advice(self, finding: Finding, subjects: Sequence[Subject], policy: Policy) -> bool:
        """A test that is dead by accident is never that."""
        if finding.rule in CHANGE_RULES or finding.severity is Severity.HIGH:
            return False
        gated = {finding.defect, *finding.also} & {*policy.fail_on_new}
        return not gated or all(map(self._blame.only_adds_a_test, subjects))


def _is_unconfirmed(finding: Finding) -> bool:
    return finding.status is not Status.CONFIRMED
