"""`dq-scan audit`."""

import shlex
from datetime import date
from pathlib import Path

import click

from dq_location.audit.pipeline import Options
from dq_location.audit.run import run_audit
from dq_location.cli import console
from dq_location.cli.exits import Exit
from dq_location.report.formats import Format, View, render


@click.command()
@console.path_argument
@click.option("--format", "form", type=click.Choice(Format, case_sensitive=False), default=Format.TEXT)
@console.output_option
@console.static_option
@click.option("--confirm", is_flag=True, help="Have real dbt repeat the experiments behind the findings.")
@console.target_option
@click.option("--all", "everything", is_flag=True, help="List every group, and not only the top 30.")
@click.option(
    "--no-cache", is_flag=True, expose_value=False, help="Changes nothing: no audit is ever cached."
)
@click.pass_context
def audit(ctx, path, form, output, static, confirm, target, everything) -> None:
    """Find the data tests under PATH that cannot fail or never run."""
    policy = console.policy_of(path, target)
    with console.progress_bar() as progress:
        result = run_audit(path, Options(policy, static, confirm, progress), today=date.today())
    view = View(
        everything=everything,
        colour=console.wants_colour(output),
        command=shlex.join(["dq-scan", "audit", str(path)]),
    )
    console.emit(render(result, form, view), output)
    ctx.exit(Exit[result.gate.name])
