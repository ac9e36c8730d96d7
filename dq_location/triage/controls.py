"""Looks for other tests, in any file or framework, that stop a claim's violation."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from dq_location.facts.controls import (
    IN_A_ROW,
    forbids,
    is_about_time,
    is_about_volume,
    may_notice,
    violation_of,
)
from dq_location.facts.index import MAX_HOPS, Facts, once_for_each
from dq_location.facts.leniency import setting_behind
from dq_location.model.claim import Claim
from dq_location.model.data_test import DataTest, Kind
from dq_location.model.finding import DefectClass
from dq_location.model.ground import Ground, Point, Source
from dq_location.model.job import Runs
from dq_location.model.proof import Fault, FaultKind, Outcome, Proof, Verdict, Weakness
from dq_location.model.rule import Reference
from dq_location.model.span import Location
from dq_location.model.values import replace
from dq_location.triage.guarantees import always_reaches, handed_on, only_causes, ruled_out

MAX_LOOKALIKES = 3

# These leave no row as it was, so a test that sees some of the rows is enough.
WHOLE_TABLE = (FaultKind.STALE, FaultKind.EMPTY, FaultKind.EMPTY_BATCH, FaultKind.PARTIAL_LOAD)


class Controls:
    def __init__(self, claim: Claim, facts: Facts) -> None:
        self._claim, self._facts, self._violation = claim, facts, claim.violation
        self._suspect = facts.test(claim.subject.test) if claim.subject.test else None

    def own(self, fault: Fault) -> Iterator[Ground]:
        """Tests of the same table that assert what is said to be unguarded."""
        for dataset in (fault.dataset, *self._facts.namesakes(fault.dataset)):
            for test in self._forbidding(replace(fault, dataset=dataset)):
                proofs = tuple(it for it in self._facts.evidence.trials[test.id].proofs if it.basis)
                verb = "asserts the same" if dataset == fault.dataset else "checks it in another project"
                yield self.ground(Source.RAN if proofs else Source.DECLARED, test, verb, proofs)

    def downstream(self, fault: Fault) -> Iterator[Ground]:
        """Tests of a model that is sure to hold a copy of the fault."""
        facts, whole = self._facts, fault.kind in WHOLE_TABLE
        for copied, test in facts.once(_guarded_downstream).get((fault.kind, fault.dataset), ()):
            same = set(copied.columns) <= set(fault.columns) and self.counts(test)
            if same and (
                whole or always_reaches(fault.dataset, test.reads[:1], facts, lossless=fault.kind in IN_A_ROW)
            ):
                yield self.ground(Source.DERIVED, test, "would catch it downstream, going by the SQL")

    def upstream(self, fault: Fault) -> Iterator[Ground]:
        """What keeps the fault out of every input that could bring it."""
        facts, known = self._facts, dict[Fault, str]()

        def test_against(cause: Fault) -> str:
            # Where a test upstream is weak, that is the one cause, and is reported there.
            meant = facts.declared(cause.dataset) if self._claim.missing_test else ()
            weak = (it for it in meant if it.enabled and facts.weaknesses(it) and forbids(it, cause, facts))
            for test in chain(self._forbidding(cause), weak):
                if not _checks_a_wider_parent(test, cause, facts):
                    verb = "is meant to stop" if facts.weaknesses(test) else "stops"
                    return f"{facts.cited(test)} {verb} it upstream"
            return ""

        def barrier_before(later: Fault, hops: int) -> str:
            found = ""
            for cause in only_causes(later, facts) if hops else ():
                if cause not in known:
                    lasting = cause.kind is not FaultKind.ORPHAN or not facts.incremental(cause.dataset)
                    by_sql = ruled_out(cause, facts) if lasting else ""
                    known[cause] = test_against(cause) or by_sql or barrier_before(cause, hops - 1)
                if not known[cause]:
                    return ""
                found = found or known[cause]
            return found

        if barrier := barrier_before(fault, MAX_HOPS):
            if fault.kind is FaultKind.STALE:
                yield Ground(Source.DERIVED, Point.CONTROLLED, barrier)
            else:
                edit = f"so it would take an edit to {facts.name(fault.dataset)} to let it in"
                yield Ground(Source.DERIVED, Point.STOPPED_ELSEWHERE, f"{barrier}, {edit}")

    def catchers(self, proof: Proof) -> list[DataTest]:
        tests = map(self._facts.test, proof.course.caught_by if proof.course else proof.caught_by)
        caught = proof.outcome is Outcome.CAUGHT
        return [test for test in tests if caught and self.counts(test) and not self._by_chance(test)]

    def untried(self, tests: Iterable[DataTest]) -> Iterator[Ground]:
        fault, strict = self._violation, self._facts.once(_strict_tests)
        for test in tests:
            if test.id in strict and (fault is None or may_notice(test, fault)) and self.counts(test):
                yield Ground(
                    Source.DERIVED,
                    Point.UNSETTLED,
                    f"{self._facts.cited(test)} may catch it, and was not tried",
                )
                return

    def lookalikes(self, noticing: Sequence[DataTest]) -> tuple[Location, ...]:
        """Tests that a reader would take for controls, with the line that stops each from being one."""
        facts, fault = self._facts, self._violation
        if fault is None or self._suspect:
            return ()
        tests = [*noticing, *(test for test in facts.reading(fault.dataset) if self._resembles(test, fault))]
        places = []
        for test in list({test.id: test for test in tests}.values())[:MAX_LOOKALIKES]:
            weaknesses = facts.weaknesses(test)
            why = (
                ": not enforced"
                if test.kind is Kind.CONSTRAINT
                else f": {weaknesses[0]}"
                if weaknesses
                else ""
            )
            places.append(Location(test.span, f"{facts.describe(test)} lets it through{why}"))
            behind = setting_behind(weaknesses[0], test.settings) if weaknesses else None
            origin = behind[1].origin if behind else test.definition
            if origin and origin != test.span:
                places.append(Location(origin, f"{behind[0] if behind else 'the SQL'} of {test.name}"))
        return tuple(places)

    def ground(self, source: Source, test: DataTest, verb: str, proofs: tuple[Proof, ...] = ()) -> Ground:
        idle = "; that it stops no job is reported apart" if self._idle(test) else ""
        text = f"{self._facts.cited(test)} {verb}{idle}"
        return Ground(source, Point.CONTROLLED, text, place=Location(test.span, "the control"), proofs=proofs)

    def counts(self, test: DataTest) -> bool:
        """Whether a test runs is DQ-3's question, but an idle test stands in for none that does run."""
        facts, suspect = self._facts, self._suspect
        if self._refers_elsewhere(test):
            return False
        if suspect is None:
            # Freshness that nothing checks is no row count.
            incidental = test.kind is Kind.FRESHNESS and self._claim.defect is not DefectClass.FRESHNESS
            return not (incidental and self._idle(test))
        if test.id == suspect.id or Weakness.ROLLING_SLICE in facts.weaknesses(test):
            return False
        if facts.evidence.trials[test.id].verdict is Verdict.INERT:
            return False
        if DefectClass.NEVER_RUNS in (self._claim.defect, *self._claim.also):
            return self._runs(test) is Runs.GATING and self._runs(suspect) is not Runs.GATING
        return not self._idle(test) or self._idle(suspect)

    def _forbidding(self, fault: Fault) -> Iterator[DataTest]:
        own_slice = self._suspect.settings.where.value if self._suspect else None
        for test in _strictly_forbidding(fault, self._facts):
            whole = test.settings.where.value in (None, own_slice) or fault.kind in WHOLE_TABLE
            if whole and self.counts(test):
                yield test

    def _resembles(self, test: DataTest, fault: Fault) -> bool:
        if fault.kind is FaultKind.EMPTY:
            return test.dataset == fault.dataset and (is_about_time(test) or is_about_volume(test))
        if fault.kind is FaultKind.DRIFT:
            return fault.other in test.reads
        return is_about_time(test) if fault.kind is FaultKind.STALE else forbids(test, fault, self._facts)

    def _refers_elsewhere(self, test: DataTest) -> bool:
        """A key may be in one table and not in another, unless one of the two is built from the other."""
        fault, repository = self._violation, self._facts.repository
        if fault is None or fault.kind is not FaultKind.ORPHAN or not fault.other:
            return False
        parents = {rule.parent for rule in test.rules if isinstance(rule, Reference)}
        if not parents or fault.other in parents:
            return False
        return parents.isdisjoint(repository.ancestors([fault.other]) | repository.descendants([fault.other]))

    def _by_chance(self, test: DataTest) -> bool:
        """A key that is made NULL orphans the rows that refer to it, but only if there are some."""
        fault = self._violation
        if fault is None or fault.kind is not FaultKind.NULL or not test.rules:
            return False
        # An anti-join from the column itself does return its NULLs.
        own = test.dataset == fault.dataset
        return all(
            isinstance(it, Reference) and not (own and it.columns == fault.columns) for it in test.rules
        )

    def _runs(self, test: DataTest) -> Runs:
        return self._facts.evidence.executions[test.id].runs

    def _idle(self, test: DataTest) -> bool:
        # That it may run elsewhere does not help a job which is known to rely on the suspect.
        relied_on = self._suspect is not None and self._runs(self._suspect) is Runs.GATING
        unseen = relied_on and self._facts.evidence.executions[test.id].run is None
        return test.kind is not Kind.CONSTRAINT and (unseen or self._runs(test) in (Runs.NEVER, Runs.IGNORED))


