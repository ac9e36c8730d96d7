"""Every job that the repository declares."""

from dq_location.model.repository import Repository
from dq_location.readers.context import Context
from dq_location.readers.jobs.python.reader import follow_python, orchestrated_jobs
from dq_location.readers.jobs.scope import Reading, Scope


def read_jobs(context: Context) -> Repository:
    reading = Reading(
        lambda text, span, shell, scope: [scope.opaque(span, "shell")],
        lambda argv, span, scope: [scope.opaque(span, "command")],
        follow_python,
    )
    jobs = orchestrated_jobs(Scope(context.tree, reading))
    return Repository(jobs=tuple(jobs), problems=tuple(reading.problems))
