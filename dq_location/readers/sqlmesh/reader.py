"""Finds SQLMesh projects. The rest of the package is loaded only where there is one."""

import re
from contextlib import suppress

from dq_location.model.repository import Repository
from dq_location.readers.context import Context
from dq_location.readers.tree import MAX_FILE_BYTES, Tree, Unreadable, folder_of

_CONFIG = re.compile(r"(?:.*/)?config\.(?:py|ya?ml)")


def read_sqlmesh(context: Context) -> Repository:
    tree = context.tree
    configs = {folder_of(p): p for p in tree.files if _CONFIG.fullmatch(p) and _configures_sqlmesh(tree, p)}
    if not configs:
        return Repository()
    from dq_location.readers.sqlmesh.projects import read_projects

    return read_projects(context, list(configs.values()))


def _configures_sqlmesh(tree: Tree, path: str) -> bool:
    """SQLMesh insists on a default dialect. One that only loads a dbt project is left to the dbt reader."""
    with suppress(Unreadable):
        content = tree.head(path, MAX_FILE_BYTES)
        return b"model_defaults" in content and b"dialect" in content and b"sqlmesh.dbt" not in content
    return False
