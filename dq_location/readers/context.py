"""What a framework's reader is given."""

import re
from collections.abc import Sequence

import msgspec
from msgspec import Struct

from dq_location.model.dataset import Dataset, DatasetKind, Framework
from dq_location.model.job import Invocation, Job, Tool
from dq_location.model.policy import Policy
from dq_location.model.span import Span
from dq_location.readers.tree import Tree


class Catalog:
    """Every dataset read so far, so that a check in one framework can guard a model of another."""

    def __init__(self) -> None:
        self.datasets: dict[str, Dataset] = {}
        self._by_table: dict[str, list[str]] = {}

    def add(self, dataset: Dataset) -> None:
        if dataset.id not in self.datasets and dataset.enabled:
            self._by_table.setdefault(dataset.table, []).append(dataset.id)
        self.datasets[dataset.id] = dataset

    def resolve(self, name: str, framework: Framework, span: Span, project: str = ".") -> str:
        """The id of the dataset that a check calls `name`, which is added if no framework defines it."""
        *qualifiers, table = name_parts(name)
        matches = [self.datasets[known] for known in self._by_table.get(table, ())]
        in_schema = [dataset for dataset in matches if name_parts(dataset.name)[-2:-1] == qualifiers[-1:]]
        # Two checks that name different schemas mean different tables.
        compatible = [
            dataset
            for dataset in matches
            if dataset.kind is not DatasetKind.TABLE or not qualifiers or len(name_parts(dataset.name)) == 1
        ]
        if in_schema or compatible:
            return (in_schema or compatible)[0].id
        dataset_id = "table." + ".".join([*qualifiers[-1:], table])
        self.add(Dataset(dataset_id, name, DatasetKind.TABLE, framework, span, project, None, span, table))
        return dataset_id


def name_parts(name: str) -> list[str]:
    """
    >>> name_parts('Shop."Orders"'), name_parts("source/db/public/orders")[-2:]
    (['shop', 'orders'], ['public', 'orders'])
    """
    return [part.strip('"`[] ') for part in re.split(r"[./]", name.lower())]


class Context(Struct, frozen=True):
    tree: Tree
    policy: Policy = Policy()
    jobs: Sequence[Job] = ()
    # No experiment will run, so seed rows and the SQL of tests need not be read.
    static: bool = False
    catalog: Catalog = msgspec.field(default_factory=Catalog)

    def invocations(self, tool: Tool) -> list[tuple[Job, Invocation]]:
        return [(job, call) for job in self.jobs for call in job.invocations if call.tool is tool]
