"""Evaluates expressions as far as the files decide them."""

import ast
import builtins
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial

from dq_location.model.job import UNKNOWN
from dq_location.model.span import Span
from dq_location.readers.jobs.python.flow import Flow, Jump
from dq_location.readers.jobs.python.operators import calculate, compare, concatenate, subscript
from dq_location.readers.jobs.python.results import reading
from dq_location.readers.jobs.python.values import (
    ITEMS,
    Class,
    Default,
    Entries,
    Frame,
    Function,
    Perhaps,
    Result,
    Term,
    Value,
    derived,
    each,
    either,
    entries_of,
    items,
    known,
    leaves,
    lines_of,
    options,
    surely,
    text,
    traced,
    truth,
)

BUILTINS = "builtins"
OPERATOR = "operator"
# The variable that holds the library of which a module has imported every name.
STAR = "*"


class Expressions(Flow, ABC):
    def __init__(self) -> None:
        super().__init__()
        # Every call into a library, in order.
        self.trace: list[Term] = []
        # Lines where the traced result decides something in a way that cannot be followed.
        self.escapes: list[Span] = []

    @abstractmethod
    def attribute(self, owner: Value, name: str) -> Value: ...

    @abstractmethod
    def call(
        self, callee: Value, arguments: list[Value], keywords: dict[str, Value], lines: dict[str, Span]
    ) -> Value: ...

    @abstractmethod
    def settle(self, value: Value) -> Value: ...

    @abstractmethod
    def is_lazy(self, callee: Value) -> bool:
        """Whether its body runs only when the result of a call is awaited or iterated."""

    def discard(self, node: ast.expr) -> Value:
        """Evaluates an expression whose value nothing takes."""
        if isinstance(node, ast.GeneratorExp):
            return self.evaluate(node.generators[0].iter)
        if not isinstance(node, ast.Call):
            return self.evaluate(node)
        self.step()
        return self._call(node, discarded=True)

    def evaluate(self, node: ast.expr | None) -> Value:
        self.step()
        handler = _HANDLERS.get(type(node))
        return handler(self, node) if handler else node and Term()

    def drain(self, value: Value) -> None:
        """Reads whatever lazy streams the value holds."""
        for leaf in leaves(value) if self.committed else ():
            for term in leaf.lineage() if isinstance(leaf, Term) else ():
                if term.deferred:
                    self.leave(Jump.RAISE, term.deferred)

    def iterate(self, node: ast.expr) -> list[Value]:
        value = self.evaluate(node)
        self.drain([one for one in options(value) if isinstance(one, Term)])
        return items(value)

    def decide(self, condition: Value, then: Callable[[], Value], otherwise: Callable[[], Value]) -> Value:
        answer = truth(condition)
        if answer is not None:
            return then() if answer else otherwise()
        if traced(condition):
            self.escapes.append(self.here)
        return self.fork(then, otherwise)

    def assign(self, target: ast.expr, value: Value) -> None:
        self.store(value)
        match target:
            case ast.Name(name):
                holder = self._holder(name, self.frame.parent) if name in self.frame.shared else None
                (holder or self.frame).variables[name] = value
            case ast.Tuple(parts) | ast.List(parts):
                starred = any(isinstance(part, ast.Starred) for part in parts)
                for index, part in enumerate(parts):
                    self.assign(part, derived(value) if starred else self._item(value, index))
            case ast.Starred(inner):
                self.assign(inner, value)
            case ast.Attribute(owner, name):
                for option in options(self.evaluate(owner)):
                    self._set_attribute(option, name, value)
            case ast.Subscript(container, index):
                self._set_item(self.evaluate(container), self.evaluate(index), value)

    def _set_attribute(self, owner: Value, name: str, value: Value) -> None:
        if isinstance(owner, Term):
            owner.attributes[name] = value
        elif isinstance(owner, Class):
            self.put(owner.members, name, value)
        elif self.committed:
            self.escapes.append(self.here)

    def _set_item(self, container: Value, key: Value, value: Value) -> None:
        if isinstance(container, dict):
            self.put(container, _key(key), value)
        elif isinstance(container, list) and isinstance(key, int) and -len(container) <= key < len(container):
            container[key] = value
        elif traced(value):
            self.escapes.append(self.here)

    def _holder(self, name: str, frame: Frame | None) -> Frame | None:
        while frame and name not in frame.variables:
            frame = frame.parent
        return frame

    def function(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> Function:
        spec = node.args
        positional = [*spec.posonlyargs, *spec.args]
        pairs = [
            *zip(reversed(positional), reversed(spec.defaults), strict=False),
            *zip(spec.kwonlyargs, spec.kw_defaults, strict=True),
        ]
        defaults = {parameter.arg: self.evaluate(default) for parameter, default in pairs if default}
        return Function(node, self.frame, defaults)

    def operate(self, kind: ast.operator, left: Value, right: Value) -> Value:
        if isinstance(kind, ast.Add) and any(isinstance(side, list | tuple) for side in (left, right)):
            return each(left, lambda start: self.new_list([*items(start), *items(right)]))
        answer = calculate(kind, left, right)
        if answer is not NotImplemented:
            return answer
        term = self._operation(kind, left, right)
        # `a >> b >> c` links b to c.
        return right if isinstance(kind, ast.RShift | ast.LShift) else term

    def _operation(self, kind: ast.AST, left: Value, right: Value) -> Value:
        if traced([left, right]):
            return derived([left, right])
        term = Term(type(kind).__name__, Term(OPERATOR), [left, right], span=self.here)
        self.trace.append(term)
        return term

    def _name(self, node: ast.Name) -> Value:
        if holder := self._holder(node.id, self.frame):
            return self.settle(holder.variables[node.id])
        if not hasattr(builtins, node.id) and (holder := self._holder(STAR, self.frame)):
            return self.attribute(holder.variables[STAR], node.id)
        return Term(node.id, Term(BUILTINS))

    def _call(self, node: ast.Call, *, discarded: bool = False) -> Value:
        callee = self.evaluate(node.func)
        arguments = self._elements(node.args)
        keywords: dict[str, Value] = {}
        lines: dict[str, Span] = {}
        for keyword in node.keywords:
            value = self.evaluate(keyword.value)
            if keyword.arg:
                keywords[keyword.arg] = value
                lines[keyword.arg] = Span(self.frame.file, keyword.value.lineno)
            else:
                keywords |= {str(key): item for key, item in entries_of(value).items()}
                lines |= lines_of(value)
        self.line = node.func.end_lineno or node.lineno
        return None if discarded and self.is_lazy(callee) else self.call(callee, arguments, keywords, lines)

    def _elements(self, nodes: Sequence[ast.expr]) -> list[Value]:
        values = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                values += self.iterate(node.value)
            else:
                values.append(self.evaluate(node))
        return self.new_list(values)

    def _dict(self, node: ast.Dict) -> Value:
        entries = Entries()
        lines: dict[Value, Span] = {}
        entries.guesses, entries.lines = self.guesses, lines
        for key, value in zip(node.keys, node.values, strict=True):
            if key:
                name = _key(self.evaluate(key))
                entries[name], lines[name] = self.evaluate(value), Span(self.frame.file, key.lineno)
            else:
                entries.update(entries_of(unpacked := self.evaluate(value)))
                lines |= lines_of(unpacked)
        return entries

    def _subscript(self, node: ast.Subscript) -> Value:
        container = self.evaluate(node.value)
        if not isinstance(node.slice, ast.Slice):
            return self._item(container, self.evaluate(node.slice))
        ends = [self.evaluate(end) for end in (node.slice.lower, node.slice.upper)]
        if node.slice.step or not all(isinstance(end, int | None) for end in ends):
            return derived(container)
        return self._item(container, slice(*ends))

    def _item(self, container: Value, key: Value) -> Value:
        def pick(option: Value) -> Value:
            if isinstance(option, Term) and ITEMS in option.attributes:
                return subscript(items(option), key)
            if isinstance(option, Term) and isinstance(key, str):
                return self.call(self.attribute(option, "get"), [key], {}, {})
            return reading(option, text(key)) if isinstance(option, Result) else subscript(option, key)

        return each(container, pick)

    def _formatted(self, node: ast.FormattedValue) -> Value:
        value = self.evaluate(node.value)
        return repr(value) if node.conversion == ord("r") and isinstance(value, str) else value

    def _boolean(self, node: ast.BoolOp, start: int = 0) -> Value:
        value = self.evaluate(node.values[start])
        if start == len(node.values) - 1:
            return value
        rest = partial(self._boolean, node, start + 1)
        stops_on = isinstance(node.op, ast.Or)
        if truth(value) is not None:
            return value if truth(value) is stops_on else rest()
        if isinstance(value, Default) and stops_on and value:
            return value

        def going_on() -> Value:
            other = rest()
            # `unknown and False` is false whichever side says so.
            decided = truth(other) is stops_on and isinstance(other, int | None)
            return other if decided else either((value, other))

        return either(option for option in options(self.fork(going_on, lambda: ...)) if option is not ...)

    def _unary(self, node: ast.UnaryOp) -> Value:
        value = self.evaluate(node.operand)
        if isinstance(node.op, ast.Not) and truth(value) is not None:
            return not truth(value)
        if isinstance(node.op, ast.Invert) and isinstance(value, Term):
            return Term("Invert", Term(OPERATOR), [value], span=self.here)
        return -value if isinstance(node.op, ast.USub) and isinstance(value, int | float) else derived(value)

    def _compare(self, node: ast.Compare) -> Value:
        values = [self.evaluate(side) for side in (node.left, *node.comparators)]
        answers = [compare(kind, *values[index : index + 2]) for index, kind in enumerate(node.ops)]
        if False in answers or None not in answers:
            return False not in answers
        return self._operation(node.ops[0], *values) if len(values) == 2 else derived(values)

    def _conditional(self, node: ast.IfExp) -> Value:
        arms = (partial(self.evaluate, arm) for arm in (node.body, node.orelse))
        return self.decide(self.evaluate(node.test), *arms)

    def _named(self, node: ast.NamedExpr) -> Value:
        value = self.evaluate(node.value)
        self.assign(node.target, value)
        return value

    def _yield(self, node: ast.Yield | ast.YieldFrom) -> Value:
        value = self.evaluate(node.value)
        if isinstance(node, ast.YieldFrom):
            self.drain(value)
        several = isinstance(node, ast.YieldFrom) and isinstance(value, list | tuple)
        self.frame.yielded += value if several else [value]
        return Term()

    def _comprehension(self, node: ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp) -> Value:
        made = self.new_list([])

        def produce(clauses: Sequence[ast.comprehension], sure: bool) -> None:
            if not clauses:
                parts = [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]
                values = tuple(map(self.evaluate, parts))
                value = values if isinstance(node, ast.DictComp) else values[0]
                made.append(value if sure else Perhaps(value))
                return
            for item in self.iterate(clauses[0].iter):
                self.assign(clauses[0].target, surely(item))
                conditions = [self.evaluate(condition) for condition in clauses[0].ifs]
                answers = set(map(truth, conditions))
                if False not in answers:
                    if None in answers and traced(conditions):
                        self.escapes.append(self.here)
                    produce(clauses[1:], sure and None not in answers and not isinstance(item, Perhaps))

        outer = self.frame
        self.frame = Frame(outer.file, parent=outer, method=outer.method)
        try:
            produce(node.generators, sure=True)
        finally:
            self.frame = outer
        if isinstance(node, ast.DictComp):
            return {_key(key): value for key, value in map(surely, made)}
        return made


def _key(value: Value) -> Value:
    return value if isinstance(value, str | int | None) and known(value) else UNKNOWN


_HANDLERS: dict[type, Callable[[Expressions, Value], Value]] = {
    ast.Constant: lambda self, node: (
        node.value if known(node.value) or isinstance(node.value, str) else Term()
    ),
    ast.Name: Expressions._name,
    ast.Attribute: lambda self, node: self.attribute(self.evaluate(node.value), node.attr),
    ast.Call: Expressions._call,
    ast.List: lambda self, node: self._elements(node.elts),
    ast.Set: lambda self, node: self._elements(node.elts),
    ast.Tuple: lambda self, node: tuple(self._elements(node.elts)),
    ast.Dict: Expressions._dict,
    ast.Subscript: Expressions._subscript,
    ast.JoinedStr: lambda self, node: concatenate([self.evaluate(part) for part in node.values]),
    ast.FormattedValue: Expressions._formatted,
    ast.BinOp: lambda self, node: self.operate(node.op, self.evaluate(node.left), self.evaluate(node.right)),
    ast.BoolOp: Expressions._boolean,
    ast.UnaryOp: Expressions._unary,
    ast.Compare: Expressions._compare,
    ast.IfExp: Expressions._conditional,
    ast.NamedExpr: Expressions._named,
    ast.Lambda: Expressions.function,
    ast.Await: lambda self, node: self.evaluate(node.value),
    ast.Yield: Expressions._yield,
    ast.YieldFrom: Expressions._yield,
    ast.ListComp: Expressions._comprehension,
    ast.SetComp: Expressions._comprehension,
    ast.GeneratorExp: Expressions._comprehension,
    ast.DictComp: Expressions._comprehension,
}
