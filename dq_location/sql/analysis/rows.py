"""What is known about the result of one query, and about each of its values."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from msgspec import Struct
from sqlglot import exp

from dq_location.model.shape import Origin
from dq_location.model.values import replace

Parents = frozenset[str]
NONE: Parents = frozenset()
# What makes a key of a partition and the row number within it.
NUMBERING = "row_number()"


@dataclass(slots=True, eq=False)
class Value:
    """One column's worth of data. It keeps its identity through renames, which is how keys are followed."""

    label: str = ""
    origins: tuple[Origin, ...] = ()
    table: "Table | None" = None
    # A cast stands between it and its origins.
    cast: bool = False
    # The expression that it equals on every row.
    definition: exp.Expr | None = None
    # What a hash or a concatenation reads, and those of them in which rows cannot differ unless it does.
    parts: tuple["Value", ...] = ()
    encodes: tuple["Value", ...] = ()
    # For `row_number()`, the partition in which it counts.
    numbers: tuple["Value", ...] | None = None
    # The parents in which one more copy of a row can change it.
    counts: Parents = NONE
    invented: str = ""
    constant: bool = False
    optional: bool = False
    closed: bool = False
    stamped: bool = False
    computed: bool = False
    # It counts or totals a group's rows.
    measure: bool = False
    # It depends on a row's position among other rows.
    ranked: bool = False


@dataclass(slots=True, eq=False)
class Table:
    """A parent, or with no dataset something opaque. Its columns are learnt as the SQL names them."""

    dataset: str | None
    optional: bool = False
    columns: dict[str, Value] = field(default_factory=dict)

    def column(self, name: str) -> Value:
        if name not in self.columns:
            origins = ((self.dataset, name),) if self.dataset else ()
            self.columns[name] = Value(name, origins, self, optional=self.optional)
        return self.columns[name]


class Star(Struct, frozen=True):
    table: Table
    without: frozenset[str] = frozenset()


# Values that no two rows share, and what makes that so.
Guarantee = tuple[tuple[Value, ...], str]


@dataclass(slots=True, eq=False)
class Rows:
    """The fields that `Shape` also has mean the same here."""

    columns: dict[str, Value] = field(default_factory=dict)
    stars: tuple[Star, ...] = ()
    # `columns` are all its columns, in their order.
    ordered: bool = False
    keys: tuple[Guarantee, ...] = ()
    never_null: frozenset[Value] = frozenset()
    drivers: tuple[str, ...] = ()
    details: tuple[str, ...] = ()
    reads: Parents = NONE
    needs: Parents = NONE
    keeps: Parents = NONE
    repeats: Parents = NONE
    # The parents in which one more copy of a row can change which rows get through.
    counts: Parents = NONE
    filters: bool = False
    multiplies: bool = False
    ranks: bool = False
    never_empty: bool = False
    # Conditions that every row meets.
    conditions: tuple[exp.Expr, ...] = ()
    # It has no row if, in one of these groups, no member has.
    requires: tuple[tuple["Rows", ...], ...] = ()
    # The SELECT that gives exactly these rows.
    select: exp.Select | None = None

    @staticmethod
    def of(dataset: str) -> "Rows":
        own = frozenset((dataset,))
        stars = (Star(Table(dataset)),)
        return Rows(stars=stars, drivers=(dataset,), reads=own, needs=own, repeats=own, keeps=own)

    @staticmethod
    def unknown(reads: Parents = NONE) -> "Rows":
        """Any rows at all, made in any way from these parents."""
        return Rows(stars=(Star(Table(None)),), reads=reads, counts=reads)

    def lose_rows(self) -> None:
        self.keeps, self.never_empty = NONE, False

    def multiply(self) -> None:
        self.keys, self.multiplies = (), True

    def depend_on(self, parents: Parents) -> None:
        """Which rows there are now depends on how often a row of these parents occurs."""
        self.counts |= parents
        self.repeats -= self.counts

    def absorb(self, other: "Rows") -> None:
        """The other rows have a say in which of these there are."""
        self.reads |= other.reads
        self.ranks |= other.ranks
        self.depend_on(other.counts)

    def collapse(self, key: Iterable[Value], by: str) -> None:
        """Leaves one row for each key."""
        values = tuple(dict.fromkeys(value for value in key if not value.constant))
        self.keys += ((values, by),)
        self.repeats = NONE
        self.depend_on(NONE.union(*(value.counts for value in values)))

    def distinct(self) -> None:
        self.collapse([*self.columns.values(), *(Value() for _ in self.stars)], "DISTINCT")


class Copier:
    """Gives values new identities, so that what holds of one side of a join is not said of the other."""

    def __init__(self, *, optional: bool) -> None:
        self._optional = optional
        self._values: dict[Value, Value] = {}
        self._tables: dict[Table, Table] = {}

    def rows(self, rows: Rows) -> Rows:
        return replace(
            rows,
            columns={name: self.value(value) for name, value in rows.columns.items()},
            stars=tuple(Star(self._table(star.table), star.without) for star in rows.stars),
            keys=tuple((self._each(key), by) for key, by in rows.keys),
            never_null=frozenset(() if self._optional else self._each(rows.never_null)),
            conditions=(),
        )

    def value(self, value: Value) -> Value:
        if value.table:
            return self._table(value.table).column(value.label)
        if value not in self._values:
            self._values[value] = replace(
                value,
                definition=None,
                constant=False,
                optional=value.optional or self._optional,
                parts=self._each(value.parts),
                encodes=self._each(value.encodes),
                numbers=value.numbers and self._each(value.numbers),
            )
        return self._values[value]

    def _each(self, values: Iterable[Value]) -> tuple[Value, ...]:
        return tuple(map(self.value, values))

    def _table(self, table: Table) -> Table:
        if table not in self._tables:
            self._tables[table] = Table(table.dataset, table.optional or self._optional)
        return self._tables[table]
