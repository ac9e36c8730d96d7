"""Audits as tests: those that a model lists, standalone ones, and those that nothing lists."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from sqlglot import exp

from dq_location.model.data_test import Basis, DataTest, Discard, Kind, Settings
from dq_location.model.dataset import Framework
from dq_location.model.query import GAP, Query, relation
from dq_location.model.repository import Problem
from dq_location.model.rule import RowCount, Rule, Unique
from dq_location.model.span import Setting, Span
from dq_location.model.values import replace
from dq_location.readers.context import name_parts
from dq_location.readers.identities import unused_id
from dq_location.readers.named_tables import row_condition
from dq_location.readers.sqlmesh.built_in import BUILT_IN, STATISTICAL, Arguments
from dq_location.readers.sqlmesh.definitions import Definition
from dq_location.readers.sqlmesh.macros import Macros
from dq_location.readers.sqlmesh.models import Model
from dq_location.readers.sqlmesh.project import Project
from dq_location.readers.sqlmesh.queries import ALL_TIME, Tables, query_of
from dq_location.readers.sqlmesh.syntax import Piece, piece
from dq_location.readers.tree import Unreadable, join
from dq_location.sql.parse import Untranslatable, parse
from dq_location.sql.rules import sliced
from dq_location.sql.text import identifier

_NON_BLOCKING = "_non_blocking"
_THIS = {"this_model": relation(0)}


@dataclass
class Audits:
    """Reads one project's audits into `tests`."""

    project: Project
    tables: Tables
    models: Sequence[Model]
    tests: dict[str, DataTest] = field(default_factory=dict)
    # The tests that see only the interval which a command gives them.
    windowed: set[str] = field(default_factory=set)

    def read(self) -> None:
        defined = [each for each in self.project.definitions if each.is_audit]
        by_file = {(audit.span.file, audit.name.lower()): audit for audit in defined}
        model_files = {model.definition.span.file for model in self.models}
        shared = {name: audit for (file, name), audit in by_file.items() if file not in model_files}
        used = set()
        for model in self.models:
            for call in self._calls(model):
                audit = by_file.get((model.definition.span.file, call.word)) or shared.get(call.word)
                used.add(audit.span if audit else None)
                self._attached(model, call, audit)
        for audit in defined:
            if audit.flag("standalone", default=False):
                self._standalone(audit)
            elif audit.span not in used:
                self._unattached(audit)

    def _calls(self, model: Model) -> Iterator[Piece]:
        inherited = None if model.kind.word == "embedded" else self.project.defaults.get("audits")
        for listed in (inherited, model.definition.properties.get("audits")):
            yield from listed.items() if listed else ()

    def _new(self, name: str, span: Span, dataset: str | None, columns: tuple[str, ...] = ()) -> DataTest:
        owner = dataset or f"sqlmesh.{self.project.folder}"
        test_id = unused_id(".".join([owner, name, *columns]), self.tests)
        folder = self.project.folder
        return DataTest(test_id, name, Framework.SQLMESH, Kind.CHECK, span, dataset, columns, folder)

    def _attached(self, model: Model, call: Piece, audit: Definition | None) -> None:
        name, dialect = call.word, self.project.dialect(model.definition)
        test = replace(self._new(name, call.span, model.id), dialect=dialect)
        if audit is None and name.removesuffix(_NON_BLOCKING) not in BUILT_IN:
            message = f"{model.definition.name} lists the audit `{name}`, which is not defined"
            self.project.problems.append(Problem(call.span, message, "@" not in name, datasets=(model.id,)))
            return
        macros = Macros(dialect, {**self.project.variables, **model.definition.variables, **ALL_TIME})
        windowed = True
        try:
            given = {k: piece(macros.expand(v), v.span, dialect) for k, v in call.properties().items()}
            test = replace(test, settings=_settings(model, call, audit, given))
            if audit:
                test, windowed = self._own(test, model, audit, given)
            elif macros.gaps:
                raise Untranslatable(f"{macros.gaps[0]} could not be expanded")
            else:
                test = _built_in(test, model, given)
        except (Untranslatable, Unreadable) as error:
            test = replace(test, unreadable=self._reason(error))
        test = replace(test, id=self._new(name, call.span, model.id, test.columns).id)
        self.tests[test.id] = test
        if windowed and model.time_column.value:
            self.windowed.add(test.id)

    def _own(
        self, test: DataTest, model: Model, audit: Definition, given: Mapping[str, Piece]
    ) -> tuple[DataTest, bool]:
        """The test, and whether it reads the model through `@this_model`."""
        values = _defaults(audit) | {key: value.text for key, value in given.items()}
        if "dialect" not in audit.properties and (dialect := model.get("dialect")):
            audit = replace(audit, properties={**audit.properties, "dialect": dialect})
        columns = given.get("columns") or given.get("column")
        names = tuple(name for name in (columns.names() if columns else ()) if name.isidentifier())
        variables = ALL_TIME | _THIS | values
        query = query_of(audit, self.project, self.tables, variables, (model.id,))
        test = replace(test, query=query, definition=audit.span, columns=names, dialect=query.dialect)
        windowed = audit.reads_this_model
        if windowed and model.time_column.value and _spans_intervals(query, model.time_column.value):
            where = _interval(model, None, query.dialect)
            variables["this_model"] = sliced(where.value)
            query = query_of(audit, self.project, self.tables, variables, (model.id,))
            test = replace(test, query=query, settings=replace(test.settings, where=where))
        return test, windowed

    def _standalone(self, audit: Definition) -> None:
        test = self._unlisted(audit, None)
        origin = audit.properties["standalone"].span
        severity = Setting("warn", origin, note="a standalone audit cannot block")
        self.tests[test.id] = replace(test, settings=replace(test.settings, severity=severity))

    def _unattached(self, audit: Definition) -> None:
        test = self._unlisted(audit, self._meant(audit))
        reason = "no model lists this audit, so SQLMesh never runs it"
        discard = Discard(reason, audit.span, doubt=self._doubt(audit, test))
        settings = replace(test.settings, enabled=Setting(False, audit.span))
        self.tests[test.id] = replace(test, settings=settings, discard=discard)

    def _doubt(self, audit: Definition, test: DataTest) -> str:
        """Why it may be no oversight that no model is seen to list the audit."""
        models = join(self.project.folder, "models")
        read = {each.span.file for each in self.project.definitions}
        unread = (problem for problem in self.project.problems if problem.span.file not in read)
        if any("@" in call.word for model in self.models for call in self._calls(model)):
            return "a model's list of audits is only known at run time"
        if any(problem.span.file.startswith(f"{models}/") for problem in unread):
            return "a model that could not be read may list it"
        if self._takes_arguments(audit):
            return "it takes arguments, so it is a template and promises nothing of any one model"
        if audit.reads_this_model and not test.dataset and not self._having(audit):
            return "no model has the columns that it reads, so it may be a leftover"
        return ""

    def _takes_arguments(self, audit: Definition) -> bool:
        written = audit.query.mask.lower() if audit.query else ""
        bound = {*self.project.variables, *ALL_TIME, *_THIS, *_defaults(audit)}
        bound |= {item.word for statement in audit.macros for item in statement.rest.items()[:1]}
        bound |= set(re.findall(r"(\w+)\s*->", written))
        return not bound.issuperset(re.findall(r"@\{?(\w+)\b(?!\()", written))

    def _unlisted(self, audit: Definition, dataset: str | None) -> DataTest:
        query, unreadable = None, ""
        dataset = dataset if audit.reads_this_model else None
        try:
            variables = ALL_TIME | _defaults(audit) | (_THIS if dataset else {})
            query = query_of(audit, self.project, self.tables, variables, (dataset,) if dataset else ())
        except (Untranslatable, Unreadable) as error:
            unreadable = self._reason(error)
        dataset = dataset or (query.datasets[0] if query and query.datasets else None)
        return replace(
            self._new(audit.name.lower(), audit.span, dataset),
            settings=_declared(audit),
            query=query,
            unreadable=unreadable,
            definition=audit.span,
        )

    def _meant(self, audit: Definition) -> str | None:
        """The model that shares its file, that it is named after, or that alone mentions its columns."""
        words = f"_{audit.name}_{audit.span.file.rpartition('/')[2].removesuffix('.sql')}_".lower()
        models = [model for model in self.models if model.enabled.value]
        inline = [model for model in models if model.definition.span.file == audit.span.file]
        tables = {model.id: name_parts(model.definition.name)[-1] for model in models}
        named = [model for model in models if f"_{tables[model.id].removesuffix('s')}" in words]
        if inline or named:
            return max(inline or named, key=lambda model: len(tables[model.id])).id
        having = self._having(audit)
        return having[0] if len(having) == 1 else None

    def _having(self, audit: Definition) -> list[str]:
        """The models that mention every column which the audit reads."""
        columns: set[str] = set()
        with suppress(Untranslatable):
            text = Macros("", _THIS).expand(audit.query) if audit.query else ""
            found = parse(text, self.project.dialect(audit)).find_all(exp.Column)
            columns = {column.name.lower() for column in found} - {GAP}
        return [
            model.id
            for model in self.models
            if model.enabled.value
            and model.definition.query
            and columns <= set(re.findall(r"\w+", model.definition.query.text.lower()))
        ]

    def _reason(self, error: Untranslatable | Unreadable) -> str:
        if isinstance(error, Unreadable):
            self.project.problems.append(error.problem)
            return error.problem.message
        return str(error)


