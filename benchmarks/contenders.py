"""The commands that are set side by side, each on a scratch copy of one repository."""

import json
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.process import Cost, Failed, measure, total
from dq_location.cache.folder import FOLDER_VARIABLE, OFF_VARIABLE
from dq_location.readers.dbt.project import Paths, find_packages
from dq_location.readers.tree import Tree

OWN_TOOLS = Path(sys.executable).parent
# A gate that fails or a class that is blocked is still a finished audit.
_AUDITED = (0, 1, 3)
_BOUNCER_CHECKS = (
    "check_model_has_unique_test",
    "check_source_freshness_populated",
    "check_source_has_tests",
)
_PARSE = ("parse", "--profile", "benchmark", "--no-send-anonymous-usage-stats")
_GIT = ("git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com", "-c", "gc.auto=0")


class Contenders:
    def __init__(self, repository: Path, scratch: Path, baselines: Path) -> None:
        """`baselines` is the folder of the `dbt` and `dbt-bouncer` commands."""
        self._scratch, self._baselines = scratch, baselines
        self._root = scratch / "repository"
        shutil.copytree(repository, self._root, symlinks=True, ignore=shutil.ignore_patterns(".git"))
        self._projects = list(find_packages(Tree(self._root), []).values())
        self.models = [file.path for each in self._projects for file in each.files(Paths.MODELS, ".sql")]

    def parse(self) -> Cost:
        return self._parse("--no-partial-parse")

    def reparse(self) -> Cost:
        """dbt's partial parse after an edit."""
        if not any(self._scratch.glob("target_*")):
            self.parse()
        with self._edited():
            return self._parse("--partial-parse")

    def _parse(self, option: str) -> Cost:
        """`dbt parse` of every project, on DuckDB so that no adapter or credentials are needed."""
        if not self._projects:
            raise Failed("there is no dbt project")
        profile = {"target": "dev", "outputs": {"dev": {"type": "duckdb", "path": ":memory:"}}}
        (self._scratch / "profiles.yml").write_text(json.dumps({"benchmark": profile}))
        costs = []
        for at, project in enumerate(self._projects):
            folders: list[str | Path] = ["--profiles-dir", self._scratch, "--log-path", self._scratch]
            folders += ["--target-path", self._scratch / f"target_{at}"]
            costs.append(
                measure([self._baselines / "dbt", *_PARSE, option, *folders], self._root / project.folder)
            )
        return total(costs)

    def bouncer(self) -> Cost:
        """Three checks of the manifests that `parse` has written."""
        costs, config = [], self._scratch / "dbt-bouncer.yml"
        checks = [{"name": name, "severity": "warn"} for name in _BOUNCER_CHECKS]
        for manifest in self._scratch.glob("target_*/manifest.json"):
            config.write_text(
                json.dumps({"dbt_artifacts_dir": manifest.parent.name, "manifest_checks": checks})
            )
            costs.append(measure([self._baselines / "dbt-bouncer", "--config-file", config], self._scratch))
        if not costs:
            raise Failed("it needs a manifest from `dbt parse`")
        return total(costs)

    def static(self) -> Cost:
        return self.audit("--static")

    def audit(self, *options: str, cached: bool = False) -> Cost:
        report = self._scratch / "report"
        report.unlink(missing_ok=True)
        cost = self.dq_scan("audit", ".", "--output", str(report), *options, cached=cached)
        if not report.exists():
            raise Failed("the audit wrote no report")
        return cost

    def first(self) -> Cost:
        """An audit that finds the cache empty, and fills it."""
        return self.audit(cached=True)

    def again(self) -> Cost:
        """An audit after an edit, with the cache of the audit before it."""
        if not (self._scratch / "cache").exists():
            self.first()
        with self._edited():
            return self.audit(cached=True)

    def dq_scan(self, *arguments: str, cached: bool = False) -> Cost:
        cache = {OFF_VARIABLE: "" if cached else "1", FOLDER_VARIABLE: str(self._scratch / "cache")}
        return measure([OWN_TOOLS / "dq-scan", *arguments], self._root, environment=cache, success=_AUDITED)

    def base(self) -> Cost:
        for step in (["init"], ["add", "--all"], ["commit", "--allow-empty", "--message", "Base"]):
            subprocess.run([*_GIT, *step], cwd=self._root, check=True, capture_output=True)
        with self._edited():
            return self.audit("--base", "HEAD")

    @contextmanager
    def _edited(self) -> Iterator[None]:
        """Gives the middle model one more column."""
        if not self.models:
            raise Failed("there is no model to change")
        model = self._root / self.models[len(self.models) // 2]
        original = model.read_bytes()
        model.write_bytes(b"select *, 1 as added from (\n" + original + b"\n) as changed\n")
        try:
            yield
        finally:
            model.write_bytes(original)

    def dagster(self) -> Cost:
        """The audit's job from process start to end, in an instance whose databases already exist."""
        home = self._scratch / "dagster"
        home.mkdir()
        (home / "dagster.yaml").write_text("telemetry: {enabled: false}\n")
        watched = f"[repositories.shop]\nsource = {json.dumps(str(self._root))}\nwork_tree = true"
        (home / "platform.toml").write_text(f'reports = "reports"\n{watched}\n')
        environment = {"DAGSTER_HOME": str(home), "DQ_SCAN_PLATFORM": str(home / "platform.toml")}
        environment[OFF_VARIABLE] = "1"
        measure([OWN_TOOLS / "dagster", "run", "list"], home, environment=environment)
        command = [
            OWN_TOOLS / "dagster",
            "job",
            "execute",
            "-m",
            "dq_location.definitions",
            "-j",
            "shop_audit",
        ]
        cost = measure(command, home, environment=environment, success=_AUDITED)
        if not any((home / "reports").rglob("*.html")):
            raise Failed("the Dagster run wrote no report")
        return cost
