"""Leases, logs and enrolment, also when replicas act at one moment."""

import asyncio

import pytest

from launchrail_bot.store import jobs, logs, runners
from launchrail_bot.store.database import Database
from tests.support.databases import postgres_database
from tests.support.stores import together


def test_one_of_many_claims_gets_the_job(store):
    store.job("j")

    leased = together(lambda runner: store(jobs.lease, "j", runner, "claim", 60))

    [winner] = filter(None, leased)
    assert store(jobs.claimed, winner.runner_id, "claim") == winner


def test_only_the_newest_attempt_renews_its_lease(store):
    store.job("j")
    store(jobs.lease, "j", 1, "a", 60, at=1000)
    assert store(jobs.renew, "j", 1, 60, at=1050)
    assert store(jobs.expired, at=1109) == []
    assert [each.number for each in store(jobs.expired, at=1111)] == [1]

    store(jobs.change, "j", state=jobs.QUEUED)
    store(jobs.lease, "j", 2, "b", 60)

    assert [store(jobs.renew, "j", number, 60) for number in (1, 2)] == [False, True]
    assert [store(jobs.attempt, "j", number).current for number in (1, 2)] == [False, True]


def test_a_log_holds_each_byte_once_however_its_chunks_are_repeated(store):
    for name in "ab":
        store.job(name)
        store(jobs.lease, name, 1, name, 60)

    def ship(number):
        name = "ab"[number % 2]
        for offset in range(0, 12, 4):
            store(logs.append, 1, name, 1, offset, name.encode() * 6)  # each overlaps the last

    together(ship, 4)

    whole, end = store(logs.read, 1, 0, 1000)
    assert (sorted(whole), end) == (sorted(b"ab" * 14), 28)
    assert [store(logs.read, 1, position, 1000)[0] for position in (3, 27, 28)] == [
        whole[3:],
        whole[27:],
        b"",
    ]


def test_an_enrolment_token_works_once_and_not_after_its_time(store):
    token = store(runners.invite)
    assert len(list(filter(None, together(lambda _: store(runners.enrol, token, "runner"))))) == 1

    token = store(runners.invite, (), 60, at=1000)
    assert store(runners.enrol, token, "late", at=1061) is None


async def test_a_signal_crosses_replicas_on_commit_only():
    def signal(tx, topic):
        tx.signal(topic)
        assert topic == "kept"

    with postgres_database() as url:
        one, other = Database(url), Database(url)
        with other.signals.watch("kept") as kept:
            listening = asyncio.create_task(other.listen())
            await kept.wait(120)  # everyone is woken once it listens
            with other.signals.watch("undone") as undone:
                with pytest.raises(AssertionError):
                    await one.write(signal, "undone")
                await one.write(signal, "kept")
                await asyncio.wait_for(kept.wait(600), 120)
                with pytest.raises(TimeoutError):
                    await asyncio.wait_for(undone.wait(600), 0.05)
        listening.cancel()
        one.close()
        other.close()
