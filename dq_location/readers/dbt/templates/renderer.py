"""Renders one project's templates under one target, set of variables and environment."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any

from jinja2 import TemplateSyntaxError
from msgspec import Struct

from dq_location.model.query import Assumption, Query, Variable
from dq_location.model.repository import Problem
from dq_location.model.span import Setting, Span
from dq_location.model.values import replace
from dq_location.readers.dbt.config import Config, Layer, Trees
from dq_location.readers.dbt.defaults import Defaults
from dq_location.readers.dbt.graph import Conditions
from dq_location.readers.dbt.index import Index
from dq_location.readers.dbt.project import Package
from dq_location.readers.dbt.templates.answers import Answers
from dq_location.readers.dbt.templates.builtins import Return
from dq_location.readers.dbt.templates.limits import Refusal, bounded, confined
from dq_location.readers.dbt.templates.macros import Library, Macro
from dq_location.readers.dbt.templates.pieces import rendered
from dq_location.readers.dbt.templates.sandbox import activated
from dq_location.readers.dbt.templates.scope import Forward, Scope, Subject, Trace, as_data
from dq_location.readers.dbt.templates.sql_text import to_query
from dq_location.readers.dbt.templates.unknown import Unknown, guess, guesses, reason_of
from dq_location.readers.dbt.warehouse import Warehouse

_ONE_EXPRESSION = re.compile(r"\{\{-?((?:(?!\{\{|\}\}).)*?)-?\}\}", re.DOTALL)


class Rendered(Struct, frozen=True):
    # Text, unless the template returned something else. `Unknown` if it failed.
    value: Any
    guesses: tuple[str, ...]
    # What its `config()` calls set.
    layer: Layer
    # Where it asked whether the run is incremental.
    branch: Span | None
    forwards: tuple[Forward, ...]
    # The stand-in values in its questions to the warehouse.
    assumed: tuple[Assumption, ...]
    variables: tuple[Variable, ...]

    def query(self, dialect: str, *first: str, assuming: bool = False) -> Query | None:
        if isinstance(self.value, Unknown):
            return None
        query = to_query(str(self.value), dialect, first, self.guesses, assuming=assuming)
        return replace(query, assumed=(*self.assumed, *query.assumed)) if self.assumed else query


@dataclass
class Renderer:
    index: Index
    library: Library
    warehouse: Warehouse
    # The target where the conditions name none.
    default_target: str
    defaults: Defaults
    conditions: Conditions = field(default_factory=Conditions)
    trees: Trees = field(default_factory=Trees)
    # Only where a model is rendered again, after its parents were built.
    answers: Answers | None = None
    trace: Trace = field(default_factory=Trace, init=False)
    # Macro calls that passed a limit, so that each is waited for once and not once per model.
    refused: dict[tuple[int, str], Refusal] = field(default_factory=dict, init=False)
    _values: dict[tuple[str, str], tuple[Rendered, Trace]] = field(default_factory=dict, init=False)
    _forms: dict[Macro, Rendered] = field(default_factory=dict, init=False)
    _depth: int = field(default=0, init=False)

    def under(self, conditions: Conditions) -> "Renderer":
        return replace(self, conditions=conditions)

    @contextmanager
    def tracing(self) -> Iterator[Trace]:
        """Collects what is rendered inside, apart from any outer trace."""
        outer, self.trace = self.trace, Trace()
        try:
            yield self.trace
        finally:
            self.trace = outer

    def config(
        self, package: Package, section: str, fqn: tuple[str, ...], *layers: Layer, top: Layer | None = None
    ) -> Config:
        root = self.index.project.root
        imposed = [] if package is root else self.trees.layers(root, section, fqn)
        inherited = (*self.trees.layers(package, section, fqn), *layers)
        return Config(lambda setting: self.setting(setting, package), inherited, (top or {}, *imposed))

    def setting(self, setting: Setting[Any], package: Package) -> Setting[Any]:
        if not isinstance(setting.value, str | list | dict) or "{" not in str(setting.value):
            return setting
        with guesses() as guessed:
            value = self.value(setting.value, package, setting.origin or package.settings.span())
        doubt = reason_of(value) or next(iter(guessed), None)
        return (
            replace(setting, value=value, known=False, note=doubt) if doubt else replace(setting, value=value)
        )

    def value(self, value: Any, package: Package, span: Span) -> Any:
        """A copy of a YAML value with its Jinja rendered. A lone expression keeps its type, as in dbt."""
        if isinstance(value, dict):
            return {key: self.value(item, package, span) for key, item in value.items()}
        if isinstance(value, list):
            return [self.value(item, package, span) for item in value]
        if not isinstance(value, str) or not any(opening in value for opening in ("{{", "{%", "{#")):
            return value
        known = self._values.get((value, package.name))
        if known is None:
            alone = _ONE_EXPRESSION.fullmatch(value.strip())
            with self.tracing() as trace:
                source = f"{{{{ dq_return({alone[1]}) }}}}" if alone else value
                known = self._run(_template(source), Subject(package, span), whole=True), trace
            if not trace.problems and not trace.missing and not isinstance(known[0].value, list | dict | set):
                self._values[value, package.name] = known
        self.trace.add(known[1])
        guess(*known[0].guesses)
        return known[0].value

    def expression(self, text: object, package: Package, span: Span) -> Any:
        """The value of a call such as `ref('orders')`, which YAML may give without braces."""
        return self.value(text if "{{" in str(text) else f"{{{{ {text} }}}}", package, span)

    def render(self, source: str, subject: Subject, *, whole: bool = False) -> Rendered:
        return self._run(_template(source), subject, whole=whole)

    def form(self, macro: Macro, *parameters: str) -> Rendered:
        """What one of dbt's own macros writes, with a numbered format field for each parameter."""
        if macro not in self._forms:
            root, fields = self.index.project.root, {name: f"{{{at}}}" for at, name in enumerate(parameters)}
            subject = Subject(root, root.settings.span())
            self._forms[macro] = self._run(lambda scope: scope.bound(macro)(**fields), subject)
        return self._forms[macro]

    def call(self, action: Callable[[Scope], Any], subject: Subject) -> Rendered:
        """For the macros of a test, whose SQL a job's conditions may change as they do its settings."""
        return self._run(action, subject, whole=True)

    def _run(self, action: Callable[[Scope], Any], subject: Subject, *, whole: bool = False) -> Rendered:
        """Of the conditions consulted, the trace gets those behind `config()`, or with `whole`, all."""
        self._depth += 1
        with self.tracing() as trace, guesses() as guessed:
            scope = Scope(self, subject)
            try:
                with activated(scope), confined() if self._depth == 1 else nullcontext():
                    value = _outcome(action, scope)
            except (Refusal, Exception) as error:
                if self._depth > 1 and isinstance(error, Refusal | RecursionError | MemoryError):
                    raise
                trace.problems.append(_problem(error, subject.span))
                value = Unknown(trace.problems[-1].message)
            finally:
                self._depth -= 1
        if not whole:
            trace.consulted = scope.decisive
        self.trace.add(trace)
        return Rendered(
            value,
            tuple(dict.fromkeys(guessed)),
            scope.layer,
            scope.branch,
            tuple(scope.forwards),
            tuple(dict.fromkeys(trace.assumed)),
            tuple(scope.variables),
        )

    def variables(self, package: Package) -> Iterator[Mapping[Any, Any]]:
        """The declared variables that a package sees, strongest first."""
        for owner in (self.index.project.root, package):
            declared = self.defaults.variables[owner.name]
            yield from (declared.map(package.name), declared)


def _outcome(action: Callable[[Scope], Any], scope: Scope) -> Any:
    try:
        return as_data(action(scope))
    except Return as returned:
        value = as_data(returned.value)
    bounded(str(value))
    return value


def _template(source: str) -> Callable[[Scope], str]:
    return lambda _: rendered(source)


def _problem(error: BaseException, span: Span) -> Problem:
    if isinstance(error, Refusal):
        return Problem(
            error.span or span, error.message if error.span else f"the template {error.message}", True
        )
    if isinstance(error, TemplateSyntaxError):
        return Problem(Span(span.file, span.line + error.lineno - 1), f"invalid Jinja: {error.message}", True)
    if isinstance(error, SyntaxError):
        return Problem(span, f"the template cannot be compiled: {error.msg}", blocks=True)
    return Problem(span, f"the template could not be rendered: {str(error)[:200]}", blocks=False)
