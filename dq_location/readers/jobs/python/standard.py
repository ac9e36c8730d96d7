"""The built-ins and standard library functions that commands are built with."""

import json
import posixpath
import shlex
import textwrap
from collections.abc import Callable, Mapping

from dq_location.model.job import UNKNOWN
from dq_location.model.values import replace
from dq_location.readers.jobs.python.interpreter import Interpreter
from dq_location.readers.jobs.python.methods import call_method, path_attribute, relative_path
from dq_location.readers.jobs.python.operators import concatenate, join_path
from dq_location.readers.jobs.python.values import (
    Default,
    Entries,
    Function,
    Method,
    Perhaps,
    Result,
    Term,
    Value,
    derived,
    each,
    items,
    known,
    surely,
    text,
    traced,
    truth,
)

MAX_RANGE = 50
_SAME = frozenset(
    [
        "os.fspath",
        "os.path.abspath",
        "os.path.realpath",
        "os.path.normpath",
        "os.path.expanduser",
        "asyncio.run",
        "typing.cast",
        "shutil.which",
        "tqdm.tqdm",
    ]
)
_LISTS = frozenset(
    f"builtins.{name}" for name in ["list", "tuple", "set", "frozenset", "sorted", "reversed", "iter"]
)
_PURE = frozenset(f"builtins.{name}" for name in ["abs", "float", "repr", "round", "type"])
_EXITS = frozenset({"sys.exit", "builtins.exit", "builtins.quit", "os._exit"})


def standard(reader: Interpreter, call: Term) -> Value:
    """`NotImplemented` for a function that is not one of these."""
    name, arguments = call.dotted, call.arguments or []
    if name in _EXITS:
        reader.throw("SystemExit", *arguments)
    if name == "pytest.fail" or (call.package == "argparse" and call.name == "error"):
        reader.throw("AssertionError")
    if call.name == "assertTrue" and arguments:
        return reader.decide(arguments[0], lambda: None, lambda: reader.throw("AssertionError"))
    if name in _SAME and arguments:
        return arguments[-1]
    if name in _LISTS:
        return reader.new_list(items(arguments[0]) if arguments else [])
    if name in ("pathlib.Path", "pathlib.PurePath", "pathlib.PosixPath", "os.path.join"):
        return join_path([surely(part) for part in arguments])
    if name in _PURE and traced(arguments):
        return derived(arguments)
    if name in _UNARY and arguments:
        return each(arguments[0], _UNARY[name])
    return _OTHERS[name](reader, call) if name in _OTHERS else NotImplemented


def variable(environment: Mapping[str, str], call: Term) -> Value:
    name, default = text(call.given("key", at=0)), call.given("default", "default_var", at=1)
    if name in environment:
        return environment[name]
    return Default(default) if isinstance(default, str) else Term()


def _all_or_any(stops_on: bool) -> Callable[[Value], Value]:
    def answer(values: Value) -> Value:
        found = items(values)
        answers = [truth(surely(item)) for item in found]
        pairs = zip(found, answers, strict=True)
        if any(answer is stops_on and not isinstance(item, Perhaps) for item, answer in pairs):
            return stops_on
        return derived(found) if stops_on in answers or None in answers else not stops_on

    return answer


def _length(value: Value) -> Value:
    if isinstance(value, list | tuple | dict) and not any(isinstance(item, Perhaps) for item in items(value)):
        return len(value)
    return derived(value)


def _exit_code(status: Value) -> Value:
    return status >> 8 if isinstance(status, int) else status


def _split(command: Value) -> Value:
    try:
        return shlex.split(text(command))
    except ValueError:
        return Term()


def dumps(value: Value) -> Value:
    if isinstance(value, dict) and UNKNOWN not in value and not traced(value):
        settled = {key: item for key, item in value.items() if known(item) and not isinstance(item, Default)}
        return json.dumps(dict.fromkeys(value, UNKNOWN) | settled, ensure_ascii=False)
    return json.dumps(value) if known(value) else derived(value)


def _numbers(combine: Callable[[list[int]], int]) -> Callable[[Interpreter, Term], Value]:
    def answer(_: Interpreter, call: Term) -> Value:
        arguments = call.arguments or []
        values = items(arguments[0]) if len(arguments) == 1 else arguments
        if values and all(isinstance(value, int) for value in values):
            return combine(values)
        return derived(values)

    return answer


