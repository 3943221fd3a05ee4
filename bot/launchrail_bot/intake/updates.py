"""Notices that nobody typed: which missions they concern, and what those are told."""

from contextlib import suppress

from sqlalchemy import ColumnElement, select

from launchrail_bot import notices
from launchrail_bot.bot import Bot
from launchrail_bot.forge import ForgeError
from launchrail_bot.github import ci_logs
from launchrail_bot.github.branches import Push
from launchrail_bot.intake import automations
from launchrail_bot.missions import events
from launchrail_bot.missions.facts import Project
from launchrail_bot.missions.gate import gate
from launchrail_bot.missions.states import Stage
from launchrail_bot.store import missions
from launchrail_bot.store.database import Transaction
from launchrail_bot.store.tables import missions as table

MissionEvents = list[tuple[int, events.Event]]
AT_REST = (Stage.DELIVERING.value, Stage.DELIVERED.value)
MAX_REFRESHES = 10  # for one push to a base, however many drafts are open. Each takes up to eight requests.


async def events_for(bot: Bot, project: Project, update: notices.Notice) -> MissionEvents:
    match update:
        case notices.BranchChanged():
            told = events.PullApproved() if update.approved else events.BranchChanged(update.dequeued)
            return [(each, told) for each in await _concerned(bot, project, update)]
        case notices.CiFinished():
            if update.failed:
                await automations.ci_failed(bot, project, update.commit)
            found = await bot.db.read(missions.at_commit, project.id, update.commit)
            wanted = update.failed and any(not each.ended for each in found)
            excerpt = await ci_logs.excerpt(bot.forge(project).session, update) if wanted else ""
            # What failed may have run again under another name, as a workflow does that had no job to show.
            red = {name for each in found for name in gate(each).failed_ci} - {update.name}
            ci = await bot.forge(project).ci(update.commit) if red and not update.failed else None
            return [
                (each.id, events.CiReported(update.commit, update.name, update.failed, excerpt, ci))
                for each in found
            ]
        case notices.IssueClosed():
            live = await bot.db.read(
                missions.ids, missions.live_in(project.id), table.c.thread == update.number
            )
            if live and not await bot.forge(project).has_thread(update.number):
                return [(each, events.ThreadGone(update.number)) for each in live]
            if not live or await bot.forge(project).is_open(update.number):
                return []  # reopened since
            return [(each, events.ThreadClosed()) for each in live]
        case notices.ThreadsChanged():
            last = await bot.db.read(missions.in_charge, project.id, update.pull)
            return [(last.id, events.ThreadsChanged())] if last else []
        case notices.DeploymentFinished():
            event = events.DeployFinished(update.deployment, update.succeeded, update.url)
            return [(each, event) for each in await bot.db.read(missions.deploying, project.id)]
    return []


async def _concerned(bot: Bot, project: Project, change: notices.BranchChanged) -> list[int]:
    if change.pull is not None:
        return await bot.db.read(missions.ids, table.c.project_id == project.id, table.c.pull == change.pull)
    live = missions.live_in(project.id) & table.c.parent_id.is_(None)
    moved = (table.c.branch == change.branch) & table.c.head.is_distinct_from(change.head)
    on_base = live & (table.c.base_branch == change.branch) & table.c.head.is_not(None)
    delivered = on_base & table.c.stage.in_([*AT_REST, Stage.MERGING.value])
    push = Push(forced=change.forced)
    drafts = await bot.db.read(missions.ids, delivered)
    if drafts and change.before and change.head and not change.forced:
        with suppress(ForgeError):  # GitHub gives up on a very large comparison
            push = await bot.forge(project).branches.push(change.before, change.head)
    if push.forced or change.head is None:
        return await bot.db.read(missions.ids, (live & moved) | (on_base if push.forced else delivered))
    return await bot.db.read(missions.ids, live, moved) + await bot.db.read(_may_conflict, on_base, push)


def _may_conflict(tx: Transaction, on_base: ColumnElement[bool], push: Push) -> list[int]:
    """A refresh only lets a draft say so early. One that gets none finds out at its turn, or when a person asks."""
    query = select(table.c.id, table.c.paths).where(on_base, table.c.stage.in_(AT_REST))
    rows = tx.execute(query.order_by(table.c.updated_at))  # so that they take turns
    touched = [
        row.id
        for row in rows
        if not (row.paths and push.files is not None and push.files.isdisjoint(row.paths[1]))
    ]
    return touched[:MAX_REFRESHES]
