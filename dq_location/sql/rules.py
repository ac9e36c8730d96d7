"""The DuckDB SQL that checks each rule: it returns nothing when the rule holds."""

from enum import Enum, auto
from typing import assert_never

from dq_location.model import rule as rules
from dq_location.model.query import Query, relation
from dq_location.model.rule import Bounds, Rule
from dq_location.sql.text import identifier, literal

# Stands for the warehouse's own record of a table's last change.
LAST_MODIFIED = "dq_last_modified"


_RowLevel = (
    rules.NotNull
    | rules.AcceptedValues
    | rules.Reference
    | rules.Range
    | rules.Length
    | rules.Pattern
    | rules.RowRule
)


class Counting(Enum):
    """What one returned row stands for, which is what a threshold then counts."""

    ROWS = auto()
    VALUES = auto()
    # The rows that break the rule, less the first with each value.
    REPEATS = auto()


def failing_rows(
    rule: Rule | tuple[Rule, ...],
    dataset: str,
    *,
    where: str | None = None,
    counting: Counting = Counting.ROWS,
    tolerated_share: float = 0.0,
    exempt: str | None = None,
) -> Query:
    """What breaks the rule, or any of several rules of which at most one names another dataset.

    `where` and `exempt` are DuckDB conditions; exempt rows break nothing, but a share is taken of them too.
    NULLs break no rule but `NotNull`, and an empty table is stale.

    >>> failing_rows(rules.NotNull("id"), "orders").text
    'select * from dq_relation_0 as checked where "id" is null'
    """
    wanted = rule if isinstance(rule, tuple) else (rule,)
    table = sliced(where)
    judged = f"(select * from {table} as sliced where ({exempt}) is not true)" if exempt else table
    text = _any_violation(wanted, f"{judged} as checked")
    names = dict.fromkeys(column for each in wanted for column in rules.rule_columns(each))
    columns = ", ".join(map(identifier, names))
    if counting is Counting.VALUES and columns:
        text = f"select distinct {columns} from ({text}) as bad_rows"
    elif counting is Counting.REPEATS and columns:
        text = f"select * from ({text}) as bad_rows qualify row_number() over (partition by {columns}) > 1"
    if tolerated_share:
        text = beyond_share(text, table, tolerated_share)
    parents = [each.parent for each in wanted if isinstance(each, rules.Reference)]
    others = [each.other for each in wanted if isinstance(each, rules.Reconciles)]
    return Query(text, "duckdb", (dataset, *parents, *others))


def sliced(where: str | None) -> str:
    """The guarded table, or the rows of it that meet a DuckDB condition."""
    return f"(select * from {relation(0)} where {where})" if where else relation(0)


def beyond_share(failing: str, table: str, share: float) -> str:
    """The failing rows, but only if they are more than a share of the table."""
    bad, total = (f"(select count(*) from {rows} as counted)" for rows in (f"({failing})", table))
    return f"select * from ({failing}) as bad where {bad} > {total} * {share:.12f}"


def outside(value: str, bounds: Bounds) -> str:
    """A condition that holds where the value lies outside the bounds."""
    sides = []
    if bounds.low is not None:
        sides.append(f"{value} {'<=' if bounds.strict_low else '<'} {bounds.low}")
    if bounds.high is not None:
        sides.append(f"{value} {'>=' if bounds.strict_high else '>'} {bounds.high}")
    return " or ".join(sides) or "false"


def _any_violation(wanted: tuple[Rule, ...], table: str) -> str:
    if len(wanted) == 1:
        return _violations(wanted[0], table)
    conditions = [f"({bad_row(rule)})" for rule in wanted if isinstance(rule, _RowLevel)]
    if len(conditions) == len(wanted):
        return f"select * from {table} where {' or '.join(conditions) or 'false'}"
    return " union all ".join(f"select 1 as broken from ({_violations(r, table)}) as found" for r in wanted)


def _violations(rule: Rule, table: str) -> str:
    match rule:
        case rules.Unique(columns, nulls_equal):
            key = ", ".join(map(identifier, columns))
            present = "true" if nulls_equal else " or ".join(f"{identifier(c)} is not null" for c in columns)
            return f"select * from {table} where {present} qualify count(*) over (partition by {key}) > 1"
        case rules.RowCount(bounds):
            return _aggregate("count(*)", table, outside("observed", bounds))
        case rules.Statistic(aggregate, bounds):
            return _aggregate(aggregate, table, outside("observed", bounds))
        case rules.Recency(column, seconds):
            stale = f"observed is null or observed < current_timestamp - interval '{seconds} seconds'"
            return _aggregate(f"max({identifier(column or LAST_MODIFIED)})", table, stale)
        case rules.Reconciles():
            return _aggregate("count(*)", table, f"observed <> (select count(*) from {relation(1)})")
        case rules.HasColumns(columns):
            wanted = ", ".join(f"({literal(column)})" for column in columns)
            found = f"select lower(column_name) from (describe select * from {table})"
            return f"select name from (values {wanted}) as wanted(name) where name not in ({found})"
        case rules.HasType(column, types):
            allowed = ", ".join(f"typeof(cast(null as {name}))" for name in types)
            return _aggregate(
                f"typeof(any_value({identifier(column)}))", table, f"observed not in ({allowed})"
            )
        case _:
            return f"select * from {table} where {bad_row(rule)}"


def bad_row(rule: _RowLevel) -> str:
    """A condition that holds for a row which breaks the rule. The table is called `checked`."""
    match rule:
        case rules.NotNull(column):
            return f"{identifier(column)} is null"
        case rules.AcceptedValues(column, values, negated):
            if not values:
                return "false" if negated else f"{identifier(column)} is not null"
            return f"{identifier(column)} {'in' if negated else 'not in'} ({', '.join(map(literal, values))})"
        case rules.Reference(columns, _, parent_columns):
            pairs = zip(map(identifier, columns), map(identifier, parent_columns), strict=True)
            same = " and ".join(f"parent.{theirs} = checked.{ours}" for ours, theirs in pairs)
            present = " and ".join(f"checked.{identifier(column)} is not null" for column in columns)
            return f"{present} and not exists (select 1 from {relation(1)} as parent where {same})"
        case rules.Range(column, bounds):
            return outside(identifier(column), bounds)
        case rules.Length(column, bounds):
            return outside(f"length({identifier(column)})", bounds)
        case rules.Pattern(column, regex, negated):
            found = f"regexp_matches(cast({identifier(column)} as text), {literal(regex)})"
            return found if negated else f"not {found}"
        case rules.RowRule(condition):
            return f"not ({condition})"
        case _:
            assert_never(rule)


def _aggregate(aggregate: str, table: str, condition: str) -> str:
    return f"select observed from (select {aggregate} as observed from {table}) as totals where {condition}"
