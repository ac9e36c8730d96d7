"""Writes a unit test from the rows that tell a model from one of its mutants."""

import re
from hashlib import sha256
from typing import Any

from dq_location.fixes.dbt.project import Project
from dq_location.fixes.files import Declined
from dq_location.fixes.workbench import Draft
from dq_location.fixes.yaml.emit import Inline
from dq_location.model.data_test import Fixture
from dq_location.model.dataset import Dataset, Materialization
from dq_location.model.table import Cell
from dq_location.sql.text import literal

_INTEGER = re.compile(r"-?(0|[1-9]\d{0,17})")
_BARE = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?|true|false")
_TYPED = {"date": re.compile(r"\d{4}-\d\d-\d\d"), "timestamp": re.compile(r"\d{4}-\d\d-\d\d[ T][\d:.]+")}
_CAUTION = (
    "The expected rows are what the model returns today on DuckDB, from invented input;"
    " check that they are right, and that the values suit the warehouse's column types."
)


def add_unit_test(dataset: Dataset, mutant: str | None, project: Project) -> Draft:
    if project.pinned(1, 8) is False and project.test_key != "data_tests":
        raise Declined(f"unit tests need dbt 1.8, and the project allows {project.lane.version}")
    found = project.bench.unit_test_for(dataset.id, mutant)
    if found is None:
        raise Declined(f"no rows were found on which a unit test of {dataset.name} catches the mistake")
    case, survivor = found
    topic = re.sub(r"\W+", "_", survivor.operator) if mutant else "incremental_run"
    suffix = f"_{sha256(mutant.encode(errors='replace')).hexdigest()[:6]}" if mutant else ""
    name = f"{dataset.name}_{topic.lower()}{suffix}"
    if any(test.name == name for test in project.bench.repository.tests_reading(dataset.id)):
        raise Declined(f"the unit test {name} exists already")
    test: dict[str, Any] = {"name": name, "model": dataset.name}
    if version := project.version(dataset):
        test |= {"model": version.up.up["name"].text, "versions": {"include": (_value(version["v"].text),)}}
    if dataset.materialization.value is Materialization.INCREMENTAL:
        test["overrides"] = {"macros": {"is_incremental": case.incremental}}
    # dbt wants a fixture for every parent, even one that this branch does not read.
    given = {parent: Fixture(parent) for parent in dataset.parents} | {it.dataset: it for it in case.given}
    test["given"] = [_input(fixture, dataset, project) for fixture in given.values()]
    test["expect"] = {"rows": _rows(case.expect)}
    entry, header = project.entry(dataset)
    declaration = entry.document.root["unit_tests"].append(test)
    return Draft((*header, declaration), (_CAUTION,), adds=name, mutant=survivor.planted)


def _input(fixture: Fixture, model: Dataset, project: Project) -> dict[str, Any]:
    dataset = project.bench.repository.datasets.get(fixture.dataset)
    if dataset is None:
        raise Declined(f"{model.name} reads a table that is not in the repository")
    name = "this" if dataset is model else project.reference(dataset)
    # dbt types other rows by looking at the table, which is not there on a first build or if it is ephemeral.
    if dataset is model or dataset.materialization.value is Materialization.EPHEMERAL:
        return {"input": name, "format": "sql", "rows": _select(fixture, dataset)}
    return {"input": name, "rows": _rows(fixture)}


def _rows(fixture: Fixture) -> list[Inline]:
    return [Inline(zip(fixture.columns, map(_value, row), strict=True)) for row in fixture.rows]


def _value(cell: Cell) -> str | int | bool | None:
    if cell in ("true", "false"):
        return cell == "true"
    return int(cell) if cell and _INTEGER.fullmatch(cell) else cell


def _select(fixture: Fixture, dataset: Dataset) -> str:
    if not fixture.rows or not fixture.columns:
        raise Declined(f"the column types of {dataset.name} cannot be told from an empty fixture")
    selects = (
        "select "
        + ", ".join(f"{_sql(cell)} as {name}" for name, cell in zip(fixture.columns, row, strict=True))
        for row in fixture.rows
    )
    return "\nunion all\n".join(selects) + "\n"


def _sql(cell: Cell) -> str:
    """
    >>> [_sql(cell) for cell in ("2024-01-02", "7", "it", None)]
    ["cast('2024-01-02' as date)", '7', "'it'", 'null']
    """
    if cell is None or _BARE.fullmatch(cell):
        return cell or "null"
    kind = next((kind for kind, form in _TYPED.items() if form.fullmatch(cell)), None)
    return f"cast({literal(cell)} as {kind})" if kind else literal(cell)
