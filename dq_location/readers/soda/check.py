"""One Soda check, whichever of Soda's languages it was written in."""

from dataclasses import dataclass

from dq_location.model.query import Query
from dq_location.model.rule import Rule
from dq_location.model.span import Setting, Span
from dq_location.readers.soda.thresholds import Threshold, compared
from dq_location.sql.rules import Counting

NONE_ALLOWED = compared("=", "0")


@dataclass(frozen=True, slots=True)
class BadRows:
    """How many rows, or values, break the rules."""

    rules: tuple[Rule, ...]
    counting: Counting = Counting.ROWS
    percent: bool = False
    # A DuckDB condition for rows that are not judged.
    exempt: str | None = None


@dataclass(frozen=True, slots=True)
class Aggregate:
    """A DuckDB aggregate over the table. `function` is Soda's name for it, if it has one."""

    sql: str
    function: str = ""


@dataclass(frozen=True, slots=True)
class Age:
    column: str


@dataclass(frozen=True, slots=True)
class OwnQuery:
    """The number of rows that a query returns or, if `scalar`, its one value. Filters do not reach it."""

    query: Query
    scalar: bool = False


@dataclass(frozen=True, slots=True)
class Unproved:
    reason: str
    advisory: bool = False
    rules: tuple[Rule, ...] = ()


Metric = BadRows | Aggregate | Age | OwnQuery | Unproved


@dataclass(frozen=True, slots=True)
class Check:
    name: str
    span: Span
    dataset: str | None
    columns: tuple[str, ...]
    metric: Metric
    fail: Setting[Threshold] | None = None
    warn: Setting[Threshold] | None = None
    # Conditions in the data source's dialect, all of which a row must meet to be seen.
    filters: tuple[Setting[str], ...] = ()
    alias: Span | None = None
    # Where the check is made to warn, if not on the line of `warn`.
    level: Span | None = None
