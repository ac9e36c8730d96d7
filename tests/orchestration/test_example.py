"""The example project, as `make run` shows it and once it is repaired."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import urlopen

import dagster as dg

from dq_location.model.finding import DefectClass
from dq_location.model.proof import Oracle
from dq_location.orchestration import Watched
from dq_location.orchestration.deployment import FIXTURE
from tests.history import snapshot
from tests.orchestration.support import audit, browser_page, free_port, listening, rows, until

COMMAND = Path(sys.executable).with_name("dq-scan")


def test_every_oracle_is_in_a_blocking_check_and_only_the_repaired_copy_is_certified(tmp_path, instance):
    copy = shutil.copytree(FIXTURE, tmp_path / "example")
    example = Watched("example", str(copy))
    run = audit(instance, example)
    assert ("report" in run.assets, "certified" in run.assets) == (True, False)
    assert all(run.assets[defect.slug]["confirmed"] for defect in DefectClass)
    # DQ-8's findings are of low severity, so its check only warns.
    assert set(run.checks) - run.blocking == {DefectClass.COVERAGE_SHAPE.slug}
    assert all(check.blocking for check in run.checks.values())
    shown = {row["oracle"] for check in run.checks.values() for row in rows(check.metadata["experiments"])}
    assert shown >= set(Oracle)
    assert "```diff" in run.assets["report"]["findings"]

    subprocess.run([COMMAND, "fix", copy, "--write"], check=False)
    repaired = audit(instance, example)
    assert "certified" in repaired.assets
    assert repaired.assets["report"]["fixed"] >= len(DefectClass)
    assert repaired.assets["report"]["protection %"] > run.assets["report"]["protection %"]


@contextmanager
def serving_ui(home, port):
    """Yields what the command has printed by the time that it names the page."""
    command = [COMMAND, "ui", FIXTURE, "--home", home, "--port", str(port)]
    environment = os.environ | {"XDG_CACHE_HOME": str(home / "cache")}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            said = ""
            while "http://" not in said:
                said += (line := process.stdout.readline())
                assert line, [said, *(log.read_text() for log in home.glob("dagster.log"))]
            yield said
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 0


@contextmanager
def port_taken(port):
    """As by an outgoing connection, which holds a port without listening on it."""
    with socket.socket() as holder:
        with suppress(OSError):
            holder.bind(("127.0.0.1", port))
        yield


def test_the_ui_opens_with_the_audit_beside_green_dbt_checks(tmp_path, temporary):
    before, home, port = snapshot(FIXTURE), tmp_path / "home", free_port()
    with port_taken(port + 1), serving_ui(home, port) as said:
        assert "Gate failed" in said
        assert re.search(r"\b([1-9]\d*) of \1 checks passed", said)
        with dg.DagsterInstance.from_config(str(home)) as instance:
            report = instance.get_latest_materialization_event(dg.AssetKey([FIXTURE.name, "report"]))
        with urlopen(report.asset_materialization.metadata["full report"].url) as response:
            assert b"fct_host_payouts" in response.read()
        with browser_page() as page:
            page.goto(re.search(r"http://\S+", said)[0])
            page.get_by_text("Gate failed").first.wait_for()
    until(lambda: not listening(port))
    assert snapshot(FIXTURE) == before
    assert not list(temporary.glob("dq-scan-*"))
