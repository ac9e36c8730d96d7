"""The files and settings of a change's two sides, chosen so that the change cannot hide its own loss."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

from msgspec import Struct
from pathspec import GitIgnoreSpec

from dq_location.audit.past import copy_in, exported, lend, own_policy
from dq_location.model.policy import Policy
from dq_location.model.values import replace
from dq_location.readers.git import Git
from dq_location.readers.repository import read_repository
from dq_location.readers.tree import MAX_FILE_BYTES, Tree, Unreadable
from dq_location.triage.gate.notices import exclusion_notice

# A larger file that git ignores is data, and is not worth copying to the base.
MAX_IGNORED_BYTES = 1_000_000


class Sides(Struct, frozen=True):
    base: Tree
    head: Tree
    base_policy: Policy
    head_policy: Policy
    # The base's settings as it wrote them, and sentences about its exclusions and submodules.
    written: Policy
    notices: tuple[str, ...]
    _edited: dict[str, bool] = {}

    def is_edited(self, path: str) -> bool:
        if path not in self._edited:
            self._edited[path] = _content(self.base, path) != _content(self.head, path)
        return self._edited[path]


@contextmanager
def sides_of(root: Path, sha: str, policy: Policy) -> Iterator[Sides]:
    """Both sides leave out the same files, so that an exclusion which comes or goes makes nothing new."""
    everything = Tree(root)
    with exported(everything, sha) as (past, submodules):
        own = own_policy(past)
        written = own or Policy()
        exclude, exclusions = _exclusions(Tree(past), everything, written.exclude, policy.exclude)
        lent, left_out = _ignored(head := Tree(root, exclude))
        if left_out:
            head = Tree(root, exclude := exclude + left_out)
        # A target from the command line holds for both.
        if (own_policy(root) or Policy()).target != policy.target:
            written = replace(written, target=policy.target)
        # A base with no settings shares today's facts, which were as true then.
        base_policy = written if own else replace(policy, waivers=())
        base_policy = replace(base_policy, exclude=exclude, artifacts=policy.artifacts)
        copy_in(head, past, lent)
        lend(head, past, base_policy)
        head_policy = replace(_strictest(policy, written), exclude=exclude)
        sides = Sides(
            Tree(past, exclude), head, base_policy, head_policy, written, (*exclusions, *submodules)
        )
        yield _with_the_same_artifacts(sides) if policy.artifacts else sides


def _with_the_same_artifacts(sides: Sides) -> Sides:
    """Neither side uses what fits only one, or seeing more on that side would pass for a change."""
    both = (sides.base, sides.base_policy), (sides.head, sides.head_policy)
    outdated = frozenset().union(*(read_repository(*side, static=True).outdated for side in both))
    base, head = (replace(policy, outdated=outdated) for _, policy in both)
    return replace(sides, base_policy=base, head_policy=head)


def _strictest(new: Policy, old: Policy) -> Policy:
    return replace(
        new,
        fail_on=min(new.fail_on, old.fail_on, key=lambda it: it.rank),
        fail_on_new=tuple(sorted({*new.fail_on_new, *old.fail_on_new})),
    )


def _exclusions(
    base: Tree, head: Tree, old: Collection[str], new: tuple[str, ...]
) -> tuple[tuple[str, ...], list[str]]:
    """A new pattern waits for the merge if it covers a file of the base that the change edits or deletes."""
    kept, notices = [], []
    for pattern in new:
        edited = []
        if pattern not in old and not pattern.startswith("!"):
            later = [it for it in new[new.index(pattern) :] if it.startswith("!")]
            spec, earlier = GitIgnoreSpec.from_lines([pattern, *later]), GitIgnoreSpec.from_lines(old)
            covered = filter(spec.match_file, {*base.files, *head.files})
            files = sorted(it for it in covered if not earlier.match_file(it))
            edited = [it for it in files if it in base and _content(base, it) != _content(head, it)]
            notices.append(exclusion_notice(pattern, files, edited))
        kept += [] if edited else [pattern]
    return tuple(kept), notices


def _ignored(tree: Tree) -> tuple[list[str], tuple[str, ...]]:
    """Of the files that git does not keep, those that both sides get, and patterns for the rest."""
    kept = set(Git(tree.root).unignored())
    lent, left_out = [], dict[str, None]()
    for path in (it for it in tree.files if it not in kept):
        folders = [str(it) for it in PurePosixPath(path).parents][:-1]
        # A submodule or a linked folder is listed by its own name.
        if kept.isdisjoint(folders):
            checkout = next((it for it in folders if (tree.root / it / ".git").exists()), None)
            if checkout or _size(tree.root / path) > MAX_IGNORED_BYTES:
                left_out["/" + re.sub(r"[][*?!#\\ ]", r"\\\g<0>", checkout or path)] = None
            else:
                lent.append(path)
    return lent, tuple(left_out)


def _size(file: Path) -> int:
    with suppress(OSError):
        return file.stat().st_size
    return 0


def _content(tree: Tree, path: str) -> bytes | None:
    """A checkout may have changed its line endings."""
    with suppress(Unreadable):
        return tree.head(path, MAX_FILE_BYTES).replace(b"\r\n", b"\n")
    return None
