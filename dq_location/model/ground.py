"""What speaks for or against a claim, and how that is known."""

from enum import StrEnum

from msgspec import Struct

from dq_location.model.proof import Proof
from dq_location.model.span import Location


class Source(StrEnum):
    RAN = "ran"
    # Worked out from the SQL or the jobs.
    DERIVED = "derived"
    # A setting, a test, or a description that says it in so many words.
    DECLARED = "declared"
    # Guessed from a name or from prose.
    HINT = "hint"


class Point(StrEnum):
    NO_DEFECT = "no defect"
    # Another test catches every such violation.
    CONTROLLED = "controlled"
    UNCONSUMED = "unconsumed"
    # Another repair has no effect without this one.
    PREREQUISITE = "prerequisite"
    HARMLESS = "harmless"
    ABSORBED = "absorbed"
    # By the model's own SQL.
    RULED_OUT = "ruled out"
    # By a test of another table, which an edit or other rows would get round.
    STOPPED_ELSEWHERE = "stopped elsewhere"
    DECISION = "decision"
    # The rule that is said to be broken is not known to be one.
    GUESS = "guess"
    UNSETTLED = "unsettled"

    # A test that someone wrote can never stop a job, by accident.
    DEAD = "dead"
    NEVER_RUNS = "never runs"
    HARM = "harm"

    # These decide nothing alone.
    CONSUMER_FACING = "consumer-facing"
    INCREMENTAL = "incremental"
    NEEDS_NO_INPUT = "needs no input"


class Ground(Struct, frozen=True):
    source: Source
    point: Point
    text: str
    # The lines of `dq-scan.toml` that would end a doubt.
    settle: str = ""
    place: Location | None = None
    proofs: tuple[Proof, ...] = ()


def derived(point: Point, text: str, settle: str = "") -> Ground:
    return Ground(Source.DERIVED, point, text, settle)


def declared(point: Point, text: str, place: Location | None = None) -> Ground:
    return Ground(Source.DECLARED, point, text, place=place)


def hint(point: Point, text: str, settle: str = "") -> Ground:
    return Ground(Source.HINT, point, text, settle)
