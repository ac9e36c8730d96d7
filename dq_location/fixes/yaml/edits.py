"""Turns the changes to one document into text edits. Changes that need the same new key share it."""

from collections.abc import Iterable, Iterator
from typing import Any

from dq_location.fixes.files import line_at
from dq_location.fixes.yaml.document import REMOVED, Change, Document, Form, NewItem, Node, Step
from dq_location.fixes.yaml.emit import block, indented, inline, is_block
from dq_location.model.remedy import Edit


class _Branch(dict[Step, Any]):
    """The changes below one place, by the step that leads to each."""


def edits_of(document: Document, changes: Iterable[Change]) -> list[Edit]:
    """Insertions at one offset come in the order in which they must stand."""
    root = _Branch()
    for change in changes:
        branch = root
        for step in change.path[:-1]:
            if not isinstance(branch.get(step), _Branch):
                branch[step] = _Branch()
            branch = branch[step]
        branch[change.path[-1]] = change.value
    return list(_Editor(document).edits(root))


def _built(value: Any, step: Step = "") -> Any:
    """Changes below a place that does not exist, as the plain value to put there."""
    if not isinstance(value, _Branch):
        return value
    if any(isinstance(inner, NewItem) for inner in value):
        return [_built(item, inner) for inner, item in value.items()]
    name = {"name": step.name} if isinstance(step, NewItem) and step.name else {}
    return name | {key: _built(item) for key, item in value.items() if item is not REMOVED}


class _Editor:
    def __init__(self, document: Document) -> None:
        self._document, self._text = document, document.text

    def edits(self, root: _Branch) -> Iterator[Edit]:
        node, end = self._document.node, len(self._text)
        if node and node.children:
            yield from self._within(node, root)
        else:
            gap = "\n" if self._text and not self._text.endswith("\n") else ""
            yield self._edit(end, end, gap + "\n".join([*block(_built(root), (2, 2)), ""]))

    def _within(self, node: Node, branch: _Branch) -> Iterator[Edit]:
        added = _Branch()
        for step, value in branch.items():
            at = step if isinstance(step, int) else node.index(step) if isinstance(step, str) else None
            if at is None:
                added[step] = value
            elif value is REMOVED:
                yield self._removal(node, at)
            elif isinstance(value, _Branch) and node.children[at].children:
                yield from self._within(node.children[at], value)
            else:
                yield from self._replacement(node, at, _built(value))
        if new := _built(added):
            yield self._addition(node, new)

    def _addition(self, node: Node, new: Any) -> Edit:
        last = node.children[-1]
        if node.flow:
            return self._edit(last.end, last.end, f", {inline(new)[1:-1]}")
        lines = indented(block(new, self._document.indents), self._document.column(node))
        return self._below(last, [""] * self._spaced(node) + lines)

    def _spaced(self, node: Node) -> bool:
        """Whether a blank line sets the last of the members off from the one before it."""
        if len(node.children) < 2:
            return False
        return "\n\n" in self._text[node.children[-2].end : (node.keys or node.children)[-1].start]

    def _replacement(self, holder: Node, at: int, value: Any) -> Iterator[Edit]:
        old, indents = holder.children[at], self._document.indents
        anchor = f"&{old.anchor} " if old.anchor else ""
        if holder.flow or not is_block(value):
            written = inline(value, in_flow=holder.flow)
            if isinstance(value, str) and old.style in ("'", '"') and {"'", '"', "\\"}.isdisjoint(value):
                written = f"{old.style}{value}{old.style}"
            if holder.keys and (old.start == old.end or old.line > holder.keys[at].line):
                yield self._edit(holder.keys[at].end, old.end, f": {anchor}{written}")
            else:
                yield self._edit(old.start, old.end, anchor + written)
        elif holder.form is Form.MAPPING:
            _, *rest = block({"": value}, indents)
            yield self._edit(holder.keys[at].end, old.end, f": {anchor}".rstrip())
            yield self._below(old, indented(rest, self._document.column(holder)))
        elif anchor:
            yield self._edit(old.start, old.end, anchor + inline(value))
        else:
            first, *rest = block(value, indents)
            yield self._edit(old.start, old.end, first)
            yield self._below(old, indented(rest, old.start - line_at(self._text, old.start).start))

    def _removal(self, holder: Node, at: int) -> Edit:
        key, value = holder.keys[at], holder.children[at]
        line = line_at(self._text, key.start)
        if not holder.flow and line.start and line.opens_at(key.start):
            return self._edit(line.start - 1, line_at(self._text, value.end).end, "")
        if at + 1 < len(holder.keys):
            return self._edit(key.start, holder.keys[at + 1].start, "")
        return self._edit(holder.children[at - 1].end if at else key.start, value.end, "")

    def _below(self, node: Node, lines: list[str]) -> Edit:
        end = line_at(self._text, node.end).end
        return self._edit(end, end, "".join(f"\n{line}" for line in lines))

    def _edit(self, start: int, end: int, text: str) -> Edit:
        return Edit(self._document.file, start, end, text)
