"""Applies the operators to a model. One mutation can be found again in any rendering of the same SQL."""

import re
from collections import Counter
from functools import cache, lru_cache
from itertools import chain, zip_longest
from typing import NamedTuple

from msgspec import Struct
from sqlglot import exp

from dq_location.model.query import RELATION, Query
from dq_location.oracles.logic.operators import OPERATORS, Operator
from dq_location.sql.parse import to_duckdb
from dq_location.sql.portable import portable, qualifiers

INCREMENTAL_FILTER = "incremental filter"
_SHOWN = 90


class Mutation(NamedTuple):
    operator: str
    before: str
    after: str
    # Tells apart the same change to the same text in two places.
    occurrence: int

    def __str__(self) -> str:
        before, after = _differing(self.before, self.after)
        return f"`{before}` becomes `{after}`" if self.after not in ("", "TRUE") else f"`{before}` is dropped"


class _Site(Struct, frozen=True):
    node: exp.Expr
    replacement: exp.Expr | None


class Mutants:
    """Raises `Untranslatable`."""

    def __init__(self, query: Query) -> None:
        self._query = query
        tree = portable(query.text, query.dialect, qualifiers(query))[0]
        # A parent for the root, so that it too can be replaced.
        self._holder = exp.Paren(this=tree)
        self._sites: dict[Mutation, _Site] = {}
        self.sql = cache(self._sql)
        seen: Counter[tuple[str, str, str]] = Counter()
        for node in list(tree.dfs()):
            kind: type = type(node)
            for operator in _operators_for(kind):
                for replacement in operator.rewrite(node):
                    key = (operator.name, self._text(node), self._text(replacement))
                    seen[key] += 1
                    if key[1] != key[2]:
                        self._sites[Mutation(*key, seen[key])] = _Site(node, replacement)

    def __contains__(self, mutation: Mutation) -> bool:
        return mutation in self._sites

    def varied(self) -> list[Mutation]:
        """Every mutation, taking the operators in turn so that the first few are not all alike."""
        by_operator = [[m for m in self._sites if m.operator == operator.name] for operator in OPERATORS]
        return [mutation for mutation in chain.from_iterable(zip_longest(*by_operator)) if mutation]

    def _sql(self, mutation: Mutation) -> str:
        """The whole query with the mutation, for DuckDB. Raises `Untranslatable`."""
        site = self._sites[mutation]
        parent, name, index = site.node.parent, site.node.arg_key, site.node.index
        assert parent is not None and name is not None
        parent.set(name, site.replacement, index)
        try:
            return to_duckdb(self._holder.this)
        finally:
            parent.set(name, site.node, index)

    def line(self, mutation: Mutation) -> int:
        """Where it is in the query's text, from 1."""
        node: exp.Expr | None = self._sites[mutation].node
        while node is not None:
            if lines := [part.meta["line"] for part in node.walk() if "line" in part.meta]:
                return int(min(lines))
            node = node.parent
        return 1

    def _text(self, node: exp.Expr | None) -> str:
        if isinstance(node, exp.Union):
            return "UNION" if node.args.get("distinct") else "UNION ALL"
        text = node.sql(self._query.dialect, comments=False) if node else ""
        return RELATION.sub(lambda found: self._name(int(found[1])), text).strip()

    def _name(self, index: int) -> str:
        datasets = self._query.datasets
        return re.split(r"[.:/]", datasets[index])[-1] if index < len(datasets) else "..."


# A model and its unit tests mostly have the same SQL.
mutants_of = lru_cache(maxsize=4)(Mutants)


@cache
def _operators_for(kind: type) -> list[Operator]:
    return [operator for operator in OPERATORS if issubclass(kind, operator.kinds)]


def _differing(before: str, after: str) -> tuple[str, str]:
    """Both texts, cut down to where they part if they are long."""
    pairs = enumerate(zip(before, after, strict=False))
    start = next((at for at, (old, new) in pairs if old != new), min(len(before), len(after)))
    start = before.rfind(" ", 0, max(start - 20, 0)) + 1 if max(len(before), len(after)) > _SHOWN else 0

    def cut(text: str) -> str:
        return (
            ("..." if start else "")
            + text[start : start + _SHOWN]
            + ("..." if text[start + _SHOWN :] else "")
        )

    return cut(before), cut(after)
