"""Dockerfiles, and what `docker` and `docker compose` start."""

import json
import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from dq_location.model.job import UNKNOWN, Invocation, Job, Trigger
from dq_location.model.span import Span
from dq_location.model.values import replace
from dq_location.readers.command_line import command_line
from dq_location.readers.jobs.scope import ROOT, TEST_COMMAND, Scope
from dq_location.readers.jobs.steps import document, listed, variables_of
from dq_location.readers.tree import folder_of, join
from dq_location.readers.vocabulary import Vocabulary
from dq_location.readers.yaml_nodes import Map

_DOCKERFILE = re.compile(r"(^|/)((Docker|Container)file(\.[\w-]+)?|[\w.-]+\.[Dd]ockerfile)$")
_INSTRUCTION = re.compile(r"^[ \t]*([A-Za-z]+)[ \t]+((?:.*\\[ \t]*\n(?:[ \t]*(?:#.*)?\n)*)*.*)", re.MULTILINE)
_HERE_DOCUMENT = re.compile(r"(<<-?[\"']?(\w+)[^\n]*)\n.*?^\2$", re.MULTILINE | re.DOTALL)
_SUBSTITUTION = re.compile(r"\$\{\w+(?::?-([^}]*)|[^}]*)\}|\$\w+")
_COMPOSE_FILES = ("compose.yaml", "compose.yml", "docker-compose.yml", "docker-compose.yaml")
_SWITCHES = re.compile(
    r"-[itdqTP]+|--(rm|init|tty|interactive|detach|privileged|no-[\w-]+|build|service-ports|abort-on-[\w-]+"
    r"|remove-orphans|force-recreate|quiet-pull|wait|read-only|publish-all|quiet|sig-proxy|use-aliases"
    r"|oom-kill-disable|disable-content-trust|use-api-socket|renew-anon-volumes|always-recreate-deps)"
)
_PASS_STATUS_ON = frozenset({"--exit-code-from", "--abort-on-container-exit", "--abort-on-container-failure"})
_DEVELOPMENT = re.compile(r"devcontainer|\.gitpod|(^|[/._-])(dev|local|tests?)([/._-]|$)", re.IGNORECASE)
INSTRUCTIONS = Vocabulary(
    "instruction of a Dockerfile",
    modelled="FROM ENV ARG WORKDIR COPY ADD SHELL RUN CMD ENTRYPOINT",
    harmless="LABEL MAINTAINER USER EXPOSE VOLUME HEALTHCHECK STOPSIGNAL ONBUILD",
)
OPTIONS = Vocabulary(
    "option of docker",
    modelled="""-e --env -w --workdir --entrypoint -d -itd -dit -di -dt -td -id --detach -f --file -t --tag
        --target --exit-code-from --abort-on-container-*""",
    harmless="""-i -it -ti -T -q -P -p -v -u -m -h -l --rm --init --tty --no-TTY --no-tty --interactive
        --privileged --name --volume --volumes-from --mount --tmpfs --env-file --network --net --add-host
        --hostname --dns --user --publish* --platform --pull --memory* --cpus --shm-size --ulimit --gpus
        --label --log-* --cap-* --read-only --security-opt --group-add --link --no-deps --build --no-build
        --service-ports --use-aliases --quiet* --remove-orphans --force-recreate --renew-anon-volumes
        --no-color --no-log-prefix --ansi --progress --timeout --project-name --project-directory --profile
        --build-arg --secret --ssh --cache-* --no-cache --push --load --context --host -H --config""",
)
SERVICE = Vocabulary(
    "key of a Compose service",
    modelled="image build command entrypoint working_dir environment profiles",
    harmless="""container_name hostname depends_on env_file volumes volumes_from tmpfs networks network_mode
        ports expose links extra_hosts dns user group_add platform pull_policy restart healthcheck labels
        logging tty stdin_open init deploy develop mem_* cpu* shm_size ulimits privileged cap_* security_opt
        read_only secrets configs stop_* x-*""",
)


@dataclass
class Image:
    scope: Scope
    # The steps of its build, not yet followed.
    steps: list[tuple[list[str], Span, Scope]] = field(default_factory=list)
    entrypoint: list[str] = field(default_factory=list)
    command: list[str] = field(default_factory=list)
    span: Span | None = None


