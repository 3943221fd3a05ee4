"""The things that happen because time passes: wake-ups, expired leases, and saying why a job waits."""

import asyncio
from collections.abc import Hashable, Iterator
from contextlib import contextmanager

import structlog

from launchrail_bot import scheduling
from launchrail_bot.bot import Bot
from launchrail_bot.fleet import leases
from launchrail_bot.forge import ForgeUnavailable
from launchrail_bot.missions import events
from launchrail_bot.store import jobs, missions, projects, runners, timestamps
from launchrail_bot.store.database import Transaction
from launchrail_bot.store.tables import missions as mission_table

log = structlog.get_logger()

TICK_SECONDS = 1
QUIET_WAIT_SECONDS = 2  # a shorter wait needs no explanation
ALIVE, GRACE = "bot alive", "leases safe until"

Reasons = dict[Hashable, str]  # why each kind of job waits


@contextmanager
def _contained(mission_id: int) -> Iterator[None]:
    """A mission that cannot move must not keep the later ones waiting. The next tick tries it again."""
    try:
        yield
    except ForgeUnavailable as outage:
        log.warning("cannot tell yet whether a push landed", mission=mission_id, cause=str(outage))
    except Exception:
        log.exception("a timer failed", mission=mission_id)


async def wake_missions(bot: Bot) -> None:
    while True:
        for mission_id in await bot.db.read(lambda tx: missions.ids(tx, mission_table.c.wake_at <= tx.now)):
            with _contained(mission_id):
                await bot.db.write(bot.engine.apply, mission_id, events.TimerFired())
        await asyncio.sleep(TICK_SECONDS)


async def expire_leases(bot: Bot) -> None:
    lease = bot.settings.limits.lease
    while True:
        for attempt in await bot.db.write(_expired, lease):
            with _contained(attempt.job.mission):
                await leases.expire(bot, attempt)
        await asyncio.sleep(lease / 6)


def _expired(tx: Transaction, lease: float) -> list[jobs.Attempt]:
    """While no bot was up no runner could renew, so each gets one more lease period to do so."""
    if tx.now - (timestamps.get(tx, ALIVE) or 0) > lease / 2:
        timestamps.put(tx, GRACE, tx.now + lease)
    timestamps.put(tx, ALIVE, tx.now)
    return jobs.expired(tx) if tx.now > (timestamps.get(tx, GRACE) or 0) else []


async def explain_waits(bot: Bot) -> None:
    reasons: Reasons = {}
    while True:
        reasons, changed = await bot.db.read(_new_reasons, bot.settings.limits.lease, reasons)
        for mission_id, event in changed:
            with _contained(mission_id):
                await bot.db.write(_explain, bot, mission_id, event)
        await asyncio.sleep(TICK_SECONDS)


def _new_reasons(
    tx: Transaction, lease: float, last_tick: Reasons
) -> tuple[Reasons, list[tuple[int, events.JobWaits]]]:
    cutoff = tx.now - QUIET_WAIT_SECONDS
    examples = jobs.reasons_given(tx, cutoff)
    online = runners.online(tx, lease) if examples else []
    reasons = {job.kind: scheduling.why_waiting(job, online, tx.now) for job, _ in examples}

    def has_changed(job: scheduling.QueuedJob, given: str | None) -> bool:
        """A change must last, or each moment that a runner has room would edit every queued comment."""
        reason = reasons.get(job.kind)
        return reason not in (None, given) and (given is None or reason == last_tick.get(job.kind))

    queue = jobs.whole_queue(tx) if any(has_changed(*each) for each in examples) else []
    return reasons, [
        (mission_id, events.JobWaits(job.id, reasons[job.kind]))
        for job, mission_id, given in queue
        if job.queued_at < cutoff and has_changed(job, given)
    ]


def _explain(tx: Transaction, bot: Bot, mission_id: int, event: events.JobWaits) -> None:
    projects.lock(tx, missions.project_of(tx, mission_id))
    if jobs.is_queued(tx, event.job):
        jobs.change(tx, event.job, waiting=event.why)
        bot.engine.apply(tx, mission_id, event)
