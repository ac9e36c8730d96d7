from textwrap import indent

import duckdb
import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dq_location.model.data_test import Kind
from dq_location.model.dataset import Dataset, DatasetKind, Framework
from dq_location.model.rule import Recency, Unique
from dq_location.model.span import Setting, Span
from dq_location.model.values import replace
from dq_location.readers.soda.reader import read_soda
from dq_location.readers.soda.thresholds import parse_threshold
from dq_location.sql.clock import reads_clock
from dq_location.sql.parse import parse
from tests.readers.lanes import column, context_for, fails


@pytest.fixture
def read(write_repo):
    return lambda text, *commands: read_soda(context_for(write_repo({"checks.yml": text}), *commands))


def one_check(check):
    return f"checks for t:\n  - {indent(check, ' ' * 6).lstrip()}\n"


@pytest.mark.parametrize(
    ("check", "passing", "failing"),
    [
        ("row_count > 0", [1], []),
        ("row_count between (1 and 3]", [1, 2, 3], [1]),
        ("row_count not between 1 and 2", [1, 2, 3], [1]),
        ("row_count:\nfail: when = 0", [1], []),
        ("missing_count(x) = 0", [1], [1, None]),
        ("missing_count(X) = 0:\nmissing values: [n/a]", ["a"], ["n/a"]),
        ("missing_count(x) = 1", [None, 1], [1]),
        ("missing_percent(x) < 25%", [None, 1, 2, 3, 4], [None, 1, 2, 3]),
        ("missing_percent(x) <= 25", [None, 1, 2, 3], [None, 1, 2]),
        ("missing_percent(x) between 10 and 60", [None, 1], [1, 2]),
        ("duplicate_count(x) = 0", [1, None, None], [1, 1]),
        ("duplicate_count(x) < 3", [1] * 500, [1, 1, 2, 2, 3, 3]),
        ("duplicate_count(x):\nwarn: when > 0\nfail: when > 1", [1, 1], [1, 1, 2, 2]),
        ("invalid_count(x) = 0:\nvalid values: [a, b]", ["a", None], ["c"]),
        ("invalid_count(x) = 0:\nvalid values: [a]\nmissing values: ['-']", ["a", "-"], ["c"]),
        ("invalid_count(x) = 0:\ninvalid values: [0]", [1], [0]),
        ("invalid_count(x) <= 1:\nvalid min: 0\nvalid max: 6", [0, 6, 7], [-1, 7]),
        ("invalid_count(x) = 0:\nvalid min: 0.00000001", [1], [0]),
        ("invalid_count(x) = 0:\nvalid regex: ^https\nvalid max length: 6", ["https:"], ["https:/"]),
        ("invalid_count(x) = 0:\nvalid format: email", ["a@b.org"], ["a.org"]),
        ("invalid_count(x) = 0:\nvalid format: positive decimal point", ["1.5"], ["-1.5"]),
        ("min(x):\nfail: when <= 0", [1, 2], [0, 2]),
        ("max(x) >= 5", [1, 5], [1, 4]),
        ("max_length(x) < 3", ["ab"], ["abc"]),
        ("avg(x) != 2", [1, 2], [1, 3]),
        ("percentile(x, 0.5) > 1", [1, 2, 3], [1, 1, 3]),
        ("missing_count(x) = 0:\nfilter: x is not null or false", [None, 1], None),
        ("invalid_count(x) = 0", ["anything", None], None),
        ("missing_count(x) >= 0", [None, 1], None),
        ("spread < 5:\nspread expression: max(x) - min(x)", [1, 5], [1, 6]),
        ("total = 3:\ntotal query: select sum(x) from t", [1, 2], [1]),
        ("failed rows:\nfail condition: X < 0", [0, None], [-1]),
        ("failed rows:\nfail query: select t.x from t where x < 0\nfail: when > 1", [-1], [-1, -2]),
        ("schema:\nfail:\n  when wrong column type: {x: varchar}", ["a"], [1]),
    ],
)
def test_a_check_passes_and_fails_as_documented(read, check, passing, failing):
    repository = read(one_check(check))
    (test,) = repository.tests.values()
    assert not repository.problems
    assert not fails(test, column(*passing))
    assert failing is None or fails(test, column(*failing))


def test_a_duplicate_threshold_cites_its_line(read):
    (test,) = read("checks for t:\n\n  - duplicate_count(a, B) < 3\n").tests.values()
    assert test.rules == (Unique(("a", "b")),)
    assert test.settings.error_if == Setting(">= 3", Span("checks.yml", 3))


