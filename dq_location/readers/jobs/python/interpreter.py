"""Follows a program through its functions, classes and modules, and hands library calls to a `Library`."""

import ast
from collections.abc import Callable
from functools import partial

from dq_location.model.job import UNKNOWN
from dq_location.model.span import Span
from dq_location.model.values import replace
from dq_location.readers.jobs.python.expressions import BUILTINS, STAR
from dq_location.readers.jobs.python.flow import Jump
from dq_location.readers.jobs.python.methods import FILE_METHODS, call_method, path_attribute
from dq_location.readers.jobs.python.results import raises, reading
from dq_location.readers.jobs.python.sources import TOOLS, Sources
from dq_location.readers.jobs.python.statements import Statements
from dq_location.readers.jobs.python.values import (
    Class,
    Either,
    Frame,
    Function,
    Imported,
    Method,
    Module,
    Perhaps,
    Result,
    Term,
    Value,
    derived,
    each,
)
from dq_location.readers.jobs.scope import ROOT
from dq_location.readers.tree import join

MAX_CALL_DEPTH = 24
# A name that nothing defines is taken to come from one of these, if they were imported with `*`.
_WORTH_A_STAR = (
    "airflow",
    "cosmos",
    "dagster",
    "great_expectations",
    "prefect",
    "soda",
    "sqlmesh",
    "subprocess",
)

Library = Callable[["Interpreter", Term], Value]


