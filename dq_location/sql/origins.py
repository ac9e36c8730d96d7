"""Traces a column back to the tables it is read from, when nobody has listed those tables' columns."""

from collections.abc import Container, Iterator
from typing import NamedTuple

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.scope import Scope, traverse_scope

from dq_location.model.query import RELATION
from dq_location.sql.parse import Untranslatable


class Slot(NamedTuple):
    """A column of a numbered relation. A struct's field is spelled `column.field`."""

    relation: int
    column: str


# A table's column, or the expression that computes the value.
Origin = Slot | exp.Expr
_Source = exp.Table | Scope
_MAX_STARS = 20


class _SelectList(NamedTuple):
    by_name: dict[str, list[exp.Expr]]
    stars: list[exp.Expr]


class Origins:
    """An unqualified column goes to a source known to have it, or else to the first that could."""

    def __init__(self, tree: exp.Expr, known: Container[Slot], complete: Container[int] = ()) -> None:
        """The `complete` relations have no column but those that are known."""
        self.known, self._complete = known, complete
        try:
            self.scopes = traverse_scope(tree)
            self._sources = {
                id(scope): {name: source for name, (_, source) in scope.selected_sources.items()}
                for scope in self.scopes
            }
        except SqlglotError as error:
            raise Untranslatable(f"its columns cannot be traced: {error}") from error
        self._scope_of = {id(scope.expression): scope for scope in self.scopes}
        self._of_column: dict[int, tuple[list[Origin], list[str]]] = {}
        self._of_output: dict[tuple[int, str, bool], list[Origin]] = {}
        self._lists: dict[int, _SelectList] = {}
        self._around: dict[int, tuple[Scope, ...]] = {}

    def of(self, column: exp.Column) -> list[Origin]:
        origins, path = self.with_path(column)
        if not path:
            return origins
        return [Slot(o.relation, ".".join([o.column, *path])) for o in origins if isinstance(o, Slot)]

    def with_path(self, column: exp.Column) -> tuple[list[Origin], list[str]]:
        """Where the value comes from, and the fields of it that the column picks."""
        if id(column) not in self._of_column:
            self._of_column[id(column)] = [], []
            self._of_column[id(column)] = self._trace(column)
        return self._of_column[id(column)]

    def of_result(self, name: str) -> list[Origin]:
        """Where a column of the whole query's result comes from."""
        return self.in_source(self.scopes[-1], name, guess=True) if self.scopes else []

    def result_names(self) -> list[str]:
        """The columns of the result that the query itself names, through any `*` of its own."""
        return list(dict.fromkeys(self._names(self.scopes[-1]))) if self.scopes else []

    def _names(self, source: _Source, depth: int = 0) -> Iterator[str]:
        if isinstance(source, exp.Table) or depth > _MAX_STARS:
            return
        yield from source.outer_columns
        if isinstance(query := source.expression.unnest(), exp.Select):
            yield from (it.alias_or_name for it in query.expressions if not it.is_star)
        for inner in source.set_operation_scopes[:1] or self._starred(source):
            yield from self._names(inner, depth + 1)

    def sources(self, scope: Scope) -> dict[str, _Source]:
        return self._sources.get(id(scope), {})

    def in_source(self, source: _Source, name: str, *, guess: bool) -> list[Origin]:
        if isinstance(source, exp.Table):
            numbered = RELATION.fullmatch(source.name)
            slot = numbered and Slot(int(numbered[1]), name)
            possible = slot and (slot in self.known or (guess and slot.relation not in self._complete))
            return [slot] if slot and possible else []
        key = (id(source), name, guess)
        if key not in self._of_output:
            # A recursive CTE reaches itself.
            self._of_output[key] = []
            self._of_output[key] = self._output(source, name, guess)
        return self._of_output[key]

    def first_in(self, sources: list[_Source], name: str) -> list[Origin]:
        return self._among(sources, name, guess=False) or self._among(sources, name, guess=True)

    def using(self, select: exp.Expr) -> Iterator[tuple[list[Origin], list[Origin]]]:
        """The two sides of each column in the select's USING clauses."""
        sources = self.sources(self._scope_of[id(select)]) if id(select) in self._scope_of else {}
        for join in select.args.get("joins") or ():
            joined = sources.get(join.alias_or_name)
            others = [source for source in sources.values() if source is not joined]
            for key in join.args.get("using") or ():
                yield self.first_in(others, key.name), self.first_in([joined], key.name) if joined else []

    def starred_relations(self, source: _Source, depth: int = 0) -> Iterator[int]:
        """The relations whose every column the source passes on."""
        if isinstance(source, exp.Table):
            yield from (int(number) for number in RELATION.findall(source.name))
        elif depth < _MAX_STARS:
            for inner in source.set_operation_scopes or self._starred(source):
                yield from self.starred_relations(inner, depth + 1)

    def _trace(self, column: exp.Column) -> tuple[list[Origin], list[str]]:
        parts = [part.name for part in column.parts]
        scopes = self._enclosing(column)
        for scope in scopes:
            if len(parts) > 1 and parts[0] in self.sources(scope):
                source = self.sources(scope)[parts[0]]
                found = self.in_source(source, parts[1], guess=True)
                if not found and isinstance(source, Scope) and source.is_udtf:
                    return [source.expression], parts[1:]
                return found, parts[2:]
        # In `UNNEST(tags) AS tags` the argument is not the element.
        unnest = column.find_ancestor(exp.Unnest)
        for scope in scopes:
            visible = {
                n: s for n, s in self.sources(scope).items() if not unnest or s.expression is not unnest
            }
            sources = list(visible.values())
            found = self._among(sources, parts[0], guess=False) or self._alias(scope, column, parts[0])
            if not found and scope.set_operation_scopes:
                sources = [scope]
            # UNNEST(...) AS item names its element like a table.
            if not found and isinstance(named := visible.get(parts[0]), Scope):
                found = [named.expression] if named.is_udtf else []
            if found := found or self._among(sources, parts[0], guess=True):
                return found, parts[1:]
        return [], []

    def _enclosing(self, node: exp.Expr) -> tuple[Scope, ...]:
        """The innermost first."""
        below = []
        while id(node) not in self._around and node.parent is not None:
            below.append(node)
            node = node.parent
        scopes = self._around.get(id(node), ())
        for inner in reversed(below):
            own = isinstance(node, exp.Select | exp.SetOperation) and self._scope_of.get(id(node))
            # A CTE does not see the tables of the query that it belongs to.
            scopes = (own, *scopes) if own and not isinstance(inner, exp.With) else scopes
            self._around[id(inner)], node = scopes, inner
        return scopes

    def _among(self, sources: list[_Source], name: str, *, guess: bool) -> list[Origin]:
        for source in sources:
            if found := self.in_source(source, name, guess=guess):
                return found
        return []

    def _output(self, scope: Scope, name: str, guess: bool) -> list[Origin]:
        query = scope.expression.unnest()
        if name in scope.outer_columns:
            position = scope.outer_columns.index(name)
            listed = query.selects if isinstance(query, exp.Query) else []
            return [listed[position].unalias() if position < len(listed) else query]
        if scope.set_operation_scopes:
            sides = [self.in_source(side, name, guess=guess) for side in scope.set_operation_scopes]
            if sides[0] and not guess:
                sides = [self.in_source(side, name, guess=True) for side in scope.set_operation_scopes]
            return [origin for side in sides for origin in side] if sides[0] else []
        if not isinstance(query, exp.Select):
            return []
        if named := self._select_list(query).by_name.get(name):
            return [named[0].unalias()]
        return self._among(list(self._starred(scope, name)), name, guess=guess)

    def _select_list(self, select: exp.Expr) -> _SelectList:
        if id(select) not in self._lists:
            found = self._lists[id(select)] = _SelectList({}, [it for it in select.expressions if it.is_star])
            for projection in select.expressions:
                found.by_name.setdefault(projection.alias_or_name, []).append(projection)
        return self._lists[id(select)]

    def _starred(self, scope: Scope, name: str = "") -> Iterator[_Source]:
        sources = self.sources(scope)
        for projection in self._select_list(scope.expression).stars:
            star = projection.this if isinstance(projection, exp.Column) else projection
            if not isinstance(star, exp.Star) or name in (c.name for c in star.args.get("except_") or ()):
                continue
            if not isinstance(projection, exp.Column):
                yield from sources.values()
            elif projection.table in sources:
                yield sources[projection.table]

    def _alias(self, scope: Scope, column: exp.Column, name: str) -> list[Origin]:
        """The select's own alias that the column names: an earlier one, if it stands in the select list."""
        select = scope.expression
        named = self._select_list(select).by_name.get(name, ()) if isinstance(select, exp.Select) else ()
        if (alias := next((it for it in named if isinstance(it, exp.Alias)), None)) is None:
            return []
        clause: exp.Expr = column
        while clause.parent is not None and clause.parent is not select:
            clause = clause.parent
        in_list = clause.parent is select and clause.arg_key == "expressions"
        if isinstance(clause, exp.Join | exp.From | exp.Lateral) or (
            in_list and (clause.index or 0) <= (alias.index or 0)
        ):
            return []
        # In `f(a) AS a` the table has an `a` too, and that one wins.
        shadowed = any(inner.name == name for inner in alias.find_all(exp.Column))
        return [] if shadowed and not isinstance(clause, exp.Order) else [alias.this]
