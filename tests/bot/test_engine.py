"""The rules against the store, with more missions than a conversation can afford."""

from sqlalchemy import delete

from launchrail_bot import engine
from launchrail_bot.missions import events
from launchrail_bot.missions.commands import Command, Verb
from launchrail_bot.missions.facts import Person
from launchrail_bot.settings import BotSettings
from launchrail_bot.store import missions, runs, tables
from launchrail_bot.wording.status import headline
from tests.support.simulator import Simulator
from tests.support.stores import open_store


def test_a_merge_reaches_only_the_front_of_a_long_line(tmp_path, monkeypatch):
    draft, rules, decided = Simulator().run().mission, engine.Engine(BotSettings()), []

    def join(tx):
        mission = missions.create(tx, draft)
        own = [run.model_copy(update={"job": f"{mission.id}-{run.job}"}) for run in draft.checks.runs]
        missions.save(tx, mission)
        runs.save(tx, mission.id, [], own)
        rules.apply(
            tx, mission.id, events.CommandGiven(Command(verb=Verb.MERGE), Person(login="lead"), tx.now)
        )

    with open_store(tmp_path) as store:
        for _ in range(40):
            store(join)
        store(lambda tx: tx.execute(delete(tables.outbox)))
        decide = engine.decide
        monkeypatch.setattr(engine, "decide", lambda it, *rest: decided.append(it.id) or decide(it, *rest))

        store(rules.apply, 1, events.MergeTried(draft.work.head, "merged", "f" * 40))

        assert decided == sorted(set(store.column(tables.outbox.c.mission_id))) == list(range(1, 12))
        assert [headline(store(missions.get, number)) for number in (2, 11, 40)] == [
            "merging",
            "merging: number 10 in line, after mission 10",
            "merging: further back in line, after mission 39",
        ]
