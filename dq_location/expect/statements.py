"""The oracles' SQL for a rule, turned on a real table in a real engine."""

from collections.abc import Callable, Sequence
from enum import StrEnum

from sqlglot import exp
from sqlglot.errors import ErrorLevel, SqlglotError

from dq_location.model.query import RELATION, Query
from dq_location.sql.parse import Untranslatable, parse
from dq_location.sql.text import identifier


class Engine(StrEnum):
    DUCKDB = "duckdb"
    POSTGRES = "postgres"


def table_name(written: str) -> str:
    """
    >>> print(table_name('Shop."Order Lines"'))
    "shop"."Order Lines"
    """
    try:
        parts = exp.to_table(written, dialect="postgres").parts
    except (SqlglotError, ValueError):
        return identifier(written)
    return ".".join(identifier(part.name if part.args.get("quoted") else part.name.lower()) for part in parts)


def statement(query: Query, engine: Engine, columns: Callable[[str], Sequence[str]] = lambda _: ()) -> str:
    """`query.datasets` are table names, and `columns` gives a table's columns as the database spells them."""
    tree = parse(query.text, query.dialect)
    for table in list(tree.find_all(exp.Table)):
        if numbered := RELATION.fullmatch(table.name):
            name = query.datasets[int(numbered[1])]
            # Rules name columns in lower case, and Postgres would not find "CustomerID" by that.
            actual = columns(name) if engine is Engine.POSTGRES else ()
            source = table_name(name)
            if any(column != column.lower() for column in actual):
                lowered = ", ".join(f"{identifier(c)} as {identifier(c.lower())}" for c in actual)
                source = f"(select {lowered} from {source})"
            alias = identifier(table.alias or "whole")
            table.replace(parse(f"from {source} as {alias}", "duckdb").args["from_"].this)
    try:
        return tree.sql(engine, unsupported_level=ErrorLevel.RAISE)
    except SqlglotError as error:
        raise Untranslatable(f"it has no {engine} form: {str(error).splitlines()[0]}") from error
