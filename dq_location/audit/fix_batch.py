"""Drafts patches, and reads the repository once more with all of them in place."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache

from msgspec import Struct

from dq_location.audit.laboratories import laboratory_of, twin_of
from dq_location.audit.pipeline import Options, evidence_of, read, shapes_that_hold
from dq_location.fixes.drafts import Drafter
from dq_location.fixes.files import Declined
from dq_location.fixes.patch import applied, edits_for
from dq_location.fixes.workbench import Draft, UnitTestFor, Workbench
from dq_location.model.audit import Audit
from dq_location.model.data_test import DataTest, UnitCase
from dq_location.model.dataset import DatasetKind
from dq_location.model.proof import Fault, FaultKind, Oracle, Proof, not_run
from dq_location.model.remedy import AddTest, AddUnitTest, Attempt, Edit, Goal
from dq_location.model.table import Table
from dq_location.oracles.fix.clean_rows import CleanRows
from dq_location.oracles.fix.effects import Effects
from dq_location.oracles.fix.time_keys import with_time_column
from dq_location.oracles.laboratory import Laboratory
from dq_location.readers.seeds import whole_seed
from dq_location.readers.tree import Tree, Unreadable
from dq_location.twin.tables import times
from dq_location.workers import spread


class Patched(Struct, frozen=True):
    """The repository with every attempt in place, on the rows of the twin as it was."""

    effects: Effects
    # See `Effects.tests_of`.
    brought: Mapping[Attempt, list[DataTest] | None]
    laboratory: Laboratory
    clean: CleanRows


class Batch:
    def __init__(self, goals: Collection[Goal], audit: Audit, tree: Tree, options: Options) -> None:
        self._audit, self._tree, self._options = audit, tree, options
        self._tested = {it.dataset for goal in goals for it in goal.remedies if isinstance(it, AddTest)}
        self.bench = Workbench(tree, audit.evidence, _unit_tests(goals, audit, tree), self._time_columns)
        self._drafter = Drafter(self.bench)
        self._drafts: dict[Attempt, tuple[Draft, ...]] = {}

    def attempt(self, goal: Goal, together: Collection[str]) -> Attempt | Proof:
        """Or else why there is no patch. `together` holds the tests that are made strict along with it."""
        goal = with_time_column(goal, self._audit.evidence, self._time_columns)
        try:
            drafts = tuple(self._drafter.draft(remedy, together) for remedy in goal.remedies)
        except Declined as refusal:
            return not_run(Oracle.FIX, f"no patch: {refusal}")
        except Unreadable as error:
            return not_run(Oracle.FIX, f"no patch: {error.problem.span}: {error.problem.message}")
        files = dict.fromkeys(change.file for draft in drafts for change in draft.changes)
        attempt = Attempt(goal, tuple(files), tuple(it.adds for it in drafts), drafts[0].mutant)
        self._drafts[attempt] = drafts
        return attempt

    def drafts(self, attempts: Iterable[Attempt]) -> Iterator[Draft]:
        return (draft for attempt in attempts for draft in self._drafts[attempt])

    def edits(self, attempts: Iterable[Attempt]) -> tuple[Edit, ...]:
        return edits_for(self.drafts(attempts), self.bench)

    def contents(self, attempts: Iterable[Attempt]) -> dict[str, str]:
        """The new contents of each file that they change."""
        return applied(self.edits(attempts), self._tree)

    def overlap(self, attempts: Iterable[Attempt], others: Iterable[Attempt]) -> bool:
        """Whether any change is made by both."""
        changes = [change for draft in self.drafts(others) for change in draft.changes]
        return any(change in changes for draft in self.drafts(attempts) for change in draft.changes)

    def patched(self, attempts: Collection[Attempt]) -> Patched:
        before, tree = self._audit.evidence, self._tree.patched(self.contents(attempts))
        repository = read(tree, self._options)
        after = evidence_of(repository, shapes_that_hold(before.shapes, before.repository, repository))
        effects = Effects(before.repository, repository)
        brought = {attempt: effects.tests_of(attempt) for attempt in attempts}
        datasets = {name for tests in brought.values() for test in tests or () for name in test.reads}
        laboratory = laboratory_of(after, tree, only=datasets, patched_from=before)
        return Patched(effects, brought, laboratory, CleanRows(before, laboratory.twin, self._whole_seed))

    def _time_columns(self, dataset: str) -> list[str]:
        return times(twin_of(self._audit.evidence, {dataset, *self._tested}).tables[dataset])

    def _whole_seed(self, name: str) -> Table | None:
        """Also of a source for which a seed stands in."""
        datasets = self._audit.evidence.repository.datasets
        rows = datasets[name].rows if name in datasets else None
        seeds = (it for it in datasets.values() if it.kind is DatasetKind.SEED and it.rows is rows)
        seed = next(seeds, None) if rows else None
        return whole_seed(self._tree, seed.span.file, rows) if seed and rows else rows


def _unit_tests(goals: Iterable[Goal], audit: Audit, tree: Tree) -> UnitTestFor:
    """When a writer first asks for one, they are all searched for, on every core."""
    remedies = (remedy for goal in goals for remedy in goal.remedies)
    asked = list(dict.fromkeys((it.dataset, it.mutant) for it in remedies if isinstance(it, AddUnitTest)))
    laboratory = cache(lambda: laboratory_of(audit.evidence, tree, only=[model for model, _ in asked]))

    def search(request: tuple[str, str | None]) -> tuple[UnitCase, Proof] | None:
        return laboratory().unit_test_for(*request, audit.faults.get(Fault(FaultKind.LOGIC, request[0]), ()))

    @cache
    def found() -> dict[tuple[str, str | None], tuple[UnitCase, Proof] | None]:
        # Before the workers start, so that they share it.
        laboratory()
        return dict(zip(asked, spread(search, asked, per_worker=1), strict=True))

    return lambda model, mutant: found()[model, mutant]
