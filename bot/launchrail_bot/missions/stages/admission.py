"""A new mission gets its branch, and waits if an earlier one names the same paths."""

import re
import unicodedata

from launchrail_bot.missions.decision import Decision
from launchrail_bot.missions.events import BlockerEnded, Looked
from launchrail_bot.missions.model import Overlap, Reason, Stage
from launchrail_bot.missions.overlap import shared_paths

SLUG_LENGTH = 40
MAX_COMPARED_FILES = 500
LOCAL_BLOCKER_SECONDS = 5  # a local repository sends no word of a merge


def opened(decision: Decision) -> None:
    mission = decision.mission
    mission.created_at = mission.head_since = decision.world.now
    if mission.own_branch:
        mission.branch = f"agent/{mission.id}-{_slug(mission.name or mission.request.title)}"
    mission.round_due = not (mission.only or mission.delegates or mission.checkpoint)
    decision.record("Mission requested", mission.requester.login)
    if mission.origin in ("parent", "mcp") or mission.only:
        return
    # Checked this once, against older missions only, so that waiting can never form a cycle.
    overlaps = [
        Overlap(mission=other.id, paths=paths)
        for other in decision.world.neighbours
        if other.id < mission.id and (paths := shared_paths(mission.options.paths, other.named))
    ]
    if mission.config.overlap == "warn" or mission.options.ignore_overlap or not mission.own_branch:
        mission.overlaps = overlaps
    elif overlaps:
        mission.blockers = overlaps
        mission.stage = Stage.WAITING
        decision.record("Waiting for mission " + ", ".join(str(each.mission) for each in overlaps))
        if mission.local:
            decision.wake_in(LOCAL_BLOCKER_SECONDS)


def blocker_ended(decision: Decision, event: BlockerEnded) -> None:
    mission = decision.mission
    mission.blockers = [each for each in mission.blockers if each.mission != event.mission]
    if mission.stage is Stage.WAITING and not mission.blockers:
        stop_waiting(decision)


def stop_waiting(decision: Decision) -> None:
    mission = decision.mission
    mission.overlaps += mission.blockers
    mission.blockers = []
    decision.release()
    decision.look(first=True)  # which leads to `start_afresh`


def start_afresh(decision: Decision, event: Looked) -> None:
    """Days may have passed since the request, and the missions that it waited for have changed things."""
    mission = decision.mission
    mission.base = event.sighting.base or mission.base
    mission.rulebook = event.rulebook or mission.rulebook
    if event.bad_config:
        decision.hold(Reason.BAD_CONFIG, event.bad_config)


def warn_of_overlap(decision: Decision) -> None:
    """Files that were changed but not named never make a mission wait."""
    mission = decision.mission
    if mission.parent is not None:
        return
    files = mission.work.files[:MAX_COMPARED_FILES]
    live = {other.id for other in decision.world.neighbours}
    known = {each.mission: each for each in mission.overlaps if each.mission in live}
    for other in decision.world.neighbours:
        paths = sorted({*set(files).intersection(other.changed), *shared_paths(files, other.named)})
        if paths:
            known[other.id] = Overlap(mission=other.id, paths=paths)
    mission.overlaps = list(known.values())


def _slug(title: str) -> str:
    letters = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode().lower()
    slug = "-".join(re.findall(r"[a-z0-9]+", letters))
    if len(slug) > SLUG_LENGTH:
        slug = slug[: SLUG_LENGTH + 1].rpartition("-")[0] or slug[:SLUG_LENGTH]
    return slug or "mission"
