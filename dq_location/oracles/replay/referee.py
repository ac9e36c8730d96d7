"""Runs real dbt on a project of experiments, and compares what it says with each proof."""

import json
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from dq_location.model.data_test import DataTest
from dq_location.model.evidence import Evidence
from dq_location.model.proof import Proof
from dq_location.oracles.bench import Bench
from dq_location.oracles.probe import prepare
from dq_location.oracles.replay.project import Project

MAX_DBT_SECONDS = 3600
# -P keeps the project's folder off the import path.
_DBT = (sys.executable, "-P", "-c", "from dbt.cli.main import cli; cli()")


class DbtFailed(Exception):
    """dbt gave no results at all."""


@dataclass(frozen=True, slots=True)
class Ruling:
    """What dbt made of one experiment."""

    proof: Proof
    # Each test with dbt's status for it: pass, warn, fail, disabled, or what went wrong.
    statuses: tuple[tuple[DataTest, str], ...]

    @property
    def failed(self) -> set[str]:
        promoted = {
            test.id
            for test, status in self.statuses
            if status == "warn" and test.settings.warnings_fail.value
        }
        return {test.id for test, status in self.statuses if status == "fail"} | promoted

    @property
    def ran(self) -> bool:
        return all(status in ("pass", "warn", "fail", "disabled") for _, status in self.statuses)

    @property
    def agrees(self) -> bool:
        return self.ran and self.failed == {t.id for t, _ in self.statuses if t.id in self.proof.caught_by}


def replayable(proof: Proof) -> bool:
    return proof.experiment is not None and bool(proof.experiment.tests or proof.experiment.steps)


class Referee:
    """One dbt project for many proofs, each of which must be `replayable`."""

    def __init__(self, proofs: Sequence[Proof], evidence: Evidence) -> None:
        self.proofs = proofs
        self.project = Project(materialized=len(proofs) == 1)
        bench = Bench(evidence)
        names = {dataset.id: dataset.name for dataset in evidence.repository.datasets.values()}
        for proof in proofs:
            assert proof.experiment is not None
            tests = [evidence.executions[test].test for test in proof.experiment.tests]
            self.project.add(proof.experiment, [prepare(test, bench.known_columns) for test in tests], names)

    def write(self, folder: Path) -> None:
        for path, text in self.project.files().items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(text, encoding="utf-8")

    def commands(self) -> list[str]:
        # Not `build`, which skips what lies downstream of a failed test.
        return ["run", "test", *(["source freshness"] if self.project.has_freshness else [])]

    def rule(self, *, planted: bool = True) -> list[Ruling]:
        """Raises `DbtFailed`."""
        with TemporaryDirectory(prefix="dq-scan-") as scratch:
            self.write(Path(scratch))
            statuses = dict(_run_dbt(Path(scratch), self.commands(), planted))
        return [
            Ruling(
                proof,
                tuple((t, statuses.get(n, "not run" if t.enabled else "disabled")) for n, t in tests.items()),
            )
            for proof, tests in zip(self.proofs, self.project.tests, strict=True)
        ]


def _run_dbt(folder: Path, commands: Sequence[str], planted: bool) -> Iterator[tuple[str, str]]:
    """The status of each test and source table, by name."""
    for command in commands:
        results = folder / "target" / ("sources.json" if command.startswith("source") else "run_results.json")
        results.unlink(missing_ok=True)
        arguments = [*_DBT, *command.split(), "--quiet", "--no-use-colors"]
        try:
            done = subprocess.run(
                [*arguments, "--vars", json.dumps({"planted": planted})],
                cwd=folder,
                env={
                    "HOME": str(folder),
                    "DO_NOT_TRACK": "1",
                    "PYTHONUTF8": "1",
                    "DBT_LOG_LEVEL_FILE": "none",
                },
                capture_output=True,
                text=True,
                timeout=MAX_DBT_SECONDS,
                check=False,
            )
        except subprocess.TimeoutExpired as error:
            raise DbtFailed(f"dbt {command} took more than {MAX_DBT_SECONDS:,} seconds") from error
        if not results.exists():
            raise DbtFailed(f"dbt {command} failed: {(done.stdout + done.stderr).strip()[-500:]}")
        for result in json.loads(results.read_text(encoding="utf-8"))["results"]:
            kind, _, *name = result["unique_id"].split(".")
            if kind == "source":
                yield name[1], "fail" if result["status"] == "error" else result["status"]
            elif result["status"] == "error":
                yield name[0], f"error: {' '.join(result['message'].split())[:300]}"
            else:
                yield name[0], result["status"]
