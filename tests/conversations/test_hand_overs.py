"""Each hand-over between bot and runner is driven by an event, so missions work while no timer ever fires."""

import asyncio
import sys

import pytest

from launchrail_bot.store.signals import Watch
from tests.support.puppets import Turn
from tests.support.shop import BROKEN, GOOD_WITH_TEST


@pytest.fixture(autouse=True)
def stopped_timers(monkeypatch):
    """No sleep of the bot or the runner ends, and no wait for a signal times out."""
    sleep, wait = asyncio.sleep, Watch.wait

    def endless_sleep(seconds, *more):
        ours = sys._getframe(1).f_globals["__name__"].startswith(("launchrail_bot", "launchrail_runner"))
        return sleep(10**6 if ours and seconds else seconds, *more)

    monkeypatch.setattr(asyncio, "sleep", endless_sleep)
    monkeypatch.setattr(Watch, "wait", lambda self, _timeout: wait(self, 10**6))


@pytest.mark.long
def test_a_mission_with_a_fix_round_reaches_its_draft(rail):
    rail.start()
    rail.ask("/agent add a discount", BROKEN, GOOD_WITH_TEST)

    rail.draft()

    assert set(rail.conclusions("agent/1-add-a-discount").values()) == {"success"}


def test_a_stop_reaches_the_working_agent(rail):
    repo = rail.start()
    issue = rail.ask("/agent add a discount", Turn({"notes.txt": "half done\n"}, pause=True))
    rail.agents.wait_for("code")

    issue.comment("maintainer", "/agent stop")

    rail.status(issue, "1: stopped")
    assert repo.read("agent/salvage/1-1", "notes.txt") == "half done\n"
