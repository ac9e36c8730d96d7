import multiprocessing
import os
import select
import signal
import subprocess
import sys

import pytest

from dq_location.workers import as_a_team, cores, meanwhile, spread, under_way


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1}, raising=False)


def test_both_processes_work_and_results_keep_their_order():
    parent, worker_began = os.getpid(), multiprocessing.get_context("fork").Event()

    def work(item):
        if os.getpid() == parent:
            assert worker_began.wait(60)
        worker_began.set()
        return item, os.getpid()

    items, processes = zip(*spread(work, range(500), per_worker=10), strict=True)
    assert items == tuple(range(500))
    assert len(set(processes)) == 2


def test_little_work_is_not_worth_a_fork():
    assert set(spread(lambda _: os.getpid(), range(19), per_worker=10)) == {os.getpid()}


def test_what_a_dead_worker_had_taken_is_done_again():
    parent, worker_began = os.getpid(), multiprocessing.get_context("fork").Event()

    def work(item):
        if os.getpid() != parent:
            worker_began.set()
            os._exit(1)
        assert worker_began.wait(60)
        return item

    assert list(spread(work, range(50), per_worker=1)) == list(range(50))


@pytest.mark.parametrize("forks", [True, False])
def test_work_meanwhile_is_done_once_and_forks_only_if_asked(forks):
    with meanwhile(lambda: [os.getpid()], worth_a_fork=forks) as result:
        assert result() is result()
        assert (result() != [os.getpid()]) == forks


def test_a_worker_forks_no_further():
    def stays():
        return set(spread(lambda _: os.getpid(), range(5000), per_worker=1)) == {os.getpid()}

    with meanwhile(stays, worth_a_fork=True) as result:
        assert result()


@pytest.mark.parametrize("failing", [0, 99])
def test_an_error_reaches_the_caller_and_leaves_no_worker(failing):
    before = multiprocessing.active_children()
    with pytest.raises(ZeroDivisionError):
        list(spread(lambda item: 1 / (item - failing), range(100), per_worker=1))
    assert multiprocessing.active_children() == before


def test_a_worker_does_not_outlive_a_killed_parent():
    program = (
        "import os, time\n"
        "from dq_location import workers\n"
        "workers.cores = lambda: 2\n"
        "list(workers.spread(lambda _: (os.write(1, b'.'), time.sleep(600)), range(100), per_worker=1))"
    )
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE, bufsize=0) as parent:
        assert parent.stdout.read(1) + parent.stdout.read(1) == b".."
        parent.send_signal(signal.SIGKILL)
        # The pipe closes when the last process that holds it has gone.
        assert select.select([parent.stdout], [], [], 60)[0]
        assert parent.stdout.read() == b""


def test_work_under_way_begins_before_its_results_are_asked_for():
    began = multiprocessing.get_context("fork").Event()
    with under_way(lambda item: began.set() or item, range(50), per_worker=1) as results:
        assert began.wait(60)
        assert list(results) == list(range(50))


def shares(team):
    own = list(range(10))[team.member :: team.size]
    return own, sum(team.gather(sum(own))), team.gather(os.getpid()), cores()


def test_a_team_divides_its_work_and_agrees_on_the_whole():
    first, second = as_a_team(shares, 5)
    assert (first[:2], second[:2]) == (([0, 2, 4, 6, 8], 45), ([1, 3, 5, 7, 9], 45))
    assert first[2] == second[2]
    assert len(set(first[2])) == 2
    assert (first[3], second[3], cores()) == (1, 1, 2)


@pytest.mark.parametrize("gathers_first", [0, 1, 2])
def test_a_team_that_loses_a_member_starts_again_alone(gathers_first):
    def work(team):
        for step in range(3):
            if team.member and step == gathers_first:
                os._exit(1)
            sizes = team.gather(1) if step < 2 else [team.size]
        return sizes

    assert as_a_team(work, 2) == [[1]]


@pytest.mark.parametrize("failing", [0, 1])
def test_an_error_in_a_team_reaches_the_caller_and_leaves_no_member(failing):
    before = multiprocessing.active_children()
    with pytest.raises(ZeroDivisionError):
        as_a_team(
            lambda team: team.gather([1 / (n - failing) for n in range(2)[team.member :: team.size]]), 2
        )
    assert multiprocessing.active_children() == before
    assert cores() == 2
