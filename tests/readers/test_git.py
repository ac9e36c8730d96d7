import pytest

from dq_location.readers.git import Git, GitError
from tests.history import change, commit, git, snapshot


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_commit_is_exported_byte_for_byte_and_the_repository_is_untouched(write_repo, tmp_path):
    files = {"a b/é\n.sql": b"one\r\ntwo", "empty": b"", "binary": b"\0\n\xff"}
    root = write_repo(files)
    first = commit(root)
    commit(root, {"empty": "later"})
    before = snapshot(root)
    Git(root).export(first, tmp_path / "out")
    assert contents(tmp_path / "out") == files
    assert snapshot(root) == before


def test_only_the_audited_folder_is_read(write_repo, tmp_path):
    root = write_repo({"warehouse/a.sql": "a", "app/b.py": "b"})
    first = commit(root, message="First")
    commit(root, {"app/b.py": "c"})
    inner = Git(root / "warehouse")
    inner.export(first, tmp_path / "out")
    assert contents(tmp_path / "out") == {"a.sql": b"a"}
    assert [(it.sha, it.subject) for it in inner.history()] == [(first, "First")]


def test_hooks_filters_and_attributes_play_no_part(write_repo, tmp_path):
    root = write_repo({"a.sql": "$Format:%H$", ".gitattributes": "*.sql filter=x export-ignore export-subst"})
    sha, marker = commit(root), tmp_path / "ran"
    change(root, {".git/hooks/post-checkout": f"#!/bin/sh\ntouch {marker}\ncat"})
    (script := root / ".git/hooks/post-checkout").chmod(0o755)
    for key in ("filter.x.smudge", "filter.x.clean", "core.fsmonitor", "core.pager"):
        git(root, "config", key, str(script))
    Git(root).export(Git(root).fork_point("main"), tmp_path / "out")
    assert [it.sha for it in Git(root).history()] == [sha]
    assert (tmp_path / "out/a.sql").read_text() == "$Format:%H$"
    assert not marker.exists()
    git(root, "cat-file", "--filters", "HEAD:a.sql")
    assert marker.exists()


def test_nothing_is_written_outside_the_folder(write_repo, tmp_path):
    root, outside = write_repo({"file": "x"}), write_repo({})
    commit(root)
    inner, link = (
        git(root, "rev-parse", "HEAD^{tree}"),
        git(root, "hash-object", "-w", "--stdin", given=str(outside)),
    )
    climbing = git(root, "mktree", given=f"040000 tree {inner}\t..\n")
    Git(root).export(climbing, outside / "out")
    doubled = git(root, "mktree", given=f"120000 blob {link}\ta\n040000 tree {inner}\ta\n")
    with pytest.raises(GitError):
        Git(root).export(doubled, tmp_path / "out")
    assert contents(outside) == {}


def test_the_fork_point_ignores_later_work_on_the_base(write_repo):
    root = write_repo({"a": "1"})
    fork = commit(root)
    commit(root, {"a": "2"})
    git(root, "switch", "--create", "feature", fork)
    commit(root, {"b": "1"})
    assert Git(root).fork_point("main") == fork


def test_a_shallow_clone_is_explained(write_repo, tmp_path):
    root = write_repo({"a": "1"})
    commit(root)
    commit(root, {"a": "2"})
    git(tmp_path, "clone", "--depth=1", root.as_uri(), "shallow")
    with pytest.raises(GitError, match=r"shallow clone.*fetch-depth: 0"):
        Git(tmp_path / "shallow").fork_point("HEAD~1")


def test_a_partial_clone_fetches_nothing(write_repo, tmp_path):
    root = write_repo({"a": "1"})
    first = commit(root)
    commit(root, {"a": "2"})
    git(root, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "--filter=blob:none", root.as_uri(), "partial")
    before = snapshot(tmp_path / "partial")
    with pytest.raises(GitError, match="without --filter"):
        Git(tmp_path / "partial").export(first, tmp_path / "out")
    assert snapshot(tmp_path / "partial") == before


@pytest.mark.parametrize("ref", ["nowhere", "--all", ""])
def test_a_bad_ref_is_named(write_repo, ref):
    root = write_repo({"a": "1"})
    commit(root)
    with pytest.raises(GitError, match="no commit named"):
        Git(root).resolve(ref)
