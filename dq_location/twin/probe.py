"""A test that is ready to run, and its framework's rule for turning a result into pass or fail."""

from collections.abc import Callable, Collection
from functools import lru_cache

from msgspec import Struct
from sqlglot import exp

from dq_location.model.data_test import ROW_COUNT, DataTest
from dq_location.model.rule import HasColumns, Reference, rule_columns
from dq_location.model.table import Table
from dq_location.sql.parse import Untranslatable, parse, to_duckdb
from dq_location.twin import scratch
from dq_location.twin.program import Program, compile_query
from dq_location.twin.scratch import BadValue, SqlFailed
from dq_location.twin.tables import Tables, nulls_of

# The distinct runs of a test on planted data since it was last emptied; identical ones count once.
executed: set[int] = set()


class Probe(Struct, frozen=True):
    """Every method that runs SQL raises `SqlFailed`."""

    test: DataTest
    program: Program
    # The test's settings, as DuckDB SQL.
    fail_calc: str
    error_if: str
    warn_if: str

    def inputs(self, tables: Tables) -> tuple[Table, ...]:
        """The tables as the test sees them. Most tests count NULLs, and then most tables look alike."""
        inputs = self.program.inputs(tables)
        counts_nulls = self.program.sees_only_nulls and self.fail_calc == ROW_COUNT
        return tuple(map(nulls_of, inputs)) if counts_nulls else inputs

    def failures(self, tables: Tables, *, limited: bool = False, in_rows: bool = False) -> float:
        limit = self.test.settings.limit.value if limited else None
        return self._count(self.inputs(tables), ROW_COUNT if in_rows else self.fail_calc, limit)

    def _count(self, inputs: tuple[Table, ...], fail_calc: str, limit: int | None) -> float:
        rows = f"({self.program.sql}) as failing"
        if limit is not None:
            rows = f"(select * from {rows} limit {int(limit)}) as limited"
        value = scratch.scalar(f"select {fail_calc} from {rows}", inputs)
        try:
            return float(value)
        except (TypeError, ValueError) as error:
            raise BadValue("its failure count is not a number, which is an error and no verdict") from error

    def sees(self, tables: Tables) -> bool:
        """Whether its SQL finds something wrong, whatever the settings then make of that."""
        return self._objects(self.failures(tables))

    def _objects(self, failures: float) -> bool:
        # A few tests are written to fail when they find nothing.
        return holds(self.error_if, failures) if holds(self.error_if, 0) else failures != 0

    def fails(self, tables: Tables) -> bool:
        """Whether the framework would report a failure."""
        return self.verdict(self.inputs(tables))[0]

    def verdict(self, inputs: tuple[Table, ...]) -> tuple[bool, bool]:
        """Whether it `fails` on its `inputs`, and `sees`. This is the experiment that is counted."""
        executed.add(hash((self.program.sql, inputs)))
        limit = self.test.settings.limit.value
        counted = self._count(inputs, self.fail_calc, limit)
        found = counted if limit is None else self._count(inputs, self.fail_calc, None)
        return self.stops_at(counted), self._objects(found)

    def stops_at(self, failures: float) -> bool:
        settings = self.test.settings
        errors = settings.severity.value == "error" and holds(self.error_if, failures)
        return self.test.enabled and (
            errors or (settings.warnings_fail.value and holds(self.warn_if, failures))
        )

    def passes(self, tables: Tables) -> bool:
        """Whether the tables can be a baseline: the SQL runs on them and finds nothing."""
        try:
            return all(dataset in tables for dataset in self.program.datasets) and not self.sees(tables)
        except SqlFailed:
            return False


def prepare(test: DataTest, known: Callable[[str], Collection[str]]) -> Probe:
    """Raises `Untranslatable`."""
    if test.query is None:
        raise Untranslatable(test.unreadable or "its SQL is not known")
    settings = test.settings
    named = [column for rule in test.rules for column in rule_columns(rule)]
    named += [column for rule in test.rules if isinstance(rule, Reference) for column in rule.parent_columns]
    named += test.columns
    fail_calc = _scalar_sql(settings.fail_calc.value, test.dialect)
    # A `fail_calc` may name a column of the table, which a `select *` passes on.
    wanted = (
        tuple(column for column in named if column in fail_calc.lower()) if fail_calc != ROW_COUNT else ()
    )
    anonymous = [column for column in named if column not in wanted]
    program = compile_query(test.query, anonymous=anonymous, wanted=wanted, known=known)
    for rule in test.rules:
        if isinstance(rule, HasColumns):
            program = program.also_reading(test.reads[0], rule.columns)
    error_if, warn_if = (
        _scalar_sql(f"failures {s.value}", test.dialect) for s in (settings.error_if, settings.warn_if)
    )
    return Probe(test, program, fail_calc, error_if, warn_if)


@lru_cache(maxsize=4096)
def holds(condition: str, failures: float) -> bool:
    return bool(scratch.scalar(f"select {condition} from (select {failures!r} as failures)"))


@lru_cache(maxsize=1024)
def _scalar_sql(text: str, dialect: str) -> str:
    if text == ROW_COUNT:
        return text
    tree = parse(text, dialect)
    if not isinstance(tree, exp.Condition | exp.Subquery):
        raise Untranslatable(f"the setting `{text}` is not an expression")
    return to_duckdb(tree)
