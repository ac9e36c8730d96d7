"""The repositories that a deployment watches, and the settings file that lists them."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

import dagster as dg
import msgspec

from dq_location.config import SettingsError, merged, policy_from, unknown_key
from dq_location.model.span import Span
from dq_location.model.values import replace
from dq_location.orchestration.addresses import is_remote

Shape = TypeVar("Shape")

# What the top of the file may set for every repository.
_SHARED = ("schedule", "timezone", "poll_seconds", "alerts", "policy")


@dataclass(frozen=True)
class Watched:
    """One repository. `${NAME}` in `source` and `alerts` is read from the environment when it is needed."""

    # Its asset group and the first part of its asset keys: letters, digits and underscores.
    name: str
    # A local path or a git URL.
    source: str = field(repr=False)
    # Empty for the default branch.
    branch: str = ""
    folder: str = "."
    # Whether audits that no commit started read a local folder as it is, edits included.
    work_tree: bool = False
    # A cron expression; empty for no schedule.
    schedule: str = "0 6 * * *"
    timezone: str = "UTC"
    # How often to look for a new commit; 0 for never.
    poll_seconds: int = 60
    # Apprise URLs.
    alerts: tuple[str, ...] = field(default=(), repr=False)
    # The address of a source line, with {commit}, {file} and {line}, where the git URL does not imply it.
    link: str = ""
    # A folder or an fsspec URL that holds dbt's manifest, catalog and results.
    artifacts: str = field(default="", repr=False)
    # The keys of `dq-scan.toml`. The repository's own file overrides them.
    policy: Mapping[str, Any] = field(default_factory=dict)
    # Why its settings cannot be used. Its assets still load, and say so.
    problem: str = ""

    def key(self, asset: str) -> dg.AssetKey:
        return dg.AssetKey([self.name, asset])

    @property
    def certified(self) -> dg.AssetKey:
        """For the `deps` of assets that should wait for a passing audit."""
        return self.key("certified")

    @property
    def job_name(self) -> str:
        return f"{self.name}_audit"


@dataclass(frozen=True)
class Site:
    """Where people find a deployment's runs and reports."""

    # The Dagster UI.
    url: str = "http://localhost:3000"
    # A folder or an fsspec URL for the HTML reports; empty for Dagster's own storage folder.
    reports: str = ""
    # Where a browser finds that folder.
    reports_url: str = ""

    def run_url(self, run_id: str) -> str:
        return f"{self.url.rstrip('/')}/runs/{run_id}"


def load_platform(path: Path) -> tuple[list[Watched], Site]:
    """A fault in one repository's table stays with that repository. Any other raises SettingsError."""
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        tables = msgspec.convert(settings.pop("repositories", {}), dict[str, Any])
        shared = {key: settings.pop(key) for key in _SHARED if key in settings}
        site = _converted(Site, settings, also_known=(*_SHARED, "repositories"))
        defaults = _converted(Watched, shared | {"name": "shared", "source": "."})
        _check(defaults)
    except (OSError, ValueError, RecursionError, msgspec.ValidationError) as error:
        raise SettingsError(Span(str(path)), str(error)) from None
    folder = path.resolve().parent
    repositories: dict[str, Watched] = {}
    for written, table in tables.items():
        name = re.sub(r"\W", "_", written, flags=re.ASCII) or "_"
        while name in repositories:
            name += "_"
        try:
            watched = _converted(Watched, merged(shared, _as_table(table)), name=name, problem="")
            source, artifacts = (_located(it, folder) for it in (watched.source, watched.artifacts))
            repositories[name] = replace(watched, source=source, artifacts=artifacts)
        except (ValueError, msgspec.ValidationError) as error:
            repositories[name] = replace(defaults, name=name, source="", problem=f"{path.name}: {error}")
    return list(repositories.values()), replace(site, reports=site.reports and _located(site.reports, folder))


def usable(watched: Watched) -> Watched:
    """The repository with its settings checked. One that has a problem is never audited by itself."""
    try:
        if not watched.problem:
            _check(watched)
            return watched
    except ValueError as error:
        watched = replace(watched, problem=str(error))
    return replace(watched, schedule="", poll_seconds=0)


def _check(watched: Watched) -> None:
    folder = PurePosixPath(watched.folder)
    if folder.is_absolute() or ".." in folder.parts:
        raise ValueError("`folder` must lie inside the repository")
    if not watched.source.strip():
        raise ValueError("`source` must not be empty")
    if watched.work_tree and (watched.branch or is_remote(watched.source)):
        raise ValueError("`work_tree` is for a local folder, with no `branch`")
    if watched.poll_seconds < 0:
        raise ValueError("`poll_seconds` must not be negative")
    try:
        ZoneInfo(watched.timezone)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"`timezone`: {watched.timezone} is not a name such as Europe/Berlin") from None
    try:
        if watched.schedule:
            dg.ScheduleDefinition(job_name="audit", cron_schedule=watched.schedule)
    except dg.DagsterInvalidDefinitionError:
        raise ValueError(f"`schedule`: {watched.schedule} is not a cron expression") from None
    try:
        policy_from(watched.policy, "policy")
    except SettingsError as error:
        raise ValueError(f"`policy`: {error.message}") from None


def _as_table(table: Any) -> Mapping[str, Any]:
    if not isinstance(table, Mapping):
        raise ValueError("a repository is a table with at least a `source`")
    return table


def _converted(
    shape: type[Shape], table: Mapping[str, Any], also_known: tuple[str, ...] = (), **fixed: str
) -> Shape:
    known = [it.name for it in fields(shape) if it.name not in fixed]  # type: ignore[arg-type]
    for key in table:
        if key not in known:
            raise ValueError(unknown_key(key, [*known, *also_known]))
    return msgspec.convert({**table, **fixed}, shape)


def _located(address: str, folder: Path) -> str:
    """Relative paths start at the settings file."""
    if not address.strip() or is_remote(address) or address.startswith("${"):
        return address
    return str(folder / Path(address).expanduser())
