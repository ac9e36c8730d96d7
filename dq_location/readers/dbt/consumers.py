"""Reads exposures, semantic models and metrics: the declared readers of a project's tables."""

from dq_location.model.dataset import Consumer, ConsumerKind
from dq_location.model.span import Setting
from dq_location.readers.dbt.config import layer_of, listed
from dq_location.readers.dbt.entries import Entry
from dq_location.readers.dbt.graph import Node, Resource
from dq_location.readers.dbt.reading import Reading
from dq_location.readers.dbt.templates.renderer import Renderer

# Each with the key that names what it reads. A metric names a model only in the form used before dbt 1.6.
READS = {Resource.EXPOSURE: "depends_on", Resource.SEMANTIC_MODEL: "model", Resource.METRIC: "model"}


def read_consumer(resource: Resource, entry: Entry, renderer: Renderer) -> Reading:
    fields, package = entry.fields, entry.package
    name, path = str(fields.get("name")), package.relative(fields.file)
    fqn = package.fqn(fields.file, name)
    section = f"{resource}s".replace("_", "-")
    config = renderer.config(package, section, fqn, layer_of(fields, "tags", "meta"))
    for call in listed(fields.get(READS[resource])):
        renderer.expression(call, package, fields.span(READS[resource]))
    parents, enabled = tuple(renderer.trace.parents), config.flag("enabled", Setting(True)).value
    node_id = f"{resource}.{package.key}.{name}"
    node = Node(node_id, resource, name, fqn, path, path, config.tags(), config.summary(), parents, enabled)
    kind = ConsumerKind.EXPOSURE if resource is Resource.EXPOSURE else ConsumerKind.SEMANTIC_MODEL
    return Reading(
        node, consumer=Consumer(kind, name, parents, fields.span("name")) if enabled and parents else None
    )
