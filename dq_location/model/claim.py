"""What a scan says is wrong, before anything is judged."""

from msgspec import Struct

from dq_location.model.finding import DefectClass, Severity, Subject
from dq_location.model.ground import Ground
from dq_location.model.proof import Fault, Proof
from dq_location.model.remedy import Remedy
from dq_location.model.span import Location

COUNT = "{count}"


class Claim(Struct, frozen=True):
    defect: DefectClass
    # The rule that fired, such as "warn-only-key-test".
    rule: str
    subject: Subject
    # Claims with the same cause become one finding. It holds no line number.
    cause: str
    title: str
    # The primary one first.
    locations: tuple[Location, ...]
    # What to do, in a sentence that fits every claim with this cause.
    advice: str = ""
    # The title of a group with this cause, with COUNT where the number of subjects goes.
    headline: str = ""
    # Its causes if fewer or more of the project's tests had the same flaw.
    other_causes: tuple[str, ...] = ()
    # What it says can go wrong unnoticed, and other faults by which a control may show itself.
    violation: Fault | None = None
    faults: tuple[Fault, ...] = ()
    # Those that are already in hand.
    proofs: tuple[Proof, ...] = ()
    # What only its own rule knows. Triage gathers the grounds that all rules share.
    grounds: tuple[Ground, ...] = ()
    remedies: tuple[Remedy, ...] = ()
    also: tuple[DefectClass, ...] = ()
    # A test that is not its subject was written against the violation, and misses it.
    misled: bool = False
    # Before the judge's steps up or down.
    severity: Severity = Severity.MEDIUM

    @property
    def missing_test(self) -> bool:
        return self.subject.dataset is not None and self.subject.test is None
