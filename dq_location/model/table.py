"""A few rows of scratch data."""

from msgspec import Struct

# Cells are text, cast to their column's type when a query runs, so tables hash, pickle and print alike.
Cell = str | None
Row = tuple[Cell, ...]


class Bulk(Struct, frozen=True):
    """Many rows described by one: `count` copies of `row`, each with fresh values in `varying` columns."""

    row: Row
    count: int
    varying: tuple[str, ...] = ()


class Table(Struct, frozen=True, cache_hash=True):
    # Lower case.
    columns: tuple[str, ...]
    # DuckDB type names.
    types: tuple[str, ...]
    rows: tuple[Row, ...] = ()
    bulk: tuple[Bulk, ...] = ()
