"""Finds macros without compiling them, and resolves their names as dbt does."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from msgspec import Struct

from dq_location.model.repository import Problem
from dq_location.model.span import Span
from dq_location.readers.dbt.project import Paths, Project
from dq_location.readers.dbt.templates.sandbox import SANDBOX
from dq_location.readers.tree import Unreadable

DBT = "dbt"
_TAG = re.compile(r"\{#|\{%[-+]?\s*(raw|(?:end)?(?:macro|test|snapshot))\b\s*(\w*)")
_TEST_MATERIALIZATION = re.compile(
    r"\{%-?\s*materialization\s+test\s*,.*?(?:endmaterialization|\Z)", re.DOTALL
)
_END_OF_RAW = re.compile(r"\{%[-+]?\s*endraw\b")
# The parts of dbt's own macros that models and tests call.
_STOCK = (
    "macros/utils/*",
    "macros/generic_test_sql/*",
    "macros/materializations/tests/where_subquery.sql",
    "macros/materializations/configs.sql",
    "macros/adapters/timestamps.sql",
    "tests/generic/*",
)
# The real ones ask the warehouse what the stand-ins can say in SQL, so these win even where installed.
_ALWAYS_STAND_IN = frozenset(
    {
        "star",
        "union_relations",
        "union_by_name",
        "date_spine",
        "_is_relation",
        "_is_ephemeral",
        "fill_staging_columns",
    }
)


class Block(Struct, frozen=True):
    """A `macro`, `test` or `snapshot` block."""

    kind: str
    name: str
    line: int
    # From just after the name up to the closing tag.
    text: str
    # Whether the closing tag trims the white space before it.
    trims: bool


class Macro(Struct, frozen=True, eq=False):
    package: str
    block: Block
    # None for dbt's own macros and for stand-ins.
    span: Span | None

    def function(self) -> Callable[..., Any]:
        """Raises Jinja's `TemplateSyntaxError`."""
        return _function(self.block)


@lru_cache(maxsize=4096)
def _function(block: Block) -> Callable[..., Any]:
    # Under another name, so that a call to its own name is resolved like any other.
    source = f"{{% macro dq_macro{block.text}{{%{'-' if block.trims else ''} endmacro %}}"
    module = SANDBOX.from_string(source).make_module(SANDBOX.globals, shared=True)
    function: Callable[..., Any] = vars(module)["dq_macro"]
    function.name = block.name  # type: ignore[attr-defined]
    return function


def blocks(text: str, path: str) -> Iterator[Block]:
    """The outermost blocks of a file. Raises `Unreadable`."""
    position, counted, line, depth = 0, 0, 1, 0
    opening = None
    while tag := _TAG.search(text, position):
        position = tag.end()
        if tag[1] is None:
            position = text.find("#}", position) % (len(text) + 1)
        elif tag[1] == "raw":
            position = closing.end() if (closing := _END_OF_RAW.search(text, position)) else len(text)
        elif not tag[1].startswith("end"):
            depth += 1
            if depth == 1:
                opening, line, counted = tag, line + text.count("\n", counted, tag.end()), tag.end()
        elif opening and not (depth := depth - 1):
            yield Block(opening[1], opening[2], line, text[opening.end() : tag.start()], tag[0][2] == "-")
            opening = None
    if opening:
        raise Unreadable(Span(path, line), f"invalid Jinja: the {opening[1]} block is never closed")


def _macros(package: str, text: str, path: str | None) -> Iterator[tuple[str, Macro]]:
    for block in blocks(text, path or package):
        name = f"test_{block.name}" if block.kind == "test" else block.name
        yield name, Macro(package, block, Span(path, block.line) if path else None)


