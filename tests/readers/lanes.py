"""Reads a repository with one reader, and runs a test's query the way `Settings` describes."""

import shlex

import duckdb
import sqlglot

from dq_location.model.job import Invocation, Job, Tool, Trigger
from dq_location.model.query import relation
from dq_location.model.span import Location, Span
from dq_location.readers.context import Context
from dq_location.readers.tree import Tree

STEP = Span("ci.yml", 7)


def context_for(root, *commands, directory="."):
    """Each command, such as "soda scan checks.yml", is a step of one scheduled job."""
    words = [shlex.split(command) for command in commands]
    calls = tuple(Invocation(Tool(tool), tuple(rest), (Location(STEP),), directory) for tool, *rest in words)
    return Context(Tree(root), jobs=(Job("nightly", "CI", STEP, frozenset({Trigger.SCHEDULE}), calls),))


def fails(test, *tables):
    """`tables` are SELECTs, one for each dataset of the test's query."""
    with duckdb.connect() as db:
        for index, rows in enumerate(tables):
            db.execute(f"create table {relation(index)} as {rows}")
        sql = sqlglot.transpile(test.query.text, test.query.dialect, "duckdb")[0]
        settings = test.settings
        conditions = [settings.error_if.value] * (settings.severity.value == "error")
        conditions += [settings.warn_if.value] * settings.warnings_fail.value
        verdict = " or ".join(f"count(*) {condition}" for condition in conditions) or "false"
        return db.execute(f"select {verdict} from ({sql}) limit 1").fetchone() == (True,)


def column(*values):
    """A table whose one column is `x`."""
    cells = ", ".join("null" if value is None else repr(value) for value in values)
    return f"select unnest([{cells}]) as x"
