"""A `MODEL` block as a dataset."""

import re
from functools import cached_property

from msgspec import Struct
from sqlglot import exp

from dq_location.model.dataset import Column, Dataset, DatasetKind, Framework, Layer, Materialization
from dq_location.model.query import Query
from dq_location.model.repository import Problem
from dq_location.model.span import Setting
from dq_location.model.table import Table
from dq_location.model.values import replace
from dq_location.model.written import Written
from dq_location.readers.context import name_parts
from dq_location.readers.layers import layer_of
from dq_location.readers.seeds import read_seed
from dq_location.readers.sqlmesh.definitions import Definition
from dq_location.readers.sqlmesh.kinds import loading_of, plain_names
from dq_location.readers.sqlmesh.project import Project
from dq_location.readers.sqlmesh.queries import ALL_TIME, LAST_RUN, Tables, query_of
from dq_location.readers.sqlmesh.syntax import Piece, piece
from dq_location.readers.tree import Unreadable, folder_of, join
from dq_location.sql.parse import Untranslatable, duckdb_type, parse

_COLUMN = re.compile(r'("[^"]*"|`[^`]*`|[^\s:]+)\s*(?::=)?\s*(.*)', re.DOTALL)
_KINDS = {
    "seed": DatasetKind.SEED,
    "external": DatasetKind.SOURCE,
    **dict.fromkeys(("scd_type_2", "scd_type_2_by_time", "scd_type_2_by_column"), DatasetKind.SNAPSHOT),
}
_MATERIALIZATIONS = {"view": Materialization.VIEW, "embedded": Materialization.EPHEMERAL}


class Model(Struct, frozen=True, dict=True):
    id: str
    definition: Definition
    project: Project

    def get(self, key: str) -> Piece | None:
        return self.definition.properties.get(key) or self.project.defaults.get(key)

    @property
    def in_python(self) -> bool:
        return self.definition.span.file.endswith(".py")

    @cached_property
    def kind(self) -> Piece:
        return self.get("kind") or piece("full" if self.in_python else "view", self.definition.span)

    @property
    def incremental(self) -> bool:
        return self.kind.word.startswith("incremental")

    @property
    def enabled(self) -> Setting[bool]:
        flag = self.get("enabled")
        # A value that could not be worked out leaves the model in.
        return Setting(False, flag.span) if flag and flag.value.lower() == "false" else Setting(True)

    @cached_property
    def time_column(self) -> Setting[str | None]:
        """Audits of a model that has one see only the interval that was processed."""
        written = self.kind.properties().get("time_column") if self.incremental else None
        names = written.names() if written else ()
        return Setting(names[0], written.span) if written and names else Setting(None)


def dataset_of(model: Model, tables: Tables, *, static: bool) -> Dataset:
    definition, problems = model.definition, model.project.problems
    dataset = _described(model)
    try:
        if dataset.kind is DatasetKind.SEED:
            return _with_seed(dataset, model, static=static)
        if dataset.kind is not DatasetKind.SOURCE and dataset.enabled:
            return _with_sql(dataset, model, tables)
    except Unreadable as error:
        problems.append(replace(error.problem, datasets=(model.id,)))
    except Untranslatable as error:
        span = definition.query.span if definition.query else definition.span
        problems.append(Problem(span, f"{dataset.name}: {error}", blocks=False, datasets=(model.id,)))
        words = re.findall(r"\w+\.[\w.]+", definition.query.text if definition.query else "")
        parents = (tables.find(model.project, word) for word in words)
        return replace(dataset, parents=tuple(dict.fromkeys(p for p in parents if p and p != model.id)))
    return dataset


