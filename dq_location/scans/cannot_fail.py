"""A test runs and stays green when it should not.

On a key, a foreign key or a contract's column, any leniency counts. On any other column it counts when the
test is meant to block and no data can make it.
"""

from collections.abc import Iterator
from functools import cache, partial

from dq_location.facts import hints
from dq_location.facts.controls import is_about_time, is_about_volume
from dq_location.facts.index import Facts
from dq_location.facts.leniency import compared_with_now, setting_behind
from dq_location.model.claim import COUNT, Claim
from dq_location.model.data_test import DataTest, Kind
from dq_location.model.dataset import Dataset
from dq_location.model.ground import Ground, Point, declared, derived, hint
from dq_location.model.proof import Weakness
from dq_location.model.rule import AcceptedValues, NotNull, Reference, Statistic, Unique
from dq_location.model.span import Location
from dq_location.model.values import replace
from dq_location.scans.keys import declared_grain, known_grain, namesake_key
from dq_location.scans.mandatory import is_lookup, is_seed, optional
from dq_location.scans.rule import Propose, subject_of
from dq_location.scans.weakening import counts_values, is_dead, weakened
from dq_location.sql.traits import traits_of

_LISTED = "{} may be an attribute that is checked against a list, and not a foreign key"


def disabled_key_test(facts: Facts, propose: Propose) -> Iterator[Claim]:
    """The test of a key, a foreign key or a contract's column is switched off.

    It still reads as a test in the file, so reviewers trust a key that nothing checks.

    ```yaml
    data_tests:
      +enabled: false
    ```

    Fix: enable it, or delete it.
    """
    return _lenient(facts, propose, Weakness.DISABLED)


def warn_only_key_test(facts: Facts, propose: Propose) -> Iterator[Claim]:
    """The test of a key, a foreign key or a contract's column can only warn.

    The job exits 0 and everything downstream is built on the bad rows. With warn severity dbt ignores
    `error_if` altogether.

    ```yaml
    - unique:
        config: {severity: warn, error_if: ">0"}
    ```

    Fix: give it error severity.
    """
    return _lenient(facts, propose, Weakness.WARN_ONLY)


def loose_threshold(facts: Facts, propose: Propose) -> Iterator[Claim]:
    """A key's test tolerates bad rows, or any test tolerates bad values and so any number of rows.

    A threshold on uniqueness or on accepted values counts distinct values: one order loaded a million
    times counts as one.

    ```yaml
    - unique:
        config: {error_if: ">10"}
    ```

    Fix: remove the tolerance, and exclude known exceptions by name.
    """
    return _lenient(facts, propose, Weakness.THRESHOLD, Weakness.UNBOUNDED)


def rolling_slice(facts: Facts, propose: Propose) -> Iterator[Claim]:
    """A key is tested only on recent rows, and never on the whole table.

    A new row that repeats an old key passes, as does a backfill, and the test passes outright once the
    feed stops and the slice is empty.

    ```yaml
    - unique:
        config: {where: "loaded_at > current_date - 3"}
    ```

    Fix: add the same test with no filter; it can run less often.
    """
    return _lenient(facts, propose, Weakness.ROLLING_SLICE)


def unsatisfiable_slice(facts: Facts, propose: Propose) -> Iterator[Claim]:
    """A test's filter matches no row, whatever the data.

    A test of no rows always passes.

    ```yaml
    - not_null:
        config: {where: "1 = 0"}
    ```

    Fix: remove or correct the filter.
    """
    return _lenient(facts, propose, Weakness.EMPTY_SLICE)


def unreachable_threshold(facts: Facts, propose: Propose) -> Iterator[Claim]:
    """A test's count of failures can never reach its threshold.

    `limit` caps the rows before they are counted, and `fail_calc` replaces the count.

    ```yaml
    - not_null:
        config: {limit: 10, error_if: ">100"}
    ```

    Fix: remove the cap, or lower the threshold beneath it.
    """
    return _lenient(facts, propose, Weakness.UNREACHABLE)


def blind_sql(facts: Facts, propose: Propose) -> Iterator[Claim]:
    """A test's SQL does not return the violation that it is there to catch.

    The usual causes are a built-in test overridden to nothing, a contradiction, a range with no bounds, a
    table compared with itself, `NOT IN` against a list that holds a NULL, and a share that integer
    division makes 0.

    ```sql
    select * from orders where customer_id not in (select customer_id from customers)
    ```

    Fix: rewrite it, and watch it fail once on a planted row.
    """
    return _lenient(
        facts, propose, Weakness.BLIND, Weakness.NULL_BLIND, Weakness.STALE_SLICE, Weakness.TRUNCATED
    )


