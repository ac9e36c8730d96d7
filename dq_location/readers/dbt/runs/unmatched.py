"""Selectors that match nothing, and what was probably meant."""

import re
from collections.abc import Sequence
from difflib import get_close_matches

from dq_location.readers.dbt.graph import Graph
from dq_location.readers.dbt.runs.methods import DOT, Index
from dq_location.readers.dbt.runs.selection import Selector
from dq_location.readers.dbt.runs.spec import Criterion, Group, Indirect, Method, Spec, criteria

# Packages whose own nodes, if they have any, a selector reaches only by naming the package.
_TOOLING = re.compile(
    r"(\w+_)?utils|expectations|date|constraints|codegen|audit_helper|external_tables|project_evaluator"
    "|artifacts|elementary|unit_testing|profiler"
)
# The graph does not hold every node of these kinds.
_UNREAD = (Method.METRIC, Method.SEMANTIC_MODEL, Method.SAVED_QUERY, Method.RESOURCE_TYPE)


def unmatched(spec: Spec, indirect: Indirect, selector: Selector, graph: Graph) -> dict[str, str | None]:
    """Claims nothing about a term that could match at run time, in a missing package or once enabled."""
    if graph.incomplete:
        return {}
    found = {}
    for term in _terms(spec):
        parts = list(criteria(term))
        if selector.select(term, indirect) or any(_may_match(part, graph) for part in parts):
            continue
        matches = [selector.index.matches(part) for part in parts]
        if all(matches) and not all(nodes <= selector.enabled for nodes in matches):
            continue
        meant = [
            p.raw if nodes else _meant(p, selector.index) for p, nodes in zip(parts, matches, strict=True)
        ]
        found[term.raw] = None if all(matches) or None in meant else ",".join(map(str, meant))
    return found


def may_be_in_missing_package(criterion: Criterion, graph: Graph) -> bool:
    if criterion.method is Method.PATH:
        # dbt globs the project's own folder.
        return False
    first = criterion.value.partition(".")[0]
    own = first in (graph.name, "this") and criterion.method in (Method.FQN, Method.PACKAGE)
    names = [name.lower().replace("-", "_").removeprefix("dbt_") for name in graph.uninstalled]
    return not own and any(not _TOOLING.fullmatch(name) or name in criterion.value.lower() for name in names)


def _terms(spec: Spec) -> Sequence[Spec]:
    """What must each match something: a command line's intersections, or a YAML selector's criteria."""
    included = spec.parts[0] if isinstance(spec, Group) and spec.parts else spec
    if isinstance(included, Group) and included.gathers:
        return included.parts
    return [criterion for criterion in criteria(spec, excluded=False) if criterion.value != "*"]


def _may_match(criterion: Criterion, graph: Graph) -> bool:
    unread = criterion.method in _UNREAD or criterion.unknown or criterion.stateful
    return unread or may_be_in_missing_package(criterion, graph)


def _meant(criterion: Criterion, index: Index) -> str | None:
    word = criterion.value.strip("/")
    before, _, after = criterion.raw.rpartition(criterion.value) if word else ("", "", "")
    names = {method: _values(index, method) for method in (Method.FQN, Method.TAG, Method.SOURCE)}
    own = _values(index, criterion.method, criterion.keys)
    if criterion.method is Method.PATH and (inner := [path for path in own if path.endswith(f"/{word}")]):
        return before + min(inner, key=len) + after
    operators = before.removesuffix(f"{criterion.method}:")
    for method, values in names.items():
        if method is not criterion.method and word in values:
            if method is not Method.FQN:
                return f"{operators}{method}:{word}{after}"
            if index.matches(Criterion(word, method, word)):
                return operators + word + after
    close = get_close_matches(word, [value for value in own if value != word], n=1, cutoff=0.8)
    return before + close[0] + after if close else None


def _values(index: Index, method: Method, config: tuple[str, ...] = ()) -> list[str]:
    values = set()
    for key in index.keys(method, config):
        parts = key.split(DOT)
        values |= {parts[1], ".".join(parts[1:])} if parts[1:] else {key}
    return sorted(values)
