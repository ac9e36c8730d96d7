"""Patches to the automation that hides a failure or runs no tests."""

import pytest

from tests.fixes.repairs import ORDERS, SCHEMA, repaired

TESTED = {
    **ORDERS,
    SCHEMA: "models: [{name: orders, columns: [{name: order_id, tests: [unique, not_null]}]}]",
}
WORKFLOW = ".github/workflows/nightly.yml"
GITLAB = ".gitlab-ci.yml"
NIGHTLY = "on: {schedule: [{cron: '0 3 * * *'}]}\njobs:\n  build:\n    runs-on: ubuntu-latest\n    steps:\n"
CONDA = "defaults: {run: {shell: 'bash -l {0}'}}\n"
SCHEDULED = "nightly:\n  only: [schedules]\n"
SCAN = """
from soda.scan import Scan

scan = Scan()
scan.add_sodacl_yaml_file("checks.yml")
scan.execute()
print(scan.get_logs_text())
print("publishing")
"""


def steps(*lines):
    return {WORKFLOW: NIGHTLY + "".join(f"      {line}\n" for line in lines)}


@pytest.mark.parametrize(
    ("files", "changes"),
    [
        (
            {"azure-pipelines.yml": "pool: linux\nsteps:\n- bash: rm old || true; dbt build | tee log\n"},
            [
                "- - bash: rm old || true; dbt build | tee log",
                "+ - bash: set -o pipefail; rm old || true; dbt build | tee log",
            ],
        ),
        (steps("- run: dbt build || true"), ["- - run: dbt build || true", "+ - run: dbt build"]),
        (
            steps("- run: |", "    dbt build \\", '      -t prod || echo "it failed"  # why'),
            ['- -t prod || echo "it failed"  # why', "+ -t prod  # why"],
        ),
        (
            steps("- run: dbt build", "  continue-on-error: true"),
            ["- continue-on-error: true", "+ continue-on-error: false"],
        ),
        (steps("- run: |", "    dbt build | tee log", "    ls"), ["+ shell: bash"]),
        (
            {
                WORKFLOW: CONDA
                + steps("- run: |", f"    dbt build | tee {'${{ github.job }}' * 30}")[WORKFLOW]
            },
            ["+ set -o pipefail"],
        ),
        (
            {**steps("- run: bash go.sh"), "go.sh": "#!/bin/bash\nset -e\ndbt build | tee log\n"},
            ["+ set -o pipefail"],
        ),
        (
            steps("- run: |", "    set +e", "    dbt build", "    ls"),
            ["- dbt build", "+ dbt build || exit $?"],
        ),
        (
            {GITLAB: f"{SCHEDULED}  script: [dbt build]\n  allow_failure: true\n"},
            ["- allow_failure: true", "+ allow_failure: false"],
        ),
        (
            {**steps("- run: bash go.sh"), "go.sh": "#!/bin/bash\ndbt build\necho done\n"},
            ["- dbt build", "+ dbt build || exit $?"],
        ),
        (
            {**steps("- run: make check"), "Makefile": b"check:\n\t@-dbt build\n"},
            ["- @-dbt build", "+ @dbt build"],
        ),
        (
            {
                **steps("- run: python go.py"),
                "go.py": "import subprocess\nsubprocess.run(['dbt', 'build'])\n",
            },
            ["- subprocess.run(['dbt', 'build'])", "+ subprocess.run(['dbt', 'build'], check=True)"],
        ),
        (
            steps("- run: uv run dbt run -s orders --full-refresh --target=prod"),
            [
                "- - run: uv run dbt run -s orders --full-refresh --target=prod",
                "+ - run: uv run dbt run -s orders --full-refresh --target=prod"
                " && uv run dbt test -s orders --target=prod",
            ],
        ),
        (steps("- run: |", "    dbt seed", "    dbt run -t prod", "    ls"), ["+ dbt test -t prod"]),
        (steps("- run: |", "    dbt build --exclude test_type:generic"), ["+ dbt test --select orders"]),
        ({GITLAB: f"{SCHEDULED}  script:\n    - dbt run\n    - ls\n"}, ["+ - dbt test"]),
    ],
)
def test_a_failing_test_is_made_to_stop_the_job(write_repo, files, changes):
    result = repaired(write_repo({**TESTED, **files}), "--class", "DQ-3")

    assert (result.code, list(result.changes.values())) == (0, [changes]), result.account


def test_a_soda_scan_is_asserted_between_its_log_and_the_next_step(write_repo):
    checks = "checks for orders: [row_count > 0]"
    root = write_repo({**steps("- run: python go.py"), "go.py": SCAN, "checks.yml": checks})

    assert repaired(root).code == 0
    assert "get_logs_text())\nscan.assert_no_checks_fail()\nprint(" in (root / "go.py").read_text()


@pytest.mark.parametrize(
    "files", [steps("- run: dbt build --empty"), steps("- run: |", "    if dbt build; then ls; fi")]
)
def test_what_takes_a_decision_is_left_with_the_reason(write_repo, files):
    result = repaired(write_repo({**TESTED, **files}))

    assert (result.code, result.changes) == (1, {})
    assert "no patch: " in result.account


def test_a_models_name_never_becomes_a_command(write_repo):
    odd = {
        "models/marts/a;b.sql": "select 1 as id",
        "models/marts/odd.yml": "models: [{name: a;b, columns: [{name: id, tests: [unique, not_null]}]}]",
    }
    result = repaired(write_repo(TESTED | odd | steps("- run: dbt build --exclude test_type:generic")))

    assert result.changes == {}
    assert "`a;b` would not stay one word" in result.account
