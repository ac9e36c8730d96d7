"""What the repository shows about whether a dataset should keep receiving rows."""

from dq_location.facts.controls import is_about_time, is_about_volume
from dq_location.facts.flow import echoes
from dq_location.facts.index import Facts
from dq_location.model.dataset import Dataset, DatasetKind
from dq_location.model.proof import Fault, FaultKind
from dq_location.model.span import Location
from dq_location.scans.rule import folder_of


def rows_expected(dataset: Dataset, facts: Facts) -> Location | None:
    if column := dataset.load_column.value:
        return Location(dataset.load_column.origin or dataset.span, f"{column} says when rows arrive")
    for test in facts.guarding(dataset.id):
        if is_about_time(test) or is_about_volume(test):
            return Location(test.span, f"{test.name} shows that rows are expected")
    if dataset.increment.value:
        return Location(dataset.increment.origin or dataset.span, "each run looks for new rows")
    # A lookup table that an incremental model only joins in may never change, so follow the driving rows.
    for echo in echoes(Fault(FaultKind.STALE, dataset.id), facts):
        if facts.incremental(echo.dataset):
            reader = facts.datasets[echo.dataset]
            return Location(reader.span, f"the incremental model {reader.name} waits for its rows")
    return None


def feed_of(dataset: Dataset) -> tuple[str, str]:
    """What a group of such datasets is called: an identity, and words for a title."""
    source, qualified, _ = dataset.name.rpartition(".")
    if dataset.kind is DatasetKind.SOURCE and qualified:
        return f"{dataset.project} {source}", f"tables of the source {source}"
    noun = "incremental models" if dataset.kind is DatasetKind.MODEL else "tables"
    return f"{folder_of(dataset)} {noun}", f"{noun} in {folder_of(dataset)}"
