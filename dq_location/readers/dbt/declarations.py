"""Finds every generic test that is written down, whether or not dbt would load it."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import Struct

from dq_location.model.data_test import Discard
from dq_location.model.repository import Problem
from dq_location.model.span import Setting, Span
from dq_location.model.values import replace
from dq_location.readers.dbt.config import Layer, layer_of, listed, written
from dq_location.readers.dbt.entries import TEST_KEYS, Branch, Entry, name_meant
from dq_location.readers.dbt.index import Definition, Index, Missing
from dq_location.readers.dbt.project import Package
from dq_location.readers.dbt.warehouse import Warehouse
from dq_location.readers.identities import unused_id
from dq_location.readers.yaml_nodes import Map

# dbt takes these for settings even when they stand among the arguments.
_SETTINGS = {"severity", "tags", "enabled", "where", "limit", "warn_if", "error_if", "fail_calc"}
_SETTINGS |= {"store_failures", "store_failures_as", "meta", "database", "schema", "alias"}
_NOT_ARGUMENTS = _SETTINGS | {"config", "name", "description", "test_name", "arguments"}
_PUNCTUATION = re.compile(r"[^0-9a-zA-Z_]+")


class Declaration(Struct, frozen=True):
    id: str
    # As written, so perhaps with a package before a dot.
    name: str
    # dbt's name for the test's node.
    node_name: str
    # Not rendered yet.
    arguments: Mapping[str, Any]
    layer: Layer
    tags: tuple[Any, ...]
    guarded: Definition | Missing
    package: Package
    span: Span
    alias: Span | None
    discard: Discard | None


class Declarations:
    def __init__(self, index: Index, warehouse: Warehouse) -> None:
        self._index = index
        self._warehouse = warehouse

    def all(self) -> list[Declaration]:
        index = self._index
        found = [d for each in index.by_id.values() if each.entry for d in self._of(each, each.entry)]
        for table in index.unread_tables:
            # A stray copy of a source that nothing defines may be any tool's file.
            if table.entry and table.id in index.by_id:
                found += self._of(table, table.entry)
        undescribed = [d.name for d in index.definitions if not d.entry]
        for entry in index.unattached:
            found += self._unattached(entry, undescribed)
        loaded = {declaration.id for declaration in found if not declaration.discard}
        kept: dict[str, Declaration] = {}
        for declaration in found:
            # Dropping a test that is also declared where dbt does read it loses nothing.
            if not declaration.discard or declaration.id not in loaded:
                free = unused_id(declaration.id, kept)
                kept[free] = declaration if free == declaration.id else replace(declaration, id=free)
        return list(kept.values())

    def _unattached(self, entry: Entry, undescribed: list[str]) -> list[Declaration]:
        name, span = str(entry.fields.get("name")), entry.fields.span("name")
        if self._index.named(name) and isinstance(found := self._index.find(name, entry.package), Definition):
            return list(self._of(found, entry))
        unknown = Missing(f"absent.{self._index.project.root.key}.{name}", name, is_source=False)
        if entry.discard or not any(self._of(unknown, entry, check=False)):
            return []
        if self._index.is_kept_out_of_git(name):
            return list(self._of(replace(unknown, home=self._index.project.root.name), entry))
        meant, unseen = name_meant(name, undescribed), self._index.project.unseen
        if unseen and not meant:
            return list(self._of(replace(unknown, home=unseen[0]), entry))
        discard = Discard(f"no model, seed or snapshot is named `{name}`", span, name, meant)
        return list(
            self._of(self._index.named(meant)[0] if meant else unknown, replace(entry, discard=discard))
        )

    def _of(
        self, guarded: Definition | Missing, entry: Entry, *, check: bool = True
    ) -> Iterator[Declaration]:
        holder, columns = entry, list(entry.children("columns"))
        tags, quoted = [], entry.fields.get("quote_columns")
        if isinstance(guarded, Definition):
            columns = guarded.columns(entry) if guarded.version else columns
            if guarded.version and any(key in guarded.version.fields for key in TEST_KEYS):
                holder = guarded.version
            if guarded.source:
                tags = [tag for owner in (guarded.source, entry) for tag in listed(owner.fields.get("tags"))]
                quoting = guarded.source.fields.map("quoting") | entry.fields.map("quoting")
                quoted = quoting.get("column")
        for column in columns:
            for branch in self._branches(column, check):
                name = str(column.name_at(branch.items.line))
                name = self._warehouse.quote(name) if column.fields.get("quote", quoted) else name
                own = [*listed(column.fields.get("tags")), *listed(column.fields.map("config").get("tags"))]
                yield from self._listed(branch, guarded, entry.package, name, (*tags, *own), check)
        for branch in self._branches(holder, check):
            yield from self._listed(branch, guarded, entry.package, None, tuple(tags), check)

    def _branches(self, entry: Entry, check: bool) -> Iterator[Branch]:
        fields = entry.fields
        if check and not entry.discard:
            if fields.get("tests") and fields.get("data_tests"):
                self._reject(fields.span("tests"), "dbt allows `tests` or `data_tests`, not both")
            for key in TEST_KEYS:
                if fields.get(key) and not isinstance(fields[key], list):
                    self._reject(fields.span(key), f"`{key}` must be a list")
        yield from entry.branches(*TEST_KEYS)
        if isinstance(config := fields.get("config"), Map):
            for key in filter(config.seq, TEST_KEYS):
                misplaced = Discard(
                    f"`{key}` stands under `config:`, where dbt does not look", config.span(key)
                )
                yield Branch(config.seq(key), entry.discard or misplaced, entry.alias)

    def _listed(
        self,
        branch: Branch,
        guarded: Definition | Missing,
        package: Package,
        column: str | None,
        tags: tuple[Any, ...],
        check: bool,
    ) -> Iterator[Declaration]:
        for at, item in enumerate(branch.items):
            span, alias = branch.items.span(at), branch.items.alias(at) or branch.alias
            name, body, complaint = _shape(item)
            given = {key: written(body, key, alias) for key in body}
            if column is not None:
                given["column_name"] = Setting(column)
            given |= {key: written(body["arguments"], key, alias) for key in body.map("arguments")}
            layer, conflict = _layer(given, alias)
            if (complaint or conflict) and check and not branch.discard:
                self._reject(span, complaint or conflict)
            if name:
                arguments = {str(key): each.value for key, each in given.items() if key not in _NOT_ARGUMENTS}
                usual = _synthetic_name(name, guarded, arguments)
                node_name = str(given["name"].value) if "name" in given else usual
                test_id = f"test.{package.key}.{usual}"
                yield Declaration(
                    test_id,
                    name,
                    node_name,
                    arguments,
                    layer,
                    tags,
                    guarded,
                    package,
                    span,
                    alias,
                    branch.discard,
                )

    def _reject(self, span: Span, message: str) -> None:
        self._index.project.problems.append(Problem(span, message, blocks=True))


def _shape(item: object) -> tuple[str | None, Map, str]:
    """A test's name and its body, with what dbt would object to."""
    if isinstance(item, str):
        return item, Map(), ""
    if not isinstance(item, Map) or not item:
        return None, Map(), "a test must be a name or a mapping"
    if "test_name" in item:
        return str(item["test_name"]), item, ""
    name = next(iter(item))
    if len(item) > 1:
        return str(name), item.map(name), f"the keys that follow `{name}` must be indented under it"
    return str(name), item.map(name), "" if isinstance(item[name], Map) else f"`{name}:` must hold a mapping"