def _defaults(audit: Definition) -> dict[str, str]:
    defaults = audit.properties.get("defaults")
    return {item.word: item.rest.text for item in (defaults.items() if defaults else ())}


def _declared(audit: Definition) -> Settings:
    settings = Settings()
    if audit.flag("skip", default=False):
        settings = replace(settings, enabled=Setting(False, audit.properties["skip"].span))
    if not audit.flag("blocking", default=True):
        settings = replace(settings, severity=_severity(audit.properties["blocking"]))
    return settings


def _settings(model: Model, call: Piece, audit: Definition | None, given: Mapping[str, Piece]) -> Settings:
    settings = _declared(audit) if audit else Settings()
    if audit is None and call.word.endswith(_NON_BLOCKING):
        settings = replace(settings, severity=Setting("warn", call.span))
    if "blocking" in given:
        settings = replace(settings, severity=_severity(given["blocking"]))
    return settings if model.enabled.value else replace(settings, enabled=model.enabled)


def _severity(blocking: Piece) -> Setting[str]:
    severity, note = ("error", "") if blocking.is_true else ("warn", "blocking false")
    return Setting(severity, blocking.span, known=GAP not in blocking.text, note=note)


def _built_in(test: DataTest, model: Model, given: Mapping[str, Piece]) -> DataTest:
    name, arguments = test.name.removesuffix(_NON_BLOCKING), Arguments(given, test.dialect)
    assertion = BUILT_IN[name](arguments)
    condition = given.get("condition") if name != "valid_http_method" else None
    where: Setting[str | None] = Setting(condition.text, condition.span) if condition else Setting(None)
    if any(_interval_matters(rule, model.time_column.value) for rule in assertion.rules):
        where = _interval(model, where.value, test.dialect)
    share = assertion.tolerated_share
    tolerated = Setting(share, given["threshold"].span if share else None)
    return replace(
        test,
        columns=tuple(dict.fromkeys(arguments.named)),
        rules=() if arguments.computed else assertion.rules,
        query=assertion.query(arguments, model.id, where.value and row_condition(where.value, test.dialect)),
        basis=Basis.EQUIVALENT_SQL,
        settings=replace(test.settings, where=where, tolerated_share=tolerated),
        advisory=name in STATISTICAL and test.settings.severity.value == "warn",
    )


def _interval_matters(rule: Rule, time_column: str | None) -> bool:
    """Every row is audited in the run that writes it. Only a count, or a key across intervals, differs."""
    spans = isinstance(rule, Unique) and time_column not in rule.columns
    return time_column is not None and (spans or isinstance(rule, RowCount))


def _spans_intervals(query: Query, time_column: str) -> bool:
    tree = parse(query.text, query.dialect)
    keys = [group.expressions for group in tree.find_all(exp.Group)]
    keys += [window.args.get("partition_by") or [] for window in tree.find_all(exp.Window)]
    for key in keys:
        select = key[0].find_ancestor(exp.Select) if key else None
        terms = [*key, *(select.expressions if select and any(term.is_int for term in key) else ())]
        if time_column not in {c.name.lower() for term in terms for c in term.find_all(exp.Column)}:
            return True
    return False


def _interval(model: Model, condition: str | None, dialect: str) -> Setting[str | None]:
    column = identifier(model.time_column.value or "")
    recent = parse(f"cast({column} as date) >= current_date - interval '1' day", "duckdb").sql(dialect)
    note = "audits of a time-range model see only the interval that is being processed"
    return Setting(
        f"{recent} and ({condition})" if condition else recent, model.time_column.origin, note=note
    )
