"""Gives a source a freshness threshold that fails."""

import re

from dq_location.fixes.dbt.project import Project
from dq_location.fixes.files import Declined
from dq_location.fixes.workbench import DEFAULT_NOTE, Draft, age_caution
from dq_location.fixes.yaml.emit import Inline, Noted
from dq_location.model.data_test import DataTest
from dq_location.model.dataset import Dataset
from dq_location.model.rule import Recency

_PERIODS = {"hour": 3_600, "minute": 60}
# What the common loaders call the time at which a row arrived.
_LOAD_COLUMN = re.compile(
    r"_?(etl_)?(loaded|ingested|synced)_at|_fivetran_synced|_airbyte_\w+_at|_sdc_batched_at"
)


def add_freshness(dataset: Dataset, rule: Recency, project: Project) -> Draft:
    entry, _ = project.entry(dataset)
    source = entry.up.up
    column = rule.column or next((it.name for it in dataset.columns if _LOAD_COLUMN.fullmatch(it.name)), None)
    if column is None:
        raise Declined(f"nothing says which column of {dataset.name} holds the load time")
    beside = any(key in it for it in (entry, source) for key in ("loaded_at_field", "freshness"))
    nested = any(key in it["config"] for it in (entry, source) for key in ("loaded_at_field", "freshness"))
    holder = entry["config"] if nested or (project.nests_arguments and not beside) else entry
    changes = [] if dataset.load_column.origin else [holder["loaded_at_field"].set(column)]
    limit = _limit(rule.seconds)
    changes.append(holder["freshness"]["error_after"].set(Noted(limit, DEFAULT_NOTE)))
    return Draft(tuple(changes), (age_caution(**limit),))


def let_freshness_fail(test: DataTest, project: Project) -> Draft:
    """Completes a threshold that lacks a part, or else fails at twice the age that warns."""
    freshness = project.bench.key_at(test.span, "freshness")
    error, warn = freshness["error_after"], freshness["warn_after"]
    if error["count"].text.isdecimal() and "period" not in error:
        period = warn["period"].text or "hour"
        caution = age_caution(error["count"].text, period)
        return Draft((error["period"].set(Noted(period, DEFAULT_NOTE)),), (caution,))
    seconds = next(rule.seconds for rule in test.rules if isinstance(rule, Recency))
    limit = _limit(2 * seconds if test.enabled else seconds)
    return Draft((error.set(Noted(limit, DEFAULT_NOTE)),), (age_caution(**limit),))


def _limit(seconds: int) -> Inline:
    period = next(period for period, length in _PERIODS.items() if seconds % length == 0)
    return Inline(count=seconds // _PERIODS[period], period=period)
