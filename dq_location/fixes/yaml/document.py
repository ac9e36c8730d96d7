"""A YAML file's nodes with their offsets, and the places at which a change can be asked for."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import Any

import yaml
from msgspec import Struct

from dq_location.fixes.files import Declined, line_at

REMOVED = object()


class Form(Enum):
    SCALAR = auto()
    MAPPING = auto()
    SEQUENCE = auto()
    ALIAS = auto()


@dataclass(eq=False, slots=True)
class Node:
    form: Form
    start: int
    # Where its last character ends, before any comment or blank line.
    end: int
    line: int
    value: str = ""
    # A scalar's quote or block indicator.
    style: str = ""
    flow: bool = False
    anchor: str | None = None
    # A sequence has children only.
    keys: list["Node"] = field(default_factory=list)
    children: list["Node"] = field(default_factory=list)

    def index(self, key: str) -> int | None:
        """The last of repeated keys, as that is the one that loaders keep."""
        return next((at for at in reversed(range(len(self.keys))) if self.keys[at].value == key), None)

    def get(self, key: str) -> "Node | None":
        return None if (at := self.index(key)) is None else self.children[at]

    @property
    def is_null(self) -> bool:
        return self.form is Form.SCALAR and not self.style and self.value in ("", "~", "null")


class NewItem(Struct, frozen=True):
    """An item to append. Changes that give the same identity mean the same item."""

    identity: str
    # For a mapping that several changes fill in, its `name`.
    name: str | None = None


# A key, the index of an item, or an item that is not there yet.
Step = str | int | NewItem


class Change(Struct, frozen=True):
    file: str
    path: tuple[Step, ...]
    value: Any


class Document:
    def __init__(self, file: str, text: str) -> None:
        self.file, self.text = file, text
        self.aliased: set[str] = set()
        try:
            events = iter(yaml.parse(text, yaml.CSafeLoader))
            first = next((event for event in events if isinstance(event, yaml.NodeEvent)), None)
            self.node = self._node(first, events) if first else None
        except yaml.YAMLError as error:
            raise Declined(f"{file} is not valid YAML") from error

    @property
    def root(self) -> "Place":
        return Place(self, self.node)

    def on_line(self, line: int) -> list["Place"]:
        """The keys and the items that start on a line, outermost first."""
        return self._by_line.get(line, [])

    def key_on_line(self, line: int, *keys: str) -> "Place":
        for place in self.on_line(line):
            if isinstance(place.step, str) and place.step.lstrip("+") in keys:
                return place
        raise Declined(f"{self.file}:{line} does not set `{keys[0]}` in a form that can be edited")

    def scalar_reaching(self, offset: int) -> "Place | None":
        """The first value that ends after the offset."""
        leaves = (it for it in self.root.descendants() if it.node and it.node.form is Form.SCALAR)
        return next((it for it in leaves if it.node and it.node.end > offset), None)

    def column(self, node: Node) -> int:
        """Where the keys or the dashes of a block collection stand."""
        first = node.keys[0].start if node.keys else self.text.rfind("-", node.start, node.children[0].start)
        return first - line_at(self.text, first).start

    @cached_property
    def indents(self) -> tuple[int, int]:
        """How far the file sets a mapping, and a sequence, in from its key."""
        found: dict[Form, int] = {}
        for place in self.root.descendants():
            node, holder = place.node, place.parent and place.parent.node
            if node and holder and holder.keys and node.children and not node.flow:
                found.setdefault(node.form, self.column(node) - self.column(holder))
                if len(found) == 2:
                    break
        return found.get(Form.MAPPING, 2), found.get(Form.SEQUENCE, 2)

    @cached_property
    def _by_line(self) -> dict[int, list["Place"]]:
        places: dict[int, list[Place]] = {}
        for place in self.root.descendants():
            places.setdefault(place.line, []).append(place)
        return places

    def _node(self, event: Any, events: Iterator[Any]) -> Node:
        start, end = event.start_mark.index, event.end_mark.index
        node = Node(Form.SCALAR, start, end, event.start_mark.line + 1, anchor=event.anchor)
        if isinstance(event, yaml.AliasEvent):
            node.form, node.anchor = Form.ALIAS, None
            self.aliased.add(str(event.anchor))
        elif isinstance(event, yaml.ScalarEvent):
            node.value, node.style = event.value, event.style or ""
            node.end = start + len(self.text[start:end].rstrip())
        else:
            members = []
            while not isinstance(inner := next(events), yaml.CollectionEndEvent):
                members.append(self._node(inner, events))
            node.flow = bool(event.flow_style)
            node.end = inner.end_mark.index if node.flow else members[-1].end  # type: ignore[union-attr]
            if isinstance(event, yaml.MappingStartEvent):
                node.form, node.keys, node.children = Form.MAPPING, members[::2], members[1::2]
            else:
                node.form, node.children = Form.SEQUENCE, members
        return node


class Place(Struct, frozen=True, eq=False):
    """A position in a document. With no node it does not exist yet, and a change there creates it."""

    document: Document
    node: Node | None
    parent: "Place | None" = None
    step: Step = ""
    line: int = 1

    def __getitem__(self, key: str) -> "Place":
        return Place(self.document, self.node.get(key) if self.node else None, self, key)

    def __contains__(self, key: str) -> bool:
        return self[key].node is not None

    @property
    def up(self) -> "Place":
        return self.parent or self

    @property
    def key(self) -> Node | None:
        holder = self.up.node
        at = holder.index(self.step) if holder and isinstance(self.step, str) else None
        return holder.keys[at] if holder and at is not None else None

    @property
    def text(self) -> str:
        return self.node.value if self.node else ""

    @property
    def style(self) -> str:
        return self.node.style if self.node else ""

    @property
    def path(self) -> tuple[Step, ...]:
        return (*self.parent.path, self.step) if self.parent else ()

    @property
    def shared(self) -> bool:
        """Whether an alias or a merge key ties what is here to another part of the file."""
        if self.node is None:
            return "<<" in self.up or (self.parent is not None and self.parent.shared)
        own = self.node.form is Form.ALIAS or self.node.anchor in self.document.aliased
        return own or (self.parent is not None and self.parent.shared)

    def children(self) -> Iterator["Place"]:
        node = self.node
        for at, child in enumerate(node.children if node else ()):
            key = node.keys[at] if node and node.keys else None
            yield Place(self.document, child, self, key.value if key else at, (key or child).line)

    def descendants(self) -> Iterator["Place"]:
        for child in self.children():
            yield child
            yield from child.descendants()

    def named(self, name: str) -> "Place":
        """The item with this `name`, in any letter case."""
        found = (item for item in self.children() if item["name"].text.strip('"`').lower() == name.lower())
        return next(found, None) or Place(self.document, None, self, NewItem(name.lower(), name))

    def set(self, value: Any) -> Change:
        self._check_path()
        return Change(self.document.file, self.path, value)

    def append(self, value: Any) -> Change:
        return Place(self.document, None, self, NewItem(repr(value))).set(value)

    def remove(self) -> Change:
        """A mapping that is left empty goes too, and an item left with a bare key becomes that key."""
        holder = self.parent
        if holder is None or holder.parent is None or len(list(holder.children())) > 1:
            return self.set(REMOVED)
        if holder.node and holder.node.anchor:
            return holder.set({})
        return holder.set(self.step) if isinstance(holder.step, int) else holder.remove()

    def _check_path(self) -> None:
        if holder := self.parent:
            if holder.node and holder.node.form is Form.ALIAS:
                raise Declined(f"{self.document.file}:{holder.node.line} is an alias of a shared block")
            if holder.node and holder.node.keys and not isinstance(self.step, str):
                raise Declined(f"{self.document.file}:{holder.node.line} is not a list")
            # A bare name may become the key of its own settings. Any other value would be lost.
            if holder.node and holder.text not in ("", self.step) and not holder.node.is_null:
                raise Declined(f"{self.document.file}:{holder.node.line} holds a single value")
            holder._check_path()
