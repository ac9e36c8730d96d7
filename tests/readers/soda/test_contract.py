import pytest

from dq_location.model.rule import Recency, Reference
from dq_location.model.span import Setting, Span
from dq_location.readers.soda.reader import read_soda
from tests.readers.lanes import column, context_for, fails


@pytest.fixture
def read(write_repo):
    def read(check, *commands, extra=""):
        text = f"dataset: dw/db/shop/t\ncolumns:\n  - name: x\n    checks:\n      - {check}\n{extra}"
        return read_soda(context_for(write_repo({"contracts/t.yaml": text}), *commands))

    return read


@pytest.mark.parametrize(
    ("check", "passing", "failing"),
    [
        ("missing:", [1], [None, 1]),
        ("missing: {threshold: {metric: percent, must_be_less_than: 50}}", [None, 1, 2], [None, 1]),
        ("duplicate:", [1, 2, None, None], [1, 1]),
        ("duplicate: {threshold: {must_be_less_than: 3}}", [1, 1, 1], [1, 1, 1, 1]),
        ("invalid: {valid_format: {name: code, regex: '^[A-Z]+$'}}", ["AB", None], ["ab"]),
        ("invalid: {valid_values: [1, 2], filter: x < 9}", [1, 9], [3]),
        ("row_count:", [1], []),
        ("row_count: {threshold: {must_be_between: {greater_than: 1, less_than: 3}}}", [1, 2], [1, 2, 3]),
        ("row_count: {threshold: {must_be_not_between: {less_than: 2, greater_than: 3}}}", [1], [1, 2]),
        ("aggregate: {function: sum, threshold: {must_be: 3}}", [1, 2], [1]),
        ("metric: {expression: max(x), threshold: {must_be_less_than_or_equal: 2}}", [2], [3]),
        ("failed_rows: {query: select * from db.shop.t where x < 0}", [0], [-1]),
        ("type: rows_exist", [1], []),
        ("type: no_missing_values", [1], [None, 1]),
        ("{type: duplicate_count, must_be_less_than: 2}", [1, 1, 1], [1, 1, 2, 2]),
        ("{type: avg, must_be_between: [2, 10]}", [2], [1]),
    ],
)
def test_a_check_passes_and_fails_as_documented(read, check, passing, failing):
    (test,) = read(check).tests.values()
    assert test.query.datasets == ("table.shop.t",)
    assert not fails(test, column(*passing))
    assert fails(test, column(*failing))


@pytest.mark.parametrize(
    ("check", "rule"),
    [
        ("freshness: {threshold: {unit: day, must_be_less_than: 2}}", Recency("x", 172_800)),
        ("{type: freshness_in_minutes, must_be_less_than: 2}", Recency("x", 120)),
        (
            "invalid: {valid_reference_data: {dataset: dw/db/shop/u, column: ID}}",
            Reference(("x",), "table.shop.u", ("id",)),
        ),
    ],
)
def test_rules(read, check, rule):
    assert [test.rules for test in read(check).tests.values()] == [(rule,)]


def test_a_warning_level_is_cited_and_fails_the_command_line(read):
    check = "missing:\n          threshold:\n            must_be: 0\n            level: warn"
    repository = read(check, "soda contract verify -ds dw.yml -c contracts/t.yaml")
    (test,), (run,) = repository.tests.values(), repository.runs
    assert test.settings.severity == Setting("warn", Span("contracts/t.yaml", 8))
    assert not fails(test, column(None, 1)) and fails(run.variants[test.id], column(None, 1))
    assert [lane.version for lane in repository.lanes] == ["4"]


def test_a_rolling_dataset_filter_is_the_one_cited(read):
    (test,) = read("missing: {filter: x > 0}", extra="filter: at > '${soda.NOW}'").tests.values()
    assert test.settings.where == Setting("(at > current_timestamp) and (x > 0)", Span("contracts/t.yaml", 6))


def test_a_schedule_in_soda_cloud_may_run_the_contract(read):
    repository = read("missing:", extra="soda_agent:\n  checks_schedule: {cron: 0 0 * * *}")
    (job,), (run,) = repository.jobs, repository.runs
    assert job.in_production and run.tests == set(repository.tests) and run.uncertain
