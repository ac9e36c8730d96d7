"""Real Great Expectations and the equivalent SQL must give the same verdict on the same rows."""

import os
import random

import duckdb
import pytest

from dq_location.model.query import relation
from dq_location.model.span import Span
from dq_location.readers.gx.checks import check_of
from dq_location.readers.gx.meanings import _MEANINGS
from dq_location.readers.gx.suite import Expectation

os.environ["GX_ANALYTICS_ENABLED"] = "false"
gx = pytest.importorskip("great_expectations")
pd = pytest.importorskip("pandas")
pytestmark = pytest.mark.filterwarnings("ignore")

N, S, PAIR = {"column": "n"}, {"column": "s"}, {"column_A": "n", "column_B": "m"}
BOTH = {"column_list": ["n", "m"]}
CASES = [
    ("column_values_to_not_be_null", N),
    ("column_values_to_not_be_null", N | {"mostly": 0.75}),
    ("column_values_to_not_be_null", N | {"row_condition": 's != "a"', "condition_parser": "pandas"}),
    ("column_values_to_not_be_null", N | {"row_condition": 's == "a" & m > 1', "condition_parser": "pandas"}),
    (
        "column_values_to_not_be_null",
        N | {"row_condition": 'col("m")>1', "condition_parser": "great_expectations"},
    ),
    ("column_values_to_be_null", N),
    ("column_values_to_be_unique", N),
    ("column_values_to_be_unique", N | {"mostly": 0.5}),
    ("column_values_to_be_in_set", S | {"value_set": ["a", "bb"]}),
    ("column_values_to_be_in_set", N | {"value_set": [1, 2], "mostly": 0.6}),
    ("column_values_to_not_be_in_set", S | {"value_set": ["a"]}),
    ("column_values_to_be_between", N | {"min_value": 1, "max_value": 3, "strict_max": True}),
    ("column_value_lengths_to_be_between", S | {"min_value": 2}),
    ("column_value_lengths_to_equal", S | {"value": 1}),
    ("column_values_to_match_regex", S | {"regex": "a"}),
    ("column_values_to_not_match_regex", S | {"regex": "^a"}),
    ("column_values_to_match_regex_list", S | {"regex_list": ["^a", "^b"]}),
    ("column_values_to_match_regex_list", S | {"regex_list": ["a", "c"], "match_on": "all"}),
    ("column_values_to_not_match_regex_list", S | {"regex_list": ["^b", "^c"]}),
    ("column_distinct_values_to_be_in_set", S | {"value_set": ["a", "bb"]}),
    ("column_distinct_values_to_contain_set", S | {"value_set": ["a"]}),
    ("column_distinct_values_to_equal_set", S | {"value_set": ["a", "bb"]}),
    ("compound_columns_to_be_unique", BOTH),
    ("compound_columns_to_be_unique", BOTH | {"ignore_row_if": "any_value_is_missing"}),
    ("column_pair_values_to_be_equal", PAIR),
    ("column_pair_values_a_to_be_greater_than_b", PAIR | {"or_equal": True}),
    ("column_pair_values_a_to_be_greater_than_b", PAIR | {"ignore_row_if": "either_value_is_missing"}),
    ("select_column_values_to_be_unique_within_record", BOTH),
    ("multicolumn_sum_to_equal", BOTH | {"sum_total": 2}),
    ("table_row_count_to_be_between", {"min_value": 1, "max_value": 4}),
    ("table_row_count_to_equal", {"value": 1}),
    ("column_min_to_be_between", N | {"min_value": 2}),
    ("column_max_to_be_between", N | {"max_value": 2}),
    ("column_mean_to_be_between", N | {"min_value": 1.5}),
    ("column_mean_to_be_between", N),
    ("column_median_to_be_between", N | {"max_value": 1.5}),
    (
        "column_quantile_values_to_be_between",
        N | {"quantile_ranges": {"quantiles": [0.05, 0.95], "value_ranges": [[1, 1], [2, None]]}},
    ),
    ("column_stdev_to_be_between", N | {"max_value": 0.9}),
    ("column_sum_to_be_between", N | {"max_value": 3}),
    ("column_unique_value_count_to_be_between", N | {"max_value": 1}),
    ("column_proportion_of_unique_values_to_be_between", N | {"min_value": 0.6}),
    ("column_proportion_of_non_null_values_to_be_between", N | {"min_value": 0.7}),
]
DATES = ("column_values_to_match_strftime_format", S | {"strftime_format": "%Y-%m-%d"})
# Rows make no difference to these, so each is given once as true and once as false.
SCHEMA_CASES = [
    ("column_to_exist", N, {"column": "x"}),
    (
        "table_columns_to_match_ordered_list",
        {"column_list": ["n", "m", "s"]},
        {"column_list": ["n", "m", "x"]},
    ),
    ("table_columns_to_match_set", {"column_set": ["s", "m", "n"]}, {"column_set": ["n", "m", "x"]}),
    ("column_values_to_be_of_type", S | {"type_": "str"}, N | {"type_": "str"}),
    ("column_values_to_be_in_type_list", N | {"type_list": ["float64"]}, S | {"type_list": ["int"]}),
]


