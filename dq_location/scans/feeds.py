"""What the repository shows about whether a dataset should keep receiving rows."""

from collections.abc import Iterator

from dq_location.facts import hints
from dq_location.facts.controls import is_about_time, is_about_volume
from dq_location.facts.index import Facts, once_for_each
from dq_location.facts.usage import Standing
from dq_location.model.data_test import DataTest
from dq_location.model.dataset import Dataset, DatasetKind
from dq_location.model.ground import Ground, Point, declared, hint
from dq_location.model.job import Runs
from dq_location.model.span import Location
from dq_location.scans.runners import production_of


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
        name
        for test in facts.tests
        if test.enabled and hints.holds_fixtures(test.project)
        for name in test.reads
    }
    return read | facts.repository.ancestors(read)


def is_static(dataset: Dataset, facts: Facts) -> bool:
    """The user's settings are believed; a switched-off check only if no model waits for new rows."""
    return dataset.static.value and (dataset.static.known or not _waiting_reader(dataset, facts))


def looks_silenced(dataset: Dataset) -> bool:
    """Its check is off, yet its own entry names a load column and nothing says that it is at rest."""
    origin = dataset.load_column.origin
    own = origin is not None and origin.file == dataset.span.file and origin >= dataset.span
    return own and bool(dataset.load_column.value) and not dataset.static.known and hints.may_be_fed(dataset)


def new_rows_expected(dataset: Dataset, facts: Facts) -> Location | None:
    if dataset.static.value:
        return _waiting_reader(dataset, facts)
    if (column := dataset.load_column.value) and not hints.looks_at_rest(dataset):
        return Location(dataset.load_column.origin or dataset.span, f"{column} says when rows arrive")
    for test in facts.guarding(dataset.id):
        if promises_new_rows(test):
            return Location(test.span, f"{test.name} shows that rows are expected")
    if _looks_for_rows(dataset, facts) and hints.may_be_fed(dataset):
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


def other_watchers(dataset: Dataset, facts: Facts) -> Iterator[Ground]:
    """What may notice a stopped or empty feed, and is beyond the experiments."""
    monitors = facts.once(_monitors)
    for name in (dataset.id, *sorted(facts.driven_by(dataset.id))) if monitors else ():
        if name in monitors:
            yield declared(Point.UNSETTLED, monitors[name])
    if dataset.id in facts.once(under_integration_tests):
        yield hint(
            Point.UNSETTLED,
            "it belongs to a package, whose users may have no such rows, and integration tests read it",
        )
    if dataset.kind is DatasetKind.SOURCE and (writer := facts.once(_writers).get(dataset.table)):
        yield hint(
            Point.UNSETTLED, f"it may be the table that {writer.name} ({writer.span}) writes, and no feed"
        )


def _monitors(facts: Facts) -> dict[str | None, str]:
    found: dict[str | None, str] = {}
    for test in facts.tests:
        named = hints.LOAD_MONITOR.search(test.name)
        # A monitor that only warns is still heard, so its severity does not matter.
        if test.advisory and named and facts.evidence.executions[test.id].runs is not Runs.NEVER:
            found[test.dataset] = f"the statistical monitor {facts.cited(test)} may notice it"
        elif _may_be_on_elsewhere(test, facts) and (named or is_about_time(test) or is_about_volume(test)):
            found[test.dataset] = f"a production job elsewhere may switch on {facts.cited(test)}"
    return found


def _may_be_on_elsewhere(test: DataTest, facts: Facts) -> bool:
    dropped = test.discard and not test.discard.by_variable
    return not (test.enabled or dropped or facts.once(production_of).of_test(test))


def _writers(facts: Facts) -> dict[str, Dataset]:
    """By table name, without those that are named after a source that they read."""
    datasets, repository = facts.datasets, facts.repository
    built = [it for it in datasets.values() if it.kind in (DatasetKind.MODEL, DatasetKind.SNAPSHOT)]
    tables = {model.table for model in built}
    sources = [it for it in facts.own(DatasetKind.SOURCE) if it.table in tables]
    readers = {(it.table, name) for it in sources for name in repository.descendants([it.id])}
    return {it.table: it for it in built if (it.table, it.id) not in readers}


@once_for_each
def _waiting_reader(dataset: Dataset, facts: Facts) -> Location | None:
    if not hints.may_be_fed(dataset):
        return None
    for reader in map(facts.datasets.__getitem__, sorted(facts.driven_by(dataset.id))):
        # One with no incremental branch and no key stores a copy of the present state on each run.
        waits = reader.increment.value or reader.unique_key.value
        if waits and _looks_for_rows(reader, facts) and facts.use(reader.id).standing is not Standing.SCRATCH:
            return Location(reader.span, f"the incremental model {reader.name} waits for its rows")
    return None


@once_for_each
def _looks_for_rows(dataset: Dataset, facts: Facts) -> bool:
    """An incremental model that reads nothing only makes a table, for a hook or a program to fill."""
    if not facts.incremental(dataset.id) or hints.looks_at_rest(dataset):
        return False
    if dataset.increment.value:
        return not facts.shape(dataset.id).loads_nothing
    return bool(dataset.parents or facts.shape(dataset.id).unreadable)