@once_for_each
def _strictly_forbidding(fault: Fault, facts: Facts) -> list[DataTest]:
    return [test for test in facts.strict(fault.dataset) if forbids(test, fault, facts)]


def _strict_tests(facts: Facts) -> set[str]:
    tests = (execution.test for execution in facts.evidence.executions.values())
    return {it.id for it in tests if it.enabled and not it.advisory and not facts.weaknesses(it)}


def _guarded_downstream(facts: Facts) -> dict[tuple[FaultKind, str], list[tuple[Fault, DataTest]]]:
    """Each fault that a strict test forbids, carried back to the datasets that would hand it on."""
    guarded = defaultdict(list)
    for model in facts.evidence.shapes:
        for test in facts.strict(model):
            own = violation_of(test) if not test.settings.where.value else None
            faults = (own, Fault(FaultKind.STALE, model), Fault(FaultKind.EMPTY, model))
            # The list grows as it is read.
            carried = [it for it in faults if it and it.dataset == model and forbids(test, it, facts)]
            for fault in carried:
                if fault.kind is FaultKind.DUPLICATE and facts.incremental(fault.dataset):
                    continue
                for cause in (it for it in handed_on(fault, facts) if it not in carried):
                    carried.append(cause)
                    guarded[cause.kind, cause.dataset].append((cause, test))
    return guarded


def _checks_a_wider_parent(test: DataTest, fault: Fault, facts: Facts) -> bool:
    """A key that is in the parent's input is still an orphan if the parent filters its row out."""
    if fault.kind is not FaultKind.ORPHAN or fault.other is None or not facts.shape(fault.other).filters:
        return False
    return any(isinstance(rule, Reference) and rule.parent != fault.other for rule in test.rules)
