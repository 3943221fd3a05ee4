from collections import Counter

import pytest

from launchrail_bot.inputs.agent_yml import read_config
from launchrail_bot.missions.auto_agent import AgentScore, pick
from launchrail_protocol.validation import InputError
from tests.support.simulator import Simulator


def standing(name, went_well, usd, decided=20):
    return AgentScore(name, decided, decided, went_well, usd)


@pytest.mark.parametrize(
    ("rival", "chosen", "why"),
    [
        (
            standing("b", 10, 1),
            "a",
            "it has the best record here (16 of 20 went well, at $2.00 each; b: 10 of 20 went well, at $0.10 each)",
        ),
        (standing("b", 15, 15), "b", "it does about as well for less"),
        (standing("b", 16, 16), "b", "at $1.00 each; a: "),
        (standing("b", 15, None), "a", "b: 15 of 20 went well)"),
        (standing("b", 17, None), "b", "it has the best record"),
        (standing("b", 0, 0), "a", "b: 0 of 20 went well)"),
        (AgentScore("b", missions=5), "a", "b: 0 of 0"),
        (
            standing("b", 0, 1, decided=2),
            "b",
            "each agent gets 3 missions here to begin with, and it has had 2",
        ),
    ],
)
def test_it_takes_the_cheapest_of_those_that_do_about_as_well_as_the_best(rival, chosen, why):
    agent, said = pick([standing("a", 16, 32), rival], mission=1)

    assert agent == chosen and why in said


def test_every_other_agent_keeps_getting_a_share_of_the_missions():
    known = [standing("a", 2, 9), standing("b", 18, 9), standing("c", 9, 9)]

    assert Counter(pick(known, number)[0] for number in range(1, 71)) == {"b": 60, "a": 5, "c": 5}
    assert "tries another agent than the best, which is b (18 of 20" in pick(known, 7)[1]


def test_missions_that_start_together_with_no_record_are_spread_over_the_agents():
    assert [pick([AgentScore("a"), AgentScore("b")], number)[0] for number in range(4)] == [
        "a",
        "b",
        "a",
        "b",
    ]


@pytest.mark.parametrize("kind", ["change", "plan"])
def test_with_no_runner_yet_the_first_agent_that_comes_takes_the_mission_and_keeps_it(kind):
    world = Simulator(kind, agent="auto")
    assert world.job_of(1).agent.name is None

    assert world.run().mission.options.agent == "author"


def test_a_model_beside_auto_is_refused_with_its_line():
    with pytest.raises(InputError, match=r"line 2.*a model belongs to one agent"):
        read_config(b"agent: Auto\nmodel: opus\n", "agent.yml")
