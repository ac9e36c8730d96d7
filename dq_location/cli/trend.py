"""`dq-scan trend`."""

from datetime import datetime
from pathlib import Path

import click

from dq_location.audit.pipeline import Options
from dq_location.audit.trend import trend_of
from dq_location.cli import console
from dq_location.cli.exits import Refusal
from dq_location.readers.git import GitError
from dq_location.report.trend import trend_json, trend_text
from dq_location.report.view import Format


@click.command()
@console.path_argument
@click.option(
    "--commits",
    type=click.IntRange(min=0),
    default=10,
    show_default=True,
    help="How many commits to audit, evenly spaced over the history. With 0, git is not needed.",
)
@click.option(
    "--since", type=click.DateTime(["%Y-%m-%d"]), metavar="YYYY-MM-DD", help="Where the history starts."
)
@click.option(
    "--run-results", "results", type=console.FOLDER, help="A folder of dbt's run_results.json files."
)
@console.format_option(Format.TEXT, Format.JSON)
@console.output_option
@console.static_option
@console.target_option
def trend(
    path: Path,
    commits: int,
    since: datetime | None,
    results: Path | None,
    form: str,
    output: Path | None,
    static: bool,
    target: str | None,
) -> None:
    """Audit past commits of PATH, and chart its findings and the share of mutants caught."""
    policy = console.policy_of(path, target)
    with console.progress_bar() as progress, console.refusing(GitError):
        found = trend_of(
            path, Options(policy, static, progress=progress), commits, since and since.date(), results
        )
    if not found.points and found.streaks is None:
        raise Refusal("there is no commit to audit; see --since, --commits and --run-results")
    text = (
        trend_json(found) if form == Format.JSON else trend_text(found, colour=console.wants_colour(output))
    )
    console.emit(text, output)
