from pathlib import Path

import pytest

from dq_location.audit.pipeline import EVERY_MODEL, Options, audit
from dq_location.audit.replay import confirm
from dq_location.model.finding import Status
from dq_location.model.proof import Oracle, Outcome
from dq_location.model.values import replace
from dq_location.oracles.replay import referee
from dq_location.oracles.replay.referee import Referee, replayable

FIXTURE = Path(__file__).parents[3] / "dbt_fixture"


@pytest.fixture(scope="module")
def audited():
    return audit(FIXTURE, Options(mutate=EVERY_MODEL))


def test_real_dbt_gives_the_fixtures_experiments_the_same_verdicts(audited):
    shown = [proof for finding in audited.findings if finding.shown for proof in finding.proofs]
    tried = [proof for trial in audited.evidence.trials.values() for proof in trial.proofs]
    planted = [proof for proofs in audited.faults.values() for proof in proofs]
    one_of_each_kind = {
        (proof.oracle, proof.outcome, bool(proof.experiment.expected)): proof
        for proof in filter(replayable, planted + tried)
    }
    proofs = [*filter(replayable, shown), *one_of_each_kind.values()]

    rulings = Referee(proofs, audited.evidence).rule()

    assert [(ruling.proof.planted, str(ruling)) for ruling in rulings if not ruling.agrees] == []
    assert {ruling.proof.oracle for ruling in rulings} == set(Oracle) - {Oracle.JOB, Oracle.FIX}
    assert [not ruling.failed for ruling in rulings] == [p.outcome is Outcome.SURVIVED for p in proofs]
    assert any(ruling.failed and ruling.proof.experiment.expected for ruling in rulings)


def test_a_finding_is_flagged_if_dbt_does_not_reproduce_it(audited):
    honest = confirmed(audited, Oracle.SLICE)
    caught = next(p for t in audited.evidence.trials.values() for p in t.proofs if p.caught_by)
    untrue = replace(honest, proofs=(replace(caught, outcome=Outcome.SURVIVED, caught_by=()),))
    rebuilt = next(p for p in confirmed(audited, Oracle.INPUT).proofs if p.oracle is Oracle.INPUT)
    steps = tuple(replace(step, sql="select no_such_column") for step in rebuilt.experiment.steps)
    unbuildable = replace(rebuilt, experiment=replace(rebuilt.experiment, tests=(), steps=steps))

    kept, flagged, broken = confirm(
        [honest, untrue, replace(honest, proofs=(unbuildable,))], audited.evidence
    )

    assert (kept.status, kept.proofs[0].confirmed) == (Status.CONFIRMED, True)
    assert (flagged.status, flagged.proofs[0].confirmed) == (Status.FLAGGED, False)
    assert flagged.reason.startswith(f"real dbt disagrees about {caught.planted}")
    assert broken.status is Status.FLAGGED
    assert "no_such_column" in broken.reason


def test_a_dbt_that_does_not_finish_leaves_the_gate_shut(audited, monkeypatch):
    monkeypatch.setattr(referee, "MAX_DBT_SECONDS", 0)

    (finding,) = confirm([confirmed(audited, Oracle.SLICE)], audited.evidence)

    assert finding.status is Status.CONFIRMED
    assert "real dbt could not be asked" in finding.reason
    assert {proof.confirmed for proof in finding.proofs} == {None}


def confirmed(audited, oracle):
    return next(
        finding
        for finding in audited.findings
        if finding.status is Status.CONFIRMED and any(proof.oracle is oracle for proof in finding.proofs)
    )
