"""What the repository shows about whether a foreign key may be NULL."""

import re
from collections.abc import Iterator

from dq_location.facts import hints
from dq_location.facts.index import Facts
from dq_location.facts.leniency import kept_if_present
from dq_location.model.data_test import DataTest
from dq_location.model.dataset import Dataset, DatasetKind
from dq_location.model.ground import Ground, Point, declared, derived, hint
from dq_location.model.rule import NotNull, Reference
from dq_location.model.span import Location
from dq_location.scans import statements
from dq_location.scans.keys import declared_grain
from dq_location.scans.rule import column_entry, description_of, entry_of, sql_line


def described_as_mandatory(dataset: Dataset, column: str) -> Location | None:
    text = description_of(dataset, column)
    if statements.says_mandatory(text):
        return column_entry(dataset, column, "described as mandatory")
    if statements.says_optional(text) or not dataset.description:
        return None
    noun = re.sub(r"_(?:id|key|fk|code)$", "", column).replace("_", " ")
    if noun not in dataset.description.lower():
        return None
    rule = (
        rf"\b(?:every|each) [\w ]+? (?:has|have|belongs? to|by) (?:exactly )?(?:an?|one) {re.escape(noun)}\b"
    )
    phrase = re.search(rule, dataset.description.lower())
    return entry_of(dataset, f'described as "{phrase[0]}"') if phrase else None


def optional(dataset: Dataset, column: str, test: DataTest, facts: Facts, point: Point) -> Iterator[Ground]:
    """What says that the column may be NULL. `test` is one that skips its NULLs."""
    text = description_of(dataset, column)
    if any(entry.optional for entry in dataset.columns if entry.name == column):
        yield declared(point, f"the settings say that {column} is optional")
    if statements.says_optional(text):
        yield declared(point, f"the description of {column} says that it is optional")
    if described_as_mandatory(dataset, column):
        return
    if column in kept_if_present(test.settings.where.value or "", test.dialect):
        yield declared(point, f"the test of {column} leaves NULLs out on purpose")
    if any(name in facts.shape(owner).optional for owner, name in facts.lineage((dataset.id, column))):
        yield derived(point, f"an outer join or a condition in the SQL leaves {column} NULL")
    if hints.OPTIONAL_KEY.search(column) or hints.MAY_BE_OPTIONAL.search(text):
        yield hint(Point.HARMLESS, f"{column} looks optional")


def why_mandatory(dataset: Dataset, reference: Reference, facts: Facts) -> Location | None:
    (column,) = reference.columns
    if described := described_as_mandatory(dataset, column):
        return described
    for owner, name in facts.lineage((dataset.id, column)):
        for test in facts.guarding(owner):
            if NotNull(name) in test.rules and not test.settings.where.value:
                return Location(test.span, f"{facts.name(owner)}.{name} is declared not null")
    grain = declared_grain(dataset, facts)
    if grain and column in grain.columns:
        return grain.source
    return _needed_by_its_joins(dataset, reference, facts) if hints.KEY.search(column) else None


def is_lookup(reference: Reference, facts: Facts) -> bool:
    """Whether a relationship stands for accepted values that are kept in a seed."""
    return is_seed(reference.parent, facts) and not any(map(hints.KEY.search, reference.columns))


def is_seed(dataset: str, facts: Facts) -> bool:
    return dataset in facts.datasets and facts.datasets[dataset].kind is DatasetKind.SEED


def _needed_by_its_joins(dataset: Dataset, reference: Reference, facts: Facts) -> Location | None:
    """A consumer's inner join to the parent, unless another consumer allows for rows with no key."""
    ours, needed = (dataset.id, reference.columns), None
    for child in facts.repository.children(dataset.id):
        for join in facts.shape(child).joins:
            sides = {(join.left, join.left_columns), (join.right, join.right_columns)}
            if not join.inner and (join.left, join.left_columns) == ours:
                return None
            if join.inner and sides == {ours, (reference.parent, reference.parent_columns)}:
                note = "this inner join drops a row with no key"
                needed = needed or sql_line(facts.datasets[child], join.line, note)
    return needed
