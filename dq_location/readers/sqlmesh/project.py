"""One SQLMesh project: its configuration, and the definitions in its folders."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from msgspec import Struct
from pathspec import GitIgnoreSpec
from sqlglot import Dialect

from dq_location.model.repository import Problem
from dq_location.model.span import Span
from dq_location.model.values import replace
from dq_location.readers.sqlmesh.definitions import Definition, definitions
from dq_location.readers.sqlmesh.macros import Macros
from dq_location.readers.sqlmesh.python_files import python_config, python_models
from dq_location.readers.sqlmesh.syntax import Piece, piece, sql_value
from dq_location.readers.tree import Tree, Unreadable, folder_of, join
from dq_location.readers.yaml_nodes import Map, Seq, load, load_all
from dq_location.sql.parse import Untranslatable
from dq_location.sql.text import literal


class Project(Struct, frozen=True, dict=True):
    tree: Tree
    folder: str
    problems: list[Problem]
    defaults: Mapping[str, Piece] = {}
    # By lower-case name, as SQL text.
    variables: Mapping[str, str] = {}
    ignored: tuple[str, ...] = ()
    auto_apply: bool = False

    def dialect(self, definition: Definition | None = None) -> str:
        written = (definition and definition.properties.get("dialect")) or self.defaults.get("dialect")
        name = written.value.partition(",")[0].strip().lower() if written else ""
        return name if Dialect.get(name) else ""

    def files(self, folder: str, *suffixes: str) -> list[str]:
        ignored = GitIgnoreSpec.from_lines(self.ignored)
        paths = [path for path in self.tree.under(join(self.folder, folder)) if path.endswith(suffixes)]
        return [path for path in paths if not ignored.match_file(posixpath.relpath(path, self.folder))]

    @cached_property
    def definitions(self) -> Sequence[Definition]:
        """Every model and audit, each blueprint on its own."""
        found: list[Definition] = []
        paths = self.files("models", ".sql", ".py") + self.files("audits", ".sql")
        for path in self._external_files() + paths:
            try:
                found += [each for written in self._read(path) for each in self._named(written)]
            except Unreadable as error:
                self.problems.append(error.problem)
            except Untranslatable as error:
                self.problems.append(Problem(Span(path), str(error), blocks=False))
        return found

    @cached_property
    def jinja_macros(self) -> Sequence[str]:
        """Raises `Unreadable`."""
        return [self.tree.text(path) for path in self.files("macros", ".sql")]

    def _external_files(self) -> list[str]:
        single = [join(self.folder, name) for name in ("external_models.yaml", "schema.yaml")]
        return [path for path in single if path in self.tree][:1] + self.files("external_models", ".yaml")

    def _read(self, path: str) -> Sequence[Definition]:
        if path.endswith(".yaml"):
            entries = load(self.tree, path)
            return [_external(entry) for entry in entries.maps()] if isinstance(entries, Seq) else []
        text = self.tree.text(path)
        if path.endswith(".py"):
            return list(python_models(text, path)) if "model(" in text else []
        found = definitions(text, path, self.dialect())
        if not found and piece(text, Span(path)):
            raise Unreadable(Span(path), "SQLMesh needs a MODEL or an AUDIT block at the start of this file")
        return found

    def _named(self, definition: Definition) -> Iterator[Definition]:
        properties, macros = definition.properties, Macros(self.dialect(), self.variables)
        listed = properties.get("blueprints")
        blueprints = piece(macros.expand(listed), listed.span).items() if listed else []
        for given in [{item.word: item.rest.text for item in each.items()} for each in blueprints] or [{}]:
            expanded = {
                key: piece(macros.given(given).expand(value), value.span)
                for key, value in properties.items()
                if key in ("name", "enabled", "kind", "blocking", "skip")
            }
            if not expanded.get("name"):
                # With `infer_names`, the path names the model.
                parts = posixpath.relpath(definition.span.file, join(self.folder, "models")).split("/")
                expanded["name"] = piece(".".join(parts[-3:]).rpartition(".")[0], definition.span)
            yield replace(definition, properties={**properties, **expanded}, variables=given)


def open_project(tree: Tree, config: str, problems: list[Problem]) -> Project:
    """Raises `Unreadable` or `Untranslatable`."""
    text = tree.text(config)
    if config.endswith(".py"):
        defaults, variables = python_config(text, config)
        auto_apply = "auto_apply=True" in text
        return Project(tree, folder_of(config), problems, defaults, variables, auto_apply=auto_apply)
    if "{{" in text or "{%" in text:
        from dq_location.readers.sqlmesh.jinja import render

        text, _ = render(text, Span(config), {})
    settings = next((each for each in load_all(text, config) if isinstance(each, Map)), Map())
    name = settings.get("default_gateway") or next(iter(settings.map("gateways")), "")
    gateway = settings.map("gateways").map(str(name))
    declared = {"gateway": name, **settings.map("variables"), **gateway.map("variables")}
    return Project(
        tree,
        folder_of(config),
        problems,
        defaults=_pieces(settings.map("model_defaults")) | _pieces(gateway.map("model_defaults")),
        variables={str(key).lower(): sql_value(value) for key, value in declared.items()},
        ignored=tuple(f"/{pattern}" for pattern in settings.seq("ignore_patterns")),
        auto_apply=settings.map("plan").get("auto_apply") is True,
    )


def _external(entry: Map) -> Definition:
    properties = _pieces(entry) | {"kind": piece("external", entry.span())}
    return Definition(False, entry.span("name"), properties)


def _pieces(entries: Map) -> dict[str, Piece]:
    """YAML settings as a MODEL block would spell them, on the same lines."""
    found = {}
    for key, value in entries.items():
        span = entries.span(key)
        if key == "description":
            text = literal(str(value))
        elif key == "columns" and isinstance(value, Map):
            text = "(" + ", ".join(f'"{name}" {declared}' for name, declared in value.items()) + ")"
        elif isinstance(value, Seq):
            text = "("
            for line, item in zip(value.lines, value, strict=True):
                text += "\n" * (line - span.line - text.count("\n")) + f"{_call(item)},"
            text += ")"
        else:
            text = _call(value)
        found[str(key)] = piece(text, span)
    return found


def _call(value: object) -> str:
    """`{name: not_null, columns: "[id]"}` is `not_null(columns := [id])`."""
    if not isinstance(value, Map):
        return re.sub(r"\s+", " ", str(value))
    arguments = [
        f"{key} := " + (f"({', '.join(map(str, each))})" if isinstance(each, Seq) else str(each))
        for key, each in value.items()
        if key != "name"
    ]
    return f"{value.get('name', '')}({', '.join(arguments)})"
