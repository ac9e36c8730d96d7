"""The tests of dbt_expectations that judge aggregates, named as their macros without `expect_`."""

from functools import partial

from dq_location.model.rule import Bounds, Recency, Reconciles, RowCount
from dq_location.model.values import replace
from dq_location.readers.dbt.packages.arguments import (
    MODEL,
    NOW,
    OTHER,
    Arguments,
    column_of,
    dataset_of,
    duration,
    number,
    required,
    unit_of,
)
from dq_location.readers.dbt.packages.known_test import Check, Package
from dq_location.readers.dbt.packages.shapes import every_row, limits, side_by_side, statistic, totals
from dq_location.sql.rules import outside
from dq_location.sql.text import literal

PACKAGE = Package("expect_")

_AGGREGATES = {
    "max": "max({0})",
    "min": "min({0})",
    "sum": "sum({0})",
    "mean": "avg({0})",
    "median": "quantile_cont({0}, 0.5)",
    "stdev": "stddev({0})",
    "unique_value_count": "count(distinct {0})",
    "proportion_of_unique_values": "coalesce(count(distinct {0}) / nullif(count({0}), 0), 1)",
}


def _aggregate_between(
    aggregate: str,
    given: Arguments,
    column_name: object,
    min_value: object = None,
    max_value: object = None,
    group_by: object = None,
    strictly: object = False,
) -> Check:
    bounds = limits(given, min_value, max_value, strictly)
    return statistic(given, aggregate.format(given.column(column_name)), bounds, group_by)


@PACKAGE.test
def column_quantile_values_to_be_between(
    given: Arguments,
    column_name: object,
    quantile: object,
    min_value: object = None,
    max_value: object = None,
    group_by: object = None,
    strictly: object = False,
) -> Check:
    aggregate = f"quantile_cont({{0}}, {number(quantile)})"
    return _aggregate_between(aggregate, given, column_name, min_value, max_value, group_by, strictly)


def _distinct_count(
    operator: str, given: Arguments, column_name: object, value: object, group_by: object = None
) -> Check:
    low, high = (None if operator == "<" else value), (None if operator == ">" else value)
    count = _AGGREGATES["unique_value_count"]
    return _aggregate_between(count, given, column_name, low, high, group_by, operator != "=")


@PACKAGE.test
def table_row_count_to_be_between(
    given: Arguments,
    min_value: object = None,
    max_value: object = None,
    group_by: object = None,
    strictly: object = False,
) -> Check:
    bounds = limits(given, min_value, max_value, strictly)
    # Of limits on each group, only the lower one says anything about the table.
    promised = Bounds(bounds.low, strict_low=bounds.strict_low) if group_by else bounds
    rules = () if group_by and bounds.low is None else (RowCount(promised),)
    return replace(statistic(given, "count(*)", bounds, group_by), rules=rules)


@PACKAGE.test
def table_row_count_to_equal(given: Arguments, value: object, group_by: object = None) -> Check:
    return table_row_count_to_be_between(given, value, value, group_by)


@PACKAGE.test
def multicolumn_sum_to_equal(
    given: Arguments, column_list: object, sum_total: object, group_by: object = None
) -> Check:
    total = sum_total if isinstance(sum_total, int | float) else f"sum({given.sql(sum_total)})"
    sums = " + ".join(f"sum({column})" for column in given.columns(required(column_list)))
    return statistic(given, f"{sums} - {total}", Bounds("0", "0"), group_by)


@PACKAGE.test
def column_values_to_have_consistent_casing(
    given: Arguments, column_name: object, display_inconsistent_columns: object = False
) -> Check:
    """Without the flag the macro counts a NULL on one side only, so any NULL fails."""
    values = f"(select distinct {given.column(column_name)} as spelling from {MODEL}) as spellings"
    if display_inconsistent_columns:
        return Check(f"select lower(spelling) from {values} group by 1 having count(spelling) > 1")
    return Check(f"select count(*) from {values} having count(*) <> count(distinct lower(spelling))")