def _range(_: Interpreter, call: Term) -> Value:
    ends = call.arguments or []
    if 1 <= len(ends) <= 2 and all(isinstance(end, int) and abs(end) <= MAX_RANGE for end in ends):
        return list(range(*ends))
    return Term()


def _enumerate(_: Interpreter, call: Term) -> Value:
    pairs = enumerate(items(call.given(at=0)), 1 if call.given("start", at=1) == 1 else 0)
    return [
        Perhaps((Term(), item.value)) if isinstance(item, Perhaps) else (index, item) for index, item in pairs
    ]


def _zip(_: Interpreter, call: Term) -> Value:
    rows = zip(*map(items, call.arguments or []), strict=False)
    return [
        Perhaps(tuple(map(surely, row))) if any(isinstance(x, Perhaps) for x in row) else row for row in rows
    ]


def _dict(reader: Interpreter, call: Term) -> Value:
    made = Entries()
    made.guesses = reader.guesses
    call_method(reader, Method(made, "update"), call.arguments or [], call.keywords)
    return made


def _partial(_: Interpreter, call: Term) -> Value:
    function, *arguments = call.arguments or [None]
    if not isinstance(function, Function):
        return NotImplemented
    return replace(
        function, arguments=(*function.arguments, *arguments), keywords=function.keywords | call.keywords
    )


def _getattr(reader: Interpreter, call: Term) -> Value:
    name = call.given(at=1)
    if isinstance(name, str) and known(name):
        return reader.attribute(call.given(at=0), name)
    return NotImplemented


def _import(reader: Interpreter, call: Term) -> Value:
    name = call.given(at=0)
    return reader.imported(name) if isinstance(name, str) and known(name) else call


def _isinstance(_: Interpreter, call: Term) -> Value:
    value, kind = call.given(at=0), call.given(at=1)
    plain = {"str": str, "list": list, "dict": dict}.get(kind.name if isinstance(kind, Term) else "")
    return isinstance(value, plain) if plain and isinstance(value, str | list | dict | None) else Term()


def _chdir(reader: Interpreter, call: Term) -> Value:
    reader.directory = join_path([reader.directory, call.given("path", at=0)])
    return call


_UNARY: dict[str, Callable[[Value], Value]] = {
    "builtins.str": lambda value: value if isinstance(value, str) else concatenate([value]),
    "builtins.bool": lambda value: derived(value) if truth(value) is None else truth(value),
    "builtins.int": lambda value: int(value) if isinstance(value, int) else derived(value),
    "builtins.len": _length,
    "builtins.all": _all_or_any(stops_on=False),
    "builtins.any": _all_or_any(stops_on=True),
    "builtins.next": lambda values: next(map(surely, items(values)), Term()),
    "copy.copy": lambda value: value.copy() if isinstance(value, list | dict) else value,
    "copy.deepcopy": lambda value: value.copy() if isinstance(value, list | dict) else value,
    "json.dumps": dumps,
    "yaml.dump": dumps,
    "yaml.safe_dump": dumps,
    "os.path.dirname": lambda path: posixpath.dirname(path) if isinstance(path, str) else Term(),
    "os.path.basename": lambda path: path_attribute(text(path), "name"),
    "os.path.splitext": lambda path: posixpath.splitext(path) if isinstance(path, str) else Term(),
    "os.waitstatus_to_exitcode": _exit_code,
    "os.WEXITSTATUS": _exit_code,
    "shlex.split": _split,
    "shlex.quote": lambda word: (
        word if isinstance(word, Result) or not known(word) else shlex.quote(text(word))
    ),
    "textwrap.dedent": lambda script: textwrap.dedent(text(script)),
}
_OTHERS: dict[str, Callable[[Interpreter, Term], Value]] = {
    "builtins.dict": _dict,
    "builtins.enumerate": _enumerate,
    "builtins.getattr": _getattr,
    "builtins.isinstance": _isinstance,
    "builtins.max": _numbers(max),
    "builtins.min": _numbers(min),
    "builtins.range": _range,
    "builtins.sum": _numbers(sum),
    "builtins.zip": _zip,
    "dagster.file_relative_path": lambda _, call: join_path([call.given(at=0), "..", call.given(at=1)]),
    "functools.partial": _partial,
    "importlib.import_module": _import,
    "os.path.relpath": lambda _, call: relative_path(call.given("path", at=0), call.given("start", at=1)),
    "os.chdir": _chdir,
    "os.getcwd": lambda reader, _: reader.directory,
    "pathlib.Path.cwd": lambda reader, _: reader.directory,
}
