"""Inputs on which a model's tests pass, varied enough to tell a wrong model from the right one."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import islice
from typing import NamedTuple

from msgspec import Struct

from dq_location.model.proof import Step
from dq_location.model.rule import AcceptedValues, NotNull, Reference, Rule, Unique, rule_columns
from dq_location.model.table import Table
from dq_location.model.values import replace
from dq_location.oracles.draws import MAX_REPEATING_TABLES, Draw, rounds_of_draws, with_draws
from dq_location.oracles.logic.model import Subject
from dq_location.twin.loads import HISTORY
from dq_location.twin.program import Program
from dq_location.twin.scratch import SqlFailed
from dq_location.twin.steps import run_steps
from dq_location.twin.tables import Tables, in_order, values, with_rows

# This ends the names of the inputs as they were at an incremental model's first run.
FIRST_RUN = " at the first run"


class Scene(Struct, frozen=True, eq=False):
    """Input tables, the steps that build the model from them, and its right output."""

    inputs: Tables
    steps: tuple[Step, ...]
    output: Table

    @property
    def incremental(self) -> bool:
        return len(self.steps) > 1


class LazyScene(NamedTuple):
    incremental: bool
    # Builds it the first time. None if the tests do not put up with it.
    build: Callable[[], Scene | None]


Rounds = list[list[LazyScene]]


def scenes_of(subject: Subject) -> Rounds:
    """Rounds of scenes: the twin as it is, then with more rows; for an incremental model, second runs too.

    In the first round, what the model passes on is as unique and complete as its tests demand. Otherwise
    a wrong filter would be caught whenever the right one happened to hide a repeated key.
    """
    passed_on = (*subject.rules, *_passed_on_rules(subject))
    tables, full = subject.world.tables, subject.full
    runs = [_Run(subject, subject.program, (full,), {})]
    if subject.increment:
        first = replace(
            full, dataset=full.dataset + HISTORY, inputs=tuple(it + FIRST_RUN for it in full.inputs)
        )
        history = {name + FIRST_RUN: tables[name] for name in full.inputs}
        runs.append(_Run(subject, subject.increment, (first, *subject.second_run), history))
    return [
        [runs[0].on(tables)],
        [run.drawn(0, passed_on) for run in runs],
        [runs[0].on(_with_repeats(subject)), *(run.drawn(1, subject.rules) for run in runs)],
        [run.drawn(2, subject.rules) for run in runs],
    ]


class _Run:
    """One way to build the model: in full, or twice. `history` is what a first run reads."""

    def __init__(self, subject: Subject, program: Program, steps: tuple[Step, ...], history: Tables) -> None:
        self._subject, self._program, self._steps, self._history = subject, program, steps, history

    def on(self, inputs: Tables) -> LazyScene:
        return LazyScene(len(self._steps) > 1, cache(lambda: self._scene(inputs)))

    def drawn(self, index: int, rules: Sequence[tuple[str, Rule]]) -> LazyScene:
        """With as many draws of that round as the model's tests put up with, taken two at a time."""
        world = self._subject.world

        def with_these(draws: list[Draw]) -> Scene | None:
            return self._scene({**with_draws(world, draws), **self._history})

        def scene() -> Scene | None:
            draws = next(islice(rounds_of_draws(world, self._program, {}, rules), index, None))
            found, kept = with_these(draws), list[Draw]()
            for start in range(0, len(draws), 2) if found is None and with_these([]) else ():
                if more := with_these(kept + draws[start : start + 2]):
                    found, kept = more, kept + draws[start : start + 2]
            return found

        return LazyScene(len(self._steps) > 1, cache(scene))

    def _scene(self, inputs: Tables) -> Scene | None:
        model = self._subject.model
        try:
            output = in_order(run_steps(self._steps, inputs)[model])
        except SqlFailed:
            return None
        tables = {**inputs, model: output}
        return (
            Scene(inputs, self._steps, output)
            if all(it.passes(tables) for it in self._subject.probes)
            else None
        )


def _passed_on_rules(subject: Subject) -> Iterator[tuple[str, Rule]]:
    """The tests' rules about keys and NULLs, said of the input columns that the model passes on."""
    rules = [rule for it in subject.probes if it.test.reads[0] == subject.model for rule in it.test.rules]
    foreign = {column for rule in rules if isinstance(rule, Reference) for column in rule.columns}
    for rule in rules:
        # A fresh value in a foreign key has no parent, and the tests would put up with no such row.
        own = [name for name in rule_columns(rule) if name not in foreign or not isinstance(rule, Unique)]
        for dataset, column in islice(filter(None, map(subject.program.passed_on.get, own)), 1):
            if isinstance(rule, Reference):
                present = filter(None, values(subject.world.tables[dataset], column))
                yield dataset, AcceptedValues(column, tuple(present))
            elif isinstance(rule, Unique | NotNull):
                yield dataset, Unique((column,)) if isinstance(rule, Unique) else NotNull(column)


def _with_repeats(subject: Subject) -> Tables:
    keyed = {dataset for dataset, rule in subject.rules if isinstance(rule, Unique)}
    tables = subject.world.tables
    repeatable = [d for d in subject.program.datasets if d not in keyed][:MAX_REPEATING_TABLES]
    return {**tables, **{d: with_rows(tables[d], *tables[d].rows[-1:]) for d in repeatable}}
