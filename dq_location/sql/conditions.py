"""What a query's inputs must hold for a row to pass its filters, match its joins and take its branches.

This only chooses stand-in values, so it may guess: what the rows then do is found by running the SQL.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import timedelta
from decimal import Decimal
from itertools import chain, filterfalse
from typing import NamedTuple

from msgspec import Struct
from sqlglot import exp

from dq_location.model.table import Cell
from dq_location.sql import signatures
from dq_location.sql.clock import NOW
from dq_location.sql.families import Family, family_of
from dq_location.sql.origins import Origin, Origins, Slot
from dq_location.sql.paths import ELEMENT, JSON_ELEMENT, json_steps
from dq_location.sql.predicates import IS_FALSE, IS_NULL, IS_TRUE, NOT_NULL, Operator, Predicate, ordered
from dq_location.sql.stored_times import stored_time
from dq_location.sql.terms import conjuncts, picked_from_group
from dq_location.sql.text_formats import expected_formats

MAX_FORMS = 12
_READS_ROWS = (exp.Column, exp.Query, exp.Star, exp.AggFunc, exp.Window)
_MAX_GIVEN = 24
_MAX_PIECES = 5
_MAX_DAYS = 50_000
_DAYS_IN = {
    **{unit: 1 / Decimal(count) for unit, count in (("SECOND", 86400), ("MINUTE", 1440), ("HOUR", 24))},
    **{unit: Decimal(days) for unit, days in (("DAY", 1), ("WEEK", 7), ("MONTH", 31), ("YEAR", 366))},
}
_ABOUT_TIME = re.compile("time|date|iso8601", re.IGNORECASE)

_OPERATORS: Mapping[type, Operator] = {
    **dict.fromkeys((exp.EQ, exp.NullSafeEQ), Operator.IN),
    **dict.fromkeys((exp.NEQ, exp.NullSafeNEQ), Operator.NOT_IN),
    exp.GT: Operator.ABOVE,
    exp.GTE: Operator.AT_LEAST,
    exp.LT: Operator.BELOW,
    exp.LTE: Operator.AT_MOST,
}
_MIRRORED = {
    Operator.ABOVE: Operator.BELOW,
    Operator.BELOW: Operator.ABOVE,
    Operator.AT_LEAST: Operator.AT_MOST,
    Operator.AT_MOST: Operator.AT_LEAST,
}
_PATTERNS: Mapping[type, str] = {
    exp.Like: "{}",
    exp.ILike: "{}",
    exp.StartsWith: "{}%",
    exp.EndsWith: "%{}",
    exp.Contains: "%{}%",
}


class Requirement(NamedTuple):
    slot: Slot
    predicate: Predicate


Requirements = tuple[Requirement, ...]


class Form(NamedTuple):
    """One way in which an expression gets its value: from a column, as a constant, or else unknown."""

    slot: Slot | None = None
    constant: tuple[Cell] | None = None
    given: Requirements = ()
    # The column's value is this many times the expression's.
    scale: Decimal = Decimal(1)
    # The value is these columns and constants, one after another.
    pieces: tuple[Slot | str, ...] = ()
    # The value is the time since this column's, in units of so many days.
    since: tuple[Slot, Decimal] | None = None

    def asks(self, predicate: Predicate) -> Requirements | None:
        """What makes the value meet the predicate; None if it cannot."""
        if self.constant:
            return self.given if predicate.holds(self.constant[0]) else None
        if self.pieces and predicate.operator is Operator.IN and (text := predicate.values[0]):
            pattern = "".join("(.+?)" if isinstance(it, Slot) else re.escape(it) for it in self.pieces)
            slots = (piece for piece in self.pieces if isinstance(piece, Slot))
            found = re.fullmatch(pattern, text)
            parts = zip(slots, found.groups() if found else (), strict=False)
            return (*self.given, *(Requirement(slot, Predicate(Operator.IN, (it,))) for slot, it in parts))
        if self.since and (start := _started(predicate, self.since[1])):
            return (*self.given, Requirement(self.since[0], start))
        if self.slot and self.scale != 1:
            numbers = (value and ordered(value) for value in predicate.values)
            scaled = tuple(f"{(n * self.scale).normalize():f}" for n in numbers if isinstance(n, Decimal))
            predicate = Predicate(predicate.operator, scaled or predicate.values)
        return (*self.given, Requirement(self.slot, predicate)) if self.slot else self.given


class Conditions(Struct, frozen=True):
    # For each SELECT, the outermost first: what lets a row through it.
    filters: tuple[Requirements, ...]
    # What has a row dropped by one term of a filter, and what sends it down one branch of a CASE.
    rejections: tuple[Requirements, ...]
    branches: tuple[Requirements, ...]
    equal: tuple[tuple[Slot, Slot], ...]
    # What a column's values are converted to, whatever its own type; and the parts of nested values.
    contents: Mapping[Slot, Family | None]
    # The columns whose letter case it evens out.
    folded: frozenset[Slot]
    # The form that its functions expect of text.
    formats: Requirements
    # How the times that it decodes are kept, in columns or in their parts.
    encodings: Mapping[Slot, str]
    # The columns by which a subquery picks its only row.
    lookups: tuple[tuple[Slot, ...], ...]
    outputs: Mapping[str, tuple[Form, ...]]


def conditions_of(
    tree: exp.Expr, origins: Origins, names: Iterable[str], evaluate: Callable[[exp.Expr], Cell]
) -> Conditions:
    """`names` are columns of the result. `evaluate` gives the value of SQL that reads no column."""
    reader = _Reader(origins, evaluate)
    filters, rejections, branches, lookups = [], [], [], []
    for node in tree.walk():
        if isinstance(node, exp.Select):
            filters.append(reader.passing(node))
            rejections += [
                reader.when(term, False) for term in _filter_terms(node) if reader.has_constant(term)
            ]
            reader.read_using(node)
            lookups += [reader.matched(node)] if _is_lookup(node) else []
        elif isinstance(node, exp.Case) or (isinstance(node, exp.If) and node.arg_key != "ifs"):
            branches += [given for _, given in reader.branches(node)]
        elif isinstance(node, exp.Func | exp.Predicate | exp.Column | exp.Dot | exp.Bracket):
            reader.read(node)
    return Conditions(
        outputs={name: tuple(reader.forms_of(origins.of_result(name))) for name in names},
        filters=_distinct(filters),
        rejections=_distinct(rejections),
        branches=_distinct(branches),
        equal=tuple(reader.equal),
        contents=reader.contents,
        folded=frozenset(reader.folded),
        formats=tuple(reader.formats),
        encodings=reader.encodings,
        lookups=tuple(filter(None, lookups)),
    )


def first_way(forms: Iterable[Form], predicate: Predicate) -> Requirements | None:
    """What has the value meet the predicate, in the first form that is sure to; else in one that may."""
    unsure = None
    for form in forms:
        if (way := form.asks(predicate)) is not None and (form.slot or form.constant or form.since):
            return way
        unsure = way if unsure is None else unsure
    return unsure


def _distinct(found: list[Requirements]) -> tuple[Requirements, ...]:
    return tuple(dict.fromkeys(filter(None, found)))


def _is_lookup(select: exp.Select) -> bool:
    """A subquery that stands for a value, and raises an error if it finds two rows."""
    holder = select.parent.parent if isinstance(select.parent, exp.Subquery) else None
    is_value = isinstance(holder, exp.Alias | exp.Func | exp.Binary) and not isinstance(holder, exp.Exists)
    return is_value and not select.args.get("limit") and not select.find(exp.AggFunc, exp.Unnest, exp.Lateral)


def _filter_terms(select: exp.Select) -> Iterator[exp.Expr]:
    """Without those of a NOT EXISTS or an anti-join, whose rows would only keep others out."""
    holder = select.parent.parent if isinstance(select.parent, exp.Subquery) else select.parent
    if isinstance(holder, exp.Exists | exp.In) and isinstance(holder.parent, exp.Not):
        return
    having = select.args.get("having")
    joins = [join.args.get("on") for join in select.args.get("joins") or () if join.kind != "ANTI"]
    for clause in (select.args.get("where"), *joins, having and having.this, select.args.get("qualify")):
        yield from conjuncts(clause)


class _Reader:
    def __init__(self, origins: Origins, evaluate: Callable[[exp.Expr], Cell]) -> None:
        self._varying: dict[int, exp.Expr] = {}
        self._origins, self._evaluate = origins, evaluate
        self.equal: dict[tuple[Slot, Slot], None] = {}
        self.contents: dict[Slot, Family | None] = {}
        self.folded: set[Slot] = set()
        self.formats: dict[Requirement, None] = {}
        self.encodings: dict[Slot, str] = {}
        self._forms: dict[int, list[Form]] = {}
        self._passing: dict[int, Requirements] = {}

    def read(self, node: exp.Expr) -> None:
        if isinstance(node, exp.EQ | exp.NullSafeEQ):
            self._link(self.forms(node.this), self.forms(node.expression))
        elif isinstance(node, exp.In) and (query := node.args.get("query")):
            self._link(self.forms(node.this), self.forms(query))
        elif isinstance(node, exp.Lower | exp.Upper):
            self.folded.update(form.slot for form in self.forms(node) if form.slot)
        elif isinstance(node, exp.Cast):
            self._note(self.forms(node.this), family_of(node.to.sql()))
        elif isinstance(node, exp.Anonymous) and _ABOUT_TIME.search(node.name):
            self._note(self.forms(node), Family.TIMESTAMP)
        elif isinstance(node, (exp.Dot, exp.Bracket, exp.Unnest, exp.Explode, *signatures.JSON_READS)) or (
            isinstance(node, exp.Column) and self._origins.with_path(node)[1]
        ):
            self._note(self.forms(node), None)
        arguments, family = signatures.TAKES.get(type(node), ((), None))
        for argument in arguments if family is Family.TIMESTAMP else ():
            if operand := node.args.get(argument):
                self._note(self.forms(operand), family)
        if isinstance(node, exp.Func):
            self._read_text(node)

    def _read_text(self, call: exp.Expr) -> None:
        for text, form in expected_formats(call):
            self.formats |= {Requirement(it.slot, form): None for it in self.forms(text) if it.slot}
        if not isinstance(call, exp.Cast) and (stored := stored_time(call)):
            for slot in (it.slot for it in self.forms(stored[0]) if it.slot):
                self.encodings.setdefault(slot, stored[1])

    def read_using(self, select: exp.Select) -> None:
        for left, right in self._origins.using(select):
            self._link(self.forms_of(left), self.forms_of(right))

    def matched(self, select: exp.Select) -> tuple[Slot, ...]:
        """The columns of a query's one table that its filter equates with something."""
        forms = self.forms(select)
        terms = (it for it in conjuncts(select.args.get("where")) if isinstance(it, exp.EQ))
        slots = (form.slot for term in terms for side in (term.left, term.right) for form in self.forms(side))
        own = {form.slot.relation for form in forms[:1] if form.slot}
        return tuple(dict.fromkeys(it for it in slots if it and it.relation in own))

    def _link(self, left: list[Form], right: list[Form]) -> None:
        ours, theirs = ([form.slot for form in forms if form.slot] for forms in (left, right))
        if ours and theirs:
            self.equal |= {(ours[0], other): None for other in (*ours, *theirs) if other != ours[0]}

    def _note(self, forms: list[Form], family: Family | None) -> None:
        for slot in (form.slot for form in forms if form.slot):
            self.contents[slot] = self.contents.get(slot) or (None if family is Family.TEXT else family)

    def when(self, condition: exp.Expr, wanted: bool) -> Requirements:
        """What makes a condition true, or false."""
        condition = condition.unnest()
        if isinstance(condition, exp.Not):
            return self.when(condition.this, not wanted)
        if isinstance(condition, exp.And | exp.Or):
            ways = (self.when(term, wanted) for term in conjuncts(condition, type(condition)))
            every = isinstance(condition, exp.And) == wanted
            return tuple(chain.from_iterable(ways))[:_MAX_GIVEN] if every else next(filter(None, ways), ())
        if isinstance(condition, exp.Between):
            low = self._comparison(condition.this, Operator.AT_LEAST, [condition.args["low"]], wanted)
            high = self._comparison(condition.this, Operator.AT_MOST, [condition.args["high"]], wanted)
            return low + high if wanted else high
        if isinstance(condition, exp.Escape):
            return self.when(condition.this, wanted)
        if isinstance(condition, exp.Exists | exp.In) and (inner := condition.find(exp.Select)):
            return () if wanted else self._unmatched(inner)
        wanted ^= bool(condition.args.get("negate"))
        if operator := _OPERATORS.get(type(condition)):
            return self._comparison(condition.this, operator, [condition.expression], wanted)
        if isinstance(condition, exp.In) and condition.expressions:
            return self._comparison(condition.this, Operator.IN, condition.expressions, wanted)
        subject, predicate = _predicate(condition, wanted)
        return (predicate and first_way(self.forms(subject), predicate)) or ()

    def _unmatched(self, subquery: exp.Select) -> Requirements:
        """What keeps a row out of a subquery: it fails a filter, or it is not there at all."""
        terms = conjuncts(subquery.args.get("where"))
        if rejected := next(
            filter(None, (self.when(it, False) for it in terms if self.has_constant(it))), None
        ):
            return rejected
        own = {"", *(table.alias_or_name for table in subquery.find_all(exp.Table))}
        column = next(
            (it for it in subquery.find_all(exp.Column) if it.table in own and not it.is_star), None
        )
        return (column and first_way(self.forms(column), IS_NULL)) or ()

    def has_constant(self, term: exp.Expr) -> bool:
        """Unlike the term of a join, which only compares columns."""
        equates = isinstance(term, exp.EQ | exp.NullSafeEQ)
        return not equates or any(map(self._is_constant, term.iter_expressions()))

    def _is_constant(self, node: exp.Expr) -> bool:
        """It is asked of each call in a nest, so what lies between the node and a column is remembered."""
        varying = (it for it in node.walk() if isinstance(it, _READS_ROWS) or id(it) in self._varying)
        between = found = next(varying, None)
        while between is not None and between is not node.parent:
            self._varying[id(between)] = between
            between = between.parent
        return found is None

    def _comparison(
        self, subject: exp.Expr, operator: Operator, others: list[exp.Expr], wanted: bool
    ) -> Requirements:
        if len(others) == 1 and self._is_constant(subject) and not self._is_constant(others[0]):
            subject, others, operator = others[0], [subject], _MIRRORED.get(operator, operator)
        constants = [form.constant[0] for other in others for form in self.forms(other)[:1] if form.constant]
        stated = Predicate(operator, tuple(constant for constant in constants if constant is not None))
        predicate = stated if wanted else stated.opposite()
        assert predicate is not None
        if predicate.values:
            return first_way(self.forms(subject), predicate) or ()
        # Stand-in columns hold the same values, which is enough unless the comparison is strict.
        if predicate.operator not in (Operator.ABOVE, Operator.BELOW, Operator.NOT_IN) or len(others) > 1:
            return ()
        smaller, larger = (
            (subject, others[0]) if predicate.operator is Operator.BELOW else (others[0], subject)
        )
        sides = ((smaller, Operator.SMALL), (larger, Operator.LARGE))
        return tuple(it for side, size in sides for it in first_way(self.forms(side), Predicate(size)) or ())

    def branches(self, node: exp.Case | exp.If) -> list[tuple[exp.Expr | None, Requirements]]:
        """Each result, and what sends a row there."""
        whens = node.args["ifs"][: MAX_FORMS - 1] if isinstance(node, exp.Case) else [node]
        subject = node.this if isinstance(node, exp.Case) else None
        found: list[tuple[exp.Expr | None, Requirements]] = []
        passed: Requirements = ()
        for when in whens:
            taken, missed = (
                self._comparison(subject, Operator.IN, [when.this], wanted)
                if subject
                else self.when(when.this, wanted)
                for wanted in (True, False)
            )
            found.append((when.args["true"], taken + passed))
            passed = (passed + missed)[:_MAX_GIVEN]
        return [*found, (node.args.get("default") or node.args.get("false"), passed)]

    def forms_of(self, origins: Iterable[Origin]) -> list[Form]:
        found = ([Form(it)] if isinstance(it, Slot) else self._projected(it) for it in origins)
        return list(dict.fromkeys(chain.from_iterable(found)))[: MAX_FORMS * 4]

    def _projected(self, node: exp.Expr) -> list[Form]:
        """A constant that labels one side of a UNION is there only for the rows that this side keeps."""
        select = node.parent_select if isinstance(node, exp.Literal | exp.Boolean) else None
        return _chosen([(self.forms(node), self.passing(select))]) if select else self.forms(node)

    def passing(self, select: exp.Select) -> Requirements:
        if id(select) not in self._passing:
            self._passing[id(select)] = ()
            ways = [self.when(term, True) for term in _filter_terms(select)]
            self._passing[id(select)] = tuple(chain.from_iterable(ways))
        return self._passing[id(select)]

    def forms(self, node: exp.Expr | None) -> list[Form]:
        if node is None:
            return [Form(constant=(None,))]
        if id(node) not in self._forms:
            # A recursive CTE reaches itself.
            self._forms[id(node)] = []
            self._forms[id(node)] = self._read_forms(node) or [Form()]
        return self._forms[id(node)]

    def _read_forms(self, node: exp.Expr) -> list[Form]:
        if isinstance(node, exp.Column):
            origins, path = self._origins.with_path(node) if not node.is_star else ([], [])
            return _inside(self.forms_of(origins), path)
        if isinstance(node, exp.Literal | exp.Boolean | exp.Null):
            return [Form(constant=(_written(node),))]
        if isinstance(node, exp.Case | exp.If):
            return _chosen((self.forms(result), given) for result, given in self.branches(node))
        if isinstance(node, exp.Coalesce):
            return self._first_present([node.this, *node.expressions])
        if isinstance(node, exp.Predicate | exp.Connector | exp.Not):
            return [Form(None, (str(it).lower(),), self.when(node, it)) for it in (True, False)]
        if isinstance(node, exp.Query):
            return self.forms(node.selects[0]) if node.selects else []
        if isinstance(node, signatures.TIME_SPANS) and (
            days := _DAYS_IN.get(node.text("unit").upper() or "DAY")
        ):
            return [
                Form(given=it.given, since=(it.slot, days)) for it in self.forms(node.expression) if it.slot
            ]
        if picked := picked_from_group(node):
            return self.forms(picked)
        if nested := _nested_read(node):
            return _inside(self.forms(nested[0]), nested[1])
        if isinstance(node, signatures.KEEPS_VALUE) and isinstance(node.this, exp.Expr):
            inner = self.forms(node.this)
            if not isinstance(node, exp.Func) or not self._is_constant(node):
                return inner
        if (
            isinstance(node, exp.Anonymous)
            and len(read := [*filterfalse(self._is_constant, node.expressions)]) == 1
        ):
            return self.forms(read[0])
        if isinstance(node, exp.Concat | exp.DPipe) and not self._is_constant(node):
            return self._joined(node.expressions or list(conjuncts(node, exp.DPipe)))
        if (
            isinstance(node, exp.Div | exp.Mul)
            and node.right.is_number
            and (by := Decimal(node.right.to_py()))
        ):
            by = by if isinstance(node, exp.Div) else 1 / by
            return [it._replace(scale=it.scale * by) for it in self.forms(node.left) if it.slot]
        return (
            [Form(constant=(value,))] if self._is_constant(node) and (value := self._evaluate(node)) else []
        )

    def _joined(self, parts: list[exp.Expr]) -> list[Form]:
        firsts = [next(iter(self.forms(part)), Form()) for part in parts[: _MAX_PIECES + 1]]
        pieces = [form.slot or (form.constant and form.constant[0]) for form in firsts]
        known = tuple(piece for piece in pieces if piece)
        return [Form(pieces=known)] if len(known) == len(parts) <= _MAX_PIECES else []

    def _first_present(self, options: list[exp.Expr]) -> list[Form]:
        found: list[tuple[list[Form], Requirements]] = []
        missing: Requirements = ()
        for forms in map(self.forms, options):
            found.append(([form for form in forms if form.constant != (None,)], missing))
            missing = (missing + (first_way(forms, IS_NULL) or ()))[:_MAX_GIVEN]
        return _chosen(found)


