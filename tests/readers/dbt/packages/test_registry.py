from pathlib import Path

import duckdb
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from dq_location.model.query import RELATION
from dq_location.model.rule import (
    AcceptedValues,
    Bounds,
    HasType,
    NotNull,
    Pattern,
    Range,
    Recency,
    Reference,
    RowCount,
    RowRule,
    Unique,
)
from dq_location.readers.dbt.packages.registry import PACKAGES, describe, positions
from dq_location.readers.dbt.test_call import Ref, TestCall
from dq_location.sql.rules import failing_rows

HERE = Path(__file__).parent
TABLES = ("clean", "close", "dirty", "gaps", "nulls", "empty")
OBSERVED = [
    pytest.param(*release.split(), *case, id=f"{release}-{case[0]}-{number}")
    for release, cases in yaml.safe_load((HERE / "observed.yml").read_text()).items()
    for number, case in enumerate(cases)
]


@pytest.fixture(scope="module")
def database():
    with duckdb.connect() as connection:
        connection.execute((HERE / "tables.sql").read_text())
        yield connection


def known(test, arguments, *, table="orders", dialect="duckdb", version=None):
    package, _, name = test.rpartition(".")
    arguments = {
        key: Ref(value[4:-1]) if str(value).startswith("ref(") else value for key, value in arguments.items()
    }
    where = arguments.pop("where", None)
    return describe(TestCall(package or None, name, arguments, table, where, dialect, version))


def failures(database, query, fail_calc=None):
    text = RELATION.sub(lambda match: f'"{query.datasets[int(match[1])]}"', query.text)
    [count] = database.execute(f"select {fail_calc or 'count(*)'} from ({text})").fetchone()
    return "error" if count is None else count


@pytest.mark.parametrize(("package", "version", "name", "arguments", "observed"), OBSERVED)
def test_counts_as_the_real_macro_did(database, package, version, name, arguments, observed):
    tests = [known(f"{package}.{name}", arguments, table=table, version=version) for table in TABLES]
    assert [failures(database, test.query, test.fail_calc) for test in tests] == observed


@pytest.mark.parametrize(("package", "version", "name", "arguments", "observed"), OBSERVED)
def test_rules_hold_where_the_macro_passes_on_complete_rows(
    database, package, version, name, arguments, observed
):
    test = known(f"{package}.{name}", arguments, table="clean", version=version)
    where = " and ".join(filter(None, (test.where, arguments.get("where"))))
    broken = [rule for rule in test.rules if failures(database, failing_rows(rule, "clean", where=where))]
    # Reconciles leaves the comparison to the test's own SQL.
    assert observed[0] or not [rule for rule in broken if not hasattr(rule, "other")]


def test_every_known_test_was_compared():
    compared = {(case.values[0], case.values[2]) for case in OBSERVED}
    assert compared == {(package, name) for package, tests in PACKAGES.items() for name in tests}


