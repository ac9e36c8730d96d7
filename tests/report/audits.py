"""Audits built by hand, so that a report can be tested on exactly what matters."""

from dq_location.model.audit import Audit, Coverage, Mutants, State
from dq_location.model.data_test import Basis, DataTest, Kind, Settings
from dq_location.model.dataset import Consumer, ConsumerKind, Dataset, DatasetKind, Framework, Layer
from dq_location.model.evidence import Evidence
from dq_location.model.finding import DefectClass, Finding, Severity, Status, Subject
from dq_location.model.incident import Course, Fate, Harm, Incident, IncidentKind
from dq_location.model.job import Execution, Invocation, Job, Run, Runs, Tool, Trigger
from dq_location.model.proof import Experiment, Fault, FaultKind, Oracle, Outcome, Proof, Trial, Verdict
from dq_location.model.remedy import Fix
from dq_location.model.repository import Lane, Repository
from dq_location.model.rule import Unique
from dq_location.model.span import Location, Setting, Span
from dq_location.model.table import Table
from dq_location.model.values import replace

SCORED = (
    IncidentKind.DUPLICATE_ROW,
    IncidentKind.EMPTY_LOAD,
    IncidentKind.PARTIAL_LOAD,
    IncidentKind.NULL_KEY,
)
CAUGHT = Proof(Oracle.ROW, Outcome.CAUGHT, Basis.OWN_SQL, "a second row")


def dataset(name, **fields):
    base = Dataset(name, name, DatasetKind.MODEL, Framework.DBT, Span(f"models/{name}.sql"), layer=Layer.MART)
    return replace(base, **fields)


def data_test(on, column="id", name="unique", **fields):
    span, rules = Span("models/schema.yml", 7), (Unique((column,)),)
    base = DataTest(
        f"{name}.{on}.{column}", name, Framework.DBT, Kind.GENERIC, span, on, (column,), rules=rules
    )
    return replace(base, **fields)


def run_of(tests, name="nightly", trigger=Trigger.SCHEDULE, **fields):
    chain = (Location(Span("nightly.yml", 3), "schedule"), Location(Span("Makefile", 9), "dbt build"))
    call = Invocation(Tool.DBT, ("build",), chain)
    job = Job(name, "GitHub Actions", chain[0].span, frozenset({trigger}), (call,))
    return Run(job, call, frozenset(test.id for test in tests), **fields)


def finding(id="DQ-2-1", subjects=(("orders", "id"),), **fields):
    base = Finding(
        id=id,
        defect=DefectClass.CANNOT_FAIL,
        rule="warn-only-key-test",
        status=Status.CONFIRMED,
        severity=Severity.MEDIUM,
        title=f"Title of {id}",
        subjects=tuple(Subject(*subject) for subject in subjects),
        locations=(Location(Span("models/schema.yml", 9), "only warns"),),
        fix=Fix("Remove the line."),
    )
    return replace(base, **fields)


def audit_of(findings=(), datasets=None, tests=(), runs=None, problems=(), consumers=(), **fields):
    runs = [run_of(tests)] if runs is None else runs
    repository = Repository(
        lanes=(Lane(Framework.DBT, ".", "shop", "1.11", "snowflake"),),
        datasets={it.id: it for it in ([dataset("orders")] if datasets is None else datasets)},
        tests={test.id: test for test in tests},
        jobs=tuple(run.job for run in runs),
        runs=tuple(runs),
        problems=tuple(problems),
        consumers=tuple(consumers),
    )
    runners = {test: run for run in runs for test in run.tests}
    evidence = Evidence(
        repository,
        shapes={},
        failures=dict.fromkeys(runs, Proof(Oracle.JOB, Outcome.CAUGHT)),
        executions={
            it.id: Execution(Runs.GATING if it.id in runners else Runs.NEVER, it, runners.get(it.id))
            for it in tests
        },
        trials={test.id: Trial(Verdict.EFFECTIVE, (CAUGHT,)) for test in tests},
    )
    coverage = dict.fromkeys(DefectClass, Coverage(State.CHECKED, "0 candidates -> 0 findings"))
    return replace(Audit("shop", evidence, (), {}, tuple(findings), coverage, Mutants(3, 1, 2, 4)), **fields)


