"""A past commit as a tree that can be audited."""

import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from dq_location.config import SettingsError, has_settings, load_policy
from dq_location.model.policy import Policy
from dq_location.model.values import replace
from dq_location.readers.git import Git, GitError, GitFailed
from dq_location.readers.tree import Tree, Unreadable, join


@contextmanager
def past_tree(present: Tree, sha: str, policy: Policy) -> Iterator[tuple[Tree, Policy]]:
    """The commit's files in scratch, and the settings that it is judged by."""
    with exported(present, sha) as (root, _):
        own = own_policy(root)
        past = replace(policy, waivers=())
        if own:
            past = replace(own, target=policy.target, fail_on=policy.fail_on, artifacts=policy.artifacts)
        lend(present, root, past)
        yield Tree(root, past.exclude), past


@contextmanager
def exported(present: Tree, sha: str) -> Iterator[tuple[Path, list[str]]]:
    """The commit's files in scratch, and a sentence about each submodule that has moved since."""
    with TemporaryDirectory(prefix="dq-scan-") as scratch:
        root = Path(scratch).resolve() / (present.root.resolve().name or "root")
        submodules = Git(present.root).export(sha, root)
        yield root, list(filter(None, (_fill_submodule(present, sha, it, root) for it in submodules)))


def _fill_submodule(present: Tree, sha: str, folder: str, root: Path) -> str:
    # One that is not checked out is the checkout's fault, which the past must not excuse.
    shutil.rmtree(root / folder, ignore_errors=True)
    checkout, moved = present.root / folder, ""
    if (checkout / ".git").exists() and checkout.resolve().is_relative_to(present.root.resolve()):
        git, pinned = Git(checkout), Git(present.root).pinned(sha, folder)
        try:
            if (now := git.resolve("HEAD")) != pinned:
                moved = f"The submodule {folder} moves from {pinned[:7]} to {now[:7]}."
            if git.has_commit(pinned):
                for inner in git.export(pinned, root / folder):
                    shutil.rmtree(root / folder / inner, ignore_errors=True)
                    copy_in(present, root, present.under(join(folder, inner)))
                return moved and f"{moved} Its files are compared like any others."
        except GitFailed:
            raise
        except GitError:
            shutil.rmtree(root / folder, ignore_errors=True)
    copy_in(present, root, present.under(folder))
    unseen = (
        f"{len(present.under(folder)):,} files are not compared, since its clone lacks the earlier commit"
    )
    return moved and f"{moved} Its {unseen}."


def own_policy(root: Path) -> Policy | None:
    """None where the commit has no settings that can be read."""
    with suppress(SettingsError):
        return load_policy(root) if has_settings(root) else None
    return None


def lend(present: Tree, root: Path, policy: Policy) -> None:
    """Copies in what git does not keep, since its absence would look like a change."""
    installed = set(present.under(".")) - set(present.files)
    results = (
        join(folder, path) for job in policy.jobs for folder in (".", job.directory) for path in job.results
    )
    copy_in(present, root, {*installed, *(path for path in results if path in present)})


def copy_in(present: Tree, root: Path, paths: Iterable[str]) -> None:
    for path in paths:
        copy = root / path
        # Where the commit has a file or a link in the way, the commit wins.
        with suppress(OSError, RuntimeError, Unreadable):
            if copy.resolve().is_relative_to(root) and not copy.exists():
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(present.head(path, sys.maxsize))
