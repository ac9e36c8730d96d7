import os

import pytest

from benchmarks.generated import Size, generate
from dq_location.oracles import allowance, following
from tests.shop import SHOP, audit

# Each source starts a chain of so many models, and only the last of them has a test.
CHAINS = {"long": 12, "short": 3}


def chains():
    files = {name: SHOP[name] for name in SHOP if name.endswith(("dbt_project.yml", "nightly.yml"))}
    files["models/sources.yml"] = "sources: [{name: raw, tables: [{name: long}, {name: short}]}]"
    for name, length in CHAINS.items():
        parents = [f"source('raw', '{name}')", *(f"ref('{name}_{at}')" for at in range(length - 1))]
        files |= {
            f"models/{name}_{at}.sql": f"select id from {{{{ {it} }}}}" for at, it in enumerate(parents)
        }
        files[f"models/{name}.yml"] = (
            f"models: [{{name: {name}_{length - 1}, columns: [{{name: id, data_tests: [unique]}}]}}]"
        )
    return files


@pytest.mark.parametrize(
    ("effort", "fates"),
    [(0, ["not_run", "not_run"]), (30, ["not_run", "stopped"]), (4000, ["stopped", "stopped"])],
)
def test_what_can_be_afforded_is_followed_to_the_end(write_repo, monkeypatch, effort, fates):
    """An even share of 30 would take none of the twelve incidents through three models."""
    monkeypatch.setattr(allowance, "FOR_FAULTS", allowance.Limits(0, 0))
    monkeypatch.setattr(allowance, "FOR_SOURCES", allowance.Limits(1, effort))
    faults = {it["name"]: it["faults"] for it in audit(write_repo(chains())).report["datasets"]}
    assert [faults[f"raw.{name}"]["duplicate row"] for name in CHAINS] == fates


@pytest.mark.parametrize(("effort", "tried"), [(10, [False, True]), (1000, [True, True])])
def test_late_rows_are_planted_where_that_costs_least(write_repo, monkeypatch, effort, tried):
    monkeypatch.setattr(allowance, "FOR_LATE_ROWS", effort)
    files = chains()
    for name in CHAINS:
        files[f"models/{name}_2.sql"] += "{{ config(materialized='incremental', unique_key='id') }}"
    faults = {it["name"]: it["faults"] for it in audit(write_repo(files)).report["datasets"]}
    assert [faults[f"raw.{name}"]["late row"] != "not_run" for name in CHAINS] == tried


@pytest.mark.parametrize("effort", [5, 20])
def test_what_is_followed_does_not_depend_on_the_cores(tmp_path, monkeypatch, effort):
    for account in ("FOR_FAULTS", "FOR_SOURCES", "FOR_MODELS"):
        monkeypatch.setattr(allowance, account, allowance.Limits(1, effort))
    monkeypatch.setattr(following, "_FAULTS_WORTH_A_MEMBER", 1)
    project, reports = generate(tmp_path, Size(models=12, depth=3)), []
    for cores in (1, 2, 3):
        monkeypatch.setattr(os, "sched_getaffinity", lambda _, cores=cores: range(cores), raising=False)
        reports.append(audit(project).report)
    assert reports[0] == reports[1] == reports[2]
    assert 0 < reports[0]["protection"]["total"]["not_run"] < reports[0]["protection"]["total"]["planted"]
