"""Runs a model's own SQL on stand-in inputs, so that a fault can be planted upstream of its tests."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from dq_location.model.data_test import DataTest
from dq_location.model.rule import AcceptedValues, Length, Pattern, Range, Rule, Unique
from dq_location.model.table import Table
from dq_location.oracles import scratch
from dq_location.oracles.bench import Bench, Case
from dq_location.oracles.probe import Probe
from dq_location.oracles.program import Program, compile_query
from dq_location.oracles.scratch import SqlFailed
from dq_location.oracles.search import sought, wild_rows
from dq_location.oracles.tables import Tables
from dq_location.oracles.world import World, synthesize
from dq_location.sql.families import Family
from dq_location.sql.parse import Untranslatable

_COLUMN_RULES = (AcceptedValues, Range, Length, Pattern)


class Unbuildable(Exception):
    """The model cannot be made to return rows on DuckDB."""


@dataclass(frozen=True)
class Build:
    model: str
    program: Program
    # The inputs, the model built from them, and whatever else its tests read.
    world: World
    # The model's tests that pass in that world, and the others with the reason.
    probes: tuple[Probe, ...]
    left_out: tuple[tuple[DataTest, str], ...]

    def rebuilt(self, changed: Tables) -> Tables:
        """The changed inputs and the model built from them. Raises `SqlFailed`."""
        return {**changed, self.model: _output(self.program, {**self.world.tables, **changed})}


def build(model: str, bench: Bench, wanted: Sequence[str] = ()) -> Build:
    """The result has the `wanted` columns and those that its tests read. Raises `Unbuildable`."""
    query = bench.repository.datasets[model].query
    if query is None:
        raise Unbuildable("the model has no SQL")
    tests = [(test, bench.case(test)) for test in bench.tests.get(model, ())]
    probes = [case.probe for _, case in tests if isinstance(case, Case)]
    columns = dict.fromkeys([*wanted, *(column for p in probes for column in p.program.columns(model))])
    try:
        program = compile_query(query, wanted=tuple(columns), known=bench.known_columns)
    except Untranslatable as error:
        raise Unbuildable(str(error)) from error
    world = _with_rows_out(model, program, _worlds(model, program, probes, bench))
    passing = tuple(probe for probe in probes if probe.passes(world.tables))
    left_out = [(test, case) for test, case in tests if isinstance(case, str)]
    left_out += [(p.test, "it does not pass on the rebuilt model") for p in probes if p not in passing]
    return Build(model, program, world, passing, tuple(left_out))


def _worlds(model: str, program: Program, probes: Sequence[Probe], bench: Bench) -> Iterator[World]:
    programs = [program, *(probe.program for probe in probes)]
    datasets = dict.fromkeys(d for each in programs for d in each.datasets if d != model)
    keys = [
        c
        for d in program.datasets
        for rule in bench.rules(d)
        if isinstance(rule, Unique)
        for c in rule.columns
    ]
    seeded = bench.seeds.world(datasets, keys)
    if seeded and len(seeded.tables) == len(datasets):
        yield seeded
    rules = list(_input_rules(model, program, bench))
    for fallback in (Family.TEXT, Family.INTEGER, Family.TIMESTAMP):
        yield synthesize(model, programs, rules, bench.declared, fallback=fallback)


def _input_rules(model: str, program: Program, bench: Bench) -> Iterator[tuple[str, Rule]]:
    """The inputs' own rules about values, and the model's where it only passes a column on."""
    for dataset in program.datasets:
        for rule in bench.rules(dataset):
            if isinstance(rule, _COLUMN_RULES) and (dataset, rule.column) in program.uses:
                yield dataset, rule
    for rule in bench.rules(model):
        if isinstance(rule, _COLUMN_RULES) and rule.column in program.passed_on:
            dataset, column = program.passed_on[rule.column]
            yield dataset, replace(rule, column=column)


def _with_rows_out(model: str, program: Program, worlds: Iterator[World]) -> World:
    """The first world in which the model returns a row, with those rows in it."""

    def returns_rows(tables: Tables) -> bool:
        try:
            return bool(_output(program, tables).rows)
        except SqlFailed:
            return False

    cause = ""
    for world in worlds:
        try:
            _output(program, world.tables)
        except SqlFailed as error:
            cause = cause or f"its SQL does not run on DuckDB: {error}"
            continue
        found = next((w for w in (world, sought(world, program)) if returns_rows(w.tables)), None)
        if found is None and (rows := wild_rows(world, program, returns_rows, {})):
            found = replace(world, tables=rows.within(world.tables))
        if found:
            return found.with_table(model, _output(program, found.tables))
        cause = "no stand-in input was found for which it returns a row"
    raise Unbuildable(cause)


def _output(program: Program, tables: Tables) -> Table:
    return scratch.select(program.sql, program.inputs(tables))
