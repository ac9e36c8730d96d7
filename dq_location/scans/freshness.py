"""A feed can stop and every run stays green.

Missing freshness is confirmed only where the repository shows that rows are expected: a load column, a
freshness or recency declaration, or an incremental model that the feed drives. It is flagged where a tag or
a description says that the table is at rest, or where a statistical monitor or a sensor may notice.
"""

from collections.abc import Iterable, Iterator

from dq_location.facts.controls import is_about_time
from dq_location.facts.index import Facts
from dq_location.facts.inference import inferred
from dq_location.facts.settings import dataset_setting
from dq_location.model.claim import COUNT, Claim
from dq_location.model.data_test import DataTest, Kind
from dq_location.model.dataset import CURRENT_TIME, DatasetKind, Framework
from dq_location.model.finding import DefectClass, Subject
from dq_location.model.ground import Point, declared, derived
from dq_location.model.job import Runs
from dq_location.model.proof import Fault, FaultKind, Oracle, Outcome, Weakness
from dq_location.model.remedy import RunTests, add_freshness
from dq_location.model.span import Location, Setting
from dq_location.model.values import replace
from dq_location.scans.feeds import in_use, is_static, looks_silenced, new_rows_expected, other_watchers
from dq_location.scans.groups import Groups
from dq_location.scans.rule import Propose, cite, entry_of
from dq_location.scans.runners import production_of
from dq_location.scans.runs import chain_of, declared_job, identity_of
from dq_location.scans.weakening import weakened
from dq_location.sql.rules import LAST_MODIFIED

_NOT_BY_THRESHOLD = (Weakness.BLIND, Weakness.STALE_SLICE, Weakness.MISSING_COLUMN)
_SILENCING = (
    Weakness.DISABLED,
    Weakness.WARN_ONLY,
    Weakness.THRESHOLD,
    Weakness.UNBOUNDED,
    Weakness.UNREACHABLE,
    *_NOT_BY_THRESHOLD,
)


def no_freshness(facts: Facts, propose: Propose) -> Iterator[Claim]:
    """Nothing checks how old a feed's newest row is.

    When the loader stops, yesterday's rows still pass every column test, and dashboards quietly freeze.

    ```yaml
    sources:
      - name: shop
        tables: [{name: orders}]
    ```

    Fix: declare a load column and an error threshold, or mark the table as static.
    """
    groups, strict = facts.once(Groups), (test for test in _checks(facts) if not facts.weaknesses(test))
    sentinels = {groups.feed(facts.datasets[test.dataset or ""])[0]: test for test in strict}
    for dataset in in_use(facts, DatasetKind.SOURCE, DatasetKind.TABLE):
        if any(map(_is_declared_check, facts.guarding(dataset.id))) and not dataset.static.value:
            continue
        cause, group = groups.feed(dataset)
        expected, column = new_rows_expected(dataset, facts), dataset.load_column.value
        grounds = list(other_watchers(dataset, facts))
        if is_static(dataset, facts) and not looks_silenced(dataset):
            grounds.append(declared(Point.NO_DEFECT, f"{dataset.name} is declared static"))
        if not expected:
            why = "nothing shows that new rows are expected"
            grounds.append(derived(Point.GUESS, why, dataset_setting(dataset, static=True)))
        if not column and (sentinel := sentinels.get(cause)):
            grounds.append(derived(Point.UNSETTLED, f"{facts.cited(sentinel)} may stand for the whole feed"))
        if (run := facts.once(production_of).of_dataset(dataset.id)) and (sensor := run.job.sensor):
            grounds.append(
                derived(
                    Point.UNSETTLED, f"{sensor.note} in the job {run.job.name} ({sensor.span}) may notice it"
                )
            )
        yield propose(
            Subject(dataset.id),
            cause,
            f"{dataset.name} can stop loading and every run stays green",
            cite(dataset.static.origin, "freshness is switched off"),
            entry_of(dataset, f"{dataset.name} has no freshness check"),
            expected,
            headline=f"{COUNT} {group} can stop loading and every run stays green",
            violation=Fault(FaultKind.STALE, dataset.id, (column,) if column else ()),
            advice="Check freshness on a load column, with a threshold that fails.",
            remedies=(add_freshness(dataset.id, column),),
            grounds=grounds,
        )


