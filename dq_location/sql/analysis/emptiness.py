"""Shows from a query's own conditions that it returns no row, whatever the data."""

import re
from collections.abc import Iterator
from functools import lru_cache

from sqlglot import exp
from sqlglot.optimizer.normalize_identifiers import normalize_identifiers

from dq_location.model.query import GAP, Query
from dq_location.sql.analysis import functions
from dq_location.sql.analysis.notes import Bindings
from dq_location.sql.analysis.nulls import is_null, not_null_if
from dq_location.sql.analysis.rows import Rows, Value
from dq_location.sql.analysis.satisfiability import never_true
from dq_location.sql.analysis.tracer import Tracer
from dq_location.sql.parse import Untranslatable, parse
from dq_location.sql.terms import conjuncts, unwrapped

# Aliases that are built from aliases can double a condition in each CTE.
_MAX_DEFINITIONS = 200
_COMMENT = r"--[^\n]*+|/\*.*?\*/"
_CONSTANT = r"(?:-?\d+|'\w*'|true|false|null)"
_MAY_BE_OFF = re.compile(
    rf"(?:where|and|having|qualify)(?:[\s(]|{_COMMENT})++"
    rf"(?:false|null|not[\s(]+{_CONSTANT}|(?!1 ?= ?1\b){_CONSTANT} *[=<>!]+ *{_CONSTANT})"
    r"|(?:limit|top)[\s(]+0\b",
    re.DOTALL,
)
_MAX_CONDITIONS = 40
_ROW_COUNT = exp.Count(this=exp.Star(), big_int=True)


@lru_cache(maxsize=4096)
def matches_no_row(condition: str, dialect: str) -> bool:
    """
    >>> [matches_no_row(sql, "duckdb") for sql in ("is_current and 1 >= 2", "a = null", "1 = 0 or a")]
    [True, True, False]
    """
    try:
        tree = normalize_identifiers(parse(condition, dialect), dialect=dialect)
        for name in tree.find_all(exp.Identifier):
            name.set("quoted", True)
        return GAP not in condition and never_true([tree], dialect)
    except (Untranslatable, RecursionError):
        return False


@lru_cache(maxsize=4096)
def returns_no_row(query: Query) -> bool:
    try:
        tracer = Tracer(parse(query.text, query.dialect), query.datasets, query.dialect)
        return _Prover(tracer.bindings).is_empty(tracer.result)
    except (Untranslatable, RecursionError):
        return False


def is_switched_off(query: Query) -> bool:
    """Whether a constant keeps it from returning any row. Most SQL has no such constant, and is not parsed.

    >>> tails = ("where /* off */ 1 = 0", "limit 0", "where a and not (1=1)", "where 1=1", "where false or a")
    >>> [is_switched_off(Query(f"select a from t {it}", "duckdb", ())) for it in tails]
    [True, True, True, False, False]
    """
    return bool(_MAY_BE_OFF.search(query.text.lower())) and returns_no_row(query)


def null_filtered_out(query: Query) -> str | None:
    """A column that a WHERE looks for NULLs in, and also filters on so that no NULL gets that far.

    >>> null_filtered_out(Query("select 1 from t where day is null and date(day) > start", "duckdb", ()))
    'day'
    """
    for where in parse(query.text, query.dialect).find_all(exp.Where):
        present = not_null_if(where.this)
        for term in conjuncts(where):
            sought = isinstance(term, exp.Is) and is_null(term.expression) and not term.args.get("negate")
            if sought and isinstance(term.this, exp.Column) and term.this in present:
                return term.this.name.lower()
    return None


@lru_cache(maxsize=1024)
def returns_one_row_at_most(query: Query) -> bool:
    """
    >>> returns_one_row_at_most(Query("select max(a) from t having count(*) < 5", "duckdb", ()))
    True
    """
    try:
        rows = Tracer(parse(query.text, query.dialect), query.datasets, query.dialect).result
    except (Untranslatable, RecursionError):
        return False
    return not query.gaps and any(not key for key, _ in rows.keys)


