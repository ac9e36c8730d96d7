"""The generic tests of dbt_utils. Each function has its macro's name, parameters and defaults."""

from dq_location.model.rule import Bounds, NotNull, Recency, Reconciles, Reference, Statistic, Unique
from dq_location.model.values import replace
from dq_location.readers.dbt.packages.arguments import (
    MODEL,
    NOW,
    OTHER,
    Arguments,
    column_of,
    columns_of,
    dataset_of,
    duration,
    listed,
    number,
)
from dq_location.readers.dbt.packages.known_test import Check, Package
from dq_location.readers.dbt.packages.shapes import (
    every_row,
    in_range,
    not_null,
    repeats,
    rows_where,
    side_by_side,
    statistic,
    totals,
    value_rules,
)
from dq_location.sql.parse import Untranslatable
from dq_location.sql.text import literal

PACKAGE = Package()


@PACKAGE.test
def accepted_range(
    given: Arguments,
    column_name: object,
    min_value: object = None,
    max_value: object = None,
    inclusive: object = True,
) -> Check:
    return in_range(given, column_name, given.bounds(min_value, max_value, not inclusive))


@PACKAGE.test
def at_least_one(given: Arguments, column_name: object, group_by_columns: object = None) -> Check:
    count, bounds = f"count({given.column(column_name)})", Bounds("1")
    check = replace(statistic(given, count, bounds, group_by_columns), rules=(Statistic(count, bounds),))
    if group_by_columns and given.before(1, 3, 0) and not given.before(1, 1, 1):
        # These versions keep one row that has a value before they group, so no group can lack one.
        pruned = f"(select * from {MODEL} where {given.column(column_name)} is not null limit 1)"
        return Check(f"select 1 from {pruned}{given.grouping(group_by_columns)} having count(*) = 0")
    return check


@PACKAGE.test
def cardinality_equality(given: Arguments, column_name: object, to: object, field: object) -> Check:
    ours = f"select {given.column(column_name)}, count(*) from {MODEL} group by 1"
    theirs = f"select {given.column(field)}, count(*) from {OTHER} group by 1"
    sql = f"({ours} except {theirs}) union all ({theirs} except {ours})"
    return Check(f"select * from ({sql}) as differences", (Reconciles(dataset_of(to)),), dataset_of(to))


@PACKAGE.test
def equal_rowcount(given: Arguments, compare_model: object, group_by_columns: object = None) -> Check:
    sql = f"select abs(ours.total - theirs.total) as diff_count from {_counts(given, group_by_columns)}"
    other = dataset_of(compare_model)
    return Check(sql, (Reconciles(other),), other, "sum(coalesce(diff_count, 0))")


@PACKAGE.test
def fewer_rows_than(given: Arguments, compare_model: object, group_by_columns: object = None) -> Check:
    excess = "case when ours.total >= theirs.total then greatest(ours.total - theirs.total, 1) else 0 end"
    sql = f"select {excess} as row_count_delta from {_counts(given, group_by_columns)}"
    return Check(sql, (), dataset_of(compare_model), "sum(coalesce(row_count_delta, 0))")


def _counts(given: Arguments, groups: object) -> str:
    """From 1.0.0 both sides are grouped, so an empty side has no count to differ from."""
    filled = "" if groups or given.before(1, 0, 0) else " having count(*) > 0"
    ours, theirs = (totals(given, "count(*)", groups, table) + filled for table in (MODEL, OTHER))
    return side_by_side(ours, theirs, groups)


@PACKAGE.test
def equality(
    given: Arguments,
    compare_model: object,
    compare_columns: object = None,
    exclude_columns: object = None,
    precision: object = None,
) -> Check:
    columns = ", ".join(given.columns(compare_columns)) or "*"
    if exclude_columns:
        excluded = ", ".join(literal(str(name).lower()) for name in listed(exclude_columns))
        columns = f"columns(lambda name: lower(name) not in ({excluded}))"
    ours, theirs = (f"select {columns} from {table}" for table in (MODEL, OTHER))
    if precision:
        rounded = f"round(try_cast(columns(*) as decimal(28, 6)), {int(number(precision))})"
        fractional = "regexp_matches(typeof(columns(*)), '^(DECIMAL|DOUBLE|FLOAT)')"
        cells = f"case when {fractional} then cast({rounded} as text) else cast(columns(*) as text) end"
        ours, theirs = (f"select {cells} from ({side}) as compared" for side in (ours, theirs))
    sql = (
        f"select 'a_minus_b' as which_diff from ({ours} except {theirs}) as only_ours union all "
        f"select 'b_minus_a' from ({theirs} except {ours}) as only_theirs"
    )
    # The macro adds the imbalance between the sides to the count.
    fail_calc = "count(*) + coalesce(abs(sum(case when which_diff = 'a_minus_b' then 1 else -1 end)), 0)"
    other = dataset_of(compare_model)
    return Check(sql, (Reconciles(other),), other, fail_calc)


@PACKAGE.test
def expression_is_true(given: Arguments, expression: object, column_name: object = None) -> Check:
    return every_row(given.sql(expression if column_name is None else f"{column_name} {expression}"))


