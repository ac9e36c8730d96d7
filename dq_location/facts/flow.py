"""What a fault was upstream, and what it becomes downstream. This is read from the SQL, not run."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace

from dq_location.facts.index import MAX_HOPS, Facts
from dq_location.model.finding import Candidate, DefectClass
from dq_location.model.proof import Fault, FaultKind

# A hub with hundreds of readers is searched this far and no further.
MAX_ECHOES = 60

_IN_A_ROW = (FaultKind.NULL, FaultKind.ORPHAN, FaultKind.UNKNOWN_VALUE)


def downstream_faults(candidate: Candidate, facts: Facts) -> Iterator[Fault]:
    """Where a test further down could stop the candidate's violation."""
    fault = candidate.violation
    # No test further down makes an idle test run, or gives a mart tests of its own.
    if fault is None or candidate.defect in (DefectClass.NEVER_RUNS, DefectClass.COVERAGE_SHAPE):
        return iter(())
    # Some of the rows are too few to stand in for a written test.
    return echoes(fault, facts, partly=not candidate.subject.test and slice_suffices(fault.dataset, facts))


def slice_suffices(dataset: str, facts: Facts) -> bool:
    """A test further down that sees some of the rows is too little for a history or a final table."""
    return not facts.use(dataset).final and not facts.incremental(dataset)


def faults_behind(fault: Fault, facts: Facts) -> list[Fault]:
    """The faults in its inputs of which the fault must be a copy; none if the model's SQL can make it."""
    shape = facts.shape(fault.dataset)
    if not fault.columns or _may_arise_here(fault, facts):
        return []
    origins = [shape.origins(column) for column in fault.columns]
    if fault.kind is FaultKind.DUPLICATE:
        names = [name for found in origins for parent, name in found if shape.drivers == (parent,)]
        whole = len(names) == len(origins)
        return [replace(fault, dataset=shape.drivers[0], columns=tuple(names))] if whole else []
    held = [
        origin for origin in origins[0] if len(origins) == 1 and facts.shape(origin[0]).may_have(origin[1])
    ]
    return [replace(fault, dataset=parent, columns=(name,)) for parent, name in held]


def _may_arise_here(fault: Fault, facts: Facts) -> bool:
    shape = facts.shape(fault.dataset)
    if fault.kind is FaultKind.NULL:
        return not shape.optional.isdisjoint(fault.columns)
    # An incremental model keeps rows that its inputs have since repeated or lost.
    if fault.kind is FaultKind.ORPHAN:
        return facts.incremental(fault.dataset)
    return fault.kind is not FaultKind.DUPLICATE or shape.multiplies or facts.incremental(fault.dataset)


def echoes(fault: Fault, facts: Facts, *, partly: bool = False, past_merges: bool = False) -> Iterator[Fault]:
    """The fault as each model downstream would hold it, nearest first.

    With `partly`, a model counts that sees only the rows that pass its filter, or that its join matches.
    A model that merges on a key hides a repeat, unless `past_merges`.
    """
    seen = {fault.dataset}
    pending = deque([(fault, 0)])
    while pending and len(seen) <= MAX_ECHOES:
        current, hops = pending.popleft()
        for child in facts.repository.children(current.dataset) if hops < MAX_HOPS else ():
            echo = None if child in seen else _in_child(current, child, facts, partly, past_merges)
            if echo:
                seen.add(child)
                pending.append((echo, hops + 1))
                yield echo


def _in_child(fault: Fault, child: str, facts: Facts, partly: bool, past_merges: bool) -> Fault | None:
    shape, parent = facts.shape(child), fault.dataset
    if fault.kind is FaultKind.STALE:
        return Fault(fault.kind, child) if shape.drivers == (parent,) else None
    if fault.kind is FaultKind.EMPTY:
        # An incremental model keeps its history when its input is empty, and only stops growing.
        kind = FaultKind.STALE if facts.incremental(child) else fault.kind
        return Fault(kind, child) if parent in shape.needs else None
    if shape.filters and not partly:
        return None
    names = [shape.name_of((parent, column)) for column in fault.columns]
    columns = tuple(name for name in names if name)
    carried = parent in shape.drivers and len(columns) == len(names)
    if fault.kind in _IN_A_ROW:
        joined = (j.left_columns for j in shape.joins if j.inner and j.left == parent)
        dropped = any(set(fault.columns) & set(on) for on in joined)
        return Fault(fault.kind, child, columns, fault.other) if carried and not dropped else None
    merges = not past_merges and facts.incremental(child) and facts.datasets[child].unique_key.value
    if fault.kind is not FaultKind.DUPLICATE or parent not in shape.repeats or merges:
        return None
    if carried:
        return Fault(fault.kind, child, columns)
    return Fault(fault.kind, child) if partly else None
