"""The example project under dagster-dbt, so that its green dbt checks stand beside the audit of them.

dagster-dbt runs a project's code and hands dbt the whole environment, so no other project is loaded this way.
"""

import hashlib
import json
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import dagster as dg
from dagster_dbt import DagsterDbtTranslator, DagsterDbtTranslatorSettings, DbtCliResource, dbt_assets
from platformdirs import user_cache_path

from dq_location.orchestration.scratch import scratch_folder
from dq_location.readers.tree import Tree

GROUP = "gpu_marketplace"
JOB_NAME = f"{GROUP}_build"
_FRESHNESS = "source_freshness"


class _Translator(DagsterDbtTranslator):
    def get_asset_key(self, dbt_resource_props: Mapping[str, Any]) -> dg.AssetKey:
        kind = dbt_resource_props["resource_type"]
        folder = (
            [dbt_resource_props["source_name"]] if kind == "source" else ["seeds"] if kind == "seed" else []
        )
        return dg.AssetKey([GROUP, *folder, dbt_resource_props["name"]])

    def get_group_name(self, dbt_resource_props: Mapping[str, Any]) -> str:
        return GROUP


def fixture_definitions(project: Path) -> dg.Definitions:
    manifest = _manifest(project)
    translator = _Translator(DagsterDbtTranslatorSettings(enable_source_tests_as_checks=True))
    sources = {name: translator.get_asset_key(source) for name, source in manifest["sources"].items()}
    feeds = {name: key for name, key in sources.items() if manifest["sources"][name]["freshness"]}

    @dbt_assets(manifest=manifest, dagster_dbt_translator=translator, name=f"{GROUP}_models")
    def models(context: dg.AssetExecutionContext) -> Iterator[Any]:
        with _dbt_on_a_copy(project) as dbt:
            # The warehouse is new in each run, so a selection needs its parents built first.
            for command in ("seed", "run") if context.is_subset else ():
                dbt.cli([command]).wait()
            yield from dbt.cli(["build"], context=context).stream()
        for source in sources.values():
            if _seed_of(source) in context.selected_asset_keys:
                yield dg.AssetMaterialization(source, "Loaded by the seed of the same name.")

    @dg.multi_asset_check(
        name=f"{GROUP}_freshness",
        specs=[dg.AssetCheckSpec(_FRESHNESS, asset=key) for key in feeds.values()],
        can_subset=True,
    )
    def freshness(context: dg.AssetCheckExecutionContext) -> Iterator[dg.AssetCheckResult]:
        with _dbt_on_a_copy(project) as dbt:
            dbt.cli(["seed"]).wait()
            results = (
                dbt.cli(["source", "freshness"], raise_on_error=False).wait().get_artifact("sources.json")
            )
        for result in results["results"]:
            if dg.AssetCheckKey(feeds[result["unique_id"]], _FRESHNESS) in context.selected_asset_check_keys:
                yield dg.AssetCheckResult(
                    asset_key=feeds[result["unique_id"]],
                    passed=result["status"] == "pass",
                    severity=dg.AssetCheckSeverity("WARN" if result["status"] == "warn" else "ERROR"),
                    metadata={"newest row": result.get("max_loaded_at")},
                )

    landed = [dg.AssetSpec(key, group_name=GROUP, deps=[_seed_of(key)]) for key in sources.values()]
    # A group's selection would leave out the checks on sources, which no step materializes.
    job = dg.define_asset_job(
        JOB_NAME,
        dg.AssetSelection.assets(models) | dg.AssetSelection.checks(models, freshness),
        description="Builds the example project with real dbt, in a scratch folder.",
    )
    return dg.Definitions(assets=[models, *landed], asset_checks=[freshness], jobs=[job])


def _seed_of(source: dg.AssetKey) -> dg.AssetKey:
    return dg.AssetKey([GROUP, "seeds", source.path[-1]])


@contextmanager
def _dbt_on_a_copy(project: Path) -> Iterator[DbtCliResource]:
    with scratch_folder() as copy:
        for file in _files(project):
            (copy / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(project / file, copy / file)
        yield DbtCliResource(copy, dbt_executable=str(Path(sys.executable).with_name("dbt")))


def _files(project: Path) -> list[str]:
    return list(Tree(project, ("/logs/", "/.user.yml", "/*.duckdb")).files)


def _manifest(project: Path) -> dict[str, Any]:
    """Every run loads the location anew, so dbt parses only when the project has changed."""
    contents = [(file, (project / file).read_bytes()) for file in _files(project)]
    digest = hashlib.sha256(repr((version("dbt-core"), contents)).encode()).hexdigest()
    cache = user_cache_path("data-test-scan") / "fixture-manifest.json"
    with suppress(OSError, ValueError, KeyError):
        cached: dict[str, Any] = json.loads(cache.read_bytes())[digest]
        return cached
    with _dbt_on_a_copy(project) as dbt:
        manifest = dbt.cli(["--quiet", "parse"]).wait().get_artifact("manifest.json")
    with suppress(OSError):
        cache.parent.mkdir(parents=True, exist_ok=True)
        cache.write_text(json.dumps({digest: manifest}))
    return manifest