def read_image(file: str, scope: Scope, stage: str | None = None) -> Image:
    """With a `stage`, the build ends there."""
    contexts, shell = (folder_of(file), "."), ["sh", "-c"]
    image = Image(replace(scope, directory=folder_of(file), environment={}))
    # Where the repository's folders and files were copied to, so that a path can be traced back.
    workdir, folders, files = "/", dict[str, str](), dict[str, str]()
    last = False
    for keyword, value, span in _instructions(scope.text(file), file):
        image.scope = image.scope.unsure_of(INSTRUCTIONS.unread([keyword], span))
        match keyword, value.split():
            case "FROM", _ if last:
                break
            case "FROM", [*_, name]:
                last = name == stage
            case "ENV" | "ARG", _:
                image.scope = image.scope.exporting(_variables(value))
            case "WORKDIR", _:
                workdir = join(workdir, value.strip())
            case "COPY" | "ADD", [source, target]:
                paths = [join(context, source) for context in contexts]
                if folder := next(filter(scope.tree.under, paths), None):
                    folders[join(workdir, target)] = folder
                if found := scope.find_any(f"{ROOT}/{path}" for path in paths):
                    files[join(workdir, target)] = f"{ROOT}/{found}"
            case "SHELL", _:
                shell = _exec_form(value) or shell
            case "RUN", _:
                image.steps.append((_exec_form(value) or [*shell, value], span, image.scope))
            case "CMD", _:
                image.command, image.span = _exec_form(value) or [*shell, value], span
            case "ENTRYPOINT", _:
                image.entrypoint, image.span = _exec_form(value) or [*shell, value], span
        image.scope = replace(image.scope, directory=_origin(workdir, folders) or folder_of(file))
    for argv in (image.entrypoint, image.command):
        argv[:] = [files.get(word, word) for word in argv]
    return image


def _instructions(text: str, file: str) -> Iterator[tuple[str, str, Span]]:
    """Each keyword with its value, which loses its options and comments and keeps its lines."""
    text = _HERE_DOCUMENT.sub(lambda found: found[1] + "\n" * found[0].count("\n"), text)
    for found in _INSTRUCTION.finditer(text):
        value = re.sub(r"\n[ \t]*(#.*|(?=\n))", "\\\n", found[2]).replace("\\\\\n", "\\\n")
        span = Span(file, text.count("\n", 0, found.start()) + 1)
        yield found[1].upper(), re.sub(r"^(--\S+\s+)+", "", value), span


def _variables(written: str) -> dict[str, str]:
    pairs = re.findall(r"(\w+)=(\"[^\"]*\"|\S*)", written) or re.findall(r"^(\w+)\s+(.*)", written)
    return {name: UNKNOWN if "$" in value else value.strip('"') for name, value in pairs}


def _origin(workdir: str, copied: Mapping[str, str]) -> str | None:
    """The repository's folder that a folder of the image is a copy of."""
    above = max((path for path in copied if f"{workdir}/".startswith(f"{path.rstrip('/')}/")), default=None)
    return join(copied[above], posixpath.relpath(workdir, above)) if above else None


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
                yield Job(
                    file, "Docker", image.span, frozenset([Trigger.DEPLOY] if tests else []), tuple(calls)
                )


def build_image(
    file: str | None, tags: Sequence[str], span: Span, scope: Scope, stage: str | None = None
) -> list[Invocation]:
    if file is None:
        return []
    scope.job.images |= dict.fromkeys(map(_repository, tags), file)
    image = read_image(file, scope.via(span, f"builds {file}"), stage)
    return [call for argv, place, inner in image.steps for call in inner.command(argv, place)]


