"""Merging and deploying go by our verdicts, the repository's CI and a person's word, all through one gate."""

import pytest

from launchrail_bot.missions.config import Policy
from launchrail_bot.missions.stages.deploying import PATIENCE_SECONDS
from launchrail_bot.missions.states import Merging
from launchrail_bot.outbox import merge_and_deploy
from launchrail_bot.wording.status import status_comment
from tests.support.evidence import check, checked
from tests.support.simulator import Simulator

AUTO = Policy(merge="auto", deploy="auto")


def shipped(world, verb):
    return world.run().pull_state == "merged" if verb == "merge" else bool(world.run().deployed)


def test_nothing_merges_over_a_proof_that_could_not_run_until_it_has():
    world = checked({"policy": AUTO}, proof="crash")

    assert world.run().checks[world.tip, "agent/proof"].conclusion == "failure"
    assert "because `agent/proof` is not green" in status_comment(world.mission)
    assert "(proof: could not run)" in world.command("merge")
    assert "(proof: could not run)" in world.command("deploy")
    assert world.run().pull_state == "open"
    world.command("verify")
    assert world.run().pull_state == "merged"


@pytest.mark.parametrize("verb", ["merge", "deploy"])
@pytest.mark.parametrize("heard", [True, False], ids=["known", "found when sent"])
def test_red_ci_is_refused_until_a_person_names_every_failed_check(verb, heard):
    world = Simulator(pull="own").run()
    world.push()
    for name in ("Build (3.11, linux)", "lint"):
        world.report_ci("failed", name, heard=heard)
    world.run()

    refusal = world.command(verb, ignore_ci=["lint"]) or world.run().said[-1]

    assert not shipped(world, verb)
    assert '--ignore-ci "Build (3.11, linux)"' in refusal and '--ignore-ci "lint"' in refusal
    assert world.command(verb, ignore_ci=["build (3.11, LINUX)", "lint"]) is None
    assert shipped(world, verb)


def test_an_override_is_for_one_commit_and_no_check_of_ours():
    world = Simulator(fix_rounds=0).run()
    world.report_ci("running")
    world.report_ci("failed", "lint", heard=False)
    world.command("merge", ignore_ci=["lint"])
    world.run().push()
    world.run().report_ci("failed", "lint")
    assert "CI failed" in world.run().command("merge")

    world.push()
    while not world.jobs:
        world.run(1)
    world.finish("badly")
    world.run().command("approve")
    assert "needs green evidence" in world.run().command("merge", ignore_ci=["agent/verify", "verify"])


@pytest.mark.parametrize("verb", ["merge", "deploy"])
@pytest.mark.parametrize(("ends", "goes"), [("passed", True), ("failed", False)])
def test_ci_that_is_running_is_waited_for(verb, ends, goes):
    world = Simulator(auto_rounds=0).run()
    world.report_ci("running")
    assert world.command(verb) is None
    world.run().wait(600)
    assert not shipped(world, verb)
    assert "CI" in status_comment(world.mission)

    world.report_ci(ends, heard=False)
    world.wait(600)

    assert shipped(world, verb) == goes


def test_ci_gets_time_to_start_once_the_draft_is_ready_whatever_is_heard_meanwhile():
    world = Simulator(policy=AUTO)
    world.ci_start = 30
    world.run().report_ci("passed", "skipped for a draft")
    world.move_base()
    world.run().wait(29)
    assert (world.ready, world.run().pull_state) == (True, "open")

    world.report_ci("running", "tests")
    world.wait(1)
    assert world.run().pull_state == "open"
    world.report_ci("passed", "tests")
    assert world.run().pull_state == "merged"


def test_a_draft_with_red_ci_stays_a_draft():
    world = Simulator(policy=AUTO)
    world.finish()
    world.report_ci("failed", heard=False)

    assert (world.run().ready, world.mission.stage) == (False, "delivered")
    assert "CI failed: `build`" in status_comment(world.mission)


@pytest.mark.parametrize(
    ("ci", "state"), [("passed", "succeeded"), ("failed", "failed"), ("running", "failed")]
)
def test_a_deployment_goes_by_ci_on_the_merge_commit(ci, state):
    world = Simulator(policy=AUTO)
    world.ci_start = 30
    world.run().wait(30)
    assert (world.run().pull_state, world.deployed) == ("merged", [])

    world.report_ci(ci, commit=world.merge_commit, heard=False)
    world.wait(30)
    world.run().wait(PATIENCE_SECONDS)

    assert [each.state for each in world.run().mission.deployments] == [state]
    assert world.deployed == [world.merge_commit] * (ci == "passed")


def prove(world):
    return check(world).run()


def test_stop_calls_off_a_deployment_that_waits_after_the_merge():
    world = Simulator().run()
    world.ci_start = 30
    world.close_pull(merge=True)
    world.run().command("deploy")

    assert world.command("stop") is None and "does not apply" in world.command("stop")
    world.wait(30)
    assert world.run().deployed == [] and "called off" in world.said[-1]


def test_a_draft_is_deployed_only_once_ci_has_had_time_to_start():
    world = Simulator()
    world.ci_start = 30
    world.finish()
    world.wait(600)  # the checks take a while, and only then does the draft open
    world.run().command("deploy")
    world.run().report_ci("running")
    world.wait(30)
    assert world.run().deployed == []

    world.report_ci("passed")
    world.wait(30)
    assert world.run().deployed == [world.tip]


@pytest.mark.parametrize("verb", ["merge", "deploy"])
def test_a_stopped_mission_meets_a_required_proof_by_verify(verb):
    world = Simulator(require=["proof"])
    world.finish()
    prove(world).command("stop")
    world.run().command("verify")
    while not world.jobs:
        world.run(1)

    assert prove(world).command(verb) is None
    assert world.run().pull_state == "merged" if verb == "merge" else world.run().deployed == [world.tip]


@pytest.mark.parametrize("verb", ["merge", "deploy"])
def test_a_persons_pull_request_can_meet_a_required_proof(verb):
    world = prove(Simulator(pull="own", only=["verify"], require=["proof"]))
    assert "needs green evidence" in world.command(verb)
    world.command("review")

    assert world.run().command(verb) is None
    assert world.run().pull_state == "merged" if verb == "merge" else world.run().deployed == [world.tip]


async def test_a_merge_that_an_earlier_release_queued_and_this_gate_refuses_is_given_up():
    world = checked(proof="crash")
    world.run().mission.state = Merging()

    world.apply(1, await merge_and_deploy.merge(None, world.mission, world.tip, 0))

    assert (world.run().pull_state, world.mission.stage) == ("open", "delivered")
