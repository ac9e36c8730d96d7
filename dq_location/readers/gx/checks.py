"""One expectation as a test of the neutral model."""

from contextlib import suppress
from typing import Any

from dq_location.model.data_test import Basis, DataTest, Kind, Settings
from dq_location.model.dataset import Framework
from dq_location.model.job import UNKNOWN
from dq_location.model.query import Query, relation
from dq_location.model.span import Setting, Span
from dq_location.model.values import replace
from dq_location.readers.gx.conditions import condition_sql
from dq_location.readers.gx.meanings import DISTRIBUTIONAL, columns_of, meaning_of, recency_of
from dq_location.readers.gx.suite import Expectation
from dq_location.sql.parse import Untranslatable
from dq_location.sql.rules import failing_rows

# Arguments that shape the report and never the verdict.
COSMETIC = frozenset(
    {"meta", "notes", "description", "id", "batch_id", "result_format", "catch_exceptions"}
    | {"include_config", "severity", "rendered_content", "windows"}
)


def bare_check(name: str, span: Span, dataset: str | None, project: str) -> DataTest:
    """A test that has no id and asserts nothing yet."""
    return DataTest(
        "", name, Framework.GX, Kind.CHECK, span, dataset, project=project, basis=Basis.EQUIVALENT_SQL
    )


def check_of(expectation: Expectation, dataset: str, project: str) -> DataTest:
    given = {name: value for name, value in expectation.arguments.items() if name not in COSMETIC}
    columns = () if "table_columns" in expectation.type else columns_of(given)
    test = replace(
        bare_check(expectation.type, expectation.span, dataset, project),
        columns=tuple(column for column in columns if UNKNOWN not in column),
        advisory=bool(DISTRIBUTIONAL.search(expectation.type)),
        myth=_myth(expectation),
    )
    try:
        test = replace(test, settings=_settings(expectation))
        if expectation.type == "unexpected_rows_expectation" and _is_literal(given):
            text = str(given.get("unexpected_rows_query")).replace("{batch}", relation(0))
            return replace(test, query=Query(text, "postgres", (dataset,)), basis=Basis.OWN_SQL)
        recency, given = recency_of(expectation.type, given), _known_side(expectation.type, given)
        if not recency and (UNKNOWN in expectation.type or not _is_literal(given)):
            return replace(
                _promised(test, given), unreadable="it depends on a value that is only known at run time"
            )
        meaning = recency or meaning_of(expectation.type, given)
    except Untranslatable as error:
        return replace(test, unreadable=str(error))
    settings = test.settings if meaning.per_row else replace(test.settings, tolerated_share=Setting(0.0))
    share = settings.tolerated_share.value
    slices = [f"({part})" for part in (settings.where.value, meaning.considered) if part]
    query = failing_rows(
        meaning.exact or meaning.rule, dataset, where=" and ".join(slices) or None, tolerated_share=share
    )
    return replace(test, rules=(meaning.rule, *meaning.further), settings=settings, query=query)


def _known_side(kind: str, given: dict[str, Any]) -> dict[str, Any]:
    """A value below a fixed floor fails whatever the ceiling turns out to be, and the other way round."""
    sides = [side for side in ("min_value", "max_value") if given.get(side) is not None]
    unknown = [side for side in sides if not _is_literal(given[side])]
    partly = kind == "expect_column_values_to_be_between" and 0 < len(unknown) < len(sides)
    return given | dict.fromkeys(unknown) if partly else given


def _promised(test: DataTest, given: dict[str, Any]) -> DataTest:
    """The rule still counts as a control where only its leniency is unknown."""
    essential = {
        name: value for name, value in given.items() if name not in ("mostly", "row_condition", UNKNOWN)
    }
    with suppress(Untranslatable):
        if _is_literal(essential):
            return replace(test, rules=(meaning_of(test.name, essential).rule,))
    return test


def _is_literal(value: Any) -> bool:
    text = repr(value)
    return UNKNOWN not in text and "'$PARAMETER'" not in text


def _settings(expectation: Expectation) -> Settings:
    settings, given = Settings(), expectation.arguments
    mostly = given.get("mostly")
    if mostly is not None and not _is_literal(mostly):
        settings = replace(settings, tolerated_share=Setting(0.0, expectation.line_of("mostly"), known=False))
    elif mostly is not None:
        if not isinstance(mostly, int | float) or not 0 <= mostly <= 1:
            raise Untranslatable("`mostly` must be a number from 0 to 1")
        settings = replace(
            settings, tolerated_share=Setting(round(1.0 - mostly, 12), expectation.line_of("mostly"))
        )
    if (condition := given.get("row_condition")) and _is_literal(condition):
        try:
            where = condition_sql(condition, given.get("condition_parser"))
        except Untranslatable as error:
            raise Untranslatable(f"the row_condition cannot be followed: {error}") from error
        settings = replace(settings, where=Setting(where, expectation.line_of("row_condition")))
    return settings


def _myth(expectation: Expectation) -> Setting[str]:
    if expectation.arguments.get("catch_exceptions") is True:
        reason = (
            "with `catch_exceptions=True` an error still makes the expectation fail; it only does not raise"
        )
        return Setting(reason, expectation.line_of("catch_exceptions"))
    if "BOOLEAN_ONLY" in repr(expectation.arguments.get("result_format")):
        reason = "`BOOLEAN_ONLY` leaves the details out of the result and does not change the verdict"
        return Setting(reason, expectation.line_of("result_format"))
    return Setting("")