def nothing_to_judge(facts: Facts, propose: Propose) -> Iterator[Claim]:
    """A test is about a column that its table does not have, or compares with a seed that has only a header.

    The first errors or passes on every run, and the second always passes. Neither has judged a row.

    ```yaml
    - name: ticket_id  # the model selects `id as ticket_key`
      data_tests: [not_null]
    ```

    Fix: name the column as the model does, or put some known rows in the seed.
    """
    return _lenient(facts, propose, Weakness.MISSING_COLUMN, Weakness.EMPTY_SEED)


def harmless_lookalike(facts: Facts, propose: Propose) -> Iterator[Claim]:
    """A test has a form that is widely believed to fail open, and does not.

    It does no harm, and is listed as refuted so that nobody spends time on it: quoted numbers in
    `accepted_values`, and GX's `catch_exceptions=True` and `BOOLEAN_ONLY`.

    ```yaml
    - accepted_values: {values: ['1', '2']}
    ```

    Fix: none is needed.
    """
    for test in facts.tests:
        if test.myth.value:
            yield propose(
                subject_of(test),
                f"{test.project} {test.myth.value}",
                f"{facts.describe(test)} looks as if it could not fail",
                Location(test.myth.origin or test.span, facts.describe(test)),
                headline=f"{COUNT} tests look as if they could not fail",
                advice="Leave it as it is.",
                proofs=facts.evidence.trials[test.id].proofs,
                grounds=[derived(Point.NO_DEFECT, test.myth.value)],
            )


def _lenient(facts: Facts, propose: Propose, *weaknesses: Weakness) -> Iterator[Claim]:
    weak = (test for weakness in weaknesses for test in facts.weakened_by(weakness))
    tests = {test.id: test for test in weak if _is_judged_here(test)}.values()
    key_columns = cache(partial(_key_columns, facts=facts))
    for test, weakness, claim in weakened(facts, propose, tests, *weaknesses):
        grounds = _grounds(test, weakness, key_columns(test.dataset or ""), facts)
        yield replace(claim, grounds=(*claim.grounds, *grounds))


def _grounds(test: DataTest, weakness: Weakness, key_columns: set[str], facts: Facts) -> Iterator[Ground]:
    if weakness is Weakness.BLIND and _accepts_any_boolean(test):
        yield derived(Point.HARMLESS, "it only says that the column is a boolean")
    if weakness is Weakness.DISABLED and test.settings.severity.value == "warn":
        yield declared(Point.HARMLESS, "it would only warn if it were enabled")
    if weakness is Weakness.ROLLING_SLICE and _picks_current_versions(test):
        why = "the versions that are valid now seem to be what the rule is about"
        yield from (hint(Point.GUESS, why), hint(Point.HARMLESS, why))
    if is_dead(test, weakness) or counts_values(test, weakness):
        return
    if test.rules and all(isinstance(rule, Statistic) for rule in test.rules):
        yield declared(Point.NO_DEFECT, "a statistical monitor is meant to inform, not to block")
    elif _guards_key(test, key_columns, facts):
        yield from _own_budget(test, weakness, facts)
        yield from [hint(Point.GUESS, doubt)] if (doubt := _doubt_about_key(test, facts)) else ()
    elif weakness is Weakness.DISABLED or is_about_volume(test):
        yield derived(Point.HARMLESS, "it guards no key, foreign key or contract column")
    else:
        yield derived(
            Point.NO_DEFECT,
            "leniency is a fair choice on what is not a key, a foreign key or a contract column",
        )


def _own_budget(test: DataTest, weakness: Weakness, facts: Facts) -> Iterator[Ground]:
    """A number that one test is given, for a column outside the key."""
    behind = (
        setting_behind(weakness, test.settings)
        if weakness in (Weakness.THRESHOLD, Weakness.UNBOUNDED)
        else None
    )
    dataset = facts.datasets.get(test.dataset or "")
    if behind and dataset and (origin := behind[1].origin) and origin.file == test.span.file:
        grain = known_grain(dataset, facts)
        key = {column for _, key in facts.keys(dataset.id) for column in key}.union(
            grain.columns if grain else ()
        )
        if test.columns and key.isdisjoint(test.columns):
            yield declared(Point.DECISION, f"the test was given a budget of its own ({origin})")


def _is_judged_here(test: DataTest) -> bool:
    """DQ-4 judges freshness, and nobody relies on the tests of a package's fixtures."""
    about_time = test.kind is Kind.FRESHNESS or (test.rules and is_about_time(test))
    return not (about_time or test.kind is Kind.UNIT or hints.holds_fixtures(test.project))


def _accepts_any_boolean(test: DataTest) -> bool:
    lists = [set(map(str.lower, rule.values)) for rule in test.rules if isinstance(rule, AcceptedValues)]
    traits = traits_of(test.query)
    return bool(traits and traits.lists_both_booleans) or any(values >= {"true", "false"} for values in lists)


def _picks_current_versions(test: DataTest) -> bool:
    """Each term that moves with the clock sets the bounds of a version against the present moment."""
    columns = compared_with_now(test.settings.where.value or "", test.dialect)
    return bool(columns) and all(map(hints.VALIDITY.search, columns))


