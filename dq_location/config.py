"""Reads and validates `dq-scan.toml`, or `[tool.dq-scan]` in `pyproject.toml`."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from datetime import date
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Struct
from pathspec import GitIgnoreSpec

from dq_location.model.finding import DefectClass, Severity, Status
from dq_location.model.policy import ArtifactFolder, DatasetFacts, DeclaredJob, Policy, Waiver
from dq_location.model.span import Span

SETTINGS_FILE = "dq-scan.toml"
MAX_SETTINGS_BYTES = 5_000_000

Text = Annotated[str, msgspec.Meta(pattern=r"\S")]
# The keys and list positions that lead to a value.
KeyPath = tuple[str | int, ...]
Section = TypeVar("Section", bound=msgspec.Struct)


class SettingsError(Exception):
    def __init__(self, span: Span, message: str) -> None:
        super().__init__(span, message)
        self.span, self.message = span, message

    def __str__(self) -> str:
        return f"{self.span}: {self.message}"


class _Dataset(msgspec.Struct):
    grain: Text | tuple[Text, ...] = ()
    optional_columns: Text | tuple[Text, ...] = ()
    static: bool = False
    optional: bool = False
    load_column: Text | None = None
    consumed_by: Text | None = None
    max_age_hours: Annotated[int, msgspec.Meta(ge=1, le=1_000_000)] | None = None


class _Job(msgspec.Struct):
    name: Text
    command: Text | None = None
    directory: Text = "."
    results: Text | tuple[Text, ...] = ()
    triggered_by: Text | tuple[Text, ...] = ()


class _Waiver(msgspec.Struct):
    reason: Text
    finding: Text | None = None
    classes: Text | tuple[Text, ...] = ()
    dataset: Text | None = None
    column: Text | None = None
    path: Text | None = None
    owner: Text | None = None
    expires: date | None = None
    up_to: Text | None = None


class _Settings(msgspec.Struct):
    target: Text = Policy().target
    fail_on: str = Policy().fail_on
    fail_on_new: Text | tuple[Text, ...] = Policy().fail_on_new
    exclude: Text | tuple[Text, ...] = ()
    artifacts: Text | tuple[Text, ...] = ()
    datasets: dict[str, Any] = {}
    jobs: tuple[Any, ...] = ()
    waivers: tuple[Any, ...] = ()


def load_policy(root: Path, shared: Mapping[str, Any] | None = None) -> Policy:
    """The repository's own settings, on top of any that it shares with other repositories."""
    inherited = _policy(shared or {}, _Source("shared settings"), root)
    found = _own_settings(root)
    if found is None:
        return inherited
    settings, source = found
    own = _policy(settings, source, root)
    return Policy(
        target=(own if "target" in settings else inherited).target,
        fail_on=(own if "fail_on" in settings else inherited).fail_on,
        fail_on_new=(own if "fail_on_new" in settings else inherited).fail_on_new,
        exclude=inherited.exclude + own.exclude,
        datasets=inherited.datasets + own.datasets,
        jobs=inherited.jobs + own.jobs,
        waivers=inherited.waivers + own.waivers,
        artifacts=own.artifacts or inherited.artifacts,
    )


def has_settings(root: Path) -> bool:
    return _own_settings(root) is not None


def policy_from(settings: Mapping[str, Any], origin: str) -> Policy:
    """Validates settings that did not come from a TOML file; `origin` names them in errors and reports."""
    return _policy(settings, _Source(origin), Path())


def merged(shared: Mapping[str, Any], override: Mapping[str, Any]) -> dict[str, Any]:
    """Lists of entries add up, datasets merge key by key, and anything else is replaced.

    >>> merged({"target": "prod", "exclude": ["a/"]}, {"target": "live", "exclude": ["b/"]})
    {'target': 'live', 'exclude': ['a/', 'b/']}
    """
    result = dict(shared)
    for key, value in override.items():
        earlier = result.get(key)
        if isinstance(earlier, Mapping) and isinstance(value, Mapping):
            value = merged(earlier, value)
        elif earlier and key in ("exclude", "jobs", "waivers"):
            value = [*_many(earlier), *_many(value)]
        result[key] = value
    return result


def unknown_key(key: str, known: Sequence[str]) -> str:
    close = get_close_matches(key.lower(), known, n=1)
    hint = f"did you mean `{close[0]}`?" if close else f"the keys here are {', '.join(known)}"
    return f"unknown key `{key}`; {hint}"


