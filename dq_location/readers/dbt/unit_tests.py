"""Reads a unit test: its fixtures, and the model as its overrides render it."""

import json
from collections.abc import Mapping
from typing import Any

from dq_location.model.data_test import DataTest, Fixture, Kind, Settings, UnitCase
from dq_location.model.dataset import Framework
from dq_location.model.query import Query
from dq_location.model.span import Span
from dq_location.model.table import Cell
from dq_location.model.values import replace
from dq_location.readers.dbt.config import layer_of, listed
from dq_location.readers.dbt.datasets import config_of, source_text, subject_of
from dq_location.readers.dbt.entries import Entry
from dq_location.readers.dbt.graph import Node, Resource
from dq_location.readers.dbt.index import Definition, Index, Missing
from dq_location.readers.dbt.reading import Reading
from dq_location.readers.dbt.settings import enabled_of
from dq_location.readers.dbt.templates.relations import Relation
from dq_location.readers.dbt.templates.renderer import Renderer
from dq_location.readers.dbt.waivers import waivers_of
from dq_location.readers.seeds import csv_rows, read_seed
from dq_location.readers.tree import Unreadable
from dq_location.readers.yaml_nodes import Map


def models_under_test(entry: Entry, index: Index) -> list[Definition | Missing]:
    """One for each version of the model that the test applies to."""
    name, choice = str(entry.fields.get("model")), entry.fields.map("versions")
    include, exclude = (
        [str(version) for version in listed(choice.get(key))] for key in ("include", "exclude")
    )
    versions = {str(found.version.fields["v"]): found for found in index.named(name) if found.version}
    chosen = [found for v, found in versions.items() if v in (include or versions) and v not in exclude]
    return [*chosen] if versions else [index.find(name, entry.package)]


def read_unit_test(
    entry: Entry,
    model: Definition | Missing,
    fixtures: Mapping[str, str],
    renderer: Renderer,
    *,
    static: bool,
) -> Reading:
    """`fixtures` holds the paths of the fixture files by file name."""
    fields, package, trace = entry.fields, entry.package, renderer.trace
    name, path = str(fields.get("name")), package.relative(fields.file)
    fqn = package.fqn(fields.file, str(fields.get("model")), name)
    config = renderer.config(package, "unit_tests", fqn, layer_of(fields))
    trace.parents[model.id] = None
    case, unreadable = None, f"no model is named {fields.get('model')}"
    if isinstance(model, Missing):
        trace.missing.append(model)
    else:
        try:
            # Its inputs are fixtures, so they are no parents of the test.
            with renderer.tracing():
                case, unreadable = _case(entry, model, fixtures, renderer, static), ""
        except Unreadable as error:
            unreadable = error.problem.message
            trace.problems += [] if entry.discard else [error.problem]
    test = DataTest(
        f"unit_test.{model.id}.{name}",
        name,
        Framework.DBT,
        Kind.UNIT,
        fields.span("name"),
        model.id,
        project=package.project,
        package=package.foreign,
        settings=Settings(enabled=enabled_of(config, renderer)),
        dialect=renderer.warehouse.dialect,
        unreadable=unreadable,
        discard=entry.discard,
        unit=case,
    )
    node = Node(
        id=test.id,
        resource=Resource.UNIT_TEST,
        name=name,
        fqn=fqn,
        path=path,
        yaml_path=path,
        tags=config.tags(),
        config=config.summary(),
        parents=(model.id,),
        enabled=test.enabled,
    )
    waivers = waivers_of(config, trace.problems, test=test.id)
    return Reading(node, tests=(test,), waivers=waivers)


def _case(
    entry: Entry, model: Definition, fixtures: Mapping[str, str], renderer: Renderer, static: bool
) -> UnitCase:
    fields, dialect = entry.fields, renderer.warehouse.dialect
    overrides = renderer.value(fields.map("overrides"), entry.package, fields.span("overrides"))
    macros, variables, environment = (
        given if isinstance(given := overrides.get(key), dict) else {}
        for key in ("macros", "vars", "env_vars")
    )
    incremental = str(macros.get("is_incremental", macros.get("dbt.is_incremental"))).lower() == "true"
    query = None
    if not static and not model.is_python:
        own = renderer
        if variables or environment:
            conditions = renderer.conditions
            environment = {**conditions.environment, **{key: str(text) for key, text in environment.items()}}
            variables = {**conditions.variables, **variables}
            own = renderer.under(replace(conditions, variables=variables, environment=environment))
        subject = replace(subject_of(model, config_of(model, own)), incremental=incremental, overrides=macros)
        query = own.render(source_text(model), subject).query(dialect)
    given = []
    for fixture in fields.seq("given").maps():
        call = str(fixture.get("input")).strip()
        table = (
            model.relation() if call == "this" else renderer.expression(call, entry.package, fixture.span())
        )
        if isinstance(table, Relation):
            given.append(_fixture(fixture, table.dataset, fixtures, entry, renderer))
    expected = _fixture(fields.map("expect"), model.id, fixtures, entry, renderer)
    return UnitCase(tuple(given), expected, query, incremental)


def _fixture(
    fields: Map, dataset: str, files: Mapping[str, str], entry: Entry, renderer: Renderer
) -> Fixture:
    form, tree = str(fields.get("format", "dict")), entry.package.tree
    rows, path = renderer.value(fields.get("rows"), entry.package, fields.span("rows")), None
    if "fixture" in fields and not (path := files.get(f"{fields['fixture']}.{form}")):
        raise Unreadable(fields.span("fixture"), f"there is no fixture file {fields['fixture']}.{form}")
    if form == "sql":
        text = tree.text(path) if path else str(rows)
        return Fixture(dataset, query=Query(text.strip(), renderer.warehouse.dialect, ()))
    if path:
        table = read_seed(tree, path, {})
        return Fixture(dataset, table.columns, table.rows)
    if form == "csv":
        return Fixture(dataset, *csv_rows(str(rows or ""), Span(fields.file, fields.line)))
    records = [
        {str(key).lower(): v for key, v in row.items()} for row in listed(rows) if isinstance(row, dict)
    ]
    columns = tuple(dict.fromkeys(name for record in records for name in record))
    return Fixture(
        dataset, columns, tuple(tuple(_cell(row.get(name)) for name in columns) for row in records)
    )


def _cell(value: Any) -> Cell:
    if isinstance(value, bool | list | dict):
        return json.dumps(value, default=str)
    return None if value is None else str(value)
