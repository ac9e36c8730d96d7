"""Inputs on which a model's tests pass, varied enough to tell a wrong model from the right one."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice

from dq_location.model.proof import Step
from dq_location.model.query import relation
from dq_location.model.rule import AcceptedValues, NotNull, Reference, Rule, Unique, rule_columns
from dq_location.model.table import Table
from dq_location.oracles.build import Build, run_steps
from dq_location.oracles.draws import Draw, rounds_of_draws, with_draws
from dq_location.oracles.program import Program
from dq_location.oracles.scratch import SqlFailed
from dq_location.oracles.tables import Tables, change_between, project, values, with_rows
from dq_location.sql.text import identifier

_RANDOM = re.compile(r"UUID|RANDOM\(")
# These end the names of the tables that exist only between two runs of an incremental model.
FIRST_RUN = " at the first run"
BATCH = " in the second batch"


@dataclass(frozen=True)
class Scene:
    """Input tables, the steps that build the model from them, and then its descendants."""

    inputs: Tables
    model_steps: tuple[Step, ...]
    later_steps: tuple[Step, ...]
    output: Table
    # Columns whose values are the same on every run.
    stable: tuple[tuple[str, str], ...]

    @property
    def incremental(self) -> bool:
        return len(self.model_steps) > 1

    def change_in(self, output: Table) -> str:
        """How an output differs from the right one, in words; empty if it does not."""
        return change_between(project(self.output, self.stable), project(output, self.stable))


# Built when it is first asked for; None if the tests do not put up with it.
LazyScene = Callable[[], Scene | None]


def scenes_of(built: Build, unique_key: tuple[str, ...]) -> list[list[LazyScene]]:
    """Rounds of scenes: full builds, and for an incremental model second runs with new and late rows.

    In the first round, what the model passes on is as unique and complete as its tests demand. Otherwise
    a wrong filter would be caught whenever the right one happened to hide a repeated key.
    """
    world, own = built.world, built.steps[:1]
    runs: list[tuple[Program, tuple[Step, ...], Tables]] = [(built.program, own, {})]
    if built.increment:
        first = {dataset + FIRST_RUN: world.tables[dataset] for dataset in built.program.datasets}
        # The model's own table is read by the increment, and is no input to draw rows for.
        runs.append((_without(built.increment, built.model), _two_runs(built, unique_key), first))

    def drawn(index: int, rules: Sequence[tuple[str, Rule]]) -> list[LazyScene]:
        def scene(program: Program, steps: tuple[Step, ...], extra: Tables) -> Scene | None:
            draws = next(islice(rounds_of_draws(world, program, {}, rules), index, None))
            return _with_most(built, draws, steps, extra)

        return [partial(scene, *run) for run in runs]

    rounds: list[list[LazyScene]] = [
        [partial(_scene, built, world.tables, own), *drawn(0, (*built.rules, *_passed_on_rules(built)))],
        [partial(_scene, built, _with_repeats(built), own), *drawn(1, built.rules)],
        drawn(2, built.rules),
    ]
    return [[cache(scene) for scene in scenes] for scenes in rounds]


def _passed_on_rules(built: Build) -> Iterator[tuple[str, Rule]]:
    """The tests' rules about keys and NULLs, said of the input columns that the model passes on."""
    rules = [
        rule for probe in built.probes if probe.test.reads[0] == built.model for rule in probe.test.rules
    ]
    foreign = {column for rule in rules if isinstance(rule, Reference) for column in rule.columns}
    for rule in rules:
        # A fresh value in a foreign key has no parent, and the tests would put up with no such row.
        own = [name for name in rule_columns(rule) if name not in foreign or not isinstance(rule, Unique)]
        for dataset, column in islice(filter(None, map(built.program.passed_on.get, own)), 1):
            if isinstance(rule, Reference):
                present = filter(None, values(built.world.tables[dataset], column))
                yield dataset, AcceptedValues(column, tuple(present))
            elif isinstance(rule, Unique | NotNull):
                yield dataset, Unique((column,)) if isinstance(rule, Unique) else NotNull(column)


def _without(program: Program, dataset: str) -> Program:
    return replace(
        program,
        datasets=tuple(name for name in program.datasets if name != dataset),
        uses={place: use for place, use in program.uses.items() if place[0] != dataset},
        equal=tuple(pair for pair in program.equal if dataset not in (pair[0][0], pair[1][0])),
    )


def _with_most(built: Build, draws: list[Draw], steps: tuple[Step, ...], extra: Tables) -> Scene | None:
    """A scene with as many of the draws as the tests put up with."""

    def scene(some: list[Draw]) -> Scene | None:
        return _scene(built, {**with_draws(built.world, some), **extra}, steps)

    if best := scene(draws):
        return best
    kept: list[Draw] = []
    for start in range(0, len(draws), 2):
        if larger := scene(kept + draws[start : start + 2]):
            best, kept = larger, kept + draws[start : start + 2]
    return best


def _with_repeats(built: Build) -> Tables:
    keyed = {dataset for dataset, rule in built.rules if isinstance(rule, Unique)}
    tables = built.world.tables
    repeatable = [dataset for dataset in built.program.datasets if dataset not in keyed]
    return {**tables, **{d: with_rows(tables[d], *tables[d].rows[-1:]) for d in repeatable}}


def _two_runs(built: Build, unique_key: tuple[str, ...]) -> tuple[Step, ...]:
    assert built.increment is not None
    model, full, later = built.model, built.steps[0], built.increment.step(built.model)
    first = replace(full, dataset=model + FIRST_RUN, inputs=tuple(name + FIRST_RUN for name in full.inputs))
    inputs = tuple(model + FIRST_RUN if name == model else name for name in later.inputs)
    batch = replace(later, dataset=model + BATCH, inputs=inputs)
    same = " and ".join(f"old.{name} = new.{name}" for name in map(identifier, unique_key)) or "false"
    kept = f"select * from {relation(0)} as old where not exists (from {relation(1)} as new where {same})"
    merged = f"{kept} union all by name select * from {relation(1)}"
    return first, batch, Step(model, merged, (first.dataset, batch.dataset), (None, None))


def _scene(built: Build, inputs: Tables, steps: tuple[Step, ...]) -> Scene | None:
    later, tables = built.steps[1:], dict(inputs)
    with suppress(SqlFailed):
        # A test runs as soon as all that it reads is built, since one that fails spares the other steps.
        waiting = built.probes
        for at, stage in enumerate([steps, *([step] for step in later)]):
            tables |= run_steps(stage, tables)
            unbuilt = {step.dataset for step in later[at:]}
            if not all(p.passes(tables) for p in waiting if unbuilt.isdisjoint(p.program.datasets)):
                return None
            waiting = tuple(p for p in waiting if not unbuilt.isdisjoint(p.program.datasets))
        output = tables[built.model]
        return Scene(inputs, steps, later, output, _stable_columns(output, steps, inputs))
    return None


def _stable_columns(output: Table, steps: tuple[Step, ...], inputs: Tables) -> tuple[tuple[str, str], ...]:
    again = output
    if any(_RANDOM.search(step.sql) for step in steps):
        # The trailing space keeps the first result from being remembered for this one.
        again = run_steps([replace(step, sql=f"{step.sql} ") for step in steps], inputs)[steps[-1].dataset]
    same = [name for name in output.columns if Counter(values(output, name)) == Counter(values(again, name))]
    return tuple((name, name) for name in same)
