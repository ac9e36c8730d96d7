"""The library calls that run data tests, and what each gives back when the tests pass or fail."""

import re
from collections.abc import Callable, Sequence

from msgspec import Struct

from dq_location.model.job import UNKNOWN, Invocation, Tool
from dq_location.model.span import Location
from dq_location.model.values import replace
from dq_location.readers.jobs.python.interpreter import Interpreter
from dq_location.readers.jobs.python.keywords import unread_arguments
from dq_location.readers.jobs.python.methods import optional_words
from dq_location.readers.jobs.python.operators import after, join_path
from dq_location.readers.jobs.python.sources import sources_of
from dq_location.readers.jobs.python.statements import REPORTING
from dq_location.readers.jobs.python.values import (
    Default,
    Level,
    Result,
    Term,
    Value,
    either,
    items,
    leaves,
    options,
    text,
    texts,
    truth,
)
from dq_location.readers.jobs.scope import Scope
from dq_location.readers.vocabulary import Vocabulary

_CHECKED = frozenset({"check_call", "check_output"})
_PROCESSES = frozenset(
    [f"subprocess.{name}" for name in ("run", "call", "Popen", "getoutput", "getstatusoutput", *_CHECKED)]
    + ["os.system", "os.popen"]
)
_SODA_FILES = ("add_sodacl_yaml_file", "add_sodacl_yaml_files")
_EVALUATES = frozenset({"builtins.exec", "builtins.globals", "runpy.run_path", "runpy.run_module"})
_LOOKS_UP = frozenset({"builtins.getattr", "importlib.import_module"})
_TEST_VERBS = re.compile(r"dbt\W+(test|build)|dbtRunner|soda\W+scan|checkpoint|sqlmesh\W+(run|plan|audit)")
_TEST_COMMAND = re.compile(
    r"(cd \S+ && )?(dbt (test|build|source)|soda (scan|contract)|sqlmesh (run|plan|audit))\b"
)
_RUNS = re.compile(r"run|exec|shell|spawn|call|command|cmd")
_DBT_CLOUD = re.compile(r"getdbt\.com|\.dbt\.com|/api/v2/accounts/.*/jobs/")

_PROCESS_KEYWORDS = Vocabulary(
    "argument of `subprocess`",
    "args cmd command shell check cwd env",
    """capture_output stdin stdout stderr input text universal_newlines encoding errors timeout bufsize
    executable close_fds start_new_session preexec_fn creationflags startupinfo""",
)
_DBT_KEYWORDS = Vocabulary(
    "argument of `invoke`", "args select exclude selector target project_dir profiles_dir profile target_path"
)
_SODA_KEYWORDS = Vocabulary(
    "argument of a contract verification",
    "contract_file_path contract_file_paths",
    "data_source* soda_cloud_file_path variables data_timestamp publish verbose",
)
_SQLMESH_KEYWORDS = Vocabulary(
    "argument of SQLMesh",
    "paths start end",
    "config gateway environment execution_time auto_apply no_prompts no_diff skip_janitor ignore_cron",
)


class Command(Struct, frozen=True):
    """A call that may run data tests."""

    # What it runs, given the scope of the call.
    reach: Callable[[Scope], list[Invocation]]
    # What the program gets back; it may raise instead.
    answer: Callable[[Result], Value] = lambda result: result
    # True where nothing is lost if this result is ignored, since a later call checks the same again.
    repeated: Callable[[], bool] = lambda: False
    # The library's own reason why a failure that the program does not look at is lost.
    hider: Callable[[], Location | None] = lambda: None


