"""Variations of who may open, merge and deploy, on the rules alone."""

import pytest

from launchrail_bot.missions import events
from launchrail_bot.missions.config import Policy
from launchrail_bot.missions.wording.status import status_comment
from tests.support.simulator import Simulator

AUTO = Policy(merge="auto", deploy="auto")


def test_auto_merges_and_deploys_clean_evidence():
    world = Simulator(policy=AUTO).run()
    assert (world.pull_state, world.deployed) == ("merged", [world.merge_commit])


@pytest.mark.parametrize("verify", ["skipped", "flaky", "altered tests", "uncontained"])
def test_doubtful_evidence_is_merged_only_by_a_person_and_not_deployed(verify):
    world = Simulator(policy=AUTO)
    world.finish()
    world.finish(verify)
    assert world.run().pull_state == "open"
    assert "not merged automatically, because" in status_comment(world.mission)

    world.command("merge")
    assert (world.run().pull_state, world.deployed) == ("merged", [])


def test_failed_ci_that_the_agent_left_as_it_is_stops_auto_until_it_passes():
    world = Simulator(policy=AUTO)
    world.finish()
    world.apply(1, events.CiReported(world.tip, "build", failed=True))
    world.finish("unchanged")
    assert world.run().pull_state == "open"

    world.apply(1, events.CiReported(world.tip, "build", failed=False))
    assert world.run().pull_state == "merged"


def test_never_leaves_a_branch_and_no_pull_request():
    world = Simulator(policy=Policy(open_pr="never")).run()
    assert "does not apply" in world.command("approve")
    assert (world.run().pull_state, world.mission.stage) == (None, "delivered")
    assert "is ready on" in world.said[-1]


def test_an_approval_from_before_the_commit_approves_nothing():
    world = Simulator().run()
    world.wait(100)
    world.push()
    world.run()
    assert "has moved on" in world.command("merge", age=60)
    assert world.run().pull_state == "open"


@pytest.mark.parametrize("order", ["merge", "deploy"])
@pytest.mark.parametrize("then", ["stop", "push"])
def test_an_approval_that_is_overtaken_before_it_is_sent_does_nothing(order, then):
    world = Simulator().run()
    assert world.command(order) is None
    if then == "stop":
        world.command("stop")
    else:
        world.push()
        world.outbox, waiting = [], world.outbox
        world.run()
        world.outbox += waiting
    assert (world.run().pull_state, world.deployed) == ("open", [])
