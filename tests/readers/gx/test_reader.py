import json

import pytest

from dq_location.model import rule as rules
from dq_location.model.policy import Policy
from dq_location.model.span import Span
from dq_location.readers.gx.conditions import condition_sql
from dq_location.readers.repository import read_repository
from dq_location.readers.tree import Tree
from tests.readers.jobs.python.reading import code

UNIQUE = "expect_column_values_to_be_unique"
GX = "import great_expectations as gx\ngxe, context = gx.expectations, gx.get_context()"


def suite(*expectations, key="expectation_type"):
    entries = [{key: kind, "kwargs": given} for kind, given in expectations]
    return json.dumps({"expectations": entries}, indent=2)


def nightly(command):
    steps = f"    steps:\n      - run: {command}\n"
    return {".github/workflows/ci.yml": f"on:\n  schedule:\n    - cron: 0 3 * * *\njobs:\n  data:\n{steps}"}


@pytest.fixture
def read(write_repo):
    return lambda files: read_repository(Tree(write_repo(files)), Policy())


def summary(repository, ids=None):
    tests = [repository.tests[one] for one in ids or repository.tests]
    return sorted((repository.datasets[test.dataset].name, *test.columns) for test in tests)


def test_a_checkpoint_runs_the_suite_that_it_names_and_not_its_namesake(read):
    checkpoint = """
        validations:
          - batch_request: {data_asset_name: shop.refunds}
            expectation_suite_name: refunds
    """
    repository = read(
        nightly("great_expectations checkpoint run orders")
        | {
            "gx/expectations/orders.json": suite((UNIQUE, {"column": "order_id"})),
            "gx/expectations/refunds.json": suite((UNIQUE, {"column": "Refund_Id"})),
            "gx/checkpoints/orders.yml": checkpoint,
        }
    )
    (run,) = repository.runs
    assert summary(repository) == [("orders", "order_id"), ("shop.refunds", "refund_id")]
    assert summary(repository, run.tests) == [("shop.refunds", "refund_id")]
    assert run.builds == set(repository.datasets)


def test_a_stored_1x_checkpoint_leads_to_its_table(read):
    sources = "{db: {assets: {all: {type: table, table_name: orders}}}}"
    definition = {"data": {"asset": {"name": "all"}, "batch_definition": {}}, "suite": {"name": "keys"}}
    repository = read(
        nightly("python check.py")
        | {
            "check.py": code(GX, 'assert context.checkpoints.get("daily").run().success'),
            "gx/great_expectations.yml": f"fluent_datasources: {sources}",
            "gx/expectations/keys.json": suite((UNIQUE, {"column": "id", "mostly": 0.95}), key="type"),
            "gx/validation_definitions/keys.json": json.dumps(definition),
            "gx/checkpoints/daily.json": json.dumps({"validation_definitions": [{"name": "keys"}]}),
            "requirements.txt": "great_expectations==1.9.0",
        }
    )
    (test,) = repository.tests.values()
    assert (summary(repository), repository.runs[0].tests) == ([("orders", "id")], {test.id})
    share = test.settings.tolerated_share
    assert (share.value, share.origin) == (0.05, Span("gx/expectations/keys.json", 7))
    assert repository.lanes[0].version == "1.9.0"


def test_one_helper_builds_a_suite_that_runs_and_one_that_does_not(read):
    script = """
        def build(name, keys):
            return gx.ExpectationSuite(name, [gxe.ExpectColumnValuesToBeUnique(column=key) for key in keys])
        orders, refunds = build("orders", ["a", "b"]), build("refunds", ["c"])
        assert context.data_sources.pandas_default.read_csv("x.csv").validate(orders).success
    """
    repository = read(nightly("python check.py") | {"check.py": code(GX, script)})
    assert summary(repository) == [("orders", "a"), ("orders", "b"), ("refunds", "c")]
    assert summary(repository, repository.runs[0].tests) == [("orders", "a"), ("orders", "b")]


def test_a_validator_under_pytest(read):
    fixture = """
        import great_expectations as ge, pandas, pytest
        @pytest.fixture
        def frame():
            yield ge.from_pandas(pandas.read_csv("data/orders.csv"))
    """
    test = """
        def test_orders(frame):
            frame.expect_column_values_to_be_between("amount", 0)
            assert frame.validate()["success"]
    """
    repository = read(nightly("pytest tests") | {"tests/conftest.py": fixture, "tests/test_data.py": test})
    (test,), (run,) = repository.tests.values(), repository.runs
    assert (summary(repository), test.rules) == (
        [("orders", "amount")],
        (rules.Range("amount", rules.Bounds("0")),),
    )
    assert (run.tests, run.invocation.tolerated) == ({test.id}, None)


