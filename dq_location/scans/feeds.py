"""What the repository shows about whether a dataset should keep receiving rows."""

import re
from dataclasses import replace
from pathlib import PurePosixPath

from dq_location.facts.controls import Catch, could_catch, is_about_time, is_about_volume
from dq_location.facts.flow import echoes
from dq_location.facts.index import Facts
from dq_location.model.dataset import Dataset, DatasetKind, Materialization
from dq_location.model.job import Runs
from dq_location.model.proof import Fault, FaultKind
from dq_location.model.span import Location
from dq_location.scans.rule import folder_of

# Tables that never grow, or that are drained after each use.
_NO_FEED = re.compile(r"(?<![a-z])(?:seeds?|static|lookups?|te?mp|delta)(?![a-z])")


def is_static(dataset: Dataset, facts: Facts) -> bool:
    """The user's settings are believed; a switched-off check only if no model waits for new rows."""
    return dataset.static.value and (dataset.static.known or not _waiting_reader(dataset, facts))


def new_rows_expected(dataset: Dataset, facts: Facts) -> Location | None:
    if dataset.static.value:
        return _waiting_reader(dataset, facts)
    if column := dataset.load_column.value:
        return Location(dataset.load_column.origin or dataset.span, f"{column} says when rows arrive")
    for test in facts.guarding(dataset.id):
        if is_about_time(test):
            return Location(test.span, f"{test.name} shows that rows are expected")
    if facts.incremental(dataset.id) and not _NO_FEED.search(dataset.name.lower()):
        origin = dataset.increment.origin or dataset.materialization.origin
        return Location(origin or dataset.span, "each run looks for new rows")
    return _waiting_reader(dataset, facts)


def rows_expected(dataset: Dataset, facts: Facts) -> Location | None:
    """A row count shows that the table should hold rows, though not that it should gain any."""
    counts = (test for test in facts.guarding(dataset.id) if is_about_volume(test))
    counted = (Location(test.span, f"{test.name} shows that rows are expected") for test in counts)
    return new_rows_expected(dataset, facts) or next(counted, None)


def _waiting_reader(dataset: Dataset, facts: Facts) -> Location | None:
    if _NO_FEED.search(dataset.name.lower()):
        return None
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
    incremental = dataset.materialization.value is Materialization.INCREMENTAL
    noun = "incremental models" if incremental else "tables"
    return f"{area_of(dataset)} {noun}", f"{noun} in {area_of(dataset)}"


def area_of(dataset: Dataset) -> str:
    """Its folder, down to such as `models/marts`: one habit of a team is one finding, not one a folder."""
    project = PurePosixPath(dataset.project).parts
    return str(PurePosixPath(*PurePosixPath(folder_of(dataset)).parts[: len(project) + 2]))


def twin_guards(fault: Fault, facts: Facts) -> str:
    """Why the fault is caught, where another project declares the same source and checks it."""
    for twin in facts.namesakes(fault.dataset):
        for test in facts.strict(twin):
            idle = facts.evidence.executions[test.id].runs in (Runs.NEVER, Runs.IGNORED)
            if not idle and could_catch(test, replace(fault, dataset=twin), facts) is Catch.YES:
                return f"{facts.describe(test)} ({test.span}) checks the same table in another project"
    return ""
