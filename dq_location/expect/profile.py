"""What a table holds. A profile informs and never fails."""

from contextlib import suppress

from msgspec import Struct

from dq_location.expect.database import Database, DatabaseError
from dq_location.sql.text import identifier

# A column with more values than this gets no distribution.
MAX_CATEGORIES = 20


class ColumnProfile(Struct, frozen=True):
    name: str
    nulls: int
    distinct: int
    least: str | None
    greatest: str | None
    distribution: tuple[tuple[str | None, int], ...]


class Profile(Struct, frozen=True):
    table: str
    rows: int = 0
    columns: tuple[ColumnProfile, ...] = ()
    # Why there is none.
    error: str = ""


def profile(database: Database, table: str) -> Profile:
    try:
        columns = tuple(_column(database, table, name.lower()) for name in database.columns(table))
        return Profile(table, row_count(database, table), columns)
    except DatabaseError as error:
        return Profile(table, error=str(error))


def row_count(database: Database, table: str) -> int:
    return int(database.select(table, "count(*)")[0][0])


def group_sizes(database: Database, table: str, column: str, limit: int) -> list[tuple[str | None, int]]:
    """At most `limit` values, sorted, NULL last."""
    quoted = identifier(column)
    found = database.select(table, f"cast({quoted} as text), count(*)", f"group by 1 limit {limit}")
    return sorted(((value, size) for value, size in found), key=lambda pair: (pair[0] is None, pair[0] or ""))


def _column(database: Database, table: str, name: str) -> ColumnProfile:
    column = identifier(name)
    counts = f"count(*) - count({column}), count(distinct cast({column} as text)), count({column})"
    nulls, distinct, present = database.select(table, counts)[0]
    least = greatest = None
    # Postgres has no order for booleans, JSON or UUIDs.
    with suppress(DatabaseError):
        extremes = f"cast(min({column}) as text), cast(max({column}) as text)"
        least, greatest = database.select(table, extremes)[0]
    categorical = distinct <= MAX_CATEGORIES and distinct < present
    distribution = group_sizes(database, table, name, MAX_CATEGORIES + 1) if categorical else []
    return ColumnProfile(name, nulls, distinct, least, greatest, tuple(distribution))
