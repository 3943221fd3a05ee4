"""Races and plans while people speak, the default branch moves and money runs out. Pure rules."""

import pytest

from launchrail_bot.missions import events
from launchrail_bot.missions.config import Policy
from launchrail_bot.wording.races_and_plans import family
from launchrail_bot.wording.status import headline, status_comment
from launchrail_protocol.recipe import Recipe, VerifyStep
from launchrail_protocol.results import JobResult, PlanReport, Subtask
from tests.support import job_endings
from tests.support.simulator import Simulator

MENDED = Recipe(setup="mended", verify=[VerifyStep(name="test", run="test")])


def chain():
    """A plan under way: subtask `a` is mission 2, and `b`, which comes after it, will be mission 3."""
    world = Simulator("plan")
    world.finish("with tests")
    world.command("approve")
    return world


def test_a_message_that_came_after_the_winner_had_finished_becomes_its_follow_up():
    world = Simulator("race")
    world.complete(2)
    world.command("work", "Refuse negative prices.")
    world.finish("crash")
    world.finish()  # the race takes over the winner's commit

    turn = world.job_of(1)
    assert (turn.agent.name, turn.start) == ("author", world.missions[2].work.head)
    assert [each.text for each in turn.brief.messages] == ["Refuse negative prices."]


def test_a_message_that_the_winner_dealt_with_is_not_repeated_and_shows_as_taken_in():
    world = Simulator("race")
    world.command("work", "Refuse negative prices.")

    world.run()

    assert (world.mission.stage, world.tip) == ("delivered", world.missions[2].work.head)
    assert "`maintainer`: taken in at" in status_comment(world.mission)


@pytest.mark.parametrize("to", [1, 3])
def test_a_retried_candidate_works_under_the_mended_configuration_and_wins_by_it(to):
    world = Simulator("race")
    world.finish("crash")
    world.finish("crash")
    world.move_base(recipe=MENDED)

    world.command("retry", to=to)

    assert world.job_of(3).recipe == MENDED
    assert (world.run().mission.stage, world.mission.config.recipe) == ("delivered", MENDED)
    assert "(chosen) | done | passed |" in family(world.mission)


@pytest.mark.parametrize("to", [1, 2])
def test_a_mended_configuration_reaches_the_retried_subtask_the_later_ones_and_the_whole(to):
    world = chain()
    world.finish("crash")
    world.move_base(recipe=MENDED)

    world.command("retry", to=to)

    for mission in (2, 3, 1):
        assert world.job_of(mission).recipe == MENDED
        world.finish()


def test_a_retry_cannot_turn_every_candidate_into_one_agent():
    world = Simulator("race")
    world.finish("crash")
    world.finish("crash")

    assert "Leave out `--agent`" in world.command("retry", agent="third")
    world.command("retry")

    assert [job.agent.name for job in world.jobs.values()] == ["author", "critic"]


@pytest.mark.parametrize("make", [chain, lambda: Simulator("race")])
def test_a_newer_base_that_a_child_merged_in_is_not_taken_for_part_of_the_change(make):
    world = make()
    job, newer = world.jobs.pop(world.job_of(2).id), world.commit(world.base)
    result = job_endings.result_of(world, job, "well", 1, stopping=False)
    merged = result.model_copy(update={"report": result.report.model_copy(update={"merged": [newer]})})
    world.apply(2, events.JobFinished(job.id, merged))

    assert (world.run().mission.stage, world.mission.branch.base) == ("delivered", newer)


def test_one_approval_extends_the_budget_for_the_rest_of_a_plan():
    world = Simulator("plan")
    world.finish("with tests", usd=11)
    world.command("approve")
    assert "extends it" in family(world.mission) and "retry" not in family(world.mission)

    world.command("approve")

    assert world.run().mission.stage == "delivered"


def test_a_race_that_waits_for_a_queued_candidate_says_how_to_end_it():
    world = Simulator("race")
    assert (headline(world.mission), "pick" in family(world.mission)) == ("agents are at work", False)
    world.complete(2)
    world.apply(3, events.JobWaits(world.job_of(3).id, "No online runner has the tag critic."))

    assert headline(world.mission) == "queued"
    assert "`/agent pick author` ends it now" in family(world.mission)
    world.command("pick", argument="author")
    assert world.run().mission.stage == "delivered"


def test_a_race_without_a_winner_passes_on_an_answer_and_offers_to_allow_a_protected_path():
    world = Simulator("race")
    world.finish("protected")
    world.finish("unchanged")

    (held,) = world.run().said

    assert "critic: it changed nothing. I did it." in held
    assert "| not pushed: `launchrail diff 2` | 2 |" in held and "`/agent approve 2` allows it" in held
    world.command("approve", to=2)
    assert world.run().mission.family.winner == "author"


def test_a_plan_that_waits_for_an_answer_says_so_and_shows_no_result_for_unfinished_work():
    world = chain()
    world.finish("question")

    assert headline(world.mission) == "waiting for a subtask that is held or stopped"
    assert "`/agent TEXT` answers `a`." in family(world.mission)
    world.command("work", "Ten percent.")
    world.finish("badly")
    assert "| `a` | A | – | 2 | – |" in family(world.mission)


def test_a_failed_subtask_holds_only_its_dependants_and_retry_redoes_only_that():
    world = Simulator("plan", policy=Policy(plan="auto"))
    after = {"a": [], "b": [], "c": ["a"]}
    plan = PlanReport(
        subtasks=[Subtask(id=name, instruction="Write it", after=after[name]) for name in after]
    )
    world.apply(1, events.JobFinished(world.jobs.popitem()[0], JobResult(report=plan)))
    world.complete(2, "crash")

    assert "(subtask `a`) is on hold" in world.run().said[-1]
    graph = status_comment(world.mission)
    assert '["b (done)"]:::done' in graph
    assert '["a (held: crash)"]:::held' in graph and '["c (waiting)"]' in graph
    assert "`/agent retry` takes up `a` again" in graph

    unreported = world.branches[world.missions[3].branch.name] = world.commit(world.missions[3].work.head)
    world.command("retry")

    assert [job.mission for job in world.jobs.values()] == [2]
    assert world.run().pull_state == "open"
    assert [len(world.missions[each].spending.costs) for each in (2, 3, 4)] == [2, 1, 1]
    delivered = world.commits[world.tip].ancestors
    assert {world.missions[each].work.head for each in (2, 3, 4)} <= delivered and unreported not in delivered
