import os
import pickle
import signal
import sqlite3
import subprocess
import sys
import zlib
from contextlib import closing
from decimal import Decimal
from functools import partial

import pytest

from dq_location import cache
from dq_location.cache import entries, store
from dq_location.cache.entries import Entry
from dq_location.cache.folder import FOLDER_VARIABLE, OFF_VARIABLE, cache_folder
from dq_location.machine import MachineFault, note, watching
from dq_location.model.table import Table
from dq_location.sql.families import Family
from dq_location.workers import as_a_team, spread

VALUE = (Table(("a",), ("VARCHAR",), (("hunter2-hunter2",), (None,))), Family.DATE, Decimal("1.5"))


def was_kept(folder, *inputs, value=VALUE):
    """Asks for the value in a command of its own."""
    computed = []
    with cache.opened(folder):
        assert cache.remembered(inputs, lambda: computed.append(1) or value) == value
    return not computed


def execute(folder, sql, *values):
    with closing(sqlite3.connect(folder / store.FILE)) as connection, connection:
        return connection.execute(sql, values).fetchall()


def test_a_result_serves_the_same_inputs_and_the_same_code(tmp_path, monkeypatch):
    assert not was_kept(tmp_path, "sql", frozenset("abc"))
    assert was_kept(tmp_path, "sql", frozenset("cba"))
    assert not was_kept(tmp_path, "sql", frozenset("ab"))
    assert not was_kept(None, "sql", frozenset("abc"))
    monkeypatch.setattr(entries, "code_version", lambda: b"next")
    assert not was_kept(tmp_path, "sql", frozenset("abc"))


def test_inputs_need_not_be_valid_unicode(tmp_path):
    assert [was_kept(tmp_path, text) for text in ("\udc80", "\udc81", "\udc80")] == [False, False, True]


def test_what_a_worker_computes_is_kept(tmp_path):
    def pids():
        with cache.opened(tmp_path):
            return list(
                spread(lambda n: cache.remembered((n,), lambda: os.urandom(8)), range(400), per_worker=1)
            )

    pids()
    assert pids() == pids()


def test_two_processes_that_start_a_cache_together_both_keep_their_results(tmp_path):
    def keep(folder, team):
        team.gather(None)
        was_kept(folder, team.member)

    for folder in (tmp_path / str(attempt) for attempt in range(20)):
        members = range(len(as_a_team(partial(keep, folder), 2)))
        assert all(was_kept(folder, member) for member in members)


def test_a_result_that_met_a_fault_of_the_machine_is_not_kept(tmp_path):
    with cache.opened(tmp_path), watching() as faults:
        cache.remembered(("sql",), lambda: note(MachineFault("no memory")))
    assert faults
    assert not was_kept(tmp_path, "sql")


def test_a_result_that_is_no_data_is_given_and_not_kept(tmp_path):
    value = [lambda: 1]
    assert [was_kept(tmp_path, "sql", value=value) for _ in range(2)] == [False, False]


def test_neither_inputs_nor_results_can_be_read_from_it(tmp_path):
    was_kept(folder := tmp_path / "new", "password = 'hunter2'")
    [(sealed,)] = execute(folder, "select value from results")
    assert not any(b"hunter2" in file.read_bytes() for file in folder.iterdir())
    for start in range(len(sealed)):
        with pytest.raises(zlib.error):
            zlib.decompress(sealed[start:])
    assert folder.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("callable_", ["os\nmkdir", "dq_location.cache.store\nPath.mkdir"])
def test_loading_an_entry_runs_no_code(tmp_path, callable_):
    was_kept(tmp_path, "sql")
    entry, marker = Entry(("sql",)), tmp_path / "marker"
    plain = zlib.compress(pickle.PROTO + f"\x04c{callable_}\n(V{marker}\ntR.".encode())
    signature = entry._signature(plain)
    execute(tmp_path, "update results set value = ?", signature + entry._ciphered(plain, signature))
    assert not was_kept(tmp_path, "sql")
    assert not marker.exists()


@pytest.mark.parametrize(
    "damage",
    [
        lambda folder: execute(folder, "update results set value = substr(value, 1, length(value) - 1)"),
        lambda folder: execute(folder, "update results set value = 7"),
        lambda folder: execute(folder, "alter table results drop column used"),
        lambda folder: (folder / store.FILE).write_bytes(b"no database" * 100),
        lambda folder: os.truncate(folder / store.FILE, 5000),
    ],
)
def test_damage_is_ignored_and_then_mended(tmp_path, damage):
    was_kept(tmp_path, "sql")
    damage(tmp_path)
    assert not was_kept(tmp_path, "sql")
    was_kept(tmp_path, "sql")
    assert was_kept(tmp_path, "sql")


def test_a_folder_that_cannot_be_made_only_costs_time(tmp_path):
    (tmp_path / "file").touch()
    assert [was_kept(tmp_path / "file" / "cache", "sql") for _ in range(2)] == [False, False]


def test_it_is_bounded_and_keeps_what_is_in_use(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "MAX_BYTES", 300_000)
    was_kept(tmp_path, "daily")
    for day in range(40):
        execute(tmp_path, "update results set used = used - 1")
        assert was_kept(tmp_path, "daily")
        was_kept(tmp_path, day, value=os.urandom(20_000))
    assert sum(file.stat().st_size for file in tmp_path.iterdir()) <= 300_000


WRITER = """
import itertools, pathlib, sys
from dq_location import cache
with cache.opened(pathlib.Path(sys.argv[1])):
    for n in itertools.count():
        assert cache.remembered((n,), lambda: str(n) * 500) == str(n) * 500
        cache.save()
        print(n, flush=True)
"""


def test_two_writers_that_are_killed_leave_it_whole(tmp_path):
    was_kept(tmp_path, "sql")
    command = [sys.executable, "-c", WRITER, tmp_path]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE) as first,
        subprocess.Popen(command, stdout=subprocess.PIPE) as second,
    ):
        lines = [writer.stdout.readline() for _ in range(50) for writer in (first, second)]
        first.kill(), second.kill()
    assert all(lines)
    assert first.returncode == second.returncode == -signal.SIGKILL
    assert execute(tmp_path, "pragma integrity_check") == [("ok",)]
    assert all(was_kept(tmp_path, n, value=str(n) * 500) for n in range(50))


def test_only_a_named_folder_may_lie_in_the_audited_one(tmp_path, monkeypatch):
    assert cache_folder(tmp_path) is None
    monkeypatch.delenv(OFF_VARIABLE)
    monkeypatch.delenv(FOLDER_VARIABLE)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / ".cache"))
    assert cache_folder(tmp_path / "shop").is_relative_to(tmp_path)
    assert cache_folder(tmp_path) is None
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path / "kept"))
    assert cache_folder(tmp_path) == tmp_path / "kept"
