"""Finds a watched repository's newest commit, and brings its files to where they can be read."""

import os
import signal
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from dq_location.model.values import replace
from dq_location.orchestration.addresses import Unset, expanded, is_remote, redacted
from dq_location.orchestration.settings import Watched
from dq_location.readers.git import MAX_GIT_SECONDS, Git, GitError, GitFailed
from dq_location.readers.tree import MAX_FILE_BYTES, Tree, Unreadable

# Dagster gives a sensor a minute to answer.
MAX_POLL_SECONDS = 40

_LFS_POINTER = b"version https://git-lfs"


@dataclass(frozen=True)
class Checkout:
    root: Path
    # Empty for a folder that git does not track.
    commit: str = ""
    # Whether `root` is the user's own folder: it has edits, or no commit holds it.
    in_place: bool = False
    # The files in which `root` differs from the commit.
    edits: tuple[str, ...] = ()
    # The user's folder, if `root` is a commit's copy of it. It holds the packages that are installed.
    work_tree: Path | None = None


def head_of(watched: Watched) -> str:
    """Raises GitError, with no secret in it."""
    source = _source(watched)
    if not is_remote(source):
        git = Git(Path(source))
        head = git.resolve(watched.branch or "HEAD")
        if watched.work_tree and not git.has_files(head):
            raise GitError("nothing in the folder is committed")
        return head
    ref = f"refs/heads/{watched.branch}" if watched.branch else "HEAD"
    listing = _git(watched, ["ls-remote", "--", source, ref], MAX_POLL_SECONDS)
    # The pattern matches the end of a name, so "HEAD" also lists refs/remotes/origin/HEAD.
    heads = {name: sha for sha, name in map(str.split, listing.splitlines())}
    if ref not in heads:
        raise GitError(f"the remote has no branch {watched.branch or 'with a commit on it'}")
    return heads[ref]


def check_out(watched: Watched, ref: str, scratch: Path, *, edits: bool = True) -> Checkout:
    """The files at `ref`; if it is empty, those of the watched head or of a watched work tree's `edits`.

    Raises GitError, with no secret in it.
    """
    source = _source(watched)
    if is_remote(source):
        git, commit = _fetch(watched, ref or head_of(watched), scratch / "objects")
    elif not (ref or watched.branch or _is_committed(watched, Path(source))):
        return Checkout(_folder(watched, Path(source)), in_place=True)
    else:
        git = Git(Path(source))
        commit = git.resolve(ref) if ref else head_of(watched)
    _export(git, commit, scratch / "files", submodules=watched.work_tree)
    committed = Checkout(_folder(watched, scratch / "files"), commit)
    if not watched.work_tree:
        return committed
    folder = _folder(watched, Path(source))
    if edits and not ref and (edited := _edits(folder, committed.root)):
        return Checkout(folder, commit, in_place=True, edits=edited)
    return replace(committed, work_tree=folder)


def _export(git: Git, commit: str, folder: Path, *, submodules: bool) -> None:
    """With `submodules`, those that are checked out are written too, as the commit pins them."""
    for path in git.export(commit, folder):
        nested = Git(git.root / path)
        if submodules and (nested.root / ".git").exists():
            pinned = git.pinned(commit, path)
            if nested.has_commit(pinned):
                _export(nested, pinned, folder / path, submodules=True)


def _is_committed(watched: Watched, folder: Path) -> bool:
    """A work tree of which git holds nothing, or that git refuses, is a plain folder."""
    if not _is_tracked(folder):
        return False
    try:
        return not watched.work_tree or bool(head_of(watched))
    except GitFailed:
        raise
    except GitError:
        return False


def _edits(folder: Path, commit: Path) -> tuple[str, ...]:
    """Compares the bytes, since `git status` would run the repository's filters."""
    present, committed = Tree(folder), Tree(commit)
    added = set(present.files).intersection(Git(folder).unignored()).difference(committed.files)
    return tuple(sorted({*added, *(it for it in committed.files if _differs(it, present, committed))}))


def _differs(path: str, present: Tree, committed: Tree) -> bool:
    try:
        now, then = (tree.head(path, MAX_FILE_BYTES + 1) for tree in (present, committed))
    except Unreadable:
        return True
    # No audit reads a file over the limit, and git itself may have changed line ends or filled in a pointer.
    if min(len(now), len(then)) > MAX_FILE_BYTES or then.startswith(_LFS_POINTER):
        return False
    return now.replace(b"\r\n", b"\n") != then.replace(b"\r\n", b"\n")


def _source(watched: Watched) -> str:
    try:
        return expanded(watched.source)
    except Unset as error:
        raise GitError(str(error)) from None


def _is_tracked(folder: Path) -> bool:
    bare = (folder / "HEAD").is_file() and (folder / "objects").is_dir()
    return bare or any((it / ".git").exists() for it in (folder, *folder.resolve().parents))


def _folder(watched: Watched, top: Path) -> Path:
    root = (top / watched.folder).resolve()
    if not root.is_dir() or not root.is_relative_to(top.resolve()):
        raise GitError(f"there is no folder {watched.folder if top.is_dir() else watched.source}")
    return root


def _fetch(watched: Watched, ref: str, store: Path) -> tuple[Git, str]:
    """Into a bare repository with no template, so nothing that arrives is checked out or run."""
    _git(watched, ["init", "--quiet", "--bare", "--template=", str(store)])
    git = Git(store)
    fetch = [f"--git-dir={store}", "fetch", "--quiet", "--no-tags", "--no-auto-gc"]
    with suppress(GitError):
        _git(watched, [*fetch, "--depth=1", "--", _source(watched), f"{ref}:refs/audited"])
        return git, git.resolve("refs/audited")
    # No server answers to a shortened hash, and some answer only to branches and tags.
    everything = ["refs/heads/*:refs/heads/*", "refs/tags/*:refs/tags/*"]
    _git(watched, [*fetch, "--", _source(watched), *everything])
    with suppress(GitError):
        return git, git.resolve(ref)
    raise GitError(f"the remote has no commit named {ref}")


def _git(watched: Watched, arguments: list[str], seconds: int = MAX_GIT_SECONDS) -> str:
    """Runs git with the user's own credential set-up, and with no terminal to ask for a password on."""
    try:
        process = subprocess.Popen(
            ["git", "-c", f"core.hooksPath={os.devnull}", *arguments],
            # Outside any repository, whose settings could name a program to run.
            cwd=os.sep,
            env={**os.environ, "GIT_TERMINAL_PROMPT": "0"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            errors="replace",
            start_new_session=True,
        )
    except OSError as error:
        raise GitError(f"git could not be run: {error.strerror}") from None
    output, complaint = "", f"git gave no answer within {seconds} seconds"
    # The timeout's own message holds the URL, so it must not become the cause of another error.
    with process, suppress(subprocess.TimeoutExpired):
        try:
            output, complaint = process.communicate(timeout=seconds)
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
    if process.returncode:
        raise GitError(redacted(" ".join(complaint.split()).removeprefix("fatal: "), watched.source))
    return output
