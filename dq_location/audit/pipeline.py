"""One audit: files, model, a proof for every test, claims, their own proofs, findings."""

import gc
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec import Struct

from dq_location.audit.budget import beyond_budget
from dq_location.audit.progress import Progress, silently
from dq_location.audit.unjudged import minding_the_machine
from dq_location.facts.execution import executions_of
from dq_location.facts.index import Facts
from dq_location.facts.scored import scored_incidents
from dq_location.model.audit import Audit, Mutants
from dq_location.model.claim import Claim
from dq_location.model.evidence import Evidence
from dq_location.model.finding import DefectClass, Finding
from dq_location.model.incident import Course, Fate
from dq_location.model.policy import Policy
from dq_location.model.proof import Fault, FaultKind, Oracle, Outcome, Proof, Trial, Verdict, not_run
from dq_location.model.repository import Repository
from dq_location.model.shape import Shape
from dq_location.model.span import Span
from dq_location.model.values import replace
from dq_location.model.wording import internal_error
from dq_location.oracles.job_failure import job_failures
from dq_location.readers.dbt.runs.datasets import selected_datasets
from dq_location.readers.repository import read_repository
from dq_location.readers.tree import Tree, Unreadable
from dq_location.scans.registry import scan
from dq_location.sql.analysis import shape_of
from dq_location.triage.coverage import coverage_of
from dq_location.triage.findings import findings_of
from dq_location.triage.rulings import worth_planting
from dq_location.triage.survivors import survivor_findings
from dq_location.workers import under_way

EVERY_MODEL = "*"
_DATASETS_WORTH_A_COLLECTION = 10_000

_NO_EXPERIMENTS = Trial(Verdict.UNPROVEN, (not_run(Oracle.ROW, "a static audit runs no experiments"),))
_OUT_OF_SCOPE = Trial(Verdict.UNPROVEN, (not_run(Oracle.ROW, "experiments were limited to other datasets"),))
_OUTCOMES = {
    **dict.fromkeys((Fate.STOPPED, Fate.UNGATED), Outcome.CAUGHT),
    **dict.fromkeys((Fate.PARTLY, Fate.SURVIVED), Outcome.SURVIVED),
    Fate.NOT_RUN: Outcome.NOT_RUN,
}


class BadSelector(ValueError):
    """The selector for the models to mutate cannot be read, or selects none."""


class Options(Struct, frozen=True):
    policy: Policy = Policy()
    static: bool = False
    # Have real dbt repeat the experiments behind the findings.
    confirm: bool = False
    progress: Progress = silently
    # A dbt selector for the models on which every logic mutant is tried.
    mutate: str | None = None
    # Give the findings that matter most a proved patch.
    patches: bool = True


def audit(root: Path, options: Options) -> Audit:
    tree = Tree(root, options.policy.exclude)
    return examine(tree, read(tree, options), options)


def read(tree: Tree, options: Options) -> Repository:
    options.progress("Reading", 0, 1)
    repository = read_repository(tree, options.policy, static=options.static)
    if len(repository.datasets) > _DATASETS_WORTH_A_COLLECTION:
        # Half of what reading built is garbage now.
        gc.collect()
    return repository


@minding_the_machine
def examine(
    tree: Tree,
    repository: Repository,
    options: Options,
    *,
    only: frozenset[str] | None = None,
    in_full: bool = False,
    shapes: Mapping[str, Shape] | None = None,
    earlier: Audit | None = None,
) -> Audit:
    """With `only`, experiments run on those datasets alone. `shapes` are known already.

    For the other datasets, the results of an `earlier` audit stand. With `in_full`, those datasets get what
    a whole audit gives them: a score, and the experiments upstream and downstream that their claims need.
    """
    evidence = evidence_of(repository, shapes or {}, static=options.static)
    if earlier:
        kept = {test: earlier.evidence.trials.get(test, untried) for test, untried in evidence.trials.items()}
        evidence = replace(evidence, trials=kept)
    laboratory, mutated = None, models_to_mutate(repository, options)
    if not options.static and only != frozenset():
        # DuckDB takes a while to load, and a static audit never needs it.
        from dq_location.audit.laboratories import laboratory_of, twin_of

        laboratory = laboratory_of(evidence, tree, options.progress, only=only, thorough=mutated)
        tests = [test for test in repository.tests.values() if only is None or only.intersection(test.reads)]
        tests += laboratory.twin.tests.values() if in_full else ()
        evidence = replace(evidence, trials=laboratory.try_tests(tests))

    facts = Facts(evidence)
    claims, crashes = _scan_all(facts)
    faults = dict(earlier.faults) if earlier else {}
    unplanted = Course(
        Fate.NOT_RUN, reason=(_NO_EXPERIMENTS if options.static else _OUT_OF_SCOPE).proofs[0].reason
    )
    # A score of the datasets near a change would say nothing.
    scored = only is None or in_full
    incidents = {
        it: earlier.incidents.get(it, unplanted) if earlier else unplanted
        for it in scored_incidents(repository)
        if only is None or not in_full or it.dataset in only
    }
    if laboratory:
        if only and in_full:
            wanted = _faults((it for it in claims if it.subject.dataset in only), mutated, facts)
            planted_in = {name for it in wanted for name in (it.dataset, it.other) if name}
            laboratory.move_to(twin_of(evidence, only | planted_in, options.progress))
        else:
            wanted = [it for it in _faults(claims, mutated, facts) if only is None or it.dataset in only]
        spared = beyond_budget(wanted, claims, mutated, repository)
        planted, followed = laboratory.plant(
            [it for it in wanted if it not in spared], [*incidents] if scored else []
        )
        faults, incidents = faults | spared | planted, incidents | followed
    findings = findings_of(claims, faults, facts) + survivor_findings(mutated, faults, repository)
    if options.confirm and laboratory:
        from dq_location.audit.replay import confirm

        options.progress("Running dbt", 0, 1)
        findings = confirm(findings, evidence)
    proofs = [proof for trial in evidence.trials.values() for proof in trial.proofs]
    proofs += [proof for results in faults.values() for proof in results]
    return Audit(
        name=tree.root.resolve().name,
        evidence=evidence,
        claims=claims,
        faults=faults,
        findings=findings,
        coverage=coverage_of(facts, claims, findings, crashes),
        mutants=tally(
            proofs,
            laboratory.executed if laboratory else 0,
            incidents.values() if laboratory and scored else (),
        ),
        fail_on=options.policy.fail_on,
        excerpts=excerpts_of(tree, findings),
        incidents=incidents,
        twin=laboratory.summary() if laboratory else {},
    )


