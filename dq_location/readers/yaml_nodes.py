"""YAML as plain values whose containers remember the line of each entry. JSON reads the same way."""

import json
import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import yaml

from dq_location.cache.entries import storable
from dq_location.model.span import Span
from dq_location.readers.tree import Tree, Unreadable

MAX_DEPTH = 100
# Counted with every alias expanded, which is what a reader that walks the document would meet.
MAX_NODES = 5_000_000
# Long text counts as many values, since a few aliases of it are an explosion too.
CHARACTERS_PER_NODE = 10
# How `json.dump` writes an emoji, which libyaml refuses.
_SURROGATE_PAIR = re.compile(r"(?<!\\)\\ud[89ab][\da-f]{2}\\ud[c-f][\da-f]{2}", re.IGNORECASE)


@storable
class Map(dict[Any, Any]):
    __slots__ = ("aliases", "file", "line", "lines", "repeated")

    def __init__(self, file: str = "", line: int = 1) -> None:
        self.file = file
        self.line = line
        self.lines: dict[Any, int] = {}
        # For an entry that came through an alias or a merge key, the line that used it.
        self.aliases: dict[Any, int] = {}
        # Entries that a later one with the same key replaced, as (key, line, value).
        self.repeated: tuple[tuple[Any, int, Any], ...] = ()

    def span(self, key: Any = None) -> Span:
        """Where the key is written; without one, or for a missing one, where the mapping starts."""
        return Span(self.file, self.lines.get(key, self.line))

    def alias(self, key: Any) -> Span | None:
        return Span(self.file, self.aliases[key]) if key in self.aliases else None

    def map(self, key: Any) -> "Map":
        """The mapping under a key, or an empty one."""
        value = self.get(key)
        return value if isinstance(value, Map) else Map(self.file, self.lines.get(key, self.line))

    def seq(self, key: Any) -> "Seq":
        """The sequence under a key, or an empty one."""
        value = self.get(key)
        return value if isinstance(value, Seq) else Seq(self.file, self.lines.get(key, self.line))


@storable
class Seq(list[Any]):
    __slots__ = ("aliases", "file", "line", "lines")

    def __init__(self, file: str = "", line: int = 1) -> None:
        self.file = file
        self.line = line
        self.lines: list[int] = []
        self.aliases: dict[int, int] = {}

    def span(self, index: int) -> Span:
        return Span(self.file, self.lines[index])

    def alias(self, index: int) -> Span | None:
        return Span(self.file, self.aliases[index]) if index in self.aliases else None

    def maps(self) -> list[Map]:
        return [item for item in self if isinstance(item, Map)]


@storable
class Block(str):
    """A `|` or `>` scalar. Its text starts on `line`, the one after its key."""

    line: int


def load(tree: Tree, path: str) -> Any:
    """The file's first document, or None if it has none. Raises `Unreadable`."""
    text = tree.text(path)
    if path.lower().endswith(".json"):
        text = _SURROGATE_PAIR.sub(lambda pair: json.loads(f'"{pair[0]}"'), text)
    return next(iter(load_all(text, path)), None)


def load_all(text: str, path: str) -> list[Any]:
    parser = yaml.CSafeLoader(text)
    builder = _Builder(parser, path)
    documents = []
    try:
        while parser.check_event():
            if isinstance(parser.get_event(), yaml.DocumentStartEvent):
                documents.append(builder.value(builder.next_event(), 0))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise Unreadable(Span(path, line), f"invalid YAML: {error.problem}") from error
    except yaml.YAMLError as error:
        raise Unreadable(Span(path), f"invalid YAML: {str(error).splitlines()[0]}") from error
    return documents


@dataclass(slots=True)
class _Anchor:
    value: Any
    line: int
    nodes: int


