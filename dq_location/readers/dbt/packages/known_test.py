"""What a package's test promises, and SQL that behaves as its macro does."""

from collections.abc import Callable
from functools import cached_property
from typing import TypeVar

from msgspec import Struct

from dq_location.model.query import Query
from dq_location.model.rule import Rule
from dq_location.readers.dbt.packages.arguments import MODEL, OTHER, Arguments
from dq_location.readers.dbt.test_call import TestCall
from dq_location.sql.parse import Untranslatable


class Check(Struct, frozen=True):
    """A test before any slice is applied. `sql` is DuckDB's, over `MODEL` and the `other` dataset."""

    sql: str
    rules: tuple[Rule, ...] = ()
    other: str | None = None
    fail_calc: str | None = None
    tolerated_share: float = 0.0
    advisory: bool = False


Macro = TypeVar("Macro", bound=Callable[..., Check])


class Package:
    """A package's tests by name. Each takes `Arguments`, then its macro's parameters."""

    def __init__(self, prefix: str = "") -> None:
        self.prefix = prefix
        self.tests: dict[str, Callable[..., Check]] = {}

    def test(self, macro: Macro) -> Macro:
        self.tests[self.prefix + macro.__name__] = macro
        return macro


class KnownTest(Struct, frozen=True, dict=True):
    call: TestCall
    rules: tuple[Rule, ...] = ()
    advisory: bool = False
    tolerated_share: float = 0.0
    # The slice that the test's own arguments ask for, in the call's dialect.
    where: str | None = None
    # The macro's own, which replaces the default count.
    fail_calc: str | None = None
    # The unsliced test, or why there is none.
    check: Check | str = ""

    @property
    def query(self) -> Query | None:
        """Built on first use, with both the call's `where` and this one applied."""
        return self._sliced if isinstance(self._sliced, Query) else None

    @property
    def unreadable(self) -> str:
        return self._sliced if isinstance(self._sliced, str) else ""

    @cached_property
    def _sliced(self) -> Query | str:
        if isinstance(self.check, str):
            return self.check
        try:
            slices = [f"({Arguments(self.call).sql(text)})" for text in (self.call.where, self.where) if text]
        except Untranslatable as error:
            return str(error)
        text, other = self.check.sql, self.check.other
        if slices:
            text = text.replace(MODEL, f"(select * from {MODEL} where {' and '.join(slices)})")
        if other in (None, self.call.dataset):
            return Query(text.replace(OTHER, MODEL), "duckdb", (self.call.dataset,))
        return Query(text, "duckdb", (self.call.dataset, str(other)))
