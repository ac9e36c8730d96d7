"""The repository's Python files: their syntax trees, and which file an import means."""

import ast
import posixpath
import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from dq_location.model.finding import DefectClass
from dq_location.model.repository import Problem
from dq_location.model.span import Span
from dq_location.model.values import replace
from dq_location.readers.jobs.clues import Clues
from dq_location.readers.jobs.scope import ROOT
from dq_location.readers.jobs.tails import Tails, with_folders
from dq_location.readers.python_syntax import parse_python
from dq_location.readers.tree import Tree, Unreadable, folder_of, join

_CHORES = "git|pip|psql|pg_dump|pg_restore|ogr2ogr|gsutil|tar|g?zip|unzip|cp|mv|rm|mkdir|ls"
# A file with none of these, and that imports none that has one, runs no data test.
TOOLS = Clues(
    *("dbtRunner", r"\.cli\(", "great_expectations", "prefect_(dbt|shell|soda)", r"Pipes\w+Client"),
    *("from (soda|sqlmesh|subprocess)", r"import [\w, ]*(soda|sqlmesh|\b(system|popen)\b)"),
    rf"""subprocess\.(run|call|check_\w+|Popen|get\w+)\b(?!\(\s*\[\s*["']({_CHORES})["'])""",
    *("subprocess as ", "create_subprocess", r"os\.(system|popen)"),
    *(r"""dbt((?<=["']dbt)|(?<=&& dbt))["', ]+(test|build|source)""", "soda (scan|contract)"),
    *(r"sqlmesh\W+(plan|run|audit)", r"dbt\.com(?<!docs\.getdbt\.com)", "/v2/accounts/"),
)
_IMPORT = re.compile(r"\n[ \t]*+(?:from[ \t]+([\w.]+)[ \t]+import|import)[ \t]+(\([^)]*\)|.*)")
_NOT_DEPLOYED = re.compile(
    r"(^|/)(tests?|\w+_tests|archived?|deprecated|docs)/|(^|/)(test_[^/]*|conftest\.py)$"
)
# A repository folder with one of these names holds work for that library, not the library.
_LIBRARIES = frozenset(
    ("airflow", "cosmos", "dagster", "dbt", "great_expectations", "prefect", "soda", "sqlmesh")
) | {"os", "sys", "json", "subprocess", "logging"}


