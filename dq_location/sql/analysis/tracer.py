"""Works out the rows of each of a query's scopes from the rows of what it reads."""

from collections.abc import Sequence
from functools import partial

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.scope import Scope, traverse_scope

from dq_location.model.query import GAP, RELATION, relation
from dq_location.model.values import replace
from dq_location.sql.analysis import joins
from dq_location.sql.analysis.filters import LIMITS, limited
from dq_location.sql.analysis.notes import Bindings, Notes
from dq_location.sql.analysis.rows import NONE, Rows, Value
from dq_location.sql.analysis.selects import select_rows
from dq_location.sql.analysis.set_operations import compared, union
from dq_location.sql.parse import Untranslatable

# The clauses whose effect is known. A node with any other gives rows of which nothing is guaranteed.
_ANYWHERE = LIMITS | {"this", "alias", "with_", "order", "sort", "cluster", "distribute", "locks", "options"}
_KNOWN: dict[type[exp.Expr], frozenset[str]] = {
    exp.Select: _ANYWHERE
    | {"expressions", "from_", "joins", "laterals", "where", "group", "having", "qualify"}
    | {"distinct", "windows", "hint"},
    exp.Table: _ANYWHERE | {"db", "catalog", "hints"},
    **dict.fromkeys((exp.Subquery, exp.Paren), _ANYWHERE),
    **dict.fromkeys((exp.Intersect, exp.Except), _ANYWHERE | {"expression", "distinct"}),
    exp.Union: _ANYWHERE | {"expression", "distinct", "by_name"},
}


class Tracer:
    def __init__(self, tree: exp.Expr, datasets: Sequence[str], dialect: str) -> None:
        """Raises `Untranslatable`."""
        if not isinstance(tree, exp.Query):
            raise Untranslatable("the SQL is not a query")
        try:
            scopes = traverse_scope(tree)
        except SqlglotError as error:
            raise Untranslatable(f"its columns cannot be traced: {error}") from error
        self._datasets = datasets
        self._scopes = {id(scope.expression): scope for scope in scopes}
        self._rows: dict[int, Rows] = {}
        relations = {name.rpartition(".")[2].lower(): relation(index) for index, name in enumerate(datasets)}
        self.notes, self.bindings = Notes(), Bindings(dialect, relations)
        # In order, so that a long chain of CTEs does not recurse.
        for scope in scopes:
            if scope.is_cte:
                self._cte(scope)
        self.result = self._trace(tree, scopes[-1])

    def _trace(self, node: exp.Expr, scope: Scope) -> Rows:
        if id(node) not in self._rows:
            # What a recursive CTE sees of itself.
            self._rows[id(node)] = Rows.unknown()
            scope = self._scopes.get(id(node), scope)
            rows = self._known(node, scope) if _is_known(node) else self._unknown(node, scope)
            self._rows[id(node)] = _renamed(limited(rows, node), node)
        return self._rows[id(node)]

    def _known(self, node: exp.Expr, scope: Scope) -> Rows:
        source = partial(self._trace, scope=scope)
        if isinstance(node, exp.Table):
            return self._table(node, scope)
        if isinstance(node, exp.Select):
            return select_rows(node, source, partial(self._subquery, scope=scope), self.bindings, self.notes)
        if isinstance(node, exp.Union):
            branches = list(map(source, _branches(node)))
            return union(
                branches, by_name=bool(node.args.get("by_name")), distinct=bool(node.args.get("distinct"))
            )
        if isinstance(node, exp.SetOperation):
            return compared(node, source(node.this), source(node.expression))
        return source(node.this)

    def _unknown(self, node: exp.Expr, scope: Scope) -> Rows:
        read = [self._table(table, self._scope_around(table, scope)) for table in node.find_all(exp.Table)]
        rows = Rows.unknown(NONE.union(*(it.reads for it in read)))
        rows.filters = rows.multiplies = bool(rows.reads)
        rows.ranks = any(it.ranks for it in read) or node.find(exp.Limit, exp.Fetch, exp.Qualify) is not None
        return rows

    def _scope_around(self, node: exp.Expr, default: Scope) -> Scope:
        return self._scopes.get(id(node.parent_select), default)

    def _table(self, table: exp.Table, scope: Scope) -> Rows:
        name = table.name.lower()
        numbered = RELATION.fullmatch(name)
        if numbered and int(numbered[1]) < len(self._datasets):
            return Rows.of(self._datasets[int(numbered[1])])
        # sqlglot tells `Orders` from `orders`, and warehouses do not.
        ctes = (cte for alias, cte in reversed(scope.cte_sources.items()) if alias.lower() == name)
        cte = None if table.args.get("db") else next(ctes, None)
        traced = isinstance(cte, Scope) and self._scopes.get(id(cte.expression)) is cte
        return self._cte(cte) if isinstance(cte, Scope) and traced else Rows.unknown()

    def _cte(self, scope: Scope) -> Rows:
        cte = scope.expression.find_ancestor(exp.CTE)
        return _renamed(self._trace(cte.this, scope), cte) if cte else Rows.unknown()

    def _subquery(self, node: exp.Expr, scope: Scope) -> Rows:
        """One inside an expression, whose joins and filters do not describe the model's rows."""
        notes, self.notes = self.notes, Notes()
        rows = self._trace(node, scope)
        self.notes = notes
        return rows


def _is_known(node: exp.Expr) -> bool:
    clauses = _KNOWN.get(type(node))
    if clauses is None or not all(name in clauses for name, given in node.args.items() if given):
        return False
    if isinstance(node, exp.Select):
        return all(map(joins.is_known, node.args.get("joins") or ()))
    return not isinstance(node, exp.Table) or isinstance(node.this, exp.Identifier)


def _branches(query: exp.Union) -> list[exp.Expr]:
    """A generated UNION has hundreds, nested to the left."""

    def options(node: exp.Expr) -> set[str]:
        return {name for name, given in node.args.items() if given}

    same = options(query) & {"this", "expression", "distinct", "by_name"}
    nodes, left = [query.expression], query.this
    while isinstance(left, exp.Union) and options(left) == same:
        nodes.append(left.expression)
        left = left.this
    return [left, *reversed(nodes)]


def _renamed(rows: Rows, node: exp.Expr) -> Rows:
    """Under the alias of a table or a CTE, which may name its first columns."""
    alias = node.args.get("alias")
    if alias is None:
        return rows
    # A macro that was not expanded reads as an alias, and may be any clause.
    if node.alias.lower().startswith(GAP):
        rows = replace(rows, filters=True)
        rows.lose_rows()
    names = [name.lower() for name in node.alias_column_names]
    if not names:
        return rows
    if not rows.ordered:
        unknown = Rows.unknown()
        values = {name: Value(name, counts=rows.reads) for name in names}
        return replace(rows, columns=values, stars=unknown.stars if rows.stars else (), select=None)
    names += list(rows.columns)[len(names) :]
    return replace(rows, columns=dict(zip(names, rows.columns.values(), strict=False)))
