"""What every rule's function is, and the pieces from which it builds a claim."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import PurePosixPath
from textwrap import shorten
from typing import TypedDict, Unpack

from msgspec import Struct

from dq_location.facts.index import Facts
from dq_location.model.claim import Claim
from dq_location.model.data_test import DataTest
from dq_location.model.dataset import Dataset
from dq_location.model.finding import DefectClass, Severity, Subject
from dq_location.model.ground import Ground, Point, declared
from dq_location.model.proof import Fault, Proof
from dq_location.model.remedy import Remedy
from dq_location.model.span import Location, Span
from dq_location.scans.statements import gives_a_reason

# So many commands or tests with the same flaw have one cause.
MIN_PATTERN = 3
MAX_REASON = 160


class Details(TypedDict, total=False):
    """The fields of a `Claim` that a rule may leave out."""

    advice: str
    headline: str
    other_causes: tuple[str, ...]
    violation: Fault | None
    faults: tuple[Fault, ...]
    proofs: tuple[Proof, ...]
    remedies: tuple[Remedy, ...]
    also: tuple[DefectClass, ...]
    misled: bool
    severity: Severity


class Propose(Struct, frozen=True):
    """Makes the claims of one rule."""

    defect: DefectClass
    rule: str

    def __call__(
        self,
        subject: Subject,
        cause: str,
        title: str,
        *locations: Location | None,
        grounds: Iterable[Ground] = (),
        **details: Unpack[Details],
    ) -> Claim:
        cited = tuple(dict.fromkeys(location for location in locations if location))
        return Claim(self.defect, self.rule, subject, cause, title, cited, grounds=tuple(grounds), **details)


RuleFunction = Callable[[Facts, Propose], Iterable[Claim]]


def decision(span: Span | None, facts: Facts) -> Iterator[Ground]:
    """The reason that is written beside a lenient line."""
    comment = facts.repository.comments.get(span) if span else None
    if comment and gives_a_reason(comment.note, on_its_line=comment.span == span):
        quoted = shorten(comment.note, MAX_REASON, placeholder=" ...")
        yield declared(
            Point.DECISION, f'a reason is written beside it: "{quoted}"', Location(comment.span, "the reason")
        )


def subject_of(test: DataTest) -> Subject:
    return Subject(test.dataset, test.columns[0] if len(test.columns) == 1 else None, test.id)


def cite(span: Span | None, note: str) -> Location | None:
    return Location(span, note) if span else None


def entry_of(dataset: Dataset, note: str) -> Location:
    """Where a missing test would go."""
    return Location(dataset.properties or dataset.span, note)


def column_entry(dataset: Dataset, column: str, note: str) -> Location:
    span = next((entry.span for entry in dataset.columns if entry.name == column), None)
    return cite(span, note) or entry_of(dataset, note)


def description_of(dataset: Dataset, column: str) -> str:
    """In lower case."""
    return next((entry.description.lower().strip() for entry in dataset.columns if entry.name == column), "")


def sql_line(dataset: Dataset, line: int, note: str) -> Location:
    """The place in the model's file of a line of its rendered SQL."""
    return Location(dataset.place_of(line), note)


def folder_of(dataset: Dataset) -> str:
    return str(PurePosixPath(dataset.span.file).parent)


def listed(names: Iterable[str], most: int = 6) -> str:
    """
    >>> listed("abcd", 2)
    'a, b and 2 more'
    """
    names = list(names)
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
