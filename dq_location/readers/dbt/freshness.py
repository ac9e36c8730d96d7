"""A source table's freshness, after dbt's inheritance."""

from contextlib import suppress
from typing import Any

from msgspec import Struct
from sqlglot import exp

from dq_location.model.data_test import Basis, DataTest, Discard, Kind, Settings
from dq_location.model.dataset import CURRENT_TIME, Dataset, Framework
from dq_location.model.query import Query, relation
from dq_location.model.rule import Recency
from dq_location.model.span import Setting, Span
from dq_location.model.values import replace
from dq_location.readers.dbt.config import Config, written
from dq_location.readers.dbt.index import Definition
from dq_location.readers.dbt.packages.arguments import column_of
from dq_location.readers.dbt.templates.renderer import Renderer
from dq_location.readers.dbt.templates.scope import Subject
from dq_location.readers.dbt.templates.unknown import has_marks, relation_mark, without_marks
from dq_location.readers.yaml_nodes import Map
from dq_location.sql.clock import reads_clock
from dq_location.sql.parse import Untranslatable, parse, translate
from dq_location.sql.rules import failing_rows, sliced

_SECONDS = {"minute": 60, "hour": 3_600, "day": 86_400}
_WITH_METADATA = ("snowflake", "bigquery", "redshift", "databricks", None)
_LOADED_AT = "dq_loaded_at"
_UNSET: Setting[Any] = Setting(None)


class _Thresholds(Struct, frozen=True):
    """A threshold is a number of seconds, or None with a note on why it is not set."""

    span: Span
    warn: Setting[int | None] = _UNSET
    error: Setting[int | None] = _UNSET
    filter: Setting[str | None] = _UNSET

    @property
    def usable(self) -> bool:
        return self.warn.value is not None or self.error.value is not None


def with_freshness(
    dataset: Dataset, definition: Definition, config: Config, renderer: Renderer
) -> tuple[Dataset, tuple[DataTest, ...]]:
    assert definition.source
    # Weakest first.
    holders = [
        m for entry in (definition.source.fields, definition.fields) for m in (entry, entry.map("config"))
    ]
    loaded_at, is_query = _loaded_at(holders, definition, renderer)
    load_column = _load_column(loaded_at, renderer.warehouse.dialect)
    thresholds, off = _inherited(holders, definition, config, renderer)
    # `freshness: null` is meant for static tables, and is also how a noisy check gets silenced.
    static = Setting(False) if off is None else Setting(True, off, known=False)
    dataset = replace(dataset, load_column=load_column, static=static)
    if thresholds is None:
        return dataset, ()
    error, warn = thresholds.error, thresholds.warn
    seconds = next((limit.value for limit in (error, warn) if limit.value is not None), _SECONDS["day"])
    cause, level = error, "error"
    if error.value is None:
        cause = error if error.origin else replace(warn, note="there is a warn_after and no error_after")
        level = "warn"
    severity = Setting(level, cause.origin, cause.alias, cause.known, cause.note, cause.malformed)
    discard, enabled = None, config.flag("enabled", Setting(True))
    if not thresholds.usable and enabled.value:
        cause = error if error.origin else warn
        reason = f"dbt skips this freshness check: {cause.note or 'it has no threshold'}"
        discard = Discard(reason, cause.origin or thresholds.span)
        enabled = Setting(False, discard.span, note=reason)
    rule = Recency(load_column.value, seconds)
    try:
        query, unreadable = _query(rule, dataset.id, loaded_at.value, is_query, thresholds, renderer), ""
    except Untranslatable as problem:
        query, unreadable = None, str(problem)
    test = DataTest(
        id=f"freshness.{dataset.id}",
        name="freshness",
        framework=Framework.DBT,
        kind=Kind.FRESHNESS,
        span=thresholds.span,
        dataset=dataset.id,
        columns=(rule.column,) if rule.column else (),
        project=dataset.project,
        package=dataset.package,
        rules=(rule,),
        settings=Settings(enabled, severity, where=thresholds.filter),
        dialect=renderer.warehouse.dialect,
        query=query,
        basis=Basis.EQUIVALENT_SQL,
        unreadable=unreadable,
        discard=discard,
    )
    return dataset, (test,)