def doubling(*path, fate=Fate.SURVIVED, **fields):
    """A fault that doubles the total of the last dataset on its path."""
    before = Table(("day", "total"), ("VARCHAR", "INTEGER"), (("monday", "120"),))
    after = replace(before, rows=(("monday", "240"),))
    harm = Harm(path[-1], before, after, "goes from 120 to 240", path, "total")
    return Course(fate, "a second row", harm=(harm,), harmful=True, **fields)


def harmful_audit():
    """Payments that load twice and reach a dashboard, and an empty load that a test on the way stops."""
    test = data_test("stg_payments", name="has_rows")
    course = doubling("payments", "stg_payments", "revenue")
    proof = Proof(Oracle.INPUT, Outcome.SURVIVED, Basis.OWN_SQL, "a second row", course=course)
    stopped = Course(Fate.STOPPED, caught_by=(test.id,), path=("payments", "stg_payments"), harmful=True)
    return audit_of(
        [finding("dq1-twice", [("revenue", None)], defect=DefectClass.GRAIN, proofs=(proof,))],
        [
            dataset("payments", kind=DatasetKind.SOURCE, layer=Layer.SOURCE),
            dataset("stg_payments", parents=("payments",), layer=Layer.STAGING),
            dataset("revenue", parents=("stg_payments",)),
        ],
        [test],
        consumers=[Consumer(ConsumerKind.EXPOSURE, "board", ("revenue",), Span("models/exposures.yml", 3))],
        incidents={
            Incident(IncidentKind.BATCH_TWICE, "payments"): course,
            Incident(IncidentKind.EMPTY_LOAD, "payments"): stopped,
        },
    )


def full_audit(name="orders"):
    """One of everything that a report can show, with `name` in every place that a repository controls."""
    line = Span(f"models/{name}.yml", 9)
    test = data_test(name, settings=Settings(severity=Setting("warn", line)))
    clean = Table(("status", "id"), ("VARCHAR", "INTEGER"), ((name, "1"),))
    experiment = Experiment((test.id,), {name: clean}, {name: replace(clean, rows=clean.rows * 2)})
    survivor = Proof(Oracle.ROW, Outcome.SURVIVED, Basis.OWN_SQL, "a second row with id = 1", "it only warns")
    confirmed = finding(
        subjects=[(name, "id", test.id)],
        title=f"The key test of {name} only warns",
        locations=(Location(line, "only warns"), Location(test.span, f"the test of {name}")),
        proofs=(replace(survivor, experiment=experiment),),
        fix=Fix("Remove the line.", diff=f"--- a/x\n+++ b/x\n@@ -9 +8,0 @@\n-severity: warn  # {name}\n"),
    )
    flagged = finding(
        "DQ-1-2",
        [("customers", None)],
        defect=DefectClass.GRAIN,
        rule="no-grain-test",
        status=Status.FLAGGED,
        reason=f"the grain was guessed from {name}",
        settle=f'[datasets.customers]\ngrain = ["{name}"]',
    )
    source = dataset("shop.raw", kind=DatasetKind.SOURCE, layer=Layer.SOURCE)
    return audit_of(
        [
            confirmed,
            flagged,
            finding("DQ-2-3", [(name, "note")], status=Status.REFUTED, reason="a twin guards it"),
        ],
        [source, dataset(name, parents=(source.id,), owner=name), dataset("customers", parents=(name,))],
        [test],
        [run_of([test], name)],
        excerpts={line: f"        severity: warn  # {name}"},
        faults={Fault(FaultKind.DUPLICATE, name): (survivor,)},
        incidents={Incident(kind, it): Course(Fate.NOT_RUN) for it in ("customers", name) for kind in SCORED}
        | {
            Incident(IncidentKind.DUPLICATE_ROW, name): Course(Fate.SURVIVED),
            Incident(IncidentKind.EMPTY_LOAD, name): Course(Fate.STOPPED, caught_by=(test.id,)),
        },
    )
