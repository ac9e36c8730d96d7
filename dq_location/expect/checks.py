"""Runs each expectation, and keeps a few of the rows that break it."""

from collections.abc import Iterator
from enum import StrEnum

from msgspec import Struct

from dq_location.expect.comparisons import breaches
from dq_location.expect.database import Database, DatabaseError
from dq_location.model import rule as rules
from dq_location.model.query import Query
from dq_location.model.table import Row
from dq_location.model.wording import counted
from dq_location.readers.expectations.expectation import Expectation
from dq_location.sql.text import identifier

SAMPLE_ROWS = 5


class State(StrEnum):
    PASSED = "pass"
    FAILED = "FAIL"
    # It could not be checked, which fails the run too.
    ERROR = "ERROR"


class Result(Struct, frozen=True):
    table: str
    expectation: Expectation
    state: State
    detail: str = ""
    # The header first.
    sample: tuple[Row, ...] = ()

    @property
    def title(self) -> str:
        return title_of(self.expectation)


def title_of(expectation: Expectation) -> str:
    columns = ", ".join(expectation.columns)
    return f"{expectation.name} ({columns})" if columns else expectation.name


def check(database: Database, table: str, expectation: Expectation) -> Result:
    if not expectation.rules:
        return Result(table, expectation, State.ERROR, "not locked yet; run with --lock")
    try:
        found = [breach for rule in expectation.rules for breach in _breach(database, table, rule)]
    except DatabaseError as error:
        return Result(table, expectation, State.ERROR, str(error))
    if not found:
        return Result(table, expectation, State.PASSED)
    return Result(table, expectation, State.FAILED, "; ".join(text for text, _ in found), found[0][1])


def _breach(database: Database, table: str, rule: rules.Rule) -> Iterator[tuple[str, tuple[Row, ...]]]:
    for query, cause in breaches(rule, table, database):
        count = database.fetch(f"select count(*) from ({database.sql(query)}) as failing").values[0][0]
        if count and not cause and isinstance(rule, rules.RowCount | rules.Statistic | rules.Recency):
            observed = _sample(database, query, ("observed",))[1][0]
            yield f"{_promise(rule)}, found {observed or 'none'}", ()
        elif count:
            columns = tuple(column.lower() for column in database.columns(table))
            rows = f"{counted(count, 'row')} in which {cause}" if cause else counted(count, "failing row")
            yield rows, _sample(database, query, columns)


def _sample(database: Database, query: Query, columns: tuple[str, ...]) -> tuple[Row, ...]:
    """As text and in order, so that the same data gives the same report."""
    texts = ", ".join(f"cast({identifier(column)} as text)" for column in columns)
    order = ", ".join(str(position + 1) for position in range(len(columns)))
    sql = f"select {texts} from ({database.sql(query)}) as failing order by {order} limit {SAMPLE_ROWS}"
    return (columns, *database.fetch(sql).values)


def _promise(rule: rules.RowCount | rules.Statistic | rules.Recency) -> str:
    if isinstance(rule, rules.Recency):
        return f"expected a value from the last {rule.seconds / 3600:g} hours"
    subject = rule.aggregate if isinstance(rule, rules.Statistic) else "count(*)"
    return f"expected {subject} {'=' if rule.bounds.high else '>='} {rule.bounds.low}"