@PACKAGE.test
def column_most_common_value_to_be_in_set(
    given: Arguments,
    column_name: object,
    value_set: object,
    top_n: object,
    quote_values: object = True,
    data_type: object = "decimal",
) -> Check:
    """Only the value ranked exactly `top_n` is looked at."""
    column = given.column(column_name) if quote_values else given.sql(f"cast({column_name} as {data_type})")
    ranked = (
        f"select {column} as candidate from {MODEL} group by 1 "
        f"qualify row_number() over (order by count(*) desc, candidate) = {int(number(top_n))}"
    )
    allowed = ", ".join(given.values(value_set, quote_values))
    return Check(f"select * from ({ranked}) as ranked where candidate not in ({allowed})")


@PACKAGE.test
def column_values_to_be_within_n_stdevs(
    given: Arguments, column_name: object, group_by: object = None, sigma_threshold: object = 3
) -> Check:
    """It compares the sums of groups, so without `group_by` there is one sum and nothing can stand out."""
    sums = f"select sum({given.column(column_name)}) as total from {MODEL}{given.grouping(group_by)}"
    sigma = "abs(total - avg(total) over ()) / nullif(stddev(total) over (), 0)"
    return Check(f"select * from ({sums}) as sums qualify {sigma} > {number(sigma_threshold)}", advisory=True)


@PACKAGE.test
def row_values_to_have_recent_data(
    given: Arguments, column_name: object, datepart: object, interval: object
) -> Check:
    return grouped_row_values_to_have_recent_data(given, None, column_name, datepart, interval)


@PACKAGE.test
def grouped_row_values_to_have_recent_data(
    given: Arguments, group_by: object, timestamp_column: object, datepart: object, interval: object
) -> Check:
    """Times in the future are left out. A group with no past time, or a NULL in its key, is not judged."""
    age, seconds = duration(interval, datepart)
    time = f"cast({given.column(timestamp_column)} as timestamp)"
    keyed = "".join(f" and {key} is not null" for key in given.columns(group_by))
    sql = (
        f"select max({time}) as observed from {MODEL} where {time} <= {NOW}{keyed}{given.grouping(group_by)} "
        f"having observed is null or observed < {NOW} - {age}"
    )
    name = column_of(timestamp_column)
    return Check(sql, (Recency(name, seconds),) if name else ())


@PACKAGE.test
def row_values_to_have_data_for_every_n_datepart(
    given: Arguments,
    date_col: object,
    date_part: object = "day",
    interval: object = None,
    exclusion_condition: object = None,
    test_start_date: object = None,
    test_end_date: object = None,
) -> Check:
    """Returns each period with no row, from the start date up to but not including the end date."""
    unit, width = unit_of(date_part), int(number(interval or 1))
    time = f"cast({given.column(date_col)} as timestamp)"
    start, end = (
        f"cast({literal(given.string(date))} as timestamp)"
        if date
        else f"(select date_trunc('day', {edge}({time})) from {MODEL})"
        for date, edge in ((test_start_date, "min"), (test_end_date, "max"))
    )
    periods = (
        f"select {start} + step * interval '1 {unit}' as date_{unit} "
        f"from (select unnest(range(0, date_diff('{unit}', {start}, {end}), {width})) as step) as steps"
    )
    offset = f"date_diff('{unit}', {start}, {time}) % {width}"
    seen = f"select date_trunc('{unit}', {time}) - ({offset}) * interval '1 {unit}' from {MODEL}"
    kept = f" and {given.sql(exclusion_condition)}" if exclusion_condition else ""
    gaps = f"select * from ({periods}) as periods where (date_{unit} in ({seen})) is not true{kept}"
    # With no date to start or end on, the macro raises an error; so does a NULL count.
    undated = f"select null where {start} is null or {end} is null"
    count = f"case when count(date_{unit}) = count(*) then count(*) end"
    return Check(f"{gaps} union all {undated}", fail_calc=count)


