"""A test is declared, and no job would stop if it failed.

That nothing runs a test is confirmed only where a scheduled or deploying job in the repository handles its
dataset. Otherwise production may run elsewhere, and the finding is flagged.
"""

from collections import defaultdict
from collections.abc import Iterator

from dq_location.facts.controls import violation_of
from dq_location.facts.execution import closeness, could_run, exercises, tables_seen
from dq_location.facts.index import Facts
from dq_location.facts.inference import inferred
from dq_location.model.claim import COUNT, Claim
from dq_location.model.data_test import Basis, DataTest, Kind
from dq_location.model.finding import DefectClass, Subject
from dq_location.model.ground import Ground, Point, Source, declared, derived
from dq_location.model.job import Run, Runs, Trigger
from dq_location.model.proof import Oracle, Outcome, Proof
from dq_location.model.remedy import LetFail, Respell, RunTests
from dq_location.model.span import Location
from dq_location.model.values import replace
from dq_location.scans.mandatory import is_seed
from dq_location.scans.rule import Propose, decision, listed, subject_of
from dq_location.scans.runners import (
    builds_without_tests,
    closest_gates,
    covers,
    gating_runs,
    misselects,
    production_of,
    projects_tested_in_production,
    run_unattended,
    unselected,
)
from dq_location.scans.runs import chain_of, command_of, declared_job, identity_of
from dq_location.scans.weakening import classes_served, is_discarded


def discarded_declaration(facts: Facts, propose: Propose) -> Iterator[Claim]:
    """The framework drops a test's declaration without failing.

    A misspelled key, a repeated key, a name that matches no model or an audit that no model lists all leave
    a test in the file that no run has ever seen.

    ```yaml
    - name: order_id
      data_test: [unique, not_null]
    ```

    Fix: correct the declaration.
    """
    for test in facts.tests:
        if not (discard := test.discard) or not is_discarded(test):
            continue
        respell = discard.written and discard.meant
        unsaid = discard.meant and discard.meant not in discard.reason
        problem = discard.reason + (f" (did you mean {discard.meant}?)" if unsaid else "")
        grounds = [derived(Point.NEVER_RUNS if discard.by_variable else Point.DEAD, problem)]
        # Dropped for its place, it would not load in the right one either.
        left_over = test.kind is Kind.SINGULAR and test.query is None and discard.written is None
        if test.dataset not in facts.datasets and (test.kind is Kind.GENERIC or left_over):
            grounds.append(derived(Point.HARMLESS, "it names no dataset that exists"))
        if discard.doubt:
            grounds.append(derived(Point.UNSETTLED, discard.doubt, declared_job(test)))
        if discard.by_variable and not facts.once(production_of).of_test(test):
            why = "no production job here handles its dataset, so one elsewhere may set the variable"
            grounds.append(derived(Point.UNSETTLED, why, declared_job(test)))
        yield propose(
            subject_of(test),
            # Each slip of the pen is a cause of its own; one pattern that drops many tests is one.
            f"{discard.span.file if respell else test.project} {discard.reason}",
            f"{facts.describe(test)} is never loaded: {problem}",
            Location(discard.span, problem),
            Location(test.span, facts.describe(test)),
            headline=f"{COUNT} tests are never loaded: {problem}",
            violation=violation_of(test),
            advice=f"Change {discard.written} to {discard.meant}." if respell else "Correct the declaration.",
            proofs=(_lost(discard.reason),),
            remedies=(Respell(discard.span, discard.written or "", discard.meant or ""),) if respell else (),
            also=(*classes_served(test), *([DefectClass.CANNOT_FAIL] if discard.by_variable else ())),
            grounds=grounds,
        )


