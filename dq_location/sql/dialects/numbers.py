"""Rewrites of arithmetic. DuckDB's `//` truncates integers, divides other numbers, and fails on zero."""

import re

from sqlglot import exp

from dq_location.sql.dialects.rewrite import Rewrite, Untranslatable, call, cast, text_of
from dq_location.sql.signatures import ORDERINGS
from dq_location.sql.terms import bare

_WIDEST_INTEGERS = frozenset({exp.DType.UINT256, exp.DType.INT256})
_PLAIN_DIGITS = re.compile(r"(FM)?[09]+([.D][09]+)?", re.IGNORECASE)
_COMPUTED = (exp.Div, exp.IntDiv, exp.Mul, exp.Avg)
_MEASURING = (exp.Mod, exp.Div, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between, exp.BitwiseAnd)


def widest_integer(kind: exp.DataType) -> None:
    if kind.this in _WIDEST_INTEGERS:
        kind.set("this", exp.DType.INT128)


def integers_are(wide: exp.DType) -> Rewrite:
    def widen(kind: exp.DataType) -> None:
        if kind.this in (exp.DType.TINYINT, exp.DType.SMALLINT, exp.DType.INT):
            kind.set("this", wide)

    return widen


def counts_from_zero(count: exp.CountIf) -> exp.Expr | None:
    """DuckDB's COUNT_IF of nothing is NULL."""
    if count.find(exp.Distinct):
        return None
    return exp.Count(this=exp.Nullif(this=count.this, expression=exp.false()))


def parsed_number(node: exp.ToNumber) -> exp.Expr | None:
    """A format of digits alone says nothing that a cast does not know."""
    written = text_of(node.args.get("format"))
    if written and set(written.upper()) == {"X"}:
        return cast(call("concat", "0x", node.this), "UBIGINT")
    if not written or not _PLAIN_DIGITS.fullmatch(written):
        return None
    scale = node.args["scale"].name if node.args.get("scale") else len(re.split("[.Dd]", f"{written}.")[1])
    number = cast(node.this, f"DECIMAL(38, {scale})")
    return exp.TryCast(**number.args) if node.args.get("safe") else number


def hash_as_key(node: exp.Expr) -> None:
    """Another hash is equal where the warehouse's is, and that is all that it shares with it."""
    user = node.parent
    while isinstance(user, exp.Abs | exp.Paren | exp.Cast):
        user = user.parent
    if isinstance(user, _MEASURING):
        raise Untranslatable("it computes with the value of the warehouse's own hash")


def is_interval(node: exp.Expr) -> bool:
    node = bare(node, (exp.Paren, exp.Avg, exp.Sum, exp.Min, exp.Max))
    if isinstance(node, exp.Add | exp.Sub | exp.Mul):
        return is_interval(node.left) or is_interval(node.right)
    return isinstance(node, exp.Interval) or (isinstance(node, exp.Anonymous) and node.name.lower() == "age")


def division(node: exp.Div) -> exp.Expr | None:
    """sqlglot marks whether the dialect's `/` truncates integers, and whether it gives NULL for zero."""
    if is_interval(node.left):
        return None
    if node.args.get("typed"):
        divisor = call("nullif", node.right, 0) if node.args.get("safe") else node.right
        return exp.IntDiv(this=node.left, expression=divisor)
    return None if node.args.get("safe") else real_division(node)


def real_division(node: exp.Div) -> exp.Expr | None:
    if is_interval(node.left) or (node.right.is_number and node.right.to_py() != 0):
        return None
    return exp.IntDiv(this=cast(node.left, "DOUBLE"), expression=node.right)


def whole_average(average: exp.Avg) -> exp.Expr | None:
    return None if isinstance(average.parent, exp.Window | exp.Filter) else whole_average_over(average)


def whole_average_over(node: exp.Expr) -> exp.Expr | None:
    """A sum divided by a count, each with the average's own window and filter."""
    if isinstance(node.parent, exp.Window) and node.arg_key == "this":
        return None
    if not isinstance(average := bare(node, (exp.Window, exp.Filter)), exp.Avg) or is_interval(average):
        return None

    def instead(kind: type[exp.AggFunc]) -> exp.Expr:
        holder = exp.Paren(this=node.copy())
        bare(holder.this, (exp.Window, exp.Filter)).replace(kind(this=average.this.copy()))
        replaced: exp.Expr = holder.this
        return replaced

    return exp.Paren(this=exp.IntDiv(this=instead(exp.Sum), expression=instead(exp.Count)))


def sum_widens(total: exp.Sum) -> None:
    """Postgres sums `bigint` to `numeric`, which no later division truncates."""
    holder = total.this if isinstance(total.this, exp.Distinct) else total
    value = holder.expressions[0] if holder is not total else total.this
    select = total.parent_select
    if isinstance(bare(value, (exp.Paren, exp.Filter)), exp.Count | exp.Sum):
        widened: exp.Expr = exp.Add(
            this=exp.Paren(this=value), expression=cast(exp.convert(0), "DECIMAL(1, 0)")
        )
    elif value.find(exp.AggFunc) or (
        isinstance(total.parent, exp.Window) and select and select.args.get("group")
    ):
        return
    else:
        widened = call("dq_summand", value)
    holder.set(*(("this", widened) if holder is total else ("expressions", [widened])))


def bare_decimal(precision: int, scale: int) -> Rewrite:
    """DuckDB's own default keeps three places."""

    def sized(kind: exp.DataType) -> exp.Expr | None:
        if kind.this in (exp.DType.DECIMAL, exp.DType.BIGDECIMAL) and not kind.expressions:
            sizes = [exp.DataTypeParam(this=exp.Literal.number(it)) for it in (precision, scale)]
            return exp.DataType(this=exp.DType.DECIMAL, expressions=sizes, nested=False)
        return None

    return sized


def cast_truncates(node: exp.Cast) -> None:
    """DuckDB rounds."""
    if (
        node.to.this in exp.DataType.INTEGER_TYPES
        and not isinstance(node.this, exp.Null)
        and not node.this.is_int
    ):
        node.set(
            "this", call("dq_try_truncated" if isinstance(node, exp.TryCast) else "dq_truncated", node.this)
        )


def cast_rounds_away(node: exp.Cast) -> None:
    """A quotient is a DOUBLE here, whose halves DuckDB casts to the even neighbour."""
    if node.to.this in exp.DataType.INTEGER_TYPES and isinstance(bare(node.this, (exp.Paren,)), _COMPUTED):
        node.set("this", call("round", node.this))


def places_matter(node: exp.Div) -> None:
    """Trino documents `a * 1.0 / b` as having one place, too few to be compared with 0.01."""
    user = node.parent
    while isinstance(user, exp.Paren):
        user = user.parent
    if user is None or not isinstance(user, (*ORDERINGS, exp.Between)) or node.find(exp.Cast):
        return
    kept = max(map(_places, node.find_all(exp.Literal)), default=0)
    if 0 < kept < max(map(_places, user.iter_expressions())):
        raise Untranslatable("it compares a decimal quotient with more places than the warehouse may keep")


def _places(node: exp.Expr) -> int:
    digits = node.name.partition(".")[2] if isinstance(node, exp.Literal) and node.is_number else ""
    return len(digits) if digits.isdigit() else 0