_KEY_PART = r"""(?:[\w-]+|"(?:[^"\\]|\\.)*"|'[^']*')"""
_DOTTED_KEY = rf"{_KEY_PART}(?:\s*\.\s*{_KEY_PART})*"
_HEADER = re.compile(rf"\s*(\[\[?)\s*({_DOTTED_KEY})\s*\]\]?\s*(?:#.*)?$")
_ASSIGNMENT = re.compile(rf"\s*({_DOTTED_KEY})\s*=")


class _Source(Struct, frozen=True, dict=True):
    """Finds the line of a key, which tomllib does not keep."""

    file: str
    text: str = ""
    table: KeyPath = ()

    def span(self, path: KeyPath) -> Span:
        """Where the key is written; inside an inline table, where the enclosing key is."""
        path = self.table + path
        while path and path not in self._lines:
            path = path[:-1]
        return Span(self.file, self._lines.get(path, 1))

    @cached_property
    def _lines(self) -> dict[KeyPath, int]:
        lines: dict[KeyPath, int] = {}
        entries: dict[KeyPath, int] = {}
        table: KeyPath = ()
        for number, line in enumerate(self.text.split("\n"), 1):
            if header := _HEADER.match(line):
                table = _key_parts(header[2])
                if header[1] == "[[":
                    entries[table] = entries.get(table, -1) + 1
                    table += (entries[table],)
                path = table
            elif assignment := _ASSIGNMENT.match(line):
                path = table + _key_parts(assignment[1])
            else:
                continue
            for length in range(1, len(path) + 1):
                lines.setdefault(path[:length], number)
        return lines


def _key_parts(key: str) -> KeyPath:
    return tuple(part.strip("\"'") for part in re.findall(_KEY_PART, key))


def _own_settings(root: Path) -> tuple[Any, _Source] | None:
    if (text := _read(root, SETTINGS_FILE)) is not None:
        return _parse(text, SETTINGS_FILE), _Source(SETTINGS_FILE, text)
    # A pyproject.toml that does not mention this tool is none of its business, however broken.
    if (text := _read(root, "pyproject.toml", mentioning=b"dq-scan")) is not None:
        tools = _parse(text, "pyproject.toml").get("tool")
        if isinstance(tools, dict) and "dq-scan" in tools:
            return tools["dq-scan"], _Source("pyproject.toml", text, ("tool", "dq-scan"))
    return None


