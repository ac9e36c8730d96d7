"""What a test asserts, whichever framework it is written in.

Column names are lower case and unquoted; a test on an expression has no rule, only its SQL.
"""

from msgspec import Struct


class Unique(Struct, frozen=True):
    columns: tuple[str, ...]
    # Whether two NULL keys count as a repeat.
    nulls_equal: bool = False


class NotNull(Struct, frozen=True):
    column: str


class AcceptedValues(Struct, frozen=True):
    column: str
    values: tuple[str, ...]
    # True when `values` lists what is forbidden.
    negated: bool = False
    # False when the values are written as bare numbers or booleans.
    quoted: bool = True


class Reference(Struct, frozen=True):
    columns: tuple[str, ...]
    parent: str
    parent_columns: tuple[str, ...]


class Bounds(Struct, frozen=True):
    """Limits as DuckDB expressions; either may be missing."""

    low: str | None = None
    high: str | None = None
    strict_low: bool = False
    strict_high: bool = False


class Range(Struct, frozen=True):
    column: str
    bounds: Bounds


class Length(Struct, frozen=True):
    column: str
    bounds: Bounds


class Pattern(Struct, frozen=True):
    """The regular expression is found somewhere in the value, or with `negated`, nowhere."""

    column: str
    regex: str
    negated: bool = False


class RowRule(Struct, frozen=True):
    """A DuckDB condition that no row may make false."""

    condition: str


class RowCount(Struct, frozen=True):
    bounds: Bounds


class Statistic(Struct, frozen=True):
    """A DuckDB aggregate over the table, such as `avg("price")`, lies within bounds."""

    aggregate: str
    bounds: Bounds


class Recency(Struct, frozen=True):
    """The newest value is at most `seconds` old. No column means the warehouse's own metadata."""

    column: str | None
    seconds: int


class Reconciles(Struct, frozen=True):
    """The dataset agrees with another in some count or total; the test's SQL says which."""

    other: str


class HasColumns(Struct, frozen=True):
    columns: tuple[str, ...]


class HasType(Struct, frozen=True):
    column: str
    # DuckDB type names; any one will do.
    types: tuple[str, ...]


Rule = (
    Unique
    | NotNull
    | AcceptedValues
    | Reference
    | Range
    | Length
    | Pattern
    | RowRule
    | RowCount
    | Statistic
    | Recency
    | Reconciles
    | HasColumns
    | HasType
)


def rule_columns(rule: Rule) -> tuple[str, ...]:
    """The columns of the guarded dataset that a rule names outright."""
    match rule:
        case Unique() | Reference() | HasColumns():
            return rule.columns
        case NotNull() | AcceptedValues() | Range() | Length() | Pattern() | HasType() | Recency():
            return (rule.column,) if rule.column else ()
        case _:
            return ()
