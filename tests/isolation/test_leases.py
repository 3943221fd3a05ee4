"""A runner that sleeps, and one that vanishes."""

import time

import pytest

from tests.support.machines import BRANCH, asleep, assert_salvaged, linux_only, script
from tests.support.puppets import Turn
from tests.support.rail import until
from tests.support.shop import DISCOUNT, GOOD, shop_files

pytestmark = [linux_only, pytest.mark.long]
SHORT_LEASE = {"limits": {"lease": "6s"}}
LIMIT = 25


def test_sleeping_past_the_lease_and_the_time_limit_is_no_failure(rail):
    repo = rail.start(f"timeout: {LIMIT}s", settings=SHORT_LEASE, runner=False)
    runner = rail.start_runner("laptop", {"silence": f"{LIMIT}s"})
    issue = rail.ask("/agent add a discount", Turn(GOOD.writes, GOOD.reply, pause=True))
    call = rail.agents.wait_for("code")

    with asleep(runner):
        morning = time.monotonic() + LIMIT + 1
        until(
            lambda: time.monotonic() > morning and not rail.mission().jobs[0].runner, "the lease to run out"
        )

    until(lambda: rail.mission().jobs[0].runner, "the job to be taken back")
    call.finish()
    rail.draft()
    rail.status(issue, "delivered")
    assert repo.read(BRANCH, "shop.py") == DISCOUNT
    assert len(rail.agents.asked_to("code")) == 1
    assert not [name for name in repo.branches() if "salvage" in name]


def test_a_replaced_attempt_cannot_overwrite_the_new_one_but_may_salvage(rail):
    repo = rail.start(settings=SHORT_LEASE, runner=False)
    lost = rail.start_runner("lost")
    second = DISCOUNT + "# From the second attempt.\n"
    rail.ask("/agent add a discount", Turn(GOOD.writes, pause=True), Turn({"shop.py": second}))
    old = rail.agents.wait_for("code")

    with asleep(lost):
        old.finish()
        rail.add_runner("spare")
        rail.draft()
        delivered = repo.resolve(BRANCH)

    rail.wait_for(lambda: repo.resolve("agent/salvage/1-1"), "the old attempt's salvage")
    assert_salvaged(repo)
    assert repo.resolve(BRANCH) == delivered and repo.read(BRANCH, "shop.py") == second


def test_retry_goes_on_from_the_work_of_a_runner_that_slept_through_a_stop(rail):
    repo = rail.start(settings=SHORT_LEASE, runner=False)
    laptop = rail.start_runner("laptop")
    issue = rail.ask("/agent add a discount", Turn(GOOD.writes, pause=True), Turn({"more.txt": "more\n"}))
    rail.agents.wait_for("code")

    with asleep(laptop):
        issue.comment("maintainer", "/agent stop")
        until(lambda: rail.mission().ended, "the lease to run out")

    rail.status(issue, "agent/salvage/1-1")
    issue.comment("maintainer", "/agent retry")
    rail.draft()
    assert (repo.read(BRANCH, "shop.py"), repo.read(BRANCH, "more.txt")) == (DISCOUNT, "more\n")


def test_no_check_stays_in_progress_when_its_runner_vanishes(rail):
    wait = "import os, time\nwhile 'STUCK' in os.environ:\n    print('stuck', flush=True); time.sleep(1)\n"
    files = shop_files(verify=script("wait.py")) | {"wait.py": wait}
    repo = rail.start(files=files, settings=SHORT_LEASE, runner=False)
    lost = rail.start_runner("lost", {"containment": {"pass_env": ["STUCK"]}}, env={"STUCK": "1"})
    issue = rail.ask("/agent add a discount", GOOD)
    rail.wait_for(lambda: repo.resolve(BRANCH) and repo.checks(BRANCH), "the check")
    until(lambda: "stuck" in rail.log(), "verify to start")
    assert repo.checks(BRANCH)["agent/verify"].status == "in_progress"

    lost.kill()

    until(lambda: not rail.mission().jobs[0].runner, "the lease to run out")
    rail.status(issue, "Queued: verify")
    rail.add_runner("spare")
    rail.draft()
    assert rail.conclusions(BRANCH)["agent/verify"] == "success"
    assert {check.status for check in repo.checks(BRANCH).values()} == {"completed"}
