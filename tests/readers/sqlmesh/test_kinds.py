import pytest

from dq_location.model.loading import Incremental, Snapshot, Strategy
from dq_location.model.span import Span
from dq_location.model.values import replace
from dq_location.readers.sqlmesh.kinds import loading_of
from dq_location.readers.sqlmesh.syntax import piece

HISTORY = Snapshot(("id",), scd_id=None, updated=None, valid_from="valid_from", valid_to="valid_to")


@pytest.mark.parametrize(
    ("header", "loading"),
    [
        ("kind FULL", None),
        (
            "kind INCREMENTAL_BY_TIME_RANGE (time_column (at, '%Y')), cron '@hourly'",
            Incremental(Strategy.OVERWRITE_PARTITIONS, (), ("at",), "hour"),
        ),
        (
            "kind INCREMENTAL_BY_PARTITION, partitioned_by (a, b)",
            Incremental(Strategy.OVERWRITE_PARTITIONS, (), ("a", "b")),
        ),
        (
            "kind INCREMENTAL_BY_UNIQUE_KEY (unique_key id)",
            Incremental(Strategy.MERGE, ("id",), rejects_repeated_match=True),
        ),
        ("kind INCREMENTAL_BY_UNIQUE_KEY (unique_key lower(id))", Incremental(Strategy.UNKNOWN)),
        ("kind INCREMENTAL_UNMANAGED", Incremental(Strategy.APPEND)),
        ("kind SCD_TYPE_2 (unique_key id)", replace(HISTORY, updated_at="updated_at")),
        ("kind SCD_TYPE_2_BY_COLUMN (unique_key id, columns *)", HISTORY),
        (
            "kind SCD_TYPE_2_BY_COLUMN (unique_key id, columns [a, b], invalidate_hard_deletes true)",
            replace(HISTORY, check=("a", "b"), closes_deleted=True),
        ),
    ],
)
def test_each_kind_has_its_way_of_loading(header, loading):
    properties = piece(f"MODEL ({header})", Span("m.sql")).properties()
    assert loading_of(properties["kind"], properties.get, "snowflake") == loading
