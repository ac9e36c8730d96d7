"""What the analysis of the SQL guarantees about a fault, whatever the rows."""

from collections.abc import Container, Iterator

from dq_location.facts.controls import IN_A_ROW, REPEATS, tested_key
from dq_location.facts.index import MAX_HOPS, Facts, once_for_each
from dq_location.model.loading import Strategy
from dq_location.model.proof import Fault, FaultKind
from dq_location.model.shape import Shape
from dq_location.model.values import replace


@once_for_each
def ruled_out(fault: Fault, facts: Facts) -> str:
    """Why one build of the model cannot make the fault; empty if it can."""
    shape, name = facts.shape(fault.dataset), facts.name(fault.dataset)
    if shape.literal:
        return f"the rows of {name} are written in its SQL"
    if fault.kind is FaultKind.NULL and shape.never_null.issuperset(fault.columns):
        return f"the SQL of {name} never leaves {fault.columns[0]} NULL"
    if fault.kind is FaultKind.ORPHAN and _matched_with_parent(fault, facts):
        return f"{name} only keeps rows that it finds in {facts.name(fault.other)}"
    for key in shape.keys if fault.kind in REPEATS else ():
        whole_row = fault.kind is FaultKind.DUPLICATE_INPUT or not fault.columns
        within = whole_row or tested_key(key.columns, shape) <= tested_key(fault.columns, shape)
        if (
            within
            and not facts.invention(fault.dataset, key.columns)
            and _replaces_rows(fault.dataset, fault.columns or key.columns, facts)
        ):
            return f"the {key.by} in {name} rules it out in each build"
    return ""


@once_for_each
def handed_on(fault: Fault, facts: Facts) -> list[Fault]:
    """The faults in a model's inputs that become this one, in the rows that get through."""
    shape = facts.shape(fault.dataset)
    if fault.kind is FaultKind.STALE:
        # An incremental model keeps its history when its input is empty, and only stops growing.
        emptied = shape.needs if facts.incremental(fault.dataset) else ()
        stopped = shape.drivers if len(shape.drivers) == 1 else ()
        return [
            *(Fault(fault.kind, it) for it in stopped),
            *(Fault(FaultKind.EMPTY, it) for it in sorted(emptied)),
        ]
    if fault.kind is FaultKind.EMPTY:
        return (
            [] if facts.incremental(fault.dataset) else [Fault(fault.kind, it) for it in sorted(shape.needs)]
        )
    if fault.kind in IN_A_ROW and len(fault.columns) == 1:
        origins = (it for it in shape.origins(fault.columns[0]) if facts.shape(it[0]).may_have(it[1]))
        return [replace(fault, dataset=parent, columns=(name,)) for parent, name in origins]
    if fault.kind is FaultKind.DUPLICATE and len(shape.drivers) == 1 and shape.drivers[0] in shape.repeats:
        driver, parts = shape.drivers[0], sorted(tested_key(fault.columns, shape))
        names = [name for part in parts for parent, name in shape.origins(part) if parent == driver]
        if not shape.multiplies:
            # A hash may read a column that the model does not hand on.
            names += [
                part
                for part in parts
                if part not in shape.columns and not shape.origins(part) and part not in fault.columns
            ]
        if names and len(names) == len(parts):
            return [replace(fault, dataset=driver, columns=tuple(names))]
    return []


@once_for_each
def only_causes(fault: Fault, facts: Facts) -> list[Fault]:
    """The faults in its inputs without which the model cannot have this one; none if its SQL can make it."""
    shape, causes = facts.shape(fault.dataset), handed_on(fault, facts)
    if fault.kind is FaultKind.NULL:
        return causes if shape.optional.isdisjoint(fault.columns) else []
    # An incremental model keeps rows that its inputs have since repeated or lost.
    merged = fault.kind is FaultKind.DUPLICATE and _replaces_rows(fault.dataset, fault.columns, facts)
    if facts.incremental(fault.dataset) and fault.kind in (*REPEATS, FaultKind.ORPHAN) and not merged:
        return []
    if fault.kind is FaultKind.DUPLICATE and shape.multiplies and causes:
        joins = [join for join in shape.joins if join.right in shape.repeats - set(shape.drivers)]
        if not joins or {join.right for join in joins} != shape.repeats - set(shape.drivers):
            return []
        return [*causes, *(Fault(fault.kind, join.right, join.right_columns) for join in joins)]
    return [cause for cause in causes if cause.kind is fault.kind]


def always_reaches(dataset: str, tested: Container[str], facts: Facts, *, lossless: bool = False) -> bool:
    """Whether every row of the dataset that can reach a consumer also reaches one of the tested datasets.

    With `lossless` every row must, since one that is dropped on the way is the very harm.
    """
    known: dict[str, bool] = {}

    def reaches(name: str, hops: int) -> bool:
        if name in tested or not hops:
            return name in tested
        if name not in known:
            children = facts.repository.children(name)
            readers = (
                [] if lossless or facts.use(name).final else [it for it in children if facts.use(it).consumed]
            )
            keepers = (it for it in children if _sees_every_row(facts.shape(it), name, lossless))
            known[name] = any(reaches(it, hops - 1) for it in keepers) or (
                bool(readers) and all(not facts.shape(it).ranks and reaches(it, hops - 1) for it in readers)
            )
        return known[name]

    return reaches(dataset, MAX_HOPS)


def _sees_every_row(shape: Shape, parent: str, lossless: bool) -> bool:
    return parent in shape.keeps or (parent in shape.details and not shape.ranks and not lossless)


def _replaces_rows(dataset: str, key: tuple[str, ...], facts: Facts) -> bool:
    """Whether a key that comes again in a later run takes the place of the stored one."""
    loading = facts.datasets[dataset].incremental if dataset in facts.datasets else None
    if loading is None or loading.strategy is Strategy.OVERWRITE_TABLE:
        return True
    if loading.strategy is Strategy.UNKNOWN:
        # A project's own strategy that is given a key most likely uses it. This never refutes.
        return loading.key_origin is not None
    replaced = set(loading.partition or loading.key)
    return bool(replaced) and replaced <= {*key, *tested_key(key, facts.shape(dataset))}


def _matched_with_parent(orphan: Fault, facts: Facts) -> bool:
    """Whether the foreign key is copied from its parent, or an inner join compares the two."""
    shape, parents = facts.shape(orphan.dataset), set(_same_rows(orphan.other or "", facts))
    compared = {
        (table, column)
        for join in shape.joins
        if join.inner and not parents.isdisjoint((join.left, join.right))
        for table, columns in ((join.left, join.left_columns), (join.right, join.right_columns))
        for column in columns
    }
    origins = [origin for column in orphan.columns for origin in shape.origins(column)]
    return bool(origins) and all(origin[0] == orphan.other or origin in compared for origin in origins)


def _same_rows(dataset: str, facts: Facts) -> Iterator[str]:
    """The dataset, and each one upstream of which it keeps every row."""
    for _ in range(MAX_HOPS):
        yield dataset
        shape = facts.shape(dataset)
        if len(shape.drivers) != 1 or shape.drivers[0] not in shape.keeps or facts.incremental(dataset):
            return
        dataset = shape.drivers[0]
