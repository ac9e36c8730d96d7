"""Runs real dbt on a project of experiments, and compares what it says with each proof."""

import json
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import Struct

from dq_location.model.data_test import DataTest
from dq_location.model.evidence import Evidence
from dq_location.model.proof import Proof
from dq_location.oracles.replay.project import Nodes, Project
from dq_location.twin.design import known_columns
from dq_location.twin.model_sql import Known
from dq_location.twin.probe import prepare

MAX_DBT_SECONDS = 3600
# -P keeps the project's folder off the import path.
_DRIVER = (sys.executable, "-P", str(Path(__file__).with_name("driver.py")))
_VERDICTS = ("pass", "warn", "fail", "disabled")


class DbtFailed(Exception):
    """dbt gave no results at all."""


class Ruling(Struct, frozen=True):
    """What dbt made of one experiment."""

    proof: Proof
    # Each test with dbt's status for it: pass, warn, fail, disabled, skipped, or what went wrong.
    statuses: tuple[tuple[DataTest, str], ...]
    # What went wrong in building its tables.
    errors: tuple[str, ...] = ()

    @property
    def failed(self) -> set[str]:
        return {
            test.id
            for test, status in self.statuses
            if status == "fail" or (status == "warn" and test.settings.warnings_fail.value)
        }

    @property
    def ran(self) -> bool:
        """`dbt build` skips what lies downstream of a failed test, and nothing else may be left out."""
        allowed = (*_VERDICTS, "skipped") if self.failed else _VERDICTS
        return not self.errors and all(status in allowed for _, status in self.statuses)

    @property
    def green(self) -> bool:
        return self.ran and not self.failed

    @property
    def agrees(self) -> bool:
        tried = {test.id for test, status in self.statuses if status != "skipped"}
        return self.ran and self.failed == tried.intersection(self.proof.caught_by)

    def __str__(self) -> str:
        said = [*self.errors, *(f"{t.name}: {status}" for t, status in self.statuses if status != "pass")]
        return "; ".join(said) or "every test passes"


def replayable(proof: Proof) -> bool:
    return proof.experiment is not None and bool(proof.experiment.tests or proof.experiment.steps)


class Referee:
    """One dbt project for many proofs, each of which must be `replayable`."""

    def __init__(self, proofs: Sequence[Proof], evidence: Evidence) -> None:
        self._project = Project(materialized=len(proofs) == 1)
        self._nodes: list[tuple[Proof, Nodes]] = []
        columns = known_columns(evidence.repository.datasets, evidence.shapes)
        names = {dataset.id: dataset.name for dataset in evidence.repository.datasets.values()}
        for proof in proofs:
            assert proof.experiment is not None
            tests = [evidence.executions[test].test for test in proof.experiment.tests]
            if proof.experiment.expected:
                nodes = self._project.add_unit_test(proof.experiment, tests[0], names)
            else:
                nodes = self._project.add(
                    proof.experiment,
                    [prepare(test, lambda name: columns.get(name, Known()).columns) for test in tests],
                    names,
                )
            self._nodes.append((proof, nodes))

    def write(self, folder: Path) -> None:
        for path, text in self._project.files().items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(text, encoding="utf-8")

    def commands(self) -> list[str]:
        return ["build", *(["source freshness"] if self._project.has_freshness else [])]

    def rule(self) -> list[Ruling]:
        """A ruling on each proof's planted data. Raises `DbtFailed`."""
        return self._rounds(True)[0]

    def rule_before_and_after(self) -> list[tuple[Ruling, Ruling]]:
        """For each proof, a ruling on its clean data and one on its planted data. Raises `DbtFailed`."""
        return list(zip(*self._rounds(False, True), strict=True))

    def _rounds(self, *planted: bool) -> list[list[Ruling]]:
        with TemporaryDirectory(prefix="dq-scan-") as scratch:
            self.write(Path(scratch))
            rounds = _run_dbt(Path(scratch), self.commands(), planted)
        return [[_ruling(proof, nodes, statuses) for proof, nodes in self._nodes] for statuses in rounds]


def _ruling(proof: Proof, nodes: Nodes, statuses: Mapping[str, str]) -> Ruling:
    tests = [
        (test, statuses.get(name, "not run" if test.enabled else "disabled"))
        for name, test in nodes.tests.items()
    ]
    errors = [statuses[name] for name in nodes.models if statuses.get(name, "").startswith("error")]
    return Ruling(proof, tuple(tests), tuple(errors))


def _run_dbt(folder: Path, commands: Sequence[str], planted: Sequence[bool]) -> list[dict[str, str]]:
    """For each value of the variable `planted`, the status of every model, test and source, by name."""
    answer = folder / "statuses.json"
    try:
        done = subprocess.run(
            [*_DRIVER, json.dumps([commands, [{"planted": value} for value in planted]]), answer],
            cwd=folder,
            env={"HOME": str(folder), "DO_NOT_TRACK": "1", "PYTHONUTF8": "1", "TZ": "UTC"},
            capture_output=True,
            text=True,
            timeout=MAX_DBT_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired as error:
        raise DbtFailed(f"dbt took more than {MAX_DBT_SECONDS:,} seconds") from error
    if not answer.exists():
        raise DbtFailed(" ".join(done.stderr.split())[-500:] or f"dbt ended with status {done.returncode}")
    rounds: list[dict[str, str]] = json.loads(answer.read_text(encoding="utf-8"))
    return rounds