class Sources:
    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.files = [path for path in tree.files if path.endswith(".py")]
        self.problems: list[Problem] = []
        self._texts: dict[str, str] = {}
        self._syntax: dict[str, ast.Module | None] = {}
        self._imports: dict[str, list[str]] = {}
        self._mentions: dict[tuple[str, Clues], bool] = {}

    def text(self, path: str) -> str:
        if path not in self._texts:
            try:
                self._texts[path] = self.tree.text(path)
            except Unreadable:
                # `syntax` reports it, should the file ever matter.
                self._texts[path] = ""
        return self._texts[path]

    def syntax(self, path: str) -> ast.Module | None:
        if path not in self._syntax:
            try:
                self._syntax[path] = self.parse(self.tree.text(path), Span(path))
            except Unreadable as error:
                self.problems.append(replace(error.problem, blocks=False, classes=(DefectClass.NEVER_RUNS,)))
                self._syntax[path] = None
        return self._syntax[path]

    def parse(self, code: str, start: Span) -> ast.Module | None:
        try:
            module = parse_python(code)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            line = start.line + (getattr(error, "lineno", None) or 1) - 1
            message = f"this Python cannot be parsed: {getattr(error, 'msg', 'it is too deeply nested')}"
            # It may be valid for a newer Python than the one that reads it.
            self.problems.append(Problem(Span(start.file, line), message, False, (DefectClass.NEVER_RUNS,)))
            return None
        return ast.increment_lineno(module, start.line - 1) if start.line > 1 else module

    def deployed(self, *words: str) -> list[str]:
        """The files that hold all the words, apart from tests and archives."""
        return [file for file, text in self._deployed.items() if all(word in text for word in words)]

    def module(self, name: str, importer: str) -> str | None:
        """The module or package that an import names. Nobody knows `sys.path`, so the nearest one wins."""
        relative = name.lstrip(".")
        if dots := len(name) - len(relative):
            path = join(folder_of(importer), "../" * (dots - 1) + relative.replace(".", "/"))
            return path if self.exists(path) else None
        tail = name.replace(".", "/")
        if name.partition(".")[0] in _LIBRARIES and (name == tail or self.file(tail) is None):
            return None
        matches = self._modules.ending_in(tail)
        beside = [path for path in matches if self._importable(path[: -len(tail) - 1], importer)]
        # A stray `src/__init__.py` hides nothing from a dotted name.
        matches = matches if not beside and name != tail else beside
        return max(matches, key=lambda path: (_shared(path, importer), -len(path)), default=None)

    def exists(self, module: str) -> bool:
        return module == "." or module in self._modules.ending_in(module)

    def file(self, module: str) -> str | None:
        return next(
            (path for path in (f"{module}.py", join(module, "__init__.py")) if path in self.tree), None
        )

    def locate(self, paths: Iterable[str]) -> str | None:
        """The first file or folder that one of the paths means, even by the name that it has on a server."""
        for path in map(posixpath.normpath, paths):
            exact = path.removeprefix(ROOT).lstrip("/") or "."
            if f"{path}/".startswith(f"{ROOT}/") and (exact in self.tree or self.tree.under(exact)):
                return exact
            found, tail = self._paths.closest(path)
            # A last name alone counts only where it cannot mean anything else.
            if len(found) == 1 or "/" in tail:
                return min(found, key=len)
        return None

    def mentions(self, path: str, clues: Clues) -> bool:
        if (path, clues) not in self._mentions:
            self._mentions[path, clues] = clues.found_in(self.text(path))
        return self._mentions[path, clues]

    def reaches(self, path: str, clues: Clues) -> bool:
        """Whether the file, or any that it imports however indirectly, holds one of the clues."""
        seen, pending = {path}, [path]
        while pending:
            file = pending.pop()
            if self.mentions(file, clues):
                return True
            if file not in self._imports:
                self._imports[file] = list(self._imported(file))
            pending += [other for other in self._imports[file] if other not in seen]
            seen.update(self._imports[file])
        return False

    def _imported(self, path: str) -> Iterator[str]:
        for package, listed in _IMPORT.findall("\n" + self.text(path)):
            names = re.findall(r"(?:^|[,(])\s*([\w.]+)", listed)
            prefix = package if package.endswith(".") or not package else f"{package}."
            for name in filter(None, [package, *(prefix + name for name in names)]):
                if (module := self.module(name, path)) and (file := self.file(module)):
                    yield file

    def _importable(self, folder: str, importer: str) -> bool:
        """What lies inside a package is imported through the package, except by the files below it."""
        return not folder or f"{folder}/__init__.py" not in self.tree or importer.startswith(f"{folder}/")

    @cached_property
    def _deployed(self) -> dict[str, str]:
        return {file: self.text(file).lower() for file in self.files if not _NOT_DEPLOYED.search(file)}

    @cached_property
    def _modules(self) -> Tails:
        return Tails(with_folders(file.removesuffix(".py") for file in self.files))

    @cached_property
    def _paths(self) -> Tails:
        return Tails(with_folders(self.tree.files))


def _shared(one: str, other: str) -> int:
    pairs = zip(one.split("/")[:-1], other.split("/"), strict=False)
    return next((index for index, (a, b) in enumerate(pairs) if a != b), one.count("/"))


_latest: list[Sources] = []


def sources_of(tree: Tree) -> Sources:
    """Every job of a repository reads the same files, so they share one parse of each."""
    if not _latest or _latest[0].tree is not tree:
        _latest[:] = [Sources(tree)]
    return _latest[0]
