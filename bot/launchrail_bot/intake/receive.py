"""POST /webhook. A delivery is on disk before it is acknowledged, and is parsed only afterwards."""

import asyncio
from dataclasses import dataclass
from functools import cache

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from sqlalchemy import TextClause, text

from launchrail_bot.bot import Bot
from launchrail_bot.github.webhooks import signature_is_valid
from launchrail_bot.http import read_body
from launchrail_bot.store.database import Transaction
from launchrail_bot.store.signals import DELIVERIES

MAX_BODY = 25 * 1024 * 1024
MAX_HEADER = 100
MAX_ROWS = 64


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
    for start in range(0, len(batch), MAX_ROWS):
        rows = batch[start : start + MAX_ROWS]
        values = {f"{name}{n}": value for n, row in enumerate(rows) for name, value in vars(row).items()}
        tx.execute(_statement(len(rows)), {**values, "at": tx.now})
    tx.signal(DELIVERIES)


@cache
def _statement(rows: int) -> TextClause:
    """One for all rows. Row by row, the thread would wait for the interpreter's lock after each."""
    values = ", ".join(f"(:guid{n}, :event{n}, :body{n}, :at, false)" for n in range(rows))
    return text(f"INSERT INTO deliveries (guid, event, body, at, sorted) VALUES {values}")


def router(bot: Bot) -> APIRouter:
    routes = APIRouter()
    commits = GroupCommit(bot)

    async def webhook(request: Request) -> Response:
        body, headers = await read_body(request, MAX_BODY), request.headers
        if not signature_is_valid(
            bot.settings.github.webhook_secret, body, headers.get("x-hub-signature-256")
        ):
            return PlainTextResponse("The signature does not match github.webhook_secret.", 401)
        guid, event = (headers.get(name, "")[:MAX_HEADER] for name in ("x-github-delivery", "x-github-event"))
        await commits.store(Delivery(guid, event, body))
        return Response(status_code=202)

    # A plain route: FastAPI's parameter handling would cost more than all the rest.
    routes.add_route("/webhook", webhook, methods=["POST"], include_in_schema=False)
    return routes
