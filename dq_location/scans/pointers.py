"""Finds the foreign keys that no test declares, in constraints, joins, descriptions and names."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain

from msgspec import Struct

from dq_location.facts import hints
from dq_location.facts.index import Facts
from dq_location.model.dataset import Dataset, DatasetKind
from dq_location.model.rule import NotNull, Reference
from dq_location.model.shape import Join, Origin
from dq_location.model.span import Location
from dq_location.model.values import replace
from dq_location.scans.keys import namesake_key
from dq_location.scans.mandatory import described_as_mandatory
from dq_location.scans.rule import description_of, entry_of, sql_line

_MAX_UNIONS = 2


class Pointer(Struct, frozen=True):
    dataset: Dataset
    reference: Reference
    # What shows it to be a foreign key, and why orphans may be no fault all the same.
    evidence: Location
    doubt: str = ""


def pointers(facts: Facts) -> Iterator[Pointer]:
    """One for each column, with its best evidence."""
    found = chain(_unenforced(facts), _joined_on(facts), _named_alike(facts))
    doubted = (replace(pointer, doubt=pointer.doubt or _doubt(pointer, facts)) for pointer in found)
    seen = set()
    for pointer in sorted(doubted, key=lambda pointer: bool(pointer.doubt)):
        origin = (pointer.dataset.id, pointer.reference.columns[0])
        # A test upstream is no control, but it is enough to silence a guess.
        places = facts.lineage(origin) if pointer.doubt else [origin]
        if origin not in seen and not any(_is_referenced(*place, facts) for place in places):
            seen.add(origin)
            yield pointer


def built_from(origin: Origin, parent: str, facts: Facts, unions: int = _MAX_UNIONS) -> bool:
    """Whether the column is copied from the parent, or the parent is made from the column's rows."""
    drivers, lineage = facts.shape(parent).drivers, list(facts.lineage(origin))
    if any(dataset == parent or dataset in drivers for dataset, _ in lineage):
        return True
    branches = facts.shape(lineage[-1][0]).origins(lineage[-1][1]) if unions else ()
    return bool(branches) and all(built_from(branch, parent, facts, unions - 1) for branch in branches)


def _doubt(pointer: Pointer, facts: Facts) -> str:
    dataset, reference = pointer.dataset, pointer.reference
    column, shape = reference.columns[0], facts.shape(dataset.id)
    if hints.PLACEHOLDER.search(description_of(dataset, column)):
        return f"the description of {column} names a value that may stand for none"
    if reference.parent in dataset.parents and (shape.filters or shape.unreadable):
        return f"{dataset.name} reads {facts.name(reference.parent)}, and may itself drop rows with no match"
    if any(_is_referenced(*place, facts) for place in facts.lineage((dataset.id, column))):
        return f"{column} is tested upstream"
    if not set(shape.drivers).isdisjoint(facts.shape(reference.parent).drivers):
        return f"{dataset.name} and {facts.name(reference.parent)} are built from the same rows"
    return ""


def _unenforced(facts: Facts) -> Iterator[Pointer]:
    for dataset in facts.own(DatasetKind.MODEL):
        for test in facts.unenforced(dataset.id):
            for rule in test.rules:
                if isinstance(rule, Reference):
                    evidence = Location(test.span, "declared as a foreign key, but not enforced")
                    whole = all(map(facts.shape(rule.parent).may_have, rule.parent_columns))
                    doubt = "" if whole else f"{facts.name(rule.parent)} lacks the key that is declared"
                    yield Pointer(dataset, rule, evidence, doubt)


def _joined_on(facts: Facts) -> Iterator[Pointer]:
    for model in facts.own(DatasetKind.MODEL):
        for join in facts.shape(model.id).joins if facts.use(model.id).consumed else ():
            ways = [join]
            if join.inner:
                # An inner join may name the parent first.
                ways.append(
                    Join(join.right, join.right_columns, join.left, join.left_columns, True, join.line)
                )
            yield from filter(None, (_pointer_in_join(model, way, facts) for way in ways))


def _pointer_in_join(model: Dataset, join: Join, facts: Facts) -> Pointer | None:
    child, parent = facts.datasets.get(join.left), facts.datasets.get(join.right)
    if not child or not parent or child is parent or child.package or len(join.left_columns) > 1:
        return None
    reference = Reference(join.left_columns, parent.id, join.right_columns)
    untested = not facts.keys(parent.id) and join.inner and join.lookup
    key = namesake_key(parent, facts) if untested else _sole_key(parent, facts)
    if key != join.right_columns[0] or not _can_be_orphaned(child, reference, facts):
        return None
    copy = facts.shape(model.id).name_of((child.id, join.left_columns[0]))
    if not join.inner and _is_referenced(model.id, copy, facts):
        return None
    evidence = sql_line(model, join.line, f"{model.name} joins on it")
    return Pointer(child, reference, evidence, _doubt_about_join(model, join, facts))


