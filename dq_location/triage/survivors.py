"""Logic mutants that were asked for and survived. Outside DQ-8's definition they are only hardening."""

from collections.abc import Iterable, Mapping

from dq_location.model.finding import DefectClass, Finding, Severity, Status, Subject
from dq_location.model.proof import Fault, FaultKind, Outcome, Proof
from dq_location.model.remedy import AddUnitTest, Fix
from dq_location.model.repository import Repository
from dq_location.triage.findings import finding_id

RULE = "surviving-logic-mutants"


def survivor_findings(
    models: Iterable[str], faults: Mapping[Fault, tuple[Proof, ...]], repository: Repository
) -> tuple[Finding, ...]:
    findings = []
    for model in sorted(models):
        fault = Fault(FaultKind.LOGIC, model)
        survivors = tuple(proof for proof in faults.get(fault, ()) if proof.outcome is Outcome.SURVIVED)
        if survivors:
            mistakes = "a mistake" if len(survivors) == 1 else f"{len(survivors)} mistakes"
            findings.append(
                Finding(
                    id=finding_id(DefectClass.COVERAGE_SHAPE, (RULE, model)),
                    defect=DefectClass.COVERAGE_SHAPE,
                    rule=RULE,
                    status=Status.HARDENING,
                    severity=Severity.INFO,
                    title=f"No test notices {mistakes} in the SQL of {repository.datasets[model].name}",
                    subjects=(Subject(model),),
                    locations=tuple({p.location.span: p.location for p in survivors if p.location}.values()),
                    fix=Fix("Add a unit test for each mistake that matters."),
                    proofs=survivors,
                    faults=(fault,),
                    remedies=tuple(AddUnitTest(model, proof.planted) for proof in survivors),
                )
            )
    return tuple(findings)
