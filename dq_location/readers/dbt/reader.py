"""Finds the dbt projects of a repository and reads each."""

from dq_location.model.repository import Repository
from dq_location.readers.context import Context


def read_dbt(context: Context) -> Repository:
    if not any(path.endswith("dbt_project.yml") for path in context.tree.files):
        return Repository()
    # Jinja takes a while to load, and a repository without dbt never needs it.
    from dq_location.readers.dbt.projects import read_projects

    return read_projects(context)