class _Prover:
    def __init__(self, bindings: Bindings) -> None:
        self._bindings = bindings
        self._same = {theirs: ours for match in bindings.matches for ours, theirs in _same_values(*match)}
        self._empty: dict[Rows, bool] = {}

    def is_empty(self, rows: Rows) -> bool:
        if rows not in self._empty:
            starved = any(all(map(self.is_empty, group)) for group in rows.requires)
            self._empty[rows] = starved or (bool(rows.conditions) and self._is_ruled_out(rows))
        return self._empty[rows]

    def _is_ruled_out(self, rows: Rows) -> bool:
        speller = _Speller(self._bindings, self._same)
        terms = [speller.spell(term) for term in reversed(rows.conditions[-_MAX_CONDITIONS:])]
        terms += [
            exp.Not(this=exp.Is(this=speller.value(it), expression=exp.null()))
            for it in list(speller.met)
            if it in rows.never_null
        ]
        if (key := self._bindings.groups.get(id(speller.select))) is not None:
            # A group holds at least one row, and one value of each column that makes it.
            terms.append(_ROW_COUNT > 0)
            terms += [
                exp.Count(this=exp.Distinct(expressions=[speller.value(it)]), big_int=True) <= 1 for it in key
            ]
        elif (totalled := self._bindings.totals.get(id(speller.select))) and self.is_empty(totalled):
            terms.append(_ROW_COUNT.eq(0))
        return never_true(terms, self._bindings.dialect)


class _Speller:
    """Writes the conditions of several scopes in one vocabulary, with a name for each undefined value."""

    def __init__(self, bindings: Bindings, same: dict[Value, Value]) -> None:
        self._bindings, self._same = bindings, same
        self._definitions = 0
        self.met: dict[Value, None] = {}
        # `count(*)` means something else in each SELECT, so only one's aggregates and windows are spelled.
        self.select: exp.Select | None = None

    def spell(self, node: exp.Expr) -> exp.Expr:
        node = unwrapped(node)
        if isinstance(node, exp.Column) and not functions.is_volatile(node):
            value = self._bindings.values.get(id(node))
            return self.value(value) if value else _name(node)
        if isinstance(node, exp.Window) or functions.is_aggregate(node):
            self.select = self.select or node.parent_select
            if node.parent_select is not self.select:
                return _name(node)
        if isinstance(node, exp.Query) or GAP in node.name:
            return _name(node)
        spelled = type(node)()
        spelled.meta["dialect"] = self._bindings.dialect
        for key, given in node.args.items():
            if isinstance(given, list):
                spelled.set(key, [self._argument(it) for it in given])
            else:
                spelled.set(key, self._argument(given))
        if isinstance(spelled, exp.Count):
            spelled.set("big_int", True)
        return spelled

    def _argument(self, given: object) -> object:
        return self.spell(given) if isinstance(given, exp.Expr) else given

    def value(self, value: Value) -> exp.Expr:
        self.met[value] = None
        value = self._same.get(value, value)
        self._definitions += 1
        if value.definition is None or self._definitions > _MAX_DEFINITIONS:
            return _name(value)
        return self.spell(value.definition)


def _name(thing: object) -> exp.Column:
    return exp.Column(this=exp.Identifier(this=f"v{id(thing)}", quoted=False))


def _same_values(left: Rows, right: Rows, pairs: list[tuple[Value, Value]]) -> Iterator[tuple[Value, Value]]:
    """Where a join pairs each row of a query with itself, as after a copy and paste."""
    if not (left.select and right.select and left.ordered and right.ordered):
        return
    if left.ranks or _unnamed(left.select) != _unnamed(right.select) or left.select.find(exp.Window):
        return
    same = list(zip(left.columns.values(), right.columns.values(), strict=False))
    matched = {ours for ours, theirs in same if (ours, theirs) in pairs}
    if any(matched.issuperset(key) for key, _ in left.keys):
        yield from same


def _unnamed(select: exp.Select) -> exp.Select:
    copy = select.copy()
    copy.set("expressions", [item.unalias() for item in copy.selects])
    return copy
