"""Walks properties files, including the parts that dbt passes over in silence."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

from msgspec import Struct

from dq_location.model.data_test import Discard
from dq_location.model.repository import Problem
from dq_location.model.span import Span
from dq_location.readers.dbt.project import IGNORED, Package, Paths
from dq_location.readers.tree import Tree, Unreadable, folder_of, join
from dq_location.readers.yaml_nodes import Map, Seq, load

YAML = (".yml", ".yaml")
TEST_KEYS = ("data_tests", "tests")
_KEY_LIKENESS = 0.79
_NAME_LIKENESS = 0.8
_NAME = re.compile(r"\bname:\s*['\"]?(\w+)")


class Branch(Struct, frozen=True):
    """A list in a properties file, with the reason why dbt never sees it, if there is one."""

    items: Seq
    discard: Discard | None
    alias: Span | None


class Entry(Struct, frozen=True):
    """A model, source, table or column in a properties file."""

    fields: Map
    package: Package
    discard: Discard | None = None
    alias: Span | None = None

    @property
    def column_name(self) -> str:
        return str(self.fields.get("name")).strip('"`').lower()

    def branches(self, *keys: str) -> Iterator[Branch]:
        """The lists under the keys, then those under a repeated or misspelled one."""
        fields = self.fields
        for key, value in fields.items():
            if isinstance(value, Seq) and (meant := key if key in keys else _key_meant(str(key), keys)):
                typo = None
                if meant != key:
                    typo = Discard(f"dbt reads no key `{key}`", fields.span(key), key, meant)
                yield Branch(value, self.discard or typo, fields.alias(key) or self.alias)
        for key, line, value in fields.repeated:
            if key in keys and isinstance(value, Seq):
                reason = f"`{key}` is repeated on line {fields.lines[key]}, and only the last one counts"
                yield Branch(value, self.discard or Discard(reason, Span(fields.file, line)), self.alias)

    def children(self, key: str) -> Iterator["Entry"]:
        for branch in self.branches(key):
            for index, fields in enumerate(branch.items):
                if isinstance(fields, Map):
                    yield Entry(
                        fields, self.package, branch.discard, branch.items.alias(index) or branch.alias
                    )

    def name_at(self, line: int) -> Any:
        """The name that a line was written under, where a forgotten dash has merged two entries."""
        earlier = [value for key, at, value in self.fields.repeated if key == "name" and at <= line]
        return earlier[-1] if earlier and line < self.fields.span("name").line else self.fields.get("name")


@lru_cache(maxsize=1024)
def _key_meant(key: str, keys: tuple[str, ...]) -> str | None:
    return next(iter(get_close_matches(key.lower().replace("-", "_"), keys, 1, _KEY_LIKENESS)), None)


def name_meant(name: str, names: Iterable[str]) -> str | None:
    """
    >>> name_meant("Order", ["orders", "order_items"]), name_meant("refunds", ["orders"])
    ('orders', None)
    """
    wanted = name.lower().removesuffix(".sql")
    near = {known.lower(): known for known in names if abs(len(known) - len(wanted)) <= 4}
    # However long the name, at most four characters may differ.
    likeness = max(_NAME_LIKENESS, 1 - 2 / max(len(wanted), 1))
    return next((near[match] for match in get_close_matches(wanted, near, 1, likeness)), None)


class Documents:
    """Properties files, each parsed once however many projects share it."""

    def __init__(self, tree: Tree, packages: Iterable[Package]) -> None:
        self._tree = tree
        self._parsed: dict[str, Any] = {}
        own = list(packages)
        self._project_folders = {package.folder for package in own}
        self._configured = {file.path for p in own for paths in Paths for file in p.files(paths, *YAML)}

    def of(self, package: Package, problems: list[Problem]) -> list[Entry]:
        """The top of each file, those that dbt would not open included."""
        found = []
        for path, file in {f.path: f for paths in Paths for f in package.files(paths, *YAML)}.items():
            try:
                document = self._load(path)
            except Unreadable as error:
                if not file.ignored:
                    problems.append(error.problem)
                continue
            if isinstance(document, Map):
                ignored = Discard(IGNORED, document.span()) if file.ignored else None
                found.append(Entry(document, package, ignored))
            elif document and not file.ignored:
                problems.append(Problem(Span(path), "a properties file must be a mapping", blocks=True))
        return found + list(self._strays(package))

    def names_in(self, path: str) -> list[str]:
        """What a file that cannot be parsed seems to describe."""
        with suppress(Unreadable):
            return _NAME.findall(self._tree.text(path))
        return []

    def _load(self, path: str) -> Any:
        if path not in self._parsed:
            self._parsed[path] = load(self._tree, path)
        return self._parsed[path]

    def _strays(self, package: Package) -> Iterator[Entry]:
        reason = "the file is outside the project's model, seed, snapshot, test and macro paths"
        for path in () if package.foreign else self._tree.under(package.folder):
            if path.lower().endswith(YAML) and path not in self._configured and self._belongs(path, package):
                with suppress(Unreadable):
                    text = self._tree.text(path)
                    if "tests:" in text and "name:" in text and isinstance(document := self._load(path), Map):
                        yield Entry(document, package, Discard(reason, document.span()))

    def _belongs(self, path: str, package: Package) -> bool:
        folder = folder_of(path)
        while folder not in self._project_folders:
            folder = folder_of(folder)
        built = (*package.install_folders, join(package.folder, str(package.settings.get("target-path"))))
        return folder == package.folder and not path.startswith(tuple(f"{name}/" for name in built))
