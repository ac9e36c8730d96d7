"""Weakens a condition to comparisons of columns with constants, which trying a few values can settle.

An aggregate, a function with a known range and the order of two columns each become a column of their own.
Whatever the original lets through, the result does too. So if no values meet it, no row meets the original.
"""

from collections.abc import Iterator
from datetime import datetime

from sqlglot import exp

from dq_location.model.connected import sharing
from dq_location.sql import signatures
from dq_location.sql.families import ISO_DATE
from dq_location.sql.parse import to_duckdb
from dq_location.sql.terms import conjuncts, results_of

_RANKS = (exp.RowNumber, exp.Rank, exp.DenseRank)
_OPAQUE = (
    *(exp.Count, exp.Min, exp.Max, exp.Sum, exp.Avg, exp.Window),
    *(exp.Abs, exp.Length, exp.Coalesce, exp.Case, exp.If),
)
_MIRRORED: dict[type[exp.Expr], type[exp.Expr]] = {
    exp.GT: exp.LT,
    exp.GTE: exp.LTE,
    exp.LT: exp.GT,
    exp.LTE: exp.GTE,
    exp.EQ: exp.EQ,
    exp.NEQ: exp.NEQ,
}


def decidable_parts(whole: exp.Expr) -> list[str]:
    """DuckDB conditions that the whole implies. No two share a column, so each can be tried alone.

    >>> decidable_parts(exp.condition("a > b and c like 'x%' and d and b >= a"))
    ['("a - b" > 0) and ("a - b" <= 0)', '("d")']
    """
    condition = exp.paren(whole)
    known = list(_ordered_pairs(condition))
    for node in [it for it in condition.dfs(prune=_is_opaque) if _is_opaque(it)]:
        known += _range_of(node)
        node.replace(_column(_name(node)))
    terms = list(conjuncts(condition))
    # A column that must be NULL has one value, which settles any term about that column alone.
    nulls = [{t.this.sql()} for t in terms if isinstance(t, exp.Is) and t.sql().endswith("IS NULL")]
    kept = [t for t in terms if _decidable(t) or (_columns(t) in nulls and not t.find(exp.Query))]
    return _unrelated([*kept, *known])


def _column(name: str) -> exp.Column:
    return exp.column(name, quoted=True)


def _name(node: exp.Expr) -> str:
    """In hex, since a dot would make it the field of a struct and a name has no upper case."""
    if isinstance(node, exp.Column):
        return ":".join(part.name for part in node.parts).replace(".", "::")
    return f"of {node.sql(comments=False).encode().hex()}"


def _is_opaque(node: exp.Expr) -> bool:
    return isinstance(node, (exp.Column, *_OPAQUE))


def _range_of(node: exp.Expr) -> Iterator[exp.Expr]:
    value = _column(_name(node))
    if isinstance(node, exp.Count):
        yield value.eq(0).or_(value >= 1)
    elif isinstance(node, exp.Window) and isinstance(node.this, _RANKS):
        yield value.eq(1).or_(value >= 2)
    elif isinstance(node, exp.Abs) and _cancels(node.this.unnest()):
        yield value.eq(0).or_(value.is_(exp.null()))
    elif isinstance(node, exp.Case | exp.If):
        results = results_of(node)
        if all(_plain(it, False) for it in results) and not node.find(exp.TryCast):
            yield exp.or_(*(value.is_(it) if isinstance(it, exp.Null) else value.eq(it) for it in results))
    elif isinstance(node, exp.Abs | exp.Length):
        yield (value >= 0).or_(value.is_(exp.null()))
    elif isinstance(node, exp.Coalesce) and any(
        isinstance(it, exp.Literal) and it.name for it in node.expressions
    ):
        yield value.is_(exp.null()).not_()


def _cancels(node: exp.Expr) -> bool:
    return isinstance(node, exp.Sub) and node.left.unnest() == node.right.unnest()


def _ordered_pairs(condition: exp.Expr) -> Iterator[exp.Expr]:
    """Turns `a < b` into `"a - b" < 0` in place, and gives what is known of such differences."""
    for node in [it for it in condition.dfs(prune=_is_opaque) if type(it) in _MIRRORED]:
        first, second = sorted((node.this, node.expression), key=_name)
        if not (_is_opaque(first) and _is_opaque(second)) or first == second:
            continue
        difference = _column(f"{_name(first)} - {_name(second)}")
        comparison = type(node) if first is node.this else _MIRRORED[type(node)]
        node.replace(comparison(this=difference, expression=exp.Literal.number(0)))
        if _never_more(first, second):
            yield (difference <= 0).or_(difference.is_(exp.null()))
        if _never_more(second, first):
            yield (difference >= 0).or_(difference.is_(exp.null()))


def _never_more(one: exp.Expr, other: exp.Expr) -> bool:
    if isinstance(one, exp.Count) and isinstance(other, exp.Count):
        distinct = isinstance(one.this, exp.Distinct) and one.this.expressions == [other.this]
        return distinct or isinstance(other.this, exp.Star)
    return isinstance(one, exp.Min) and isinstance(other, exp.Max) and one.this == other.this


def _unrelated(terms: list[exp.Expr]) -> list[str]:
    related = map(sorted, sharing([_columns(term) for term in terms]))
    return [" and ".join(f"({to_duckdb(terms[index])})" for index in group) for group in related]


def _columns(term: exp.Expr) -> set[str]:
    return {column.sql() for column in term.find_all(exp.Column)}


def _decidable(condition: exp.Expr) -> bool:
    """Whether it only compares bare columns with literals, so that values around those cover every case."""
    condition = condition.unnest()
    if isinstance(condition, exp.And | exp.Or):
        return _decidable(condition.left) and _decidable(condition.right)
    if isinstance(condition, exp.Not):
        return _decidable(condition.this)
    if isinstance(condition, exp.Boolean | exp.Null | exp.Column):
        return True
    if not isinstance(condition, (*signatures.COMPARISONS, exp.Is, exp.In, exp.Between)):
        return False
    operands = list(condition.iter_expressions())
    columns = {operand.sql() for operand in operands if isinstance(operand, exp.Column)}
    constants = [operand for operand in operands if not isinstance(operand, exp.Column)]
    ordered = isinstance(condition, (*signatures.ORDERINGS, exp.Between))
    return len(columns) <= 1 and all(_plain(constant, ordered and bool(columns)) for constant in constants)


def _plain(constant: exp.Expr, ordered: bool) -> bool:
    """Whether stand-in values can hit the constant and, where order matters, lie on either side of it."""
    if constant.is_string:
        return _is_time(constant.name) if ISO_DATE.match(constant.name) else not ordered
    if constant.is_number:
        # Its neighbours are one away, which a huge double loses, and a millionth away.
        number = constant.to_py()
        return abs(number) < 10**15 and (not ordered or round(number, 5) == number)
    return isinstance(constant, exp.Boolean | exp.Null)


def _is_time(text: str) -> bool:
    try:
        datetime.fromisoformat(text)
    except ValueError:
        return False
    return True
