"""What the repository shows about a dataset's key."""

import re
from collections.abc import Iterator
from textwrap import shorten

from msgspec import Struct

from dq_location.facts import hints
from dq_location.facts.controls import tested_key
from dq_location.facts.index import Facts, once_for_each
from dq_location.model.dataset import Dataset, DatasetKind
from dq_location.model.loading import Strategy
from dq_location.model.rule import Reference, Unique
from dq_location.model.span import Location
from dq_location.scans import statements
from dq_location.scans.rule import column_entry, description_of, entry_of, sql_line

# A wider GROUP BY also lists attributes, and does not show which of its columns are the key.
MAX_GROUPED_COLUMNS = 6

_PERIODS = ("hour", "day", "date", "week", "month", "quarter", "year")
_FILLERS = ("unique", "distinct", "each", "a", "single", "individual", "calendar")


class Grain(Struct, frozen=True):
    columns: tuple[str, ...]
    # Where that is written.
    source: Location
    # It is the model's description that says so.
    described: bool = False
    # It is the tested key of the rows that the model selects from.
    inherited: bool = False


@once_for_each
def declared_grain(dataset: Dataset, facts: Facts) -> Grain | None:
    """What the team says outright that one row stands for."""
    return _first_natural(_declarations(dataset, facts), dataset, facts)


@once_for_each
def known_grain(dataset: Dataset, facts: Facts) -> Grain | None:
    """The best evidence of what one row stands for, other than a uniqueness test."""
    if (declared := declared_grain(dataset, facts)) or statements.admits_repeats(dataset.description):
        return declared
    sources = (_kept_by_its_sql, _described_in_a_column, _used_as_key, _inherited)
    return _first_natural((clue for source in sources for clue in source(dataset, facts)), dataset, facts)


def guessed_key(dataset: Dataset, facts: Facts) -> str | None:
    named = filter(hints.KEY.search, facts.columns(dataset.id))
    natural = (name for name in named if not facts.invention(dataset.id, (name,)))
    return namesake_key(dataset, facts) or next(natural, None)


@once_for_each
def namesake_key(dataset: Dataset, facts: Facts) -> str | None:
    """`order_id` or `id`, for `fct_orders`."""
    present = filter(facts.columns(dataset.id).__contains__, hints.namesakes(dataset.name))
    return next((name for name in present if not facts.invention(dataset.id, (name,))), None)


def appends(dataset: Dataset) -> bool:
    return dataset.incremental is not None and dataset.incremental.strategy is Strategy.APPEND


def _first_natural(clues: Iterator[Grain], dataset: Dataset, facts: Facts) -> Grain | None:
    return next((it for it in clues if it.columns and not facts.invention(dataset.id, it.columns)), None)


def _declarations(dataset: Dataset, facts: Facts) -> Iterator[Grain]:
    """The most reliable first."""
    if dataset.grain.value:
        origin = dataset.grain.origin or dataset.properties or dataset.span
        yield Grain(dataset.grain.value, Location(origin, "the declared grain"))
    for test in facts.unenforced(dataset.id):
        source = Location(test.span, "declared as a key, but not enforced")
        yield from (Grain(rule.columns, source) for rule in test.rules if isinstance(rule, Unique))
    if _merges_on_rows(dataset, facts) and not statements.admits_repeats(dataset.description):
        origin = dataset.unique_key.origin or dataset.span
        yield Grain(dataset.unique_key.value, Location(origin, "the key that it merges on"))
    yield from _described(dataset, facts)


def _merges_on_rows(dataset: Dataset, facts: Facts) -> bool:
    """Whether its `unique_key` names one row, and not the whole slice that a run replaces."""
    key, shape = dataset.unique_key.value, facts.shape(dataset.id)
    if not key or not all(
        name in shape.columns or (name.isidentifier() and shape.may_have(name)) for name in key
    ):
        return False
    kept = [tested_key(guarantee.columns, shape) for guarantee in shape.keys]
    if tested_key(key, shape) in kept or not shape.composed.keys().isdisjoint(key):
        return True
    if any(set(key) < wider for wider in kept):
        return False
    if namesake_key(dataset, facts) in key:
        return True
    others = [name for name in key if not hints.PARTITION.search(name)]
    if (loading := dataset.incremental) and loading.chosen and loading.strategy is Strategy.DELETE_INSERT:
        return any(map(hints.KEY.search, others)) and (len(key) > 1 or not shape.multiplies)
    return bool(others)