def test_references_and_cross_checks_read_both_datasets(read):
    text = "checks for t:\n  - values in (x) must exist in u (x)\n  - values in x must not exist in u x\n"
    exists, absent, same = read(text + "  - row_count same as u\n").tests.values()
    assert exists.query.datasets == absent.query.datasets == same.query.datasets == ("table.t", "table.u")
    assert [fails(test, column(1, None), column(1, 2)) for test in (exists, absent, same)] == [
        False,
        True,
        False,
    ]
    assert [fails(test, column(3), column(1, 2)) for test in (exists, absent, same)] == [True, False, True]


def test_freshness(read):
    text = "checks for t:\n  - freshness(x) < 1d6h\n  - freshness using x with NOW:\n      warn: when > 30m\n"
    strict, lenient = read(text).tests.values()
    assert (strict.kind, strict.rules) == (Kind.FRESHNESS, (Recency("x", 30 * 3600),))
    assert lenient.rules == (Recency("x", 1800),)
    assert lenient.settings.severity == Setting("warn", Span("checks.yml", 4))


@pytest.mark.parametrize(
    ("where", "rolling", "known"),
    [
        ("ts > TIMESTAMP '${NOW}' - interval '1 day'", True, True),
        ("ts >= DATE '${run_date}'", True, False),
        ("country = '${country}'", False, True),
    ],
)
def test_a_dataset_filter_is_the_tests_slice(read, where, rolling, known):
    text = (
        f"variables: {{country: NL}}\nfilter t [d]:\n  where: {where}\nchecks for t [d]:\n  - row_count > 0"
    )
    (test,) = read(text).tests.values()
    slice_ = test.settings.where
    assert (reads_clock(slice_.value), slice_.known, slice_.origin.line) == (rolling, known, 3)
    assert test.query


def test_a_variable_that_nothing_sets_leaves_the_check_unproved(read):
    text = one_check("row_count > 0:\nfilter: region = '${region}'")
    (unknown,) = read(text).tests.values()
    (supplied,) = read(text, "soda scan -v region=eu checks.yml").tests.values()
    assert (unknown.query, unknown.unreadable) == (None, "its filter is only known at run time")
    assert supplied.settings.where.value == "region = 'eu'"


def test_configurations_give_a_validity_check_its_rule(read):
    text = "configurations for T:\n  valid values for x: [a]\n" + one_check("invalid_count(x) = 0")
    (test,) = read(text).tests.values()
    assert fails(test, column("b"))


def test_for_each_matches_the_models_of_other_frameworks(write_repo):
    text = "for each dataset T:\n  datasets: [DIM_%, exclude dim_old, extra]\n  checks: [row_count > 0]\n"
    context = context_for(write_repo({"checks.yaml": text}))
    for name in ("dim_a", "dim_old", "fct_b"):
        context.catalog.add(Dataset(name, name, DatasetKind.MODEL, Framework.DBT, Span("m"), table=name))
    assert [test.dataset for test in read_soda(context).tests.values()] == ["dim_a", "table.extra"]


def test_a_warning_fails_the_command_line_but_not_a_caller_who_ignores_it(read):
    text = one_check("row_count:\nwarn: when < 3\nfail: when = 0")
    repository = read(text, "soda scan -d dw -c c.yml checks.yml", "soda scan checks.yml --ignore-warnings")
    (test,), (shell, python) = repository.tests.values(), repository.runs
    assert not fails(test, column(1))
    assert fails(shell.variants[test.id], column(1))
    assert python.tests == {test.id} and not python.variants


@pytest.mark.parametrize(
    ("argument", "files", "certain"),
    [
        ("soda/a.yml", "a", True),
        ("./soda/", "ab", True),
        ("soda/*.yml", "a", True),
        ("/opt/app/soda/more/b.yml", "b", True),
        ("soda/…", "ab", False),
        ("missing.yml", "ab", False),
    ],
)
def test_a_scan_runs_the_files_that_it_names(write_repo, argument, files, certain):
    root = write_repo({f"soda/{p}.yml": f"checks for {p[-1]}:\n  - row_count > 0" for p in ("a", "more/b")})
    repository = read_soda(context_for(root, f"soda scan -d dw {argument}", "soda test-connection -d dw"))
    (run,) = repository.runs
    assert "".join(sorted(repository.tests[test].dataset[-1] for test in run.tests)) == files
    assert (not run.uncertain) == certain


def test_a_file_saved_on_windows_reads_the_same(read):
    text = one_check("duplicate_count(x) = 0")
    assert read(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode()).tests == read(text).tests != {}


