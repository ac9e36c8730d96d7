"""A rule's SQL for the types that the columns really have.

Left to themselves, the engines rank NaN above every number, order text letter by letter, and round '7.4'
to match the key 7. Here a value that cannot be compared breaks the rule.
"""

import re
from collections.abc import Iterator, Mapping

from sqlglot import exp

from dq_location.expect.database import Database, DatabaseError, Kind
from dq_location.model import rule as rules
from dq_location.model.query import Query, relation
from dq_location.model.rule import Bounds, Rule
from dq_location.model.values import replace
from dq_location.sql.parse import parse
from dq_location.sql.rules import failing_rows, outside
from dq_location.sql.text import identifier, literal

_Kinds = Mapping[str, Kind]

_NUMBER = r"[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)?"
# ISO 8601. In 01/02/2024, nothing says which is the month.
_MOMENT = (
    "[0-9]{4}-[0-9]{2}-[0-9]{2}([T ][0-9]{2}:[0-9]{2}(:[0-9]{2}([.][0-9]+)?(Z|[-+][0-9]{2}(:?[0-9]{2})?)?)?)?"
)
_WRITTEN = {Kind.EXACT: (_NUMBER, "double"), Kind.MOMENT: (_MOMENT, "timestamptz")}
_NUMERIC = (Kind.EXACT, Kind.FLOAT)


def breaches(rule: Rule, table: str, database: Database) -> Iterator[tuple[Query, str]]:
    """Queries that return nothing if the rule holds, each with what its rows have in common, if anything."""
    kinds = database.kinds(table)
    for column, wanted in dict.fromkeys(_compared(rule, kinds)):
        name = identifier(column)
        if kinds[column] in _NUMERIC:
            yield _rows(_is_nan(name, kinds[column]), table), f"{column} is NaN"
        else:
            form = "an ISO 8601 date (2024-12-31)" if wanted is Kind.MOMENT else "a number"
            yield _rows(f"not {_spells(name, wanted)}", table), f"{column} is text that is not {form}"
    yield _query(rule, table, database), ""


def _compared(rule: Rule, kinds: _Kinds) -> Iterator[tuple[str, Kind]]:
    """The columns that are put in order and may hold what has none, each with what it is compared as."""
    pairs: list[tuple[str, Kind | None]] = []
    match rule:
        case rules.Range(column, bounds):
            pairs = [(column, _kind_of(it)) for it in (bounds.low, bounds.high) if it is not None]
        case rules.Recency(str(column)):
            pairs = [(column, Kind.MOMENT)]
        case rules.RowRule(condition):
            for order in parse(condition, "duckdb").find_all(exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between):
                sides = list(order.iter_expressions())
                dated = any(_kind_of(it.sql()) is Kind.MOMENT for it in sides if it.is_string)
                pairs += [(it.name.lower(), Kind.MOMENT) for it in sides if dated and it.key == "column"]
                pairs += [(it.name.lower(), None) for it in order.find_all(exp.Column)]
    for column, wanted in pairs:
        if kinds.get(column) in _NUMERIC:
            yield column, Kind.EXACT
        elif kinds.get(column) is Kind.TEXT and wanted:
            yield column, wanted


def _query(rule: Rule, table: str, database: Database) -> Query:
    kinds = database.kinds(table)
    match rule:
        case rules.Range(column, bounds):
            beyond = _out_of_range(identifier(column), kinds.get(column), bounds)
            return _rows(f"({beyond}) and not {_is_nan(identifier(column), kinds.get(column))}", table)
        case rules.AcceptedValues(column, values) if kinds.get(column) is Kind.EXACT:
            numbers = ", ".join(it if re.fullmatch(_NUMBER, it) else literal(it) for it in values)
            return _rows(f"{identifier(column)} not in ({numbers})", table)
        case rules.Recency(str(column)) if kinds.get(column) is Kind.TEXT:
            query, name = failing_rows(rule, table), identifier(column)
            return replace(query, text=query.text.replace(name, _read_as(name, Kind.MOMENT)))
        case rules.Reference():
            return _orphans(rule, table, kinds, database.kinds(rule.parent))
    return failing_rows(rule, table)


def _rows(condition: str, table: str) -> Query:
    return Query(f"select * from {relation(0)} as checked where {condition}", "duckdb", (table,))


def _is_nan(column: str, kind: Kind | None) -> str:
    """Postgres has NaN among its exact numbers too, and no `isnan`."""
    return f"(lower(cast({column} as text)) like '%nan')" if kind in _NUMERIC else "false"


def _kind_of(limit: str) -> Kind | None:
    return next((kind for kind, (form, _) in _WRITTEN.items() if re.fullmatch(form, limit.strip("'"))), None)


def _spells(text: str, kind: Kind) -> str:
    return f"regexp_matches(trim({text}), '^({_WRITTEN[kind][0]})$')"


def _read_as(text: str, kind: Kind) -> str:
    return f"(case when {_spells(text, kind)} then cast(trim({text}) as {_WRITTEN[kind][1]}) end)"


def _out_of_range(column: str, kind: Kind | None, bounds: Bounds) -> str:
    sides = []
    for side, written in (("low", bounds.low), ("high", bounds.high)):
        if (limit := written) is None:
            continue
        value, wanted = column, _kind_of(limit)
        if kind is Kind.TEXT and wanted:
            value = _read_as(column, wanted)
        elif kind in (Kind.TEXT, Kind.MOMENT) and not wanted and re.match(r"'\d+[-/.,]\d", limit):
            raise DatabaseError(f"the limit {limit} is neither a number nor an ISO 8601 date (2024-12-31)")
        # In quotes, a limit would take the column's type, and lose its fraction or its time of day.
        if wanted is Kind.EXACT and kind in (Kind.TEXT, Kind.EXACT):
            limit = limit.strip("'")
        elif wanted is Kind.MOMENT and kind in (Kind.TEXT, Kind.MOMENT):
            limit = f"cast({limit} as timestamptz)"
        sides.append(outside(value, Bounds(limit) if side == "low" else Bounds(None, limit)))
    return " or ".join(sides)


def _orphans(rule: rules.Reference, table: str, ours: _Kinds, theirs: _Kinds) -> Query:
    present, same = [], []
    for column, key in zip(rule.columns, rule.parent_columns, strict=True):
        child, parent = f"checked.{identifier(column)}", f"parent.{identifier(key)}"
        present.append(f"{child} is not null")
        if ours.get(column) is Kind.TEXT and theirs.get(key) is not Kind.TEXT:
            same.append(_text_matches(child, parent, theirs.get(key)))
        elif theirs.get(key) is Kind.TEXT and ours.get(column) is not Kind.TEXT:
            same.append(_text_matches(parent, child, ours.get(column)))
        else:
            same.append(f"{parent} = {child}")
    found = f"exists (select 1 from {relation(1)} as parent where {' and '.join(same)})"
    query = _rows(" and ".join([*present, f"not {found}"]), table)
    return replace(query, datasets=(table, rule.parent))


def _text_matches(text: str, other: str, kind: Kind | None) -> str:
    """A number matches its own digits, and zeros that end a fraction do not count: 7.0 is '7', not '007'."""
    if kind is Kind.MOMENT:
        return f"{_read_as(text, kind)} = {other}"
    sides = (f"lower(cast({it} as text))" for it in (text, other))
    if kind in _NUMERIC:
        sides = (f"regexp_replace({it}, '([.][0-9]*[1-9])0+$|[.]0+$', '\\1')" for it in sides)
    return " = ".join(sides)
