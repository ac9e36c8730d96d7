"""The whole audit as both shells want it: examined, waived, and set against the baseline."""

from dataclasses import replace
from datetime import date
from pathlib import Path

from dq_location.audit.pipeline import Options, examine, read
from dq_location.model.audit import Audit
from dq_location.model.policy import Policy
from dq_location.readers.tree import Tree
from dq_location.triage.waive import waive


def run_audit(root: Path, options: Options, *, today: date) -> Audit:
    tree = Tree(root, options.policy.exclude)
    return conclude(examine(tree, read(tree, options), options), tree, options.policy, today)


def conclude(audit: Audit, tree: Tree, policy: Policy, today: date) -> Audit:
    return waived(audit, policy, today)


def waived(audit: Audit, policy: Policy, today: date) -> Audit:
    repository = audit.evidence.repository
    findings, uses = waive(audit.findings, policy.waivers + repository.waivers, repository, today)
    return replace(audit, findings=findings, waivers=uses)
