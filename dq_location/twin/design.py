"""What is worked out before any row exists: each model's SQL, the order of building, and the plan of rows."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import chain

from msgspec import Struct

from dq_location.machine import crash_reason
from dq_location.model.data_test import DataTest
from dq_location.model.dataset import Dataset, DatasetKind
from dq_location.model.loading import Snapshot
from dq_location.model.query import Query, relation
from dq_location.model.repository import reacher
from dq_location.model.rule import Recency, Rule
from dq_location.model.shape import Shape
from dq_location.model.table import Table
from dq_location.model.values import replace
from dq_location.sql.clock import NOW
from dq_location.sql.parse import Untranslatable
from dq_location.sql.predicates import ordered
from dq_location.twin.layout import layout_of
from dq_location.twin.lineage import Lineage
from dq_location.twin.loads import snapshot_query
from dq_location.twin.model_sql import Known, ModelSql, compile_model
from dq_location.twin.probe import Probe
from dq_location.twin.row_sets import Planner
from dq_location.twin.rules import keys_of, predicates_of, solved_rules
from dq_location.twin.stand_ins import Plan
from dq_location.twin.tables import aged, times, values
from dq_location.workers import spread

BUILT_KINDS = (DatasetKind.MODEL, DatasetKind.SNAPSHOT)
# A model takes about 60 ms to compile and build, so that this many take some minutes.
MAX_MODELS = 2500
TOO_MANY = f"the twin builds at most {MAX_MODELS:,} models; select some, or audit one project"


class Model(Struct, frozen=True):
    dataset: Dataset
    # The SQL of a full build, and of a later run where that differs.
    full: ModelSql | None
    later: ModelSql | None = None
    # Why it cannot be built, where that is known beforehand.
    obstacle: str = ""


class Design(Struct, frozen=True, dict=True):
    datasets: Mapping[str, Dataset]
    shapes: Mapping[str, Shape]
    models: Mapping[str, Model]
    # For every table, those that are named outright in some SQL too.
    parents: Mapping[str, Sequence[str]]
    # Each table's parents are in earlier levels.
    levels: Sequence[Sequence[str]]
    plan: Plan

    @cached_property
    def children(self) -> Mapping[str, Sequence[str]]:
        children: dict[str, list[str]] = {}
        for name, parents in self.parents.items():
            for parent in parents:
                children.setdefault(parent, []).append(name)
        return children

    @cached_property
    def ancestors(self) -> Callable[[Iterable[str]], frozenset[str]]:
        return reacher(self.parents)

    @cached_property
    def descendants(self) -> Callable[[Iterable[str]], frozenset[str]]:
        return reacher(self.children)

    @cached_property
    def level(self) -> Mapping[str, int]:
        return {name: depth for depth, level in enumerate(self.levels) for name in level}


def compiled_models(datasets: Mapping[str, Dataset], known: Mapping[str, Known]) -> dict[str, Model]:
    models = [it for it in datasets.values() if it.kind in BUILT_KINDS and it.enabled]
    if len(models) > MAX_MODELS:
        return {it.id: Model(it, None, obstacle=TOO_MANY) for it in models}
    found = spread(lambda dataset: _compiled(dataset, known), models, per_worker=25)
    return {it.id: Model(it, *sql) for it, sql in zip(models, found, strict=True)}


def _compiled(dataset: Dataset, known: Mapping[str, Known]) -> tuple[ModelSql | None, ModelSql | None, str]:
    query, increment = built_query(dataset), dataset.increment.value
    if query is None:
        return None, None, "it has no SQL that can be read"
    # SQL with a gap cannot be run, and may still show what it needs of its inputs.
    gap = f"its SQL is incomplete: {query.gaps[0]}" if query.gaps else ""
    full = later = None
    try:
        full = compile_model(query, known)
        later = compile_model(increment, known) if increment and not increment.gaps else None
    except Untranslatable as error:
        return full, None, gap or ("" if full else str(error))
    except Exception as error:
        return None, None, crash_reason(error)
    return full, later, gap


def built_query(dataset: Dataset) -> Query | None:
    if dataset.query and isinstance(dataset.loading, Snapshot):
        return snapshot_query(dataset.query, dataset.loading)
    return dataset.query


def known_columns(datasets: Mapping[str, Dataset], shapes: Mapping[str, Shape]) -> dict[str, Known]:
    known: dict[str, Known] = {}
    for name in (name for level in levels_of({d.id: d.parents for d in datasets.values()}) for name in level):
        dataset, shape = datasets.get(name), shapes.get(name)
        if dataset is None:
            continue
        if dataset.rows:
            known[name] = Known(frozenset(dataset.rows.columns), complete=bool(dataset.rows.rows))
            continue
        declared = frozenset(column.name for column in dataset.columns)
        if shape is None or shape.unreadable or not dataset.query:
            known[name] = Known(declared)
            continue
        passed = [known.get(parent, Known()) for parent in shape.passes]
        columns = frozenset(shape.columns).union(*(it.columns for it in passed))
        listed = not shape.has_unnamed_columns or (bool(passed) and all(it.complete for it in passed))
        complete = listed and not dataset.query.gaps and not isinstance(dataset.loading, Snapshot)
        known[name] = Known(columns if complete else columns | declared, complete)
    return known


def levels_of(parents: Mapping[str, Sequence[str]]) -> list[list[str]]:
    """Datasets that read each other are left out, with all that comes after them."""
    sorter, levels = TopologicalSorter(parents), []
    with suppress(CycleError):
        sorter.prepare()
    while ready := sorter.get_ready():
        levels.append(sorted(ready))
        sorter.done(*ready)
    return levels


def design_of(
    datasets: Mapping[str, Dataset],
    models: Mapping[str, Model],
    known: Mapping[str, Known],
    shapes: Mapping[str, Shape],
    probes: Iterable[Probe],
    tests: Collection[DataTest],
) -> Design:
    readers = [probe.program for probe in probes]
    parents: dict[str, list[str]] = {name: [] for name in chain(datasets, *(it.datasets for it in readers))}
    parents |= {name: list(dict.fromkeys(inputs_of(model))) for name, model in models.items()}
    levels = levels_of(parents)
    if circular := sorted(models.keys() - set(chain(*levels))):
        models = {
            **models,
            **{name: replace(models[name], obstacle="it is built from itself") for name in circular},
        }
        parents |= {name: [] for name in circular}
        levels.append(circular)
    slices = _slices(tests, known)
    # A test's slice is planned for as if it were a model, so that there are rows on both sides of it.
    order = [*chain(*levels), *slices]
    lineage = Lineage({name: model.full for name, model in models.items() if model.full} | slices, known)
    readers += [model.later.program for model in models.values() if model.later]
    rules = [(test.reads[0], rule) for test in tests if test.reads for rule in test.rules]
    layout = layout_of(order, datasets, lineage, readers, rules)
    seeds = {it.id: _current(it.rows, it.id, rules) for it in datasets.values() if it.rows and it.rows.rows}
    planner = Planner(layout, lineage, shapes, seeds)
    for dataset, rule in rules:
        for column, predicate in predicates_of(rule):
            planner.require((dataset, column), predicate)
    row_sets = planner.row_sets(
        order, parents | {name: it.program.datasets for name, it in slices.items()}, slices
    )
    keys, solved = keys_of(rules, shapes, lineage), solved_rules(rules, layout, lineage)
    plan = Plan(
        layout,
        lineage,
        row_sets,
        planner.allowed,
        planner.usual,
        planner.formats(),
        planner.asked,
        keys,
        seeds,
        planner.seeded,
        solved,
    )
    return Design(
        datasets, shapes, models, {name: parents.get(name, []) for name in chain(*levels)}, levels, plan
    )


def _slices(tests: Iterable[DataTest], known: Mapping[str, Known]) -> dict[str, ModelSql]:
    sliced = {
        (it.reads[0], where, it.dialect): None
        for it in tests
        if it.reads and (where := it.settings.where.value)
    }
    slices = {}
    for dataset, where, dialect in sliced:
        with suppress(Untranslatable):
            query = Query(f"select * from {relation(0)} where {where}", dialect, (dataset,))
            slices[f"{dataset} where {where}"] = compile_model(query, known)
    return slices


def _current(seed: Table, dataset: str, rules: Iterable[tuple[str, Rule]]) -> Table:
    """A seed that stands for a live feed has its load times moved up to the twin's clock."""
    for column in {it.column for name, it in rules if name == dataset and isinstance(it, Recency)} & {
        *times(seed)
    }:
        moments = [
            it for cell in values(seed, column or "") if isinstance(it := ordered(cell or ""), datetime)
        ]
        seed = aged(seed, [column or ""], timedelta(days=(max(moments, default=NOW) - NOW).days + 1))
    return seed


def inputs_of(model: Model) -> Iterator[str]:
    read = (name for sql in (model.full, model.later) if sql for name in sql.program.datasets)
    return (name for name in (*read, *model.dataset.parents) if name != model.dataset.id)
