"""What a Python expression stands for when the program is read and not run.

None, booleans, numbers, strings, tuples, lists and dictionaries stand for themselves. A string may hold
`UNKNOWN` for a part that is only known at run time, and a path is a string.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import Any

from msgspec import Struct

from dq_location.model.job import UNKNOWN
from dq_location.model.span import Span

Value = Any

# The attribute in which a library's own kind of sequence keeps its items.
ITEMS = "__iter__"
MAX_ALTERNATIVES = 4
MAX_FUNCTIONS = 40
MAX_LENGTH = 100_000
MAX_LEAVES = 2_000
_MAX_NESTING = 4
_MAX_DOTTED = 300


@dataclass(eq=False, slots=True, repr=False)
class Term:
    """Something from outside the repository, known only by how it was reached: `gx.get_context().suites`.

    Without a name it is simply unknown.
    """

    name: str = ""
    owner: Term | None = None
    # None unless it is the result of a call.
    arguments: list[Value] | None = None
    keywords: dict[str, Value] = field(default_factory=dict)
    span: Span = Span("")
    # The line of each keyword.
    lines: dict[str, Span] = field(default_factory=dict)
    # The methods that were called on it, and the attributes that it was given.
    calls: list[Term] = field(default_factory=list)
    attributes: dict[str, Value] = field(default_factory=dict)
    # The `with` blocks and decorated functions inside which it was made, outermost first.
    within: tuple[Term, ...] = ()
    # What it decorates.
    wrapped: Value = None
    # The repository's class of which it is an instance.
    kind: Class | None = None
    # The arm of an undecided condition in which it was called.
    arm: object = None
    # The exception that a lazy stream raises once it is read.
    deferred: Value = None
    # Its name after those of its owners, and the first of them.
    dotted: str = field(init=False)
    package: str = field(init=False)

    def __post_init__(self) -> None:
        owner = self.owner
        # A chain that a loop keeps extending would otherwise take memory by the square of its length.
        self.dotted = f"{owner.dotted[-_MAX_DOTTED:]}.{self.name}" if owner else self.name
        self.package = owner.package if owner else self.name

    def lineage(self) -> Iterator[Term]:
        term: Term | None = self
        while term:
            yield term
            term = term.owner

    def given(self, *names: str, at: int | None = None, default: Value = None) -> Value:
        """An argument of the call, by any of its names or by its position."""
        for name in names:
            if name in self.keywords:
                return self.keywords[name]
        arguments = self.arguments or ()
        return arguments[at] if at is not None and at < len(arguments) else default

    def line_of(self, keyword: str) -> Span:
        return self.lines.get(keyword, self.span)

    def called(self, *names: str) -> list[Term]:
        return [call for call in self.calls if call.name in names]


class Default(str):
    """The declared default of a setting that the environment may change: good as text, not as a condition."""


class Items(list[Value]):
    """A list that knows under how many undecided conditions it was made."""

    guesses = 0


class Entries(dict[Value, Value]):
    """A dictionary that knows the same, and the line of each key."""

    guesses = 0
    lines: Mapping[Value, Span] = {}


class Perhaps(Struct, frozen=True, eq=False):
    """An item that is in its list on some runs only."""

    value: Value


class Either(Struct, frozen=True, eq=False):
    options: tuple[Value, ...]


class Level(IntEnum):
    """What a test command found, numbered as Soda 3 numbers its exit codes."""

    PASS = 0
    WARN = 1
    FAIL = 2


class Result(Struct, frozen=True):
    """What a test command returned, or any part of that."""

    level: Level
    # Whether this is the command whose failure is being traced.
    traced: bool
    # A whole result object is truthy whatever it says.
    whole: bool = True
    exit_code: int = 1


@dataclass(eq=False, slots=True, repr=False)
class Frame:
    """The variables of a module, a class body or one call."""

    file: str
    variables: dict[str, Value] = field(default_factory=dict)
    parent: Frame | None = None
    # Names declared `global` or `nonlocal`.
    shared: set[str] = field(default_factory=set)
    yielded: list[Value] = field(default_factory=list)
    # The class whose method this is, and its instance.
    method: tuple[Class, Value] | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Function:
    node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
    closure: Frame
    defaults: dict[str, Value]
    # Bound by `self` or by `functools.partial`.
    arguments: tuple[Value, ...] = ()
    keywords: dict[str, Value] = field(default_factory=dict)
    owner: Class | None = None

    @property
    def name(self) -> str:
        return "lambda" if isinstance(self.node, ast.Lambda) else self.node.name

    @property
    def span(self) -> Span:
        return Span(self.closure.file, self.node.lineno)

    @property
    def is_async(self) -> bool:
        return isinstance(self.node, ast.AsyncFunctionDef)

    @cached_property
    def is_generator(self) -> bool:
        pending = list(ast.iter_child_nodes(self.node))
        for node in pending:
            if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
                pending += ast.iter_child_nodes(node)
        return any(isinstance(node, ast.Yield | ast.YieldFrom) for node in pending)

    @property
    def parameters(self) -> list[ast.arg]:
        return [*self.node.args.posonlyargs, *self.node.args.args, *self.node.args.kwonlyargs]


@dataclass(eq=False, slots=True, repr=False)
class Class:
    name: str
    bases: list[Value]
    members: dict[str, Value]
    # Annotated names, which a dataclass takes in this order.
    fields: list[str]

    def ancestry(self) -> list[Value]:
        found: list[Value] = [self]
        for ancestor in found:
            if isinstance(ancestor, Class):
                found += [base for base in ancestor.bases if not any(base is seen for seen in found)]
        return found

    def member(self, name: str) -> Value:
        classes = (kind for kind in self.ancestry() if isinstance(kind, Class))
        return next((kind.members[name] for kind in classes if name in kind.members), None)

    def library_base(self) -> Term:
        """To a library, an instance looks like one of the library's class that it extends."""
        return next((base for base in self.ancestry() if isinstance(base, Term)), Term(self.name))


