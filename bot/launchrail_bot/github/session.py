"""Requests made as an installation: with a token, paced, and tried once more where a new token may help."""

from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import httpx

from launchrail_bot.forge import ForgeRefused, ForgeUnavailable
from launchrail_bot.github import errors
from launchrail_bot.github.client import JSON, Client, M, Params, json_of, many, one
from launchrail_bot.github.credentials import Credentials, Grant, Purpose
from launchrail_bot.github.pacing import Pacer
from launchrail_bot.github.posting import postable
from launchrail_bot.github.settings import GitHubSettings

PAGE_SIZE = 100
MAX_PAGES = 100


def next_page(response: httpx.Response) -> str | None:
    return response.links.get("next", {}).get("url")


def _blames_token(refusal: errors.Rejected) -> bool:
    """A token keeps the permissions it was minted with, also after the owner has granted more."""
    return refusal.status == 401 or refusal.says("not accessible by integration")


@dataclass(frozen=True)
class Session:
    """Paths without a leading slash are relative to the repository."""

    settings: GitHubSettings
    client: Client
    credentials: Credentials
    pacer: Pacer
    grant: Grant
    name: str  # owner/name

    def to(self, purpose: Purpose) -> Self:
        return replace(self, grant=self.grant._replace(purpose=purpose))

    async def send(self, method: str, path: str, **options: Any) -> httpx.Response:
        absolute = path.startswith(("/", "http://", "https://"))
        url = path if absolute else f"/repos/{self.name}/{path}".rstrip("/")
        self.pacer.refuse_while_paused()
        try:
            try:
                return await self._attempt(method, url, options)
            except errors.Rejected as refusal:
                if not _blames_token(refusal):
                    raise
            return await self._attempt(method, url, options)
        except errors.RateLimited as limit:
            self.pacer.pause(limit.retry_after or 0)
            raise
        except errors.Rejected as refusal:
            if refusal.status == 401:  # The key just minted this token, so the fault is GitHub's.
                raise ForgeUnavailable("GitHub did not accept a token that it had just issued.") from None
            raise

    async def _attempt(self, method: str, url: str, options: Mapping[str, Any]) -> httpx.Response:
        token = await self.credentials.token(self.grant, self.name)
        try:
            return await self.client.send(method, url, token, self.name, **options)
        except errors.Rejected as refusal:
            if _blames_token(refusal):
                self.credentials.evict(self.grant, token)
            raise

    async def get(self, model: type[M], path: str, params: Params | None = None, accept: str = JSON) -> M:
        return one(model, await self.send("GET", path, params=params, headers={"Accept": accept}))

    async def each(
        self,
        model: type[M],
        path: str,
        params: Params | None = None,
        key: str | None = None,
        accept: str = JSON,
    ) -> AsyncIterator[M]:
        """Every item of a list, fetching a page only when it is reached."""
        query: Params | None = {"per_page": PAGE_SIZE, **(params or {})}
        for _ in range(MAX_PAGES):
            response = await self.send("GET", path, params=query, headers={"Accept": accept})
            for item in many(model, response, key):
                yield item
            if (following := next_page(response)) is None:
                return
            path, query = following, None
        raise ForgeRefused(
            f"A list in {self.name} has over {MAX_PAGES * PAGE_SIZE} entries, too many to read."
        )

    async def write(
        self, method: str, path: str, payload: dict[str, Any], marker: str | None = None
    ) -> httpx.Response:
        self.pacer.refuse_while_paused()
        async with self.pacer.write(creates=method == "POST"):
            return await self.send(method, path, json=postable(payload, marker))

    async def mutate(self, mutation: str, variables: dict[str, str]) -> None:
        payload = {"query": mutation, "variables": variables}
        response = await self.write("POST", self.settings.graphql_url, payload)
        if "not accessible by integration" in errors.reason_in(response).lower():
            self.credentials.evict(self.grant, await self.credentials.token(self.grant, self.name))
            response = await self.write("POST", self.settings.graphql_url, payload)
        await self._raise_inside(response, "pull_requests: write and contents: write")

    async def query(self, query: str, variables: Params) -> httpx.Response:
        payload = {"query": query, "variables": variables}
        response = await self.send("POST", self.settings.graphql_url, json=payload)
        await self._raise_inside(response, "issues: read and pull_requests: read")
        return response

    async def _raise_inside(self, response: httpx.Response, needs: str) -> None:
        """GraphQL reports its failures inside a 200."""
        problems = json_of(response).get("errors")
        if not problems:
            return
        reason = errors.reason_in(response)
        if "rate limit" in reason.lower():
            raise errors.RateLimited("GitHub's GraphQL rate limit was reached.", errors.limit_wait(response))
        if "something went wrong" in reason.lower():
            raise ForgeUnavailable(f"GitHub failed: {reason}.")
        if "not accessible by integration" in reason.lower():
            self.credentials.evict(self.grant, await self.credentials.token(self.grant, self.name))
            raise ForgeRefused(errors.missing_permission(needs, self.name))
        raise errors.Rejected(f"GitHub refused a request for {self.name}: {reason}.", 422, reason)
