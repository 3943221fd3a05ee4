"""Variations of holds and rounds, on the rules alone."""

import pytest

from launchrail_bot.missions import events
from launchrail_bot.missions.config import Budget
from launchrail_bot.missions.decide import decide
from launchrail_bot.missions.decision import World
from launchrail_bot.missions.effects import Record
from launchrail_bot.missions.model import Reason
from launchrail_bot.missions.wording import holds
from launchrail_bot.missions.wording.status import status_comment
from launchrail_protocol.results import FailureKind
from tests.support.job_endings import QUOTA_SECONDS, result_of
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


def test_retry_starts_from_the_salvage_of_a_runner_that_came_back():
    world = Simulator()
    world.finish("lost")
    world.report_late()
    assert world.mission.hold.reason is FailureKind.RUNNER_LOST

    world.command("retry")

    [job] = world.jobs.values()
    assert job.start == world.mission.kept[0].commit
    assert [each.name for each in world.mission.work.authors] == ["author"]


@pytest.mark.parametrize("meanwhile", ["another turn", "a push"])
def test_late_salvage_is_only_listed_once_the_mission_has_moved(meanwhile):
    world = Simulator().run()
    world.command("work", "Round it too.")
    world.finish("lost")
    if meanwhile == "a push":
        world.push()
    else:
        world.command("retry")
    world.run().report_late()

    assert (len(world.mission.kept), world.mission.checkpoint) == (1, None)


def test_the_history_says_when_a_lost_runner_could_not_deliver_its_work():
    world = Simulator()
    world.finish("lost")
    [job] = world.lost
    late = events.LateResult(job, result_of(world, job, "no snapshot", 1.0, stopping=False))

    decision = decide(world.mission, late, World(world.now))

    assert Record("A lost runner came back, and still holds work: It went wrong.", None) in decision.effects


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


def test_retry_says_why_it_cannot_go_on_with_a_closed_pull_request():
    world = Simulator().run()
    world.close_pull()
    world.run().command("retry")
    assert world.run().said == ["Mission 1 cannot go on: #2 is closed. Reopen it, then `/agent retry`."]


def test_a_refused_merge_offers_to_merge_again():
    world = Simulator().run()
    world.command("merge")
    world.outbox = [each for each in world.outbox if each[1].kind == "merge"]
    world.send("refused")
    assert "- `/agent merge` to try again" in world.run().said[-1]
    world.command("merge")
    assert world.run().pull_state == "merged"


def test_the_status_names_failed_ci_that_the_agent_left_as_it_is():
    world = Simulator().run()
    world.apply(1, events.CiReported(world.tip, "build", failed=True))
    world.finish("unchanged")
    assert "CI failed: `build`" in status_comment(world.run().mission)


def test_an_agent_that_takes_over_mid_run_is_not_given_the_others_session():
    world = Simulator()
    job = world.jobs.pop("1-1")
    world.start(job)
    world.command("work", "Go on.", agent="critic")
    result = result_of(world, job, "well", 1.0, stopping=False)
    report = result.report.model_copy(update={"session": "the author's"})
    world.apply(1, events.JobFinished(job.id, result.model_copy(update={"report": report})))
    [job] = world.jobs.values()
    assert (job.agent.name, job.session) == ("critic", None)
