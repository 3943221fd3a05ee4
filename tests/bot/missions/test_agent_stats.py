"""What a mission adds to the agents' record."""

import pytest

from launchrail_bot.missions.agent_stats import attempts, turns
from launchrail_bot.missions.model import Upstream
from tests.support.simulator import Simulator


def told(world, *names):
    return [tuple(getattr(each, name) for name in ("agent", *names)) for each in attempts(world.mission)]


def test_a_green_change_goes_well_until_it_is_closed_and_costs_only_its_authors_turns():
    world = Simulator().run()
    assert [cost.step for cost in world.mission.all_costs] == ["code", "review"]
    assert told(world, "first_try", "went_well", "merged", "usd") == [("author", True, True, False, 1)]

    closed = world.what_if()
    closed.close_pull()
    world.close_pull(merge=True)

    assert told(closed.run(), "first_try", "went_well", "merged") == [("author", True, False, False)]
    assert told(world.run(), "first_try", "went_well", "merged") == [("author", True, True, True)]


@pytest.mark.parametrize(
    ("endings", "first_try"),
    [
        (["well", "badly"], False),
        (["well", "altered tests"], False),
        (["well", "well", "badly"], False),
        (["question"], None),
        (["well", "skipped"], None),
        (["well", "flaky"], None),
        (["well", "crash"], None),
    ],
)
def test_the_first_try_is_red_only_through_the_authors_fault_and_a_fix_does_not_mend_it(endings, first_try):
    world = Simulator()
    world.complete(1, *endings)

    assert told(world.run(), "first_try") == [("author", first_try)]


def test_a_turn_of_unknown_cost_is_not_taken_for_free():
    world = Simulator()
    world.finish(usd=None)

    assert told(world, "usd", "unpriced") == [("author", 0, True)]


def test_an_agent_that_is_replaced_keeps_its_costs_and_gets_no_credit():
    world = Simulator()
    world.finish("crash", usd=3)
    assert told(world, "went_well") == [("author", False)]

    world.command("retry", agent="third", model="large")
    world.run().close_pull(merge=True)

    assert told(world.run(), "model", "merged", "went_well", "usd") == [
        ("author", None, False, False, 3),
        ("third", "large", True, True, 1),
    ]


def test_a_race_counts_once_for_each_candidate_and_its_merge_for_the_winner():
    world = Simulator("race")
    world.complete(3)
    assert told(world, "won") == [("critic", None)]
    world.run().close_pull(merge=True)

    assert told(world.run(), "first_try", "won", "merged", "went_well", "usd") == [
        ("critic", True, False, False, False, 1),
        ("author", True, True, True, True, 1),
    ]
    assert attempts(world.missions[2]) == attempts(world.missions[3]) == []


def test_a_plan_is_one_mission_with_the_cost_of_its_planning_and_its_subtasks():
    world = Simulator("plan").run()
    world.command("approve")

    subtasks = len(world.run().mission.family.children)
    assert told(world, "first_try", "usd") == [("author", True, 1 + subtasks)]


def test_work_on_a_persons_pull_request_is_left_out():
    world = Simulator(pull="own").run()

    assert world.mission.all_costs and attempts(world.mission) == []


def test_a_published_mission_counts_once_where_it_goes_on():
    local, successor = Simulator().run().mission, Simulator().mission
    local.upstream = Upstream(name="acme/shop", mission=2)
    successor.spending.before_publishing = turns(local)

    assert (attempts(local), [each.usd for each in attempts(successor)]) == ([], [1])
