"""Answers many `dbt ls` commands from one parse: argument lists on stdin, ids in answers.json."""

import json
import sys
from pathlib import Path

from dbt.cli.main import dbtRunner

if __name__ == "__main__":
    parsed = dbtRunner().invoke(["parse", "--quiet"])
    if parsed.exception:
        raise parsed.exception
    runner = dbtRunner(manifest=parsed.result)
    quiet = ["--log-level", "none", "--log-level-file", "none", "--no-write-json"]
    answers = []
    for arguments in json.load(sys.stdin):
        listed = runner.invoke(["ls", *quiet, "--output", "json", "--output-keys", "unique_id", *arguments])
        answers.append([json.loads(line)["unique_id"] for line in listed.result] if listed.success else None)
    Path("answers.json").write_text(json.dumps(answers))
