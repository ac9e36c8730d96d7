"""How much patching an audit does unasked. `dq-scan fix` has none of these limits."""

from dataclasses import replace

from dq_location.audit.fix_goals import Goal, Goals
from dq_location.audit.pipeline import Options
from dq_location.model.audit import Audit
from dq_location.model.finding import Finding, Status
from dq_location.model.proof import Oracle, Proof, not_run
from dq_location.model.remedy import AddUnitTest
from dq_location.readers.tree import Tree

# Limits are counts and not seconds, so that the same input gives the same report.
MAX_FINDINGS = 30
MAX_TOUCHED = 30
MAX_MUTANTS = 10


def with_patches(audit: Audit, tree: Tree, options: Options) -> Audit:
    """Gives proved patches to the top-ranked confirmed findings, and to mutants that were asked for."""
    fixable = [it for it in audit.findings if it.remedies and _deserves_one(it, audit)]
    if audit.evidence.static or not options.patches or not fixable:
        return audit
    wanted = _within_budget(fixable, audit)
    patched = {it.id: _with(it, _deferred(it)) for it in fixable}
    if wanted:
        # DuckDB takes a while to load, and a static audit never needs it.
        from dq_location.audit.fix_offers import offers_for

        try:
            patched |= {it.id: it for it in offers_for(wanted, audit, tree, options).findings}
        except Exception as error:
            # The findings stand without their patches.
            crash = not_run(Oracle.FIX, f"internal error: {type(error).__name__}: {error}")
            patched |= {it.id: _with(it, crash) for it in fixable if it.id in wanted}
    return replace(audit, findings=tuple(patched.get(it.id, it) for it in audit.findings))


def _deserves_one(finding: Finding, audit: Audit) -> bool:
    return _is_of_mutants(finding) or (finding.status is Status.CONFIRMED and audit.is_new(finding))


def _is_of_mutants(finding: Finding) -> bool:
    return any(isinstance(remedy, AddUnitTest) and remedy.mutant for remedy in finding.remedies[:1])


def _within_budget(findings: list[Finding], audit: Audit) -> dict[str, list[Goal]]:
    goals, wanted = Goals(audit), {}
    touched: set[str] = set()
    mutants = MAX_MUTANTS
    for finding in findings[:MAX_FINDINGS]:
        own = goals.of(finding)
        if _is_of_mutants(finding):
            own = own[:mutants]
            mutants -= len(own)
        more = touched.union(*map(goals.datasets, own))
        if own and len(more) <= MAX_TOUCHED:
            touched, wanted[finding.id] = more, own
    return wanted


def _deferred(finding: Finding) -> Proof:
    command = (
        "dq-scan fix --mutate SELECTOR" if _is_of_mutants(finding) else f"dq-scan fix --finding {finding.id}"
    )
    return not_run(Oracle.FIX, f"an audit proves only so many patches; `{command}` proves this one")


def _with(finding: Finding, proof: Proof) -> Finding:
    return replace(finding, proofs=(*finding.proofs, proof))
