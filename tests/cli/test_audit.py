import json
import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import jsonschema
import pytest
import yaml

from dq_location.cli.main import COMMANDS, cli
from tests.history import change, commit, snapshot
from tests.shop import SCHEMA, SHOP, audit, dq_scan

PROJECT = Path(__file__).parents[2]
DQ_SCAN = Path(sys.executable).with_name("dq-scan")
WAIVER = '[[waivers]]\ndataset = "refunds"\nreason = "retired soon"\n'
WEAK = SHOP | {SCHEMA: SHOP[SCHEMA].replace("- unique", "- unique: {config: {severity: warn}}")}


def datasets(result):
    return {subject["dataset"] for it in result.new for subject in it["subjects"]}


@pytest.mark.parametrize(
    ("files", "code", "words"),
    [
        (SHOP, 1, "Gate failed"),
        (SHOP | {"dq-scan.toml": WAIVER}, 0, "Gate passed"),
        (
            SHOP | {"dq-scan.toml": WAIVER + "expires = 2020-01-01"},
            1,
            "dq-scan.toml:1: expired on 2020-01-01",
        ),
        (SHOP | {"dq-scan.toml": WAIVER.replace("refunds", "gone")}, 1, "dq-scan.toml:1: matches no finding"),
        (SHOP | {"dq-scan.toml": "targt = 'x'"}, 2, "dq-scan.toml:1: unknown key `targt`"),
        (SHOP | {"dq-scan-baseline.json": "<<<<<<<"}, 2, "dq-scan-baseline.json:1"),
        (SHOP | {"dq-scan.toml": WAIVER, SCHEMA: "models: ["}, 3, "Audit incomplete"),
        ({"README.md": "Hello"}, 3, "Nothing to audit"),
    ],
)
def test_exit_codes(write_repo, files, code, words):
    result = dq_scan("audit", write_repo(files), "--no-cache")
    assert result.exit_code == code
    assert words in result.output


@pytest.mark.parametrize(
    "options",
    [
        ["--class", "DQ-9"],
        ["--status", "open"],
        ["--owner", "nobody"],
        ["--path", "modles"],
        ["--select", "no_such_model"],
        ["--also", "pdf=report.pdf"],
        ["--output", "no/such/folder/report.txt"],
        ["--confirm"],
    ],
)
def test_a_mistaken_option_never_passes_the_gate(write_repo, options):
    assert dq_scan("audit", write_repo(SHOP), "--static", *options).exit_code == 2


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], {"orders", "refunds"}),
        (["--class", "dq-2"], {"orders"}),
        (["--owner", "finance"], {"refunds"}),
        (["--path", "models/marts/refunds.sql"], {"refunds"}),
        (["--select", "+orders"], {"orders"}),
        (["--class", "DQ-2,DQ-6", "--owner", "finance"], set()),
    ],
)
def test_filters_narrow_the_findings_and_the_gate(write_repo, options, expected):
    result = audit(write_repo(WEAK), *options)
    assert (datasets(result), result.code) == (expected, int(bool(expected)))


def test_listing_another_status_does_not_open_the_gate(write_repo):
    result = audit(write_repo(SHOP), "--status", "waived")
    assert (result.report["findings"], result.code) == ([], 1)


def test_a_baseline_excuses_old_findings_only_and_can_only_shrink_when_pruned(write_repo):
    root = write_repo(SHOP)
    file = root / "dq-scan-baseline.json"
    assert dq_scan("baseline", root, "--output", file).exit_code == 0
    assert (audit(root).code, audit(root, "--static").code, audit(root, "--no-baseline").code) == (0, 0, 1)
    change(root, {SCHEMA: WEAK[SCHEMA], "models/marts/refunds.sql": None})
    result = audit(root)
    assert (result.code, datasets(result), result.ended) == (1, {"orders"}, {("refunds", "deleted")})
    dq_scan("baseline", root, "--prune", "--output", file)
    assert json.loads(file.read_text())["known"] == []


def test_no_baseline_is_made_of_a_blocked_audit(write_repo):
    result = dq_scan("baseline", write_repo(SHOP | {SCHEMA: "models: ["}))
    assert (result.exit_code, result.stdout) == (3, "")


