"""The mistakes that people make in model SQL. Each takes a node and yields what it might wrongly be."""

from collections.abc import Callable, Iterator
from typing import Any

from msgspec import Struct
from sqlglot import exp

from dq_location.sql.signatures import ORDERINGS

# None removes the node.
Replacements = Iterator[exp.Expr | None]
_Rewrite = Callable[[Any], Replacements]


class Operator(Struct, frozen=True):
    name: str
    kinds: tuple[type[exp.Expr], ...]
    rewrite: _Rewrite
    # A query, and one of its mutants.
    examples: tuple[tuple[str, str], ...]


OPERATORS: list[Operator] = []


def operator(name: str, *kinds: type[exp.Expr], examples: dict[str, str]) -> Callable[[_Rewrite], _Rewrite]:
    def register(rewrite: _Rewrite) -> _Rewrite:
        OPERATORS.append(Operator(name, kinds, rewrite, tuple(examples.items())))
        return rewrite

    return register


def _as(kind: type[exp.Expr], node: exp.Expr) -> exp.Expr:
    return kind(**{name: value for name, value in node.copy().args.items() if name in kind.arg_types})


def _with(node: exp.Expr, **arguments: Any) -> exp.Expr:
    changed = node.copy()
    for name, value in arguments.items():
        changed.set(name, value)
    return changed


def _operand(node: exp.Expr) -> exp.Expr:
    """A copy that can stand in any expression."""
    return exp.paren(node) if isinstance(node, exp.Binary | exp.Predicate | exp.Not) else node.copy()


def _is_term_of(node: exp.Expr, *clauses: type[exp.Expr]) -> bool:
    """Whether the node is one of the conditions that a clause joins with AND."""
    if isinstance(node, exp.And):
        return False
    while isinstance(node.parent, exp.And):
        node = node.parent
    return isinstance(node.parent, clauses) and node.arg_key in ("this", "on")


def _trivial(node: exp.Expr) -> bool:
    return not node.find(exp.Column, exp.Window, exp.AggFunc)


_CONDITIONS = (exp.Predicate, exp.Or, exp.Not, exp.Paren, exp.Column)


@operator(
    "window order",
    exp.Window,
    examples={"SELECT RANK() OVER (ORDER BY a DESC) FROM t": "SELECT RANK() OVER (ORDER BY a ASC) FROM t"},
)
def window_order(node: exp.Window) -> Replacements:
    if node.args.get("order"):
        reversed_ = node.copy()
        first = reversed_.args["order"].expressions[0]
        first.set("desc", not first.args.get("desc"))
        yield reversed_


@operator(
    "window partition",
    exp.Window,
    examples={"SELECT SUM(n) OVER (PARTITION BY a, b) FROM t": "SELECT SUM(n) OVER (PARTITION BY a) FROM t"},
)
def window_partition(node: exp.Window) -> Replacements:
    if keys := node.args.get("partition_by"):
        yield _with(node, partition_by=[key.copy() for key in keys[:-1]])


@operator(
    "window frame",
    exp.Window,
    examples={
        "SELECT SUM(n) OVER (ORDER BY a ROWS BETWEEN 2 PRECEDING AND CURRENT ROW) FROM t": (
            "SELECT SUM(n) OVER (ORDER BY a ROWS BETWEEN 3 PRECEDING AND CURRENT ROW) FROM t"
        ),
        "SELECT LAG(n) OVER (ORDER BY a) FROM t": "SELECT LEAD(n) OVER (ORDER BY a) FROM t",
    },
)
def window_frame(node: exp.Window) -> Replacements:
    if frame := node.args.get("spec"):
        start = frame.args.get("start")
        counted = isinstance(start, exp.Literal) and start.is_int
        wider = exp.Literal.number(int(start.name) + 1 if counted else 1)
        yield _with(node, spec=_with(frame, start=wider, start_side="PRECEDING"))
    if isinstance(node.this, exp.Lag | exp.Lead):
        yield _with(node, this=_as(exp.Lead if isinstance(node.this, exp.Lag) else exp.Lag, node.this))


