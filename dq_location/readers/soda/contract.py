"""Data contracts: Soda 4's, and the earlier form whose checks have a `type` key."""

import re
from collections.abc import Iterator

from msgspec import Struct

from dq_location.model import rule as rules
from dq_location.model.rule import Bounds, Rule
from dq_location.model.span import Setting, Span
from dq_location.model.values import replace
from dq_location.readers.soda.check import (
    NONE_ALLOWED,
    Age,
    Aggregate,
    BadRows,
    Check,
    Metric,
    OwnQuery,
    Unproved,
)
from dq_location.readers.soda.metrics import ROW_COUNT, Validity, aggregate, has_type
from dq_location.readers.soda.scope import Scope, column_name
from dq_location.readers.soda.sodacl import check_line
from dq_location.readers.soda.thresholds import SECONDS, Threshold, Unsupported, compared, number
from dq_location.readers.yaml_nodes import Map, Seq
from dq_location.sql.parse import Untranslatable
from dq_location.sql.rules import Counting

_OPERATORS = {
    "must_be": "=",
    "must_not_be": "!=",
    "must_be_greater_than": ">",
    "must_be_greater_than_or_equal": ">=",
    "must_be_less_than": "<",
    "must_be_less_than_or_equal": "<=",
}
_DEFAULTS = {
    **dict.fromkeys(("missing", "invalid", "duplicate", "failed_rows", "schema"), NONE_ALLOWED),
    "row_count": compared(">", "0"),
    "freshness": compared("<", str(SECONDS["h"])),
}
_EARLIER_TYPE = re.compile(r"(?:no_)?(missing|invalid|duplicate|freshness|metric|failed_rows)_(\w+)")


def contract_checks(scope: Scope, document: Map) -> Iterator[Check]:
    try:
        dataset = scope.dataset(document["dataset"], document.span("dataset"))
    except Unsupported as error:
        scope.not_followed(document.span("dataset"), error)
        return
    filters = _filters(scope, document)
    contract = _Contract(scope, dataset, document.seq("columns").maps(), filters)
    yield from contract.checks(document.seq("checks"), Map())
    for column in contract.columns:
        yield from contract.checks(column.seq("checks"), column)


def _filters(scope: Scope, keys: Map) -> tuple[Setting[str], ...]:
    names = [name for name in ("filter", "filter_sql", "sql_filter") if keys.get(name)]
    return tuple(scope.filter(keys[name], keys.span(name)) for name in names)


