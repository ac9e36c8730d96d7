"""What the repository shows about a dataset's key."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from textwrap import shorten

from dq_location.facts.controls import tested_key
from dq_location.facts.index import Facts
from dq_location.model.data_test import DataTest, Kind
from dq_location.model.dataset import Column, Dataset
from dq_location.model.rule import Reference, Unique
from dq_location.model.span import Location

# A source, its staging model, an intermediate model and a mart may share one in good faith.
MAX_SHARED_DESCRIPTIONS = 4

KEY_NAME = re.compile(r"(?:^|_)(?:id|key|pk|sk|uuid|guid|number|no|code|ref|hash)$")
# A column within whose values an id is unique.
SCOPE_NAME = re.compile(r"source_(?:relation|slug|system)|data_source|tenant(?:_id)?")

_ONE_ROW_PER = re.compile(
    r"\b(?:(?:one|1|a|a single) (?:row|record|entry|line) (?:per|for each|for every)"
    r"|(?:each|every) (?:row|record)(?: in this \w+)? (?:is|represents)(?: exactly)? (?:an?|one)"
    r"|(?:grain|granularity)(?: of this \w+)?(?: is|:)(?! (?:one|1|a) (?:row|record))|unique (?:on|by|per))"
    r" \(?([^.;:()\n]+)"
)
_AND = re.compile(r",? (?:and per|per|and|for each|x) |\s*[,/+&]\s*")
_CLAUSE = re.compile(
    r",? (?:who|that|which|with|from|containing|including|showing|-|\N{EM DASH}) .*"
    r"|, (?:keyed|built|used|read) .*"
)
_PERIODS = ("hour", "day", "date", "week", "month", "quarter", "year")
_FILLERS = ("unique", "distinct", "each", "a", "single", "individual", "calendar")
_PARTITION = re.compile(
    r"(?:^|_)(?:block|batch|partition|file|load|date|day|hour|week|month|year|dt|ds)(?:_|$)"
)
# A table of this name holds its namesake many times over.
_OVER_TIME = re.compile(
    r"(?:^|[._])(?:history|hist|snapshot|scd|versions?|hourly|daily|weekly|monthly)(?:_|$)"
)
_LAYER_PREFIX = re.compile(r"^(?:dim|fct|fact|mart|mrt|d|f)_")
_ATTRIBUTE = re.compile(r"_(?:type|status|category|group|source|owner|date)$")
_PRIMARY_KEY = re.compile(r"(?:the )?primary key(?: (?:for|of) (?:this|the) (?:table|model))?\s*(?:\.|$)")
_IDENTIFIES = re.compile(r"primary key|unique(?:ly)? (?:id|key)")


@dataclass(frozen=True, slots=True)
class Grain:
    columns: tuple[str, ...]
    # Where that is written.
    source: Location
    # The team said so outright, as opposed to its following from the SQL or from use.
    declared: bool = False
    # It is what an incremental run replaces, which may be a whole partition.
    merged_on: bool = False
    # It is the tested key of the rows that the model selects from.
    inherited: bool = False


def tested_keys(dataset: str, facts: Facts) -> list[tuple[DataTest, tuple[str, ...]]]:
    """Each uniqueness test on the dataset, however weak, and each key that the warehouse enforces."""
    return [
        (test, rule.columns)
        for test in facts.guarding(dataset)
        if test.enabled or test.kind is not Kind.CONSTRAINT
        for rule in test.rules
        if isinstance(rule, Unique)
    ]


def known_grain(dataset: Dataset, facts: Facts) -> Grain | None:
    """The best evidence of what one row stands for, other than a uniqueness test."""
    clues = (clue for source in (_declared, _implied) for clue in source(dataset, facts))
    return next(
        (clue for clue in clues if clue.columns and not facts.invention(dataset.id, clue.columns)), None
    )


def guessed_key(dataset: Dataset, facts: Facts) -> str | None:
    named = filter(KEY_NAME.search, facts.columns(dataset.id))
    natural = (name for name in named if not facts.invention(dataset.id, (name,)))
    return namesake_key(dataset, facts) or next(natural, None)


def namesake_key(dataset: Dataset, facts: Facts) -> str | None:
    """`order_id` or `id`, for `fct_orders`."""
    columns = facts.columns(dataset.id)
    words = [word for word in re.split(r"[._]", dataset.name.lower()) if word]
    tails = ["_".join(words[start:]) for start in range(len(words))]
    nouns = (noun for tail in tails for noun in (_singular(tail), tail))
    names = [*(f"{noun}_{suffix}" for noun in nouns for suffix in ("id", "key")), "id"]
    return next((n for n in names if n in columns and not facts.invention(dataset.id, (n,))), None)


def is_named_for(dataset: Dataset, column: str) -> bool:
    """True of `dim_servers` and `server_id`, and not of `dim_excluded_servers`."""
    own_name = _LAYER_PREFIX.sub("", re.split(r"__|\.", dataset.name.lower())[-1])
    return column.rpartition("_")[0] == _singular(own_name) and bool(KEY_NAME.search(column))


def _declared(dataset: Dataset, facts: Facts) -> Iterator[Grain]:
    entry = dataset.properties or dataset.span
    yield Grain(dataset.grain.value, Location(dataset.grain.origin or entry, "the declared grain"), True)
    for test in facts.guarding(dataset.id):
        for rule in test.rules if test.kind is Kind.CONSTRAINT and not test.enabled else ():
            if isinstance(rule, Unique):
                yield Grain(rule.columns, Location(test.span, "declared as a key, but not enforced"), True)
    merged_on = dataset.unique_key.value
    if not _merges_on_partition(dataset, facts) and all(name.isidentifier() for name in merged_on):
        origin = dataset.unique_key.origin or dataset.span
        yield Grain(merged_on, Location(origin, "the key that it merges on"), True, merged_on=True)
    if phrase := _ONE_ROW_PER.search(re.sub(r"[`*]", "", dataset.description.lower())):
        parts = [part for part in _AND.split(_CLAUSE.sub("", phrase[1].strip())) if part]
        columns = [column for part in parts if (column := _column_for(part, dataset, facts))]
        if len(columns) == len(parts):
            source = Location(entry, f'described as "{shorten(phrase[0], 60, placeholder=" ...")}"')
            yield Grain(_scoped(columns, dataset, facts), source, True)


def _merges_on_partition(dataset: Dataset, facts: Facts) -> bool:
    """Whether its `unique_key` names the slice that a run replaces, and not one row."""
    shape, merged_on = facts.shape(dataset.id), set(dataset.unique_key.value)
    if any(tested_key(tuple(merged_on), shape) < tested_key(key.columns, shape) for key in shape.keys):
        return merged_on.isdisjoint(shape.composed)
    others = [column for column in merged_on if not _PARTITION.search(column)]
    return dataset.replaces_rows and len(others) < len(merged_on) and not any(map(KEY_NAME.search, others))


def _implied(dataset: Dataset, facts: Facts) -> Iterator[Grain]:
    shape, namesake = facts.shape(dataset.id), namesake_key(dataset, facts)
    for key in shape.keys:
        if key.by != "DISTINCT" and not _within_one_run(key.columns, dataset, facts):
            yield Grain(key.columns, Location(dataset.span, f"the key of its {key.by}"))
    for column in dataset.columns:
        text = column.description.lower().strip()
        says_key = _PRIMARY_KEY.match(text) or (column.name == namesake and _IDENTIFIES.search(text[:80]))
        if says_key and not _borrowed(column, dataset, facts) and not _OVER_TIME.search(dataset.name.lower()):
            source = Location(column.span or dataset.span, "described as its key")
            yield Grain(_scoped([column.name], dataset, facts), source)
    events = namesake != "event_id" and "event_id" in facts.columns(dataset.id)
    if namesake and not events and not _OVER_TIME.search(dataset.name.lower()):
        yield from _used_as_key(dataset, namesake, facts)
    if len(shape.drivers) == 1 and not shape.multiplies and not shape.details:
        for test, columns in tested_keys(shape.drivers[0], facts):
            names = [name for column in columns if (name := shape.name_of((shape.drivers[0], column)))]
            whole = len(names) == len(columns) and not test.settings.where.value
            if whole and not _within_one_run(tuple(names), dataset, facts):
                source = Location(test.span, "the key of the rows that it selects from")
                yield Grain(tuple(names), source, inherited=True)


def _borrowed(column: Column, dataset: Dataset, facts: Facts) -> bool:
    """Whether the description is of the thing that the column names, and not of this table's rows."""
    columns, sharers = facts.columns(dataset.id), facts.described_alike(column)
    noun, namesake = column.name.rpartition("_")[0], is_named_for(dataset, column.name)
    others = {name.removesuffix("_id") for name in columns if name.endswith("_id")} - {noun}
    # `offer_tag` also has `offer_id`, and `vacant_land` has `year`.
    paired = others & set(re.split(r"[._]", dataset.name.lower())) or set(_PERIODS) & set(columns)
    if _PRIMARY_KEY.match(column.description.lower()) and sharers == 1:
        return False
    if paired and not namesake:
        return True
    # `event`, once joined to its responses, has `event_response_id`.
    if any(other.startswith(f"{noun}_") and not _ATTRIBUTE.search(other) for other in others):
        return True
    return sharers > MAX_SHARED_DESCRIPTIONS and (facts.shape(dataset.id).multiplies or not namesake)