@operator(
    "CASE branch",
    exp.Case,
    examples={
        "SELECT CASE WHEN a THEN 1 WHEN b THEN 2 END FROM t": "SELECT CASE WHEN b THEN 2 END FROM t",
        "SELECT CASE WHEN a THEN 1 ELSE 0 END FROM t": "SELECT CASE WHEN a THEN 0 ELSE 1 END FROM t",
        "SELECT CASE WHEN a THEN 1 ELSE n END FROM t": "SELECT n FROM t",
    },
)
def case_branch(node: exp.Case) -> Replacements:
    branches = node.args["ifs"]
    for dropped in branches[:4] if len(branches) > 1 else ():
        yield _with(node, ifs=[branch.copy() for branch in branches if branch is not dropped])
    swapped = node.copy()
    first, *rest = swapped.args["ifs"]
    holder, name = (rest[0], "true") if rest else (swapped, "default")
    ours, theirs = first.args["true"], holder.args.get(name) or exp.null()
    first.set("true", theirs)
    holder.set(name, ours)
    yield swapped
    if len(branches) == 1 and (default := node.args.get("default")):
        yield _operand(default)


@operator(
    "comparison boundary",
    *ORDERINGS,
    exp.Between,
    examples={
        "SELECT * FROM t WHERE a > 1": "SELECT * FROM t WHERE a >= 1",
        "SELECT * FROM t WHERE a BETWEEN 1 AND 5": "SELECT * FROM t WHERE (a >= 1 AND a < 5)",
    },
)
def comparison_boundary(node: exp.Expr) -> Replacements:
    if isinstance(node, exp.Between):
        yield exp.paren(exp.and_(node.this >= node.args["low"], node.this < node.args["high"]))
    else:
        swaps: dict[type, type[exp.Binary]] = {
            exp.GT: exp.GTE,
            exp.GTE: exp.GT,
            exp.LT: exp.LTE,
            exp.LTE: exp.LT,
        }
        yield _as(swaps[type(node)], node)


@operator(
    "dropped predicate",
    *_CONDITIONS,
    examples={"SELECT * FROM t WHERE a = 1 AND b": "SELECT * FROM t WHERE a = 1 AND TRUE"},
)
def dropped_predicate(node: exp.Expr) -> Replacements:
    if _is_term_of(node, exp.Where, exp.Having) and not _trivial(node):
        yield exp.true()


@operator(
    "negated predicate",
    *_CONDITIONS,
    examples={"SELECT * FROM t WHERE a = 1": "SELECT * FROM t WHERE NOT (a = 1)"},
)
def negated_predicate(node: exp.Expr) -> Replacements:
    if _is_term_of(node, exp.Where, exp.Having, exp.Qualify, exp.If) and not _trivial(node):
        yield exp.Not(this=exp.paren(node))


@operator(
    "join type",
    exp.Join,
    examples={
        "SELECT * FROM t LEFT JOIN u ON t.a = u.a": "SELECT * FROM t INNER JOIN u ON t.a = u.a",
        "SELECT * FROM t JOIN u USING (a)": "SELECT * FROM t LEFT JOIN u USING (a)",
    },
)
def join_type(node: exp.Join) -> Replacements:
    if (node.args.get("on") or node.args.get("using")) and node.kind in ("", "INNER", "OUTER"):
        yield _with(node, side=None, kind="INNER") if node.side else _with(node, side="LEFT", kind=None)


@operator(
    "dropped join condition",
    *_CONDITIONS,
    exp.Join,
    examples={
        "SELECT * FROM t JOIN u ON t.a = u.a AND t.b = u.b": "SELECT * FROM t JOIN u ON t.a = u.a AND TRUE",
        "SELECT * FROM t JOIN u USING (a, b)": "SELECT * FROM t JOIN u USING (a)",
    },
)
def dropped_join_condition(node: exp.Expr) -> Replacements:
    if isinstance(node, exp.Join):
        if len(keys := node.args.get("using") or ()) > 1:
            yield _with(node, using=[key.copy() for key in keys[:-1]])
    elif _is_term_of(node, exp.Join) and not _trivial(node):
        yield exp.true()


