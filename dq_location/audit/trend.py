"""Audits past commits, and says what became of each finding from one to the next."""

import gc
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import Path

from dq_location.audit.past import past_tree
from dq_location.audit.pipeline import Options, examine, read
from dq_location.audit.run import waived
from dq_location.model.audit import Audit, Comparison, Ending
from dq_location.model.data_test import Kind
from dq_location.model.finding import Status
from dq_location.model.trend import Point, Trend
from dq_location.model.values import replace
from dq_location.readers.git import Commit, Git
from dq_location.readers.run_history import read_run_history
from dq_location.readers.tree import Tree
from dq_location.triage.compare import against_audit
from dq_location.triage.renames import successors
from dq_location.triage.streaks import streaks_in


def trend_of(root: Path, options: Options, commits: int, since: date | None, results: Path | None) -> Trend:
    """Raises `GitError`."""
    tree, git, notes = Tree(root, options.policy.exclude), Git(root), []
    sample = spaced(git.history(since), commits) if commits else []
    if commits and git.is_shallow():
        notes.append(
            "This is a shallow clone, so its history starts late; `git fetch --unshallow` brings the rest."
        )
    streaks = None
    if results:
        runs, unread = read_run_history(results)
        notes += unread if runs or unread else [f"{results} holds no run_results.json."]
        streaks = tuple(streaks_in(runs, read(tree, replace(options, static=True))))
    return Trend(tuple(_points(tree, sample, options)), streaks, tuple(notes))


def spaced(commits: Sequence[Commit], wanted: int) -> list[Commit]:
    """Evenly spaced, always with the last.

    >>> spaced(range(10), 4), spaced(range(2), 4), spaced(range(10), 1)
    ([0, 3, 6, 9], [0, 1], [9])
    """
    last, steps = len(commits) - 1, min(wanted, len(commits))
    return [commits[last - step * last // max(steps - 1, 1)] for step in reversed(range(steps))]


def _points(tree: Tree, commits: Sequence[Commit], options: Options) -> Iterator[Point]:
    earlier = None
    for number, commit in enumerate(commits):
        options.progress(f"Auditing {commit.sha[:7]}", number, len(commits))
        gc.collect()
        with past_tree(tree, commit.sha, options.policy) as (past, policy):
            quiet = Options(policy, options.static)
            audit = waived(examine(past, read(past, quiet), quiet), policy, commit.day)
        change = Comparison("", {})
        if earlier:
            links = successors(earlier.evidence, audit.evidence)
            change = against_audit(audit, earlier, links, commit.sha)
        yield _point(commit, audit, change)
        # What a commit that cannot be read seems to end would seem new again at the next.
        earlier = earlier if audit.blocked and earlier and not earlier.blocked else audit


def _point(commit: Commit, audit: Audit, change: Comparison) -> Point:
    statuses = Counter(finding.status for finding in audit.findings)
    endings = Counter(how for _, how in change.ended)
    return Point(
        sha=commit.sha,
        day=commit.day,
        subject=commit.subject,
        tests=sum(
            test.enabled and test.kind is not Kind.CONSTRAINT
            for test in audit.evidence.repository.tests.values()
        ),
        confirmed=statuses[Status.CONFIRMED],
        flagged=statuses[Status.FLAGGED],
        subjects=sum(len(finding.subjects) for finding in audit.findings if finding.shown),
        introduced=sum(map(len, change.introduced.values())),
        ended={how: endings[how] for how in Ending},
        mutants=audit.mutants,
        incomplete=audit.incomplete,
    )
