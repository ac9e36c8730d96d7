"""A few rows of scratch data."""

from dataclasses import dataclass

# Cells are text, cast to their column's type when a query runs, so tables hash, pickle and print alike.
Cell = str | None
Row = tuple[Cell, ...]


@dataclass(frozen=True, slots=True)
class Bulk:
    """Many rows described by one: `count` copies of `row`, each with fresh values in `varying` columns."""

    row: Row
    count: int
    varying: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Table:
    # Lower case.
    columns: tuple[str, ...]
    # DuckDB type names.
    types: tuple[str, ...]
    rows: tuple[Row, ...] = ()
    bulk: tuple[Bulk, ...] = ()
