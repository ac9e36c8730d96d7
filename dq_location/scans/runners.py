"""Which run guards each test, and which should have."""

from collections.abc import Iterator

from dq_location.facts.index import Facts
from dq_location.model.data_test import DataTest, Kind
from dq_location.model.dataset import Framework
from dq_location.model.job import Execution, Run, Runs
from dq_location.model.proof import Outcome
from dq_location.scans.execution import closeness, exercises


def gating_runs(facts: Facts) -> list[Run]:
    failures = facts.evidence.failures
    return [
        run for run in facts.repository.runs if failures[run].outcome is Outcome.CAUGHT and not run.uncertain
    ]


def closest_gates(facts: Facts) -> dict[str, Run]:
    """For each test, the gating run that comes nearest to production."""
    tests = facts.repository.tests
    runs = sorted(gating_runs(facts), key=lambda run: closeness(run.job))
    return {test: run for run in runs for test in run.tests if test in tests and exercises(run, tests[test])}


def projects_tested_in_production(facts: Facts) -> set[tuple[Framework, str]]:
    """Those of which a scheduled, deploying or unreadable job runs any data test."""
    runs = [run for run in facts.repository.runs if run.job.in_production or run.uncertain]
    selected = {test for run in runs for test in run.tests}
    tests = (test for test in facts.tests if test.id in selected)
    return {(t.framework, t.project) for t in tests if t.kind not in (Kind.FRESHNESS, Kind.CONSTRAINT)}


def covers(gate: Run, hidden: Run) -> bool:
    return closeness(gate.job) >= closeness(hidden.job)


def misselects(run: Run) -> bool:
    """Whether a selector that matches nothing is the likely reason that tests are left out."""
    return bool(run.unmatched) and (not run.tests or any(run.unmatched.values()))


def unselected(facts: Facts) -> Iterator[tuple[Execution, Run]]:
    """Each test that production leaves out, with the command that should have run it."""
    blamed: dict[tuple[Run, Framework], Run] = {}
    for test in facts.tests:
        execution = facts.evidence.executions[test.id]
        run = execution.run
        if execution.runs is Runs.NEVER and run and test.enabled and test.kind is not Kind.FRESHNESS:
            if (run, test.framework) not in blamed:
                blamed[run, test.framework] = _test_step(run, test, facts)
            yield execution, blamed[run, test.framework]


def _test_step(handler: Run, test: DataTest, facts: Facts) -> Run:
    """The production step that runs this framework's tests; the handler itself if its job has none."""
    if handler.empty:
        return handler
    steps = [run for run in facts.repository.runs if run.job is handler.job and not run.uncertain]
    same_place = [run for run in steps if run.invocation.directory == handler.invocation.directory]
    testing = [run for run in steps if _runs_tests_like(run, test, facts)]
    if testing:
        # The command that is meant to run everything is the one whose selection needs mending.
        others = (run for run in facts.repository.runs if run.job.in_production and not run.uncertain)
        alike = (run for run in others if not run.on_change and _runs_tests_like(run, test, facts))
        testing = [max([testing[0], *alike], key=lambda run: (not run.on_change, len(run.tests)))]
    return [*filter(misselects, same_place), *testing, handler][0]


def _runs_tests_like(run: Run, test: DataTest, facts: Facts) -> bool:
    others = map(facts.test, run.tests)
    kinds = (other for other in others if other.kind not in (Kind.FRESHNESS, Kind.CONSTRAINT))
    return any((other.framework, other.project) == (test.framework, test.project) for other in kinds)
