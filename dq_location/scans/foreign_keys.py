"""DQ-5's rules for foreign keys."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from dq_location.facts.index import Facts
from dq_location.model.data_test import DataTest, Kind
from dq_location.model.dataset import Dataset, DatasetKind
from dq_location.model.finding import COUNT, Candidate, Status, Subject
from dq_location.model.proof import Fault, FaultKind
from dq_location.model.remedy import AddTest
from dq_location.model.rule import NotNull, Reference, Rule
from dq_location.model.shape import Join, Origin
from dq_location.model.span import Location
from dq_location.scans.keys import KEY_NAME, SCOPE_NAME, is_named_for, tested_keys
from dq_location.scans.mandatory import described_as_mandatory, description_of, why_mandatory, why_optional
from dq_location.scans.rule import (
    Suspect,
    at_most,
    column_entry,
    dataset_setting,
    entry_of,
    folder_of,
    sql_line,
)

_SAYS_FOREIGN = re.compile(r"\b(?:foreign key|fk|references?|refers to|points to|links? to|joins to)\b")


def nullable_foreign_key(facts: Facts, suspect: Suspect) -> Iterator[Candidate]:
    """A mandatory foreign key is tested for orphans and not for NULLs.

    A relationship test skips NULLs, and the row then drops out of every inner join and every total by
    that key. NULLs in a key that is documented or built as optional are never a finding.

    ```yaml
    - name: customer_id
      data_tests:
        - relationships: {to: ref('customers'), field: customer_id}
    ```

    Fix: add a not-null test beside it.
    """
    for dataset in facts.own(DatasetKind.MODEL, DatasetKind.TABLE, DatasetKind.SOURCE):
        declared = _declared(dataset.id, facts)
        nullable = {
            rule.columns[0]: test
            for rule, test in declared.items()
            if isinstance(rule, Reference)
            and test.enabled
            and len(rule.columns) == 1
            and NotNull(rule.columns[0]) not in declared
        }
        for column, test in nullable.items():
            optional = why_optional(dataset, column, test, facts)
            mandatory = None if optional else why_mandatory(dataset, column, test, facts)
            candidate = replace(
                suspect(
                    Subject(dataset.id, column),
                    dataset.id,
                    f"The foreign key {dataset.name}.{column} can be NULL and no test fails",
                    Location(test.span, f"skips NULLs in {column}"),
                    mandatory,
                ),
                headline=f"{COUNT} foreign keys of {dataset.name} can be NULL and no test fails",
                violation=Fault(FaultKind.NULL, dataset.id, (column,)),
                advice="Add a not-null test beside the relationship test.",
                remedies=(AddTest(dataset.id, NotNull(column)),),
            )
            if optional:
                yield at_most(Status.REFUTED, candidate, f"{column} is optional: {optional}")
            elif not described_as_mandatory(dataset, column) and _taken_from_parent(dataset, test, facts):
                yield at_most(
                    Status.HARDENING, candidate, f"the SQL takes {column} from the parent's own key"
                )
            elif mandatory:
                yield candidate
            elif _is_lookup(test, facts):
                yield at_most(
                    Status.HARDENING, candidate, f"{column} is an attribute, checked against a list"
                )
            else:
                settle = dataset_setting(dataset, optional_columns=list(nullable))
                yield at_most(Status.FLAGGED, candidate, f"that {column} is mandatory is a guess", settle)


def unchecked_foreign_key(facts: Facts, suspect: Suspect) -> Iterator[Candidate]:
    """A mandatory foreign key can point to no row and no test fails.

    An inner join drops the orphan and a left join blanks it. The key is known from a constraint that the
    warehouse does not enforce or from a consumer's join; a matching name alone is flagged as a guess.

    ```sql
    from orders inner join customers using (customer_id)  -- and no relationship test
    ```

    Fix: add a relationship test.
    """
    seen = set()
    clues = [clue for source in (_unenforced, _joined_on, _named_alike) for clue in source(facts)]
    for dataset, reference, evidence, doubt in sorted(clues, key=lambda clue: bool(clue[-1])):
        column = reference.columns[0]
        # A test upstream is no control, but it is enough to silence a guess.
        places = facts.lineage((dataset.id, column)) if doubt else [(dataset.id, column)]
        if (dataset.id, column) in seen or any(_is_referenced(*place, facts) for place in places):
            continue
        seen.add((dataset.id, column))
        parent, final = facts.name(reference.parent), facts.use(dataset.id).final
        scope = f"of {dataset.name}" if final else f"in {folder_of(dataset)}"
        candidate = replace(
            suspect(
                Subject(dataset.id, column),
                dataset.id if final else folder_of(dataset),
                f"{dataset.name}.{column} can point to no row of {parent} and no test fails",
                column_entry(dataset, column, f"nothing checks {column} against {parent}"),
                evidence,
            ),
            headline=f"{COUNT} foreign keys {scope} can be orphaned and no test fails",
            violation=Fault(FaultKind.ORPHAN, dataset.id, reference.columns, reference.parent),
            advice="Add a relationship test on the foreign key.",
            remedies=(AddTest(dataset.id, reference),),
        )
        yield at_most(Status.FLAGGED if final else Status.HARDENING, candidate, doubt) if doubt else candidate


def one_way_completeness(facts: Facts, suspect: Suspect) -> Iterator[Candidate]:
    """Every row of a fact has its dimension row, and nothing checks the reverse.

    A whole region or product line can vanish from the fact, and each remaining row still passes.

    ```yaml
    - relationships: {to: ref('dim_region'), field: region_id}
    ```

    Fix: test that each active segment of the dimension has recent rows in the fact.
    """
    for dataset in facts.own(DatasetKind.MODEL):
        if not facts.use(dataset.id).final:
            continue
        compared = {
            d for t in facts.reading(dataset.id) if t.dataset != dataset.id or not t.rules for d in t.reads
        }
        for rule, test in _declared(dataset.id, facts).items():
            if isinstance(rule, Reference) and rule.parent not in {dataset.id, *compared}:
                candidate = replace(
                    suspect(
                        Subject(dataset.id, rule.columns[0]),
                        dataset.id,
                        f"A segment of {facts.name(rule.parent)} can vanish from {dataset.name} unnoticed",
                        Location(test.span, "checks one direction only"),
                    ),
                    headline=f"A segment of {COUNT} dimensions can vanish from {dataset.name} unnoticed",
                    advice="Test that each active segment of the dimension has recent rows in the fact.",
                )
                yield at_most(
                    Status.HARDENING, candidate, "which segments must appear is for the team to say"
                )


# A dataset, its foreign key, what shows it to be one, and any doubt about that.
Clue = tuple[Dataset, Reference, Location | None, str]


def _unenforced(facts: Facts) -> Iterator[Clue]:
    for dataset in facts.own(DatasetKind.MODEL):
        for test in facts.guarding(dataset.id):
            for rule in test.rules if test.kind is Kind.CONSTRAINT and not test.enabled else ():
                if isinstance(rule, Reference):
                    yield (
                        dataset,
                        rule,
                        Location(test.span, "declared as a foreign key, but not enforced"),
                        "",
                    )


def _joined_on(facts: Facts) -> Iterator[Clue]:
    for model in facts.own(DatasetKind.MODEL):
        for join in facts.shape(model.id).joins if facts.use(model.id).consumed else ():
            # An inner join may name the parent first.
            turned = Join(join.right, join.right_columns, join.left, join.left_columns, True, join.line)
            for way in (join, turned) if join.inner else (join,):
                if clue := _clue_in_join(model, way, facts):
                    yield clue


def _clue_in_join(model: Dataset, join: Join, facts: Facts) -> Clue | None:
    child, parent = facts.datasets.get(join.left), facts.datasets.get(join.right)
    if not child or not parent or child is parent or child.package or len(join.left_columns) > 1:
        return None
    (column,) = join.left_columns
    if not _is_mandatory_pointer(child, column, facts) or _built_from((child.id, column), parent.id, facts):
        return None
    if _sole_key(parent, facts) != join.right_columns[0]:
        return None
    doubt = ""
    if not join.inner:
        if _is_referenced(model.id, facts.shape(model.id).name_of((child.id, column)), facts):
            return None
        if not _SAYS_FOREIGN.search(description_of(child, column)):
            doubt = f"{model.name} keeps rows with no match, so orphans may be expected"
    if any(d == child.id for d, _ in facts.shape(model.id).limited) and not is_named_for(parent, column):
        doubt = f"{model.name} joins only some rows of {child.name}"
    if any(column in key and any(map(SCOPE_NAME.fullmatch, key)) for _, key in tested_keys(child.id, facts)):
        doubt = f"{column} belongs to several sources, of which {parent.name} may be one"
    if facts.shape(parent.id).filters:
        doubt = f"{parent.name} is filtered, so the join may be meant to drop rows"
    place = sql_line(model, join.line, f"{model.name} joins on it")
    return child, Reference(join.left_columns, parent.id, join.right_columns), place, doubt


def _named_alike(facts: Facts) -> Iterator[Clue]:
    finals = [dataset for dataset in facts.own(DatasetKind.MODEL) if facts.use(dataset.id).final]
    owners = defaultdict(list)
    for dataset in finals:
        if key := _sole_key(dataset, facts):
            owners[dataset.project, key].append(dataset)
    for dataset in finals:
        for column in facts.columns(dataset.id):
            parents = owners.get((dataset.project, column))
            if not parents or not _is_mandatory_pointer(dataset, column, facts):
                continue
            text = description_of(dataset, column)
            words = re.findall(r"\w+", text) if _SAYS_FOREIGN.search(text) else []
            named = [parent for parent in parents if parent.name.lower() in words]
            parents = named or [parent for parent in parents if is_named_for(parent, column)]
            if len(parents) == 1 and not _built_from((dataset.id, column), parents[0].id, facts):
                (parent,) = parents
                doubt = "" if words else f"only its name says that {column} refers to {parent.name}"
                reference = Reference((column,), parent.id, (column,))
                yield dataset, reference, entry_of(parent, "has that key"), doubt


def _declared(dataset: str, facts: Facts) -> dict[Rule, DataTest]:
    tests = (test for test in facts.guarding(dataset) if test.enabled or test.kind is not Kind.CONSTRAINT)
    return {rule: test for test in tests for rule in test.rules}


def _is_referenced(dataset: str, column: str | None, facts: Facts) -> bool:
    return any(isinstance(rule, Reference) and column in rule.columns for rule in _declared(dataset, facts))


def _sole_key(dataset: Dataset, facts: Facts) -> str | None:
    return next((key[0] for _, key in tested_keys(dataset.id, facts) if len(key) == 1), None)


def _is_mandatory_pointer(dataset: Dataset, column: str, facts: Facts) -> bool:
    own_key = any(key == (column,) for _, key in tested_keys(dataset.id, facts))
    tested = any(
        NotNull(column) in t.rules and not t.settings.where.value for t in facts.guarding(dataset.id)
    )
    return not own_key and (tested or described_as_mandatory(dataset, column) is not None)


def _is_lookup(test: DataTest, facts: Facts) -> bool:
    """Whether a relationship test stands for accepted values that are kept in a seed."""
    parents = [facts.datasets.get(rule.parent) for rule in test.rules if isinstance(rule, Reference)]
    listed = all(parent and parent.kind is DatasetKind.SEED for parent in parents)
    return listed and not any(map(KEY_NAME.search, test.columns))


def _taken_from_parent(dataset: Dataset, test: DataTest, facts: Facts) -> bool:
    """Whether the foreign key is a copy of the key that it refers to, in any branch of a UNION."""
    rule = next(rule for rule in test.rules if isinstance(rule, Reference))
    key, shape = (rule.parent, rule.parent_columns[0]), facts.shape(dataset.id)
    ours = {place for origin in shape.origins(rule.columns[0]) for place in facts.lineage(origin)}
    return key in ours or not (ours.isdisjoint(facts.lineage(key)) or _built_from(key, dataset.id, facts))


def _built_from(origin: Origin, parent: str, facts: Facts) -> bool:
    """Whether the two columns are copies of one, or the parent is made from the child's rows."""
    ours = list(facts.lineage(origin))
    drivers = facts.shape(parent).drivers
    return any(dataset == parent or dataset in drivers for dataset, _ in ours)