class _Builder:
    """Builds from libyaml's events, because composed nodes no longer show where an alias was used."""

    def __init__(self, parser: Any, path: str) -> None:
        self.next_event = parser.get_event
        self.path = path
        self.anchors: dict[str, _Anchor] = {}
        self.nodes = 0

    def value(self, event: Any, depth: int) -> Any:
        kind = type(event)
        if kind is yaml.AliasEvent:
            return self._aliased(event)
        before, anchor, line = self.nodes, event.anchor, event.start_mark.line + 1
        self.nodes += 1
        value: Any
        if kind is yaml.ScalarEvent:
            value = _scalar(event)
            self.nodes += len(event.value) // CHARACTERS_PER_NODE
        elif depth >= MAX_DEPTH:
            raise self._refusal(event, f"nested deeper than the limit of {MAX_DEPTH} levels")
        elif kind is yaml.MappingStartEvent:
            value = self._mapping(event, depth + 1)
        else:
            value = self._sequence(event, depth + 1)
        if anchor:
            self.anchors[anchor] = _Anchor(value, line, self.nodes - before)
        return value

    def _aliased(self, event: Any) -> Any:
        anchor = self.anchors.get(event.anchor)
        if anchor is None:
            raise self._refusal(event, f"invalid YAML: the alias *{event.anchor} has no finished anchor")
        self.nodes += anchor.nodes
        if self.nodes > MAX_NODES:
            raise self._refusal(event, f"aliases expand past the limit of {MAX_NODES:,} values")
        return anchor.value

    def _sequence(self, start: Any, depth: int) -> Seq:
        items = Seq(self.path, start.start_mark.line + 1)
        while type(event := self.next_event()) is not yaml.SequenceEndEvent:
            line = event.start_mark.line + 1
            items.append(self.value(event, depth))
            if type(event) is yaml.AliasEvent:
                items.aliases[len(items) - 1] = line
                line = self.anchors[str(event.anchor)].line
            items.lines.append(line)
        return items

    def _mapping(self, start: Any, depth: int) -> Map:
        entries = Map(self.path, start.start_mark.line + 1)
        merges = []
        while type(event := self.next_event()) is not yaml.MappingEndEvent:
            key, line = self.value(event, depth), event.start_mark.line + 1
            if isinstance(key, Map | Seq):
                raise self._refusal(
                    event, "invalid YAML: a key is not plain; quote a value that starts with {{"
                )
            value = self.value(event := self.next_event(), depth)
            if key == "<<":
                merges += [(merged, line) for merged in (value if isinstance(value, Seq) else [value])]
                continue
            if key in entries:
                entries.repeated += ((key, entries.lines[key], entries[key]),)
            entries[key], entries.lines[key] = value, line
            if type(event) is yaml.AliasEvent:
                entries.aliases[key] = line
        for merged, line in merges:
            if not isinstance(merged, Map):
                raise Unreadable(Span(self.path, line), "invalid YAML: only mappings can be merged with <<")
            for key in [key for key in merged if key not in entries]:
                entries[key], entries.lines[key], entries.aliases[key] = merged[key], merged.lines[key], line
        return entries

    def _refusal(self, event: Any, message: str) -> Unreadable:
        return Unreadable(Span(self.path, event.start_mark.line + 1), message)


def _scalar(event: Any) -> Any:
    if event.implicit[0]:
        return _plain(event.value)
    if event.style in ("|", ">"):
        block = Block(event.value)
        block.line = event.start_mark.line + 2
        return block
    return event.value


_TYPING: Any = yaml.SafeLoader("")


@lru_cache(maxsize=50_000)
def _plain(text: str) -> Any:
    """An unquoted scalar as PyYAML types it, so `on` and `yes` are True and `2024-01-01` is a date."""
    tag = _TYPING.resolve(yaml.ScalarNode, text, (True, False))
    construct = _TYPING.yaml_constructors.get(tag)
    try:
        return construct(_TYPING, yaml.ScalarNode(tag, text)) if construct else text
    except ValueError:
        return text
