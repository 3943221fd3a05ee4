"""Lanes keep their order, whoever holds them."""

import time

from launchrail_bot.store import tables
from launchrail_bot.store.queues import OUTBOX
from tests.support.stores import PROJECT, together

LANE = "outbox:a"


def put(store, payload, lane="a", **options):
    store(OUTBOX.put, lane, f"strand {lane}", PROJECT, payload, **options)


def test_a_held_lane_is_closed_to_others_until_its_lease_ends_and_blocks_no_other(store):
    for payload, lane in [("first", "a"), ("second", "a"), ("elsewhere", "b")]:
        put(store, payload, lane)

    first = store(OUTBOX.start_next, LANE, "one", 60, at=1000)
    assert store(OUTBOX.start_next, LANE, "two", 60, at=1059) is None
    assert store(OUTBOX.start_next, "outbox:b", "two", 60, at=1059).payload == "elsewhere"
    again = store(OUTBOX.start_next, LANE, "two", 60, at=1061)

    assert [(each.payload, each.attempts) for each in (first, again)] == [("first", 0), ("first", 1)]
    assert [store(OUTBOX.finish, each) for each in (again, first)] == [True, False]
    assert store(OUTBOX.start_next, LANE, "two", 60, at=1062).payload == "second"


def test_a_paused_lane_rests_for_everyone(store):
    put(store, "first")
    store(OUTBOX.start_next, LANE, "one", 60, at=1000)
    store(OUTBOX.release, LANE, "one", 300, at=1000)

    assert [store(OUTBOX.start_next, LANE, holder, 60, at=1299) for holder in ("one", "two")] == [None, None]
    assert store(OUTBOX.start_next, LANE, "two", 60, at=1301).payload == "first"


def test_a_change_is_folded_only_into_an_item_that_has_not_been_started(store):
    put(store, "status", coalesce=True, delay=3600)
    assert store(OUTBOX.start_next, LANE, "one", 60) is None
    put(store, "status", coalesce=True)
    assert store.column(tables.outbox.c.payload) == ["status"]

    assert store(OUTBOX.start_next, LANE, "one", 60).payload == "status"
    put(store, "status", coalesce=True)
    assert store.column(tables.outbox.c.attempts) == [0, 1]


def test_replicas_that_race_for_a_lane_handle_each_item_once_and_in_order(store):
    payloads, handled = [str(number) for number in range(15)], []

    def work(number):
        if number == 0:
            for payload in payloads:
                put(store, payload)
        deadline = time.monotonic() + 120
        while number and len(handled) < len(payloads) and time.monotonic() < deadline:
            if item := store(OUTBOX.start_next, LANE, f"replica {number}", 600):
                handled.append(item.payload)
                assert store(OUTBOX.finish, item)
                store(OUTBOX.release, LANE, f"replica {number}")
            time.sleep(0.005)  # on SQLite a writer that never rests starves the others

    together(work, 4)

    assert handled == payloads
