"""What the user's settings say, once validated."""

from datetime import date
from pathlib import Path

from msgspec import Struct

from dq_location.model.finding import DefectClass, Severity, Status
from dq_location.model.span import Span


class Waiver(Struct, frozen=True):
    """Sets aside the subjects that match every pattern given. Patterns are globs."""

    reason: str
    span: Span
    finding: str | None = None
    classes: tuple[str, ...] = ()
    dataset: str | None = None
    column: str | None = None
    path: str | None = None
    # A test's id, for a waiver written on the test itself.
    test: str | None = None
    owner: str | None = None
    expires: date | None = None
    # The worst that it covers: a flagged finding, or a confirmed one of this severity.
    up_to: Status | Severity | None = None


class DatasetFacts(Struct, frozen=True):
    """What the files cannot show about the datasets whose names match a glob."""

    name: str
    span: Span
    grain: tuple[str, ...] = ()
    optional_columns: tuple[str, ...] = ()
    static: bool = False
    optional: bool = False
    load_column: str | None = None
    consumed_by: str | None = None
    max_age_hours: int | None = None


class DeclaredJob(Struct, frozen=True):
    """A production job that lives outside the repository: its command, or the results that it left."""

    name: str
    span: Span
    command: str | None = None
    directory: str = "."
    # Paths of `run_results.json` or `sources.json` files.
    results: tuple[str, ...] = ()
    # The files, each perhaps with `::task`, whose unreadable steps start it. With none, a schedule does.
    triggered_by: tuple[str, ...] = ()


class ArtifactFolder(Struct, frozen=True):
    """Where dbt's manifest, catalog and results are."""

    # As reports call it.
    name: str
    path: Path
    # The repository whose settings name it, and which it must therefore not leave.
    within: Path | None = None


class Policy(Struct, frozen=True):
    target: str = "prod"
    fail_on: Severity = Severity.MEDIUM
    # Paths to leave out, as in `.gitignore`.
    exclude: tuple[str, ...] = ()
    datasets: tuple[DatasetFacts, ...] = ()
    jobs: tuple[DeclaredJob, ...] = ()
    waivers: tuple[Waiver, ...] = ()
    artifacts: tuple[ArtifactFolder, ...] = ()
    # Datasets and tests for which the artifacts count as out of date, whatever the files say.
    outdated: frozenset[str] = frozenset()
    # Against a base, the classes in which a new finding fails the gate though no protection was lost.
    fail_on_new: tuple[DefectClass, ...] = (
        DefectClass.GRAIN,
        DefectClass.CANNOT_FAIL,
        DefectClass.NEVER_RUNS,
    )
