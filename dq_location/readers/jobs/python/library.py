"""What a call into a library does, and which of them run data tests."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from msgspec import Struct

from dq_location.model.job import UNKNOWN
from dq_location.model.span import Span
from dq_location.model.values import replace
from dq_location.readers.gx.calls import gx_reply
from dq_location.readers.jobs.python.arguments import namespace_of, parsed
from dq_location.readers.jobs.python.commands import Command, command_of
from dq_location.readers.jobs.python.dagster.cli import dbt_command, dbt_reply
from dq_location.readers.jobs.python.decorators import call_wrapped, function_of, is_airflow_task, layers_of
from dq_location.readers.jobs.python.files import file_reply, is_unread_report
from dq_location.readers.jobs.python.great_expectations import gx_command
from dq_location.readers.jobs.python.interpreter import Interpreter
from dq_location.readers.jobs.python.managers import GENERATED
from dq_location.readers.jobs.python.prefect.commands import prefect_command
from dq_location.readers.jobs.python.prefect.states import prefect_attribute, prefect_reply
from dq_location.readers.jobs.python.sources import TOOLS
from dq_location.readers.jobs.python.standard import standard, variable
from dq_location.readers.jobs.python.statements import REPORTING
from dq_location.readers.jobs.python.values import (
    Function,
    Level,
    Result,
    Term,
    Value,
    either,
    fingerprint,
    items,
    known,
    leaves,
    text,
)
from dq_location.readers.jobs.record import RETRIES

# These keep the functions that they are given for later; their own readers decide when each one runs.
_ORCHESTRATORS = ("airflow", "cosmos", "dagster", "pytest", "functools", "prefect")
_VARIABLES = frozenset({"os.getenv", "os.environ.get"})
_RUNS_AT_ONCE = frozenset({"typer.run", "fire.Fire"})

MAX_DESCRIBED = 60

Key = tuple[tuple[Span, ...], int]


class Site(Struct, frozen=True):
    """One call of a test command: the lines that lead to it, and how many such calls came before."""

    key: Key
    command: Command
    call: Term
    stack: tuple[tuple[Span, Function], ...]
    directory: Value
    # The library call that was handed the function in which it lies, and that alone sees it fail.
    handed_to: Span | None


@dataclass
class Libraries:
    environment: Mapping[str, str]
    argv: Sequence[str] = ()
    # Where the program starts.
    directory: str = UNKNOWN
    sites: list[Site] = field(default_factory=list)
    # The site whose tests end at `level`. All others pass.
    target: Key | None = None
    level: Level = Level.PASS
    # The library calls that follow the target, with what each was given.
    effects: list[tuple[Term, str]] = field(default_factory=list)
    # The environment variables that the program has looked at.
    consulted: set[str] = field(default_factory=set)
    _handed_to: Span | None = None
    _visits: dict[tuple[Span, ...], list[str]] = field(default_factory=dict)

    def aimed(self, target: Key | None = None, level: Level = Level.PASS) -> "Libraries":
        return Libraries(self.environment, self.argv, self.directory, target=target, level=level)

    def holds_under(self, environment: Mapping[str, str]) -> bool:
        return all(environment.get(name) == self.environment.get(name) for name in self.consulted)

    def __call__(self, reader: Interpreter, term: Term) -> Value:
        if term.arguments is None:
            return self._attribute(reader, term)
        if not REPORTING.search(term.name):
            reader.drain([term.arguments, term.keywords])
        for model in (
            dbt_reply,
            standard,
            file_reply,
            self._settings,
            prefect_reply,
            self._decorated,
            gx_reply,
        ):
            if (value := model(reader, term)) is not NotImplemented:
                return value
        for recognise in (prefect_command, command_of, dbt_command, gx_command):
            if command := recognise(reader, term):
                return self._visit(reader, term, command)
        self._call_back(reader, term)
        if reader.committed and not is_unread_report(reader, term):
            self.effects.append((term, fingerprint([term.arguments, term.keywords])))
        return term

    def _attribute(self, reader: Interpreter, term: Term) -> Value:
        owner = term.owner or Term()
        prefect_attribute(reader, term)
        scanned = owner.name == "Scan" and "result" in owner.attributes
        if scanned and term.name.startswith(("assert_", "has_", "get_")):
            return reader.attribute(owner.attributes["result"], term.name)
        if term.name == "DBT_DEFAULT_SELECT":
            return "fqn:*"
        if owner.name == "sys":
            return {"argv": ["script", *self.argv], "executable": "python"}.get(term.name, term)
        return term

    def _visit(self, reader: Interpreter, call: Term, command: Command) -> Value:
        reader.commands += 1
        place = (*(span for span, _ in reader.stack), call.span)
        # A retry repeats a command; a loop over several commands does not.
        seen = self._visits.setdefault(place, [])
        given = _describe(call)
        if given not in seen:
            seen.append(given)
            key, stack = (place, len(seen) - 1), tuple(reader.stack)
            self.sites.append(Site(key, command, call, stack, reader.directory, self._handed_to))
        if (place, seen.index(given)) != self.target and not (reader.committed and _is_retry(call)):
            return command.answer(Result(Level.PASS, traced=False))
        reader.commit()
        return command.answer(Result(self.level, traced=True))

    def _settings(self, reader: Interpreter, call: Term) -> Value:
        if call.dotted in _VARIABLES:
            self.consulted.add(text(call.given("key", at=0)))
            return variable(self.environment, call)
        if call.dotted.endswith("Variable.get"):
            return variable({}, call)
        if call.name in ("parse_args", "parse_known_args") and call.owner and call.package == "argparse":
            given = call.given("args", at=0)
            namespace = namespace_of(
                reader.trace, list(map(text, given)) if isinstance(given, list) else self.argv
            )
            return namespace if call.name == "parse_args" else (namespace, Term())
        return NotImplemented

    def _decorated(self, reader: Interpreter, call: Term) -> Value:
        """A call of a function that a library has decorated, or of a command-line application."""
        decorated, arguments = call.owner or Term(), call.arguments or []
        if call.dotted in _RUNS_AT_ONCE and arguments and isinstance(arguments[0], Function):
            return reader.call(arguments[0], [], self._unknown_options(arguments[0]), {})
        if not call.name and (
            commands := [term for term in decorated.called("command", "default") if term.wrapped]
        ):
            named = [term for term in commands if _command_name(term) in self.argv]
            chosen = [partial(self._run_command, reader, term) for term in named or commands]
            return reader.fork(*chosen)
        if not decorated.wrapped:
            return NotImplemented
        if call.name in ("override", "with_options", "partial"):
            return replace(
                decorated, keywords=decorated.keywords | call.keywords, lines=decorated.lines | call.lines
            )
        if call.name not in ("", "expand", "fn"):
            return NotImplemented
        if decorated.package == "click":
            return self._run_command(reader, decorated)
        if is_airflow_task(decorated) or (decorated.package == "dagster" and decorated.name == "op"):
            return call
        value = call_wrapped(reader, decorated, arguments, call.keywords)
        if decorated.name.endswith("contextmanager"):
            return Term(GENERATED, arguments=[function_of(decorated), either(items(value))])
        return value

    def _run_command(self, reader: Interpreter, command: Term) -> Value:
        layers = layers_of(command)
        function = layers[-1].wrapped
        argv = [word for word in self.argv if word != _command_name(command)]
        declared = [layer for layer in layers if layer.name in ("option", "argument")]
        given = parsed(declared, argv) if declared else self._unknown_options(function)
        return reader.call(function, [], given, {})

    def _unknown_options(self, function: Value) -> dict[str, Value]:
        """A parameter that the command line may set is unknown, not its default."""
        names = [parameter.arg for parameter in function.parameters] if isinstance(function, Function) else []
        flags = {word.lstrip("-").partition("=")[0].replace("-", "_") for word in self.argv}
        return {name: Term() for name in names if name in flags or UNKNOWN in flags}

    def _call_back(self, reader: Interpreter, call: Term) -> None:
        if call.package.startswith(_ORCHESTRATORS) or call.name in ("set_defaults", ""):
            return
        if "task_id" in call.keywords:
            return
        arguments = call.arguments or []
        # A pool's worker in a file with no tool may still be given the function that runs one.
        pooled = call.name == "submit"
        for index, value in enumerate([*arguments, *call.keywords.values()]):
            if isinstance(value, Function) and (pooled or reader.sources.reaches(value.closure.file, TOOLS)):
                outer, self._handed_to = self._handed_to, self._handed_to or call.span
                since = len(reader.exits)
                passed = arguments[index + 1 :] if pooled else []
                reader.attempt(partial(reader.call, value, passed, {}, {}))
                del reader.exits[since:]
                self._handed_to = outer


def _command_name(command: Term) -> str:
    function = function_of(command)
    default = function.name.replace("_", "-") if isinstance(function, Function) else ""
    return text(command.given("name", at=0, default=default))


def _is_retry(call: Term) -> bool:
    words = (word for word in leaves([call.arguments, call.keywords]) if isinstance(word, str))
    return any(RETRIES.search(word.removeprefix("dbt ")) for word in words)


def _describe(call: Term) -> str:
    """What went into a call and into the objects that it was made with."""
    terms, seen, described = [call], {call}, []
    for term in terms:
        added = [other for other in term.calls if other.name.startswith("add_")]
        for leaf in leaves([term.owner, term.arguments, term.keywords, added]):
            if known(leaf):
                described.append(leaf)
            elif isinstance(leaf, Term) and leaf not in seen and len(terms) < MAX_DESCRIBED:
                described.append(leaf.name)
                terms.append(leaf)
                seen.add(leaf)
    return repr(described)
