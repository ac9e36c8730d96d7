"""How each adapter loads an incremental model or a snapshot."""

from msgspec import Struct

from dq_location.model.loading import Incremental, Snapshot, Strategy
from dq_location.readers.dbt.config import Config, listed
from dq_location.readers.dbt.packages.arguments import columns_of


class _Adapter(Struct, frozen=True):
    default: str | None
    # Its MERGE errors when two incoming rows match one stored row.
    strict_merge: bool = True
    # A snapshot's rows are closed by a MERGE, not by an UPDATE.
    snapshot_merges: bool = True
    partition_by: str = "partition_by"
    # What `insert_overwrite` does where no partition is configured.
    unpartitioned: Strategy = Strategy.OVERWRITE_TABLE


# Each row's source is the named macro or method of the package dbt-<adapter>.
_ADAPTERS = {
    # 1.11.1: materialization `incremental`
    "athena": _Adapter("insert_overwrite", partition_by="partitioned_by", unpartitioned=Strategy.APPEND),
    # 1.12.5: dbt_bigquery_validate_get_incremental_strategy; it overwrites only with a partition
    "bigquery": _Adapter("merge", unpartitioned=Strategy.UNKNOWN),
    # 1.10.3: calculate_incremental_strategy
    "clickhouse": _Adapter("delete+insert", strict_merge=False, snapshot_merges=False),
    # 1.12.8: databricks__get_incremental_default_sql
    "databricks": _Adapter("merge"),
    # 1.11.0: materialization `incremental`
    "dremio": _Adapter("append"),
    # 1.12.0: duckdb__get_incremental_default_sql
    "duckdb": _Adapter("delete+insert", strict_merge=False, snapshot_merges=False),
    # 1.12.0: fabric__get_incremental_default_sql
    "fabric": _Adapter("merge"),
    # 1.11.0: postgres__get_incremental_default_sql
    "postgres": _Adapter("delete+insert", snapshot_merges=False),
    # 1.11.2: inherits Postgres's
    "redshift": _Adapter("delete+insert", snapshot_merges=False),
    # 1.12.4: snowflake__get_incremental_default_sql; its INSERT OVERWRITE knows no partitions
    "snowflake": _Adapter("merge", partition_by=""),
    # 1.11.0: materialization `incremental`
    "spark": _Adapter("append"),
    # 1.12.1: sqlserver__get_incremental_default_sql
    "sqlserver": _Adapter("merge", snapshot_merges=False),
    # 1.11.0: inherits default__get_incremental_default_sql of dbt-adapters
    "trino": _Adapter("append"),
}
_OTHER = _Adapter(None, strict_merge=False)
_KEYED = {
    "merge": Strategy.MERGE,
    **dict.fromkeys(("delete+insert", "delete_insert", "legacy"), Strategy.DELETE_INSERT),
}


def incremental_of(config: Config, adapter: str) -> Incremental:
    known, written = _ADAPTERS.get(adapter, _OTHER), config.value("incremental_strategy")
    chosen = written not in (None, "", "default")
    name, key = str(written if chosen else known.default), config.setting("unique_key")
    if name == "microbatch" and key.value and _merges_batches(config, adapter):
        name = "merge"
    if name == "microbatch":
        return _overwriting(config.value("event_time"), config.value("batch_size"), chosen=chosen)
    if name == "insert_overwrite":
        by = config.value(known.partition_by)
        if not by:
            return Incremental(known.unpartitioned, chosen=chosen)
        if not isinstance(by, dict):
            return _overwriting(by, None, chosen=chosen)
        timed = str(by.get("data_type")).lower() != "int64"
        return _overwriting(by.get("field"), by.get("granularity", "day") if timed else None, chosen=chosen)
    own = config.value("materialized") != "incremental"
    if (name == "append" and (chosen or not own)) or (name in _KEYED and not key.value and not own):
        return Incremental(Strategy.APPEND, chosen=chosen)
    columns = columns_in(key.value)
    strategy = _KEYED.get(name, Strategy.UNKNOWN) if columns and not own else Strategy.UNKNOWN
    strict = strategy is Strategy.MERGE and known.strict_merge
    return Incremental(strategy, columns, rejects_repeated_match=strict, chosen=chosen, key_origin=key.origin)


def snapshot_of(config: Config, adapter: str) -> Snapshot | None:
    """None for a strategy of the project's own."""
    strategy, key = config.value("strategy"), _expressions(config.value("unique_key"))
    if strategy not in ("timestamp", "check") or not key:
        return None
    updated_at, checked = config.value("updated_at"), config.value("check_cols")
    check = _expressions(checked) if strategy == "check" and checked != "all" else ()
    names = config.merged("snapshot_meta_column_names")
    scd_id, updated, valid_from, valid_to = (
        str(names.get(name) or name).lower()
        for name in ("dbt_scd_id", "dbt_updated_at", "dbt_valid_from", "dbt_valid_to")
    )
    known, current = _ADAPTERS.get(adapter, _OTHER), config.value("dbt_valid_to_current")
    merges = known.snapshot_merges and (adapter != "athena" or _is_iceberg(config))
    return Snapshot(
        key,
        str(updated_at) if updated_at and (strategy == "timestamp" or check) else None,
        check,
        config.value("hard_deletes") in ("invalidate", "new_record")
        or config.value("invalidate_hard_deletes") is True,
        scd_id,
        updated,
        valid_from,
        valid_to,
        str(current) if current else None,
        merges and known.strict_merge,
    )


def columns_in(setting: object) -> tuple[str, ...]:
    """Of a list of columns, or of one text that lists them."""
    return columns_of(",".join(map(str, listed(setting))).split(","))


def _merges_batches(config: Config, adapter: str) -> bool:
    return adapter in ("postgres", "fabric") or (adapter == "athena" and _is_iceberg(config))


def _is_iceberg(config: Config) -> bool:
    return str(config.value("table_type")).lower() == "iceberg"


def _overwriting(by: object, unit: object, *, chosen: bool) -> Incremental:
    if columns := columns_in(by):
        period = str(unit).lower() if unit else None
        return Incremental(Strategy.OVERWRITE_PARTITIONS, (), columns, period, chosen=chosen)
    return Incremental(Strategy.UNKNOWN, chosen=chosen)


def _expressions(setting: object) -> tuple[str, ...]:
    return tuple(str(item).strip() for item in listed(setting))
