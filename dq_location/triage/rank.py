"""Puts first what a maintainer should read first."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from operator import itemgetter

from dq_location.facts.index import Facts
from dq_location.model.dataset import DatasetKind
from dq_location.model.finding import DefectClass, Finding, Status
from dq_location.model.ground import Point
from dq_location.model.values import replace
from dq_location.triage.rulings import Ruling

_STATUSES = {status: place for place, status in enumerate(Status)}

# Among flagged findings, those come last that their reader is likely to know already.
_EXPECTED = (Point.HARMLESS, Point.DECISION, Point.STOPPED_ELSEWHERE, Point.RULED_OUT)

_Gravity = tuple[int, ...]


def ranked(judged: Sequence[tuple[Finding, Ruling]], facts: Facts) -> tuple[Finding, ...]:
    """Dead tests first, then by harm. Those that sit under a finding follow it.

    Each finding comes with the ruling on its first subject.
    """
    confirmed = {(it.rule, lead.claim.cause): it.id for it, lead in judged if it.status is Status.CONFIRMED}
    gravities = {finding.id: _gravity(finding, lead, facts) for finding, lead in judged}
    # The repair of one lenient line also ends the doubts about its other tests.
    findings = [
        replace(it, under=confirmed.get((it.rule, lead.claim.cause)))
        if it.status is Status.FLAGGED and lead.claim.subject.test
        else it
        for it, lead in judged
    ]
    ordered = list(_nested(_varied(findings, gravities), facts))
    by_id = {finding.id: finding for finding in ordered}
    below = defaultdict(list)
    for finding in ordered:
        below[finding.under].append(finding)
    placed: dict[str, Finding] = {}
    for finding in ordered:
        while finding.under:
            finding = by_id[finding.under]
        pending = [] if finding.id in placed else [finding]
        while pending:
            finding = pending.pop()
            placed[finding.id] = finding
            pending += reversed(below[finding.id])
    return tuple(placed.values())


def _varied(findings: Sequence[Finding], gravities: Mapping[str, _Gravity]) -> list[Finding]:
    """Among equally grave findings the rules take turns, so that one does not fill the first screen."""
    turns: Counter[tuple[_Gravity, str]] = Counter()
    placed = []
    for finding in sorted(findings, key=_order):
        gravity = gravities[finding.id]
        placed.append(((gravity, turns[gravity, finding.rule]), finding))
        turns[gravity, finding.rule] += 1
    return [finding for _, finding in sorted(placed, key=itemgetter(0))]


def _gravity(finding: Finding, lead: Ruling, facts: Facts) -> _Gravity:
    # Until a test runs, no other repair of it has an effect.
    idle = _says_idle(finding)
    # A test that the team wrote and trusts is worse news than one that they know they lack.
    trusted = not lead.claim.missing_test or lead.claim.misled
    # An empty table is soon seen by its readers; a repeated key or a wrong total is not.
    conspicuous = finding.defect is DefectClass.ZERO_ROWS and not trusted
    standing = min(facts.use(dataset).standing for dataset in _harmed(finding))
    status, severity = _STATUSES[finding.status], -finding.severity.rank
    if finding.status is Status.CONFIRMED:
        return status, severity, not idle, not trusted, conspicuous, standing
    dead = any(ground.point is Point.DEAD for ground in lead.claim.grounds)
    # That a job lies out of sight is no news to those who run it.
    known = lead.row.point in _EXPECTED or (finding.defect is DefectClass.NEVER_RUNS and not dead)
    guessed = lead.row.point is Point.GUESS and not trusted
    return (
        status,
        known,
        not dead,
        finding.defect is DefectClass.ZERO_ROWS,
        guessed,
        severity,
        not trusted,
        standing,
    )


def _order(finding: Finding) -> tuple[int, str, str]:
    return -len(_harmed(finding)), finding.defect, finding.title + finding.id


def _harmed(finding: Finding) -> set[str | None]:
    return {*(harm.consumer for harm in finding.harm), *(subject.dataset for subject in finding.subjects)}


def _nested(findings: Sequence[Finding], facts: Facts) -> Iterator[Finding]:
    """Tightening a test achieves nothing until it runs, and one repair may close a gap in two classes.

    Each step leads further along empty table, missing test, weak test, idle test, so none leads back.
    """
    idle: dict[str | None, Finding] = {}
    guarding: dict[str | None, Finding] = {}
    lenient: dict[str | None, Finding] = {}
    for finding in (finding for finding in findings if finding.shown):
        for subject in finding.subjects:
            if subject.test and _says_idle(finding):
                idle.setdefault(subject.test, finding)
            if subject.test and finding.defect is DefectClass.CANNOT_FAIL:
                lenient.setdefault(subject.test, finding)
            if subject.dataset and _would_guard_rows(finding, subject.dataset, facts):
                guarding.setdefault(subject.dataset, finding)
    for finding in findings:
        if finding.defect is DefectClass.ZERO_ROWS:
            parent, *others = (guarding.get(subject.dataset) for subject in finding.subjects)
        elif seen_by := [lenient[test] for test in _onlookers(finding) if test in lenient]:
            parent, others = seen_by[0], []
        else:
            parent, *others = (idle.get(subject.test) for subject in finding.subjects)
        nests = (
            finding.shown
            and not finding.under
            and not _says_idle(finding)
            and all(other is parent for other in others)
        )
        # A doubt outranks no confirmed finding.
        if nests and parent and _STATUSES[parent.status] <= _STATUSES[finding.status]:
            finding = replace(finding, under=parent.id)
        yield finding


def _onlookers(finding: Finding) -> list[str]:
    """Where a test is missing, those that saw the planted row and let it pass."""
    if len(finding.subjects) > 1 or finding.subjects[0].test:
        return []
    return [test for proof in finding.proofs[:1] for test in proof.noticed_by]


def _says_idle(finding: Finding) -> bool:
    return DefectClass.NEVER_RUNS in (finding.defect, *finding.also)


def _would_guard_rows(finding: Finding, dataset: str, facts: Facts) -> bool:
    """Once it is repaired. The freshness check of a feed fails on an empty table, as a row count does."""
    if finding.defect is DefectClass.FRESHNESS:
        return facts.datasets[dataset].kind is not DatasetKind.MODEL
    return finding.defect is DefectClass.CANNOT_FAIL and DefectClass.ZERO_ROWS in finding.also
