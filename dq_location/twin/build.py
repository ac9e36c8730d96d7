"""Builds the twin: every model from its parents by its own SQL, or from stand-in rows where that fails."""

from collections.abc import Container, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from msgspec import Struct

from dq_location.machine import watching
from dq_location.model.loading import Incremental, Strategy
from dq_location.model.proof import Step
from dq_location.model.table import Table
from dq_location.model.values import replace
from dq_location.sql.parse import Untranslatable
from dq_location.twin.design import Design, Model, built_query
from dq_location.twin.loads import HISTORY, history_of, second_run
from dq_location.twin.model_sql import ModelSql, approximated
from dq_location.twin.scratch import SqlFailed, SqlRejected, TooCostly, TooLarge
from dq_location.twin.spines import slices
from dq_location.twin.stand_ins import StandIns
from dq_location.twin.steps import run_steps
from dq_location.twin.tables import Tables, emptied, in_order
from dq_location.workers import threaded

MAX_CELLS = 20_000
NO_ROWS = "no stand-in input was found for which it returns a row"


class Recipe(Struct, frozen=True):
    """How a model was built."""

    full: Step
    # The steps of the run that gave its table: `full` alone, or a batch and its load.
    steps: tuple[Step, ...]
    # Why that is not the run that production makes, so that a fault cannot be followed through it.
    doubt: str = ""
    # The doubt is about `full` too, so that nothing at all can be proved with it.
    approximate: bool = False

    def run(self, tables: Tables, *, full: bool = False) -> Table:
        """Raises `SqlFailed`."""
        table = run_steps([self.full] if full else self.steps, tables)[self.full.dataset]
        if len(table.rows) * len(table.columns) > MAX_CELLS:
            raise TooLarge(f"the result has more than {MAX_CELLS:,} cells")
        return in_order(table)


# A model's recipe and tables, or why it has none.
_Attempt = tuple[Recipe, Mapping[str, Table]] | str


@dataclass
class Built:
    # Also what each incremental model held before its run.
    tables: dict[str, Table] = field(default_factory=dict)
    attempts: dict[str, _Attempt] = field(default_factory=dict)
    # The models that ran out of time or memory, and are not tried a second time.
    costly: set[str] = field(default_factory=set)
    # The models whose SQL raised an error on one of the rows.
    raising: set[str] = field(default_factory=set)

    @property
    def recipes(self) -> dict[str, Recipe]:
        return {name: it[0] for name, it in self.attempts.items() if not isinstance(it, str)}

    @property
    def bridges(self) -> dict[str, str]:
        return {name: it for name, it in self.attempts.items() if isinstance(it, str)}


def build(
    design: Design,
    stand_ins: StandIns,
    only: Container[str] | None = None,
    *,
    earlier: Built | None = None,
) -> Built:
    """`only` must hold the parents of all that it holds.

    A model whose parents are as in an `earlier` build stays as it was.
    """
    built = Built(costly=set(earlier.costly if earlier else ()))
    for level in design.levels:
        names = [name for name in level if only is None or name in only]
        models = [design.models[name] for name in names if name in design.models]

        def attempt(model: Model) -> _Attempt:
            name = model.dataset.id
            parents = design.parents[name]
            if earlier and (
                name in earlier.costly
                or all(built.tables.get(it) == earlier.tables.get(it) for it in parents)
            ):
                built.raising.update(earlier.raising & {name})
                return earlier.attempts[name]
            try:
                return _attempt(model, built.tables, stand_ins, needs_rows=_needs_rows(model, design))
            except SqlFailed as error:
                built.costly.update([name] if isinstance(error, TooCostly) else [])
                built.raising.update([] if isinstance(error, TooCostly | TooLarge | SqlRejected) else [name])
                return f"its SQL does not run on DuckDB: {error}"

        # On so few rows, a model that runs out of time or memory is at fault, and not the machine.
        with watching(passing_on=False):
            results = threaded(attempt, models, lambda it: len(it.full.program.sql) if it.full else 0)
        for model, result in zip(models, results, strict=True):
            built.attempts[model.dataset.id] = result
            built.tables |= {} if isinstance(result, str) else result[1]
        built.tables |= {name: in_order(stand_ins.table(name)) for name in names if name not in built.tables}
    return built


def first_table(model: Model, tables: Tables, stand_ins: StandIns) -> Table | None:
    """What a first run gives, if that has rows."""
    with suppress(SqlFailed):
        if model.full and not model.obstacle:
            table = _first_run(model, model.full, _given(model, tables, stand_ins), stand_ins)[1]
            return table if table.rows else None
    return None


