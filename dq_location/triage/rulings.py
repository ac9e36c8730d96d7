"""Gathers the grounds that all rules share, and has each claim judged."""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from dq_location.facts.controls import REPEATS
from dq_location.facts.index import Facts
from dq_location.facts.inference import inferred
from dq_location.facts.settings import dataset_setting
from dq_location.facts.usage import Standing
from dq_location.model.claim import Claim
from dq_location.model.finding import DefectClass, Severity, Status
from dq_location.model.ground import Ground, Point, Source, declared, derived, hint
from dq_location.model.proof import Fault, FaultKind, Proof
from dq_location.model.repository import reach
from dq_location.model.span import Location
from dq_location.triage.controls import WHOLE_TABLE, Controls
from dq_location.triage.experiments import ON_KEYS, Experiments, Planted, causes_of, faults_of
from dq_location.triage.guarantees import ruled_out
from dq_location.triage.judge import OTHERWISE, Row, judge

# No experiment would bring a claim into view that one of these keeps out of it.
_FINAL = (Point.NO_DEFECT, Point.CONTROLLED, Point.UNCONSUMED, Point.RULED_OUT, Point.STOPPED_ELSEWHERE)


class Ruling(Struct, frozen=True):
    claim: Claim
    row: Row
    ground: Ground
    severity: Severity
    proofs: tuple[Proof, ...]
    # The control that refutes it, or the tests that look like controls and are not.
    locations: tuple[Location, ...]
    also: tuple[DefectClass, ...]
    # The settings that would end its doubts.
    settle: str

    @property
    def status(self) -> Status:
        return self.row.status


def worth_planting(claims: Iterable[Claim], facts: Facts) -> Iterator[Fault]:
    for claim in claims:
        # That a test never runs is no question for the twin.
        if claim.defect is DefectClass.NEVER_RUNS or _says(claim, Point.NEVER_RUNS):
            continue
        row, _ = judge(_read_from_files(claim, Controls(claim, facts), facts))
        # Mutants cost a thousand times what a planted row does, so they run only where they can confirm.
        costly = claim.violation is not None and claim.violation.kind is FaultKind.LOGIC
        if row is OTHERWISE:
            yield from (*faults_of(claim), *causes_of(claim, facts))
        elif not costly and (row.status is Status.FLAGGED or row.point not in _FINAL):
            yield from faults_of(claim)


def rule_on(claim: Claim, planted: Planted, facts: Facts) -> Ruling:
    controls = Controls(claim, facts)
    experiments = Experiments(claim, planted, controls, facts)
    # A broken test is broken whatever lies further down, unless its table's other tests say the same.
    broken = _is_about_a_broken_test(claim)
    grounds = [*experiments.catches(here=broken), *_read_from_files(claim, controls, facts)]
    grounds += () if broken else _harm(claim, experiments, controls, facts)
    row, ground = judge(grounds)
    proofs = ground.proofs or experiments.proofs()
    if row.point is Point.HARM and ground.source is Source.DERIVED and claim.violation and not claim.proofs:
        fault = claim.violation
        proofs = (
            inferred(fault.kind.oracle, f"{fault.kind} in {facts.name(fault.dataset)}", ground.text),
            *proofs,
        )
    noticing = experiments.noticing() if claim.missing_test else []
    lenient = noticing and claim.violation and claim.violation.kind in ON_KEYS
    step = facts.use(claim.subject.dataset).minor
    return Ruling(
        claim,
        row,
        ground,
        Severity.HIGH if row.point is Point.DEAD else list(Severity)[max(0, claim.severity.rank - step)],
        proofs,
        (ground.place,) if ground.place else controls.lookalikes(noticing),
        (*claim.also, *([DefectClass.CANNOT_FAIL] if lenient else ())),
        ground.settle or next((it.settle for it in grounds if it.settle), ""),
    )


def _says(claim: Claim, *points: Point) -> bool:
    return any(ground.point in points for ground in claim.grounds)


def _is_about_a_broken_test(claim: Claim) -> bool:
    return _says(claim, Point.DEAD, Point.NEVER_RUNS)


