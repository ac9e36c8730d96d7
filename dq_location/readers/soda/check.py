"""One Soda check, whichever of Soda's languages it was written in."""

from msgspec import Struct

from dq_location.model.query import Query
from dq_location.model.rule import Rule
from dq_location.model.span import Setting, Span
from dq_location.readers.soda.thresholds import Threshold, compared
from dq_location.sql.rules import Counting

NONE_ALLOWED = compared("=", "0")


class BadRows(Struct, frozen=True):
    """How many rows, or values, break the rules."""

    rules: tuple[Rule, ...]
    counting: Counting = Counting.ROWS
    percent: bool = False
    # A DuckDB condition for rows that are not judged.
    exempt: str | None = None


class Aggregate(Struct, frozen=True):
    """A DuckDB aggregate over the table. `function` is Soda's name for it, if it has one."""

    sql: str
    function: str = ""


class Age(Struct, frozen=True):
    column: str


class OwnQuery(Struct, frozen=True):
    """The number of rows that a query returns or, if `scalar`, its one value. Filters do not reach it."""

    query: Query
    scalar: bool = False


class Unproved(Struct, frozen=True):
    reason: str
    advisory: bool = False
    rules: tuple[Rule, ...] = ()


Metric = BadRows | Aggregate | Age | OwnQuery | Unproved


class Check(Struct, frozen=True):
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
