"""Cuts a calendar or a table of numbers down to the part that the twin's other rows can meet."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from dq_location.model.proof import Step
from dq_location.model.values import replace
from dq_location.sql.clock import NOW
from dq_location.sql.text import identifier
from dq_location.twin import scratch
from dq_location.twin.steps import inputs_of
from dq_location.twin.tables import Tables, times

# More rows than this are no calendar, and are never sorted.
MAX_SPINE_ROWS = 200_000
_KEPT_NUMBERS = 64
# How many times each try keeps. Of days, the first is a month on each side of the clock.
_KEPT_TIMES = (64, 16, 4)
_MAX_DATES = 8
_TIMES_PER_DATE = 3


def slices(step: Step, tables: Tables, dates: Iterable[datetime]) -> Iterator[Step]:
    """Ever smaller parts of a result: the times nearest to the clock and to the `dates`, or the first rows.

    A time keeps all its rows or none, so a fault that repeats or loses a row does so in the slice too.
    Raises `SqlFailed`.
    """
    rows, inputs = f"select * from ({step.sql}) as spine", inputs_of(step, tables)
    timed = times(scratch.select(f"{rows} limit 0", inputs))
    if not timed:
        yield from [] if step.inputs else [replace(step, sql=f"{rows} limit {_KEPT_NUMBERS}")]
        return
    counts = ", ".join(f"count(distinct {identifier(column)})" for column in timed)
    bounded = f"({rows} limit {MAX_SPINE_ROWS + 1})"
    size, *distinct = scratch.scalar(f"select [count(*), {counts}] from {bounded}", inputs)
    if size > MAX_SPINE_ROWS or max(distinct) <= _KEPT_TIMES[0]:
        return
    time = identifier(timed[distinct.index(max(distinct))])
    others = sorted(set(dates), reverse=True)[:_MAX_DATES]
    for kept in _KEPT_TIMES:
        weights = {**dict.fromkeys(others, kept // _TIMES_PER_DATE), NOW: 1}
        seconds = f"epoch(cast({time} as timestamp))"
        distances = ", ".join(
            f"{by} * abs({seconds} - epoch(timestamp '{it}'))" for it, by in weights.items()
        )
        rank = f"dense_rank() over (order by least({distances}), {time})"
        near = f"{time} is null or {rank} <= {kept + _TIMES_PER_DATE * len(others)}"
        yield replace(step, sql=f"{rows} qualify {near}")
