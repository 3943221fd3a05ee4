"""Missions whose issue or repository is gone. Polling never hears of that, so the bot asks."""

import asyncio
from contextlib import suppress

from cachetools import TTLCache

from launchrail_bot.bot import Bot
from launchrail_bot.forge import ForgeRefused, ForgeUnavailable
from launchrail_bot.missions import events
from launchrail_bot.missions.states import Stage
from launchrail_bot.store import missions
from launchrail_bot.store.database import Transaction
from launchrail_bot.store.tables import missions as table
from launchrail_protocol.durations import DAY

BLOCKER_SECONDS = 600
REMEMBERED = 100_000


async def end_orphans(bot: Bot) -> None:
    """Asks about a mission that others wait for every ten minutes, and about an idle one daily."""
    asked: dict[bool, TTLCache[int, None]] = {
        False: TTLCache(REMEMBERED, BLOCKER_SECONDS),
        True: TTLCache(REMEMBERED, DAY),
    }
    while True:
        await asyncio.sleep(max(1, bot.settings.github.poll_interval))
        for mission_id, idle in await bot.db.read(_suspects):
            if mission_id not in asked[idle]:
                with suppress(ForgeUnavailable):
                    await _ask_about(bot, mission_id, idle=idle)
                    asked[idle][mission_id] = None


def _suspects(tx: Transaction) -> list[tuple[int, bool]]:
    waiting = missions.where(tx, table.c.live, table.c.stage == Stage.WAITING.value)
    idle = missions.ids(tx, table.c.live, table.c.parent_id.is_(None), table.c.updated_at < tx.now - DAY)
    blockers = [(blocker.mission, False) for each in waiting for blocker in each.blockers]
    return blockers + [(each, True) for each in idle]


async def _ask_about(bot: Bot, mission_id: int, *, idle: bool) -> None:
    mission = await bot.db.read(missions.get, mission_id)
    if mission.local:
        return
    with suppress(ForgeRefused):
        # Archiving and uninstalling can be undone, so a mission holds for a day before it ends.
        if idle and await bot.github.has_lost(mission.project):
            await bot.db.write(bot.engine.apply, mission_id, events.RepositoryGone())
        elif mission.thread and not await bot.forge(mission.project).has_thread(mission.thread):
            await bot.db.write(bot.engine.apply, mission_id, events.ThreadGone(mission.thread))
