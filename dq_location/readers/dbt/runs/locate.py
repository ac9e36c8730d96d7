"""Finds the project that a command runs in."""

import posixpath
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from dq_location.model.job import UNKNOWN
from dq_location.readers.dbt.graph import Graph
from dq_location.readers.tree import join


def projects_at(graphs: Sequence[Graph], directory: str | None, project_dir: str | None) -> list[Graph]:
    """One project where the files say which, otherwise each that it might be."""
    path = join(directory or UNKNOWN, (project_dir or ".").replace("\\", "/"))
    by_folder = {graph.folder: graph for graph in graphs}
    if UNKNOWN not in path and not posixpath.isabs(path):
        # Without --project-dir, dbt looks in the folders above too.
        above = [] if project_dir else map(str, PurePosixPath(path).parents)
        for folder in (path, *above):
            if folder in by_folder:
                return [by_folder[folder]]
    elif fitting := [graph for graph in graphs if fnmatchcase(graph.folder, path.replace(UNKNOWN, "*"))]:
        return fitting
    # A container or a runner holds the repository, or a part of it, under a path of its own.
    shared = [_shared_suffix(graph, path) for graph in graphs]
    longest = max(shared, default=None)
    return [graph for graph, length in zip(graphs, shared, strict=True) if length == longest]


def _shared_suffix(graph: Graph, path: str) -> tuple[int, bool]:
    """How many names the two end with, and whether those are all of the project's."""
    ours, theirs = graph.folder.split("/")[::-1], path.split("/")[::-1]
    shared = len(posixpath.commonprefix([ours, theirs]))
    return shared or int(theirs[0] == graph.name), shared == len(ours)
