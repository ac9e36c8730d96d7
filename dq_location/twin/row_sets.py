"""Plans the sources' rows. A row set is one row in each of some tables, all of which join with each other.

Each model states a goal: what a row set must hold for a row to reach it. Goals that agree share a row set.
"""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from msgspec import Struct

from dq_location.model.shape import Shape
from dq_location.model.table import Cell, Table
from dq_location.model.values import replace
from dq_location.sql.conditions import Requirements
from dq_location.sql.families import TEMPORAL, family_of
from dq_location.sql.origins import Slot
from dq_location.sql.predicates import IS_NULL, NOT_NULL, Operator, Predicate
from dq_location.twin.cells import nth
from dq_location.twin.layout import Layout
from dq_location.twin.lineage import Lineage
from dq_location.twin.program import Place
from dq_location.twin.tables import ROW_MARKER, values
from dq_location.twin.values import Predicates, choose

# The first row sets are in every table. They are alike, and pass as many filters as can be.
PLAIN = 3
# Up to here a row set is added to take a branch or fail a filter, and beyond only to reach a model.
MAX_VARIED = 8
MAX_ROW_SETS = 48

# By the leading root of the columns that are matched with each other.
Wanted = dict[Place, Predicates]

_NOTHING: Predicates = frozenset()
_NAMING = (Operator.IN, Operator.LIKE, Operator.MATCHES)


class Goal(Struct, frozen=True, eq=False, dict=True):
    wanted: Wanted
    # The tables that a row must be in, for it to reach the model.
    tables: frozenset[str]
    # It can be given up if its rows make a test fail.
    optional: bool = False
    # The tables in whose columns it asks for something.
    reads: frozenset[str] = frozenset()
    # The part of what it wants without which the model has no row. The rest finds partners in outer joins.
    needed: Wanted = {}

    @cached_property
    def absent(self) -> frozenset[str]:
        """The tables that must have no row of it."""
        return frozenset(table for table, column in self.wanted if column == ROW_MARKER)


@dataclass
class RowSet:
    goals: list[Goal] = field(default_factory=list)
    wanted: Wanted = field(default_factory=dict)
    # The tables that have no row of it.
    absent: set[str] = field(default_factory=set)


