"""Tells Soda's files by their content, whatever they are called."""

import re
from collections.abc import Iterator
from contextlib import suppress

from dq_location.readers.tree import Tree, Unreadable

# A repository may hold many megabytes of recorded responses as YAML.
_SNIFFED_BYTES = 200_000
# Each starts with a literal, which the search skips to; `^` would be tried on every line of every file.
_SECTION = re.compile(
    rb"\n[\"']?(?:checks for |for each (?:dataset|table) |filter \S+ ?\[|configurations for "
    rb"|reconciliation \w)"
)
_FAILED_ROWS = re.compile(rb"\n *- failed rows:")
_CONTRACT = re.compile(rb"\ndataset: *\S")
_CHECKS = re.compile(rb"\n[ -]*checks:")


def soda_paths(tree: Tree) -> list[str]:
    return [path for path, content in yaml_contents(tree) if _holds_checks(content)]


def yaml_contents(tree: Tree) -> Iterator[tuple[str, bytes]]:
    for path in tree.files:
        if path.lower().endswith((".yml", ".yaml")):
            # Nothing says that a file which cannot be read is Soda's.
            with suppress(Unreadable):
                yield path, tree.head(path, _SNIFFED_BYTES)


def _holds_checks(content: bytes) -> bool:
    if not any(word in content for word in (b"checks", b"where:", b"configurations for")):
        return False
    lines = b"\n" + content.removeprefix(b"\xef\xbb\xbf")
    contract = _CONTRACT.search(lines) and _CHECKS.search(lines)
    return bool(
        contract or _SECTION.search(lines) or (b"- failed rows:" in lines and _FAILED_ROWS.search(lines))
    )
