"""What every rule's function is, and the pieces from which it builds a candidate."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from dq_location.facts.index import Facts
from dq_location.model.data_test import DataTest
from dq_location.model.dataset import Dataset
from dq_location.model.finding import Candidate, DefectClass, Status, Subject
from dq_location.model.span import Location, Span

# So many commands or tests with the same flaw have one cause.
MIN_HABIT = 3


@dataclass(frozen=True, slots=True)
class Suspect:
    """Starts each candidate of one rule."""

    defect: DefectClass
    rule: str

    def __call__(self, subject: Subject, cause: str, title: str, *locations: Location | None) -> Candidate:
        cited = tuple(dict.fromkeys(location for location in locations if location))
        return Candidate(self.defect, self.rule, subject, cause, title, cited)


RuleFunction = Callable[[Facts, Suspect], Iterable[Candidate]]


def at_most(status: Status, candidate: Candidate, why: str, settle: str = "") -> Candidate:
    return replace(candidate, ceiling=status, caveat=why, settle=settle)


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


def dataset_setting(dataset: Dataset, **values: bool | str | list[str]) -> str:
    """Lines for `dq-scan.toml`; JSON's strings, lists and booleans are also TOML's."""
    lines = [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in values.items()]
    return "\n".join([f"[datasets.{json.dumps(dataset.name, ensure_ascii=False)}]", *lines])
