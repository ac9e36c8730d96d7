"""Reads one use of a generic test: its settings, its promise and its SQL."""

import re
from collections.abc import Mapping
from itertools import chain
from typing import Any

from msgspec import Struct

from dq_location.model.data_test import ROW_COUNT, Basis, DataTest, Kind, Settings
from dq_location.model.dataset import Framework
from dq_location.model.query import Query
from dq_location.model.repository import Problem
from dq_location.model.rule import rule_columns
from dq_location.model.span import Setting
from dq_location.model.values import replace
from dq_location.readers.dbt.built_in import BUILT_IN, built_in_rules, myth_of
from dq_location.readers.dbt.config import Config
from dq_location.readers.dbt.declarations import Declaration
from dq_location.readers.dbt.graph import Node, Resource
from dq_location.readers.dbt.index import Definition, Missing
from dq_location.readers.dbt.packages.arguments import column_of
from dq_location.readers.dbt.packages.known_test import KnownTest
from dq_location.readers.dbt.packages.registry import describe
from dq_location.readers.dbt.reading import Reading
from dq_location.readers.dbt.settings import settings_of, summary_of
from dq_location.readers.dbt.templates.macros import DBT, Macro
from dq_location.readers.dbt.templates.relations import Relation
from dq_location.readers.dbt.templates.renderer import Rendered, Renderer
from dq_location.readers.dbt.templates.sandbox import attempt
from dq_location.readers.dbt.templates.scope import Scope, Subject
from dq_location.readers.dbt.templates.unknown import Unknown, guesses, reason_of, without_marks
from dq_location.readers.dbt.test_call import Ref, TestCall
from dq_location.readers.dbt.verdicts import as_judged
from dq_location.readers.dbt.waivers import waivers_of
from dq_location.readers.dbt.wrappers import wrapped_test

_SLICER = "get_where_subquery"
# dbt renders an argument that looks like one of these calls, even without braces.
_BARE_CALL = re.compile(r"\s*(env_var|ref|var|source|doc)\s*\(.+\)\s*")
_SLICE = re.compile(r"\(\s*select\s+\*\s+from\s+\w+\s+where\s(.+)\)\s*\w*", re.IGNORECASE | re.DOTALL)


class _Table(Struct, frozen=True):
    """What the test's macro is given as its `model`."""

    value: Any
    where: Setting[str | None]
    guesses: tuple[str, ...] = ()
    # False where dbt's own slicing has taken the place of an absent package's.
    own: bool = True


def read_generic_test(declaration: Declaration, renderer: Renderer, *, static: bool) -> Reading:
    package, guarded, trace = declaration.package, declaration.guarded, renderer.trace
    file = (declaration.alias or declaration.span).file
    path, fqn = package.relative(file), package.fqn(file, declaration.node_name)
    config = renderer.config(package, "data_tests", fqn, top=declaration.layer)
    trace.parents[guarded.id] = None
    if isinstance(guarded, Missing):
        trace.missing.append(guarded)
    use = _Use(declaration, renderer, config)
    test = as_judged(use.test(static=static), use.subject(), renderer)
    node = Node(
        id=test.id,
        resource=Resource.TEST,
        name=declaration.node_name,
        fqn=fqn,
        path=path,
        yaml_path=path,
        tags=use.config.tags(declaration.tags),
        config=summary_of(use.config, test.settings),
        parents=tuple(trace.parents),
        enabled=test.enabled,
        test_name=use.name,
    )
    # dbt tells generic tests apart by their names and arguments, not by their settings.
    identity = repr((node.name, declaration.name, guarded.id, sorted(declaration.arguments.items())))
    waivers = waivers_of(use.config, trace.problems, test=test.id)
    return Reading(node, tests=(test,), waivers=waivers, identity=f"{package.key} {identity}")


