"""What the repository shows about whether a dataset should keep receiving rows."""

import re
from collections.abc import Iterator

from dq_location.facts.controls import is_about_time, is_about_volume
from dq_location.facts.flow import echoes
from dq_location.facts.index import Facts, once_per_dataset
from dq_location.facts.leniency import is_stubbed
from dq_location.facts.usage import Standing, holds_fixtures
from dq_location.model.data_test import DataTest
from dq_location.model.dataset import Dataset, DatasetKind
from dq_location.model.proof import Fault, FaultKind
from dq_location.model.span import Location

# Tables that never grow, are drained after each use, are best left empty, or are the warehouse's own.
_NO_FEED = re.compile(
    r"(?<![a-z])(?:seeds?|static|lookups?|te?mp|delta|quarantined?|invalid[a-z]*|rejects|dead_?letters?|dlq)(?![a-z])"
    r"|_(?:archived?|legacy|historical|backfill|old|errors|failures|retry|retries)$"
    r"|(?:information_schema|pg_catalog|(?:snowflake_|^)(?:account|organization)_usage)\."
)
_AT_REST_TAGS = frozenset({"static", "stale", "frozen", "legacy", "archived", "retired", "inactive"})
_AT_REST_DESCRIPTION = re.compile(
    r"^\W*(?:deprecated\b|(?:archived|frozen|static)(?:[.,:\]]| table| data| lookup| list| reference))"
    r"|\bsample dataset\b"
    r"|\bone[- ](?:time|off) (?:load|import|upload|backfill|export|dump)"
    r"|\b(?:no longer|never) (?:updated|changes|loaded|maintained|populated|refreshed|synced)"
)


def in_use(facts: Facts, *kinds: DatasetKind) -> Iterator[Dataset]:
    """Source files are often generated for a whole warehouse, and most of their tables are never read."""
    for dataset in facts.own(*kinds):
        name = dataset.id
        unread = dataset.kind is DatasetKind.SOURCE and not facts.repository.children(name)
        if not unread or facts.guarding(name) or facts.use(name).consumed:
            yield dataset


def under_integration_tests(facts: Facts) -> set[str]:
    """A package builds its models on fixtures, often twice, and compares the result with expected rows."""
    read = {
        name for test in facts.tests if test.enabled and holds_fixtures(test.project) for name in test.reads
    }
    return read | facts.repository.ancestors(read)


def is_static(dataset: Dataset, facts: Facts) -> bool:
    """The user's settings are believed; a switched-off check only if no model waits for new rows."""
    return dataset.static.value and (dataset.static.known or not _waiting_reader(dataset, facts))


def looks_silenced(dataset: Dataset) -> bool:
    """Its check is off, yet its own entry names a load column and nothing says that it is at rest."""
    origin = dataset.load_column.origin
    own = origin is not None and origin.file == dataset.span.file and origin >= dataset.span
    return own and bool(dataset.load_column.value) and not dataset.static.known and _may_be_fed(dataset)


def new_rows_expected(dataset: Dataset, facts: Facts) -> Location | None:
    if dataset.static.value:
        return _waiting_reader(dataset, facts)
    if (column := dataset.load_column.value) and not _said_to_be_at_rest(dataset):
        return Location(dataset.load_column.origin or dataset.span, f"{column} says when rows arrive")
    for test in facts.guarding(dataset.id):
        if promises_new_rows(test):
            return Location(test.span, f"{test.name} shows that rows are expected")
    if _looks_for_rows(dataset, facts) and _may_be_fed(dataset):
        origin = dataset.increment.origin or dataset.materialization.origin
        return Location(origin or dataset.span, "each run looks for new rows")
    return _waiting_reader(dataset, facts)


def promises_new_rows(test: DataTest) -> bool:
    """A query over several tables may take the newest rows of one only to compare them with another."""
    return is_about_time(test) and (bool(test.rules) or len(test.reads) == 1)


def rows_expected(dataset: Dataset, facts: Facts) -> Location | None:
    """A row count shows that the table should hold rows, though not that it should gain any."""
    counts = (test for test in facts.guarding(dataset.id) if is_about_volume(test))
    counted = (Location(test.span, f"{test.name} shows that rows are expected") for test in counts)
    return new_rows_expected(dataset, facts) or next(counted, None)


@once_per_dataset
def _waiting_reader(dataset: Dataset, facts: Facts) -> Location | None:
    if not _may_be_fed(dataset):
        return None
    # A lookup table that an incremental model only joins in may never change, so follow the driving rows.
    for echo in echoes(Fault(FaultKind.STALE, dataset.id), facts):
        reader = facts.datasets[echo.dataset]
        if _looks_for_rows(reader, facts) and facts.use(reader.id).standing is not Standing.SCRATCH:
            return Location(reader.span, f"the incremental model {reader.name} waits for its rows")
    return None


def _looks_for_rows(dataset: Dataset, facts: Facts) -> bool:
    """An incremental model that reads nothing only makes a table, for a hook or a program to fill."""
    reads = dataset.parents or dataset.increment.value or facts.shape(dataset.id).unreadable
    stopped = is_stubbed(dataset.increment.value)
    return facts.incremental(dataset.id) and bool(reads) and not stopped and not _said_to_be_at_rest(dataset)


def _may_be_fed(dataset: Dataset) -> bool:
    return not _NO_FEED.search(dataset.name.lower()) and not _said_to_be_at_rest(dataset)


def _said_to_be_at_rest(dataset: Dataset) -> bool:
    tagged = not _AT_REST_TAGS.isdisjoint(map(str.lower, dataset.tags))
    descriptions = (dataset.description, dataset.source_description)
    return tagged or any(_AT_REST_DESCRIPTION.search(text.lower()) for text in descriptions)
