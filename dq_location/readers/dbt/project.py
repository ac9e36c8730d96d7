"""A project's folders and the packages that it depends on."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum

from msgspec import Struct
from pathspec import GitIgnoreSpec

from dq_location.model.repository import Problem
from dq_location.model.span import Span
from dq_location.readers.tree import Tree, Unreadable, folder_of, join
from dq_location.readers.yaml_nodes import Map, load

# A pattern with more can take minutes to match.
_MAX_WILDCARDS = 4
PROJECT_FILE = "dbt_project.yml"
IGNORED = "the file is matched by .dbtignore"
# Packages that bring macros only, so they cannot explain a `ref()` to a model that is not there.
_WITHOUT_MODELS = re.compile(
    r"\w+_(utils|macros)|codegen|audit_helper|dbt_(audit_helper|expectations|date|constraints|external_tables|\w*query_tags)"
)
_JINJA_SUFFIX = re.compile(r"(?:(?<=\.sql)|(?<=\.md))\.(j2|jinja2?)$")
_PIN = re.compile(r"(?:(<)|<=|=|v)?(\d{1,9}\.\d{1,9}(?:\.\d{1,9})?)")


class Paths(Enum):
    """The keys of dbt_project.yml that say where files are, newest first, then the default folder."""

    MODELS = ("model-paths", "source-paths", "models")
    SEEDS = ("seed-paths", "data-paths", "seeds")
    SNAPSHOTS = ("snapshot-paths", "snapshots")
    TESTS = ("test-paths", "tests")
    MACROS = ("macro-paths", "macros")
    ANALYSES = ("analysis-paths", "analyses")


class File(Struct, frozen=True):
    path: str
    # The folders between the configured path and the file.
    folders: tuple[str, ...]
    stem: str
    # Matched by .dbtignore.
    ignored: bool


class Package(Struct, frozen=True, eq=False):
    """A folder with a dbt_project.yml."""

    tree: Tree
    folder: str
    settings: Map
    name: str
    # Starts the ids of its nodes: the name, and the folder too if two projects share the name.
    key: str
    # The folder of the project into which `dbt deps` put it; None for the repository's own work.
    installed_in: str | None = None
    ignore: GitIgnoreSpec | None = None
    # Whether `orders.sql.j2` is read as `orders.sql` is.
    jinja_suffixes: bool = False

    @property
    def foreign(self) -> str | None:
        return self.name if self.installed_in else None

    @property
    def project(self) -> str:
        return self.installed_in or self.folder

    @property
    def install_folders(self) -> list[str]:
        chosen = self.settings.get("packages-install-path") or self.settings.get("modules-path")
        return [join(self.folder, str(name)) for name in (chosen, "dbt_packages", "dbt_modules") if name]

    def folders(self, paths: Paths) -> list[str]:
        *keys, default = paths.value
        written = next((self.settings[key] for key in keys if self.settings.get(key) is not None), default)
        names = written if isinstance(written, list) else [written]
        return [join(self.folder, str(name).replace("\\", "/")) for name in names]

    def files(self, paths: Paths, *suffixes: str) -> Iterator[File]:
        return self.files_under(self.folders(paths), *suffixes)

    def files_under(self, bases: list[str], *suffixes: str) -> Iterator[File]:
        seen = set()
        for base in bases:
            for path in self.tree.under(base):
                plain = _JINJA_SUFFIX.sub("", path) if self.jinja_suffixes else path
                if plain.lower().endswith(suffixes) and path not in seen:
                    seen.add(path)
                    *folders, name = plain.removeprefix(base + "/").split("/")
                    if not name.startswith((".", "#", "~")):
                        ignored = bool(self.ignore and self.ignore.match_file(self.relative(path)))
                        yield File(path, tuple(folders), name.rpartition(".")[0], ignored)

    def is_kept_out_of_git(self, paths: Paths, file: str) -> bool:
        """Whether a file of this name would be on its author's disk and in no clone."""
        return any(self.git_ignores(join(folder, file)) for folder in self.folders(paths))

    def git_ignores(self, path: str) -> bool:
        for folder in dict.fromkeys((".", self.folder)):
            with suppress(Unreadable, ValueError, re.error):
                lines = self.tree.text(join(folder, ".gitignore")).split("\n")
                ignored = GitIgnoreSpec.from_lines(it for it in lines if it.count("*") <= _MAX_WILDCARDS)
                below = folder == "." or path.startswith(f"{folder}/")
                if below and ignored.match_file(path.removeprefix(f"{folder}/")):
                    return True
        return False

    def fqn(self, path: str, *names: str) -> tuple[str, ...]:
        """Of a node in a properties file. dbt leaves out the path's first folder, whatever is configured."""
        return (self.name, *self.relative(path).split("/")[1:-1], *names)

    def relative(self, path: str) -> str:
        if self.folder == "." or path.startswith(self.folder + "/"):
            return path.removeprefix(self.folder + "/")
        return posixpath.relpath("/" + path, "/" + self.folder)