class _Use:
    def __init__(self, declaration: Declaration, renderer: Renderer, config: Config) -> None:
        self.declaration = declaration
        self.renderer = renderer
        self.config = config
        self.namespace, _, self.name = declaration.name.rpartition(".")
        library, home = renderer.library, declaration.package.name
        wanted = f"test_{self.name}"
        self.macro = library.member(self.namespace, wanted) if self.namespace else library.find(wanted, home)
        self.built_in = self.name in BUILT_IN and self.namespace in ("", DBT)
        self.dispatches = bool(self.macro and self.macro.span is None and self.built_in)
        if self.dispatches:
            self.macro = library.dispatch(wanted, DBT, home)
        # The project's own way to apply `where`, if it has one.
        self.slicer = library.override(_SLICER, home)
        with guesses() as self.guessed:
            self.arguments = {
                key: value if key == "column_name" else self._rendered(value)
                for key, value in declaration.arguments.items()
            }

    def test(self, *, static: bool) -> DataTest:
        declaration, renderer = self.declaration, self.renderer
        settings = settings_of(self.config, renderer)
        table, rendered = self._table(settings), None
        if self.macro and (self.macro.span or not static):
            rendered = self._render(self.macro, table)
            # dbt skips its own `unique` and `not_null` while parsing, so what they dispatch to sets nothing.
            if rendered.layer and not (self.dispatches and self.name in ("unique", "not_null")):
                self.config = self.config.called(rendered.layer)
                settings = settings_of(self.config, renderer)
                if "where" in rendered.layer:
                    rendered = self._render(self.macro, table := self._table(settings))
        known = None if self.built_in else describe(self._call(table, rendered))
        rules = known.rules if known else built_in_rules(self.name, self.arguments) if self.built_in else ()
        named = [column_of(self.arguments.get("column_name")), *chain(*map(rule_columns, rules))]
        query, basis, unreadable = self._query(rendered, known, table, static)
        stands_in = basis is Basis.EQUIVALENT_SQL or (static and not rendered)
        return DataTest(
            id=declaration.id,
            name=declaration.name,
            framework=Framework.DBT,
            kind=Kind.GENERIC,
            span=declaration.span,
            dataset=declaration.guarded.id,
            columns=tuple(dict.fromkeys(filter(None, named))),
            project=declaration.package.project,
            package=declaration.package.foreign,
            rules=rules,
            settings=self._completed(settings, table, known, stands_in=stands_in),
            dialect=renderer.warehouse.dialect,
            query=query,
            basis=basis,
            unreadable=unreadable,
            definition=next(
                (macro.span for macro in (self.macro, self.slicer) if macro and macro.span), None
            ),
            alias=declaration.alias,
            node_name=declaration.node_name,
            advisory=bool(known and known.advisory),
            discard=declaration.discard,
            myth=myth_of(rules, self.config, declaration.span),
        )

    def _rendered(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._rendered(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._rendered(item) for item in value]
        if isinstance(value, str) and _BARE_CALL.fullmatch(value):
            return self.renderer.expression(value, self.declaration.package, self.declaration.span)
        return self.renderer.value(value, self.declaration.package, self.declaration.span)

    def subject(self) -> Subject:
        declaration = self.declaration
        facts = {"name": declaration.node_name, "resource_type": "test", "test_metadata": {"name": self.name}}
        return Subject(declaration.package, declaration.span, self.config, facts=facts)

    def _table(self, settings: Settings) -> _Table:
        guarded, where = self.declaration.guarded, settings.where
        relation = (
            guarded.relation() if isinstance(guarded, Definition) else Relation(guarded.id, guarded.name)
        )
        doubt: tuple[str, ...] = () if where.known else (where.note,)
        usual = f"(select * from {relation} where {where.value}\n) dbt_subquery" if where.value else relation
        if not (slicer := self.slicer):
            return _Table(usual, where, doubt)
        sliced = self.renderer.call(lambda scope: attempt(scope.bound(slicer), relation), self.subject())
        absent = f".{_SLICER} is not defined" in (reason := reason_of(sliced.value) or "")
        # Such a hook exists to expand placeholders in `where`; without one there is nothing for it to do.
        if absent and where.value is None and slicer.span:
            message = f"{reason}; tests without `where` are taken to see the whole table"
            self.renderer.trace.problems.append(Problem(slicer.span, message, blocks=False))
            return _Table(relation, where, own=False)
        text = str(sliced.value).strip()
        if where.value and (match := _SLICE.fullmatch(text)) and match[1].strip() != where.value:
            expanded = without_marks(match[1].strip())
            where = replace(where, value=expanded, note=f"`{where.value}`, as {_SLICER} expands it")
        doubt += (*sliced.guesses, *filter(None, [reason_of(text)]))
        return _Table(sliced.value, replace(where, known=False) if doubt and where.value else where, doubt)

    def _render(self, macro: Macro, table: _Table) -> Rendered:
        def invoke(scope: Scope) -> Any:
            return attempt(scope.bound(macro), **{**self.arguments, "model": table.value})

        if (
            macro.span is None
            and self.name in ("unique", "not_null")
            and set(self.arguments) == {"column_name"}
        ):
            # Thousands of these differ only in two words, so dbt's macro is rendered once for them all.
            rendered = self.renderer.form(macro, "model", "column_name")
            rendered = replace(
                rendered, value=str(rendered.value).format(table.value, self.arguments["column_name"])
            )
        else:
            rendered = self.renderer.call(invoke, self.subject())
        return replace(
            rendered, guesses=tuple(dict.fromkeys((*self.guessed, *table.guesses, *rendered.guesses)))
        )

    def _call(self, table: _Table, rendered: Rendered | None) -> TestCall:
        project, warehouse = self.renderer.index.project, self.renderer.warehouse
        package, name = self.namespace or (self.macro and self.macro.package) or None, self.name
        arguments: Mapping[str, Any] = self.arguments
        if rendered and (wrapped := wrapped_test(rendered, table.value)):
            package, name, arguments = wrapped.package, wrapped.name, wrapped.keywords
        return TestCall(
            package=package,
            name=name,
            arguments={key: _neutral(value) for key, value in arguments.items()},
            dataset=self.declaration.guarded.id,
            where=table.where.value,
            dialect=warehouse.dialect,
            version=project.version_of(package),
        )

    def _query(
        self, rendered: Rendered | None, known: KnownTest | None, table: _Table, static: bool
    ) -> tuple[Query | None, Basis, str]:
        own = rendered and rendered.query(self.renderer.warehouse.dialect, self.declaration.guarded.id)
        basis = Basis.OWN_SQL if table.own else Basis.EQUIVALENT_SQL
        if own and not (own.gaps and known and not static and known.query):
            return own, basis, ""
        if static and rendered is None and (self.macro or known):
            return None, basis, "a static audit does not render it"
        if known:
            gaps = tuple(dict.fromkeys((*self.guessed, *table.guesses)))
            return known.query and replace(known.query, gaps=gaps), Basis.EQUIVALENT_SQL, known.unreadable
        reason = reason_of(rendered.value) if rendered else None
        return None, basis, reason or f"the test {self.declaration.name} is not defined in the repository"

    def _completed(
        self, settings: Settings, table: _Table, known: KnownTest | None, *, stands_in: bool
    ) -> Settings:
        """With what the test's arguments and its package's macro add."""
        changes: dict[str, Any] = {} if table.where is settings.where else {"where": table.where}
        span = self.declaration.span
        if known and known.where:
            both = f"({table.where.value}) and ({known.where})" if table.where.value else known.where
            changes["where"] = replace(table.where, value=both, origin=table.where.origin or span)
        if changes:
            changes["written_where"] = settings.where
        if known and known.tolerated_share:
            changes["tolerated_share"] = Setting(known.tolerated_share, span)
        # What an installed macro sets is about its own SQL's columns, which the equivalent need not have.
        chosen = "fail_calc" in self.declaration.layer
        if known and stands_in and not chosen and (known.fail_calc or self.macro):
            changes["fail_calc"] = Setting(known.fail_calc or ROW_COUNT)
        return replace(settings, **changes) if changes else settings


def _neutral(value: Any) -> object:
    if isinstance(value, Relation):
        return Ref(value.dataset)
    if isinstance(value, Mapping):
        return {key: _neutral(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_neutral(item) for item in value]
    if isinstance(value, str | Unknown):
        # A table named inside a string has no number in a package's equivalent SQL.
        return without_marks(str(value))
    return value
