"""Turns a test's arguments, which macros paste into warehouse SQL, into DuckDB's words."""

import re

from msgspec import Struct
from sqlglot import exp

from dq_location.model.query import GAP, RELATION, relation
from dq_location.model.rule import Bounds
from dq_location.readers.dbt.test_call import Ref, TestCall
from dq_location.sql.dialects.names import SESSION_WORDS
from dq_location.sql.parse import Untranslatable, parse, translate
from dq_location.sql.text import identifier, literal

MODEL, OTHER = relation(0), relation(1)
NOW = "cast(current_timestamp as timestamp)"

_COLUMN = re.compile(r'([^\W\d][\w$]*)|"([^"]+)"|`([^`.]+)`|\[([^\]]+)\]')
_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_DAY = 86_400
# Months and years at their longest, so that a value older than this is stale on any date.
_SECONDS = {"second": 1, "minute": 60, "hour": 3_600, "day": _DAY, "week": 7 * _DAY}
_SECONDS |= {"month": 31 * _DAY, "quarter": 92 * _DAY, "year": 366 * _DAY}


def column_of(text: object) -> str | None:
    """The column's name as rules spell it; None for an expression.

    >>> column_of('"Order Id"'), column_of("ID"), column_of("a || b")
    ('order id', 'id', None)
    """
    match = _COLUMN.fullmatch(text.strip()) if isinstance(text, str) else None
    return match[match.lastindex or 0].lower() if match else None


def columns_of(texts: object) -> tuple[str, ...]:
    """The names of a list of columns; none if any is an expression."""
    names = [column_of(text) for text in listed(texts)]
    return tuple(filter(None, names)) if all(names) else ()


def listed(value: object) -> list[object]:
    if value is None or isinstance(value, list | tuple):
        return list(value or ())
    raise Untranslatable(f"`{value}` stands where the test takes a list")


def required(value: object) -> list[object]:
    if not (items := listed(value)):
        raise Untranslatable("a list that the test needs is empty")
    return items


def number(value: object) -> float:
    if not re.fullmatch(r"-?(\d{1,18}\.?\d*|\.\d+)(e-\d+)?", str(value).strip()):
        raise Untranslatable(f"`{value}` stands where the test takes a number")
    return float(str(value))


def dataset_of(value: object) -> str:
    if not isinstance(value, Ref):
        raise Untranslatable(f"the table `{value}` is not a ref() or a source()")
    return value.dataset


def unit_of(datepart: object) -> str:
    unit = str(datepart).strip("'\" ").lower().removesuffix("s")
    if unit not in _SECONDS:
        raise Untranslatable(f"`{datepart}` is not a known date part")
    return unit


def duration(count: object, datepart: object) -> tuple[str, int]:
    """As a DuckDB interval and in seconds."""
    whole, unit = int(number(count)), unit_of(datepart)
    return f"interval '{whole} {unit}'", whole * _SECONDS[unit]


class Arguments(Struct, frozen=True):
    """Each method raises `Untranslatable` where no faithful form exists."""

    call: TestCall

    def before(self, *version: int) -> bool:
        """Whether the project pins a version older than this; with no pin it gets the latest."""
        pinned = re.match(r"v?(\d{1,9})\.(\d{1,9})(?:\.(\d{1,9}))?", self.call.version or "")
        return pinned is not None and tuple(int(part or 0) for part in pinned.groups()) < version

    def sql(self, fragment: object) -> str:
        text = _expanded(fragment)
        return text if _NUMBER.fullmatch(text) else translate(text, self.call.dialect)

    def aggregates(self, fragment: object) -> bool:
        return parse(_expanded(fragment), self.call.dialect).find(exp.AggFunc, exp.Window) is not None

    def column(self, text: object) -> str:
        name = column_of(_expanded(text))
        return identifier(name) if name and name not in SESSION_WORDS else self.sql(text)

    def columns(self, texts: object) -> list[str]:
        return [self.column(text) for text in listed(texts)]

    def key(self, texts: object, quoted: object) -> tuple[list[str], tuple[str, ...]]:
        """A list of columns as SQL, and their names unless one is an expression."""
        entries = [_expanded(text) for text in required(texts)]
        # Macros join the entries with commas, so one entry may itself list several columns.
        names = tuple(map(str.lower, entries)) if quoted else columns_of(",".join(entries).split(","))
        return [identifier(name) for name in names] or self.columns(entries), names

    def grouping(self, texts: object) -> str:
        return f" group by {', '.join(self.columns(texts))}" if texts else ""

    def window(self, partition: object, *order: str) -> str:
        by = f"partition by {', '.join(self.columns(partition))} " if partition else ""
        return f"over ({by}order by {', '.join(order)})"

    def string(self, value: object) -> str:
        """What the warehouse reads between the quotes that a macro puts around the value."""
        text = _expanded(value)
        if "\\" not in text and "'" not in text:
            return text
        node = parse(f"'{text}'", self.call.dialect)
        if not node.is_string:
            raise Untranslatable(f"`{text}` is not one string once it is quoted")
        return node.name

    def values(self, values: object, quoted: object) -> list[str]:
        return [literal(self.string(value)) if quoted else self.sql(value) for value in required(values)]

    def bounds(self, low: object, high: object, strict: object = False) -> Bounds:
        low_sql, high_sql = (None if limit is None else self.sql(limit) for limit in (low, high))
        return Bounds(low_sql, high_sql, bool(strict), bool(strict))


def _expanded(value: object) -> str:
    text = str(value)
    if isinstance(value, Ref) or GAP in text or "{{" in text or RELATION.search(text):
        raise Untranslatable("an argument holds a template that could not be expanded")
    return text