def _described(model: Model) -> Dataset:
    definition, kind = model.definition, _KINDS.get(model.kind.word, DatasetKind.MODEL)
    *schemas, table = name_parts(definition.name)
    folders = definition.span.file.removeprefix(f"{model.project.folder}/").split("/")[1:-1]
    description, owner, tags = (model.get(key) for key in ("description", "owner", "tags"))
    materialization = _MATERIALIZATIONS.get(model.kind.word, Materialization.TABLE)
    loaded = kind in (DatasetKind.SOURCE, DatasetKind.SEED)
    return Dataset(
        model.id,
        definition.name,
        kind,
        Framework.SQLMESH,
        definition.span,
        model.project.folder,
        properties=definition.span,
        table=table,
        layer=Layer.SOURCE if loaded else layer_of(table, [*schemas[-1:], *folders]),
        description=description.value if description else definition.comment,
        owner=owner.value if owner else None,
        tags=tags.names() if tags else (),
        columns=_columns(model),
        enabled=model.enabled.value,
        materialization=Setting(
            Materialization.INCREMENTAL if model.incremental else materialization, model.kind.span
        ),
        loading=loading_of(model.kind, model.get, model.project.dialect(definition)),
        grain=_key(model.get("grain") or _first_grain(model.get("grains"))),
    )


def _first_grain(grains: Piece | None) -> Piece | None:
    """SQLMesh takes `grains (a, b)` for two keys and authors often mean one. The pair is a key either way."""
    members = grains.items() if grains else []
    return members[0] if any(member.bracketed for member in members) else grains


def _key(written: Piece | None) -> Setting[tuple[str, ...]]:
    return Setting(names, written.span) if written and (names := plain_names(written)) else Setting(())


def _columns(model: Model) -> tuple[Column, ...]:
    declared, notes = model.get("columns"), model.get("column_descriptions")
    described = {item.word: item.rest.value for item in notes.items()} if notes else {}
    columns = []
    for item in declared.items() if declared else ():
        if (found := _COLUMN.match(item.text)) and "@" not in found[1]:
            name = found[1].strip('"`').lower()
            columns.append(Column(name, item.span, found[2] or None, described.get(name, "")))
    return tuple(columns)


def _with_sql(dataset: Dataset, model: Model, tables: Tables) -> Dataset:
    definition, project = model.definition, model.project
    listed = model.get("depends_on")
    names = [name for name in (listed.names() if listed else ()) if "@" not in name]
    parents = [tables.resolve(project, name, definition.span) for name in names]
    if model.in_python:
        return replace(dataset, parents=tuple(dict.fromkeys(parents)))
    this = {"this_model": definition.name}
    query = query_of(definition, project, tables, ALL_TIME | this)
    later = query_of(definition, project, tables, LAST_RUN | this) if model.incremental else query
    return replace(
        dataset,
        query=query,
        grain=dataset.grain if _selects(query, dataset.grain.value) else Setting(()),
        written=Written(source.text, source.span.line) if (source := definition.query) else None,
        increment=Setting(later, model.kind.span) if later != query else Setting(None),
        parents=tuple(p for p in dict.fromkeys([*query.datasets, *parents]) if p != model.id),
    )


def _selects(query: Query, columns: tuple[str, ...]) -> bool:
    """SQLMesh does not hold a `grain` against the query, so it can name columns that are long gone."""
    tree = parse(query.text, query.dialect) if columns and not query.gaps else None
    if not isinstance(tree, exp.Query) or any(
        each.find(exp.Star, exp.Columns) for each in tree.selects if not isinstance(each, exp.Alias)
    ):
        return True
    return set(columns) <= {name.lower() for name in tree.named_selects}


def _with_seed(dataset: Dataset, model: Model, *, static: bool) -> Dataset:
    project, settings = model.project, model.kind.properties()
    written = settings["path"].value.replace("\\", "/") if "path" in settings else ""
    start = project.folder if written.startswith("$root/") else folder_of(model.definition.span.file)
    path = join(start, written.removeprefix("$root/"))
    rows: Table | None = None
    # Seeds are often downloaded or ignored by git; without one, rows are made up instead.
    if not static and path in project.tree:
        options = settings.get("csv_settings")
        delimiter = {item.word: item.rest.value for item in options.items()} if options else {}
        types = {c.name: duckdb_type(c.type, project.dialect()) for c in dataset.columns if c.type}
        known = {name: declared for name, declared in types.items() if declared}
        rows = read_seed(project.tree, path, known, delimiter.get("delimiter", ",").replace("\\t", "\t"))
    return replace(dataset, rows=rows)
