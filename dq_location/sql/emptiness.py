"""Shows from a query's own filters that it returns no row, whatever the data."""

import re
from collections.abc import Callable, Iterator, Mapping

from sqlglot import exp
from sqlglot.optimizer.scope import Scope

from dq_location.sql import signatures
from dq_location.sql.decidable import decidable_parts
from dq_location.sql.origins import Origins
from dq_location.sql.terms import bare, conjuncts
from dq_location.sql.twins import twin_columns

# Aliases that are built from aliases can double a term in each CTE.
_MAX_TERM_NODES = 200
_MAX_TERMS = 20
_ANY_NUMBER_OF = re.compile(r"\^?(?:(?:\.|\\\w|\[[^]]+\])[*?])+")
_ROW_COUNT = exp.Count(this=exp.Star())


def always_empty(query: exp.Expr, impossible: Callable[[str], bool]) -> bool:
    """`impossible` says whether no values meet one of the `decidable_parts`. Raises `Untranslatable`."""
    if any(map(_is_beyond_reasoning, query.walk())):
        return False
    origins = Origins(query, ())
    return bool(origins.scopes) and _Prover(origins, impossible).empty(origins.scopes[-1], [])


def _is_beyond_reasoning(node: exp.Expr) -> bool:
    """It renames columns by position, keeps unmatched rows without saying so, or differs on each call."""
    if isinstance(node, exp.Table):
        return bool(node.alias_column_names or node.args.get("joins"))
    return (isinstance(node, exp.Join) and bool(node.method)) or isinstance(
        node, exp.Pivot | exp.Rand | exp.Uuid
    )


class _Prover:
    def __init__(self, origins: Origins, impossible: Callable[[str], bool]) -> None:
        self._origins, self._impossible = origins, impossible
        self._scope_of = {id(scope.expression): scope for scope in origins.scopes}
        # A CTE may be read many times over, or by itself.
        self._seen: dict[int, bool] = {}

    def empty(self, scope: Scope, asked: list[exp.Expr]) -> bool:
        """Whether none of its rows can meet what the selects above it ask."""
        if id(scope) not in self._seen:
            self._seen[id(scope)] = False
            found = self._empty(scope, [] if scope.outer_columns else asked)
            self._seen[id(scope)] = found and not asked
            return found
        return self._seen[id(scope)]

    def _empty(self, scope: Scope, asked: list[exp.Expr]) -> bool:
        query = scope.expression
        limit = query.args.get("limit")
        if isinstance(limit, exp.Limit) and limit.expression.name == "0":
            return True
        if isinstance(query, exp.Except):
            return query.this.unnest() == query.expression.unnest() and bool(query.args.get("distinct"))
        if isinstance(query, exp.Union):
            return all(self.empty(side, []) for side in scope.set_operation_scopes)
        if not isinstance(query, exp.Select):
            return False
        asked = [it for term in asked[-_MAX_TERMS:] for it in _before(query, term)]
        asked += conjuncts(query.args.get("qualify"))
        having, group = query.args.get("having"), query.args.get("group")
        if not (having or group or any(map(_aggregates, query.selects))):
            return self._reads_nothing(scope, query, asked)
        asked += conjuncts(having and having.this)
        if group and _has_a_key(query, group):
            return self._rules_out([*asked, *_true_of_groups(group)]) or self._reads_nothing(scope, query, [])
        # An aggregate of no rows is still a row.
        none = [_ROW_COUNT.eq(0)] if self._reads_nothing(scope, query, []) else []
        return self._rules_out([*asked, *none])

    def _reads_nothing(self, scope: Scope, select: exp.Select, asked: list[exp.Expr]) -> bool:
        """Whether no row gets as far as its WHERE and past it."""
        terms = list(conjuncts(select.args.get("where")))
        sources = self._origins.sources(scope)
        asked = [*asked, *terms, *_matched(select, terms)]
        if same := twin_columns(select, sources):
            asked = [term.transform(lambda it: _as_twin(it, same)) for term in asked]
        looked_up = (it.this if isinstance(it, exp.Exists) else it.args.get("query") for it in terms)
        lists = [self._scope_of.get(id(it.unnest())) for it in looked_up if it]
        if self._rules_out(asked) or any(self.empty(it, []) for it in lists if it):
            return True
        needed = (sources.get(name) for name in _needed_sources(select))
        # Any other qualifier names a struct, or a table of an outer query.
        own = [term for term in asked if all(it.table in ("", *sources) for it in term.find_all(exp.Column))]
        return any(self.empty(it, own if len(sources) == 1 else []) for it in needed if isinstance(it, Scope))

    def _rules_out(self, terms: list[exp.Expr]) -> bool:
        parts = decidable_parts(exp.and_(*terms)) if terms else []
        never_true = any(_in_wrong_case(it) or _rejects_no_text(it) for it in terms)
        return never_true or any(map(self._impossible, parts))


