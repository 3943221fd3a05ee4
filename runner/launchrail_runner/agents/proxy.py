"""A job's door to its model: it takes the job's dummy key and sends the real one on."""

import asyncio
import hmac
import re
import secrets
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress

import h11
import httpx

from launchrail_protocol import tls
from launchrail_runner.agents.api_errors import Refusal, Refusals, reset_time
from launchrail_runner.agents.model_apis import Key
from launchrail_runner.containment.network import http
from launchrail_runner.containment.network.relay import serving
from launchrail_runner.outbound import proxy_for

MAX_REQUEST_BYTES = 64 * 1024 * 1024
MAX_ERROR_BYTES = 64 * 1024
_KEY_HEADERS = (b"authorization", b"x-api-key", b"x-goog-api-key")
_HOP_HEADERS = (b"connection", b"keep-alive", b"transfer-encoding", b"content-length", b"upgrade", b"te")
_NOT_SENT_ON = (*_HOP_HEADERS, *_KEY_HEADERS, b"host", b"expect", b"proxy-authorization")
# A model may think for long; the job's own time-out bounds that.
_TIMEOUT = httpx.Timeout(None, connect=15)


class ModelProxy:
    def __init__(self, key: Key, renew: Callable[[Key], Key], client: httpx.AsyncClient) -> None:
        self.dummy_key = f"launchrail-dummy-{secrets.token_hex(16)}"
        self.port = 0
        self.refusals = Refusals()
        self._key = key
        self._renew = renew
        self._renewing = asyncio.Lock()
        self._client = client

    async def handle(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """One request a connection. A reply that breaks off is left unfinished, so that the CLI notices."""
        peer = _Peer(h11.SERVER, (reader, writer))
        with suppress(OSError, h11.ProtocolError, httpx.HTTPError, httpx.InvalidURL):
            request = await peer.receive()
            if not isinstance(request, h11.Request):
                return
            try:
                self._admit(request)
                await self._relay_while_wanted(peer, request, await peer.body())
            except http.Refusal as refusal:
                await peer.refuse(refusal)

    def _admit(self, request: h11.Request) -> None:
        if not self._key_headers(request):
            raise http.Refusal(401, "this is not the job's key.")
        path = request.target.partition(b"?")[0]
        if request.method not in (b"GET", b"POST") or not re.fullmatch(self._key.api.paths.encode(), path):
            raise http.Refusal(404, "only the model's API is available here.")

    def _key_headers(self, request: h11.Request) -> list[tuple[bytes, bytes]]:
        dummy = self.dummy_key.encode()
        return [
            (name, value.replace(dummy, self._key.value.encode()))
            for name, value in request.headers
            if name in _KEY_HEADERS and hmac.compare_digest(value.removeprefix(b"Bearer "), dummy)
        ]

    async def _send(self, request: h11.Request, body: bytes) -> httpx.Response:
        key = self._key
        headers = [(name, value) for name, value in request.headers if name not in _NOT_SENT_ON]
        headers += self._key_headers(request) if key.value else []
        url = key.api.url + request.target.decode()
        onward = httpx.Request(request.method.decode(), url, headers=headers, content=body)
        onward.headers.update(key.headers)
        try:
            return await self._client.send(onward, stream=True)
        except httpx.HTTPError as error:
            message = f"could not reach {onward.url.host}: {str(error) or type(error).__name__}"
            self.refusals.note(Refusal(f"Launchrail {message}", 502))
            raise http.Refusal(502, message) from error

    async def _renewed(self, refused: Key) -> bool:
        async with self._renewing:
            if self._key == refused:
                self._key = await asyncio.to_thread(self._renew, refused)
        return self._key != refused

    async def _relay_while_wanted(self, peer: "_Peer", request: h11.Request, body: bytes) -> None:
        """When the CLI hangs up, so does the proxy, and the vendor stops charging."""
        relay = asyncio.create_task(self._relay(peer, request, body))
        hung_up = asyncio.create_task(peer.discard_the_rest())
        try:
            await asyncio.wait([relay, hung_up], return_when=asyncio.FIRST_COMPLETED)
            if relay.done():
                relay.result()
        finally:
            relay.cancel()
            hung_up.cancel()
            await asyncio.gather(relay, hung_up, return_exceptions=True)

    async def _relay(self, peer: "_Peer", request: h11.Request, body: bytes) -> None:
        key = self._key
        response = await self._send(request, body)
        try:
            for _ in range(2):  # a token that another job saved may itself have expired since
                if response.status_code != 401 or not await self._renewed(key):
                    break
                await response.aclose()
                key, response = self._key, await self._send(request, body)
            if response.is_error:
                await self._relay_error(peer, response)
                return
            self.refusals.clear()
            await peer.start_reply(response.status_code, response.headers)
            async for chunk in response.aiter_raw():
                await peer.send(h11.Data(chunk))
            await peer.send(h11.EndOfMessage())
        finally:
            await response.aclose()

    async def _relay_error(self, peer: "_Peer", response: httpx.Response) -> None:
        body = b""
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > MAX_ERROR_BYTES:
                break
        if self._key.value:  # some gateways quote the key that they refused
            body = re.sub(rb"\b%s(?!\w)" % re.escape(self._key.value.encode()), self.dummy_key.encode(), body)
        text, status = body.decode(errors="replace"), response.status_code
        self.refusals.note(Refusal(text, status, reset_time(response.headers, text, time.time())))
        response.headers.pop("content-encoding", None)
        await peer.start_reply(status, response.headers)
        await peer.send(h11.Data(body))
        await peer.send(h11.EndOfMessage())


class _Peer(http.Connection):
    """The CLI's side of one connection."""

    async def body(self) -> bytes:
        if self.http.they_are_waiting_for_100_continue:
            await self.send(h11.InformationalResponse(status_code=100, headers=[]))
        body = bytearray()
        while isinstance(event := await self.receive(), h11.Data):
            body += event.data
            if len(body) > MAX_REQUEST_BYTES:
                raise http.Refusal(413, f"a request may have at most {MAX_REQUEST_BYTES} bytes.")
        return bytes(body)

    async def start_reply(self, status: int, headers: httpx.Headers) -> None:
        kept = [(name, value) for name, value in headers.raw if name.lower() not in _HOP_HEADERS]
        await self.send(h11.Response(status_code=status, headers=[*kept, http.CLOSE]))


@asynccontextmanager
async def model_proxy(
    key: Key, environ: Mapping[str, str], renew: Callable[[Key], Key] = lambda refused: refused
) -> AsyncIterator[ModelProxy]:
    """`renew` is given a key that the vendor refused, and returns a better one or the same."""
    trust, via = tls.verify_for(key.api.url, environ.get("SSL_CERT_FILE")), proxy_for(key.api.url, environ)
    async with httpx.AsyncClient(proxy=via, verify=trust, trust_env=False, timeout=_TIMEOUT) as client:
        proxy = ModelProxy(key, renew, client)
        async with serving(proxy.handle) as proxy.port:
            yield proxy
