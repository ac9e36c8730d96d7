"""The tests of dbt_expectations that judge each row or value, named as their macros without `expect_`."""

import re
from functools import partial

from dq_location.model.rule import Length, NotNull, Pattern, Unique
from dq_location.model.values import replace
from dq_location.readers.dbt.packages.arguments import MODEL, Arguments, column_of, listed, required
from dq_location.readers.dbt.packages.known_test import Check, Package
from dq_location.readers.dbt.packages.shapes import (
    every_row,
    in_range,
    limits,
    not_null,
    repeats,
    rows_where,
    value_rules,
)
from dq_location.sql.dialects.text import word_edges
from dq_location.sql.parse import Untranslatable
from dq_location.sql.rules import outside
from dq_location.sql.text import literal

PACKAGE = Package("expect_")
_ALL_MISSING = "all_values_are_missing"


@PACKAGE.test
def column_values_to_be_null(given: Arguments, column_name: object) -> Check:
    return every_row(f"{given.column(column_name)} is null")


@PACKAGE.test
def column_values_to_be_unique(given: Arguments, column_name: object) -> Check:
    return compound_columns_to_be_unique(given, [column_name])


@PACKAGE.test
def compound_columns_to_be_unique(
    given: Arguments, column_list: object, quote_columns: object = False, ignore_row_if: object = _ALL_MISSING
) -> Check:
    key, names = given.key(column_list, quote_columns)
    return Check(repeats(key, _not_ignored(key, ignore_row_if)), (Unique(names),) if names else ())


@PACKAGE.test
def select_column_values_to_be_unique_within_record(
    given: Arguments, column_list: object, quote_columns: object = False, ignore_row_if: object = _ALL_MISSING
) -> Check:
    columns = given.key(column_list, quote_columns)[0]
    cells = ", ".join(f"cast({column} as text)" for column in columns)
    return rows_where(f"{_not_ignored(columns, ignore_row_if)} and list_unique([{cells}]) < {len(columns)}")


def _not_ignored(columns: list[str], ignore_row_if: object) -> str:
    if ignore_row_if not in (_ALL_MISSING, "any_value_is_missing"):
        raise Untranslatable(f"`{ignore_row_if}` is not a value that ignore_row_if takes")
    joiner = " or " if ignore_row_if == _ALL_MISSING else " and "
    return f"({joiner.join(f'{column} is not null' for column in columns)})"


@PACKAGE.test
def column_values_to_be_between(
    given: Arguments,
    column_name: object,
    min_value: object = None,
    max_value: object = None,
    strictly: object = False,
) -> Check:
    return in_range(given, column_name, limits(given, min_value, max_value, strictly))


@PACKAGE.test
def column_value_lengths_to_be_between(
    given: Arguments,
    column_name: object,
    min_value: object = None,
    max_value: object = None,
    strictly: object = False,
) -> Check:
    name, bounds = column_of(column_name), limits(given, min_value, max_value, strictly)
    length = f"length(cast({given.column(column_name)} as text))"
    return rows_where(outside(length, bounds), Length(name, bounds) if name else None)


@PACKAGE.test
def column_value_lengths_to_equal(given: Arguments, column_name: object, value: object) -> Check:
    return column_value_lengths_to_be_between(given, column_name, value, value)


@PACKAGE.test
def column_values_to_be_in_set(
    given: Arguments, column_name: object, value_set: object, quote_values: object = True
) -> Check:
    """Unlike `accepted_values`, it counts rows and a NULL fails."""
    member = f"{given.column(column_name)} in ({', '.join(given.values(value_set, quote_values))})"
    name = column_of(column_name)
    rules = (*value_rules(given, column_name, value_set, quote_values), NotNull(name)) if name else ()
    return Check(f"select * from {MODEL} where ({member}) is not true", rules)


@PACKAGE.test
def column_values_to_not_be_in_set(
    given: Arguments, column_name: object, value_set: object, quote_values: object = True
) -> Check:
    check = rows_where(f"{given.column(column_name)} in ({', '.join(given.values(value_set, quote_values))})")
    return replace(check, rules=value_rules(given, column_name, value_set, quote_values, negated=True))


@PACKAGE.test
def column_distinct_values_to_be_in_set(
    given: Arguments, column_name: object, value_set: object, quote_values: object = True
) -> Check:
    rows = column_values_to_be_in_set(given, column_name, value_set, quote_values)
    return replace(rows, sql=f"select distinct {given.column(column_name)} from ({rows.sql}) as bad_rows")


@PACKAGE.test
def column_distinct_values_to_contain_set(
    given: Arguments, column_name: object, value_set: object, quote_values: object = True
) -> Check:
    column = given.column(column_name)
    absent = (
        f"select 1 as absent where not exists (select 1 from {MODEL} where {column} = {value})"
        for value in dict.fromkeys(given.values(value_set, quote_values))
    )
    return Check(" union all ".join(absent))


@PACKAGE.test
def column_distinct_values_to_equal_set(
    given: Arguments, column_name: object, value_set: object, quote_values: object = True
) -> Check:
    extra = column_distinct_values_to_be_in_set(given, column_name, value_set, quote_values)
    absent = column_distinct_values_to_contain_set(given, column_name, value_set, quote_values)
    return replace(extra, sql=f"{absent.sql} union all select 1 from ({extra.sql}) as extra")