def _guards_key(test: DataTest, key_columns: set[str], facts: Facts) -> bool:
    dataset = facts.datasets.get(test.dataset or "")
    if dataset and dataset.contracted and test.columns:
        return True
    for rule in test.rules:
        if isinstance(rule, Reference) or (isinstance(rule, NotNull) and rule.column in key_columns):
            return True
        if isinstance(rule, Unique) and key_columns >= set(rule.columns):
            return True
    on_keys = all(column in key_columns or hints.KEY.search(column) for column in test.columns)
    return not test.rules and on_keys and bool(hints.KEY_TEST.search(test.name.lower()))


def _doubt_about_key(test: DataTest, facts: Facts) -> str:
    """Why what looks like the test of a key may be a monitor of something else."""
    dataset = facts.datasets.get(test.dataset or "")
    keys = [key for _, key in facts.keys(test.dataset or "")]
    if test.kind is Kind.SINGULAR and not test.rules and (keys or len(test.reads) > 1):
        return f"only its name says that {test.name} guards a key"
    if dataset is None or dataset.contracted or len(test.rules) != 1:
        return ""
    match test.rules[0]:
        case Unique(columns) if other := _other_key(columns, dataset, facts):
            return f"{facts.cited(other)} guards the grain, so this may only be a plausibility rule"
        case Reference((column,)) as reference if _checks_a_list(reference, dataset.id, facts):
            return _LISTED.format(column)
        case Reference(columns, parent) if columns in keys and _refers_to(parent, dataset.id, facts):
            return f"{facts.name(parent)} holds the foreign key, so this may only count rows with no details"
        case Reference(columns, parent, parent_columns) if test.kind is Kind.SINGULAR:
            # Such a query as often lists the parents that have no children, or codes that need mapping.
            if columns in keys or all(key != parent_columns for _, key in facts.keys(parent)):
                return f"that {test.name} guards a foreign key is a guess from its SQL"
        case NotNull(column) if (column,) not in keys:
            if _is_only_a_lookup(column, dataset.id, facts):
                return _LISTED.format(column)
            if any(optional(dataset, column, test, facts, Point.GUESS)):
                return f"{column} looks optional, so the test may be meant to inform"
    return ""


def _other_key(columns: tuple[str, ...], dataset: Dataset, facts: Facts) -> DataTest | None:
    """A strict test of the declared grain, where these columns are not that grain."""
    grain = declared_grain(dataset, facts)
    strict = (test for test, key in facts.keys(dataset.id) if grain and key == grain.columns != columns)
    return next((test for test in strict if not facts.weaknesses(test)), None)


def _checks_a_list(reference: Reference, dataset: str, facts: Facts) -> bool:
    """A code that a row need not have is an attribute too, though it is named like a key."""
    (column,) = reference.columns
    needed = any(NotNull(column) in test.rules for test in facts.strict(dataset) if test.dataset == dataset)
    needed = needed or any(column in key for _, key in facts.keys(dataset))
    return is_lookup(reference, facts) or (
        column.endswith("code") and is_seed(reference.parent, facts) and not needed
    )


def _refers_to(child: str, parent: str, facts: Facts) -> bool:
    rules = (rule for test in facts.guarding(child) for rule in test.rules)
    return any(isinstance(rule, Reference) and rule.parent == parent for rule in rules)


def _is_only_a_lookup(column: str, dataset: str, facts: Facts) -> bool:
    rules = [rule for test in facts.guarding(dataset) for rule in test.rules]
    references = (rule for rule in rules if isinstance(rule, Reference) and rule.columns == (column,))
    listed = any(is_lookup(reference, facts) for reference in references)
    return listed and not any(column in key for _, key in facts.keys(dataset))


def _key_columns(name: str, facts: Facts) -> set[str]:
    """The columns of the dataset's keys and foreign keys."""
    dataset = facts.datasets.get(name)
    if dataset is None:
        return set()
    keys, grain = facts.keys(name), known_grain(dataset, facts)
    plain = [
        key for test, key in keys if len(key) > 1 or hints.KEY.search(key[0]) or not facts.weaknesses(test)
    ]
    # Beside a known key, a lenient `unique` on an email or a title is a hint and not a second key.
    columns = {column for key in (plain if plain or grain else [key for _, key in keys]) for column in key}
    columns.update(grain.columns if grain else (), dataset.unique_key.value)
    if not keys:
        columns.update(filter(None, [namesake_key(dataset, facts)]))
    # What a singular test joins on need not be a foreign key.
    declared = (test for test in facts.guarding(name) if test.kind is not Kind.SINGULAR)
    references = (rule for test in declared for rule in test.rules if isinstance(rule, Reference))
    return columns | {column for rule in references for column in rule.columns}
