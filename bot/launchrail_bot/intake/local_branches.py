"""A local repository sends no webhooks, so its branches are read while missions depend on them."""

import asyncio
from collections import defaultdict
from contextlib import suppress

from sqlalchemy import select, true

from launchrail_bot.bot import Bot
from launchrail_bot.forge import ForgeRefused
from launchrail_bot.local.source import LocalSource
from launchrail_bot.missions import events
from launchrail_bot.store.database import Transaction
from launchrail_bot.store.tables import missions, projects

WATCH_SECONDS = 2


async def watch_branches(bot: Bot) -> None:
    """Has a mission refreshed whenever its branch or its base has moved, or is gone."""
    seen: dict[int, list[str | None]] = {}
    while True:
        earlier, seen = seen, {}
        for path, watched in (await bot.db.read(_watched)).items():
            with suppress(ForgeRefused):  # such as a drive that is not mounted now
                branches = await LocalSource(path).branches()
                for mission, names in watched.items():
                    seen[mission] = [branches[name].commit if name in branches else None for name in names]
                    if seen[mission] != earlier.get(mission):
                        await bot.db.write(bot.engine.apply, mission, events.BranchChanged())
        await asyncio.sleep(WATCH_SECONDS)


def _watched(tx: Transaction) -> dict[str, dict[int, list[str]]]:
    """By repository and mission: the branch and its base."""
    paths = {row.id: row.key for row in tx.execute(select(projects).where(projects.c.forge == "local"))}
    found: defaultdict[str, dict[int, list[str]]] = defaultdict(dict)
    columns = (
        missions.c[name] for name in ("id", "project_id", "parent_id", "head", "branch", "base_branch")
    )
    query = select(*columns).where(missions.c.live == true(), missions.c.project_id.in_(paths))
    for row in tx.execute(query) if paths else ():
        if row.head and row.parent_id is None:
            found[paths[row.project_id]][row.id] = [row.branch, row.base_branch]
    return found
