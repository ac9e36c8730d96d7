"""The tests of dbt_expectations that judge a table's columns, named as their macros without `expect_`."""

from dq_location.model.rule import HasColumns, HasType
from dq_location.model.values import replace
from dq_location.readers.dbt.packages.arguments import (
    MODEL,
    OTHER,
    Arguments,
    column_of,
    dataset_of,
    number,
    required,
)
from dq_location.readers.dbt.packages.known_test import Check, Package
from dq_location.readers.dbt.packages.shapes import limits
from dq_location.sql.parse import Untranslatable, duckdb_type
from dq_location.sql.rules import failing_rows, outside
from dq_location.sql.text import literal

PACKAGE = Package("expect_")


def _columns(table: str) -> str:
    described = f"(describe select * from {table})"
    return f"(select lower(column_name) as name, row_number() over () as place from {described}) as found"


def _names(column_list: object) -> tuple[str, ...]:
    return tuple(column_of(name) or str(name).lower() for name in required(column_list))


@PACKAGE.test
def column_values_to_be_in_type_list(
    given: Arguments, column_name: object, column_type_list: object
) -> Check:
    types = (duckdb_type(str(name), given.call.dialect) for name in required(column_type_list))
    rule = HasType(_names([column_name])[0], tuple(dict.fromkeys(filter(None, types))))
    if not rule.types:
        raise Untranslatable("none of the listed types has a DuckDB form")
    return Check(failing_rows(rule, given.call.dataset).text, (rule,))


@PACKAGE.test
def column_values_to_be_of_type(given: Arguments, column_name: object, column_type: object) -> Check:
    return column_values_to_be_in_type_list(given, column_name, [column_type])


@PACKAGE.test
def table_columns_to_contain_set(given: Arguments, column_list: object, transform: object = None) -> Check:
    rule = HasColumns(_names(column_list))
    return Check(failing_rows(rule, given.call.dataset).text, (rule,))


@PACKAGE.test
def column_to_exist(
    given: Arguments, column_name: object, column_index: object = None, transform: object = None
) -> Check:
    check = table_columns_to_contain_set(given, [column_name])
    if not column_index:
        return check
    there = f"name = {literal(_names([column_name])[0])} and place = {max(1, int(number(column_index)))}"
    return replace(check, sql=f"select 1 where not exists (select 1 from {_columns(MODEL)} where {there})")


@PACKAGE.test
def table_columns_to_not_contain_set(
    given: Arguments, column_list: object, transform: object = None
) -> Check:
    forbidden = ", ".join(map(literal, _names(column_list)))
    return Check(f"select name from {_columns(MODEL)} where name in ({forbidden})")


@PACKAGE.test
def table_columns_to_match_set(given: Arguments, column_list: object, transform: object = None) -> Check:
    return _matching(_names(column_list), "name")


@PACKAGE.test
def table_columns_to_match_ordered_list(
    given: Arguments, column_list: object, transform: object = None
) -> Check:
    return _matching(_names(column_list), "name, place")


def _matching(names: tuple[str, ...], on: str) -> Check:
    rows = ", ".join(f"({literal(name)}, {place})" for place, name in enumerate(names, 1))
    joined = f"{_columns(MODEL)} full join (values {rows}) as wanted(name, place) using ({on})"
    sql = f"select name from {joined} where found.name is null or wanted.name is null"
    return Check(sql, (HasColumns(names),))


@PACKAGE.test
def table_column_count_to_be_between(
    given: Arguments, min_value: object = None, max_value: object = None
) -> Check:
    # The macro reads a maximum of zero as no maximum.
    bounds = limits(given, min_value or 0, max_value or None)
    return Check(f"select count(*) from {_columns(MODEL)} having {outside('count(*)', bounds)}")


@PACKAGE.test
def table_column_count_to_equal(given: Arguments, value: object) -> Check:
    return Check(f"select count(*) from {_columns(MODEL)} having count(*) <> {given.sql(value)}")


@PACKAGE.test
def table_column_count_to_equal_other_table(given: Arguments, compare_model: object) -> Check:
    sql = (
        f"select count(*) from {_columns(MODEL)} having count(*) <> (select count(*) from {_columns(OTHER)})"
    )
    return Check(sql, other=dataset_of(compare_model))
