"""Handles one notice: gather what is needed, then route it and mark it done in one transaction."""

from pydantic import TypeAdapter

from launchrail_bot import notices
from launchrail_bot.bot import Bot
from launchrail_bot.engine import send
from launchrail_bot.intake import news, people
from launchrail_bot.intake.asks import Ask, Declined
from launchrail_bot.intake.gather import Facts, gather
from launchrail_bot.intake.route import route
from launchrail_bot.missions.effects import React, Say
from launchrail_bot.missions.facts import Project
from launchrail_bot.missions.wording import replies
from launchrail_bot.store import missions, projects
from launchrail_bot.store.database import Transaction
from launchrail_bot.store.queues import INBOX, Item

NOTICE: TypeAdapter[notices.Notice] = TypeAdapter(notices.Notice)


async def handle(bot: Bot, item: Item) -> None:
    notice, project = NOTICE.validate_json(item.payload), await bot.db.read(projects.get, item.project_id)
    if isinstance(notice, people.Act):
        await _act(bot, item, project, notice)
    else:
        told = await news.spread(bot, project, notice) if isinstance(notice, news.News) else []
        await bot.db.write(_tell, bot, item, told)


async def give_up(bot: Bot, item: Item, cause: str) -> None:
    notice, project = NOTICE.validate_json(item.payload), await bot.db.read(projects.get, item.project_id)
    # Any label may lead here, and most are not meant for us.
    if isinstance(notice, people.Act) and not isinstance(notice, notices.Labelled):
        await _decline(bot, item, project, notice, replies.could_not_act(cause))
    else:
        await bot.db.write(INBOX.finish, item)


async def _act(bot: Bot, item: Item, project: Project, act: people.Act) -> None:
    try:
        heard = await people.hear(bot, project, act)
        gathered = [(ask, await gather(bot, ask, heard.default_branch)) for ask in heard.asks]
    except Declined as declined:
        await _decline(bot, item, project, act, str(declined))
    else:
        thread = await people.thread_of(bot, project, act)
        await bot.db.write(_route, bot, item, gathered, heard.reaction, thread)


async def _decline(bot: Bot, item: Item, project: Project, act: people.Act, reply: str) -> None:
    thread = await people.thread_of(bot, project, act)

    def finish(tx: Transaction) -> None:
        if INBOX.finish(tx, item) and thread is not None:
            missions.record(tx, None, f"Declined on {project.name}#{thread}: {reply[:200]}", act.sender.login)
            send(tx, project, Say(thread=thread, body=reply))

    await bot.db.write(finish)


def _route(
    tx: Transaction,
    bot: Bot,
    item: Item,
    gathered: list[tuple[Ask, Facts]],
    reaction: React | None,
    thread: int | None,
) -> None:
    if not INBOX.finish(tx, item):
        return
    for ask, facts in gathered:
        if reaction:
            send(tx, ask.project, reaction)
        for reply in route(tx, bot.engine, ask, facts).replies:
            if thread is not None:
                send(tx, ask.project, Say(thread=thread, body=reply.text))


def _tell(tx: Transaction, bot: Bot, item: Item, told: news.Told) -> None:
    if INBOX.finish(tx, item):
        for mission_id, event in told:
            bot.engine.apply(tx, mission_id, event)
