"""Programs that the repository's own Python packages install."""

import posixpath
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress

from dq_location.readers.tree import Tree, Unreadable, folder_of, join


def own_programs(tree: Tree) -> dict[str, list[str]]:
    """Each program's name, with the Python files of the package that it starts in."""
    programs: dict[str, list[str]] = {}
    for path in tree.files:
        if posixpath.basename(path) == "pyproject.toml":
            for name, entry in _scripts(tree, path):
                package = entry.partition(":")[0].partition(".")[0]
                homes = [join(folder_of(path), f"{layout}/{package}") for layout in (".", "src")]
                files = (file for home in homes for file in (f"{home}.py", *tree.under(home)))
                programs.setdefault(name, []).extend(f for f in files if f.endswith(".py") and f in tree)
    return programs


def of_subcommand(files: Sequence[str], arguments: Sequence[str]) -> Sequence[str]:
    """The files that are named after the first argument, if any is.

    >>> of_subcommand(["ops/check.py", "ops/lint_sql.py", "ops/lint_sql/rules.py"], ["lint-sql", "."])
    ['ops/lint_sql.py', 'ops/lint_sql/rules.py']
    """
    name = "".join(arguments[:1]).replace("-", "_")
    return [file for file in files if name in file.removesuffix(".py").split("/")] or files


def _scripts(tree: Tree, path: str) -> Iterator[tuple[str, str]]:
    """No data tool reads the file, so one that is damaged is no fault of theirs."""
    with suppress(Unreadable, ValueError, RecursionError, AttributeError):
        text = tree.text(path)
        settings = tomllib.loads(text) if "scripts" in text else {}
        for table in (settings.get("project", {}), settings.get("tool", {}).get("poetry", {})):
            yield from ((name, str(entry)) for name, entry in table.get("scripts", {}).items())