@cache
def _bundled() -> dict[str, dict[str, Macro]]:
    """dbt's macros, read from its distribution since importing it takes seconds, and the stand-ins."""
    spec = find_spec(DBT)
    homes = [
        Path(folder, "include/global_project") for folder in (spec and spec.submodule_search_locations) or ()
    ]
    files = [(DBT, file) for home in homes for pattern in _STOCK for file in sorted(home.glob(pattern))]
    files += [(file.stem, file) for file in sorted(Path(__file__).with_name("stand_ins").glob("*.sql"))]
    found: dict[str, dict[str, Macro]] = {}
    for package, file in files:
        found.setdefault(package, {}).update(_macros(package, file.read_text("utf-8"), None))
    return found


def _added(found: dict[str, Macro], macros: Iterable[tuple[str, Macro]]) -> list[Problem]:
    """What dbt would say to the macros whose names are taken."""
    problems = []
    for name, macro in macros:
        if (
            macro.span
            and (first := found.get(name))
            and (first.span, first.block) != (macro.span, macro.block)
        ):
            problems.append(Problem(macro.span, f"the macro {name} is also defined at {first.span}", True))
        found[name] = macro
    return problems


def _own_verdict(text: str, path: str) -> Span | None:
    """A `test` materialization that neither hands over to another nor asks `get_test_sql`."""
    match = _TEST_MATERIALIZATION.search(text) if "materialization" in text else None
    if not match or re.search(r"materialization_test_|get_test_sql", match[0]):
        return None
    return Span(path, text.count("\n", 0, match.start()) + 1)


class Library:
    """Every macro that one project can call."""

    def __init__(self, project: Project, prefixes: tuple[str, ...]) -> None:
        self._root = project.root.name
        self._prefixes = prefixes
        self._pinned = set(project.pins)
        self._orders = {
            str(entry.get("macro_namespace")): [str(name) for name in entry.seq("search_order")]
            for entry in project.root.settings.seq("dispatch").maps()
        }
        self.packages = dict(_bundled())
        # Where the project runs its tests in a way of its own.
        self.test_materialization: Span | None = None
        # Before 1.0, dbt_utils held the cross-database macros that dbt has now.
        shared = {name: macro for name, macro in _bundled()[DBT].items() if "test_" not in name}
        self.packages["dbt_utils"] = shared | self.packages["dbt_utils"]
        for package in project.packages.values():
            generic = [
                file for file in package.files(Paths.TESTS, ".sql") if file.folders[:1] == ("generic",)
            ]
            found: dict[str, Macro] = {}
            for file in (*package.files(Paths.MACROS, ".sql"), *generic):
                try:
                    if not file.ignored:
                        text = package.tree.text(file.path)
                        project.problems += _added(found, _macros(package.name, text, file.path))
                        if package is project.root:
                            self.test_materialization = self.test_materialization or _own_verdict(
                                text, file.path
                            )
                except Unreadable as error:
                    project.problems.append(error.problem)
            stand_ins = _bundled().get(package.name, {})
            self.packages[package.name] = found | {
                n: m for n, m in stand_ins.items() if n in _ALWAYS_STAND_IN
            }

    def find(self, name: str, *packages: str) -> Macro | None:
        """What a bare name means in a package: its own macro, else the root project's, else dbt's."""
        return self._first([name], (*packages[:1], self._root, DBT, *packages[1:]))

    def override(self, name: str, *packages: str) -> Macro | None:
        """The repository's own version of one of dbt's macros, under its name or as an implementation."""
        macros = self.find(name, *packages), self.dispatch(name, DBT)
        return next((macro for macro in macros if macro and macro.span), None)

    def member(self, package: str, name: str) -> Macro | None:
        return self._first([name], [package])

    def dispatch(self, name: str, namespace: str, *packages: str) -> Macro | None:
        order = [*packages[:1], self._root, *packages[1:], DBT]
        if namespace in self._orders or namespace in self.packages or namespace in self._pinned:
            order = self._orders.get(namespace, [self._root, namespace])
        return self._first([f"{prefix}__{name}" for prefix in self._prefixes], order)

    def _first(self, names: list[str], packages: Iterable[str]) -> Macro | None:
        for package in packages:
            macros = self.packages.get(package, {})
            for name in names:
                if name in macros:
                    return macros[name]
        return None
