"""The example project, repaired: by the tutorial's own commands, and under real dbt."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from dq_location.model.proof import Oracle
from tests.fixes.repairs import contents
from tests.shop import audit, dq_scan

ROOT = Path(__file__).parents[2]
TUTORIAL = (ROOT / "docs/tutorial.md").read_text()


def example(folder):
    built = shutil.ignore_patterns("target", "logs", "*.duckdb")
    return shutil.copytree(ROOT / "dbt_fixture", folder / "dbt_fixture", ignore=built)


def test_each_command_of_the_tutorial_exits_as_it_says(tmp_path):
    example(tmp_path)
    commands = "".join(re.findall(r"```sh\n(.*?)```", TUTORIAL, re.DOTALL)).splitlines()
    promised = [command.partition("# exits ")[2] or "0" for command in commands]
    script = "".join(f'{command}\necho "status $?"\n' for command in commands)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {"PATH": path, "HOME": str(tmp_path), "DO_NOT_TRACK": "1", "DBT_USE_COLORS": "false"}

    output = subprocess.run(
        ["bash", "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True, check=False
    ).stdout

    assert re.findall(r"^status (\d+)$", output, re.MULTILINE) == promised, output
    (failed,) = set(re.findall(r"Failure in test (\w+)", output))
    assert failed.startswith("accepted_values_stg_rentals_pricing_tier")
    (shown,) = re.findall(r"```yaml\n(.*?)```", TUTORIAL, re.DOTALL)
    assert shown in (tmp_path / "demo/models/staging/_staging.yml").read_text()


def test_a_second_run_changes_nothing(tmp_path):
    root = example(tmp_path)
    assert dq_scan("fix", root, "--write").exit_code == 0
    repaired = contents(root)

    again = dq_scan("fix", root, "--write")

    assert (again.exit_code, again.stderr, contents(root)) == (0, "Nothing to change.\n", repaired)


def test_a_default_audit_patches_every_confirmed_finding_and_runs_every_oracle():
    findings = audit(ROOT / "dbt_fixture").report["findings"]

    ran = {proof["oracle"] for it in findings for proof in it["proofs"] if proof["outcome"] != "not_run"}
    assert ran == set(Oracle)
    assert {bool(it["patch"]) for it in findings if it["status"] == "confirmed"} == {True}
