"""An interrupted command leaves no process, scratch folder or half-written file."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from dq_location.workers import ENDINGS, cores
from tests.history import commit, snapshot
from tests.reliability.command import DQ_SCAN
from tests.shop import SCHEMA, SHOP

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="processes are found through /proc")

WEAK = SHOP | {SCHEMA: SHOP[SCHEMA].replace("- unique", "- unique: {config: {severity: warn}}")}
# Work for every core, nearly all of it inside DuckDB.
SLOW = "select * from {{ ref('mN') }} where amount > (select max(hash(n)) % 9 from range(5000N) as r(n))"
SLOW_TESTS = {
    path.replace("N", str(n)): text.replace("N", str(n))
    for n in range(100, 200)
    for path, text in {"models/mN.sql": "select * from {{ ref('orders') }}", "tests/tN.sql": SLOW}.items()
}


def living(session):
    """The command lines of the session's processes, by process id."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            state, _, _, own_session = (folder / "stat").read_text().rpartition(")")[2].split()[:4]
            if int(own_session) == session and state != "Z":
                found[int(folder.name)] = (folder / "cmdline").read_text()
    return found


def forks_of(process):
    """Those that have loaded DuckDB are at work on the experiments."""
    with suppress(OSError):
        others = living(process.pid).keys() - {process.pid}
        return [it for it in others if "duckdb" in Path(f"/proc/{it}/maps").read_text()]


def wait_until(condition, process=None):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        assert process is None or process.poll() is None, process.stderr.read()
        time.sleep(0.01)


@pytest.fixture
def scratch(tmp_path):
    (tmp_path / "scratch").mkdir()
    return tmp_path / "scratch"


def heed_signals():
    """A signal that the test runner ignores is ignored by its children too."""
    for number in ENDINGS:
        signal.signal(number, signal.SIG_DFL)


@contextmanager
def started(scratch, *arguments):
    with subprocess.Popen(
        [DQ_SCAN, *arguments],
        env=os.environ | {"TMPDIR": str(scratch)},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=heed_signals,
    ) as process:
        try:
            yield process
        finally:
            for left in living(process.pid):
                with suppress(ProcessLookupError):
                    os.kill(left, signal.SIGKILL)


def assert_ends_cleanly(process, scratch):
    assert (process.communicate(timeout=60)[1].strip(), process.returncode) == ("Interrupted.", 130)
    wait_until(lambda: not living(process.pid))
    assert list(scratch.iterdir()) == []


@pytest.mark.skipif(cores() < 2, reason="one core starts no worker")
@pytest.mark.parametrize(
    ("send", "number"),
    [
        pytest.param(os.killpg, signal.SIGINT, id="Ctrl-C"),
        pytest.param(os.killpg, signal.SIGTERM, id="cancelled job"),
        pytest.param(os.killpg, signal.SIGHUP, id="closed terminal"),
        pytest.param(os.kill, signal.SIGTERM, id="kill"),
    ],
)
def test_a_comparison_with_busy_workers(write_repo, scratch, send, number):
    root = write_repo(SHOP)
    commit(root)
    commit(root, SLOW_TESTS)
    with started(scratch, "audit", root, "--base", "HEAD~1") as process:
        wait_until(lambda: any(scratch.glob("*/*/tests")) and forks_of(process), process)
        send(process.pid, number)
        assert_ends_cleanly(process, scratch)


def test_real_dbt(write_repo, scratch):
    with started(scratch, "audit", write_repo(WEAK), "--confirm") as process:
        wait_until(lambda: any(scratch.glob("*/profiles.yml")) and len(living(process.pid)) > 1, process)
        process.terminate()
        assert_ends_cleanly(process, scratch)


# Interrupts the real command just before its second file is put in place.
BETWEEN_TWO_FILES = """
import signal, sys
from itertools import count
from dq_location.cli.main import main

renames = count(1)

def interrupt(event, arguments):
    if event == "os.rename" and str(arguments[1]).startswith(sys.argv[2]) and next(renames) == 2:
        signal.raise_signal(signal.SIGTERM)

sys.addaudithook(interrupt)
main()
"""


def test_a_fix_that_is_half_written_is_taken_back(write_repo):
    root = write_repo(WEAK)
    before = {path: content for path, (content, _) in snapshot(root).items()}
    done = subprocess.run(
        [sys.executable, "-c", BETWEEN_TWO_FILES, "fix", root, "--write", "--flagged"],
        capture_output=True,
        preexec_fn=heed_signals,
    )
    assert done.returncode == 130
    assert {path: content for path, (content, _) in snapshot(root).items()} == before
