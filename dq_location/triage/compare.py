"""Sets an audit's findings against an earlier audit's, or a baseline's, subject by subject."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from typing import TypeVar

from dq_location.model.audit import Audit, Comparison, Debt, Ending, State
from dq_location.model.change import Successors
from dq_location.model.evidence import Evidence
from dq_location.model.finding import DefectClass, Finding, Status, Subject
from dq_location.model.proof import Verdict
from dq_location.model.repository import Problem, Repository
from dq_location.model.values import replace

# Rules that are about a change itself, and so are new by definition.
CHANGE_RULES = WEAKENED, DELETED, NO_LONGER_RUN, LEFT_BEHIND = (
    "test-weakened",
    "test-deleted",
    "tests-no-longer-run",
    "test-left-behind",
)

Known = TypeVar("Known", bound=Debt)


def debts_of(audit: Audit, *, known_only: bool = False) -> list[Debt]:
    debts = []
    for finding in (finding for finding in audit.findings if finding.shown):
        left_out = set(audit.new_subjects(finding)) if known_only else ()
        kept = (subject for subject in finding.subjects if subject not in left_out)
        debts += [debt_of(finding, subject, audit.evidence) for subject in kept]
    return debts


def debts_now(earlier: Audit, links: Successors, evidence: Evidence) -> list[Debt]:
    """An earlier audit's debts under today's names, where they still have them."""
    debts = []
    for finding in (finding for finding in earlier.findings if finding.shown):
        for subject in finding.subjects:
            dataset, test = links.datasets.get(subject.dataset or ""), links.tests.get(subject.test or "")
            was, now = (
                debt_of(finding, subject, earlier.evidence),
                debt_of(finding, Subject(dataset, None, test), evidence),
            )
            columns = ", ".join(links.column(subject.dataset, it) for it in was.column.split(", "))
            was = replace(was, project=now.project, dataset=now.dataset, column=columns) if dataset else was
            debts.append(replace(was, project=now.project, test=now.test) if test else was)
    return debts


def against_audit(audit: Audit, earlier: Audit, links: Successors, against: str) -> Comparison:
    before, after = earlier.evidence.repository, audit.evidence.repository
    debts = debts_now(earlier, links, audit.evidence)
    comparison = against_debts(audit, debts, against, {finding.id for finding in earlier.findings})
    newly = {defect for problem in new_blockers(before, after) for defect in problem.classes}
    newly |= {defect for defect, entry in audit.coverage.items() if entry.by_machine}
    return replace(comparison, already_blocked=frozenset(_blocked(earlier) - newly))


def against_debts(
    audit: Audit, known: Sequence[Debt], against: str, known_ids: Collection[str] = ()
) -> Comparison:
    # Where two findings have the same subject, the one that kept its id is the old one.
    shown = sorted((it for it in audit.findings if it.shown), key=lambda it: it.id not in known_ids)
    places = [(it, subject) for it in shown for subject in it.subjects]
    debts = [debt_of(it, subject, audit.evidence) for it, subject in places]
    # A group takes the severity of its worst subject, so one that joins it makes the others no worse.
    joined = {places[at][0].id for at in unanswered([replace(it, severity=None) for it in debts], known)[0]}
    debts = [
        replace(it, severity=None) if place[0].id in joined else it
        for it, place in zip(debts, places, strict=True)
    ]
    left, owed = unanswered(debts, known)
    introduced = defaultdict(list)
    for finding, subject in map(places.__getitem__, left):
        introduced[finding.id].append(subject)
    # A subject that has become worse is new, but it has not ended.
    standing = {whatever_the_rule(debts[at]) for at in left if debts[at].rule not in CHANGE_RULES}
    ended = in_order(debt for debt in owed if whatever_the_rule(debt) not in standing)
    return Comparison(
        against,
        {name: tuple(subjects) for name, subjects in introduced.items()},
        tuple(zip(ended, endings_of(ended, audit), strict=True)),
    )


def unanswered(debts: Sequence[Debt], known: Iterable[Known]) -> tuple[list[int], list[Known]]:
    """The positions of the debts that no known one as bad answers for, and the known ones left over."""
    left, spare = list(range(len(debts))), list(known)
    # A subject that trades one rule of a class for another, as a half-done repair does, is no worse off.
    for key in (exactly, whatever_the_rule):
        waiting = defaultdict(list)
        for old in spare:
            waiting[key(old)].append(old)
        positions, left = left, []
        for position in positions:
            debt = debts[position]
            able = [it for it in waiting[key(debt)] if as_bad_as(it, debt) and debt.rule not in CHANGE_RULES]
            if able:
                # The likest first, so that a worse one is left for the subject that needs it.
                waiting[key(debt)].remove(max(able, key=lambda it: as_bad_as(debt, it)))
            else:
                left.append(position)
        spare = [old for alike in waiting.values() for old in alike]
    return left, spare


def as_bad_as(debt: Debt, other: Debt) -> bool:
    if other.status is Status.CONFIRMED and debt.status is not Status.CONFIRMED:
        return False
    if debt.severity and other.severity and debt.severity.rank < other.severity.rank:
        return False
    if debt.tolerates is not None and other.tolerates is not None and debt.tolerates < other.tolerates:
        return False
    if None in (debt.inert, other.inert):
        return debt.rule == other.rule or not other.inert
    return bool(debt.inert) or not other.inert


def in_order(debts: Iterable[Debt]) -> list[Debt]:
    return sorted(
        debts, key=lambda it: (it.project, it.dataset, it.defect, it.rule, it.column, it.test, it.status)
    )


def new_blockers(before: Repository, after: Repository) -> list[Problem]:
    """Blocking problems beyond those that were there, wherever their lines and files have moved."""
    old = [problem.message for problem in before.problems if problem.blocks]
    new = []
    for problem in (problem for problem in after.problems if problem.blocks):
        if problem.message in old:
            old.remove(problem.message)
        else:
            new.append(problem)
    return new


def debt_of(finding: Finding, subject: Subject, evidence: Evidence) -> Debt:
    repository, trial = evidence.repository, evidence.trials.get(subject.test or "")
    if finding.defect is not DefectClass.CANNOT_FAIL or (trial and trial.verdict is Verdict.UNPROVEN):
        trial = None
    dataset, test = repository.datasets.get(subject.dataset or ""), repository.tests.get(subject.test or "")
    home = test or dataset
    return Debt(
        project=home.project if home else ".",
        dataset=dataset.name if dataset else "",
        defect=finding.defect,
        rule=finding.rule,
        column=subject.column or "",
        test=test.name if test else "",
        status=finding.status,
        severity=finding.severity,
        inert=trial.verdict is Verdict.INERT if trial else None,
        tolerates=trial.tolerated_rows if trial else None,
    )


def whatever_the_rule(debt: Debt) -> Hashable:
    """A model whose key is untested has one debt, whichever columns the key has."""
    column = "" if debt.defect is DefectClass.GRAIN and not debt.test else debt.column
    return debt.project, debt.dataset, debt.defect, column, debt.test


def exactly(debt: Debt) -> Hashable:
    return whatever_the_rule(debt), debt.column, debt.rule


def endings_of(ended: Sequence[Debt], audit: Audit) -> list[Ending]:
    repository, blocked = audit.evidence.repository, _blocked(audit)
    names = {dataset.id: dataset.name for dataset in repository.datasets.values()}
    present = {"", *(dataset.name for dataset in repository.datasets.values() if dataset.enabled)}
    unread = {names.get(dataset) for problem in repository.problems for dataset in problem.datasets}
    tests = {
        (names.get(test.dataset or "", ""), test.name, column)
        for test in repository.tests.values()
        for column in ("", ", ".join(test.columns), *test.columns)
    }
    waived = {
        whatever_the_rule(debt_of(finding, subject, audit.evidence))
        for finding in audit.findings
        if finding.status is Status.WAIVED
        for subject in finding.subjects
    }

    def ending(debt: Debt) -> Ending:
        if whatever_the_rule(debt) in waived:
            return Ending.WAIVED
        if debt.defect in blocked or debt.dataset in unread:
            return Ending.UNREAD
        if debt.dataset not in present or (debt.test and (debt.dataset, debt.test, debt.column) not in tests):
            return Ending.DELETED
        return Ending.FIXED

    return list(map(ending, ended))


def _blocked(audit: Audit) -> set[DefectClass]:
    return {defect for defect, entry in audit.coverage.items() if entry.state is State.BLOCKED}
