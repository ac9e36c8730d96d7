"""What a filter says about NULLs."""

from collections.abc import Iterator

from sqlglot import exp

from dq_location.sql.terms import bare, conjuncts

_COMPARISONS = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.In, exp.Between, exp.Like, exp.ILike)


def never_null_under(where: exp.Expr | None) -> Iterator[exp.Column]:
    """The columns whose NULLs it drops.

    >>> where = exp.condition("a is not null and b <> '' and c is null and (d = 1 or e = 1)")
    >>> [column.name for column in never_null_under(where)]
    ['a', 'b']
    """
    for term in conjuncts(where):
        negated = isinstance(term, exp.Not)
        check = bare(term.this) if negated else term
        if isinstance(check, exp.Is):
            drops = negated != bool(check.args.get("negate")) and isinstance(check.expression, exp.Null)
        else:
            drops = isinstance(check, _COMPARISONS)
        if drops and isinstance(column := bare(check.this), exp.Column):
            yield column
