"""Automation: what starts, which commands it reaches, and what becomes of their failure."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from msgspec import Struct

from dq_location.model.data_test import DataTest
from dq_location.model.span import Location, Span

# Stands inside an argument or a variable for a part that is only known at run time.
UNKNOWN = "\N{HORIZONTAL ELLIPSIS}"


class Trigger(StrEnum):
    SCHEDULE = "schedule"
    # A push to a main branch, a tag, a release or a deployed container.
    DEPLOY = "deploy"
    PULL_REQUEST = "pull request"
    MANUAL = "manual"


class Tool(StrEnum):
    DBT = "dbt"
    GX = "gx"
    SODA = "soda"
    SQLMESH = "sqlmesh"
    EXPECT = "dq-scan"
    # A dbt command that is known only by the results that it left. Its one argument is their file.
    DBT_RESULTS = "dbt results"
    # Work that may run any test and cannot be read: a remote workflow, a command built at run time.
    OPAQUE = "opaque"


class Skeleton(Struct, frozen=True):
    """A script's control flow, with the test command replaced by `fail` and the rest by success."""

    script: str
    # What the platform passes to bash, such as ("-e", "-o", "pipefail").
    flags: tuple[str, ...]
    # The line that holds the test command, or the call that leads to it.
    span: Span
    # How many conditions, `coin 0` onwards, only run time decides.
    coins: int = 0
    # Non-zero exit statuses that do not fail the job.
    passing: tuple[int, ...] = ()
    # The construct that looks as if it hides the failure.
    suspect: Location | None = None
    # Nothing after the test command can fail, so a suspect is sure to hide the failure.
    plain: bool = False


@dataclass(frozen=True, slots=True)
class Invocation:
    """One command that a job reaches."""

    tool: Tool
    # After the program's name, with variables resolved.
    arguments: tuple[str, ...]
    # From the trigger to the command, which is last.
    chain: tuple[Location, ...]
    # Relative to the audited root; None when the files do not say.
    directory: str | None = "."
    environment: Mapping[str, str] = field(default_factory=dict)
    # The shell scripts that its failure must pass through, outermost first.
    skeletons: tuple[Skeleton, ...] = ()
    # The platform setting or the code that hides its failure whatever the shell does.
    tolerated: Location | None = None
    # Only the job's outcome hides it: the step itself fails, and someone is told of that.
    reported: bool = False
    # What might act on a hidden failure all the same, such as a later step that reads the results.
    doubt: Location | None = None
    # The words and versions on its path that no reader understands, any of which may change the answer.
    unread: tuple[Location, ...] = ()
    # Passwords among its arguments, to be masked where it is quoted.
    secrets: frozenset[str] = field(default=frozenset(), repr=False)

    @property
    def span(self) -> Span:
        return self.chain[-1].span


class Job(Struct, frozen=True):
    name: str
    # "GitHub Actions", "Airflow", and so on.
    system: str
    span: Span
    # Empty when the files do not show what starts it.
    triggers: frozenset[Trigger]
    invocations: tuple[Invocation, ...]
    # Whether the files show that someone is told when it fails.
    notifies: bool = False
    # A step that waits for new data, and fails if none comes.
    sensor: Location | None = None
    # When it starts, as cron expressions or presets such as `@daily`, where the files say.
    schedules: tuple[str, ...] = ()

    @property
    def in_production(self) -> bool:
        return bool(self.triggers & {Trigger.SCHEDULE, Trigger.DEPLOY})


class Run(Struct, frozen=True, eq=False):
    """What one invocation means to its framework. Runs compare and hash by identity."""

    job: Job
    invocation: Invocation
    tests: frozenset[str] = frozenset()
    # The datasets that it builds or loads.
    builds: frozenset[str] = frozenset()
    # Tests whose settings differ in this run, through its target, variables or flags.
    variants: Mapping[str, DataTest] = {}
    # Why `tests` is only what it might run; empty when the selection is known.
    uncertain: str = ""
    # Its tests see none of the rows that the job builds.
    empty: bool = False
    # That is because they read another environment's tables.
    deferred: bool = False
    # It selects only what a change touched, so `tests` is what it can reach.
    on_change: bool = False
    # Selectors that match nothing, each with the one that was probably meant.
    unmatched: Mapping[str, str | None] = {}


class Runs(StrEnum):
    GATING = "gating"
    IGNORED = "ignored"
    NEVER = "never"
    UNKNOWN = "unknown"


class Execution(Struct, frozen=True):
    """Whether a test runs and can stop a job."""

    runs: Runs
    # The test as the strictest gating run sees it.
    test: DataTest
    # The run that decides, if any does.
    run: Run | None = None
    reason: str = ""
