"""The names that dbt gives a template while one node is rendered.

Templates get closures, bound methods and plain data only: the sandbox would let them follow any
public attribute of an object, and ours lead to the file system.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date, timedelta
from decimal import Decimal
from functools import cached_property
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from jinja2 import TemplateSyntaxError, Undefined
from jinja2.utils import missing
from msgspec import Struct

from dq_location.model.job import UNKNOWN
from dq_location.model.query import Assumption, Variable
from dq_location.model.repository import Problem
from dq_location.model.span import Setting, Span
from dq_location.model.values import replace
from dq_location.readers.dbt.config import Config, listed
from dq_location.readers.dbt.defaults import SWITCHES
from dq_location.readers.dbt.index import Missing
from dq_location.readers.dbt.project import Package
from dq_location.readers.dbt.templates.adapter import Introspection
from dq_location.readers.dbt.templates.builtins import GLOBALS, Return, copied
from dq_location.readers.dbt.templates.limits import MAX_MACRO_DEPTH, CutShort, Refusal
from dq_location.readers.dbt.templates.macros import Macro
from dq_location.readers.dbt.templates.relations import Relation, api
from dq_location.readers.dbt.templates.unknown import Unknown, Withheld, guesses_so_far, has_marks, reason_of

if TYPE_CHECKING:
    from dq_location.readers.dbt.templates.renderer import Renderer

# A condition that a template consults, such as ("var", "region").
Key = tuple[str, str]
TARGET: Key = ("target", "")
# The settings that decide whether a node is selected and how a test is judged.
_DECISIVE = frozenset({"enabled", "tags", "severity", "error_if", "warn_if", "where", "limit", "fail_calc"})
_ABOUT_THE_NODE = frozenset({"builtins", "config", "is_incremental", "model", "this"})
# A profile's other keys are credentials, or mean nothing to a model.
_TARGET_KEYS = ("schema", "database", "dataset", "project", "catalog", "dbname", "warehouse", "role")


@dataclass(slots=True)
class Trace:
    """What rendering came across."""

    consulted: set[Key] = field(default_factory=set)
    parents: dict[str, None] = field(default_factory=dict)
    missing: list[Missing] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    # The conditions that `enabled` hangs on.
    switches: set[Key] = field(default_factory=set)
    # Whether it put a question that only a built warehouse answers, and the stand-in values in those.
    asked: bool = False
    assumed: list[Assumption] = field(default_factory=list)

    def add(self, other: "Trace") -> None:
        self.consulted |= other.consulted
        self.switches |= other.switches
        self.parents |= other.parents
        self.asked |= other.asked
        self.assumed += other.assumed
        self.missing += other.missing
        self.problems += other.problems


class Subject(Struct, frozen=True):
    """The node being rendered."""

    package: Package
    # Where its text starts.
    span: Span
    config: Config | None = None
    this: Relation | None = None
    # What templates know as `model`.
    facts: Mapping[str, Any] = {}
    incremental: bool = False
    # The values that a unit test makes macros return.
    overrides: Mapping[Any, Any] = {}


class Forward(Struct, frozen=True):
    """A call to a generic test of a package that is not installed."""

    package: str
    name: str
    arguments: tuple[Any, ...]
    keywords: Mapping[str, Any]


class _Lookup:
    """A package of macros, `target` or `config`: an object whose members are found on demand."""

    def __init__(self, member: Callable[[str], Any], call: Callable[..., Any] | None = None) -> None:
        self._member = member
        self._call = call

    def __getitem__(self, name: str) -> Any:
        if not isinstance(name, str) or (value := self._member(name)) is missing:
            raise KeyError(name)
        return value

    def __contains__(self, name: str) -> bool:
        return self._member(name) is not missing

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        if self._call is None:
            raise TypeError("a package is called as if it were a macro")
        return self._call(*arguments, **keywords)

    def __repr__(self) -> str:
        return ""

    def get(self, name: str, default: Any = None, **_: Any) -> Any:
        return default if (value := self._member(name)) is missing else value

    require = get


class Scope:
    def __init__(self, renderer: "Renderer", subject: Subject) -> None:
        self.steps = 0
        self.layer: dict[str, Setting[Any]] = {}
        # The conditions that had been consulted when `config()` set something decisive.
        self.decisive: set[Key] = set()
        self.branch: Span | None = None
        self.forwards: list[Forward] = []
        self.variables: list[Variable] = []
        self._renderer = renderer
        self._subject = subject
        self._library = renderer.library
        self._calls: list[Macro] = []
        self._own_lookups = 0

    def lookup(self, name: str) -> Any:
        if name in self._subject.overrides and name != "is_incremental":
            return self._overridden(name)
        # A project's own `ref`, `source` or `is_incremental` changes where tables live, not which are read.
        if provide := _PROVIDED.get(name):
            self._own_lookups += name in _ABOUT_THE_NODE
            return provide(self)
        if name in GLOBALS:
            return GLOBALS[name]
        if name in self._library.packages or name in self._renderer.index.project.pins:
            return _Lookup(lambda member: self._member(name, member))
        macro = self._library.find(
            name, self._subject.package.name, *(call.package for call in self._calls[-1:])
        )
        return self.bound(macro) if macro else missing

    def bound(self, macro: Macro) -> Callable[..., Any]:
        return lambda *arguments, **keywords: self._invoke(macro, arguments, keywords)

    def _invoke(self, macro: Macro, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        if len(self._calls) >= MAX_MACRO_DEPTH:
            raise Refusal(f"calls macros deeper than the limit of {MAX_MACRO_DEPTH}")
        refused = self._renderer.refused
        if refused and not self._calls and (earlier := refused.get((id(macro), repr((arguments, keywords))))):
            raise earlier
        self._calls.append(macro)
        own_lookups = self._own_lookups
        try:
            return macro.function()(*arguments, **keywords)
        except Return as returned:
            return returned.value
        except TemplateSyntaxError as error:
            raise Refusal(f"invalid Jinja: {error.message}", self._at(error.lineno)) from error
        except Refusal as refusal:
            # Another node's settings may keep the same call within the limits.
            if len(self._calls) == 1 and (self._own_lookups == own_lookups or isinstance(refusal, CutShort)):
                refused[id(macro), repr((arguments, keywords))] = refusal
            raise
        finally:
            self._calls.pop()

    def _at(self, line: int) -> Span:
        """A line of the text that is running."""
        start = self._calls[-1].span if self._calls else self._subject.span
        return Span(start.file, start.line + line - 1) if start else self._subject.span

    def _overridden(self, name: str) -> Callable[..., Any]:
        return lambda *_, **__: copied(self._subject.overrides[name])

    def _member(self, package: str, name: str) -> Any:
        if f"{package}.{name}" in self._subject.overrides:
            return self._overridden(f"{package}.{name}")
        if name == "is_incremental" or (package == "dbt" and name in self._subject.overrides):
            return self.lookup(name)
        macro = self._library.member(package, name)
        if macro:
            return self.bound(macro)
        unknown = Unknown(f"{package}.{name} is not defined in the repository")

        def forward(*arguments: Any, **keywords: Any) -> Unknown:
            self.forwards.append(
                Forward(package, name.removeprefix("test_"), *as_data((arguments, keywords)))
            )
            return unknown

        return forward if name.startswith("test_") else unknown

    def _dispatch(self, macro_name: str, macro_namespace: Any = None, packages: Any = None) -> Any:
        namespace = macro_namespace if isinstance(macro_namespace, str) else ""
        nearby = [self._subject.package.name, *(call.package for call in self._calls[-1:])]
        macro = self._library.dispatch(macro_name, namespace, *nearby)
        return self.bound(macro) if macro else Unknown(f"{macro_name} has no implementation for this adapter")

    def _ref(self, *names: Any, v: Any = None, version: Any = None, **_: Any) -> Any:
        *package, name = names
        return self._relation(name, str(package[0]) if package else None, v or version, source=False)

    def _source(self, source_name: Any, table_name: Any, *_: Any, **__: Any) -> Any:
        return self._relation(f"{source_name}.{table_name}", None, None, source=True)

    def _relation(self, name: Any, package: str | None, version: Any, *, source: bool) -> Any:
        if reason := reason_of(name):
            return Unknown(reason)
        found = self._renderer.index.find(str(name), self._subject.package, package, version, source=source)
        self._renderer.trace.parents[found.id] = None
        if isinstance(found, Missing):
            self._renderer.trace.missing.append(replace(found, span=self._subject.span))
            return Relation(found.id, found.name.rpartition(".")[2])
        return found.relation()

    def _var(self, name: str, default: Any = missing) -> Any:
        return self._noted(Variable(name, self._variable(name, default)))

    def _env_var(self, var: str, default: Any = None) -> Any:
        return self._noted(Variable(var, self._environment(var, default), from_environment=True))

    def _noted(self, variable: Variable) -> Any:
        if _is_plain(variable.value) and variable not in self.variables:
            self.variables.append(replace(variable, name=str(variable.name), value=copied(variable.value)))
        return variable.value

    def _variable(self, name: str, default: Any) -> Any:
        renderer, package = self._renderer, self._subject.package
        renderer.trace.consulted.add(("var", str(name)))
        given = renderer.conditions.variables
        if name in given or UNKNOWN in given:
            return _at_run_time(given.get(name, UNKNOWN), f"the variable {name}")
        for declared in renderer.variables(package):
            if name in declared:
                return renderer.value(declared[name], package, self._subject.span)
        return Unknown(f"the variable {name} has no value", str(name)) if default is missing else default

    def _environment(self, var: str, default: Any) -> Any:
        self._renderer.trace.consulted.add(("env", str(var)))
        given, dotenv = self._renderer.conditions.environment, self._renderer.defaults.environment
        value, what = given.get(var, dotenv.get(var, default)), f"the environment variable {var}"
        if var in dotenv and var not in given and value != UNKNOWN and value.lower() not in SWITCHES:
            return Withheld(f"{what} is set in .env, whose values are never shown", var, value)
        return Unknown(f"{what} has no default", str(var)) if value is None else _at_run_time(value, what)

    def _target(self, key: str) -> Any:
        renderer = self._renderer
        if key == "type":
            return renderer.warehouse.type
        if key == "profile_name":
            return renderer.index.project.root.settings.get("profile")
        renderer.trace.consulted.add(TARGET)
        name = renderer.conditions.target or renderer.default_target
        if key in ("name", "target_name"):
            return name
        output = renderer.warehouse.targets.get(name)
        if output and key in _TARGET_KEYS and key in output:
            return renderer.value(output[key], self._subject.package, output.span(key))
        return Unknown(f"target.{key} is only known at run time", f"target_{key}")

    def _configure(self, *given: Mapping[str, Any], dq_lines: Mapping[str, int] = {}, **settings: Any) -> str:
        doubt = next(iter(guesses_so_far()), "")
        for key, value in (dict(given[0]) if given else settings).items():
            if key == "tags" and key in self.layer:
                value = [*listed(self.layer[key].value), *listed(value)]
            origin = self._at(dq_lines.get(key, dq_lines.get("", 1)))
            note = reason_of(value) or (doubt if key in _DECISIVE else "")
            self.layer[key] = Setting(as_data(value), origin, known=not note, note=note)
            if key in _DECISIVE:
                self.decisive |= self._renderer.trace.consulted
            if key == "enabled":
                self._renderer.trace.switches = set(self._renderer.trace.consulted)
        return ""

    def _setting(self, key: str) -> Any:
        config = self._subject.config and self._subject.config.called(self.layer)
        if key == "meta_get":
            return lambda name, default=None: self._setting("meta").get(name, default)
        if key == "meta":
            return config.merged(key) if config else {}
        value = config and config.value(key)
        return {"materialized": "view", "tags": []}.get(key, missing) if value is None else copied(value)

    def _config(self) -> _Lookup:
        return _Lookup(self._setting, self._configure)

    def _is_incremental(self) -> bool:
        self.branch = self.branch or self._at(1)
        return self._subject.incremental

    @cached_property
    def _asking(self) -> Introspection:
        return Introspection(self._renderer, self._subject.this, self._is_incremental)

    def _adapter(self) -> _Lookup:
        warehouse = self._renderer.warehouse
        members = {
            "type": lambda: warehouse.type,
            "quote": lambda name: warehouse.quote(name),
            "dispatch": self._dispatch,
            "get_relation": self._asking.get_relation,
            "get_columns_in_relation": self._asking.get_columns_in_relation,
        }
        return _Lookup(lambda name: members.get(name, Unknown(f"adapter.{name} asks the warehouse")))


def _at_run_time(value: Any, what: str) -> Any:
    return Unknown(f"{what} is only known at run time") if UNKNOWN in str(value) else copied(value)


def _is_plain(value: Any) -> bool:
    if isinstance(value, dict | list):
        return all(map(_is_plain, [*value, *value.values()] if isinstance(value, dict) else value))
    return value is None or type(value) in (bool, int, float) or (type(value) is str and not has_marks(value))


def as_data(value: Any) -> Any:
    """Only plain values may outlive a template: nothing lazy, and nothing that holds on to its scope."""
    if isinstance(value, dict):
        return {as_data(key): as_data(item) for key, item in value.items()}
    if isinstance(value, list | set | Iterator):
        return [as_data(item) for item in value]
    if isinstance(value, tuple):
        return tuple(map(as_data, value))
    if value is None or isinstance(
        value, str | int | float | Decimal | date | timedelta | Relation | Unknown
    ):
        return value
    return None if isinstance(value, Undefined) else Unknown("a template gives a value that is not data")


_PROVIDED: dict[str, Callable[[Scope], Any]] = {
    "ref": lambda scope: scope._ref,
    "source": lambda scope: scope._source,
    "builtins": lambda scope: SimpleNamespace(ref=scope._ref, source=scope._source, config=scope._config()),
    "var": lambda scope: scope._var,
    "env_var": lambda scope: scope._env_var,
    "target": lambda scope: _Lookup(scope._target),
    "config": Scope._config,
    "this": lambda scope: scope._subject.this or Unknown("`this` is used outside a model"),
    "model": lambda scope: {**copied(scope._subject.facts), "config": scope._config()},
    "is_incremental": lambda scope: scope._is_incremental,
    "adapter": Scope._adapter,
    "api": lambda scope: api(scope._renderer.warehouse.type, scope._asking.relation),
    "run_query": lambda scope: scope._asking.run_query,
    "statement": lambda scope: scope._asking.statement,
    "load_result": lambda scope: scope._asking.load_result,
    "graph": lambda scope: scope._asking.graph(),
    "dq_built_columns": lambda scope: scope._asking.built_columns,
    "context": lambda scope: _Lookup(scope.lookup),
    "project_name": lambda scope: scope._renderer.index.project.root.name,
    "render": lambda scope: (
        lambda text: scope._renderer.value(text, scope._subject.package, scope._subject.span)
    ),
    # `return` is a keyword to Python, whose parser reads plain templates.
    "dq_return": lambda _: GLOBALS["return"],
}
