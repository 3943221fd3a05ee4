"""Keeps the database from growing without end."""

import asyncio
from collections import Counter
from collections.abc import Callable
from functools import partial

import structlog

from launchrail_bot.bot import Bot
from launchrail_bot.store import agent_stats, expiry, pools
from launchrail_bot.store.database import Transaction

log = structlog.get_logger()

SWEEP_SECONDS = 600


async def keep_tidy(bot: Bot) -> None:
    while True:
        await asyncio.sleep(SWEEP_SECONDS)  # first, so that after an outage runners have called again
        if removed := await sweep(bot):
            log.info("retention removed old rows", **removed)


async def fill_record(bot: Bot) -> None:
    """Missions are never deleted, so those from before an upgrade can join the agents' record."""
    while await bot.db.write(agent_stats.fill):
        pass


async def sweep(bot: Bot) -> dict[str, int]:
    keep = bot.settings.retention
    batches: dict[str, Callable[[Transaction], int]] = {
        "log_chunks": partial(expiry.old_logs, age=keep.logs),
        "run_files": partial(expiry.old_run_files, age=keep.logs),
        "jobs": partial(expiry.old_jobs, age=keep.logs),
        "deliveries": partial(expiry.old_deliveries, age=keep.deliveries),
        "tokens": expiry.expired_tokens,
        "sign_ins": expiry.expired_sign_ins,
        "pool_runners": pools.retire_gone,
    }
    removed: Counter[str] = Counter()
    for name, batch in batches.items():
        while count := await bot.db.write(batch):
            removed[name] += count
    return dict(removed)