class Interpreter(Statements):
    def __init__(self, sources: Sources, library: Library) -> None:
        super().__init__()
        self.sources = sources
        self.library = library
        self.directory: Value = UNKNOWN
        # The calls that led here, each with the line that made it.
        self.stack: list[tuple[Span, Function]] = []
        self.entered: set[ast.AST] = set()
        self._modules: dict[str, Frame] = {}

    def restart(self) -> None:
        """Forgets the last reading, and keeps the modules that it read."""
        self.forget()
        self.contexts, self.escapes, self.caught, self.stack = (), [], [], []

    def run_file(self, file: str, name: str, syntax: ast.Module | None = None) -> Frame:
        """Reads a module's top level. An exception that leaves it stays in `exits`."""
        outer, line = self.frame, self.line
        frame = Frame(file, {"__name__": name, "__file__": f"{ROOT}/{file}"})
        self.frame = self._modules[file] = frame
        try:
            syntax = syntax or self.sources.syntax(file)
            for statement in syntax.body if syntax else ():
                if name == "__main__":
                    self.block([statement])
                else:
                    # A module that seems to raise on import has been misread; its definitions still count.
                    self.attempt(partial(self.block, [statement]))
        finally:
            self.frame, self.line = outer, line
        return frame

    def module(self, file: str) -> Frame:
        if file not in self._modules:
            since, contexts, self.contexts = len(self.exits), self.contexts, ()
            self.attempt(partial(self.run_file, file, file.removesuffix(".py").replace("/", ".")))
            del self.exits[since:]
            self.contexts = contexts
        return self._modules[file]

    def load(self, node: ast.Import | ast.ImportFrom) -> None:
        for alias in node.names:
            if isinstance(node, ast.Import):
                top = alias.name.partition(".")[0]
                whole = self.imported(alias.name)
                named = whole if alias.asname else self.imported(top)
                self.frame.variables[alias.asname or top] = named
                continue
            source = self.imported("." * node.level + (node.module or ""))
            if alias.name != "*":
                lazy = isinstance(source, Module)
                member = Imported(source, alias.name) if lazy else self.attribute(source, alias.name)
                self.frame.variables[alias.asname or alias.name] = member
            elif isinstance(source, Module) and (file := self.sources.file(source.path)):
                public = self.module(file).variables.items()
                self.frame.variables |= {name: value for name, value in public if name[0] != "_"}
            elif isinstance(source, Term) and source.package.startswith(_WORTH_A_STAR):
                self.frame.variables[STAR] = source

    def imported(self, name: str) -> Value:
        path = self.sources.module(name, self.frame.file)
        if path is None:
            term = None
            for part in name.split("."):
                term = Term(part, term)
            return term
        if (file := self.sources.file(path)) and self.sources.mentions(file, TOOLS):
            self.module(file)
        return Module(path)

    def settle(self, value: Value) -> Value:
        if isinstance(value, Imported):
            return self.attribute(value.module, value.name)
        return each(value, self.settle) if isinstance(value, Either) else value

    def attribute(self, owner: Value, name: str) -> Value:
        match owner:
            case Either():
                return each(owner, lambda option: self.attribute(option, name))
            case Module(path):
                return self._export(path, name)
            case Term() if name in owner.attributes:
                return owner.attributes[name]
            case Term(kind=Class() as kind):
                return self._member(kind.ancestry(), name, owner)
            case Term(name="super", arguments=[Class() as kind, instance]):
                return self._member(kind.ancestry()[1:], name, instance)
            case Term():
                return self.library(self, Term(name, owner))
            case Class():
                return self._member(owner.ancestry(), name, owner)
            case Result():
                return Method(owner, name) if name.startswith(("assert_", "check_")) else reading(owner, name)
            case str():
                return path_attribute(owner, name)
            case int() if name == "value":
                # A member of an enum is read as its value.
                return owner
            case list() | tuple() | dict():
                return Method(owner, name)
        return Term()

    def _export(self, module: str, name: str) -> Value:
        file = self.sources.file(module)
        variables = self.module(file).variables if file else {}
        if name in variables:
            # Taken out while it is settled, since two modules may import it from each other.
            value = variables.pop(name)
            variables[name] = value = self.settle(value)
            return value
        return Module(join(module, name)) if self.sources.exists(join(module, name)) else Term(name)

    def _member(self, ancestry: list[Value], name: str, receiver: Value) -> Value:
        holder = next((kind for kind in ancestry if isinstance(kind, Class) and name in kind.members), None)
        if holder is None:
            return Term(name, receiver if isinstance(receiver, Term) else None)
        member, decorators = self.settle(holder.members[name]), set()
        while isinstance(member, Term) and member.wrapped:
            decorators.add(member.name)
            member = member.wrapped
        if not isinstance(member, Function) or "staticmethod" in decorators:
            return member
        if "classmethod" in decorators:
            return replace(member, arguments=(getattr(receiver, "kind", receiver),))
        bound = member if isinstance(receiver, Class) else replace(member, arguments=(receiver,))
        return self.call(bound, [], {}, {}) if decorators & {"property", "cached_property"} else bound

    def decorate(self, decorator: Value, target: Value) -> Value:
        if not isinstance(decorator, Term):
            return self.call(decorator, [target], {}, {})
        made = replace(decorator, wrapped=target, calls=[], span=self.here, within=self.contexts)
        if decorator.owner and decorator.arguments is not None and decorator.owner.calls[-1:] == [decorator]:
            decorator.owner.calls.pop()
        if decorator.owner:
            decorator.owner.calls.append(made)
        self.trace.append(made)
        return made

    def call(
        self, callee: Value, arguments: list[Value], keywords: dict[str, Value], lines: dict[str, Span]
    ) -> Value:
        match callee:
            case Either(options):
                return self.fork(*(partial(self.call, one, arguments, keywords, lines) for one in options))
            case Function():
                return self._enter(callee, arguments, keywords)
            case Class():
                return self._instantiate(callee, arguments, keywords, lines)
            case Method(Result() as result, name):
                return self.throw(error) if (error := raises(result, name)) else None
            case Method(str() as path, name) if name in FILE_METHODS:
                return self.call(Term(name, Term("Path")), [path, *arguments], keywords, lines)
            case Method():
                return call_method(self, callee, arguments, keywords)
            case Result():
                key = arguments[0] if arguments else None
                return reading(callee, key) if isinstance(key, str) else callee
            case Term():
                return self._call_term(callee, arguments, keywords, lines)
        # A result's methods, such as `is_ok()`, are read as attributes.
        return callee if callee is not None else derived(arguments)

    def is_never_read(self, target: ast.expr) -> bool:
        if not isinstance(target, ast.Name) or (syntax := self.sources.syntax(self.frame.file)) is None:
            return False
        names = (it for it in ast.walk(syntax) if isinstance(it, ast.Name) and isinstance(it.ctx, ast.Load))
        return all(it.id != target.id for it in names)

    def is_lazy(self, callee: Value) -> bool:
        if isinstance(callee, Function):
            return callee.is_async or callee.is_generator
        # A framework runs its own steps, except that a coroutine has to await them.
        wrapped = callee.wrapped if isinstance(callee, Term) else None
        in_coroutine = any(caller.is_async for _, caller in self.stack[-1:])
        return in_coroutine and isinstance(wrapped, Function) and wrapped.is_async

    def _call_term(
        self, callee: Term, arguments: list[Value], keywords: dict[str, Value], lines: dict[str, Span]
    ) -> Value:
        owner = callee.owner
        if callee.kind:
            return self.call(self.attribute(callee, "__call__"), arguments, keywords, lines)
        if callee.dotted == "functools.partial" and callee.arguments:
            function, *first = callee.arguments
            return self.call(function, first + arguments, callee.keywords | keywords, callee.lines | lines)
        if callee.name == "super" and owner and owner.name == BUILTINS:
            return Term("super", None, list(self.frame.method or ()))
        if callee.name == "__init__" and owner and owner.kind:
            owner.keywords |= keywords
            owner.lines |= lines
            return None
        # Calling what a call or a decorator returned keeps that as the owner.
        name, owner = ("", callee) if callee.arguments is not None or callee.wrapped else (callee.name, owner)
        term = Term(name, owner, arguments, keywords, self.here, lines, within=self.contexts, arm=self.arm)
        if owner:
            owner.calls.append(term)
        self.trace.append(term)
        return self.library(self, term)

    def _instantiate(
        self, kind: Class, arguments: list[Value], keywords: dict[str, Value], lines: dict[str, Span]
    ) -> Value:
        base = kind.library_base()
        instance = Term(base.name, base.owner, arguments, {}, self.here, within=self.contexts, kind=kind)
        self.trace.append(instance)
        initializer = self.attribute(instance, "__init__")
        if not isinstance(initializer, Function):
            instance.attributes = dict(zip(kind.fields, arguments, strict=False)) | keywords
            self.store(instance.attributes)
        self.call(initializer, arguments, keywords, lines)
        if kind.member("__post_init__"):
            self.call(self.attribute(instance, "__post_init__"), [], {}, {})
        return instance

    def _enter(self, function: Function, arguments: list[Value], keywords: dict[str, Value]) -> Value:
        node = function.node
        if len(self.stack) >= MAX_CALL_DEPTH or sum(entry.node is node for _, entry in self.stack) > 1:
            return derived([arguments, keywords])
        self.entered.add(node)
        outer, line, since = self.frame, self.line, len(self.exits)
        self.stack.append((self.here, function))
        self.frame = frame = Frame(function.closure.file, parent=function.closure)
        try:
            self._bind(function, [*function.arguments, *arguments], function.keywords | keywords)
            if isinstance(node, ast.Lambda):
                ends = self.attempt(partial(self.evaluate, node.body))
            else:
                ends = self.attempt(partial(self.block, node.body))
            value = self.merge(ends + self.take(since, Jump.RETURN))
        finally:
            self.frame, self.line = outer, line
            self.stack.pop()
            # An exception is caught among the caller's variables.
            for path in self.exits[since:]:
                path.variables = dict(outer.variables)
        return frame.yielded or value

    def _bind(self, function: Function, arguments: list[Value], keywords: dict[str, Value]) -> None:
        spec, variables = function.node.args, self.frame.variables
        positional = [*spec.posonlyargs, *spec.args]
        for parameter, value in zip(positional, arguments, strict=False):
            if isinstance(value, Perhaps):
                break
            variables[parameter.arg] = value
        if spec.vararg:
            variables[spec.vararg.arg] = tuple(arguments[len(variables) :])
        keywords = dict(keywords)
        for parameter in function.parameters:
            name = parameter.arg
            if name in keywords:
                variables[name] = keywords.pop(name)
            elif name not in variables:
                defaults = function.defaults
                variables[name] = defaults[name] if name in defaults else self._any(parameter)
        if spec.kwarg:
            variables[spec.kwarg.arg] = keywords
        if function.owner and positional:
            self.frame.method = (function.owner, variables[positional[0].arg])

    def _any(self, parameter: ast.arg) -> Value:
        """What a framework passes for a parameter: some value of the annotated type."""
        annotation = parameter.annotation
        kind = self.evaluate(annotation) if isinstance(annotation, ast.Name | ast.Attribute) else None
        if isinstance(kind, Class):
            base = kind.library_base()
            return Term(base.name, base.owner, [], {UNKNOWN: Term()}, kind=kind)
        if isinstance(kind, Term) and kind.package != BUILTINS:
            return Term(kind.name, kind.owner, [])
        return Term()
