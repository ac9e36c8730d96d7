"""Compiles a query for scratch DuckDB, once for all the queries that differ only in their names."""

import re
from collections.abc import Callable, Collection, Container, Iterable, Mapping
from functools import lru_cache
from typing import Any

from msgspec import Struct
from sqlglot import Dialect, exp

from dq_location.cache import remembered
from dq_location.model.proof import Names, Step
from dq_location.model.query import Query
from dq_location.model.table import Table
from dq_location.model.values import replace
from dq_location.sql.blind_spots import BlindSpots, blind_spots
from dq_location.sql.dialects.names import SESSION_WORDS
from dq_location.sql.origins import Origins, Slot
from dq_location.sql.parse import Untranslatable, to_duckdb
from dq_location.sql.portable import portable, qualifiers
from dq_location.sql.usage import Usage, Use, sees_only_nulls, usage_of
from dq_location.twin.tables import Tables, project

# A dataset's id and one of its columns.
Place = tuple[str, str]

_WORD = re.compile(r"\w+")
_PLAIN_NAME = re.compile(r"[a-z_][a-z0-9_]*")
_DATE_PARTS = frozenset({"year", "quarter", "month", "week", "day", "hour", "minute", "second", "epoch"})


class Compiled(Struct, frozen=True):
    sql: str
    usage: Usage
    named_tables: tuple[str, ...]
    reads_clock: bool
    blind_spots: BlindSpots = BlindSpots()
    sees_only_nulls: bool = False


class Program(Struct, frozen=True):
    """DuckDB SQL over numbered relations, and what it needs of them."""

    sql: str
    datasets: tuple[str, ...]
    names: tuple[Names, ...]
    uses: Mapping[Place, Use]
    alike: tuple[tuple[Place, Place], ...]
    equal: tuple[tuple[Place, Place], ...]
    passed_on: Mapping[str, Place]
    reads_clock: bool
    blind_spots: BlindSpots
    sees_only_nulls: bool

    def inputs(self, tables: Tables) -> tuple[Table, ...]:
        """The tables as the SQL sees them: only its columns, so that no other column tells two runs apart."""
        return tuple([project(tables[d], names) for d, names in zip(self.datasets, self.names, strict=True)])

    def finds_columns_in(self, tables: Tables) -> bool:
        return all(dataset in tables and column in tables[dataset].columns for dataset, column in self.uses)

    def step(self, dataset: str) -> Step:
        return Step(dataset, self.sql, self.datasets, self.names)

    def columns(self, dataset: str) -> list[str]:
        return [column for owner, column in self.uses if owner == dataset]

    def also_reading(self, dataset: str, columns: Iterable[str]) -> "Program":
        """For SQL that looks at a table's columns without naming them."""
        unnamed = [column for column in columns if (dataset, column) not in self.uses]
        names = [
            (*names, *((column, column) for column in unnamed if owner == dataset))
            for owner, names in zip(self.datasets, self.names, strict=True)
        ]
        return replace(self, names=tuple(names), uses={**self.uses, **{(dataset, c): Use() for c in unnamed}})

    def place(self, slot: Slot) -> Place:
        real = next(real for real, used in self.names[slot.relation] if used == slot.column)
        return self.datasets[slot.relation], real


def compile_query(
    query: Query,
    *,
    anonymous: Iterable[str] = (),
    wanted: tuple[str, ...] = (),
    known: Callable[[str], Collection[str]] = lambda dataset: (),
) -> Program:
    """Raises `Untranslatable`.

    The `anonymous` columns may be renamed, in the result too. The `wanted` ones must be in the result.
    `known` gives the columns that a dataset is known to have.
    """
    if query.gaps:
        raise Untranslatable(f"its SQL is incomplete: {query.gaps[0]}")
    text, aliases = _anonymize(query, anonymous)
    slots: frozenset[Slot] = frozenset()
    if len(query.datasets) > 1:
        words = {*_WORD.findall(query.text.lower()), *wanted}
        found = [(i, name) for i, dataset in enumerate(query.datasets) for name in known(dataset)]
        slots = frozenset(Slot(i, aliases.get(name, name)) for i, name in found if name in words)
    wanted = tuple(aliases.get(name, name) for name in wanted)
    compiled = _compiled(text, query.dialect, qualifiers(query), slots, wanted)
    if isinstance(compiled, str):
        raise Untranslatable(compiled)
    return named(compiled, query.datasets + compiled.named_tables, {new: old for old, new in aliases.items()})


