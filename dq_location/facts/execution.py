"""Whether each test runs, and whether its failure would stop anything."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import pairwise

from dq_location.facts.hints import holds_fixtures
from dq_location.facts.leniency import tolerated_count
from dq_location.model.data_test import DataTest, Kind
from dq_location.model.dataset import DatasetKind, Framework
from dq_location.model.job import Execution, Job, Run, Runs, Tool, Trigger
from dq_location.model.proof import Outcome, Proof
from dq_location.model.repository import Repository
from dq_location.model.values import replace
from dq_location.sql.analysis.emptiness import returns_no_row

_TRIGGERS = (Trigger.MANUAL, Trigger.PULL_REQUEST, Trigger.DEPLOY, Trigger.SCHEDULE)
_BUILDERS = (Tool.DBT, Tool.SQLMESH)
_FRAMEWORKS = {
    Tool.DBT: Framework.DBT,
    Tool.GX: Framework.GX,
    Tool.SODA: Framework.SODA,
    Tool.SQLMESH: Framework.SQLMESH,
    Tool.EXPECT: Framework.EXPECTATIONS,
}


def could_run(run: Run, test: DataTest) -> bool:
    """Whether the command belongs to the test's framework."""
    return _FRAMEWORKS.get(run.invocation.tool) is test.framework


def tables_seen(run: Run) -> str:
    """What an `empty` run's tests read in place of the rows that its job builds."""
    return "another environment's tables" if run.deferred else "empty tables"


def closeness(job: Job) -> int:
    """How near a job comes to the data that arrives each day; 0 if only a person starts it."""
    return max(map(_TRIGGERS.index, job.triggers), default=0)


def is_production(run: Run) -> bool:
    """A package that tries itself on fixtures deploys nothing, nor does a check that a merge only repeats."""
    call, triggers = run.invocation, run.job.triggers
    repeated = Trigger.PULL_REQUEST in triggers and Trigger.SCHEDULE not in triggers
    words = [word for argument in call.arguments for word in argument.split("=", 1)]
    folders = (folder for flag, folder in pairwise(words) if flag.endswith("project-dir"))
    rehearsal = repeated or any(map(holds_fixtures, (call.directory or "", *folders)))
    return run.job.in_production and not run.uncertain and not rehearsal


class Production:
    """Which scheduled or deploying run handles each dataset."""

    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._by_dataset: dict[str, Run] = {}
        self._by_project: dict[tuple[Framework, str], Run] = {}
        runs = [run for run in repository.runs if is_production(run)]
        runs.sort(
            key=lambda run: (run.invocation.tool not in _BUILDERS, -closeness(run.job), -len(run.builds))
        )
        for run in runs:
            self._claim(run, run.builds)
        for run in runs:
            tests = [repository.tests[test] for test in run.tests if test in repository.tests]
            self._claim(run, frozenset(test.dataset for test in tests if test.dataset))
            for test in tests:
                self._by_project.setdefault((test.framework, test.project), run)

    def _claim(self, run: Run, handled: frozenset[str]) -> None:
        datasets = self._repository.datasets
        fresh = [datasets[name] for name in handled if name in datasets and name not in self._by_dataset]
        for dataset in fresh:
            self._by_dataset[dataset.id] = run
            self._by_project.setdefault((dataset.framework, dataset.project), run)
        for name in self._repository.ancestors(dataset.id for dataset in fresh):
            # Nothing builds a source, so whoever reads it handles it.
            if name in datasets and datasets[name].kind in (DatasetKind.SOURCE, DatasetKind.SEED):
                self._by_dataset.setdefault(name, run)

    @cached_property
    def _selected(self) -> set[str]:
        return {test for run in self._repository.runs for test in run.tests}

    def of_dataset(self, dataset: str) -> Run | None:
        return self._by_dataset.get(dataset)

    def of_test(self, test: DataTest) -> Run | None:
        dataset = self._repository.datasets.get(test.dataset or "")
        run = self._by_dataset.get(test.dataset or "")
        # A table that only a job started by hand checks may be one that only such a job loads.
        unplaced = dataset is None or (dataset.kind is DatasetKind.TABLE and test.id not in self._selected)
        if run is None and unplaced:
            run = self._by_project.get((test.framework, test.project))
        # A job that only checks a model's table says nothing about where the model is built and tested.
        if run and test.framework in (Framework.DBT, Framework.SQLMESH) and not could_run(run, test):
            return None
        return run


