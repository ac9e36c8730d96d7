"""The named selectors of a project's selectors.yml."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import chain

from msgspec import Struct

from dq_location.model.job import UNKNOWN
from dq_location.model.query import GAP
from dq_location.model.span import Location
from dq_location.readers.dbt.graph import Conditions, Graph
from dq_location.readers.dbt.runs.spec import Group, Rejected, Spec, from_definition
from dq_location.readers.tree import Tree, Unreadable
from dq_location.readers.vocabulary import Vocabulary
from dq_location.readers.yaml_nodes import Map, load

# Counted through every selector that refers to another.
MAX_SELECTOR_DEPTH = 100
SELECTOR = Vocabulary("key of a selector", modelled="name default definition", harmless="description")
DEFINITION = Vocabulary(
    "key of a selector's definition",
    modelled="""union intersection exclude method value parents parents_depth children children_depth
        childrens_parents indirect_selection""",
    harmless="description",
)


class Selectors(Struct, frozen=True):
    named: dict[str, Spec] = {}
    # The one that a bare command uses; `UNKNOWN` if that is only known at run time.
    default: str | None = None


class SelectorFile:
    def __init__(self, tree: Tree, graph: Graph) -> None:
        self._tree = tree
        self._graph = graph
        self._parsed: dict[str, Selectors] = {}

    def under(self, conditions: Conditions) -> Selectors:
        """Raises `Unreadable`."""
        rendered = [
            tuple(self._render(entry.get(key), conditions) for key in ("name", "default", "definition"))
            for entry in self._entries
        ]
        key = repr(rendered)
        if key not in self._parsed:
            self._parsed[key] = self._parse(rendered)
        return self._parsed[key]

    def unread(self, name: str) -> tuple[Location, ...]:
        """The keys that are not known, in a selector and in those that it names."""
        found: list[Location] = []
        wanted = [name]
        for entry in reversed(self._entries):
            if any(fnmatchcase(str(entry.get("name")), pattern) for pattern in wanted):
                parts = list(_mappings(entry.get("definition")))
                wanted += [str(part.get("value")) for part in parts if part.get("method") == "selector"]
                # A lone key is a method.
                keys = (DEFINITION.unread_keys(part) for part in parts if len(part) > 1)
                found += chain(SELECTOR.unread_keys(entry), *keys)
        return tuple(found)

    @cached_property
    def _entries(self) -> list[Map]:
        document = load(self._tree, self._graph.selectors) if self._graph.selectors else None
        return document.seq("selectors").maps() if isinstance(document, Map) else []

    def _render(self, value: object, conditions: Conditions) -> object:
        if isinstance(value, dict):
            return {key: self._render(item, conditions) for key, item in value.items()}
        if isinstance(value, list):
            return [self._render(item, conditions) for item in value]
        if isinstance(value, str) and "{" in value:
            value = self._graph.render(value, conditions)
        return value.replace(GAP, UNKNOWN) if isinstance(value, str) else value

    def _parse(self, rendered: list[tuple[object, ...]]) -> Selectors:
        named: dict[str, Spec] = {}
        depths: dict[Spec, int] = {}
        default = None
        for entry, (name, is_default, definition) in zip(self._entries, rendered, strict=True):
            try:
                if name is None or definition is None:
                    raise Rejected("a selector needs a name and a definition")
                named[str(name)] = spec = from_definition(definition, named)
                if _depth(spec, depths) > MAX_SELECTOR_DEPTH:
                    raise Rejected(f"selectors nest deeper than the limit of {MAX_SELECTOR_DEPTH} levels")
                if str(is_default).lower() == "true":
                    if default not in (None, UNKNOWN):
                        raise Rejected("two selectors are the default")
                    default = str(name)
                elif UNKNOWN in str(is_default):
                    default = default or UNKNOWN
            except Rejected as error:
                raise Unreadable(entry.span(), str(error)) from error
        return Selectors(named, default)


def _mappings(definition: object) -> Iterator[Map]:
    if isinstance(definition, Map):
        yield definition
        for key in ("union", "intersection", "exclude"):
            for part in definition.seq(key):
                yield from _mappings(part)


def _depth(spec: Spec, known: dict[Spec, int]) -> int:
    if isinstance(spec, Group) and spec not in known:
        known[spec] = 1 + max((_depth(part, known) for part in spec.parts), default=0)
    return known.get(spec, 0)