def _in_wrong_case(term: exp.Expr) -> bool:
    """As in `lower(status) = 'PAID'`."""
    if not isinstance(term, exp.EQ) or not isinstance(term.left, exp.Lower | exp.Upper):
        return False
    text = term.right.name if term.right.is_string else ""
    return text.isascii() and text != (text.lower() if isinstance(term.left, exp.Lower) else text.upper())


def _rejects_no_text(term: exp.Expr) -> bool:
    """As in `code not like '%'`. A search that is content with no characters finds them anywhere."""
    match = bare(term.this, (exp.Paren,)) if isinstance(term, exp.Not) else term
    negated = isinstance(term, exp.Not) or term.args.get("negate")
    if not negated or not isinstance(match, exp.Like | exp.ILike | exp.RegexpLike):
        return False
    pattern = match.expression.name if isinstance(match.expression, exp.Literal | exp.RawString) else ""
    if not isinstance(match, exp.RegexpLike):
        return set(pattern) == {"%"}
    return not match.args.get("full_match") and _ANY_NUMBER_OF.fullmatch(pattern) is not None


def _as_twin(node: exp.Expr, same: Mapping[tuple[str, str], exp.Column]) -> exp.Expr:
    twin = same.get((node.table, node.name)) if isinstance(node, exp.Column) else None
    return twin.copy() if twin else node


def _needed_sources(select: exp.Select) -> list[str]:
    """Those without whose rows it has none."""
    first, joins = select.args.get("from_"), select.args.get("joins") or ()
    if first is None or any(join.side in ("RIGHT", "FULL") for join in joins):
        return []
    inner = (join for join in joins if not join.side and join.kind != "ANTI")
    return [clause.this.alias_or_name for clause in (first, *inner)]


def _before(select: exp.Select, term: exp.Expr) -> Iterator[exp.Expr]:
    """A term about the select's result in the words of its input; nothing where that is unclear."""
    if term.find(exp.Query, exp.Window, exp.AggFunc) or len(list(term.walk())) > _MAX_TERM_NODES:
        return
    written = {item.alias_or_name: item.unalias() for item in select.selects if not item.is_star}
    passed_on = exp.Star() in select.selects
    holder = exp.paren(term)
    for column in list(holder.find_all(exp.Column)):
        if column.name not in written and not passed_on:
            return
        value = written[column.name].copy() if column.name in written else exp.Column(this=column.this.copy())
        column.replace(exp.Paren(this=value) if isinstance(value, exp.Binary | exp.Unary) else value)
    yield holder.this


def _has_a_key(select: exp.Select, group: exp.Group) -> bool:
    """Without one, or with a grand total, an empty table still gives a row."""
    keys = (
        [it for it in select.selects if not _aggregates(it)] if group.args.get("all") else group.expressions
    )
    keyed = any(key.is_int or key.find(exp.Column) for key in keys)
    return keyed and not group.find(exp.Rollup, exp.Cube, exp.GroupingSets)


def _true_of_groups(group: exp.Group) -> Iterator[exp.Expr]:
    """A group holds at least one row, and one value of each column that makes it."""
    yield _ROW_COUNT > 0
    for key in group.expressions:
        if isinstance(key, exp.Column):
            yield exp.Count(this=exp.Distinct(expressions=[key.copy()])) <= 1


def _aggregates(item: exp.Expr) -> bool:
    return any(isinstance(it, exp.AggFunc) for it in item.dfs(prune=lambda it: isinstance(it, exp.Window)))


def _matched(select: exp.Select, where: list[exp.Expr]) -> Iterator[exp.Expr]:
    """That a join's columns are equal, where it is inner or the filter drops its unmatched rows."""
    needed = {column.table for term in where for column in _never_null_in(term)}
    joins = select.args.get("joins") or ()
    for join in () if any(join.side in ("RIGHT", "FULL") for join in joins) else joins:
        inner = not join.side or join.this.alias_or_name in needed
        if inner and join.kind != "ANTI":
            for term in (term for term in conjuncts(join.args.get("on")) if isinstance(term, exp.EQ)):
                yield term
                yield from (column.is_(exp.null()).not_() for column in _never_null_in(term))


def _never_null_in(term: exp.Expr) -> list[exp.Column]:
    """The columns that must have a value for the term to be true."""
    strict = isinstance(term, (*signatures.ORDERINGS, exp.EQ, exp.NEQ))
    return [it for it in (term.iter_expressions() if strict else [term]) if isinstance(it, exp.Column)]