def _described(dataset: Dataset, facts: Facts) -> Iterator[Grain]:
    stated = statements.stated_grain(dataset.description)
    named = [_columns_for(thing, dataset, facts) for thing in stated.things] if stated else []
    if not stated or not all(named):
        return
    key = [column for columns in named for column in columns]
    if stated.loose and len(key) == 1:
        # Each branch of a UNION may have an id of its own.
        stacked = len(facts.shape(dataset.id).drivers) > 1
        if stacked or _is_half_of_a_pair(dataset, key[0], facts):
            return
    source = entry_of(dataset, f'described as "{shorten(stated.phrase, 60, placeholder=" ...")}"')
    yield Grain(_scoped(key, dataset, facts), source, described=True)


def _kept_by_its_sql(dataset: Dataset, facts: Facts) -> Iterator[Grain]:
    for key in facts.shape(dataset.id).keys:
        telling = key.by != "DISTINCT" and len(key.columns) <= MAX_GROUPED_COLUMNS
        # A log that appends what is new may pick one row for each key in every batch.
        logs = key.by == "deduplication" and appends(dataset) and dataset.increment.value
        if telling and not logs and not _within_one_run(key.columns, dataset, facts):
            yield Grain(key.columns, Location(dataset.span, f"the key of its {key.by}"))


def _described_in_a_column(dataset: Dataset, facts: Facts) -> Iterator[Grain]:
    """Such a description is often shared with every table that has the column, so the names must agree."""
    parts = [column for column in dataset.columns if statements.is_just_primary_key(column.description)]
    too_few = len(parts) == 1 and _has_finer_rows(dataset, parts[0].name, facts)
    if parts and not too_few and all(facts.described_alike(column) == 1 for column in parts):
        key = _scoped([column.name for column in parts], dataset, facts)
        yield Grain(key, column_entry(dataset, parts[0].name, "described as its key"))
    if namesake := namesake_key(dataset, facts):
        text = description_of(dataset, namesake)
        named = hints.is_plainly_named(dataset.name, namesake) and statements.identifies_a_thing(text)
        if (named or statements.identifies_rows(text)) and _is_own_id(dataset, namesake, facts):
            source = column_entry(dataset, namesake, "described as its key")
            yield Grain(_scoped([namesake], dataset, facts), source)


def _used_as_key(dataset: Dataset, facts: Facts) -> Iterator[Grain]:
    column = namesake_key(dataset, facts)
    if (
        not column
        or not hints.is_plainly_named(dataset.name, column)
        or not _is_own_id(dataset, column, facts)
    ):
        return
    ours = (dataset.id, (column,))
    for test in facts.reading(dataset.id):
        for rule in test.rules:
            refers = isinstance(rule, Reference) and (rule.parent, rule.parent_columns) == ours
            # From a table's own key, a relationship may only say that each of its rows has details.
            if refers and all(key != test.columns for _, key in facts.keys(test.dataset or "")):
                yield Grain((column,), Location(test.span, f"{facts.name(test.dataset)} refers to this key"))
    for child in facts.repository.children(dataset.id):
        for join in facts.shape(child).joins:
            if join.lookup and (join.right, join.right_columns) == ours:
                note = f"{facts.name(child)} joins on it"
                yield Grain((column,), sql_line(facts.datasets[child], join.line, note))


def _inherited(dataset: Dataset, facts: Facts) -> Iterator[Grain]:
    shape = facts.shape(dataset.id)
    # A macro that could not be followed may be what makes the rows.
    if len(shape.drivers) != 1 or shape.multiplies or shape.details or (dataset.query and dataset.query.gaps):
        return
    (driver,) = shape.drivers
    for test, columns in facts.keys(driver):
        names = tuple(name for column in columns if (name := shape.name_of((driver, column))))
        whole = len(names) == len(columns) and test.enabled and not test.settings.where.value
        if whole and not _within_one_run(names, dataset, facts):
            yield Grain(
                names, Location(test.span, "the key of the rows that it selects from"), inherited=True
            )


def _is_half_of_a_pair(dataset: Dataset, column: str, facts: Facts) -> bool:
    """True of `group_id` in a `user_groups` that also has `user_id`."""
    others = {f"{word}_id" for word in hints.words_of(dataset.name)} - {column}
    return not hints.is_plainly_named(dataset.name, column) and not others.isdisjoint(
        facts.columns(dataset.id)
    )


