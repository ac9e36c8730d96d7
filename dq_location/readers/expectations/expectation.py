"""The rules that a file states, which the audit and `dq-scan expect` both take from here."""

import math
from collections.abc import Iterator
from enum import StrEnum

from msgspec import Struct
from sqlglot import exp

from dq_location.model import rule as rules
from dq_location.model.rule import Bounds, Rule
from dq_location.model.span import Span
from dq_location.readers.expectations import schema
from dq_location.readers.expectations.document import Entry
from dq_location.readers.named_tables import row_condition
from dq_location.readers.tree import Unreadable
from dq_location.readers.yaml_nodes import Map
from dq_location.sql.parse import Untranslatable, parse
from dq_location.sql.text import identifier, literal


class Tier(StrEnum):
    STRUCTURAL = "structural"
    INVARIANTS = "invariants"
    SNAPSHOT = "snapshot"


class Expectation(Struct, frozen=True):
    tier: Tier
    name: str
    span: Span
    columns: tuple[str, ...]
    # A reference's parent is the name written in the file. No rules: a count that is not locked yet.
    rules: tuple[Rule, ...]


def expectations_of(entry: Entry) -> list[Expectation]:
    """Raises `Unreadable`."""
    table, node, found = entry.table, entry.node, []
    if not table.allow_empty:
        found.append(
            Expectation(Tier.STRUCTURAL, "not_empty", entry.span, (), (rules.RowCount(Bounds("1")),))
        )
    found += _structural(table.structural or schema.Structural(), node.map("structural"))
    found += _invariants(table.invariants or schema.Invariants(), node.map("invariants"))
    found += _snapshot(table.snapshot or schema.Snapshot(), node.map("snapshot"))
    return found


def _names(columns: schema.Columns) -> tuple[str, ...]:
    return tuple(name.lower() for name in ([columns] if isinstance(columns, str) else columns))


def _text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _structural(tier: schema.Structural, node: Map) -> Iterator[Expectation]:
    def expect(name: str, span: Span, rule: Rule) -> Expectation:
        return Expectation(Tier.STRUCTURAL, name, span, rules.rule_columns(rule), (rule,))

    key = _names(tier.primary_key or [])
    if key:
        yield expect("primary_key", node.span("primary_key"), rules.Unique(key))
    required = {name.lower(): node.seq("required").span(at) for at, name in enumerate(tier.required)}
    for column, span in (dict.fromkeys(key, node.span("primary_key")) | required).items():
        yield expect("required", span, rules.NotNull(column))
    for at, columns in enumerate(tier.unique):
        yield expect("unique", node.seq("unique").span(at), rules.Unique(_names(columns)))
    for at, link in enumerate(tier.foreign_keys):
        ours, theirs = _names(link.columns), _names(link.to or link.columns)
        span = node.seq("foreign_keys").span(at)
        if len(ours) != len(theirs):
            raise Unreadable(span, "`columns` and `to` list different numbers of columns")
        yield expect("foreign_key", span, rules.Reference(ours, link.references, theirs))


def _invariants(tier: schema.Invariants, node: Map) -> Iterator[Expectation]:
    def expect(name: str, span: Span, rule: Rule) -> Expectation:
        return Expectation(Tier.INVARIANTS, name, span, rules.rule_columns(rule), (rule,))

    for column, values in tier.values.items():
        quoted = any(isinstance(value, str) for value in values)
        accepted = rules.AcceptedValues(column.lower(), tuple(map(_text, values)), quoted=quoted)
        yield expect("values", node.map("values").span(column), accepted)
    for column, limits in tier.ranges.items():
        span = node.map("ranges").span(column)
        bounds = Bounds(_limit(limits.min), _limit(limits.max))
        if bounds == Bounds():
            raise Unreadable(span, "a range with neither `min` nor `max` could never fail")
        yield expect("range", span, rules.Range(column.lower(), bounds))
    for name, condition in tier.rules.items():
        span = node.map("rules").span(name)
        yield expect(name, span, rules.RowRule(_condition(condition, span)))
    for column, hours in tier.max_age_hours.items():
        recency = rules.Recency(column.lower(), round(hours * 3600))
        yield expect("max_age", node.map("max_age_hours").span(column), recency)


def _limit(value: float | str | None) -> str | None:
    if isinstance(value, str):
        return literal(value)
    return None if value is None or (isinstance(value, float) and not math.isfinite(value)) else str(value)


def _condition(text: str, span: Span) -> str:
    try:
        if parse(f"({text}\n)", "duckdb").find(exp.Query, exp.AggFunc, exp.Window):
            raise Untranslatable("a rule is a condition on one row, with no subquery or aggregate")
        return row_condition(text, "duckdb")
    except Untranslatable as error:
        raise Unreadable(span, str(error)) from error


def _snapshot(tier: schema.Snapshot, node: Map) -> Iterator[Expectation]:
    def exactly(count: int) -> Bounds:
        return Bounds(str(count), str(count))

    if "rows" in node:
        locked = () if tier.rows is None else (rules.RowCount(exactly(tier.rows)),)
        yield Expectation(Tier.SNAPSHOT, "rows", node.span("rows"), (), locked)
    for written, count in tier.distinct.items():
        column, span = written.lower(), node.map("distinct").span(written)
        distinct = f"count(distinct {identifier(column)})"
        counted = () if count is None else (rules.Statistic(distinct, exactly(count)),)
        yield Expectation(Tier.SNAPSHOT, "distinct", span, (column,), counted)
    for written, groups in tier.groups.items():
        column, span = written.lower(), node.map("groups").span(written)
        sizes = [rules.Statistic(_size(column, value), exactly(n)) for value, n in (groups or {}).items()]
        # With every listed group at its size, any other total means a group that is not listed.
        total = [] if groups is None else [rules.RowCount(exactly(sum(groups.values())))]
        yield Expectation(Tier.SNAPSHOT, "groups", span, (column,), (*sizes, *total))


def _size(column: str, value: object) -> str:
    test = "is null" if value is None else f"= {literal(_text(value))}"
    return f"count(*) filter (where {identifier(column)} {test})"
