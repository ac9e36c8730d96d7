"""Paths by how they end, since a container or a server holds the repository under a path of its own."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable


class Tails:
    """
    >>> Tails(["dq/run.sh", "etl/run.sh"]).closest("/opt/app/dq/run.sh")
    (['dq/run.sh'], 'dq/run.sh')
    """

    def __init__(self, paths: Iterable[str]) -> None:
        self._by_name: dict[str, list[str]] = defaultdict(list)
        for path in paths:
            self._by_name[path.rpartition("/")[2]].append(path)

    def ending_in(self, tail: str) -> list[str]:
        named = self._by_name.get(tail.rpartition("/")[2], ())
        return [path for path in named if path == tail or path.endswith(f"/{tail}")]

    def closest(self, path: str) -> tuple[list[str], str]:
        """The paths that share the longest tail with this one, and that tail."""
        parts = [part for part in posixpath.normpath(path).split("/") if part not in ("", "..")]
        for tail in ("/".join(parts[start:]) for start in range(len(parts))):
            if found := self.ending_in(tail):
                return found, tail
        return [], ""


def with_folders(files: Iterable[str]) -> list[str]:
    paths: dict[str, None] = {}
    for path in files:
        while path and path not in paths:
            paths[path] = None
            path = path.rpartition("/")[0]
    return list(paths)
