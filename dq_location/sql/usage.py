"""What a query needs of its tables: which columns, of what type, and the values that it looks for."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeVar

from msgspec import Struct
from sqlglot import exp

from dq_location.sql import signatures
from dq_location.sql.dialects.rewrite import is_call
from dq_location.sql.families import ISO_DATE, NUMERIC, TEMPORAL, Family, family_of
from dq_location.sql.origins import Origin, Origins, Slot
from dq_location.sql.parse import Untranslatable, to_duckdb
from dq_location.sql.stored_times import stored_time
from dq_location.sql.terms import picked_from_group

T = TypeVar("T")
# A result column's type where the SQL shows it, and the columns whose type it has.
Typed = tuple[Family | None, tuple[Slot, ...]]

MAX_CONSTANTS = 40
_MAX_ORIGINS = 12
# Warehouses convert these strings to whatever they are compared with.
_ANY_TYPE = re.compile(r"-?[\d.]+|true|false", re.IGNORECASE)
_FILTERING_BY_NULL = frozenset(
    {exp.Select, exp.Star, exp.Column, exp.Identifier, exp.From, exp.Table, exp.TableAlias}
    | {exp.Where, exp.Is, exp.Null, exp.Not, exp.Paren}
)


@dataclass(slots=True)
class Use:
    """How one column is used."""

    # What the SQL demands, and what it merely suggests.
    family: Family | None = None
    likely: Family | None = None
    # What it is compared with: literal values, and DuckDB expressions that hold no column.
    values: list[str] = field(default_factory=list)
    expressions: list[str] = field(default_factory=list)
    patterns: list[str] = field(default_factory=list)
    lengths: list[int] = field(default_factory=list)
    # How a time is kept, if as text or as a number.
    time_encoding: str | None = None
    # It is counted with in plain numbers, which of all times only dates allow.
    whole_days: bool = False


class Usage(Struct, frozen=True):
    columns: Mapping[Slot, Use]
    # Columns that must have one type, and among them those that are matched for equality.
    alike: tuple[tuple[Slot, Slot], ...]
    equal: tuple[tuple[Slot, Slot], ...]
    # The wanted columns of the result that only pass a table's column on.
    passed_on: Mapping[str, Slot]
    typed: Mapping[str, Typed]


def usage_of(tree: exp.Expr, origins: Origins, wanted: Iterable[str] = ()) -> Usage:
    """`wanted` are columns that the result must have, even if only a `select *` passes them on."""
    reader = _Reader(origins)
    nodes = list(tree.walk())
    for node in nodes:
        if isinstance(node, exp.Column) and not node.is_star:
            reader.note(origin for origin in reader.origins.of(node) if isinstance(origin, Slot))
    passed_on: dict[str, Slot] = {}
    results = {name: origins.of_result(name) for name in wanted}
    for name, found in results.items():
        for origin in found:
            slots = reader.slots(origin, copies=True)
            reader.note(slots)
            if slots:
                passed_on.setdefault(name, slots[0])
    for node in reversed(nodes):
        reader.read(node)
    reader.read_scopes()
    # A struct stands in as its fields.
    structs = {Slot(s.relation, s.column.rpartition(".")[0]) for s in reader.columns if "." in s.column}
    columns = {slot: use for slot, use in reader.columns.items() if slot not in structs}
    alike, equal = (
        tuple(pair for pair in pairs if pair[0] != pair[1] and structs.isdisjoint(pair))
        for pairs in (reader.alike, reader.equal)
    )
    passed_on = {name: slot for name, slot in passed_on.items() if slot in columns}
    return Usage(columns, alike, equal, passed_on, {name: reader.typed(it) for name, it in results.items()})


def sees_only_nulls(tree: exp.Expr) -> bool:
    """Whether the rows that it returns depend on nothing but which cells are NULL."""
    tested = (column.parent for where in tree.find_all(exp.Where) for column in where.find_all(exp.Column))
    return all(type(node) in _FILTERING_BY_NULL for node in tree.walk()) and all(
        isinstance(it, exp.Is) and isinstance(it.expression, exp.Null) for it in tested
    )


class _Reader:
    def __init__(self, origins: Origins) -> None:
        self.origins = origins
        self.columns: dict[Slot, Use] = {}
        self.alike: dict[tuple[Slot, Slot], None] = {}
        self.equal: dict[tuple[Slot, Slot], None] = {}
        self._leaves: dict[int, list[Slot | exp.Expr]] = {}
        self._inside: dict[int, list[Slot]] = {}

    def note(self, slots: Iterable[Slot]) -> None:
        for slot in slots:
            self.columns.setdefault(slot, Use())

    def typed(self, origins: list[Origin]) -> Typed:
        families = (self._family(origin) for origin in origins if not isinstance(origin, Slot))
        return next(filter(None, families), None), tuple(s for origin in origins for s in self.slots(origin))

    def read(self, node: exp.Expr) -> None:
        arguments, family = signatures.TAKES.get(type(node), ((), None))
        for argument in arguments:
            value = node.args.get(argument)
            for operand in value if isinstance(value, list) else [value] if value else []:
                self._demand(operand, family)
        if isinstance(node, signatures.COMPARISONS):
            self._compare(node.this, [node.expression], equal=not isinstance(node, signatures.ORDERINGS))
        elif isinstance(node, exp.In):
            query = node.args.get("query")
            self._compare(node.this, [query] if query else node.expressions, equal=True)
        elif isinstance(node, exp.Between):
            self._compare(node.this, [node.args["low"], node.args["high"]])
        elif isinstance(node, exp.Is) and isinstance(node.expression, exp.Boolean):
            self._demand(node.this, Family.BOOLEAN)
        elif isinstance(node, exp.If):
            subject = (
                node.parent.this if isinstance(node.parent, exp.Case) and node.arg_key == "ifs" else None
            )
            self._compare(subject, [node.this]) if subject else self._demand(node.this, Family.BOOLEAN)
        elif isinstance(node, (*signatures.TEXT_MATCHES, *signatures.REGEX_MATCHES)):
            self._match(node)
        elif isinstance(node, exp.Add | exp.Sub):
            self._add(node)
        elif isinstance(node, exp.Cast):
            self._cast(node)
        if stored := stored_time(node):
            for slot in self.slots(stored[0], copies=True):
                self.columns[slot].time_encoding = stored[1]
        if isinstance(node, (exp.Case, exp.If, exp.SetOperation, *signatures.TRANSPARENT)):
            for alternatives in _alternatives(node):
                self._unify(alternatives)

    def read_scopes(self) -> None:
        for scope in self.origins.scopes:
            for left, right in self.origins.using(scope.expression):
                self.note(side for side in left + right if isinstance(side, Slot))
                self._link([slot for side in left + right for slot in self.slots(side)], equal=True)
        for scope in self.origins.scopes:
            if scope.set_operation_scopes:
                self._same_columns(list(dict.fromkeys(self.origins.starred_relations(scope))))

    def _same_columns(self, relations: list[int]) -> None:
        for name in [slot.column for slot in self.columns if slot.relation in relations]:
            slots = [Slot(index, name) for index in relations]
            self.note(slots)
            self._link(slots, equal=False)

    def _compare(self, subject: exp.Expr, others: list[exp.Expr], *, equal: bool = False) -> None:
        self._unify([subject, *others])
        for other in others:
            if equal:
                self._link(self.slots(subject, copies=True)[:1] + self.slots(other, copies=True), equal=True)
            self._look_for(subject, other)
            self._look_for(other, subject)

    def _look_for(self, subject: exp.Expr, constant: exp.Expr) -> None:
        slots = self._within(subject)
        if not slots or isinstance(constant, exp.Null) or constant.find(exp.Column, exp.Select, exp.Star):
            return
        for use in (self.columns[slot] for slot in slots):
            if constant.is_int and any(isinstance(leaf, exp.Length) for leaf in self._leaves_of(subject)):
                _remember(use.lengths, int(constant.sql(comments=False)))
            elif isinstance(constant, exp.Literal):
                _remember(use.values, constant.name)
            else:
                with suppress(Untranslatable):
                    _remember(use.expressions, to_duckdb(constant))

    def _match(self, node: exp.Expr) -> None:
        pattern = node.args.get("expression")
        if isinstance(pattern, exp.Literal | exp.RawString):
            for use in (self.columns[slot] for slot in self._within(node.this)):
                if isinstance(node, signatures.REGEX_MATCHES):
                    _remember(use.patterns, pattern.name)
                else:
                    _remember(use.values, pattern.name.replace("%", ""))

    def _add(self, node: exp.Add | exp.Sub) -> None:
        for side, other in ((node.left, node.right), (node.right, node.left)):
            if isinstance(other, exp.Interval) or (
                self._family(other) in TEMPORAL and isinstance(node, exp.Sub)
            ):
                self._demand(side, Family.TIMESTAMP)
            else:
                self._suggest(side, Family.INTEGER)
                if other.is_number:
                    self._count_days(side)

    def _count_days(self, expression: exp.Expr) -> None:
        for slot in self.slots(expression):
            self.columns[slot].whole_days = True

    def _cast(self, node: exp.Cast) -> None:
        family = family_of(node.to.sql())
        if family in TEMPORAL:
            self._suggest(node.this, Family.TIMESTAMP)
        elif family is not Family.TEXT:
            self._suggest(node.this, family)

    def _unify(self, expressions: list[exp.Expr]) -> None:
        self._link([slot for expression in expressions for slot in self.slots(expression)], equal=False)
        families = [family for family in map(self._family, expressions) if family]
        for expression in expressions if families else ():
            self._demand(expression, Family.NUMBER if Family.NUMBER in families else families[0])

    def _link(self, slots: list[Slot], *, equal: bool) -> None:
        for other in slots[1:]:
            self.alike[slots[0], other] = None
            if equal:
                self.equal[slots[0], other] = None

    def _demand(self, expression: exp.Expr, family: Family | None) -> None:
        for leaf in self._leaves_of(expression):
            if isinstance(leaf, Slot):
                use = self.columns[leaf]
                if use.family is None or (use.family, family) == (Family.INTEGER, Family.NUMBER):
                    use.family = family
            elif isinstance(leaf, exp.Add | exp.Sub) and family in TEMPORAL:
                for slot in self.slots(leaf.left):
                    self.columns[slot].likely = Family.DATE
            elif isinstance(leaf, exp.Add | exp.Sub) and family in NUMERIC:
                self._count_days(leaf.left)
                self._count_days(leaf.right)

    def _suggest(self, expression: exp.Expr, family: Family | None) -> None:
        for slot in self.slots(expression):
            self.columns[slot].likely = self.columns[slot].likely or family

    def _family(self, expression: exp.Expr) -> Family | None:
        for leaf in self._leaves_of(expression):
            if isinstance(leaf, exp.Add | exp.Sub):
                shifted = isinstance(leaf.right, exp.Interval)
                left = Family.TIMESTAMP if shifted else self._family(leaf.left)
                family = left if shifted or left in NUMERIC or leaf.right.is_number else None
            else:
                family = None if isinstance(leaf, Slot) else _evident_family(leaf)
            if family:
                return family
        return None

    def slots(self, origin: Slot | exp.Expr, *, copies: bool = False) -> list[Slot]:
        """The columns whose type an expression has; with `copies`, only those whose values it has too."""
        leaves = [origin] if isinstance(origin, Slot) else self._leaves_of(origin)
        if copies:
            casts = [leaf.this for leaf in leaves if isinstance(leaf, exp.Cast)]
            leaves = leaves + [inner for cast in casts for inner in self._leaves_of(cast)]
        return [leaf for leaf in leaves if isinstance(leaf, Slot)]

    def _leaves_of(self, expression: exp.Expr) -> list[Slot | exp.Expr]:
        """What the expression can evaluate to, through aliases, branches and type-preserving functions."""
        if id(expression) not in self._leaves:
            self._leaves[id(expression)] = []
            inner = list(self._inner(expression))
            found = [leaf for i in inner for leaf in ([i] if isinstance(i, Slot) else self._leaves_of(i))]
            self._leaves[id(expression)] = found[:_MAX_ORIGINS] if inner else [expression]
        return self._leaves[id(expression)]

    def _inner(self, expression: exp.Expr) -> Iterator[Slot | exp.Expr]:
        if isinstance(expression, exp.Column):
            yield from () if expression.is_star else self.origins.of(expression)
        elif isinstance(expression, signatures.LIKE_FIRST_ARGUMENT):
            yield expression.this
        elif isinstance(expression, exp.Query):
            yield from expression.selects[:1]
        elif isinstance(expression, (exp.Case, exp.If, *signatures.TRANSPARENT)):
            yield from next(_alternatives(expression))
        elif picked := picked_from_group(expression):
            yield picked

    def _within(self, expression: exp.Expr) -> list[Slot]:
        """Every table column that the expression is computed from."""
        if id(expression) not in self._inside:
            self._inside[id(expression)] = []
            origins = [
                o for c in expression.find_all(exp.Column) if not c.is_star for o in self.origins.of(c)
            ]
            found = [s for o in origins for s in ([o] if isinstance(o, Slot) else self._within(o))]
            self._inside[id(expression)] = list(dict.fromkeys(found))[:_MAX_ORIGINS]
        return self._inside[id(expression)]


def _alternatives(node: exp.Expr) -> Iterator[list[exp.Expr]]:
    """Groups of expressions of which any one may become the same value."""
    if isinstance(node, exp.SetOperation):
        sides = (side.selects if isinstance(side, exp.Query) else [] for side in (node.left, node.right))
        yield from map(list, zip(*sides, strict=False))
    elif isinstance(node, exp.Case):
        yield [
            value
            for value in (*(b.args["true"] for b in node.args["ifs"]), node.args.get("default"))
            if value
        ]
    elif isinstance(node, exp.If):
        yield [value for value in (node.args.get("true"), node.args.get("false")) if value]
    else:
        yield list(node.iter_expressions())


def _evident_family(expression: exp.Expr) -> Family | None:
    if isinstance(expression, exp.Cast):
        return family_of(expression.to.sql())
    if is_call(expression, "date_part", "datepart"):
        return Family.INTEGER
    if not isinstance(expression, exp.Literal):
        return signatures.GIVES.get(type(expression))
    if not expression.is_string:
        return Family.INTEGER if expression.is_int else Family.NUMBER
    if ISO_DATE.match(expression.name):
        return Family.TIMESTAMP
    return None if _ANY_TYPE.fullmatch(expression.name) else Family.TEXT


def _remember(values: list[T], value: T) -> None:
    if value not in values and len(values) < MAX_CONSTANTS:
        values.append(value)
