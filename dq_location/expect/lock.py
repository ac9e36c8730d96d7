"""Writes the observed counts into an expectations file. Only `snapshot` blocks change, and comments stay."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

import yaml

from dq_location.expect.database import Database, DatabaseError
from dq_location.expect.profile import group_sizes, row_count
from dq_location.model.span import Span
from dq_location.readers.expectations import schema
from dq_location.readers.expectations.document import Entry
from dq_location.readers.tree import Unreadable
from dq_location.sql.text import identifier

MAX_GROUPS = 200

_Path = tuple[str, ...]
_Counts = Mapping[Any, Any]


def observe(database: Database, entry: Entry) -> _Counts:
    """The row count, and the counts of the columns that the table's snapshot lists."""
    wanted, table = entry.table.snapshot or schema.Snapshot(), entry.name
    distinct = {
        column: database.select(table, f"count(distinct {identifier(column.lower())})")[0][0]
        for column in wanted.distinct
    }
    groups = {c: dict(group_sizes(database, table, c.lower(), MAX_GROUPS + 1)) for c in wanted.groups}
    for column, sizes in groups.items():
        if len(sizes) > MAX_GROUPS:
            raise DatabaseError(
                f"{table}.{column} has more than {MAX_GROUPS} groups; list it under `distinct`"
            )
    listed = {key: counts for key, counts in (("distinct", distinct), ("groups", groups)) if counts}
    return {"rows": row_count(database, table), **listed}


def locked(original: str, path: str, snapshots: Mapping[str, _Counts]) -> str:
    """The file's text with each table's snapshot replaced. Raises `Unreadable`."""
    text = original.removeprefix("\ufeff").replace("\r\n", "\n")
    lines, comments = text.removesuffix("\n").split("\n"), _comments(text)
    document: Any = yaml.compose(text)
    tables = next(value for key, value in document.value if key.value == "tables")
    step = " " * tables.start_mark.column
    for key, table in reversed(tables.value):
        span = Span(path, key.start_mark.line + 1)
        entries = table.value if isinstance(table, yaml.MappingNode) else []
        inline = table.start_mark.line <= key.start_mark.line and table.value != ""
        if tables.flow_style or inline or getattr(table, "flow_style", False):
            raise Unreadable(span, "--lock needs this table written as an indented block of its own")
        indent = " " * entries[0][0].start_mark.column if entries else step * 2
        old = next((entry for entry in entries if entry[0].value == "snapshot"), None)
        if old and old[1].start_mark.line < old[0].start_mark.line:
            raise Unreadable(span, "--lock cannot rewrite a snapshot that is a YAML alias")
        end = _last_line(old or (key, table)) + 1
        start = old[0].start_mark.line if old else end
        notes = _notes(old, range(start, end), comments) if old else {}
        block = list(_lines({"snapshot": snapshots[key.value]}, (), indent, step, notes))
        # What is left belonged to groups that are gone.
        block += [
            indent + step + note for above, beside in notes.values() for note in [*above, beside] if note
        ]
        lines[start:end] = block
    newline = "\r\n" if "\r\n" in original else "\n"
    return "\ufeff" * original.startswith("\ufeff") + newline.join([*lines, ""])


def _last_line(entry: tuple[Any, Any]) -> int:
    """A block's own end mark lies beyond the comments that follow it."""
    key, node = entry
    while isinstance(node, yaml.CollectionNode) and not node.flow_style:
        if node.start_mark.line < key.start_mark.line:
            return int(key.start_mark.line)
        key, node = node.value[-1] if isinstance(node, yaml.MappingNode) else (key, node.value[-1])
    ends_line = isinstance(node, yaml.ScalarNode) and node.style in ("|", ">") and not node.end_mark.column
    return int(max(key.start_mark.line, node.end_mark.line - ends_line))


def _comments(text: str) -> dict[int, str]:
    """By line: whatever follows the line's last token."""
    ends: dict[int, int] = {}
    tokens: Iterator[Any] = yaml.scan(text)
    for token in tokens:
        if token.end_mark.index > token.start_mark.index:
            ends[token.end_mark.line] = token.end_mark.column
    rests = {number: line[ends.get(number, 0) :].strip() for number, line in enumerate(text.split("\n"))}
    return {number: rest for number, rest in rests.items() if rest.startswith("#")}


def _notes(
    entry: tuple[Any, Any], lines: range, comments: Mapping[int, str]
) -> dict[_Path, tuple[list[str], str]]:
    """For each key in the block, the comments above it and the one beside it."""
    keys: dict[int, _Path] = {}
    pending: list[tuple[_Path, Any, Any]] = [((entry[0].value,), *entry)]
    while pending:
        path, key, node = pending.pop()
        keys.setdefault(key.start_mark.line, path)
        if isinstance(node, yaml.MappingNode):
            pending += [((*path, child.value), child, value) for child, value in node.value]
    notes: dict[_Path, tuple[list[str], str]] = {}
    above: list[str] = []
    for number in lines:
        if number in keys:
            notes[keys[number]], above = (above, comments.get(number, "")), []
        elif number in comments:
            above.append(comments[number])
    return notes | {(): (above, "")}


def _lines(
    counts: _Counts, parent: _Path, indent: str, step: str, notes: dict[_Path, tuple[list[str], str]]
) -> Iterator[str]:
    for key, value in counts.items():
        path = (*parent, "null" if key is None else key)
        above, beside = notes.pop(path, ([], ""))
        nested = isinstance(value, Mapping) and bool(value)
        yield from (indent + comment for comment in above)
        yield f"{indent}{_key(key)}:{'' if nested else f' {value}'}{beside and '  ' + beside}"
        if nested:
            yield from _lines(value, path, indent + step, step, notes)


def _key(name: str | None) -> str:
    if name is None:
        return "null"
    bare = re.fullmatch(r"[^\W\d]\w*", name) and yaml.safe_load(name) == name
    return name if bare else json.dumps(name, ensure_ascii=not name.isprintable())
