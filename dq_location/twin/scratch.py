"""A DuckDB that can reach nothing. Tables travel inside each query, so every result can be remembered."""

import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, lru_cache, partial
from itertools import count
from threading import Lock
from typing import Any, NamedTuple

import duckdb
import msgspec

from dq_location.cache import remembered
from dq_location.machine import MachineFault, note
from dq_location.memory import peak_bytes
from dq_location.model.query import relation
from dq_location.model.table import Cell, Table
from dq_location.model.values import replace
from dq_location.sql.text import literal
from dq_location.twin.cells import varying_sql
from dq_location.twin.functions import FUNCTIONS
from dq_location.twin.tables import size, table_sql

MAX_QUERY_MILLISECONDS = 10_000
MAX_MEMORY = "1GB"
MAX_RESULT_ROWS = 2000
# A plan holds on to about 500 bytes for each character of its SQL. Once the process is this large, only
# the newest of further plans are kept. That costs time, and changes no result.
_ROOMY_BYTES = 900_000_000
_SPARE_CHARACTERS = 200_000
_CELLS_SPELLED_OUT = 2500
# A column of the same name would hide it, so it is no name that a model would give.
_ROW = '"dq-scan: the whole row"'
# The last column is there only for its type, which has the names and types of the others.
_AS_TEXT = f"select cast(columns(*) as varchar), case when false then {_ROW} end from"

# These passes add operators or analysis that pay only on large tables. A pattern, since versions differ.
_NEEDLESS_OPTIMIZERS = (
    "distinct_aggregate_rewrite|join_filter_pushdown|compressed_materialization|common_subplan"
    "|build_side_probe_side"
)

# In this order: most settings cannot change once access is off, and none once they are locked.
CONFINEMENT = (
    "set autoinstall_known_extensions = false",
    "set autoload_known_extensions = false",
    "set global python_enable_replacements = false",
    "set temp_directory = ''",
    "set global timezone = 'UTC'",
    f"set memory_limit = '{MAX_MEMORY}'",
    f"set global max_execution_time = {MAX_QUERY_MILLISECONDS}",
    "set enable_external_access = false",
    "set lock_configuration = true",
)

_OUT_OF_TIME = MachineFault(f"a query ran past the time limit of {MAX_QUERY_MILLISECONDS // 1000} seconds")
_OUT_OF_MEMORY = MachineFault(f"a query ran out of memory, of which it may have {MAX_MEMORY}")


class SqlFailed(Exception):
    """DuckDB rejected or abandoned a query. That is never a catch and never a pass."""


class SqlRejected(SqlFailed):
    """The query does not fit its tables' columns, whatever their rows."""


class TooLarge(SqlFailed):
    """The result is more than a scratch table may hold."""


class TooCostly(SqlFailed):
    """The query ran out of time or memory."""


class BadValue(SqlFailed):
    """The query raised an error on one of the rows."""


_REJECTIONS = (duckdb.BinderException, duckdb.CatalogException, duckdb.ParserException)
_BAD_VALUES = (duckdb.ConversionException, duckdb.InvalidInputException, duckdb.OutOfRangeException)


def scalar(sql: str, tables: Sequence[Table] = ()) -> Any:
    """The single value of a query over the numbered relations."""
    rows = _raised(_remembered_value(sql, tuple(tables))).rows
    if len(rows) != 1:
        raise SqlFailed(f"expected one row and got {len(rows)}")
    return rows[0][0]


def constant(expression: str) -> Cell:
    value: Cell = scalar(f"select cast(({expression}) as varchar)")
    return value


def select(sql: str, tables: Sequence[Table]) -> Table:
    """The result of a query over the numbered relations, as a table that can be read again."""
    table = _raised(
        _remembered_table(f"{_AS_TEXT} ({sql}) as {_ROW} limit {MAX_RESULT_ROWS + 1}", tuple(tables))
    )
    if len(table.rows) > MAX_RESULT_ROWS:
        raise TooLarge(f"the result has more than {MAX_RESULT_ROWS:,} rows")
    return table


# A query, and its tables without their rows.
_Shaped = tuple[str, tuple[Table, ...]]


class _Error(NamedTuple):
    message: str
    rejected: bool = False
    bad_value: bool = False
    # DuckDB itself failed, perhaps on another thread's query.
    crashed: bool = False


_Outcome = Table | _Error | MachineFault


def _raised(result: _Outcome) -> Table:
    if isinstance(result, MachineFault):
        note(result)
        raise TooCostly(result.reason)
    if isinstance(result, _Error):
        kind = SqlRejected if result.rejected else BadValue if result.bad_value else SqlFailed
        raise kind(result.message)
    return result


def _result(sql: str, tables: tuple[Table, ...]) -> _Outcome:
    return remembered(("query", sql, tables), partial(_given_time, sql, tables), _would_recur)


def _would_recur(outcome: _Outcome) -> bool:
    return not outcome.crashed if isinstance(outcome, _Error) else not isinstance(outcome, MachineFault)


def _given_time(sql: str, tables: tuple[Table, ...]) -> _Outcome:
    """DuckDB's limit goes by the clock. A query that lost its time to a pause or to other work gets more."""
    enough = time.thread_time() + MAX_QUERY_MILLISECONDS / 2000
    while (result := _attempt(sql, tables)) is _OUT_OF_TIME and time.thread_time() < enough:
        pass
    return result


