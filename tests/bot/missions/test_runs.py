"""A run counts only for what it ran on, and is dropped once nothing can use it."""

from functools import partial

from launchrail_bot.missions import events
from launchrail_bot.missions.config import Budget
from launchrail_bot.missions.decision import KEPT_FEEDBACK
from launchrail_bot.missions.facts import BranchState
from launchrail_bot.wording.check_runs import checks_on
from launchrail_protocol.results import StepReport
from tests.support import job_endings
from tests.support.simulator import Simulator


def conclusions(world):
    return {check.name: check.conclusion for check in checks_on(world.mission)}


def refreshed(world, head, base, base_branch="main"):
    world.branches[world.mission.branch.name] = head
    seen = BranchState(head=head, base=base, base_branch=base_branch)
    for _ in range(3):  # an earlier head is first taken for GitHub's lag
        world.apply(1, events.Refreshed(world.mission.work.head, seen))


def test_an_earlier_head_is_checked_again_after_a_change_of_base():
    world = Simulator().run()
    first = world.tip
    world.push()
    world.run().move_base()
    refreshed(world, world.tip, world.base, "release")
    world.run()

    refreshed(world, first, world.base, "release")
    while world.outbox:
        world.send()

    assert (world.mission.work.head, conclusions(world)) == (first, {"agent/verify": None})
    assert [job.spec.base for job in world.jobs.values()] == [world.base]
    assert "success" not in [check.conclusion for (at, _), check in world.checks.items() if at == first]
    assert "does not apply" in world.command("merge")


def test_an_earlier_head_on_the_same_base_keeps_its_evidence():
    world = Simulator().run()
    first = world.tip
    world.push()
    world.run()

    refreshed(world, first, world.base)

    assert (world.jobs, conclusions(world)["agent/review"]) == ({}, "success")


def test_a_new_base_takes_back_the_green_review_at_once():
    world = Simulator().run()
    world.move_base()

    refreshed(world, world.tip, world.base, "release")
    while world.outbox:
        world.send()

    assert world.checks[world.tip, "agent/review"].conclusion == "cancelled"


def test_failing_rounds_leave_no_growing_pile_of_evidence(monkeypatch):
    monkeypatch.setattr(job_endings, "StepReport", partial(StepReport, output="x" * 12_000))
    world = Simulator(fix_rounds=10, auto_rounds=20, budget=Budget(mission_usd=100))
    while world.jobs:
        job = next(iter(world.jobs.values()))
        world.finish("badly" if job.kind == "run" and job.spec.step == "verify" else "well")

    assert (world.mission.hold.reason, len(world.mission.branch.past_heads)) == ("verify_failed", 10)
    assert [run.spec.step for run in world.mission.checks.runs] == ["verify", "baseline"] * 2
    assert '"steps"' not in world.mission.model_dump_json()
    assert 12_000 < len(world.mission.model_dump_json()) < 40_000


def test_what_the_author_was_told_long_ago_is_dropped_and_what_people_said_is_not():
    world = Simulator(fix_rounds=10, auto_rounds=20, budget=Budget(mission_usd=100))
    world.command("work", "Keep the old name.")
    while world.jobs:
        job = next(iter(world.jobs.values()))
        world.finish("badly" if job.kind == "run" and job.spec.step == "verify" else "well")

    sources = [note.source for note in world.mission.conversation.notes]
    assert (sources.count("launchrail"), sources.count("person")) == (KEPT_FEEDBACK + 1, 1)
