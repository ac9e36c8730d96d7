"""Puts first what a maintainer should read first."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from operator import itemgetter

from dq_location.facts.index import Facts
from dq_location.model.finding import DefectClass, Finding, Status

FINDINGS_PER_TURN = 3

_STATUSES = {status: place for place, status in enumerate(Status)}
# A test that the team wrote and trusts is worse news than one that they know they lack.
_BROKEN_PROMISES = (DefectClass.NEVER_RUNS, DefectClass.CANNOT_FAIL)


def ranked(findings: Sequence[Finding], facts: Facts) -> tuple[Finding, ...]:
    """By status, severity, consumer and reach; a finding is followed by those that sit under it."""
    ordered = list(_nested(_varied(findings, facts)))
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


def _varied(findings: Sequence[Finding], facts: Facts) -> list[Finding]:
    """Among equally grave findings the rules take turns, so that one does not fill the first screen."""
    turns: Counter[tuple[object, ...]] = Counter()
    placed = []
    for order, finding in sorted(((_order(it, facts), it) for it in findings), key=itemgetter(0)):
        gravity = order[:3]
        placed.append(((gravity, turns[gravity, finding.rule] // FINDINGS_PER_TURN), finding))
        turns[gravity, finding.rule] += 1
    return [finding for _, finding in sorted(placed, key=itemgetter(0))]


def _order(finding: Finding, facts: Facts) -> tuple[int, int, int, bool, int, str, str]:
    datasets = {subject.dataset for subject in finding.subjects}
    return (
        _STATUSES[finding.status],
        -finding.severity.rank,
        min(facts.use(dataset).standing for dataset in datasets),
        finding.defect not in _BROKEN_PROMISES,
        -len(datasets),
        finding.defect,
        finding.title + finding.id,
    )


def _nested(findings: Sequence[Finding]) -> Iterator[Finding]:
    """Tightening a test achieves nothing until it runs. A doubt about that outranks no confirmed finding."""
    idle: dict[str, Finding] = {}
    for finding in findings:
        if finding.shown and _says_idle(finding):
            for subject in finding.subjects:
                idle.setdefault(subject.test or "", finding)
    idle.pop("", None)
    for finding in findings:
        parent, *others = [idle.get(subject.test or "") for subject in finding.subjects] or [None]
        nests = finding.shown and not _says_idle(finding) and all(other is parent for other in others)
        if nests and parent and _STATUSES[parent.status] <= _STATUSES[finding.status]:
            finding = replace(finding, under=parent.id)
        yield finding


def _says_idle(finding: Finding) -> bool:
    return DefectClass.NEVER_RUNS in (finding.defect, *finding.also)
