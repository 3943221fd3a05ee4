"""The App's JWT, and installation tokens narrowed to one repository and one purpose."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import httpx
import jwt
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from launchrail_bot.forge import ForgeRefused, ForgeUnavailable
from launchrail_bot.github import models
from launchrail_bot.github.client import PAGE_SIZE, Client, M, Params, pages, parse_items, parse_reply
from launchrail_bot.github.errors import Rejected, TokenRefused, ignoring

Purpose = Literal["work", "fetch", "ci", "deploy", "teams", "watch"]

# Few purposes, because each costs a request an hour for every repository in use.
PERMISSIONS: dict[Purpose, dict[str, str]] = {
    "work": {"contents": "write", "issues": "write", "pull_requests": "write", "checks": "write"},
    "fetch": {"contents": "read"},
    "ci": {"actions": "read", "checks": "read", "statuses": "read"},
    "deploy": {"deployments": "write", "contents": "read"},
    "teams": {"members": "read"},
    "watch": dict.fromkeys(
        ("contents", "issues", "pull_requests", "checks", "statuses", "deployments"), "read"
    ),
}
CLOCK_DRIFT = 60
JWT_LIFE = 9 * 60
REFRESH_MARGIN = 10 * 60  # a token must outlive the longest push that starts with it
NEW_TOKEN_SECONDS = 15  # so long may some of GitHub's servers not yet know a token, or its permissions
FIRST_PAUSE, MAX_PAUSE = 0.25, 2.0


class TokenScope(NamedTuple):
    installation: int
    repository: int | None  # None: all of the installation's
    purpose: Purpose


class _NewToken(models.Model):
    token: str
    expires_at: models.Time


@dataclass
class _Token:
    secret: str = field(repr=False)
    permissions: dict[str, str]
    good_until: float
    minted_at: float = field(default_factory=time.monotonic)
    accepted: bool = False

    def may_be_too_new(self, refusal: TokenRefused) -> bool:
        """Its permissions can reach a server later than the token itself."""
        is_new = time.monotonic() < self.minted_at + NEW_TOKEN_SECONDS
        return is_new and (refusal.status == 403 or not self.accepted)


def _wanted(scope: TokenScope) -> dict[str, str]:
    return {"metadata": "read", **PERMISSIONS[scope.purpose]}


def _load_key(pem: str) -> RSAPrivateKey:
    problem = (
        "The App's private key is not an RSA key in PEM form. "
        "Generate one in the App's settings and point github.private_key_file at the downloaded file."
    )
    try:
        key = load_pem_private_key(pem.replace("\\n", "\n").strip("\ufeff \r\n").encode(), password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise ForgeRefused(problem) from None
    if not isinstance(key, RSAPrivateKey):
        raise ForgeRefused(problem)
    return key


class Credentials:
    def __init__(self, client: Client, app_id: int, private_key: str) -> None:
        self._client = client
        self.app_id = app_id
        self._key = _load_key(private_key)
        self._tokens: dict[TokenScope, _Token] = {}
        self._minting: defaultdict[TokenScope, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def as_app(
        self,
        method: str,
        url: str,
        subject: str = "the App",
        *,
        params: Params | None = None,
        json: object = None,
    ) -> httpx.Response:
        now = int(time.time())
        claims = {"iss": str(self.app_id), "iat": now - CLOCK_DRIFT, "exp": now + JWT_LIFE - CLOCK_DRIFT}
        signed = jwt.encode(claims, self._key, algorithm="RS256")
        return await self._client.send(method, url, signed, subject, params=params, json=json)

    async def each_as_app(self, model: type[M], path: str) -> AsyncIterator[M]:
        first = await self.as_app("GET", path, params={"per_page": PAGE_SIZE})
        async for page in pages(first, self.as_app):
            for item in parse_items(model, page):
                yield item

    async def with_token(
        self, scope: TokenScope, subject: str, send: Callable[[str], Awaitable[httpx.Response]]
    ) -> httpx.Response:
        """Sends again while the token may be too new, and once with another where that may help."""
        token = await self._token(scope, subject)
        may_replace, pause = True, FIRST_PAUSE
        while True:
            try:
                response = await send(token.secret)
            except TokenRefused as refusal:
                if token.may_be_too_new(refusal):
                    may_replace = may_replace and token.accepted  # the next would be newer still
                    await asyncio.sleep(pause)
                    pause = min(2 * pause, MAX_PAUSE)
                elif may_replace and await self._is_stale(token, refusal, scope, subject):
                    token.good_until, may_replace = 0.0, False
                    token = await self._token(scope, subject)
                elif refusal.status == 401:  # The key just minted this token, so the fault is GitHub's.
                    raise ForgeUnavailable("GitHub did not accept a token that it had just issued.") from None
                else:
                    raise
            else:
                token.accepted = True
                return response

    async def _is_stale(self, token: _Token, refusal: TokenRefused, scope: TokenScope, subject: str) -> bool:
        """A token keeps the permissions it was minted with, also after the owner has granted more."""
        if refusal.status == 403:
            with ignoring(404):  # uninstalled, which minting will say
                return token.permissions != await self._granted(scope, subject)
        return True

    async def _token(self, scope: TokenScope, subject: str) -> _Token:
        async with self._minting[scope]:
            if scope not in self._tokens or time.time() >= self._tokens[scope].good_until:
                self._tokens[scope] = await self._mint(scope, subject)
            return self._tokens[scope]

    async def _mint(self, scope: TokenScope, subject: str) -> _Token:
        try:
            with ignoring(422):
                return await self._request_token(scope, _wanted(scope), subject)
            # With what is granted the App can still say what is missing: GitHub names it on first use.
            return await self._request_token(scope, await self._granted(scope, subject), subject)
        except Rejected as refusal:
            # Not a `Rejected`: callers read those as answers about the thing that they asked for.
            if refusal.status in (404, 422):
                raise ForgeRefused(
                    f"The App is no longer installed on {subject}. Install it there again, "
                    "or add the repository under Installed GitHub Apps."
                ) from None
            raise ForgeRefused(str(refusal)) from None

    async def _granted(self, scope: TokenScope, subject: str) -> dict[str, str]:
        reply = await self.as_app("GET", f"/app/installations/{scope.installation}", subject)
        granted = {"metadata": "read", **parse_reply(models.Installation, reply).permissions}
        return {
            name: "read" if granted[name] == "read" else level
            for name, level in _wanted(scope).items()
            if name in granted
        }

    async def _request_token(self, scope: TokenScope, permissions: dict[str, str], subject: str) -> _Token:
        body: dict[str, object] = {"permissions": permissions}
        if scope.repository is not None:
            body["repository_ids"] = [scope.repository]
        url = f"/app/installations/{scope.installation}/access_tokens"
        minted = parse_reply(_NewToken, await self.as_app("POST", url, subject, json=body))
        return _Token(minted.token, permissions, minted.expires_at - REFRESH_MARGIN)
