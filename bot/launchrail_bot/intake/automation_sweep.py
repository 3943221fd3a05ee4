"""Finds the projects whose automations may have changed, alike with webhooks and with polling.

An installation's list of repositories says when each was last pushed to, and costs no quota while it stays the same.
"""

import asyncio

import structlog

from launchrail_bot.bot import Bot
from launchrail_bot.forge import ForgeError
from launchrail_bot.github.repository_list import RepositoryList
from launchrail_bot.notices import Repository
from launchrail_bot.store import automations as store
from launchrail_bot.store import projects
from launchrail_bot.store.database import Transaction

log = structlog.get_logger()

SWEEP_SECONDS = 60
SETTLE_SECONDS = 30  # a bot opens its pull request a moment after its push


async def keep_sweeping(bot: Bot) -> None:
    lists: dict[int, RepositoryList] = {}
    while True:
        await asyncio.sleep(SWEEP_SECONDS)
        await sweep(bot, lists)


async def sweep(bot: Bot, lists: dict[int, RepositoryList]) -> None:
    await bot.db.write(_prompt_local)
    try:
        usable = [each.id for each in await bot.app.installations()] if bot.app else []
    except ForgeError as error:
        log.warning("cannot look for automations", cause=str(error))
        return
    listed: list[tuple[Repository, float]] = []
    unread = set()
    for installation in usable:
        repositories = lists.setdefault(installation, bot.github.repository_list(installation))
        try:
            listed += [(each, repositories.pushed_at[each.key]) for each in await repositories.repositories()]
        except ForgeError as error:
            log.warning("cannot look for automations", installation=installation, cause=str(error))
            unread.add(installation)
    await bot.db.write(_prompt_pushed, listed)
    await bot.db.write(_forget_others, {each.key for each, _ in listed}, unread)


def _prompt_local(tx: Transaction) -> None:
    for project_id in sorted(each.id for each in projects.all_projects(tx) if each.forge == "local"):
        projects.lock(tx, project_id)
        store.change(tx, project_id, look_at=tx.now)


def _prompt_pushed(tx: Transaction, listed: list[tuple[Repository, float]]) -> None:
    seen = store.pushes(tx)
    for repository, at in sorted(listed, key=lambda each: each[0].key):  # the order in which rows are locked
        project = projects.for_repository(tx, repository)
        if seen.get(project.id) != at:
            projects.lock(tx, project.id)
            store.change(
                tx, project.id, look_at=tx.now, pushed_at=at if at < tx.now - SETTLE_SECONDS else None
            )


def _forget_others(tx: Transaction, listed: set[str], unread: set[int]) -> None:
    """They are archived, or no longer the App's, or their account is no longer allowed."""
    known = store.pushes(tx)
    for project in sorted(projects.all_projects(tx), key=lambda each: each.key):
        gone = project.forge == "github" and project.key not in listed and project.installation not in unread
        if gone and project.id in known:
            projects.lock(tx, project.id)
            store.forget(tx, project.id)
