"""Work that may run tests and cannot be followed is opaque, so that no test is said never to run."""

import pytest

from tests.readers.jobs.fates import commands, script

RUNS_TESTS = 'import subprocess\nsubprocess.run(["dbt", "test"], check=True)\n'


@pytest.mark.parametrize("table", ["project.scripts", "tool.poetry.scripts"])
@pytest.mark.parametrize("module", ["ops/steps/check.py", "src/ops/check.py", "ops.py"])
@pytest.mark.parametrize(("code", "reached"), [(RUNS_TESTS, ["opaque"]), ("print(1)", [])])
def test_a_program_that_the_repository_installs(write_repo, table, module, code, reached):
    files = {"tools/pyproject.toml": f'[{table}]\nnightly = "ops:main"\n', f"tools/{module}": code}
    assert commands(script(write_repo(files), "uv run nightly --all")) == reached


@pytest.mark.parametrize("text", ["[project.scripts", "project = 'scripts'", "[project]\nscripts = 1"])
def test_a_damaged_pyproject_installs_nothing(write_repo, text):
    assert commands(script(write_repo({"pyproject.toml": text}), "nightly")) == []


@pytest.mark.parametrize(("cell", "reached"), [("!dbt build", ["opaque"]), ("print(1)", [])])
def test_a_notebook(write_repo, cell, reached):
    root = write_repo({"run.ipynb": f'{{"cells": [{{"source": ["{cell}"]}}]}}'})
    assert commands(script(root, "papermill run.ipynb out.ipynb")) == reached


@pytest.mark.parametrize(
    ("text", "reached"),
    [
        ("bash <<< 'dbt test'", ["dbt test"]),
        ("ssh host <<< 'dbt test'", ["dbt test"]),
        ("cat <<END | sh\ndbt test\nEND", ["dbt test"]),
        ("cat <<END | mail team\ndbt test\nEND", []),
        ("attempt 'dbt test --select a'", ["opaque"]),
        ("attempt 'dbt test'", ["opaque"]),
        ("announce 'dbt test has failed'", []),
    ],
)
def test_a_command_that_is_handed_over_as_text(tmp_path, text, reached):
    assert commands(script(tmp_path, text)) == reached
