"""What a model's SQL says about its rows, read from the syntax tree. Column names are lower case."""

from collections.abc import Mapping

from msgspec import Struct

# A parent's column, as (dataset id, column).
Origin = tuple[str, str]


class Key(Struct, frozen=True):
    """Output columns that one build cannot repeat."""

    columns: tuple[str, ...]
    # "GROUP BY", "DISTINCT" or "deduplication".
    by: str


class Join(Struct, frozen=True):
    """A join that equates columns of two parents; `right` is the one being joined in."""

    left: str
    left_columns: tuple[str, ...]
    right: str
    right_columns: tuple[str, ...]
    # Whether a row with no partner is dropped.
    inner: bool
    line: int
    # It takes `right` whole and asks nothing more, so the author trusts these columns as its key.
    lookup: bool = False


class Branching(Struct, frozen=True):
    """One CASE that compares a parent's column with constants."""

    origin: Origin
    values: tuple[str, ...]
    # False where all are written as bare numbers.
    quoted: bool
    # How many different results its WHENs give.
    branches: int
    # None of those results reads a column.
    gives_constants: bool
    # The constant in its ELSE; None where that is NULL, missing or computed.
    fallback: str | None
    # Its ELSE reads a column.
    computes_otherwise: bool
    # Its ELSE hands on the column itself, so a new member is not lost.
    keeps_unknown: bool
    # The name that its SELECT gives it; empty where it is part of a larger expression.
    result: str
    line: int


class Shape(Struct, frozen=True):
    # Output columns, as far as they are spelled out.
    columns: tuple[str, ...] = ()
    # Output columns that hold a parent's column unchanged, or NULL where an outer join found no row.
    copies: Mapping[str, Origin] = {}
    # Why the SQL could not be followed; empty when it could.
    unreadable: str = ""
    # Output columns that copy a different column in each branch of a UNION.
    merges: Mapping[str, tuple[Origin, ...]] = {}
    # Output columns that would be copies but for a cast, which can merge values or give NULL.
    casts: Mapping[str, tuple[Origin, ...]] = {}
    # Parents whose other columns come through `select *`.
    passes: tuple[str, ...] = ()
    # Whether a `*` or a macro gives it more than `columns`.
    has_unnamed_columns: bool = False
    keys: tuple[Key, ...] = ()
    # Columns that differ on every row where they are made, whatever the input, with the function.
    invented: Mapping[str, str] = {}
    # Row numbers that start again in each partition, with the columns of that partition.
    numbered: Mapping[str, tuple[str, ...]] = {}
    # Hashes and concatenations, with what they read by output name. Only `keys` says that one is unique.
    composed: Mapping[str, tuple[str, ...]] = {}
    # Columns that the SQL never leaves NULL, and columns that it leaves NULL on purpose.
    never_null: frozenset[str] = frozenset()
    optional: frozenset[str] = frozenset()
    # Columns that can only hold constants written in the SQL.
    closed: frozenset[str] = frozenset()
    # Columns that hold the time of the build.
    stamped: frozenset[str] = frozenset()
    # Columns that a window or a CASE computes.
    computed: tuple[str, ...] = ()
    # Parents in FROM position, whose rows become the model's rows; several under a UNION.
    drivers: tuple[str, ...] = ()
    # It reads no table at all: its rows are written in its SQL.
    literal: bool = False
    # It has no parent, and names a table outright.
    names_tables: bool = False
    # The SQL of its later runs is written to return no row, as with `where false`.
    loads_nothing: bool = False
    # Parents without whose rows there is no output.
    needs: frozenset[str] = frozenset()
    # Parents whose repeated row, if it reaches the output, is repeated there.
    repeats: frozenset[str] = frozenset()
    # Parents whose every row reaches the output or a group's row, whatever its values and their number.
    keeps: frozenset[str] = frozenset()
    # Whether a row gets through depends on how many others there are, as under LIMIT or `rank() <= 10`.
    ranks: bool = False
    # Whether a WHERE, an inner join or the like can drop a driver's row, and whether a join can multiply it.
    filters: bool = False
    multiplies: bool = False
    joins: tuple[Join, ...] = ()
    branchings: tuple[Branching, ...] = ()
    # Parents' columns that a WHERE limits to a list of constants.
    limited: Mapping[Origin, tuple[str, ...]] = {}
    # The parents whose rows it counts or totals, where its own rows are such groups.
    details: tuple[str, ...] = ()
    # The first line of the query's text with a window, and with a CASE.
    window_line: int | None = None
    case_line: int | None = None
    # Each of its windows numbers rows so that the first of each key can be kept.
    windows_only_pick: bool = True

    def may_have(self, column: str) -> bool:
        """False only where the SQL spells out every column, and this is none of them."""
        return self.has_unnamed_columns or bool(self.unreadable) or column in self.columns

    def origins(self, column: str) -> tuple[Origin, ...]:
        """The parents' columns that an output column may be a copy of."""
        if column in self.copies:
            return (self.copies[column],)
        if column in self.columns:
            return self.merges.get(column, ())
        return tuple((parent, column) for parent in self.passes)

    def lineage(self, column: str) -> tuple[Origin, ...]:
        """Its `origins`, through a cast too. That carries a column's meaning, not its key or its NULLs."""
        return self.casts.get(column) or self.origins(column)

    def name_of(self, origin: Origin) -> str | None:
        """The output column that copies a parent's column."""
        parent, column = origin
        if origin in self.origins(column):
            return column
        renamed = (name for name in (*self.copies, *self.merges) if (parent, column) in self.origins(name))
        return next(renamed, None)