def command_of(reader: Interpreter, call: Term) -> Command | None:
    owner = call.owner or Term()
    if call.dotted in _PROCESSES:
        return _process(reader, call)
    if call.name.startswith("create_subprocess_") and _TEST_VERBS.search(reader.sources.text(call.span.file)):
        return opaque(call, "a process that asyncio starts is not followed")
    if call.name == "run" and "Pipes" in owner.name and "command" in call.keywords:
        return _process(reader, replace(call, keywords=call.keywords | {"check": True}))
    if call.name == "invoke" and "dbtRunner" in owner.dotted:
        return Command(lambda scope: run_dbt(scope, call))
    if call.name == "execute" and owner.name == "Scan":
        return Command(lambda scope: _soda_scan(scope, owner, call), lambda result: _scanned(owner, result))
    if call.name.startswith("verify_contract") and call.package.startswith("soda"):
        return _contracts(call)
    if call.name in ("plan", "run", "audit", "test") and (call.package, owner.name) == ("sqlmesh", "Context"):
        return _sqlmesh(reader, owner, call)
    if call.name in ("post", "Request") and any(map(_DBT_CLOUD.search, texts(call.given("url", at=0)))):
        return opaque(call, "it starts a dbt Cloud job")
    if _is_dynamic(call) and _TEST_VERBS.search(reader.sources.text(call.span.file)):
        return opaque(call, "what this calls is chosen at run time")
    if call.name == "execute" and owner.name.endswith("Operator") and not owner.kind:
        if owner.name == "BashOperator":
            script = {"args": owner.given("bash_command"), "shell": True, "check": True}
            return _process(reader, replace(call, keywords=owner.keywords | script))
        described = " ".join(map(text, leaves([owner.name, owner.keywords])))
        if _TEST_VERBS.search(described) or re.match("Dbt|GreatExpectations|GX", described):
            return opaque(call, "one task runs another operator")
    return _handed_over(reader, call)


def opaque(call: Term, why: str) -> Command:
    return Command(lambda scope: [scope.opaque(call.span, why)], lambda _: Term())


def _handed_over(reader: Interpreter, call: Term) -> Command | None:
    """A test command that is given to a library whose way of failing is not known."""
    for value in (*(call.arguments or ()), *call.keywords.values()):
        line = " ".join(map(text, value[:9])) if isinstance(value, list) else value
        if isinstance(line, str) and _TEST_COMMAND.match(line) and _RUNS.search(call.name):
            if REPORTING.search(call.dotted):
                return None

            def answer(result: Result) -> Value:
                if result.traced:
                    reader.escapes.append(call.span)
                return Term()

            keywords = {"args": value, "shell": isinstance(value, str)}
            return Command(_process(reader, replace(call, keywords=keywords)).reach, answer)
    return None


def _is_dynamic(call: Term) -> bool:
    # As in `pool.submit(subprocess.run, command)`.
    given = (one for one in (*(call.arguments or ()), *call.keywords.values()) if isinstance(one, Term))
    if call.name != "partial" and any(one.dotted in _PROCESSES and one.arguments is None for one in given):
        return True
    return call.dotted in _EVALUATES or (
        not call.name and any(term.dotted in _LOOKS_UP for term in call.lineage())
    )


def words(value: Value) -> list[str]:
    """An argument list as text. Of the programs that it may start with, the first stands for the rest."""
    found = optional_words(items(value))
    spelled = [text(word if index else options(word)[0]) for index, word in enumerate(found)]
    return [
        after(previous, word) if isinstance(word, Default) else one
        for previous, word, one in zip(["", *spelled], found, spelled, strict=False)
    ]


def moved(scope: Scope, folder: Value) -> Scope:
    """The scope of a command that runs in a folder."""
    if folder is None:
        return scope
    here = scope.resolve(folder) if isinstance(folder, str) else None
    found = here if here and scope.tree.under(here) else sources_of(scope.tree).locate(texts(folder))
    return replace(scope, directory=found)


def exported(scope: Scope, variables: Value) -> Scope:
    entries = variables.items() if isinstance(variables, dict) else ()
    return scope.exporting({str(name): text(value) for name, value in entries if name != UNKNOWN})


def run_tool(scope: Scope, tool: Tool, arguments: Value, call: Term) -> list[Invocation]:
    found = []
    for option in options(arguments):
        inner, argv = scope.respelled(words(option))
        found.append(inner.invocation(tool, argv, call.span))
    return found


def run_dbt(scope: Scope, call: Term) -> list[Invocation]:
    """`dbtRunner.invoke` takes any of dbt's options as a keyword too."""
    flags = [
        word
        for name, value in call.keywords.items()
        if name in _DBT_KEYWORDS and name != "args" and value is not None
        for word in (f"--{name.replace('_', '-')}", *leaves(value))
    ]
    argv = either([*items(one), *flags] for one in options(call.given("args", at=0)))
    return run_tool(scope.unsure_of(unread_arguments(_DBT_KEYWORDS, call)), Tool.DBT, argv, call)


