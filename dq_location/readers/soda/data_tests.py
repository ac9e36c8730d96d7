"""A Soda check as a `DataTest`, with SQL that does what Soda's documentation says the check does."""

from typing import assert_never

from msgspec import Struct

from dq_location.model import rule as rules
from dq_location.model.data_test import ANY_FAILURE, Basis, DataTest, Kind, Settings
from dq_location.model.dataset import Framework
from dq_location.model.query import Query
from dq_location.model.rule import Rule
from dq_location.model.span import Setting
from dq_location.model.values import replace
from dq_location.readers.named_tables import row_condition
from dq_location.readers.soda.check import Age, Aggregate, BadRows, Check, OwnQuery, Unproved
from dq_location.readers.soda.thresholds import Threshold, Unsupported
from dq_location.sql.clock import reads_clock
from dq_location.sql.parse import Untranslatable
from dq_location.sql.rules import failing_rows, sliced

# Turns "at most this share" into "less than this share".
_HAIR = 1e-10


class _Evaluation(Struct, frozen=True):
    """A metric under one threshold."""

    rules: tuple[Rule, ...]
    query: Query
    failing_counts: str = ANY_FAILURE
    share: float = 0.0


def data_tests(check: Check, test_id: str, dialect: str) -> tuple[DataTest, DataTest | None]:
    """The test; and, if it can warn, the test as a caller sees it for whom a warning is a failure."""
    metric = check.metric
    own = metric.query if isinstance(metric, OwnQuery) else None
    warn_only = check.warn if check.fail is None else None
    test = DataTest(
        id=test_id,
        name=check.name,
        framework=Framework.SODA,
        kind=Kind.FRESHNESS if isinstance(metric, Age) else Kind.CHECK,
        span=check.span,
        dataset=check.dataset or (next(iter(own.datasets), None) if own else None),
        columns=check.columns,
        settings=Settings(
            severity=Setting("warn", check.level or warn_only.origin) if warn_only else Setting("error"),
            where=Setting(None) if own else _where(check.filters, dialect),
        ),
        dialect=dialect,
        basis=Basis.OWN_SQL if own else Basis.EQUIVALENT_SQL,
        alias=check.alias,
    )
    if isinstance(metric, Unproved):
        return replace(test, rules=metric.rules, unreadable=metric.reason, advisory=metric.advisory), None
    try:
        return _evaluated(test, check)
    except (Unsupported, Untranslatable) as error:
        promised = metric.rules if isinstance(metric, BadRows) else ()
        return replace(test, rules=promised, unreadable=str(error)), None


def _where(filters: tuple[Setting[str], ...], dialect: str) -> Setting[str | None]:
    if not filters:
        return Setting(None)
    if len(filters) == 1:
        return filters[0]
    deciding = next((each for each in filters if reads_clock(each.value, dialect)), filters[-1])
    text = " and ".join(f"({each.value})" for each in filters)
    return Setting(text, deciding.origin, known=all(each.known for each in filters))


def _evaluated(test: DataTest, check: Check) -> tuple[DataTest, DataTest | None]:
    written = test.settings.where.value
    if written and "${" in written:
        raise Unsupported("its filter is only known at run time")
    where = row_condition(written, test.dialect) if written else None
    alerts = [alert for alert in (check.fail, check.warn) if alert]
    first, last = (_evaluate(check, alerts[index].value, where) for index in (0, -1))
    settings = replace(
        test.settings,
        error_if=_counts(first, alerts[0]),
        warn_if=_counts(last, alerts[-1]),
        tolerated_share=Setting(first.share, alerts[0].origin if first.share else None),
    )
    test = replace(test, rules=first.rules, query=first.query, settings=settings)
    if check.warn is None:
        return test, None
    settings = replace(settings, warnings_fail=Setting(True))
    if first.query == last.query:
        return test, replace(test, settings=settings)
    share = Setting(last.share, alerts[-1].origin if last.share else None)
    either = " union all ".join(f"select 1 as breach from ({e.query.text}) as found" for e in (first, last))
    return test, replace(
        test,
        rules=last.rules or first.rules,
        query=replace(first.query, text=either),
        settings=replace(settings, tolerated_share=share),
    )


def _counts(evaluation: _Evaluation, alert: Setting[Threshold]) -> Setting[str]:
    counts = evaluation.failing_counts
    return Setting(counts, None if counts == ANY_FAILURE else alert.origin)


def _evaluate(check: Check, threshold: Threshold, where: str | None) -> _Evaluation:
    metric, dataset = check.metric, check.dataset
    if isinstance(metric, OwnQuery):
        if metric.scalar:
            return _Evaluation((), _breach(metric.query, threshold))
        return _Evaluation((), metric.query, threshold.failing_counts())
    if dataset is None:
        raise Unsupported("it is under no `checks for` header")
    match metric:
        case BadRows():
            return _bad_rows(metric, threshold, dataset, where)
        case Age(column):
            if threshold.ceiling is None:
                raise Unsupported("its threshold is not a greatest age")
            rule: Rule = rules.Recency(column, int(threshold.ceiling))
        case Aggregate(sql) if threshold.inverted:
            observed = Query(f"select {sql} from {sliced(where)} as checked", "duckdb", (dataset,))
            return _Evaluation((), _breach(observed, threshold))
        case Aggregate():
            rule = _aggregate_rule(metric, threshold.bounds, check.columns)
        case Unproved(reason):
            raise Unsupported(reason)
        case _:
            assert_never(metric)
    return _Evaluation((rule,), failing_rows(rule, dataset, where=where))


def _bad_rows(metric: BadRows, threshold: Threshold, dataset: str, where: str | None) -> _Evaluation:
    def failing(share: float) -> Query:
        counting, exempt = metric.counting, metric.exempt
        return failing_rows(
            metric.rules, dataset, where=where, counting=counting, tolerated_share=share, exempt=exempt
        )

    if not metric.percent:
        return _Evaluation(metric.rules, failing(0), threshold.failing_counts())
    if threshold.ceiling is not None:
        share = threshold.ceiling / 100
        query = failing(share - _HAIR if threshold.bounds.strict_high else share)
        return _Evaluation(metric.rules, query, share=min(share, 1.0))
    bad, total = (f"(select count(*) from {rows} as c)" for rows in (f"({failing(0).text})", sliced(where)))
    percent = replace(failing(0), text=f"select coalesce(100 * {bad} / nullif({total}, 0), 0)")
    return _Evaluation(metric.rules, _breach(percent, threshold))


def _aggregate_rule(metric: Aggregate, bounds: rules.Bounds, columns: tuple[str, ...]) -> Rule:
    """A floor under the least value, or a ceiling over the greatest, is a rule about every row."""
    extreme, _, of_length = metric.function.partition("_")
    if (extreme == "min" and bounds.high is None) or (extreme == "max" and bounds.low is None):
        return (rules.Length if of_length else rules.Range)(columns[0], bounds)
    return rules.RowCount(bounds) if metric.function == "row_count" else rules.Statistic(metric.sql, bounds)


def _breach(scalar: Query, threshold: Threshold) -> Query:
    measured = f"(select ({scalar.text}) as observed) as measured"
    return replace(scalar, text=f"select observed from {measured} where {threshold.breached_by('observed')}")
