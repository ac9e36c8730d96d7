"""A grouped finding speaks only of the subjects that count."""

import pytest

from tests.history import change, commit
from tests.shop import SHOP, audit, dq_scan

REFUNDS, TIPS = "models/marts/refunds.sql", "models/marts/tips.sql"
ADDED = {TIPS: SHOP[REFUNDS].replace("refund_id", "tip_id").replace("finance", "hosts")}


def empty_load(result):
    [finding] = [it for it in result.new if it["rule"] == "empty-load-passes"]
    return finding


def assert_is_about_tips(finding):
    assert finding["title"].startswith("tips can be empty")
    assert finding["locations"][0]["file"] == TIPS
    assert REFUNDS not in {place["file"] for place in finding["locations"]}


def test_both_models_share_a_finding(write_repo):
    assert len(empty_load(audit(write_repo(SHOP | ADDED)))["subjects"]) == 2


def test_against_a_base(write_repo):
    root = write_repo(SHOP)
    commit(root)
    change(root, ADDED)
    finding = empty_load(audit(root, "--base", "HEAD"))
    assert_is_about_tips(finding)
    assert [(it["dataset"], it["new"]) for it in finding["subjects"]] == [("refunds", False), ("tips", True)]


def test_against_a_baseline(write_repo):
    root = write_repo(SHOP)
    dq_scan("baseline", root, "--output", root / "dq-scan-baseline.json")
    change(root, ADDED)
    assert_is_about_tips(empty_load(audit(root)))


def test_beside_a_waiver(write_repo):
    waiver = {"dq-scan.toml": '[[waivers]]\ndataset = "refunds"\nreason = "retired soon"'}
    result = audit(write_repo(SHOP | ADDED | waiver))
    assert_is_about_tips(empty_load(result))
    waived = (it["title"] for it in result.report["findings"] if it["status"] == "waived")
    assert any(title.startswith("refunds can be empty") for title in waived)


@pytest.mark.parametrize("options", [("--owner", "hosts"), ("--path", TIPS)])
def test_behind_a_filter(write_repo, options):
    assert_is_about_tips(empty_load(audit(write_repo(SHOP | ADDED), *options)))


def test_a_waiver_for_the_first_subjects_file_covers_no_other(write_repo):
    waiver = {"dq-scan.toml": f'[[waivers]]\npath = "{REFUNDS}"\nreason = "retired soon"'}
    assert_is_about_tips(empty_load(audit(write_repo(SHOP | ADDED | waiver))))
