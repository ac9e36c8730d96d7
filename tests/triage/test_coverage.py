from dq_location.audit.pipeline import Options, audit
from tests.scans.audits import SCHEMA, project

INCREMENTAL = "{{ config(materialized='incremental') }}\n"


def coverage(write_repo, files):
    found = audit(write_repo(files), Options()).coverage
    return {defect.value: (entry.state.value, entry.detail) for defect, entry in found.items()}


def test_a_class_with_nothing_to_look_at_says_why(write_repo):
    found = coverage(write_repo, {"checks.yml": "checks for orders: [row_count > 0]"})
    assert found["DQ-6"] == ("n/a", "no incremental aggregates")
    assert found["DQ-8"] == ("n/a", "no models")
    assert found["DQ-4"] == ("checked", "1 candidate -> 1 finding")


def test_sql_that_cannot_be_followed_is_counted_and_named(write_repo):
    found = coverage(write_repo, project({"marts/orders": INCREMENTAL + "{{ vendor.build() }}"}))
    for defect in ("DQ-1", "DQ-5", "DQ-6", "DQ-8"):
        assert found[defect][0] == "partial"
        assert "1 model with no readable SQL (models/marts/orders.sql)" in found[defect][1]


def test_a_file_that_the_framework_rejects_blocks_and_is_named(write_repo):
    state, detail = coverage(write_repo, project({"marts/orders": "select 1 as id"}, "models: ["))["DQ-7"]
    assert state == "blocked"
    assert detail.startswith(SCHEMA)
