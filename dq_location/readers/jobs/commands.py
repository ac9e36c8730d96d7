"""What one command line reaches: a data tool, a script, a task runner, or work somewhere else."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

from dq_location.model.job import UNKNOWN, Invocation, Tool
from dq_location.model.span import Span
from dq_location.model.values import replace
from dq_location.readers.jobs.containers import follow_docker
from dq_location.readers.jobs.launchers import unwrapped
from dq_location.readers.jobs.make import follow_make
from dq_location.readers.jobs.own_programs import of_subcommand
from dq_location.readers.jobs.python.reader import follow_python
from dq_location.readers.jobs.record import RESULT_FILES
from dq_location.readers.jobs.scope import (
    MAX_DEPTH,
    TEST_COMMAND,
    Scope,
    Shell,
    shebang_flags,
    shell_flags,
    unread_shell_options,
)
from dq_location.readers.jobs.task_runners import RUNNERS
from dq_location.readers.vocabulary import Vocabulary

_TOOLS = {
    **dict.fromkeys(("dbt", "dbtf", "dbt-ol"), Tool.DBT),
    **dict.fromkeys(("sqlmesh", "sqlmesh_cicd"), Tool.SQLMESH),
    **dict.fromkeys(("great_expectations", "great-expectations"), Tool.GX),
    "soda": Tool.SODA,
    "dq-scan": Tool.EXPECT,
}
_MODULES = {"dbt.cli.main": "dbt", "dbt.main": "dbt", "dbt": "dbt", "soda": "soda", "sqlmesh": "sqlmesh"}
_SHELLS = ("bash", "sh", "zsh", "dash", "ash")
_TOOL_VERBS = frozenset({"build", "test", "run", "source", "scan"})
_STARTS_WORK_ELSEWHERE = re.compile(
    r"(curl|wget) .*(getdbt\.com|\.dbt\.com|/api/v2/accounts/.*/jobs/|/dagRuns)|dbt-cloud job run|dbtc "
    r"|gcloud .*(run jobs execute|builds submit|workflows (run|execute)|dags trigger)|snow dbt execute"
    r"|aws .*(ecs run-task|batch submit-job|start-execution)|kubectl create job|argo submit"
    r"|databricks .*(bundle run|run-now)|paradime bolt run"
    r"|airflow dags (trigger|test)|az containerapp job start"
)
_DETACHES = re.compile(r"ssh (-\w+ )*-[nNtT]*f|(kubectl|oc) run (?!.*(--attach|--stdin|-it?\b))")
_ONLY_MENTION = ("git", "gh", "grep", "pip", "pip3", "apt-get", "brew", "mkdir", "cp")
# Each ends as the command that it is given does.
WRAPPERS = Vocabulary(
    "program that starts another",
    modelled="find",
    harmless="""doppler op aws-vault chamber infisical dotenv dotenvx direnv sops envdir berglas kubectl oc
        nix nix-shell devbox flox su gosu su-exec runuser chroot flock retry ionice xvfb-run unbuffer command
        ddtrace-run newrelic-admin opentelemetry-instrument astro""",
)
_OTHER_LANGUAGE = "is in a language that is not read"
_MAX_SEARCHED_BYTES = 1_000_000
_CAN_FAIL = re.compile(r"\b(exit|raise|assert)\b")


def follow_command(argv: Sequence[str], span: Span, scope: Scope) -> list[Invocation]:
    argv, scope = unwrapped(argv, span, scope)
    if not argv:
        return []
    if scope.depth >= MAX_DEPTH:
        scope.report(span, f"this call is nested deeper than the limit of {MAX_DEPTH}", blocks=True)
        return [scope.opaque(span, "its calls are nested too deeply to follow")]
    program, arguments = posixpath.basename(argv[0]).removesuffix(".exe").lstrip(UNKNOWN), argv[1:]
    own = scope.find(argv[0]) if "/" in argv[0] and program not in _TOOLS else None
    if own or program.endswith((".sh", ".py")):
        return _executable(argv, span, scope)
    if program in _TOOLS:
        scope, arguments = scope.respelled(arguments)
        return [scope.invocation(_TOOLS[program], arguments, span)]
    if re.fullmatch(r"python[\d.]*|py|pytest", program):
        return _python(("-m", program, *arguments) if program == "pytest" else arguments, span, scope)
    if program in _SHELLS:
        return _shell(arguments, span, scope)
    if program in ("make", "gmake"):
        return follow_make(arguments, span, scope)
    if program in ("docker", "podman", "docker-compose"):
        return follow_docker(["compose", *arguments] if "compose" in program else arguments, span, scope)
    if program in RUNNERS:
        return RUNNERS[program](arguments, span, scope)
    return _unfamiliar(program, arguments, span, scope)


def _shell(arguments: Sequence[str], span: Span, scope: Scope) -> list[Invocation]:
    flags, rest = shell_flags(arguments)
    options = arguments[: len(arguments) - len(rest)]
    scope = scope.unsure_of(unread_shell_options(options, span))
    if rest and any(re.fullmatch(r"-[a-z]*c[a-z]*", option) for option in options):
        return replace(scope, depth=scope.depth + 1).shell(rest[0], span, Shell(flags, (), tuple(rest[2:])))
    if rest and "-s" not in options:
        # The shebang's options count only when the file is run directly.
        return _script(rest, span, scope, flags)
    return _from_input(scope, Shell(flags))


def _from_input(scope: Scope, shell: Shell) -> list[Invocation]:
    given = scope.standard_input
    return replace(scope, standard_input=None).shell(*given, shell) if given else []


def _executable(argv: Sequence[str], span: Span, scope: Scope) -> list[Invocation]:
    file = scope.find(argv[0])
    first_line = scope.tree.head(file, 200).partition(b"\n")[0] if file else b""
    if argv[0].endswith(".py") or re.match(rb"#!.*(python|uv run)", first_line):
        return _python(argv, span, scope)
    if argv[0].endswith(".sh") or re.match(rb"#!.*sh\b", first_line):
        return _script(argv, span, scope, None)
    return _not_read([file], _OTHER_LANGUAGE, span, scope)


def _script(argv: Sequence[str], span: Span, scope: Scope, flags: tuple[str, ...] | None) -> list[Invocation]:
    file = scope.find(argv[0])
    if file is None:
        prepares = re.search(r"install|setup|activate|conda|codecov", argv[0], re.IGNORECASE)
        return [] if prepares else scope.perhaps(span, f"{argv[0]} is not in the repository")
    text = scope.text(file)
    shell = Shell(shebang_flags(text) if flags is None else flags, (), tuple(argv[1:]))
    return scope.via(span, f"runs {file}").shell(text, Span(file), shell)


def _python(arguments: Sequence[str], span: Span, scope: Scope) -> list[Invocation]:
    words = list(arguments)
    while words and words[0].startswith("-") and words[0] not in ("-m", "-c"):
        del words[: 2 if words[0] in ("-W", "-X") else 1]
    match words:
        case ["-m", module, *rest] if module in _MODULES and not scope.holds(f"{module}/__main__.py"):
            return follow_command([_MODULES[module], *rest], span, scope)
    if not words and scope.standard_input:
        words, span = ["-c", scope.standard_input[0]], scope.standard_input[1]
    file = scope.find(words[0]) if words and not words[0].startswith("-") else None
    text = scope.text(file) if file else " ".join(words[1:2])
    if RESULT_FILES.search(text) and _CAN_FAIL.search(text):
        scope.job.observe(span, "this reads the results file and may act on it", [text])
    scope, words = scope.respelled(words)
    return follow_python(words, span, scope)


def _not_read(files: Iterable[str | None], why: str, span: Span, scope: Scope) -> list[Invocation]:
    """Opaque work, if one of the files holds a test command."""
    for file in filter(None, files):
        text = scope.tree.head(file, _MAX_SEARCHED_BYTES).decode(errors="replace")
        if TEST_COMMAND.search(text) or "dbtRunner" in text:
            return [scope.opaque(span, f"{file} {why}")]
    return []


def _unfamiliar(program: str, arguments: Sequence[str], span: Span, scope: Scope) -> list[Invocation]:
    line = " ".join([program, *arguments])
    if not program:
        if arguments and arguments[0] not in _TOOL_VERBS:
            return follow_command(arguments, span, scope)
        return scope.perhaps(span, "its command is only known at run time")
    if _STARTS_WORK_ELSEWHERE.match(line):
        return [scope.opaque(span, f"`{program}` starts work that is defined outside these files")]
    if _DETACHES.match(line):
        scope = scope.tolerating(span, "nothing waits for the command").doubting(span, "it is detached")
    if program == "ssh":
        remote = replace(scope, directory=None, environment={}, depth=scope.depth + 1)
        named = TEST_COMMAND.search(line) or line.endswith(".sh")
        if named and " " in arguments[-1]:
            return remote.shell(arguments[-1], span)
        return _from_input(remote, Shell()) or _wrapped(arguments, span, remote)
    if program in ("node", "pwsh", "powershell", "Rscript", "ruby", "perl") and arguments:
        return _not_read([scope.find(arguments[-1])], _OTHER_LANGUAGE, span, scope)
    if program in ("papermill", "jupyter"):
        notebooks = (scope.find(word) for word in arguments if word.endswith(".ipynb"))
        return _not_read(notebooks, "is a notebook, which is not read", span, scope)
    scope = scope.unsure_of(WRAPPERS.unread([program], span))
    if program in scope.reading.programs:
        files = of_subcommand(scope.reading.programs[program], arguments)
        why = f"may run tests for `{program}`, which is not followed"
        return _wrapped(arguments, span, scope) or _not_read(files, why, span, scope)
    if program == "find" and ";" in arguments:
        scope = scope.tolerating(span, "`find -exec` succeeds whatever its command does")
    return [] if program in _ONLY_MENTION else _wrapped(arguments, span, scope)


def _wrapped(arguments: Sequence[str], span: Span, scope: Scope) -> list[Invocation]:
    """The command among the arguments of a wrapper, such as a secrets manager."""
    scope = replace(scope, depth=scope.depth + 1)
    for place, (word, following) in enumerate(pairwise(arguments)):
        flags = following.startswith("--") and TEST_COMMAND.match(" ".join(arguments[place:]))
        if posixpath.basename(word) in _TOOLS and (following in _TOOL_VERBS or flags):
            return follow_command(arguments[place:], span, scope)
        if word == "--" and {"run", "exec"}.intersection(arguments[:place]):
            return follow_command(arguments[place + 1 :], span, scope)
        if word in ("-c", "--command", "--run") and TEST_COMMAND.search(following):
            return scope.shell(following, span)
    if any((named := TEST_COMMAND.match(it)) and it[named.end() :][:2] in ("", " -") for it in arguments):
        return [scope.opaque(span, "a test command is handed to a program that is not known")]
    return []
