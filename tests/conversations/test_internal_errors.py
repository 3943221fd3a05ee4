"""A fault in the rules for one mission stops no other."""

import pytest

from launchrail_bot.missions import events


@pytest.mark.long
def test_a_mission_that_cannot_be_decided_blocks_neither_the_outbox_nor_the_timers(rail, monkeypatch):
    rail.start(runner=False)
    apply, met = rail.bot.engine.apply, set()

    def faulty(tx, mission_id, event):
        if mission_id == 1 and not isinstance(event, events.Opened):
            met.add(type(event))
            raise RuntimeError("a fault in the rules")
        return apply(tx, mission_id, event)

    monkeypatch.setattr(rail.bot.engine, "apply", faulty)
    rail.github.faults.fail("POST", "/issues/1/comments$", 422, times=1000)
    rail.ask()
    second = rail.ask()

    rail.status(second, "No runner")
    assert met == {events.Refused, events.JobWaits}
