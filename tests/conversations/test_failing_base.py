"""Detected commands are tried on the base before an agent is paid, and no more often than they must be."""

from dataclasses import replace

import pytest
from sqlalchemy import select

from launchrail_bot.fleet import admin
from launchrail_bot.store.tables import jobs
from tests.support.machines import linux_only
from tests.support.puppets import Turn
from tests.support.rail import until
from tests.support.shop import GOOD, SHOP, VERIFY, shop_files

pytestmark = [linux_only, pytest.mark.long]
FILES = shop_files(verify=None)


@pytest.fixture
def start(rail):
    """Only the script is detected: without a test's usual name, Python's own detection finds nothing."""
    files = FILES | {
        "test.sh": f"{VERIFY} -p 'shop_*.py'\n",
        "tests/shop_cases.py": FILES["tests/test_shop.py"],
    }
    del files["tests/test_shop.py"]
    return lambda changes: rail.start(files=files | changes)


def steps(rail):
    """Of the jobs that went to a runner, in order."""
    started = select(jobs.c.spec).where(jobs.c.attempt > 0).order_by(jobs.c.queued_at)
    rows = rail.read(lambda tx: tx.execute(started).scalars().all())
    return [step for row in rows for step in ("baseline", "code") if f'"{step}"' in row]


def test_a_base_that_passes_is_run_once_and_then_keeps_nobody_waiting(rail, start):
    repo = start({})
    rail.ask("/agent add a discount", GOOD)
    rail.draft()
    assert steps(rail) == ["baseline", "code"]

    repo.commit("maintainer", "main", {"README": "Shop"})
    rail.ask("/agent add it again", replace(GOOD, pause=True))
    call = rail.agents.wait_for("code", 2)
    until(lambda: [run.outcome for run in rail.mission(2).checks.runs] == ["passed"], "the base's run")
    assert "Baseline" not in rail.log(2)
    call.finish()
    assert rail.conclusions(rail.draft(2).head_sha)["agent/verify"] == "success"
    assert sorted(steps(rail)) == ["baseline", "baseline", "code", "code"]


def test_a_run_of_the_base_that_passes_answers_those_that_are_still_queued(rail):
    rail.start()
    rail.call(admin.set_budget(rail.bot, "operator", 1, {"verify": 0}))
    for number in (1, 2, 3):
        rail.ask(f"/agent add discount {number}", GOOD)
    rail.agents.wait_for("code", 3)
    until(lambda: all(rail.mission(number).work.head for number in (1, 2, 3)), "the changes")
    rail.call(admin.set_budget(rail.bot, "operator", 1, {"verify": 1}))

    for number in (1, 2, 3):
        assert rail.conclusions(rail.draft(number).head_sha)["agent/verify"] == "success"
    assert steps(rail).count("baseline") < 3  # a runner may take the second while it reports the first


def test_a_base_that_fails_is_said_first_and_can_still_be_repaired(rail, start):
    start({"shop.py": SHOP.replace("sum(prices)", "0")})
    issue = rail.ask("/agent fix the total")
    said = rail.reply(issue)
    assert "the detected commands already fail on the base" in said and "test_total" in said
    assert "already fail on the base" in rail.reply(rail.ask("/agent add a discount"))
    assert not rail.agents.calls

    rail.agents.will_code(Turn({"shop.py": SHOP}))
    issue.comment("maintainer", "/agent retry")
    rail.draft()
    assert "already fail before your change" in rail.agents.calls[0].prompt
    assert rail.conclusions(rail.mission().branch.name)["agent/verify"] == "success"
    assert steps(rail) == ["baseline", "baseline", "code", "baseline"]  # a failure may have a passing cause


@pytest.mark.parametrize(
    ("since", "turns"), [({"shop.py": SHOP}, 1), ({"NEWS": ""}, 2)], ids=["mended", "not"]
)
def test_a_retry_takes_the_newer_base_and_pays_an_agent_only_if_that_fails_too(rail, since, turns):
    repo = rail.start(files=shop_files() | {"shop.py": SHOP.replace("sum(prices)", "0")})
    issue = rail.ask("/agent add a note", Turn({"NOTES": "A shop."}))
    assert "fails the same way without this change" in rail.reply(issue)

    base = repo.commit("maintainer", "main", since)
    rail.agents.will_code(Turn({"shop.py": SHOP}))
    issue.comment("maintainer", "/agent retry")

    assert rail.conclusions(rail.draft().head_sha)["agent/verify"] == "success"
    assert rail.mission().branch.base == base
    assert [call.role for call in rail.agents.calls].count("code") == turns


def test_a_retry_after_a_failed_set_up_starts_from_the_mended_base(rail):
    repo = rail.start(files=shop_files("setup: sh prepare.sh\n") | {"prepare.sh": "exit 1"})
    issue = rail.ask("/agent add a discount", GOOD)
    assert "set-up failed" in rail.reply(issue)

    repo.commit("maintainer", "main", {"prepare.sh": ""})
    issue.comment("maintainer", "/agent retry")

    assert rail.conclusions(rail.draft().head_sha)["agent/verify"] == "success"
