"""Finds rows that meet a condition, by having DuckDB sift the values that the condition itself mentions."""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import product
from math import prod
from random import Random

from rstr.xeger import Xeger

from dq_location.model.query import Query, relation
from dq_location.model.table import Cell, Row, Table
from dq_location.sql.families import Family, family_of
from dq_location.sql.parse import Untranslatable
from dq_location.sql.usage import Use
from dq_location.twin import scratch
from dq_location.twin.cells import around, extremes, nth
from dq_location.twin.program import Program, compile_query
from dq_location.twin.scratch import SqlFailed
from dq_location.twin.tables import cells_of, type_of

MAX_SIFTED_ROWS = 400
_MAX_TEXT = 2000
_MAX_REPEAT = 4
_ROW = "row"


def candidates(type_name: str, uses: Sequence[Use]) -> list[Cell]:
    """Values worth trying in a column: those it is compared with, ordinary ones, neighbours, extremes."""
    found = [around(type_name, value) for use in uses for value in (*use.values, *_constants(use))]
    shaped: list[str] = []
    if family_of(type_name) is Family.TEXT:
        shaped += [text for use in uses for pattern in use.patterns for text in matching(pattern)]
        lengths = [n for use in uses for length in use.lengths for n in (length, length + 1, length - 1)]
        shaped += [digit * n for n in lengths if 0 <= n <= _MAX_TEXT for digit in "1234"]
    exact = [values[0] for values in found if values]
    neighbours = [value for values in found for value in values[1:]]
    ordinary = [nth(type_name, index) for index in range(4)]
    return list(dict.fromkeys([*exact, *shaped, *ordinary, *neighbours, *extremes(type_name)]))


def _program(condition: str, columns: Sequence[str] = ()) -> Program:
    """A DuckDB condition on one row, as a program. Raises `Untranslatable`."""
    query = Query(f"select 1 from {relation(0)} where {condition}", "duckdb", (_ROW,))
    return compile_query(query, anonymous=columns)


def condition_columns(condition: str) -> list[str]:
    try:
        return _program(condition).columns(_ROW)
    except Untranslatable:
        return []


def solve(condition: str, table: Table, preferred: Sequence[Row]) -> list[dict[str, Cell]]:
    """Cells of the table's columns that make the condition true, nearest to the preferred rows first."""
    try:
        program = _program(condition, [column for column in table.columns if column in condition])
        columns = tuple(program.columns(_ROW))
        if len(program.datasets) > 1 or not set(columns) <= set(table.columns):
            return []
        types = tuple(type_of(table, column) for column in columns)
        pools = [candidates(type_of(table, column), [program.uses[_ROW, column]]) for column in columns]
        starts = [tuple(cells_of(table, row, columns).values()) for row in preferred]
        sifted = _sift(program, Table(columns, types, _combinations(starts, pools)))
        return [dict(zip(columns, row, strict=True)) for row in sifted]
    except (Untranslatable, SqlFailed):
        return []


def _combinations(starts: Sequence[Row], pools: Sequence[Sequence[Cell]]) -> tuple[Row, ...]:
    """The starts, the last of them with one cell changed, then every combination or a sample of them."""
    rows = list(starts)
    for start in starts[-1:]:
        rows += [(*start[:i], cell, *start[i + 1 :]) for i, pool in enumerate(pools) for cell in pool]
    if prod(map(len, pools)) <= MAX_SIFTED_ROWS:
        rows += product(*pools)
    else:
        random = Random(0)
        rows += [tuple(pick(pool, random) for pool in pools) for _ in range(MAX_SIFTED_ROWS)]
    return tuple(dict.fromkeys(rows))


def pick(pool: Sequence[Cell], random: Random) -> Cell:
    """Favours the front of the pool, and NULL at its end, which is where conditions tend to be decided."""
    roll = random.random()
    return pool[0] if roll < 0.4 else pool[-1] if roll < 0.52 else random.choice(pool)


def _sift(program: Program, table: Table) -> list[Row]:
    (seen,) = program.inputs({_ROW: table})
    numbered = Table(
        (*seen.columns, "dq_number"),
        (*seen.types, "BIGINT"),
        tuple((*row, str(number)) for number, row in enumerate(seen.rows)),
    )
    condition = program.sql.partition(" WHERE ")[2]
    # A candidate that makes the condition raise, as a bad cast does, is merely not a solution.
    sql = f"select list(dq_number order by dq_number) from {relation(0)} where try({condition})"
    return [table.rows[number] for number in scratch.scalar(sql, [numbered]) or ()]


def _constants(use: Use) -> list[str]:
    found = []
    for expression in use.expressions:
        with suppress(SqlFailed):
            found.append(scratch.constant(expression))
    return [value for value in found if value is not None]


def matching(pattern: str, count: int = 4) -> tuple[str, ...]:
    """That many texts, or none. They are made in powers of two, since each row asks for one more."""
    found = _examples(pattern, 1 << (count - 1).bit_length())
    return found[:count] if len(found) >= count else ()


@lru_cache(maxsize=1024)
def _examples(pattern: str, count: int) -> tuple[str, ...]:
    writer, found = Xeger(_ShortRepeats(0)), list[str]()
    # Besides Python's own errors, other engines' syntax trips rstr in ways of its own.
    with suppress(Exception):
        while len(found) < count:
            found.append(writer.xeger(pattern))
    return tuple(found)


class _ShortRepeats(Random):
    # Counted over the whole pattern, since nested repeats multiply.
    repeats = 0

    def randint(self, a: int, b: int) -> int:
        times = super().randint(a, min(b, max(a, _MAX_REPEAT)))
        self.repeats += times
        if self.repeats > 4 * _MAX_TEXT:
            raise OverflowError("every match of the pattern is too long")
        return times