def swallowed_failure(facts: Facts, propose: Propose) -> Iterator[Claim]:
    """A job runs tests and stays green when they fail.

    `|| true`, a pipe without `pipefail`, `continue-on-error` and a result that Python only prints all hide
    the exit code. A job on pull requests does not make up for a nightly one, as it never sees that data.

    ```yaml
    - run: dbt build | tee build.log
    ```

    Fix: let the command's exit code end the job.
    """
    failures = facts.evidence.failures
    hidden = [run for run in facts.repository.runs if failures[run].outcome is Outcome.SURVIVED]
    gates = facts.once(closest_gates) if hidden else {}
    automated = facts.once(run_unattended) if hidden else set()
    for run in hidden:
        proof, call = failures[run], run.invocation
        culprit = proof.location or call.tolerated or Location(call.span, "its failure is hidden")
        tests = [test for test in facts.tests if test.id in run.tests and exercises(run, test)]
        what = "freshness checks" if all(test.kind is Kind.FRESHNESS for test in tests) else "tests"
        exposed = [test for test in tests if test.id not in gates or not covers(gates[test.id], run)]
        # Whoever starts a job by hand watches it, and the job that starts by itself is the one to mend.
        unwatched = exposed
        if not closeness(run.job) and not automated.isdisjoint(run.tests):
            unwatched = [test for test in exposed if test.id not in automated and not run.uncertain]
        # Where it is not known what the command runs, or nothing is exposed, the job is the subject.
        named = exposed and not (unwatched and run.uncertain)
        for test in (unwatched or exposed) if named else (exposed or tests)[:1]:
            grounds = [
                Ground(
                    Source.DERIVED if proof.basis is Basis.STATIC else Source.RAN, Point.DEAD, proof.reason
                )
            ]
            grounds += decision(culprit.span, facts)
            if call.reported:
                grounds.append(declared(Point.DECISION, "the step still fails, and its job tells someone"))
            if not exposed:
                other = gates[test.id]
                grounds.append(
                    derived(
                        Point.CONTROLLED,
                        f"{other.job.name} ({other.invocation.span}) runs the same tests and can fail",
                    )
                )
            elif not unwatched:
                grounds.append(
                    derived(
                        Point.HARMLESS,
                        "only a person starts it, and a job that starts by itself runs the same tests",
                    )
                )
            elif run.uncertain:
                grounds.append(
                    derived(Point.UNSETTLED, f"what the command runs is not known: {run.uncertain}")
                )
            elif rival := _undecided_rival(run, test, facts):
                grounds.append(
                    derived(
                        Point.UNSETTLED,
                        f"{rival.job.name} ({rival.invocation.span}) runs the same tests and may fail",
                    )
                )
            failing = facts.describe(test) if named else f"`{command_of(run)}`"
            yield propose(
                subject_of(test) if named else Subject(None),
                f"{culprit.span.file} {run.job.name} {culprit.note}" if call.tolerated else identity_of(run),
                f"The job {run.job.name} stays green when {failing} fails",
                culprit,
                *chain_of(run),
                Location(test.span, facts.describe(test)),
                headline=f"The job {run.job.name} stays green when any of {COUNT} {what} fails",
                violation=violation_of(test) if named else None,
                advice="Let the failure of the tests end the job.",
                proofs=(proof,),
                remedies=(LetFail(run),),
                also=classes_served(test),
                grounds=grounds,
            )


def selector_matches_nothing(facts: Facts, propose: Propose) -> Iterator[Claim]:
    """A job selects tests by a name that matches nothing.

    dbt prints a warning and exits 0, so a renamed tag or folder turns a test step into a green no-op.

    ```yaml
    - run: dbt test --select tag:tide-tables  # the tag is tide_tables
    ```

    Fix: correct the selector.
    """
    lost = defaultdict(list)
    for execution, run in unselected(facts):
        lost[run].append(execution.test)
    for run in facts.repository.runs:
        if not run.unmatched or run.uncertain:
            continue
        meant = {written: meant for written, meant in run.unmatched.items() if meant}
        hint = f" (did you mean {listed(meant.values())}?)" if meant else ""
        problem = f"{listed(run.unmatched)} matches nothing{hint}"
        tests = lost[run] if misselects(run) else []
        harmless = derived(Point.HARMLESS, "the command's other selectors still match")
        for subject in list(map(subject_of, tests)) or [Subject(None)]:
            yield propose(
                subject,
                identity_of(run),
                f"In the job {run.job.name}, {problem}",
                Location(run.invocation.span, problem),
                *chain_of(run)[1:],
                headline=f"In the job {run.job.name}, {problem}, and {COUNT} tests never run",
                advice="Correct the selector, or remove it.",
                proofs=(inferred(Oracle.JOB, "a failure of a test that it was meant to select", problem),),
                remedies=tuple(Respell(run.invocation.span, *pair) for pair in meant.items()),
                grounds=[derived(Point.DEAD, problem) if misselects(run) else harmless],
            )


