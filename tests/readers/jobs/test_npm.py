import json

import pytest

from tests.readers.jobs.fates import commands, script

ROOT = {"scripts": {"check": "npm run check -w @shop/data", "own": "dbt build"}}
DATA = {"name": "@shop/data", "scripts": {"check": "dbt test"}}


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("npm run check", ("dbt test", "apps/data")),
        ("npm run check --workspace=apps/data -- -s marts", ("dbt test -s marts", "apps/data")),
        ("npm run check -ws", ("dbt test", "apps/data")),
        ("npm --prefix apps/data run check", ("dbt test", "apps/data")),
        ("yarn workspace @shop/data check", ("dbt test", "apps/data")),
        ("pnpm --filter @shop/data check", ("dbt test", "apps/data")),
        ("yarn own -s marts", ("dbt build -s marts", ".")),
    ],
)
def test_a_script_runs_in_the_package_that_is_chosen(write_repo, line, expected):
    root = write_repo({"package.json": json.dumps(ROOT), "apps/data/package.json": json.dumps(DATA)})
    (call,) = script(root, line)
    assert (*commands([call]), call.directory) == expected


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("pnpm --filter './apps/*' run check", "opaque"),
        ("npm --loglevel warn run check -w @shop/data", "dbt test"),
        ("make -C $CHECKS", "opaque"),
    ],
)
def test_a_choice_that_is_not_understood_may_still_run_tests(write_repo, line, expected):
    root = write_repo({"package.json": json.dumps(ROOT), "apps/data/package.json": json.dumps(DATA)})
    assert commands(script(root, line)) == [expected]
