"""Each member of a violation's family, with a test that misses it and the same test mended."""

import pytest

from dq_location.model import rule as r
from dq_location.model.data_test import Kind
from dq_location.model.dataset import DatasetKind
from dq_location.model.loading import Snapshot
from dq_location.model.proof import Gap, Outcome, Verdict, Weakness
from dq_location.model.table import Table
from dq_location.model.values import replace
from tests.oracles.builders import check, model, singular, trial

DAILY = model("daily", "select day, sum(n) as n from {sales} group by day")
TOTALS = "(select day, sum(n) as n from {sales} group by 1)"
MONTH_OLD = "seen_at < current_date - interval 30 day"
STALE = "max(seen_at) < current_date - interval 1 day"


def seed(*rows):
    table = Table(("id", "fee"), ("INTEGER", "INTEGER"), rows)
    return replace(model("known", rows=table), kind=DatasetKind.SEED)


@pytest.mark.parametrize(
    ("gap", "sql", "weak", "sound"),
    [
        (Gap.NULL_COMPARED, "select * from {t} where paid ? due", "<>", "is distinct from"),
        (
            Gap.NULL_COMPARED,
            "select * from {t} where ?",
            "not (ends > starts)",
            "(ends > starts) is not true",
        ),
        (
            Gap.NULL_COMPARED,
            "select * from (select a - b as gap from {t}) where abs(gap) > 0.5 ?",
            "",
            "or gap is null",
        ),
        (Gap.NULL_COMPARED, "select * from {t} where fee < 0 and ? <> 'void'", "kind", "coalesce(kind, '')"),
        (
            Gap.NULL_IN_KEY,
            "select k from (select ? as k from {t}) where k is not null group by k having count(*) > 1",
            "shop || '-' || promo",
            "coalesce(shop, '') || '-' || coalesce(promo, '')",
        ),
        (
            Gap.MISSING_ROW,
            f"select 1 from {{daily}} d ? join {TOTALS} s on s.day = d.day where d.n is distinct from s.n",
            "left",
            "full",
        ),
        (
            Gap.MISSING_ROW,
            "select 1 from {known} k ? join {t} on t.id = k.id where t.fee is distinct from k.fee",
            "inner",
            "left",
        ),
        (Gap.NO_ROWS, "select 1 from {t} ? having count(*) < 3", "group by shop", ""),
        (Gap.NO_ROWS, f"select 1 from {{t}} having {STALE} ?", "", "or count(*) = 0"),
        (
            Gap.REPEATED_ROW,
            "(select a from {t} ? select a from {u}) union all (select a from {u} ? select a from {t})",
            "except",
            "except all",
        ),
        (Gap.OLD_ROW, "select * from {t} where fee < 0 ?", "and sold_at > current_date - interval 7 day", ""),
        (
            Gap.OLD_ROW,
            "select * from {t} where fee < 0 ?",
            "and sold_at between current_date - 9 and current_date - 5",
            "",
        ),
        (
            Gap.ZERO_DIVISOR,
            "select * from {t} where a is null or b is null or abs(a - b) ?",
            "/ nullif(a, 0) > 0.1",
            "> a * 0.1",
        ),
        (Gap.PAST_LIMIT, "select * from (select * from {t} ?) where fee < 0 limit 5", "limit 1000", ""),
        (
            Gap.PAST_LIMIT,
            "with few as (select id from {t} ?) select id from few group by id having count(*) > 1",
            "limit 100",
            "",
        ),
        (Gap.MANY_ROWS, "select id from {t} group by id having count(*) ?", "= 2", ">= 2"),
        (
            Gap.NO_ROWS,
            f"select 1 from (select max(id) as id from {{t}}) left join {{u}} using (id) where {MONTH_OLD} ?",
            "",
            "or id is null",
        ),
    ],
)
def test_a_gap_weakens_a_test_until_it_is_mended(gap, sql, weak, sound):
    missed, mended = (
        trial(singular(sql.replace("?", part)), models=[DAILY, seed(("1", "5"))]) for part in (weak, sound)
    )
    assert (missed.verdict, missed.gaps) == (Verdict.WEAKENED, (gap,)), missed
    assert [proof.outcome for proof in missed.proofs] == [Outcome.CAUGHT, Outcome.SURVIVED]
    assert mended.verdict is Verdict.EFFECTIVE, mended


@pytest.mark.parametrize(
    "sql",
    [
        "select 1 from {t} having count_if(fee < 0) / count(*) > 0.01",
        "select 1 from {t} where kind = 'a' having count(fee) < count(*) * 0.9",
    ],
)
def test_a_share_is_a_singular_tests_rule_and_a_gap_in_a_macro(sql):
    assert trial(singular(sql)).verdict is Verdict.EFFECTIVE
    assert trial(replace(singular(sql), kind=Kind.GENERIC)).gaps == (Gap.DILUTED,)


