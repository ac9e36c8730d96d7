"""Dockerfiles, and what `docker` and `docker compose` start."""

import json
import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from dq_location.model.job import UNKNOWN, Invocation, Job, Trigger
from dq_location.model.span import Span
from dq_location.readers.command_line import command_line
from dq_location.readers.jobs.scope import ROOT, TEST_COMMAND, Scope
from dq_location.readers.jobs.steps import document
from dq_location.readers.tree import folder_of, join
from dq_location.readers.yaml_nodes import Map

_DOCKERFILE = re.compile(r"(^|/)((Docker|Container)file(\.[\w-]+)?|[\w.-]+\.[Dd]ockerfile)$")
_INSTRUCTION = re.compile(r"^[ \t]*([A-Za-z]+)[ \t]+((?:.*\\[ \t]*\n(?:[ \t]*#.*\n)*)*.*)", re.MULTILINE)
_COMPOSE_FILES = ("compose.yaml", "compose.yml", "docker-compose.yml", "docker-compose.yaml")
_SWITCHES = re.compile(r"-[itdTP]+|--(rm|init|tty|interactive|detach|privileged|no-\w+|build|service-ports)")
_DEVELOPMENT = re.compile(r"devcontainer|\.gitpod|(^|[/._-])(dev|local|tests?)([/._-]|$)", re.IGNORECASE)


@dataclass
class Image:
    scope: Scope
    # The steps of its build, not yet followed.
    steps: list[tuple[list[str], Span, Scope]] = field(default_factory=list)
    entrypoint: list[str] = field(default_factory=list)
    command: list[str] = field(default_factory=list)
    span: Span | None = None


def read_image(file: str, scope: Scope) -> Image:
    text, shell = scope.text(file), ["sh", "-c"]
    image = Image(replace(scope, directory=folder_of(file), environment={}))
    # Where the repository's folders were copied to, so that a WORKDIR can be traced back.
    workdir, copies, scripts = "/", dict[str, str](), dict[str, str]()
    for found in _INSTRUCTION.finditer(text):
        keyword, value = found[1].upper(), re.sub(r"\n[ \t]*#.*", "\\\n", found[2]).replace("\\\\\n", "\\\n")
        span = Span(file, text.count("\n", 0, found.start()) + 1)
        value = re.sub(r"^(--\S+\s+)+", "", value)
        if keyword in ("ENV", "ARG"):
            pairs = re.findall(r"(\w+)=(\"[^\"]*\"|\S*)", value) or re.findall(r"^(\w+)\s+(.*)", value)
            image.scope = image.scope.exporting({k: UNKNOWN if "$" in v else v.strip('"') for k, v in pairs})
        elif keyword == "WORKDIR":
            workdir = join(workdir, value.strip())
        elif keyword in ("COPY", "ADD") and len(words := value.split()) == 2:
            sources = (join(context, words[0]) for context in (folder_of(file), "."))
            copies |= {join(workdir, words[1]): s for s in list(sources)[::-1] if scope.tree.under(s)}
            named = filter(
                None, (scope.find(f"{ROOT}/{join(context, words[0])}") for context in (folder_of(file), "."))
            )
            scripts |= {join(workdir, words[1]): f"{ROOT}/{source}" for source in list(named)[:1]}
        elif keyword == "SHELL":
            shell = _exec_form(value) or shell
        elif keyword == "RUN":
            image.steps.append((_exec_form(value) or [*shell, value], span, image.scope))
        elif keyword in ("CMD", "ENTRYPOINT"):
            setattr(
                image, "command" if keyword == "CMD" else "entrypoint", _exec_form(value) or [*shell, value]
            )
            image.span = span
        above = max(
            (path for path in copies if f"{workdir}/".startswith(f"{path.rstrip('/')}/")), default=None
        )
        folder = join(copies[above], posixpath.relpath(workdir, above)) if above else folder_of(file)
        image.scope = replace(image.scope, directory=folder)
    for argv in (image.entrypoint, image.command):
        argv[:] = [scripts.get(word, word) for word in argv]
    return image


def _exec_form(value: str) -> list[str]:
    with suppress(ValueError):
        words = json.loads(value.replace("\\\n", ""))
        return list(map(str, words)) if isinstance(words, list) else []
    return []


def image_jobs(scope: Scope) -> Iterator[Job]:
    """What each image runs when it starts, unless a job in sight already starts it."""
    for file in scope.tree.files:
        if _DOCKERFILE.search(file) and file not in scope.reading.started and not _DEVELOPMENT.search(file):
            image = read_image(file, scope)
            if image.span and (calls := image.scope.command(image.entrypoint + image.command, image.span)):
                # An image that only builds may be a default that its scheduler overrides.
                tests = any(TEST_COMMAND.search(call.chain[-1].note) for call in calls)
                trigger = Trigger.DEPLOY if tests else Trigger.MANUAL
                yield Job(file, "Docker", image.span, frozenset({trigger}), tuple(calls))


