"""Rows that are missing, repeated, many or rare."""

from collections.abc import Iterator

from dq_location.model.data_test import ANY_FAILURE, Kind
from dq_location.model.proof import Oracle
from dq_location.model.table import Bulk
from dq_location.model.values import replace
from dq_location.oracles import violation as plant
from dq_location.oracles.family.ages import is_about_age
from dq_location.oracles.family.catch import Catch
from dq_location.oracles.filters import filter_rules
from dq_location.oracles.states import can_repeat
from dq_location.oracles.threshold import FLOOD, MAX_BAD_ROWS, repeated
from dq_location.oracles.violation import Violation
from dq_location.twin.solver import condition_columns
from dq_location.twin.tables import cells_of, describe, with_bulk
from dq_location.twin.world import keeping

_GOOD_ROWS = 2000


def missing_row(catch: Catch) -> Iterator[Violation]:
    states = (state for side in _sides(catch) for state in _lacking(catch, side))
    return catch.objected_to(catch.meant.both_sides, states)


def no_rows(catch: Catch) -> Iterator[Violation]:
    def emptied(dataset: str) -> Violation:
        empty = plant.empty(catch.case.world, dataset)
        return replace(empty, planted=empty.planted + catch.where(dataset))

    yield from catch.objected_to(catch.meant.both_sides, map(emptied, _sides(catch)))
    if (len(catch.program.datasets) == 1 and catch.meant.has_floor) or is_about_age(catch):
        yield from (emptied(it) for it in catch.program.datasets[:1] if it in catch.changing)


def repeated_row(catch: Catch) -> Iterator[Violation]:
    repeatable = (it for it in catch.changing[:1] if can_repeat(it, catch.bench))
    copies = (plant.duplicate(catch.case.world, dataset, ()) for dataset in repeatable)
    return catch.objected_to(catch.meant.with_repeats, filter(None, copies))


def many_rows(catch: Catch) -> Iterator[Violation]:
    """A hand-written count or a threshold may ask for exactly one."""
    test, seen = catch.case.test, catch.seen
    counts = test.definition or test.settings.error_if.value != ANY_FAILURE
    if seen.row and counts and (not catch.is_open_ended or seen.row in catch.case.clean[seen.dataset].rows):
        yield repeated(seen, FLOOD)


def diluted(catch: Catch) -> Iterator[Violation]:
    """Among copies of a good row, which need keys of their own where tables are matched."""
    case, program = catch.case, catch.program
    # The share in a singular test is its rule. A generic test's users may not know of the one in its macro.
    if case.test.rules or case.test.kind is Kind.SINGULAR:
        return
    if not (catch.meant.takes_a_share and case.test.query and (seen := catch.in_rows)):
        return
    state, planted = seen.within(case.clean), f"{seen.planted}, among {_GOOD_ROWS:,} good rows"
    filters = filter_rules(case.test.query, program)
    filtered = {(dataset, it) for dataset, rule in filters for it in condition_columns(rule.condition)}
    matched = {place for pair in program.equal for place in pair}
    for world in (case.world, keeping(case.world, filters, ())):
        for varying in (matched, program.uses.keys() - filtered):
            padded = dict(state)
            for dataset in catch.changing:
                columns = tuple(it for it in state[dataset].columns if (dataset, it) in varying)
                padded[dataset] = with_bulk(state[dataset], Bulk(world.spare[dataset], _GOOD_ROWS, columns))
            yield Violation(Oracle.THRESHOLD, planted, padded)


def past_limit(catch: Catch) -> Iterator[Violation]:
    """The bad row comes last, after as many good ones as the test reads."""
    seen, count = catch.seen, min(catch.meant.sample_size, MAX_BAD_ROWS)
    if not (seen.row and count):
        return
    clean, spare = catch.case.clean[seen.dataset], catch.case.world.spare[seen.dataset]
    planted = f"{seen.planted}, after {count:,} good rows"
    for varying in dict.fromkeys(((), seen.columns, clean.columns)):
        table = with_bulk(clean, Bulk(spare, count, varying), Bulk(seen.row, 1))
        state = Violation(Oracle.THRESHOLD, planted, {**seen.changed, seen.dataset: table})
        yield from catch.objected_to(catch.meant.every_row, [state])


def _sides(catch: Catch) -> list[str]:
    """The tables that must not lack a row: those built from another, or else any that can change."""
    datasets, changing = catch.program.datasets, catch.changing
    if len(datasets) < 2 or not catch.meant.both_sides:
        return []
    later = catch.bench.repository.descendants(changing) if len(changing) > 1 else ()
    if derived := [it for it in changing if it in later]:
        return derived
    return changing if len(changing) < len(datasets) or catch.meant.compares_totals else []


def _lacking(catch: Catch, dataset: str) -> Iterator[Violation]:
    """The other side gains a key; or this one loses a row, with every row that is matched like it."""
    world, equal = catch.case.world, catch.program.equal
    pairs = [*equal, *(pair[::-1] for pair in equal)]
    partners = [(ours[1], *theirs) for ours, theirs in pairs if ours[0] == dataset != theirs[0]]
    for other in dict.fromkeys(it for _, it, _ in partners if it in catch.changing):
        cells = plant.strange_cells(world, other, [column for _, it, column in partners if it == other])
        gained = plant.added_row(world, other, cells)
        yield replace(gained, planted=f"{gained.planted}{catch.where(other)}, and none{catch.where(dataset)}")
    table, key = world.tables[dataset], list(dict.fromkeys(column for column, _, _ in partners))
    for row in table.rows if key else ():
        rest = tuple(it for it in table.rows if cells_of(table, it, key) != cells_of(table, row, key))
        planted = f"no row with {describe(table, row, key)}{catch.where(dataset)}"
        yield Violation(Oracle.ROW, planted, {dataset: replace(table, rows=rest)})
