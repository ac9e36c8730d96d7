"""Renders a model again, now that its parents are built and its questions can be answered."""

from collections.abc import Mapping, Sequence
from functools import cache, partial

from dq_location.model.dataset import Dataset
from dq_location.model.repository import Template
from dq_location.model.values import replace
from dq_location.model.warehouse import Warehouse
from dq_location.readers.dbt.datasets import built, config_of
from dq_location.readers.dbt.graph_variable import graph_variable
from dq_location.readers.dbt.index import Definition
from dq_location.readers.dbt.reading import Reading
from dq_location.readers.dbt.templates.answers import Answers
from dq_location.readers.dbt.templates.renderer import Renderer

# How long a chain may be of questions that each need the answer to the one before.
MAX_ROUNDS = 10


def templates_of(
    datasets: Mapping[str, Dataset], readings: Sequence[Reading], renderer: Renderer
) -> dict[str, Template]:
    graph = cache(partial(graph_variable, readings, renderer))

    def render(definition: Definition, dataset: Dataset, warehouse: Warehouse) -> Dataset:
        answers = Answers(graph)
        for _ in range(MAX_ROUNDS):
            answering = replace(renderer, answers=answers)
            _, changes = built(definition, config_of(definition, answering), answering)
            if not answers.fetch(warehouse):
                break
        sql = {key: changes[key] for key in ("query", "increment", "written") if key in changes}
        again = replace(dataset, **sql)
        queries = filter(None, (again.query, again.increment.value))
        return again if all(read in datasets for query in queries for read in query.datasets) else dataset

    return {
        dataset.id: partial(render, definition)
        for definition in renderer.index.definitions
        if (dataset := datasets.get(definition.id)) and dataset.asks_warehouse
        if dataset.span == definition.span
    }
