"""The first rows of a CSV seed, typed as the frameworks that load seeds would type them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from itertools import islice
from string import ascii_lowercase

from dq_location.model.span import Span
from dq_location.model.table import Cell, Table
from dq_location.model.values import replace
from dq_location.readers.tree import Tree, Unreadable, decoded

MAX_ROWS = 5000
MAX_BYTES = 500_000
MAX_WHOLE_BYTES = 30_000_000

_DAY = r"\d{4}-\d\d-\d\d"
_TIME = r"[ T]\d\d:\d\d(:\d\d(\.\d+)?)?"
# The first type whose pattern fits every value is the column's.
_TYPES = {
    "BIGINT": re.compile(r"[+-]?\d{1,18}"),
    "DOUBLE": re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?", re.IGNORECASE),
    "DATE": re.compile(_DAY),
    "TIMESTAMP": re.compile(rf"{_DAY}({_TIME}(Z|[+-]\d\d:?\d\d)?)?"),
    "BOOLEAN": re.compile("true|false", re.IGNORECASE),
}


def read_seed(tree: Tree, path: str, types: Mapping[str, str], delimiter: str = ",") -> Table:
    """`types` holds the DuckDB types that are declared, by lower-case column. Raises `Unreadable`."""
    content = _start_of(tree, path)
    cut = len(content) == MAX_BYTES
    text = decoded(content, path, whole=not cut).removeprefix("\ufeff")
    columns, rows = csv_rows(text, Span(path), delimiter)
    if cut and len(rows) < MAX_ROWS:
        rows = rows[:-1]
    found = [types.get(name) or _type_of({row[at] for row in rows}) for at, name in enumerate(columns)]
    return Table(columns, tuple(found), rows)


def whole_seed(tree: Tree, path: str, first_rows: Table) -> Table | None:
    """All the rows of a file of which `read_seed` gave the first; None if they are too many to read."""
    with suppress(Unreadable):
        content = tree.head(path, MAX_WHOLE_BYTES)
        if len(content) < MAX_BYTES and len(first_rows.rows) < MAX_ROWS:
            return first_rows
        text = decoded(content, path).removeprefix("\ufeff") if len(content) < MAX_WHOLE_BYTES else ""
        for delimiter in ",;\t|":
            columns, rows = csv_rows(text, Span(path), delimiter, limit=len(text))
            if columns == first_rows.columns:
                return replace(first_rows, rows=rows)
    return None


def csv_rows(
    text: str, span: Span, delimiter: str = ",", limit: int = MAX_ROWS
) -> tuple[tuple[str, ...], tuple[tuple[Cell, ...], ...]]:
    """The lower-case header and the first rows, each as long as the header. Raises `Unreadable`.

    >>> csv_rows("Id;Name\\n\\n1;null\\n2", Span("a.csv"), ";")
    (('id', 'name'), (('1', None), ('2', None)))
    """
    try:
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
        header, *lines = list(islice(filter(None, reader), limit + 1)) or [[]]
    except (csv.Error, TypeError) as error:
        raise Unreadable(span, f"invalid CSV: {error}") from error
    padding = [""] * len(header)
    rows = tuple(tuple(map(_cell, (line + padding)[: len(header)])) for line in lines)
    return _names(header), rows


def check_widths(tree: Tree, path: str, delimiter: str) -> None:
    """dbt refuses a row that is longer than the header. Raises `Unreadable`."""
    text = decoded(_start_of(tree, path), path, whole=False).removeprefix("\ufeff")
    with suppress(csv.Error, TypeError):
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
        width = len(next(filter(None, reader), ()))
        if row := next((row for row in islice(reader, MAX_ROWS) if len(row) > width), None):
            problem = f"this row has {len(row)} values and the header {width}, so dbt cannot load the seed"
            hint = "check its `delimiter`, and that the header is the first line"
            raise Unreadable(Span(path, reader.line_num), f"{problem}; {hint}")


def _start_of(tree: Tree, path: str) -> bytes:
    return tree.overlay[path].encode() if path in tree.overlay else tree.head(path, MAX_BYTES)


def _names(header: list[str]) -> tuple[str, ...]:
    """As dbt names the columns that a spreadsheet left blank or repeated.

    >>> _names(["Id", "", "id"])
    ('id', 'b', 'id_2')
    """
    names, seen = [], Counter[str]()
    for at, written in enumerate(header):
        name = written.strip().lower() or ascii_lowercase[at % 26] * (at // 26 + 1)
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name}_{seen[name]}")
    return tuple(names)


def _cell(text: str) -> Cell:
    return None if text.strip().lower() in ("", "null") else text


def _type_of(cells: set[Cell]) -> str:
    values = [cell.strip() for cell in cells if cell is not None]
    fitting = (name for name, pattern in _TYPES.items() if values and all(map(pattern.fullmatch, values)))
    return next(fitting, "VARCHAR")
