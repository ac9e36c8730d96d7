"""Finds the tests that warn run after run, which nobody is acting on."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date

from dq_location.model.repository import Repository
from dq_location.model.trend import RecordedRun, Result, Streak

MIN_STREAK = 2


def streaks_in(runs: Sequence[RecordedRun], repository: Repository) -> list[Streak]:
    """The longest first. `runs` are oldest first."""
    warnings: dict[str, list[tuple[date, Result]]] = defaultdict(list)
    for run in runs:
        for test, result in run.results.items():
            if result.warned:
                warnings[test].append((run.day, result))
            else:
                warnings.pop(test, None)
    # A dbt test's id ends with dbt's name for it.
    by_name = {test.id.rpartition(".")[2]: test for test in repository.tests.values()}
    by_name |= {test.name: test for test in repository.tests.values() if test.name not in by_name}
    streaks = []
    for history in (history for history in warnings.values() if len(history) >= MIN_STREAK):
        since, first = history[0]
        declared = by_name.get(first.name)
        dataset = repository.datasets.get(next(iter(declared.reads), "")) if declared else None
        failures = tuple(result.failures for _, result in history)
        streaks.append(
            Streak(
                first.name,
                since,
                failures,
                dataset.owner if dataset else None,
                str(declared.span) if declared else None,
            )
        )
    return sorted(streaks, key=lambda streak: (-len(streak.failures), streak.test))
