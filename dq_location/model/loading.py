"""How a later run brings new rows into a table that keeps its old ones."""

from dataclasses import dataclass, field
from enum import StrEnum

from msgspec import Struct

from dq_location.model.span import Span


class Strategy(StrEnum):
    APPEND = "append"
    # Updates the rows whose key comes in again, and inserts the rest.
    MERGE = "merge"
    # Deletes every row with an incoming key and then inserts, so that key may be a partition.
    DELETE_INSERT = "delete+insert"
    OVERWRITE_PARTITIONS = "overwrite partitions"
    OVERWRITE_TABLE = "overwrite table"
    # The project's own strategy or materialization, or a key or partition that is not made of columns.
    UNKNOWN = "unknown"


@dataclass(frozen=True, slots=True)
class Incremental:
    strategy: Strategy
    # Lower-case columns that match incoming rows with stored ones. Empty if the strategy takes no key.
    key: tuple[str, ...] = ()
    # Lower-case columns. Empty unless partitions are overwritten.
    partition: tuple[str, ...] = ()
    # Such as "day", where a partition is a truncated time.
    partition_unit: str | None = None
    # The warehouse's MERGE errors when two incoming rows match one stored row.
    rejects_repeated_match: bool = False
    # The author named the strategy; otherwise it is the adapter's default.
    chosen: bool = field(default=False, compare=False)
    key_origin: Span | None = field(default=None, compare=False)


class Snapshot(Struct, frozen=True):
    """A history of the query's rows: a change closes a key's current row and opens another."""

    # SQL expressions in the dataset's dialect, as `updated_at` and `check` are.
    key: tuple[str, ...]
    # Dates a new row. Without a `check`, a row has changed when this is later than before.
    updated_at: str | None = None
    # A row has changed when one of these differs. Empty with no `updated_at` means all columns.
    check: tuple[str, ...] = ()
    # A key that the query no longer gives has its current row closed.
    closes_deleted: bool = False
    # The lower-case names of the columns that the framework adds; None for one that it does not.
    scd_id: str | None = "dbt_scd_id"
    updated: str | None = "dbt_updated_at"
    valid_from: str = "dbt_valid_from"
    valid_to: str = "dbt_valid_to"
    # SQL for the `valid_to` of a current row; None for NULL.
    current_valid_to: str | None = None
    rejects_repeated_match: bool = False
