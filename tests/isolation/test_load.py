"""Work that a machine has no room for stays queued, and the status comment says why."""

import pytest

from launchrail_bot.store import runners
from launchrail_runner.load.budget import HostBudget
from tests.support.machines import linux_only, worktree
from tests.support.puppets import Turn
from tests.support.rail import until
from tests.support.shop import GOOD

pytestmark = [linux_only, pytest.mark.long]


def test_two_runner_processes_share_one_budget(rail):
    rail.start(runner=False)
    shared = {"budget": {"coding": 1}, "budget_folder": str(rail.folder / "budget")}
    for name in "ab":
        rail.start_runner(name, shared, worker_processes=False)
    rail.ask("/agent add a discount", Turn(GOOD.writes, pause=True))
    first = rail.agents.wait_for("code")
    until(
        lambda: not any(each.status.free["coding"] for each in rail.read(runners.everyone)), "both to see it"
    )

    issue = rail.ask("/agent add notes", Turn({"NOTES.md": "Notes\n"}), title="Notes")

    rail.status(issue, "coding budget")
    assert not any(worktree(rail, name, 2).exists() for name in "ab")
    first.finish()
    rail.draft(2)


def test_the_runner_that_loses_the_last_slot_hands_its_job_back(rail, monkeypatch):
    rail.start(settings={"runner": {"budget": {"coding": 1}}})
    rival, slots = HostBudget({"coding": 1}, rail.home / "budget"), []
    try_take = HostBudget.try_take

    def just_too_late(budget, weight):
        if not slots:
            slots.append(try_take(rival, weight))
        return try_take(budget, weight)

    monkeypatch.setattr(HostBudget, "try_take", just_too_late)
    issue = rail.ask("/agent add a discount", GOOD)
    until(lambda: slots and not rail.mission().jobs[0].runner, "the job to be handed back")

    rail.status(issue, "coding budget")
    assert not worktree(rail, "home").exists()
    slots[0].close()
    rail.draft()


def test_the_guardian_takes_no_job_while_the_disk_is_low(rail):
    rail.start(settings={"runner": {"guardian": {"min_free_disk_gb": 10**7}}})

    issue = rail.ask("/agent add a discount")

    rail.status(issue, "free disk space fell below")
    assert rail.mission().code_job.runner is None and not worktree(rail, "home").parent.exists()
