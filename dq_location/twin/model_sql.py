"""A model's SQL for DuckDB, with all that the twin needs to know about it, whatever reads the model."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import cache

from msgspec import Struct
from sqlglot import exp

from dq_location.cache import remembered
from dq_location.model.proof import Step
from dq_location.model.query import Query
from dq_location.model.table import Cell
from dq_location.sql.approximate import approximate
from dq_location.sql.conditions import Conditions, conditions_of
from dq_location.sql.filter_literals import filter_literals
from dq_location.sql.origins import Origins, Slot
from dq_location.sql.parse import Untranslatable, to_duckdb
from dq_location.sql.portable import portable, qualifiers
from dq_location.sql.usage import Typed, usage_of
from dq_location.twin import scratch
from dq_location.twin.program import Compiled, Place, Program, named, traced
from dq_location.twin.scratch import SqlFailed

# No column has this name, so it is traced to where any that the SQL does not name would come from.
_UNNAMED = "\0"


class Known(Struct, frozen=True):
    """The columns that a dataset is known to have, and whether it can have others."""

    columns: Collection[str] = ()
    complete: bool = False


class ModelSql(Struct, frozen=True):
    program: Program
    conditions: Conditions
    typed: Mapping[str, Typed]
    # The inputs whose every column is in the result, and those of them that give a column nobody knows.
    starred: tuple[str, ...]
    open: tuple[str, ...]
    # Inputs whose rows it compares or lines up whole, as in `select distinct *`; those of a UNION together.
    whole: tuple[tuple[str, ...], ...]
    # The functions for which the program has stand-ins.
    approximated: tuple[str, ...] = ()
    # A value that was made up for a variable, if a filter depends on it.
    deciding: str = ""

    def place(self, slot: Slot) -> Place:
        return self.program.datasets[slot.relation], slot.column

    def step(self, dataset: str) -> Step:
        """It is given only the columns that can matter, so that no other tells two runs apart."""
        whole = {*self.starred, *(name for together in self.whole for name in together)}
        inputs = zip(self.program.datasets, self.program.names, strict=True)
        names = tuple(None if name in whole else read for name, read in inputs)
        return Step(dataset, self.program.sql, self.program.datasets, names)


def compile_model(query: Query, known: Mapping[str, Known]) -> ModelSql:
    """Raises `Untranslatable`."""
    inputs = [known.get(dataset, Known()) for dataset in query.datasets]
    compiled = remembered(("model", query, inputs), lambda: _compiled_or_why_not(query, inputs))
    if isinstance(compiled, str):
        raise Untranslatable(compiled)
    return compiled


def _compiled_or_why_not(query: Query, known: list[Known]) -> ModelSql | str:
    try:
        return _compile(query, known)
    except Untranslatable as error:
        return str(error)
    except RecursionError:
        return "the SQL is nested too deeply"


def _compile(query: Query, known: list[Known]) -> ModelSql:
    tree, named_tables, reads_clock = portable(query.text, query.dialect, qualifiers(query))
    slots = (Slot(index, column) for index, each in enumerate(known) for column in each.columns)
    origins = traced(tree, slots, {index for index, each in enumerate(known) if each.complete})
    datasets, names = query.datasets + named_tables, origins.result_names()
    usage, conditions = usage_of(tree, origins, names), conditions_of(tree, origins, names, _evaluated)

    def named_by(relations: Iterator[int]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(datasets[index] for index in relations))

    starred = named_by(origins.starred_relations(origins.scopes[-1])) if origins.scopes else ()
    unnamed = named_by(it.relation for it in origins.of_result(_UNNAMED) if isinstance(it, Slot))
    whole = tuple(filter(None, map(named_by, _read_whole(origins))))
    deciding = _deciding(query, tree, origins)
    try:
        sql, functions = to_duckdb(tree, spent=True), tuple[str, ...]()
    except Untranslatable:
        sql, functions = approximated(query)
        if not functions:
            raise
    program = named(Compiled(sql, usage, named_tables, reads_clock), datasets, {})
    return ModelSql(program, conditions, usage.typed, starred, unnamed, whole, functions, deciding)


def approximated(query: Query) -> tuple[str, tuple[str, ...]]:
    """Its SQL with stand-ins for the functions that DuckDB cannot run, and their names; none if no help."""
    return remembered(("approximated", query), lambda: _approximated(query), keep=lambda _: True)


def _approximated(query: Query) -> tuple[str, tuple[str, ...]]:
    with suppress(Untranslatable, RecursionError):
        tree = portable(query.text, query.dialect, qualifiers(query))[0]
        if functions := approximate(tree, _functions()):
            return to_duckdb(tree, spent=True), functions
    return "", ()


@cache
def _functions() -> frozenset[str]:
    return frozenset(scratch.scalar("select list(distinct lower(function_name)) from duckdb_functions()"))


def _deciding(query: Query, tree: exp.Expr, origins: Origins) -> str:
    assumed = [it for it in query.assumed if not it.open_ended]
    literals = filter_literals(tree, origins) if assumed else ()
    return next(
        (str(it) for it in assumed if any(it.value in re.split(r"[^\w-]|T", text) for text in literals)), ""
    )


def _read_whole(origins: Origins) -> Iterator[Iterator[int]]:
    for scope in origins.scopes:
        if scope.set_operation_scopes:
            yield origins.starred_relations(scope)
        elif scope.expression.args.get("distinct") or scope.pivots:
            yield from (iter([index]) for index in origins.starred_relations(scope))


def _evaluated(constant: exp.Expr) -> Cell:
    with suppress(Untranslatable, SqlFailed):
        return scratch.constant(to_duckdb(constant))
    return None
