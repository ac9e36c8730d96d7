"""A change from one commit to another: what became of each name, and of each test that could stop a job."""

from collections.abc import Mapping

from msgspec import Struct

from dq_location.model.data_test import DataTest
from dq_location.model.job import Run, Trigger
from dq_location.model.proof import Oracle, Proof, not_run


class Successors(Struct, frozen=True):
    """From an earlier id to the later one. What was deleted has no entry."""

    datasets: Mapping[str, str]
    tests: Mapping[str, str]
    # By the earlier dataset, only the columns that were renamed.
    columns: Mapping[str, Mapping[str, str]] = {}

    def dataset(self, earlier: str) -> str:
        return self.datasets.get(earlier, earlier)

    def column(self, dataset: str | None, earlier: str) -> str:
        return self.columns.get(dataset or "", {}).get(earlier, earlier)


class Guard(Struct, frozen=True):
    """A test of the base that the change altered, and the tests of the head that may do its work."""

    test: DataTest
    # The kind of job that stopped for it, and that job's run; None where the files show none.
    trigger: Trigger | None
    run: Run | None
    # What it has become, whether or not that can stop a job.
    successor: DataTest | None
    # The tests that can stop such a job: those that read its tables, and those of the models built from them.
    heirs: tuple[DataTest, ...] = ()
    downstream: frozenset[str] = frozenset()

    def untried(self, reason: str) -> "Retrial":
        return Retrial(not_run(Oracle.ROW, reason), tuple(test.id for test in self.heirs))


class Retrial(Struct, frozen=True):
    """What the head's tests made of the faults that a guard catches."""

    # A survivor, if one was found; else a catch, if any fault could be put before both sides.
    proof: Proof
    # The heirs that look at the guard's columns, or that may and could not be asked.
    rivals: tuple[str, ...] = ()
    # The near misses were tried too, and none got through.
    searched: bool = False
    # Its successor catches something that it did not.
    rewritten: bool = False
    # The tests further down that stop the fault in every row that was tried.
    stopped_later: tuple[str, ...] = ()


class Acceptance(Struct, frozen=True):
    """A person's word that a change's losses are meant."""

    reason: str
    # Such as "commit 1a2b3c4".
    origin: str
