"""Reads what became of a claim's planted faults as grounds."""

from collections.abc import Iterator, Mapping

from dq_location.facts.controls import IN_A_ROW
from dq_location.facts.index import Facts
from dq_location.model.claim import Claim
from dq_location.model.data_test import DataTest, Kind
from dq_location.model.ground import Ground, Point, Source
from dq_location.model.incident import Fate, Harm
from dq_location.model.proof import Fault, FaultKind, Gap, Oracle, Outcome, Proof
from dq_location.model.rule import Reconciles
from dq_location.model.values import replace
from dq_location.sql.traits import traits_of
from dq_location.triage.controls import WHOLE_TABLE, Controls
from dq_location.triage.guarantees import always_reaches, handed_on, only_causes

ON_KEYS = (FaultKind.DUPLICATE, FaultKind.NULL, FaultKind.ORPHAN)
MAX_CAUSES = 4

Planted = Mapping[Fault, tuple[Proof, ...]]


def faults_of(claim: Claim) -> list[Fault]:
    """What to plant in the claim's own dataset, its violation first. A test under suspicion is not asked."""
    faults = filter(None, (claim.violation, *claim.faults))
    return [replace(fault, test=claim.subject.test) for fault in faults]


def causes_of(claim: Claim, facts: Facts) -> list[Fault]:
    """A fault that can only come from an input is planted there too, where more tests may see it."""
    fault = claim.violation
    if fault is None or fault.kind not in ON_KEYS or not claim.missing_test:
        return []
    # A parent that filters its rows makes orphans of its own.
    causes = [] if facts.shape(fault.other or "").filters else only_causes(fault, facts)
    return causes if len(causes) <= MAX_CAUSES else []