def _scoped(key: list[str], dataset: Dataset, facts: Facts) -> tuple[str, ...]:
    """Prose leaves out that an id is only unique within its source."""
    return tuple(dict.fromkeys([*key, *filter(SCOPE_NAME.fullmatch, facts.columns(dataset.id))]))


def _within_one_run(key: tuple[str, ...], dataset: Dataset, facts: Facts) -> bool:
    """Whether each run adds a dated copy of the key, as a daily extract does."""
    appends = facts.incremental(dataset.id) and not dataset.unique_key.value
    dated = any(map(_PARTITION.search, facts.columns(dataset.id)))
    return appends and dated and not any(map(_PARTITION.search, key))


def _used_as_key(dataset: Dataset, column: str, facts: Facts) -> Iterator[Grain]:
    for test in facts.reading(dataset.id):
        for rule in test.rules:
            if not isinstance(rule, Reference) or (rule.parent, rule.parent_columns) != (
                dataset.id,
                (column,),
            ):
                continue
            # From a table's own key, a relationship may only say that each of its rows has details.
            if all(key != rule.columns for _, key in tested_keys(test.dataset or "", facts)):
                yield Grain((column,), Location(test.span, f"{facts.name(test.dataset)} refers to this key"))
    for child in facts.repository.children(dataset.id):
        lookups = [(join.right, join.right_columns) for join in facts.shape(child).joins if join.lookup]
        if (dataset.id, (column,)) in lookups:
            yield Grain((column,), Location(facts.datasets[child].span, f"{facts.name(child)} joins on it"))


def _column_for(phrase: str, dataset: Dataset, facts: Facts) -> str | None:
    columns = facts.columns(dataset.id)
    words = [word for word in re.findall(r"\w+", phrase) if word not in _FILLERS]
    if not 0 < len(words) <= 3 or {"in", "on", "at", "by", "of"} & set(words):
        return None
    noun = "_".join(words)
    names = [f"{noun}_id", f"{noun}_key", noun, f"{words[-1]}_id", f"{words[-1]}_key"]
    names += [f"{noun}_{suffix}" for suffix in ("code", "number", "no", "ref")]
    if noun in _PERIODS:
        units = {"day", "date"} if noun in ("day", "date") else {noun}
        dated = [column for column in columns if units & set(column.split("_"))]
        names += dated if len(dated) == 1 else []
    names += ["id"] if _singular(dataset.name.lower()).endswith(words[-1]) else []
    return next((name for name in names if name in columns), None)


def _singular(noun: str) -> str:
    """
    >>> [_singular(noun) for noun in ("orders", "companies", "addresses", "status")]
    ['order', 'company', 'address', 'status']
    """
    return re.sub(r"(?<=ss)es$|(?<=[^su])s$", "", re.sub(r"ies$", "y", noun))
