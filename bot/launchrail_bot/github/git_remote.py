"""Git's smart HTTP, streamed to GitHub with a token that a runner never sees."""

import base64
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

import httpx

from launchrail_bot.forge import ForgeUnavailable, GitReply, GitService, joined
from launchrail_bot.github import errors
from launchrail_bot.github.client import MAX_REDIRECTS, chunks, redirect_target, same_origin
from launchrail_bot.github.session import Session

REQUEST_HEADERS = ("git-protocol", "content-type", "content-encoding", "accept-encoding")
REPLY_HEADERS = ("content-type", "content-encoding", "cache-control")
MAX_REPLAY_BYTES = 2**20  # a request up to this size is kept, so that it can be sent again
TIMEOUT = httpx.Timeout(600.0, connect=10.0)  # GitHub is silent while it packs a large repository


async def _replayable(body: AsyncIterator[bytes]) -> bytes | AsyncIterator[bytes]:
    start = bytearray()

    async for chunk in body:
        start += chunk
        if len(start) > MAX_REPLAY_BYTES:
            return joined(bytes(start), body)
    return bytes(start)


class GitRemote:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._url = f"{session.settings.web_url}/{session.name}.git"

    @asynccontextmanager
    async def exchange(
        self, service: GitService, headers: Mapping[str, str], body: AsyncIterator[bytes] | None
    ) -> AsyncIterator[GitReply]:
        passed = {name.lower(): value for name, value in headers.items() if name.lower() in REQUEST_HEADERS}
        # The reply is passed on as it comes, so only the caller may ask for compression.
        sent = {"accept-encoding": "identity", "user-agent": "git/launchrail", **passed}
        response = await self._open(service, sent, None if body is None else await _replayable(body))
        try:
            kept = {name: response.headers[name] for name in REPLY_HEADERS if name in response.headers}
            yield GitReply(response.status_code, kept, chunks(response, raw=True))
        finally:
            await response.aclose()

    async def authorization_to_fetch(self) -> str:
        """For `launchrail doctor`, which has no gateway. GitHub has accepted it once."""
        response = await self._open("git-upload-pack", {"git-protocol": "version=2"}, None)
        await response.aclose()
        return response.request.headers["authorization"]

    async def _open(
        self, service: GitService, headers: dict[str, str], body: bytes | AsyncIterator[bytes] | None
    ) -> httpx.Response:
        session = self._session.to("fetch" if service == "git-upload-pack" else "work")
        ending = f"/info/refs?service={service}" if body is None else f"/{service}"
        spent = False

        async def send(token: str) -> httpx.Response:
            nonlocal spent
            if spent:
                raise ForgeUnavailable(f"GitHub wants git's request for {session.name} sent afresh.", 1.0)
            spent = not isinstance(body, bytes | None)
            login = base64.b64encode(f"x-access-token:{token}".encode()).decode()
            sent = {**headers, "authorization": f"Basic {login}"}
            url = httpx.URL(self._url + ending)
            response = await session.client.open(url, headers=sent, body=body, timeout=TIMEOUT)
            if response.is_error:
                raise await self._failure(response)
            return response

        for _ in range(MAX_REDIRECTS + 1):
            response = await session.credentials.with_token(session.scope, session.name, send)
            target = redirect_target(response)
            if target is None:
                return response
            await response.aclose()
            if not (same_origin(target, response.url) and str(target).endswith(ending)):
                raise ForgeUnavailable(
                    f"GitHub sends git to {target.host}{target.path}. Check github.web_url."
                )
            self._url = str(target).removesuffix(ending)  # renamed or transferred
        raise ForgeUnavailable(f"GitHub keeps redirecting git's request for {session.name}.")

    async def _failure(self, response: httpx.Response) -> Exception:
        name = self._session.name
        problem = await errors.failure(response, name)
        if not isinstance(problem, errors.Rejected):
            return problem
        if problem.says("denied to") or problem.says("not granted"):
            return errors.TokenRefused(
                errors.missing_permission("contents: write", name), 403, problem.reason
            )
        if problem.status == 404:  # git's answer to a token that it does not know yet
            return errors.TokenRefused(str(problem), 404, problem.reason)
        return problem
