"""From claims to findings: judge each one, make one finding of each cause, and rank them."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import TypeVar

from dq_location.facts.index import Facts
from dq_location.facts.usage import Standing
from dq_location.model.claim import COUNT, Claim
from dq_location.model.finding import DefectClass, Finding, Status, Subject
from dq_location.model.ground import Point
from dq_location.model.job import Run
from dq_location.model.proof import Oracle, Outcome, Proof
from dq_location.model.remedy import Fix, Remedy, RunTests
from dq_location.model.span import Location, Span
from dq_location.model.values import replace
from dq_location.triage.experiments import Planted
from dq_location.triage.rank import ranked
from dq_location.triage.rulings import Ruling, rule_on

# A finding lists every subject, and only this much of what is said about them.
MAX_LOCATIONS = 20
MAX_PROOFS = 6
MAX_REASONS = 3
MAX_SETTLEMENTS = 5
MIN_SHARED_DOUBT = 3

_IF_DECIDED = "Leave it if the decision still holds; a waiver records that."

Item = TypeVar("Item")


def findings_of(claims: Iterable[Claim], planted: Planted, facts: Facts) -> tuple[Finding, ...]:
    groups: dict[tuple[str, str, Status], list[Ruling]] = defaultdict(list)
    for ruling in _with_shared_doubts([rule_on(claim, planted, facts) for claim in claims]):
        groups[ruling.claim.rule, ruling.claim.cause, ruling.status].append(ruling)
    return ranked([(_finding(rulings, facts), rulings[0]) for rulings in groups.values()], facts)


def _with_shared_doubts(rulings: list[Ruling]) -> Iterator[Ruling]:
    """Missing tests that one row of the table flags in many places are one question to the reader."""
    causes = defaultdict(set)
    for it in rulings:
        if it.status is Status.FLAGGED and it.claim.missing_test:
            causes[it.claim.rule, it.row].add(it.claim.cause)
    firsts = {key: min(own) for key, own in causes.items()}
    for it in rulings:
        claim = it.claim
        if not claim.missing_test or (claim.rule, it.row) not in causes:
            yield it
            continue
        # Named for one of its members, so that its id never passes to a group of others.
        shared = f"{it.row.words}: {firsts[claim.rule, it.row]}"
        if len(causes[claim.rule, it.row]) >= MIN_SHARED_DOUBT:
            others, headline = (claim.cause, *claim.other_causes), f"{claim.title} ({COUNT} alike)"
            yield replace(it, claim=replace(claim, cause=shared, other_causes=others, headline=headline))
        else:
            yield replace(it, claim=replace(claim, other_causes=(*claim.other_causes, shared)))


def finding_id(defect: DefectClass, identity: Sequence[str]) -> str:
    digest = hashlib.sha256("\n".join(identity).encode(errors="replace")).hexdigest()
    return f"{defect.value.replace('-', '').lower()}-{digest[:10]}"


def _id(claim: Claim, cause: str, status: Status) -> str:
    return finding_id(
        claim.defect, (claim.rule, cause, *([status] if status is not Status.CONFIRMED else ()))
    )


def _other_ids(rulings: list[Ruling]) -> Mapping[Subject, frozenset[str]]:
    """A waiver keeps its subjects when they are regrouped or found less grave, and never when graver."""
    statuses = list(Status)[: list(Status).index(rulings[0].status) + 1]
    ids: dict[tuple[str, ...], frozenset[str]] = {}
    for claim in (ruling.claim for ruling in rulings):
        if (causes := (claim.cause, *claim.other_causes)) not in ids:
            ids[causes] = frozenset(_id(claim, cause, status) for cause in causes for status in statuses)
    return {it.claim.subject: ids[it.claim.cause, *it.claim.other_causes] for it in rulings}


def _finding(rulings: list[Ruling], facts: Facts) -> Finding:
    rulings.sort(key=lambda it: (-it.severity.rank, facts.use(it.claim.subject.dataset).standing))
    first, lead = rulings[0], rulings[0].claim
    subjects = _distinct(ruling.claim.subject for ruling in rulings)
    grouped = len(subjects) > 1 and lead.headline
    advice = (
        lead.advice
        if len({it.claim.advice for it in rulings}) == 1
        else f"{lead.advice} Do likewise for the others."
    )
    reason = "" if first.status is Status.CONFIRMED else _reason(rulings)
    settlements = _distinct(it.settle for it in rulings if it.settle and it.status is Status.FLAGGED)
    return Finding(
        id=_id(lead, lead.cause, first.status),
        defect=lead.defect,
        rule=lead.rule,
        status=first.status,
        severity=first.severity,
        title=lead.headline.replace(COUNT, f"{len(subjects):,}", 1) if grouped else lead.title,
        subjects=subjects,
        locations=_locations(rulings, facts),
        fix=Fix(_IF_DECIDED if first.row.point is Point.DECISION else advice),
        # A class is folded in only if it is true of every subject.
        also=tuple(d for d in DefectClass if d is not lead.defect and all(d in r.also for r in rulings)),
        proofs=_proofs(rulings),
        reason=reason,
        ruled_reason=reason,
        ruling=f"{first.status}, since {first.row.words} ({first.ground.source}: {first.ground.text})",
        point=first.row.point,
        settle="\n\n".join(settlements[:MAX_SETTLEMENTS]),
        faults=_distinct(it.claim.violation for it in rulings if it.claim.violation),
        # What someone decided gets no stricter patch.
        remedies=_remedies([it.claim for it in rulings if it.row.point is not Point.DECISION]),
        candidates=len(rulings),
        other_ids=_other_ids(rulings),
    )


def _distinct(items: Iterable[Item]) -> tuple[Item, ...]:
    return tuple(dict.fromkeys(items))


def _locations(rulings: list[Ruling], facts: Facts) -> tuple[Location, ...]:
    lead, rest = rulings[0], rulings[1 : 4 * MAX_LOCATIONS]
    use = facts.use(lead.claim.subject.dataset)
    consumer = (
        [use.consumer] if use.consumer and (use.standing is Standing.PUBLISHED or not use.final) else []
    )
    places: dict[Span, Location] = {}
    for place in chain(
        lead.claim.locations,
        lead.locations,
        consumer,
        (ruling.claim.locations[0] for ruling in rest),
        (place for ruling in rest for place in (*ruling.locations, *ruling.claim.locations)),
    ):
        places.setdefault(place.span, place)
    return tuple(islice(places.values(), MAX_LOCATIONS))


def _proofs(rulings: list[Ruling]) -> tuple[Proof, ...]:
    """The first subject's proofs, then one of each other kind that the rest have."""
    proofs = list(rulings[0].proofs[:MAX_PROOFS])
    kinds: set[tuple[Oracle, Outcome, str | None]] = {(p.oracle, p.outcome, p.basis) for p in proofs}
    for proof in (proof for ruling in rulings[1:] for proof in ruling.proofs):
        if (proof.oracle, proof.outcome, proof.basis) not in kinds and len(proofs) < MAX_PROOFS:
            kinds.add((proof.oracle, proof.outcome, proof.basis))
            proofs.append(proof)
    return tuple(proofs)


def _reason(rulings: list[Ruling]) -> str:
    reasons = _distinct(ruling.ground.text for ruling in rulings)
    more = [f"and {len(reasons) - MAX_REASONS:,} more"] if len(reasons) > MAX_REASONS else []
    return "; ".join([*reasons[:MAX_REASONS], *more])


def _remedies(claims: list[Claim]) -> tuple[Remedy, ...]:
    """Tests that one job should run become one remedy."""
    to_run: dict[Run, list[str]] = defaultdict(list)
    others = []
    for remedy in (remedy for claim in claims for remedy in claim.remedies):
        if isinstance(remedy, RunTests):
            to_run[remedy.run] += remedy.tests
        else:
            others.append(remedy)
    return (*_distinct(others), *(RunTests(tuple(tests), run) for run, tests in to_run.items()))
