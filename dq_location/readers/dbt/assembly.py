"""Reads one project into the neutral model, and into the graph that selection needs."""

import re
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from functools import partial

from msgspec import Struct

from dq_location.model.data_test import DataTest
from dq_location.model.dataset import Consumer, ConsumerKind, Dataset, DatasetKind, Framework
from dq_location.model.repository import Lane, Problem, Repository
from dq_location.model.rule import Reconciles, Reference
from dq_location.model.span import Span
from dq_location.model.values import replace
from dq_location.readers.context import Context
from dq_location.readers.dbt.answered import templates_of
from dq_location.readers.dbt.artifacts.folders import Artifacts
from dq_location.readers.dbt.artifacts.project import ProjectArtifacts
from dq_location.readers.dbt.defaults import defaults_of
from dq_location.readers.dbt.descriptions import Descriptions
from dq_location.readers.dbt.entries import Documents, Entry
from dq_location.readers.dbt.evaluation import Evaluation
from dq_location.readers.dbt.graph import Conditions, Graph
from dq_location.readers.dbt.index import Index
from dq_location.readers.dbt.project import Project
from dq_location.readers.dbt.reading import Reading
from dq_location.readers.dbt.templates.macros import Library
from dq_location.readers.dbt.templates.renderer import Renderer
from dq_location.readers.dbt.templates.scope import Key
from dq_location.readers.dbt.warehouse import Warehouse, dbt_version, warehouse_of
from dq_location.readers.tree import Tree, join


class ReadProject(Struct, frozen=True):
    fragment: Repository
    graph: Graph
    # For each test that its own setting disables, the variables that were consulted.
    switches: Mapping[str, Sequence[Key]]


def read_project(project: Project, documents: Documents, given: Artifacts, context: Context) -> ReadProject:
    root, problems = project.root, project.problems
    if root.settings.get("tests") and root.settings.get("data_tests"):
        problems.append(
            Problem(root.settings.span("tests"), "dbt allows `tests` or `data_tests`, not both", True)
        )
    artifacts, index = ProjectArtifacts(given, project, context.policy.outdated), Index(project)
    warehouse = artifacts.warehouse(warehouse_of(root, context.policy.target), context.policy.target)
    problems += _misspelled_target(context.policy.target, warehouse, root.settings.span("profile"))
    library, defaults = Library(project, warehouse.prefixes), defaults_of(project)
    renderer = Renderer(index, library, warehouse, context.policy.target, defaults)
    entries = [entry for package in project.packages.values() for entry in documents.of(package, problems)]
    index.fill(entries, lambda name, package: str(renderer.value(name, package, package.settings.span())))
    evaluation = Evaluation(renderer, entries, static=context.static)
    readings = artifacts.compiled(list(evaluation.readings.values()), renderer, static=context.static)
    datasets = artifacts.typed(_datasets(readings, index, entries))
    tests = {
        test.id: _with_namesake(_anchored(test, datasets), datasets)
        for reading in readings
        for test in reading.tests
    }
    tests = artifacts.recorded(tests)
    found = [_scoped(problem, documents, index) for problem in problems] + evaluation.duplicates()
    found += [problem for reading in readings for problem in _problems(reading, project.root.tree)]
    fragment = Repository(
        tuple(_lanes(project, warehouse)),
        datasets,
        tests,
        (*(reading.consumer for reading in readings if reading.consumer), *_inline_semantic_models(index)),
        waivers=tuple(waiver for reading in readings for waiver in reading.waivers),
        imports=tuple(_imports(readings, project)),
        problems=tuple(dict.fromkeys((*found, *artifacts.problems))),
        artifacts=tuple(artifacts.used),
        outdated=artifacts.outdated,
        templates=templates_of(datasets, readings, renderer),
    )
    selectors = join(root.folder, "selectors.yml")
    graph = Graph(
        folder=root.folder,
        name=root.name,
        nodes={it.node.id: it.node for it in readings if not _never_parsed(it, evaluation)},
        tests=tests,
        flags=root.settings.map("flags"),
        selectors=selectors if selectors in context.tree else None,
        under=evaluation.under,
        render=partial(_render, renderer),
        uninstalled=tuple(name for name in project.pins if name not in project.packages),
        incomplete=index.incomplete,
        environment=defaults.switches,
    )
    return ReadProject(fragment, graph, dict(_switches(readings)))


def _misspelled_target(target: str, warehouse: Warehouse, span: Span) -> Iterator[Problem]:
    """A profile need not have the production target. One that nearly has it shows a slip."""
    if target not in warehouse.targets:
        for meant in get_close_matches(target.lower(), warehouse.targets, n=1, cutoff=0.85):
            message = f"the profile has no target named {target}; did you mean {meant}?"
            yield Problem(span, message, blocks=False, classes=())


def _with_namesake(test: DataTest, datasets: Mapping[str, Dataset]) -> DataTest:
    query = test.query
    first = datasets.get(query.datasets[0]) if query and query.datasets else None
    if query and first and first.table in test.columns:
        return replace(test, query=replace(query, namesake=first.table))
    return test


def _render(renderer: Renderer, value: object, conditions: Conditions) -> object:
    root = renderer.index.project.root
    return renderer.under(conditions).value(value, root, root.settings.span())


def _never_parsed(reading: Reading, evaluation: Evaluation) -> bool:
    return not reading.dataset and any(test.discard for test in evaluation.as_written(reading.node.id).tests)


