"""A consumed model can hold two rows for one key and nothing fails.

A grain test is unique plus not-null on one column, a uniqueness test on a set of columns, or a key that
the warehouse really enforces. A grain test that exists and is lenient belongs to DQ-2.
"""

from collections.abc import Iterator

from dq_location.facts import hints
from dq_location.facts.controls import may_notice, tested_key
from dq_location.facts.index import Facts
from dq_location.facts.settings import dataset_setting
from dq_location.model.claim import COUNT, Claim
from dq_location.model.data_test import DataTest
from dq_location.model.dataset import Dataset, DatasetKind, Materialization
from dq_location.model.finding import DefectClass, Subject
from dq_location.model.ground import Ground, Point, Source, declared, derived, hint
from dq_location.model.proof import Fault, FaultKind
from dq_location.model.remedy import AddTest
from dq_location.model.rule import NotNull, Rule, Unique
from dq_location.model.span import Location
from dq_location.scans.groups import Groups
from dq_location.scans.keys import Grain, appends, declared_grain, guessed_key, known_grain, namesake_key
from dq_location.scans.mandatory import optional
from dq_location.scans.rule import Propose, cite, entry_of, folder_of, listed


def untested_grain(facts: Facts, propose: Propose) -> Iterator[Claim]:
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
    untested = (it for it in _keyed(facts) if not facts.keys(it.id))
    unguarded = [it for it in untested if not any(map(facts.weaknesses, _custom_key_tests(it, facts)))]
    known = (_with_grain(it, grain, facts, propose) for it in unguarded if (grain := known_grain(it, facts)))
    yield from facts.once(Groups).by_area(
        known, f"{COUNT} models can hold two rows for one key and no test fails"
    )
    yield from (_with_guess(it, facts, propose) for it in unguarded if not known_grain(it, facts))


def nullable_key(facts: Facts, propose: Propose) -> Iterator[Claim]:
    """A model's only key is tested for uniqueness and not for NULLs.

    A uniqueness test skips NULLs, so any number of rows with no key pass it.

    ```yaml
    - name: order_id
      data_tests: [unique]
    ```

    Fix: add a not-null test beside it.
    """
    problem = f"{COUNT} keys can be NULL and no test fails"
    return facts.once(Groups).by_area(_nullable_keys(facts, propose), problem)


def _nullable_keys(facts: Facts, propose: Propose) -> Iterator[Claim]:
    for dataset in _keyed(facts):
        keys = facts.keys(dataset.id)
        rules = [rule for test in facts.declared(dataset.id) for rule in test.rules]
        if not keys or any(len(key) > 1 or NotNull(key[0]) in rules for _, key in keys):
            continue
        if any(isinstance(rule, Unique) and rule.nulls_equal for rule in rules):
            continue
        likeliest = _likeliest_key(dataset, facts)
        test, (column,) = next((pair for pair in keys if pair[1] == likeliest), keys[0])
        grounds = list(optional(dataset, column, test, facts, Point.HARMLESS))
        if (column,) == likeliest:
            grounds = [ground for ground in grounds if ground.source is not Source.HINT]
        alone = len({key for _, key in keys}) == 1 and (not likeliest or hints.KEY.search(column))
        if not test.enabled:
            grounds.append(declared(Point.HARMLESS, "the uniqueness test does not run either"))
        if (column,) != likeliest and (grounds or not alone):
            why = f"that {column} is the key of {dataset.name} is a guess"
            grounds.append(hint(Point.GUESS, why, dataset_setting(dataset, grain=[column])))
        yield propose(
            Subject(dataset.id, column),
            dataset.id,
            f"{dataset.name} can hold a row with no {column} and no test fails",
            Location(test.span, "skips NULLs, and no not-null test sits beside it"),
            violation=Fault(FaultKind.NULL, dataset.id, (column,)),
            advice="Add a not-null test beside the uniqueness test.",
            remedies=(AddTest(dataset.id, NotNull(column)),),
            grounds=grounds,
        )