def freshness_cannot_fail(facts: Facts, propose: Propose) -> Iterator[Claim]:
    """A freshness check only warns, has an incomplete threshold, or reads only recent rows.

    dbt exits 0 on a freshness warning even under `--warn-error`, and skips a threshold with no `period`.

    ```yaml
    freshness:
      warn_after: {count: 6, period: hour}
      error_after: {count: 12}
    ```

    Fix: give it a complete error threshold, on the time at which rows arrived.
    """
    checks = (test for test in _checks(facts) if not _reads_the_clock(test, facts))
    for test, weakness, claim in weakened(facts, propose, checks, *_SILENCING):
        dataset = facts.datasets[test.dataset or ""]
        claim = replace(claim, violation=Fault(FaultKind.STALE, dataset.id), faults=(), also=())
        if dataset.kind is DatasetKind.SOURCE:
            cause, group = facts.once(Groups).feed(dataset)
            headline = f"{COUNT} {group} have a freshness check that cannot fail"
            subject = Subject(dataset.id, test=test.id)
            claim = replace(claim, subject=subject, cause=cause, other_causes=(), headline=headline)
        advice = "Give the check a complete threshold that fails the job."
        yield claim if weakness in _NOT_BY_THRESHOLD else replace(claim, advice=advice)


def freshness_from_metadata(facts: Facts, propose: Propose) -> Iterator[Claim]:
    """A freshness check reads when the table was last touched, not when a row last arrived.

    A loader that runs and brings nothing, a reclustering or a grant all reset that time.

    ```yaml
    freshness:
      error_after: {count: 12, period: hour}  # and no loaded_at_field
    ```

    Fix: name the column that says when each row was loaded.
    """
    places = (
        (
            test,
            Location(test.span, "dbt reads metadata, which any write resets; before 1.7 it skips the check"),
        )
        for test in _checks(facts)
        if test.query and LAST_MODIFIED in test.query.text
        if test.enabled and Weakness.WARN_ONLY not in facts.weaknesses(test)
    )
    return _wrong_time(
        places, "no load column, so a feed with no new rows can pass", Point.NEEDS_NO_INPUT, facts, propose
    )


def freshness_from_clock(facts: Facts, propose: Propose) -> Iterator[Claim]:
    """A freshness check takes the current time for the time of the last load, so it is always fresh.

    ```yaml
    loaded_at_field: current_timestamp
    ```

    Fix: name the column that says when each row was loaded.
    """
    places = (
        (test, Location(_load_column(test, facts).origin or test.span, "this is the current time"))
        for test in _checks(facts)
        if _reads_the_clock(test, facts)
    )
    return _wrong_time(places, "the clock, so it is never stale", Point.DEAD, facts, propose)


