"""What became of the claims."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from msgspec import Struct

from dq_location.model.ground import Point
from dq_location.model.incident import Harm
from dq_location.model.proof import Fault, Oracle, Outcome, Proof
from dq_location.model.remedy import Fix, Remedy
from dq_location.model.span import Location


class DefectClass(StrEnum):
    GRAIN = "DQ-1"
    CANNOT_FAIL = "DQ-2"
    NEVER_RUNS = "DQ-3"
    FRESHNESS = "DQ-4"
    KEYS_AND_ENUMS = "DQ-5"
    RECONCILIATION = "DQ-6"
    ZERO_ROWS = "DQ-7"
    COVERAGE_SHAPE = "DQ-8"

    @property
    def label(self) -> str:
        """Its title, such as "cannot fail"."""
        return self.name.lower().replace("_", " ")

    @property
    def slug(self) -> str:
        """The name of its Dagster asset.

        >>> DefectClass.CANNOT_FAIL.slug
        'dq2_cannot_fail'
        """
        return f"dq{self.value[-1]}_{self.name.lower()}"

    @property
    def oracles(self) -> tuple[Oracle, ...]:
        """The experiments that prove its findings. V563 joins whichever class it fixes."""
        return _ORACLES[self]


_ORACLES = {
    DefectClass.GRAIN: (Oracle.ROW, Oracle.INPUT),
    DefectClass.CANNOT_FAIL: (Oracle.ROW, Oracle.INPUT, Oracle.THRESHOLD, Oracle.SLICE),
    DefectClass.NEVER_RUNS: (Oracle.JOB,),
    DefectClass.FRESHNESS: (Oracle.STALE,),
    DefectClass.KEYS_AND_ENUMS: (Oracle.ROW, Oracle.NEW_MEMBER),
    DefectClass.RECONCILIATION: (Oracle.DRIFT,),
    DefectClass.ZERO_ROWS: (Oracle.EMPTY, Oracle.PARTIAL_LOAD),
    DefectClass.COVERAGE_SHAPE: (Oracle.ROW, Oracle.LOGIC),
}


class Status(StrEnum):
    CONFIRMED = "confirmed"
    FLAGGED = "flagged"
    ENABLER = "enabler"
    HARDENING = "hardening"
    REFUTED = "refuted"
    WAIVED = "waived"


class Severity(StrEnum):
    INFO = "info"
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"

    @property
    def rank(self) -> int:
        return _RANKS[self]


_RANKS = {severity: rank for rank, severity in enumerate(Severity)}


class Subject(Struct, frozen=True):
    # A dataset's id.
    dataset: str | None
    column: str | None = None
    # The test concerned, where there is one.
    test: str | None = None


@dataclass(frozen=True, slots=True)
class Finding:
    # Stable when lines move, though not when its status or its group changes.
    id: str
    defect: DefectClass
    rule: str
    status: Status
    severity: Severity
    title: str
    subjects: tuple[Subject, ...]
    # The primary one first.
    locations: tuple[Location, ...]
    fix: Fix
    also: tuple[DefectClass, ...] = ()
    proofs: tuple[Proof, ...] = ()
    # Why it has this status: the unproven link, the refuting control, the waiver's reason.
    reason: str = ""
    # `reason` as the judge gave it, before a waiver, a regression or real dbt had anything to say.
    ruled_reason: str = ""
    # The row of the judge's table that decided its status, and the ground that the row met.
    ruling: str = ""
    point: Point | None = None
    # For a flagged finding, the lines of `dq-scan.toml` that would settle it.
    settle: str = ""
    faults: tuple[Fault, ...] = ()
    remedies: tuple[Remedy, ...] = ()
    # The id of the finding that it sits under, and that must be fixed first.
    under: str | None = None
    # How many claims it stands for.
    candidates: int = 1
    # The other ids by which a waiver may name a subject: in another group, or under a graver status.
    other_ids: Mapping[Subject, frozenset[str]] = field(default_factory=dict, compare=False)

    @property
    def harm(self) -> tuple[Harm, ...]:
        """What the first of its faults that gets through does to the consumers."""
        courses = (it.course for it in self.proofs if it.course and it.outcome is Outcome.SURVIVED)
        return next((course.harm for course in courses if course.harm), ())

    @property
    def shown(self) -> bool:
        return self.status in (Status.CONFIRMED, Status.FLAGGED)
