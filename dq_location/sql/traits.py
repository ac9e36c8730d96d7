"""What a query does anywhere in its text. This says what a test is about, not what it catches."""

import re
from functools import lru_cache

from msgspec import Struct
from sqlglot import exp

from dq_location.model.query import RELATION, Query
from dq_location.sql.clock import is_clock, rendered_from_clock
from dq_location.sql.parse import Untranslatable, parse

_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_ACROSS_ROWS = (exp.AggFunc, exp.Window, exp.Exists, exp.Except, exp.Group)


class Traits(Struct, frozen=True):
    # Lower case. The tables are those that it names outright, which no lineage leads to.
    columns: frozenset[str]
    tables: frozenset[str]
    # One row's result depends on other rows.
    across_rows: bool
    takes_maximum: bool
    # It adds values up or compares whole rows.
    compares_values: bool
    # It asks whether a count is zero or below some number.
    asks_for_rows: bool
    reads_clock: bool
    # It looks only at the top rows, or only at those since some time before now.
    reads_some_rows: bool
    holds_date: bool
    lists_both_booleans: bool


@lru_cache(maxsize=8192)
def traits_of(query: Query | None) -> Traits | None:
    """None where there is no SQL, or it cannot be parsed.

    >>> traits = traits_of(Query("select 1 from a.b having count(*) < 5 -- from c", "duckdb", ()))
    >>> traits.tables, traits.asks_for_rows, traits.reads_clock
    (frozenset({'b'}), True, False)
    """
    if query is None:
        return None
    try:
        tree = parse(query.text, query.dialect)
    except Untranslatable:
        return None
    nodes = list(tree.walk())
    return Traits(
        columns=frozenset(node.name.lower() for node in nodes if isinstance(node, exp.Column)),
        tables=named_tables(tree),
        across_rows=any(isinstance(node, _ACROSS_ROWS) for node in nodes),
        takes_maximum=any(isinstance(node, exp.Max) for node in nodes),
        compares_values=any(isinstance(node, exp.Sum | exp.Except) for node in nodes),
        asks_for_rows=any(_is_too_few(node) for node in nodes if isinstance(node, exp.Count)),
        reads_clock=any(map(is_clock, nodes)) or rendered_from_clock(query.text),
        reads_some_rows=any(map(_picks_rows, nodes)),
        holds_date=any(node.is_string and _DATE.match(node.name) for node in nodes),
        lists_both_booleans=any(
            isinstance(node, exp.In) and {exp.true(), exp.false()} == set(node.expressions) for node in nodes
        ),
    )


def named_tables(tree: exp.Expr) -> frozenset[str]:
    found = list(tree.find_all(exp.Table, exp.CTE))
    tables = {it.name.lower() for it in found if isinstance(it, exp.Table)}
    tables -= {it.alias.lower() for it in found if isinstance(it, exp.CTE)}
    return frozenset(it for it in tables if it and not RELATION.fullmatch(it))


def skeleton_of(query: Query) -> str:
    """The same for copies of one query that differ only in their names and constants.

    >>> len({skeleton_of(Query(f"select 1 from t where {it} = null", "duckdb", ())) for it in "ab"})
    1
    """
    try:
        kinds = (node.key for node in parse(query.text, query.dialect).walk())
        return " ".join(sorted(set(kinds)))
    except Untranslatable:
        return query.text


def _picks_rows(node: exp.Expr) -> bool:
    if isinstance(node, exp.Limit):
        # On the whole query it only shortens the list of failures.
        return (
            node.parent is not None and node.parent.parent is not None and bool(node.parent.args.get("order"))
        )
    if isinstance(node, exp.Window):
        ranks = isinstance(node.this, exp.RowNumber | exp.Rank | exp.DenseRank)
        return ranks and not node.args.get("partition_by")
    if not isinstance(node, exp.GT | exp.GTE | exp.LT | exp.LTE) or not node.find_ancestor(exp.Where):
        return False
    earlier = node.expression if isinstance(node, exp.GT | exp.GTE) else node.this
    return any(map(is_clock, earlier.walk())) and not earlier.find(exp.Column)


def _is_too_few(count: exp.Count) -> bool:
    comparison = count.parent
    if not isinstance(comparison, exp.EQ | exp.LT | exp.LTE) or not comparison.expression.is_number:
        return False
    # In a CASE, such a comparison mostly spares a ratio from dividing by zero.
    if isinstance(comparison.parent, exp.If) or not isinstance(count.this, exp.Star | exp.Literal):
        return False
    return not isinstance(comparison, exp.EQ) or comparison.expression.name == "0"