@pytest.mark.parametrize(
    ("test", "arguments", "rules"),
    [
        (
            "unique_combination_of_columns",
            {"combination_of_columns": ["A", '"b"']},
            [Unique(("a", "b"), True)],
        ),
        ("unique_combination_of_columns", {"combination_of_columns": ["a", "lower(b)"]}, []),
        ("accepted_range", {"column_name": "n", "min_value": 0}, [Range("n", Bounds("0"))]),
        (
            "expression_is_true",
            {"expression": "iff(a, b, 0) > 1"},
            [RowRule("CASE WHEN a THEN b ELSE 0 END > 1")],
        ),
        ("recency", {"field": "At", "datepart": "hour", "interval": "2"}, [Recency("at", 7200)]),
        (
            "relationships_where",
            {"column_name": "a", "to": "ref(users)", "field": "id"},
            [Reference(("a",), "users", ("id",))],
        ),
        ("dbt_constraints.primary_key", {"column_name": "id"}, [Unique(("id",), True), NotNull("id")]),
        (
            "expect_column_values_to_be_in_set",
            {"column_name": "s", "value_set": ["'a'"], "quote_values": False},
            [AcceptedValues("s", ("a",)), NotNull("s")],
        ),
        (
            "expect_column_values_to_match_regex",
            {"column_name": "s", "regex": r"^\\d$"},
            [Pattern("s", r"^\d$")],
        ),
        (
            "expect_column_values_to_match_regex",
            {"column_name": "s", "regex": r"^\d$", "is_raw": True, "flags": "i"},
            [Pattern("s", r"(?i)^\d$")],
        ),
        (
            "expect_table_row_count_to_be_between",
            {"min_value": 1, "max_value": 9, "group_by": ["g"]},
            [RowCount(Bounds("1"))],
        ),
        (
            "expect_column_values_to_be_in_type_list",
            {"column_name": "N", "column_type_list": ["NUMBER", "FLOAT"]},
            [HasType("n", ("DECIMAL(38, 0)", "DOUBLE"))],
        ),
    ],
)
def test_promises_are_read_from_snowflake_arguments(test, arguments, rules):
    assert list(known(test, arguments, dialect="snowflake").rules) == rules


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("column_values_to_be_increasing", "column_name sort_column strictly row_condition group_by step"),
        ("column_values_to_match_regex", "column_name regex row_condition is_raw flags"),
        ("column_max_to_be_between", "column_name min_value max_value group_by row_condition strictly"),
        ("column_value_lengths_to_equal", "column_name value row_condition"),
        (
            "table_row_count_to_equal_other_table_times_factor",
            "compare_model factor group_by compare_group_by row_condition compare_row_condition",
        ),
    ],
)
def test_parameters_are_in_the_real_macro_s_order(name, parameters):
    assert positions("dbt_expectations", f"expect_{name}") == ["model", *parameters.split()]


def test_leniencies_are_reported():
    assert known("not_null_proportion", {"column_name": "a", "at_least": 0.95}).tolerated_share == 0.05
    assert known("expect_column_values_to_be_unique", {"column_name": "a", "row_condition": "b"}).where == "b"


@pytest.mark.parametrize(
    "test",
    ["elementary.volume_anomalies", "dbt_expectations.expect_column_values_to_be_within_n_moving_stdevs"],
)
def test_monitors_are_advisory_and_have_no_query(test):
    monitor = known(test, {})
    assert (monitor.advisory, monitor.query) == (True, None)
    assert "history" in monitor.unreadable


@pytest.mark.parametrize("test", ["is_even", "ours.recency", "dbt_utils.is_even", "re_data.assert_true"])
def test_other_tests_are_not_known(test):
    assert known(test, {}) is None


@pytest.mark.parametrize(
    ("test", "arguments", "reason"),
    [
        ("recency", {"field": "t", "datepart": "day"}, "needs the argument `interval`"),
        ("at_least_one", {"column_name": "a", "group_by": ["g"]}, "take the argument `group_by`"),
        ("equal_rowcount", {"compare_model": "raw.orders"}, "is not a ref()"),
        ("expression_is_true", {"expression": "a > dq_gap"}, "could not be expanded"),
        ("expression_is_true", {"expression": "a > (("}, "does not parse"),
        ("expect_column_values_to_be_between", {"column_name": "a"}, "needs a min_value or a max_value"),
    ],
)
def test_what_cannot_be_followed_has_a_reason_and_no_query(test, arguments, reason):
    unreadable = known(test, arguments)
    assert unreadable.query is None
    assert reason in unreadable.unreadable


def test_a_slice_that_does_not_parse_keeps_the_rules():
    test = known("unique_combination_of_columns", {"combination_of_columns": ["a"], "where": "a > (("})
    assert (test.query, test.rules) == (None, (Unique(("a",), True),))


ODD = st.sampled_from([None, "", 0, -1, 1e99, True, "a", "it's", "\\", "a, b", "((", "²", Ref("x"), {"a": 1}])


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(OBSERVED), st.data())
def test_odd_arguments_give_a_query_or_a_reason(case, data):
    package, _, name, arguments, _ = case.values
    odd = {data.draw(st.sampled_from(sorted(arguments))): data.draw(ODD | st.lists(ODD, max_size=2))}
    test = known(f"{package}.{name}", arguments | odd)
    assert bool(test.query) != bool(test.unreadable)