def test_a_checkpoint_chosen_at_run_time_may_run_anything(read):
    script = code(GX, "import sys, vendor\ncontext.run_checkpoint(checkpoint_name=vendor.name())")
    files = {"check.py": script, "gx/expectations/orders.json": suite((UNIQUE, {"column": "id"}))}
    repository = read(nightly("python check.py") | files)
    (run,) = repository.runs
    assert run.uncertain
    assert run.tests == set(repository.tests) != set()


def test_a_checkpoint_kept_elsewhere_is_a_test_that_cannot_be_proved(read):
    repository = read(
        nightly("python check.py") | {"check.py": code(GX, 'context.checkpoints.get("cloud").run()')}
    )
    (test,) = repository.tests.values()
    assert (test.name, test.query, repository.runs[0].tests) == ("cloud", None, {test.id})


def test_a_suite_guards_the_dbt_model_that_it_is_named_after(read):
    files = {"dbt_project.yml": "name: shop", "models/orders.sql": "select 1 as id"}
    repository = read(files | {"gx/expectations/orders/warning.json": suite((UNIQUE, {"column": "id"}))})
    (test,) = repository.tests.values()
    assert repository.datasets[test.dataset].span.file == "models/orders.sql"


@pytest.mark.parametrize(
    ("kind", "given", "reason"),
    [
        ("expect_column_values_to_be_between", {"column": "a"}, "neither bound"),
        ("expect_column_values_to_be_in_set", {"column": "a"}, "value_set"),
        ("expect_table_row_count_to_equal", {"value": {"$PARAMETER": "rows"}}, "run time"),
        (UNIQUE, {"column": "a", "mostly": 95}, "from 0 to 1"),
        (UNIQUE, {"column": "a", "row_condition": "b.str.len() > 1"}, "row_condition"),
        ("expect_something_custom", {}, "no equivalent"),
    ],
)
def test_what_has_no_sql_says_why(read, kind, given, reason):
    (test,) = read({"gx/expectations/a.json": suite((kind, given))}).tests.values()
    assert test.query is None
    assert reason in test.unreadable


def test_myths_and_monitors(read):
    stored = suite(
        (UNIQUE, {"column": "a", "catch_exceptions": True}),
        (UNIQUE, {"column": "b", "result_format": {"result_format": "BOOLEAN_ONLY"}}),
        ("expect_column_mean_to_be_between", {"column": "c", "min_value": 1}),
    )
    tests = list(read({"gx/expectations/a.json": stored}).tests.values())
    assert [bool(test.myth.value) for test in tests] == [True, True, False]
    assert [test.advisory for test in tests] == [False, False, True]


def test_an_empty_suite_is_a_test_only_where_something_asks_for_it(read):
    files = {f"gx/expectations/{name}.json": suite() for name in ("permits", "scratch")}
    repository = read(files | {"gx/checkpoints/daily.yml": "expectation_suite_name: permits"})
    assert summary(repository) == [("permits",)]


def test_a_broken_suite_is_reported_and_the_rest_is_read(read):
    good = suite((UNIQUE, {"column": "id"}))
    saved = "\ufeff" + good.replace("  ", "\t").replace("\n", "\r\n")
    repository = read({"gx/expectations/a.json": good[:-9], "gx/expectations/b.json": saved.encode()})
    assert [problem.span.file for problem in repository.problems] == ["gx/expectations/a.json"]
    assert summary(repository) == [("b", "id")]


def test_a_condition_built_from_columns(read):
    script = """
        from great_expectations.expectations.row_conditions import Column
        live = (Column("kind").is_in(["a"])) & (Column("n") > 1)
        gx.ExpectationSuite("orders", [gxe.ExpectColumnValuesToBeUnique(column="id", row_condition=live)])
    """
    (test,) = read({"suites.py": code(GX, script)}).tests.values()
    assert test.settings.where.value == """("kind" in ('a') and "n" > 1)"""


def test_text_in_a_condition_stays_text():
    assert condition_sql('''`a b` == "x' | y"''') == """"a b" = 'x'' | y'"""


