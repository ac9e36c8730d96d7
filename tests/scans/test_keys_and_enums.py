import pytest

from tests.scans.audits import audited, cited, survived
from tests.scans.orders import (
    FROM_ORDERS,
    KEY,
    ORDERS,
    TO_CUSTOMERS,
    cases,
    configured,
    contracted,
    entry,
    shop,
)

RAW = "from {{ source('raw', 'orders') }}"
FEES = "case status when 'open' then 1 when 'paid' then 2 else 0 end"
JOIN = "join {{ ref('customers') }} as c"
REPORT = {"marts/report": f"select o.order_id, c.name {FROM_ORDERS} as o {JOIN} using (customer_id)"}
FOREIGN_KEY = (
    "constraints: [{type: not_null}, {type: foreign_key, to: ref('customers'), to_columns: [customer_id]}]"
)
ORPHANS = (
    f"select * {FROM_ORDERS} as o where not exists "
    "(select 1 from {{ ref('customers') }} as c where c.customer_id = o.customer_id)"
)


def pointing(tests, about="", **options):
    described = (tests, f"description: {about}") if about else tests
    return shop(entry("orders", order_id=KEY, customer_id=described), **options)


def branching(case=FEES, tests="", *, own=""):
    return shop(
        entry("orders", order_id=KEY, status=own),
        entry("stg_orders", status=tests),
        sql=f"select order_id, status,\n{case} as fee from {{{{ ref('stg_orders') }}}}",
        models={"staging/stg_orders": ORDERS},
    )


def accepting(values, config=""):
    return f"{{accepted_values: {{values: [{values}], config: {{{config}}}}}}}"


@pytest.mark.parametrize(
    **cases(
        described_as_mandatory=pointing(TO_CUSTOMERS, "Every order has a customer."),
        nulls_dropped_by_a_join=pointing(TO_CUSTOMERS, models=REPORT),
        orphans_dropped_by_a_join=pointing("not_null", models=REPORT),
        orphans_of_a_described_key=pointing("not_null", "Foreign key to customers."),
        orphans_dropped_inside_the_model=shop(
            entry("orders", order_id=KEY, customer_id=("", "description: Required. References customers.")),
            models=REPORT,
        ),
        unenforced_constraint=shop(contracted(customer_id=FOREIGN_KEY), adapter="snowflake"),
        untested_values=branching(),
        searched_case=branching(
            "case when status = 'open' then 1 when status in ('paid', 'sent') then 2 end"
        ),
        case_of_lower=branching(FEES.replace("case status", "case lower(status)")),
        values_that_only_warn=branching(tests=accepting("open, paid", "severity: warn")),
        values_that_differ=branching(tests=accepting("open, paid, refunded")),
    )
)
def test_an_unguarded_key_or_enum_is_confirmed(write_repo, files):
    findings = audited(write_repo(files)).shown("DQ-5", "orders")
    assert findings
    assert all(finding.status == "confirmed" and survived(finding) for finding in findings)


@pytest.mark.parametrize(
    **cases(
        both_tests=pointing(f"not_null, {TO_CUSTOMERS}", models=REPORT),
        described_as_optional=pointing(TO_CUSTOMERS, "Null for guest checkouts."),
        left_null_by_a_join=pointing(
            TO_CUSTOMERS,
            sql=f"select o.order_id, c.customer_id {RAW} as o left join {{{{ ref('customers') }}}} as c "
            "on o.name = c.name",
        ),
        enforced_constraint=shop(contracted(customer_id=FOREIGN_KEY), adapter="postgres"),
        covered_constraint=shop(
            contracted(customer_id=f"{FOREIGN_KEY}, data_tests: [{TO_CUSTOMERS}]"), adapter="snowflake"
        ),
        singular_test_of_orphans=pointing("not_null", models=REPORT, files={"tests/check.sql": ORPHANS}),
        singular_test_of_nulls=pointing(
            TO_CUSTOMERS,
            models=REPORT,
            files={"tests/check.sql": f"select * {FROM_ORDERS} where customer_id is null"},
        ),
        values_tested_upstream=branching(tests=accepting("open, paid")),
        values_tested_on_the_model=branching(own=accepting("open, paid")),
        unknown_value_handed_on=branching(
            "case status when 'o' then 'open' when 'p' then 'paid' else status end"
        ),
        filtered_to_its_members=shop(
            entry("orders", order_id=KEY),
            sql=f"select order_id, {FEES} as fee {RAW} where status in ('open', 'paid')",
        ),
        same_flag_twice=branching(
            "case when status in ('a', 'b') then 1 end as n, case when status in ('a', 'b') then amount end"
        ),
        attribute_from_a_list=shop(
            entry("orders", order_id=KEY, status="{relationships: {to: ref('statuses'), field: status}}"),
            files={"seeds/statuses.csv": "status\nopen\n"},
        ),
        blank_member=branching(tests=accepting("open, paid, ''")),
        several_spellings_of_yes=branching(
            "case when status = 'y' then 1 when status = 'yes' then 1 else 0 end"
        ),
        key_fetched_from_its_parent=pointing(
            TO_CUSTOMERS,
            sql=f"select o.order_id, c.customer_id {RAW} as o {JOIN} on o.name = c.name",
        ),
        yes_or_no=branching("case when status = 'paid' then 1 else 0 end"),
        else_is_the_last_member=branching(
            "case status when 'open' then 'Open' when 'paid' then 'Paid' else 'Refunded' end",
            accepting("open, paid, refunded"),
        ),
        result_tested_for_nulls=shop(
            entry("orders", order_id=KEY, fee="not_null"),
            sql=f"select order_id, {FEES.replace('else 0', '')} as fee {RAW}",
        ),
        result_tested_for_values=shop(
            entry("orders", order_id=KEY, fee=accepting("1, 2")), sql=f"select order_id, {FEES} as fee {RAW}"
        ),
    )
)
def test_a_guarded_or_optional_column_is_not_reported(write_repo, files):
    assert not audited(write_repo(files)).shown("DQ-5")


def test_a_foreign_key_that_may_be_optional_is_flagged(write_repo):
    (finding,) = audited(write_repo(pointing(TO_CUSTOMERS))).shown("DQ-5")
    assert (finding.rule, finding.status) == ("nullable-foreign-key", "flagged")


def test_a_few_codes_of_a_catalogue_are_flagged(write_repo):
    files = branching(FEES.replace("open", "59400").replace("paid", "59510"))
    assert audited(write_repo(files)).only("untested-enum").status == "flagged"


def test_a_lenient_not_null_is_reported_once(write_repo):
    report = audited(write_repo(pointing(f"{TO_CUSTOMERS}, {configured('not_null', 'severity: warn')}")))
    assert [finding.defect for finding in report.shown("DQ-2") + report.shown("DQ-5")] == ["DQ-2"]


def test_an_enum_finding_cites_its_case(write_repo):
    finding = audited(write_repo(branching())).only("untested-enum")
    assert cited(finding)[0] == "models/marts/orders.sql:2"
    assert survived(finding) == {"V560"}
