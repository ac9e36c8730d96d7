"""Follows statements: branches, loops, exceptions and definitions."""

import ast
import re
from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import partial

from dq_location.model.span import Location
from dq_location.model.values import replace
from dq_location.readers.jobs.python.expressions import BUILTINS, Expressions
from dq_location.readers.jobs.python.flow import Exit, Halt, Jump
from dq_location.readers.jobs.python.managers import bound_by, may_fail, may_swallow
from dq_location.readers.jobs.python.operators import compare
from dq_location.readers.jobs.python.values import (
    Class,
    Frame,
    Function,
    Perhaps,
    Term,
    Value,
    derived,
    items,
    leaves,
    surely,
    truth,
)

# Turns of a `while` loop whose condition stays true.
MAX_TURNS = 12
# Calls that tell somebody, or nobody, and decide nothing.
REPORTING = re.compile(
    r"(?i:print|notif|alert|slack|mail|exception|(?<![a-z])(log|warn|info\b|debug|error|critical|echo|teams"
    r"|send|post\b|std(out|err)|console|dumps|format|docs|metadata|metric|sleep|now\b|close))"
    r"|(Error|Exit|Failure|CheckResult|MaterializeResult|Output)$"
)
_PARENTS = {"CalledProcessError": "SubprocessError", "DagsterDbtCliRuntimeError": "Failure"}


