"""Finds a change's acceptances, and what each one's commit had already lost."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from dq_location.audit.pipeline import Options, read
from dq_location.audit.progress import silently
from dq_location.audit.sides import sides_of
from dq_location.audit.touched import altered
from dq_location.model.audit import Audit
from dq_location.model.change import Acceptance
from dq_location.model.finding import Finding
from dq_location.model.values import replace
from dq_location.readers.git import Git
from dq_location.readers.tree import Tree
from dq_location.triage.compare import CHANGE_RULES, LEFT_BEHIND
from dq_location.triage.gate.acceptance import TRAILER, accept
from dq_location.triage.gate.losses import Loss


def accepted(
    audit: Audit, losses: Sequence[Loss], head: Tree, options: Options, base: str, reason: str | None
) -> tuple[Audit, list[str]]:
    """A trailer covers the findings whose subjects have not changed since its commit, and `reason` all."""
    trailers = Git(head.root).trailers(TRAILER, base)
    commits = {Acceptance(words, f"commit {sha[:7]}"): sha for sha, words in trailers}
    earlier_tests = defaultdict(list)
    for loss in losses:
        earlier_tests[loss.rule, loss.subject].append(loss.earlier)

    @cache
    def since(sha: str) -> tuple[set[str], set[str]]:
        with sides_of(head.root, sha, options.policy) as sides:
            then = read(sides.base, replace(options, policy=sides.base_policy, progress=silently))
        return altered(then, audit.evidence.repository)

    def covers(acceptance: Acceptance, finding: Finding) -> bool:
        if acceptance not in commits:
            return True
        datasets, tests = since(commits[acceptance])
        about_tests = finding.rule in CHANGE_RULES and finding.rule != LEFT_BEHIND
        return all(
            tests.isdisjoint([it.test, *earlier_tests[finding.rule, it]])
            and (about_tests or it.dataset not in datasets)
            for it in audit.new_subjects(finding)
        )

    return accept(audit, [*commits, *([Acceptance(reason, "--accept")] if reason else [])], covers)