def follow_docker(arguments: Sequence[str], span: Span, scope: Scope) -> list[Invocation]:
    options, words = _options(arguments)
    scope = scope.unsure_of(OPTIONS.unread(dict(options), span))
    if words[:1] in (["buildx"], ["container"], ["image"]):
        _, words = _options(words[1:])
    match words:
        case ["build", *rest]:
            line = command_line(
                rest, ("-f", "--file", "-t", "--tag", "--build-arg", "--platform", "--target")
            )
            named = line.values("-f", "--file") or [join(line.words[-1] if line.words else ".", "Dockerfile")]
            scope, stage = scope.unsure_of(OPTIONS.unread(line.names, span)), "".join(line.values("--target"))
            return build_image(scope.find(named[0]), line.values("-t", "--tag"), span, scope, stage)
        case ["run" | "exec" as verb, *rest]:
            options, operands = _options(rest)
            name, *command = operands or [""]
            file = scope.job.images.get(_repository(name)) if verb == "run" else None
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
    scope = scope.via(span, f"starts a container of {name}").unsure_of(OPTIONS.unread(given, span))
    if any(re.fullmatch(r"-[it]*d[it]*|--detach", option) for option in given):
        scope = scope.tolerating(span, "nothing waits for a detached container")
        scope = scope.doubting(span, "it is detached")
    if file:
        image = read_image(file, scope)
        scope.reading.started.add(file)
    else:
        image = Image(replace(scope, directory=None, environment={}), entrypoint=_published(name, command))
    pairs = (value.partition("=") for option, value in options if option in ("-e", "--env"))
    inner = image.scope.exporting({k: v if equals else outer.get(k, UNKNOWN) for k, equals, v in pairs})
    if workdir := given.get("-w") or given.get("--workdir"):
        inner = replace(inner, directory=workdir)
    if "--entrypoint" in given:
        image.entrypoint, image.command = _words(given["--entrypoint"]), []
    argv = [*image.entrypoint, *(command or image.command)]
    verb_only = not image.entrypoint and not file and argv[:1] in (["build"], ["test"], ["run"], ["source"])
    if verb_only or (not argv and (UNKNOWN in name or re.search("dbt|soda|sqlmesh", name))):
        return [scope.opaque(span, "what its image runs is not in these files")]
    return inner.command(argv, span if command or not image.span else image.span)


def _published(image: str, command: Sequence[str]) -> list[str]:
    """The entry point of a tool's own image."""
    if re.search(r"(^|/)dbt-\w+(:|$)", image) and "dbt" not in command[:1]:
        return ["dbt"]
    return ["soda"] if "soda-core" in image else []


def _words(value: object) -> list[str]:
    if isinstance(value, list):
        return list(map(str, value))
    with suppress(ValueError):
        return shlex.split(str(value or "").replace("$$", "$"))
    return [UNKNOWN]


def _compose(arguments: Sequence[str], span: Span, scope: Scope) -> list[Invocation]:
    options, words = _options(arguments)
    names = [value for option, value in options if option in ("-f", "--file")] or _COMPOSE_FILES
    file = scope.find_any(names)
    services = document(scope, file).map("services") if file else Map()
    profiles = {value for option, value in options if option == "--profile"}
    scope = scope.unsure_of(OPTIONS.unread(dict(options), span))
    verb, (options, words) = "".join(words[:1]), _options(words[1:])
    if verb == "up":
        if _PASS_STATUS_ON.isdisjoint(dict(options)):
            scope = scope.tolerating(span, "`compose up` succeeds whatever its containers do")
        wanted = ({profile for profile, _ in listed(services.map(name), "profiles")} for name in services)
        active = [name for name, own in zip(services, wanted, strict=True) if not own or own & profiles]
        starts = [(name, list[str]()) for name in words or active]
    else:
        starts = [(words[0], words[1:])] if words and verb in ("run", "exec") else []
    found = []
    for name, command in starts:
        service = services.map(name)
        settings = _settings(service) + ([("--entrypoint", "")] if verb == "exec" else []) + options
        image, command = str(service.get("image", name)), command or _words(service.get("command"))
        found += _start(
            _dockerfile(service, scope), image, settings, command, span, scope.checked(SERVICE, service)
        )
    return found


def _dockerfile(service: Map, scope: Scope) -> str | None:
    build = service.map("build") or {"context": service.get("build")}
    context = join(folder_of(service.file), str(build.get("context") or "."))
    path = join(context, str(build.get("dockerfile", "Dockerfile")))
    return path if "build" in service and path in scope.tree else None


def _settings(service: Map) -> list[tuple[str, str]]:
    """A service's settings as the options of `docker run`."""
    written = [f"{name}={value}" for name, value in variables_of(service.map("environment")).items()]
    variables = (
        _SUBSTITUTION.sub(lambda m: m[1] or UNKNOWN, str(one))
        for one in written or service.seq("environment")
    )
    settings = [("-e", variable) for variable in variables]
    if "entrypoint" in service:
        settings.append(("--entrypoint", shlex.join(_words(service["entrypoint"]))))
    if "working_dir" in service:
        settings.append(("-w", str(service["working_dir"])))
    return settings
