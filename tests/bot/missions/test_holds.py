"""Variations of holds and rounds, on the rules alone."""

import pytest

from launchrail_bot.missions import events
from launchrail_bot.missions.config import Budget
from launchrail_bot.missions.model import Reason
from launchrail_bot.missions.wording import holds
from launchrail_bot.missions.wording.status import status_comment
from launchrail_protocol.results import FailureKind
from tests.support.job_endings import QUOTA_SECONDS
from tests.support.simulator import DAY, Simulator


def steps(world):
    return [job.step for job in world.mission.jobs]


def test_every_reason_has_a_headline():
    assert set(holds.HEADLINES) == {*Reason, *FailureKind}


@pytest.mark.parametrize("jobs_before", [0, 2], ids=["author", "reviewer"])
def test_a_quota_with_a_reset_time_resumes_by_itself(jobs_before):
    world = Simulator()
    for _ in range(jobs_before):
        world.finish()
    world.finish("quota")
    assert "Do nothing: it goes on by itself at 01:00 UTC" in world.run().said[-1]

    world.wait(QUOTA_SECONDS - 1)
    assert steps(world) == []
    world.wait(1)
    assert world.run().mission.stage == "delivered"


def test_a_quota_that_never_recovers_uses_up_the_rounds():
    world = Simulator(auto_rounds=2)
    for _ in range(3):
        world.finish("quota")
        world.wait(QUOTA_SECONDS)
    assert (world.mission.hold.reason, steps(world)) == (Reason.OUT_OF_ROUNDS, [])


def test_the_daily_budget_lifts_at_midnight():
    world = Simulator(budget=Budget(daily_usd=1))
    world.run()
    assert world.mission.hold.reason is Reason.BUDGET
    world.wait(DAY)
    assert steps(world) == ["review"]


def test_approve_opens_a_red_draft_when_the_rounds_ran_out_on_a_failed_verify():
    world = Simulator(auto_rounds=0)
    for ending in ("well", "badly", "well"):
        world.finish(ending)
    assert world.mission.hold.reason is Reason.OUT_OF_ROUNDS

    assert world.command("approve") is None
    assert world.run().pull_state == "open"
    assert world.checks[world.tip, "agent/verify"].conclusion == "failure"


@pytest.mark.parametrize("ending", ["question", "no snapshot"])
def test_an_unfinished_turn_goes_back_to_the_agent_even_after_a_stop(ending):
    world = Simulator()
    world.finish(ending)
    world.command("stop")
    world.command("retry")
    assert steps(world) == ["code"]


def test_a_refusal_lets_the_live_job_finish_and_then_holds():
    world = Simulator()
    world.send("refused")
    assert (world.mission.hold, steps(world)) == (None, ["code"])

    world.finish()
    assert (world.mission.hold.reason, steps(world)) == (Reason.FORGE_REFUSED, [])
    world.command("retry")
    assert world.run().mission.stage == "delivered"


def test_a_stop_is_reported_only_once_the_runner_confirms_it():
    world = Simulator()
    world.start(world.jobs["1-1"])
    world.command("stop")
    assert status_comment(world.mission).startswith("**Mission 1: stop requested**")
    world.finish()
    assert status_comment(world.mission).startswith("**Mission 1: stopped**")


def test_a_message_that_was_taken_in_mid_run_needs_no_further_turn():
    world = Simulator()
    world.start(world.jobs["1-1"])
    world.command("work", "Make it ten percent.")
    assert "not taken in yet" in status_comment(world.mission)
    world.acknowledge()
    assert "taken in at 00:00 UTC" in status_comment(world.mission)
    world.finish()
    assert steps(world) == ["verify"]


def test_a_message_between_steps_goes_into_the_next_turn():
    world = Simulator()
    world.finish()
    world.start(next(iter(world.jobs.values())))
    world.command("work", "Make it ten percent.")
    world.finish()
    [job] = world.jobs.values()
    assert [each.text for each in job.brief.messages] == ["Make it ten percent."]


def test_a_conflict_that_arises_during_a_follow_up_is_resolved_after_it():
    world = Simulator().run()
    world.command("work", "Add NEWS.")
    world.move_base(conflicts=True)
    assert world.run().mission.stage == "delivered"
    assert not world.conflicts


def test_the_same_ci_failure_twice_is_one_round():
    world = Simulator().run()
    world.news += [events.CiReported(world.tip, "build", failed=True)] * 2
    assert world.run().mission.rounds.total == 1


def test_a_forks_review_that_met_a_quota_can_be_asked_for_again():
    world = Simulator(pull="fork", only=["review"])
    world.finish("quota")
    assert world.command("review") is None
    assert steps(world) == ["review"]
