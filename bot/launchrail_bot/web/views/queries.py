"""Missions and their logs, for whoever may read them."""

import codecs
import re
from dataclasses import dataclass
from typing import Annotated, cast

from fastapi import HTTPException, Query

from launchrail_bot.missions.model import Mission
from launchrail_bot.store import logs, mission_list, missions
from launchrail_bot.store.database import Transaction
from launchrail_bot.web.access import Viewer
from launchrail_bot.web.views import delays, serializers
from launchrail_bot.web.views.projects import known_project
from launchrail_protocol import api, fleet

LOG_PAGE_BYTES = 2 * fleet.MAX_LOG_CHUNK  # more than a chunk, so that a split character is always completed
CURSOR = re.compile(r"(held|live|ended)-([0-9]{1,18})")


@dataclass(frozen=True)
class Listing:
    """Which missions to list. These are the API's query parameters."""

    project: Annotated[str | None, Query(max_length=api.MAX_PATH)] = None
    group: api.Group | None = None
    search: Annotated[str, Query(max_length=api.MAX_PATH)] = ""
    named: bool = False
    after: str | None = None


async def readable_mission(viewer: Viewer, mission_id: int) -> Mission:
    """One that the viewer may not read looks like one that does not exist."""
    mission = await viewer.bot.db.read(missions.find, mission_id)
    if mission is None or not await viewer.can_read(mission.project):
        raise HTTPException(404, f"There is no mission {mission_id}. `launchrail status` lists them.")
    return mission


async def selection(viewer: Viewer, asked: Listing) -> tuple[mission_list.Filter, mission_list.Place | None]:
    cursor = CURSOR.fullmatch(asked.after or "")
    if asked.after and not cursor:
        raise HTTPException(422, "`after` is not a place in this list. Pass the `next` of an earlier page.")
    among = None
    if asked.project:
        among = [(await known_project(viewer, asked.project)).id]
    elif not viewer.operator:
        among = [each.id for each in await viewer.readable_projects()]
    wanted = mission_list.Filter(among, asked.group, asked.named, asked.search.strip())
    place = (cast(api.Group, cursor[1]), int(cursor[2])) if cursor else None
    return wanted, place


async def list_missions(viewer: Viewer, asked: Listing, limit: int) -> api.MissionPage:
    wanted, place = await selection(viewer, asked)

    def read(tx: Transaction) -> api.MissionPage:
        found, last = mission_list.page(tx, wanted, place, limit)
        shown = [serializers.summary(viewer, each) for each in found]
        delayed, following = delays.of_projects(tx, wanted.projects), f"{last[0]}-{last[1]}" if last else None
        version = serializers.digest("".join([*(each.model_dump_json() for each in shown), *delayed]))
        return api.MissionPage(missions=shown, next=following, delays=delayed, version=version)

    return await viewer.bot.db.read(read)


async def detail(viewer: Viewer, mission_id: int) -> api.MissionDetail:
    return await detail_of(viewer, await readable_mission(viewer, mission_id))


async def detail_of(viewer: Viewer, mission: Mission) -> api.MissionDetail:
    return await viewer.bot.db.read(
        serializers.detail, viewer, mission, await viewer.can_write(mission.project)
    )


async def named(viewer: Viewer, name: str) -> api.MissionDetail:
    """The newest mission of that name."""
    mission = await viewer.bot.db.read(mission_list.newest_named, name.strip())
    if mission is None or not await viewer.can_read(mission.project):
        raise HTTPException(404, f"There is no mission named {name!r}. List them to see their names.")
    return await detail_of(viewer, mission)


async def log(
    viewer: Viewer, mission_id: int, position: int = 0, part: api.LogPart | None = None
) -> api.LogPage:
    """A negative position counts from the end."""
    await readable_mission(viewer, mission_id)
    return await viewer.bot.db.read(log_page, mission_id, position, part)


def log_page(tx: Transaction, mission_id: int, position: int, part: api.LogPart | None = None) -> api.LogPage:
    """Whole characters only: the first bytes of an unfinished one are left for the next read."""
    size = logs.size(tx, mission_id)
    wanted = logs.start_of_tail(tx, mission_id, -position, part) if position < 0 else min(position, size)
    data, end = logs.read(tx, mission_id, wanted, LOG_PAGE_BYTES, part)
    if position < 0:
        data = re.sub(rb"\A[\x80-\xbf]{1,3}", b"", data)
    if not data:  # at the end, or retention has removed the rest
        return api.LogPage(text="", start=size, position=size, size=size)
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    text = decoder.decode(data)
    unfinished = len(decoder.getstate()[0])
    start = wanted if part else end - len(data)
    return api.LogPage(text=text, start=start, position=end - unfinished, size=max(size, end))