class Planner:
    def __init__(
        self, layout: Layout, lineage: Lineage, shapes: Mapping[str, Shape], seeds: Mapping[str, Table]
    ) -> None:
        self._layout, self._lineage, self._shapes = layout, lineage, shapes
        self._goals: dict[str, Goal] = {}
        # What the tests demand of every row.
        self.allowed: Wanted = {}
        # The members that a CASE knows, which a column holds unless something else is wanted of it.
        self.usual: Wanted = {}
        # What the filters and branches downstream ask of each column.
        self.asked: dict[Place, dict[Predicate, None]] = {}
        # Of several matched columns, the one with the most values.
        columns = [(name, column) for name, seed in seeds.items() for column in seed.columns]
        matched = [it for it in columns if it in layout.leaders]
        matched.sort(key=lambda it: len(set(values(seeds[it[0]], it[1]))))
        self.seeded = {layout.leader(it): it for it in (*columns, *matched)}
        self._seeds = seeds
        self._possible: dict[tuple[Place, Predicates], bool] = {}

    def require(self, place: Place, predicate: Predicate) -> None:
        """A test's rule holds for the roots of its column, unless a model on the way sees to it."""
        pending, seen = [place], {place}
        while pending:
            place = pending.pop()
            self._merge(self.allowed, {self._layout.leader(place): frozenset([predicate])})
            forms = self._lineage.forms(place)
            if predicate == NOT_NULL:
                handled = any(
                    it.predicate == IS_NULL and form.constant != (None,)
                    for form in forms
                    for it in form.given
                    if form.slot != it.slot
                )
            else:
                handled = any(form.given or form.scale != 1 for form in forms)
            if forms and not handled and not any(form.slot in self._filtered(place[0]) for form in forms):
                pending += [it for it in dict.fromkeys(self._lineage.parents(place)) if it not in seen]
                seen.update(pending)

    def formats(self) -> Wanted:
        """The form that functions expect of each column's text, where it has its roots."""
        formats: Wanted = {}
        for name, model in self._lineage.models.items():
            for place, predicate in self._lineage.placed(name, model.conditions.formats):
                for root in (place, *self._lineage.roots(place)):
                    self._merge(formats, {self._layout.leader(root): frozenset([predicate])})
        return formats

    def _filtered(self, model: str) -> set[Slot]:
        return {it.slot for group in self._lineage.models[model].conditions.filters for it in group}

    def row_sets(
        self, order: Sequence[str], parents: Mapping[str, Sequence[str]], slices: Container[str]
    ) -> list[RowSet]:
        """`order` has parents first. The `slices` are no models, and need not be reached."""
        for name in order:
            self._goals[name] = self._goal(name, parents.get(name, ()))
        goals = [goal for name, goal in self._goals.items() if goal.wanted and name not in slices]
        sets = self._packed(goals)
        if len(sets) == MAX_ROW_SETS:
            # Where room is short, reaching every model comes before filling its outer joins.
            sets = self._packed([replace(goal, wanted=goal.needed) for goal in goals])
            for goal in goals:
                self._add(sets, goal, MAX_ROW_SETS)
        models = [name for name in order if name in self._lineage.models]
        self.usual = self._members(models)
        for goal in (goal for name in models for goal in self._variations(name)):
            if not self._met(sets[0], goal):
                self._add(sets, goal, MAX_VARIED)
        return sets

    def _packed(self, goals: Iterable[Goal]) -> list[RowSet]:
        sets = [RowSet() for _ in range(PLAIN)]
        for goal in goals:
            if not self._add_plain(sets[0], goal):
                self._add(sets, goal, MAX_ROW_SETS)
        return sets

    def _goal(self, name: str, parents: Sequence[str]) -> Goal:
        """A bridge may come to stand for any model, so each is among its own tables."""
        model, shape = self._lineage.models.get(name), self._shapes.get(name, Shape())
        groups = model.conditions.filters if model else ()
        avoided = [it for group in groups for it in self._avoided(name, group)]
        inputs = [it for it in _most_needed(parents, shape) if it in self._goals]
        drivers = [it for it in inputs if it in shape.needs or it in shape.drivers] or inputs[:1]
        # Any side of a UNION will do, so a reader may still ask for another.
        essential = drivers if len(shape.drivers) < 2 else [it for it in drivers if it in shape.needs]
        needed: Wanted = {}
        suppliers: dict[str, None] = {}
        for group in groups:
            own = self._wanted(name, group)
            if not needed or self._agree(needed, own):
                self._merge(needed, own)
                suppliers |= self._suppliers(name, group)
        for parent in (*essential, *reversed(suppliers)):
            self._merge(needed, self._goals[parent].needed)
        for place in avoided:
            self._merge(needed, self._keeping_out(place, needed, drivers))
        wanted, kept_out = dict(needed), {table for table, _ in avoided}.difference(drivers)
        goals = [self._goals[it] for it in (*inputs, *suppliers)]
        for parent in (it for it in inputs if it not in kept_out):
            self._merge(wanted, self._goals[parent].wanted)
        tables = frozenset([name]).union(*(goal.tables for goal in goals))
        absent = frozenset(table for table, column in wanted if column == ROW_MARKER)
        return Goal(wanted, tables, optional=bool(absent), reads=absent, needed=needed)

    def _avoided(self, name: str, group: Requirements) -> list[Place]:
        """The joined columns in which the row is to have no partner."""
        model = self._lineage.models[name]
        matched = {slot for pair in model.conditions.equal for slot in pair}
        return [model.place(it.slot) for it in group if it.predicate == IS_NULL and it.slot in matched]

    def _suppliers(self, name: str, group: Requirements) -> dict[str, None]:
        """The models that must have a row for a filter to find its value, even behind an outer join."""
        asked = self._lineage.followed(self._lineage.placed(name, group))
        reached = (place[0] for place, it in asked if it.operator in _NAMING and it != IS_NULL)
        return dict.fromkeys(it for it in reached if it in self._goals)

    def _keeping_out(self, place: Place, needed: Wanted, drivers: Sequence[str]) -> Wanted:
        """The row is not in the column's source. If it has to be there, it fails a filter on the way."""
        source = self._lineage.roots(place)[0][0]
        if place[0] not in self._goals or not any(source in self._goals[it].tables for it in drivers):
            return {(source, ROW_MARKER): frozenset([IS_NULL])}
        for asked, predicates in self._goals[place[0]].needed.items():
            for opposite in sorted(filter(None, map(Predicate.opposite, predicates)), key=repr):
                if opposite != IS_NULL and self._agree(needed, failing := {asked: frozenset([opposite])}):
                    return failing if asked[1] != ROW_MARKER else {}
        return {}

    def _members(self, models: Iterable[str]) -> Wanted:
        members: dict[Place, dict[Cell, None]] = {}
        for name in models:
            model = self._lineage.models[name]
            folded = set(map(model.place, model.conditions.folded))
            for case in self._shapes.get(name, Shape()).branchings:
                # SQL that evens out letter case expects more than one spelling.
                spellings = [case.values[0].swapcase()] if case.origin in folded else []
                for root in self._lineage.roots(case.origin):
                    members.setdefault(root, {}).update(dict.fromkeys([*spellings, *case.values]))
        return {
            place: frozenset([Predicate(Operator.IN, tuple(known))])
            for place, known in members.items()
            if len(known) > 1
            and place not in self._layout.leaders
            and not self.allowed.get(place, _NOTHING) - {NOT_NULL}
        }

    def _variations(self, name: str) -> Iterator[Goal]:
        conditions, goal = self._lineage.models[name].conditions, self._goals[name]
        for group in (*conditions.filters, *conditions.rejections, *conditions.branches):
            wanted = self._wanted(name, group)
            for place in self._avoided(name, group):
                wanted[self._lineage.roots(place)[0][0], ROW_MARKER] = frozenset([IS_NULL])
            if wanted and self._agree(self.allowed, wanted):
                reads = frozenset(table for place in wanted for table, _ in self._layout.matched_with(place))
                self._merge(wanted, goal.wanted)
                yield Goal(wanted, goal.tables, optional=True, reads=reads)

    def _wanted(self, name: str, group: Requirements) -> Wanted:
        wanted: Wanted = {}
        avoided = self._avoided(name, group)
        for place, predicate in self._lineage.placed(name, group):
            if predicate == IS_NULL and place in avoided:
                continue
            for reached, asked in self._lineage.followed([(place, predicate)]):
                self.asked.setdefault(reached, {})[asked] = None
                forms = self._lineage.forms(reached)
                # A NULL would spread to every column that this one is matched with.
                spreads = asked == IS_NULL and reached in self._layout.joined
                if (len(forms) != 1 or not forms[0].slot) and not spreads:
                    self._merge(wanted, {self._layout.leader(reached): frozenset([asked])})
        return wanted

    def _add_plain(self, first: RowSet, goal: Goal) -> bool:
        """The first row set is in every table and holds the newest time, whatever a goal wants."""
        for place, predicates in goal.wanted.items():
            type_name = self._layout.type_of(place)
            dated = family_of(type_name) in TEMPORAL and IS_NULL not in predicates
            if place[1] == ROW_MARKER or (
                dated and not all(it.holds(nth(type_name, 0)) for it in predicates)
            ):
                return False
        return self._agree(self.allowed, goal.wanted) and self._join(first, goal)

    def _add(self, sets: list[RowSet], goal: Goal, limit: int) -> None:
        if not any(self._join(row_set, goal) for row_set in sets[PLAIN:limit]) and len(sets) < limit:
            sets.append(RowSet([goal], dict(goal.wanted), set(goal.absent)))

    def _join(self, row_set: RowSet, goal: Goal) -> bool:
        newly_absent = goal.absent - row_set.absent
        needed = any(table in other.tables for table in newly_absent for other in row_set.goals)
        if needed or not goal.tables.isdisjoint(row_set.absent - goal.absent):
            return False
        if not self._agree(row_set.wanted, goal.wanted):
            return False
        row_set.goals.append(goal)
        row_set.absent |= newly_absent
        self._merge(row_set.wanted, goal.wanted)
        return True

    def _met(self, first: RowSet, goal: Goal) -> bool:
        """Whether the plain rows do it already."""
        for place, predicates in goal.wanted.items():
            held = first.wanted.get(place, _NOTHING)
            if place in self.seeded and not predicates <= held:
                return False
            cell = choose(
                self._layout.type_of(place),
                held
                | self.allowed.get(place, _NOTHING)
                | (_NOTHING if held else self.usual.get(place, _NOTHING)),
            )
            if not predicates <= held and not (cell and all(it.holds(cell[0]) for it in predicates)):
                return False
        return True

    def _agree(self, first: Wanted, second: Wanted) -> bool:
        return all(self._possible_with(first, place, predicates) for place, predicates in second.items())

    def _merge(self, into: Wanted, more: Wanted) -> None:
        """Leaves out what cannot hold together with what is there."""
        for place, predicates in more.items():
            if into.get(place) is not predicates and self._possible_with(into, place, predicates):
                into[place] = into[place] | predicates if place in into else predicates

    def _possible_with(self, wanted: Wanted, place: Place, predicates: Predicates) -> bool:
        key = place, wanted[place] | predicates if place in wanted else predicates
        if key not in self._possible:
            if seed := self.seeded.get(place):
                cells = set(values(self._seeds[seed[0]], seed[1]))
                self._possible[key] = any(all(it.holds(cell) for it in key[1]) for cell in cells)
            else:
                self._possible[key] = choose(self._layout.type_of(place), key[1]) is not None
        return self._possible[key]


def _most_needed(parents: Sequence[str], shape: Shape) -> Iterable[str]:
    """One side of a UNION is enough."""
    kept = [it for it in parents if it in shape.needs or it not in shape.drivers[1:]]
    return sorted(kept, key=lambda parent: (parent not in shape.needs, parent not in shape.drivers))
