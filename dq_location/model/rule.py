"""What a test asserts, whichever framework it is written in.

Column names are lower case and unquoted; a test on an expression has no rule, only its SQL.
"""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Unique:
    columns: tuple[str, ...]
    # Whether two NULL keys count as a repeat.
    nulls_equal: bool = False


@dataclass(frozen=True, slots=True)
class NotNull:
    column: str


@dataclass(frozen=True, slots=True)
class AcceptedValues:
    column: str
    values: tuple[str, ...]
    # True when `values` lists what is forbidden.
    negated: bool = False
    # False when the values are written as bare numbers or booleans.
    quoted: bool = True


@dataclass(frozen=True, slots=True)
class Reference:
    columns: tuple[str, ...]
    parent: str
    parent_columns: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Bounds:
    """Limits as DuckDB expressions; either may be missing."""

    low: str | None = None
    high: str | None = None
    strict_low: bool = False
    strict_high: bool = False


@dataclass(frozen=True, slots=True)
class Range:
    column: str
    bounds: Bounds


@dataclass(frozen=True, slots=True)
class Length:
    column: str
    bounds: Bounds


@dataclass(frozen=True, slots=True)
class Pattern:
    """The regular expression is found somewhere in the value, or with `negated`, nowhere."""

    column: str
    regex: str
    negated: bool = False


@dataclass(frozen=True, slots=True)
class RowRule:
    """A DuckDB condition that no row may make false."""

    condition: str


@dataclass(frozen=True, slots=True)
class RowCount:
    bounds: Bounds


@dataclass(frozen=True, slots=True)
class Statistic:
    """A DuckDB aggregate over the table, such as `avg("price")`, lies within bounds."""

    aggregate: str
    bounds: Bounds


@dataclass(frozen=True, slots=True)
class Recency:
    """The newest value is at most `seconds` old. No column means the warehouse's own metadata."""

    column: str | None
    seconds: int


@dataclass(frozen=True, slots=True)
class Reconciles:
    """The dataset agrees with another in some count or total; the test's SQL says which."""

    other: str


@dataclass(frozen=True, slots=True)
class HasColumns:
    columns: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class HasType:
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
