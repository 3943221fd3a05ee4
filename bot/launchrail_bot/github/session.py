"""Requests made as an installation: with a token and paced."""

from collections.abc import AsyncIterator, Awaitable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import httpx

from launchrail_bot.forge import ForgeRefused, ForgeUnavailable
from launchrail_bot.github import errors
from launchrail_bot.github.client import (
    JSON,
    PAGE_SIZE,
    Client,
    M,
    Params,
    json_of,
    pages,
    parse_items,
    parse_reply,
    read_at_most,
)
from launchrail_bot.github.credentials import Credentials, Purpose, TokenScope
from launchrail_bot.github.rate_limiter import RateLimiter
from launchrail_bot.github.settings import GitHubSettings
from launchrail_bot.github.text_filter import filter_payload

MAX_LIST_ENTRIES = 10_000
ANSWERS = ("/comments", "/replies", "/reactions")


@dataclass(frozen=True)
class Session:
    """Paths without a leading slash are relative to the repository."""

    settings: GitHubSettings
    client: Client
    credentials: Credentials
    limiter: RateLimiter
    scope: TokenScope
    name: str  # owner/name

    @property
    def app_id(self) -> int:
        return self.credentials.app_id

    def to(self, purpose: Purpose) -> Self:
        return replace(self, scope=self.scope._replace(purpose=purpose))

    async def send(self, method: str, path: str, **options: Any) -> httpx.Response:
        absolute = path.startswith(("/", "http://", "https://"))
        url = path if absolute else f"/repos/{self.name}/{path}".rstrip("/")
        self.limiter.refuse_while_paused()
        try:
            attempt = partial(self._attempt, method, url, options)
            return await self.credentials.with_token(self.scope, self.name, attempt)
        except errors.RateLimited as limit:
            self.limiter.pause(limit.retry_after or 0)
            raise

    async def _attempt(self, method: str, url: str, options: Mapping[str, Any], token: str) -> httpx.Response:
        response = await self.client.send(method, url, token, self.name, **options)
        if url == self.settings.graphql_url and errors.NOT_ACCESSIBLE in (
            reason := errors.reason_in(response)
        ):
            raise errors.TokenRefused(reason, 403, reason)
        return response

    async def get(self, model: type[M], path: str, accept: str = JSON) -> M:
        return parse_reply(model, await self.send("GET", path, headers={"Accept": accept}))

    async def find(self, model: type[M], path: str) -> M | None:
        """None where it is gone."""
        with errors.ignoring(*errors.GONE):
            return await self.get(model, path)
        return None

    async def download(self, path: str, form: str, limit: int) -> bytes | None:
        """In one of GitHub's media types, such as `diff`. None where it is longer than `limit`."""
        headers = {"Accept": f"application/vnd.github.{form}"}
        return await read_at_most(await self.send("GET", path, headers=headers, stream=True), limit)

    async def get_if_changed(
        self, path: str, etag: str | None, params: Params | None = None
    ) -> httpx.Response | None:
        """None where it has not changed, which costs no quota."""
        response = await self.send(
            "GET", path, params=params, headers={"If-None-Match": etag} if etag else {}
        )
        return None if response.status_code == httpx.codes.NOT_MODIFIED else response

    async def each(
        self,
        model: type[M],
        path: str,
        params: Params | None = None,
        key: str | None = None,
        accept: str = JSON,
    ) -> AsyncIterator[M]:
        """Every item of a list, fetching a page only when it is reached."""
        send, count = partial(self.send, headers={"Accept": accept}), 0
        first = await send("GET", path, params={"per_page": PAGE_SIZE, **(params or {})})
        async for page in pages(first, send):
            for item in parse_items(model, page, key):
                yield item
            if (count := count + PAGE_SIZE) > MAX_LIST_ENTRIES:
                raise ForgeRefused(
                    f"A list in {self.name} has over {MAX_LIST_ENTRIES} entries, too many to read."
                )

    async def write(
        self, method: str, path: str, payload: dict[str, Any], marker: str | None = None
    ) -> httpx.Response:
        self.limiter.refuse_while_paused()
        creates = method == "POST" and path != self.settings.graphql_url  # our mutations only change state
        async with self.limiter.write(creates=creates, answers=creates and path.endswith(ANSWERS)):
            return await self.send(method, path, json=filter_payload(payload, marker))

    async def mutate(self, mutation: str, variables: dict[str, str]) -> None:
        write = self.write("POST", self.settings.graphql_url, {"query": mutation, "variables": variables})
        await self._graphql(write, needs="pull_requests: write and contents: write")

    async def query(self, model: type[M], query: str, number: int, **more: str | None) -> M:
        """GraphQL about one issue or pull request, which takes `$owner`, `$name` and `$number`."""
        owner, _, name = self.name.partition("/")
        body = {"query": query, "variables": {"owner": owner, "name": name, "number": number, **more}}
        read = self.send("POST", self.settings.graphql_url, json=body)
        return parse_reply(model, await self._graphql(read, needs="issues: read and pull_requests: read"))

    async def _graphql(self, request: Awaitable[httpx.Response], needs: str) -> httpx.Response:
        """GraphQL reports its failures inside a 200."""
        try:
            response = await request
        except errors.TokenRefused:
            raise ForgeRefused(errors.missing_permission(needs, self.name)) from None
        if not json_of(response).get("errors"):
            return response
        reason = errors.reason_in(response)
        refusal = errors.Rejected(f"GitHub refused a request for {self.name}: {reason}.", 422, reason)
        if refusal.says("rate limit"):
            raise errors.RateLimited("GitHub's GraphQL rate limit was reached.", errors.limit_wait(response))
        if refusal.says("something went wrong"):
            raise ForgeUnavailable(f"GitHub failed: {reason}.")
        raise refusal
