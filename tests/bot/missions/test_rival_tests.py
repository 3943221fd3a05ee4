"""Each candidate's new tests run on the others."""

import pytest

from launchrail_bot.missions.config import Policy
from launchrail_bot.wording.races_and_plans import family
from tests.support.evidence import HONEST, answer, ran, step_of
from tests.support.simulator import Simulator


def until_cross_examined(**config):
    world = Simulator("race", **config)
    while (job := next(iter(world.jobs.values()))).mission != 1:
        answer(world, job, HONEST.get(step_of(job), "well"))
    return world


def cross_examined(on_author):
    world = until_cross_examined()
    author, critic = (child.work.head for child in world.mission.family.children)
    jobs = {(job.spec.commit, job.spec.tests_from, job.spec.only): job for job in world.jobs.values()}
    answer(world, jobs.pop((author, critic, ("new",))), on_author)
    answer(world, jobs.pop((critic, author, ("new",))), ran("new"))
    assert not jobs
    return world.run()


def test_a_candidate_that_fails_a_rivals_test_loses_and_the_table_says_so():
    world = cross_examined(ran(failed="new"))

    table = family(world.mission)
    assert (world.mission.family.winner, world.pull_state) == ("critic", "open")
    assert table.index("passes 1 of 1") < table.index("passes 0 of 1")
    assert "author fails `critic's new`" in table


@pytest.mark.parametrize(
    "result",
    [ran("new"), ran(unloaded=[""]), ran(failed="new", message="ImportError: no name `rebate`"), "crash"],
    ids=["passes", "does not build", "another name", "crash"],
)
def test_a_test_that_does_not_apply_counts_for_nothing(result):
    assert cross_examined(result).mission.family.winner == "author"


@pytest.mark.parametrize(("ending", "state"), [("well", "merged"), ("uncontained", "open")])
def test_a_run_without_a_boundary_keeps_policy_from_merging_the_winner(ending, state):
    world = until_cross_examined(policy=Policy(merge="auto"))

    world.finish(ending)

    assert world.run().pull_state == state


def test_a_message_during_it_becomes_a_follow_up():
    world = until_cross_examined()

    assert world.command("work", "Round to cents") is None
    world.run()

    assert [note.handled for note in world.mission.conversation.notes if note.source == "person"] == [True]
    assert world.mission.work.head not in [child.work.head for child in world.mission.family.children]
