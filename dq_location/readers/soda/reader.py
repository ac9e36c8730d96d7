"""Finds Soda's files. The rest of the package is loaded only where there is one."""

from dq_location.model.repository import Repository
from dq_location.readers.context import Context
from dq_location.readers.soda.discovery import soda_paths


def read_soda(context: Context) -> Repository:
    paths = soda_paths(context.tree)
    if not paths:
        return Repository()
    from dq_location.readers.soda.files import read_files

    return read_files(context, paths)
