"""A consumed model can hold two rows for one key and nothing fails.

A grain test is unique plus not-null on one column, a uniqueness test on a set of columns, or a key that
the warehouse really enforces. A grain test that exists and is lenient belongs to DQ-2.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from dq_location.facts.controls import could_catch, tested_key
from dq_location.facts.index import Facts
from dq_location.model.data_test import DataTest, Kind
from dq_location.model.dataset import Dataset, DatasetKind, Materialization
from dq_location.model.finding import COUNT, Candidate, DefectClass, Status, Subject
from dq_location.model.proof import Fault, FaultKind
from dq_location.model.remedy import AddTest
from dq_location.model.rule import NotNull, Rule, Unique
from dq_location.model.span import Location
from dq_location.scans.groups import Groups
from dq_location.scans.keys import Grain, declared_grain, guessed_key, known_grain, namesake_key
from dq_location.scans.mandatory import why_optional
from dq_location.scans.names import KEY_NAME, SCOPE_NAME, UNIQUENESS_TEST, is_plainly_named, namesakes
from dq_location.scans.rule import Suspect, at_most, dataset_setting, entry_of, folder_of, listed

_CALENDAR = re.compile(r"spine|calendar|(?:^|_)(?:date|day|hour|month|time)s?$")
_LOAD_DETAIL = re.compile(r"load|ingest|insert|sync|extract|batch|_run_|^run_|etl|file_?name")


def untested_grain(facts: Facts, suspect: Suspect) -> Iterator[Candidate]:
    """A model has no test of its grain.

    A join that fans out, or a batch loaded twice, doubles every total downstream while the run stays
    green. Declaring a key does not test it: `unique_key`, SQLMesh's `grain` and a primary key on
    Snowflake or BigQuery all let duplicates in.

    The key is taken from such a declaration, from "one row per order" in the description, or from the
    model's GROUP BY. A column's description, a consumer's join and the key of the input count only where the
    model is named for that column. Otherwise the finding is flagged and names its guess.

    ```sql
    {{ config(materialized='incremental', unique_key='order_id') }}  -- and no test on order_id
    ```

    Fix: test the key for uniqueness and for NULLs.
    """
    for dataset in _keyed(facts):
        custom = _custom_key_tests(dataset, facts)
        if facts.keys(dataset.id) or any(map(facts.weaknesses, custom)):
            continue
        grain = known_grain(dataset, facts)
        found = _with_grain(dataset, grain, facts, suspect) if grain else _with_guess(dataset, facts, suspect)
        if custom and found.ceiling is Status.CONFIRMED:
            why = f"{facts.cited(custom[0])} may guard the grain, on some of the rows"
            found = at_most(Status.FLAGGED, found, why)
        yield found


def nullable_key(facts: Facts, suspect: Suspect) -> Iterator[Candidate]:
    """A model's only key is tested for uniqueness and not for NULLs.

    A uniqueness test skips NULLs, so any number of rows with no key pass it.

    ```yaml
    - name: order_id
      data_tests: [unique]
    ```

    Fix: add a not-null test beside it.
    """
    return facts.once(Groups).habits(
        _nullable_keys(facts, suspect), f"{COUNT} keys can be NULL and no test fails"
    )


def _nullable_keys(facts: Facts, suspect: Suspect) -> Iterator[Candidate]:
    for dataset in _keyed(facts):
        keys = facts.keys(dataset.id)
        rules = [rule for test in facts.declared(dataset.id) for rule in test.rules]
        if not keys or any(len(key) > 1 or NotNull(key[0]) in rules for _, key in keys):
            continue
        if any(isinstance(rule, Unique) and rule.nulls_equal for rule in rules):
            continue
        likeliest = _likeliest_key(dataset, facts)
        test, (column,) = next((pair for pair in keys if pair[1] == likeliest), keys[0])
        candidate = replace(
            suspect(
                Subject(dataset.id, column),
                dataset.id,
                f"{dataset.name} can hold a row with no {column} and no test fails",
                Location(test.span, "skips NULLs, and no not-null test sits beside it"),
            ),
            violation=Fault(FaultKind.NULL, dataset.id, (column,)),
            advice="Add a not-null test beside the uniqueness test.",
            remedies=(AddTest(dataset.id, NotNull(column)),),
        )
        alone = len({key for _, key in keys}) == 1 and (not likeliest or KEY_NAME.search(column))
        if optional := why_optional(dataset, column, test, facts):
            yield at_most(Status.HARDENING, candidate, f"{column} looks optional: {optional}")
        elif not test.enabled:
            yield at_most(Status.HARDENING, candidate, "the uniqueness test does not run either")
        elif (column,) != likeliest and not alone:
            why = f"{dataset.name} has other columns that may be its key; {column} is a guess"
            yield at_most(Status.FLAGGED, candidate, why, dataset_setting(dataset, grain=[column]))
        else:
            yield candidate


def invented_key(facts: Facts, suspect: Suspect) -> Iterator[Candidate]:
    """A model's only uniqueness test is on a key that the model invents.

    A row number or a UUID differs on every row, so a record that is loaded twice gets two keys and passes.

    ```sql
    select row_number() over (order by order_id) as order_key, *  -- unique is on order_key
    ```

    Fix: test the natural key too.
    """
    for dataset in _keyed(facts):
        keys = facts.keys(dataset.id)
        inventions = [facts.invention(dataset.id, key) for _, key in keys]
        if not keys or not all(inventions) or (made := inventions[0]) is None:
            continue
        maker = facts.datasets[made.dataset]
        if maker is not dataset and _has_natural_key(maker, facts):
            continue
        (test, key), column = keys[0], made.column
        grain, guess = known_grain(dataset, facts), guessed_key(dataset, facts)
        natural = grain.columns if grain else (guess,) if guess else ()
        candidate = suspect(
            Subject(dataset.id, column),
            dataset.id,
            f"{facts.describe(test)} cannot fail: {maker.name} makes {column} with {made.function}",
            Location(test.span, "passes when a row is loaded twice"),
            Location(maker.span, f"{column} comes from {made.function}"),
            grain.source if grain else None,
        )
        candidate = _needing_key(candidate, dataset, natural, facts)
        candidate = replace(candidate, faults=(), also=(DefectClass.CANNOT_FAIL,))
        if maker is dataset:
            candidate = replace(candidate, violation=Fault(FaultKind.DUPLICATE_INPUT, dataset.id, key))
        yield candidate if grain else _guessing(candidate, dataset, guess)


def key_wider_than_grain(facts: Facts, suspect: Suspect) -> Iterator[Candidate]:
    """A model's uniqueness test covers more columns than its declared grain.

    Two rows for one key pass as long as they differ in the extra column, as a reloaded row does in its
    load time. Hashing the columns into one key changes nothing.

    ```yaml
    description: One row per order_id.
    data_tests:
      - dbt_utils.unique_combination_of_columns: {combination_of_columns: [order_id, loaded_at]}
    ```

    Fix: test the declared grain itself.
    """
    for dataset in _keyed(facts):
        shape, keys = facts.shape(dataset.id), facts.keys(dataset.id)
        if not any(len(tested_key(key, shape)) > 1 for _, key in keys):
            continue
        grain = declared_grain(dataset, facts)
        if grain is None or any(facts.invention(dataset.id, key) for _, key in keys):
            continue
        wanted = tested_key(grain.columns, shape)
        if not all(wanted < tested_key(key, shape) for _, key in keys):
            continue
        test, key = keys[0]
        extra = sorted(tested_key(key, shape) - wanted)
        if all(map(SCOPE_NAME.fullmatch, extra)):
            continue
        candidate = _beside_a_test(
            dataset,
            grain,
            f" if {listed(extra)} differs",
            Location(test.span, f"also compares {listed(extra)}"),
            facts,
            suspect,
        )
        reloads = all(name in shape.stamped or _LOAD_DETAIL.search(name) for name in extra)
        # A longer list is as likely to hold attributes of the key, or a part that the prose left out.
        plain = grain.described and len(grain.columns) == len(extra) == 1
        if not (reloads or plain or dataset.grain.value):
            why = f"the test of {dataset.name} and its declaration disagree about the grain"
            settle = dataset_setting(dataset, grain=sorted(wanted))
            candidate = at_most(Status.FLAGGED, candidate, why, settle)
        yield candidate


def key_beside_grain(facts: Facts, suspect: Suspect) -> Iterator[Candidate]:
    """A model's only uniqueness test is on another column than its declared grain.

    A loader's row id is new on every load, so a record that arrives twice passes. Any other column guards
    the grain only for as long as the two go one to one.

    ```yaml
    description: One row per order_id.
    columns: [{name: load_row_id, data_tests: [unique, not_null]}]
    ```

    Fix: test the declared grain itself.
    """
    for dataset in _keyed(facts):
        keys = facts.keys(dataset.id)
        grain = declared_grain(dataset, facts) if len(keys) == 1 and len(keys[0][1]) == 1 else None
        if grain is None:
            continue
        ((test, (column,)),) = keys
        # Either may be computed from the other, out of sight.
        loaded = all(_as_loaded(dataset, name, facts) for name in (column, *grain.columns))
        if column in grain.columns or not loaded:
            continue
        compares = Location(test.span, f"compares {column}")
        candidate = _beside_a_test(dataset, grain, f": only {column} is tested", compares, facts, suspect)
        if not _LOAD_DETAIL.search(column):
            why = f"{column} may be another name for the same key"
            candidate = at_most(Status.FLAGGED, candidate, why, dataset_setting(dataset, grain=[column]))
        yield candidate


def _beside_a_test(
    dataset: Dataset, grain: Grain, because: str, test: Location, facts: Facts, suspect: Suspect
) -> Candidate:
    """For a model whose uniqueness test is not of its grain."""
    title = f"{dataset.name} can hold two rows for one {listed(grain.columns)}{because}"
    candidate = suspect(_subject(dataset, grain.columns), dataset.id, title, test, grain.source)
    return replace(_needing_key(candidate, dataset, grain.columns, facts), faults=())


def _likeliest_key(dataset: Dataset, facts: Facts) -> tuple[str, ...]:
    if grain := known_grain(dataset, facts):
        return grain.columns
    return (namesake,) if (namesake := namesake_key(dataset, facts)) else ()


def _as_loaded(dataset: Dataset, column: str, facts: Facts) -> bool:
    *_, (origin, _) = facts.lineage((dataset.id, column))
    return origin in facts.datasets and facts.datasets[origin].kind in (DatasetKind.SOURCE, DatasetKind.SEED)


def _keyed(facts: Facts) -> Iterator[Dataset]:
    datasets = facts.own(DatasetKind.MODEL, DatasetKind.TABLE)
    return (d for d in datasets if d.materialization.value is not Materialization.EPHEMERAL)


def _has_natural_key(dataset: Dataset, facts: Facts) -> bool:
    keys = [
        *(key for _, key in facts.keys(dataset.id)),
        *(k.columns for k in facts.shape(dataset.id).keys),
    ]
    return any(not facts.invention(dataset.id, key) for key in keys)


def _custom_key_tests(dataset: Dataset, facts: Facts) -> list[DataTest]:
    """Those that are named for uniqueness, and whose SQL could be about it."""
    repeat = Fault(FaultKind.DUPLICATE, dataset.id)
    named = (t for t in facts.guarding(dataset.id) if not t.rules and UNIQUENESS_TEST.search(t.name.lower()))
    return [test for test in named if could_catch(test, repeat, facts) or facts.weaknesses(test)]


def _with_grain(dataset: Dataset, grain: Grain, facts: Facts, suspect: Suspect) -> Candidate:
    key, folder = listed(grain.columns), folder_of(dataset)
    # A folder of inner or derived models that lack the test is one habit, and one finding.
    by_itself = facts.use(dataset.id).final and not grain.inherited
    if grain.inherited:
        title = f"Nothing tests that {dataset.name} keeps one row for each {key}"
        headline = f"{COUNT} models in {folder} have no test of their own key"
    else:
        title = f"{dataset.name} can hold two rows for one {key} and no test fails"
        headline = f"{COUNT} models in {folder} can hold two rows for one key and no test fails"
    candidate = suspect(
        _subject(dataset, grain.columns),
        dataset.id if by_itself else folder,
        title,
        grain.source if grain.source.span.file in _files(dataset) else None,
        entry_of(dataset, "no test of the grain"),
        grain.source,
    )
    candidate = _needing_key(candidate, dataset, grain.columns, facts)
    advice = candidate.advice if by_itself else "Test each model's key for uniqueness and NULLs."
    candidate = replace(candidate, headline=headline, advice=advice)
    if grain.inherited and not any(
        (is_plainly_named(dataset.name, column) or column in namesakes(dataset.name))
        for column in grain.columns
    ):
        why = f"that {dataset.name} is meant to keep the key of its input, {key}, is a guess"
        return at_most(Status.FLAGGED, candidate, why, dataset_setting(dataset, grain=list(grain.columns)))
    return candidate


def _with_guess(dataset: Dataset, facts: Facts, suspect: Suspect) -> Candidate:
    guess = guessed_key(dataset, facts)
    # Guesses about the steps on the way are worth one finding in all.
    inner = f"inner models of {'the project' if dataset.project == '.' else dataset.project}"
    group = f"datasets in {folder_of(dataset)}" if facts.use(dataset.id).final else inner
    candidate = replace(
        suspect(
            Subject(dataset.id),
            group,
            f"{dataset.name} can hold the same row twice and no test fails",
            entry_of(dataset, f"{dataset.name} has no test of its grain"),
        ),
        headline=f"{COUNT} {group} can hold the same row twice and no test fails",
        violation=Fault(FaultKind.DUPLICATE, dataset.id),
        advice="Decide what one row stands for, and test that key for uniqueness and NULLs.",
        remedies=_key_tests(dataset, (guess,) if guess else (), facts),
    )
    if dataset.query and not dataset.parents and _CALENDAR.search(dataset.name.lower()):
        return at_most(Status.HARDENING, candidate, f"{dataset.name} is generated, and loads nothing")
    return _guessing(candidate, dataset, guess)


def _guessing(candidate: Candidate, dataset: Dataset, guess: str | None) -> Candidate:
    why = f"no statement of the grain of {dataset.name} was found" + (
        f"; {guess} is a guess" if guess else ""
    )
    return at_most(Status.FLAGGED, candidate, why, dataset_setting(dataset, grain=[guess or "KEY_COLUMN"]))


def _needing_key(candidate: Candidate, dataset: Dataset, key: tuple[str, ...], facts: Facts) -> Candidate:
    # A custom test may guard the grain under other columns; any such test fails on a row copied whole.
    custom = any(not test.rules and test.kind is not Kind.UNIT for test in facts.strict(dataset.id))
    return replace(
        candidate,
        violation=Fault(FaultKind.DUPLICATE, dataset.id, key),
        faults=(Fault(FaultKind.DUPLICATE, dataset.id),) if custom else (),
        advice=f"Test {listed(key) or 'the natural key'} of {dataset.name} for uniqueness and NULLs.",
        remedies=_key_tests(dataset, key, facts),
    )


def _key_tests(dataset: Dataset, key: tuple[str, ...], facts: Facts) -> tuple[AddTest, ...]:
    tested = [rule for test in facts.strict(dataset.id) if test.dataset == dataset.id for rule in test.rules]
    wanted: list[Rule] = [Unique(key), NotNull(key[0])] if len(key) == 1 else [Unique(key)] if key else []
    return tuple(AddTest(dataset.id, rule) for rule in wanted if rule not in tested)


def _subject(dataset: Dataset, key: tuple[str, ...]) -> Subject:
    return Subject(dataset.id, key[0] if len(key) == 1 else None)


def _files(dataset: Dataset) -> tuple[str, str]:
    return dataset.span.file, (dataset.properties or dataset.span).file