def _attempt(sql: str, tables: tuple[Table, ...]) -> _Outcome:
    try:
        return _database().execute(sql, tables)
    except RuntimeError as error:
        # This is how DuckDB passes on Ctrl-C, which must not be taken for the crash of one experiment.
        if str(error) == "Query interrupted":
            raise KeyboardInterrupt from error
        raise
    except duckdb.InterruptException:
        return _OUT_OF_TIME
    except duckdb.OutOfMemoryException:
        return _OUT_OF_MEMORY
    except duckdb.Error as error:
        if crashed := isinstance(error, duckdb.FatalException | duckdb.InternalException):
            _database.cache_clear()
        message = str(error).partition("\n")[0][:200]
        return _Error(message, isinstance(error, _REJECTIONS), isinstance(error, _BAD_VALUES), crashed)


_remembered_value = lru_cache(maxsize=20_000)(_result)
# A model's result is large, and is wanted again only while that model is being tried.
_remembered_table = lru_cache(maxsize=4000)(_result)


def _spelled_out(table: Table) -> Table:
    """Bulk is part of a plan and rows are not, so a little of it is cheaper as rows."""
    if not table.bulk or size(table) * len(table.columns) > _CELLS_SPELLED_OUT:
        return table
    rows = list(table.rows)
    for bulk in table.bulk:
        cells = zip(table.columns, table.types, bulk.row, strict=True)
        columns = [
            _fresh(kind, bulk.count) if name in bulk.varying else [cell] * bulk.count
            for name, kind, cell in cells
        ]
        rows += zip(*columns, strict=True)
    return Table(table.columns, table.types, tuple(rows))


def _fresh(type_name: str, number: int) -> list[Cell]:
    value = f"cast({varying_sql(type_name, 'n')} as varchar)"
    return scalar(f"select list({value} order by n) from range({number}) as numbers(n)") or []


class _Plan:
    """A prepared query on a connection of its own, so that threads can run different ones at once."""

    def __init__(self, database: duckdb.DuckDBPyConnection, sql: str, tables: tuple[Table, ...]) -> None:
        relations = [f"{relation(i)} as ({table_sql(t, f'${i + 1}::varchar')})" for i, t in enumerate(tables)]
        query = f"with {', '.join(relations)} {sql}"
        self.size, self.lock, self._cursor = len(query), Lock(), database.cursor()
        self._cursor.execute(f"prepare plan as {query}")
        self._heading = cache(partial(_heading, sql, self._cursor))

    def run(self, tables: tuple[Table, ...]) -> Table:
        rows = [literal(msgspec.json.encode(table.rows).decode()) for table in tables]
        return _filled(self._cursor.execute(f"execute plan({', '.join(rows)})").fetchall(), self._heading())


def _heading(sql: str, cursor: duckdb.DuckDBPyConnection) -> Table:
    """The columns of a query of `select` that has just run. One of `scalar` needs none."""
    columns = cursor.description[-1][1].children if sql.startswith(_AS_TEXT) else []
    return Table(tuple([name.lower() for name, _ in columns]), tuple([str(kind) for _, kind in columns]))


def _filled(rows: list[tuple[Any, ...]], heading: Table) -> Table:
    return replace(heading, rows=tuple([row[:-1] for row in rows] if heading.columns else rows))


class _Database:
    """Planning a query costs several times as much as running it, so a plan serves any rows."""

    def __init__(self) -> None:
        self._duckdb = duckdb.connect(config={"threads": 1, "async_threads": 0})
        needless = f"select name from duckdb_optimizers() where name similar to '{_NEEDLESS_OPTIMIZERS}'"
        names = ",".join(name for (name,) in self._duckdb.execute(needless).fetchall())
        for statement in (f"set disabled_optimizers = '{names}'", *CONFINEMENT, *FUNCTIONS):
            self._duckdb.execute(statement)
        self._plans: dict[tuple[_Shaped, int], _Plan] = {}
        # Learning that DuckDB rejects a query costs nearly as much as a plan does.
        self._rejected: dict[_Shaped, duckdb.Error] = {}
        # The plans that make way for others, the oldest first, and their size.
        self._spare: deque[tuple[_Shaped, int]] = deque()
        self._characters, self._lock = 0, Lock()

    def execute(self, sql: str, tables: tuple[Table, ...]) -> Table:
        if not tables:
            cursor = self._duckdb.cursor().execute(sql)
            return _filled(cursor.fetchall(), _heading(sql, cursor))
        tables = tuple(map(_spelled_out, tables))
        shaped = sql, tuple([Table(table.columns, table.types, (), table.bulk) for table in tables])
        with suppress(duckdb.OutOfMemoryException):
            return self._run(shaped, tables)
        # Plans keep the hash tables of their last run, and those count against the limit.
        with self._lock:
            self._plans, self._spare, self._characters = {}, deque(), 0
        return self._run(shaped, tables)

    def _run(self, shaped: _Shaped, tables: tuple[Table, ...]) -> Table:
        """A thread that finds a plan in use takes a copy of it."""
        plans = (self._plans.get((shaped, copy)) or self._prepare(shaped, copy) for copy in count())
        plan = next(it for it in plans if it.lock.acquire(blocking=False))
        try:
            return plan.run(tables)
        finally:
            plan.lock.release()

    def _prepare(self, shaped: _Shaped, copy: int) -> _Plan:
        if shaped in self._rejected:
            raise self._rejected[shaped].with_traceback(None)
        try:
            plan = _Plan(self._duckdb, *shaped)
        except _REJECTIONS as error:
            self._rejected[shaped] = error
            raise
        with self._lock:
            # Every pass meets the models in the same order, so dropping the oldest plans would save none.
            while self._spare and self._characters > _SPARE_CHARACTERS:
                self._characters -= self._plans.pop(self._spare.popleft()).size
            if self._plans.setdefault((shaped, copy), plan) is plan and peak_bytes() > _ROOMY_BYTES:
                self._characters += plan.size
                self._spare.append((shaped, copy))
        return plan


# It has no thread of its own, so a forked worker goes on with the plans that its parent made.
_database = cache(_Database)
