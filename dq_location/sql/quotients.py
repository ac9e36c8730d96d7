"""Finds the divisions that drop their fraction if their operands are integers."""

from collections.abc import Iterator

from msgspec import Struct
from sqlglot import exp

from dq_location.sql.families import Family, family_of
from dq_location.sql.origins import Origins, Slot
from dq_location.sql.parse import dialect_of
from dq_location.sql.signatures import LIKE_FIRST_ARGUMENT, ORDERINGS, TRANSPARENT
from dq_location.sql.terms import results_of

_AVERAGE_TRUNCATES = frozenset({"redshift", "tsql", "fabric"})
_OF_FIRST = (*LIKE_FIRST_ARGUMENT, exp.Sum, exp.Avg, exp.Abs, exp.Neg, exp.Round, exp.Nullif, exp.Subquery)
_OF_ALL = (*TRANSPARENT, exp.Add, exp.Sub, exp.Mul, exp.Div, exp.IntDiv, exp.Mod)
_SCALING = (exp.Mul, exp.Round)


class Quotients(Struct, frozen=True):
    # The columns whose types decide whether a fraction is dropped.
    columns: tuple[Slot, ...] = ()
    # The SQL goes on to use a fraction: it scales or rounds the quotient, or compares it with one.
    fraction_meant: bool = False


def quotients(tree: exp.Expr, origins: Origins) -> Quotients:
    found = list(tree.find_all(exp.Div, exp.IntDiv, exp.Avg))
    dialect = dialect_of(tree)
    whole = {
        id(node): leaves
        for node in found
        if _can_truncate(node, dialect)
        and not any(map(_is_real, leaves := list(_operands(node, origins, set()))))
    }
    if not whole:
        return Quotients()
    columns = (leaf for leaves in whole.values() for leaf in leaves if isinstance(leaf, Slot))
    users = (node for node in tree.walk() if _takes_fractions(node))
    used = (
        part for user in users for side in user.iter_expressions() for part in _operands(side, origins, set())
    )
    return Quotients(tuple(dict.fromkeys(columns)), any(id(part) in whole for part in used))


def _can_truncate(node: exp.Expr, dialect: str) -> bool:
    if isinstance(node, exp.Avg):
        return dialect in _AVERAGE_TRUNCATES
    # A package's test reaches us in DuckDB's words.
    return dialect == "duckdb" if isinstance(node, exp.IntDiv) else bool(node.args.get("typed"))


def _takes_fractions(node: exp.Expr) -> bool:
    if isinstance(node, (*ORDERINGS, exp.Between)):
        return any(_is_real(side) or _is_share_bound(side, node) for side in node.iter_expressions())
    return isinstance(node, _SCALING) or _is_real(node)


def _is_share_bound(side: exp.Expr, comparison: exp.Expr) -> bool:
    """As in `bad / total > 0`."""
    return side == exp.convert(0) and isinstance(comparison, exp.GT | exp.LT)


def _is_real(node: Slot | exp.Expr) -> bool:
    if isinstance(node, exp.Cast):
        return family_of(node.to.sql()) is Family.NUMBER
    return isinstance(node, exp.Literal) and node.is_number and not node.is_int


def _operands(node: Slot | exp.Expr, origins: Origins, seen: set[int]) -> Iterator[Slot | exp.Expr]:
    """The node, and all whose types go into its own."""
    if id(node) in seen:
        return
    seen.add(id(node))
    yield node
    for operand in _inner(node, origins) if isinstance(node, exp.Expr) else ():
        yield from _operands(operand, origins, seen)


def _inner(node: exp.Expr, origins: Origins) -> list[Slot | exp.Expr]:
    inner: list[Slot | exp.Expr] = []
    if isinstance(node, exp.Column):
        inner += origins.of(node)
    elif isinstance(node, exp.Case | exp.If):
        inner += results_of(node)
    elif isinstance(node, exp.Select):
        inner += node.expressions[:1]
    elif isinstance(node, _OF_FIRST):
        inner.append(node.this)
    elif isinstance(node, _OF_ALL):
        inner += node.iter_expressions()
    return inner