def freshness_never_checked(facts: Facts, propose: Propose) -> Iterator[Claim]:
    """Freshness is declared and no job checks it.

    `dbt build` never looks at freshness; only `dbt source freshness` does.

    ```yaml
    - run: dbt build
    ```

    Fix: add the freshness command to the job, before the build.
    """
    automated = any(not run.uncertain for run in facts.repository.runs)
    for test in _checks(facts):
        execution = facts.evidence.executions[test.id]
        run = execution.run
        idle = execution.runs is Runs.NEVER if run else execution.runs is Runs.UNKNOWN and automated
        if test.kind is not Kind.FRESHNESS or not test.enabled or not idle:
            continue
        name = facts.name(test.dataset)
        elsewhere = "no scheduled or deploying job here reads these tables, so production may run elsewhere"
        yield propose(
            Subject(test.dataset, test=test.id),
            f"{test.framework} {test.project}",
            f"The freshness of {name} is declared and no job checks it",
            Location(run.invocation.span, "does not check freshness") if run else None,
            *(chain_of(run)[1:] if run else ()),
            Location(test.span, f"the freshness of {name}"),
            headline=f"The freshness of {COUNT} tables is declared and no job checks it",
            violation=Fault(FaultKind.STALE, test.dataset or ""),
            advice="Check freshness in the job that reads these tables.",
            proofs=(inferred(Oracle.STALE, f"no new row in {name}", "no job checks its freshness"),),
            also=(DefectClass.NEVER_RUNS,) if run else (),
            remedies=(RunTests((test.id,), run),) if run else (),
            grounds=[
                derived(Point.NEVER_RUNS, execution.reason),
                *([] if run else [derived(Point.UNSETTLED, elsewhere, declared_job(test))]),
            ],
        )


def no_freshness_step(facts: Facts, propose: Propose) -> Iterator[Claim]:
    """A project declares no freshness, and its production job would not check any.

    That does no harm by itself, but a threshold added later would have no effect.

    ```yaml
    - run: dbt build  # and no dbt source freshness
    ```

    Fix: add the freshness command along with the first threshold.
    """
    production = facts.once(production_of)
    settled = {t.project for t in facts.tests if t.kind is Kind.FRESHNESS and t.framework is Framework.DBT}
    for dataset in facts.own(DatasetKind.SOURCE):
        run = production.of_dataset(dataset.id)
        # Only dbt checks freshness with a command of its own.
        if not run or dataset.framework is not Framework.DBT or dataset.project in settled:
            continue
        if dataset.static.value or not facts.use(dataset.id).consumed:
            continue
        settled.add(dataset.project)
        if not any("freshness" in call.arguments for call in run.job.invocations):
            yield propose(
                Subject(None),
                identity_of(run),
                f"The job {run.job.name} has no freshness step",
                *chain_of(run),
                advice="Add a freshness step along with the first threshold.",
                grounds=[derived(Point.PREREQUISITE, "a new freshness threshold has no effect without it")],
            )


def _load_column(test: DataTest, facts: Facts) -> Setting[str | None]:
    return facts.datasets[test.dataset or ""].load_column


def _reads_the_clock(test: DataTest, facts: Facts) -> bool:
    return test.kind is Kind.FRESHNESS and not test.columns and _load_column(test, facts).note == CURRENT_TIME


def _wrong_time(
    places: Iterable[tuple[DataTest, Location]], source: str, point: Point, facts: Facts, propose: Propose
) -> Iterator[Claim]:
    groups = facts.once(Groups)
    unproved = (inferred(Oracle.STALE, "loads that add no row", "the check reads no column"),)
    for test, place in places:
        dataset = facts.datasets[test.dataset or ""]
        feed, _ = groups.feed(dataset)
        survivors = tuple(p for p in facts.evidence.trials[test.id].proofs if p.outcome is Outcome.SURVIVED)
        title = f"The freshness of {dataset.name} is read from {source}"
        yield propose(
            Subject(dataset.id, test=test.id),
            dataset.project,
            title,
            place,
            Location(test.span, "the check"),
            grounds=[derived(point, f"it is read from {source}")],
            headline=f"The freshness of {COUNT} tables is read from {source}",
            other_causes=(feed,),
            violation=Fault(FaultKind.STALE, dataset.id),
            advice="Name the column that says when each row was loaded.",
            proofs=survivors or unproved,
        )


def _is_declared_check(test: DataTest) -> bool:
    return test.kind is Kind.FRESHNESS or (bool(test.rules) and is_about_time(test))


def _checks(facts: Facts) -> Iterator[DataTest]:
    for test in facts.tests:
        dataset = facts.datasets.get(test.dataset or "")
        if dataset and not dataset.static.value and _is_declared_check(test):
            yield test
