"""A read-only connection to DuckDB or Postgres, whose errors never hold the password."""

import re
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from enum import Enum
from pathlib import Path
from typing import Any

from msgspec import Struct

from dq_location.expect.statements import Engine, statement, table_name
from dq_location.model.query import Query, relation
from dq_location.sql.parse import Untranslatable

CONNECT_SECONDS = 15
_POSTGRES_SCHEMES = ("postgres", "postgresql")


class DatabaseError(Exception):
    """A connection or a statement failed. The message is one line, and safe to print."""


class Kind(Enum):
    """A family of column types, with the names that DuckDB and psycopg give them."""

    TEXT = r"varchar.*|text|bpchar.*|char.*|name|enum\(.*"
    EXACT = r"u?(tiny|small|big|huge)?int(eger|\d)?|(decimal|numeric).*"
    FLOAT = r"float\d?|double"
    MOMENT = r"date|timestamp.*"
    OTHER = ".*"


class Rows(Struct, frozen=True):
    columns: tuple[str, ...]
    # As the engine names them.
    types: tuple[str, ...]
    values: list[tuple[Any, ...]]


class Database(Struct, frozen=True):
    engine: Engine
    fetch: Callable[[str], Rows]
    _headers: dict[str, Rows] = {}

    def columns(self, table: str) -> tuple[str, ...]:
        return self._header(table).columns

    def kinds(self, table: str) -> dict[str, Kind]:
        """By each column's name in lower case."""
        header = self._header(table)
        return {
            name.lower(): next(
                kind for kind in Kind if re.fullmatch(kind.value, type_name.lower(), re.DOTALL)
            )
            for name, type_name in zip(header.columns, header.types, strict=True)
        }

    def _header(self, table: str) -> Rows:
        if table not in self._headers:
            self._headers[table] = self.fetch(f"select * from {table_name(table)} limit 0")
        return self._headers[table]

    def sql(self, query: Query) -> str:
        try:
            return statement(query, self.engine, self.columns)
        except Untranslatable as error:
            raise DatabaseError(str(error)) from error

    def select(self, table: str, what: str, rest: str = "") -> list[tuple[Any, ...]]:
        """The rows of `select WHAT from TABLE REST`, written in DuckDB's SQL."""
        query = Query(f"select {what} from {relation(0)} {rest}", "duckdb", (table,))
        return self.fetch(self.sql(query)).values


def engine_of(url: str) -> Engine:
    scheme, separator, _ = url.partition("://")
    if not separator or scheme.lower() == "duckdb":
        return Engine.DUCKDB
    # SQLAlchemy's URLs name a driver, as in postgresql+psycopg.
    if scheme.lower().partition("+")[0] in _POSTGRES_SCHEMES:
        return Engine.POSTGRES
    raise DatabaseError("the database must be a DuckDB file or a postgresql:// URL")


def files_of(url: str) -> list[Path]:
    """A DuckDB database, then the log that holds its latest changes."""
    path = Path(url.partition("://")[2].removeprefix("/") if "://" in url else url)
    return [path, Path(f"{path.resolve()}.wal")] if engine_of(url) is Engine.DUCKDB else []


@contextmanager
def connect(url: str) -> Iterator[Database]:
    engine = engine_of(url)
    with (_duckdb if engine is Engine.DUCKDB else _postgres)(url) as fetch:
        yield Database(engine, fetch)


@contextmanager
def _duckdb(url: str) -> Iterator[Callable[[str], Rows]]:
    import duckdb

    path = files_of(url)[0]
    # The text is not repeated, since it may be a connection string with a password in it.
    if not path.is_file():
        raise DatabaseError("the database is neither an existing DuckDB file nor a postgresql:// URL")

    def fetch(sql: str) -> Rows:
        with _reported(duckdb.Error):
            return _rows(connection.execute(sql), lambda column: str(column[1]))

    with _reported(duckdb.Error):
        connection = duckdb.connect(path.resolve(), True, {"autoinstall_known_extensions": False})
    with closing(connection):
        fetch("set TimeZone = 'UTC'")
        yield fetch


@contextmanager
def _postgres(url: str) -> Iterator[Callable[[str], Rows]]:
    try:
        import psycopg
    except ImportError as error:
        raise DatabaseError("Postgres needs an extra: pip install 'data-test-scan[postgres]'") from error

    address = url.partition("://")[2]
    # libpq would take the end of such a password for the host or the port, and print it.
    if address.count("@") > 1 or "@" in address.partition("/")[2]:
        raise DatabaseError("the URL is ambiguous; in a password, write @ as %40 and / as %2F")
    try:
        settings = psycopg.conninfo.conninfo_to_dict(f"postgresql://{address}")
    except psycopg.Error:
        raise DatabaseError("the URL is not valid; in a password, write % as %25") from None
    if not str(settings.get("port", "0")).replace(",", "").isdecimal():
        raise DatabaseError("the URL's port is not a number")
    password = str(settings.get("password", ""))

    def fetch(sql: str) -> Rows:
        with _reported(psycopg.Error, password), connection.transaction(force_rollback=True):
            connection.execute("set local time zone 'UTC'")
            return _rows(connection.execute(sql.encode()), lambda column: column.type_display)

    with _reported(psycopg.Error, password):
        connection = psycopg.connect(
            psycopg.conninfo.make_conninfo("", **{"connect_timeout": CONNECT_SECONDS, **settings})
        )
    connection.read_only = True
    with closing(connection):
        yield fetch


def _rows(cursor: Any, type_of: Callable[[Any], str]) -> Rows:
    columns = cursor.description or ()
    return Rows(tuple(column[0] for column in columns), tuple(map(type_of, columns)), cursor.fetchall())


@contextmanager
def _reported(kind: type[Exception], password: str = "") -> Iterator[None]:
    try:
        yield
    except kind as error:
        message = str(error).replace(password, "***") if password else str(error)
        raise DatabaseError(message.strip().partition("\n")[0]) from None
