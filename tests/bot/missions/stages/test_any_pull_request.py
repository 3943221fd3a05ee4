"""Checks on people's pull requests, and where a mission speaks."""

import pytest

from launchrail_bot.missions import effects, events
from launchrail_bot.missions.commands import Command, Verb
from launchrail_bot.missions.config import Budget
from launchrail_bot.missions.facts import Person
from launchrail_bot.missions.gate import gate
from launchrail_bot.missions.states import Overlap
from launchrail_bot.wording.status import status_comment
from tests.support.simulator import Simulator


def pushed(world, checks=("verify", "proof", "review")):
    world.wait(10)
    world.push()
    world.apply(1, events.PullUpdated(world.pull(), world.snapshot, list(checks)))


def review_with_focus(world):
    order = Command(verb=Verb.REVIEW, focus="the conflict between threads")
    world.wait(10)
    world.apply(1, events.CommandGiven(order, Person(login="maintainer"), world.now, 1, pull=world.pull()))


def test_beyond_the_budget_a_push_is_still_verified_and_not_reviewed():
    world = Simulator(pull="own", only=["verify", "review"], budget=Budget(mission_usd=1)).run()
    for _ in range(2):
        pushed(world)
        assert world.run().mission.hold.reason == "budget"
        assert world.conclusions()["agent/verify"] == "success" and "agent/review" not in world.conclusions()

    world.command("approve")
    assert world.run().conclusions()["agent/review"] == "success"


def test_stopped_checks_start_again_only_for_another_commit():
    world = Simulator(pull="own", only=["verify"])
    world.command("stop")
    world.apply(1, events.PullUpdated(world.pull(), world.snapshot, ["verify"]))
    assert (world.mission.stage, world.jobs) == ("stopped", {})

    pushed(world, ["verify"])
    assert world.run().conclusions()["agent/verify"] == "success"


def test_a_review_that_a_person_asked_for_starts_no_fix_on_their_branch():
    world = Simulator(pull="own").run()
    agents_commit = world.tip

    review_with_focus(world)
    world.finish("badly")

    assert (world.run().mission.hold.reason, world.tip) == ("review_blocked", agents_commit)


def test_a_review_that_is_under_way_starts_again_with_the_focus_and_a_push_ends_that():
    world = Simulator(pull="own", only=["review"])
    review_with_focus(world)
    assert [job.focus for job in world.jobs.values()] == ["the conflict between threads"]

    reviewed = world.run().tip
    pushed(world, ["review"])
    assert [(job.focus, job.last_reviewed) for job in world.jobs.values()] == [("", (reviewed, world.base))]


def test_a_dismissed_finding_stays_away():
    world = Simulator(pull="own", only=["review"])
    world.finish("badly")
    assert (1, effects.ShowFindings()) in world.outbox
    world.dismissed = {world.run().mission.work.findings[0].thread: "maintainer"}

    pushed(world, ["review"])
    while not world.jobs:
        world.send()
    world.finish("badly")

    assert world.run().conclusions() == {"agent/review": "success"}


def resolve(world, by):
    world.dismissed = {world.mission.work.findings[0].thread: by} if by else {}
    world.apply(1, events.ThreadsChanged())
    return world.run().conclusions()["agent/review"]


def blocked_pull():
    world = Simulator(pull="own", only=["review"])
    world.finish("badly")
    return world.run()


def test_a_dismissal_counts_at_once_costs_no_review_and_can_be_taken_back():
    world = blocked_pull()

    assert (resolve(world, "maintainer"), len(world.costs)) == ("success", 1)
    assert world.checks[world.tip, "agent/review"].title == "No blocking findings, 1 dismissed"
    assert resolve(world, None) == "failure"


def test_without_webhooks_any_command_brings_a_dismissal_in():
    world = blocked_pull()
    world.dismissed = {world.mission.work.findings[0].thread: "maintainer"}
    world.command("status")

    assert world.run().conclusions() == {"agent/review": "success"}


def test_a_finding_that_was_resolved_ahead_of_its_fix_is_checked_again():
    world = blocked_pull()
    resolve(world, "maintainer")

    world.dismissed = {}  # its lines have changed
    pushed(world, ["review"])
    while not world.jobs:
        world.send()
    world.finish("badly")

    assert world.run().conclusions() == {"agent/review": "failure"}


def test_conversations_that_were_read_before_a_push_are_read_again_for_its_review():
    world = blocked_pull()
    world.apply(1, events.ThreadsChanged())
    world.send(meanwhile=lambda: pushed(world, ["review"]))

    assert not world.jobs and (1, effects.ReadThreads()) in world.outbox


def test_a_dismissal_lifts_the_hold_and_leaves_the_merge_to_a_person():
    world = Simulator(pull="own").run()
    review_with_focus(world)
    world.finish("badly")
    assert world.run().mission.hold.reason == "review_blocked"

    assert (resolve(world, "maintainer"), world.mission.hold) == ("success", None)
    assert "a blocking finding was dismissed" in gate(world.mission).doubts
    assert world.command("merge") is None


def test_a_hold_after_the_draft_is_said_on_the_pull_request_wherever_the_command_was_given():
    world = Simulator().run()
    assert world.mission.status_threads == [1]

    world.command("work", "resolve the conflicts")
    world.finish("crash")

    assert [effect.thread for _, effect in world.outbox if effect.kind == "say"] == [2]
    assert world.mission.status_threads == [1, 2]


def test_a_warning_of_overlap_ends_with_the_other_mission():
    world = Simulator().run()
    world.mission.branch.overlaps = [Overlap(mission=7, paths=["shop.py"])]
    assert "may conflict" in status_comment(world.mission)

    world.apply(1, events.BlockerEnded(7))

    assert "may conflict" not in status_comment(world.mission)


@pytest.mark.parametrize("pull", ["own", "fork"])
def test_the_bases_run_for_a_fork_tells_no_other_mission_of_the_base(pull):
    world = Simulator(pull=pull, only=["verify"])
    world.finish("badly")
    [run] = [each for each in world.run().mission.checks.runs if each.spec.step == "baseline"]
    detected = run.result.model_copy(update={"report": run.report.model_copy(update={"source": "detected"})})

    assert run.model_copy(update={"result": detected}).tells_of_the_base == (pull == "own")


@pytest.mark.parametrize(("ending", "said"), [("well", "finished"), ("badly", "finished, review failed")])
def test_checks_that_have_ended_say_in_their_headline_what_is_red(ending, said):
    world = Simulator(pull="own", only=["review"])
    world.finish(ending)

    assert status_comment(world.run().mission).startswith(f"**Mission 1: {said}**")
