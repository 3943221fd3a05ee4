import asyncio
import os
import stat
import subprocess
import sys

import psutil
import pytest
from pydantic import ValidationError

from launchrail_runner.load import budget as budget_module
from launchrail_runner.load.budget import HostBudget, machine_directory
from launchrail_runner.load.locks import try_lock, unlock
from launchrail_runner.settings import BudgetSettings

OTHER_RUNNER = """
import os, sys
from pathlib import Path
from launchrail_runner.load.budget import HostBudget
budget = HostBudget({"coding": int(sys.argv[2])}, Path(sys.argv[1]))
print(os.getpid(), flush=True)
input()
print(sum(budget.try_take("coding") is not None for _ in range(30)), flush=True)
input()
"""


@pytest.fixture
def runners(tmp_path):
    """Starts runners that all take what they can at once. Gives their ids and the number of slots taken."""
    started = []

    def start(count, limit):
        command = [sys.executable, "-c", OTHER_RUNNER, str(tmp_path), str(limit)]
        for _ in range(count):
            started.append(
                subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
            )
        pids = [int(runner.stdout.readline()) for runner in started]
        for runner in started:
            runner.stdin.write(b"\n")
        return pids, sum(int(runner.stdout.readline()) for runner in started)

    yield start
    for runner in started:
        runner.kill()
        runner.communicate()


@pytest.mark.parametrize(("cores", "coding"), [(None, 1), (2, 1), (15, 1), (16, 2), (64, 8)])
def test_the_default_is_one_coding_job_per_eight_cores(monkeypatch, cores, coding):
    monkeypatch.setattr(os, "cpu_count", lambda: cores)
    assert BudgetSettings().limits() == {"coding": coding, "verify": 1, "light": 2}


@pytest.mark.parametrize("bad", [{"codng": 1}, {"verify": -1}])
def test_a_mistaken_setting_is_refused(bad):
    with pytest.raises(ValidationError):
        BudgetSettings(**bad)


def test_weights_are_counted_apart_and_a_second_release_frees_nothing(tmp_path):
    budget = HostBudget({"coding": 1, "light": 2}, tmp_path / "new")
    first = budget.try_take("coding")
    assert budget.try_take("coding") is None
    assert budget.try_take("verify") is None
    first.close()
    second = budget.try_take("coding")
    first.close()
    assert budget.free() == {"coding": 0, "light": 2}
    second.close()


def test_racing_runners_share_one_budget(runners):
    assert runners(3, limit=20)[1] == 20


async def test_a_killed_runner_gives_its_slot_back(runners, tmp_path, monkeypatch):
    monkeypatch.setattr(budget_module, "CHECK_SECONDS", 0.02)
    [pid], _ = runners(1, limit=1)
    budget = HostBudget({"coding": 1}, tmp_path)
    changed = asyncio.create_task(budget.changed())
    assert not (await asyncio.wait([changed], timeout=0.1))[0]
    psutil.Process(pid).kill()
    await asyncio.wait_for(changed, 60)
    assert budget.free() == {"coding": 1}


async def test_a_release_here_is_noticed_without_the_slow_check(tmp_path, monkeypatch):
    monkeypatch.setattr(budget_module, "CHECK_SECONDS", 3600)
    budget = HostBudget({"verify": 1}, tmp_path)
    held = budget.try_take("verify")
    waiting = asyncio.create_task(budget.changed())
    await asyncio.sleep(0)
    held.close()
    await asyncio.wait_for(waiting, 60)
    slot = budget.try_take("verify")
    assert budget.free() == {"verify": 0}
    slot.close()
    await asyncio.wait_for(budget.changed(), 60)  # though the release came before the call


def test_running_jobs_count_against_a_smaller_limit(tmp_path):
    budget = HostBudget({"coding": 2}, tmp_path)
    first, second = budget.try_take("coding"), budget.try_take("coding")
    budget.limits = {"coding": 1}
    first.close()
    assert budget.try_take("coding") is None
    second.close()
    assert budget.free() == {"coding": 1}


def test_a_runner_frozen_while_counting_does_not_freeze_the_others(tmp_path, monkeypatch):
    monkeypatch.setattr(budget_module, "TURN_SECONDS", 0.01)
    budget = HostBudget({"coding": 1}, tmp_path)
    turn = try_lock(tmp_path / "turn.lock")
    assert budget.try_take("coding") is None
    unlock(turn)
    assert budget.free() == {"coding": 1}


def test_the_default_directory_does_not_follow_the_users_folders(monkeypatch, tmp_path):
    before = machine_directory()
    for name in ("LAUNCHRAIL_HOME", "HOME", "USERPROFILE", "TMPDIR", "TEMP"):
        monkeypatch.setenv(name, str(tmp_path))
    assert machine_directory() == before


@pytest.mark.skipif(sys.platform == "win32", reason="Unix permissions")
def test_other_users_can_join_whatever_the_umask(tmp_path):
    previous = os.umask(0o077)
    try:
        HostBudget({"coding": 1}, tmp_path / "budget").try_take("coding").close()
    finally:
        os.umask(previous)
    assert stat.S_IMODE((tmp_path / "budget").stat().st_mode) == 0o1777
    assert {stat.S_IMODE(path.stat().st_mode) for path in (tmp_path / "budget").iterdir()} == {0o644}
