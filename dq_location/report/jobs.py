"""The table of jobs against the tests that each one gates."""

from collections import defaultdict

from msgspec import Struct

from dq_location.model.audit import Audit
from dq_location.model.data_test import Kind
from dq_location.model.job import Run, Trigger
from dq_location.model.proof import Outcome
from dq_location.model.span import Span


class JobRow(Struct, frozen=True):
    name: str
    system: str
    triggers: tuple[Trigger, ...]
    span: Span
    # Ids of the tests whose failure stops the job, is lost, or may do either.
    gates: frozenset[str]
    ignores: frozenset[str]
    unknown: frozenset[str]


def job_rows(audit: Audit) -> list[JobRow]:
    """One row for each job that reaches a data tool, those that gate the most tests first."""
    runs: dict[tuple[str, Span], list[Run]] = defaultdict(list)
    for run in audit.evidence.repository.runs:
        runs[run.job.name, run.job.span].append(run)
    rows = [_row(own, audit) for own in runs.values()]
    return sorted(rows, key=lambda row: (-len(row.gates), -len(row.ignores), row.span, row.name))


def _row(runs: list[Run], audit: Audit) -> JobRow:
    tests = audit.evidence.repository.tests
    reached: dict[Outcome, set[str]] = {outcome: set() for outcome in Outcome}
    for run in runs:
        loaded = (run.variants.get(test) or tests[test] for test in run.tests)
        reached[audit.fate(run)].update(t.id for t in loaded if t.enabled and t.kind is not Kind.CONSTRAINT)
    gates = frozenset(reached[Outcome.CAUGHT])
    unknown = frozenset(reached[Outcome.NOT_RUN] - gates)
    ignores = frozenset(reached[Outcome.SURVIVED] - gates - unknown)
    job = runs[0].job
    triggers = tuple(trigger for trigger in Trigger if trigger in job.triggers)
    return JobRow(job.name, job.system, triggers, job.span, gates, ignores, unknown)
