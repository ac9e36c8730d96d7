"""A repository's audits over time, and what its past runs left behind."""

from collections.abc import Mapping
from datetime import date

from msgspec import Struct

from dq_location.model.audit import Mutants


class Point(Struct, frozen=True):
    """One audited commit."""

    sha: str
    day: date
    subject: str
    tests: int
    confirmed: int
    flagged: int
    # The subjects of those findings, and how many came and went since the point before.
    subjects: int
    introduced: int
    # By `Ending`.
    ended: Mapping[str, int]
    mutants: Mutants
    # A class was blocked or there was nothing to audit, so the figures are too low.
    incomplete: bool


class Result(Struct, frozen=True):
    """What one test did in one recorded dbt run."""

    # dbt's name for it, such as `unique_orders_id`.
    name: str
    warned: bool
    failures: int | None


class RecordedRun(Struct, frozen=True):
    day: date
    # By dbt's unique id.
    results: Mapping[str, Result]


class Streak(Struct, frozen=True):
    """A test that has warned in each of its latest runs."""

    test: str
    since: date
    # One for each of those runs, oldest first.
    failures: tuple[int | None, ...]
    owner: str | None
    place: str | None


class Trend(Struct, frozen=True):
    points: tuple[Point, ...]
    # None when no results were given.
    streaks: tuple[Streak, ...] | None
    # What the reader should know: a shallow clone, a file that could not be read.
    notes: tuple[str, ...]
