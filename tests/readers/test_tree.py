import os

import pytest

from dq_location.model.span import Span
from dq_location.readers.tree import Tree, Unreadable


def test_dependencies_and_build_output_are_not_the_repository_s_files(write_repo):
    own = ["dbt_project.yml", "models/target/a.sql"]
    others = ["target/b.sql", "web/node_modules/c.js", "env/pyvenv.cfg", "env/d.py", "dbt_packages/p/e.sql"]
    tree = Tree(write_repo(dict.fromkeys(own + others, "")))
    assert tree.files == own
    assert tree.under("dbt_packages") == ["dbt_packages/p/e.sql"]


def test_a_folder_does_not_include_its_namesakes(write_repo):
    tree = Tree(write_repo(dict.fromkeys(["a.sql", "a-b/x", "a/x", "a/y/z", "a0/x", "ab/x"], "")))
    assert tree.under("a") == ["a/x", "a/y/z"]


def test_an_excluded_file_cannot_be_read(write_repo):
    tree = Tree(write_repo({"old/a.sql": "", "old/kept.sql": ""}), exclude=("old/*", "!kept.sql"))
    assert tree.files == ["old/kept.sql"]
    with pytest.raises(Unreadable, match="no such file"):
        tree.text("old/a.sql")


def test_only_links_that_stay_inside_and_end_are_followed(tmp_path):
    root = tmp_path / "repository"
    (root / "models").mkdir(parents=True)
    (root / "models/a.sql").touch()
    (tmp_path / "outside").touch()
    links = {"shared": "models", "out": "../outside", "models/up": "..", "loop": "loop", "broken": "gone"}
    for link, target in links.items():
        (root / link).symlink_to(target)
    os.mkfifo(root / "pipe.sql")
    tree = Tree(root)
    assert tree.files == ["models/a.sql", "shared/a.sql"]
    for link in ("broken", "loop", "out"):
        with pytest.raises(Unreadable, match="the link loops, leads nowhere or leaves"):
            tree.text(link)
    with pytest.raises(Unreadable):
        tree.text("../outside")


def test_text_is_normalised_and_verbatim_is_not(write_repo):
    tree = Tree(write_repo({"a.sql": b"\xef\xbb\xbfa\r\nb"}))
    assert (tree.text("a.sql"), tree.verbatim("a.sql")) == ("a\nb", "\ufeffa\r\nb")


def test_a_file_that_is_not_utf_8_is_refused_at_its_line(write_repo):
    with pytest.raises(Unreadable, match="UTF-8") as refusal:
        Tree(write_repo({"a.sql": b"a\nb\n\xe9"})).text("a.sql")
    assert refusal.value.problem.span == Span("a.sql", 3)


def test_a_file_past_the_limit_is_refused(write_repo, monkeypatch):
    monkeypatch.setattr("dq_location.readers.tree.MAX_FILE_BYTES", 4)
    tree = Tree(write_repo({"fits": b"1234", "large": b"12345"}))
    assert tree.text("fits") == "1234"
    with pytest.raises(Unreadable, match="larger"):
        tree.text("large")


def test_a_patch_changes_and_adds_files_without_writing(write_repo):
    tree = Tree(write_repo({"a": b"old"}))
    patched = tree.patched({"a": "new", "b": "added"})
    assert [patched.text(path) for path in patched.files] == ["new", "added"]
    assert [tree.text(path) for path in tree.files] == ["old"]
