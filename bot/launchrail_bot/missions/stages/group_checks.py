"""What is special about the mission of a merge group. Verifying it is the same as for any commit."""

from launchrail_bot.missions import checks
from launchrail_bot.missions.checks.base import PREFIX, Verdict
from launchrail_bot.missions.checks.change import Change
from launchrail_bot.missions.decision import Decision
from launchrail_bot.missions.effects import ShowCheck
from launchrail_bot.missions.events import Refreshed
from launchrail_bot.missions.merge_group import ApprovedVerdict, MergeGroup
from launchrail_bot.missions.model import Mission
from launchrail_bot.missions.stages import ending
from launchrail_bot.missions.states import Stage

RERUN = [check.name for check in checks.CHECKS if check.runs_on_merges]


def check_of(name: str) -> str:
    """`verify` for the check run `agent/verify (linux)`."""
    return name.removeprefix(PREFIX).partition(" ")[0]


def opened(decision: Decision) -> None:
    group, commit = decision.mission.group, decision.mission.work.head
    if group is None or commit is None:
        return
    for each in group.carried:
        decision.emit(ShowCheck(name=each.name, commit=commit))
    if group.obstacle:
        decision.record(f"Not verified: {group.obstacle}")
        ending.end(decision, Stage.FINISHED)


def refreshed(decision: Decision, event: Refreshed) -> None:
    """Another commit under the same name is another group, which may hold other pull requests."""
    decision.mission.sync.awaited = False
    if event.branch.head != decision.mission.work.head:
        destroyed(decision)


def destroyed(decision: Decision) -> None:
    if not decision.mission.winding_up:
        decision.record("The merge queue no longer has this group")
        ending.stop(decision, Stage.CLOSED)


def accepted_on(mission: Mission, pull: int) -> list[ApprovedVerdict]:
    """What people have approved on the head of the mission's pull request."""
    return [
        ApprovedVerdict(pull=pull, head=verdict.change.commit, by=verdict.approved_by, **dict(verdict.seen))
        for verdict in checks.shown(Change.of(mission))
        if verdict.approved_by
    ]


def approvals_of(group: MergeGroup, verdict: Verdict) -> list[ApprovedVerdict]:
    """An approval covers what the person saw: the same cause, and no further test that behaves differently."""
    alike = [
        each
        for each in group.accepted
        if each.is_like(verdict.seen) and (each.pull == group.pull or each.advice)
    ]
    return alike if set(verdict.advice) <= {item for each in alike for item in each.advice} else []
