"""The second run of an incremental model or a snapshot: what it held before, and how a batch joins that."""

from collections.abc import Sequence
from datetime import timedelta

from dq_location.model.loading import Incremental, Snapshot, Strategy
from dq_location.model.proof import Step
from dq_location.model.query import Query, relation
from dq_location.model.table import Row, Table
from dq_location.model.values import replace
from dq_location.sql.parse import translate
from dq_location.sql.predicates import ordered
from dq_location.sql.text import identifier, literal
from dq_location.twin.cells import stranger
from dq_location.twin.steps import run_steps
from dq_location.twin.tables import Tables, aged, cells_of, times, type_of, values, with_cells

# These end the names of the tables that exist only between two runs.
HISTORY = " before the run"
BATCH = " in the batch"

_OLD, _NEW = f"{relation(0)} as old", f"{relation(1)} as new"
_REPEATED_MATCH = "the merge matches one stored row with several incoming ones"


def snapshot_query(query: Query, snapshot: Snapshot) -> Query:
    """The query with the columns that a snapshot's first run adds."""
    time = snapshot.updated_at or "current_timestamp"
    parts = ", '|', ".join(f"cast({part} as varchar)" for part in (*snapshot.key, time))
    added = {
        snapshot.scd_id: f"md5(concat({parts}))",
        snapshot.updated: time,
        snapshot.valid_from: time,
        snapshot.valid_to: snapshot.current_valid_to or f"nullif({time}, {time})",
    }
    columns = ", ".join(f"{value} as {name}" for name, value in added.items() if name)
    return replace(
        query, text=f"select *, {columns} from ({query.text.rstrip().rstrip(';')}\n) as snapshot_rows"
    )


def second_run(
    later: Step, loading: Incremental | Snapshot, stored: Table, dialect: str
) -> tuple[Step, Step]:
    """`later` is the model's SQL for a later run, and `stored` has the table's columns.

    Raises `Untranslatable`.
    """
    model = later.dataset
    inputs = tuple(model + HISTORY if name == model else name for name in later.inputs)
    sql = _snapshot_sql(loading, stored, dialect) if isinstance(loading, Snapshot) else _load_sql(loading)
    batch = replace(later, dataset=model + BATCH, inputs=inputs)
    return batch, Step(model, sql, (model + HISTORY, batch.dataset), (None, None))


def _load_sql(loading: Incremental) -> str:
    if loading.strategy is Strategy.OVERWRITE_TABLE:
        return f"select * from {_NEW}"
    columns, unit = list(map(identifier, loading.key or loading.partition)), loading.partition_unit
    form = f"date_trunc({literal(unit)}, {{}})" if unit and not loading.key else "{}"
    same = (
        " and ".join(f"{form.format(f'old.{it}')} = {form.format(f'new.{it}')}" for it in columns) or "false"
    )
    incoming = f"select * from {_NEW}"
    if loading.strategy is Strategy.MERGE and columns:
        # A stored row is updated once, however many rows match it. All that match none are inserted.
        repeat = f"error('{_REPEATED_MATCH}')" if loading.rejects_repeated_match else "false"
        first = f"row_number() over (partition by {', '.join(columns)}) = 1"
        incoming += (
            f" qualify case when {first} or not exists (from {_OLD} where {same}) then true else {repeat} end"
        )
    return f"select * from {_OLD} where not exists (from {_NEW} where {same}) union all by name {incoming}"


