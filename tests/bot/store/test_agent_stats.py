import time

import pytest
from sqlalchemy import update

from launchrail_bot.engine import Engine
from launchrail_bot.missions import events
from launchrail_bot.missions.commands import Command, Options, Verb
from launchrail_bot.settings import BotSettings
from launchrail_bot.store import agent_stats, missions, runners, tables
from launchrail_protocol.fleet import RunnerStatus
from launchrail_protocol.recipe import VerifyStep
from tests.support.bare_runner import STATUS
from tests.support.records import CLOSED, add_record
from tests.support.simulator import Simulator
from tests.support.stores import PROJECT


def add_runner(store, *agents, tags=("linux",), **row):
    number = store.add(tables.runners, name="host", secret_hash=runners.new_secret())
    offers = [{"name": name, "vendor": name} for name in agents]
    store(runners.report, number, RunnerStatus.model_validate({**STATUS, "agents": offers, "tags": tags}), 0)
    if row:
        store(runners.change, number, **row)


def unopened(kind="change", options=None, **config):
    mission = Simulator(kind, verify=[VerifyStep(name="test", run="make test")], **config).mission
    return mission.model_copy(update={"jobs": [], "options": Options(**options or {})})


def opened(store, *arguments, **more):
    return store(missions.get, store(Engine(BotSettings()).open, unopened(*arguments, **more)))


@pytest.fixture
def known(store):
    """Of two agents, the second is much the better."""
    add_runner(store, "author", "critic")
    store(add_record, PROJECT, "author", CLOSED, times=3)
    store(add_record, PROJECT, "critic", times=3)
    return store


@pytest.mark.parametrize("kind", ["change", "plan"])
def test_auto_goes_by_this_repositorys_recent_missions_on_the_default_model(known, kind):
    known(add_record, PROJECT, "critic", CLOSED, times=9, days_ago=90)
    known(add_record, PROJECT, "critic", {**CLOSED, "default_model": False}, times=9)
    known(add_record, PROJECT + 1, "critic", CLOSED, times=9)

    mission = opened(known, kind, agent="auto")

    assert mission.jobs[0].agent == "critic"
    assert "3 of 3 went well, at $1.00 each; author: 0 of 3 went well" in mission.why_this_agent


def test_a_persons_choice_wins_and_they_can_hand_it_back(known):
    mission = opened(known, options={"agent": "author"}, agent="auto")
    assert (mission.jobs[0].agent, mission.why_this_agent) == ("author", "")

    order = Command(verb=Verb.WORK, text="Also this", options=Options(agent="auto"))
    known(Engine(BotSettings()).apply, mission.id, events.CommandGiven(order, mission.requester, time.time()))

    assert known(missions.get, mission.id).why_this_agent.startswith("Auto chose critic")


def test_a_named_model_is_not_given_to_some_other_agent(known):
    assert opened(known, options={"model": "opus"}, agent="auto").jobs[0].agent is None


def test_auto_passes_over_agents_that_could_not_take_the_mission(store):
    add_runner(store, "ready", "out-of-quota", paused_agents={"out-of-quota": time.time() + 999})
    add_runner(store, "elsewhere", repositories='["other/*"]')
    add_runner(store, "draining", draining=True)
    add_runner(store, "asleep", tags=["windows"], seen_at=1)

    def able(**options):
        return [each.agent for each in store(agent_stats.scores, unopened(options=options), 60)]

    assert (able(), able(on=["windows"]), able(on=["mars"])) == (["ready"], ["asleep"], [])


def test_missions_from_before_the_record_join_it_once_and_an_unreadable_one_stops_nothing(store, monkeypatch):
    monkeypatch.setattr(agent_stats, "BATCH", 2)
    world = Simulator().run()
    world.close_pull(merge=True)
    for _ in range(4):
        store(missions.save, store(missions.create, world.run().mission))
    store(lambda tx: tx.execute(update(tables.missions).where(tables.missions.c.id == 3), {"document": "{}"}))

    assert [store(agent_stats.fill) for _ in range(4)] == [True, True, False, False]

    assert store.column(tables.record.c.mission_id) == [1, 2, 4]
    [day] = store(agent_stats.by_day, [PROJECT], 0)
    assert [day[name] for name in ("agent", "missions", "merged", "usd")] == ["author", 3, 3, 3]