def _read_from_files(claim: Claim, controls: Controls, facts: Facts) -> Iterator[Ground]:
    yield from claim.grounds
    yield from _standing(claim, facts)
    if not (fault := claim.violation):
        return
    yield from controls.own(fault)
    if _is_about_a_broken_test(claim):
        return
    # No test of another table gives a mart tests of its own.
    if claim.defect is not DefectClass.COVERAGE_SHAPE:
        yield from controls.downstream(fault)
        yield from controls.upstream(fault)
    if guarantee := ruled_out(fault, facts):
        yield derived(Point.RULED_OUT, guarantee)
    shape = facts.evidence.shapes.get(fault.dataset)
    if shape and shape.literal and not facts.incremental(fault.dataset):
        yield derived(Point.HARMLESS, guarantee)
    if facts.incremental(fault.dataset):
        # No two runs together leave a column NULL that neither does alone.
        if fault.kind is not FaultKind.NULL:
            yield derived(Point.INCREMENTAL, "it keeps the rows of earlier runs")
    elif shape and shape.unreadable and claim.missing_test and fault.kind in (*REPEATS, FaultKind.ORPHAN):
        yield derived(
            Point.UNSETTLED, f"{facts.name(fault.dataset)} may itself rule it out: {shape.unreadable}"
        )


def _standing(claim: Claim, facts: Facts) -> Iterator[Ground]:
    """Who reads the subject."""
    dataset = facts.datasets.get(claim.subject.dataset or "")
    if dataset is None:
        return
    use, name = facts.use(dataset.id), dataset.name
    if not dataset.enabled:
        yield declared(Point.NO_DEFECT, f"{name} is disabled")
    elif use.standing is Standing.SCRATCH:
        yield hint(Point.UNCONSUMED, f"{name} looks like scratch or deprecated, and nothing else reads it")
    elif not use.consumed:
        yield derived(Point.UNCONSUMED, f"nothing is known to consume {name}")
    elif use.final:
        yield derived(Point.CONSUMER_FACING, f"people or programs read {name}")
        if claim.subject.test:
            yield derived(Point.NEEDS_NO_INPUT, "the test is there for the model's own SQL too")
    # That someone wrote a test for it is evidence that a dataset matters.
    if claim.missing_test and not claim.misled:
        if use.unlinked:
            why = f"what builds {name} and what reads it are not known"
            yield derived(Point.UNSETTLED, why, dataset_setting(dataset, consumed_by="WHO_READS_IT"))
        if use.doubt:
            yield hint(Point.HARMLESS, use.doubt)
    if claim.missing_test and (test := facts.naming(dataset.id)):
        yield derived(
            Point.UNSETTLED, f"{test.name} ({test.span}) reads a table of that name, and was not tried on it"
        )


def _harm(claim: Claim, experiments: Experiments, controls: Controls, facts: Facts) -> Iterator[Ground]:
    dataset, fault = claim.subject.dataset or "", claim.violation
    yield from controls.untried(experiments.unheard())
    yield from (shown := list(experiments.harm()))
    if shown or dataset not in facts.datasets:
        return
    if fault and not experiments.followed:
        after = (dataset, *sorted(facts.repository.descendants([dataset])))
        yield from controls.untried(test for name in after for test in facts.strict(name))
    if _surely_reaches_a_consumer(claim, facts):
        yield derived(Point.HARM, "its rows reach a consumer, and no test on the way is about this")
    elif facts.evidence.static:
        yield derived(Point.UNSETTLED, "no experiment was run; an audit without --static would settle it")
    elif obstacle := experiments.obstacle():
        yield derived(Point.UNSETTLED, obstacle)


def _surely_reaches_a_consumer(claim: Claim, facts: Facts) -> bool:
    """An audit with experiments infers this only for a row that it saw pass a consumer's own test."""
    dataset, kind = claim.subject.dataset, claim.violation and claim.violation.kind
    # What a new member or a mistake in the logic changes, only an experiment can show.
    if kind in (FaultKind.LOGIC, FaultKind.NEW_MEMBER):
        return False
    if not facts.evidence.static:
        return facts.use(dataset).final and bool(claim.proofs)
    return facts.use(dataset).final or kind in WHOLE_TABLE or dataset in facts.once(_feeding_rows)


def _feeding_rows(facts: Facts) -> set[str]:
    """The datasets of which one more row is one more in a consumer, or adds to its totals."""
    inputs = {model: [*shape.repeats, *shape.details] for model, shape in facts.evidence.shapes.items()}
    return reach((name for name in facts.datasets if facts.use(name).final), inputs)