def _inherited(
    holders: list[Map], definition: Definition, config: Config, renderer: Renderer
) -> tuple[_Thresholds | None, Span | None]:
    """The merged thresholds, or where `freshness: null` turned them off."""
    merged, off = None, None
    for holder in holders:
        if "freshness" in holder and holder["freshness"] is None:
            merged, off = None, holder.span("freshness")
        elif holder.map("freshness"):
            update = _merge(merged, holder.map("freshness"), holder.span("freshness"), definition, renderer)
            if update.usable or off is None:
                merged, off = update, None
    if off or (merged and merged.usable):
        return merged, off
    # dbt_project.yml's thresholds are taken whole, and only where the properties give none.
    own = {holder.span("freshness") for holder in holders}
    for setting in [setting for setting in config.each("freshness") if setting.origin not in own][-1:]:
        if isinstance(setting.value, Map) and setting.origin:
            return _merge(None, setting.value, setting.origin, definition, renderer), None
        if merged is None:
            return None, setting.origin
    return merged, None


def _merge(
    base: _Thresholds | None, update: Map, span: Span, definition: Definition, renderer: Renderer
) -> _Thresholds:
    def threshold(key: str, inherited: Setting[int | None]) -> Setting[int | None]:
        if key not in update:
            return inherited
        given = renderer.setting(written(update, key), definition.package)
        if not isinstance(given.value, dict):
            return replace(given, value=None, note=f"{key} is null")
        count, period = str(given.value.get("count")).strip(), _SECONDS.get(str(given.value.get("period")))
        if period and count.isdecimal() and len(count) < 10:
            return replace(given, value=int(count) * period)
        if not given.known:
            return replace(given, value=_SECONDS["day"])
        note = f"{key} has no {'count' if period else 'period'}"
        return replace(given, value=None, note=note, malformed=True) if inherited.value is None else inherited

    base = base or _Thresholds(span)
    sliced_by = base.filter
    if update.get("filter") is not None:
        sliced_by = renderer.setting(written(update, "filter"), definition.package)
        sliced_by = replace(sliced_by, value=without_marks(str(sliced_by.value)))
    return _Thresholds(
        span, threshold("warn_after", base.warn), threshold("error_after", base.error), sliced_by
    )


def _loaded_at(holders: list[Map], definition: Definition, renderer: Renderer) -> tuple[Setting[Any], bool]:
    """The field, or the query, that says when the table was loaded. dbt_project.yml hands down neither."""
    of_source, of_table = holders[:2], holders[2:]
    for holder in (*of_table, *of_source):
        if text := holder.get("loaded_at_query"):
            subject = Subject(definition.package, holder.span("loaded_at_query"), this=definition.relation())
            return Setting(str(renderer.render(str(text), subject).value), subject.span), True
        if "loaded_at_field" in holder:
            return renderer.setting(written(holder, "loaded_at_field"), definition.package), False
    return _UNSET, False


def _load_column(loaded_at: Setting[Any], dialect: str) -> Setting[str | None]:
    if loaded_at.value is None:
        return loaded_at
    text, names = str(loaded_at.value), []
    with suppress(Untranslatable):
        if column_of(text) and not reads_clock(text, dialect):
            names = [column_of(text)]
        elif not reads_clock(text, dialect) or "(" in text:
            names = [c.name.lower() for c in parse(text, dialect).find_all(exp.Column) if not reads_clock(c)]
    if names and loaded_at.known:
        return replace(loaded_at, value=names[0])
    return replace(loaded_at, value=None, note=CURRENT_TIME if reads_clock(text, dialect) else "")


def _query(
    rule: Recency,
    dataset: str,
    loaded_at: object,
    is_query: bool,
    thresholds: _Thresholds,
    renderer: Renderer,
) -> Query:
    """Raises `Untranslatable`."""
    adapter, dialect = renderer.warehouse.adapter, renderer.warehouse.dialect
    if loaded_at is None:
        if adapter not in _WITH_METADATA:
            raise Untranslatable(f"there is no loaded_at_field, and dbt has no table metadata on {adapter}")
        return failing_rows(rule, dataset)
    text = str(loaded_at).replace(relation_mark(dataset), relation(0))
    if has_marks(text):
        raise Untranslatable("the load time holds a template that could not be expanded")
    where = translate(thresholds.filter.value, dialect) if thresholds.filter.value and not is_query else None
    if rule.column and column_of(text):
        return failing_rows(rule, dataset, where=where)
    rows = "" if is_query else f" from {sliced(where)}"
    times = f"select ({translate(text, dialect)}) as {_LOADED_AT}{rows}"
    check = failing_rows(Recency(_LOADED_AT, rule.seconds), dataset)
    return replace(check, text=check.text.replace(relation(0), f"({times})"))
