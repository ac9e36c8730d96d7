"""Drafts a patch for each finding, proves them in one batch, and keeps those that hold."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from msgspec import Struct

from dq_location.audit.fix_batch import Batch
from dq_location.audit.fix_goals import Goals
from dq_location.audit.pipeline import Options
from dq_location.fixes.patch import applied, diff_of, diffs_in_turn, same_changes
from dq_location.model.audit import Audit
from dq_location.model.data_test import DataTest
from dq_location.model.finding import Finding
from dq_location.model.proof import Outcome, Proof
from dq_location.model.remedy import AddUnitTest, Attempt, Goal, Tighten
from dq_location.model.values import replace
from dq_location.oracles.fix.proof import prove
from dq_location.readers.tree import Tree

MAY_TURN_RED = "Rows that break the rule may be there already, so the next production run may turn red."


class Offers(Struct, frozen=True):
    # Each with its V563 proofs, and with its patch if any part was proved.
    findings: tuple[Finding, ...]
    # The new contents of each file, with every proved patch applied.
    contents: Mapping[str, str]
    # The tests that those patches add, change or revive.
    tests: tuple[DataTest, ...]


class _Result(NamedTuple):
    # None where no patch could be drafted.
    attempt: Attempt | None
    proof: Proof

    @property
    def holds(self) -> bool:
        return self.proof.outcome is Outcome.CAUGHT


def offers_for(
    wanted: Mapping[str, Sequence[Goal]], audit: Audit, tree: Tree, options: Options, *, in_turn: bool = False
) -> Offers:
    """`wanted` holds goals by the id of their finding. With `in_turn`, each diff follows those before it."""
    options.progress("Proving fixes", 0, 1)
    batch = Batch(list(chain(*wanted.values())), audit, tree, options)
    findings = [it for it in audit.findings if it.id in wanted]
    results, brought = _tried(findings, wanted, batch)
    proved = {name: [it.attempt for it in own if it.attempt and it.holds] for name, own in results.items()}

    def offered(finding: Finding) -> Finding:
        own, proofs = proved[finding.id], [it.proof for it in results[finding.id]]
        edits = batch.edits(own)
        cautions = cautions_of(own, batch)
        if 0 < len(own) < len(proofs):
            cautions += (
                f"The patch holds the {len(own):,} of {len(proofs):,} changes that could be proved.",
            )
        diff = diff_of(applied(edits, tree), tree)
        fix = replace(finding.fix, edits=edits, diff=diff, cautions=cautions, whole=len(own) == len(proofs))
        telling = {proof.outcome: proof for proof in reversed(proofs)}
        return replace(finding, fix=fix, proofs=(*finding.proofs, *(telling[it] for it in sorted(telling))))

    findings = list(map(offered, findings))
    if in_turn:
        findings = list(
            map(_following, findings, diffs_in_turn(map(batch.drafts, proved.values()), batch.bench))
        )
    every = list(chain(*proved.values()))
    return Offers(tuple(findings), batch.contents(every), tuple(chain(*(brought[it] or () for it in every))))


def _tried(
    findings: Sequence[Finding], wanted: Mapping[str, Sequence[Goal]], batch: Batch
) -> tuple[dict[str, list[_Result]], Mapping[Attempt, list[DataTest] | None]]:
    """A line that governs many tests is not changed for one that fails its proof: it is all drafted anew."""
    refused: dict[Goal, Proof] = {}
    while True:
        spared = {test for goal in refused for test in goal.tests}
        drafted: dict[str, list[Attempt | Proof]] = {}
        for finding in findings:
            together = {subject.test for subject in finding.subjects if subject.test} - spared
            drafted[finding.id] = [
                refused.get(it) or batch.attempt(it, together) for it in wanted[finding.id]
            ]
        attempts = [it for it in chain(*drafted.values()) if isinstance(it, Attempt)]
        patched = batch.patched(attempts) if attempts else None
        proofs = prove(patched.brought, patched.effects, patched.laboratory, patched.clean) if patched else {}
        tightening = [it for it in attempts if isinstance(it.goal.remedies[0], Tighten)]
        failed = [it for it in tightening if proofs[it].outcome is not Outcome.CAUGHT]
        if not batch.overlap(failed, (it for it in tightening if it not in failed)):
            break
        refused |= {it.goal: proofs[it] for it in failed}
    results = {
        name: [_Result(it, proofs[it]) if isinstance(it, Attempt) else _Result(None, it) for it in own]
        for name, own in drafted.items()
    }
    return results, patched.brought if patched else {}


def every_goal(findings: Sequence[Finding], audit: Audit) -> dict[str, list[Goal]]:
    goals = Goals(audit)
    return {finding.id: goals.of(finding) for finding in findings}


def cautions_of(attempts: Iterable[Attempt], batch: Batch) -> tuple[str, ...]:
    cautions = []
    for attempt in attempts:
        cautions += [caution for draft in batch.drafts([attempt]) for caution in draft.cautions]
        # A unit test reads no production rows.
        if not all(isinstance(remedy, AddUnitTest) for remedy in attempt.goal.remedies):
            cautions.append(MAY_TURN_RED)
    return tuple(dict.fromkeys(sorted(cautions, key=MAY_TURN_RED.__eq__)))


def _following(finding: Finding, diff: str) -> Finding:
    cautions = finding.fix.cautions
    if not same_changes(diff, finding.fix.diff):
        alone = f"dq-scan fix --finding {finding.id}"
        cautions += (f"The patch applies after those of the findings above it; `{alone}` gives it alone.",)
    return replace(finding, fix=replace(finding.fix, diff=diff, cautions=cautions))
