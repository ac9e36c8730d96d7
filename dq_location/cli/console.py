"""What the commands share: the repository's settings, the progress bar, and where output goes."""

import errno
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from dq_location import cache
from dq_location.cache.folder import cache_folder
from dq_location.cli.exits import Exit, Refusal
from dq_location.cli.outputs import Output, sparing_inputs
from dq_location.cli.streams import tell, write_out
from dq_location.config import SettingsError, load_policy
from dq_location.machine import MachineFailed
from dq_location.model.policy import ArtifactFolder, Policy
from dq_location.model.repository import Repository
from dq_location.model.values import replace
from dq_location.report.plain import defused, printable

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO)

target_option = click.option(
    "--target", metavar="NAME", help="The production target, where no job names one.  [default: prod]"
)
artifacts_option = click.option(
    "--artifacts",
    metavar="DIR",
    type=FOLDER,
    multiple=True,
    help="Use the manifest, catalog and results that dbt wrote to this folder.",
)
static_option = click.option("--static", is_flag=True, help="Read the files only, and run no experiments.")


def path_argument(command: Callable[..., Any]) -> Callable[..., Any]:
    return click.argument("path", type=FOLDER, default=".")(cache_option(command))


def cache_option(command: Callable[..., Any]) -> Callable[..., Any]:
    """Runs a command that reads the repository at `path` with the cache open."""

    @wraps(command)
    def cached(no_cache: bool, **given: Any) -> Any:
        with cache.opened(None if no_cache else cache_folder(given["path"])):
            return command(**given)

    return click.option("--no-cache", is_flag=True, help="Neither read nor write the cache.")(cached)


def format_option(*formats: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    choice = click.Choice([str(form) for form in formats], case_sensitive=False)
    return click.option("--format", "form", type=choice, default=str(formats[0]), show_default=True)


def output_option(command: Callable[..., Any]) -> Callable[..., Any]:
    """For another wording, use `type=Output()` with `@sparing_inputs`."""
    words = "Write to this file and not to standard output."
    return click.option("-o", "--output", type=Output(), help=words)(sparing_inputs(command))


@contextmanager
def refusing(*errors: type[Exception]) -> Iterator[None]:
    """Turns errors that the user can put right into a message and exit code 2."""
    try:
        yield
    except MachineFailed:
        raise
    except errors as error:
        raise Refusal(str(error)) from error


def require(module: str, wanted_by: str) -> None:
    """The install for CI has neither dbt nor Dagster."""
    if find_spec(module) is None:
        raise Refusal(f"{wanted_by} needs the whole of data-test-scan; install it with `pip install .`")


def policy_of(root: Path, target: str | None = None, artifacts: Sequence[Path] = ()) -> Policy:
    with refusing(SettingsError):
        policy = load_policy(root)
    folders = tuple(ArtifactFolder(_as_reported(it, root), it.absolute()) for it in artifacts)
    return replace(policy, target=target or policy.target, artifacts=folders or policy.artifacts)


def _as_reported(folder: Path, root: Path) -> str:
    return Path(os.path.relpath(folder, root)).as_posix()


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None]]:
    """Draws on standard error, and only if that is a terminal."""
    if not sys.stderr.isatty():
        yield lambda stage, done, total: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    # No refresh thread: workers are forked, and must not inherit a held lock.
    bar = Progress(*columns, console=Console(stderr=True), transient=True, auto_refresh=False)
    drawn = None

    def advance(stage: str, done: int, total: int) -> None:
        nonlocal drawn
        if drawn != (drawn := (stage, 100 * done // max(total, 1))):
            bar.update(task, description=stage, completed=done, total=total, refresh=True)

    with bar:
        task = bar.add_task("Starting", total=1)
        yield advance


def wants_colour(output: Path | None = None) -> bool:
    forbidden = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    return output is None and sys.stdout.isatty() and not forbidden


def say(line: str, *, err: bool = False) -> None:
    """For a line that may hold the repository's own words."""
    (tell if err else write_out)(defused(printable(line)) + "\n")


def tell_unread(repository: Repository) -> Exit:
    """Names each file that blocks, for a command whose own output has no place for that."""
    unread = [problem for problem in repository.problems if problem.blocks]
    for problem in unread:
        say(f"{problem.span}: {problem.message}", err=True)
    return Exit.INCOMPLETE if unread else Exit.PASSED


def emit(text: str, output: Path | None = None) -> None:
    if output is None:
        write_out(text)
        return
    try:
        output.write_bytes(text.encode(errors="backslashreplace"))
    except OSError as error:
        kind = MachineFailed if error.errno in _NO_ROOM else Refusal
        raise kind(f"{output} cannot be written: {error.strerror}") from error