@pytest.mark.parametrize(
    "sql",
    [
        "select * from {t} where fee < 0",
        "select * from {t} where not (fee >= 0)",
        "select * from (select * from {t} where fee < 0 limit 10)",
        "select * from {t} where shipped_at < ordered_at",
        "select * from {t} where length(code) <> 5",
        "select * from {t} where born_on > current_date - interval 18 year",
        "select 1 from {t} having max(sold_at) > current_date + interval 1 day",
        "select id from {t} group by id having sum(fee) < 0",
        "select * from {t} join {shops} s on s.id = shop_id where t.opened_on < s.opened_on",
        "select * from {t} where sold_on + interval (days) day >= current_date",
        "select id from {t} except select id from {u}",
    ],
)
def test_a_row_that_breaks_nothing_is_no_gap(sql):
    result = trial(singular(sql))
    assert result.verdict is Verdict.EFFECTIVE, result


def test_a_row_outside_a_declared_slice_is_no_gap():
    assert trial(check(r.RowRule("fee >= 0"), where="kind <> 'void'")).verdict is Verdict.EFFECTIVE


@pytest.mark.parametrize(
    ("paid", "guards", "verdict"),
    [
        ("paid", [], "weakened"),
        ("coalesce(paid, 0)", [], "effective"),
        ("paid", [check(r.NotNull("paid"))], "effective"),
        ("paid", [check(r.NotNull("paid"), "raw")], "effective"),
        ("paid", [check(r.NotNull("paid"), severity="warn")], "weakened"),
        (
            "paid",
            [replace(singular("select 1 from {t} where paid is null"), columns=("paid",))],
            "effective",
        ),
    ],
)
def test_only_a_null_that_can_get_there_counts(paid, guards, verdict):
    built = model("t", f"select {paid} as paid, 10 as due from {{raw}}")
    assert trial(singular("select * from {t} where paid <> due"), *guards, models=[built]).verdict == verdict


@pytest.mark.parametrize(("days", "verdict"), [(1, "inert"), (3, "weakened")])
def test_a_window_on_a_test_of_age_empties_when_the_feed_stops(days, verdict):
    sql = "select 1 from {t} where WINDOW having max(seen_at) < now() - interval 1 day"
    window = f"seen_at > now() - interval {days} day"
    result = trial(
        singular(sql.replace("WINDOW", window), rules=(r.Recency("seen_at", 86400),), where=window)
    )
    assert (result.verdict, result.weaknesses) == (verdict, (Weakness.STALE_SLICE,))


def test_a_seed_with_only_a_header_is_dead_as_expected_rows_and_harmless_as_exceptions():
    expected = singular(
        "select 1 from {t} right join {known} k using (id) where t.fee is distinct from k.fee"
    )
    assert trial(expected, models=[seed()]).weaknesses == (Weakness.EMPTY_SEED,)
    excepted = singular("select 1 from {t} where fee < 0 and id not in (select id from {known})")
    assert trial(excepted, models=[seed()]).verdict is Verdict.EFFECTIVE


@pytest.mark.parametrize(
    ("sql", "weaknesses"),
    [("select id as key from {raw}", (Weakness.MISSING_COLUMN,)), ("select *, 1 as key from {raw}", ())],
)
def test_a_column_is_missing_only_where_every_column_is_known(sql, weaknesses):
    assert trial(check(r.NotNull("id")), models=[model("t", sql)]).weaknesses == weaknesses


@pytest.mark.parametrize(("current", "verdict"), [("date '9999-12-31'", "inert"), (None, "effective")])
def test_a_slice_may_ask_for_a_null_that_a_snapshot_never_holds(current, verdict):
    history = model(
        "t", "select id, at_ from {raw}", loading=Snapshot(("id",), "at_", current_valid_to=current)
    )
    assert trial(check(r.Unique(("id",)), where="dbt_valid_to is null"), models=[history]).verdict == verdict


def test_a_threshold_above_one_is_out_of_reach_of_a_single_row():
    result = trial(singular("select 1 from {t} having avg(fee) < 0", error_if="> 5"))
    assert (result.verdict, result.weaknesses) == (Verdict.INERT, (Weakness.UNREACHABLE,))


def test_a_null_leaves_a_slice_on_its_own_column():
    sql = "select day from {t} where day is null and timestamp(day) >= timestamp('2024-01-01')"
    result = trial(singular(sql, "bigquery"))
    assert (result.verdict, result.proofs[0].planted) == (Verdict.INERT, "a row with day = NULL")
    assert "also filters on day" in result.proofs[0].reason
