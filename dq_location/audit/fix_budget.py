"""How much patching an audit does unasked. `dq-scan fix` has none of these limits."""

from collections.abc import Mapping

from dq_location.audit.fix_goals import Goals
from dq_location.audit.pipeline import Options
from dq_location.machine import watching
from dq_location.model.audit import Audit
from dq_location.model.finding import Finding, Status
from dq_location.model.proof import Oracle, Proof, not_run
from dq_location.model.remedy import AddUnitTest, Goal
from dq_location.model.values import replace
from dq_location.model.wording import internal_error
from dq_location.readers.tree import Tree

# Limits are counts and not seconds, so that the same input gives the same report.
MAX_FINDINGS = 30
MAX_CHANGES = 5
MAX_TOUCHED = 60


def with_patches(audit: Audit, tree: Tree, options: Options) -> Audit:
    """Gives proved patches to the top-ranked confirmed findings, and to mutants that were asked for."""
    fixable = [it for it in audit.findings if it.remedies and _deserves_one(it, audit)]
    if audit.evidence.static or not options.patches or not fixable:
        return audit
    goals = Goals(audit)
    needed = {finding.id: goals.of(finding) for finding in fixable[:MAX_FINDINGS]}
    wanted = _within_budget(needed, goals)
    patched = {it.id: _with(it, not_run(Oracle.FIX, _deferred(it))) for it in fixable}
    if wanted:
        # DuckDB takes a while to load, and a static audit never needs it.
        from dq_location.audit.fix_offers import offers_for

        try:
            # A fault of the machine costs a patch here, and no finding.
            with watching(passing_on=False):
                offered = offers_for(wanted, audit, tree, options, in_turn=True).findings
            patched |= {it.id: _in_part(it, len(needed[it.id])) for it in offered}
        except Exception as error:
            # The findings stand without their patches.
            crash = not_run(Oracle.FIX, internal_error(error))
            patched |= {it.id: _with(it, crash) for it in fixable if it.id in wanted}
    return replace(audit, findings=tuple(patched.get(it.id, it) for it in audit.findings))


def _deserves_one(finding: Finding, audit: Audit) -> bool:
    return _is_of_mutants(finding) or (finding.status is Status.CONFIRMED and audit.is_new(finding))


def _is_of_mutants(finding: Finding) -> bool:
    return any(isinstance(remedy, AddUnitTest) and remedy.mutant for remedy in finding.remedies[:1])


def _within_budget(needed: Mapping[str, list[Goal]], goals: Goals) -> dict[str, list[Goal]]:
    wanted = {}
    touched: set[str] = set()
    for finding, own in needed.items():
        more = touched.union(*map(goals.datasets, own[:MAX_CHANGES]))
        if own and len(more) <= MAX_TOUCHED:
            touched, wanted[finding] = more, own[:MAX_CHANGES]
    return wanted


def _in_part(finding: Finding, needed: int) -> Finding:
    if needed <= MAX_CHANGES:
        return finding
    caution = f"The patch was tried for {MAX_CHANGES} of {needed:,} subjects: {_deferred(finding)}."
    return replace(finding, fix=replace(finding.fix, cautions=(*finding.fix.cautions, caution), whole=False))


def _deferred(finding: Finding) -> str:
    choice = "--mutate SELECTOR" if _is_of_mutants(finding) else f"--finding {finding.id}"
    return f"an audit proves only so much, and `dq-scan fix {choice}` gives the whole patch"


def _with(finding: Finding, proof: Proof) -> Finding:
    return replace(finding, proofs=(*finding.proofs, proof))
