"""The result of an audit: what every report and both shells are made from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from dq_location.model.evidence import Evidence
from dq_location.model.finding import Candidate, DefectClass, Finding, Severity, Status
from dq_location.model.proof import Fault, Proof
from dq_location.model.span import Span


class State(StrEnum):
    CHECKED = "checked"
    PARTIAL = "partial"
    NOT_APPLICABLE = "n/a"
    BLOCKED = "blocked"


@dataclass(frozen=True, slots=True)
class Coverage:
    state: State
    # "12 candidates -> 3 findings", then what was left out; or the reason.
    detail: str


@dataclass(frozen=True, slots=True)
class Mutants:
    caught: int = 0
    survived: int = 0
    not_run: int = 0
    # Experiments really run, apart from results reused for identical ones.
    executed: int = 0


@dataclass(frozen=True)
class Audit:
    # The audited folder's name.
    name: str
    evidence: Evidence
    candidates: tuple[Candidate, ...]
    # Every fault that was put before a dataset's tests.
    faults: Mapping[Fault, tuple[Proof, ...]]
    # Ranked, and of every status.
    findings: tuple[Finding, ...]
    coverage: Mapping[DefectClass, Coverage]
    mutants: Mutants
    fail_on: Severity = Severity.MEDIUM
    # The text of each line that a finding cites.
    excerpts: Mapping[Span, str] = field(default_factory=dict)

    @property
    def failing(self) -> tuple[Finding, ...]:
        """The findings that fail the gate."""
        return tuple(
            finding
            for finding in self.findings
            if finding.status is Status.CONFIRMED and finding.severity.rank >= self.fail_on.rank
        )

    @property
    def incomplete(self) -> bool:
        """Whether a class was blocked, or there was nothing to audit."""
        blocked = any(entry.state is State.BLOCKED for entry in self.coverage.values())
        return blocked or not self.evidence.repository.lanes
