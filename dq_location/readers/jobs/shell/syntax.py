"""Bash as tree-sitter parses it."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache

import tree_sitter_bash
from tree_sitter import Language, Node, Parser


@cache
def _parser() -> Parser:
    return Parser(Language(tree_sitter_bash.language()))


@lru_cache(maxsize=2048)
def parse(script: str) -> Node:
    code = script.encode(errors="replace") + b"\n"
    root = _parser().parse(code).root_node
    if root.has_error and b"$)" in code:
        # To bash a `$` that starts no expansion is plain text, as in `$(grep .py$)`. The grammar rejects it.
        return _parser().parse(re.sub(rb"(?<![$\\])\$\)", rb"\\$)", code)).root_node
    return root


def buried_list(node: Node) -> Node | None:
    """The grammar reads `a && b 2>&1 | c` as `{ a && b; } 2>&1 | c`. Bash redirects and pipes only `b`."""
    inner = node
    while inner.type in ("pipeline", "redirected_statement"):
        inner = inner.children[0]
    return inner if inner.type == "list" and inner != node else None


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
