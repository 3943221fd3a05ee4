"""POST /webhook. A delivery is on disk before it is acknowledged, and is parsed only afterwards."""

import asyncio
from dataclasses import dataclass

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from sqlalchemy import insert

from launchrail_bot.bot import Bot
from launchrail_bot.github.webhooks import signature_is_valid
from launchrail_bot.http import read_body
from launchrail_bot.store.database import Transaction
from launchrail_bot.store.signals import DELIVERIES
from launchrail_bot.store.tables import deliveries

MAX_BODY = 25 * 1024 * 1024
MAX_HEADER = 100


@dataclass(frozen=True)
class Delivery:
    guid: str
    event: str
    body: bytes


class GroupCommit:
    """Deliveries that arrive during one write share the next, and so share its wait for the disk."""

    def __init__(self, bot: Bot) -> None:
        self._bot = bot
        self._lock = asyncio.Lock()
        self._batch: list[Delivery] = []
        self._written: asyncio.Task[None] | None = None

    async def store(self, delivery: Delivery) -> None:
        self._batch.append(delivery)
        if self._written is None:
            self._written = asyncio.create_task(self._write())
        await asyncio.shield(self._written)

    async def _write(self) -> None:
        async with self._lock:
            batch, self._batch, self._written = self._batch, [], None
            await self._bot.db.write(_insert, batch)


def _insert(tx: Transaction, batch: list[Delivery]) -> None:
    rows = [{"guid": each.guid, "event": each.event, "body": each.body, "at": tx.now} for each in batch]
    tx.execute(insert(deliveries), rows)
    tx.signal(DELIVERIES)


def router(bot: Bot) -> APIRouter:
    routes = APIRouter(include_in_schema=False)
    commits = GroupCommit(bot)

    @routes.post("/webhook")
    async def webhook(request: Request) -> Response:
        body, headers = await read_body(request, MAX_BODY), request.headers
        if not signature_is_valid(
            bot.settings.github.webhook_secret, body, headers.get("x-hub-signature-256")
        ):
            return PlainTextResponse("The signature does not match github.webhook_secret.", 401)
        guid, event = (headers.get(name, "")[:MAX_HEADER] for name in ("x-github-delivery", "x-github-event"))
        await commits.store(Delivery(guid, event, body))
        return Response(status_code=202)

    return routes