def test_bad_input_is_a_problem_and_the_rest_is_read(write_repo):
    odd = "checks for t:\n  - row_count >\n  - row_count > 0\n  - anomaly detection for row_count\n"
    repository = read_soda(context_for(write_repo({"a.yml": "checks for t:\n  - [", "b.yml": odd})))
    assert [(p.span.file, p.blocks) for p in repository.problems] == [("a.yml", True), ("b.yml", False)]
    assert [(bool(t.query), t.advisory) for t in repository.tests.values()] == [
        (False, False),
        (True, False),
        (False, True),
    ]


WORDS = st.sampled_from(
    [
        "row_count",
        "missing_percent",
        "invalid_count",
        "duplicate_count",
        "freshness",
        "min",
        "percentile",
        "schema",
        "failed rows",
        "values in",
        "must exist in",
        "same as",
        "(",
        ")",
        "(x)",
        "(x, y)",
        "()",
        "[",
        "]",
        "<",
        ">=",
        "=",
        "!=",
        "not",
        "between",
        "and",
        "0",
        "-1.5",
        "5%",
        "1d",
        "${v}",
        "'",
        '"',
        "é",
    ]
)
LINES = st.lists(WORDS, max_size=7).map(" ".join)
KEYS = st.sampled_from(
    [
        "warn",
        "fail",
        "filter",
        "valid values",
        "valid min",
        "valid format",
        "valid regex",
        "missing values",
        "fail query",
        "fail condition",
        "when required column missing",
        "when wrong column type",
        "min query",
        "min expression",
        "min sql_file",
    ]
)
VALUES = st.recursive(
    st.none() | st.integers() | st.floats() | LINES | LINES.map("when {}".format),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=4,
)
HEADS = st.sampled_from(["schema", "failed rows", "invalid_count(x) = 0", "min(x)", "freshness(x)"]) | LINES
CHECKS = VALUES | st.dictionaries(HEADS, st.dictionaries(KEYS, VALUES, max_size=3), min_size=1, max_size=1)


@settings(max_examples=300, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(checks=st.lists(CHECKS, min_size=1, max_size=3))
def test_any_check_gets_sql_or_a_reason(tmp_path, checks):
    (tmp_path / "checks.yml").write_text(yaml.safe_dump({"checks for t": checks}))
    tests = read_soda(context_for(tmp_path)).tests.values()
    assert len(tests) >= len(checks)
    for test in tests:
        assert parse(test.query.text, test.query.dialect) if test.query else test.unreadable


AMOUNTS = st.integers(-2, 12).map(lambda halves: halves / 2)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    text=st.builds("{} {}".format, st.sampled_from(["<", "<=", ">", ">=", "=", "!="]), AMOUNTS)
    | st.builds(
        "{}between {}{} and {}{}".format,
        *map(st.sampled_from, (["", "not "], "([")),
        AMOUNTS,
        AMOUNTS,
        st.sampled_from(")]"),
    ),
    negated=st.booleans(),
)
def test_failing_counts_are_those_that_breach_the_threshold(text, negated):
    threshold = parse_threshold(text)
    breach = threshold.breached_by("n")
    if negated:
        threshold, breach = threshold.opposite(), f"not ({breach})"
    sql = f"select bool_and((n {threshold.failing_counts()}) = ({breach})) from range(9) as counts(n)"
    assert duckdb.sql(sql).fetchall() == [(True,)]


def test_a_file_is_read_in_the_dialect_of_the_data_source_that_it_is_scanned_on(write_repo):
    files = {f"{name}.yml": f"checks for {name}:\n  - row_count > 0\n" for name in "ab"}
    sources = "data_source lake:\n  type: spark\ndata_source shop:\n  type: snowflake\n"
    context = context_for(write_repo(files | {"sources.yml": sources}), "soda scan -d shop b.yml")
    assert [test.dialect for test in read_soda(context).tests.values()] == ["spark", "snowflake"]


@pytest.mark.parametrize(("script", "handled"), [("", set()), ("load backfill", {"table.backfill"})])
def test_a_job_does_not_handle_a_table_that_only_another_job_checks(write_repo, script, handled):
    files = {
        f"{name}.yml": f"checks for {name}:\n  - row_count > 0\n" for name in ("day", "backfill", "idle")
    }
    root = write_repo(files | {"ci.yml": script})
    daily, other = (context_for(root, f"soda scan {name}.yml") for name in ("day", "backfill"))
    run, _ = read_soda(replace(daily, jobs=(*daily.jobs, *other.jobs))).runs
    assert run.builds == {"table.day", "table.idle"} | handled
