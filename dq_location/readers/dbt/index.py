"""The models, seeds, snapshots and sources of a project, and what a `ref()` or a `source()` names."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from msgspec import Struct

from dq_location.model.repository import Problem
from dq_location.model.span import Span
from dq_location.model.values import replace
from dq_location.readers.dbt.config import listed
from dq_location.readers.dbt.entries import Entry, name_meant
from dq_location.readers.dbt.graph import Resource, is_older
from dq_location.readers.dbt.project import File, Package, Paths, Project
from dq_location.readers.dbt.templates.macros import blocks
from dq_location.readers.dbt.templates.relations import Relation
from dq_location.readers.tree import Unreadable
from dq_location.readers.yaml_nodes import Map

SECTIONS = ("models", "seeds", "snapshots")
# Packages whose models describe the project itself, so that a name close to one of the project's is a typo.
_TOOLING = re.compile(
    r"elementary|dbt_(data_reliability|project_evaluator|artifacts|snowflake_monitoring)|re_data"
)


@dataclass(eq=False, slots=True)
class Definition:
    resource: Resource
    # A source's is `source.table`.
    name: str
    package: Package
    fqn: tuple[str, ...]
    span: Span
    entry: Entry | None = None
    # The entry of a table's source, or of a model's version.
    source: Entry | None = None
    version: Entry | None = None
    latest: str | None = None
    # The SQL of a snapshot, which shares its file with others.
    text: str | None = None

    @property
    def label(self) -> str:
        return f"{self.name}_v{self.version.fields['v']}" if self.version else self.name

    @property
    def id(self) -> str:
        return f"{'source' if self.source else 'dbt'}.{self.package.key}.{self.label}"

    @property
    def fields(self) -> Map:
        return self.entry.fields if self.entry else Map()

    @property
    def is_python(self) -> bool:
        return self.span.file.lower().endswith(".py")

    def relation(self) -> Relation:
        return Relation(self.id, self.fqn[-1] if self.source else self.label)

    def columns(self, entry: Entry | None = None) -> list[Entry]:
        """Its columns as an entry declares them, its own by default, with those that dbt drops."""
        entry = entry or self.entry
        shared = list(entry.children("columns")) if entry else []
        if not self.version or entry is not self.entry:
            return shared
        own = list(self.version.children("columns"))
        choice = next((c.fields for c in own if "include" in c.fields or "exclude" in c.fields), Map())
        include, exclude = listed(choice.get("include", "all")), listed(choice.get("exclude"))
        everything = include in (["all"], ["*"])
        kept = [
            c
            for c in shared
            if (name := c.fields.get("name")) not in exclude and (everything or name in include)
        ]
        return kept + [column for column in own if "name" in column.fields]


class Missing(Struct, frozen=True):
    """A `ref()` or a `source()` that names nothing in the project."""

    # Of the dataset that was meant, or else one that stands for the missing one.
    id: str
    name: str
    is_source: bool
    meant: str | None = None
    # The absent package or other project that may define it.
    home: str | None = None
    # Where the text that holds the call starts.
    span: Span | None = None


@dataclass
class Index:
    project: Project
    definitions: list[Definition] = field(default_factory=list)
    # The entries that describe no definition, or that dbt never reads.
    unattached: list[Entry] = field(default_factory=list)
    # Tables under a source entry that dbt never reads.
    unread_tables: list[Definition] = field(default_factory=list)
    by_id: dict[str, Definition] = field(default_factory=dict)
    # A file was rejected, so a name that is missing may well be defined.
    incomplete: bool = False
    _by_name: dict[str, list[Definition]] = field(default_factory=lambda: defaultdict(list))
    _by_table: dict[str, list[Definition]] = field(default_factory=lambda: defaultdict(list))
    _described_seeds: set[str] = field(default_factory=set)
    _missing: dict[tuple[str, str | None, bool], Missing] = field(default_factory=dict)

    def fill(self, documents: Sequence[Entry], text_of: Callable[[object, Package], str]) -> None:
        """`text_of` renders a name, which may hold Jinja."""
        for package in self.project.packages.values():
            for definition in self._files(package):
                self._by_name[definition.name].append(definition)
        for document in documents:
            for section in SECTIONS:
                for entry in document.children(section):
                    self._attach(entry, text_of(entry.fields.get("name"), entry.package))
            self._described_seeds.update(str(it.fields.get("name")) for it in document.children("seeds"))
            for source in document.children("sources"):
                self._add_tables(source, text_of)
        self.definitions = [definition for named in self._by_name.values() for definition in named]
        self.by_id = {definition.id: definition for definition in self.definitions}
        for definition in self.by_id.values():
            self._by_table[definition.relation().name].append(definition)
        if self.definitions and all(d.resource is Resource.SNAPSHOT for d in self.definitions):
            self._withheld()
        self.incomplete = any(problem.blocks for problem in self.project.problems)

    def named(self, name: str) -> Sequence[Definition]:
        return self._by_name.get(name, ())

    def is_kept_out_of_git(self, name: str) -> bool:
        """Of a name that nothing defines. Many repositories ignore every CSV, so a seed must be described."""
        root = self.project.root
        seed = name in self._described_seeds and root.is_kept_out_of_git(Paths.SEEDS, f"{name}.csv")
        unpublished = not any(root.files(Paths.MODELS, ".sql"))
        return seed or (unpublished and root.is_kept_out_of_git(Paths.MODELS, f"{name}.sql"))

    def with_table(self, name: str) -> Definition | None:
        """The one definition whose table has the name."""
        found = self._by_table.get(name, ())
        return found[0] if len(found) == 1 else None

    def find(
        self,
        name: str,
        caller: Package,
        package: str | None = None,
        version: object = None,
        *,
        source: bool = False,
    ) -> Definition | Missing:
        matches = [
            found
            for found in self.named(name)
            if package in (None, found.package.name)
            and bool(found.source) == source
            and (not found.version or str(found.version.fields["v"]) == str(version or found.latest))
        ]
        if matches:
            return min(matches, key=lambda d: (d.package is not self.project.root, d.package is not caller))
        if (name, package, source) not in self._missing:
            self._missing[name, package, source] = self._explain(name, package, source)
        return self._missing[name, package, source]

    def _explain(self, name: str, package: str | None, source: bool) -> Missing:
        stand_in = f"absent.{self.project.root.key}.{name}"
        if package and package not in self.project.packages:
            return Missing(f"absent.{package}.{name}", name, source, home=package)
        unseen, meant = self.project.unseen, None
        if self.incomplete or self.is_kept_out_of_git(name):
            return Missing(stand_in, name, source, home=self.project.root.name)
        if all(map(_TOOLING.fullmatch, unseen)):
            meant = name_meant(name, (d.name for d in self.definitions if bool(d.source) == source))
        if meant:
            return Missing(self._by_name[meant][-1].id, name, source, meant)
        return Missing(stand_in, name, source, home=next(iter(unseen), None))

    def _files(self, package: Package) -> Iterator[Definition]:
        def defined(resource: Resource, file: File) -> Definition:
            return Definition(
                resource, file.stem, package, (package.name, *file.folders, file.stem), Span(file.path)
            )

        yield from (
            defined(Resource.MODEL, f) for f in package.files(Paths.MODELS, ".sql", ".py") if not f.ignored
        )
        yield from (defined(Resource.SEED, f) for f in package.files(Paths.SEEDS, ".csv") if not f.ignored)
        for file in package.files(Paths.SNAPSHOTS, ".sql"):
            try:
                for block in () if file.ignored else blocks(package.tree.text(file.path), file.path):
                    fqn = (package.name, *file.folders, file.stem, block.name)
                    sql = block.text.partition("%}")[2]
                    yield Definition(
                        Resource.SNAPSHOT, block.name, package, fqn, Span(file.path, block.line), text=sql
                    )
            except Unreadable as error:
                self.project.problems.append(error.problem)

    def _attach(self, entry: Entry, name: str) -> None:
        fields = entry.fields
        if entry.discard:
            self.unattached.append(entry)
        elif "name" not in fields:
            self._reject(fields.span(), "the entry has no `name`")
        elif fields.seq("versions"):
            self._attach_versions(entry, name)
        elif "relation" in fields and not self.named(name):
            fqn = entry.package.fqn(fields.file, name)
            sql = f"select * from {{{{ {fields['relation']} }}}}"
            snapshot = Definition(Resource.SNAPSHOT, name, entry.package, fqn, fields.span(), entry, text=sql)
            self._by_name[name].append(snapshot)
        elif matches := [d for d in self.named(name) if d.package is entry.package] or list(self.named(name)):
            if first := matches[0].entry:
                self._reject(
                    fields.span("name"), f"{name} is already described at {first.fields.span('name')}"
                )
                self.unattached.append(entry)
            for definition in matches:
                definition.entry = definition.entry or entry
        else:
            self.unattached.append(entry)

    def _attach_versions(self, entry: Entry, name: str) -> None:
        versions = [version for version in entry.children("versions") if "v" in version.fields]
        numbers = [str(version.fields["v"]) for version in versions]
        highest = next((v for v in numbers if not any(is_older(v, other) for other in numbers)), "")
        latest = highest if (chosen := entry.fields.get("latest_version")) is None else str(chosen)
        found = []
        for version, number in zip(versions, numbers, strict=True):
            stems = [str(version.fields.get("defined_in") or f"{name}_v{number}")]
            stems += [name] if number == latest else []
            if stem := next((stem for stem in stems if self.named(stem)), None):
                file = self._by_name[stem].pop()
                fqn = (*file.fqn[:-1], name, f"v{number}")
                found.append(replace(file, name=name, fqn=fqn, entry=entry, version=version, latest=latest))
        self._by_name[name] += found
        if not found:
            self.unattached.append(entry)

    def _add_tables(self, source: Entry, text_of: Callable[[object, Package], str]) -> None:
        package = source.package
        if source.fields.get("overrides") in list(self.project.packages):
            return
        source_name = text_of(source.fields.get("name"), package)
        for table in source.children("tables"):
            table_name = text_of(table.fields.get("name"), package)
            name, fqn = (
                f"{source_name}.{table_name}",
                package.fqn(source.fields.file, source_name, table_name),
            )
            definition = Definition(
                Resource.SOURCE, name, package, fqn, table.fields.span("name"), table, source
            )
            if table.discard:
                self.unread_tables.append(definition)
            else:
                self._by_name[name].append(definition)

    def _withheld(self) -> None:
        """Snapshots that read models, in a project that has none, mean a folder was not published."""
        readers = [d for d in self.definitions if "ref(" in (d.text or "") or "source(" in (d.text or "")]
        if readers and not self.project.unseen and not self.project.upstream:
            self._reject(
                readers[0].span, "the snapshot reads a model, and the project's model paths hold none"
            )

    def _reject(self, span: Span, message: str) -> None:
        self.project.problems.append(Problem(span, message, blocks=True))
