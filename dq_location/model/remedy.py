"""What would close a finding: first in neutral terms, then as edits to files."""

from msgspec import Struct

from dq_location.model.job import Run
from dq_location.model.proof import Fault
from dq_location.model.rule import Recency, Rule
from dq_location.model.span import Span


class Tighten(Struct, frozen=True):
    """Return a field of the test's `Settings` to its strict default."""

    test: str
    setting: str


class AddTest(Struct, frozen=True):
    dataset: str
    rule: Rule


def add_freshness(dataset: str, load_column: str | None) -> AddTest:
    """It names no age. The writer finds one in the repository or the settings, or declines."""
    return AddTest(dataset, Recency(load_column, seconds=0))


class AddUnitTest(Struct, frozen=True):
    dataset: str
    # The `planted` text of the surviving mutant to catch; None to test the incremental branch.
    mutant: str | None = None


class Respell(Struct, frozen=True):
    span: Span
    written: str
    meant: str


class LetFail(Struct, frozen=True):
    """Stop hiding the run's failure."""

    run: Run


class RunTests(Struct, frozen=True):
    """Have the tests run beside `run`, which handles their datasets."""

    tests: tuple[str, ...]
    run: Run


Remedy = Tighten | AddTest | AddUnitTest | Respell | LetFail | RunTests


class Goal(Struct, frozen=True):
    """Remedies that stand or fall together, and what they must bring about."""

    remedies: tuple[Remedy, ...]
    # What got through, and must now be caught.
    violation: Fault | None = None
    # Tests that could not stop a job, and now must.
    tests: tuple[str, ...] = ()


class Attempt(Struct, frozen=True, eq=False):
    """What a drafted patch claims to do. It is not offered until it has been proved."""

    goal: Goal
    files: tuple[str, ...]
    # For each remedy, the name of the test that it adds, in case that test has no rule to be known by.
    names: tuple[str | None, ...]
    # The logic mutant that its unit test is there to catch.
    mutant: str | None = None


class Edit(Struct, frozen=True, order=True):
    """Replace the characters from `start` up to `end`. An edit to a missing file creates it."""

    file: str
    start: int
    end: int
    text: str


class Fix(Struct, frozen=True):
    # What to do, in a sentence.
    summary: str
    edits: tuple[Edit, ...] = ()
    # The edits as a unified diff.
    diff: str = ""
    # A value that the team must decide, or a reason that the next run may turn red.
    cautions: tuple[str, ...] = ()
    # False if the edits leave some of the finding's subjects as they are.
    whole: bool = True