def invented_key(facts: Facts, propose: Propose) -> Iterator[Claim]:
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
        repeat = Fault(FaultKind.DUPLICATE, dataset.id, natural)
        yield propose(
            Subject(dataset.id, column),
            dataset.id,
            f"{facts.describe(test)} cannot fail: {maker.name} makes {column} with {made.function}",
            Location(test.span, "passes when a row is loaded twice"),
            Location(maker.span, f"{column} comes from {made.function}"),
            grain.source if grain else None,
            violation=Fault(FaultKind.DUPLICATE_INPUT, dataset.id, key) if maker is dataset else repeat,
            advice=_advice(dataset, natural),
            remedies=_key_tests(dataset, natural, facts),
            also=(DefectClass.CANNOT_FAIL,),
            misled=True,
            grounds=() if grain else [_guess(dataset, guess)],
        )


def key_wider_than_grain(facts: Facts, propose: Propose) -> Iterator[Claim]:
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
        if all(map(hints.SCOPE.fullmatch, extra)):
            continue
        reloads = all(name in shape.stamped or hints.LOAD_DETAIL.search(name) for name in extra)
        # A longer list is as likely to hold attributes of the key, or a part that the prose left out.
        sure = reloads or dataset.grain.value or (grain.described and len(grain.columns) == len(extra) == 1)
        why = f"the test of {dataset.name} and its declaration disagree about the grain"
        doubts = [] if sure else [derived(Point.GUESS, why, dataset_setting(dataset, grain=sorted(wanted)))]
        compares = Location(test.span, f"also compares {listed(extra)}")
        yield _beside_a_test(dataset, grain, f" if {listed(extra)} differs", compares, doubts, facts, propose)


def key_beside_grain(facts: Facts, propose: Propose) -> Iterator[Claim]:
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
        grain = declared_grain(dataset, facts) if len(keys) == 1 else None
        if grain is None:
            continue
        ((test, key),) = keys
        # Either may be computed from the other, out of sight.
        loaded = all(_as_loaded(dataset, name, facts) for name in (*key, *grain.columns))
        if not set(key).isdisjoint(grain.columns) or not loaded:
            continue
        tested = listed(key)
        why = f"{tested} may be another name for the same key"
        alias = hint(Point.GUESS, why, dataset_setting(dataset, grain=list(key)))
        doubts = [] if all(map(hints.LOAD_DETAIL.search, key)) else [alias]
        compares = Location(test.span, f"compares {tested}")
        yield _beside_a_test(dataset, grain, f": only {tested} is tested", compares, doubts, facts, propose)


def _beside_a_test(
    dataset: Dataset,
    grain: Grain,
    because: str,
    test: Location,
    doubts: list[Ground],
    facts: Facts,
    propose: Propose,
) -> Claim:
    """For a model whose uniqueness test is not of its grain."""
    return propose(
        _subject(dataset, grain.columns),
        dataset.id,
        f"{dataset.name} can hold two rows for one {listed(grain.columns)}{because}",
        test,
        grain.source,
        violation=Fault(FaultKind.DUPLICATE, dataset.id, grain.columns),
        advice=_advice(dataset, grain.columns),
        remedies=_key_tests(dataset, grain.columns, facts),
        misled=True,
        grounds=doubts,
    )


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
    named = (
        t for t in facts.guarding(dataset.id) if not t.rules and hints.UNIQUENESS_TEST.search(t.name.lower())
    )
    return [test for test in named if may_notice(test, repeat) or facts.weaknesses(test)]


