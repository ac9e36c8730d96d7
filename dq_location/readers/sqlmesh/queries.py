"""The SQL of a model or an audit, with macros expanded and tables resolved."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from dq_location.model.dataset import Dataset, DatasetKind, Framework, Layer
from dq_location.model.query import GAP, Query
from dq_location.model.span import Span
from dq_location.model.values import replace
from dq_location.readers.context import name_parts
from dq_location.readers.named_tables import numbered, numbered_in_place
from dq_location.readers.sqlmesh.definitions import Definition
from dq_location.readers.sqlmesh.macros import Macros, time_variables
from dq_location.readers.sqlmesh.project import Project
from dq_location.readers.sqlmesh.syntax import piece
from dq_location.sql.clock import NOW
from dq_location.sql.parse import Untranslatable

EPOCH = datetime(1970, 1, 1)
# The interval of a first build and of a daily run, on the experiments' clock.
ALL_TIME = time_variables(EPOCH, NOW)
LAST_RUN = time_variables(NOW - timedelta(days=1), NOW)


@dataclass
class Tables:
    """The datasets of every project, since one project's models may read another's."""

    datasets: dict[str, Dataset] = field(default_factory=dict)
    # By schema and table, then by project.
    _defined: dict[str, dict[str, str]] = field(default_factory=dict)

    def declare(self, project: Project, name: str) -> str:
        dataset_id = _id(project, name)
        return self._defined.setdefault(_key(name), {}).setdefault(project.folder, dataset_id)

    def point(self, project: Project, name: str, dataset_id: str) -> None:
        """Makes a name that the project has declared mean another project's dataset."""
        self._defined[_key(name)][project.folder] = dataset_id

    def find(self, project: Project, name: str) -> str | None:
        by_project = self._defined.get(_key(name), {})
        elsewhere = next(iter(by_project.values())) if len(set(by_project.values())) == 1 else None
        return by_project.get(project.folder, elsewhere)

    def resolve(self, project: Project, name: str, span: Span) -> str:
        """A table that no project defines is an external one."""
        if found := self.find(project, name):
            return found
        source = Dataset(
            _id(project, name),
            name,
            DatasetKind.SOURCE,
            Framework.SQLMESH,
            span,
            project.folder,
            table=name_parts(name)[-1],
            layer=Layer.SOURCE,
        )
        return self.datasets.setdefault(source.id, source).id


def _key(name: str) -> str:
    return ".".join(name_parts(name)[-2:])


def _id(project: Project, name: str) -> str:
    return f"sqlmesh.{project.folder}.{'.'.join(name_parts(name))}"


def query_of(
    definition: Definition,
    project: Project,
    tables: Tables,
    variables: Mapping[str, str],
    guarded: tuple[str, ...] = (),
) -> Query:
    """Raises `Untranslatable` or `Unreadable`."""
    source, dialect = definition.query, project.dialect(definition)
    if source is None:
        raise Untranslatable("it has no query")
    macros = Macros(dialect, {**project.variables, **definition.variables, **variables})
    for statement in definition.macros:
        macros = macros.define(statement)
    if definition.templated:
        from dq_location.readers.sqlmesh.jinja import render

        text, gaps = render(source.text, source.span, macros.variables, project.jinja_macros)
        macros.gaps.extend(gaps)
        source = piece(text, source.span, dialect)

    def resolve(name: str) -> str:
        if GAP in name:
            raise Untranslatable("the name of a table is not known")
        return tables.resolve(project, name, definition.span)

    try:
        text = macros.expand(source)
        query = (
            numbered(text, dialect, resolve, guarded)
            if definition.is_audit
            else numbered_in_place(text, dialect, resolve)
        )
    except Untranslatable as error:
        if macros.gaps:
            raise Untranslatable(f"{macros.gaps[0]} could not be expanded, and {error}") from error
        raise
    return replace(query, gaps=tuple(dict.fromkeys(macros.gaps)))
