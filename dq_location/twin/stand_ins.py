"""Writes the planned row sets out as the rows of a source, or of a model that could not be built."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import cache, cached_property, lru_cache, partial

from msgspec import Struct

from dq_location.model.repository import reach
from dq_location.model.table import Cell, Row, Table
from dq_location.sql.families import ISO_DATE, Family
from dq_location.sql.predicates import Operator, Predicate, ordered
from dq_location.twin.cells import fits, nth
from dq_location.twin.layout import Layout
from dq_location.twin.lineage import Lineage
from dq_location.twin.program import Place
from dq_location.twin.row_sets import MAX_VARIED, PLAIN, Goal, RowSet, Wanted
from dq_location.twin.seeds import sampled
from dq_location.twin.tables import ROW_MARKER, cells_of
from dq_location.twin.values import Predicates, choose

_NOTHING: Predicates = frozenset()


class Plan(Struct, frozen=True, dict=True):
    layout: Layout
    lineage: Lineage
    row_sets: Sequence[RowSet]
    # What the tests demand of every row, and what a column holds where nothing is wanted of it.
    allowed: Wanted
    usual: Wanted
    # The form that functions expect of text, which it has wherever that goes with the rest.
    formats: Wanted
    # What the filters and branches downstream ask of each column.
    asked: Mapping[Place, Collection[Predicate]]
    keys: Mapping[str, Collection[tuple[str, ...]]]
    seeds: Mapping[str, Table]
    # The seed's column from which matched columns take their values.
    seeded: Mapping[Place, Place]
    # Values that keep a rule about several columns, by position.
    solved: Mapping[Place, Sequence[Cell]]
    # What a model computes for a matched column, by position; None where it has no row.
    computed: Mapping[Place, Sequence[Cell]] = {}

    # What follows is the same whichever goals are given up, and a search tries hundreds of choices.

    @cached_property
    def single_keys(self) -> set[Place]:
        return {(table, key[0]) for table, keys in self.keys.items() for key in keys if len(key) == 1}

    @cached_property
    def lookups(self) -> Mapping[str, Sequence[str]]:
        """For each table, those in which its rows are looked up."""
        found: dict[str, dict[str, None]] = {}
        for table, columns in self.layout.columns.items():
            partners = (it for column in columns for it in self.layout.matched_with((table, column)))
            found[table] = {it[0]: None for it in partners if it in self.single_keys}
        return {table: list(others) for table, others in found.items()}

    @cached_property
    def reached(self) -> Callable[[tuple[Goal, ...]], set[str]]:
        """The tables that the goals need, and those in which their rows are looked up."""
        return cache(partial(_reached, self.lookups))

    @cached_property
    def united(self) -> Callable[[tuple[Goal, ...]], Wanted]:
        return cache(_united)

    @cached_property
    def fitting(self) -> Callable[[str, tuple[Predicates, ...]], Sequence[Row]]:
        """The rows of a seed that meet the most of the wishes for its columns."""
        return cache(lambda seed, wishes: _fitting(self.seeds[seed].rows, wishes))


class StandIns:
    def __init__(self, plan: Plan, without: Collection[Goal] = ()) -> None:
        self._plan, self._leader = plan, plan.layout.leader
        self._keys = plan.single_keys
        self._keyed = set(map(self._leader, self._keys))
        self._goals = [tuple(it for it in row_set.goals if it not in without) for row_set in plan.row_sets]
        self._wanted = [
            row_set.wanted if len(goals) == len(row_set.goals) else plan.united(goals)
            for row_set, goals in zip(plan.row_sets, self._goals, strict=True)
        ]
        self._asked = set(plan.usual).union(*self._wanted)
        self._tables, self._seed_row, self._samples = (
            cache(lambda position: plan.reached(self._goals[position])),
            cache(self._pick),
            cache(self._sample),
        )
        self.table = cache(self._table)

    def dates(self) -> list[datetime]:
        """The times that some row is asked to hold, or to be near."""
        asked = (it for wanted in self._wanted for predicates in wanted.values() for it in predicates)
        moments = (ordered(value) for it in asked for value in it.values if value and ISO_DATE.match(value))
        return [it for it in moments if isinstance(it, datetime)]

    def rows(self, dataset: str, columns: Sequence[str]) -> Iterator[Row]:
        """What each row set would hold there."""
        return self._rows(dataset, columns, range(len(self._goals)))

    def _rows(self, dataset: str, columns: Iterable[str], positions: Sequence[int]) -> Iterator[Row]:
        return zip(*(self._cells((dataset, column), positions) for column in columns), strict=True)

    def _table(self, dataset: str) -> Table:
        if dataset in self._plan.seeds:
            return self._samples()[dataset]
        positions = [it for it in range(len(self._goals)) if self._holds(it, dataset)]
        if not (columns := self._plan.layout.columns.get(dataset)):
            numbers = tuple((nth(Family.INTEGER, it),) for it in positions)
            return Table((ROW_MARKER,), (Family.INTEGER.value,), numbers)
        table = Table(tuple(columns), tuple(columns.values()))
        rows = list(dict.fromkeys(self._rows(dataset, columns, positions)))
        for key in self._plan.keys.get(dataset, ()):
            first: dict[Row, Row] = {}
            for row in rows:
                first.setdefault(tuple(cells_of(table, row, key).values()) or row, row)
            rows = list(first.values())
        return Table(table.columns, table.types, tuple(rows))

    def _holds(self, position: int, dataset: str) -> bool:
        if position < PLAIN:
            return True
        present = dataset in self._tables(position) if position >= MAX_VARIED else bool(self._goals[position])
        return present and (dataset, ROW_MARKER) not in self._wanted[position]

    def _cells(self, place: Place, positions: Sequence[int]) -> list[Cell]:
        plan, type_name = self._plan, self._plan.layout.type_of(place)
        # A model's column holds what its root does, unless something is asked of the column itself.
        leaders = dict.fromkeys(map(self._leader, (place, plan.lineage.roots(place)[0])))
        seed = next((plan.seeded[it] for it in leaders if it in plan.seeded), None)
        solved = next((plan.solved[it] for it in leaders if it in plan.solved), None)
        computed = next((plan.computed[it] for it in leaders if it in plan.computed), None)
        allowed = _NOTHING.union(*(plan.allowed.get(it, ()) for it in leaders))
        formats = self._constants(place).union(*(plan.formats.get(it, ()) for it in leaders))
        asked = [it for it in leaders if it in self._asked]

        def cell(position: int) -> Cell:
            if seed:
                seeded = self._seed_row(seed[0], position)[plan.seeds[seed[0]].columns.index(seed[1])]
                if fits(type_name, seeded) and not self._outnumbers(position, seed):
                    return seeded
            own = _NOTHING
            for leader in asked:
                own = own or self._predicates(leader, position)
            if solved and all(predicate.holds(solved[position % len(solved)]) for predicate in own):
                return solved[position % len(solved)]
            learned = computed[position] if computed else None
            if learned and fits(type_name, learned) and all(it.holds(learned) for it in own | allowed):
                return learned
            return _meeting(type_name, own, allowed, formats, position)

        return list(map(cell, positions))

    def _constants(self, place: Place) -> Predicates:
        """A bridge holds what its model would, where the SQL spells that out."""
        forms = self._plan.lineage.forms(place)
        constants = tuple(it.constant[0] for it in forms if it.constant and it.constant[0] is not None)
        spelled = constants and all(it.constant for it in forms) and self._leader(place) not in self._keyed
        return frozenset([Predicate(Operator.IN, constants)]) if spelled else _NOTHING

    def _outnumbers(self, position: int, seed: Place) -> bool:
        """A key needs more values than a small seed has, and may take them unless it is looked up there."""
        is_key = self._leader(seed) in self._keyed and seed not in self._keys
        return is_key and position >= len(self._plan.seeds[seed[0]].rows)

    def _predicates(self, leader: Place, position: int) -> Predicates:
        """Where a row set has no wish of its own it is like the first, except in a key."""
        usual = self._wanted[0].get(leader) or self._plan.usual.get(leader, _NOTHING)
        inherited = _NOTHING if leader in self._keyed else usual
        return self._wanted[position].get(leader, inherited)

    def _pick(self, seed: str, position: int) -> Row:
        """The seed's row that belongs to a row set."""
        leaders = (self._leader((seed, column)) for column in self._plan.seeds[seed].columns)
        rows = self._plan.fitting(seed, tuple([self._predicates(it, position) for it in leaders]))
        return rows[position % len(rows)]

    def _sample(self) -> Mapping[str, Table]:
        seeds, positions = self._plan.seeds, range(len(self._goals))
        return sampled(seeds, self._leader, lambda seed: [self._seed_row(seed, it) for it in positions])


@lru_cache(maxsize=65536)
def _meeting(
    type_name: str, own: Predicates, allowed: Predicates, formats: Predicates, position: int
) -> Cell:
    """A value that meets them all, or else the more important."""
    for predicates in filter(None, (own | allowed | formats, own | allowed, own)):
        if chosen := choose(type_name, predicates, position):
            return chosen[0]
    return nth(type_name, position)


def _fitting(rows: Sequence[Row], wishes: Sequence[Predicates]) -> Sequence[Row]:
    for index, predicates in enumerate(wishes):
        if predicates:
            rows = [row for row in rows if all(it.holds(row[index]) for it in predicates)] or rows
    return rows


def _reached(lookups: Mapping[str, Sequence[str]], goals: Sequence[Goal]) -> set[str]:
    needed = set[str]().union(*(goal.tables for goal in goals))
    return needed | reach(needed, lookups)


def _united(goals: Sequence[Goal]) -> Wanted:
    wanted: Wanted = {}
    for goal in goals:
        for place, own in goal.wanted.items():
            if (held := wanted.setdefault(place, own)) is not own and not own <= held:
                wanted[place] = held | own
    return wanted
