"""What is written depends on the repository alone, and the repository's own words stay words."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from tests.history import commit
from tests.reliability.command import DQ_SCAN, capped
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


@pytest.mark.parametrize("command", ["audit --static -o report", "baseline", "fix --flagged", "mutate"])
def test_nor_in_what_a_command_says_beside_its_report(write_repo, monkeypatch, command):
    monkeypatch.chdir(write_repo(SHOP | {"models/a##[error]\a.sql": "{% if %}"}))
    assert "models/a# #[error]\\x07.sql:1" in dq_scan(*command.split()).stderr


def test_a_patch_is_exact_in_a_pipe_and_only_text_in_a_terminal(write_repo):
    weak = SHOP[SCHEMA].replace("- unique", "- unique: {config: {severity: warn}}  # \u202e")
    root = write_repo(SHOP | {SCHEMA: weak})
    screen, terminal = os.openpty()
    subprocess.run([DQ_SCAN, "fix", root, "--class", "DQ-2"], stdout=terminal, check=True)
    os.close(terminal)
    with os.fdopen(screen, "rb", buffering=0) as shown:
        assert rb"{severity: error}}  # \u202e" in shown.read(10_000)
    assert "\u202e" in dq_scan("fix", root, "--class", "DQ-2").stdout


def test_the_repositorys_words_are_never_markup(write_repo):
    root = write_repo(shop_with(MARKUP) | {r"models/marts/\[a\](b).sql": SHOP["models/marts/refunds.sql"]})
    markdown, page, junit, sarif = (
        dq_scan("audit", root, "--format", it).stdout for it in ("markdown", "html", "junit", "sarif")
    )
    rendered = MarkdownIt("commonmark").enable("table").render(markdown)
    assert "&lt;img" in rendered
    assert not re.search(r"<(img|a)\b", rendered)
    assert "onerror" in page
    assert "<img" not in page
    assert "<img" in "".join(ElementTree.fromstring(junit.encode()).itertext())
    messages = " ".join(it["message"]["text"] for it in json.loads(sarif)["runs"][0]["results"])
    assert "](b)" in messages
    assert "](b)" not in re.sub(r"\\.", "", messages)


def test_every_framework_gives_the_same_bytes_whatever_the_hash_seed_locale_and_time_zone(tmp_path):
    for case in CASES.iterdir():
        shutil.copytree(case / "weak", tmp_path / case.name)
    first = capped("audit", tmp_path, "--format", "json", PYTHONHASHSEED="1", TZ="UTC", LC_ALL="C.UTF-8")
    second = capped("audit", tmp_path, "--format", "json", PYTHONHASHSEED="2", TZ="Asia/Tokyo", LC_ALL="C")
    assert first.returncode == 1
    assert first.stdout.splitlines() == second.stdout.splitlines()
