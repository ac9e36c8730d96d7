"""Recognises the usual hand-written forms of a key's test, so that it counts as the built-in one would."""

from collections.abc import Mapping
from functools import lru_cache

from msgspec import Struct
from sqlglot import exp

from dq_location.model.query import GAP, RELATION, Query
from dq_location.model.rule import AcceptedValues, NotNull, Reference, Rule, Unique
from dq_location.sql.clock import reads_clock
from dq_location.sql.parse import Untranslatable, parse
from dq_location.sql.terms import bare, conjuncts

# The forms below are short, and parsing every long test would slow a static audit.
MAX_CHARACTERS = 2500

_NEEDED = ("count(", "isnull", "notin", "notexists")

Ctes = Mapping[str, exp.Expr]


class Intent(Struct, frozen=True):
    dataset: str
    rules: tuple[Rule, ...]
    # The rows that it looks at, in the query's dialect; None for all of them.
    where: str | None


class _Scan(Struct, frozen=True):
    """A dataset, read under its own column names."""

    dataset: str
    filters: tuple[exp.Expr, ...] = ()


@lru_cache(maxsize=4096)
def intent_of(query: Query) -> Intent | None:
    """
    >>> sql = "select id from dq_relation_0 group by 1 having count(*) > 1"
    >>> intent_of(Query(sql, "duckdb", ("orders",))).rules
    (Unique(columns=('id',), nulls_equal=True),)
    """
    if len(query.text) > MAX_CHARACTERS or GAP in query.text:
        return None
    # Each form needs one of these, so that most tests need not be parsed.
    if not any(map("".join(query.text.lower().split()).__contains__, _NEEDED)):
        return None
    try:
        tree = parse(query.text, query.dialect)
    except Untranslatable:
        return None
    return _Reader(query, {cte.alias.lower(): cte.this for cte in tree.find_all(exp.CTE)}).intent(tree)


class _Reader(Struct, frozen=True):
    query: Query
    ctes: Ctes

    def intent(self, node: exp.Expr, outer: exp.Expr | None = None) -> Intent | None:
        """`outer` is what a select around this one asks of its rows."""
        if not isinstance(node, exp.Select) or not (source := _source(node)) or node.args.get("qualify"):
            return None
        where = [*conjuncts(node.args.get("where"))]
        joins, having = node.args.get("joins") or [], node.args.get("having")
        scan = self._scan(source)
        if scan is None:
            wraps = _plain(node) and not outer and len(where) <= 1
            inner, rest = self._inside(source)
            return rest.intent(inner, *where) if wraps and inner else None
        if condition := (having.this if having else outer):
            rule = None if joins or (having and outer) else _uniqueness(node, condition)
            return self._intent(scan, (rule,), where) if rule else None
        if _aggregates(node) or len(joins) > 1:
            return None
        for condition in where:
            rest_of_where = [other for other in where if other is not condition]
            if reference := self._reference(node, condition):
                return self._intent(scan, (reference,), rest_of_where)
            # With any other filter it is a rule about some rows, such as "shipped and has no date".
            if not joins and all(map(reads_clock, rest_of_where)) and (rules := _cell_rules(condition)):
                return self._intent(scan, rules, rest_of_where)
        return None

    def _intent(self, scan: _Scan, rules: tuple[Rule, ...], where: list[exp.Expr]) -> Intent | None:
        own = {name for rule in rules if isinstance(rule, Unique | Reference) for name in rule.columns}
        kept = [term.copy() for term in (*scan.filters, *where) if _present(term) not in own]
        if any(term.find(exp.Query) for term in kept):
            return None
        for column in (column for term in kept for column in term.find_all(exp.Column)):
            column.set("table", None)
        return Intent(scan.dataset, rules, exp.and_(*kept).sql(self.query.dialect) if kept else None)

    def _inside(self, source: exp.Expr) -> tuple[exp.Expr | None, "_Reader"]:
        """The select behind a subquery or a CTE, and a reader that cannot enter that CTE again."""
        if isinstance(source, exp.Subquery):
            return source.this, self
        name = source.name.lower()
        return self.ctes.get(name), _Reader(self.query, {k: v for k, v in self.ctes.items() if k != name})

    def _scan(self, source: exp.Expr) -> _Scan | None:
        if numbered := isinstance(source, exp.Table) and RELATION.fullmatch(source.name.lower()):
            return next(map(_Scan, self.query.datasets[int(numbered[1]) :]), None)
        inner, rest = self._inside(source)
        if not isinstance(inner, exp.Select) or not _plain(inner) or not (below := _source(inner)):
            return None
        scan = (
            rest._scan(below) if all(isinstance(it, exp.Star | exp.Column) for it in inner.selects) else None
        )
        return scan and _Scan(scan.dataset, (*scan.filters, *conjuncts(inner.args.get("where"))))

    def _reference(self, select: exp.Select, condition: exp.Expr) -> Reference | None:
        """An anti-join, NOT EXISTS or NOT IN."""
        negated = condition.this.unnest() if isinstance(condition, exp.Not) else None
        if joins := select.args.get("joins"):
            join, missing = joins[0], _absent(condition)
            alias = join.this.alias_or_name.lower()
            others = [term for term in conjuncts(select.args["where"]) if term is not condition]
            if join.side != "LEFT" or not missing or missing.table.lower() != alias or _names(others, alias):
                return None
            shared = [(name.name.lower(), name.name.lower()) for name in join.args.get("using") or ()]
            return self._to(join.this, shared or _pairs(join.args.get("on"), alias))
        inner = negated.find(exp.Select) if isinstance(negated, exp.Exists | exp.In) else None
        if inner is None or negated is None or not _plain(inner) or not (parent := _source(inner)):
            return None
        if isinstance(negated, exp.Exists):
            return self._to(parent, _pairs(inner.args.get("where"), parent.alias_or_name.lower()))
        ours, theirs = negated.this, inner.selects[0]
        if isinstance(ours, exp.Column) and isinstance(theirs, exp.Column):
            return self._to(parent, [(ours.name.lower(), theirs.name.lower())])
        return None

    def _to(self, parent: exp.Expr, pairs: list[tuple[str, str]]) -> Reference | None:
        scan = self._scan(parent)
        if scan is None or not pairs:
            return None
        ours, theirs = zip(*pairs, strict=True)
        return Reference(ours, scan.dataset, theirs)


