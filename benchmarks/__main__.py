"""Measures dq-scan beside dbt and dbt-bouncer, on a generated project and on REPOSITORIES.

dbt runs the templates of these repositories, so name only those that you trust. docs/speed.md has the method.
"""

import compileall
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path

import click

import dq_location
from benchmarks import tables
from benchmarks.contenders import OWN_TOOLS, Contenders
from benchmarks.generated import Size, generate
from benchmarks.process import Cost, Failed
from dq_location.model.values import replace
from dq_location.report.formats import Format
from dq_location.workers import cores

_PARTS = (*tables.COMMANDS, "growth", "commands")
_FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
_OTHER_COMMANDS = (
    "--help",
    "explain DQ-2",
    "fix .",
    *(f"audit . --static --format {form}" for form in Format),
)


@click.command(help=__doc__)
@click.argument("repositories", nargs=-1, type=_FOLDER)
@click.option(
    "--baselines", type=_FOLDER, default=OWN_TOOLS, help="The folder that holds dbt and dbt-bouncer."
)
@click.option("--models", default=500, show_default=True, help="The generated project's size; 0 for none.")
@click.option("--only", type=click.Choice(_PARTS), multiple=True, default=_PARTS, help="Measure only these.")
def main(repositories: tuple[Path, ...], baselines: Path, models: int, only: Collection[str]) -> None:
    # pip does this for the baselines, and not for an editable install.
    compileall.compile_dir(Path(dq_location.__file__).parent, quiet=1)
    results, others = {}, {}
    for source in [*([Size(models)] if models else []), *repositories]:
        generated = isinstance(source, Size)
        with _contenders(source, baselines) as run:
            name = f"{'generated' if isinstance(source, Size) else source.name} ({len(run.models):,} models)"
            commands = {"parse": run.parse, "bouncer": run.bouncer, "static": run.static, "full": run.first}
            commands |= {"reparse": run.reparse, "again": run.again}
            # One repository is enough to show what Dagster adds.
            commands |= {"base": run.base, **({"dagster": run.dagster} if generated else {})}
            results[name] = _measured(
                name, {part: command for part, command in commands.items() if part in only}
            )
            if generated and "commands" in only:
                others = _measured(
                    name, {line: partial(run.dq_scan, *line.split()) for line in _OTHER_COMMANDS}
                )
    click.echo(f"On {cores()} cores.\n")
    if any(results.values()):
        click.echo(f"{tables.ratios(results)}\n{tables.costs_of(results)}")
    if others:
        click.echo(tables.listing(others))
    if "growth" in only:
        click.echo(tables.growth(_growth(baselines)))


@contextmanager
def _contenders(source: Path | Size, baselines: Path) -> Iterator[Contenders]:
    with tempfile.TemporaryDirectory(prefix="dq-benchmark-") as scratch:
        repository = generate(Path(scratch, "generated"), source) if isinstance(source, Size) else source
        yield Contenders(repository, Path(scratch), baselines)


def _measured(subject: str, commands: Mapping[str, Callable[[], Cost]]) -> dict[str, Cost]:
    costs = {}
    for name, command in commands.items():
        try:
            costs[name] = command()
            click.echo(f"{subject}, {name}: {costs[name]}", err=True)
        except (Failed, FileNotFoundError) as error:
            click.echo(f"{subject}, {name}: not measured: {error}", err=True)
    return costs


def _growth(baselines: Path) -> dict[str, tuple[Cost, Cost]]:
    """Full audits of a small project, and of that project with each of its dimensions ten times as large."""

    def audit(size: Size) -> Cost:
        with _contenders(size, baselines) as run:
            return run.audit()

    small = audit(Size())
    return {
        f"{name.replace('_', ' ')}: {count:,} to {count * 10:,}": (
            small,
            audit(replace(Size(), **{name: count * 10})),
        )
        for name, count in asdict(Size()).items()
    }


if __name__ == "__main__":
    main()
