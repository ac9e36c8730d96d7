"""Loads an expectations file, and points at the line of whatever is wrong with it."""

import re
from difflib import get_close_matches
from typing import Any

import msgspec
from msgspec import Struct

from dq_location.model.span import Span
from dq_location.readers.expectations import schema
from dq_location.readers.tree import Tree, Unreadable
from dq_location.readers.yaml_nodes import Map, Seq, load

_STEP = re.compile(r"\.(\w+)|\[(\d+)\]|\[\.\.\.\]")
_UNKNOWN_FIELD = re.compile(r"unknown field `(.*?)`")
_STRUCTS = (schema.Expectations, schema.Table, schema.Structural, schema.Invariants, schema.Snapshot)
_FIELDS = [
    name for struct in (*_STRUCTS, schema.ForeignKey, schema.Range) for name in struct.__struct_fields__
]


class Entry(Struct, frozen=True):
    """One table's expectations, and the YAML that knows their lines."""

    name: str
    table: schema.Table
    span: Span
    node: Map


def entries_of(tree: Tree, path: str) -> list[Entry]:
    """Raises `Unreadable`."""
    document = load(tree, path)
    if not isinstance(document, Map):
        raise Unreadable(Span(path), "an expectations file holds `version: 1` and `tables:`")
    if document.get("version") != 1:
        raise Unreadable(document.span("version"), "this release reads files that say `version: 1`")
    _refuse_repeats(document)
    try:
        tables = msgspec.convert(schema.plain(document), schema.Expectations).tables
    except msgspec.ValidationError as error:
        raise _located(document, str(error)) from error
    nodes = document.map("tables")
    return [Entry(n, table or schema.Table(), nodes.span(n), nodes.map(n)) for n, table in tables.items()]


def _refuse_repeats(node: Any) -> None:
    """YAML keeps the last of two equal keys, which would drop checks without a word."""
    if isinstance(node, Map) and node.repeated:
        key, line, _ = node.repeated[0]
        raise Unreadable(node.span(key), f"`{key}` is already given on line {line}")
    for child in node.values() if isinstance(node, Map) else node if isinstance(node, Seq) else ():
        _refuse_repeats(child)


def _located(document: Map, error: str) -> Unreadable:
    message, _, path = error.partition(" - at ")
    node: Any = document
    span = document.span()
    for step in _STEP.finditer(path):
        if isinstance(node, Seq) and step[2]:
            span, node = node.span(int(step[2])), node[int(step[2])]
        elif isinstance(node, Map):
            key = step[1] or _first_invalid(document, node)
            span, node = node.span(key), node.get(key)
    if (unknown := _UNKNOWN_FIELD.search(message)) and isinstance(node, Map):
        hint = "".join(f"; did you mean `{name}`?" for name in get_close_matches(unknown[1], _FIELDS, 1))
        return Unreadable(node.span(unknown[1]), f"`{unknown[1]}` is not a key that belongs here{hint}")
    if "`key`" in path and isinstance(node, Map):
        span = node.span(next((key for key in node if not isinstance(key, str) or not key), None))
        message = "this name is not text; put it in quotes"
    if node is None:
        message = "this key has no value, so it would check nothing; give it one, or take it out"
    return Unreadable(span, message[0].lower() + message[1:])


def _first_invalid(document: Map, node: Map) -> Any:
    """msgspec does not say which entry of a mapping it rejected: it is the first that it reaches."""

    def rejection() -> str:
        try:
            msgspec.convert(schema.plain(document), schema.Expectations)
        except msgspec.ValidationError as error:
            return str(error)
        return ""

    entries, wanted = dict(node), rejection()
    try:
        for key, value in entries.items():
            node.clear()
            node[key] = value
            if rejection() == wanted:
                return key
        return None
    finally:
        node.clear()
        node.update(entries)
