"""What happens to tables in real life, and what becomes of a fault on its way through the pipeline."""

from enum import StrEnum

from msgspec import Struct

from dq_location.model.table import Table


class IncidentKind(StrEnum):
    DUPLICATE_ROW = "duplicate row"
    BATCH_TWICE = "batch twice"
    EMPTY_LOAD = "empty load"
    PARTIAL_LOAD = "partial load"
    STALE_FEED = "stale feed"
    LATE_ROW = "late row"
    NULL_KEY = "NULL key"
    ALL_NULL = "all NULL"
    UNIT_CHANGE = "unit change"
    NEW_VALUE = "new value"
    ORPHAN = "orphan"
    DROPPED_COLUMN = "dropped column"


# The others happen to a whole table.
COLUMN_KINDS = tuple(IncidentKind)[tuple(IncidentKind).index(IncidentKind.ALL_NULL) :]


class Incident(Struct, frozen=True):
    kind: IncidentKind
    dataset: str
    # A NULL key with no column is in whichever key the twin knows.
    column: str | None = None


class Fate(StrEnum):
    # A test that gates a job fails, or a build errors, and for no row does it reach a consumer uncaught.
    STOPPED = "stopped"
    # The same, but no job is known to stop for it.
    UNGATED = "ungated"
    # Caught for some rows, and reaches a consumer for others.
    PARTLY = "partly"
    SURVIVED = "survived"
    # Nothing fails, and no consumer's rows change.
    ABSORBED = "absorbed"
    NOT_RUN = "not_run"


class Harm(Struct, frozen=True):
    """What a fault does to a dataset that people or programs read."""

    consumer: str
    # A few of the rows that differ, in the columns that tell.
    before: Table
    after: Table
    # What is said of the consumer, or of its `column`: "goes from 120 to 240".
    change: str
    # The datasets that the fault changed on its way, from where it was planted.
    path: tuple[str, ...]
    column: str | None = None


class Course(Struct, frozen=True):
    fate: Fate
    # The fault in words, such as "a second row with order_id = 2".
    planted: str = ""
    # Why it could not be followed to its end.
    reason: str = ""
    # Test ids: those that failed, that saw it and did not fail, and that it reached but that could not judge.
    caught_by: tuple[str, ...] = ()
    noticed_by: tuple[str, ...] = ()
    unheard: tuple[str, ...] = ()
    # Models and tests whose SQL raised an error.
    broken: tuple[str, ...] = ()
    # The way to the first test or model that failed.
    path: tuple[str, ...] = ()
    harm: tuple[Harm, ...] = ()
    # Whether a consumer's rows change if no test stops the build; None if that is not known.
    harmful: bool | None = None


class TwinState(StrEnum):
    BUILT = "built"
    # It has stand-in rows, since its SQL could not give it any.
    BRIDGED = "bridged"
    ABSENT = "absent"


class TwinTable(Struct, frozen=True):
    state: TwinState
    rows: int = 0
    # Its name in the exported file.
    name: str | None = None
    reason: str = ""
