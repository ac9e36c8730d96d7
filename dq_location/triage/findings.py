"""From candidates to findings: judge each one, make one finding of each cause, and rank them."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, islice
from typing import TypeVar

from dq_location.facts.index import Facts
from dq_location.facts.usage import Standing
from dq_location.model.finding import COUNT, Candidate, DefectClass, Finding, Status, Subject
from dq_location.model.job import Run
from dq_location.model.proof import Fault, Oracle, Outcome, Proof
from dq_location.model.remedy import Fix, Remedy, RunTests
from dq_location.model.span import Location, Span
from dq_location.triage.rank import ranked
from dq_location.triage.refute import Ruling, rule_on

# A finding lists every subject, and only this much of what is said about them.
MAX_LOCATIONS = 20
MAX_PROOFS = 6
MAX_REASONS = 3
MAX_SETTLEMENTS = 5

Item = TypeVar("Item")


def findings_of(
    candidates: Iterable[Candidate], faults: Mapping[Fault, tuple[Proof, ...]], facts: Facts
) -> tuple[Finding, ...]:
    causes: dict[tuple[str, str], dict[Status, list[Ruling]]] = defaultdict(lambda: defaultdict(list))
    regrouped: dict[tuple[str, str], set[Status]] = defaultdict(set)
    for candidate in candidates:
        ruling = rule_on(candidate, faults, facts)
        causes[candidate.rule, candidate.cause][ruling.status].append(ruling)
        regrouped[candidate.rule, candidate.other_cause].add(ruling.status)

    def id_under(cause: str, ruling: Ruling) -> str:
        """The gravest finding is named by its cause alone, so its id outlasts a doubt that gets settled."""
        key = ruling.candidate.rule, cause
        statuses = causes.get(key) or regrouped[key]
        gravest = ruling.status is next(status for status in Status if status in statuses)
        return finding_id(ruling.candidate.defect, key if gravest else (*key, ruling.status))

    findings = []
    for (_, cause), by_status in causes.items():
        for rulings in by_status.values():
            movable = (ruling for ruling in rulings if ruling.candidate.other_cause)
            others = {it.candidate.subject: id_under(it.candidate.other_cause, it) for it in movable}
            findings.append(_finding(id_under(cause, rulings[0]), others, rulings, facts))
    return ranked(findings, facts)


def finding_id(defect: DefectClass, identity: Sequence[str]) -> str:
    digest = hashlib.sha256("\n".join(identity).encode(errors="replace")).hexdigest()
    return f"{defect.value.replace('-', '').lower()}-{digest[:10]}"


def _finding(name: str, other_ids: Mapping[Subject, str], rulings: list[Ruling], facts: Facts) -> Finding:
    rulings.sort(key=lambda ruling: (-ruling.severity.rank, bool(ruling.mitigation), ruling.standing))
    mitigated = all(ruling.mitigation for ruling in rulings)
    reason = f"it is less urgent: {rulings[0].mitigation}" if mitigated else _reason(rulings)
    lead, candidates = rulings[0].candidate, [ruling.candidate for ruling in rulings]
    subjects = _distinct(candidate.subject for candidate in candidates)
    grouped = len(subjects) > 1 and lead.headline
    flagged = rulings[0].status is Status.FLAGGED
    return Finding(
        id=name,
        defect=lead.defect,
        rule=lead.rule,
        status=rulings[0].status,
        severity=rulings[0].severity,
        title=lead.headline.replace(COUNT, f"{len(subjects):,}", 1) if grouped else lead.title,
        subjects=subjects,
        locations=_locations(rulings, facts),
        fix=Fix(lead.advice),
        # A class is folded in only if it is true of every subject.
        also=tuple(d for d in DefectClass if d is not lead.defect and all(d in r.also for r in rulings)),
        proofs=_proofs(rulings),
        reason=reason,
        ruled_reason=reason,
        mitigated=mitigated,
        settle="\n\n".join(_settlements(candidates)) if flagged else "",
        faults=_distinct(candidate.violation for candidate in candidates if candidate.violation),
        remedies=_remedies(candidates),
        candidates=len(rulings),
        other_ids=other_ids,
    )


def _distinct(items: Iterable[Item]) -> tuple[Item, ...]:
    return tuple(dict.fromkeys(items))


def _locations(rulings: list[Ruling], facts: Facts) -> tuple[Location, ...]:
    lead, rest = rulings[0], rulings[1 : 4 * MAX_LOCATIONS]
    use = facts.use(lead.candidate.subject.dataset)
    consumer = (
        [use.consumer] if use.consumer and (use.standing is Standing.PUBLISHED or not use.final) else []
    )
    places: dict[Span, Location] = {}
    for place in chain(
        lead.candidate.locations,
        lead.locations,
        consumer,
        (ruling.candidate.locations[0] for ruling in rest),
        (place for ruling in rest for place in (*ruling.locations, *ruling.candidate.locations)),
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
    reasons = _distinct(ruling.reason for ruling in rulings if ruling.reason)
    more = [f"and {len(reasons) - MAX_REASONS:,} more"] if len(reasons) > MAX_REASONS else []
    return "; ".join([*reasons[:MAX_REASONS], *more])


def _settlements(candidates: list[Candidate]) -> tuple[str, ...]:
    return _distinct(candidate.settle for candidate in candidates if candidate.settle)[:MAX_SETTLEMENTS]


def _remedies(candidates: list[Candidate]) -> tuple[Remedy, ...]:
    """Tests that one job should run become one remedy."""
    to_run: dict[Run, list[str]] = defaultdict(list)
    others = []
    for remedy in (remedy for candidate in candidates for remedy in candidate.remedies):
        if isinstance(remedy, RunTests):
            to_run[remedy.run] += remedy.tests
        else:
            others.append(remedy)
    return (*_distinct(others), *(RunTests(tuple(tests), run) for run, tests in to_run.items()))