def _needs_rows(model: Model, design: Design) -> bool:
    """The models after it do.

    One that reads nothing is as empty in the warehouse, unless it is the only input of another: then it
    declares the columns of a table that something else fills.
    """
    readers = design.children.get(model.dataset.id, ())
    reads = model.full and model.full.program.datasets
    return any(reads or len(design.parents[it]) == 1 for it in readers)


def _attempt(model: Model, tables: Tables, stand_ins: StandIns, *, needs_rows: bool) -> _Attempt:
    """Raises `SqlFailed`."""
    if model.obstacle or model.full is None:
        return model.obstacle
    name, given = model.dataset.id, _given(model, tables, stand_ins)
    recipe, table = _first_run(model, model.full, given, stand_ins)
    if needs_rows and not table.rows:
        return NO_ROWS
    recipe, history = (recipe, None) if recipe.doubt else _with_second_run(model, recipe, table, given)
    if history is None:
        return recipe, {**{it: given[it] for it in given if it == name + HISTORY}, name: table}
    return recipe, {name + HISTORY: history, name: recipe.run({**given, name + HISTORY: history})}


def _given(model: Model, tables: Tables, stand_ins: StandIns) -> dict[str, Table]:
    name = model.dataset.id
    inputs = [it for sql in (model.full, model.later) if sql for it in sql.program.datasets if it != name]
    given = {it: tables.get(it) or stand_ins.table(it) for it in inputs}
    if model.full and name in model.full.program.datasets:
        # It reads its own table even in a full build, when that is empty.
        given[name + HISTORY] = emptied(stand_ins.table(name))
    return given


def _first_run(model: Model, sql: ModelSql, given: Tables, stand_ins: StandIns) -> tuple[Recipe, Table]:
    """Raises `SqlFailed`."""
    name, query = model.dataset.id, built_query(model.dataset)
    full = sql.step(name)
    full = replace(full, inputs=tuple(it + HISTORY if it == name else it for it in full.inputs))
    try:
        return _run(full, given, _doubt(sql), stand_ins)
    except SqlRejected:
        text, functions = approximated(query) if query and not sql.approximated else ("", ())
        if not functions:
            raise
    return _run(replace(full, sql=text), given, _doubt(replace(sql, approximated=functions)), stand_ins)


def _run(full: Step, given: Tables, doubt: str, stand_ins: StandIns) -> tuple[Recipe, Table]:
    def run(step: Step) -> tuple[Recipe, Table]:
        return (recipe := Recipe(step, (step,), doubt, bool(doubt))), recipe.run(given)

    try:
        return run(full)
    except SqlRejected:
        # A column may have been traced to the wrong input.
        return run(replace(full, names=(None,) * len(full.inputs)))
    except TooLarge:
        for part in slices(full, given, stand_ins.dates()):
            with suppress(TooLarge):
                return run(part)
        raise


def _doubt(sql: ModelSql) -> str:
    if sql.approximated:
        return f"stand-in values take the place of {', '.join(sql.approximated)}, which DuckDB cannot run"
    return sql.deciding and f"{sql.deciding}, which decides the rows that it keeps"


def _with_second_run(model: Model, first: Recipe, table: Table, given: Tables) -> tuple[Recipe, Table | None]:
    """With no history, the table is the result of a first run."""
    dataset, loading = model.dataset, model.dataset.loading
    if loading is None or dataset.query is None or not table.rows:
        return first, None
    if isinstance(loading, Incremental) and loading.strategy is Strategy.UNKNOWN:
        return replace(first, doubt="how a later run loads its rows is not known"), None
    if dataset.increment.value and not model.later:
        return replace(first, doubt="the SQL of its later runs cannot be read"), None
    if model.later and (doubt := _doubt(model.later)):
        return replace(first, doubt=doubt), None
    later = model.later.step(dataset.id) if model.later else first.full
    try:
        steps = second_run(later, loading, table, dataset.query.dialect)
        if (history := history_of(steps, loading, table, given)) is None:
            return first, None
        recipe = Recipe(first.full, steps)
        return (
            (recipe, history) if recipe.run({**given, dataset.id + HISTORY: history}).rows else (first, None)
        )
    except (SqlFailed, Untranslatable) as error:
        return replace(first, doubt=f"its later runs do not run on DuckDB: {error}"), None
