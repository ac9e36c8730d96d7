"""SQL with its templating resolved and its tables replaced by numbered names."""

import re

from msgspec import Struct

RELATION = re.compile(r"\bdq_relation_(\d+)\b")
# Stands in the text wherever a template could not be expanded.
GAP = "dq_gap"


def relation(index: int) -> str:
    """The name that `Query.datasets[index]` has in the query's text."""
    return f"dq_relation_{index}"


class Assumption(Struct, frozen=True):
    """A value that stands in for a variable which has none."""

    reason: str
    value: str
    # It is the start or the end of a period that takes in every time, and so keeps no row out.
    open_ended: bool = False

    def __str__(self) -> str:
        return f"{self.reason}, so {self.value} stands in"


class Variable(Struct, frozen=True):
    """A value that a template read, and that a run may set otherwise."""

    name: str
    # Plain data, as JSON can hold it.
    value: object
    from_environment: bool = False


class Query(Struct, frozen=True):
    """One SELECT. Numbering the tables makes the same check on two datasets the same text."""

    text: str
    # A sqlglot dialect name.
    dialect: str
    datasets: tuple[str, ...]
    # What could not be expanded, such as a macro of a package that is not installed.
    gaps: tuple[str, ...] = ()
    assumed: tuple[Assumption, ...] = ()
    # The first dataset's name in the warehouse, where the text uses that word for one of its columns.
    namesake: str | None = None