@operator(
    "dropped deduplication",
    exp.Distinct,
    exp.Qualify,
    exp.Union,
    examples={
        "SELECT DISTINCT a FROM t": "SELECT a FROM t",
        "SELECT COUNT(DISTINCT a) FROM t": "SELECT COUNT(a) FROM t",
        "SELECT a FROM t QUALIFY ROW_NUMBER() OVER (PARTITION BY a) = 1": "SELECT a FROM t",
        "SELECT * FROM (SELECT a FROM t UNION SELECT a FROM u)": (
            "SELECT * FROM (SELECT a FROM t UNION ALL SELECT a FROM u)"
        ),
    },
)
def dropped_deduplication(node: exp.Expr) -> Replacements:
    if isinstance(node, exp.Union):
        yield from [_with(node, distinct=False)] if node.args.get("distinct") else []
    elif isinstance(node.parent, exp.Select):
        yield None
    elif len(node.expressions) == 1:
        yield node.expressions[0].copy()


_AGGREGATES: dict[type[exp.Expr], type[exp.Expr]] = {
    exp.Sum: exp.Max,
    exp.Avg: exp.Sum,
    exp.Min: exp.Max,
    exp.Max: exp.Min,
    exp.LogicalOr: exp.LogicalAnd,
    exp.LogicalAnd: exp.LogicalOr,
}


@operator(
    "swapped aggregate",
    *_AGGREGATES,
    exp.Count,
    examples={
        "SELECT SUM(n) FROM t": "SELECT MAX(n) FROM t",
        "SELECT COUNT(n) FROM t": "SELECT COUNT(*) FROM t",
    },
)
def swapped_aggregate(node: exp.Expr) -> Replacements:
    if not isinstance(node, exp.Count):
        yield _as(_AGGREGATES[type(node)], node)
    elif isinstance(node.this, exp.Column):
        yield exp.Count(this=exp.Star())


@operator("dropped COALESCE", exp.Coalesce, examples={"SELECT COALESCE(a, 0) FROM t": "SELECT a FROM t"})
def dropped_coalesce(node: exp.Coalesce) -> Replacements:
    yield _operand(node.this)


_ARITHMETIC: dict[type[exp.Expr], type[exp.Expr]] = {
    exp.Add: exp.Sub,
    exp.Sub: exp.Add,
    exp.Mul: exp.Div,
    exp.Div: exp.Mul,
}


@operator("arithmetic", *_ARITHMETIC, examples={"SELECT a - b FROM t": "SELECT a + b FROM t"})
def arithmetic(node: exp.Expr) -> Replacements:
    if not _trivial(node):
        yield _as(_ARITHMETIC[type(node)], node)


@operator("inverted ratio", exp.Div, exp.SafeDivide, examples={"SELECT a / b FROM t": "SELECT b / a FROM t"})
def inverted_ratio(node: exp.Expr) -> Replacements:
    if not _trivial(node):
        yield _with(node, this=_operand(node.expression), expression=_operand(node.this))


@operator(
    "interval shift",
    *(exp.Interval, exp.DateAdd, exp.DateSub, exp.TimestampAdd, exp.TimestampSub, exp.TsOrDsAdd),
    *(exp.DatetimeAdd, exp.DatetimeSub),
    examples={"SELECT a - INTERVAL '3' DAY FROM t": "SELECT a - INTERVAL '4' DAY FROM t"},
)
def interval_shift(node: exp.Expr) -> Replacements:
    shifted = node.copy()
    amount = shifted.this if isinstance(node, exp.Interval) else shifted.args.get("expression")
    amount = amount.this if isinstance(amount, exp.Neg) else amount
    if isinstance(amount, exp.Literal) and amount.name.isdecimal():
        amount.set("this", str(int(amount.name) + 1))
        yield shifted
