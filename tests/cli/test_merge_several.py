"""`launchrail merge` with several ids."""

from types import SimpleNamespace

import pytest
import typer

from launchrail.commands import actions
from launchrail.errors import Failure, Unreachable
from launchrail.main import run


@pytest.fixture
def bot(monkeypatch):
    bot = SimpleNamespace(seen=[], failures={}, exits={})

    def command(mission, order):
        bot.seen.append((order.action, mission, order.options.ignore_ci))
        if mission in bot.failures:
            raise bot.failures[mission]
        return SimpleNamespace(id=mission, log_size=0)

    def follow(client, mission, position, to_merge):
        bot.seen.append(("follow", mission.id))
        return typer.Exit(bot.exits.get(mission.id, 0))

    client = SimpleNamespace(command=command, mission=lambda number: SimpleNamespace(offers=[]))
    monkeypatch.setattr(actions, "connect", lambda: client)
    monkeypatch.setattr(actions.display, "headline", lambda mission: print(mission.id))
    monkeypatch.setattr(actions.progress, "to_the_end", follow)
    return bot


def test_they_are_asked_once_each_in_the_order_given_and_a_refusal_stops_no_other(bot, capsys):
    bot.failures[1] = Failure("It needs green evidence.")

    assert run(["merge", "3", "#1", "2", "3", "--ignore-ci", "e2e"]) == 1

    assert bot.seen == [("merge", number, ["e2e"]) for number in (3, 1, 2)]
    assert capsys.readouterr() == ("3\n2\n", "launchrail: mission 1: It needs green evidence.\n")


@pytest.mark.parametrize(
    ("exits", "code", "followed"), [({}, 0, [2, 1]), ({2: 3}, 3, [2, 1]), ({2: 130}, 130, [2])]
)
def test_all_are_asked_before_any_is_followed(bot, exits, code, followed):
    bot.exits = exits

    assert run(["merge", "2", "1", "-f"]) == code

    assert bot.seen == [("merge", 2, []), ("merge", 1, []), *(("follow", each) for each in followed)]


def test_none_gets_ahead_of_one_whose_answer_was_lost(bot):
    bot.failures[2] = Unreachable("The bot's answer was lost.")

    assert run(["merge", "1", "2", "3"]) == 6
    assert [mission for _, mission, _ in bot.seen] == [1, 2]


@pytest.mark.parametrize("typed", [["1", "2", "--commit", "abc1234"], ["1", "two"], []])
def test_a_mistake_merges_nothing(bot, typed):
    assert (run(["merge", *typed]), bot.seen) == (2, [])
