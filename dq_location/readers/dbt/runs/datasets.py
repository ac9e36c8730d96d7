"""dbt's selector grammar over the datasets of any framework, for narrowing an audit."""

import posixpath

from dq_location.model.dataset import Dataset, DatasetKind
from dq_location.model.repository import Repository
from dq_location.readers.dbt.graph import Node, Resource
from dq_location.readers.dbt.runs.methods import Index
from dq_location.readers.dbt.runs.selection import Selector
from dq_location.readers.dbt.runs.spec import Method, Rejected, criteria, from_arguments

_UNANSWERABLE = (Method.STATE, Method.RESULT, Method.SOURCE_STATUS, Method.GROUP, Method.VERSION)


def selected_datasets(repository: Repository, selector: str) -> frozenset[str]:
    """Paths are relative to each dataset's project. Raises `ValueError` for a bad selector."""
    spec = from_arguments([selector], [])
    for criterion in criteria(spec):
        if criterion.method in _UNANSWERABLE:
            raise Rejected(f"{criterion.method}: cannot be used to select datasets")
    names = {lane.project: lane.name for lane in repository.lanes if lane.name}
    nodes = {
        id: _node(dataset, names.get(dataset.project, "")) for id, dataset in repository.datasets.items()
    }
    for consumer in repository.consumers:
        id = f"consumer.{consumer.kind}.{consumer.name}"
        nodes[id] = Node(
            id, Resource.EXPOSURE, consumer.name, ("", consumer.name), "", parents=consumer.datasets
        )
    selected = Selector(Index(nodes, names.get(".", "*"), lambda path: True)).select(spec)
    return selected.intersection(repository.datasets)


def _node(dataset: Dataset, project: str) -> Node:
    path = posixpath.relpath(f"/{dataset.span.file}", f"/{dataset.project}")
    source = dataset.kind is DatasetKind.SOURCE
    fqn = (dataset.package or project, *path.split("/")[1:-1], *dataset.name.split("."))
    return Node(
        dataset.id,
        Resource.MODEL if dataset.kind is DatasetKind.TABLE else Resource(dataset.kind),
        fqn[-1] if source else dataset.name,
        fqn if source else (*fqn[: -len(dataset.name.split("."))], dataset.name),
        path,
        tags=dataset.tags,
        config={
            "materialized": dataset.materialization.value,
            "access": "public" if dataset.public else "protected",
        },
        parents=dataset.parents,
    )
