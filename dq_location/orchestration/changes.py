"""What an audit adds to its repository's history, and what people have yet to be told."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from dq_location.audit.neighbours import foreign_reads
from dq_location.model.audit import Audit, Debt, Ending
from dq_location.model.finding import Finding, Status
from dq_location.orchestration.ledger import Known, Standing
from dq_location.orchestration.session import Session
from dq_location.report.summary import comparison_sentence
from dq_location.triage.compare import against_debts, debts_of


class Changes:
    def __init__(self, session: Session) -> None:
        self._session, self._audit = session, session.audit
        self._history = history = session.ledger.history(session.watched.name)
        checkout = session.checkout
        again = history.latest and history.latest.commit == checkout.commit and not checkout.in_place
        self._base = history.previous if again else history.latest
        # The audit as set against the commit before. Its gate would count new findings only.
        self.compared = _compared(self._audit, self._base.debts if self._base else (), _label(self._base))
        self._untold = _compared(self._audit, history.told, "what people have been told")

    @property
    def sentence(self) -> str:
        return comparison_sentence(self.compared) if self._base else "This is the first audit."

    @property
    def news(self) -> list[Finding]:
        """The findings that fail the gate and that no alert has named, with only their new subjects."""
        failing = filter(self._untold.is_new, self._audit.failing)
        return [replace(finding, subjects=self._untold.new_subjects(finding)) for finding in failing]

    @property
    def newly_incomplete(self) -> bool:
        return self._audit.incomplete and not self._history.told_incomplete

    def record(self, protection: float | None, *, told: bool) -> None:
        session, audit, history = self._session, self._audit, self._history
        name = session.watched.name
        earlier = session.ledger.standings([name]).get(name)
        # What could not be read this time is not taken for gone, or it would come back as news.
        reads = {
            *foreign_reads(audit.evidence.repository),
            *(earlier.reads if earlier and audit.blocked else ()),
        }
        if not session.crash:
            latest = Known(session.checkout.commit, _still_owed(self.compared))
            history = replace(history, latest=latest, previous=self._base)
            if told:
                history = replace(history, told=_still_owed(self._untold), told_incomplete=audit.incomplete)
        standing = Standing(
            commit=session.checkout.commit,
            run_id=session.run_id,
            time=datetime.now(UTC).isoformat(timespec="seconds"),
            gate=audit.gate,
            crashed=bool(session.crash),
            failing=len(audit.failing),
            confirmed=sum(finding.status is Status.CONFIRMED for finding in audit.findings),
            flagged=sum(finding.status is Status.FLAGGED for finding in audit.findings),
            new=sum(finding.shown and self.compared.is_new(finding) for finding in audit.findings),
            protection=protection,
            reads=tuple(sorted(reads)),
        )
        session.ledger.record(name, standing, history)


def _label(base: Known | None) -> str:
    if base is None:
        return "no earlier audit"
    return f"the audit at {base.commit[:7]}" if base.commit else "the audit before"


def _compared(audit: Audit, known: Sequence[Debt], against: str) -> Audit:
    return replace(audit, comparison=against_debts(audit, known, against))


def _still_owed(compared: Audit) -> tuple[Debt, ...]:
    assert compared.comparison is not None
    return (*debts_of(compared), *(debt for debt, how in compared.comparison.ended if how is Ending.UNREAD))
