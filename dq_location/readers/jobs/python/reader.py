"""The entry points of Python automation."""

from dq_location.model.job import Job
from dq_location.readers.jobs.python.airflow import airflow_jobs
from dq_location.readers.jobs.python.dagster import dagster_jobs
from dq_location.readers.jobs.python.prefect import prefect_jobs
from dq_location.readers.jobs.python.scripts import follow_python
from dq_location.readers.jobs.python.sources import sources_of
from dq_location.readers.jobs.scope import Scope

__all__ = ["follow_python", "orchestrated_jobs"]


def orchestrated_jobs(scope: Scope) -> list[Job]:
    """The jobs that Airflow, Dagster and Prefect definitions declare."""
    sources = sources_of(scope.tree)
    jobs = [*airflow_jobs(sources, scope), *dagster_jobs(sources, scope), *prefect_jobs(sources, scope)]
    scope.reading.problems += sources.problems
    sources.problems.clear()
    return jobs
