"""What each kind of expectation asserts."""

import re
from collections.abc import Callable, Mapping
from datetime import timedelta
from itertools import combinations
from typing import Any

from msgspec import Struct

from dq_location.model import rule as rules
from dq_location.model.rule import Bounds, Rule
from dq_location.readers.gx.conditions import value_sql
from dq_location.sql.parse import Untranslatable
from dq_location.sql.rules import outside
from dq_location.sql.text import identifier, literal

Arguments = Mapping[str, Any]

DISTRIBUTIONAL = re.compile(
    r"mean|median|stdev|quantile|kl_div|z_score|p_value|cramers|most_common|outliers|of_unique"
)
_AGE = re.compile(r"now\(\) *- *timedelta\((weeks|days|hours|minutes) *= *(\d{1,6})\)")
_TYPES = {
    r"(?<!po)int(?!erval)|long|short": ("BIGINT", "INTEGER", "SMALLINT", "TINYINT", "HUGEINT"),
    r"float|double|real": ("DOUBLE", "FLOAT"),
    r"str|char|text|object|^o$": ("VARCHAR",),
    r"bool": ("BOOLEAN",),
    r"timestamp|datetime": ("TIMESTAMP", "TIMESTAMPTZ"),
    r"date": ("DATE",),
}


class Meaning(Struct, frozen=True):
    rule: Rule
    # The rows that GX looks at, and of which `mostly` is a share; None for all of them.
    considered: str | None = None
    # Whether `mostly` applies.
    per_row: bool = False
    # The rule to run, where GX is stricter than `rule`.
    exact: Rule | None = None
    # What it asserts besides `rule`.
    further: tuple[Rule, ...] = ()


def meaning_of(kind: str, given: Arguments) -> Meaning:
    """Raises `Untranslatable` for a kind or an argument that has no equivalent here."""
    # Older suites write `values_A_to_be_greater_than_B`.
    short = kind.lower().removeprefix("expect_")
    if short not in _MEANINGS:
        raise Untranslatable(f"{kind} has no equivalent SQL")
    try:
        return _MEANINGS[short](given)
    except KeyError as error:
        raise Untranslatable(f"the argument {error} is missing") from error
    except TypeError as error:
        raise Untranslatable("an argument is of the wrong kind") from error


def recency_of(kind: str, given: Arguments) -> Meaning | None:
    """GX has no freshness check; a floor under a column's maximum that moves with the clock is one."""
    floor = given.get("min_value")
    age = _AGE.fullmatch(str(floor.get("$PARAMETER"))) if isinstance(floor, dict) else None
    if age and kind == "expect_column_max_to_be_between" and str(given.get("column")).isidentifier():
        seconds = timedelta(**{age[1]: int(age[2])}).total_seconds()
        return Meaning(rules.Recency(_column(given), int(seconds)))
    return None


def columns_of(given: Arguments) -> tuple[str, ...]:
    named = [given.get(key) for key in ("column", "column_A", "column_B")]
    listed = given.get("column_list")
    return tuple(
        name.lower()
        for name in (*named, *(listed if isinstance(listed, list) else ()))
        if isinstance(name, str)
    )


def _column(given: Arguments, key: str = "column") -> str:
    return str(given[key]).lower()


def _name(given: Arguments, key: str = "column") -> str:
    return identifier(_column(given, key))


def _list(given: Arguments, key: str) -> list[Any]:
    if not isinstance(given[key], list):
        raise TypeError(key)
    return list(given[key])


def _bounds(given: Arguments) -> Bounds:
    low, high = (
        None if given.get(key) is None else value_sql(given[key]) for key in ("min_value", "max_value")
    )
    return Bounds(low, high, bool(given.get("strict_min")), bool(given.get("strict_max")))


def _exactly(given: Arguments) -> Bounds:
    return Bounds(value_sql(given["value"]), value_sql(given["value"]))


def _some_bound(given: Arguments) -> Bounds:
    if given.get("min_value") is None and given.get("max_value") is None:
        raise Untranslatable("it has neither bound, which GX treats as an error")
    return _bounds(given)


def _per_value(make: Callable[[str, Arguments], Rule]) -> Callable[[Arguments], Meaning]:
    return lambda given: Meaning(make(_column(given), given), f"{_name(given)} is not null", per_row=True)