def unselected_test(facts: Facts, propose: Propose) -> Iterator[Claim]:
    """A production job builds a dataset, and no job runs its tests on rows.

    The job may have no test step, a selector may drop the test, or `--empty` may leave it nothing to see.

    ```yaml
    - run: dbt run
    ```

    Fix: run the tests in the job that builds the dataset.
    """
    reviewed = any(Trigger.PULL_REQUEST in run.job.triggers for run in facts.repository.runs)
    left_out = [(execution, run) for execution, run in unselected(facts) if not misselects(run)]
    patterns = builds_without_tests(left_out)
    selected = {test for run in gating_runs(facts) if not run.empty for test in run.tests}
    for execution, run in left_out:
        test, alike = execution.test, patterns.get(run, ())
        cause, note, problem = _omission(run, test)
        shared = f"{len(alike)} commands build without testing, so nothing enforces" if alike else problem
        grounds = []
        if test.kind is Kind.UNIT and run.tests and not reviewed:
            why = "unit tests belong in pull-request checks, and the repository shows none"
            grounds.append(derived(Point.UNSETTLED, why, declared_job(test)))
        if test.id in selected and all(is_seed(name, facts) for name in test.reads):
            grounds.append(
                derived(Point.HARMLESS, "a seed only changes with a commit, and another job tests it")
            )
        yield _idle(
            propose(
                subject_of(test),
                min(alike, default=cause),
                f"{problem} {facts.describe(test)}",
                Location(run.invocation.span, note),
                *chain_of(run)[1:],
                headline=f"{shared} {COUNT} tests",
                advice="Run these tests on real rows in the job that builds their datasets.",
                remedies=(RunTests((test.id,), run),),
                grounds=grounds,
            ),
            execution.reason,
            facts,
        )


def no_job_in_sight(facts: Facts, propose: Propose) -> Iterator[Claim]:
    """No job in the repository runs a test, and none builds its dataset in production either.

    Production may run from dbt Cloud or another repository, so this is one flagged finding and never more.

    ```text
    models/ and tests/, and no workflow, DAG or container that runs them
    ```

    Fix: declare the job in `dq-scan.toml`, or add one.
    """
    automated = any(not run.uncertain for run in facts.repository.runs)
    for test in facts.tests:
        execution = facts.evidence.executions[test.id]
        if execution.runs is Runs.UNKNOWN and not execution.run:
            if test.kind is Kind.FRESHNESS and automated:
                continue
            why = "no scheduled or deploying job here handles these datasets, so production may run elsewhere"
            claim = propose(
                subject_of(test),
                "",
                f"No job in the repository runs {facts.describe(test)}",
                headline=f"No job in the repository runs {COUNT} of its tests",
                advice="Declare the job that runs them, or add one.",
                grounds=[derived(Point.UNSETTLED, why, declared_job(test))],
            )
            yield _idle(claim, execution.reason, facts)


def unreadable_job(facts: Facts, propose: Propose) -> Iterator[Claim]:
    """The only job that might run some tests cannot be followed from the files.

    A remote workflow, a dbt Cloud trigger or a command built at run time may run everything or nothing.

    ```yaml
    - run: dbt build --select ${{ inputs.models }}
    ```

    Fix: declare the job's command in `dq-scan.toml`, or point to its `run_results.json`.
    """
    executions = (facts.evidence.executions[test.id] for test in facts.tests)
    unknown = [
        e for e in executions if e.runs is Runs.UNKNOWN and e.run and facts.use(e.test.dataset).consumed
    ]
    reasons = {execution.run: execution.reason for execution in unknown if execution.run}
    if unknown:
        tests = f"{len(unknown):,} tests" if len(unknown) > 1 else facts.describe(unknown[0].test)
        places = (Location(run.invocation.span, reason) for run, reason in reasons.items())
        yield propose(
            Subject(None),
            "",
            f"The files do not show whether {tests} can stop a job",
            *places,
            advice="Declare what the job runs, or point to its results.",
            grounds=[derived(Point.UNSETTLED, unknown[0].reason, declared_job(unknown[0].test))],
        )


