"""The result of an audit: what every report and both shells are made from."""

from collections.abc import Mapping
from enum import StrEnum

from msgspec import Struct

from dq_location.model.claim import Claim
from dq_location.model.evidence import Evidence
from dq_location.model.finding import DefectClass, Finding, Severity, Status, Subject
from dq_location.model.incident import Course, Incident, TwinTable
from dq_location.model.job import Run
from dq_location.model.plan import Plan
from dq_location.model.policy import Waiver
from dq_location.model.proof import Fault, Outcome, Proof
from dq_location.model.span import Span


class State(StrEnum):
    CHECKED = "checked"
    PARTIAL = "partial"
    NOT_APPLICABLE = "n/a"
    BLOCKED = "blocked"


class Coverage(Struct, frozen=True):
    state: State
    # "12 candidates -> 3 findings", then what was left out; or the reason.
    detail: str
    # Blocked by a fault of the machine, which no base commit excuses.
    by_machine: bool = False


class Mutants(Struct, frozen=True):
    caught: int = 0
    survived: int = 0
    not_run: int = 0
    # Experiments really run, apart from results reused for identical ones.
    executed: int = 0


class Gate(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    INCOMPLETE = "incomplete"


class WaiverState(StrEnum):
    USED = "used"
    UNUSED = "unused"
    EXPIRED = "expired"


class WaiverUse(Struct, frozen=True):
    waiver: Waiver
    state: WaiverState
    # How many subjects it matches.
    subjects: int = 0


class Debt(Struct, frozen=True):
    """One subject of a finding, in words that outlast moved lines, renamed files and regrouping."""

    project: str
    dataset: str
    defect: DefectClass
    rule: str
    column: str
    test: str
    status: Status
    # How bad it is. None where that is not known, as in a file that an earlier version wrote.
    severity: Severity | None = None
    # Whether its test fails on no violation at all, and how many bad rows a threshold lets through.
    inert: bool | None = None
    tolerates: int | None = None


class Ending(StrEnum):
    """Why a debt is no longer reported."""

    FIXED = "fixed"
    WAIVED = "waived"
    # Its dataset or its test is gone.
    DELETED = "deleted"
    # Its class or its dataset can no longer be read, so nothing is known.
    UNREAD = "unread"


class Comparison(Struct, frozen=True):
    """How an audit differs from a base commit or a baseline file."""

    # Such as "origin/main (1a2b3c4)" or the baseline's file name.
    against: str
    # By finding id, the subjects that were not there before.
    introduced: Mapping[str, tuple[Subject, ...]]
    ended: tuple[tuple[Debt, Ending], ...] = ()
    # Classes that were blocked before too, and for the same reasons.
    already_blocked: frozenset[DefectClass] = frozenset()
    # How many datasets the experiments were limited to, where they were.
    scope: int | None = None
    # The ids of new findings that take no protection away, and that the settings do not gate on.
    advice: frozenset[str] = frozenset()
    # What the change does to the gate itself, in sentences: acceptances, and new waivers and settings.
    notices: tuple[str, ...] = ()


class Audit(Struct, frozen=True):
    # The audited folder's name.
    name: str
    evidence: Evidence
    claims: tuple[Claim, ...]
    # Every fault that was put before a dataset's tests.
    faults: Mapping[Fault, tuple[Proof, ...]]
    # Ranked, and of every status.
    findings: tuple[Finding, ...]
    coverage: Mapping[DefectClass, Coverage]
    mutants: Mutants
    fail_on: Severity = Severity.MEDIUM
    # The text of each line that a finding cites.
    excerpts: Mapping[Span, str] = {}
    waivers: tuple[WaiverUse, ...] = ()
    comparison: Comparison | None = None
    # The filters that `findings` has been through, in words.
    narrowed_to: str = ""
    # The incidents by which protection is scored, and by dataset id what the twin made of each table.
    incidents: Mapping[Incident, Course] = {}
    twin: Mapping[str, TwinTable] = {}
    # None unless it was asked for.
    plan: Plan | None = None

    def fate(self, run: Run) -> Outcome:
        """What becomes of a bad row that the run's tests object to: caught means that the job stops."""
        failure = self.evidence.failures.get(run)
        if run.uncertain or failure is None:
            return Outcome.NOT_RUN
        return Outcome.SURVIVED if run.empty else failure.outcome

    def is_new(self, finding: Finding) -> bool:
        """With nothing to compare against, every finding is new."""
        return self.comparison is None or finding.id in self.comparison.introduced

    def new_subjects(self, finding: Finding) -> tuple[Subject, ...]:
        return self.comparison.introduced.get(finding.id, ()) if self.comparison else finding.subjects

    def fails(self, finding: Finding) -> bool:
        serious = finding.severity.rank >= self.fail_on.rank
        gated = self.is_new(finding) and not (self.comparison and finding.id in self.comparison.advice)
        return finding.status is Status.CONFIRMED and serious and gated

    @property
    def failing(self) -> tuple[Finding, ...]:
        """The findings that fail the gate."""
        return tuple(filter(self.fails, self.findings))

    @property
    def blocked(self) -> tuple[DefectClass, ...]:
        """The blocked classes that count against the gate."""
        excused = self.comparison.already_blocked if self.comparison else frozenset()
        return tuple(
            defect
            for defect, entry in self.coverage.items()
            if entry.state is State.BLOCKED and defect not in excused
        )

    @property
    def incomplete(self) -> bool:
        """Whether a class was blocked, or there was nothing to audit."""
        return bool(self.blocked) or not self.evidence.repository.lanes

    @property
    def gate(self) -> Gate:
        return Gate.FAILED if self.failing else Gate.INCOMPLETE if self.incomplete else Gate.PASSED