def tables():
    rng = random.Random(5)
    yield from (
        [],
        [(None, None, None)] * 2,
        [(1, 1, "a")],
        [(2, 1, "ca")],
        [(1, 1, "a"), (1, 1, "bb"), (3, 2, "bb")],
    )
    yield [(1, None, "a"), (1, None, None), (None, 2, "a"), (2, 2, "bb")]
    for _ in range(6):
        pools = ([1, 2, 3, None], [1, 2, None], ["a", "bb", "ca", None])
        yield [tuple(map(rng.choice, pools)) for _ in range(rng.randint(2, 6))]


@pytest.fixture(scope="module")
def verdicts():
    """Gives (GX's verdict, the SQL's verdict) for each expectation on some rows."""
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = {"globally": False}
    asset = context.data_sources.add_pandas("local").add_dataframe_asset("rows")
    definition = asset.add_batch_definition_whole_dataframe("all")
    database = duckdb.connect()

    def compare(cases, rows):
        frame = pd.DataFrame(rows, columns=["n", "m", "s"]).astype({"n": float, "m": float, "s": object})
        batch = definition.get_batch(batch_parameters={"dataframe": frame})
        database.execute(f"create or replace table {relation(0)} (n double, m double, s text)")
        for row in rows:
            database.execute(f"insert into {relation(0)} values (?, ?, ?)", row)
        for kind, arguments in cases:
            real = getattr(gx.expectations, f"expect_{kind}".title().replace("_", ""))(**arguments)
            query = check_of(Expectation(f"expect_{kind}", arguments, Span("suite.json")), "rows", ".").query
            yield bool(batch.validate(real).success), not database.execute(query.text).fetchall()

    return compare


def test_every_supported_expectation_is_compared():
    assert {case[0] for case in (*CASES, *SCHEMA_CASES, DATES)} == set(_MEANINGS)


@pytest.mark.parametrize(
    ("text", "passes"), [("2024-02-29", True), (None, True), ("2023-02-29", False), ("29/02/2024", False)]
)
def test_same_verdict_on_dates_kept_as_text(verdicts, text, passes):
    assert list(verdicts([DATES], [(1, 1, "2024-01-31"), (1, 1, text)])) == [(passes, passes)]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])
def test_same_verdict_on_planted_rows(verdicts, case):
    results = [(rows, *next(verdicts([case], rows))) for rows in tables()]
    assert [(rows, real) for rows, real, ours in results if real != ours] == []
    assert {real for _, real, _ in results} == {True, False}


@pytest.mark.parametrize(("kind", "true", "false"), SCHEMA_CASES)
def test_same_verdict_on_the_schema(verdicts, kind, true, false):
    assert list(verdicts([(kind, true), (kind, false)], [(1, 1, "a")])) == [(True, True), (False, False)]


@pytest.mark.parametrize("harmless", [{"catch_exceptions": True}, {"result_format": "BOOLEAN_ONLY"}])
def test_the_myths_do_not_change_the_verdict(verdicts, harmless):
    case = ("column_values_to_be_unique", N | harmless)
    assert list(verdicts([case], [(1, 1, "a")] * 2)) == [(False, False)]


@pytest.mark.parametrize(
    "case",
    [
        ("column_values_to_be_unique", N | {"mostly": 0}),
        ("column_values_to_be_unique", N | {"row_condition": "m > 9", "condition_parser": "pandas"}),
        ("table_row_count_to_be_between", {}),
    ],
)
def test_these_pass_whatever_the_rows(verdicts, case):
    assert list(verdicts([case], [(1, 1, "a")] * 2)) == [(True, True)]
