"""Sets each test up with rows on which it passes: the twin's, or failing that a few rows of its own."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cache
from itertools import chain

from msgspec import Struct

from dq_location.model.data_test import DataTest
from dq_location.model.evidence import Evidence
from dq_location.model.rule import Recency, Rule, Unique
from dq_location.model.table import Row, Table
from dq_location.oracles.filters import filter_rules
from dq_location.oracles.search import repairs, sought
from dq_location.oracles.statistics import fitted
from dq_location.sql.families import Family, family_of
from dq_location.sql.parse import Untranslatable, translate
from dq_location.twin.cells import UNTYPED, nth, stranger
from dq_location.twin.follow import Follower
from dq_location.twin.model_sql import Known
from dq_location.twin.probe import Probe
from dq_location.twin.program import Place
from dq_location.twin.scratch import SqlFailed
from dq_location.twin.tables import Tables, type_of, values, with_cells
from dq_location.twin.world import World, keeping, synthesize

# For the columns whose type nothing settles.
_GUESSES = (Family.TEXT, Family.INTEGER, Family.TIMESTAMP, Family.BOOLEAN)


class Case(Struct, frozen=True):
    """A test, and a world in which it passes."""

    probe: Probe
    world: World

    @property
    def test(self) -> DataTest:
        return self.probe.test

    @property
    def dataset(self) -> str:
        return home(self.test)

    @property
    def clean(self) -> Tables:
        return self.world.tables


def home(test: DataTest) -> str:
    """The dataset on whose bench the test is set up."""
    return test.reads[0] if test.reads else test.id


def slice_of(test: DataTest) -> str | None:
    """Its `where` as a DuckDB condition, if it has one that stands by itself."""
    with suppress(Untranslatable):
        return translate(where, test.dialect) if (where := test.settings.where.value) else None
    return None


class Bench:
    def __init__(self, evidence: Evidence, follower: Follower) -> None:
        self.evidence, self.follower = evidence, follower
        self.repository, self.twin = evidence.repository, follower.twin
        self.tests: dict[str, list[DataTest]] = defaultdict(list)
        for execution in evidence.executions.values():
            self.tests[home(execution.test)].append(execution.test)
        self._declared, self._spare = cache(self._declared_families), cache(self._spare_row)

    def known_columns(self, dataset: str) -> Collection[str]:
        return self.twin.known.get(dataset, Known()).columns

    def declared(self, place: Place) -> Family | None:
        return self._declared(place[0]).get(place[1])

    def rules(self, dataset: str) -> list[Rule]:
        return [rule for test in self.tests.get(dataset, ()) for rule in test.rules]

    def world(self, datasets: Collection[str]) -> World:
        """The twin's tables."""
        return World({it: self.twin.tables[it] for it in datasets}, {it: self._spare(it) for it in datasets})

    def twin_case(self, probe: Probe) -> Case | None:
        """None unless each column that the test reads has plain cells in the twin, to plant a fault in."""
        test, tables = probe.test, self.twin.tables
        datasets = dict.fromkeys((*test.reads, *probe.program.datasets))
        if test.id in self.twin.absent or not datasets or not tables[next(iter(datasets))].rows:
            return None
        if not probe.program.finds_columns_in(tables) or not all(
            family_of(name := type_of(tables[dataset], column)) and name != UNTYPED
            for dataset, column in probe.program.uses
        ):
            return None
        world = _inside(self.world(datasets), test)
        return Case(probe, world) if not slice_of(test) or probe.passes(world.tables) else None

    def own_case(self, probe: Probe) -> Case | str:
        """On rows that are made for this test alone; or why there are none."""
        errors = []
        test, dataset = probe.test, home(probe.test)
        rules = [(dataset, rule) for rule in test.rules]
        for fallback in _GUESSES:
            plain = synthesize(dataset, [probe.program], rules, self.declared, fallback=fallback)
            own = _inside(plain, test)
            try:
                probe.sees(own.tables)
            except SqlFailed as error:
                errors.append(error)
                continue
            worlds = chain(
                _filtered(probe, own), [own], fitted(own, dataset, test.rules), repairs(own, probe.program)
            )
            found = next((world for world in worlds if probe.passes(world.tables)), None)
            return Case(probe, found) if found else "no stand-in data was found on which it passes"
        return f"its SQL does not run on DuckDB: {errors[0]}"

    def _spare_row(self, dataset: str) -> Row:
        """Like the table's last row, with new values in its keys."""
        table = self.twin.tables[dataset]
        if not table.rows:
            return tuple(nth(type_name, 0) for type_name in table.types)
        keys = [column for rule in self.rules(dataset) if isinstance(rule, Unique) for column in rule.columns]
        return with_cells(
            table, table.rows[-1], {it: _unused(table, it) for it in keys if it in table.columns}
        )

    def _declared_families(self, dataset_id: str) -> dict[str, Family | None]:
        dataset = self.repository.datasets.get(dataset_id)
        return {c.name: family_of(c.type) for c in dataset.columns if c.type} if dataset else {}


def _unused(table: Table, column: str) -> str | None:
    return stranger(type_of(table, column), values(table, column), nearby=True)


def _filtered(probe: Probe, world: World) -> Iterator[World]:
    """Rows that miss a filter would let a comparison of two tables pass for no reason."""
    program, query = probe.program, probe.test.query
    if query and not probe.test.rules and len(program.datasets) > 1:
        likely = sought(world, program)
        yield keeping(likely, filter_rules(query, program), program.equal)
        yield likely


def _inside(world: World, test: DataTest) -> World:
    # A row from decades ahead would stay in the slice of a feed that has stopped.
    where, about_age = slice_of(test), any(isinstance(rule, Recency) for rule in test.rules)
    return (where and world.meeting(home(test), where, by_now=about_age)) or world
