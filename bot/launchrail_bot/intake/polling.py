"""Asks GitHub for what webhooks did not bring: everything with `intake: poll`, else failed deliveries."""

import asyncio
import time
import uuid

import structlog

from launchrail_bot.bot import Bot
from launchrail_bot.forge import ForgeError, ForgeUnavailable
from launchrail_bot.github import redelivery
from launchrail_bot.github.errors import RateLimited
from launchrail_bot.github.polling import Cursor, poll
from launchrail_bot.intake.deliveries import enqueue_notices
from launchrail_bot.notices import Notice, Repository
from launchrail_bot.store import cursors, projects, timestamps
from launchrail_bot.store.database import Transaction
from launchrail_bot.store.queues import INBOX

log = structlog.get_logger()

APP_CREATED = "app created"
LANE = "polling"  # whoever holds this lane's lease is the one replica that polls
IDLE_SECONDS = 60
READS_PER_MINUTE = 600  # GitHub allows 900, unchanged replies included; the rest is left to missions
RECOVERY_SECONDS = 300
RECOVERY_RETRY_SECONDS = 30
RECOVERY_OVERLAP = 1800  # GitHub may attempt a delivery minutes after its event


async def listen(bot: Bot) -> None:
    with bot.db.signals.watch(APP_CREATED) as created:
        while bot.app is None:
            await created.wait(IDLE_SECONDS)
    await (_poll_in_turn(bot) if bot.settings.github.intake == "poll" else _recover_deliveries(bot))


class _Trouble:
    """Logs a lasting trouble once, and its end."""

    def __init__(self) -> None:
        self._causes: dict[str, str] = {}

    def met(self, subject: str, error: Exception) -> None:
        if self._causes.get(subject) != str(error):
            self._causes[subject] = str(error)
            ours = not isinstance(error, ForgeError)
            log.warning(f"cannot read {subject}; trying again", cause=str(error), exc_info=ours)

    def passed(self, subject: str) -> None:
        if self._causes.pop(subject, None) is not None:
            log.info(f"reading {subject} again")


async def _recover_deliveries(bot: Bot) -> None:
    def window(tx: Transaction) -> tuple[float, float]:
        first, looked = (cursors.moment(tx, name) for name in (cursors.FIRST_START, cursors.LOOKED))
        return max(first, looked - RECOVERY_OVERLAP), tx.now

    trouble, subject = _Trouble(), "the App's webhook deliveries"
    while True:
        since, now = await bot.db.read(window)
        try:
            recovery = await redelivery.recover(bot.github, since)
        except ForgeError as error:
            trouble.met(subject, error)
            await asyncio.sleep(max(RECOVERY_RETRY_SECONDS, error.retry_after or 0))
            continue
        trouble.passed(subject)
        if recovery.asked:
            log.info("asked GitHub again for deliveries that had failed", deliveries=recovery.asked)
        await bot.db.write(timestamps.put, cursors.LOOKED, recovery.missing_since or now)
        await asyncio.sleep(RECOVERY_SECONDS)


async def _poll_in_turn(bot: Bot) -> None:
    holder, lease = uuid.uuid4().hex, bot.settings.limits.lease
    while not await bot.db.write(INBOX.hold, LANE, holder, lease):
        await asyncio.sleep(min(lease / 3, bot.settings.github.poll_interval))
    try:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(_poll_installations(bot))
            while await bot.db.write(INBOX.hold, LANE, holder, lease):
                await asyncio.sleep(lease / 3)
            raise TimeoutError("This replica was too slow to renew its lease, so another polls now.")
    finally:
        await bot.db.write(INBOX.release, LANE, holder)


async def _poll_installations(bot: Bot) -> None:
    """Each has a task of its own, so that none waits for another."""
    trouble, subject = _Trouble(), "the App's installations"
    running: dict[int, asyncio.Task[None]] = {}
    async with asyncio.TaskGroup() as tasks:
        while True:
            pause, now = bot.settings.github.poll_interval, await bot.db.now()
            try:
                usable = [each.id for each in await bot.github.installations()]
            except ForgeError as error:
                trouble.met(subject, error)
                pause = max(pause, error.retry_after or 0)
            else:
                trouble.passed(subject)
                await bot.db.write(cursors.note_installations, usable, now)
                for gone in running.keys() - usable:
                    running.pop(gone).cancel()
                for new in usable - running.keys():
                    running[new] = tasks.create_task(_poll_installation(bot, new))
            await asyncio.sleep(pause)


async def _poll_installation(bot: Bot, installation: int) -> None:
    trouble, subject = _Trouble(), f"installation {installation}"
    listing = bot.github.repository_list(installation)
    while True:
        began, wait = time.monotonic(), 0.0
        try:
            now = await bot.db.now()
            for enrolled in await bot.db.write(_enrol, installation, await listing.repositories(), now):
                await _poll_repository(bot, *enrolled, trouble)
            trouble.passed(subject)
        except Exception as error:
            trouble.met(subject, error)
            wait = (error.retry_after or 0) if isinstance(error, ForgeError) else 0
        await asyncio.sleep(max(wait, began + bot.settings.github.poll_interval - time.monotonic()))


async def _poll_repository(
    bot: Bot, project_id: int, repository: Repository, cursor: Cursor, trouble: _Trouble
) -> None:
    began = time.monotonic()
    try:
        watched = await bot.db.read(cursors.watched, project_id)
        found, after = await poll(bot.github, repository, cursor, watched)
        if found or after != cursor:
            await bot.db.write(_file, project_id, cursor, after, found)
        if after.failing:  # for the log
            raise ForgeUnavailable(" ".join(f"For {what}: {why}" for what, why in after.failing.items()))
        trouble.passed(repository.name)
    except RateLimited:
        raise
    except Exception as error:  # one repository's trouble must not hide the next one's commands
        trouble.met(repository.name, error)
    if bot.settings.github.write_interval:
        await asyncio.sleep(began + len(cursor.places) * 60 / READS_PER_MINUTE - time.monotonic())


def _enrol(
    tx: Transaction, installation: int, repositories: list[Repository], listed_at: float
) -> list[tuple[int, Repository, Cursor]]:
    """A repository that is new was not in the previous listing, so that is where its history starts."""
    mark, enrolled = cursors.listed(installation), []
    for repository in sorted(repositories, key=lambda each: each.key):  # the order in which rows are locked
        project = projects.for_repository(tx, repository)
        cursor = cursors.cursor(tx, project.id)
        if cursor is None:
            cursor = Cursor.starting_at(cursors.moment(tx, mark))
            cursors.put_cursor(tx, project.id, cursor)
        enrolled.append((project.id, repository, cursor))
    timestamps.put(tx, mark, listed_at)
    return enrolled


def _file(tx: Transaction, project_id: int, before: Cursor, after: Cursor, found: list[Notice]) -> None:
    projects.lock(tx, project_id)
    if cursors.cursor(tx, project_id) == before:  # else another replica, or a new owner's task, was first
        cursors.put_cursor(tx, project_id, after)
        enqueue_notices(tx, found)