class Module(Struct, frozen=True):
    """A file or a folder of the repository, without `.py`."""

    path: str


class Imported(Struct, frozen=True):
    """A name from a module that is only read once the name is used."""

    module: Module
    name: str


class Method(Struct, frozen=True, eq=False):
    """A method of a string, list, dictionary or result."""

    receiver: Value
    name: str


def options(value: Value) -> tuple[Value, ...]:
    return value.options if isinstance(value, Either) else (value,)


def either(values: Iterable[Value]) -> Value:
    distinct: list[Value] = []
    values = iter(values)
    for value in values:
        for option in options(value):
            if not distinct or not any(_same(option, seen) for seen in distinct):
                distinct.append(option)
        # A table of subcommands is worth following into each of them.
        if len(distinct) > (MAX_FUNCTIONS if isinstance(value, Function) else MAX_ALTERNATIVES):
            return derived([distinct, list(values)])
    if not distinct:
        return Term()
    return Either(tuple(distinct)) if len(distinct) > 1 else distinct[0]


def _same(one: Value, other: Value) -> bool:
    if isinstance(one, Term) and isinstance(other, Term) and not one.name and not other.name:
        return one.kind is other.kind
    plain = isinstance(one, str | int | float | Result | Module)
    return one is other or (plain and type(one) is type(other) and one == other)


def each(value: Value, work: Callable[[Value], Value]) -> Value:
    return either(map(work, value.options)) if isinstance(value, Either) else work(value)


def leaves(value: Value) -> Iterator[Value]:
    """Everything inside nested collections and alternatives, as far as the limit."""
    pending = [value]
    for _ in range(MAX_LEAVES):
        if not pending:
            return
        value = pending.pop()
        if isinstance(value, (list, tuple)):
            pending += value[MAX_LEAVES::-1]
        elif isinstance(value, dict):
            pending += reversed(value.values())
        elif type(value) is Either:
            pending += value.options[::-1]
        elif type(value) is Perhaps:
            pending.append(value.value)
        else:
            yield value


def traced(value: Value) -> Result | None:
    for leaf in leaves(value):
        if isinstance(leaf, Result) and leaf.traced:
            return leaf
    return None


def derived(sources: Value) -> Value:
    """An unknown value, which stays part of the traced result if it was made from it."""
    result = traced(sources)
    return Result(result.level, traced=True, whole=False) if result else Term()


def known(value: Value, depth: int = 0) -> bool:
    """Whether the value is plain data through and through."""
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list | tuple):
        return depth < _MAX_NESTING and all(known(item, depth + 1) for item in value)
    return UNKNOWN not in value if isinstance(value, str) else isinstance(value, int | float | None)


def fingerprint(value: Value) -> str:
    """As much of a value as can tell a reading in which a test fails from one in which it passes."""
    return repr([leaf for leaf in leaves(value) if known(leaf) or traced(leaf)])


def truth(value: Value) -> bool | None:
    """None where only a run could tell."""
    match value:
        case Either():
            answers = {truth(option) for option in value.options}
            return answers.pop() if len(answers) == 1 else None
        case Default():
            return None
        case str():
            return None if value and not value.strip(UNKNOWN) else bool(value)
        case list() | tuple():
            return None if value and all(isinstance(item, Perhaps) for item in value) else bool(value)
        case dict():
            return None if list(value) == [UNKNOWN] else bool(value)
        case Result():
            return value.whole or None
        case Term():
            kind = value.kind
            return True if kind and not kind.member("__bool__") and not kind.member("__len__") else None
    return bool(value)


def items(value: Value) -> list[Value]:
    """What iterating over the value gives."""
    match value:
        case list() | tuple():
            return list(value)
        case dict():
            return [Perhaps(Term()) if key == UNKNOWN else key for key in value]
        case Result():
            return [Result(value.level, value.traced, whole=False)]
        case Either():
            return [Perhaps(surely(item)) for option in value.options for item in items(option)]
        case Term():
            return value.attributes.get(ITEMS) or [Perhaps(Term("item", value))]
    return [Perhaps(Term())]


def entries_of(value: Value) -> dict[Value, Value]:
    """What `**value` gives. An unknown key stands for any number of unknown entries."""
    merged: dict[Value, Value] = {}
    for option in options(value):
        for key, item in (option if isinstance(option, dict) else {UNKNOWN: derived(option)}).items():
            merged[key] = either((merged[key], item)) if key in merged else item
    return merged


def lines_of(value: Value) -> Mapping[Value, Span]:
    return value.lines if isinstance(value, Entries) else {}


def surely(item: Value) -> Value:
    return item.value if isinstance(item, Perhaps) else item


def text(value: Value) -> str:
    """
    >>> text("a"), text(2), text(Term()) == UNKNOWN
    ('a', '2', True)
    """
    return str(value) if isinstance(value, str | int | float | None) else UNKNOWN


def texts(value: Value) -> list[str]:
    """Each way in which the value may be spelled."""
    return [text(option) for option in options(value)]


def last_name(value: Value) -> str:
    """A choice in lower case, whether it is written `"all_done"` or `TriggerRule.ALL_DONE`."""
    return (value.name or UNKNOWN if isinstance(value, Term) else text(value)).lower()
