"""Real git repositories for tests."""

import os
import subprocess
from textwrap import dedent

_ISOLATED = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


def git(root, *arguments, given=None):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    command = ["git", "-C", root, *identity, *arguments]
    done = subprocess.run(
        command, input=given, check=True, capture_output=True, text=True, env=os.environ | _ISOLATED
    )
    return done.stdout.strip()


def change(root, files):
    """Writes {path: text}. None deletes the file, and a pair replaces the first text in it by the second."""
    for name, text in files.items():
        path = root / name
        if text is None:
            path.unlink()
        elif isinstance(text, tuple):
            assert text[0] in path.read_text()
            path.write_text(path.read_text().replace(*text, 1))
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(dedent(text).lstrip("\n"))


def commit(root, files=None, message="Change"):
    if not (root / ".git").exists():
        git(root, "init", "--initial-branch=main")
    change(root, files or {})
    git(root, "add", "--all")
    git(root, "commit", "--allow-empty", "--message", message)
    return git(root, "rev-parse", "HEAD")


def snapshot(root):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in root.rglob("*") if path.is_file()}
