"""Staying with a mission until it needs a person or is done."""

import math
import time

import typer

from launchrail import display, terminal
from launchrail.client import Client
from launchrail.errors import Exit
from launchrail_protocol import api
from launchrail_protocol.text import one_line

EXITS: dict[api.Outcome, Exit] = {
    "COMPLETE": Exit.OK,
    "DONE": Exit.OK,
    "TEST_FAILED": Exit.CHECKS_FAILED,
    "TYPE_ERROR": Exit.CHECKS_FAILED,
    "STOPPED": Exit.STOPPED,
}


def exit_code(mission: api.MissionSummary) -> Exit:
    return EXITS.get(mission.outcome, Exit.NEEDS_PERSON)


def stream(
    client: Client, last: api.MissionDetail, position: int = 0, *, output: bool = False, updates: bool = True
) -> api.MissionDetail:
    """Until it settles. Without `output`, only a step that fails after `last` shows its own."""
    told: set[str] = set()
    mid_line = False
    for item in client.follow(last.id, position):
        if isinstance(item, api.LogPage):
            (terminal.write if output else terminal.flash)(item.text)
            mid_line = output and not item.text.endswith("\n")
            continue
        now = _updates(item) if updates and not item.settled else []
        news = [one_line(line) for line in now if line not in told]
        failed = [it for it in item.steps if it.outcome == "failed" and it not in last.steps]
        told, last = set(now), item
        terminal.flash("")
        if mid_line and (news or (updates and item.settled)):
            terminal.say()
            mid_line = False
        for step in () if output else failed:
            display.failed_step(step)
        for line in news:
            terminal.note(line)
        if item.settled:
            return item
    raise AssertionError("following never ends by itself")


def _updates(mission: api.MissionDetail) -> list[str]:
    """Every job is queued for a moment. That is worth a line only once there is a reason."""
    jobs = [job for job in mission.jobs if job.runner or job.waiting]
    headline = [] if mission.jobs else [f"Mission {mission.id}: {mission.headline}"]
    return [*headline, *display.activity(mission.model_copy(update={"jobs": jobs}))]


def to_the_end(
    client: Client,
    mission: api.MissionDetail,
    position: int = 0,
    *,
    output: bool = False,
    to_merge: bool = False,
) -> typer.Exit:
    """Ctrl-C only stops the watching. A local mission that goes to GitHub is followed there."""
    try:
        last = stream(client, mission, position, output=output)
        if last.published_as and not mission.published_as:
            return to_the_end(client, client.mission(last.published_as), output=output)
    except KeyboardInterrupt:
        number = mission.id
        terminal.note(
            f"\nIt goes on. `launchrail logs {number} -f` shows it; `launchrail stop {number}` stops it."
        )
        return typer.Exit(Exit.INTERRUPTED)
    terminal.say()
    display.mission(last)
    code = exit_code(last)
    return typer.Exit(Exit.NEEDS_PERSON if to_merge and code is Exit.OK and last.stage != "merged" else code)


def until_settled(
    client: Client, mission: api.MissionDetail, patience: float = math.inf
) -> api.MissionDetail:
    deadline = time.monotonic() + patience
    while not mission.settled and (left := deadline - time.monotonic()) > 0:
        mission = client.mission(mission.id, since=mission.version, wait=min(left, api.MAX_WAIT_SECONDS))
    return mission
