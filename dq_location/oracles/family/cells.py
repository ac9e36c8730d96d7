"""The violation behind a NULL or a zero."""

from collections.abc import Iterator

from dq_location.model.proof import Oracle
from dq_location.model.table import Row
from dq_location.model.values import replace
from dq_location.oracles.bench import slice_of
from dq_location.oracles.family.catch import Catch
from dq_location.oracles.states import can_be_null, is_null_refused
from dq_location.oracles.violation import Violation
from dq_location.sql.stricter import Rewrite
from dq_location.twin.program import Place
from dq_location.twin.solver import condition_columns
from dq_location.twin.tables import Tables, cells_of, describe, filled, with_cells

_CLEAN_ROWS_TRIED = 3


def null_compared(catch: Catch) -> Iterator[Violation]:
    return catch.objected_to(catch.meant.null_safe, _nulls(catch, catch.meant.null_safe))


def null_in_key(catch: Catch) -> Iterator[Violation]:
    return catch.objected_to(catch.meant.whole_keys, _nulls(catch, catch.meant.whole_keys))


def zero_divisor(catch: Catch) -> Iterator[Violation]:
    return catch.objected_to(catch.meant.zero_safe, _zeros(catch))


def _nulls(catch: Catch, rewrite: Rewrite | None) -> Iterator[Violation]:
    """First in the row that the test caught, then in clean ones."""
    case, seen = catch.case, catch.seen
    # A declared slice is part of the rule, so a row that leaves it breaks nothing.
    sliced = condition_columns(where) if (where := slice_of(case.test)) else ()
    spared = {(case.dataset, column) for column in sliced if column not in case.test.columns}
    places = [it for it in catch.places(rewrite) if it not in spared and can_be_null(it, catch.bench)]
    for place in places:
        for row in catch.planted_rows(seen, place[0])[:1]:
            yield from _without_value(catch, seen.changed, place, row)
    for at in range(_CLEAN_ROWS_TRIED):
        for place in places:
            for row in case.clean[place[0]].rows[at : at + 1]:
                yield from _without_value(catch, {}, place, row)


def _without_value(catch: Catch, changed: Tables, place: Place, row: Row) -> Iterator[Violation]:
    """NULL wherever the column holds what it does in this row, so that a repeat stays one."""
    dataset, column = place
    clean = catch.case.clean[dataset]
    table = changed.get(dataset, clean)
    value, null = cells_of(table, row, [column]), {column: None}
    alike = [it for it in table.rows if cells_of(table, it, value) == value]
    nulled = replace(
        table, rows=tuple(with_cells(table, it, null) if it in alike else it for it in table.rows)
    )
    if nulled != table and not is_null_refused(place, clean, nulled, catch.bench):
        shown = [column, *catch.program.columns(dataset)] if len(set(alike)) == 1 else [column]
        rows = "a row" if len(alike) == 1 else f"{len(alike)} rows"
        planted = f"{rows} with {describe(table, with_cells(table, row, null), shown)}{catch.where(dataset)}"
        yield Violation(Oracle.ROW, planted, {**changed, dataset: nulled}, columns=(column,))


def _zeros(catch: Catch) -> Iterator[Violation]:
    """The clean rows may be all zeros themselves, so each other column is also given a value in turn."""
    clean = catch.case.clean
    matched = {place for pair in catch.program.equal for place in pair}
    others = [it for it in catch.program.uses if it not in matched and it[0] in catch.changing]
    for dataset, column in catch.places(catch.meant.zero_safe):
        zeroed = {dataset: filled(clean[dataset], column, "0")}
        planted = f"{column} = 0 in every row{catch.where(dataset)}"
        yield Violation(Oracle.ROW, planted, zeroed)
        for owner, other in (it for it in others if it != (dataset, column)):
            ones = filled(zeroed.get(owner, clean[owner]), other, "1")
            yield Violation(Oracle.ROW, f"{planted}, and {other} = 1", {**zeroed, owner: ones})