class Experiments:
    def __init__(self, claim: Claim, planted: Planted, controls: Controls, facts: Facts) -> None:
        self._claim, self._controls, self._facts = claim, controls, facts
        results = [(fault, planted.get(fault, ())) for fault in faults_of(claim)]
        self._proofs = results.pop(0)[1] if claim.violation else ()
        self._others = results
        self._causes = {cause: planted.get(cause, ()) for cause in causes_of(claim, facts)}

    def catches(self, *, here: bool) -> Iterator[Ground]:
        """With `here`, only by tests of the fault's own table.

        A few rows all pass a top-ten filter, so a catch refutes only where the SQL guarantees it.
        """
        fault = self._claim.violation
        tests = [
            it
            for it in self._catching_all(self._proofs)
            if not here or it.dataset == self._claim.subject.dataset
        ]
        if fault and tests and self._see_every_row(tests, fault):
            yield self._controls.ground(Source.RAN, tests[0], "catches it", self._proofs)
        elif tests:
            text = (
                f"{self._facts.cited(tests[0])} caught the rows that were tried, and does not see every row"
            )
            yield Ground(Source.RAN, Point.UNSETTLED, text, proofs=self._proofs)
        for other, proofs in self._others:
            for test in self._catching_all(proofs):
                whole = other.dataset in test.reads and not self._sees_only_part(test, fault or other)
                if whole and not self._asks_for_more(test):
                    yield self._controls.ground(Source.RAN, test, "catches it", proofs)
        stops = {cause: self._catching_all(proofs) for cause, proofs in self._causes.items()}
        if stops and all(tests and self._guard_the_input(tests, cause) for cause, tests in stops.items()):
            text = (
                f"{self._facts.cited(next(iter(stops.values()))[0])} catches each input that would bring it"
            )
            yield Ground(Source.RAN, Point.STOPPED_ELSEWHERE, text)

    def harm(self) -> Iterator[Ground]:
        ran = (proof for proof in self._proofs if proof.outcome is not Outcome.NOT_RUN)
        through = [proof for proof in ran if not self._controls.catchers(proof)]
        fates = {proof.course.fate for proof in through if proof.course}
        harms = [harm for proof in through if proof.course for harm in proof.course.harm]
        if fates == {Fate.ABSORBED} or self._only_picks_a_copy(harms):
            yield Ground(Source.RAN, Point.ABSORBED, "the SQL on the way absorbs it, and no consumer changes")
        elif harms:
            changed = ".".join(filter(None, (self._facts.name(harms[0].consumer), harms[0].column)))
            yield Ground(Source.RAN, Point.HARM, f"{changed} {harms[0].change}")
        elif through and through[0].oracle is Oracle.LOGIC:
            yield Ground(Source.RAN, Point.HARM, f"no test notices this mistake: {through[0].planted}")

    def unheard(self) -> Iterator[DataTest]:
        """The tests that the faults reached, or would have, and that could not be asked."""
        proofs = (*self._proofs, *(proof for _, proofs in self._others for proof in proofs))
        tests = (test for proof in proofs if proof.outcome is Outcome.NOT_RUN for test in proof.noticed_by)
        return map(self._facts.test, tests)

    def noticing(self) -> list[DataTest]:
        """The tests that saw the violation and let it pass."""
        seen = (
            test for proof in self._proofs if proof.outcome is Outcome.SURVIVED for test in proof.noticed_by
        )
        return [test for test in map(self._facts.test, seen) if test.kind is not Kind.CONSTRAINT]

    @property
    def followed(self) -> bool:
        """Whether the violation was planted and shown to the tests after it."""
        return any(proof.course or proof.outcome is not Outcome.NOT_RUN for proof in self._proofs)

    def obstacle(self) -> str:
        unrun = (proof for proof in self._proofs if proof.outcome is Outcome.NOT_RUN)
        return next((f"{proof.oracle} could not be run: {proof.reason}" for proof in unrun), "")

    def proofs(self) -> tuple[Proof, ...]:
        """What shows that the violation gets through, survivors first."""
        proofs = [self._as_survivor(proof) for proof in self._proofs]
        if own := self._claim.proofs:
            harmful = (it for it in proofs if it.outcome is Outcome.SURVIVED and it.course and it.course.harm)
            return (*own, *harmful)
        return tuple(sorted(proofs, key=lambda proof: proof.outcome is not Outcome.SURVIVED))

    def _catching_all(self, proofs: tuple[Proof, ...]) -> list[DataTest]:
        # A mutant that could not be shown to some test may be one that nothing catches.
        if any(it.outcome is Outcome.NOT_RUN and it.noticed_by and not it.course for it in proofs):
            return []
        catchers = [self._controls.catchers(it) for it in proofs if it.outcome is not Outcome.NOT_RUN]
        return [test for tests in catchers for test in tests] if all(catchers) else []

    def _guard_the_input(self, tests: list[DataTest], cause: Fault) -> bool:
        own = (test for test in tests if test.dataset == self._claim.subject.dataset)
        return any(not self._sees_only_part(test, cause) for test in own) or self._see_every_row(tests, cause)

    def _see_every_row(self, tests: list[DataTest], fault: Fault) -> bool:
        if fault.kind in WHOLE_TABLE or fault.kind is FaultKind.LOGIC:
            return True
        tests = [test for test in tests if not self._sees_only_part(test, fault)]
        if fault.kind not in (*IN_A_ROW, FaultKind.DUPLICATE):
            return bool(tests)
        tested = {name for test in tests for name in (test.reads[:1] if test.rules else test.reads)}
        # A new member may be stopped where it is planted, or in the model whose CASE it falls through.
        starts = (fault.dataset, fault.other) if fault.kind is FaultKind.NEW_MEMBER else (fault.dataset,)
        return any(always_reaches(start or "", tested, self._facts) for start in starts)

    def _sees_only_part(self, test: DataTest, fault: Fault) -> bool:
        if Gap.PAST_LIMIT in self._facts.evidence.trials[test.id].gaps:
            return True
        if not all(isinstance(rule, Reconciles) for rule in test.rules):
            return False
        if (traits := traits_of(test.query)) and traits.reads_some_rows:
            return True
        # A comparison with the model's input passes a fault that is in both.
        inputs = (
            {cause.dataset for cause in handed_on(fault, self._facts)} if fault.kind in ON_KEYS else set()
        )
        return not inputs.isdisjoint(test.reads) and not any(self._controls.upstream(fault))

    def _asks_for_more(self, test: DataTest) -> bool:
        """It catches a whole copy of a row and compares all of the key, so it compares more than the key."""
        repeat, traits = self._claim.violation, traits_of(test.query)
        if repeat is None or repeat.kind is not FaultKind.DUPLICATE or not repeat.columns:
            return False
        return bool(test.rules) or traits is None or traits.columns.issuperset(repeat.columns)

    def _only_picks_a_copy(self, harms: list[Harm]) -> bool:
        """Where the SQL keeps one row for each key, a repeat can only change which row that is."""
        copies = (it for fault, proofs in self._others if fault.kind is FaultKind.DUPLICATE for it in proofs)
        if not any(copy.course and copy.course.fate is Fate.ABSORBED for copy in copies):
            return False
        keys = (key for harm in harms for name in harm.path[1:] for key in self._facts.shape(name).keys)
        gains = any(len(harm.after.rows) > len(harm.before.rows) for harm in harms)
        return not gains and all(key.by != "DISTINCT" for key in keys)

    def _as_survivor(self, proof: Proof) -> Proof:
        if proof.outcome is not Outcome.CAUGHT or self._controls.catchers(proof):
            return proof
        reason = "only tests that cannot stand in for this one catch it"
        return replace(proof, outcome=Outcome.SURVIVED, reason=reason, caught_by=(), experiment=None)
