"""Tables, where they come from and who reads them."""

from dataclasses import dataclass, field
from enum import StrEnum

from msgspec import Struct

from dq_location.model.loading import Incremental, Snapshot
from dq_location.model.query import Query, Variable
from dq_location.model.span import Setting, Span
from dq_location.model.table import Table
from dq_location.model.written import Written

# The note on a `load_column` that names the clock in place of a column.
CURRENT_TIME = "it is the current time"


class Framework(StrEnum):
    DBT = "dbt"
    GX = "gx"
    SODA = "soda"
    SQLMESH = "sqlmesh"
    EXPECTATIONS = "expectations"


class DatasetKind(StrEnum):
    MODEL = "model"
    SEED = "seed"
    SNAPSHOT = "snapshot"
    SOURCE = "source"
    # Named by a check, with no known lineage.
    TABLE = "table"


class Materialization(StrEnum):
    TABLE = "table"
    VIEW = "view"
    INCREMENTAL = "incremental"
    EPHEMERAL = "ephemeral"


class Layer(StrEnum):
    SOURCE = "source"
    STAGING = "staging"
    INTERMEDIATE = "intermediate"
    MART = "mart"
    OTHER = "other"
    # Sandboxes, archives and deprecated models: nothing here counts as consumed.
    SCRATCH = "scratch"


class Column(Struct, frozen=True):
    # Lower case and unquoted.
    name: str
    span: Span | None = None
    # As declared, in the warehouse's own words.
    type: str | None = None
    description: str = ""
    # The user's settings say that NULL is fine here.
    optional: bool = False


@dataclass(frozen=True, slots=True)
class Dataset:
    # Unique in the repository, and stable when lines move or files are renamed.
    id: str
    # As the user writes it: `orders`, `shop.orders`.
    name: str
    kind: DatasetKind
    framework: Framework
    # Its SQL or seed file, or its entry where it has no file of its own.
    span: Span
    # The project's folder, "." for the root.
    project: str = "."
    # The installed package that defines it; None for the project's own.
    package: str | None = None
    # The entry in which its tests are, or would be, declared.
    properties: Span | None = None
    # Its unqualified, lower-case name in the warehouse, by which other frameworks know it.
    table: str = ""
    layer: Layer = Layer.OTHER
    description: str = ""
    # For a source's table, what is said of the whole source.
    source_description: str = ""
    owner: str | None = None
    tags: tuple[str, ...] = ()
    columns: tuple[Column, ...] = ()
    parents: tuple[str, ...] = ()
    enabled: bool = True
    public: bool = False
    contracted: bool = False
    materialization: Setting[Materialization] = Setting(Materialization.TABLE)
    # None where every run rebuilds it, and for a snapshot whose strategy is the project's own.
    loading: Incremental | Snapshot | None = None
    # The key that the framework or the user's settings declare, enforced or not.
    grain: Setting[tuple[str, ...]] = Setting(())
    # The column that says when a row arrived.
    load_column: Setting[str | None] = Setting(None)
    # Declared never to change, for instance by `freshness: null`.
    static: Setting[bool] = Setting(False)
    # The user's settings say that an empty load is fine.
    optional: bool = False
    # The user's settings say how old its newest row may be.
    max_age_hours: int | None = None
    # The SQL of a full build. None for sources, seeds and Python models.
    query: Query | None = None
    # The SQL of a later run, where it differs; it may read the dataset itself. Its origin is the branch.
    increment: Setting[Query | None] = Setting(None)
    # Its template asks about built tables or the project's graph, or holds a variable for which a value could
    # stand in. `Repository.render` then gives better SQL than `query` and `increment` hold.
    asks_warehouse: bool = False
    # The first rows of a seed, or of the seed that stands in for a source.
    rows: Table | None = None
    # What `query` was rendered from.
    written: Written | None = None
    # The variables that its template read, with the values that `query` and `increment` were rendered from.
    variables: tuple[Variable, ...] = field(default=(), compare=False)

    @property
    def incremental(self) -> Incremental | None:
        return self.loading if isinstance(self.loading, Incremental) else None

    @property
    def unique_key(self) -> Setting[tuple[str, ...]]:
        """The columns that an incremental run merges on."""
        loading = self.incremental
        return Setting(loading.key, loading.key_origin) if loading else Setting(())

    def place_of(self, line: int) -> Span:
        """Where a line of `query.text` is written."""
        if not self.query or not self.written:
            return self.span
        return Span(self.span.file, self.written.line_of(self.query.text, line))


class ConsumerKind(StrEnum):
    EXPOSURE = "exposure"
    SEMANTIC_MODEL = "semantic model"
    EXPORT = "export"
    # Named in the user's settings, or found in another repository.
    ELSEWHERE = "elsewhere"


class Consumer(Struct, frozen=True):
    kind: ConsumerKind
    name: str
    datasets: tuple[str, ...]
    span: Span | None = None
