"""Handles one notice: gather what is needed, then route it and mark it done in one transaction."""

from pydantic import TypeAdapter

from launchrail_bot import notices
from launchrail_bot.bot import Bot
from launchrail_bot.engine import send
from launchrail_bot.errors import Declined
from launchrail_bot.intake import commands, merge_groups, pull_checks, updates
from launchrail_bot.intake.context import Context, load_context
from launchrail_bot.intake.invocation import Invocation
from launchrail_bot.intake.route import route
from launchrail_bot.missions.effects import React, Say
from launchrail_bot.missions.facts import Project
from launchrail_bot.store import history, projects
from launchrail_bot.store.database import Transaction
from launchrail_bot.store.queues import INBOX, Item
from launchrail_bot.wording import replies

NOTICE: TypeAdapter[notices.Notice] = TypeAdapter(notices.Notice)


async def handle(bot: Bot, item: Item) -> None:
    notice, project = NOTICE.validate_json(item.payload), await bot.db.read(projects.get, item.project_id)
    if isinstance(notice, commands.UserAction):
        await _handle_action(bot, item, project, notice)
    elif isinstance(notice, notices.PullUpdated):
        await pull_checks.handle(bot, item, project, notice)
    elif isinstance(notice, notices.MergeGroupChanged):
        await merge_groups.handle(bot, item, project, notice)
    else:
        await bot.db.write(_tell, bot, item, await updates.events_for(bot, project, notice))


async def give_up(bot: Bot, item: Item, cause: str) -> None:
    notice, project = NOTICE.validate_json(item.payload), await bot.db.read(projects.get, item.project_id)
    # Any label may lead here, and most are not meant for us.
    foreign = (
        isinstance(notice, notices.Labelled) and notice.label.partition(":")[0].strip().lower() != "agent"
    )
    if isinstance(notice, commands.UserAction) and not foreign:
        await _decline(bot, item, project, notice, replies.could_not_act(cause))
    else:
        await bot.db.write(INBOX.finish, item)


async def _handle_action(bot: Bot, item: Item, project: Project, notice: commands.UserAction) -> None:
    try:
        parsed = await commands.parse(bot, project, notice)
        gathered = [
            (invocation, await load_context(bot, invocation, parsed.default_branch))
            for invocation in parsed.invocations
        ]
    except Declined as declined:
        await _decline(bot, item, project, notice, str(declined))
    else:
        thread = await commands.thread_of(bot, project, notice)
        await bot.db.write(_route, bot, item, gathered, parsed.reaction, thread)


async def _decline(bot: Bot, item: Item, project: Project, notice: commands.UserAction, reply: str) -> None:
    thread = await commands.thread_of(bot, project, notice)

    def finish(tx: Transaction) -> None:
        if INBOX.finish(tx, item) and thread is not None:
            history.record_refusal(
                tx, None, f"a command on {project.name}#{thread}", reply, notice.sender.login
            )
            send(tx, project, Say(thread=thread, body=reply), answers=True)

    await bot.db.write(finish)


def _route(
    tx: Transaction,
    bot: Bot,
    item: Item,
    gathered: list[tuple[Invocation, Context]],
    reaction: React | None,
    thread: int | None,
) -> None:
    if not INBOX.finish(tx, item):
        return
    for invocation, context in gathered:
        routed = route(tx, bot.engine, invocation, context)
        # A new mission's status comment shows at once that the command was heard, except beside a line of code.
        if reaction and (reaction.inline or not routed.opened):
            send(tx, invocation.project, reaction, answers=True)
        for reply in routed.replies:
            if reply.refused:
                what = f"{invocation.command.verb} on {invocation.project.name}#{thread}"
                history.record_refusal(tx, routed.mission, what, reply.text, invocation.by.login)
            if thread is not None:
                send(tx, invocation.project, Say(thread=thread, body=reply.text), answers=True)


def _tell(tx: Transaction, bot: Bot, item: Item, told: updates.MissionEvents) -> None:
    if INBOX.finish(tx, item):
        for mission_id, event in told:
            bot.engine.apply(tx, mission_id, event)
