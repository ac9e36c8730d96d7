import json

import pytest

from dq_location.model.proof import Oracle, Verdict
from tests.scans.audits import SOURCES, audited, project

ORDERS = {"marts/orders": "select id, seen from {{ source('raw', 'orders') }}"}


def feed(loaded_at, level="error_after"):
    table = {
        "name": "orders",
        "loaded_at_field": loaded_at,
        "freshness": {level: {"count": 1, "period": "day"}},
    }
    return {SOURCES: json.dumps({"sources": [{"name": "raw", "tables": [table]}]})}


@pytest.mark.parametrize(
    ("adapter", "loaded_at"),
    [
        ("snowflake", "to_timestamp_ntz(loaded_at::number)"),
        ("snowflake", "to_timestamp_ltz(loaded_at / 1000)"),
        ("snowflake", "to_timestamp(loaded_at, 3)"),
        ("snowflake", "dateadd(sec, loaded_at, '1970-01-01')"),
        ("bigquery", "timestamp_micros(cast(seen as int64))"),
        ("bigquery", "parse_timestamp('%Y%m%d', _table_suffix)"),
        ("postgres", "to_timestamp(seen / 1000)"),
        ("clickhouse", "toDateTime(seen)"),
    ],
)
def test_a_feed_ages_however_its_load_time_is_stored(write_repo, adapter, loaded_at):
    report = audited(write_repo(project(ORDERS, adapter=adapter, files=feed(loaded_at))))

    (trial,) = report.audit.evidence.trials.values()
    assert (trial.verdict, trial.proofs[0].oracle) == (Verdict.EFFECTIVE, Oracle.STALE)


def test_a_window_on_a_count_since_1970_leaves_old_rows_behind(write_repo):
    schema = """
        models:
          - name: orders
            columns:
              - name: id
                data_tests:
                  - unique:
                      config: {where: "timestamp_micros(seen) > current_timestamp - interval 3 day"}
    """
    finding = audited(write_repo(project(ORDERS, schema, adapter="bigquery"))).only("rolling-slice")

    assert (finding.proofs[0].oracle, finding.proofs[0].basis) == (Oracle.SLICE, "own_sql")


def test_real_dbt_agrees_on_a_feed_whose_load_time_is_a_number(write_repo):
    files = project(
        ORDERS,
        adapter="bigquery",
        job="dbt source freshness",
        files=feed("timestamp_millis(seen)", "warn_after"),
    )

    finding = audited(write_repo(files), confirm=True).only("freshness-cannot-fail")

    assert (finding.status, finding.proofs[0].confirmed) == ("confirmed", True)