def _lanes(project: Project, warehouse: Warehouse) -> Iterator[Lane]:
    for package in project.packages.values():
        if not package.foreign:
            yield Lane(
                Framework.DBT,
                package.folder,
                package.name,
                dbt_version(package),
                warehouse.adapter,
                project.pins,
            )


def _datasets(readings: Sequence[Reading], index: Index, entries: Sequence[Entry]) -> dict[str, Dataset]:
    descriptions = Descriptions(index.project)
    groups = {
        str(group.get("name")): group.map("owner").get("name") or group.map("owner").get("email")
        for document in entries
        for group in document.fields.seq("groups").maps()
    }
    # A seed that stands for a source is often switched off until someone asks for sample data.
    loaded = sorted((d for it in readings if (d := it.dataset) and d.rows), key=lambda seed: seed.enabled)
    seeds = {seed.table: seed.rows for seed in loaded}
    datasets = {}
    for reading in readings:
        if dataset := reading.dataset:
            if dataset.kind is DatasetKind.SOURCE and dataset.table in seeds:
                dataset = replace(dataset, rows=seeds[dataset.table])
            if owner := groups.get(dataset.owner or ""):
                dataset = replace(dataset, owner=str(owner))
            datasets[dataset.id] = descriptions.added(dataset, index.by_id[dataset.id])
    root = index.project.root
    for missing in (missing for reading in readings for missing in reading.trace.missing):
        if missing.home and missing.id not in datasets:
            kind = DatasetKind.SOURCE if missing.is_source else DatasetKind.MODEL
            span, table = missing.span or root.settings.span(), missing.name.rpartition(".")[2].lower()
            datasets[missing.id] = Dataset(
                missing.id, missing.name, kind, Framework.DBT, span, root.folder, missing.home, table=table
            )
    for dataset in list(datasets.values()):
        if any(parent not in datasets for parent in dataset.parents):
            datasets[dataset.id] = _without_unknown_parents(dataset, datasets)
    return datasets


def _without_unknown_parents(dataset: Dataset, datasets: Mapping[str, Dataset]) -> Dataset:
    parents = tuple(parent for parent in dataset.parents if parent in datasets)
    return replace(dataset, parents=parents, query=None, increment=replace(dataset.increment, value=None))


def _anchored(test: DataTest, datasets: Mapping[str, Dataset]) -> DataTest:
    """Without any mention of a table that does not exist."""
    others = [rule.parent for rule in test.rules if isinstance(rule, Reference)]
    others += [rule.other for rule in test.rules if isinstance(rule, Reconciles)]
    if all(dataset in datasets for dataset in (*test.reads, *others)):
        return test
    dataset = test.dataset if test.dataset in datasets else None
    rules = () if others else test.rules
    return replace(
        test, dataset=dataset, rules=rules, query=None, unreadable="it reads a table that is not defined"
    )


def _scoped(problem: Problem, documents: Documents, index: Index) -> Problem:
    """A properties file that dbt would reject may hold the tests of any dataset that it names."""
    names = documents.names_in(problem.span.file) if problem.span.file.lower().endswith("ml") else []
    return replace(problem, datasets=tuple(dict.fromkeys(d.id for name in names for d in index.named(name))))


def _problems(reading: Reading, tree: Tree) -> Iterator[Problem]:
    dataset = reading.dataset
    if any(test.discard for test in reading.tests) and not dataset:
        return
    for problem in reading.trace.problems:
        if problem.blocks or reading.node.enabled:
            yield replace(problem, datasets=(dataset.id,)) if dataset else problem
    if dataset and dataset.enabled:
        for missing in reading.trace.missing:
            if missing.home is None:
                hint = f"; did you mean {missing.meant}?" if missing.meant else ""
                message = f"no {'source' if missing.is_source else 'model'} is named {missing.name}{hint}"
                # The branch that holds it may be one that dbt would not take.
                certain = bool(dataset.query and not dataset.query.gaps and not reading.trace.consulted)
                span = _mention(missing.name, missing.span or dataset.span, tree)
                yield Problem(span, message, certain, datasets=(dataset.id,))


def _mention(name: str, start: Span, tree: Tree) -> Span:
    """The first line from `start` on that quotes the name; a macro may have made it up instead."""
    quoted = re.compile(rf"""['"]{re.escape(name.rpartition(".")[2])}['"]""")
    lines = enumerate(tree.text(start.file).split("\n")[start.line - 1 :], start.line)
    return next((Span(start.file, number) for number, line in lines if quoted.search(line)), start)


def _imports(readings: Sequence[Reading], project: Project) -> list[tuple[str, str]]:
    wanted = [missing for reading in readings if reading.node.enabled for missing in reading.trace.missing]
    return sorted(
        {(m.home, m.name) for m in wanted if m.home and m.home not in (*project.pins, *project.packages)}
    )


def _inline_semantic_models(index: Index) -> Iterator[Consumer]:
    """Since dbt 1.12 a model's own entry can make it a semantic model."""
    for definition in index.definitions:
        declared = definition.fields.get("semantic_model")
        if declared is True or (isinstance(declared, dict) and declared.get("enabled", True)):
            span = definition.fields.span("semantic_model")
            yield Consumer(ConsumerKind.SEMANTIC_MODEL, definition.name, (definition.id,), span)


def _switches(readings: Sequence[Reading]) -> Iterator[tuple[str, list[Key]]]:
    for reading in readings:
        for test in () if reading.dataset else reading.tests:
            enabled = test.settings.enabled
            if not enabled.value and not enabled.note and (keys := sorted(reading.trace.switches)):
                yield test.id, keys