def build_image(file: str | None, tags: Sequence[str], span: Span, scope: Scope) -> list[Invocation]:
    if file is None:
        return []
    scope.reading.images |= dict.fromkeys(map(_repository, tags), file)
    image = read_image(file, scope.via(span, f"builds {file}"))
    return [call for argv, place, inner in image.steps for call in inner.command(argv, place)]


def follow_docker(arguments: Sequence[str], span: Span, scope: Scope) -> list[Invocation]:
    options, words = _options([word for word in arguments if word not in ("buildx", "container", "image")])
    match words:
        case ["build", *rest]:
            line = command_line(
                rest, ("-f", "--file", "-t", "--tag", "--build-arg", "--platform", "--target")
            )
            named = line.values("-f", "--file") or [join(line.words[-1] if line.words else ".", "Dockerfile")]
            return build_image(scope.find(named[0]), line.values("-t", "--tag"), span, scope)
        case ["run" | "exec" as verb, *rest]:
            options, (name, *command) = _options(rest) if _options(rest)[1] else ([], [""])
            file = scope.reading.images.get(_repository(name)) if verb == "run" else None
            return _start(file, name, options, command, span, scope)
        case ["compose", *rest]:
            return _compose(rest, span, scope)
    return []


def _options(words: Sequence[str]) -> tuple[list[tuple[str, str]], list[str]]:
    options, rest = [], list(words)
    while rest and rest[0].startswith("-"):
        name, equals, value = rest.pop(0).partition("=")
        options.append((name, value if equals or _SWITCHES.fullmatch(name) or not rest else rest.pop(0)))
    return options, rest


def _repository(tag: str) -> str:
    return re.sub(r":[^/]*$", "", tag)


def _start(
    file: str | None,
    name: str,
    options: Sequence[tuple[str, str]],
    command: Sequence[str],
    span: Span,
    scope: Scope,
) -> list[Invocation]:
    given, outer = dict(options), scope.environment
    scope = scope.via(span, f"starts a container of {name}")
    if any(re.fullmatch(r"-[it]*d[it]*|--detach", option) for option in given):
        scope = scope.tolerating(span, "nothing waits for a detached container").doubting(
            span, "it is detached"
        )
    image = read_image(file, scope) if file else Image(replace(scope, directory=None, environment={}))
    scope.reading.started.update([file] if file else [])
    if file is None and re.search(r"(^|/)dbt-\w+(:|$)", name) and command[:1] != ["dbt"]:
        image.entrypoint = ["dbt"]
    if file is None and "soda-core" in name:
        image.entrypoint = ["soda"]
    pairs = (value.partition("=") for option, value in options if option in ("-e", "--env"))
    inner = image.scope.exporting({k: v if equals else outer.get(k, UNKNOWN) for k, equals, v in pairs})
    if workdir := given.get("-w") or given.get("--workdir"):
        inner = replace(inner, directory=workdir)
    entrypoint = _words(given["--entrypoint"]) if "--entrypoint" in given else image.entrypoint
    argv = [*entrypoint, *(command or image.command * ("--entrypoint" not in given))]
    verb_only = not entrypoint and not file and argv[:1] in (["build"], ["test"], ["run"], ["source"])
    if verb_only or (not argv and (UNKNOWN in name or re.search("dbt|soda|sqlmesh", name))):
        return [scope.opaque(span, "what its image runs is not in these files")]
    return inner.command(argv, span if command or not image.span else image.span)


def _words(value: object) -> list[str]:
    with suppress(ValueError):
        return (
            list(map(str, value))
            if isinstance(value, list)
            else shlex.split(str(value or "").replace("$$", "$"))
        )
    return [UNKNOWN]


def _compose(arguments: Sequence[str], span: Span, scope: Scope) -> list[Invocation]:
    options, words = _options(arguments)
    names = [value for option, value in options if option in ("-f", "--file")] or _COMPOSE_FILES
    file = next(filter(None, map(scope.find, names)), None)
    services = document(scope, file).map("services") if file else Map()
    verb, (options, words) = "".join(words[:1]), _options(words[1:])
    found = []
    for name in words[:1] if verb in ("run", "exec") else (words or services) if verb == "up" else ():
        service = services.map(name)
        build = service.map("build") or {"context": service.get("build")}
        path = join(
            folder_of(file or "."),
            join(str(build.get("context") or "."), str(build.get("dockerfile", "Dockerfile"))),
        )
        settings = [
            (f"--{key}", shlex.join(_words(service[key]))) for key in ("entrypoint",) if key in service
        ]
        settings += [("-w", str(service["working_dir"]))] if "working_dir" in service else []
        settings += [("--entrypoint", "")] * (verb == "exec")
        command = words[1:] * (verb != "up") or _words(service.get("command"))
        inner = scope
        if verb == "up" and not {"--exit-code-from", "--abort-on-container-failure"} & dict(options).keys():
            inner = scope.tolerating(span, "`compose up` succeeds whatever its containers do")
        dockerfile = path if "build" in service and path in scope.tree else None
        found += _start(dockerfile, str(service.get("image", name)), settings + options, command, span, inner)
    return found