@dataclass
class Project:
    root: Package
    # By name, the root first.
    packages: dict[str, Package]
    # Every package that is asked for, present or not, with its pinned version.
    pins: dict[str, str | None] = field(default_factory=dict)
    # Other projects whose public models it may read.
    upstream: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)

    @property
    def unseen(self) -> list[str]:
        """Packages that are not in the repository and may define models and sources."""
        absent = [name for name in self.pins if name not in self.packages]
        return [name for name in absent if not _WITHOUT_MODELS.fullmatch(name)]

    def version_of(self, package: str | None) -> str | None:
        """A version that compares as the one that `dbt deps` would install does."""
        pin = self.pins.get(package or "")
        if pin is None or not pin.startswith("<"):
            return pin
        major, minor, patch, *_ = map(int, [*pin[1:].split("."), "0"])
        return f"{major}.{minor}.{patch - 1}" if patch else f"{major}.{minor - 1}.999" if minor else None


def find_packages(tree: Tree, problems: list[Problem]) -> dict[str, Package]:
    """The repository's own projects, by folder."""
    found: dict[str, Package] = {}
    names: set[str] = set()
    paths = [path for path in tree.files if posixpath.basename(path) == PROJECT_FILE and "{{" not in path]
    for path in sorted(paths, key=lambda path: path.count("/")):
        if any(path.startswith(f"{folder}/") for outer in found.values() for folder in outer.install_folders):
            continue
        try:
            package = _load_package(tree, folder_of(path), names)
        except Unreadable as error:
            problems.append(error.problem)
        else:
            found[package.folder] = package
            names.add(package.name)
    return found


def project_of(root: Package, own: Mapping[str, Package]) -> Project:
    project = Project(root, {root.name: root}, problems=_missing_folders(root))
    pending = [root]
    while pending:
        for package in _declared_packages(project, pending.pop(), own):
            if package.name not in project.packages:
                project.packages[package.name] = package
                pending.append(package)
    for base in root.install_folders:
        for path in root.tree.under(base):
            if path.endswith("/" + PROJECT_FILE) and folder_of(folder_of(path)) == base:
                try:
                    package = _load_package(root.tree, folder_of(path), set(), root)
                except Unreadable as error:
                    project.problems.append(error.problem)
                else:
                    project.packages.setdefault(package.name, package)
    return project


def _missing_folders(package: Package) -> list[Problem]:
    """Without macros, only the files that call them are in doubt."""
    nodes = (Paths.MODELS, Paths.TESTS, Paths.SNAPSHOTS, Paths.SEEDS)
    missing = package.tree.missing_from(folder for paths in nodes for folder in package.folders(paths))
    missing += package.tree.missing_from(package.folders(Paths.MACROS), blocks=False)
    ignore = package.ignore
    return [it for it in missing if not (ignore and ignore.match_file(f"{package.relative(it.span.file)}/"))]


def _load_package(tree: Tree, folder: str, taken: set[str], installer: Package | None = None) -> Package:
    path = join(folder, PROJECT_FILE)
    settings = load(tree, path)
    if not isinstance(settings, Map) or not isinstance(name := settings.get("name"), str):
        raise Unreadable(Span(path), "dbt_project.yml must be a mapping with a `name`")
    key = f"{installer.key}/{name}" if installer else f"{folder}/{name}" if name in taken else name
    ignore_file = join(folder, ".dbtignore")
    try:
        ignore = GitIgnoreSpec.from_lines(tree.text(ignore_file).split("\n")) if ignore_file in tree else None
    except ValueError as error:
        raise Unreadable(Span(ignore_file), f"invalid pattern: {error}") from error
    flags = (installer.settings if installer else settings).map("flags")
    suffixes = flags.get("allow_jinja_file_extensions") is True
    return Package(
        tree, folder, settings, name, key, installer.folder if installer else None, ignore, suffixes
    )


def _declared_packages(project: Project, package: Package, own: Mapping[str, Package]) -> list[Package]:
    """Notes what a package asks for, and returns the local packages among them."""
    local = []
    # The lock comes last, so that its exact versions win.
    for name in ("packages.yml", "dependencies.yml", "package-lock.yml"):
        path = join(package.folder, name)
        try:
            document = load(package.tree, path) if path in package.tree else None
        except Unreadable as error:
            project.problems.append(error.problem)
            continue
        if not isinstance(document, Map):
            continue
        project.upstream += [str(entry.get("name")) for entry in document.seq("projects").maps()]
        for entry in document.seq("packages").maps():
            if found := own.get(join(package.folder, str(entry.get("local")))):
                local.append(found)
            elif package is project.root or _package_name(entry) not in project.pins:
                project.pins[_package_name(entry)] = _pin(entry.get("version", entry.get("revision")))
    return local


def _package_name(entry: Map) -> str:
    address = next((entry[key] for key in ("package", "git", "private", "local", "name") if key in entry), "")
    return posixpath.basename(str(address).rstrip("/")).removesuffix(".git").replace("-", "_").lower()


def _pin(constraints: object) -> str | None:
    """An exact version or an upper bound, since `dbt deps` installs the highest version allowed.

    >>> _pin([">=1.3.0", "<2.0.0"]), _pin("v0.9.2"), _pin(">=1.0"), _pin("main")
    ('<2.0.0', '0.9.2', None, None)
    """
    parts = constraints if isinstance(constraints, list) else str(constraints).split(",")
    matches = (_PIN.fullmatch(str(part).replace(" ", "")) for part in parts)
    return next(((match[1] or "") + match[2] for match in matches if match), None)
