"""Which warehouse a project runs on, told from its profile, its requirements or its SQL."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice

from msgspec import Struct
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from dq_location.readers.dbt.config import listed
from dq_location.readers.dbt.project import Package, Paths
from dq_location.readers.tree import Tree, Unreadable
from dq_location.readers.yaml_nodes import Map, load

_AS_IN_SQLGLOT = (
    "athena bigquery clickhouse databricks doris dremio duckdb exasol fabric materialize mysql oracle "
    "postgres redshift risingwave snowflake spark sqlite starrocks teradata trino"
)
_DIALECTS = {
    **{name: name for name in _AS_IN_SQLGLOT.split()},
    "sqlserver": "tsql",
    "synapse": "tsql",
    "glue": "spark",
}
_PARENTS = {"redshift": "postgres", "databricks": "spark", "sqlserver": "fabric", "synapse": "fabric"}
_REQUIREMENT = re.compile(rf"\bdbt[-_]({'|'.join(_DIALECTS)})(?![\w-])")
_CORE_VERSION = re.compile(r"""\bdbt[-_]core"?(?:\s*[=~>]=|\s*=\s*"[\^~>=]*|\nversion = ")\s*(\d[\d.]+)""")
_CORE_BOUNDS = re.compile(
    r"""\bdbt[-_]core(?:((?: *,? *[=~<>!]=? *\d[\d.*]*)+)|"?(?: *= *|\nversion = )"[=~]*(\d[\d.]*)")"""
)
_LISTS_REQUIREMENTS = re.compile(
    r"(^|/)(requirements/?[^/]*\.(txt|in)|pyproject\.toml|Pipfile|setup\.(py|cfg)|Dockerfile[^/]*"
    r"|environment\.ya?ml|\.gitlab-ci\.yml|\.github/workflows/[^/]+)$"
)
_TELLTALES = {
    "bigquery": re.compile(r"\b(safe_cast|safe_divide|timestamp_(sub|diff|trunc)|countif)\(|\bint64\b"),
    "snowflake": re.compile(r"\b(iff|flatten|try_to_\w+|object_construct|div0)\s*\(|\btimestamp_ntz\b"),
    "redshift": re.compile(r"\b(getdate|json_extract_path_text)\(|\b(distkey|sortkey)\b"),
    "databricks": re.compile(r"\blateral view\b|\b(collect_(set|list)|explode)\(|\bfile_format\b"),
    "trino": re.compile(r"\b(from_iso8601_\w+|approx_distinct|arbitrary|date_parse)\("),
    "duckdb": re.compile(r"\b(read_(csv|parquet|json)\w*|strptime)\("),
}
_SAMPLED_FILES = 100


class Warehouse(Struct, frozen=True):
    # None when nothing in the repository says.
    adapter: str | None
    # The project's profile: each target's settings, by name.
    targets: Mapping[str, Map] = {}

    @property
    def dialect(self) -> str:
        return _DIALECTS.get(self.adapter or "duckdb", "postgres")

    @property
    def type(self) -> str:
        """What templates are told. They need some answer, and it must match `dialect`."""
        return self.adapter or "duckdb"

    @property
    def prefixes(self) -> tuple[str, ...]:
        """The order in which `adapter.dispatch` tries implementations."""
        return tuple(name for name in (self.type, _PARENTS.get(self.type), "default") if name)

    def stored(self, name: str) -> str:
        """A lower-case name that was written without quotes, as the warehouse gives it back."""
        return name.upper() if self.dialect in ("snowflake", "oracle", "exasol") else name

    def quote(self, name: object) -> str:
        mark = "`" if self.dialect in ("bigquery", "databricks", "spark", "mysql", "starrocks") else '"'
        return f"{mark}{name}{mark}"


def warehouse_of(package: Package, target: str) -> Warehouse:
    choices = []
    for path, profile in _profiles(package):
        targets = {
            str(name): output for name, output in profile.map("outputs").items() if isinstance(output, Map)
        }
        for name, output in targets.items():
            adapter = str(output.get("type")).lower()
            if adapter.isidentifier() and "type" in output:
                preference = (name != target, not name.startswith("prod"), name != profile.get("target"))
                # A package that is tested on several warehouses is best tried on the one at hand.
                rank = (*preference, _distance(package, path), adapter != "duckdb")
                choices.append((rank, Warehouse(adapter, targets)))
    if choices:
        return min(choices, key=lambda choice: choice[0])[1]
    required = [Counter(_REQUIREMENT.findall(text)) for text in _requirements(package)]
    named = next(filter(None, required), Counter[str]())
    if len(named) == 1:
        return Warehouse(next(iter(named)))
    models = islice(package.files(Paths.MODELS, ".sql"), _SAMPLED_FILES)
    sql = "\n".join(_texts(package.tree, (file.path for file in models))).lower()
    signs = Counter({name: len(pattern.findall(sql)) for name, pattern in _TELLTALES.items()})
    likely = [name for name, _ in (+signs).most_common() if name in named or not named]
    return Warehouse(next(iter(likely or named), None))


def dbt_version(package: Package) -> str | None:
    pinned = (match[1] for text in _requirements(package) if (match := _CORE_VERSION.search(text)))
    least = re.search(r"(?<![<\d.])(?<!<=)\d+\.[\d.]+", str(package.settings.get("require-dbt-version")))
    return next(pinned, least and least[0])


def is_pinned_below(package: Package, release: str) -> bool:
    """Whether the project's own bounds, or the nearest pin of dbt-core, keep out a release and later ones."""
    pins = (
        match[1] or f"=={match[2]}" for text in _requirements(package) if (match := _CORE_BOUNDS.search(text))
    )
    own = ",".join(map(str, listed(package.settings.get("require-dbt-version"))))
    return not all(_reaches(bounds, Version(release)) for bounds in (own, next(pins, "")))


def _reaches(bounds: str, release: Version) -> bool:
    """
    >>> [_reaches(bounds, Version("1.12")) for bounds in ("==1.12.8", "~=1.7", ">=1.7", "")]
    [True, True, True, True]
    >>> [_reaches(bounds, Version("1.12")) for bounds in ("==1.11.*", "~=1.7.2", ">=1.7,<1.12")]
    [False, False, False]
    """
    try:
        allowed = SpecifierSet(bounds)
        tried = [release, *(Version(bound.version.removesuffix(".*")) for bound in allowed)]
    except ValueError:
        return True
    return any(version >= release and version in allowed for version in tried)


def _profiles(package: Package) -> Iterator[tuple[str, Map]]:
    """Profiles are often supplied at run time, so one that cannot be read is no fault of the project."""
    for path in package.tree.files:
        if "profiles" in path and re.search(r"(^|/)[\w.-]*profiles[\w.-]*\.ya?ml[\w.]*$", path):
            with suppress(Unreadable):
                if isinstance(document := load(package.tree, path), Map):
                    yield path, document.map(str(package.settings.get("profile")))


def _requirements(package: Package) -> Iterator[str]:
    paths = filter(_LISTS_REQUIREMENTS.search, package.tree.files)
    return _texts(package.tree, sorted(paths, key=lambda path: _distance(package, path)))


def _texts(tree: Tree, paths: Iterable[str]) -> Iterator[str]:
    for path in paths:
        with suppress(Unreadable):
            yield tree.text(path)


def _distance(package: Package, path: str) -> tuple[int, int]:
    steps = posixpath.dirname(package.relative(path)).split("/")
    return steps.count(".."), len([step for step in steps if step])
