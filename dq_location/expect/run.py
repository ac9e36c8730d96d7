"""One `dq-scan expect`: the file, its SQL, its results and its lock."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from dq_location.expect.checks import Result, State, check, title_of
from dq_location.expect.database import Database, DatabaseError
from dq_location.expect.links import Links, check_links
from dq_location.expect.lock import locked, observe
from dq_location.expect.statements import Engine, statement
from dq_location.fixes.disk import write_all
from dq_location.readers.expectations.document import Entry, entries_of
from dq_location.readers.expectations.expectation import Expectation, Tier, expectations_of
from dq_location.readers.tree import Tree, Unreadable
from dq_location.report.plain import printable
from dq_location.sql.parse import Untranslatable
from dq_location.sql.rules import failing_rows


@dataclass(frozen=True)
class _OneFile(Tree):
    """Spares the walk through whatever else is in the file's folder."""

    file: Path = Path()

    @cached_property
    def _readable(self) -> dict[str, bool]:
        return {str(self.file): True} if self.file.is_file() else {}


class Suite(Struct, frozen=True):
    tree: Tree
    path: str
    entries: Sequence[Entry]
    # Each with its table's name.
    expectations: Sequence[tuple[str, Expectation]]


def open_suite(file: Path, text: str | None = None) -> Suite:
    """The file's expectations or, given `text`, those that it would hold. Raises `Unreadable`."""
    tree = _OneFile(Path(), overlay={} if text is None else {str(file): text}, file=file)
    entries = entries_of(tree, str(file))
    expectations = [(entry.name, each) for entry in entries for each in expectations_of(entry)]
    if not expectations:
        raise Unreadable(entries[0].span, "the file expects nothing, so it could never fail")
    return Suite(tree, str(file), entries, expectations)


def statements(suite: Suite, engine: Engine) -> Iterator[str]:
    """Each returns no row when its expectation holds."""
    for table, expectation in suite.expectations:
        yield printable(f"-- {table}: {expectation.tier}: {title_of(expectation)}")
        if not expectation.rules:
            yield "-- not locked yet"
        try:
            yield from (f"{statement(failing_rows(rule, table), engine)};" for rule in expectation.rules)
        except Untranslatable as error:
            raise Unreadable(expectation.span, str(error)) from error


def results_of(suite: Suite, database: Database) -> list[Result]:
    return [check(database, table, expectation) for table, expectation in suite.expectations]


def lockable(results: Sequence[Result]) -> bool:
    """Counts of data that breaks a lasting rule are not worth keeping."""
    return all(r.state is State.PASSED for r in results if r.expectation.tier is not Tier.SNAPSHOT)


def lock(suite: Suite, database: Database) -> Suite:
    """Rewrites the file, once it is sure that nothing but the snapshots would change. Raises `NotWritten`."""
    original = suite.tree.verbatim(suite.path)
    snapshots = {entry.name: observe(database, entry) for entry in suite.entries}
    text = locked(original, suite.path, snapshots)
    after = open_suite(Path(suite.path), text)
    if _lasting(after) != _lasting(suite):
        raise Unreadable(suite.entries[0].span, "--lock cannot rewrite this layout; the file is unchanged")
    file = Path(suite.path).resolve()
    write_all(file.parent, {file.name: original}, {file.name: text})
    return after


def links_of(suite: Suite, database: Database, written: str) -> list[Links]:
    """For `column` in every table that has it, or for `table.column`."""
    table, _, column = written.lower().rpartition(".")
    named = [entry.name for entry in suite.entries if table in ("", entry.name.lower())]
    having = [name for name in named if column in map(str.lower, database.columns(name))]
    if not having:
        raise DatabaseError(f"--check-urls: no table in the file has the column {written}")
    return [check_links(database, name, column) for name in having]


def _lasting(suite: Suite) -> list[object]:
    return [(table, each.rules) for table, each in suite.expectations if each.tier is not Tier.SNAPSHOT]
