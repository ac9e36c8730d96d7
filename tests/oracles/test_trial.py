import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dq_location.model import rule as r
from dq_location.model.proof import Outcome, Verdict, Weakness
from dq_location.model.rule import Bounds
from dq_location.model.table import Table
from dq_location.model.values import replace
from dq_location.sql.rules import Counting
from tests.oracles.builders import check, laboratory, model, singular, trial

KEY = r.Unique(("id",))
STATUS = r.AcceptedValues("status", ("new", "paid"))
RULES = [
    KEY,
    r.Unique(("day", "shop_id"), nulls_equal=True),
    r.NotNull("id"),
    STATUS,
    r.AcceptedValues("stars", ("1", "2", "3"), quoted=False),
    r.AcceptedValues("country", ("XX",), negated=True),
    r.Reference(("shop_id",), "shops", ("id",)),
    r.Range("price", Bounds("10", "20", strict_high=True)),
    r.Range("share", Bounds("0", "0.5")),
    r.Range("born", Bounds("date '1900-01-01'", "current_date - interval 18 year")),
    r.Length("code", Bounds("5", "5")),
    r.Pattern("email", r"^[a-z]+@[a-z]+\.(com|org)$"),
    r.Pattern("name", r"\s$", negated=True),
    r.RowRule("coalesce(starts_at < ends_at, false)"),
    r.RowRule("gross is not distinct from net + tax"),
    r.RowCount(Bounds("1")),
    r.RowCount(Bounds("5000", "6000")),
    r.RowCount(Bounds(None, "100")),
    r.Statistic("avg(weight)", Bounds("40", "60")),
    r.Recency("loaded_at", 3600),
    r.Reconciles("detail"),
    r.HasColumns(("id", "note")),
    r.HasType("amount", ("DECIMAL(18, 2)",)),
]


@pytest.mark.parametrize("rule", RULES, ids=str)
def test_a_strict_check_of_any_rule_is_effective(rule):
    result = trial(check(rule))
    assert result.verdict is Verdict.EFFECTIVE, result
    assert all(proof.outcome is Outcome.CAUGHT and proof.planted for proof in result.proofs)


def test_one_set_of_rows_keeps_a_datasets_rules_together():
    together = [rule for rule in RULES if not isinstance(rule, r.RowCount | r.Statistic | r.Reconciles)]
    assert laboratory(*map(check, together)).twin.absent == {}


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(RULES), min_size=2, max_size=8, unique=True))
def test_a_verdict_does_not_depend_on_the_neighbouring_tests(rules):
    trials = laboratory(*map(check, rules)).bench.evidence.trials
    assert {result.verdict for result in trials.values()} == {Verdict.EFFECTIVE}


ROLLING = "created_at > current_date - interval 7 day"


