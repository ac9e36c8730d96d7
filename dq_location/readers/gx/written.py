"""Expectations as Python writes them: classes, `expect_` methods and configurations."""

import re
from collections.abc import Iterator

from dq_location.model.job import UNKNOWN
from dq_location.model.span import Span
from dq_location.readers.gx.suite import Expectation
from dq_location.readers.jobs.python.expressions import OPERATOR
from dq_location.readers.jobs.python.values import (
    Class,
    Term,
    Value,
    known,
    options,
    surely,
    text,
)

CLASS = re.compile(r"Expect(?!ation)[A-Z]\w+|UnexpectedRowsExpectation")
METHOD = re.compile(r"expect_(column|table|compound|multicolumn|select)_\w+")
_OPERATORS = {"Eq": "==", "NotEq": "!=", "Lt": "<", "LtE": "<=", "Gt": ">", "GtE": ">="}
_MAX_NESTING = 8
_FORMATTING = frozenset({"date", "isoformat", "strftime"})
# The positional parameters of the 0.x methods, by the first pattern that fits.
_POSITIONAL = {
    r"table_row_count_to_be": "min_value max_value",
    r"table_\w+_count_to_equal": "value",
    r"ordered_list|compound|multicolumn|select": "column_list",
    r"match_set": "column_set",
    r"pair": "column_A column_B",
    r"quantile": "column quantile_ranges",
    r"between": "column min_value max_value",
    r"_set$": "column value_set",
    r"regex_list": "column regex_list",
    r"regex": "column regex",
    r"strftime": "column strftime_format",
    r"of_type": "column type_",
    r"type_list": "column type_list",
    r"": "column value",
}


def expectations_in(value: Value, span: Span) -> Iterator[Expectation]:
    for item in map(surely, value) if isinstance(value, list | tuple) else options(value):
        if isinstance(item, list | tuple):
            yield from expectations_in([one for one in item if not isinstance(one, list | tuple)], span)
            continue
        term = Term("ExpectationConfiguration", keywords=item, span=span) if isinstance(item, dict) else item
        if isinstance(term, Term) and term.name == "ExpectationConfiguration":
            kind, given = text(term.given("expectation_type", "type", at=0)), term.given("kwargs", at=1)
            yield Expectation(
                kind, _plain(given if isinstance(given, dict) else {UNKNOWN: UNKNOWN}), term.span
            )
        elif isinstance(term, Term) and (CLASS.fullmatch(term.name) or METHOD.fullmatch(term.name)):
            yield _called(term)
        else:
            yield Expectation(UNKNOWN, {}, span)


def _called(term: Term) -> Expectation:
    kind = re.sub(r"(?<!^)(?=[A-Z])", "_", term.name).lower()
    names = next(names for pattern, names in _POSITIONAL.items() if re.search(pattern, kind)).split()
    positional = dict(zip(names, term.arguments or (), strict=False))
    # A subclass of an expectation may fix some of its arguments.
    classes = [one for one in reversed(term.kind.ancestry()) if isinstance(one, Class)] if term.kind else []
    presets = {name: value for one in classes for name, value in one.members.items() if known(value)}
    return Expectation(
        kind, _plain(presets | positional | term.keywords | term.attributes), term.span, term.lines
    )


def _plain(value: Value, depth: int = 0) -> Value:
    """The value as a stored suite would hold it."""
    if depth > _MAX_NESTING:
        return UNKNOWN
    if isinstance(value, dict):
        return {key: _plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item, depth + 1) for item in value]
    if isinstance(value, Term):
        return _plain(_condition(value), depth + 1)
    return str(value) if isinstance(value, str) else value if known(value) else UNKNOWN


def _condition(term: Term) -> Value:
    """`Column("a") > 1` and its kin, and the constants that GX arguments are written with."""
    arguments = term.arguments or []
    if age := _age(term):
        return {"$PARAMETER": f"now() - timedelta({age})"}
    if term.name == "Column":
        return {"name": term.given("name", at=0)}
    if term.package == OPERATOR and term.name in ("BitAnd", "BitOr"):
        return {"type": term.name.removeprefix("Bit").lower(), "conditions": arguments}
    if term.package == OPERATOR and term.name in _OPERATORS:
        return {
            "type": "comparison",
            "column": arguments[0],
            "operator": _OPERATORS[term.name],
            "parameter": arguments[1],
        }
    if term.name in ("is_in", "is_not_in"):
        return {
            "type": "comparison",
            "column": term.owner,
            "operator": term.name[3:].upper(),
            "parameter": term.given(at=0),
        }
    if term.name in ("is_null", "is_not_null"):
        return {"type": "nullity", "column": term.owner, "is_null": term.name == "is_null"}
    if (
        term.name in ("date", "datetime")
        and len(arguments) == 3
        and all(isinstance(part, int) for part in arguments)
    ):
        return "{:04}-{:02}-{:02}".format(*arguments)
    return term.name if term.name == "BOOLEAN_ONLY" else UNKNOWN


def _age(term: Term) -> str:
    """`days=1` for `datetime.now() - timedelta(days=1)`, however the result is then formatted."""
    while term.name in _FORMATTING and term.owner:
        term = term.owner
    match term.arguments if term.package == OPERATOR and term.name == "Sub" else None:
        case [Term(name="now" | "utcnow" | "today"), Term(name="timedelta" | "Timedelta") as span]:
            amounts = dict(zip(["days"], span.arguments or (), strict=False)) | span.keywords
            return ", ".join(f"{unit}={text(amount)}" for unit, amount in amounts.items())
    return ""