def run_program(scope: Scope, argv: Sequence[str], call: Term) -> list[Invocation]:
    scope, argv = scope.respelled(argv)
    return scope.command(argv, call.span) if argv else []


def _process(reader: Interpreter, call: Term) -> Command:
    command = call.given("args", "command", "cmd", at=0)
    shell = call.package == "os" or call.name.startswith("get") or truth(call.given("shell")) is not False

    def reach(scope: Scope) -> list[Invocation]:
        scope = exported(moved(scope, call.given("cwd")), call.given("env"))
        if call.dotted in _PROCESSES:
            scope = scope.unsure_of(unread_arguments(_PROCESS_KEYWORDS, call))
        found = []
        for option in options(command):
            if shell and isinstance(option, str):
                inner, (script,) = scope.respelled([option])
                found += inner.shell(script, call.span)
                continue
            argv = [option] if isinstance(option, str) else words(option)
            note = f"with shell=True at {call.span}, only Windows passes on more than a list's first word"
            lost = [Location(call.span, note)] if truth(call.given("shell")) and argv[1:] else []
            found += run_program(scope.unsure_of(lost), argv, call)
        return found

    def answer(result: Result) -> Value:
        # Soda 3 keeps exit code 1 for warnings.
        if re.search(r"soda\W+scan", " ".join(map(text, leaves(command)))):
            result = replace(result, exit_code=2)
        failed = result.level is Level.FAIL
        if failed and (call.name in _CHECKED or truth(call.given("check"))):
            reader.throw("CalledProcessError")
        if failed and truth(call.given("check")) is None:
            reader.escapes.append(call.line_of("check"))
        code = result.exit_code * failed
        answers = {"call": code, "system": code << 8, "check_call": 0, "getstatusoutput": (code, Term())}
        return answers.get(call.name, result)

    return Command(reach, answer)


def _scanned(scan: Term, result: Result) -> Value:
    scan.attributes["result"] = result
    return int(result.level)


def _soda_scan(scope: Scope, scan: Term, call: Term) -> list[Invocation]:
    paths = [added.given("path", "file_path", at=0) for added in scan.called(*_SODA_FILES)]
    for added in scan.called("add_sodacl_yaml_str"):
        # Checks written in the string itself are no file's checks.
        if not isinstance(added.given("sodacl_yaml_str", at=0), str):
            paths.append(UNKNOWN)
    return [run_soda(scope, ("scan",), path, call) for path in paths]


def _contracts(call: Term) -> Command:
    one = call.given("contract_file_path", default=UNKNOWN)
    paths = items(call.given("contract_file_paths", default=[one]))
    verb = ("contract", "verify", "--contract")
    unread = unread_arguments(_SODA_KEYWORDS, call)
    return Command(lambda scope: [run_soda(scope.unsure_of(unread), verb, path, call) for path in paths])


def run_soda(scope: Scope, verb: tuple[str, ...], path: Value, call: Term) -> Invocation:
    here = isinstance(path, str) and scope.holds(path)
    if found := scope.resolve(path) if here else sources_of(scope.tree).locate(texts(path)):
        return replace(scope, directory=".").invocation(Tool.SODA, (*verb, found), call.span)
    scope, argv = scope.respelled([*verb, text(path)])
    return scope.invocation(Tool.SODA, argv, call.span)


def _sqlmesh(reader: Interpreter, context: Term, call: Term) -> Command:
    def reach(scope: Scope) -> list[Invocation]:
        scope = scope.unsure_of(unread_arguments(_SQLMESH_KEYWORDS, context, call))
        folder = next(leaves(context.given("paths", default=".")), ".")
        dates = [f"--{end}={text(call.given(end))}" for end in ("start", "end") if call.given(end)]
        return [moved(scope, join_path([folder])).invocation(Tool.SQLMESH, (call.name, *dates), call.span)]

    def answer(result: Result) -> Value:
        # `plan` raises; `run` returns a status, `audit` a boolean and `test` a unittest result.
        if call.name == "plan" and result.level is Level.FAIL:
            reader.throw("PlanError")
        return result.level is not Level.FAIL if call.name == "audit" else result

    return Command(reach, answer)
