"""An audit as remarks on lines, for the formats that have nothing else."""

from collections.abc import Iterator
from enum import StrEnum

from msgspec import Struct

from dq_location.model.audit import Audit
from dq_location.model.finding import Status
from dq_location.model.span import Span
from dq_location.report import schema, summary
from dq_location.report.entries import finding_entry, reason_label
from dq_location.report.view import View, urgency


class Level(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    NOTE = "note"


class Annotation(Struct, frozen=True):
    span: Span
    level: Level
    # A finding's class and id.
    code: str
    title: str
    details: tuple[str, ...] = ()


def level_of(entry: schema.Finding) -> Level:
    return (
        Level.ERROR if entry.fails_gate else Level.WARNING if entry.status is Status.CONFIRMED else Level.NOTE
    )


def annotations(audit: Audit, view: View) -> Iterator[Annotation]:
    """The most urgent first, since a code host shows only so many. An incomplete audit always has one."""
    if audit.incomplete:
        yield Annotation(Span("."), Level.ERROR, "incomplete", summary.incomplete_sentence(audit))
    for finding in sorted(view.listed(audit), key=lambda finding: urgency(finding, audit)):
        entry = finding_entry(finding, audit)
        span = next((it.span for it in finding.locations), Span("."))
        reason = entry.reason and f"{reason_label(entry).capitalize()}: {entry.reason}"
        details = tuple(filter(None, (entry.impact, reason, entry.fix and f"Fix: {entry.fix}")))
        yield Annotation(span, level_of(entry), f"{entry.defect} {entry.id}", entry.title, details)
    for problem in audit.evidence.repository.problems:
        level = Level.ERROR if problem.blocks and audit.blocked else Level.NOTE
        yield Annotation(problem.span, level, "not read", problem.message)