def _started(span: Predicate, days: Decimal) -> Predicate | None:
    """When a span must start to be long enough, given that stand-in times are near the clock."""
    units = ordered(span.values[0] or "") if span.operator in (Operator.ABOVE, Operator.AT_LEAST) else None
    if (
        not isinstance(units, Decimal)
        or not 0 < (length := (units + (span.operator is Operator.ABOVE)) * days) < _MAX_DAYS
    ):
        return None
    return Predicate(Operator.AT_MOST, (str(NOW.date() - timedelta(days=int(length))),))


def _chosen(choices: Iterable[tuple[list[Form], Requirements]]) -> list[Form]:
    forms = [it._replace(given=(given + it.given)[:_MAX_GIVEN]) for own, given in choices for it in own]
    return forms[: MAX_FORMS * 2]


def _inside(forms: list[Form], path: Sequence[str]) -> list[Form]:
    if not path:
        return forms
    nested = ((form.slot, form.given) for form in forms if form.slot)
    return [Form(Slot(slot.relation, ".".join([slot.column, *path])), None, given) for slot, given in nested]


def _nested_read(node: exp.Expr) -> tuple[exp.Expr, Sequence[str]] | None:
    """If the node takes a part of a nested value: that value, and the way to the part."""
    if isinstance(node, signatures.JSON_READS) and node.expression:
        return node.this, json_steps(node.expression)
    if isinstance(node, exp.Bracket) and len(node.expressions) == 1:
        return node.this, json_steps(node.expressions[0]) if node.expressions[0].is_string else [ELEMENT]
    if isinstance(node, exp.Dot) and isinstance(node.expression, exp.Identifier):
        return node.this, [node.expression.name]
    if isinstance(node, exp.Unnest) and node.expressions:
        return node.expressions[0], [JSON_ELEMENT if _is_json(node.expressions[0]) else ELEMENT]
    if isinstance(node, exp.Explode):
        flattened = node.this.expression if isinstance(node.this, exp.Kwarg) else node.this
        return flattened, [JSON_ELEMENT if flattened is not node.this or _is_json(flattened) else ELEMENT]
    if isinstance(node, exp.JSONExtractArray | exp.JSONValueArray):
        return node.this, json_steps(node.expression) if node.expression else []
    return None


