"""A model of the twin, set up for its SQL to be changed."""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from dq_location.model.proof import Step
from dq_location.model.query import Query
from dq_location.model.rule import NotNull, Rule, Unique
from dq_location.model.values import replace
from dq_location.oracles.bench import Bench
from dq_location.sql.parse import Untranslatable
from dq_location.twin.design import built_query
from dq_location.twin.loads import second_run
from dq_location.twin.model_sql import ModelSql
from dq_location.twin.probe import Probe
from dq_location.twin.program import Place, Program
from dq_location.twin.tables import Tables
from dq_location.twin.world import VALUE_RULES, World


class Unbuildable(Exception):
    """The model cannot be made to return rows on DuckDB."""


class Subject(Struct, frozen=True):
    model: str
    query: Query
    program: Program
    full: Step
    # Where a later run has SQL of its own: that SQL, and the steps of the run.
    later_query: Query | None
    increment: Program | None
    second_run: tuple[Step, ...]
    # The twin's tables that the model and its tests read, and what the inputs are known to keep to.
    world: World
    rules: tuple[tuple[str, Rule], ...]
    # The model's own tests that pass on the twin.
    probes: tuple[Probe, ...]


def subject_of(name: str, bench: Bench) -> Subject:
    """Raises `Unbuildable`."""
    twin = bench.twin
    if obstacle := twin.obstacle(name):
        raise Unbuildable(obstacle)
    model, full = twin.design.models[name], twin.recipes[name].full
    dataset, query = model.dataset, built_query(model.dataset)
    assert model.full and query
    panels = twin.panels.get(name, ())
    probes = tuple(it for panel in panels for it in panel.probes if it.test.id not in twin.absent)
    # A test of a model further down belongs to that model.
    later_models = twin.descendants([name])
    probes = tuple(it for it in probes if later_models.isdisjoint(it.program.datasets))
    read = [*full.inputs, *twin.design.parents[name], *(d for it in probes for d in it.program.datasets)]
    world = bench.world(dict.fromkeys([*read, name]))
    program, steps = _drawable(model.full, name, world.tables), tuple[Step, ...]()
    if model.later and dataset.loading:
        try:
            steps = second_run(model.later.step(name), dataset.loading, twin.tables[name], query.dialect)
        except Untranslatable as error:
            raise Unbuildable(str(error)) from error
    increment = _drawable(model.later, name, world.tables) if model.later and steps else None
    rules = tuple(_input_rules(name, program, bench))
    later_query = dataset.increment.value if increment else None
    return Subject(name, query, program, full, later_query, increment, steps, world, rules, probes)


def _drawable(sql: ModelSql, model: str, tables: Tables) -> Program:
    """What the SQL reads of the plain columns of its inputs, for which rows can be drawn."""
    program = sql.program
    held = {(name, column) for name in program.datasets if name != model for column in tables[name].columns}

    def within(pairs: Iterable[tuple[Place, Place]]) -> tuple[tuple[Place, Place], ...]:
        return tuple(pair for pair in pairs if held.issuperset(pair))

    return replace(
        program,
        datasets=tuple(name for name in program.datasets if name != model),
        uses={place: use for place, use in program.uses.items() if place in held},
        equal=within(program.equal),
        passed_on={name: place for name, place in program.passed_on.items() if place in held},
    )


def _input_rules(model: str, program: Program, bench: Bench) -> Iterator[tuple[str, Rule]]:
    """The inputs' own rules, and the model's about values where it only passes a column on."""
    for dataset in program.datasets:
        yield from (
            (dataset, it) for it in bench.rules(dataset) if isinstance(it, (*VALUE_RULES, NotNull, Unique))
        )
    for rule in bench.rules(model):
        if isinstance(rule, VALUE_RULES) and rule.column in program.passed_on:
            dataset, column = program.passed_on[rule.column]
            yield dataset, replace(rule, column=column)
