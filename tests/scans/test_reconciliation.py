import pytest

from tests.scans.audits import audited, cited, project, survived

SALES = "select id, sold_on, amount from {{ source('raw', 'orders') }}"
MERGED = "{{ config(materialized='incremental', unique_key='sold_on') }}\n"
LATER = "{% if is_incremental() %} where sold_on >= (select max(sold_on) from {{ this }}) {% endif %}"
TOTALS = "select sold_on, sum(amount) as amount, count(*) as sales from {{ ref('stg_sales') }} %s group by 1"
TAKINGS = MERGED + TOTALS % LATER
SIDES = f"with a as (select * from {{{{ ref('takings') }}}}), d as ({TOTALS % ''})\n"
DIFFERS = " on a.sold_on = d.sold_on where a.amount is distinct from d.amount"
FULL_JOIN = SIDES + "select 1 from d full join a" + DIFFERS


@pytest.fixture
def aggregate(write_repo):
    def audit(check="", test="", *, sql=TAKINGS, name="takings", models=None, schema="", files=None):
        schema = (
            f"models:\n  - {{name: {name}, data_tests: [{test}], columns: [{{name:"
            f" sold_on, data_tests: [unique, not_null]}}]}}\n{schema}"
        )
        models = {"staging/stg_sales": SALES, f"marts/{name}": sql, **(models or {})}
        files = {**({"tests/check.sql": check} if check else {}), **(files or {})}
        return audited(write_repo(project(models, schema, files=files)))

    return audit


@pytest.mark.parametrize(
    "sql",
    [
        TAKINGS,
        MERGED + f"with days as ({TOTALS % LATER}) select *, amount / sales as mean from days",
        "{{ config(materialized='incremental', incremental_strategy='microbatch', event_time='sold_on',"
        " begin='2024-01-01', batch_size='day', unique_key='sold_on') }}" + TOTALS % "",
        MERGED + TOTALS % "where sold_on >= current_date - 3",
    ],
)
def test_an_incremental_aggregate_is_known_by_its_sql(aggregate, sql):
    finding = aggregate(sql=sql).only("DQ-6")
    assert finding.status == "confirmed"
    assert survived(finding) == {"V564"}


@pytest.mark.parametrize(
    "sql",
    [
        TOTALS % "",
        MERGED + TOTALS % "where amount > 0",
        MERGED + "select * from {{ ref('stg_sales') }} " + LATER,
        MERGED + "select id, max(sold_on) as sold_on from {{ ref('stg_sales') }} " + LATER + " group by id",
        MERGED + "select sold_on, array_agg(id) as ids from {{ ref('stg_sales') }} " + LATER + " group by 1",
    ],
    ids=["rebuilt", "every total is recomputed", "no totals", "deduplication", "lists"],
)
def test_these_cannot_drift_whatever_their_name(aggregate, sql):
    assert not aggregate(sql=sql, name="sales_daily").shown("DQ-6")


@pytest.mark.parametrize(("check", "status"), [("", "confirmed"), (FULL_JOIN, "refuted")])
def test_the_totals_may_come_from_a_view(aggregate, check, status):
    sql = MERGED + "select * from {{ ref('int_totals') }} " + LATER
    report = aggregate(check, sql=sql, models={"intermediate/int_totals": TOTALS % ""})
    assert report.only("DQ-6", "takings").status == status


def test_the_detail_is_what_is_totalled_and_not_the_calendar(aggregate):
    sql = (
        "select day, sum(s.amount) from {{ source('raw', 'events') }} left"
        " join {{ ref('stg_sales') }} as s on sold_on = day "
    )
    assert "from stg_sales" in aggregate(sql=MERGED + sql + LATER + " group by 1").only("DQ-6").title


def test_a_history_of_totals_is_meant_to_differ_from_the_present(aggregate):
    sql = "select current_date as sold_on, sum(amount) as amount from {{ ref('stg_sales') }} where amount > 0"
    assert aggregate(sql=MERGED + sql).only("DQ-6").status == "refuted"