def named(compiled: Compiled, datasets: tuple[str, ...], real: Mapping[str, str]) -> Program:
    usage = compiled.usage
    places = {
        slot: (datasets[slot.relation], ".".join(real.get(part, part) for part in slot.column.split(".")))
        for slot in usage.columns
    }
    return Program(
        sql=compiled.sql,
        datasets=datasets,
        names=tuple(
            tuple((place[1], slot.column) for slot, place in places.items() if slot.relation == index)
            for index in range(len(datasets))
        ),
        uses={places[slot]: use for slot, use in usage.columns.items()},
        alike=tuple((places[a], places[b]) for a, b in usage.alike),
        equal=tuple((places[a], places[b]) for a, b in usage.equal),
        passed_on={real.get(name, name): places[slot] for name, slot in usage.passed_on.items()},
        reads_clock=compiled.reads_clock,
        blind_spots=compiled.blind_spots,
        sees_only_nulls=compiled.sees_only_nulls,
    )


@lru_cache(maxsize=2048)
def _compiled(*inputs: Any) -> Compiled | str:
    return remembered(("program", *inputs), lambda: _compile(*inputs))


def _compile(
    text: str, dialect: str, names: tuple[str | None, ...], known: frozenset[Slot], wanted: tuple[str, ...]
) -> Compiled | str:
    try:
        tree, named_tables, reads_clock = portable(text, dialect, names)
        origins = traced(tree, known)
        usage = usage_of(tree, origins, wanted)
        spots = blind_spots(tree, origins)
        by_nulls = sees_only_nulls(tree) and not any("." in slot.column for slot in usage.columns)
        return Compiled(to_duckdb(tree), usage, named_tables, reads_clock, spots, by_nulls)
    except Untranslatable as error:
        return str(error)
    except RecursionError:
        return "the SQL is nested too deeply"


def traced(tree: exp.Expr, known: Iterable[Slot], complete: Container[int] = ()) -> Origins:
    """A table that has a column under its own name elsewhere in the SQL is known to have it."""
    slots = set(known)
    origins = Origins(tree, slots, complete)
    for column in tree.find_all(exp.Column):
        if column.table and not column.is_star:
            slots.update(origin for origin in origins.of(column) if isinstance(origin, Slot))
    return origins


def _anonymize(query: Query, columns: Iterable[str]) -> tuple[str, dict[str, str]]:
    """Renames columns wherever the word cannot be anything else: a keyword, a function, part of a string."""
    keywords, quotes = _lexicon(query.dialect)
    lowered = query.text.lower()
    marks = [at for quote in quotes for at in (lowered.find(quote), lowered.rfind(quote)) if at >= 0]
    quoted = lowered[min(marks) : max(marks)] if marks else ""
    if marks and "--" not in lowered and "/*" not in lowered and "\\" not in lowered and len(quotes) == 1:
        quoted = " ".join(lowered.split(quotes[0])[1::2])
    aliases: dict[str, str] = {}
    for name in columns:
        unsafe = (
            name == query.namesake
            or name in keywords
            or name in quoted
            or f"{name}(" in lowered
            or f"{name} (" in lowered
        )
        if _PLAIN_NAME.fullmatch(name) and not unsafe:
            aliases.setdefault(name, f"dq_column_{len(aliases)}")
    if not aliases:
        return query.text, aliases
    return _WORD.sub(lambda word: aliases.get(word[0].lower(), word[0]), query.text), aliases


@lru_cache
def _lexicon(dialect: str) -> tuple[frozenset[str], tuple[str, ...]]:
    tokenizer = Dialect.get_or_raise(dialect).tokenizer_class
    keywords = {word for keyword in tokenizer.KEYWORDS for word in keyword.lower().split()}
    quotes = {(quote if isinstance(quote, str) else quote[0])[0] for quote in tokenizer.QUOTES} - {"$"}
    return frozenset(keywords | _DATE_PARTS | SESSION_WORDS), tuple(sorted(quotes))
