"""Takes expressions apart."""

from collections.abc import Iterator

from sqlglot import exp

WRAPPERS = (exp.Alias, exp.Paren, exp.Cast)


def bare(node: exp.Expr, wrappers: tuple[type[exp.Expr], ...] = WRAPPERS) -> exp.Expr:
    while isinstance(node, wrappers):
        node = node.this
    return node


def conjuncts(node: exp.Expr | None, connector: type[exp.Expr] = exp.And) -> Iterator[exp.Expr]:
    """The terms that the connector joins, from left to right, whatever the brackets.

    >>> [term.sql() for term in conjuncts(exp.condition("(a and (b or c)) and d"))]
    ['a', 'b OR c', 'd']
    """
    pending = [node] if node else []
    while pending:
        part = bare(pending.pop(), (exp.Paren, exp.Where, exp.Qualify))
        if isinstance(part, connector):
            pending += [part.expression, part.this]
        else:
            yield part
