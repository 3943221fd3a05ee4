"""Where a mission belongs in a maintainer's queue, and the one reason why."""

from launchrail_bot.missions import checks
from launchrail_bot.missions.checks.change import Change
from launchrail_bot.missions.gate import gate
from launchrail_bot.missions.model import Mission
from launchrail_bot.missions.runs import RED
from launchrail_bot.missions.stages.train import running_ci
from launchrail_bot.missions.states import ASKING, Hold, Merging, Reason, Stage
from launchrail_bot.wording import holds, line_status, status
from launchrail_protocol.api import Need
from launchrail_protocol.results import FailureKind

ANSWERS = (*ASKING, Reason.APPROVE_PLAN, Reason.BUDGET, FailureKind.INTERRUPTED)

NeedAndReason = tuple[Need, str]


def of(mission: Mission) -> NeedAndReason:
    """The reason is Markdown where it comes from the merge train, and else plain text."""
    at_rest = mission.ended or (mission.stage is Stage.DELIVERED and not mission.hold)
    if at_rest and (failed := mission.failed_deployment):
        return "look", f"the deployment of {failed.commit[:7]} to {failed.environment} failed"
    if mission.ended:
        return "nothing", status.headline(mission)
    if mission.hold and mission.hold.reason is Reason.APPROVE_PULL:
        return "look" if gate(mission).refuses else "landing", holds.headline(mission.hold)
    if mission.hold:
        return _held(mission.hold, goes_on=mission.wake_at is not None)
    if mission.blockers:
        others = [f"mission {each.mission} ({', '.join(each.paths[:3])})" for each in mission.blockers]
        return "waiting", f"waits for {' and '.join(others)}, on the same paths"
    if isinstance(mission.state, Merging):
        return "merging", _merging(mission, mission.state)
    if mission.stage is Stage.DELIVERED and not (mission.jobs or mission.sync.awaited):
        return _delivered(mission)
    if mission.stage is Stage.DELEGATING and not mission.jobs:
        return _delegating(mission)
    need, reason = _at_work(mission)
    return "merging" if mission.place else need, reason


def failed_checks(mission: Mission) -> list[str]:
    """A mission that only checks finishes whatever its checks say."""
    verdicts = checks.shown(Change.of(mission)) if mission.stage is Stage.FINISHED else []
    return [each.name for each in verdicts if each.outcome in RED]


def _held(hold: Hold, *, goes_on: bool = False) -> NeedAndReason:
    if goes_on and hold.reason is not Reason.BUDGET:
        return "waiting", f"{holds.headline(hold)}; it goes on by itself"
    return "answer" if hold.reason in ANSWERS else "look", holds.headline(hold)


def _merging(mission: Mission, state: Merging) -> str:
    stepped_aside = mission.place and mission.place.obstacle
    running = running_ci(mission)
    if running and not stepped_aside:
        return f"waits for the repository's CI: {', '.join(running[:5])}"
    request = "mark the draft ready" if state.step == "draft" else "merge it"
    return line_status.describe_place(mission) or f"waits for GitHub to {request}"


def _delivered(mission: Mission) -> NeedAndReason:
    found, base = gate(mission), mission.branch.base_name
    if mission.published_as:
        return "nothing", f"goes on as mission {mission.published_as}"
    troubles = [
        *([f"the repository's CI failed: {', '.join(found.failed_ci[:5])}"] if found.failed_ci else []),
        *(f"{each.name} is not green" for each in found.unmet),
        *found.doubts,
    ]
    if troubles:
        return "look", "; ".join(troubles)
    if found.running_ci:
        return "landing", f"the repository's CI still runs: {', '.join(found.running_ci[:5])}"
    if mission.branch.conflicts_with:
        return "landing", f"conflicts with {base}, which is resolved at its turn"
    if mission.pull is None:
        return "landing", f"is on the branch {mission.branch.name}, for you to merge"
    return "landing", f"can be merged into {base}"


def _delegating(mission: Mission) -> NeedAndReason:
    children = mission.family.children
    if held := [(child.name, *_held(child.hold)) for child in children if child.hold]:
        need: Need = "answer" if any(each[1] == "answer" for each in held) else "look"
        return need, "; ".join(f"in {name}, {reason}" for name, _, reason in held)
    busy = [child for child in children if child.busy]
    if not busy:
        return "look", "a subtask is stopped"
    if all(child.waiting for child in busy):
        return "waiting", busy[0].waiting or ""
    done = sum(child.stage is Stage.FINISHED for child in children)
    return (
        "working",
        f"{done} of {len(children)} {'candidates' if mission.kind == 'race' else 'subtasks'} done",
    )


def _at_work(mission: Mission) -> NeedAndReason:
    running = [job for job in mission.jobs if job.runner]
    if mission.queued:
        why = next((job.waiting for job in mission.jobs if job.waiting), None)
        return "waiting", why or f"waits for a runner to take its {mission.jobs[0].step} step"
    doing = [f"{job.step}{f' by {job.agent}' if job.agent else ''} on {job.runner}" for job in running]
    return "working", ", ".join(doing) or status.headline(mission)
