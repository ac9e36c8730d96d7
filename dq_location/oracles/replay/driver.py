"""The child process in which dbt runs: it parses the project once, and leaves every status in a file."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dbt.cli.main import dbtRunner

_QUIET = ("--quiet", "--no-use-colors", "--no-write-json", "--log-level-file", "none")


def main(request: str, answer: str) -> None:
    """The request lists the commands and the variables of each round. The answer has a round's statuses."""
    commands, rounds = json.loads(request)
    runner = dbtRunner(_invoke(dbtRunner(), "parse", {}))
    statuses = [
        dict(pair for command in commands for pair in _statuses(_invoke(runner, command, variables)))
        for variables in rounds
    ]
    Path(answer).write_text(json.dumps(statuses), encoding="utf-8")


def _invoke(runner: dbtRunner, command: str, variables: dict[str, Any]) -> Any:
    done = runner.invoke([*command.split(), *_QUIET, "--vars", json.dumps(variables)])
    if done.result is None:
        sys.exit(f"dbt {command} failed: {done.exception}")
    return done.result


def _statuses(execution: Any) -> Iterator[tuple[str, str]]:
    for result in execution.results:
        status = str(result.status)
        if status == "error" and result.node.resource_type == "source":
            status = "fail"
        elif "error" in status:
            status = f"error: {' '.join(str(result.message).split())[:300]}"
        yield result.node.name, status


if __name__ == "__main__":
    main(*sys.argv[1:])