def _accepted(column: str, given: Arguments, negated: bool = False) -> Rule:
    values = [value for value in _list(given, "value_set") if value is not None]
    written = tuple(value if isinstance(value, str) else value_sql(value).strip("'") for value in values)
    return rules.AcceptedValues(
        column, written, negated, quoted=any(isinstance(value, str) for value in values)
    )


def _patterns(column: str, given: Arguments, negated: bool = False) -> Rule:
    patterns = list(map(str, _list(given, "regex_list")))
    if given.get("match_on") == "all":
        found = (f"regexp_matches(cast({identifier(column)} as text), {literal(one)})" for one in patterns)
        return rules.RowRule(" and ".join(found))
    return rules.Pattern(column, "|".join(f"(?:{one})" for one in patterns), negated)


def _parses_as_time(column: str, given: Arguments) -> Rule:
    parsed = f"try_strptime(cast({identifier(column)} as text), {literal(str(given['strftime_format']))})"
    return rules.RowRule(f"{parsed} is not null")


def _across(condition: Callable[[list[str], Arguments], str] | None) -> Callable[[Arguments], Meaning]:
    """A rule on several columns, or with no condition their uniqueness."""

    def meaning(given: Arguments) -> Meaning:
        columns = columns_of(given)
        if not columns:
            raise KeyError("column_list")
        names, ignored = list(map(identifier, columns)), str(given.get("ignore_row_if"))
        joiner = " and " if ignored.startswith(("any", "either")) else " or "
        considered = (
            None if ignored in ("never", "neither") else joiner.join(f"{name} is not null" for name in names)
        )
        if condition is None:
            return Meaning(rules.Unique(columns, nulls_equal=considered is None), considered, per_row=True)
        # A comparison with a missing value is false to GX, not unknown.
        return Meaning(rules.RowRule(f"coalesce({condition(names, given)}, false)"), considered, per_row=True)

    return meaning


def _statistic(aggregate: str) -> Callable[[Arguments], Meaning]:
    def meaning(given: Arguments) -> Meaning:
        value, bounds = aggregate.replace("{}", _name(given)), _bounds(given)
        return _statistics(rules.Statistic(value, bounds))

    return meaning


def _statistics(first: rules.Statistic, *further: rules.Statistic) -> Meaning:
    # A statistic of no values fails.
    failures = (
        f"coalesce({outside(each.aggregate, each.bounds)}, true) or {each.aggregate} is null"
        for each in (first, *further)
    )
    failed = rules.Statistic(f"cast({' or '.join(failures)} as integer)", Bounds(high="0"))
    return Meaning(first, exact=failed, further=further)


def _quantiles(given: Arguments) -> Meaning:
    """As on a database. On pandas GX takes the nearest value, which can be the next one."""
    ranges = given["quantile_ranges"]
    pairs = list(zip(_list(ranges, "quantiles"), _list(ranges, "value_ranges"), strict=False))
    if not pairs:
        raise Untranslatable("it lists no quantiles")
    return _statistics(
        *(
            rules.Statistic(
                f"quantile_disc({_name(given)}, {value_sql(share)})",
                _bounds(dict(zip(("min_value", "max_value"), limits, strict=False))),
            )
            for share, limits in pairs
        )
    )


def _has_type(column: str, declared: list[Any]) -> Meaning:
    # Profilers list every backend's name for one type, so the names that are known speak for the rest.
    found = (
        next((_TYPES[key] for key in _TYPES if re.search(key, str(name).lower())), ()) for name in declared
    )
    types = [name for names in found for name in names]
    if not types:
        raise Untranslatable("its type has no equivalent in DuckDB")
    return Meaning(rules.HasType(column, tuple(dict.fromkeys(types))))


def _has_columns(names: list[Any]) -> Meaning:
    if not names:
        raise Untranslatable("it lists no columns")
    return Meaning(rules.HasColumns(tuple(str(name).lower() for name in names)))


