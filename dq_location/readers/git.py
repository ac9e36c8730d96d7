"""Reads past commits without touching the work tree or `.git`, and without running the repository's code.

Only plumbing that reads objects is used. A checkout, an archive or a diff would run the filters, hooks
and attribute rules that the repository configures.
"""

import os
import subprocess
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from tempfile import TemporaryFile

from msgspec import Struct

from dq_location.machine import MachineFailed
from dq_location.readers.tree import MAX_FILE_BYTES

MAX_GIT_SECONDS = 600
MAX_EXPORT_BYTES = 4_000_000_000

_LINK = b"120000"
# Set by git while it runs a hook; they would point these commands at another repository.
_INHERITED = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")
# A partial clone fetches missing objects, through whatever command its settings name.
_OFFLINE = {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1", "GIT_OPTIONAL_LOCKS": "0"}
_FETCH_MORE = (
    "This is a shallow clone. Fetch its history with `git fetch --unshallow`; "
    "in GitHub Actions set `fetch-depth: 0` on actions/checkout, and in GitLab `GIT_DEPTH: 0`."
)


class GitError(Exception):
    pass


class GitFailed(GitError, MachineFailed):
    """Git is missing or was killed, or its output found no room."""


class Commit(Struct, frozen=True):
    sha: str
    day: date
    subject: str


class _Entry(Struct, frozen=True):
    path: str
    mode: bytes
    blob: bytes
    size: int


class Git(Struct, frozen=True):
    # Any folder of a work tree, or a bare repository. Only what lies below it is read.
    root: Path

    def resolve(self, ref: str) -> str:
        found = self._run("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
        if not found:
            hint = _FETCH_MORE if self.is_shallow() else "If it is a remote's branch, fetch it first."
            raise GitError(f"git has no commit named {ref}. {hint}")
        return found.decode().strip()

    def fork_point(self, ref: str) -> str:
        """Where HEAD left `ref`, so that later work on `ref` is not taken for part of the change."""
        found = self._run("merge-base", self.resolve(ref), self.resolve("HEAD"))
        if not found:
            hint = f" {_FETCH_MORE}" if self.is_shallow() else ""
            raise GitError(f"{ref} and HEAD have no commit in common.{hint}")
        return found.decode().strip()

    def is_shallow(self) -> bool:
        return self._run("rev-parse", "--is-shallow-repository").strip() == b"true"

    def has_commit(self, sha: str) -> bool:
        return bool(self._run("rev-parse", "--verify", "--quiet", f"{sha}^{{commit}}"))

    def has_files(self, sha: str) -> bool:
        return bool(self._run("ls-tree", sha))

    def pinned(self, sha: str, submodule: str) -> str:
        """The submodule's commit, as the commit records it."""
        return self._run("rev-parse", "--verify", f"{sha}:./{submodule}").decode().strip()

    def unignored(self) -> list[str]:
        """The files that are tracked, or that `git add` would take. Submodules are not entered."""
        listing = self._run("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        return list(map(os.fsdecode, listing.split(b"\0")[:-1]))

    def trailers(self, key: str, since: str) -> list[tuple[str, str]]:
        """Each commit after `since` that has the trailer, with its value, oldest first."""
        form = f"--format=%H%x00%(trailers:key={key},valueonly,unfold,separator=%x00)"
        options = ["--no-commit-header", "--encoding=UTF-8", "--reverse", "--topo-order", form]
        listing = self._run("rev-list", *options, f"{since}..{self.resolve('HEAD')}")
        commits = (line.split("\0") for line in listing.decode(errors="replace").split("\n"))
        return [(sha, value.strip()) for sha, *values in commits for value in values if value.strip()]

    def history(self, since: date | None = None) -> list[Commit]:
        """The commits on HEAD's own line that changed anything below the root, oldest first."""
        limit = [f"--since={since}T00:00:00"] if since else []
        form = ["--no-commit-header", "--encoding=UTF-8", "--format=%H %cs %s"]
        listing = self._run(
            "rev-list", "--first-parent", "--reverse", *form, *limit, self.resolve("HEAD"), "--", "."
        )
        fields = (line.decode(errors="replace").split(" ", 2) for line in listing.split(b"\n") if line)
        return [Commit(sha, date.fromisoformat(day), subject) for sha, day, subject in fields]

    def export(self, sha: str, folder: Path) -> list[str]:
        """Writes the commit's files into an empty folder. Returns the submodules, which it leaves empty."""
        entries, submodules = [], []
        for line in self._run("ls-tree", "-r", "-l", "-z", sha).split(b"\0")[:-1]:
            details, _, name = line.partition(b"\t")
            mode, kind, blob, size = details.split()
            path = os.fsdecode(name)
            if not {"", ".", "..", ".git"}.isdisjoint(path.lower().split("/")):
                continue
            if kind == b"commit":
                submodules.append(path)
            elif size.isdigit():
                entries.append(_Entry(path, mode, blob, int(size)))
            else:
                raise GitError(f"the clone lacks {path} at {sha[:7]}; clone it without --filter")
        try:
            # As a failed checkout leaves them, so that readers know what is missing.
            for path in submodules:
                (folder / path / ".git").mkdir(parents=True)
            self._write(entries, folder)
        except (OSError, ValueError) as error:
            raise GitFailed(f"commit {sha[:7]} cannot be written to scratch: {error}") from error
        return submodules

    def _write(self, entries: list[_Entry], folder: Path) -> None:
        readable = [entry for entry in entries if entry.size <= MAX_FILE_BYTES]
        if sum(entry.size for entry in readable) > MAX_EXPORT_BYTES:
            raise GitError(f"the commit is larger than the limit of {MAX_EXPORT_BYTES:,} bytes")
        # Every folder exists before any link does, and no name is written twice, so no write follows a link.
        for parent in {folder, *((folder / entry.path).parent for entry in entries)}:
            parent.mkdir(parents=True, exist_ok=True)
        for entry, content in zip(readable, self._contents(readable), strict=True):
            if entry.mode == _LINK:
                (folder / entry.path).symlink_to(os.fsdecode(content))
            else:
                with (folder / entry.path).open("xb") as file:
                    file.write(content)
        # A reader refuses these for their size alone.
        for entry in (entry for entry in entries if entry.size > MAX_FILE_BYTES):
            with (folder / entry.path).open("xb") as file:
                file.truncate(entry.size)

    def _contents(self, entries: list[_Entry]) -> Iterator[bytes]:
        with TemporaryFile() as blobs:
            wanted = b"".join(entry.blob + b"\n" for entry in entries)
            self._run("cat-file", "--batch", "--buffer", given=wanted, into=blobs.fileno())
            blobs.seek(0)
            for entry in entries:
                if not blobs.readline().startswith(entry.blob + b" blob"):
                    raise GitError(f"the clone lacks the content of {entry.path}")
                yield blobs.read(entry.size + 1)[:-1]

    def _run(self, *arguments: str, given: bytes = b"", into: int = subprocess.PIPE) -> bytes:
        """The command's output; empty if it answers "no such thing" with exit code 1."""
        command = [
            "git",
            "-C",
            str(self.root),
            "-c",
            "core.fsmonitor=false",
            "-c",
            f"core.hooksPath={os.devnull}",
        ]
        environment = {name: value for name, value in os.environ.items() if name not in _INHERITED}
        try:
            done = subprocess.run(
                [*command, *arguments],
                input=given,
                stdout=into,
                stderr=subprocess.PIPE,
                env=environment | _OFFLINE,
                timeout=MAX_GIT_SECONDS,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise GitFailed(f"git could not be run: {error}") from error
        if done.returncode < 0:
            raise GitFailed(f"git was killed by signal {-done.returncode}")
        if done.returncode not in (0, 1):
            message = " ".join(done.stderr.decode(errors="replace").split()).removeprefix("fatal: ")
            hint = ". Clone it without --filter." if "promisor" in message else ""
            raise GitError(f"git cannot read {self.root}: {message}{hint}")
        return done.stdout or b""