@pytest.mark.parametrize(
    ("test", "verdict", "weaknesses"),
    [
        (check(KEY, severity="warn"), "inert", [Weakness.WARN_ONLY]),
        (check(KEY, severity="warn", error_if=">0"), "inert", [Weakness.WARN_ONLY]),
        (check(KEY, severity="warn", warnings_fail=True), "effective", []),
        (check(KEY, enabled=False), "inert", [Weakness.DISABLED]),
        (check(KEY, error_if=">0"), "effective", []),
        (check(KEY, error_if=">1000", warnings_fail=True), "effective", []),
        (check(r.NotNull("id"), error_if=">10"), "weakened", [Weakness.THRESHOLD]),
        (check(KEY, counting=Counting.VALUES, error_if=">1000"), "weakened", [Weakness.UNBOUNDED]),
        (check(STATUS, counting=Counting.VALUES, error_if=">2"), "weakened", [Weakness.UNBOUNDED]),
        (check(r.NotNull("id"), error_if=">2", limit=2), "inert", [Weakness.UNREACHABLE]),
        (check(r.NotNull("id"), limit=0), "inert", [Weakness.UNREACHABLE]),
        (check(r.NotNull("id"), limit=5), "effective", []),
        (check(r.NotNull("id"), error_if="<0"), "inert", [Weakness.UNREACHABLE]),
        (check(r.NotNull("id"), fail_calc="count(*) * 0"), "inert", [Weakness.UNREACHABLE]),
        (check(r.NotNull("id"), tolerated_share=0.01), "weakened", [Weakness.UNBOUNDED]),
        (check(KEY, tolerated_share=0.6), "weakened", [Weakness.UNBOUNDED]),
        (check(r.NotNull("id"), tolerated_share=1.0), "inert", [Weakness.UNBOUNDED]),
        (check(KEY, where="1=0"), "inert", [Weakness.EMPTY_SLICE]),
        (check(KEY, where="kind = 'a' and kind = 'b'"), "inert", [Weakness.EMPTY_SLICE]),
        (check(r.NotNull("id"), where="id is not null"), "inert", [Weakness.EMPTY_SLICE]),
        (check(r.NotNull("day"), where="cast(day as int) > 7 and open"), "inert", [Weakness.EMPTY_SLICE]),
        (check(r.NotNull("day"), where="month(day) = 7"), "inert", [Weakness.EMPTY_SLICE]),
        (check(r.NotNull("day"), where="coalesce(day, 9) > 7"), "effective", []),
        (check(KEY, where="is_current"), "effective", []),
        (check(KEY, where="size > 1 and size < 2"), "unproven", []),
        (check(KEY, where="created_at >= '2031-01-01' and kind in ('a', 'b')"), "effective", []),
        (check(STATUS, where="status like 'p%'"), "effective", []),
        (check(KEY, where=ROLLING), "weakened", [Weakness.ROLLING_SLICE]),
        (check(KEY, where="season = year(current_date)"), "weakened", [Weakness.ROLLING_SLICE]),
        (check(KEY, where="created_at < current_date"), "effective", []),
        (check(r.Range("price", Bounds())), "inert", [Weakness.BLIND]),
        (check(r.Recency(None, 3600)), "weakened", [Weakness.METADATA]),
        (check(r.RowCount(Bounds("0"))), "inert", [Weakness.BLIND]),
        (check(r.Reference(("id",), "t", ("id",))), "inert", [Weakness.BLIND]),
    ],
    ids=lambda value: getattr(value, "id", ""),
)
def test_settings_decide_the_verdict(test, verdict, weaknesses):
    result = trial(test)
    assert (result.verdict, list(result.weaknesses)) == (verdict, weaknesses), result
    if verdict in ("weakened", "inert"):
        assert any(proof.outcome is Outcome.SURVIVED and proof.planted for proof in result.proofs)


@pytest.mark.parametrize(("error_if", "rows"), [(">10", 10), (">=10", 9), (">1", 1), ("> 250000", 250000)])
def test_a_threshold_is_measured_in_rows(error_if, rows):
    assert trial(check(r.NotNull("id"), error_if=error_if)).tolerated_rows == rows


@pytest.mark.parametrize("error_if", ["> 1e2", "> 5 * 20"])
def test_a_threshold_may_be_an_expression(error_if):
    assert trial(check(r.NotNull("id"), error_if=error_if)).tolerated_rows == 100


@pytest.mark.parametrize(
    ("sql", "dialect"),
    [
        ("select * from {t} where amount < 0 and kind = 'refund' and not is_test", "duckdb"),
        ("select * from {t} where note is not null", "duckdb"),
        ("select * from {orders} where orders.total < 0", "snowflake"),
        ("select * from {t} where date_parse(seen, '%d/%m/%Y') > current_date", "trino"),
        ("select * from {t} where length(pin) > 14", "athena"),
        ("select * from {t} where datediff(day, opened_at, closed_at) < 0", "snowflake"),
        ("select * from {t} where payload.user.id is null", "bigquery"),
        ("select * from {t} where shipped_on > current_date", "postgres"),
        ("select a, b from {t} group by 1, 2 having count(*) > 3", "redshift"),
        ("select id, sum(amount) as total from {t} group by 1 having total < 0", "snowflake"),
        ("select n from (select count(*) as n from {t}) where n < 1000000", "trino"),
        ("select * from {t} as a left join {u} as b using (id) where b.id is null", "databricks"),
        (
            "select * from {t} a join {u} b on a.id = b.t_id where a.kind = 'x' and a.total != b.total",
            "trino",
        ),
        (
            "(select * from {t} except select * from {u}) union all (select * from {u} except from {t})",
            "duckdb",
        ),
        (
            "with o as (select *, lag(ends) over (partition by room order by starts) as before from {t})"
            " select * from o where before > starts",
            "duckdb",
        ),
        ("select * from {t} join analytics.shops s on s.id = shop_id where s.closed", "duckdb"),
    ],
)
def test_a_violation_is_derived_from_hand_written_sql(sql, dialect):
    result = trial(singular(sql, dialect))
    assert (result.proofs[0].outcome, result.weaknesses) == (Outcome.CAUGHT, ()), result


