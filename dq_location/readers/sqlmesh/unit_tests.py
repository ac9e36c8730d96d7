"""The YAML tests that `sqlmesh test` runs."""

import json
from collections.abc import Iterator, Mapping
from datetime import datetime

from dq_location.model.data_test import DataTest, Fixture, Kind, UnitCase
from dq_location.model.dataset import Framework
from dq_location.model.query import Query
from dq_location.model.repository import Problem
from dq_location.model.table import Cell
from dq_location.model.values import replace
from dq_location.readers.seeds import csv_rows
from dq_location.readers.sqlmesh.macros import time_variables
from dq_location.readers.sqlmesh.models import Model
from dq_location.readers.sqlmesh.project import Project
from dq_location.readers.sqlmesh.queries import EPOCH, Tables, query_of
from dq_location.readers.sqlmesh.syntax import sql_value
from dq_location.readers.tree import Unreadable, join
from dq_location.readers.yaml_nodes import Map, Seq, load
from dq_location.sql.parse import Untranslatable


def unit_tests(project: Project, tables: Tables, models: Mapping[str, Model]) -> Iterator[DataTest]:
    for path in project.files("tests", ".yaml", ".yml"):
        if not path.rpartition("/")[2].startswith("test"):
            continue
        templated = False
        try:
            templated = "{{" in project.tree.text(path)
            document = load(project.tree, path)
        except Unreadable as error:
            project.problems.append(replace(error.problem, blocks=not templated))
            continue
        if not isinstance(document, Map):
            continue
        for name in document:
            body, span = document.map(name), document.span(name)
            model = models.get(tables.find(project, str(body.get("model"))) or "")
            if model is None:
                project.problems.append(Problem(span, f"the test {name} names no known model", blocks=False))
                continue
            test_id = f"{model.id}.unit.{name}"
            test = DataTest(
                test_id, str(name), Framework.SQLMESH, Kind.UNIT, span, model.id, project=project.folder
            )
            try:
                yield replace(test, unit=_case(body, model, tables))
            except (Untranslatable, Unreadable) as error:
                reason = error.problem.message if isinstance(error, Unreadable) else str(error)
                yield replace(test, unreadable=reason)


def _case(body: Map, model: Model, tables: Tables) -> UnitCase:
    project, inputs, given = model.project, body.map("inputs"), body.map("vars")
    if "query" not in body.map("outputs"):
        raise Untranslatable("it checks only the model's CTEs")
    try:
        start, end = (datetime.fromisoformat(str(given.get(key, EPOCH))) for key in ("start", "end"))
    except ValueError as error:
        raise Untranslatable("its start or end is not a date") from error
    variables = {str(key).lower(): sql_value(value) for key, value in given.items()}
    return UnitCase(
        given=tuple(
            _fixture(tables.resolve(project, str(n), inputs.span(n)), inputs[n], model) for n in inputs
        ),
        expect=_fixture(model.id, body["outputs"]["query"], model),
        model=query_of(model.definition, project, tables, time_variables(start, end) | variables),
        # One query serves the first build and every later run.
        incremental=model.incremental,
    )


def _fixture(dataset: str, written: object, model: Model) -> Fixture:
    rows, project = written, model.project
    if isinstance(written, Map):
        if "query" in written:
            return Fixture(dataset, query=Query(str(written["query"]), project.dialect(model.definition), ()))
        path = join(project.folder, str(written["path"])) if "path" in written else None
        if written.get("format") == "csv":
            text = project.tree.text(path) if path else str(written.get("rows", ""))
            return Fixture(
                dataset, *csv_rows(text, written.span(), written.map("csv_settings").get("sep", ","))
            )
        rows = load(project.tree, path) if path else written.get("rows")
    records = (
        [{str(k).lower(): v for k, v in row.items()} for row in rows.maps()] if isinstance(rows, Seq) else []
    )
    columns = tuple(dict.fromkeys(name for record in records for name in record))
    return Fixture(dataset, columns, tuple(tuple(_cell(r.get(name)) for name in columns) for r in records))


def _cell(value: object) -> Cell:
    if isinstance(value, list | dict):
        # DuckDB casts this text to a list, a struct or JSON.
        return json.dumps(value, default=str)
    return None if value is None else str(value)
