"""How old a feed's newest row may be. Only the repository or the user can say."""

import json
import math
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise

from msgspec import Struct

from dq_location.fixes.files import Declined
from dq_location.model.dataset import Dataset
from dq_location.model.evidence import Evidence
from dq_location.model.job import Job, Trigger
from dq_location.model.repository import reach

_DAY = timedelta(days=1)
_PRESETS = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0", "@monthly": "0 0 1 * *"}
# Enough for a job that runs every five minutes to meet a weekend.
_RUNS_SEEN = 2500


class Limit(Struct, frozen=True):
    seconds: int
    # Where the number comes from, for a comment beside it.
    note: str

    @property
    def hours(self) -> int:
        return math.ceil(self.seconds / 3_600)

    @property
    def caution(self) -> str:
        return f"Check that the freshness limit suits the feed ({self.note})."


def age_limit(dataset: Dataset, evidence: Evidence) -> Limit:
    """Raises `Declined`, saying how the user can supply one."""
    if dataset.max_age_hours:
        return Limit(dataset.max_age_hours * 3_600, "max_age_hours in the dq-scan settings")
    if gaps := [(gap, job.name) for job in _loading_jobs(dataset, evidence) if (gap := longest_gap(job))]:
        gap, name = max(gaps)
        # A job may run more often than rows arrive, so nothing under a day is derived.
        days = math.ceil(2 * gap / _DAY)
        return Limit(days * 86_400, f"allows for one missed load of {' '.join(name.split())}")
    setting = f"[datasets.{json.dumps(dataset.name, ensure_ascii=False)}]"
    raise Declined(f"nothing shows how often {dataset.name} gains rows; give max_age_hours under {setting}")


def longest_gap(job: Job) -> timedelta | None:
    """Between two runs; with several schedules, of the most frequent one."""
    return min(filter(None, map(_longest_gap, job.schedules)), default=None)


def _longest_gap(schedule: str) -> timedelta | None:
    """
    >>> _longest_gap("0 6 * * 1-5").days, _longest_gap("@daily").days, _longest_gap("soon")
    (3, 1, None)
    """
    # Few runs come this far.
    from cronsim import CronSim, CronSimError

    try:
        runs = islice(CronSim(_PRESETS.get(schedule, schedule), datetime(2024, 1, 1, tzinfo=UTC)), _RUNS_SEEN)
        return max((later - earlier for earlier, later in pairwise(runs)), default=None)
    except (CronSimError, ValueError, OverflowError):
        return None


def _loading_jobs(dataset: Dataset, evidence: Evidence) -> Iterator[Job]:
    """The scheduled jobs of the incremental models that look for its new rows. A lookup table has none."""
    repository, shapes = evidence.repository, evidence.shapes
    driven = {
        name: [
            child for child in repository.children(name) if child in shapes and name in shapes[child].drivers
        ]
        for name in (dataset.id, *repository.descendants([dataset.id]))
    }
    waiting = {name for name in reach([dataset.id], driven) if repository.datasets[name].increment.value}
    for run in repository.runs:
        if Trigger.SCHEDULE in run.job.triggers and not run.uncertain and waiting & run.builds:
            yield run.job
