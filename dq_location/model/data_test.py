"""Tests: what each asserts, the SQL it runs, and the settings that turn a result into a verdict."""

from enum import StrEnum

from msgspec import Struct

from dq_location.model.dataset import Framework
from dq_location.model.query import Query
from dq_location.model.rule import Rule
from dq_location.model.span import Setting, Span
from dq_location.model.table import Row

ANY_FAILURE = "!= 0"
ROW_COUNT = "count(*)"


class Kind(StrEnum):
    GENERIC = "generic"
    SINGULAR = "singular"
    UNIT = "unit"
    FRESHNESS = "freshness"
    CHECK = "check"
    # Declared to the warehouse; enabled only where the real adapter enforces it. A control, not a test.
    CONSTRAINT = "constraint"


class Basis(StrEnum):
    """What an experiment ran."""

    OWN_SQL = "own_sql"
    EQUIVALENT_SQL = "equivalent_sql"
    # A job's control flow, with every command replaced.
    SKELETON = "shell_skeleton"
    # Nothing ran: read from the files.
    STATIC = "static_inference"


class Settings(Struct, frozen=True):
    """Every framework's leniencies, in dbt's words.

    `fail_calc` is taken over at most `limit` of the rows that the test's query returns. The test fails
    if severity is "error" and `error_if` holds, or if `warnings_fail` and `warn_if` holds.
    """

    enabled: Setting[bool] = Setting(True)
    # "error" or "warn", in lower case.
    severity: Setting[str] = Setting("error")
    error_if: Setting[str] = Setting(ANY_FAILURE)
    warn_if: Setting[str] = Setting(ANY_FAILURE)
    limit: Setting[int | None] = Setting(None)
    fail_calc: Setting[str] = Setting(ROW_COUNT)
    # Only a job can turn this on, for instance with `--warn-error`.
    warnings_fail: Setting[bool] = Setting(False)
    # The next two are already part of the test's query; they are here to be cited and reasoned about.
    # The slice of rows that the test sees, in `DataTest.dialect`.
    where: Setting[str | None] = Setting(None)
    # The share of bad rows that passes, from 0 to 1: GX's `mostly: 0.95` is 0.05.
    tolerated_share: Setting[float] = Setting(0.0)
    # The `where` setting as written, if `where` also holds a slice from the test's arguments or from a macro.
    written_where: Setting[str | None] | None = None


class Discard(Struct, frozen=True):
    """Why the framework silently drops a declaration."""

    reason: str
    span: Span
    # The word on that line that is wrong, and the one that was probably meant.
    written: str | None = None
    meant: str | None = None
    # A job that set a variable would load it.
    by_variable: bool = False
    # Why the test may be loaded all the same.
    doubt: str = ""


class Fixture(Struct, frozen=True):
    """The rows that a unit test gives or expects: literal rows of some columns, or a query."""

    dataset: str
    columns: tuple[str, ...] = ()
    rows: tuple[Row, ...] = ()
    query: Query | None = None


class UnitCase(Struct, frozen=True):
    given: tuple[Fixture, ...]
    expect: Fixture
    # The model as rendered under the test's overrides.
    model: Query | None
    incremental: bool = False


class RunStatus(StrEnum):
    PASS = "pass"
    WARN = "warn"
    FAIL = "fail"
    # Its SQL did not run.
    ERROR = "error"
    SKIPPED = "skipped"

    @property
    def judged(self) -> bool:
        return self not in (RunStatus.ERROR, RunStatus.SKIPPED)


class LastRun(Struct, frozen=True):
    """What the user's artifacts say became of a test in the warehouse."""

    status: RunStatus
    file: str
    # The warehouse's words, for an error.
    message: str = ""
    # A manifest shows that the test, and all that it reads, were then as they are now.
    current: bool = False
    # The target of that run, if it was named.
    target: str | None = None


class DataTest(Struct, frozen=True):
    # Unique in the repository, and stable when lines move, files are renamed or settings change.
    id: str
    # As the user would say it: `unique`, `dbt_utils.recency`, `assert_totals_match`.
    name: str
    framework: Framework
    kind: Kind
    span: Span
    # The id of the dataset that it guards; for a misspelled name, the one that was meant.
    dataset: str | None
    columns: tuple[str, ...] = ()
    project: str = "."
    # The installed package that declares it; None for the project's own.
    package: str | None = None
    # What its name and arguments promise, even if its SQL does otherwise. Empty when only the SQL can say.
    rules: tuple[Rule, ...] = ()
    settings: Settings = Settings()
    # The sqlglot dialect of `settings.where`.
    dialect: str = "duckdb"
    # Returns the failing rows. Where there is none, `unreadable` says why.
    query: Query | None = None
    basis: Basis = Basis.OWN_SQL
    unreadable: str = ""
    # Where the repository defines the SQL: a macro, an audit block, an override of a built-in.
    definition: Span | None = None
    # Where a YAML alias brought the declaration at `span` into use.
    alias: Span | None = None
    # A statistical monitor, which is meant to inform and not to block.
    advisory: bool = False
    # Set, with `settings.enabled` false, when the framework drops the declaration without being told to.
    discard: Discard | None = None
    unit: UnitCase | None = None
    # A harmless form that is widely believed to fail open, with the reason that it does not.
    myth: Setting[str] = Setting("")
    # What it took in the warehouse, by the user's artifacts; None if they hold no run of it.
    seconds: float | None = None
    last_run: LastRun | None = None
    # The name by which its framework selects it, where that is not `name`.
    node_name: str = ""

    @property
    def enabled(self) -> bool:
        return self.settings.enabled.value

    @property
    def fully_read(self) -> bool:
        """Whether all of its SQL is known, and so every dataset that it reads."""
        return self.query is not None and not self.query.gaps

    @property
    def reads(self) -> tuple[str, ...]:
        """Every dataset that it looks at, the guarded one first."""
        guarded = (self.dataset,) if self.dataset else ()
        return tuple(dict.fromkeys(guarded + (self.query.datasets if self.query else ())))
