"""One SodaCL check: its line, such as `duplicate_count(id) = 0`, and the keys nested under it."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import Struct

from dq_location.model import rule as rules
from dq_location.model.query import Query, relation
from dq_location.model.rule import Rule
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
from dq_location.readers.soda.thresholds import Threshold, Unsupported, number, parse_threshold
from dq_location.readers.tree import Unreadable, folder_of, join
from dq_location.readers.yaml_nodes import Map, Seq
from dq_location.sql.parse import Untranslatable
from dq_location.sql.rules import Counting
from dq_location.sql.text import identifier

MAX_CHECK_CHARACTERS = 2_000

_METRIC = re.compile(r"(\w+) ?(?:\(([^()]*)\))? ?(.*)")
_REFERENCE = re.compile(r"values in \(?([^()]+?)\)? must (not )?exist in (\S+?)(?: ?\(([^()]+)\)| ([^()]+))")
_CROSS = re.compile(r"row_count same as (\S+)(?: \[\S+\])?(?: in \S+)?")
_OLD_FRESHNESS = re.compile(r"freshness using (\S+)(?: with \w+)?")
_MONITOR = re.compile(r"(anomaly (?:detection|score)|change|distribution_difference|group evolution)\b")


class Section(Struct, frozen=True):
    """The checks under one `checks for` header."""

    scope: Scope
    dataset: str | None
    filters: tuple[Setting[str], ...] = ()
    # What `configurations for` says, by column.
    defaults: Mapping[str, Mapping[str, Any]] = {}

    def checks(self, items: Seq) -> Iterator[Check]:
        for index, item in enumerate(items):
            line, keys = check_line(item, items.span(index))
            name = line.partition("(")[0].partition(" ")[0][:40]
            blank = Check(name, items.span(index), self.dataset, (), Unproved(""), alias=items.alias(index))
            try:
                yield from self._read(line, keys, blank)
            except (Unsupported, Untranslatable, Unreadable) as error:
                reason = error.problem.message if isinstance(error, Unreadable) else str(error)
                self.scope.not_followed(blank.span, reason, self.dataset)
                yield replace(blank, metric=Unproved(reason))

    def _read(self, line: str, keys: Map, check: Check) -> list[Check]:
        if len(line) > MAX_CHECK_CHARACTERS:
            raise Unsupported(f"it is longer than the limit of {MAX_CHECK_CHARACTERS:,} characters")
        line = _OLD_FRESHNESS.sub(r"freshness(\1)", self.scope.filled(line))
        own = (self.scope.filter(keys["filter"], keys.span("filter")),) if keys.get("filter") else ()
        check = replace(check, filters=self.filters + own)
        if monitor := _MONITOR.match(line):
            reason = "it compares with earlier scans, which the repository does not hold"
            return [replace(check, name=monitor[1], metric=Unproved(reason, advisory=True))]
        if line == "schema":
            return self._schema(keys, check)
        if line == "group by":
            raise Unsupported("`group by` checks are not read")
        if line == "failed rows":
            check, inline = replace(check, name=line, metric=self._failed_rows(keys, check.span)), "= 0"
        elif match := _REFERENCE.fullmatch(line):
            check, inline = self._reference(match, check), "= 0"
        elif match := _CROSS.fullmatch(line):
            metric = BadRows((rules.Reconciles(self.scope.dataset(match[1], check.span)),))
            check, inline = replace(check, name="row_count same as", metric=metric), "= 0"
        elif match := _METRIC.fullmatch(line):
            check, inline = self._measured(match[1], match[2], keys, check), match[3]
        else:
            raise Unsupported(f"`{line}` is not a check")
        return [_alerted(self.scope, check, inline, keys)]

    def _measured(self, name: str, inside: str | None, keys: Map, check: Check) -> Check:
        arguments = [part.strip() for part in inside.split(",")] if inside else []
        check = replace(check, name=name)
        if own := self._user_defined(name, keys, check.span):
            return replace(check, metric=own)
        if name == "row_count":
            return replace(check, metric=ROW_COUNT)
        if not arguments:
            raise Unsupported(f"the metric {name} is not known, or lacks its column")
        column = column_name(arguments[0])
        family, _, unit = name.rpartition("_")
        counted, percent = unit in ("count", "percent"), unit == "percent"
        metric: Metric
        if counted and family == "duplicate":
            columns = tuple(map(column_name, arguments))
            exempt = " or ".join(f"{identifier(c)} is null" for c in columns) if columns[1:] else None
            metric = BadRows((rules.Unique(columns),), Counting.VALUES, percent, exempt)
            return replace(check, columns=columns, metric=metric)
        if counted and family in ("missing", "invalid"):
            spelled = {str(key).replace(" ", "_"): value for key, value in keys.items()}
            validity = Validity(self.scope, column, {**self.defaults.get(column, {}), **spelled}, check.span)
            metric = (validity.missing if family == "missing" else validity.invalid)(percent=percent)
        elif name == "freshness":
            metric = Age(column)
        elif name == "percentile":
            metric = Aggregate(f"quantile_disc({identifier(column)}, {number(arguments[-1])})", name)
        else:
            metric = aggregate(name, column)
        return replace(check, columns=(column,), metric=metric)

    def _user_defined(self, name: str, keys: Map, span: Span) -> Metric | None:
        if expression := keys.get(f"{name} expression"):
            return Aggregate(self.scope.expression(expression))
        text = keys.get(f"{name} query") or self._sql_file(keys.get(f"{name} sql_file"))
        return OwnQuery(self.scope.query(text, span, self.dataset), scalar=True) if text else None

    def _failed_rows(self, keys: Map, span: Span) -> Metric:
        if condition := keys.get("fail condition"):
            return BadRows((rules.RowRule(f"not ({self.scope.expression(condition)})"),))
        if text := keys.get("fail query") or self._sql_file(keys.get("fail sql_file")):
            return OwnQuery(self.scope.query(text, span, self.dataset))
        raise Unsupported("it has neither `fail condition` nor `fail query`")

    def _sql_file(self, name: object) -> str | None:
        return self.scope.context.tree.text(join(folder_of(self.scope.path), str(name))) if name else None

    def _reference(self, match: re.Match[str], check: Check) -> Check:
        ours, theirs = (tuple(map(column_name, side.split(","))) for side in (match[1], match[4] or match[5]))
        if len(ours) != len(theirs) or self.dataset is None:
            raise Unsupported("the two sides of the reference do not match")
        parent = self.scope.dataset(match[3], check.span)
        metric: Metric = BadRows((rules.Reference(ours, parent, theirs),))
        if match[2]:
            same = (f"a.{identifier(a)} = b.{identifier(b)}" for a, b in zip(ours, theirs, strict=True))
            text = f"select a.* from {relation(0)} as a join {relation(1)} as b on {' and '.join(same)}"
            metric = OwnQuery(Query(text, "duckdb", (self.dataset, parent)))
        return replace(check, name="reference", columns=ours, metric=metric)

    def _schema(self, keys: Map, check: Check) -> list[Check]:
        """Its `fail` and `warn` blocks assert different things, so each is a check."""
        checks = []
        for level in [level for level in ("fail", "warn") if level in keys]:
            block = keys.map(level)
            required = tuple(map(column_name, block.seq("when required column missing")))
            found: list[Rule] = [rules.HasColumns(required)] if required else []
            for column, declared in block.map("when wrong column type").items():
                found += has_type(column_name(column), declared, self.scope.dialect)
            reason = "only required columns and column types are proved"
            alert = Setting(NONE_ALLOWED, keys.span(level))
            fail, warn = (alert, None) if level == "fail" else (None, alert)
            metric = BadRows(tuple(found)) if found else Unproved(reason)
            checks.append(replace(check, metric=metric, fail=fail, warn=warn, filters=()))
        if not checks:
            raise Unsupported("the schema check has neither `fail` nor `warn`")
        return checks


def check_line(item: object, span: Span) -> tuple[str, Map]:
    """A check's line with single spaces, and the keys under it."""
    line, keys = item, Map(span.file, span.line)
    if isinstance(item, Map) and item:
        line = next(iter(item))
        keys = item.map(line)
    return " ".join(str(line).split()), keys


def _alerted(scope: Scope, check: Check, inline: str, keys: Map) -> Check:
    """The line states what passes; `warn` and `fail` state what does not."""

    def alert(level: str) -> Setting[Threshold] | None:
        if level not in keys:
            return None
        text = scope.filled(keys[level]).strip().removeprefix("when")
        return Setting(parse_threshold(text).opposite(), keys.span(level))

    fail, warn = alert("fail"), alert("warn")
    if not fail and not warn:
        fail = Setting(parse_threshold(inline), check.span)
    return replace(check, fail=fail, warn=warn)
