"""Faults to plant, and what happened when they were."""

from collections.abc import Mapping
from enum import StrEnum

from msgspec import Struct

from dq_location.model.data_test import Basis
from dq_location.model.incident import Course
from dq_location.model.span import Location
from dq_location.model.table import Table


class Oracle(StrEnum):
    ROW = "V553"
    JOB = "V554"
    STALE = "V555"
    EMPTY = "V556"
    INPUT = "V557"
    THRESHOLD = "V558"
    SLICE = "V559"
    NEW_MEMBER = "V560"
    PARTIAL_LOAD = "V561"
    LOGIC = "V562"
    FIX = "V563"
    DRIFT = "V564"


class Outcome(StrEnum):
    CAUGHT = "caught"
    SURVIVED = "survived"
    NOT_RUN = "not_run"


class Verdict(StrEnum):
    EFFECTIVE = "effective"
    WEAKENED = "weakened"
    INERT = "inert"
    UNPROVEN = "unproven"


class FaultKind(StrEnum):
    # V553: two rows with the same `columns`, a NULL, a value with no parent, a value in no list.
    DUPLICATE = "duplicate"
    NULL = "null"
    ORPHAN = "orphan"
    UNKNOWN_VALUE = "unknown value"
    # What got past `test`, shown to the dataset's other tests.
    VIOLATION = "violation"
    # V555: the newest row, by every time column, is older than any threshold.
    STALE = "stale"
    # V556.
    EMPTY = "empty"
    EMPTY_BATCH = "empty batch"
    # V557: a row of the model's input is loaded twice, so that `columns` repeat in its output.
    DUPLICATE_INPUT = "duplicate input"
    # V560: `columns` of the parent `other` gain a value that the model's CASE does not know.
    NEW_MEMBER = "new member"
    # V561.
    PARTIAL_LOAD = "partial load"
    # V562.
    LOGIC = "logic"
    # V564: a row of the detail `other` changes behind the aggregate.
    DRIFT = "drift"

    @property
    def oracle(self) -> Oracle:
        special = {FaultKind.EMPTY_BATCH: Oracle.EMPTY, FaultKind.DUPLICATE_INPUT: Oracle.INPUT}
        return special.get(self) or Oracle.__members__.get(self.name, Oracle.ROW)


class Fault(Struct, frozen=True):
    """Something that can go wrong with a dataset, to be put before every test that reads it."""

    kind: FaultKind
    dataset: str
    columns: tuple[str, ...] = ()
    other: str | None = None
    # The test that is under suspicion, whose own catch does not count.
    test: str | None = None
    # For NEW_MEMBER, the member; None for a value never seen before.
    value: str | None = None


# The columns that SQL reads from one of its numbered relations, as (the table's name for it, the SQL's).
Names = tuple[tuple[str, str], ...]


class Step(Struct, frozen=True):
    """Builds a dataset with DuckDB SQL over numbered relations."""

    dataset: str
    sql: str
    inputs: tuple[str, ...]
    # For each input; None for all of its columns.
    names: tuple[Names | None, ...]


class Experiment(Struct, frozen=True):
    """All that is needed to do an experiment again with another engine. Tables are by dataset id."""

    tests: tuple[str, ...]
    # Every test passes on these.
    clean: Mapping[str, Table]
    # The tables that the fault changed.
    planted: Mapping[str, Table]
    # Models that are built from those tables before the tests run, and the same with a mutation.
    steps: tuple[Step, ...] = ()
    mutated_steps: tuple[Step, ...] | None = None
    # Where the one test is a unit test, the rows that it expects of the one step.
    expected: Table | None = None


class Gap(StrEnum):
    """A kindred violation that passes a test which catches the plain one. The test is still a control."""

    NULL_COMPARED = "NULL in a comparison"
    NULL_IN_KEY = "NULL in a concatenated key"
    ZERO_DIVISOR = "zero in a divisor"
    MISSING_ROW = "row missing from one side"
    NO_ROWS = "no rows"
    REPEATED_ROW = "repeated row"
    OLD_ROW = "row before the window"
    MANY_ROWS = "many bad rows"
    DILUTED = "bad row among many good ones"
    PAST_LIMIT = "row past a limit"


class Proof(Struct, frozen=True):
    oracle: Oracle
    outcome: Outcome
    # None only when nothing ran.
    basis: Basis | None = None
    # The violation in words, such as "a second row with order_id = 2".
    planted: str = ""
    # Why it survived or could not be run.
    reason: str = ""
    # Tests that failed, and tests that saw the violation but only warned, tolerated it or are disabled.
    caught_by: tuple[str, ...] = ()
    noticed_by: tuple[str, ...] = ()
    # The line that let it through or that was mutated, where the experiment knows one.
    location: Location | None = None
    experiment: Experiment | None = None
    # For a logic mutant, the family of its change, such as "comparison boundary".
    operator: str = ""
    # Whether real dbt gave the same outcome; None when it was not asked.
    confirmed: bool | None = None
    # For a job that stops on a failure: its script lets the exit status of a warning pass.
    hides_warnings: bool = False
    # For a fault that was followed through the twin, what became of it.
    course: Course | None = None
    # For a survivor in the trial of a test, the gap that it shows, and the part of a key that was made NULL.
    gap: Gap | None = None
    column: str = ""


# The reason that a logic mutant is neither caught nor a survivor.
SAME_OUTPUT = "no input was found on which the mutant's output differs"


def not_run(oracle: Oracle, reason: str) -> Proof:
    return Proof(oracle, Outcome.NOT_RUN, reason=reason)


class Weakness(StrEnum):
    """Why a test let its own violation through."""

    DISABLED = "disabled"
    WARN_ONLY = "warn only"
    # Some bad rows pass and more of them fail.
    THRESHOLD = "threshold"
    # Any number of bad rows can pass: the threshold counts values, or a share.
    UNBOUNDED = "unbounded threshold"
    # `limit` or `fail_calc` keeps the count from ever reaching the threshold.
    UNREACHABLE = "unreachable threshold"
    ROLLING_SLICE = "rolling slice"
    EMPTY_SLICE = "unsatisfiable slice"
    # A test of age reads only recent rows, and so none once the feed is stale.
    STALE_SLICE = "slice empties when stale"
    # The rows that it compares with come from a seed that has none.
    EMPTY_SEED = "empty seed"
    MISSING_COLUMN = "missing column"
    # The SQL returns no row for the violation that the test is about, or for any data at all.
    BLIND = "blind SQL"
    # Freshness is read from the warehouse's metadata, which a load of no rows also moves.
    METADATA = "warehouse metadata"
    # SQL that catches some violations and is silenced by one NULL.
    NULL_BLIND = "NOT IN against NULLs"
    # A share or a ratio of integers loses its fraction before it is compared.
    TRUNCATED = "integer division"


class Trial(Struct, frozen=True):
    """One test, tried against the violation that it exists to catch."""

    verdict: Verdict
    proofs: tuple[Proof, ...]
    weaknesses: tuple[Weakness, ...] = ()
    # How many bad rows pass, where a threshold bounds that.
    tolerated_rows: int | None = None

    @property
    def gaps(self) -> tuple[Gap, ...]:
        return tuple(proof.gap for proof in self.proofs if proof.gap)