def _is_json(node: exp.Expr) -> bool:
    return bool(node.find(exp.ParseJSON, exp.JSONExtractArray, exp.JSONValueArray, *signatures.JSON_READS))


def _predicate(condition: exp.Expr, wanted: bool) -> tuple[exp.Expr, Predicate | None]:
    """A condition that compares nothing, as its subject and what that must meet."""
    other = condition.args.get("expression")
    stated = None
    if isinstance(other, exp.Any):
        other = other.find(exp.Literal, bfs=False)
    if isinstance(condition, exp.Is) and isinstance(other, exp.Null):
        return condition.this, IS_NULL if wanted else NOT_NULL
    if isinstance(condition, exp.Is) and isinstance(other, exp.Boolean):
        return condition.this, IS_TRUE if wanted == other.this else IS_FALSE
    if isinstance(other, exp.Literal | exp.RawString) and type(condition) in _PATTERNS:
        pattern = _PATTERNS[type(condition)].format(other.name.replace("\\", ""))
        stated = Predicate(Operator.LIKE, (pattern,))
    elif isinstance(other, exp.Literal | exp.RawString) and isinstance(condition, signatures.REGEX_MATCHES):
        stated = Predicate(Operator.MATCHES, (other.name,))
    elif not isinstance(condition, exp.Predicate):
        return condition, IS_TRUE if wanted else IS_FALSE
    return condition.this, stated if wanted or not stated else stated.opposite()


def _written(node: exp.Expr) -> Cell:
    if isinstance(node, exp.Boolean):
        return str(node.this).lower()
    return None if isinstance(node, exp.Null) else node.name