def expression_is_true(
    given: Arguments, expression: object, test_condition: object = "= true", group_by_columns: object = None
) -> Check:
    if test_condition == "= true" and not group_by_columns and not given.aggregates(expression):
        return every_row(given.sql(expression))
    judged = f"select {given.sql(expression)} as outcome from {MODEL}{given.grouping(group_by_columns)}"
    return Check(f"select * from ({judged}) as judged where not ({given.sql(f'outcome {test_condition}')})")


def expression_between(
    given: Arguments,
    expression: object,
    min_value: object = None,
    max_value: object = None,
    group_by_columns: object = None,
    strictly: object = False,
) -> Check:
    bounds = limits(given, min_value, max_value, strictly)
    if group_by_columns or given.aggregates(expression):
        return statistic(given, given.sql(expression), bounds, group_by_columns)
    return every_row(f"not ({outside(given.sql(expression), bounds)})")


def equal_expression(
    given: Arguments,
    expression: object,
    compare_model: object = None,
    compare_expression: object = None,
    group_by: object = None,
    compare_group_by: object = None,
    compare_row_condition: object = None,
    tolerance: object = 0,
    tolerance_percent: object = None,
) -> Check:
    """A missing group counts as zero, and `tolerance_percent` passes wherever the model's total is zero."""
    other = dataset_of(compare_model) if compare_model else given.call.dataset
    slices = [compare_row_condition or given.call.arguments.get("row_condition")]
    if not compare_model:
        slices.append(given.call.where)
    condition = " and ".join(f"({given.sql(text)})" for text in slices if text) or "true"
    ours = totals(given, given.sql(expression), group_by, MODEL)
    compared = given.sql(compare_expression or expression)
    theirs = totals(given, compared, compare_group_by or group_by, f"{OTHER} where {condition}")
    gap = "abs(coalesce(ours.total, 0) - coalesce(theirs.total, 0))"
    too_far = (
        f"{gap} / nullif(ours.total, 0) > {number(tolerance_percent)}"
        if tolerance_percent
        else f"{gap} > {number(tolerance)}"
    )
    sql = f"select ours.total from {side_by_side(ours, theirs, group_by)} where {too_far}"
    return Check(sql, () if other == given.call.dataset else (Reconciles(other),), other)


@PACKAGE.test
def table_row_count_to_equal_other_table(
    given: Arguments,
    compare_model: object,
    group_by: object = None,
    compare_group_by: object = None,
    factor: object = 1,
    compare_row_condition: object = None,
) -> Check:
    scaled = f"count(*) * {factor}"
    return equal_expression(
        given, "count(*)", compare_model, scaled, group_by, compare_group_by, compare_row_condition
    )


@PACKAGE.test
def table_row_count_to_equal_other_table_times_factor(
    given: Arguments,
    compare_model: object,
    factor: object = 1,
    group_by: object = None,
    compare_group_by: object = None,
    compare_row_condition: object = None,
) -> Check:
    return table_row_count_to_equal_other_table(
        given, compare_model, group_by, compare_group_by, factor, compare_row_condition
    )


@PACKAGE.test
def column_distinct_count_to_equal_other_table(
    given: Arguments,
    compare_model: object,
    column_name: object,
    compare_column_name: object = None,
    compare_row_condition: object = None,
) -> Check:
    ours, theirs = (f"count(distinct {name})" for name in (column_name, compare_column_name or column_name))
    return equal_expression(given, ours, compare_model, theirs, compare_row_condition=compare_row_condition)


PACKAGE.tests |= {
    **{
        f"expect_column_{name}_to_be_between": partial(_aggregate_between, sql)
        for name, sql in _AGGREGATES.items()
    },
    "expect_column_distinct_count_to_be_greater_than": partial(_distinct_count, ">"),
    "expect_column_distinct_count_to_be_less_than": partial(_distinct_count, "<"),
    "expect_column_distinct_count_to_equal": partial(_distinct_count, "="),
    "expect_table_aggregation_to_equal_other_table": equal_expression,
    "equal_expression": equal_expression,
    "expression_between": expression_between,
    "expression_is_true": expression_is_true,
}
