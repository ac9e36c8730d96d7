"""V553, V555 to V557, V560 and V561: the changes to the twin's tables that stand for a fault."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from dq_location.model.proof import Fault, FaultKind
from dq_location.model.values import replace
from dq_location.twin.changes import Spoiler
from dq_location.twin.follow import Change, Trail
from dq_location.twin.scratch import SqlFailed
from dq_location.twin.tables import change_between
from dq_location.twin.twin import Twin


class NoPlace(Exception):
    """The twin offers no place for the fault."""


def table_of(fault: Fault) -> str:
    return (fault.other or "") if fault.kind is FaultKind.NEW_MEMBER else fault.dataset


def changes_for(fault: Fault, twin: Twin, rows_tried: int) -> list[Change]:
    """Raises `NoPlace`."""
    if (planted_in := table_of(fault)) not in twin.tables:
        raise NoPlace("the table is not in the twin")
    if fault.kind in (FaultKind.DUPLICATE_INPUT, FaultKind.NEW_MEMBER) and twin.obstacle(fault.dataset):
        raise NoPlace(twin.obstacle(fault.dataset))
    spoiler = Spoiler(twin, planted_in, rows_tried)
    ways: dict[FaultKind, Callable[[], list[Change]]] = {
        FaultKind.DUPLICATE: lambda: (
            spoiler.repeated_key(fault.columns) if fault.columns else spoiler.duplicate()
        ),
        FaultKind.NULL: lambda: spoiler.null(fault.columns),
        FaultKind.ORPHAN: lambda: spoiler.orphan(fault.columns),
        FaultKind.UNKNOWN_VALUE: lambda: spoiler.new_value(fault.columns),
        FaultKind.NEW_MEMBER: lambda: spoiler.new_value(fault.columns, fault.value),
        FaultKind.STALE: spoiler.stale,
        FaultKind.EMPTY: spoiler.empty,
        FaultKind.EMPTY_BATCH: spoiler.empty_batch,
        FaultKind.PARTIAL_LOAD: spoiler.partial,
        FaultKind.DUPLICATE_INPUT: lambda: _repeated_input(fault.dataset, twin, rows_tried),
    }
    if changes := ways[fault.kind]():
        return [replace(change, suspect=fault.test) for change in changes]
    raise NoPlace(spoiler.why_not(fault.columns))


def _repeated_input(model: str, twin: Twin, rows_tried: int) -> list[Change]:
    recipe, before = twin.recipes[model], len(twin.tables[model].rows)
    for dataset in (dataset for dataset in recipe.full.inputs if dataset in twin.level):
        for change in Spoiler(twin, dataset, rows_tried).duplicate():
            with suppress(SqlFailed):
                table = recipe.run({**twin.tables, **change.tables})
                if (after := len(table.rows)) > before:
                    planted = f"a row of {twin.name(dataset)} loaded twice, so {before} rows become {after}"
                    return [Change(planted, change.tables, entry=model)]
    raise NoPlace("no repeated input row was seen to reach the model's output")


def through_the_case(fault: Fault, trails: Sequence[Trail], twin: Twin) -> list[Trail]:
    """Of a new member's trails, those that tell what the model makes of it. Raises `NoPlace`."""
    before, kept = twin.tables[fault.dataset], []
    for trail in trails:
        after = trail.tables.get(fault.dataset)
        # A row that a join or a filter drops has not fallen into the ELSE.
        if after and len(after.rows) >= len(before.rows):
            cells = trail.change.planted.removeprefix("a row with ").rpartition(", a value")[0]
            planted = (
                f"{cells} in {twin.name(fault.other or '')}, which gives {change_between(before, after)}"
            )
            trail.change = replace(trail.change, planted=planted)
            kept.append(trail)
        elif trail.failures and not after:
            kept.append(trail)
    if not kept:
        raise NoPlace("the new value was not seen to change the model's output")
    return kept