def _layer(given: Mapping[str, Setting[Any]], alias: Span | None) -> tuple[Layer, str]:
    """dbt's own rule, down to dropping a falsy setting that stands beside a `config:` block."""
    beside = {key: setting for key, setting in given.items() if key in _SETTINGS}
    conflict = ""
    if block := given.get("config"):
        holder = Map()
        holder["config"] = block.value
        inside = {
            key: replace(s, alias=s.alias or block.alias or alias) for key, s in layer_of(holder).items()
        }
        beside = {key: setting for key, setting in beside.items() if setting.value}
        conflict = next(
            (f"`{key}` is set both in and beside `config:`" for key in beside if key in inside), ""
        )
        beside |= inside
    return {key: setting for key, setting in beside.items() if setting.value is not None}, conflict


def _synthetic_name(test: str, guarded: Definition | Missing, arguments: Mapping[str, Any]) -> str:
    """The name that dbt gives a test, which selectors and dbt_project.yml can use."""
    package, _, name = test.rpartition(".")
    target = guarded.name
    if isinstance(guarded, Definition):
        name, target = (
            (f"source_{name}", "_".join(guarded.fqn[-2:])) if guarded.source else (name, guarded.label)
        )
    parts: list[Any] = []
    for key in sorted(arguments):
        value = arguments[key]
        parts += value.values() if isinstance(value, dict) else value if isinstance(value, list) else [value]
    flat = "__".join(_PUNCTUATION.sub("_", str(part)) for part in parts)
    return f"{package}_{name}_{target}_{flat}" if package else f"{name}_{target}_{flat}"