def _source(select: exp.Select) -> exp.Expr | None:
    clause = select.args.get("from_")
    return clause.this if clause else None


def _aggregates(select: exp.Select) -> bool:
    return bool(select.args.get("group")) or any(item.find(exp.AggFunc) for item in select.selects)


def _plain(select: exp.Select) -> bool:
    return not _aggregates(select) and not any(map(select.args.get, ("joins", "having", "qualify", "limit")))


def _names(terms: list[exp.Expr], alias: str) -> bool:
    return any(column.table.lower() == alias for term in terms for column in term.find_all(exp.Column))


def _absent(condition: exp.Expr) -> exp.Column | None:
    """The column of `column IS NULL`."""
    is_null = isinstance(condition, exp.Is) and isinstance(condition.expression, exp.Null)
    plain = is_null and not condition.args.get("negate")
    return condition.this if plain and isinstance(condition.this, exp.Column) else None


def _present(condition: exp.Expr) -> str | None:
    """The column of `column IS NOT NULL`."""
    column = _absent(condition.this.unnest()) if isinstance(condition, exp.Not) else None
    if isinstance(condition, exp.Is) and condition.args.get("negate"):
        column = condition.this
    return column.name.lower() if column else None


def _pairs(condition: exp.Expr | None, alias: str) -> list[tuple[str, str]]:
    """The columns that a condition equates, those of `alias` second; none if it does anything else."""
    pairs = []
    for term in conjuncts(condition):
        sides = [side for side in term.iter_expressions() if isinstance(side, exp.Column)]
        sides.sort(key=lambda side: side.table.lower() == alias)
        if not isinstance(term, exp.EQ) or [side.table.lower() == alias for side in sides] != [False, True]:
            return []
        pairs.append((sides[0].name.lower(), sides[1].name.lower()))
    return pairs


def _uniqueness(select: exp.Select, condition: exp.Expr) -> Unique | None:
    """`GROUP BY key HAVING count(*) > 1`, or `count(*) <> count(DISTINCT key)`."""
    condition = condition.unnest()
    if not isinstance(condition, exp.GT | exp.GTE | exp.NEQ):
        return None
    count, other = (_resolved(side, select) for side in (condition.left, condition.right))
    if not isinstance(count, exp.Count) or isinstance(count.this, exp.Distinct):
        return None
    group = select.args.get("group")
    if group and other.is_int and other.name == ("2" if isinstance(condition, exp.GTE) else "1"):
        key = [_resolved(item, select, by_position=True) for item in group.expressions]
    elif not group and isinstance(other, exp.Count) and isinstance(other.this, exp.Distinct):
        key = [] if isinstance(condition, exp.GTE) else other.this.expressions
    else:
        return None
    if not key or not all(isinstance(column, exp.Column) for column in key):
        return None
    names = tuple(column.name.lower() for column in key)
    skipped = any(_present(term) in names for term in conjuncts(select.args.get("where")))
    return Unique(names, nulls_equal=not skipped and not isinstance(count.this, exp.Column))


def _resolved(node: exp.Expr, select: exp.Select, *, by_position: bool = False) -> exp.Expr:
    """What an alias or a position stands for."""
    if by_position and node.is_int:
        return next(map(bare, select.selects[int(node.name) - 1 :]), node)
    named = (
        it for it in select.selects if isinstance(node, exp.Column) and it.alias.lower() == node.name.lower()
    )
    return bare(next(named, node))


def _cell_rules(condition: exp.Expr) -> tuple[Rule, ...]:
    """Alternatives that are each `column IS NULL` or `column NOT IN (constants)`."""
    rules: list[Rule] = []
    for option in conjuncts(condition, exp.Or):
        listed = option.this.unnest() if isinstance(option, exp.Not) else None
        if column := _absent(option):
            rules.append(NotNull(column.name.lower()))
        elif isinstance(listed, exp.In) and isinstance(listed.this, exp.Column) and listed.expressions:
            values = listed.expressions
            if not all(isinstance(value, exp.Literal) for value in values):
                return ()
            names = tuple(value.name for value in values)
            rules.append(AcceptedValues(listed.this.name.lower(), names, quoted=values[0].is_string))
        else:
            return ()
    return tuple(rules)
