"""Waiting for a change. Signals wake these, on every replica."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import TypeVar

from launchrail_bot.store.signals import mission_topic
from launchrail_bot.web.access import Viewer
from launchrail_bot.web.views import queries
from launchrail_protocol import api

V = TypeVar("V", api.MissionDetail, api.MissionPage)

QUIET_SECONDS = 15


async def changed(
    viewer: Viewer, topic: str, read: Callable[[], Awaitable[V]], since: str | None, wait: float
) -> V:
    """What `read` gives, once its version is not `since` or the time is up."""
    deadline = time.monotonic() + wait
    with viewer.bot.db.signals.watch(topic) as watch:
        while True:
            view = await read()
            if view.version != since or time.monotonic() >= deadline or viewer.bot.closing:
                return view
            await watch.wait(deadline - time.monotonic())


async def follow(
    viewer: Viewer, mission_id: int, position: int = 0
) -> AsyncIterator[api.LogPage | api.MissionDetail | None]:
    """The log from `position`, and the mission at first and whenever it changes; None after a quiet spell.

    A mission comes after all the output that led to it. Access is checked again at every turn.
    """
    bot, shown, sent_at = viewer.bot, None, time.monotonic()
    with bot.db.signals.watch(mission_topic(mission_id)) as watch:
        while not bot.closing:
            mission = await queries.readable_mission(viewer, mission_id)
            page = await bot.db.read(queries.log_page, mission_id, position)
            size = page.size
            while page.text:
                yield page
                if page.position >= size:
                    break
                page = await bot.db.read(queries.log_page, mission_id, page.position)
            position = page.position
            if mission != shown:
                shown = mission
                yield await queries.detail_of(viewer, mission)
            if time.monotonic() - sent_at >= QUIET_SECONDS:
                sent_at = time.monotonic()
                yield None
            await watch.wait(QUIET_SECONDS)
