"""Cuts large seeds down to a few rows that still join with each other."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import permutations

from msgspec import Struct

from dq_location.model.table import Cell, Row, Table
from dq_location.model.values import replace
from dq_location.twin.program import Place
from dq_location.twin.tables import times, values

# Tables travel inside each query, so a larger one costs more than its realism is worth.
MAX_CELLS = 1500
_SAMPLED_ROWS = 12
# A row with no more children than this keeps them all, as an order does its items.
_FEW_CHILDREN = 8
_MAX_LINKED_SEEDS = 40


class _Reference(Struct, frozen=True):
    child: str
    cells: Sequence[Cell]
    parent: str
    # The parent's row for each of its keys.
    row_of: Mapping[Cell, int]


def sampled(
    seeds: Mapping[str, Table], leader: Callable[[Place], Place], needed: Callable[[str], Sequence[Row]]
) -> dict[str, Table]:
    """`leader` is the same for columns that are matched with each other. The `needed` rows are kept."""
    large = {name for name, seed in seeds.items() if len(seed.rows) * len(seed.columns) > MAX_CELLS}
    references = [it for it in _references(seeds, leader) if it.child in large or it.parent in large]
    usable = {name: set(range(len(seed.rows))) for name, seed in seeds.items()}
    # Only the start of a long file is read, so the parents of some rows are missing.
    for it in [it for it in references if it.parent in large] * 2:
        found = {
            at for at, cell in enumerate(it.cells) if cell is None or it.row_of.get(cell) in usable[it.parent]
        }
        usable[it.child] = usable[it.child] & found or usable[it.child]
    kept = dict(usable)
    for name in large:
        wanted = set(map(seeds[name].rows.index, needed(name))) & usable[name] | _newest(
            seeds[name], usable[name]
        )
        kept[name] = {*sorted(usable[name])[:: max(len(usable[name]) // _SAMPLED_ROWS, 1)], *wanted}
    for _ in range(len(large) + 1):
        for it in references:
            _complete(it, kept, usable[it.child])
    return {
        name: replace(it, rows=tuple(it.rows[at] for at in sorted(kept[name]))) for name, it in seeds.items()
    }


def _newest(seed: Table, usable: set[int]) -> set[int]:
    """The rows by which freshness is judged."""
    columns = (values(seed, column) for column in times(seed))
    return {max((cells[at] or "", at) for at in usable)[1] for cells in columns}


def _references(seeds: Mapping[str, Table], leader: Callable[[Place], Place]) -> Iterator[_Reference]:
    matched = defaultdict(list)
    for name, seed in seeds.items():
        for column in seed.columns:
            matched[leader((name, column))].append((name, column))
    for places in (places[:_MAX_LINKED_SEEDS] for places in matched.values() if len(places) > 1):
        cells = {place: values(seeds[place[0]], place[1]) for place in places}
        rows = {place: {cell: at for at, cell in enumerate(own)} for place, own in cells.items()}
        for child, parent in permutations(places, 2):
            if len(rows[parent]) == len(cells[parent]):
                yield _Reference(child[0], cells[child], parent[0], rows[parent])


def _complete(reference: _Reference, kept: dict[str, set[int]], usable: set[int]) -> None:
    """Adds the parents of the rows that are kept, and their children where those are few."""
    parent_of = [reference.row_of.get(cell) for cell in reference.cells]
    parents = {parent_of[at] for at in kept[reference.child]}
    kept[reference.parent] = kept[reference.parent] | {at for at in parents if at is not None}
    if len(reference.cells) <= _FEW_CHILDREN * len(set(reference.cells)):
        children = {at for at in usable if parent_of[at] in kept[reference.parent]}
        if len(children) <= _FEW_CHILDREN * _SAMPLED_ROWS:
            kept[reference.child] = kept[reference.child] | children
