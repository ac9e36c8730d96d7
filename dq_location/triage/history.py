"""Sets an audit against what an earlier one reported, so that undoing a change fixes what it made new."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import astuple

from dq_location.model.audit import Audit, Comparison, Debt, Ending
from dq_location.model.finding import DefectClass, Finding, Status, Subject
from dq_location.triage.compare import as_bad_as, debt_of, endings_of, unanswered


class Reported(Debt, frozen=True):
    """A debt with the finding that it was part of. A stored one may lack all but the debt."""

    finding: str = ""
    title: str = ""
    also: tuple[DefectClass, ...] = ()


class Ended(Struct, frozen=True):
    """An earlier finding, some or all of whose subjects are no longer reported."""

    title: str
    classes: tuple[DefectClass, ...]
    status: Status
    how: Ending
    # Whether it is still reported for other subjects.
    in_part: bool


class Difference(Struct, frozen=True):
    comparison: Comparison
    ended: tuple[Ended, ...]
    # What the next audit is set against. What could not be read is kept, or it would come back as new.
    remembered: tuple[Reported, ...]


def since(audit: Audit, earlier: Sequence[Reported], against: str) -> Difference:
    shown = [(it, subject) for it in audit.findings if it.shown for subject in it.subjects]
    now = [_reported(finding, subject, audit) for finding, subject in shown]
    introduced = defaultdict(list)
    for finding, subject in (shown[index] for index in _worse(now, earlier)):
        introduced[finding.id].append(subject)
    gone = [earlier[index] for index in _worse(earlier, now)]
    endings = tuple(zip(gone, endings_of(gone, audit), strict=True))
    standing = {it.finding for it in now}
    ended = {
        (it.finding or (it.defect, it.rule), how): Ended(
            it.title or it.rule, (it.defect, *it.also), it.status, how, it.finding in standing
        )
        for it, how in endings
    }
    return Difference(
        Comparison(against, {name: tuple(subjects) for name, subjects in introduced.items()}, endings),
        tuple(ended.values()),
        (*now, *(it for it, how in endings if how is Ending.UNREAD)),
    )


def _reported(finding: Finding, subject: Subject, audit: Audit) -> Reported:
    debt = astuple(debt_of(finding, subject, audit.evidence))
    return Reported(*(*debt, finding.id, finding.title, finding.also))


def _worse(these: Sequence[Reported], those: Sequence[Reported]) -> list[int]:
    """The positions of `these` that nothing as bad among `those` accounts for, each for one at most."""
    left, spare = unanswered(these, those)
    # A finding that is folded into another class's is still there.
    folded = {(it.project, it.dataset, it.column, defect): it for it in spare for defect in it.also}

    def is_folded(debt: Reported) -> bool:
        host = folded.get((debt.project, debt.dataset, debt.column, debt.defect))
        return host is not None and as_bad_as(host, debt)

    return [index for index in left if not is_folded(these[index])]
