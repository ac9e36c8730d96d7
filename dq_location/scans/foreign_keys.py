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
from dq_location.model.shape import Origin
from dq_location.model.span import Location
from dq_location.scans.keys import known_grain, namesake_key, tested_keys
from dq_location.scans.rule import Suspect, at_most, cite, dataset_setting, entry_of, sql_line

_SAYS_OPTIONAL = re.compile(
    r"\b(?:optional|nullable|(?<!not )(?<!never )(?<!never be )(?<!not be )(?<!non-)null|blank|empty"
    r"|only|if any|if there|(?:if|when|where) (?:applicable|available|present|known))\b"
)
_SAYS_MANDATORY = re.compile(
    r"\b(?:required|mandatory|always|every|must|(?:never|not|non)[ -](?:be )?null)\b"
)
_OPTIONAL_NAME = re.compile(
    r"(?:^|_)(?:parent|manager|referr\w+|previous|prev|next|prior|original|coupon|promo\w*|discount"
    r"|\w+ed_by|assign\w+|secondary|alternate)(?:_|$)"
)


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
            and len(rule.columns) == 1
            and NotNull(rule.columns[0]) not in declared
        }
        for column, test in nullable.items():
            optional = _why_optional(dataset, column, test, facts)
            mandatory = None if optional else _why_mandatory(dataset, column, facts)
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
            elif mandatory:
                yield candidate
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
    for source in (_unenforced, _joined_on, _named_alike):
        for dataset, reference, evidence, doubt in source(facts):
            column = reference.columns[0]
            if (dataset.id, column) in seen or _is_referenced(dataset.id, column, facts):
                continue
            seen.add((dataset.id, column))
            parent = facts.name(reference.parent)
            candidate = replace(
                suspect(
                    Subject(dataset.id, column),
                    dataset.id,
                    f"{dataset.name}.{column} can point to no row of {parent} and no test fails",
                    _column_entry(dataset, column, f"nothing checks {column} against {parent}"),
                    evidence,
                ),
                headline=f"{COUNT} foreign keys of {dataset.name} can be orphaned and no test fails",
                violation=Fault(FaultKind.ORPHAN, dataset.id, reference.columns, reference.parent),
                advice="Add a relationship test on the foreign key.",
                remedies=(AddTest(dataset.id, reference),),
            )
            yield at_most(Status.FLAGGED, candidate, doubt) if doubt else candidate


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
    joins = [
        (model, join)
        for model in facts.own(DatasetKind.MODEL)
        if facts.use(model.id).consumed
        for join in facts.shape(model.id).joins
        if len(join.left_columns) == 1 and join.left != join.right
    ]
    for model, join in sorted(joins, key=lambda pair: not pair[1].inner):
        child, parent = facts.datasets.get(join.left), facts.datasets.get(join.right)
        if (
            not child
            or not parent
            or child.package
            or not _is_mandatory_pointer(child, join.left_columns[0], facts)
        ):
            continue
        if _sole_key(parent, facts) != join.right_columns[0] or _built_from(
            (join.left, join.left_columns[0]), parent.id, facts
        ):
            continue
        if (
            _is_referenced(model.id, facts.shape(model.id).name_of((child.id, join.left_columns[0])), facts)
            and not join.inner
        ):
            continue
        doubt = ""
        if not join.inner:
            doubt = f"{model.name} keeps rows with no match, so orphans may be expected"
        elif facts.shape(parent.id).filters:
            doubt = f"{parent.name} is filtered, so the join may be meant to drop rows"
        place = sql_line(model, join.line, f"{model.name} joins on it")
        yield child, Reference(join.left_columns, parent.id, join.right_columns), place, doubt