def _with_grain(dataset: Dataset, grain: Grain, facts: Facts, propose: Propose) -> Claim:
    key, folder = listed(grain.columns), folder_of(dataset)
    # A folder of inner or derived models that lack the test is one finding.
    by_itself = facts.use(dataset.id).final and not grain.inherited
    if grain.inherited:
        title = f"Nothing tests that {dataset.name} keeps one row for each {key}"
        headline = f"{COUNT} models in {folder} have no test of their own key"
    else:
        title = f"{dataset.name} can hold two rows for one {key} and no test fails"
        if appends(dataset) and not dataset.increment.value:
            title = f"Each run appends every {key} to {dataset.name} again, and no test fails"
        headline = f"{COUNT} models in {folder} can hold two rows for one key and no test fails"
    named = (
        hints.is_plainly_named(dataset.name, it) or it in hints.namesakes(dataset.name)
        for it in grain.columns
    )
    why = f"that {dataset.name} is meant to keep the key of its input, {key}, is a guess"
    guess = hint(Point.GUESS, why, dataset_setting(dataset, grain=list(grain.columns)))
    custom = (
        f"{facts.cited(it)} may guard the grain, on some of the rows"
        for it in _custom_key_tests(dataset, facts)
    )
    return propose(
        _subject(dataset, grain.columns),
        dataset.id if by_itself else folder,
        title,
        grain.source if grain.source.span.file in _files(dataset) else None,
        entry_of(dataset, "no test of the grain"),
        cite(dataset.materialization.origin if appends(dataset) else None, "appends, and replaces no row"),
        grain.source,
        headline=headline,
        violation=Fault(FaultKind.DUPLICATE, dataset.id, grain.columns),
        # A custom test may guard the grain under other columns; any such test fails on a row copied whole.
        faults=(Fault(FaultKind.DUPLICATE, dataset.id),),
        advice=_advice(dataset, grain.columns),
        remedies=_key_tests(dataset, grain.columns, facts),
        grounds=[
            *([guess] if grain.inherited and not any(named) else ()),
            *(hint(Point.UNSETTLED, it) for it in custom),
        ],
    )


def _with_guess(dataset: Dataset, facts: Facts, propose: Propose) -> Claim:
    guess, final = guessed_key(dataset, facts), facts.use(dataset.id).final
    # Guesses about the steps on the way are worth one finding in all.
    inner = f"inner models of {'the project' if dataset.project == '.' else dataset.project}"
    group = f"datasets in {folder_of(dataset)}" if final else inner
    return propose(
        Subject(dataset.id),
        group,
        f"{dataset.name} can hold the same row twice and no test fails",
        entry_of(dataset, f"{dataset.name} has no test of its grain"),
        headline=f"{COUNT} {group} can hold the same row twice and no test fails",
        violation=Fault(FaultKind.DUPLICATE, dataset.id),
        advice="Decide what one row stands for, and test that key for uniqueness and NULLs.",
        remedies=_key_tests(dataset, (guess,) if guess else (), facts),
        grounds=[
            _guess(dataset, guess),
            *(
                [derived(Point.RULED_OUT, f"{dataset.name} reads no table")]
                if _is_generated(dataset, facts)
                else ()
            ),
        ],
    )


def _is_generated(dataset: Dataset, facts: Facts) -> bool:
    return bool(dataset.query) and not dataset.parents and not facts.shape(dataset.id).names_tables


def _guess(dataset: Dataset, guess: str | None) -> Ground:
    if key := dataset.unique_key.value:
        why = f"the unique_key of {dataset.name}, {listed(key)}, does not seem to name one row of its input"
    else:
        why = (
            f"no statement of the grain of {dataset.name} was found{f'; {guess} is a guess' if guess else ''}"
        )
    return hint(Point.GUESS, why, dataset_setting(dataset, grain=[guess or "KEY_COLUMN"]))


def _advice(dataset: Dataset, key: tuple[str, ...]) -> str:
    return f"Test {listed(key) or 'the natural key'} of {dataset.name} for uniqueness and NULLs."


def _key_tests(dataset: Dataset, key: tuple[str, ...], facts: Facts) -> tuple[AddTest, ...]:
    tested = [rule for test in facts.strict(dataset.id) if test.dataset == dataset.id for rule in test.rules]
    wanted: list[Rule] = [Unique(key), NotNull(key[0])] if len(key) == 1 else [Unique(key)] if key else []
    return tuple(AddTest(dataset.id, rule) for rule in wanted if rule not in tested)


def _subject(dataset: Dataset, key: tuple[str, ...]) -> Subject:
    return Subject(dataset.id, key[0] if len(key) == 1 else None)


def _files(dataset: Dataset) -> tuple[str, str]:
    return dataset.span.file, (dataset.properties or dataset.span).file