def _doubt_about_join(model: Dataset, join: Join, facts: Facts) -> str:
    child, parent = facts.datasets[join.left], facts.datasets[join.right]
    (column,), (key,) = join.left_columns, join.right_columns
    if not facts.keys(parent.id):
        return f"only its name says that {key} is the key of {parent.name}"
    for owner, _ in facts.lineage((parent.id, key)):
        if facts.shape(owner).filters or facts.shape(owner).details:
            return f"{facts.name(owner)} is filtered or summed up, so the join may be meant to drop rows"
    keys = [columns for _, columns in facts.keys(child.id)]
    if any(column in columns and any(map(hints.SCOPE.fullmatch, columns)) for columns in keys):
        return f"{column} belongs to several sources, of which {parent.name} may be one"
    limited = any(dataset == child.id for dataset, _ in facts.shape(model.id).limited)
    if limited and not hints.is_named_for(parent.name, column):
        return f"{model.name} joins only some rows of {child.name}"
    if hints.FOREIGN.search(description_of(child, column)):
        return ""
    if not join.inner:
        return f"{model.name} keeps rows with no match, so orphans may be expected"
    names_parent = key in hints.namesakes(parent.name) and column not in hints.namesakes(child.name)
    return "" if names_parent else f"{parent.name} may only add details to some rows of {child.name}"


def _named_alike(facts: Facts) -> Iterator[Pointer]:
    finals = [dataset for dataset in facts.own(DatasetKind.MODEL) if facts.use(dataset.id).final]
    owners = defaultdict(list)
    for dataset in finals:
        if key := _sole_key(dataset, facts):
            owners[dataset.project, key].append(dataset)
    for dataset in finals:
        for column in facts.columns(dataset.id):
            parents = owners.get((dataset.project, column))
            if pointer := parents and _pointer_by_name(dataset, column, parents, facts):
                yield pointer


def _pointer_by_name(
    dataset: Dataset, column: str, keyed_by_it: list[Dataset], facts: Facts
) -> Pointer | None:
    if not _is_mandatory(dataset, column, facts):
        return None
    text = description_of(dataset, column)
    words = re.findall(r"\w+", text) if hints.FOREIGN.search(text) else []
    named = [parent for parent in keyed_by_it if parent.name.lower() in words]
    parents = named or [parent for parent in keyed_by_it if hints.is_named_for(parent.name, column)]
    if len(parents) != 1:
        return None
    (parent,) = parents
    reference = Reference((column,), parent.id, (column,))
    if not _can_be_orphaned(dataset, reference, facts):
        return None
    sure = named or (words and not facts.shape(parent.id).filters)
    doubt = "" if sure else f"only its name says that {column} refers to {parent.name}"
    note = f"has that key, and the description of {column} names it" if named else "has that key"
    return Pointer(dataset, reference, entry_of(parent, note), doubt)


def _can_be_orphaned(dataset: Dataset, reference: Reference, facts: Facts) -> bool:
    """Whether the column is a mandatory pointer, whose values have another source than the parent's."""
    origin, key = (dataset.id, reference.columns[0]), (reference.parent, reference.parent_columns[0])
    if not _is_mandatory(dataset, origin[1], facts) or built_from(origin, reference.parent, facts):
        return False
    return set(facts.lineage(origin)).isdisjoint(facts.lineage(key))


def _is_mandatory(dataset: Dataset, column: str, facts: Facts) -> bool:
    """The dataset's own key does not count."""
    if any(key == (column,) for _, key in facts.keys(dataset.id)):
        return False
    whole = (test for test in facts.guarding(dataset.id) if not test.settings.where.value)
    return any(NotNull(column) in test.rules for test in whole) or bool(
        described_as_mandatory(dataset, column)
    )


def _is_referenced(dataset: str, column: str | None, facts: Facts) -> bool:
    rules = (rule for test in facts.declared(dataset) for rule in test.rules)
    return any(isinstance(rule, Reference) and column in rule.columns for rule in rules)


def _sole_key(dataset: Dataset, facts: Facts) -> str | None:
    return next((key[0] for _, key in facts.keys(dataset.id) if len(key) == 1), None)
