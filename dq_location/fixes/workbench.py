"""What a writer works from, and the draft that it hands back."""

from collections.abc import Callable, Collection

from msgspec import Struct

from dq_location.fixes.files import Declined, Files
from dq_location.fixes.yaml.document import Change, Document, Place
from dq_location.model.data_test import DataTest, UnitCase
from dq_location.model.dataset import Dataset, Framework
from dq_location.model.evidence import Evidence
from dq_location.model.proof import Proof
from dq_location.model.remedy import Edit
from dq_location.model.repository import Lane, Repository
from dq_location.model.rule import Rule
from dq_location.model.span import Span

# Given a model and perhaps a mutant, a unit test that catches it and the proof that it survives today.
UnitTestFor = Callable[[str, str | None], tuple[UnitCase, Proof] | None]


class Member(Struct, frozen=True):
    """A member of a bracketed list that is not there yet. Members for one place share the brackets."""

    file: str
    at: int
    opening: str
    text: str
    closing: str


class Draft(Struct, frozen=True):
    """One remedy as changes to files. It is not offered until it has been proved."""

    changes: tuple[Change | Edit | Member, ...]
    cautions: tuple[str, ...] = ()
    # The name of the test that it adds, for when the test has no rule to be known by.
    adds: str | None = None
    # The logic mutant that its unit test is there to catch.
    mutant: str | None = None


class Workbench(Struct, frozen=True):
    files: Files
    evidence: Evidence
    unit_test_for: UnitTestFor
    # Given a dataset, its columns that hold a date or a time in the twin.
    time_columns: Callable[[str], Collection[str]]
    _documents: dict[str, Document] = {}

    @property
    def repository(self) -> Repository:
        return self.evidence.repository

    def lane(self, framework: Framework, project: str) -> Lane:
        lanes = (it for it in self.repository.lanes if (it.framework, it.project) == (framework, project))
        return next(lanes, Lane(framework, project))

    def document(self, path: str) -> Document:
        """A file that is not there is an empty document."""
        if path not in self._documents:
            self._documents[path] = Document(path, self.files.text(path) if path in self.files else "")
        return self._documents[path]

    def key_at(self, span: Span, *keys: str) -> Place:
        return self.document(span.file).key_on_line(span.line, *keys)


class Writer:
    """Drafts remedies in the syntax of one project. Whatever it cannot write, it declines."""

    def __init__(self, folder: str, bench: Workbench) -> None:
        self.folder, self.bench = folder, bench

    def guarding(self, dataset: Dataset) -> list[DataTest]:
        """The dataset's tests in its own framework."""
        tests = self.bench.repository.tests_reading(dataset.id)
        return [test for test in tests if (test.dataset, test.framework) == (dataset.id, dataset.framework)]

    def tighten(self, test: DataTest, setting: str, together: Collection[str]) -> Draft:
        """`together` holds all the tests that the same finding tightens."""
        raise Declined(f"settings of {test.framework} tests are not edited")

    def add_test(self, dataset: Dataset, rule: Rule) -> Draft:
        raise Declined(f"{dataset.framework} tests are not written")

    def add_unit_test(self, dataset: Dataset, mutant: str | None) -> Draft:
        raise Declined(f"{dataset.framework} unit tests are not written")


def new_file(path: str, text: str) -> Edit:
    return Edit(path, 0, 0, text)


def is_yaml(span: Span) -> bool:
    return span.file.lower().endswith((".yml", ".yaml"))
