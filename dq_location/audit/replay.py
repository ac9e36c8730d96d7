"""Gives real dbt the last word on the experiments behind the findings."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from dq_location.model.audit import Audit
from dq_location.model.evidence import Evidence
from dq_location.model.finding import Finding, Status
from dq_location.model.proof import Outcome, Proof
from dq_location.model.values import replace
from dq_location.oracles.replay.referee import DbtFailed, Referee, Ruling, replayable

CONFIRMED_PER_FINDING = 3


class NothingToReplay(Exception):
    pass


class Replay(Struct, frozen=True):
    clean: Ruling
    planted: Ruling
    # What to give plain dbt in the kept project, in order.
    commands: list[str]

    @property
    def agrees(self) -> bool:
        return self.clean.green and self.planted.agrees


def replay(audit: Audit, finding: Finding, keep: Path | None) -> Replay:
    """Raises `NothingToReplay` and `DbtFailed`."""
    proofs = _worth_replaying(finding)
    if not proofs:
        raise NothingToReplay("no experiment on data stands behind it, so there is nothing for dbt to repeat")
    referee = Referee(proofs[:1], audit.evidence)
    if keep:
        referee.write(keep)
    ((clean, planted),) = referee.rule_before_and_after()
    return Replay(clean, planted, referee.commands())


def confirm(findings: Sequence[Finding], evidence: Evidence) -> tuple[Finding, ...]:
    """A finding whose experiment dbt does not reproduce is only flagged."""
    chosen = [p for f in findings if f.shown for p in _worth_replaying(f)[:CONFIRMED_PER_FINDING]]
    proofs = list({id(proof): proof for proof in chosen}.values())
    try:
        rulings = Referee(proofs, evidence).rule() if proofs else []
    except DbtFailed as error:
        # That is no disagreement. Flagging every finding for it would let a broken dbt open the gate.
        note = f"real dbt could not be asked: {error}"
        return tuple(
            replace(f, reason="; ".join(filter(None, (f.reason, note))))
            if f.shown and _worth_replaying(f)
            else f
            for f in findings
        )
    objections = {id(ruling.proof): "" if ruling.agrees else _objection(ruling) for ruling in rulings}
    return tuple(_ruled(finding, objections) for finding in findings)


def _worth_replaying(finding: Finding) -> list[Proof]:
    return sorted(filter(replayable, finding.proofs), key=lambda proof: proof.outcome is not Outcome.SURVIVED)


def _objection(ruling: Ruling) -> str:
    return f"real dbt disagrees about {ruling.proof.planted} ({ruling})"


def _ruled(finding: Finding, objections: dict[int, str]) -> Finding:
    proofs = tuple(
        replace(p, confirmed=not objections[id(p)]) if id(p) in objections else p for p in finding.proofs
    )
    objection = next(filter(None, (objections.get(id(proof)) for proof in finding.proofs)), None)
    if objection and finding.shown:
        return replace(finding, proofs=proofs, status=Status.FLAGGED, reason=objection)
    return replace(finding, proofs=proofs)