def evidence_of(repository: Repository, shapes: Mapping[str, Shape], *, static: bool = False) -> Evidence:
    """All that is known before any test is tried. `shapes` are known already."""
    with shapes_under_way(repository, shapes) as traced:
        failures = job_failures(repository.runs, static=static)
        executions = executions_of(repository, failures)
        untried = dict.fromkeys(repository.tests, _NO_EXPERIMENTS if static else _OUT_OF_SCOPE)
        return Evidence(repository, dict(traced), failures, executions, untried, static)


@contextmanager
def shapes_under_way(
    repository: Repository, known: Mapping[str, Shape]
) -> Iterator[Iterator[tuple[str, Shape]]]:
    """Other cores trace the models' SQL until the shapes are asked for."""
    models = [dataset for dataset in repository.datasets.values() if dataset.query and dataset.enabled]
    with under_way(shape_of, [model for model in models if model.id not in known], per_worker=40) as found:
        yield ((model.id, known[model.id] if model.id in known else next(found)) for model in models)


def shapes_that_hold(shapes: Mapping[str, Shape], before: Repository, after: Repository) -> dict[str, Shape]:
    """Those of the models whose SQL is the same in both."""
    old, new = before.datasets, after.datasets
    same = (name for name in shapes if name in new and new[name].query == old[name].query)
    return {name: shapes[name] for name in same if new[name].increment.value == old[name].increment.value}


def models_to_mutate(repository: Repository, options: Options) -> frozenset[str]:
    """Raises `BadSelector`."""
    if options.mutate is None:
        return frozenset()
    try:
        everything = options.mutate == EVERY_MODEL
        selected = repository.datasets if everything else selected_datasets(repository, options.mutate)
    except ValueError as error:
        raise BadSelector(str(error)) from error
    datasets = map(repository.datasets.__getitem__, selected)
    return frozenset(d.id for d in datasets if d.query and d.enabled and d.package is None)


def check_selector(repository: Repository, options: Options) -> None:
    """Raises `BadSelector`, since a selector that is mistyped would show no survivor."""
    if options.mutate is not None and not models_to_mutate(repository, options):
        raise BadSelector("no model with SQL is selected")


def _scan_all(facts: Facts) -> tuple[tuple[Claim, ...], dict[DefectClass, str]]:
    """A scan that crashes blocks its own class and no other."""
    claims: list[Claim] = []
    crashes = {}
    for defect in DefectClass:
        try:
            claims += scan(defect, facts)
        except Exception as error:
            crashes[defect] = internal_error(error)
    return tuple(claims), crashes


def _faults(claims: Iterable[Claim], mutated: Iterable[str], facts: Facts) -> list[Fault]:
    suspected = worth_planting(claims, facts)
    return list(dict.fromkeys((*suspected, *(Fault(FaultKind.LOGIC, model) for model in sorted(mutated)))))


def tally(proofs: Iterable[Proof], executed: int, courses: Iterable[Course] = ()) -> Mutants:
    """An incident that changes no consumer is no mutant."""
    outcomes = Counter(proof.outcome for proof in proofs)
    outcomes.update(_OUTCOMES[course.fate] for course in courses if course.fate is not Fate.ABSORBED)
    return Mutants(outcomes[Outcome.CAUGHT], outcomes[Outcome.SURVIVED], outcomes[Outcome.NOT_RUN], executed)


def excerpts_of(tree: Tree, findings: Iterable[Finding]) -> Mapping[Span, str]:
    lines: dict[str, list[str]] = {}
    excerpts = {}
    for span in {location.span for finding in findings for location in finding.locations}:
        with suppress(Unreadable, IndexError):
            if span.file not in lines:
                lines[span.file] = tree.text(span.file).split("\n")
            excerpts[span] = lines[span.file][span.line - 1]
    return excerpts
