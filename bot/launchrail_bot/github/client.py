"""One pool of connections to GitHub. It sends each request once; what to repeat is decided above it."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from functools import cache
from typing import Any, TypeVar

import httpx
from pydantic import BaseModel, ValidationError

from launchrail_bot.forge import ForgeUnavailable
from launchrail_bot.github import errors
from launchrail_protocol import tls

# Every supported GitHub Enterprise Server accepts this version, and it still reports the merge commit.
API_VERSION = "2022-11-28"
JSON = "application/vnd.github+json"
TIMEOUT = httpx.Timeout(30.0, connect=10.0)
MAX_REDIRECTS = 3
MAX_CONCURRENT_REQUESTS = 100  # GitHub's limit
PAGE_SIZE = 100

M = TypeVar("M", bound=BaseModel)
Params = Mapping[str, str | int]


def same_origin(one: httpx.URL, other: httpx.URL) -> bool:
    return (one.scheme, one.host, one.port) == (other.scheme, other.host, other.port)


def redirect_target(response: httpx.Response) -> httpx.URL | None:
    return response.url.join(response.headers["location"]) if response.has_redirect_location else None


def _unreadable(response: httpx.Response) -> ForgeUnavailable:
    return ForgeUnavailable(
        f"The reply to {response.request.url.path} is not what GitHub sends. "
        "If this lasts, check github.api_url and any proxy on the way."
    )


def json_of(response: httpx.Response) -> Any:
    try:
        return response.json()
    except ValueError as error:
        raise _unreadable(response) from error


def parse_reply(model: type[M], response: httpx.Response) -> M:
    try:
        return model.model_validate(json_of(response))
    except ValidationError as error:
        raise _unreadable(response) from error


def parse_items(model: type[M], response: httpx.Response, key: str | None = None) -> list[M]:
    """The list that is the reply, or that the reply holds under `key`."""
    data = json_of(response)
    try:
        return [model.model_validate(item) for item in (data[key] if key else data)]
    except (ValidationError, KeyError, TypeError) as error:
        raise _unreadable(response) from error


def next_page(response: httpx.Response) -> str | None:
    return response.links.get("next", {}).get("url")


async def pages(
    response: httpx.Response, send: Callable[[str, str], Awaitable[httpx.Response]]
) -> AsyncIterator[httpx.Response]:
    """This page and those after it, each fetched only when it is reached."""
    yield response
    while url := next_page(response):
        response = await send("GET", url)
        yield response


async def chunks(response: httpx.Response, *, raw: bool = False) -> AsyncIterator[bytes]:
    with errors.connecting():
        async for chunk in response.aiter_raw() if raw else response.aiter_bytes():
            yield chunk


async def read_at_most(response: httpx.Response, limit: int) -> bytes | None:
    """The body of a streamed reply, or None where it is longer than `limit`."""
    body = bytearray()
    try:
        async for chunk in chunks(response):
            body += chunk
            if len(body) > limit:
                return None
    finally:
        await response.aclose()
    return bytes(body)


_authorities = cache(tls.client_context)  # slow to load


class Client:
    def __init__(self, api_url: str) -> None:
        self._api = httpx.URL(api_url)
        # httpx reads HTTPS_PROXY and NO_PROXY. No cap: long clones must not starve the API.
        self._http = httpx.AsyncClient(
            base_url=api_url,
            headers={"User-Agent": "launchrail"},
            timeout=TIMEOUT,
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=20),
            mounts={f"all://{host}": None for host in ("localhost", "127.0.0.1", "[::1]")},  # never by proxy
            verify=_authorities(),
        )
        self._slots = asyncio.Semaphore(MAX_CONCURRENT_REQUESTS)

    async def send(
        self,
        method: str,
        url: str,
        token: str,
        subject: str,
        *,
        params: Params | None = None,
        json: object = None,
        headers: Mapping[str, str] | None = None,
        stream: bool = False,
        follow: bool = True,
    ) -> httpx.Response:
        """Follows a rename's redirect with the same method, and never takes the token to another host."""
        sent = {"Accept": JSON, "X-GitHub-Api-Version": API_VERSION, "Authorization": f"Bearer {token}"}
        sent.update(headers or {})
        for _ in range(MAX_REDIRECTS + 1):
            if httpx.URL(url).is_absolute_url and not same_origin(httpx.URL(url), self._api):
                raise ForgeUnavailable(f"GitHub's API points to {httpx.URL(url).host}. Check github.api_url.")
            request = self._http.build_request(method, url, params=params or None, json=json, headers=sent)
            with errors.connecting(request):
                async with self._slots:
                    response = await self._http.send(request, stream=stream)
            if response.is_error:
                raise await errors.failure(response, subject)
            target = redirect_target(response)
            if target is None or not follow:
                return response
            await response.aclose()
            url, params = str(target), None if target.query else request.url.params
        raise ForgeUnavailable(f"GitHub keeps redirecting a request for {subject}.")

    async def open(
        self,
        url: httpx.URL,
        *,
        headers: Mapping[str, str] | None = None,
        body: bytes | AsyncIterator[bytes] | None = None,
        timeout: httpx.Timeout = TIMEOUT,
        stream: bool = True,
    ) -> httpx.Response:
        """An exchange outside the API, with no credential but those given. The caller closes a stream."""
        method = "GET" if body is None else "POST"
        request = self._http.build_request(method, url, headers=headers, content=body, timeout=timeout)
        with errors.connecting():
            return await self._http.send(request, stream=stream)

    async def aclose(self) -> None:
        await self._http.aclose()