class Statements(Expressions):
    def __init__(self) -> None:
        super().__init__()
        self.contexts: tuple[Term, ...] = ()
        # Each exception that was caught after the traced command, as where it was raised and where caught.
        self.caught: list[tuple[Exit, Location]] = []
        # How many calls that may run a test have been made.
        self.commands = 0
        self._handling: list[Value] = []

    @abstractmethod
    def load(self, node: ast.Import | ast.ImportFrom) -> None: ...

    @abstractmethod
    def decorate(self, decorator: Value, target: Value) -> Value: ...

    @abstractmethod
    def is_never_read(self, target: ast.expr) -> bool: ...

    def block(self, body: Sequence[ast.stmt]) -> None:
        for node in body:
            self.step()
            self.line = node.lineno
            if handler := _HANDLERS.get(type(node)):
                handler(self, node)

    def throw(self, name: str, *arguments: Value) -> None:
        self.leave(Jump.RAISE, Term(name, Term(BUILTINS), list(arguments), attributes={"returncode": 1}))

    def _assign(self, node: ast.Assign | ast.AnnAssign) -> None:
        if node.value:
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            idle = isinstance(node.value, ast.GeneratorExp) and all(map(self.is_never_read, targets))
            value = self.discard(node.value) if idle else self.evaluate(node.value)
            for target in targets:
                self.assign(target, value)

    def _augment(self, node: ast.AugAssign) -> None:
        current, value = self.evaluate(node.target), self.evaluate(node.value)
        if isinstance(current, list) and isinstance(node.op, ast.Add):
            current += self.added(current, items(value))
        else:
            self.assign(node.target, self.operate(node.op, current, value))

    def _if(self, node: ast.If) -> None:
        condition = self.evaluate(node.test)
        arms = partial(self.block, node.body), partial(self.block, node.orelse)
        if truth(condition) is None and all(map(_only_reports, [*node.body, *node.orelse])):
            self.fork(*arms)
        else:
            self.decide(condition, *arms)

    def _match(self, node: ast.Match) -> None:
        subject = self.evaluate(node.subject)

        def cases(index: int) -> None:
            if index < len(node.cases):
                case = node.cases[index]
                answer = None if case.guard else self._matches(subject, case.pattern)
                condition = derived(subject) if answer is None else answer
                self.decide(condition, partial(self.block, case.body), partial(cases, index + 1))

        cases(0)

    def _matches(self, subject: Value, pattern: ast.pattern) -> bool | None:
        match pattern:
            case ast.MatchValue(value):
                return compare(ast.Eq(), subject, self.evaluate(value))
            case ast.MatchSingleton(constant):
                return compare(ast.Eq(), subject, constant)
            case ast.MatchOr(patterns):
                answers = [self._matches(subject, one) for one in patterns]
                return True in answers or (None if None in answers else False)
            case ast.MatchAs(None, None):
                return True
        return None

    def _for(self, node: ast.For | ast.AsyncFor) -> None:
        since = len(self.exits)

        def turn(item: Value) -> None:
            self.assign(node.target, surely(item))
            self._turn(node.body)

        def turns() -> None:
            for item in self.iterate(node.iter):
                self.decide(Term() if isinstance(item, Perhaps) else True, partial(turn, item), lambda: None)
            self.block(node.orelse)

        self.merge(self.attempt(turns) + self.take(since, Jump.BREAK))

    def _while(self, node: ast.While) -> None:
        since, commands = len(self.exits), self.commands

        def turns() -> None:
            for _ in range(MAX_TURNS):
                condition = self.evaluate(node.test)
                self.decide(condition, partial(self._turn, node.body), lambda: None)
                if not truth(condition):
                    return self.block(node.orelse)
                # Once it has a way out, more turns only matter to a loop that runs commands.
                if self.commands == commands and any(path.jump is Jump.BREAK for path in self.exits[since:]):
                    break
            if len(self.exits) > since:
                raise Halt
            return None

        self.merge(self.attempt(turns) + self.take(since, Jump.BREAK))

    def _turn(self, body: Sequence[ast.stmt]) -> None:
        since = len(self.exits)
        self.merge(self.attempt(partial(self.block, body)) + self.take(since, Jump.CONTINUE))

    def _raise(self, node: ast.Raise) -> None:
        error = self.evaluate(node.exc) if node.exc else next(reversed(self._handling), Term())
        self.line = node.lineno
        self.leave(Jump.RAISE, error)

    def _assert(self, node: ast.Assert) -> None:
        self.decide(self.evaluate(node.test), lambda: None, partial(self.throw, "AssertionError"))

    def _try(self, node: ast.Try) -> None:
        since = len(self.exits)
        ends = self.attempt(partial(self.block, node.body))
        raised = self.take(since, Jump.RAISE)
        if ends:
            ends = self.attempt(partial(self.block, node.orelse))
        for handler in node.handlers:
            kinds = self.evaluate(handler.type) if handler.type else Term("BaseException")
            caught = self._catch(raised, kinds, handler.lineno, "this `except` swallows the failure")
            raised = [path for path in raised if path not in caught]
            if caught:
                ends += self.attempt(partial(self._handle, handler, caught))
        self.exits += raised
        if node.finalbody:
            leaving = self.take(since, *Jump)
            goes_on = any(end.committed == self.committed for end in ends)
            self.merge(ends + leaving)
            # A `finally` that itself leaves takes the place of every other way out.
            self.block(node.finalbody)
            self.exits += [replace(path, committed=self.committed) for path in leaving]
            ends = [self.state()] if goes_on else []
        self.merge(ends)

    def _catch(self, raised: list[Exit], kinds: Value, line: int, note: str) -> list[Exit]:
        names = {leaf.name for leaf in leaves(kinds) if isinstance(leaf, Term | Class)}
        caught = [path for path in raised if names & exception_names(path.value)]
        where = Location(replace(self.here, line=line), note)
        self.caught += [(path, where) for path in caught if path.committed]
        return caught

    def _handle(self, handler: ast.ExceptHandler, caught: list[Exit]) -> None:
        error = self.merge(caught)
        if handler.name:
            self.frame.variables[handler.name] = error
        self._handling.append(error)
        try:
            self.block(handler.body)
        finally:
            self._handling.pop()

    def _with(self, node: ast.With | ast.AsyncWith) -> None:
        outer, since = self.contexts, len(self.exits)
        managers = []
        for item in node.items:
            managers.append(self.evaluate(item.context_expr))
            if item.optional_vars:
                self.assign(item.optional_vars, bound_by(managers[-1]))
        terms = [manager for manager in managers if isinstance(manager, Term)]
        self.contexts = (*outer, *terms)
        ends = self.attempt(partial(self.block, node.body))
        self.contexts = outer
        raised = self.take(since, Jump.RAISE)
        kinds = [term.arguments for term in terms if term.name in ("suppress", "raises")]
        caught = self._catch(raised, kinds, node.lineno, "this `with` suppresses the failure")
        self.exits += [path for path in raised if path not in caught]
        if self.committed and any(map(may_fail, terms)):
            self.escapes.append(replace(self.here, line=node.lineno))
        # Where it cannot be told, the exception both goes on and ends here.
        self.merge(ends + (raised if any(map(may_swallow, terms)) else caught))

    def _define(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> None:
        value: Value = self._class(node) if isinstance(node, ast.ClassDef) else self.function(node)
        for decorator in reversed(node.decorator_list):
            evaluated = self.evaluate(decorator)
            self.line = decorator.lineno
            value = value if isinstance(value, Class) else self.decorate(evaluated, value)
        self.frame.variables[node.name] = value

    def _class(self, node: ast.ClassDef) -> Class:
        annotated = [line.target for line in node.body if isinstance(line, ast.AnnAssign)]
        fields = [target.id for target in annotated if isinstance(target, ast.Name)]
        made = Class(node.name, [self.evaluate(base) for base in node.bases], {}, fields)
        outer = self.frame
        self.frame = body = Frame(outer.file, parent=outer)
        self.attempt(partial(self.block, node.body))
        self.frame = outer
        made.members = {name: _member(name, value, made, body) for name, value in body.variables.items()}
        return made


def _member(name: str, value: Value, owner: Class, body: Frame) -> Value:
    """A method sees the names around its class, not those inside it."""
    if isinstance(value, Function) and value.closure is body and body.parent:
        return replace(value, closure=body.parent, owner=owner)
    if isinstance(value, Term) and value.wrapped:
        value.wrapped = _member(name, value.wrapped, owner, body)
    return name.lower() if isinstance(value, Term) and value.dotted == "enum.auto" else value


def exception_names(error: Value) -> set[str]:
    """The classes by which an exception can be caught."""
    names = {"BaseException"}
    for option in leaves(error):
        kind = option.kind if isinstance(option, Term) else option
        ancestry = kind.ancestry() if isinstance(kind, Class) else [option]
        names |= {ancestor.name for ancestor in ancestry if isinstance(ancestor, Term | Class)}
    names |= {_PARENTS[name] for name in names & _PARENTS.keys()}
    return names if "SystemExit" in names else names | {"Exception"}


def _only_reports(node: ast.stmt) -> bool:
    if isinstance(node, ast.If | ast.For):
        return all(map(_only_reports, [*node.body, *node.orelse]))
    call = node.value if isinstance(node, ast.Expr) else None
    reports = isinstance(call, ast.Call) and bool(REPORTING.search(ast.unparse(call.func)))
    return reports or isinstance(node, ast.Pass)


_HANDLERS: dict[type, Callable[[Statements, Value], object]] = {
    ast.Expr: lambda self, node: self.discard(node.value),
    ast.Assign: Statements._assign,
    ast.AnnAssign: Statements._assign,
    ast.AugAssign: Statements._augment,
    ast.If: Statements._if,
    ast.Match: Statements._match,
    ast.For: Statements._for,
    ast.AsyncFor: Statements._for,
    ast.While: Statements._while,
    ast.Try: Statements._try,
    ast.TryStar: Statements._try,
    ast.With: Statements._with,
    ast.AsyncWith: Statements._with,
    ast.Raise: Statements._raise,
    ast.Assert: Statements._assert,
    ast.Return: lambda self, node: self.leave(Jump.RETURN, self.evaluate(node.value)),
    ast.Break: lambda self, node: self.leave(Jump.BREAK),
    ast.Continue: lambda self, node: self.leave(Jump.CONTINUE),
    ast.Global: lambda self, node: self.frame.shared.update(node.names),
    ast.Nonlocal: lambda self, node: self.frame.shared.update(node.names),
    ast.FunctionDef: Statements._define,
    ast.AsyncFunctionDef: Statements._define,
    ast.ClassDef: Statements._define,
    ast.Import: lambda self, node: self.load(node),
    ast.ImportFrom: lambda self, node: self.load(node),
}