def executions_of(repository: Repository, failures: Mapping[Run, Proof]) -> dict[str, Execution]:
    selecting = defaultdict(list)
    for run in sorted(repository.runs, key=lambda run: -closeness(run.job)):
        for test in run.tests:
            selecting[test].append(run)
    production = Production(repository)
    return {
        test.id: _execution(test, selecting.get(test.id, ()), production.of_test(test), failures)
        for test in repository.tests.values()
    }


def exercises(run: Run, test: DataTest) -> bool:
    """Whether a run that selects the test really puts rows before it."""
    return run.variants.get(test.id, test).enabled and (not run.empty or test.kind is Kind.UNIT)


def _execution(
    test: DataTest, selecting: Sequence[Run], handler: Run | None, failures: Mapping[Run, Proof]
) -> Execution:
    live = [run for run in selecting if exercises(run, test) and not _waits_for_an_edit(run, handler)]
    runs = _deciding(live, handler)
    by_outcome = defaultdict(list)
    for run in runs:
        outcome = Outcome.NOT_RUN if run.uncertain else failures[run].outcome
        by_outcome[outcome].append(run)
    if gating := by_outcome[Outcome.CAUGHT]:
        if heeding := [run for run in gating if not failures[run].hides_warnings]:
            return _strictest(Runs.GATING, test, heeding, "")
        return Execution(Runs.GATING, test, gating[0])
    unknown, ignored = by_outcome[Outcome.NOT_RUN], by_outcome[Outcome.SURVIVED]
    readable = [run for run in unknown if run.invocation.tool is not Tool.OPAQUE]
    if ignored and not readable:
        execution = _strictest(Runs.IGNORED, test, ignored, "")
        return replace(execution, reason=failures[execution.run or ignored[0]].reason)
    if unknown:
        run = (readable or unknown)[0]
        return _strictest(Runs.UNKNOWN, test, readable or unknown, run.uncertain or failures[run].reason)
    return _idle(test, selecting, handler)


def _deciding(live: Sequence[Run], handler: Run | None) -> Sequence[Run]:
    """A button that someone may press neither guards a job that starts by itself nor clouds its answer."""
    if handler:
        return [run for run in live if not _by_hand(run)]
    if any(closeness(run.job) and not run.uncertain for run in live):
        return [run for run in live if not (_by_hand(run) and run.uncertain)]
    return live


def _by_hand(run: Run) -> bool:
    """A word that was not understood may be the very one that starts the job."""
    shown = bool(run.job.triggers) or not run.uncertain
    return shown and not closeness(run.job) and not run.invocation.unread


def _waits_for_an_edit(run: Run, handler: Run | None) -> bool:
    """New rows change no model's state, so on most nights it selects nothing of what was just rebuilt."""
    if not run.on_change or handler is None or handler.on_change or handler.job is not run.job:
        return False
    nightly = run.job.triggers - {Trigger.MANUAL} == {Trigger.SCHEDULE}
    return nightly and any("state:" in word for word in run.invocation.arguments)


def _idle(test: DataTest, selecting: Sequence[Run], handler: Run | None) -> Execution:
    if test.discard:
        return Execution(Runs.NEVER, test, reason=test.discard.reason)
    if not test.enabled:
        return Execution(Runs.NEVER, test, reason="it is disabled")
    if selecting and not any(run.variants.get(test.id, test).enabled for run in selecting):
        return Execution(Runs.NEVER, selecting[0].variants[test.id], selecting[0], "its job disables it")
    if handler is None:
        return Execution(Runs.UNKNOWN, test, reason="no job in the repository runs it; one elsewhere may")
    if empty := next((run for run in selecting if run.empty), None):
        return Execution(Runs.NEVER, test, empty, f"it only runs on {tables_seen(empty)}")
    if any(_waits_for_an_edit(run, handler) for run in selecting):
        return Execution(Runs.NEVER, test, handler, "its job selects it only after its SQL has changed")
    by_hand = any(not run.uncertain for run in selecting)
    reason = "only a job started by hand runs it" if by_hand else "no job selects it"
    return Execution(Runs.NEVER, test, handler, reason)


def _strictest(runs: Runs, test: DataTest, among: Sequence[Run], reason: str) -> Execution:
    run = among[0]
    if any(test.id in other.variants for other in among):
        run = min(among, key=lambda other: _laxity(other.variants.get(test.id, test)))
    return Execution(runs, run.variants.get(test.id, test), run, reason)


def _laxity(test: DataTest) -> tuple[bool, bool, int, float]:
    settings = test.settings
    tolerated = tolerated_count(settings)
    idle = tolerated is None or (test.query is not None and returns_no_row(test.query))
    return idle, bool(settings.where.value), tolerated or 0, settings.tolerated_share.value
