"""What reading one node gives."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from dq_location.model.data_test import DataTest
from dq_location.model.dataset import Consumer, Dataset
from dq_location.model.policy import Waiver
from dq_location.readers.dbt.graph import Node
from dq_location.readers.dbt.templates.renderer import Renderer
from dq_location.readers.dbt.templates.scope import Trace


@dataclass(slots=True)
class Reading:
    node: Node
    dataset: Dataset | None = None
    # A test node's one test, or a dataset's freshness and constraints.
    tests: tuple[DataTest, ...] = ()
    consumer: Consumer | None = None
    waivers: tuple[Waiver, ...] = ()
    # What dbt allows only one node to have, where that is not the node's id.
    identity: str = ""
    trace: Trace = field(default_factory=Trace)


class Plan(NamedTuple):
    """How to read one node. It can be followed again under a job's target and variables."""

    read: Callable[[Renderer], Reading]
    # The one file of a model or a singular test that it reads, or else the one that declares it.
    # The cache takes its reading to depend on no other model's file.
    file: str
    # Whether it is worth sending to another process.
    slow: bool = False


def follow(plan: Plan, renderer: Renderer) -> Reading:
    with renderer.tracing() as trace:
        reading = plan.read(renderer)
    reading.trace = trace
    return reading
