"""Audits a change: the work tree against the commit that it started from."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date
from pathlib import Path

from dq_location.audit.acceptances import accepted
from dq_location.audit.fix_budget import with_patches
from dq_location.audit.pipeline import (
    Options,
    evidence_of,
    examine,
    read,
    shapes_that_hold,
    shapes_under_way,
)
from dq_location.audit.progress import silently
from dq_location.audit.run import quoted, waived
from dq_location.audit.sides import Sides, sides_of
from dq_location.audit.touched import touched
from dq_location.audit.unjudged import blocked_by
from dq_location.machine import watching
from dq_location.model.audit import Audit
from dq_location.model.change import Guard, Retrial
from dq_location.model.evidence import Evidence
from dq_location.model.repository import Repository
from dq_location.model.shape import Shape
from dq_location.model.values import replace
from dq_location.readers.git import Git
from dq_location.readers.tree import Tree
from dq_location.triage.gate.change import Change
from dq_location.triage.gate.decision import Decision
from dq_location.triage.gate.guards import guards_of
from dq_location.triage.gate.losses import losses_of
from dq_location.triage.gate.notices import setting_notices
from dq_location.triage.parts import about_what_is_new
from dq_location.triage.renames import successors
from dq_location.workers import meanwhile

_WIDE_SHARE = 0.1


def audit_change(root: Path, options: Options, ref: str, *, today: date, accept: str | None = None) -> Audit:
    """`accept` is a reason to accept all that the change loses. Raises `GitError`."""
    sha = Git(root).fork_point(ref)
    with sides_of(root, sha, options.policy) as sides, watching() as faults:
        settings, options = options.policy, replace(options, policy=sides.head_policy)
        earlier, later, scope = _examine_both(sides, options)
        before, after = earlier.evidence, later.evidence
        change = Change(before, after, successors(before, after), sides.is_edited)
        guards = list(guards_of(change))
        losses = losses_of(change, zip(guards, _retrials(guards, change, sides.head, scope), strict=True))
        # What went unjudged in the base can hide a loss.
        later = blocked_by(faults, later)
        waivers = (
            sides.base_policy.waivers + before.repository.waivers,
            settings.waivers + after.repository.waivers,
        )
        decision = Decision(change, (earlier, later), waivers, losses)
        audit = decision.compared(
            waived(decision.audit, settings, today, decision.is_outgrown),
            waived(earlier, sides.base_policy, today),
            f"{ref} ({sha[:7]})",
            options.policy,
            today,
        )
    audit, acceptances = accepted(about_what_is_new(audit), losses, sides.head, options, sha, accept)
    assert audit.comparison is not None
    changes = setting_notices(sides.written, settings, after.repository)
    comparison = replace(
        audit.comparison,
        scope=None if options.static else len(scope & after.repository.datasets.keys()),
        notices=(*acceptances, *sides.notices, *changes, *audit.comparison.notices),
    )
    return with_patches(quoted(replace(audit, comparison=comparison), sides.head), sides.head, options)


def _examine_both(sides: Sides, options: Options) -> tuple[Audit, Audit, frozenset[str]]:
    """Both sides get the same experiments, on the datasets that the change can affect."""
    after = read(sides.head, options)
    with shapes_under_way(after, {}) as traced:
        old_options = replace(options, policy=sides.base_policy, confirm=False, progress=silently)
        before = read(sides.base, old_options)
        scope, shapes = touched(before, after), dict(traced)
        with _examining(
            sides.base, before, old_options, scope, shapes_that_hold(shapes, after, before)
        ) as examined:
            later = examine(sides.head, after, options, only=scope, shapes=shapes)
            return examined(), later, scope


def _retrials(guards: Sequence[Guard], change: Change, head: Tree, scope: frozenset[str]) -> list[Retrial]:
    if change.after.static or not guards:
        return [guard.untried("a static audit runs no experiments") for guard in guards]
    # DuckDB takes a while to load, and a static audit never needs it.
    from dq_location.audit.laboratories import laboratory_of
    from dq_location.oracles.retrial.guards import retry

    bench = laboratory_of(change.after, head, only=scope).bench
    return retry(guards, change.before.trials, change.links, bench)


@contextmanager
def _examining(
    tree: Tree,
    repository: Repository,
    options: Options,
    scope: frozenset[str],
    shapes: Mapping[str, Shape],
) -> Iterator[Callable[[], Audit]]:
    """Examines the base on another core. Only what a comparison needs, and this process lacks, comes back."""
    evidence = evidence_of(repository, shapes, static=options.static)

    def slim() -> Audit:
        audit = examine(tree, repository, options, only=scope, shapes=evidence.shapes)
        trials_alone = Evidence(Repository(), {}, {}, {}, audit.evidence.trials)
        return replace(audit, evidence=trials_alone, claims=())

    def whole(audit: Audit) -> Audit:
        return replace(audit, evidence=replace(evidence, trials=audit.evidence.trials))

    # The experiments of a wide change keep every core busy by themselves.
    narrow = len(scope) < _WIDE_SHARE * len(repository.datasets)
    with meanwhile(slim, worth_a_fork=narrow) as awaited:
        yield lambda: whole(awaited())
