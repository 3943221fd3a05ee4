"""Works through a queue: each lane one item at a time, all lanes side by side."""

import asyncio
import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress

import structlog
from sqlalchemy.exc import OperationalError

from launchrail_bot.bot import Bot
from launchrail_bot.forge import ForgeRefused, ForgeUnavailable
from launchrail_bot.github.errors import CreationsLimited, RateLimited
from launchrail_bot.store.database import Transaction
from launchrail_bot.store.queues import KEEPS_FAILING, Item, Queue
from launchrail_bot.store.signals import Watch
from launchrail_bot.wording.delays import name_of

log = structlog.get_logger()

MAX_FAULTS = 4
FIRST_PAUSE, MAX_PAUSE = 0.25, 300
SHORT_WAIT_SECONDS = 60  # not worth telling people of
HANDOVER_SECONDS = 10
IDLE_SECONDS = 30  # in case a signal from another replica was lost
OUR_FAULT = "Launchrail met an internal error. Its log has the details."


class Lanes:
    """`handle` ends by finishing its item; `give_up` does so when the item can never be handled.

    `announce` is called for an item that will be delayed for some time.
    """

    def __init__(
        self,
        bot: Bot,
        queue: Queue,
        handle: Callable[[Bot, Item], Awaitable[None]],
        give_up: Callable[[Bot, Item, str], Awaitable[None]],
        announce: Callable[[Transaction, Item], None] = lambda _tx, _item: None,
    ) -> None:
        self._bot, self._queue, self._handle, self._give_up = bot, queue, handle, give_up
        self._announce = announce
        self._holder = uuid.uuid4().hex
        self._lease = bot.settings.limits.lease
        self._draining: set[str] = set()

    async def run(self) -> None:
        try:
            await self._run()
        except asyncio.CancelledError:
            # Another replica can take over soon, but not before a request that is under way has landed.
            with suppress(OperationalError):
                await self._bot.db.write(self._queue.renew, self._holder, min(self._lease, HANDOVER_SECONDS))
            raise

    async def _run(self) -> None:
        with self._bot.db.signals.watch(self._queue.topic) as changed:
            async with asyncio.TaskGroup() as tasks:
                while True:
                    due = await self._bot.db.read(self._queue.lanes_due_in, self._holder)
                    waits = {lane: seconds for lane, seconds in due.items() if lane not in self._draining}
                    for lane in [lane for lane, seconds in waits.items() if seconds <= 0]:
                        self._draining.add(lane)
                        tasks.create_task(self._drain(lane, changed))
                    await changed.wait(min([IDLE_SECONDS, *(each for each in waits.values() if each > 0)]))

    async def _drain(self, lane: str, changed: Watch) -> None:
        db, queue = self._bot.db, self._queue
        try:
            while item := await db.write(queue.start_next, lane, self._holder, self._lease):
                renewing = asyncio.create_task(self._renew(lane, asyncio.current_task()))
                try:
                    pause = await self._attempt(item)
                finally:
                    renewing.cancel()
                if pause:
                    await db.write(queue.release, lane, self._holder, pause)
                    break
        finally:
            self._draining.discard(lane)
            changed.wake()

    async def _renew(self, lane: str, draining: asyncio.Task[object] | None) -> None:
        held = True
        while held:
            await asyncio.sleep(self._lease / 3)
            with suppress(OperationalError):
                held = await self._bot.db.write(self._queue.renew, self._holder, self._lease, lane)
        if draining:
            draining.cancel()  # another replica has the lane now

    async def _attempt(self, item: Item) -> float:
        """The seconds for which the whole lane must rest: only GitHub's rate limit asks for that."""
        db = self._bot.db
        try:
            await self._handle(self._bot, item)
        except (RateLimited, CreationsLimited) as limit:
            pause = max(limit.retry_after or 0, FIRST_PAUSE)
            log.warning("forge limit", **_about(item), cause=str(limit), seconds=round(pause))
            await db.write(self._wait, item, str(limit), pause)
            return pause if isinstance(limit, RateLimited) else 0
        except ForgeUnavailable as outage:
            log.warning("forge unavailable", **_about(item), cause=str(outage), failures=item.failures + 1)
            await db.write(self._fail, item, str(outage), max(outage.retry_after or 0, _backoff(item)))
        except ForgeRefused as refusal:
            log.warning("forge refused", **_about(item), cause=str(refusal))
            await self._abandon(item, str(refusal))
        except OperationalError:
            raise  # the database is away, which is no fault of this item
        except Exception:
            log.exception("item failed", **_about(item))
            if item.faults + 1 < MAX_FAULTS:
                await db.write(self._queue.fail, item, OUR_FAULT, _backoff(item), our_fault=True)
            else:
                await self._abandon(item, OUR_FAULT)
        return 0

    def _wait(self, tx: Transaction, item: Item, cause: str, pause: float) -> None:
        self._queue.wait_for_limit(tx, item, cause, pause)
        if pause > SHORT_WAIT_SECONDS:
            self._announce(tx, item)

    def _fail(self, tx: Transaction, item: Item, cause: str, pause: float) -> None:
        self._queue.fail(tx, item, cause, pause)
        if item.failures + 1 == KEEPS_FAILING:
            self._announce(tx, item)

    async def _abandon(self, item: Item, cause: str) -> None:
        try:
            await self._give_up(self._bot, item, cause)
        except OperationalError:
            raise
        except Exception:
            log.exception("item dropped, so that its lane can go on", **_about(item))
            await self._bot.db.write(self._queue.finish, item)


def _backoff(item: Item) -> float:
    return float(min(FIRST_PAUSE * 2 ** min(item.failures, 12), MAX_PAUSE))


def _about(item: Item) -> dict[str, object]:
    return {"what": name_of(item.payload), "mission": item.mission_id, "strand": item.strand, "item": item.id}