class _Contract(Struct, frozen=True):
    scope: Scope
    dataset: str
    columns: list[Map]
    filters: tuple[Setting[str], ...]

    def checks(self, items: Seq, column: Map) -> Iterator[Check]:
        for index, item in enumerate(items):
            name, keys = check_line(item, items.span(index))
            if isinstance(item, Map) and "type" in item:
                name, keys = str(item["type"]), item
            check = Check(name, items.span(index), self.dataset, (), Unproved(""), alias=items.alias(index))
            try:
                yield self._read(check, keys, column)
            except (Unsupported, Untranslatable) as error:
                self.scope.not_followed(check.span, error, self.dataset)
                yield replace(check, metric=Unproved(str(error)))

    def _read(self, check: Check, keys: Map, column: Map) -> Check:
        limits = keys.map("threshold") or keys
        kind, unit = check.name, str(limits.get("unit") or keys.get("unit") or limits.get("metric") or "")
        if earlier := _EARLIER_TYPE.fullmatch(kind):
            kind, unit = earlier[1], earlier[2].removeprefix("in_")
        kind = "row_count" if kind == "rows_exist" else kind
        named = keys.seq("columns") or [name for name in [keys.get("column", column.get("name"))] if name]
        check = replace(check, columns=tuple(column_name(self.scope.filled(name)) for name in named))
        metric = self._metric(kind, keys, column, check, percent=unit.startswith("percent"))
        scale = SECONDS.get(unit[:1], SECONDS["h"]) if kind == "freshness" else 1
        threshold = self._threshold(limits, scale)
        if threshold is None and kind not in _DEFAULTS:
            raise Unsupported("it has no threshold")
        threshold = threshold or Setting(_DEFAULTS[kind], check.span)
        filters = () if kind == "schema" else self.filters + _filters(self.scope, keys)
        check = replace(check, metric=metric, filters=filters)
        if str(limits.get("level")).lower() == "warn":
            return replace(check, warn=threshold, level=limits.span("level"))
        return replace(check, fail=threshold)

    def _metric(self, kind: str, keys: Map, column: Map, check: Check, *, percent: bool) -> Metric:
        if kind == "row_count":
            return ROW_COUNT
        if kind == "schema":
            return self._schema()
        if kind in ("metric", "failed_rows"):
            return self._own_sql(keys, check.span, scalar=kind == "metric", percent=percent)
        if not check.columns:
            raise Unsupported(f"the check {kind} is not known, or lacks its column")
        if kind == "duplicate":
            # The earlier contracts were turned into SodaCL, which counts values.
            counting = Counting.VALUES if "type" in keys else Counting.REPEATS
            return BadRows((rules.Unique(check.columns),), counting, percent)
        if kind == "freshness":
            return Age(check.columns[0])
        if kind in ("missing", "invalid"):
            validity = Validity(self.scope, check.columns[0], {**column, **keys}, check.span)
            return (validity.missing if kind == "missing" else validity.invalid)(percent=percent)
        return aggregate(str(keys.get("function", kind)).lower(), check.columns[0])

    def _own_sql(self, keys: Map, span: Span, *, scalar: bool, percent: bool) -> Metric:
        if text := keys.get("expression") or keys.get("expression_sql"):
            sql = self.scope.expression(text)
            return Aggregate(sql) if scalar else BadRows((rules.RowRule(f"not ({sql})"),), percent=percent)
        if text := keys.get("query") or keys.get("query_sql"):
            return OwnQuery(self.scope.query(text, span, self.dataset), scalar)
        raise Unsupported("it has neither `expression` nor `query`")

    def _schema(self) -> Metric:
        columns = {column_name(c.get("name")): c for c in self.columns if not c.get("optional")}
        if not columns:
            return Unproved("the contract lists no columns")
        found: list[Rule] = [rules.HasColumns(tuple(columns))]
        for name, column in columns.items():
            if column.get("data_type"):
                found += has_type(name, column["data_type"], self.scope.dialect)
        return BadRows(tuple(found))

    def _threshold(self, limits: Map, scale: int) -> Setting[Threshold] | None:
        """Several keys narrow each other, as a lower and an upper limit do."""
        keys = [key for key in limits if str(key).startswith("must_")]
        parts = [self._limit(key, limits[key], scale) for key in keys]
        if len(parts) > 1:
            parts = [Threshold(_between([part.bounds for part in parts]))]
        return Setting(parts[0], limits.span(keys[0])) if parts else None

    def _limit(self, key: str, value: object, scale: int) -> Threshold:
        if operator := _OPERATORS.get(key.removesuffix("_to")):
            return compared(operator, number(self.scope.filled(value), scale))
        negated = key in ("must_be_not_between", "must_not_be_between")
        if (negated or key == "must_be_between") and isinstance(value, Seq | Map) and len(value) == 2:
            if isinstance(value, Seq):
                low, high = (number(self.scope.filled(bound), scale) for bound in value)
                return Threshold(Bounds(low, high), negated)
            sides = [self._limit(f"must_be_{name}", bound, scale) for name, bound in value.items()]
            return Threshold(_between([(s.opposite() if negated else s).bounds for s in sides]), negated)
        raise Unsupported(f"`{key}` is not a threshold")


def _between(sides: list[Bounds]) -> Bounds:
    lows, highs = [side for side in sides if side.low], [side for side in sides if side.high]
    if len(lows) != 1 or len(highs) != 1:
        raise Unsupported("its threshold needs one lower and one upper limit")
    return Bounds(lows[0].low, highs[0].high, lows[0].strict_low, highs[0].strict_high)
