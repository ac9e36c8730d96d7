import logging

import dagster as dg
import pytest
from apprise.plugins.custom_json import NotifyJSON

from dq_location.model.values import replace
from dq_location.orchestration import Site, Watched, alerts, audit_definitions
from dq_location.orchestration.tags import ATTEMPT_TAG, REPOSITORY_TAG
from tests.history import change, commit
from tests.orchestration.support import REPAIR, SCHEMA, SOUND, TOKEN, WEAKEN, audit, everything_logged


@pytest.fixture
def root(write_repo):
    return write_repo(SOUND)


@pytest.fixture
def shop(root, receiver):
    return Watched("shop", str(root), alerts=(receiver.url,))


def test_a_finding_is_told_once_with_all_that_its_owner_needs(root, shop, instance, receiver):
    sha = commit(root, WEAKEN)
    run = audit(instance, shop, site=Site(url="https://dagster.example.com"))
    (alert,) = receiver.alerts
    assert alert["title"] == f"shop: 1 new finding in commit {sha[:7]}"
    for part in (
        "model: orders",
        "owner: sales",
        f"{SCHEMA}:10",
        f"dagster.example.com/runs/{run.result.run_id}",
    ):
        assert part in alert["message"]
    for files in (None, REPAIR):
        commit(root, files)
        audit(instance, shop)
    audit(instance, shop, ref=sha)
    assert len(receiver.alerts) == 1
    commit(root, WEAKEN)
    audit(instance, shop)
    assert len(receiver.alerts) == 2


def test_an_alert_that_reached_nobody_is_sent_by_the_next_audit(root, shop, instance, receiver):
    change(root, WEAKEN)
    receiver.up = False
    shop = replace(shop, alerts=("${NO_SUCH_VARIABLE}", f"nonsense {TOKEN}", receiver.url))
    assert "report" in audit(instance, shop).assets
    logged = everything_logged(instance)
    assert all(
        it in logged for it in ("NO_SUCH_VARIABLE is not set", "not an Apprise URL", "delivery failed")
    )
    assert TOKEN not in logged
    receiver.up = True
    audit(instance, shop)
    assert len(receiver.alerts) == 1


def test_a_blocked_audit_is_told_once_and_brings_no_old_news_back(root, shop, instance, receiver):
    for files in (WEAKEN, {SCHEMA: ("models:", "models: [")}, {}, {SCHEMA: ("models: [", "models:")}):
        change(root, files)
        audit(instance, shop)
    assert [it["title"] for it in receiver.alerts] == [
        "shop: 1 new finding in the folder",
        "shop: the audit of the folder is incomplete",
    ]


def test_text_from_the_repository_mentions_nobody(root, shop, instance, receiver):
    change(root, WEAKEN)
    change(root, {SCHEMA: ("sales", '"<!channel> @everyone\\nRun: x"')})
    audit(instance, shop)
    message = receiver.alerts[0]["message"]
    assert "channel" in message
    assert ("<!channel" in message, "@everyone" in message, message.count("\nRun: ")) == (False, False, 1)


def on_failure(instance, watched, run_id):
    (sensor,) = (it for it in audit_definitions([watched]).sensors if it.name == "crashed_audits")
    (failure,) = instance.all_logs(run_id, of_type=dg.DagsterEventType.RUN_FAILURE)
    context = dg.build_run_status_sensor_context(
        sensor.name, failure.dagster_event, instance, instance.get_run_by_id(run_id)
    )
    sensor(context.for_run_failure())


@pytest.mark.parametrize("only", [None, ["certified"]])
def test_a_failed_gate_is_no_crash(root, shop, instance, receiver, only):
    change(root, WEAKEN)
    run = audit(instance, shop, only=only)
    receiver.alerts.clear()
    on_failure(instance, shop, run.result.run_id)
    assert not receiver.alerts


def test_a_mistyped_ref_alerts_nobody(root, shop, instance, receiver):
    commit(root)
    run = audit(instance, shop, ref="mian")
    assert not run.result.success
    on_failure(instance, shop, run.result.run_id)
    assert not receiver.alerts


def test_a_crash_is_a_message_of_its_own_and_retries_add_none(shop, remote, instance, receiver):
    remote.up = False
    shop = replace(shop, source=remote.url)
    for attempt in "12":
        on_failure(instance, shop, audit(instance, shop, tags={ATTEMPT_TAG: attempt}).result.run_id)
    (alert,) = receiver.alerts
    assert alert["title"] == "shop: the audit crashed"
    assert "503" in alert["message"]
    assert TOKEN not in alert["message"]


def test_a_run_whose_process_died_is_a_crash(shop, instance, receiver):
    run = instance.add_run(dg.DagsterRun(shop.job_name, tags={REPOSITORY_TAG: "shop"}))
    instance.report_run_failed(run, "Exceeded maximum runtime.")
    on_failure(instance, shop, run.run_id)
    assert "Exceeded maximum runtime." in receiver.alerts[0]["message"]


@pytest.mark.parametrize("limit", [160, 2000])
def test_an_alert_fits_its_service_and_keeps_its_link(shop, receiver, monkeypatch, limit):
    monkeypatch.setattr(NotifyJSON, "body_maxlen", limit)
    alert = alerts.Alert("shop", ["DB_PASSWORD=hunter2", *["é" * 50] * 100], "warning")
    assert alerts.send(alert, shop, "https://dagster.test/runs/1", logging.getLogger())
    (message,) = (it["message"] for it in receiver.alerts)
    assert limit - 110 < len(message.encode()) <= limit
    assert message.startswith("DB_PASSWORD=***")
    assert message.endswith("...\nRun: https://dagster.test/runs/1")