def test_totals_that_are_only_ever_appended_may_be_a_history(aggregate):
    sql = "{{ config(materialized='incremental') }}" + TOTALS % ""
    assert aggregate(sql=sql).only("DQ-6").status == "flagged"


def test_a_name_alone_is_only_flagged(aggregate):
    sql = MERGED + "{{ vendor.roll_up(ref('stg_sales')) }}"
    assert aggregate(sql=sql, name="sales_daily").only("DQ-6").status == "flagged"


@pytest.mark.parametrize(
    "check",
    [
        SIDES + "select 1 from d join a" + DIFFERS,
        SIDES + "select 1 from a left join d" + DIFFERS,
        SIDES + "select 1 from d left join a" + DIFFERS,
        SIDES + "select 1 from d full join a on a.sold_on = d.sold_on where a.amount != d.amount",
        SIDES + "select 1 from d full join a on a.sold_on = d.sold_on where a.sales is distinct from d.sales",
        SIDES + "select sold_on from d except select sold_on from a",
        "{{ config(severity='warn') }}" + FULL_JOIN,
    ],
    ids=[
        "inner join",
        "from the aggregate",
        "from the detail",
        "NULL-blind",
        "counts only",
        "groups only",
        "warn",
    ],
)
def test_a_reconciliation_that_misses_a_change_is_cited(aggregate, check):
    finding = aggregate(check).only("DQ-6")
    assert finding.status == "confirmed"
    assert survived(finding) == {"V564"}
    assert "tests/check.sql:1" in cited(finding)


@pytest.mark.parametrize(
    "check",
    [
        FULL_JOIN,
        FULL_JOIN.replace("ref('stg_sales')", "source('raw', 'orders')"),
        SIDES + "select 1 from d full join a using (sold_on) where abs(coalesce(a.amount,"
        " 0) - coalesce(d.amount, 0)) > 0.01",
        SIDES + "select 1 from d full join a using (sold_on) where a.sold_on is"
        " null or d.sold_on is null or a.amount <> d.amount",
        SIDES + "(select sold_on, amount from d except select sold_on, amount from a)"
        " union all (select sold_on, amount from a except select sold_on, amount from d)",
        SIDES
        + "select sold_on from (select sold_on, amount from a union all select sold_on, -amount from d) as u"
        " group by 1 having sum(amount) <> 0",
        "select 1 where (select sum(amount) from {{ ref('takings') }})"
        " is distinct from (select sum(amount) from {{ ref('stg_sales') }})",
        FULL_JOIN + " and coalesce(a.sold_on, d.sold_on) < current_date",
    ],
    ids=[
        "full join",
        "with the source",
        "tolerance",
        "NULL checks",
        "except",
        "union",
        "grand total",
        "closed days",
    ],
)
def test_any_test_that_sees_the_drift_is_a_reconciliation(aggregate, check):
    assert aggregate(check).only("DQ-6").status == "refuted"


def test_counts_reconcile_an_aggregate_that_only_counts(aggregate):
    sql, check = (text.replace("sum(amount) as amount, ", "") for text in (TAKINGS, FULL_JOIN))
    assert aggregate(check.replace(".amount", ".sales"), sql=sql).only("DQ-6").status == "refuted"


