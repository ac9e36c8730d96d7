"""Follows changes through the twin until a test stops them, the SQL absorbs them or they reach a consumer.

All changes move together, one level of the pipeline at a time. A model is built again only for those that
alter what it reads, and only once for those that alter it in the same way.
"""

from collections import ChainMap, defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, partial

from msgspec import Struct

from dq_location.machine import crash_reason
from dq_location.model.proof import Names
from dq_location.model.table import Table
from dq_location.model.values import replace
from dq_location.twin.build import Recipe
from dq_location.twin.loads import HISTORY
from dq_location.twin.panel import Hearing, Panel, Sitting
from dq_location.twin.scratch import BadValue, SqlFailed, SqlRejected
from dq_location.twin.tables import Tables, in_order, project
from dq_location.twin.twin import Twin
from dq_location.workers import threaded


class Change(Struct, frozen=True):
    # In words.
    planted: str
    # These tables are not built again.
    tables: Tables
    # The feed has stopped, so that in the end no incremental model holds anything newer.
    stale: bool = False
    # The one model that is handed these tables, where no test and no other model is to see them.
    entry: str | None = None
    # A test that is not asked.
    suspect: str | None = None


@dataclass(eq=False)
class Trail:
    """How far one change has come, and what it has met."""

    change: Change
    # The effort that may be spent on following it, and that has been.
    allowance: float = float("inf")
    spent: int = 0
    tables: dict[str, Table] = field(default_factory=dict)
    came_from: dict[str, str] = field(default_factory=dict)
    # The consumers that it changed, and what the tests made of it.
    harmed: list[str] = field(default_factory=list)
    hearing: Hearing = field(default_factory=Hearing)
    # The models whose SQL raised an error.
    broken: list[str] = field(default_factory=list)
    # The models past which it could not be followed, with the reason.
    lost_at: dict[str, str] = field(default_factory=dict)
    # A model on its way read the clock.
    timed: bool = False

    def start(self, allowance: float) -> None:
        """From the beginning."""
        vars(self).update(vars(Trail(self.change, allowance)))

    @property
    def cut_short(self) -> bool:
        return TOO_FAR in self.lost_at.values()

    @property
    def failures(self) -> list[str]:
        return [*self.hearing.caught, *self.hearing.broken, *self.broken]

    def path_to(self, dataset: str) -> tuple[str, ...]:
        path = [dataset]
        while path[-1] in self.came_from:
            path.append(self.came_from[path[-1]])
        return tuple(dict.fromkeys(name.removesuffix(HISTORY) for name in reversed(path)))


class Stakes(Struct, frozen=True):
    # The datasets that people or programs read.
    consumers: frozenset[str] = frozenset()
    # The tests whose failure stops a job, and the models whose error does.
    gating: frozenset[str] = frozenset()


# A unit of effort is about a millisecond.
_CHARACTERS_A_UNIT, _CELLS_A_CHARACTER = 1500, 2
_EFFORT_A_PART = 150
TOO_FAR = (
    "an audit follows a fault through a limited number of models; `dq-scan drill` follows it through all"
)


