"""The metrics that SodaCL and contracts share."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from dq_location.model import rule as rules
from dq_location.model.rule import Bounds, Rule
from dq_location.model.span import Span
from dq_location.readers.soda.check import Aggregate, BadRows
from dq_location.readers.soda.formats import format_regex
from dq_location.readers.soda.scope import Scope, column_name
from dq_location.readers.soda.thresholds import Unsupported, number
from dq_location.sql.parse import duckdb_type
from dq_location.sql.rules import bad_row
from dq_location.sql.text import identifier

ROW_COUNT = Aggregate("count(*)", "row_count")
AGGREGATES = {
    **{name: f"{name}({{}})" for name in ("avg", "count", "max", "min", "sum", "variance")},
    **{name: f"{name}({{}})" for name in ("stddev", "stddev_pop", "stddev_samp", "var_pop", "var_samp")},
    **{f"{name}_length": f"{name}(length({{}}))" for name in ("avg", "max", "min")},
}


def aggregate(function: str, column: str) -> Aggregate:
    if function not in AGGREGATES:
        raise Unsupported(f"the metric {function} is not known")
    return Aggregate(AGGREGATES[function].format(identifier(column)), function)


def has_type(column: str, declared: object, dialect: str) -> tuple[Rule, ...]:
    name = duckdb_type(str(declared), dialect)
    return (rules.HasType(column, (name,)),) if name else ()


class Validity(Struct, frozen=True):
    """What counts as missing or invalid in a column. Keys are spelled with underscores."""

    scope: Scope
    column: str
    keys: Mapping[str, Any]
    span: Span

    def missing(self, *, percent: bool) -> BadRows:
        return BadRows((rules.NotNull(self.column), *self._listed("missing", negated=True)), percent=percent)

    def invalid(self, *, percent: bool) -> BadRows:
        """A missing value is never invalid, and with no rule nothing is."""
        found = [*self._listed("valid", negated=False), *self._listed("invalid", negated=True)]
        limits: list[Rule] = []
        if bounds := self._bounds("valid_min", "valid_max"):
            limits.append(rules.Range(self.column, bounds))
        for keys in (("valid_length", "valid_length"), ("valid_min_length", "valid_max_length")):
            if bounds := self._bounds(*keys):
                limits.append(rules.Length(self.column, bounds))
        exempt = " or ".join(map(bad_row, self._listed("missing", negated=True)))
        return BadRows((*found, *limits, *self._reference()), percent=percent, exempt=exempt or None)

    def _listed(self, prefix: str, *, negated: bool) -> list[rules.AcceptedValues | rules.Pattern]:
        found: list[rules.AcceptedValues | rules.Pattern] = []
        if (values := self.keys.get(f"{prefix}_values")) is not None:
            if not isinstance(values, list):
                raise Unsupported(f"its {prefix} values are not a list")
            present = [value for value in values if value is not None]
            texts = tuple(str(v).lower() if isinstance(v, bool) else self.scope.filled(v) for v in present)
            quoted = not all(isinstance(value, int | float) for value in present)
            found.append(rules.AcceptedValues(self.column, texts, negated, quoted))
        for key in ("regex", "regex_sql", "sql_regex", "format"):
            if (value := self.keys.get(f"{prefix}_{key}")) is not None:
                found.append(rules.Pattern(self.column, self._regex(key, value), negated))
        return found

    def _regex(self, key: str, value: Any) -> str:
        if isinstance(value, dict) and "regex" in value:
            return self.scope.filled(value["regex"])
        return format_regex(str(value)) if key == "format" else self.scope.filled(value)

    def _bounds(self, *keys: str) -> Bounds | None:
        values = [self.keys.get(key) for key in keys]
        low, high = (None if value is None else number(self.scope.filled(value)) for value in values)
        return Bounds(low, high) if low or high else None

    def _reference(self) -> tuple[Rule, ...]:
        target = self.keys.get("valid_reference_data") or self.keys.get("valid_values_column")
        target = target or self.keys.get("valid_values_reference_data")
        if not isinstance(target, dict):
            return ()
        parent = self.scope.dataset(target.get("dataset"), self.span)
        return (rules.Reference((self.column,), parent, (column_name(target.get("column")),)),)