@pytest.mark.parametrize(("join", "status"), [("full", "refuted"), ("inner", "confirmed")])
@pytest.mark.parametrize(
    "totals",
    [
        "select date_trunc('month', sold_at) as sold_on, shop_id, sum(price * quantity) as amount"
        " from {{ ref('stg_sales') }} where status = 'paid' group by 1, 2",
        "select cast(s.sold_at as date) as sold_on, s.shop_id, round(sum(p.amount), 2) as amount"
        " from {{ ref('stg_sales') }} as s join {{ source('raw',"
        " 'payments') }} as p on p.sale_id = s.id group by 1, 2",
        "select sold_on, shop_id, count(distinct buyer_id) as amount"
        " from {{ ref('stg_sales') }} group by 1, 2",
    ],
    ids=["filtered", "joined", "distinct"],
)
def test_richer_totals(aggregate, totals, join, status):
    check = (
        f"select 1 from ({totals}) as d {join} join {{{{ ref('takings') }}}} as a"
        " on a.sold_on = d.sold_on and a.shop_id = d.shop_id where a.amount is distinct from d.amount"
    )
    models = {"staging/stg_sales": "select * from {{ source('raw', 'orders') }}"}
    sql = MERGED + f"select * from ({totals}) as totals {LATER}"
    assert aggregate(check, sql=sql, models=models).only("DQ-6").status == status


def test_package_tests_are_judged_by_what_they_catch(aggregate):
    other = "compare_model: \"ref('stg_sales')\""
    totals = (
        "dbt_expectations.expect_table_aggregation_to_equal_other_table:"
        f" {{expression: sum(amount), {other}, group_by: [sold_on]}}"
    )
    assert aggregate(test=totals).only("DQ-6").status == "refuted"
    assert aggregate(test=f"dbt_utils.equal_rowcount: {{{other}}}").only("DQ-6").status == "confirmed"


def test_equality_with_a_rebuilt_twin_is_a_reconciliation(aggregate):
    test = "dbt_utils.equality: {compare_model: \"ref('int_fresh')\", compare_columns: [sold_on, amount]}"
    assert not aggregate(test=test, models={"intermediate/int_fresh": TOTALS % ""}).shown("DQ-6")


def test_a_tested_model_that_compares_the_two_may_be_a_reconciliation(aggregate):
    gaps = SIDES + "select a.amount - d.amount as gap from d full join a using (sold_on)"
    schema = (
        "  - {name: gaps, data_tests: [dbt_utils.expression_is_true: {expression: 'coalesce(gap, 1) = 0'}]}"
    )
    finding = aggregate(models={"audit/gaps": gaps}, schema=schema).only("DQ-6", "takings")
    assert finding.status == "flagged"
    assert "gaps" in finding.reason


def test_a_reconciliation_that_cannot_be_tried_leaves_a_doubt(aggregate):
    assert (
        aggregate("{{ vendor.compare(ref('takings'), ref('stg_sales')) }}").only("DQ-6").status == "flagged"
    )


def test_a_disabled_test_that_cannot_be_tried_leaves_none(aggregate):
    check = "{{ config(enabled=false) }} {{ vendor.compare(ref('takings'), ref('stg_sales')) }}"
    assert aggregate(check).only("DQ-6").status == "confirmed"


def test_a_soda_query_can_reconcile_a_dbt_model(aggregate):
    query = FULL_JOIN.replace("{{ ref('", "").replace("') }}", "").replace("\n", " ")
    files = {"checks.yml": f"checks for takings:\n  - failed rows:\n      fail query: {query}"}
    assert aggregate(files=files).only("DQ-6").status == "refuted"


@pytest.mark.parametrize(
    ("check", "status"),
    [
        ("select 1 from shop.takings having count(*) <> (select count(*) from stg_sales)", "flagged"),
        ("with takings as (select 1 as n) select n from takings where n < 0", "confirmed"),
    ],
)
def test_a_test_that_names_the_table_outright_leaves_a_doubt(aggregate, check, status):
    assert aggregate(check).only("DQ-6", "takings").status == status


def test_a_rate_from_a_lookup_is_not_the_detail(aggregate):
    sql = (
        "with signed as (select sold_on, -amount as amount from {{ ref('stg_sales') }} " + LATER + ")"
        " select s.sold_on, sum(s.amount * r.rate) as amount from signed as s"
        " left join {{ source('raw', 'events') }} as r on r.day = s.sold_on group by 1"
    )
    assert "from stg_sales" in aggregate(sql=MERGED + sql).only("DQ-6").title
