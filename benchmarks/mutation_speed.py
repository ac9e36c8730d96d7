"""Mutants a second on a dbt-duckdb project with seeds, start-up included, beside dex and `dbt test`.

python benchmarks/mutation_speed.py ~/jaffle_shop_duckdb --dex ~/dex-venv/bin/dex
"""

import json
import os
import resource
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import click

BIN = Path(sys.executable).parent
# Comparing each survivor's rows would cost dex one more dbt run for each.
DEX_OPTIONS = ("--target", "dev", "--no-check-equivalence")


@dataclass(frozen=True)
class Run:
    output: str
    wall: float
    cpu: float


@click.command(help=__doc__)
@click.argument("project", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--dex", type=click.Path(exists=True, path_type=Path), help="In an environment of its own.")
@click.option("--dex-model", "models", multiple=True, help="What dex mutates.  [default: every model]")
def main(project: Path, dex: Path | None, models: tuple[str, ...]) -> None:
    with TemporaryDirectory() as scratch:
        copy = Path(shutil.copytree(project, Path(scratch, "project")))
        run(copy, BIN / "dbt", "build")
        click.echo("| Command | Mutants | Wall s | CPU s | Mutants per CPU s |\n|---|--:|--:|--:|--:|")
        show("`dbt test`, once for each mutant", 1, run(copy, BIN / "dbt", "test"))
        if dex:
            every = sorted(path.stem for path in copy.glob("models/**/*.sql"))
            runs = [dex_mutate(copy, dex, model) for model in models or every]
            counts = [json.loads(it.output)["data"].get("counts", {}).get("generated", 0) for it in runs]
            # A model in which dex finds nothing to mutate is not held against it.
            useful = [it for it, count in zip(runs, counts, strict=True) if count]
            show("`dex transform test --mutate`", sum(counts), *useful)
    mutated = run(project, BIN / "dq-scan", "mutate", "--format", "json")
    counts = json.loads(mutated.output)["mutants"]
    show("`dq-scan mutate`", sum(counts.values()) - counts["not_run"], mutated)
    audited = run(project, BIN / "dq-scan", "audit", "--format", "json", "--no-cache")
    show("`dq-scan audit`", json.loads(audited.output)["mutants"]["executed"], audited)


def dex_mutate(project: Path, dex: Path, model: str) -> Run:
    warehouse = ("--connector", "duckdb", "--path", next(project.glob("*.duckdb")).name)
    return run(project, dex.absolute(), *warehouse, "transform", "test", "--mutate", model, *DEX_OPTIONS)


def run(folder: Path, program: Path, *arguments: str) -> Run:
    environment = os.environ | {"DO_NOT_TRACK": "1", "PATH": f"{program.parent}:{os.environ['PATH']}"}
    wall, cpu = time.perf_counter(), children_cpu()
    done = subprocess.run([program, *arguments], cwd=folder, env=environment, capture_output=True, text=True)
    return Run(done.stdout, time.perf_counter() - wall, children_cpu() - cpu)


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def show(command: str, mutants: int, *runs: Run) -> None:
    wall, cpu = sum(it.wall for it in runs), sum(it.cpu for it in runs)
    click.echo(f"| {command} | {mutants} | {wall:.1f} | {cpu:.1f} | {mutants / cpu:.2f} |")


if __name__ == "__main__":
    main()
