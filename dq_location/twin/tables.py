"""Reading and changing scratch tables. A change gives a new table."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import timedelta
from functools import lru_cache, partial
from operator import itemgetter
from typing import Any

import msgspec

from dq_location.model.proof import Names
from dq_location.model.table import Bulk, Cell, Row, Table
from dq_location.model.values import replace
from dq_location.model.wording import counted
from dq_location.sql.families import TEMPORAL, family_of
from dq_location.sql.paths import assembled, steps
from dq_location.sql.text import identifier, literal
from dq_location.twin.cells import cast_sql, older, show, varying_sql

# Tables by dataset id.
Tables = Mapping[str, Table]
Cells = Mapping[str, Cell]

# The only column of a table whose columns no query names.
ROW_MARKER = "dq_row"
_PRESENT: Row = ("1",)


def size(table: Table) -> int:
    return len(table.rows) + sum(bulk.count for bulk in table.bulk)


def type_of(table: Table, column: str) -> str:
    return table.types[table.columns.index(column)]


def values(table: Table, column: str) -> list[Cell]:
    index = table.columns.index(column)
    return [row[index] for row in table.rows]


def times(table: Table) -> list[str]:
    return [
        name for name, kind in zip(table.columns, table.types, strict=True) if family_of(kind) in TEMPORAL
    ]


def cells_of(table: Table, row: Row, columns: Iterable[str]) -> dict[str, Cell]:
    at = _positions(table.columns)
    return {column: row[at[column]] for column in columns if column in at}


@lru_cache(maxsize=4096)
def _positions(columns: tuple[str, ...]) -> Mapping[str, int]:
    return {column: at for at, column in reversed(list(enumerate(columns)))}


def with_cells(table: Table, row: Row, cells: Cells) -> Row:
    return tuple(map(cells.get, table.columns, row))


def with_rows(table: Table, *rows: Row) -> Table:
    return Table(table.columns, table.types, table.rows + rows, table.bulk)


def with_bulk(table: Table, *bulk: Bulk) -> Table:
    return Table(table.columns, table.types, table.rows, table.bulk + bulk)


def in_order(table: Table) -> Table:
    """Tables with the same rows are then equal."""
    return Table(table.columns, table.types, tuple(sorted(table.rows, key=msgspec.json.encode)), table.bulk)


def emptied(table: Table) -> Table:
    return Table(table.columns, table.types)


def with_column(table: Table, column: str, change: Callable[[Cell], Cell]) -> Table:
    """Changes a column in every row."""
    index = table.columns.index(column)

    def changed(row: Row) -> Row:
        return (*row[:index], change(row[index]), *row[index + 1 :])

    bulk = tuple(
        Bulk(changed(b.row), b.count, tuple(c for c in b.varying if c != column)) for b in table.bulk
    )
    return replace(table, rows=tuple(map(changed, table.rows)), bulk=bulk)


def filled(table: Table, column: str, cell: Cell) -> Table:
    return with_column(table, column, lambda _: cell)


def retyped(table: Table, column: str, type_name: str) -> Table:
    types = (
        type_name if name == column else old for name, old in zip(table.columns, table.types, strict=True)
    )
    return replace(table, types=tuple(types))


def aged(table: Table, columns: Iterable[str], age: timedelta) -> Table:
    for column in columns:
        table = with_column(table, column, partial(older, type_of(table, column), age=age))
    return table


def resized(table: Table, count: int) -> Table:
    """Its first rows, or its rows and copies of the first."""
    extra = (Bulk(table.rows[0], count - len(table.rows)),) if 0 < len(table.rows) < count else ()
    return Table(table.columns, table.types, table.rows[:count], extra)


def project(table: Table, names: Names) -> Table:
    """Only the columns named, as (its name, its new name), that the table has. A nested value stays whole."""
    return _projection(table.columns, table.types, names)(table)


def nulls_of(table: Table) -> Table:
    """A table of one plain column with as many NULLs and as many other values, which are all the same."""
    if len(table.columns) != 1 or "." in table.columns[0]:
        return table
    nulls = table.rows.count((None,))
    rows = ((None,),) * nulls + (_PRESENT,) * (len(table.rows) - nulls)
    bulk = [Bulk(it.row if it.row == (None,) and not it.varying else _PRESENT, it.count) for it in table.bulk]
    return Table(table.columns, ("BIGINT",), rows, tuple(bulk))


def unrenamed(columns: Iterable[str]) -> Names:
    return tuple((column, column) for column in columns)


@lru_cache(maxsize=32768)
def _projection(columns: tuple[str, ...], types: tuple[str, ...], names: Names) -> Callable[[Table], Table]:
    parts = parts_of(columns)
    wholes = dict.fromkeys((steps(old)[0], steps(new)[0]) for old, new in names)
    kept = [(at, new + columns[at][len(old) :]) for old, new in wholes for at in parts.get(old, ())]
    if not kept:
        return _markers
    new_columns, new_types = tuple(name for _, name in kept), tuple(types[at] for at, _ in kept)
    # With one index, `itemgetter` would give the cell and not a row.
    indexes: list[Any] = [at for at, _ in kept] if len(kept) > 1 else [slice(kept[0][0], kept[0][0] + 1)]
    picked = itemgetter(*indexes)

    def of_bulk(bulk: Bulk) -> Bulk:
        return Bulk(
            picked(bulk.row), bulk.count, tuple(new for at, new in kept if columns[at] in bulk.varying)
        )

    return lambda it: Table(new_columns, new_types, tuple(map(picked, it.rows)), tuple(map(of_bulk, it.bulk)))


def _markers(table: Table) -> Table:
    bulk = tuple(Bulk(_PRESENT, bulk.count) for bulk in table.bulk)
    return Table((ROW_MARKER,), ("BIGINT",), (_PRESENT,) * len(table.rows), bulk)


@lru_cache(maxsize=4096)
def parts_of(columns: tuple[str, ...]) -> Mapping[str, Sequence[int]]:
    """For each column as SQL sees it, where its cells are: a nested one has several."""
    parts: dict[str, list[int]] = {}
    for index, column in enumerate(columns):
        parts.setdefault(steps(column)[0], []).append(index)
    return parts


def describe(table: Table, row: Row, columns: Iterable[str]) -> str:
    """Some cells of a row, as `order_id = 2, status = 'new'`."""
    shown = [
        f"{name} = {show(cell, type_of(table, name))}" for name, cell in cells_of(table, row, columns).items()
    ]
    return ", ".join(shown[:6]) + (", ..." if len(shown) > 6 else "")


def change_between(table: Table, after: Table) -> str:
    """How a table changed, as `total = 5 instead of total = 7`; empty if it did not."""
    if table.columns != after.columns:
        return "other columns"
    old_rows, new_rows = Counter(table.rows), Counter(after.rows)
    lost, gained = list((old_rows - new_rows).elements()), list((new_rows - old_rows).elements())
    if not lost and not gained:
        return ""
    if len(lost) != len(gained):
        more = len(gained) > len(lost)
        count, row = abs(len(gained) - len(lost)), (gained if more else lost)[0]
        words = counted(count, "more row" if more else "fewer row")
        return f"{words}, such as ({describe(table, row, table.columns)})"

    def changed(old: Row) -> list[str]:
        return [name for name, a, b in zip(table.columns, old, gained[0], strict=True) if a != b]

    old = min(lost, key=lambda row: len(changed(row)))
    return f"{describe(table, gained[0], changed(old))} instead of {describe(table, old, changed(old))}"


def table_sql(table: Table, rows_json: str | None = None) -> str:
    """A DuckDB query that returns the table. `rows_json` is SQL that gives its `rows` at run time."""
    if rows_json:
        source = f"""(select unnest(from_json({rows_json}, '[["varchar"]]')) as cells)"""
        names = [f"cells[{index + 1}]" for index in range(len(table.columns))]
    else:
        rows = table.rows or ((None,) * len(table.columns),)
        listed = ", ".join(f"({', '.join(map(literal, row))})" for row in rows)
        names = [f"c{index}" for index in range(len(table.columns))]
        source = f"(values {listed}) as cells({', '.join(names)})" + ("" if table.rows else " limit 0")
    parts = [f"(select {_typed(table, names)} from {source})"]
    for bulk in table.bulk:
        cells = [
            varying_sql(type_name, "n") if column in bulk.varying else literal(cell)
            for column, type_name, cell in zip(table.columns, table.types, bulk.row, strict=True)
        ]
        parts.append(f"(select {_typed(table, cells)} from range({bulk.count}) as numbers(n))")
    return " union all ".join(parts)


def _typed(table: Table, cells: Sequence[str]) -> str:
    parts = zip(map(steps, table.columns), map(cast_sql, cells, table.types), strict=True)
    return ", ".join(f"{value} as {identifier(name or 'unnamed')}" for name, value in assembled(parts))
