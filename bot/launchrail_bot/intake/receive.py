"""POST /webhook. A delivery is on disk before it is acknowledged, and is parsed only afterwards."""

import asyncio
from dataclasses import dataclass
from functools import cache

from fastapi import HTTPException, Request, Response
from fastapi.responses import PlainTextResponse
from sqlalchemy import TextClause, text
from sqlalchemy.exc import OperationalError
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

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


class Webhook:
    """Answers in front of the application, whose middleware and routing would cost a third of the rate."""

    def __init__(self, app: ASGIApp, bot: Bot) -> None:
        self._app = app
        self._bot = bot
        self._commits = GroupCommit(bot)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] != "/webhook":
            return await self._app(scope, receive, send)
        try:
            response = await self._acknowledge(Request(scope, receive))
        except HTTPException as refusal:
            response = PlainTextResponse(refusal.detail, refusal.status_code, refusal.headers)
        except OperationalError:
            response = PlainTextResponse("The database is not available.", 503)
        except ClientDisconnect:
            return None
        return await response(scope, receive, send)

    async def _acknowledge(self, request: Request) -> Response:
        if request.method != "POST":
            raise HTTPException(405, "This address takes only GitHub's deliveries.", {"Allow": "POST"})
        body, headers = await read_body(request, MAX_BODY), request.headers
        secret = self._bot.settings.github.webhook_secret
        if not signature_is_valid(secret, body, headers.get("x-hub-signature-256")):
            raise HTTPException(401, "The signature does not match github.webhook_secret.")
        guid, event = (headers.get(name, "")[:MAX_HEADER] for name in ("x-github-delivery", "x-github-event"))
        await self._commits.store(Delivery(guid, event, body))
        return Response(status_code=202)
