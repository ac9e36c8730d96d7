"""One class's share of an audit, as an asset's metadata and as the result of its check."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import dagster as dg

from dq_location.model.audit import Audit, Ending, State
from dq_location.model.finding import DefectClass, Finding, Status
from dq_location.model.proof import FaultKind, Outcome, Proof
from dq_location.model.wording import counted
from dq_location.orchestration.findings_page import findings_list, findings_page
from dq_location.orchestration.links import Linker
from dq_location.orchestration.tables import Cell, table
from dq_location.report.entries import OUTCOME_LABELS, name_of, planted_rows, row_grid
from dq_location.report.markdown import escaped
from dq_location.report.plain import some_of
from dq_location.report.summary import coverage_sentence

CHECK_NAME = "oracles"
MAX_ROW_CELLS = 4

_FAULTS = {
    DefectClass.GRAIN: (FaultKind.DUPLICATE, FaultKind.DUPLICATE_INPUT),
    DefectClass.CANNOT_FAIL: (FaultKind.VIOLATION,),
    DefectClass.FRESHNESS: (FaultKind.STALE,),
    DefectClass.KEYS_AND_ENUMS: (
        FaultKind.NULL,
        FaultKind.ORPHAN,
        FaultKind.UNKNOWN_VALUE,
        FaultKind.NEW_MEMBER,
    ),
    DefectClass.RECONCILIATION: (FaultKind.DRIFT,),
    DefectClass.ZERO_ROWS: (FaultKind.EMPTY, FaultKind.EMPTY_BATCH, FaultKind.PARTIAL_LOAD),
    DefectClass.COVERAGE_SHAPE: (FaultKind.LOGIC,),
}
_WORST_FIRST = (Outcome.SURVIVED, Outcome.NOT_RUN, Outcome.CAUGHT)


@dataclass(frozen=True)
class ClassView:
    defect: DefectClass
    audit: Audit
    # The same audit, set against the commit before.
    compared: Audit

    @cached_property
    def findings(self) -> list[Finding]:
        return [it for it in self.audit.findings if it.defect is self.defect or self.defect in it.also]

    @cached_property
    def _shown(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.shown]

    @cached_property
    def blocks(self) -> bool:
        unread = self.defect in self.audit.blocked or not self.audit.evidence.repository.lanes
        return unread or any(map(self.audit.fails, self.findings))

    @cached_property
    def doubts(self) -> list[str]:
        """All that keeps its check from passing."""
        coverage = self.audit.coverage[self.defect]
        statuses = Counter(finding.status for finding in self._shown)
        doubts = [counted(number, f"{status} finding") for status, number in sorted(statuses.items())]
        if coverage.state in (State.BLOCKED, State.PARTIAL):
            doubts.append(coverage_sentence(coverage))
        elif not self.audit.evidence.repository.lanes:
            doubts.append("nothing to audit")
        if not_run := self._outcomes[Outcome.NOT_RUN]:
            doubts.append(f"{counted(not_run, 'experiment')} NOT-RUN")
        return doubts

    @property
    def summary(self) -> str:
        return "; ".join(self.doubts) or coverage_sentence(self.audit.coverage[self.defect])

    def metadata(self, link: Linker) -> dict[str, Any]:
        statuses = Counter(finding.status for finding in self.findings)
        shown = self._shown
        shared = sum(finding.defect is not self.defect for finding in shown)
        ended = self.compared.comparison.ended if self.compared.comparison else ()
        fixed = [debt for debt, how in ended if how is Ending.FIXED and debt.defect is self.defect]
        metadata: dict[str, Any] = {
            "coverage": coverage_sentence(self.audit.coverage[self.defect])
            + (f", and {shared:,} shared with another class" if shared else ""),
            **{
                status.value: statuses[status]
                for status in (Status.CONFIRMED, Status.FLAGGED, Status.REFUTED)
            },
            "new": sum(map(self.compared.is_new, shown)),
            "fixed": len(fixed),
        }
        if shown:
            metadata["findings"] = dg.MetadataValue.md(findings_page(shown, self.compared, link))
        if self.findings:
            rows = map(self._candidate_row, self.findings)
            metadata["candidates"] = table(("status", "candidate", "why"), rows, len(self.findings))
        if fixed:
            gone = ((debt.dataset, debt.column, debt.rule) for debt in fixed)
            metadata["what was fixed"] = table(("dataset", "column", "defect"), gone, len(fixed))
        return metadata

    def check_result(self, asset: dg.AssetKey, link: Linker) -> dg.AssetCheckResult:
        metadata: dict[str, Any] = {OUTCOME_LABELS[it]: self._outcomes[it] for it in _WORST_FIRST}
        if self._experiments:
            rows = (self._experiment_row(*experiment) for experiment in self._experiments)
            header = ("outcome", "oracle", "where", "planted", "row")
            metadata["experiments"] = table(header, rows, len(self._experiments))
        return dg.AssetCheckResult(
            asset_key=asset,
            check_name=CHECK_NAME,
            passed=not self.doubts,
            severity=dg.AssetCheckSeverity.ERROR if self.blocks else dg.AssetCheckSeverity.WARN,
            description=f"{escaped(self.summary)}\n\n{findings_list(self._shown, link)}".strip(),
            metadata=metadata,
        )

    @cached_property
    def _outcomes(self) -> Counter[Outcome]:
        return Counter(proof.outcome for _, proof in self._experiments)

    @cached_property
    def _experiments(self) -> list[tuple[str, Proof]]:
        """Those behind a finding first, then the worst outcomes."""
        cited = {(it.oracle, it.planted) for finding in self._shown for it in finding.proofs}

        def order(experiment: tuple[str, Proof]) -> tuple[int, bool]:
            proof = experiment[1]
            return _WORST_FIRST.index(proof.outcome), (proof.oracle, proof.planted) not in cited

        experiments = list(self._planted())
        listed = {(proof.oracle, proof.planted) for _, proof in experiments}
        # A finding can rest on more: the trial of its fix, or a fault that is another class's.
        experiments += [
            (self._named(finding.subjects[0].dataset if finding.subjects else None), proof)
            for finding in self._shown
            for proof in finding.proofs
            if (proof.oracle, proof.planted) not in listed
        ]
        return sorted(experiments, key=order)

    def _planted(self) -> Iterator[tuple[str, Proof]]:
        evidence = self.audit.evidence
        if self.defect is DefectClass.NEVER_RUNS:
            yield from ((str(run.invocation.span), proof) for run, proof in evidence.failures.items())
        for test in evidence.repository.tests.values() if self.defect is DefectClass.CANNOT_FAIL else ():
            where = f"{test.name} on {self._named(test.dataset, *test.columns)}"
            yield from (
                (where, it) for it in evidence.trials[test.id].proofs if it.oracle in self.defect.oracles
            )
        for fault, proofs in self.audit.faults.items():
            if fault.kind in _FAULTS.get(self.defect, ()):
                yield from ((self._named(fault.dataset, *fault.columns), proof) for proof in proofs)

    def _experiment_row(self, where: str, proof: Proof) -> tuple[Cell, ...]:
        rows = planted_rows(proof.experiment, (), self.audit) if proof.experiment else None
        header, first = row_grid(rows)[:2] if rows else ([], [])
        row = some_of(
            [f"{column} = {cell}" for column, cell in zip(header, first, strict=True)], MAX_ROW_CELLS
        )
        told = "; ".join(filter(None, (proof.planted, proof.reason)))
        return OUTCOME_LABELS[proof.outcome], proof.oracle, where, told, row

    def _candidate_row(self, finding: Finding) -> tuple[Cell, ...]:
        where = "".join(f" ({place.span})" for place in finding.locations[:1])
        return finding.status, finding.title + where, finding.reason

    def _named(self, dataset: str | None, *columns: str) -> str:
        name = name_of(dataset, self.audit) or "no dataset"
        return f"{name} ({', '.join(columns)})" if columns else name
