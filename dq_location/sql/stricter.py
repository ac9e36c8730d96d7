"""Rewrites a test's DuckDB SQL to what it evidently means, so that an experiment can tell the two apart.

`a <> b` means that they differ, and is not true where one is missing. Data that the stricter SQL objects to
and the test's own passes is a violation that got through. Each rewrite is only a lead.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache

from msgspec import Struct
from sqlglot import exp

from dq_location.sql.clock import rendered_from_clock
from dq_location.sql.origins import Origins, Slot
from dq_location.sql.parse import Untranslatable, parse
from dq_location.sql.terms import bare, conjuncts, unwrapped

_ORDERINGS = (exp.LT, exp.LTE, exp.GT, exp.GTE)
_Kind = type[exp.Expr]
_OPPOSITE: dict[_Kind, _Kind] = {
    exp.LT: exp.GTE,
    exp.LTE: exp.GT,
    exp.GT: exp.LTE,
    exp.GTE: exp.LT,
    exp.EQ: exp.NEQ,
}
_MIRRORED: dict[_Kind, _Kind] = {exp.LT: exp.GT, exp.LTE: exp.GTE, exp.GT: exp.LT, exp.GTE: exp.LTE}
# A division that must fail on zero, or drop its fraction, is written `//`.
_QUOTIENTS = (exp.Div, exp.IntDiv)
_PAST_ANY_TOLERANCE = 10**15


class Rewrite(Struct, frozen=True):
    sql: str
    # The columns in which a NULL or a zero may tell it from the original.
    columns: tuple[Slot, ...] = ()


class Stricter(Struct, frozen=True):
    """None where the SQL has nothing of the kind."""

    # A value differs from NULL, and what must be true is not NULL.
    null_safe: Rewrite | None = None
    # A key that is made of parts is still a key where one of them is NULL.
    whole_keys: Rewrite | None = None
    # Two sides that must agree also differ where one lacks the row.
    both_sides: Rewrite | None = None
    # A relative difference is too large where it is relative to zero.
    zero_safe: Rewrite | None = None
    # Two tables that must be equal also hold each row equally often.
    with_repeats: Rewrite | None = None
    # A rule that is tried on the first rows of a table holds for the rest.
    every_row: Rewrite | None = None
    # The most rows that such a LIMIT keeps.
    sample_size: int = 0
    # It objects to a count or a total for being too small, so it means to object to no rows at all.
    has_floor: bool = False
    # It aggregates rows before it compares them.
    compares_totals: bool = False
    # It sets the newest time against the clock.
    watches_age: bool = False
    # It takes the greatest value of a whole table, which is NULL when there is no row.
    takes_newest: bool = False
    # It divides one count of rows by another, or takes a fraction of one.
    takes_a_share: bool = False
    # Each of its conditions reads the clock, so none is a mere window on the others.
    only_asks_when: bool = False
    # It keeps the rows between two readings of the clock, which is a window and no rule.
    spans_two_times: bool = False


class _Leaf(Struct, frozen=True):
    """A comparison or the like, and the truth value at which it lets a row through its filter."""

    node: exp.Expr
    truth: bool
    # No other condition has to hold as well.
    decides: bool


@lru_cache(maxsize=2048)
def stricter(sql: str, known: frozenset[Slot]) -> Stricter:
    """`known` are the columns that the SQL reads.

    >>> stricter("select 1 from dq_relation_0 where a <> b", frozenset()).null_safe.sql
    'SELECT 1 FROM dq_relation_0 WHERE (a) IS DISTINCT FROM (b)'
    """
    with suppress(Untranslatable, RecursionError):
        tree = parse(sql, "duckdb")

        def rewritten(change: Callable[[_Test], list[exp.Expr]]) -> Rewrite | None:
            test = _Test(tree.copy(), known)
            changed = change(test)
            columns = dict.fromkeys(slot for node in changed for slot in test.slots(node))
            return Rewrite(test.finished(), tuple(columns)) if changed else None

        plain = _Test(tree, known)
        leaves = list(plain.leaves())
        timed = [leaf.node for leaf in leaves if plain.reads_clock(leaf.node)]
        spans = (it.args for it in timed if isinstance(it, exp.Between))
        return Stricter(
            null_safe=rewritten(_Test.null_safe),
            whole_keys=rewritten(_Test.whole_keys) if tree.find(exp.DPipe) else None,
            both_sides=rewritten(_Test.both_sides) if tree.find(exp.Join, exp.Subquery) else None,
            zero_safe=rewritten(_Test.zero_safe) if tree.find(exp.Nullif) else None,
            with_repeats=rewritten(_Test.with_repeats) if tree.find(exp.Except) else None,
            every_row=rewritten(_Test.every_row) if _samples(tree) else None,
            sample_size=max((int(it.expression.name) for it in _samples(tree)), default=0),
            has_floor=any(map(plain.is_floor, leaves)),
            compares_totals=plain.compares_totals(),
            watches_age=any(map(plain.is_about_newest, timed)),
            takes_newest=any(map(_is_of_a_whole_table, tree.find_all(exp.Max))),
            takes_a_share=any(map(plain.is_share, tree.find_all(exp.Mul, *_QUOTIENTS))),
            only_asks_when=len(timed) == len(leaves) and not tree.find(exp.Except),
            spans_two_times=any(
                plain.reads_clock(it["low"]) and plain.reads_clock(it["high"]) for it in spans
            ),
        )
    return Stricter()


def _samples(tree: exp.Expr) -> list[exp.Limit]:
    """With ORDER BY, a limit picks the rows that the rule is about. On the whole query, it cuts failures."""
    inner = (it for it in tree.find_all(exp.Select) if it is not tree and not it.args.get("order"))
    limits = (it.args.get("limit") for it in inner)
    return [it for it in limits if isinstance(it, exp.Limit) and it.expression.is_int]


class _Test:
    """Each rewrite returns the nodes that it is about. The tree changes last, once all names are traced."""

    def __init__(self, tree: exp.Expr, known: frozenset[Slot]) -> None:
        self._tree, self._origins = tree, Origins(tree, known)
        self._edits: dict[int, tuple[exp.Expr, Callable[[exp.Expr], exp.Expr]]] = {}

    def finished(self) -> str:
        for node, edit in sorted(self._edits.values(), key=lambda it: it[0].depth, reverse=True):
            node.replace(edit(node.copy()))
        return self._tree.sql("duckdb")

    def null_safe(self) -> list[exp.Expr]:
        for leaf in self.leaves():
            if edit := self._null_safe(leaf):
                self._edits[id(leaf.node)] = leaf.node, edit
        for distance in self._distances():
            self._edits[id(distance)] = distance, lambda it: _or(it, _PAST_ANY_TOLERANCE)
        return [node for node, _ in self._edits.values()]

    def whole_keys(self) -> list[exp.Expr]:
        if self._tree.find(exp.Group, exp.Distinct, exp.Window):
            for joined in self._tree.find_all(exp.DPipe):
                self._edits[id(joined)] = (
                    joined,
                    lambda it: exp.func("concat", it.this, it.expression, dialect="duckdb"),
                )
        return [node for node, _ in self._edits.values()]

    def both_sides(self) -> list[exp.Expr]:
        if not (compared := self._compared()):
            return []
        self.null_safe()
        for select in self._tree.find_all(exp.Select):
            # A join under one side's total only picks the rows of that side.
            totals = any(it.find(exp.AggFunc) for it in select.selects)
            if not totals or any(it.parent_select is select for it in compared):
                self._keep_unmatched(select, compared)
        return compared

    def _keep_unmatched(self, select: exp.Select, compared: list[exp.Expr]) -> None:
        keyed = (it for it in select.args.get("joins") or () if it.args.get("on") or it.args.get("using"))
        if not (joins := [join for join in keyed if not join.is_semi_or_anti_join]):
            return
        for join in joins:
            join.set("side", "FULL")
            join.set("kind", None)
        for term in conjuncts(select.args.get("where")):
            if {id(it) for it in self._parts(term)}.isdisjoint(map(id, compared)):
                self._edits[id(term)] = term, lambda it: _or(it, True)
        for column in (it for it in select.find_all(exp.Column) if it.parent is not select):
            if column.parent_select is select and self._is_count(column):
                self._edits[id(column)] = column, lambda it: _or(it, 0)

    def zero_safe(self) -> list[exp.Expr]:
        divisors = []
        for quotient in self._tree.find_all(*_QUOTIENTS):
            if isinstance(divisor := bare(quotient.expression), exp.Nullif) and self._has_difference(
                quotient.this
            ):
                self._edits[id(divisor)] = divisor, lambda it: _or(it, 1 / _PAST_ANY_TOLERANCE)
                divisors.append(divisor.this)
        return divisors

    def with_repeats(self) -> list[exp.Expr]:
        """One EXCEPT only asks whether a table holds another's values."""
        differences: list[exp.Expr] = list(self._tree.find_all(exp.Except))
        for difference in differences:
            difference.set("distinct", False)
        return differences if len(differences) > 1 else []

    def every_row(self) -> list[exp.Expr]:
        return [limit.pop() for limit in _samples(self._tree)]

    def is_floor(self, leaf: _Leaf) -> bool:
        node, kind = leaf.node, type(leaf.node)
        if isinstance(node, exp.Between) and not leaf.truth:
            total, kind, bound = node.this, exp.LT, node.args["low"]
        elif kind in _OPPOSITE:
            total, kind, bound = node.this, kind if leaf.truth else _OPPOSITE[kind], node.expression
        else:
            return False
        if bare(total).is_number:
            total, kind, bound = bound, _MIRRORED.get(kind, kind), total
        if not leaf.decides or not bare(bound).is_number:
            return False
        least = bare(bound).to_py()
        at_zero: dict[_Kind, bool] = {exp.LT: least > 0, exp.LTE: least >= 0, exp.EQ: least == 0}
        refuses_zero = at_zero.get(kind, False)
        return refuses_zero and any(isinstance(it, exp.Count | exp.Sum) for it in self._definitions(total))

    def compares_totals(self) -> bool:
        return any(isinstance(it, exp.AggFunc) for node in self._compared() for it in self._parts(node))

    def is_share(self, node: exp.Expr) -> bool:
        def counts(part: exp.Expr) -> bool:
            summed = isinstance(part, exp.Sum) and isinstance(bare(part.this), exp.Case | exp.If)
            return summed or isinstance(part, exp.Count | exp.CountIf)

        sides = bare(node.this), bare(node.expression)
        counting = sum(any(map(counts, self._parts(side))) for side in sides)
        if isinstance(node, exp.Mul):
            return counting == 1 and any(it.is_number and 0 < it.to_py() < 1 for it in sides)
        return counting == 2

    def reads_clock(self, node: exp.Expr) -> bool:
        """By now each reading is the fixed clock's time."""
        return any(it.is_string and rendered_from_clock(it.sql()) for it in self._parts(node))

    def is_about_newest(self, node: exp.Expr) -> bool:
        return isinstance(node, _ORDERINGS) and any(isinstance(it, exp.Max) for it in self._parts(node))

    def leaves(self) -> Iterator[_Leaf]:
        for node in list(self._tree.find_all(exp.Where, exp.Having, exp.Qualify, exp.If, exp.Join)):
            if condition := node.args.get("on" if isinstance(node, exp.Join) else "this"):
                yield from self._leaves(_Leaf(condition, True, not isinstance(node, exp.If | exp.Join)))

    def slots(self, node: exp.Expr) -> list[Slot]:
        columns = (it for it in self._parts(node) if isinstance(it, exp.Column))
        return [origin for it in columns for origin in self._origins.of(it) if isinstance(origin, Slot)]

    def _leaves(self, leaf: _Leaf) -> Iterator[_Leaf]:
        node, truth, decides = unwrapped(leaf.node), leaf.truth, leaf.decides
        if isinstance(node, exp.Not):
            yield from self._leaves(_Leaf(node.this, not truth, decides))
        elif isinstance(node, exp.And | exp.Or):
            terms = [it for it in conjuncts(node, type(node)) if it.find(exp.Column, exp.Star)]
            alone = decides and (len(terms) == 1 or isinstance(node, exp.Or) == truth)
            for term in terms:
                yield from self._leaves(_Leaf(term, truth, alone))
        elif isinstance(node, exp.EQ) and isinstance(node.expression, exp.Boolean):
            yield from self._leaves(_Leaf(node.this, truth == node.expression.this, decides))
        elif isinstance(node, exp.Coalesce) and node.expressions == [exp.Boolean(this=not truth)]:
            yield from self._leaves(_Leaf(node.this, truth, decides))
        elif isinstance(node, exp.Column):
            for origin in self._origins.of(node):
                yield from () if isinstance(origin, Slot) else self._leaves(_Leaf(origin, truth, decides))
        else:
            yield _Leaf(node, truth != bool(node.args.get("negate")), decides)

    def _null_safe(self, leaf: _Leaf) -> Callable[[exp.Expr], exp.Expr] | None:
        """A NULL is no malformed text and no number out of range: those are for a test of NULLs."""
        node = leaf.node
        if any(isinstance(it, exp.Length | exp.Lag | exp.Lead) for it in self._parts(node)):
            return None
        if isinstance(node, exp.NEQ if leaf.truth else exp.EQ) and not node.find(exp.Any, exp.All):
            kind = exp.NullSafeNEQ if leaf.truth else exp.NullSafeEQ
            pairs_rows = node.find_ancestor(exp.Join, exp.Select) is not node.parent_select
            same = pairs_rows and self.slots(node.this) == self.slots(node.expression)
            return (
                None
                if same
                else lambda it: kind(this=exp.paren(it.this), expression=exp.paren(it.expression))
            )
        listed = isinstance(node, exp.In) and node.expressions and not leaf.decides
        ordered = isinstance(node, _ORDERINGS) and self._compares_data(node)
        return (
            (lambda it: _or(it, bool(it.args.get("negate"))))
            if (listed or ordered) and not leaf.truth
            else None
        )

    def _compared(self) -> list[exp.Expr]:
        return [leaf.node for leaf in self.leaves() if self._is_disagreement(leaf)] + self._distances()

    def _is_disagreement(self, leaf: _Leaf) -> bool:
        node = leaf.node
        differs = isinstance(node, (exp.NEQ, exp.NullSafeNEQ) if leaf.truth else (exp.EQ, exp.NullSafeEQ))
        if differs or isinstance(node, _ORDERINGS):
            counts = all(map(self._is_count, (node.this, node.expression)))
            return counts or (differs and (self._compares_data(node) or self._has_difference(node)))
        return False

    def _distances(self) -> list[exp.Expr]:
        return [it for it in self._tree.find_all(exp.Abs) if self._has_difference(it)]

    def _has_difference(self, node: exp.Expr) -> bool:
        return any(
            isinstance(it, (exp.Sub, *_QUOTIENTS)) and self._compares_data(it) for it in self._parts(node)
        )

    def _compares_data(self, node: exp.Expr) -> bool:
        sides = node.this, node.expression
        return all(
            self.slots(side) or any(isinstance(it, exp.Count) for it in self._parts(side)) for side in sides
        )

    def _is_count(self, node: exp.Expr) -> bool:
        return any(isinstance(it, exp.Count) for it in self._definitions(node))

    def _definitions(self, node: exp.Expr) -> Iterator[exp.Expr]:
        """What it is, past its aliases and casts."""
        if not isinstance(node := bare(node), exp.Column):
            yield node
            return
        for origin in self._origins.of(node):
            yield from () if isinstance(origin, Slot) else self._definitions(origin)

    def _parts(self, node: exp.Expr) -> Iterator[exp.Expr]:
        """Its nodes, and those of the expressions that its columns stand for."""
        pending, met = [node], {id(node)}
        while pending:
            for part in pending.pop().walk():
                yield part
                for origin in self._origins.of(part) if isinstance(part, exp.Column) else ():
                    if not isinstance(origin, Slot) and id(origin) not in met:
                        met.add(id(origin))
                        pending.append(origin)


def _is_of_a_whole_table(aggregate: exp.Expr) -> bool:
    select = aggregate.find_ancestor(exp.Window, exp.Select)
    return isinstance(select, exp.Select) and not select.args.get("group")


def _or(value: exp.Expr, otherwise: float) -> exp.Expr:
    return exp.Coalesce(this=value, expressions=[exp.convert(otherwise)])