def _is_own_id(dataset: Dataset, column: str, facts: Facts) -> bool:
    """Whether nothing hints that the table's rows are finer than the thing which its namesake identifies."""
    columns, shape = facts.columns(dataset.id), facts.shape(dataset.id)
    if _has_finer_rows(dataset, column, facts) or _joined_on_with_more(dataset, column, facts):
        return False
    noun = column.rpartition("_")[0]
    ids = {name for name in columns if name.endswith("_id")} - {column}
    # `event`, once joined to its responses, has `event_response_id`.
    finer = any(name.startswith(f"{noun}_") and not hints.ATTRIBUTE_ID.search(name) for name in ids)
    if finer or "event_id" in ids or _is_half_of_a_pair(dataset, column, facts):
        return False
    if not shape.multiplies or column in shape.composed:
        return True
    # After a join, it must be the id of the table that was joined to.
    origins = shape.origins(column)
    return bool(origins) and all(table in shape.drivers and name in (column, "id") for table, name in origins)


def _has_finer_rows(dataset: Dataset, column: str, facts: Facts) -> bool:
    """It keeps versions, or copies its rows from a table whose tested key is more than this column."""
    shape = facts.shape(dataset.id)
    for owner, name in () if shape.keys else facts.lineage((dataset.id, column)):
        # Each branch of a UNION may have an id of its own.
        if len(facts.shape(owner).drivers) > 1 and any(key != (name,) for _, key in facts.keys(owner)):
            return True
    for driver, name in () if shape.keys else shape.origins(column):
        keys = [tested_key(key, facts.shape(driver)) for _, key in facts.keys(driver)]
        others = [key - {name} for key in keys if name in key]
        if others and not any(all(map(hints.SCOPE.fullmatch, rest)) for rest in others):
            return True
    return _keeps_versions(dataset, facts)


def _keeps_versions(dataset: Dataset, facts: Facts) -> bool:
    drivers = filter(None, map(facts.datasets.get, facts.shape(dataset.id).drivers))
    if any(
        it.kind is DatasetKind.SNAPSHOT or hints.HISTORY.search(it.name.lower()) for it in (dataset, *drivers)
    ):
        return True
    return any(map(hints.VERSION.fullmatch, facts.columns(dataset.id)))


def _joined_on_with_more(dataset: Dataset, column: str, facts: Facts) -> bool:
    """A consumer that matches another id as well knows that this one repeats, as line numbers do."""
    for child in facts.repository.children(dataset.id):
        for join in facts.shape(child).joins:
            for table, matched in ((join.left, join.left_columns), (join.right, join.right_columns)):
                ids = [name for name in matched if not hints.SCOPE.fullmatch(name)]
                if table == dataset.id and column in ids and len(ids) > 1:
                    return True
    return False


def _scoped(key: list[str], dataset: Dataset, facts: Facts) -> tuple[str, ...]:
    """Prose leaves out that an id is only unique within its source."""
    return tuple(dict.fromkeys([*key, *filter(hints.SCOPE.fullmatch, facts.columns(dataset.id))]))


def _within_one_run(key: tuple[str, ...], dataset: Dataset, facts: Facts) -> bool:
    """Whether each run adds a dated copy of the key, as a daily extract does."""
    if not facts.incremental(dataset.id) or dataset.unique_key.value or any(map(hints.PARTITION.search, key)):
        return False
    return any(map(hints.PARTITION.search, facts.columns(dataset.id)))


def _columns_for(thing: str, dataset: Dataset, facts: Facts) -> list[str]:
    """The columns that identify a thing such as "order line"; none if that is unclear."""
    columns = facts.columns(dataset.id)
    words = [word for word in re.findall(r"\w+", thing) if word not in _FILLERS]
    if not 0 < len(words) <= 3 or {"in", "on", "at", "by", "of"} & set(words):
        return []
    noun = "_".join(words)
    names = [f"{noun}_id", f"{noun}_key", noun, *(f"{noun}_{end}" for end in ("code", "number", "no", "ref"))]
    if noun in _PERIODS:
        units = {"day", "date"} if noun in ("day", "date") else {noun}
        dated = [column for column in columns if units & set(column.split("_"))]
        names += dated if len(dated) == 1 else []
    if exact := [name for name in names if name in columns]:
        return exact[:1]
    # A "course user" may be a user, or a user in one course. Both ids together are a key either way.
    ids = [[name for name in (f"{word}_id", f"{word}_key") if name in columns][:1] for word in words]
    if ids[-1] and not hints.HISTORY.search(noun):
        return [name for found in ids for name in found]
    return ["id"] if "id" in columns and hints.singular(dataset.name.lower()).endswith(words[-1]) else []
