"""Tables for Dagster's metadata, bounded so that pages open promptly whatever the repository's size."""

from collections.abc import Iterable, Sequence
from itertools import islice

import dagster as dg

from dq_location.report.plain import clipped, printable

MAX_ROWS = 50
MAX_CELL = 300

Cell = str | int


def table(header: Sequence[Cell], rows: Iterable[Sequence[Cell]], total: int) -> dg.TableMetadataValue:
    """Only the rows that are shown are taken from `rows`."""
    names = list(map(str, header))
    shown = [[clipped(printable(_text(cell)), MAX_CELL) for cell in row] for row in islice(rows, MAX_ROWS)]
    if total > len(shown):
        shown.append([f"and {total - len(shown):,} more in the full report", *[""] * len(names[1:])])
    return dg.MetadataValue.table(
        [dg.TableRecord(dict(zip(names, row, strict=True))) for row in shown],
        dg.TableSchema([dg.TableColumn(name) for name in names]),
    )


def grid_table(grid: Sequence[Sequence[Cell]]) -> dg.TableMetadataValue:
    """The header comes first."""
    return table(grid[0], grid[1:], len(grid) - 1)


def _text(cell: Cell) -> str:
    return f"{cell:,}" if isinstance(cell, int) else cell