@PACKAGE.test
def column_pair_values_A_to_be_greater_than_B(
    given: Arguments, column_A: object, column_B: object, or_equal: object = False
) -> Check:
    return every_row(given.sql(f"{column_A} {'>=' if or_equal else '>'} {column_B}"))


@PACKAGE.test
def column_pair_values_to_be_equal(given: Arguments, column_A: object, column_B: object) -> Check:
    return every_row(given.sql(f"{column_A} = {column_B}"))


@PACKAGE.test
def column_pair_values_to_be_in_set(
    given: Arguments, column_A: object, column_B: object, value_pairs_set: object
) -> Check:
    pairs = [listed(pair) for pair in required(value_pairs_set)]
    if any(len(pair) != 2 for pair in pairs):
        raise Untranslatable("value_pairs_set holds something other than pairs")
    return every_row(given.sql(" or ".join(f"({column_A} = {a} and {column_B} = {b})" for a, b in pairs)))


def _monotonic(
    rising: bool,
    given: Arguments,
    column_name: object,
    sort_column: object = None,
    strictly: object = True,
    group_by: object = None,
    step: object = None,
) -> Check:
    column = given.column(column_name)
    previous = f"lag({column}) {given.window(group_by, given.column(sort_column or column_name))}"
    high, low = (column, previous) if rising else (previous, column)
    wrong_step = f" or {high} - {low} <> {given.sql(step)}" if step else ""
    return Check(f"select * from {MODEL} qualify {high} {'<=' if strictly else '<'} {low}{wrong_step}")


def _regex_list(
    negated: bool,
    given: Arguments,
    column_name: object,
    regex_list: object,
    match_on: object = "any",
    is_raw: object = False,
    flags: object = "",
) -> Check:
    raw = is_raw and given.call.dialect in ("snowflake", "bigquery")
    modes = "".join(mode for mode in "ims" if mode in str(flags))
    prefix = f"(?{modes})" if modes else ""
    regexes = [prefix + (str(regex) if raw else given.string(regex)) for regex in required(regex_list)]
    if given.call.dialect != "postgres":
        return _matching(given, column_name, regexes, negated, match_on)
    check = _matching(given, column_name, list(map(word_edges, regexes)), negated, match_on)
    if negated or given.before(0, 8, 4):
        return check
    # The package counts the matches there, and takes NULL for none.
    absent = not_null(given, column_name)
    return replace(
        check, sql=f"{check.sql} or {given.column(column_name)} is null", rules=check.rules + absent.rules
    )


def _regex(
    negated: bool,
    given: Arguments,
    column_name: object,
    regex: object,
    is_raw: object = False,
    flags: object = "",
) -> Check:
    return _regex_list(negated, given, column_name, [regex], "any", is_raw, flags)


def _like_list(
    negated: bool, given: Arguments, column_name: object, like_pattern_list: object, match_on: object = "any"
) -> Check:
    escaped = (re.escape(given.string(pattern)) for pattern in required(like_pattern_list))
    regexes = [f"^{pattern.replace('%', '.*').replace('_', '.')}$" for pattern in escaped]
    return _matching(given, column_name, regexes, negated, match_on, options=", 's'")


def _like(negated: bool, given: Arguments, column_name: object, like_pattern: object) -> Check:
    return _like_list(negated, given, column_name, [like_pattern])


def _matching(
    given: Arguments, column: object, regexes: list[str], negated: bool, match_on: object, options: str = ""
) -> Check:
    """With "any", one clause is enough, so a negated list fails only a value that matches every pattern."""
    call = f"{'not ' if negated else ''}regexp_matches(cast({given.column(column)} as text)"
    clauses = [f"{call}, {literal(regex)}{options})" for regex in regexes]
    check = every_row((" and " if match_on == "all" else " or ").join(clauses))
    name = column_of(column)
    if name and (match_on == "all" or len(regexes) == 1):
        return replace(check, rules=tuple(Pattern(name, regex, negated) for regex in regexes))
    if name and not negated:
        return replace(check, rules=(Pattern(name, "|".join(f"(?:{regex})" for regex in regexes)),))
    return check


PACKAGE.tests |= {
    "expect_column_values_to_not_be_null": not_null,
    "expect_column_values_to_be_increasing": partial(_monotonic, True),
    "expect_column_values_to_be_decreasing": partial(_monotonic, False),
    "expect_column_values_to_match_regex": partial(_regex, False),
    "expect_column_values_to_not_match_regex": partial(_regex, True),
    "expect_column_values_to_match_regex_list": partial(_regex_list, False),
    "expect_column_values_to_not_match_regex_list": partial(_regex_list, True),
    "expect_column_values_to_match_like_pattern": partial(_like, False),
    "expect_column_values_to_not_match_like_pattern": partial(_like, True),
    "expect_column_values_to_match_like_pattern_list": partial(_like_list, False),
    "expect_column_values_to_not_match_like_pattern_list": partial(_like_list, True),
}