def _read(root: Path, name: str, mentioning: bytes = b"") -> str | None:
    path = root / name
    if not path.is_file():
        return None
    if not path.resolve().is_relative_to(root.resolve()):
        if mentioning:
            return None
        raise SettingsError(Span(name), "the file is a link that leaves the repository, and is not followed")
    try:
        with path.open("rb") as file:
            content = file.read(MAX_SETTINGS_BYTES + 1)
        if len(content) > MAX_SETTINGS_BYTES:
            raise SettingsError(Span(name), f"the file is over the limit of {MAX_SETTINGS_BYTES:,} bytes")
        return content.decode("utf-8-sig") if mentioning in content else None
    except OSError as error:
        raise SettingsError(Span(name), f"the file cannot be read: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise SettingsError(Span(name), "the file is not UTF-8; save it as UTF-8") from error


def _parse(text: str, name: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    # Not only `TOMLDecodeError`: a number may have more digits than Python converts.
    except ValueError as error:
        place = re.search(r"at line (\d+)", str(error))
        line = int(place[1]) if place else text.rstrip().count("\n") + 1
        # Two findings on one dataset each print its header.
        hint = "; put its keys under the first header" if "Cannot declare" in str(error) else ""
        raise SettingsError(Span(name, line), f"invalid TOML: {error}{hint}") from error
    except RecursionError as error:
        raise SettingsError(Span(name), "invalid TOML: it is nested too deeply") from error


def _policy(raw: Any, source: _Source, root: Path) -> Policy:
    settings = _section(raw, _Settings, (), source)
    return Policy(
        target=settings.target,
        fail_on=Severity(_choice(settings.fail_on.lower(), list(Severity), ("fail_on",), source)),
        fail_on_new=tuple(
            DefectClass(_choice(name.upper(), list(DefectClass), ("fail_on_new",), source))
            for name in _many(settings.fail_on_new)
        ),
        exclude=_patterns(_many(settings.exclude), source),
        datasets=tuple(_facts(name, entry, source) for name, entry in settings.datasets.items()),
        jobs=tuple(_job(entry, ("jobs", index), source) for index, entry in enumerate(settings.jobs)),
        waivers=tuple(
            _waiver(entry, ("waivers", index), source) for index, entry in enumerate(settings.waivers)
        ),
        artifacts=tuple(_artifacts(name, source, root) for name in _many(settings.artifacts)),
    )


def _artifacts(name: str, source: _Source, root: Path) -> ArtifactFolder:
    folder = PurePosixPath(name.replace("\\", "/"))
    if folder.is_absolute() or ".." in folder.parts or "\0" in name:
        message = "`artifacts` must lie inside the repository; name any other folder with --artifacts"
        raise SettingsError(source.span(("artifacts",)), message)
    return ArtifactFolder(str(folder), root / folder, root)


def _patterns(patterns: tuple[str, ...], source: _Source) -> tuple[str, ...]:
    try:
        GitIgnoreSpec.from_lines(patterns)
    except (ValueError, re.error) as error:
        raise SettingsError(source.span(("exclude",)), f"`exclude`: {error}") from error
    return patterns


def _facts(name: str, raw: Any, source: _Source) -> DatasetFacts:
    path = ("datasets", name)
    if isinstance(raw, Mapping) and (nested := [key for key in raw if isinstance(raw[key], Mapping)]):
        message = f'a name with a dot needs quotes: [datasets."{name}.{nested[0]}"]'
        raise SettingsError(source.span((*path, nested[0])), message)
    entry = _section(raw, _Dataset, path, source)
    return DatasetFacts(
        name=name,
        span=source.span(path),
        grain=_many(entry.grain),
        optional_columns=_many(entry.optional_columns),
        static=entry.static,
        optional=entry.optional,
        load_column=entry.load_column,
        consumed_by=entry.consumed_by,
        max_age_hours=entry.max_age_hours,
    )


def _job(raw: Any, path: KeyPath, source: _Source) -> DeclaredJob:
    entry = _section(raw, _Job, path, source)
    if not entry.command and not entry.results:
        raise SettingsError(source.span(path), "a job needs a `command`, or the `results` that it left")
    span = source.span((*path, "command" if entry.command else "results"))
    return DeclaredJob(
        entry.name, span, entry.command, entry.directory, _many(entry.results), _many(entry.triggered_by)
    )


def _waiver(raw: Any, path: KeyPath, source: _Source) -> Waiver:
    entry = _section(raw, _Waiver, path, source)
    if not (entry.finding or entry.classes or entry.dataset or entry.column or entry.path):
        message = "a waiver needs at least one of `finding`, `classes`, `dataset`, `column` and `path`"
        raise SettingsError(source.span(path), message)
    classes = [name.upper() for name in _many(entry.classes)]
    limits: dict[str, Status | Severity] = {Status.FLAGGED: Status.FLAGGED, **{it: it for it in Severity}}
    return Waiver(
        reason=entry.reason,
        span=source.span(path),
        finding=entry.finding,
        classes=tuple(_choice(name, list(DefectClass), (*path, "classes"), source) for name in classes),
        dataset=entry.dataset,
        column=entry.column,
        path=entry.path,
        owner=entry.owner,
        expires=entry.expires,
        up_to=limits[_choice(entry.up_to, list(limits), (*path, "up_to"), source)] if entry.up_to else None,
    )


def _section(raw: Any, shape: type[Section], path: KeyPath, source: _Source) -> Section:
    known = shape.__struct_fields__
    for key in raw if isinstance(raw, Mapping) else ():
        if key not in known:
            raise SettingsError(source.span((*path, key)), unknown_key(str(key), known))
    try:
        return msgspec.convert(raw, shape)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$.")
        path += tuple(re.findall(r"^\w+", place))
        name = next((part for part in reversed(path) if isinstance(part, str)), "the settings")
        raise SettingsError(source.span(path), f"`{name}`: {_in_toml_terms(problem)}") from error


def _in_toml_terms(problem: str) -> str:
    if "matching regex" in problem:
        return "must not be empty"
    problem = problem.replace("Object missing required field", "missing the key").replace(" | null", "")
    return (problem[0].lower() + problem[1:]).replace("`object`", "`table`")


def _choice(value: str, allowed: Sequence[str], path: KeyPath, source: _Source) -> str:
    if value not in allowed:
        raise SettingsError(source.span(path), f"`{path[-1]}`: {value} is not one of {', '.join(allowed)}")
    return value


def _many(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, list | tuple) else (value,)