def _contains(given: Arguments, *, only: bool) -> Meaning:
    name, values = _name(given), list(dict.fromkeys(map(value_sql, _list(given, "value_set"))))
    listed = f"({', '.join(values) or 'null'})"
    missing = f"{len(values)} - count(distinct {name}) filter ({name} in {listed})"
    extra = f" + count(*) filter ({name} not in {listed})" if only else ""
    wrong = rules.Statistic(missing + extra, Bounds(high="0"))
    return Meaning(_accepted(_column(given), given), exact=wrong) if only else Meaning(wrong)


_MEANINGS: dict[str, Callable[[Arguments], Meaning]] = {
    "column_values_to_not_be_null": lambda given: Meaning(rules.NotNull(_column(given)), per_row=True),
    "column_values_to_be_null": lambda given: Meaning(rules.RowRule(f"{_name(given)} is null"), per_row=True),
    "column_values_to_be_unique": _per_value(lambda column, _: rules.Unique((column,))),
    "column_values_to_be_in_set": _per_value(_accepted),
    "column_values_to_not_be_in_set": _per_value(
        lambda column, given: _accepted(column, given, negated=True)
    ),
    "column_values_to_be_between": _per_value(lambda column, given: rules.Range(column, _some_bound(given))),
    "column_value_lengths_to_be_between": _per_value(
        lambda column, given: rules.Length(column, _some_bound(given))
    ),
    "column_value_lengths_to_equal": _per_value(lambda column, given: rules.Length(column, _exactly(given))),
    "column_values_to_match_regex": _per_value(
        lambda column, given: rules.Pattern(column, str(given["regex"]))
    ),
    "column_values_to_not_match_regex": _per_value(
        lambda column, given: rules.Pattern(column, str(given["regex"]), True)
    ),
    "column_values_to_match_regex_list": _per_value(_patterns),
    "column_values_to_not_match_regex_list": _per_value(
        lambda column, given: _patterns(column, given, negated=True)
    ),
    "column_values_to_match_strftime_format": _per_value(_parses_as_time),
    "column_distinct_values_to_be_in_set": lambda given: Meaning(_accepted(_column(given), given)),
    "column_distinct_values_to_contain_set": lambda given: _contains(given, only=False),
    "column_distinct_values_to_equal_set": lambda given: _contains(given, only=True),
    "compound_columns_to_be_unique": _across(None),
    "column_pair_values_to_be_equal": _across(lambda names, _: " = ".join(names)),
    "column_pair_values_a_to_be_greater_than_b": _across(
        lambda names, given: (" >= " if given.get("or_equal") else " > ").join(names)
    ),
    "select_column_values_to_be_unique_within_record": _across(
        lambda names, _: " and ".join(f"{a} is distinct from {b}" for a, b in combinations(names, 2))
    ),
    "multicolumn_sum_to_equal": _across(
        lambda names, given: (
            " + ".join(f"coalesce({name}, 0)" for name in names) + f" = {value_sql(given['sum_total'])}"
        )
    ),
    "table_row_count_to_be_between": lambda given: Meaning(rules.RowCount(_bounds(given))),
    "table_row_count_to_equal": lambda given: Meaning(rules.RowCount(_exactly(given))),
    "column_min_to_be_between": _statistic("min({})"),
    "column_max_to_be_between": _statistic("max({})"),
    "column_mean_to_be_between": _statistic("avg({})"),
    "column_median_to_be_between": _statistic("median({})"),
    "column_quantile_values_to_be_between": _quantiles,
    "column_stdev_to_be_between": _statistic("stddev_samp({})"),
    "column_sum_to_be_between": _statistic("coalesce(sum({}), 0)"),
    "column_unique_value_count_to_be_between": _statistic("count(distinct {})"),
    "column_proportion_of_unique_values_to_be_between": _statistic(
        "count(distinct {}) / greatest(count({}), 1)"
    ),
    "column_proportion_of_non_null_values_to_be_between": _statistic("count({}) / greatest(count(*), 1)"),
    "column_to_exist": lambda given: _has_columns([given["column"]]),
    "table_columns_to_match_ordered_list": lambda given: _has_columns(_list(given, "column_list")),
    "table_columns_to_match_set": lambda given: _has_columns(_list(given, "column_set")),
    "column_values_to_be_of_type": lambda given: _has_type(_column(given), [given["type_"]]),
    "column_values_to_be_in_type_list": lambda given: _has_type(_column(given), _list(given, "type_list")),
}
