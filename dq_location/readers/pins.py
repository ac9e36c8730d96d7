"""The versions to which a repository holds a Python package."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from msgspec import Struct
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version

from dq_location.model.span import Span
from dq_location.readers.tree import Tree, Unreadable, folder_of

_LISTS_PACKAGES = re.compile(
    r"(^|/)([^/]*(requirements|constraints)/?[^/]*\.(txt|in)|pyproject\.toml|Pipfile|setup\.(py|cfg)"
    r"|(uv|poetry|pdm)\.lock|environment\.ya?ml|[^/]*Dockerfile[^/]*)$"
)
_CLAUSE = r"(?:[=~!]=|[<>]=?) *\d[\w.*]*"
_AFTER_NAME = (
    rf"(?:\[[^\]\n]*\])? *\(?(?P<clauses>{_CLAUSE}(?: *, *{_CLAUSE})*)"
    # A lock file's entry, or Poetry's and Pipenv's table.
    rf"""|(?:"\nversion|"?) *= *(?:\{{[^}}\n]*version *= *)?["'](?P<quoted>[\d^~=<>][^"'\n]*)"""
)


class Pin(Struct, frozen=True):
    package: str
    allowed: SpecifierSet
    span: Span

    def __str__(self) -> str:
        return f"{self.package}{self.allowed}"

    def allows_any(self, first: str, before: str) -> bool:
        """Two ranges that meet share a version at, or just above, one of their bounds."""
        bounds = [Version(first), *(Version(clause.version.removesuffix(".*")) for clause in self.allowed)]
        tried = (*bounds, *(Version(f"{bound.base_version}.0.0.1") for bound in bounds))
        known = (version for version in tried if Version(first) <= version < Version(before))
        return any(self.allowed.contains(version, prereleases=True) for version in known)


def pins_of(tree: Tree, package: str, near: Sequence[str] = ()) -> list[Pin]:
    """The pins in the files `near`, or else in the deepest folder above one of them, or else all."""
    if own := [pin for file in dict.fromkeys(near) if file in tree for pin in _pins_in(tree, file, package)]:
        return own
    listed = tree.once(_listed, package)
    depths = [max((_depth_above(pin.span.file, path) for path in near), default=-1) for pin in listed]
    return [pin for pin, depth in zip(listed, depths, strict=True) if depth == max(depths)]


def _listed(tree: Tree, package: str) -> list[Pin]:
    return [pin for file in tree.matching(_LISTS_PACKAGES) for pin in _pins_in(tree, file, package)]


def _depth_above(file: str, path: str) -> int:
    """How deep the file's folder is, or -1 if the path is not inside it."""
    folder = folder_of(file)
    if folder == ".":
        return 0
    return folder.count("/") + 1 if posixpath.join(path, "").startswith(f"{folder}/") else -1


def _pins_in(tree: Tree, file: str, package: str) -> Iterator[Pin]:
    with suppress(Unreadable):
        text = tree.text(file)
        name = "[-_.]".join(map(re.escape, package.split("-"))).replace(r"\*", r"[\w-]*")
        for match in re.finditer(rf"(?P<name>{name})(?:{_AFTER_NAME})", text):
            before = text[text.rfind("\n", 0, match.start()) + 1 : match.start()]
            if "#" not in before and not re.search(r"[\w.-]$", before):
                span = Span(file, text.count("\n", 0, match.start()) + 1)
                with suppress(InvalidSpecifier):
                    yield Pin(
                        match["name"], SpecifierSet(match["clauses"] or _from_poetry(match["quoted"])), span
                    )


def _from_poetry(constraint: str) -> str:
    """
    >>> [_from_poetry(constraint) for constraint in ("1.8.2", "^1.8", "^0.18.3", "~1.8", ">=1")]
    ['==1.8.2', '>=1.8,==1.*', '>=0.18.3,==0.18.*', '>=1.8,==1.8.*', '>=1']
    """
    if not (match := re.fullmatch(r"([\^~]?)(\d.*)", constraint)):
        return constraint
    sign, version = match.groups()
    fixed = version.split(".")[: 1 if sign == "^" and not version.startswith("0.") else 2]
    return f">={version},=={'.'.join(fixed)}.*" if sign else f"=={version}"
