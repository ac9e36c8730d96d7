"""`dq-scan audit`."""

import shlex
from collections.abc import Callable
from datetime import date
from enum import StrEnum
from pathlib import Path
from typing import Any

import click

from dq_location.audit.narrow import EmptyFilter, Filters, narrow, narrowed_audit
from dq_location.audit.pipeline import Options
from dq_location.cli import console
from dq_location.cli.exits import Exit
from dq_location.cli.outputs import Output
from dq_location.config import SettingsError
from dq_location.model.audit import Audit
from dq_location.model.finding import DefectClass, Status
from dq_location.model.values import replace
from dq_location.readers.tree import Tree
from dq_location.report.formats import Format, View, render
from dq_location.report.summary import gate_sentence


def _any_of(choices: type[StrEnum]) -> Callable[[click.Context, click.Parameter, tuple[str, ...]], Any]:
    """Takes an option that is repeated, separated by commas, or both."""
    by_name = {choice.lower(): choice for choice in choices}

    def convert(ctx: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> Any:
        names = [name.strip() for value in values for name in value.split(",")]
        for name in names:
            if name.lower() not in by_name:
                raise click.BadParameter(f"{name!r} is not one of {', '.join(choices)}")
        return tuple(by_name[name.lower()] for name in names)

    return convert


def _further_reports(
    ctx: click.Context, parameter: click.Parameter, values: tuple[str, ...]
) -> list[tuple[Format, Path]]:
    reports = []
    for form, _, name in (value.partition("=") for value in values):
        file = Output().convert(name, parameter, ctx) if name else None
        if form.lower() not in list(Format) or file is None:
            raise click.BadParameter(f"write FORMAT=FILE, where FORMAT is one of {', '.join(Format)}")
        reports.append((Format(form.lower()), file))
    return reports


@click.command()
@console.path_argument
@console.format_option(*Format)
@console.output_option
@click.option(
    "--also", metavar="FORMAT=FILE", multiple=True, callback=_further_reports, help="Write this report too."
)
@console.static_option
@click.option("--confirm", is_flag=True, help="Have real dbt repeat the experiments behind the findings.")
@console.target_option
@console.artifacts_option
@click.option("--base", metavar="REF", help="Gate only on what has changed since this git branch or commit.")
@click.option(
    "--accept", metavar="REASON", help="With --base, accept what the change loses, for this reason."
)
@click.option(
    "--no-baseline", is_flag=True, help="Gate on every finding, even those in dq-scan-baseline.json."
)
@click.option(
    "--class",
    "classes",
    metavar="DQ-N",
    multiple=True,
    callback=_any_of(DefectClass),
    help="Only these classes.",
)
@click.option(
    "--path", "paths", metavar="GLOB", multiple=True, help="Only what lies in these files or folders."
)
@click.option("--owner", "owners", metavar="NAME", multiple=True, help="Only the datasets of these owners.")
@click.option(
    "-s", "--select", "selectors", metavar="SELECTOR", multiple=True, help="Only what dbt would select."
)
@click.option(
    "--status",
    "statuses",
    metavar="STATUS",
    multiple=True,
    callback=_any_of(Status),
    help=f"List these, without changing the gate: {', '.join(Status)}.",
)
@click.option("--all", "everything", is_flag=True, help="Write out every finding, known ones too.")
def audit(
    path: Path,
    form: str,
    output: Path | None,
    also: list[tuple[Format, Path]],
    static: bool,
    confirm: bool,
    target: str | None,
    artifacts: tuple[Path, ...],
    base: str | None,
    accept: str | None,
    no_baseline: bool,
    statuses: tuple[Status, ...],
    everything: bool,
    **filters: Any,
) -> int:
    """Find the data tests under PATH that cannot fail or never run.

    \b
    Exit codes:
      0  the gate passes
      1  a confirmed finding at or above fail_on
      2  bad usage or settings
      3  a class was blocked, or there was nothing to audit
    """
    if static and confirm:
        raise click.UsageError("--confirm repeats experiments, and --static runs none")
    if confirm:
        console.require("dbt.cli", "--confirm")
    if accept is not None and not (base and accept.strip()):
        raise click.UsageError("--accept needs --base, and a reason")
    policy = console.policy_of(path, target, artifacts)
    with console.progress_bar() as progress, console.refusing(SettingsError, EmptyFilter):
        options = Options(policy, static, confirm, progress)
        tree, wanted = Tree(path, policy.exclude), Filters(**filters)
        if base is None:
            result = narrowed_audit(tree, options, wanted, date.today(), use_baseline=not no_baseline)
        else:
            result = narrow(_audit_change(path, options, base, accept), wanted, tree)
        if Format.HTML in (form, *dict(also)) and base is None and not result.narrowed_to:
            result = _with_plan(result, path, options)
    view = View(
        frozenset(statuses),
        everything,
        command=_command(click.get_current_context()),
        path=shlex.quote(str(path)),
        prefix=_prefix(path),
        folder="" if path == Path() else f"{path}/",
    )
    for other, file in also:
        console.emit(render(result, other, view), file)
    console.emit(render(result, Format(form), replace(view, colour=console.wants_colour(output))), output)
    if output:
        console.say(gate_sentence(result), err=True)
    return Exit[result.gate.name]


def _audit_change(path: Path, options: Options, base: str, accept: str | None) -> Audit:
    from dq_location.audit.base import audit_change
    from dq_location.readers.git import GitError

    with console.refusing(GitError):
        return audit_change(path, options, base, today=date.today(), accept=accept)


def _with_plan(audit: Audit, path: Path, options: Options) -> Audit:
    if options.static:
        return audit
    # It loads DuckDB, which a static audit never needs.
    from dq_location.audit.plan import with_plan

    return with_plan(audit, Tree(path, options.policy.exclude), options)


def _command(ctx: click.Context) -> str:
    """This audit again as text, without the options that only say where and how much to write."""
    words = ["dq-scan", "audit", str(ctx.params["path"])]
    for option in ctx.command.params:
        value = ctx.params.get(option.name or "")
        if value and option.name not in ("path", "form", "output", "also", "everything", "no_cache"):
            for each in value if isinstance(value, tuple) else [value]:
                words += [option.opts[-1]] if each is True else [option.opts[-1], str(each)]
    return shlex.join(words)


def _prefix(path: Path) -> str:
    folder = path.resolve()
    top = next((it for it in (folder, *folder.parents) if (it / ".git").exists()), folder)
    return "".join(f"{part}/" for part in folder.relative_to(top).parts)
