"""Consumers that live in other repositories."""

from collections.abc import Collection, Mapping

from dq_location.model.dataset import Consumer, ConsumerKind, DatasetKind
from dq_location.model.repository import Repository
from dq_location.model.values import replace

# A project's name and one of its models, in lower case.
Foreign = tuple[str, str]


def foreign_reads(repository: Repository) -> tuple[Foreign, ...]:
    """Cross-project refs, and the sources in use, any of which may be named after another project."""
    exposed = {dataset for consumer in repository.consumers for dataset in consumer.datasets}
    sources = [
        (dataset.name.partition(".")[0], dataset.name.partition(".")[2])
        for dataset in repository.datasets.values()
        if dataset.kind is DatasetKind.SOURCE and (dataset.id in exposed or repository.children(dataset.id))
    ]
    return tuple(
        sorted({(project.lower(), name.lower()) for project, name in (*repository.imports, *sources)})
    )


def with_neighbours(repository: Repository, reads: Mapping[str, Collection[Foreign]]) -> Repository:
    """Each neighbour, by name, becomes a consumer of the models that it reads here."""
    projects = {(lane.framework, lane.project): lane.name.lower() for lane in repository.lanes}
    models = {
        (projects.get((dataset.framework, dataset.project), ""), dataset.name.lower()): dataset.id
        for dataset in repository.datasets.values()
        if dataset.kind is not DatasetKind.SOURCE and dataset.package is None
    }
    consumers = [
        Consumer(ConsumerKind.ELSEWHERE, f"the repository {neighbour}", read)
        for neighbour, wanted in reads.items()
        if (read := tuple(models[name] for name in sorted(wanted) if name in models))
    ]
    return replace(repository, consumers=(*repository.consumers, *consumers))
