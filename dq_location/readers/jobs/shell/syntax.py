"""Bash as tree-sitter parses it."""

from collections.abc import Iterator
from functools import cache, lru_cache

import tree_sitter_bash
from tree_sitter import Language, Node, Parser


@cache
def _parser() -> Parser:
    return Parser(Language(tree_sitter_bash.language()))


@lru_cache(maxsize=2048)
def parse(script: str) -> Node:
    return _parser().parse(script.encode(errors="replace") + b"\n").root_node


def source(node: Node | None) -> str:
    return (node.text or b"").decode() if node else ""


def field(node: Node, name: str) -> Node:
    """A child that the grammar promises."""
    child = node.child_by_field_name(name)
    if child is None:
        raise SyntaxError(f"a {node.type} has no {name}")
    return child


def outermost(node: Node, *kinds: str) -> Iterator[Node]:
    """The nodes of these kinds at or below a node, without those inside them."""
    if node.type in kinds:
        yield node
    else:
        for child in node.named_children:
            yield from outermost(child, *kinds)