def _named_alike(facts: Facts) -> Iterator[Clue]:
    finals = [dataset for dataset in facts.own(DatasetKind.MODEL) if facts.use(dataset.id).final]
    owners = defaultdict(list)
    for dataset in finals:
        key = _sole_key(dataset, facts)
        if key and key not in ("id", "key") and key == namesake_key(dataset, facts):
            owners[dataset.project, key].append(dataset)
    for dataset in finals:
        for rule in _declared(dataset.id, facts):
            parents = owners.get((dataset.project, rule.column), []) if isinstance(rule, NotNull) else []
            if (
                isinstance(rule, NotNull)
                and len(parents) == 1
                and _is_mandatory_pointer(dataset, rule.column, facts)
            ):
                parent, columns = parents[0], (rule.column,)
                if not _built_from((dataset.id, rule.column), parent.id, facts):
                    doubt = f"only its name says that {rule.column} refers to {parent.name}"
                    yield (
                        dataset,
                        Reference(columns, parent.id, columns),
                        entry_of(parent, "has that key"),
                        doubt,
                    )


def _declared(dataset: str, facts: Facts) -> dict[Rule, DataTest]:
    tests = (test for test in facts.guarding(dataset) if test.enabled or test.kind is not Kind.CONSTRAINT)
    return {rule: test for test in tests for rule in test.rules}


def _is_referenced(dataset: str, column: str | None, facts: Facts) -> bool:
    return any(isinstance(rule, Reference) and column in rule.columns for rule in _declared(dataset, facts))


def _sole_key(dataset: Dataset, facts: Facts) -> str | None:
    return next((key[0] for _, key in tested_keys(dataset.id, facts) if len(key) == 1), None)


def _is_mandatory_pointer(dataset: Dataset, column: str, facts: Facts) -> bool:
    own_key = any(key == (column,) for _, key in tested_keys(dataset.id, facts))
    return not own_key and NotNull(column) in _declared(dataset.id, facts)


def _built_from(origin: Origin, parent: str, facts: Facts) -> bool:
    """Whether the two columns are copies of one, or the parent is made from the child's rows."""
    ours = list(facts.lineage(origin))
    drivers = facts.shape(parent).drivers
    return any(dataset == parent or dataset in drivers for dataset, _ in ours)


def _column_entry(dataset: Dataset, column: str, note: str) -> Location:
    span = next((entry.span for entry in dataset.columns if entry.name == column), None)
    return cite(span, note) or entry_of(dataset, note)


def _why_optional(dataset: Dataset, column: str, test: DataTest, facts: Facts) -> str:
    entry = next((entry for entry in dataset.columns if entry.name == column), None)
    if entry and entry.optional:
        return "the settings say so"
    if entry and _SAYS_OPTIONAL.search(entry.description.lower()):
        return "its description says so"
    if entry and _SAYS_MANDATORY.search(entry.description.lower()):
        return ""
    if f"{column} is not null" in (test.settings.where.value or "").lower():
        return "its test leaves NULLs out on purpose"
    if any(name in facts.shape(owner).optional for owner, name in facts.lineage((dataset.id, column))):
        return "an outer join or a condition in the SQL leaves it NULL"
    return "its name says so" if _OPTIONAL_NAME.search(column) else ""


def _why_mandatory(dataset: Dataset, column: str, facts: Facts) -> Location | None:
    for entry in dataset.columns:
        if entry.name == column and _SAYS_MANDATORY.search(entry.description.lower()):
            return _column_entry(dataset, column, "described as mandatory")
    for owner, name in facts.lineage((dataset.id, column)):
        for test in facts.guarding(owner):
            if NotNull(name) in test.rules:
                return Location(test.span, f"{facts.name(owner)}.{name} is declared not null")
    grain = known_grain(dataset, facts)
    if grain and grain.declared and column in grain.columns:
        return grain.source
    for child in facts.repository.children(dataset.id):
        for join in facts.shape(child).joins:
            if join.inner and join.left == dataset.id and column in join.left_columns:
                return sql_line(facts.datasets[child], join.line, "this inner join drops a row with no key")
    return None