@PACKAGE.test
def mutually_exclusive_ranges(
    given: Arguments,
    lower_bound_column: object,
    upper_bound_column: object,
    partition_by: object = None,
    gaps: object = "allowed",
    zero_length_range_allowed: object = False,
) -> Check:
    before_next = {"not_allowed": "=", "allowed": "<=", "required": "<"}.get(str(gaps))
    if before_next is None:
        raise Untranslatable(f"`{gaps}` is not one of allowed, not_allowed and required")
    low, high = given.column(lower_bound_column), given.column(upper_bound_column)
    # `partition_by` is one string, which may name several columns.
    by = given.sql(f"select {partition_by}").removeprefix("SELECT ") if partition_by else None
    window = f"over ({f'partition by {by} ' if by else ''}order by"
    ranges = (
        f"select {low} as low, {high} as high, lead({low}) {window} {low}, {high}) as next_low, "
        f"row_number() {window} {low} desc, {high} desc) = 1 as is_last from {MODEL}"
    )
    ordered = f"coalesce(low {'<=' if zero_length_range_allowed else '<'} high, false)"
    apart = f"coalesce(high {before_next} next_low, is_last)"
    return Check(f"select * from ({ranges}) as ranges where not ({ordered} and {apart})")


@PACKAGE.test
def not_accepted_values(given: Arguments, column_name: object, values: object, quote: object = True) -> Check:
    column = given.column(column_name)
    sql = (
        f"select distinct {column} from {MODEL} where {column} in ({', '.join(given.values(values, quote))})"
    )
    return Check(sql, value_rules(given, column_name, values, quote, negated=True))


@PACKAGE.test
def not_constant(given: Arguments, column_name: object, group_by_columns: object = None) -> Check:
    count = f"count(distinct {given.column(column_name)})"
    sql = f"select {count} as observed from {MODEL}{given.grouping(group_by_columns)} having {count} = 1"
    return Check(sql, () if group_by_columns else (Statistic(count, Bounds("2")),))


@PACKAGE.test
def not_empty_string(given: Arguments, column_name: object, trim_whitespace: object = True) -> Check:
    column = given.column(column_name)
    return every_row(f"trim({column}) <> ''" if trim_whitespace is True else f"{column} <> ''")


@PACKAGE.test
def not_null_proportion(
    given: Arguments,
    column_name: object,
    at_least: object,
    at_most: object = 1,
    group_by_columns: object = None,
    **ignored: object,
) -> Check:
    share = f"count({given.column(column_name)}) / nullif(count(*), 0)"
    check = statistic(given, share, given.bounds(at_least, at_most), group_by_columns)
    name = column_of(column_name)
    if not name or number(at_most) < 1:
        return check
    tolerated = min(1.0, max(0.0, round(1 - number(at_least), 12)))
    return replace(check, rules=(NotNull(name),), tolerated_share=tolerated)


@PACKAGE.test
def recency(
    given: Arguments,
    field: object,
    datepart: object,
    interval: object,
    ignore_time_component: object = False,
    group_by_columns: object = None,
) -> Check:
    age, seconds = duration(interval, datepart)
    newest, oldest_allowed = f"max({given.column(field)})", f"{NOW} - {age}"
    if ignore_time_component:
        newest, oldest_allowed = f"cast({newest} as date)", f"cast({oldest_allowed} as date)"
    stale = f"{newest} < {oldest_allowed}" + ("" if given.before(1, 4, 0) else f" or {newest} is null")
    sql = f"select {newest} as observed from {MODEL}{given.grouping(group_by_columns)} having {stale}"
    name = column_of(field)
    return Check(sql, (Recency(name, seconds),) if name else ())


@PACKAGE.test
def relationships_where(
    given: Arguments, column_name: object, to: object, field: object, to_condition: object = "1=1"
) -> Check:
    column, key, parent = given.column(column_name), given.column(field), dataset_of(to)
    keys = f"select {key} from {OTHER} where {key} is not null and {given.sql(to_condition)}"
    ours, theirs = columns_of([column_name]), columns_of([field])
    rules = (Reference(ours, parent, theirs),) if ours and theirs else ()
    return Check(rows_where(f"{column} is not null and {column} not in ({keys})").sql, rules, parent)


@PACKAGE.test
def sequential_values(
    given: Arguments,
    column_name: object,
    interval: object = 1,
    datepart: object = None,
    group_by_columns: object = None,
) -> Check:
    column = given.column(column_name)
    value = f"cast({column} as timestamp)" if datepart else column
    step = duration(interval, datepart)[0] if datepart else given.sql(interval)
    previous = f"lag({value}) {given.window(group_by_columns, column)}"
    return Check(f"select * from {MODEL} qualify {value} <> {previous} + {step}")


@PACKAGE.test
def unique_combination_of_columns(
    given: Arguments, combination_of_columns: object, quote_columns: object = False
) -> Check:
    key, names = given.key(combination_of_columns, quote_columns)
    return Check(repeats(key), (Unique(names, nulls_equal=True),) if names else ())


# The next two were removed in 1.0.0; they are the built-in tests under another name.
@PACKAGE.test
def unique_where(given: Arguments, column_name: object) -> Check:
    column, names = given.column(column_name), columns_of([column_name])
    return Check(repeats([column], f"{column} is not null"), (Unique(names),) if names else ())


PACKAGE.tests["not_null_where"] = not_null
