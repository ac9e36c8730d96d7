"""What is written depends on the repository alone, and the repository's own words stay words."""

import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

from markdown_it import MarkdownIt

from tests.history import commit
from tests.reliability.command import capped
from tests.shop import SCHEMA, SHOP, WORKFLOW, dq_scan

CASES = Path(__file__).parents[1] / "cases"
MARKUP = "<img src=x onerror=alert(1)>`[a](b)\x1b[2J\u202e"
CONTROL = re.compile("[\x00-\x09\x0b-\x1f\u202e]")


def shop_with(words):
    """The words in a file's name, a model's name, a line that is quoted, an owner, a job and a waiver."""
    escaped = words.replace("\x1b", "\\u001b").replace("\u202e", "\\u202e")
    return SHOP | {
        f"models/marts/m{words}.sql": f"{{{{ config(materialized='incremental') }}}} select 1 -- {words}",
        SCHEMA: SHOP[SCHEMA].replace("sales", f'"{escaped}"'),
        WORKFLOW: SHOP[WORKFLOW].replace("runs-on:", f'name: "{escaped}"\n            runs-on:'),
        "dq-scan.toml": f'[[waivers]]\ndataset = "gone"\nreason = "{escaped}"\n',
    }


def test_the_repositorys_words_never_act_in_a_terminal(write_repo):
    root = write_repo(shop_with(MARKUP))
    commit(root, message=MARKUP)
    for arguments in (
        ["audit", "--all"],
        ["explain", f"m{MARKUP}"],
        ["explain", MARKUP],
        ["trend", "--static"],
    ):
        output = dq_scan(*arguments, root).output
        assert "\\x1b[2J" in output or "\\x1b[2j" in output
        assert not CONTROL.search(output)


def test_the_repositorys_words_are_never_markup(write_repo):
    root = write_repo(shop_with(MARKUP))
    markdown, page, junit = (
        dq_scan("audit", root, "--format", it).stdout for it in ("markdown", "html", "junit")
    )
    rendered = MarkdownIt("commonmark").enable("table").render(markdown)
    assert "&lt;img" in rendered
    assert not re.search(r"<(img|a)\b", rendered)
    assert "onerror" in page
    assert "<img" not in page
    assert "<img" in "".join(ElementTree.fromstring(junit.encode()).itertext())


def test_every_framework_gives_the_same_bytes_whatever_the_hash_seed_locale_and_time_zone(tmp_path):
    for case in CASES.iterdir():
        shutil.copytree(case / "weak", tmp_path / case.name)
    first = capped("audit", tmp_path, "--format", "json", PYTHONHASHSEED="1", TZ="UTC", LC_ALL="C.UTF-8")
    second = capped("audit", tmp_path, "--format", "json", PYTHONHASHSEED="2", TZ="Asia/Tokyo", LC_ALL="C")
    assert first.returncode == 1
    assert first.stdout.splitlines() == second.stdout.splitlines()
