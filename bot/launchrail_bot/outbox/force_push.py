"""Whether a force-push took commits off the base that a mission's branch still holds."""

from launchrail_bot.forge import Source, contains
from launchrail_bot.missions.model import Mission


async def removed_from_base(source: Source, mission: Mission, head: str, base: str) -> str | None:
    """The newest such commit, which is where the mission's own change begins."""

    if not mission.branch.own or mission.parent is not None:
        return None
    newest = None
    for earlier_base in filter(None, [mission.branch.removed, mission.branch.base]):
        if await contains(source, base, earlier_base):
            continue
        fork = await source.merge_base(earlier_base, head)
        if (
            fork
            and not await contains(source, base, fork)
            and not (newest and await contains(source, newest, fork))
        ):
            newest = fork
    return newest