def untested_in_production(facts: Facts, propose: Propose) -> Iterator[Claim]:
    """Tests run on pull requests, and not where production builds their datasets.

    They catch a bad change, and miss the bad data that arrives overnight. This is confirmed where a job
    builds on a schedule and production runs none of the project's tests; otherwise it is hardening.

    ```yaml
    - run: dbt run  # nightly; only the pull-request job has dbt build
    ```

    Fix: run them in the production job too.
    """
    production, gates = facts.once(production_of), facts.once(closest_gates)
    watched = projects_tested_in_production(facts)
    for test in facts.tests:
        gate = gates.get(test.id)
        run = production.of_test(test) if gate and not gate.job.in_production else None
        idle = facts.evidence.executions[test.id].runs is Runs.NEVER
        if gate and run and not idle and test.kind is not Kind.UNIT and test.id not in run.tests:
            why = f"only the job {gate.job.name} runs it, on changes and not on the data that arrives"
            blind = Trigger.SCHEDULE in run.job.triggers and (test.framework, test.project) not in watched
            claim = propose(
                subject_of(test),
                identity_of(run),
                f"The job {run.job.name} does not run {facts.describe(test)} on production data",
                Location(run.invocation.span, "builds without testing"),
                headline=f"The job {run.job.name} does not run {COUNT} tests on production data",
                advice="Run these tests in the production job too.",
                remedies=(RunTests((test.id,), run),),
                grounds=() if blind else [derived(Point.HARMLESS, why)],
            )
            yield _idle(claim, why, facts)


def unheard_failure(facts: Facts, propose: Propose) -> Iterator[Claim]:
    """A scheduled job is the only one to run some tests, and nothing shows that anyone is told when it fails.

    Nobody watches a nightly job, so it can stay red for weeks.

    ```yaml
    on: {schedule: [{cron: "0 5 * * *"}]}  # and no step with `if: failure()`
    ```

    Fix: send its failures to a channel or a pager.
    """
    runners = defaultdict(set)
    for run in gating_runs(facts):
        for test in run.tests:
            runners[test].add((run.job.span, run.job.name))
    for run in gating_runs(facts):
        job = run.job
        if (
            Trigger.SCHEDULE in job.triggers
            and not job.notifies
            and any(len(runners[t]) == 1 for t in run.tests)
        ):
            yield propose(
                Subject(None),
                f"{job.span.file} {job.name}",
                f"Nothing shows that anyone hears when the job {job.name} fails",
                Location(job.span, "the only runner of some tests"),
                advice="Notify a channel or a pager when the job fails.",
                grounds=[derived(Point.HARMLESS, "an alert may be set up outside the repository")],
            )


def _undecided_rival(hidden: Run, test: DataTest, facts: Facts) -> Run | None:
    """A run of the test, as near to production, of which it is not known whether it gates."""
    execution = facts.evidence.executions[test.id]
    rival = execution.run if execution.runs is Runs.UNKNOWN else None
    return rival if rival and not rival.uncertain and covers(rival, hidden) else None


def _omission(run: Run, test: DataTest) -> tuple[str, str, str]:
    """Its cause, a note for the command, and a title that lacks only the tests."""
    cause, command = identity_of(run), f"`{command_of(run)}` in the job {run.job.name}"
    if not could_run(run, test):
        problem = f"The job {run.job.name} handles the tables, and no {test.framework} step enforces"
        return f"{cause} {test.framework}", "handles the tables", problem
    if run.tests and not run.empty:
        return cause, "leaves tests out", f"{command} leaves out"
    note = f"runs on {tables_seen(run)}" if run.empty else "runs no tests"
    return cause, note, f"{command} {note}, so nothing enforces"


def _idle(claim: Claim, reason: str, facts: Facts) -> Claim:
    """Adds what every claim about a test that no job runs says."""
    test = facts.test(claim.subject.test or "")
    return replace(
        claim,
        locations=(*claim.locations, Location(test.span, facts.describe(test))),
        violation=violation_of(test),
        proofs=(_lost(reason),),
        also=classes_served(test),
        grounds=(*claim.grounds, derived(Point.NEVER_RUNS, reason)),
    )


def _lost(reason: str) -> Proof:
    return inferred(Oracle.JOB, "a failure of the test", reason)