def _snapshot_sql(snapshot: Snapshot, stored: Table, dialect: str) -> str:
    start, end = identifier(snapshot.valid_from), identifier(snapshot.valid_to)
    key = ", ".join(translate(part, dialect) for part in snapshot.key)
    watched = [translate(part, dialect) for part in snapshot.check] or map(identifier, _own(snapshot, stored))
    by_time = snapshot.updated_at and not snapshot.check
    state = start if by_time else f"row({', '.join(watched)})"
    changed = "old.dq_state < new.dq_state" if by_time else "old.dq_state is distinct from new.dq_state"
    current = f"(old.{end} is null or old.{end} > (select max({start}) from old))"
    same = f"old.dq_key = new.dq_key and {current}"
    gone = f"{current} and not exists (from new where {same})" if snapshot.closes_deleted else "false"
    closed = (
        f"coalesce((select min(new.{start}) from new where {same} and {changed}), "
        f"case when {gone} then (select max({start}) from (from old union all by name from new)) end, {end})"
    )
    sides = (("old", relation(0)), ("new", relation(1)))
    marked = ", ".join(
        f"{side} as (select *, row({key}) as dq_key, {state} as dq_state from {it})" for side, it in sides
    )
    return (
        f"with {marked} select * exclude (dq_key, dq_state) replace ({closed} as {end}) from old "
        "union all by name select * exclude (dq_key, dq_state) from new "
        f"where not exists (from old where {same} and not ({changed}))"
    )


def _own(snapshot: Snapshot, stored: Table) -> list[str]:
    added = (snapshot.scd_id, snapshot.updated, snapshot.valid_from, snapshot.valid_to)
    return [column for column in stored.columns if column not in added]


def history_of(
    steps: tuple[Step, Step], loading: Incremental | Snapshot, full: Table, tables: Tables
) -> Table | None:
    """Older rows of a full build, such that the second run has rows to load and leaves none out.

    None if there are no such rows. Raises `SqlFailed`.
    """
    batch, load = steps
    model = load.dataset
    read = (
        names or () for name, names in zip(batch.inputs, batch.names, strict=True) if name == model + HISTORY
    )
    watermarks = [column for names in read for column, _ in names if column in full.columns]
    rows = _oldest_first(full, [*(it for it in times(full) if it in watermarks), *watermarks, *times(full)])
    history = replace(full, rows=tuple(rows[: (len(rows) + 1) // 2 if len(rows) > 1 else 0]))
    if isinstance(loading, Snapshot):
        return _with_earlier_version(history, loading)
    given = {name: tables[name] for name in batch.inputs if name != model + HISTORY}
    built = run_steps(steps, {**given, model + HISTORY: history})
    loaded, stored = set(built[model].rows), list(history.rows)
    if built[model].columns == full.columns and len(built[model].rows) < len(rows):
        stored += [row for row in rows if row not in loaded and row not in stored]
    if not loading.key and not loading.partition:
        # What the run brings again cannot have been there before, if nothing replaces it.
        stored = [row for row in stored if row not in built[batch.dataset].rows]
    return replace(full, rows=tuple(stored)) if stored and built[batch.dataset].rows else None


def _oldest_first(table: Table, columns: Sequence[str]) -> list[Row]:
    if not columns:
        return list(table.rows)
    index = table.columns.index(columns[0])
    keys = {row: ordered(row[index] or "") for row in table.rows}
    return sorted(table.rows, key=lambda row: (type(keys[row]).__name__, keys[row]))


def _with_earlier_version(history: Table, snapshot: Snapshot) -> Table:
    """Every stored row is from an earlier day, and the first has changed since."""
    dated = [it for it in (snapshot.updated, snapshot.valid_from) if it in times(history)]
    if not history.rows:
        return history
    if not snapshot.updated_at:
        history = aged(history, dated, timedelta(days=1))
    earlier = aged(history, dated, timedelta(days=1)).rows[0]
    keys = {part.lower() for part in snapshot.key}
    watched = [it for it in map(str.lower, snapshot.check or _own(snapshot, history)) if it not in keys]
    varied = [it for it in (snapshot.scd_id, *watched[:1]) if it in history.columns]
    if snapshot.updated_at and not snapshot.check:
        varied = varied[:1]
    others = {it: cells_of(history, history.rows[-1], [it])[it] for it in varied if it != snapshot.scd_id}
    cells = {
        it: others[it]
        if others.get(it, values(history, it)[0]) != values(history, it)[0]
        else stranger(type_of(history, it), values(history, it), nearby=True)
        for it in varied
    }
    return replace(history, rows=(with_cells(history, earlier, cells), *history.rows[1:]))