def test_a_suite_validated_one_expectation_at_a_time(read):
    script = """
        suite = gx.ExpectationSuite(name="users")
        suite.add_expectation(gxe.ExpectColumnValuesToBeUnique(column="id"))
        suite.expectations.append(gxe.ExpectColumnValuesToNotBeNull(column="id"))
        batch = context.data_sources.pandas_default.read_csv("users.csv")
        assert all([batch.validate(one).success for one in suite.expectations])
    """
    repository = read(nightly("python check.py") | {"check.py": code(GX, script)})
    assert summary(repository) == [("users", "id")] * 2
    assert {test for run in repository.runs for test in run.tests} == set(repository.tests)


def test_a_suite_in_a_subfolder_may_be_the_one_that_a_checkpoint_names(read):
    repository = read(
        nightly("great_expectations checkpoint run nightly")
        | {
            "gx/expectations/core/orders.json": suite((UNIQUE, {"column": "order_id"})),
            "gx/expectations/core/refunds.json": suite((UNIQUE, {"column": "refund_id"})),
            "gx/checkpoints/nightly.yml": "expectation_suite_name: orders",
        }
    )
    (possible,) = (run for run in repository.runs if run.uncertain)
    assert summary(repository, possible.tests) == [("core.orders", "order_id")]


def test_an_older_suite_may_spell_a_kind_with_capitals(read):
    pair = ("expect_column_pair_values_A_to_be_greater_than_B", {"column_A": "gross", "column_B": "net"})
    (test,) = read({"gx/expectations/orders.json": suite(pair)}).tests.values()
    assert test.rules == (rules.RowRule('coalesce("gross" > "net", false)'),)


def test_an_empty_file_among_the_suites_is_named(read):
    (problem,) = read({"gx/expectations/orders.json": "", "suite/results.json": ""}).problems
    assert (problem.span.file, problem.blocks) == ("gx/expectations/orders.json", True)


def test_a_helper_that_a_job_calls_is_not_read_a_second_time_without_its_data(read):
    helper = """
        import great_expectations as ge, pandas as pd
        def check(path):
            frame = ge.from_pandas(pd.read_csv(path))
            frame.expect_column_values_to_be_unique("permit_id")
            assert frame.validate().success
    """
    files = {"checks.py": helper, "load.py": "from checks import check\ncheck('permits.csv')"}
    repository = read(files | nightly("python load.py"))
    assert summary(repository) == summary(repository, repository.runs[0].tests) == [("permits", "permit_id")]


@pytest.mark.parametrize(
    "link",
    [
        "frame._expectation_suite = ge.get_context().get_expectation_suite('fees')",
        "frame.save_expectation_suite('gx/expectations/fees.json')",
    ],
)
def test_the_script_that_wrote_a_stored_suite_adds_no_tests(read, link):
    script = f"""
        import great_expectations as ge
        frame = ge.read_csv("sample.csv")
        frame.expect_column_values_to_be_between("fee", 0)
        {link}
    """
    given = {"column": "fee", "min_value": 0.0, "max_value": None, "mostly": 1.0, "strict_min": False}
    stored = suite(("expect_column_values_to_be_between", given))
    assert summary(read({"write.py": script, "gx/expectations/fees.json": stored})) == [("fees", "fee")]


def test_a_range_is_proved_on_the_side_that_is_known(read):
    script = f"{GX}\nimport clock\ngx.ExpectationSuite('a', [%s])"
    between = "gxe.ExpectColumnValuesToBeBetween(column='%s', min_value=%s, max_value=clock.year())"
    listed = ", ".join([between % ("built", 1900), between % ("sold", None)])
    built, sold = read({"check.py": script % listed}).tests.values()
    assert built.rules == (rules.Range("built", rules.Bounds("1900")),)
    assert sold.unreadable


def test_an_old_dataset_validates_the_suite_that_it_was_given(read):
    script = """
        import great_expectations as ge
        fees = ge.DataContext().get_expectation_suite("fees")
        assert ge.dataset.PandasDataset(frame, expectation_suite=fees).validate().success
    """
    stored = {f"gx/expectations/{name}.json": suite((UNIQUE, {"column": "a"})) for name in ("fees", "rents")}
    repository = read(stored | {"check.py": script} | nightly("python check.py"))
    (run,) = repository.runs
    assert (summary(repository, run.tests), run.uncertain) == ([("fees", "a")], "")
