"""The rules carry out an approval only while it would do what the person was shown."""

import pytest

from launchrail_bot.missions.commands import Command, Verb
from launchrail_bot.missions.config import Policy
from launchrail_bot.missions.decision import World
from launchrail_bot.missions.events import CommandGiven
from launchrail_bot.missions.facts import Person
from launchrail_bot.missions.handlers import try_out
from tests.support.simulator import Simulator

STALE = "would no longer do what you were shown"


def offered(world, verb, to=1, argument=None):
    event = CommandGiven(Command(verb=Verb(verb), argument=argument), Person(login="maintainer"), world.now)
    return try_out(world.missions[to], event, World(world.now))


@pytest.mark.parametrize("verb", ["merge", "deploy"])
def test_an_offer_lapses_with_a_push_and_the_next_one_holds(verb):
    world = Simulator().run()
    shown = offered(world, verb)
    world.push()
    world.run()

    assert STALE in world.command(verb, offer=shown.id) and world.mission.approvals == []
    assert world.command(verb, offer=offered(world, verb).id) is None
    assert [each.commit for each in world.mission.approvals] == [world.tip] != [shown.commit]


def test_an_offer_to_merge_lapses_when_the_same_commit_goes_into_another_base():
    world = Simulator().run()
    shown = offered(world, "merge")
    world.mission.branch.base_name = "release"

    assert STALE in world.command("merge", offer=shown.id)


def test_approving_a_green_commit_never_accepts_the_same_commit_gone_red():
    world = Simulator(policy=Policy(open_pr="ask"), fix_rounds=0).run()
    shown = offered(world, "approve")
    world.command("verify")
    world.complete(1, "badly")

    assert offered(world, "approve").commit == shown.commit
    assert STALE in world.command("approve", offer=shown.id) and world.mission.approvals == []


def test_protected_files_are_allowed_by_their_own_commit_and_not_by_the_head():
    world = Simulator().run()
    world.command("work", "Change the workflow too")
    world.finish("protected")

    assert "moved on" in world.command("approve", commit=world.tip) and world.mission.approvals == []
    assert world.command("approve", commit=world.mission.pending.checkpoint.commit) is None


def test_a_plan_passes_an_approval_on_only_to_the_subtask_whose_commit_it_names():
    world = Simulator("plan", policy=Policy(plan="auto"))
    world.finish()
    for child in (2, 3):
        world.finish("protected", world.job_of(child))
    first = world.missions[2].pending.checkpoint.commit
    world.command("work", "And agent.yml", to=2)
    world.finish("protected", world.job_of(2))

    assert world.command("approve", commit=first) and world.command("approve", offer="any")
    assert world.missions[2].approvals == world.missions[3].approvals == []
    assert world.command("approve", commit=world.missions[3].pending.checkpoint.commit) is None
    assert [len(world.missions[child].approvals) for child in (2, 3)] == [0, 1]


def test_a_stop_holds_whatever_has_happened_since():
    world = Simulator()
    shown = offered(world, "stop")

    assert world.run().command("stop", offer=shown.id) is None


@pytest.mark.parametrize(("verb", "text"), [("retry", ""), ("work", "Try harder"), ("review", "")])
def test_nothing_more_is_spent_on_a_candidate_that_has_lost(verb, text):
    world = Simulator("race")
    world.finish("crash", world.job_of(3))
    world.run()

    assert "The race is decided" in world.command(verb, text, to=3) and not world.jobs


def test_the_commit_that_named_a_plan_does_not_approve_its_revision():
    world, earlier = Simulator("plan").run(), []
    assert world.what_if().command("approve", commit=world.base) is None
    for _ in range(2):
        earlier.append(offered(world, "approve").commit)
        world.command("work", "Split it further")
        world.run()

    assert all("moved on" in world.command("approve", commit=each) for each in earlier)
    assert world.command("approve", commit=offered(world, "approve").commit) is None
    assert world.mission.family.begun
