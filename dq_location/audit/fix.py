"""Repairs a repository in memory, round by round, since one fix can bring the next finding to light."""

import gc
from collections.abc import Callable, Iterable, Mapping
from datetime import date

from msgspec import Struct

from dq_location.audit.fix_offers import every_goal, offers_for
from dq_location.audit.pipeline import Options, check_selector, examine, read, shapes_that_hold
from dq_location.audit.plan import planned
from dq_location.audit.run import waived
from dq_location.audit.touched import touched
from dq_location.fixes.dbt.commands import commands_for
from dq_location.model.audit import Audit
from dq_location.model.data_test import DataTest
from dq_location.model.finding import Finding
from dq_location.model.plan import Addition
from dq_location.readers.tree import Tree

# A revived test may only warn; a new threshold may need a step in the job, which may hide its failure.
MAX_ROUNDS = 5


class Repair(Struct, frozen=True):
    # Of the files as they are.
    before: Audit
    # The findings that were patched, each with its proof, in the order of the patches.
    patched: tuple[Finding, ...]
    # The chosen findings that remain, each with the reason where a patch was tried.
    left: tuple[Finding, ...]
    # Each file that changes: as it was when it was patched, or None if it is new, and as it should be.
    originals: Mapping[str, str | None]
    contents: Mapping[str, str]
    # They try the new and changed tests on the warehouse.
    commands: tuple[str, ...]
    # The tests that were added for the plan's sake.
    additions: tuple[Addition, ...] = ()


def repair(tree: Tree, options: Options, chosen: Callable[[Finding], bool], today: date) -> Repair:
    """The baseline plays no part: known findings are the debt that there is to work down."""
    before = audit = _audited(tree, options, today)
    tests: list[DataTest] = []
    patched: list[Finding] = []
    originals: dict[str, str | None] = {}
    for remaining in reversed(range(MAX_ROUNDS + 1)):
        left = tuple(filter(chosen, audit.findings))
        if not remaining or not any(finding.remedies for finding in left):
            break
        offers = offers_for(every_goal(left, audit), audit, tree, options)
        if not offers.contents:
            left = offers.findings
            break
        patched += [finding for finding in offers.findings if finding.fix.diff]
        tests += offers.tests
        originals = _originals(offers.contents, tree) | originals
        tree = tree.patched(offers.contents)
        gc.collect()
        repository = read(tree, options)
        scope, shapes = (
            touched(audit.evidence.repository, repository),
            shapes_that_hold(audit.evidence.shapes, audit.evidence.repository, repository),
        )
        audit = examine(tree, repository, options, only=scope, shapes=shapes, earlier=audit)
        audit = waived(audit, options.policy, today)
    commands = commands_for(tests, audit.evidence.repository)
    return Repair(before, tuple(patched), left, originals, tree.overlay, tuple(commands))


def follow_plan(tree: Tree, options: Options, length: int, today: date) -> Repair:
    """Applies the plan's first additions."""
    audit = _audited(tree, options, today)
    made = planned(audit, tree, options, length)
    commands = tuple(commands_for(made.tests, audit.evidence.repository))
    return Repair(audit, (), (), _originals(made.contents, tree), made.contents, commands, made.plan.add)


def _audited(tree: Tree, options: Options, today: date) -> Audit:
    repository = read(tree, options)
    check_selector(repository, options)
    return waived(examine(tree, repository, options), options.policy, today)


def _originals(files: Iterable[str], tree: Tree) -> dict[str, str | None]:
    return {file: tree.verbatim(file) if file in tree else None for file in files}