def test_every_format_is_the_same_on_every_run_and_the_tree_is_untouched(tmp_path):
    root, forms = PROJECT / "dbt_fixture", ("text", "json", "markdown", "html", "sarif", "junit")
    before, runs = snapshot(root), []
    for seed in "12":
        files = [f"--also={form}={tmp_path / form}" for form in forms]
        subprocess.run(
            [DQ_SCAN, "audit", root, *files], env=os.environ | {"PYTHONHASHSEED": seed}, capture_output=True
        )
        runs.append({form: (tmp_path / form).read_text() for form in forms})
    assert runs[0] == runs[1]
    assert snapshot(root) == before
    jsonschema.validate(
        json.loads(runs[0]["json"]), json.loads((PROJECT / "docs/report.schema.json").read_text())
    )


def imported(*arguments):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", DQ_SCAN, *arguments], capture_output=True, text=True
    )
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_nothing_heavy_is_imported_before_it_is_needed(write_repo):
    assert imported("--help").isdisjoint({"sqlglot", "jinja2", "yaml", "duckdb", "dagster"})
    static = imported("audit", write_repo(SHOP), "--static")
    assert "sqlglot" in static
    assert static.isdisjoint({"dagster", "duckdb", "rich"})


@pytest.mark.parametrize("name", COMMANDS)
def test_every_listed_command_loads(name):
    assert cli.get_command(None, name).name == name


def test_a_closed_pipe_is_quiet_and_keeps_the_exit_code(write_repo):
    with subprocess.Popen(
        [DQ_SCAN, "audit", write_repo(SHOP)], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 1)


def on_a_terminal(root, interrupt_at=None):
    controller, terminal = pty.openpty()
    process = subprocess.Popen(
        [DQ_SCAN, "audit", root],
        stdout=terminal,
        stderr=terminal,
        env={"TERM": "xterm", "PATH": os.environ["PATH"], "DQ_SCAN_NO_CACHE": "1"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    os.close(terminal)
    shown = b""
    with suppress(OSError), os.fdopen(controller, "rb", buffering=0) as screen:
        while chunk := screen.read(4096):
            shown += chunk
            if interrupt_at and interrupt_at in shown:
                process.send_signal(signal.SIGINT)
                interrupt_at = None
    return process.wait(), shown.decode()


def test_a_terminal_gets_a_progress_bar_and_colour(write_repo):
    code, shown = on_a_terminal(write_repo(SHOP))
    assert code == 1
    assert "Reading" in shown
    assert "\x1b[1;31mGate failed" in shown


def test_ctrl_c_ends_quietly():
    code, shown = on_a_terminal(PROJECT / "dbt_fixture", interrupt_at=b"Reading")
    assert code == 130
    assert "Traceback" not in shown


def test_the_action_and_the_hook_gate_a_weakened_test(write_repo, tmp_path):
    root = write_repo(SHOP)
    base = commit(root)
    [hook] = yaml.safe_load((PROJECT / ".pre-commit-hooks.yaml").read_text())
    steps = yaml.safe_load((PROJECT / "action.yml").read_text())["runs"]["steps"]
    [script] = [step["run"] for step in steps if step.get("id") == "audit"]
    (tmp_path / "dq-scan").symlink_to(DQ_SCAN.parents[1])
    variables = {
        "AUDITED": ".",
        "BASE": base,
        "STATIC": "true",
        "SARIF": tmp_path / "out.sarif",
        "RUNNER_TEMP": tmp_path,
        "DQ_SCAN_CACHE_DIR": tmp_path / "cache",
    }
    variables |= {name: tmp_path / name for name in ("GITHUB_STEP_SUMMARY", "GITHUB_OUTPUT")}
    variables["PATH"] = f"{DQ_SCAN.parent}:{os.environ['PATH']}"

    def run(command):
        return subprocess.run(
            ["bash", "-eo", "pipefail", "-c", command], cwd=root, env=variables, capture_output=True
        ).returncode

    assert (run(script), run(hook["entry"])) == (0, 0)
    change(root, {SCHEMA: WEAK[SCHEMA]})
    assert (run(script), run(hook["entry"])) == (1, 1)
    assert "Gate failed" in (tmp_path / "GITHUB_STEP_SUMMARY").read_text()
    assert json.loads((tmp_path / "out.sarif").read_text())["runs"][0]["results"]
    variables |= {"LABEL": "dq-scan-accept", "TITLE": "$(false) Let refunds repeat"}
    assert run(script) == 0
    assert "Let refunds repeat" in (tmp_path / "GITHUB_STEP_SUMMARY").read_text()
