"""The same rows go through real SQLMesh and through the reader's SQL, and every verdict must agree."""

import json
import subprocess
from pathlib import Path

import pytest

from dq_location.model.span import Setting
from dq_location.model.values import replace
from dq_location.readers.sqlmesh.built_in import BUILT_IN
from dq_location.readers.sqlmesh.reader import read_sqlmesh
from tests.readers.lanes import context_for, fails

PYTHON = Path(__file__).parents[3] / ".venv/sqlmesh/bin/python"
UNPROVED = {"kl_divergence", "chi_square"}
UUID = "123E4567-e89b-12d3-a456-426614174000"

AUDITS = [
    "not_null(columns := (n, s)",
    "not_null(columns := n, condition := m > 2",
    "unique_values(columns := [n, s]",
    "unique_values(columns := (n)",
    "unique_combination_of_columns(columns := (n, m)",
    "unique_combination_of_columns(columns := (n % 2, s is null)",
    "accepted_values(column := s, is_in := ('GET', 'PUT')",
    "accepted_values(column := n, is_in := [1, 2, -1]",
    "not_accepted_values(column := s, is_in := ('', 'x')",
    "number_of_rows(threshold := 0",
    "number_of_rows(threshold = 2",
    "forall(criteria := (n > 0, m >= n)",
    "accepted_range(column := n, min_v := 1, max_v := 2",
    "accepted_range(column := n, min_v := 1, inclusive := false",
    "at_least_one(column := n",
    "not_constant(column := n",
    "not_empty_string(column := s",
    "not_null_proportion(column := n, threshold := 0.5",
    "sequential_values(column := n, interval := 1",
    "mutually_exclusive_ranges(lower_bound_column := n, upper_bound_column := m",
    "valid_uuid(column := s",
    "valid_url(column := s",
    "valid_email(column := s",
    "valid_http_method(column := s",
    "match_regex_pattern_list(column := s, patterns := ('^G', 'UT')",
    "not_match_regex_pattern_list(column := s, patterns := ['@', '^x']",
    "match_like_pattern_list(column := s, patterns := ('G%', '%UT')",
    "not_match_like_pattern_list(column := s, patterns := ['%@%']",
    "string_length_between(column := s, min_v := 1, max_v := 3",
    "string_length_equal(column := s, v := 3",
    "mean_in_range(column := n, min_v := 1, max_v := 2",
    "stddev_in_range(column := n, max_v := 1",
    "z_score(column := n, threshold := 1",
    "below(column := n",
    "below(column := m, ceiling := @small",
    "all_present(columns := (n, m)",
    "in_jinja(floor := 1",
]
CANNOT_FAIL = [
    "accepted_values(column := n, is_in := (1, NULL)",
    "skipped(a := 1",
]
DEFINITIONS = """
    AUDIT (name below, defaults (ceiling = 3));
    SELECT * FROM @this_model WHERE @column >= @ceiling;
    AUDIT (name all_present);
    SELECT * FROM @this_model WHERE @REDUCE(@EACH(@columns, c -> c IS NULL), (l, r) -> l OR r);
    AUDIT (name skipped, skip true);
    SELECT * FROM @this_model;
    AUDIT (name in_jinja);
    JINJA_QUERY_BEGIN;
    SELECT * FROM {{ this_model }} WHERE n < {{ floor }};
    JINJA_END;
"""
ROWS = {
    "clean": "(1, 2, 'GET'), (2, 3, 'PUT')",
    "repeated": "(1, 2, 'GET'), (1, 2, 'GET')",
    "half_null": "(1, 2, 'a@b.org'), (null, 3, null)",
    "all_null": "(null, null, null), (null, null, null)",
    "wild": "(-1, 5, ''), (2, 3, 'x'), (9, 4, 'https://a.org/b')",
    "one": f"(2, 2, '{UUID}')",
    "link": "(2, 2, 'ftp://a.org')",
    "empty": "(1, 2, 'GET')",
}


def table(name):
    columns = "cast(n as int) as n, cast(m as int) as m, cast(s as text) as s"
    return f"select {columns} from (values {ROWS[name]}) as given(n, m, s) where {name != 'empty'}"


@pytest.mark.skipif(not PYTHON.exists(), reason="SQLMesh is not installed in .venv/sqlmesh; run `make test`")
def test_every_audit_agrees_with_sqlmesh(write_repo, tmp_path):
    listed = ",\n".join(f"{call}, blocking := false)" for call in AUDITS + CANNOT_FAIL)
    unlisted = "AUDIT (name inline_only, blocking false);\nSELECT * FROM @this_model;"
    config = "gateways: {local: {connection: {type: duckdb}}}\nmodel_defaults: {dialect: duckdb}\n"
    files = {"config.yaml": config + "variables: {small: 4}\n", "audits/own.sql": DEFINITIONS}
    for name in ROWS:
        files[f"models/{name}.sql"] = f"MODEL (name s.{name}, kind FULL, audits ({listed}));\n{table(name)};"
    files["models/clean.sql"] += unlisted
    root = write_repo(files)
    repository = read_sqlmesh(context_for(root))
    assert not repository.problems

    command = [PYTHON, "-P", Path(__file__).with_name("real_sqlmesh.py"), root]
    environment = {
        "HOME": str(tmp_path),
        "SQLMESH__DISABLE_ANONYMIZED_ANALYTICS": "true",
        "MAX_FORK_WORKERS": "1",
    }
    done = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    real = json.loads(done.stdout.splitlines()[-1])

    for name in ROWS:
        tests = [t for t in repository.tests.values() if t.dataset.endswith(f".{name}") and not t.discard]
        blocking = [replace(t, settings=replace(t.settings, severity=Setting("error"))) for t in tests]
        ours = [[test.name, test.enabled and fails(test, table(name))] for test in blocking]
        assert ours == real[f"s.{name}"], name
    seen = [{real[model][index][1] for model in real} for index in range(len(AUDITS + CANNOT_FAIL))]
    assert seen == [{True, False}] * len(AUDITS) + [{False}] * len(CANNOT_FAIL)


def test_every_built_in_with_sql_is_compared():
    assert set(BUILT_IN) - {call.partition("(")[0] for call in AUDITS} == UNPROVED
