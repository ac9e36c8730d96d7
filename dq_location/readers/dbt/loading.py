"""Decides which of the tests that were read dbt would really load."""

from collections.abc import Callable

from dq_location.model.data_test import DataTest, Discard, Kind
from dq_location.model.span import Setting
from dq_location.model.values import replace
from dq_location.readers.dbt.reading import Reading


def as_loaded(reading: Reading, dataset_of: Callable[[str], Reading | None]) -> Reading:
    """A test's reading, disabled if its declaration is dropped or a table that it needs is not there."""
    (test,) = reading.tests
    parents = [
        found.dataset for parent in reading.node.parents if (found := dataset_of(parent)) and found.dataset
    ]
    off = [parent for parent in parents if not parent.enabled]
    if not test.enabled:
        return reading
    if off and off[0].id == test.dataset and (test.kind is not Kind.SINGULAR or len(off) == len(parents)):
        # With its table gone there is nothing left to guard, so nothing is lost.
        note = f"{off[0].name} is disabled"
        test = _disabled(replace(test, discard=None), Setting(False, off[0].span, note=note))
    elif discard := test.discard or _bad_reference(reading, test):
        test = discarded(test, discard)
    elif off:
        guarded = (
            next(parent.id for parent in parents if parent.enabled)
            if len(off) < len(parents)
            else test.dataset
        )
        test = discarded(
            replace(test, dataset=guarded), Discard(f"it reads {off[0].name}, which is disabled", test.span)
        )
    else:
        return reading
    return replace(reading, node=replace(reading.node, enabled=False), tests=(test,))


def discarded(test: DataTest, discard: Discard) -> DataTest:
    return _disabled(replace(test, discard=discard), Setting(False, discard.span, note=discard.reason))


def _disabled(test: DataTest, enabled: Setting[bool]) -> DataTest:
    return replace(test, settings=replace(test.settings, enabled=enabled))


def _bad_reference(reading: Reading, test: DataTest) -> Discard | None:
    for missing in reading.trace.missing:
        if missing.home is None:
            kind = "source" if missing.is_source else "model"
            reason = f"it reads `{missing.name}`, and no {kind} has that name"
            return Discard(reason, missing.span or test.span, missing.name, missing.meant)
    return None
