"""Tells SQL that depends on the time at which it runs."""

import re
from functools import lru_cache

from sqlglot import exp

from dq_location.sql.parse import Untranslatable, parse

_NODES = (exp.CurrentDate, exp.CurrentDatetime, exp.CurrentTime, exp.CurrentTimestamp)
# sqlglot leaves a function that the dialect does not know as a plain call or a column.
_NAMES = [
    "current_date",
    "current_datetime",
    "current_time",
    "current_timestamp",
    "curdate",
    "getdate",
    "getutcdate",
    "localtimestamp",
    "now",
    "now64",
    "sysdate",
    "sysdatetime",
    "systimestamp",
    "utc_date",
    "utc_timestamp",
    "get_current_timestamp",
    "clock_timestamp",
    "statement_timestamp",
    "transaction_timestamp",
]
_CALLS = frozenset((*_NAMES, "today", "yesterday"))
_WORD = re.compile(rf"\b(?:{'|'.join(_NAMES)})\b|\b(?:today|yesterday)\s*\(", re.IGNORECASE)
_BARE = frozenset(_NAMES) - {"now"}


def reads_clock(sql: exp.Expr | str, dialect: str = "duckdb") -> bool:
    """Whether an expression or a query asks for the current date or time.

    >>> reads_clock("loaded_at > dateadd(day, -3, sysdate())", "snowflake")
    True
    >>> reads_clock("loaded_at > '2024-01-01' and status <> 'now'")
    False
    """
    if isinstance(sql, str):
        return _text_reads_clock(sql, dialect)
    return any(map(is_clock, sql.walk()))


def is_clock(node: exp.Expr) -> bool:
    if isinstance(node, _NODES):
        return True
    if isinstance(node, exp.Anonymous):
        return node.name.lower() in _CALLS
    if isinstance(node, exp.Func):
        return node.sql_name().lower() in _CALLS
    return isinstance(node, exp.Column) and not node.table and node.name.lower() in _BARE


@lru_cache(maxsize=4096)
def _text_reads_clock(text: str, dialect: str) -> bool:
    if not _WORD.search(text):
        return False
    try:
        return reads_clock(parse(text, dialect))
    except Untranslatable:
        return True