@pytest.mark.parametrize(
    "sql",
    [
        "select * from {t} where 1 = 0",
        "select * from {t} where amount > 10 and amount < 5",
        "select * from {t} where amount = null",
        "select * from {t} where kind not in ('a', null)",
        "select * from {t} where id <> id",
        "select id from {t} group by id having count(*) < 0",
        "with bad as (select * from {t} where amount < 0) select * from bad limit 0",
        "select 1 where false",
    ],
)
def test_sql_that_can_return_no_row_is_inert(sql):
    result = trial(singular(sql))
    assert (result.verdict, result.weaknesses) == (Verdict.INERT, (Weakness.BLIND,)), result


@pytest.mark.parametrize(
    ("condition", "verdict"),
    [
        ("valid_to = '9999-12-31 23:59:59'", "effective"),
        ("valid_from = '0001-01-01'", "effective"),
        ("wei > 1e17", "unproven"),
        ("wei < -1e19", "unproven"),
        ("wei = 10000000000000000000", "unproven"),
        ("dust > 0 and dust < 0.0000001", "unproven"),
        ("seen = '2024-01-01 00:00:00 UTC'", "unproven"),
    ],
)
def test_a_filter_that_rows_can_pass_is_never_inert(condition, verdict):
    assert trial(check(KEY, where=condition)).verdict == verdict
    assert trial(singular("select * from {t} where " + condition)).verdict == verdict


def test_text_between_two_bounds_is_never_inert():
    condition = "month > '2024-01' and month < '2024-06'"
    assert trial(check(KEY, where=condition)).verdict is Verdict.EFFECTIVE
    assert trial(singular("select * from {t} where " + condition)).verdict is not Verdict.INERT


def test_failing_to_find_a_violation_is_unproven_and_not_inert():
    result = trial(singular("select * from {t} where md5(name) = '0cc175b9c0f1b6a831c399e26977266f'"))
    assert result.verdict is Verdict.UNPROVEN
    assert result.proofs[0].reason == "no data was found that its SQL objects to"


def test_not_in_is_silenced_by_a_null_unless_a_test_forbids_one():
    lookup = singular("select * from {t} where shop_id not in (select id from {shops})")
    assert trial(lookup).weaknesses == (Weakness.NULL_BLIND,)
    assert trial(lookup, check(r.NotNull("id"), "shops")).verdict is Verdict.EFFECTIVE


def test_a_built_in_overridden_to_nothing_is_inert():
    assert (
        trial(singular("select id from {t} where id is null and id is not null", rules=(KEY,))).verdict
        == "inert"
    )


def test_a_placeholder_or_an_error_proves_nothing():
    test = singular("select * from {t} where dq_gap")
    with_gap = replace(test, query=replace(test.query, gaps=("the macro shop.rule",)))
    for unprovable in (
        with_gap,
        singular("select no_such_function(a) from {t}"),
        singular("select from where"),
    ):
        result = trial(unprovable)
        assert result.verdict is Verdict.UNPROVEN
        assert [proof.outcome for proof in result.proofs] == [Outcome.NOT_RUN]


def test_seeds_are_used_where_they_pass_and_replaced_where_they_do_not():
    def first_planted(*ids):
        seed = model("raw", rows=Table(("id",), ("INTEGER",), tuple((value,) for value in ids)))
        return (
            trial(check(KEY), models=[seed, model("t", "select id * 2 as id from {raw}")]).proofs[0].planted
        )

    assert first_planted("21", "22") == "a second row with id = 42"
    assert first_planted("21", "21") == "a second row with id = '1'"


def test_a_count_compared_with_a_filtered_table_is_seen_to_fail():
    active = "select count(distinct id) from {raw} where cur = 'Y' and gone is null"
    test = singular(f"select n from (select count(*) as n from {{t}}) where n < ({active})")
    assert trial(test).verdict is Verdict.EFFECTIVE
    # A parent has one row more than its child, so the count fails on the rows that the two tests could share.
    assert trial(test, check(r.Reference(("id",), "raw", ("id",)))).verdict is Verdict.EFFECTIVE
