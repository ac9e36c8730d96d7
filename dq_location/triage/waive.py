"""Sets aside the subjects that the user has waived, one by one."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import date
from fnmatch import fnmatchcase

from dq_location.model.audit import WaiverState, WaiverUse
from dq_location.model.finding import Finding, Severity, Status, Subject
from dq_location.model.policy import Waiver
from dq_location.model.repository import Repository
from dq_location.model.values import replace

# Whether a subject that a waiver matches is worse than anything that its author saw.
Outgrown = Callable[[Waiver, Finding, Subject], bool]


def waive(
    findings: Sequence[Finding],
    waivers: Sequence[Waiver],
    repository: Repository,
    today: date,
    outgrown: Outgrown = lambda *_: False,
) -> tuple[tuple[Finding, ...], tuple[WaiverUse, ...]]:
    """The findings with waived subjects split off and ranked last, and what each waiver did.

    A waiver still holds on the day it expires.
    """
    index = _Index(waivers, repository)
    expired = {waiver for waiver in waivers if waiver.expires and waiver.expires < today}
    matched: Counter[Waiver] = Counter()
    standing, set_aside = [], []
    for finding in findings:
        covered: dict[Subject, Waiver] = {}
        for subject in finding.subjects if waivers and finding.status is not Status.REFUTED else ():
            for waiver in index.matching(finding, subject):
                matched[waiver] += 1
                if waiver not in expired and not outgrown(waiver, finding, subject):
                    covered.setdefault(subject, waiver)
        if not covered:
            standing.append(_settleable(finding))
            continue
        reason = "; ".join(map(_reason, dict.fromkeys(covered.values())))
        waived = replace(finding, status=Status.WAIVED, reason=reason, settle="", under=None)
        if rest := tuple(subject for subject in finding.subjects if subject not in covered):
            share = min(len(covered), finding.candidates - 1)
            standing.append(
                replace(_settleable(finding), subjects=rest, candidates=finding.candidates - share)
            )
            waived = replace(waived, id=f"{finding.id}-waived", subjects=tuple(covered), candidates=share)
        set_aside.append(waived)

    def state(waiver: Waiver) -> WaiverState:
        if waiver in expired:
            return WaiverState.EXPIRED
        return WaiverState.USED if matched[waiver] else WaiverState.UNUSED

    uses = tuple(WaiverUse(waiver, state(waiver), matched[waiver]) for waiver in dict.fromkeys(waivers))
    return (*standing, *set_aside), uses


def covered_by(
    findings: Sequence[Finding], waivers: Sequence[Waiver], repository: Repository
) -> dict[Waiver, list[Finding]]:
    index, covered = _Index(waivers, repository), {waiver: list[Finding]() for waiver in waivers}
    for finding in findings if waivers else ():
        for waiver in {it for subject in finding.subjects for it in index.matching(finding, subject)}:
            covered[waiver].append(finding)
    return covered


def waiver_for(finding_id: str, status: Status = Status.CONFIRMED) -> str:
    """A waiver for a doubt does not go on to cover the defect, once that is proved."""
    limit = f'up_to = "{status}"\n' if status is Status.FLAGGED else ""
    return f'[[waivers]]\nfinding = "{finding_id}"\n{limit}reason = "why this is intended"'


def _settleable(finding: Finding) -> Finding:
    """Where no fact that can be declared would end a doubt, a waiver does."""
    unsettled = finding.status is Status.FLAGGED and not finding.settle
    return replace(finding, settle=waiver_for(finding.id, finding.status)) if unsettled else finding


def files_of(finding: Finding, subject: Subject, repository: Repository) -> list[str]:
    """Where a subject lives, and the finding's primary place unless that is only its first subject's."""
    first = _own_files(finding.subjects[0], repository)
    cause = [place.span.file for place in finding.locations[:1] if place.span.file not in first]
    return _own_files(subject, repository) + cause


def _own_files(subject: Subject, repository: Repository) -> list[str]:
    test, dataset = repository.tests.get(subject.test or ""), repository.datasets.get(subject.dataset or "")
    spans = (test and test.span, dataset and dataset.span, dataset and dataset.properties)
    return [span.file for span in spans if span]


def within(file: str, pattern: str) -> bool:
    """Whether a glob names the file or a folder above it.

    >>> within("models/legacy/a.sql", "./models/legacy/"), within("models/legacy_2/a.sql", "models/legacy")
    (True, False)
    """
    pattern = pattern.replace("\\", "/").removeprefix("./").strip("/")
    return pattern in ("", ".") or fnmatchcase(file, pattern) or fnmatchcase(file, f"{pattern}/*")


def named(name: str | None, pattern: str) -> bool:
    return name is not None and fnmatchcase(name.lower(), pattern.lower())


class _Index:
    """Keeps thousands of waivers, each on one model or test, from being tried on every subject."""

    def __init__(self, waivers: Sequence[Waiver], repository: Repository) -> None:
        self._repository = repository
        self._by_key: dict[str | None, list[Waiver]] = defaultdict(list)
        for waiver in dict.fromkeys(waivers):
            literal = (
                waiver.dataset.lower() if waiver.dataset and set("*?[").isdisjoint(waiver.dataset) else None
            )
            self._by_key[waiver.test or literal].append(waiver)

    def matching(self, finding: Finding, subject: Subject) -> Iterator[Waiver]:
        dataset = self._repository.datasets.get(subject.dataset or "")
        name = dataset.name.lower() if dataset else None
        for key in dict.fromkeys((subject.test, name, None)):
            for waiver in self._by_key.get(key, ()):
                if self._matches(waiver, finding, subject, name):
                    yield waiver

    def _matches(self, waiver: Waiver, finding: Finding, subject: Subject, name: str | None) -> bool:
        return (
            (not waiver.classes or any(named(finding.defect, it) for it in waiver.classes))
            and (waiver.up_to is None or _is_within(finding, waiver.up_to))
            and (not waiver.finding or _goes_by(waiver.finding, finding, subject))
            and (not waiver.test or waiver.test == subject.test)
            and (not waiver.dataset or named(name, waiver.dataset))
            and (not waiver.column or named(subject.column, waiver.column))
            and (
                not waiver.path
                or any(within(file, waiver.path) for file in files_of(finding, subject, self._repository))
            )
        )


def _is_within(finding: Finding, limit: Status | Severity) -> bool:
    if finding.status is not Status.CONFIRMED:
        return True
    return isinstance(limit, Severity) and finding.severity.rank <= limit.rank


def _goes_by(pattern: str, finding: Finding, subject: Subject) -> bool:
    """A waiver by id keeps its subjects when they are regrouped or found less grave."""
    regrouped = pattern.lower() in finding.other_ids.get(subject, ())
    return regrouped or named(finding.id, pattern) or named(finding.rule, pattern)


def _reason(waiver: Waiver) -> str:
    terms = (str(waiver.span), waiver.owner, waiver.expires and f"until {waiver.expires}")
    return f"{waiver.reason} ({', '.join(term for term in terms if term)})"
