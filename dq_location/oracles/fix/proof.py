"""V563: with the patch in place, clean data still passes and the same violation now fails."""

from collections.abc import Iterator, Mapping, Sequence

from dq_location.model.data_test import Basis, DataTest
from dq_location.model.job import Runs
from dq_location.model.proof import FaultKind, Oracle, Outcome, Proof, Weakness, not_run
from dq_location.model.remedy import Attempt, Goal, Respell, Tighten
from dq_location.model.values import replace
from dq_location.oracles.fix.clean_rows import CleanRows
from dq_location.oracles.fix.effects import Effects
from dq_location.oracles.laboratory import Laboratory
from dq_location.oracles.logic.trial import try_unit_test_on

_Brought = Mapping[Attempt, list[DataTest] | None]


def prove(
    brought: _Brought, effects: Effects, laboratory: Laboratory, clean: CleanRows
) -> dict[Attempt, Proof]:
    """The laboratory has the tests of all the attempts. A catch counts only for the one that `brought` it."""
    prover = _Prover(brought, effects, laboratory, clean)
    return {attempt: prover.proof(attempt) for attempt in brought}


class _Prover:
    def __init__(self, brought: _Brought, effects: Effects, laboratory: Laboratory, clean: CleanRows) -> None:
        self._brought, self._effects, self._laboratory, self._clean = brought, effects, laboratory, clean
        self._trials = laboratory.try_tests(
            test for attempt, tests in brought.items() if not attempt.mutant for test in tests or ()
        )
        violations = (it.goal.violation for it, tests in brought.items() if tests and it.goal.violation)
        wanted = [fault for fault in dict.fromkeys(violations) if fault.kind is not FaultKind.LOGIC]
        self._planted, _ = laboratory.plant(wanted)

    def proof(self, attempt: Attempt) -> Proof:
        experiments = list(self._experiments(attempt))
        if failed := next((it for it in experiments if it.outcome is not Outcome.CAUGHT), None):
            got_through = f"{failed.planted} would still get through"
            why = got_through if failed.outcome is Outcome.SURVIVED else failed.reason
            return not_run(Oracle.FIX, f"the patch is not offered: {why}")
        proof = next((it for it in experiments if it.basis is not Basis.STATIC), experiments[0])
        names = dict.fromkeys(self._effects.after.tests[test].name for test in proof.caught_by)
        ending = f"clean rows pass and {', '.join(names)} fails" if names else "the job fails"
        # What it cites and whom it names exist only in the patched files.
        return Proof(Oracle.FIX, Outcome.CAUGHT, proof.basis, proof.planted, f"with the patch, {ending}")

    def _experiments(self, attempt: Attempt) -> Iterator[Proof]:
        """Each must be a catch."""
        tests = self._brought[attempt]
        if damage := self._effects.damage(attempt):
            yield not_run(Oracle.FIX, damage)
        elif tests is None:
            yield not_run(Oracle.FIX, "the patched files do not declare the test")
        elif not tests:
            yield from self._job_failures(attempt.goal)
        elif attempt.mutant:
            yield try_unit_test_on(attempt.mutant, tests[0], self._laboratory.bench)
        elif objection := self._clean.objection(attempt.goal, tests):
            yield not_run(Oracle.FIX, objection)
        else:
            yield from self._violations(attempt.goal, tests)

    def _violations(self, goal: Goal, tests: Sequence[DataTest]) -> Iterator[Proof]:
        # A trial starts from rows on which its test passes, then plants what the test is about.
        trials = [self._trials[test.id].proofs[0] for test in tests]
        if isinstance(goal.remedies[0], Respell):
            # The revived tests are the team's own, and any weakness of theirs is another finding.
            yield next((it for it in trials if it.outcome is Outcome.CAUGHT), trials[0])
            return
        if isinstance(remedy := goal.remedies[0], Tighten) and remedy.setting in ("severity", "enabled"):
            trial = self._trials[tests[0].id]
            if {Weakness.THRESHOLD, Weakness.UNBOUNDED}.intersection(trial.weaknesses):
                # The author's budget stays, so the test must fail once that is spent.
                yield next((it for it in trial.proofs if it.outcome is Outcome.CAUGHT), trials[0])
                return
        # A test that the twin's made-up rows do not suit is proved by its trial alone.
        seated = not any(test.id in self._laboratory.twin.absent for test in tests)
        planted = self._planted.get(goal.violation, ()) if goal.violation and seated else ()
        yield from [_credited(it, tests) for it in planted if it.outcome is not Outcome.NOT_RUN] or trials
        yield from (it for it in trials if it.outcome is Outcome.SURVIVED and not it.gap)

    def _job_failures(self, goal: Goal) -> Iterator[Proof]:
        after = self._laboratory.bench.evidence
        if not goal.tests:
            yield not_run(Oracle.FIX, "which tests the job runs is not known")
        for test in goal.tests:
            execution = after.executions.get(test)
            if execution and execution.run and execution.runs is Runs.GATING:
                yield after.failures[execution.run]
            else:
                yield not_run(Oracle.FIX, f"{self._effects.before.tests[test].name} would still stop no job")


def _credited(proof: Proof, tests: Sequence[DataTest]) -> Proof:
    """Another draft in the same batch may be what catches it."""
    own = tuple(test.id for test in tests if test.id in proof.caught_by)
    borrowed = proof.outcome is Outcome.CAUGHT and not own
    return replace(proof, outcome=Outcome.SURVIVED if borrowed else proof.outcome, caught_by=own)
