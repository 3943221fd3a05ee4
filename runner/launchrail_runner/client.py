"""The runner's calls to the bot. All are safe to repeat, so they are repeated until the bot answers."""

import asyncio
from functools import partial
from pathlib import Path
from typing import TypeVar

import httpx
import structlog

from launchrail_protocol import fleet, tls
from launchrail_protocol.results import checksum
from launchrail_protocol.wire import Wire
from launchrail_runner.outbound import proxy_for

log = structlog.get_logger()
M = TypeVar("M", bound=Wire)

TIMEOUT = httpx.Timeout(90, connect=10)
MAX_PAUSE = 5


class BotRefused(Exception):
    """The bot answered, and said no."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class BotClient:
    def __init__(self, url: str, secret: str = "", ca_file: Path | None = None) -> None:
        self.url = url.rstrip("/") + fleet.PREFIX
        self.authorization = f"Bearer {secret}".strip()
        self.proxy = proxy_for(url)
        self._new_connection = partial(
            httpx.AsyncClient,
            headers={"Authorization": self.authorization, fleet.VERSION_HEADER: str(fleet.PROTOCOL_VERSION)},
            timeout=TIMEOUT,
            verify=tls.verify_for(url, ca_file),
            proxy=self.proxy,
            trust_env=False,
        )
        self._idle: list[httpx.AsyncClient] = []

    async def aclose(self) -> None:
        while self._idle:
            await self._idle.pop().aclose()

    async def ask(self, path: str, message: Wire | None, reply: type[M]) -> M:
        return reply.model_validate_json(await self.tell(path, message))

    async def tell(self, path: str, message: Wire | None) -> bytes:
        return await self.request("POST", path, message.model_dump_json().encode() if message else b"")

    async def request(self, method: str, path: str, body: bytes = b"") -> bytes:
        pause = 0.0
        while True:
            try:
                return await self.once(method, path, body)
            except httpx.TransportError as error:
                if pause == 0.1:  # a first failure is usually just a connection that had gone idle
                    log.warning("the bot cannot be reached; trying again", cause=str(error) or repr(error))
                await asyncio.sleep(pause)
                pause = min(pause * 2 or 0.1, MAX_PAUSE)

    async def once(self, method: str, path: str, body: bytes = b"") -> bytes:
        """Raises httpx.TransportError where trying again may help."""
        response = await self._send(method, path, body)
        # A hotel's sign-in page answers every request with 200.
        if response.is_success and "text/html" not in response.headers.get("content-type", ""):
            return response.content
        try:
            detail = str(response.json()["detail"])
        except (ValueError, KeyError, TypeError):
            detail = None  # not the bot's own answer: a proxy's, while the bot is away
        if detail is None and response.status_code == 413:
            detail = f"A proxy in front of the bot refuses a request of {len(body):,} bytes. Raise its limit."
        if detail is None or response.is_server_error or response.status_code in (400, 408, 429):
            raise httpx.TransportError(detail or f"HTTP {response.status_code}")
        raise BotRefused(response.status_code, detail)

    async def _send(self, method: str, path: str, body: bytes) -> httpx.Response:
        """Requests share no pool: httpx can keep the socket of a cancelled one for good, and polls often are."""
        http = self._idle.pop() if self._idle else self._new_connection()
        headers = {fleet.CHECKSUM_HEADER: checksum(body)}
        try:
            response = await http.request(method, self.url + path, content=body, headers=headers)
        except BaseException:
            await http.aclose()
            raise
        self._idle.append(http)
        return response
