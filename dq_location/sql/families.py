"""The few kinds of value that stand-in data tells apart."""

import re
from enum import StrEnum
from functools import lru_cache


class Family(StrEnum):
    """Each value is the DuckDB type that stands for the whole family."""

    INTEGER = "BIGINT"
    NUMBER = "DOUBLE"
    TEXT = "VARCHAR"
    BOOLEAN = "BOOLEAN"
    DATE = "DATE"
    TIMESTAMP = "TIMESTAMP"
    TIME = "TIME"
    BYTES = "BLOB"
    UUID = "UUID"
    JSON = "JSON"
    LIST = "VARCHAR[]"


NUMERIC = frozenset({Family.INTEGER, Family.NUMBER})
TEMPORAL = frozenset({Family.DATE, Family.TIMESTAMP})
# Text that starts like this is taken for a time.
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")

_TYPE_NAMES = (
    (r".*\[\d*\]$|array|list", Family.LIST),
    (r"u?(tiny|small|big|huge|byte)?int(eger|\d+)?\b|long\b|serial", Family.INTEGER),
    (r"(big)?(decimal|numeric)|number|double|float|real", Family.NUMBER),
    (r"bool", Family.BOOLEAN),
    (r"timestamp|datetime", Family.TIMESTAMP),
    (r"date", Family.DATE),
    (r"time", Family.TIME),
    (r"(long)?blob|bytes|bytea|(var)?binary", Family.BYTES),
    (r"uuid", Family.UUID),
    (r"json|variant|object|super", Family.JSON),
    (r"n?(var)?char|(long)?text|string", Family.TEXT),
)
_COLUMN_NAMES = (
    (r"^(is|has|was)_", Family.BOOLEAN),
    (r"(_at|_ts|_time|timestamp|datetime|_utc)$", Family.TIMESTAMP),
    (r"(^|_)(date|dt)$|_on$", Family.DATE),
)


@lru_cache(maxsize=1024)
def family_of(type_name: str) -> Family | None:
    """
    >>> family_of("DECIMAL(18, 2)").name, family_of("int64").name, family_of("interval")
    ('NUMBER', 'INTEGER', None)
    >>> family_of("long").name, family_of("longtext").name
    ('INTEGER', 'TEXT')
    """
    return next((family for start, family in _TYPE_NAMES if re.match(start, type_name.lower())), None)


@lru_cache(maxsize=16384)
def family_by_name(column: str) -> Family | None:
    """What a column's name suggests, for when nothing else says."""
    return next((family for pattern, family in _COLUMN_NAMES if re.search(pattern, column)), None)
