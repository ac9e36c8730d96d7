"""What an audit adds to its repository's history, and what people have yet to be told."""

from collections import Counter
from datetime import UTC, datetime

from dq_location.audit.neighbours import foreign_reads
from dq_location.model.audit import Audit, Ending
from dq_location.model.finding import DefectClass, Finding, Status
from dq_location.model.values import replace
from dq_location.model.wording import counted
from dq_location.orchestration.ledger import Known, Standing
from dq_location.orchestration.session import Session
from dq_location.report.score import Score
from dq_location.report.summary import incomplete_sentence
from dq_location.triage.history import Ended, since


class Changes:
    """The head is set against the commit before it, and a preview against the head."""

    def __init__(self, session: Session) -> None:
        self._session, self._audit = session, session.audit
        self._history = history = session.ledger.history(session.watched.name)
        commit = session.checkout.commit
        again = commit and history.latest and history.latest.commit == commit and not session.preview
        self._base = history.previous if again else history.latest
        self._difference = since(self._audit, self._base.debts if self._base else (), self._against)
        self._untold = since(self._audit, history.told, "what people have been told")
        # Its gate would count new findings only.
        self.compared = replace(self._audit, comparison=self._difference.comparison)

    def ended(self, defect: DefectClass | None = None) -> list[Ended]:
        return [it for it in self._difference.ended if defect is None or defect in it.classes]

    def counts(self, defect: DefectClass | None = None) -> dict[str, int]:
        """All count findings. One that can no longer be read stands until it is seen to be fixed."""
        shown = [it for it in findings_in(self._audit, defect) if it.shown]
        unread = [it for it in self.ended(defect) if it.how is Ending.UNREAD and not it.in_part]
        statuses = Counter([*(it.status for it in shown), *(it.status for it in unread)])
        return {
            "confirmed": statuses[Status.CONFIRMED],
            "flagged": statuses[Status.FLAGGED],
            "new": sum(map(self.compared.is_new, shown)),
            "fixed": sum(it.how is Ending.FIXED for it in self.ended(defect)),
        }

    @property
    def sentence(self) -> str:
        if not self._base:
            return "There is no earlier audit to compare with."
        endings = Counter(it.how for it in self.ended())
        others = "".join(f", {endings[it]:,} {it}" for it in Ending if endings[it] or it is Ending.FIXED)
        return f"Compared with {self._against}: {counted(self.counts()['new'], 'new finding')}{others}."

    @property
    def news(self) -> list[Finding]:
        """The findings that fail the gate and that no alert has named, with only their new subjects."""
        untold = self._untold.comparison.introduced
        return [replace(it, subjects=untold[it.id]) for it in self._audit.failing if it.id in untold]

    @property
    def newly_incomplete(self) -> bool:
        return self._audit.incomplete and not self._history.told_incomplete

    def record(self, protection: Score, *, told: bool) -> None:
        session, audit, history = self._session, self._audit, self._history
        name, counts = session.watched.name, self.counts()
        # What could not be read this time is not taken for gone.
        earlier = session.ledger.standings([name]).get(name) if audit.blocked else None
        if not session.crash:
            latest = Known(session.checkout.commit, self._difference.remembered)
            history = replace(history, latest=latest, previous=self._base)
            if told:
                history = replace(history, told=self._untold.remembered, told_incomplete=audit.incomplete)
        standing = Standing(
            commit=session.checkout.commit,
            run_id=session.run_id,
            time=datetime.now(UTC).isoformat(timespec="seconds"),
            gate=audit.gate,
            crashed=bool(session.crash),
            incomplete=session.crash or (incomplete_sentence(audit) if audit.incomplete else ""),
            failing=max(len(audit.failing), earlier.failing if earlier else 0),
            confirmed=counts["confirmed"],
            flagged=counts["flagged"],
            new=counts["new"],
            protection=None if audit.incomplete else protection.share,
            figure=protection.figure,
            reads=tuple(
                sorted({*foreign_reads(audit.evidence.repository), *(earlier.reads if earlier else ())})
            ),
        )
        session.ledger.record(name, standing, history)

    @property
    def _against(self) -> str:
        return f"commit {self._base.commit[:7]}" if self._base and self._base.commit else "the audit before"


def findings_in(audit: Audit, defect: DefectClass | None) -> list[Finding]:
    """Those of one class, with those that it is folded into; for no class, all."""
    return [it for it in audit.findings if defect is None or defect in (it.defect, *it.also)]
