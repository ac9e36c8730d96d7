"""One dbt project as node selection sees it."""

from collections.abc import Callable, Mapping
from enum import StrEnum

from msgspec import Struct

from dq_location.model.data_test import DataTest
from dq_location.readers.yaml_nodes import Map


class Resource(StrEnum):
    """dbt's resource types, spelled as `--resource-type` takes them."""

    MODEL = "model"
    SEED = "seed"
    SNAPSHOT = "snapshot"
    SOURCE = "source"
    TEST = "test"
    UNIT_TEST = "unit_test"
    EXPOSURE = "exposure"
    SEMANTIC_MODEL = "semantic_model"
    METRIC = "metric"


TESTS = (Resource.TEST, Resource.UNIT_TEST)


def is_older(version: str, other: str) -> bool:
    """dbt compares a model's versions as numbers where it can.

    >>> is_older("9", "10"), is_older("1.5", "2"), is_older("beta", "alpha")
    (True, True, False)
    """
    try:
        return float(version) < float(other)
    except ValueError:
        return version < other


class Node(Struct, frozen=True):
    # The id of its `Dataset` or `DataTest`, if it has one.
    id: str
    resource: Resource
    # dbt's name for it: `orders`, `unique_orders_id`; a source's is its table's.
    name: str
    # Starts with the package's name. A source's ends with the source's name and the table's.
    fqn: tuple[str, ...]
    # The file that defines it, relative to its package's folder; a generic test's is its YAML file.
    path: str
    # The YAML file that describes it, relative to its package's folder.
    yaml_path: str | None = None
    # A test's own and its column's, as in dbt's manifest; none of its parents'.
    tags: tuple[str, ...] = ()
    # After inheritance, without `+`. Holds `materialized`, `group`, `access` and `meta` where they are set.
    config: Mapping[str, object] = {}
    parents: tuple[str, ...] = ()
    enabled: bool = True
    # A generic test's macro, without its package. None for a singular test.
    test_name: str | None = None
    # The id of a source's freshness test.
    freshness: str | None = None
    # The ids of a model's constraints, which are checked whenever it is built.
    constraints: tuple[str, ...] = ()
    # A versioned model's version, and the latest one.
    version: str | None = None
    latest_version: str | None = None

    @property
    def package(self) -> str:
        return self.fqn[0]


class Conditions(Struct, frozen=True):
    """What a command gives to the project's templates. A value may hold `model.job.UNKNOWN`."""

    # None when the command names no target, or one that is only known at run time.
    target: str | None = None
    variables: Mapping[str, object] = {}
    environment: Mapping[str, str] = {}


class Variant(Struct, frozen=True):
    """The nodes and tests that differ under some conditions, by id."""

    nodes: Mapping[str, Node] = {}
    tests: Mapping[str, DataTest] = {}


class Graph(Struct, frozen=True):
    # Relative to the audited root.
    folder: str
    name: str
    # Disabled nodes too, since a job's variables may enable them. Declarations that dbt drops are absent.
    nodes: Mapping[str, Node]
    # Every test of the project, under the production target and the declared defaults.
    tests: Mapping[str, DataTest]
    # `flags:` of dbt_project.yml.
    flags: Map
    # The path of selectors.yml, if there is one.
    selectors: str | None
    # Remembers its answers, and is quick where no setting depends on the conditions.
    under: Callable[[Conditions], Variant]
    # Renders the Jinja in a YAML value, such as a selector's `default`, as dbt_project.yml would.
    render: Callable[[object, Conditions], object]
    # The packages that it asks for and that are not in the repository.
    uninstalled: tuple[str, ...] = ()
    # A file was unreadable, so nodes may be missing.
    incomplete: bool = False
    # What its `.env` sets. A value that may be a secret is `model.job.UNKNOWN`.
    environment: Mapping[str, str] = {}
