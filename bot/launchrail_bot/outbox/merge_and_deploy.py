"""Merging and deploying. Days may have passed since the decision, so policy, approver and CI are read again."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Literal

from launchrail_bot.approvers import with_team
from launchrail_bot.bot import Bot
from launchrail_bot.default_branch import DefaultBranch
from launchrail_bot.errors import Declined
from launchrail_bot.forge import ForgeRefused, ForgeUnavailable
from launchrail_bot.github import branch_rules, merging
from launchrail_bot.missions import events, merge_line, policy
from launchrail_bot.missions.gate import gate
from launchrail_bot.missions.model import Approval, Mission
from launchrail_bot.missions.states import Merging
from launchrail_bot.outbox.force_push import removed_from_base
from launchrail_bot.store.queues import OUTBOX

PATIENCE = 8  # failures in a row, which take about a minute


async def merge(bot: Bot, mission: Mission, commit: str, failures: int) -> events.Event | None:
    state = mission.state
    if not (mission.pull and isinstance(state, Merging) and policy.wants_merge(mission, commit)):
        return events.TimerFired()  # so that the rules look again, and the mission is not left merging
    if state.step not in ("draft", "trying"):
        return None  # a repeat, which must not cut short the time that CI has to start
    forge, approval = bot.forge(mission.project), mission.approval("merge", commit)
    default = await _still_allowed(bot, mission, "merge", approval)
    pull = await forge.pull(mission.pull.number)
    if pull.state == "merged" and pull.head == commit:
        return events.MergeTried(commit, "merged", pull.merge_commit)
    if not policy.is_as_checked(mission, pull):
        return events.MergeTried(commit, "moved")
    base = await forge.branch(pull.base_branch)
    if base is None or await removed_from_base(forge, mission, commit, base.commit):
        return events.MergeTried(commit, "moved")
    ci = await forge.ci(commit)
    found = gate(mission, approval, ci)
    rules = await branch_rules.for_merging(forge.session, base.name)
    # The forge's own queue verifies what it merges, and keeps its own order.
    tip = None if rules.has_queue else (base.commit, base.tree)
    commands = (default.branch.commit, default.config.recipe)
    tried = partial(events.MergeTried, commit, ci=ci, base=tip, commands=commands)
    if state.step == "draft" and not found.refuses:
        try:
            await merging.mark_ready(forge.session, pull.number)
        except ForgeUnavailable as outage:
            return tried("refused", detail=_lasting(outage, failures))
        return tried("ready")
    if not found.refuses and (pull.conflicts or (pull.behind and tip)):
        return tried("conflict" if pull.conflicts else "outdated", base=(base.commit, base.tree))
    if found.refuses or found.running_ci:
        return tried("waiting", detail=f"CI: {', '.join(found.running_ci)}")
    is_next = (
        mission.place and not mission.place.ahead and merge_line.has_commands(mission, commands, base.commit)
    )
    if tip and not (is_next and merge_line.is_verified(mission, *tip)):
        return tried("waiting")
    async with _only_merge(bot, mission):
        if tip and await forge.branch(base.name) != base:
            raise ForgeUnavailable(f"{base.name} moved just before the merge.")
        try:
            outcome = await merging.merge(forge.session, pull.number, commit, rules)
        except ForgeUnavailable as outage:
            return tried("refused", detail=_lasting(outage, failures))
    return tried(outcome.state, outcome.commit, outcome.detail)


def _lasting(outage: ForgeUnavailable, failures: int) -> str:
    """Raises it while it may soon pass. GitHub answers everything else, so those behind need not wait for long."""
    if failures < PATIENCE or outage.retry_after:
        raise outage
    return f"GitHub. {outage}"


@asynccontextmanager
async def _only_merge(bot: Bot, mission: Mission) -> AsyncIterator[None]:
    """One that has stepped aside tries again beside the line's first, and may do so from the side lane."""
    name, holder = f"merge:{mission.project.id}:{mission.branch.base_name}", f"mission {mission.id}"
    if not await bot.db.write(OUTBOX.hold, name, holder, bot.settings.limits.lease):
        raise ForgeUnavailable("Another pull request is being merged.")
    try:
        yield
    finally:
        await bot.db.write(OUTBOX.release, name, holder)


async def deploy(bot: Bot, mission: Mission, number: int, marker: str, *, again: bool) -> events.Event:
    deployment = next(each for each in mission.deployments if each.number == number)
    forge, commit, environment = bot.forge(mission.project), deployment.commit, deployment.environment
    if again and (earlier := await forge.find_deployment(commit, environment, marker)):
        return events.DeployStarted(number, earlier)
    pull = await forge.pull(mission.pull.number) if mission.pull and not mission.branch.merge_commit else None
    has_moved = pull and (pull.state == "closed" or not policy.is_as_checked(mission, pull))
    if has_moved or not policy.wants_deployment(mission, deployment):
        raise ForgeRefused("The mission moved on after the approval, so nothing was deployed.")
    await _still_allowed(bot, mission, "deploy", deployment.approval)
    commits = {commit, mission.work.head or commit}
    found = gate(
        mission, deployment.approval, [check for each in sorted(commits) for check in await forge.ci(each)]
    )
    if found.failed_ci:
        return events.DeployBlocked(number, found.failed_ci)
    if found.running_ci:
        return events.DeployWaits(number, found.running_ci)
    return events.DeployStarted(number, await forge.deploy(commit, environment, marker))


async def _still_allowed(
    bot: Bot, mission: Mission, action: Literal["merge", "deploy"], approval: Approval | None
) -> DefaultBranch:
    try:
        default = await DefaultBranch.read(bot, mission.project)
    except Declined:
        raise ForgeRefused(
            "The policy cannot be read. Fix .github/agent.yml on the default branch."
        ) from None
    config = default.config
    granted = config.policy.merge if action == "merge" else config.policy.deploy
    if granted == "never" or (approval is None and granted != "auto"):
        raise ForgeRefused(f"The policy to {action} has changed, and is now: {granted}.")
    if approval is None or approval.by.operator:
        return default
    can_write = await bot.forge(mission.project).can_write(approval.by.login)
    if not (
        can_write and policy.may_approve(config, await with_team(bot, mission.project, config, approval.by))
    ):
        raise ForgeRefused(f"{approval.by.login} approved this but no longer may. It needs a new approval.")
    return default
