"""Tells how a table changed, in a few rows and a few words."""

from collections import Counter

from dq_location.model.incident import Harm
from dq_location.model.table import Row, Table
from dq_location.model.values import replace
from dq_location.model.wording import counted
from dq_location.sql.families import NUMERIC, family_of
from dq_location.twin.cells import show
from dq_location.twin.tables import cells_of, describe, emptied, project, type_of, unrenamed

MAX_ROWS = 3
MAX_COLUMNS = 6
_PAIRED_ROWS = 50


def harm_to(path: tuple[str, ...], before: Table, after: Table) -> Harm:
    """The consumer ends the path."""
    if before.columns != after.columns:
        lost = [column for column in before.columns if column not in after.columns]
        change = f"loses its column {', '.join(lost)}" if lost else "has other columns"
        return Harm(path[-1], _few(before, before.rows, lost), _few(after, after.rows, []), change, path)
    old, new = Counter(before.rows), Counter(after.rows)
    lost_rows, gained = list((old - new).elements()), list((new - old).elements())
    if lost_rows and len(lost_rows) == len(gained):
        return _changed_cells(path, before, lost_rows, gained)
    change = f"goes from {counted(len(before.rows), 'row')} to {len(after.rows):,}"
    telling = dict.fromkeys([*gained[:1], *lost_rows[:MAX_ROWS]])
    sides = (_few(before, tuple(row for row in telling for _ in range(side[row])), []) for side in (old, new))
    return Harm(path[-1], next(sides), next(sides), change, path)


def staying_old(path: tuple[str, ...], table: Table) -> Harm:
    rows = _few(table, table.rows[:1], [])
    return Harm(path[-1], rows, rows, "keeps showing old rows", path)


def _changed_cells(path: tuple[str, ...], table: Table, lost: list[Row], gained: list[Row]) -> Harm:
    def differing(first: Row, second: Row) -> list[str]:
        return [name for name, a, b in zip(table.columns, first, second, strict=True) if a != b]

    pairs = [
        (min(lost[:_PAIRED_ROWS], key=lambda old: len(differing(old, new))), new) for new in gained[:MAX_ROWS]
    ]
    # An amount says more than the code that was planted to change it.
    columns = sorted(differing(*pairs[0]), key=lambda name: family_of(type_of(table, name)) not in NUMERIC)
    column = columns[0]
    was, becomes = (show(cells_of(table, row, [column])[column], type_of(table, column)) for row in pairs[0])
    same = [name for name in table.columns if name not in columns][:1]
    where = f" where {describe(table, pairs[0][0], same)}" if same and len(table.rows) > 1 else ""
    before, after = (_few(table, rows, [*same, *columns]) for rows in zip(*pairs, strict=True))
    return Harm(path[-1], before, after, f"goes from {was} to {becomes}{where}", path, column)


def _few(table: Table, rows: tuple[Row, ...], first: list[str]) -> Table:
    columns = list(dict.fromkeys([*first, *table.columns]))[:MAX_COLUMNS]
    return project(replace(emptied(table), rows=rows[:MAX_ROWS]), unrenamed(columns))
