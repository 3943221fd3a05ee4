"""Where a mission stands in the line for its base."""

from launchrail_bot.layout import code_list
from launchrail_bot.markdown import code, line
from launchrail_bot.missions import merge_line
from launchrail_bot.missions.model import Mission
from launchrail_bot.missions.stages.train import running_ci
from launchrail_bot.missions.states import Merging, Stage
from launchrail_bot.wording.phrases import command


def position(mission: Mission) -> str:
    """For a headline. Empty where it waits for nobody."""
    place = mission.place
    if place and place.obstacle in ("refused", "stalled"):
        return "stepped aside"
    return f"{_number(place.ahead)}in line, after mission {place.ahead[-1]}" if place and place.ahead else ""


def _number(ahead: list[int]) -> str:
    return f"number {len(ahead) + 1} " if len(ahead) < merge_line.NEAREST else "further back "


def _why_stalled(mission: Mission) -> str:
    if queued := next((job for job in mission.jobs if job.runner is None), None):
        return f"No runner has taken its job. {line(queued.waiting or '', 400)}".strip()
    if running := running_ci(mission):
        return f"The repository's CI has not ended: {code_list(running)}."
    return "Its turn got nowhere for half an hour."


def describe_place(mission: Mission) -> str:
    place, base = mission.place, code(mission.branch.base_name)
    waiting = isinstance(mission.state, Merging) and mission.state.waits_for
    otherwise = f"Waiting for: {line(waiting, 400).removesuffix('.')}." if waiting else ""
    if place is None:
        if mission.branch.conflicts_with and mission.stage is Stage.DELIVERED:
            ask = command(mission, "", "resolve the conflicts")
            return f"It conflicts with {base}. That is resolved when its turn to merge comes, or at {ask}."
        return otherwise
    aside = f"It has stepped aside in the line for {base}, and tries again by itself."
    if place.obstacle == "stalled":
        return f"{aside} {_why_stalled(mission)}"
    if place.obstacle == "refused" and not mission.jobs:
        return f"{aside} {otherwise}".strip()
    if not isinstance(mission.state, Merging):
        if mission.stage is Stage.DELIVERED:
            return (
                f"Its conflict with {base} is resolved. It keeps its place in line, and needs a new approval."
            )
        return f"It keeps its place in line for {base}, which is being merged into it."
    if place.ahead:
        others = ", ".join(map(str, place.ahead))
        conflict = " Its conflict is resolved when its turn comes." if place.obstacle == "conflict" else ""
        return f"It is {_number(place.ahead)}in line for {base}, after mission{'s' * (len(place.ahead) > 1)} {others}.{conflict}"
    if merge_line.is_verifying(mission):
        return f"It is being verified together with {base}."
    return otherwise
