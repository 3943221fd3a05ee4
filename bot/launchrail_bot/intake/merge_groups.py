"""Answers GitHub's merge queue. It waits for every required check on a commit of its own making."""

from launchrail_bot.bot import Bot
from launchrail_bot.default_branch import DefaultBranch
from launchrail_bot.errors import Declined
from launchrail_bot.forge import ForgeRefused, ForgeUnavailable, contains
from launchrail_bot.github import branch_rules
from launchrail_bot.github.forge import GitHubForge
from launchrail_bot.github.merge_queue import Entry
from launchrail_bot.missions import events
from launchrail_bot.missions.config import ConfigSnapshot, RepoConfig
from launchrail_bot.missions.facts import Project
from launchrail_bot.missions.merge_group import ApprovedVerdict, CarriedCheck, MergeGroup
from launchrail_bot.missions.model import Branch, Checks, Mission, Request, Work
from launchrail_bot.missions.stages.group_checks import RERUN, accepted_on, check_of
from launchrail_bot.missions.states import Stage
from launchrail_bot.notices import MergeGroupChanged
from launchrail_bot.store import missions, projects
from launchrail_bot.store.database import Transaction
from launchrail_bot.store.queues import INBOX, Item
from launchrail_bot.wording.check_runs import checks_on
from launchrail_bot.wording.merge_groups import UNKNOWN_MEMBERS, holds_a_fork

MAX_TRIES = 5  # the queue's listing may lag behind its webhook


async def handle(bot: Bot, item: Item, project: Project, notice: MergeGroupChanged) -> None:
    mission = None
    if not notice.destroyed and not await bot.db.read(_answered, project.id, notice.commit):
        mission = await _mission_for(bot, project, notice, last_try=item.attempts >= MAX_TRIES)
    await bot.db.write(_file, bot, item, notice, mission)


def _answered(tx: Transaction, project_id: int, commit: str) -> list[int]:
    """A group that was destroyed before its answer may be built again with the same commit."""
    found = missions.at_commit(tx, project_id, commit)
    return [each.id for each in found if each.group and each.stage not in (Stage.STOPPING, Stage.CLOSED)]


def _file(tx: Transaction, bot: Bot, item: Item, notice: MergeGroupChanged, mission: Mission | None) -> None:
    projects.lock(tx, item.project_id)
    if not INBOX.finish(tx, item):
        return
    earlier = _answered(tx, item.project_id, notice.commit)
    for each in earlier if notice.destroyed else []:
        bot.engine.apply(tx, each, events.GroupDestroyed())
    if mission and not earlier:
        bot.engine.open(tx, mission)


async def _mission_for(
    bot: Bot, project: Project, notice: MergeGroupChanged, *, last_try: bool
) -> Mission | None:
    """None where the group is gone, or Launchrail has no part in it."""
    forge = bot.forge(project)
    branch = await forge.branch(notice.branch)
    if branch is None or branch.commit != notice.commit:
        return None
    members = await _members(forge, notice)
    if not (members or last_try):
        raise ForgeUnavailable(f"The merge queue does not list {notice.branch} yet.")
    head = members[-1].head if members else (await forge.pull(notice.pull)).head
    on_head = await bot.db.read(_checked_on, project.id, notice, head)
    required = (await branch_rules.for_merging(forge.session, notice.base_branch)).required_of_us
    if not (on_head or required):
        return None
    obstacle = next(
        (holds_a_fork(each.pull) for each in members if each.fork), "" if members else UNKNOWN_MEMBERS
    )
    try:
        snapshot = await (await DefaultBranch.read(bot, project)).snapshot(None)
    except Declined as declined:
        snapshot = ConfigSnapshot(config=RepoConfig(), commit=notice.base, default_branch=notice.base_branch)
        obstacle = obstacle or str(declined)
    carried = {name: CarriedCheck(name=name) for name in required} | on_head
    group = MergeGroup(
        pull=notice.pull,
        head=head,
        carried=[each for name, each in carried.items() if obstacle or check_of(name) not in RERUN],
        accepted=await bot.db.read(_accepted, project.id, members),
        obstacle=obstacle,
    )
    title = f"Merge queue: #{notice.pull} into {notice.base_branch}"
    # From the base itself, not from the group before: the queue may merge that one unchecked, along with this.
    base = (members and members[0].built_on) or notice.base
    return Mission(
        origin="merge_queue",
        project=project,
        requester=notice.sender,
        request=Request(text=title, title=title),
        snapshot=snapshot,
        branch=Branch(name=notice.branch, own=False, by_person=True, base_name=notice.base_branch, base=base),
        work=Work(head=notice.commit),
        checks=Checks(only=RERUN, required=required),
        group=group,
    )


def _checked_on(
    tx: Transaction, project_id: int, notice: MergeGroupChanged, head: str
) -> dict[str, CarriedCheck]:
    """From our verdicts. GitHub shows a commit's check runs on every pull request, whatever its base."""
    return {
        check.name: CarriedCheck(name=check.name, conclusion=check.conclusion, title=check.title)
        for mission in missions.on_thread(tx, project_id, notice.pull)
        if mission.branch.base_name == notice.base_branch
        for check in checks_on(mission, head)
    }


async def _members(forge: GitHubForge, notice: MergeGroupChanged) -> list[Entry]:
    """Empty unless they account for all that the commit adds to the base: one that has left may be a fork's."""
    try:
        members = await forge.merge_queue.members(notice.pull, notice.commit)
    except ForgeRefused:
        return []
    base = await forge.branch(notice.base_branch)
    outside = {notice.base, *(each.built_on for each in members)} - {each.commit for each in members}
    for commit in outside:
        if not (base and commit and await contains(forge, base.commit, commit)):
            return []
    return members


def _accepted(tx: Transaction, project_id: int, members: list[Entry]) -> list[ApprovedVerdict]:
    return [
        accepted
        for member in members
        for mission in missions.at_commit(tx, project_id, member.head)
        if mission.pull and mission.pull.number == member.pull
        for accepted in accepted_on(mission, member.pull)
    ]
