"""A dbt project's folders, and the habits that new YAML should follow."""

import posixpath
import re
from collections import Counter, defaultdict
from functools import cache, cached_property

from dq_location.fixes.files import Declined
from dq_location.fixes.workbench import Workbench
from dq_location.fixes.yaml.document import Change, Place
from dq_location.model.data_test import DataTest, Kind
from dq_location.model.dataset import Dataset, DatasetKind, Framework
from dq_location.model.span import Span

_TEST_KEYS = ("data_tests", "tests")
_TEST_KEY = re.compile(r"^[ -]*(data_tests|tests):", re.MULTILINE)
_DEFINITION = re.compile(r"\{%-?\s*(?:test\s+|macro\s+test_)(\w+)")
_NESTED_ARGUMENTS = re.compile(r"(?<![\w-])arguments: *(?:\{|(?:#.*)?\n(?! *- name:))")


class Project:
    def __init__(self, folder: str, bench: Workbench) -> None:
        self.bench, self.folder = bench, folder
        self.lane = bench.lane(Framework.DBT, folder)
        self.file = self.path("dbt_project.yml")
        self.governed = cache(self._governed)
        self.tests = [
            test
            for test in bench.repository.tests.values()
            if (test.framework, test.project, test.package) == (Framework.DBT, folder, None)
        ]

    def path(self, *parts: str) -> str:
        return posixpath.normpath(posixpath.join(self.folder, *parts))

    def unused(self, path: str) -> str:
        if path in self.bench.files:
            raise Declined(f"{path} exists already")
        return path

    def folders(self, key: str, default: str) -> list[str]:
        listed = [self.path(item.text) for item in self.bench.document(self.file).root[key].children()]
        return [it for it in listed if not it.startswith(("..", "/"))] or [self.path(default)]

    def pinned(self, *version: int) -> bool | None:
        """Whether the project's dbt is at least this version; None if the repository does not say."""
        own = tuple(map(int, re.findall(r"\d+", self.lane.version or "")))
        return own >= version if own else None

    @cached_property
    def test_key(self) -> str:
        used = Counter(key for text in self._properties for key in _TEST_KEY.findall(text))
        return max(used, key=used.__getitem__) if used else _TEST_KEYS[not self.pinned(1, 8)]

    @cached_property
    def nests_arguments(self) -> bool:
        """dbt 1.10.8 began to expect a test's arguments under `arguments:`."""
        if any(map(_NESTED_ARGUMENTS.search, self._properties)):
            return True
        flag = self.bench.document(self.file).root["flags"]["require_generic_test_arguments_property"]
        return flag.text.lower() == "true" if flag.node else bool(self.pinned(1, 10, 8))

    def tests_of(self, holder: Place) -> Place:
        """The list of tests of a model, a table or a column."""
        used = _TEST_KEY.search(holder.document.text)
        return holder[next((key for key in _TEST_KEYS if key in holder), used[1] if used else self.test_key)]

    def entry(self, dataset: Dataset) -> tuple[Place, tuple[Change, ...]]:
        """Where a dataset's properties are or should go, and what a new file needs first."""
        if dataset.package:
            raise Declined(f"{dataset.name} belongs to the package {dataset.package}")
        if dataset.properties:
            return self.bench.key_at(dataset.properties, "name").up, ()
        root = self.bench.document(self._file_for(dataset)).root
        return root[f"{dataset.kind}s"].named(dataset.name), () if root.node else (root["version"].set(2),)

    def version(self, dataset: Dataset) -> Place | None:
        """The item of `versions` that a dataset stands for, where its model has any."""
        if dataset.kind is not DatasetKind.MODEL or dataset.properties is None:
            return None
        model = self.bench.key_at(dataset.properties, "name").up
        versions = {f"{model['name'].text}_v{it['v'].text}": it for it in model["versions"].children()}
        if "versions" in model and dataset.name not in versions:
            raise Declined(f"the versions at {dataset.properties} are not in a form that can be edited")
        return versions.get(dataset.name)

    def reference(self, dataset: Dataset) -> str:
        """The call by which dbt knows a dataset."""
        if dataset.framework is not Framework.DBT or dataset.kind is DatasetKind.TABLE:
            raise Declined(f"{dataset.name} is not part of the dbt project")
        if dataset.kind is DatasetKind.SOURCE:
            source, _, table = dataset.name.partition(".")
            return f"source('{source}', '{table}')"
        if version := self.version(dataset):
            return f"ref('{version.up.up['name'].text}', v='{version['v'].text}')"
        return f"ref('{dataset.name}')"

    def inherited(self, file: str) -> list[DataTest]:
        """Tests from which to learn what dbt_project.yml hands down to a new test in this file."""
        return self._by_folder.get(posixpath.dirname(file)) or self.tests

    def _governed(self, setting: str, origin: Span) -> list[DataTest]:
        """The tests that take a setting from this line."""
        return [test for test in self.tests if getattr(test.settings, setting).origin == origin]

    def defines(self, test: str) -> bool:
        return test in self._generic_tests

    def _file_for(self, dataset: Dataset) -> str:
        folder = posixpath.dirname(dataset.span.file)
        neighbours = [it for it in self._described[folder] if it.kind is dataset.kind]
        files = Counter(it.properties.file for it in neighbours if it.properties)
        if not files:
            return posixpath.join(folder, "schema.yml")
        usual = max(files, key=files.__getitem__)
        if files[usual] == 1 and any(
            posixpath.basename(usual).startswith(f"{it.name}.") for it in neighbours
        ):
            return posixpath.join(posixpath.dirname(usual), dataset.name + posixpath.splitext(usual)[1])
        return usual

    @cached_property
    def _described(self) -> dict[str, list[Dataset]]:
        found = defaultdict(list)
        for dataset in self.bench.repository.datasets.values():
            if dataset.properties and dataset.project == self.folder:
                found[posixpath.dirname(dataset.span.file)].append(dataset)
        return found

    @cached_property
    def _by_folder(self) -> dict[str, list[DataTest]]:
        found = defaultdict(list)
        for test in self.tests:
            if test.kind in (Kind.GENERIC, Kind.SINGULAR):
                found[posixpath.dirname(test.span.file)].append(test)
        return found

    @cached_property
    def _properties(self) -> list[str]:
        files = dict.fromkeys(test.span.file for test in self.tests if test.kind is Kind.GENERIC)
        return [self.bench.files.text(file) for file in files]

    @cached_property
    def _generic_tests(self) -> set[str]:
        names = set()
        for folder in (*self.folders("macro-paths", "macros"), *self.folders("test-paths", "tests")):
            for file in self.bench.files.under(folder):
                if file.endswith(".sql"):
                    names.update(_DEFINITION.findall(self.bench.files.text(file)))
        return names