class Follower:
    """Unless `thorough`, a change is dropped once more of its way cannot alter its fate."""

    def __init__(self, twin: Twin, stakes: Stakes, *, thorough: bool = False) -> None:
        self.twin, self.stakes, self.thorough = twin, stakes, thorough
        self.effort, self.effort_from = cache(self._effort), cache(self._effort_from)
        self.consumers_of = cache(self._consumers_of)

    def _consumers_of(self, datasets: tuple[str, ...]) -> list[str]:
        """Those among them or built from them, parents first."""
        return self.twin.in_order(self.stakes.consumers & self.twin.descendants(datasets).union(datasets))

    def _effort(self, model: str) -> int:
        """Of building it again: a unit for each query, and for each so many characters of SQL or cells."""
        if (recipe := self.twin.recipes.get(model)) is None:
            return 0
        tables = (self.twin.tables.get(name) for name in (model, *recipe.full.inputs))
        size = sum(len(it.rows) * len(it.columns) for it in tables if it) // _CELLS_A_CHARACTER
        return len(recipe.steps) + (size + sum(len(it.sql) for it in recipe.steps)) // _CHARACTERS_A_UNIT

    def _effort_from(self, changed: tuple[str, ...]) -> int:
        """Of all the models that a change to these tables may have built again."""
        loaders = {name.removesuffix(HISTORY) for name in changed if name not in self.twin.level}
        return sum(map(self.effort, loaders | self.twin.descendants([*changed, *loaders])))

    def follow(
        self, trails: Sequence[Trail], within: Container[str] | None = None, *, heard: bool = True
    ) -> None:
        """Only the models `within` are built again. Tests run only if the changes are to be `heard`."""
        twin = self.twin
        arriving: dict[str, dict[Trail, None]] = defaultdict(dict)
        called: dict[int, dict[Panel, dict[Trail, None]]] = defaultdict(lambda: defaultdict(dict))

        def record(trail: Trail, name: str, table: Table) -> None:
            trail.tables[name] = table
            entry = trail.change.entry if name in trail.change.tables else None
            if name in self.stakes.consumers and not entry:
                trail.harmed.append(name)
            # A table that is in no level is what an incremental model held before its run.
            readers = twin.children.get(name, ()) if name in twin.level else [name.removesuffix(HISTORY)]
            for child in [entry] if entry else readers:
                if child not in trail.change.tables and (within is None or child in within):
                    arriving[child][trail] = None
                    trail.came_from.setdefault(child, name)
            for panel in twin.panels.get(name, ()) if heard and not entry else ():
                called[max(twin.level[it] for it in panel.datasets)][panel][trail] = None

        for trail in trails:
            for name, table in trail.change.tables.items():
                if (table := in_order(table)) != twin.tables[name] or trail.change.stale:
                    record(trail, name, table)
        for depth, level in enumerate(twin.design.levels):
            arrived = [(name, self._admitted(name, arriving.pop(name))) for name in level if name in arriving]
            work = [(name, part) for name, admitted in arrived for part in self._parts(name, admitted)]
            rebuilt = threaded(self._rebuild, work, lambda it: self.effort(it[0]) * len(it[1]))
            for (name, admitted), results in zip(work, rebuilt, strict=True):
                for trail, result in zip(admitted, results, strict=True):
                    if changed := self._settle(trail, name, result):
                        record(trail, name, changed)
            # In an order that does not depend on which other trails there are.
            due = sorted(called.pop(depth, {}).items(), key=lambda it: (len(it[0].datasets), it[0].datasets))
            sittings = [(panel, [*filter(self._undecided, own)]) for panel, own in due]
            heard_all = threaded(self._hear, sittings, lambda it: len(it[0].probes) * len(it[1]))
            for (_, present), hearings in zip(sittings, heard_all, strict=True):
                for trail, hearing in zip(present, hearings, strict=True):
                    trail.hearing.add(hearing, without=trail.change.suspect)

    def _undecided(self, trail: Trail) -> bool:
        """Whether another test's verdict could matter."""
        return self.thorough or self.stakes.gating.isdisjoint(trail.failures)

    def _admitted(self, model: str, trails: Iterable[Trail]) -> list[Trail]:
        admitted = []
        for trail in (trail for trail in trails if self.thorough or self._may_matter(trail, model)):
            if trail.spent + self.effort(model) <= trail.allowance:
                trail.spent += self.effort(model)
                admitted.append(trail)
            else:
                # Any model after this one would be built from a table that is out of date.
                trail.allowance = -1
                trail.lost_at[model] = TOO_FAR
        return admitted

    def _parts(self, model: str, trails: list[Trail]) -> Iterator[list[Trail]]:
        """So that no core waits while another builds one large model again and again."""
        size = max(_EFFORT_A_PART // max(self.effort(model), 1), 1)
        return (trails[start : start + size] for start in range(0, len(trails), size))

    def _may_matter(self, trail: Trail, model: str) -> bool:
        if not trail.harmed and model in self._feeding_consumers:
            return True
        if trail.failures:
            return self._undecided(trail) and model in self._feeding_gates
        return model in self._feeding_tests

    @cached_property
    def _feeding_consumers(self) -> set[str]:
        return self._feeding(self.stakes.consumers)

    @cached_property
    def _feeding_tests(self) -> set[str]:
        return self._feeding(self.twin.panels)

    @cached_property
    def _feeding_gates(self) -> set[str]:
        gates = (test for test in self.twin.tests.values() if test.id in self.stakes.gating)
        return self._feeding(name for test in gates for name in test.reads)

    def _feeding(self, datasets: Iterable[str]) -> set[str]:
        return (ends := set(datasets)) | self.twin.ancestors(ends)

    def _rebuild(self, work: tuple[str, Sequence[Trail]]) -> list[Table | Exception | None]:
        """For each trail the model's new table or its error; None if what the model reads is as it was."""
        model, trails = work
        clean, recipe = self.twin.tables, self.twin.recipes.get(model)
        rows = {row: row for row in clean[model].rows}
        read = self._read_by(model, recipe)
        usual = [_seen(clean[name], names) for name, names in read]
        results: dict[object, Table | Exception | None] = {((), stale): None for stale in (False, True)}
        found = []
        for trail in trails:
            seen = (
                (at, _seen(trail.tables[it[0]], it[1])) for at, it in enumerate(read) if it[0] in trail.tables
            )
            key = tuple([(at, table) for at, table in seen if table != usual[at]]), trail.change.stale
            if key not in results:
                tables = ChainMap(trail.tables, clean)  # type: ignore[arg-type]
                try:
                    if recipe is None or recipe.doubt:
                        raise SqlFailed(recipe.doubt if recipe else self.twin.bridges[model])
                    table = recipe.run(tables, full=trail.change.stale)
                    # Most rows are as they were, and thousands of tables are kept.
                    results[key] = replace(table, rows=tuple([rows.get(row, row) for row in table.rows]))
                except Exception as error:
                    results[key] = error.with_traceback(None)
            found.append(results[key])
        return found

    def _read_by(self, model: str, recipe: Recipe | None) -> list[tuple[str, Names | None]]:
        """Each table with the columns that matter, or None for all."""
        if recipe is None:
            return [(parent, None) for parent in self.twin.design.parents[model]]
        steps = recipe.steps[0], recipe.full
        read = [
            *(it for step in steps for it in zip(step.inputs, step.names, strict=True)),
            (model + HISTORY, None),
        ]
        return [it for it in dict.fromkeys(read) if it[0] in self.twin.tables]

    def _settle(self, trail: Trail, model: str, result: Table | Exception | None) -> Table | None:
        """The model's table, if it is not what it was."""
        if result is None:
            trail.spent -= self.effort(model)
            return None
        if isinstance(result, Table):
            full = self.twin.design.models[model].full
            trail.timed |= bool(full and full.program.reads_clock)
            if not result.rows and not self.twin.tables[model].rows:
                trail.lost_at[model] = "it has no rows in the twin"
            return result if result != self.twin.tables[model] else None
        if is_breakage(trail.change, self.twin.tables, result):
            trail.broken.append(model)
        else:
            trail.lost_at[model] = str(result) if isinstance(result, SqlFailed) else crash_reason(result)
        return None

    def _hear(self, sitting: tuple[Panel, Sequence[Trail]]) -> list[Hearing]:
        panel, trails = sitting
        clean, heard, found = self.twin.tables, dict[object, Hearing](), []
        seated = Sitting(panel, clean, self.twin.absent)
        for trail in trails:
            tables = {name: trail.tables.get(name) or clean[name] for name in panel.datasets}
            # Old dates upset tests of ranges and keys, but only the clock can tell a feed that has stopped.
            by_clock = trail.change.stale and not trail.timed
            if (key := (*map(id, tables.values()), by_clock)) not in heard:
                heard[key] = seated.hear(tables, partial(is_breakage, trail.change, clean), by_clock=by_clock)
            found.append(heard[key])
        return found

    def rebased(self, tables: Tables, within: Container[str], *, full: bool = False) -> "Follower":
        """The same over another clean state: these tables, and what the models `within` build from them.

        With `full`, incremental models are built whole from then on.
        """
        twin = self.twin
        if full:
            whole = {
                name: replace(it, steps=(it.full,)) for name, it in twin.recipes.items() if name in within
            }
            twin = replace(twin, recipes={**twin.recipes, **whole})
        trail = Trail(Change("", {name: table for name, table in tables.items() if name in twin.level}))
        Follower(twin, self.stakes, thorough=True).follow([trail], within, heard=False)
        lost = dict.fromkeys((*trail.broken, *trail.lost_at), "it cannot be built from these rows")
        recipes = {name: recipe for name, recipe in twin.recipes.items() if name not in lost}
        other = self.twin.with_tables(trail.tables, recipes, {**lost, **twin.bridges})
        return Follower(other, self.stakes, thorough=self.thorough)


def _seen(table: Table, names: Names | None) -> Table:
    return table if names is None else project(table, names)


def is_breakage(change: Change, clean: Tables, error: Exception) -> bool:
    """Whether the warehouse would raise the error too: for a value, or for a column that is gone."""
    if isinstance(error, SqlRejected):
        return any(not set(clean[name].columns) <= set(it.columns) for name, it in change.tables.items())
    return isinstance(error, BadValue) and not change.stale
