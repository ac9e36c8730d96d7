"""Audits a change: the work tree against the commit that it started from."""

from dataclasses import replace
from datetime import date
from pathlib import Path

from dq_location.audit.fix_budget import with_patches
from dq_location.audit.past import past_tree
from dq_location.audit.pipeline import Options, examine, read, shapes_that_hold, shapes_under_way
from dq_location.audit.run import quoted, waived
from dq_location.audit.touched import touched
from dq_location.model.audit import Audit
from dq_location.readers.git import Git
from dq_location.readers.tree import Tree
from dq_location.triage.compare import against_audit
from dq_location.triage.parts import about_what_is_new
from dq_location.triage.regressions import with_regressions
from dq_location.triage.renames import successors


def audit_change(root: Path, options: Options, ref: str, *, today: date) -> Audit:
    """Both sides get the same experiments, on the datasets that the change can affect. Raises `GitError`."""
    sha = Git(root).fork_point(ref)
    tree = Tree(root, options.policy.exclude)
    after = read(tree, options)
    with shapes_under_way(after, {}) as traced, past_tree(tree, sha, options.policy) as past:
        old_tree, old_policy = past
        old_options = replace(options, policy=old_policy, confirm=False)
        before = read(old_tree, old_options)
        scope = touched(before, after)
        later = examine(tree, after, options, only=scope, shapes=dict(traced))
        shapes = shapes_that_hold(later.evidence, before)
        earlier = examine(old_tree, before, old_options, only=scope, shapes=shapes)
    earlier, links = waived(earlier, old_policy, today), successors(before, after)

    def compared(audit: Audit) -> Audit:
        comparison = against_audit(audit, earlier, links, f"{ref} ({sha[:7]})")
        limit = None if options.static else len(scope & after.datasets.keys())
        return replace(audit, comparison=replace(comparison, scope=limit))

    # The first comparison tells which findings are new, and so may already report a regression.
    later = with_regressions(compared(later), earlier, links)
    later = about_what_is_new(compared(waived(later, options.policy, today)))
    return with_patches(quoted(later, tree), tree, options)
