"""Variations of who may open, merge and deploy, on the rules alone."""

import pytest

from launchrail_bot.missions import effects, events
from launchrail_bot.missions.commands import ONLY_THE_CHECKS
from launchrail_bot.missions.config import Policy, ReviewConfig
from launchrail_bot.wording.status import status_comment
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


def queued(**config):
    world = Simulator(**config).run()
    world.command("merge")
    while world.mission.state.step != "queued":
        world.send("queued") if world.outbox else world.wait(0)
    return world


def test_a_merge_into_another_branch_than_the_default_is_not_deployed_unasked():
    world = Simulator(policy=AUTO)
    world.mission.branch.base_name = "feature"
    assert (world.run().pull_state, world.deployed) == ("merged", [])


@pytest.mark.parametrize("policy", ["auto", "ask"])
def test_a_job_that_has_yet_to_stop_at_the_merge_keeps_nothing_from_being_deployed(policy):
    world = Simulator(policy=Policy(deploy=policy)).run()
    if policy == "ask":
        world.report_ci("running")
        assert world.command("deploy") is None
        world.run().report_ci("passed")
    head = world.tip
    world.command("work", "Rename it.")
    world.start(world.job_of(1))
    world.close_pull(merge=True)
    while world.news or world.outbox:
        world.deliver() if world.news else world.send()
    world.wait(60)
    while world.outbox:
        world.send()

    assert world.mission.stage == "stopping"
    assert world.deployed == [world.merge_commit if policy == "auto" else head]


def test_a_stopped_mission_deploys_nothing_unasked():
    world = queued(policy=Policy(deploy="auto"))
    world.command("stop")
    world.close_pull(merge=True)
    assert (world.run().mission.stage, world.deployed) == ("merged", [])


@pytest.mark.parametrize("order", [["stop"], ["work", "Rename it."], ["take"]], ids=lambda order: order[0])
def test_whatever_interrupts_a_queued_merge_calls_it_off(order):
    world = queued()
    world.command(*order)
    assert (1, effects.CallOffMerge()) in world.outbox


def test_a_stop_that_crosses_the_request_to_queue_calls_it_off():
    world = Simulator().run()
    world.command("merge")
    while not (world.mission.state.step == "trying" and isinstance(world.outbox[0][1], effects.Merge)):
        world.run(1)
    world.send("queued", meanwhile=lambda: world.command("stop"))
    assert (1, effects.CallOffMerge()) in world.outbox


def test_asking_a_stopped_mission_for_a_check_neither_opens_nor_merges():
    world = Simulator(policy=AUTO)
    world.finish()
    world.command("stop")
    assert "`/agent retry` picks it up" in world.command("verify")

    world.command("retry")
    while world.mission.pull is None:
        world.run(1)
    world.command("stop")
    assert world.command("verify") is None
    assert (world.run().mission.stage, world.pull_state) == ("finished", "open")


def test_ci_that_fails_while_a_mission_is_stopped_still_counts():
    world = Simulator().run()
    world.command("stop")
    world.apply(1, events.CiReported(world.tip, "build", failed=True))
    world.move_base(policy=AUTO)
    world.command("retry")
    assert world.run().pull_state == "open"


def test_ci_that_passes_after_the_merge_lets_it_be_deployed():
    world = Simulator().run()
    world.close_pull(merge=True)
    world.run().apply(1, events.CiReported(world.tip, "build", failed=True))
    assert "CI failed" in world.command("deploy")
    world.apply(1, events.CiReported(world.tip, "build", failed=False))
    assert world.command("deploy") is None


def test_a_checks_approve_button_does_not_allow_a_protected_path():
    world = Simulator().run()
    world.command("work", "Change the workflow.")
    world.finish("protected")
    assert "does not apply" in world.command("approve", argument=ONLY_THE_CHECKS)
    assert world.mission.approvals == []


def test_an_approval_from_before_the_checks_failed_opens_no_red_draft():
    world = Simulator(fix_rounds=0)
    world.finish()
    world.wait(100)
    world.finish("badly")
    assert "has moved on" in world.run().command("approve", age=60)


def test_merging_a_persons_newer_commit_says_which_checks_to_ask_for():
    world = Simulator(pull="own", only=["verify", "review"]).run()
    world.push()
    assert "Run `/agent verify` and `/agent review`" in world.run().command("merge")
    for verb in ("verify", "review", "merge"):
        assert world.run().command(verb) is None
    assert world.run().pull_state == "merged"


def test_a_race_tells_someone_who_may_not_approve():
    world = Simulator("race", approvers=["maintainer"])
    world.finish("protected")
    assert "Only `maintainer` can approve" in world.command("approve", by="colleague")


@pytest.mark.parametrize(("turn", "state"), [("unchanged", "open"), ("well", "merged")])
def test_auto_does_not_merge_over_a_request_for_changes_that_led_to_none(turn, state):
    world = Simulator(policy=AUTO)
    while world.mission.pull is None:
        world.run(1)
    world.command("work", "This is wrong.")
    world.finish(turn)
    assert world.run().pull_state == state


def test_a_plan_cannot_be_approved_once_policy_forbids_plans():
    world = Simulator("plan").run()
    world.move_base(policy=Policy(plan="never"))
    assert "now `never`" in world.command("approve")
    assert list(world.run().missions) == [1]


def test_a_skipped_verify_is_not_merged_automatically_and_never_means_never():
    world = Simulator(policy=Policy(merge="auto", deploy="never"))
    world.complete(1, "well", "skipped")

    assert "It is not merged automatically, because verify was skipped" in status_comment(world.run().mission)
    assert "Policy for deploy is `never`" in world.command("deploy", argument="staging")
    assert (world.run().pull_state, world.deployed) == ("open", [])
    world.command("merge")
    assert world.run().pull_state == "merged"


def test_approve_allows_a_protected_path_and_then_a_blocked_review():
    world = Simulator(review=ReviewConfig(rounds=1))
    world.finish("protected")
    (held,) = world.run().said
    assert "touches a protected path" in held and world.branches == {}

    world.command("approve")
    world.complete(1, "protected", "well", "badly")
    assert "Wrong." in world.run().said[-1]
    world.command("approve")

    assert world.run().pull_state == "open"
    assert f"`/agent approve` to allow {world.tip[:7]}" in held
    assert world.conclusions()["agent/review"] == "failure"
