"""Who sent a request: a token or a session cookie, with the proof that it came from one of our pages."""

import hashlib
import hmac
import re
from typing import Annotated
from urllib.parse import urlencode, urlsplit

from fastapi import Depends, HTTPException, Request, Response

from launchrail_bot.bot import Bot
from launchrail_bot.store import sign_ins
from launchrail_bot.store.sign_ins import SessionOwner
from launchrail_bot.web.access import Viewer

LINK_SECONDS = 3600
SESSION_SECONDS = 14 * 86_400
MAX_FORM_BYTES = 1024 * 1024
CSRF_FIELD, CSRF_HEADER = "csrf", "X-CSRF-Token"
FORGED = "This request did not come from a current Launchrail page. Reload the page and try again."
LOCAL_PATH = re.compile(r"/(?![/\\])[!-~]{0,2000}")


def local_path(address: str) -> str:
    """Where to go after signing in. Never another site."""
    return address if LOCAL_PATH.fullmatch(address) else "/"


async def operator_link(bot: Bot, next: str = "/") -> str:
    """Signs one browser in as the operator, once."""
    token = await bot.db.write(sign_ins.issue, "link", SessionOwner(), LINK_SECONDS)
    query = {"token": token} | ({} if next == "/" else {"next": next})
    return f"{bot.settings.server.url}/auth/link?{urlencode(query, safe='/')}"


async def find_viewer(bot: Bot, request: Request) -> Viewer | None:
    """A wrong token never falls back to a cookie."""
    scheme, _, given = request.headers.get("authorization", "").strip().partition(" ")
    if scheme.lower() != "bearer":
        return await viewer_from_cookie(bot, request)
    token = bot.settings.server.api_token
    matches = token and hmac.compare_digest(given.strip().encode("latin-1"), token.encode())
    return Viewer.the_operator(bot) if matches else None


async def _accepted_viewer(request: Request) -> Viewer:
    viewer: Viewer = request.state.viewer
    return viewer


# For the routes of `api.new_router` and `page_router`, which let nobody else through.
SignedIn = Annotated[Viewer, Depends(_accepted_viewer)]


async def viewer_from_cookie(bot: Bot, request: Request) -> Viewer | None:
    """None without a session. A request that changes something must also bring the session's CSRF token."""
    secret = read_cookie(bot, request, "session")
    owner = await bot.db.read(sign_ins.owner_of, secret) if secret else None
    if owner is None:
        return None
    request.state.csrf = hmac.new(secret.encode(), b"csrf", hashlib.sha256).hexdigest()
    request.state.viewer = viewer = _viewer(bot, owner)
    if request.method not in ("GET", "HEAD"):
        await _refuse_forgery(request)
    return viewer


def _viewer(bot: Bot, owner: SessionOwner) -> Viewer:
    if owner.login is None:
        return Viewer.the_operator(bot)
    return Viewer(bot, owner.login, user_id=owner.user_id)


async def _refuse_forgery(request: Request) -> None:
    token = request.headers.get(CSRF_HEADER) or (await read_form(request)).get(CSRF_FIELD, "")
    from_here = request.headers.get("sec-fetch-site", "same-origin") == "same-origin"
    if not (from_here and hmac.compare_digest(token.encode(), request.state.csrf.encode())):
        raise HTTPException(403, FORGED)


async def read_form(request: Request) -> dict[str, str]:
    """Browsers declare a form's length, and send its line breaks as CRLF."""
    if not request.headers.get("content-type", "").startswith("application/x-www-form-urlencoded"):
        return {}
    declared = request.headers.get("content-length", "")
    if not declared.isdecimal() or int(declared) > MAX_FORM_BYTES:
        raise HTTPException(413, f"The form is over the limit of {MAX_FORM_BYTES:,} bytes. Shorten its text.")
    return {name: str(value).replace("\r\n", "\n") for name, value in (await request.form()).items()}


async def begin(bot: Bot, request: Request, response: Response, owner: SessionOwner) -> None:
    await bot.db.write(sign_ins.spend, "session", read_cookie(bot, request, "session"))
    secret = await bot.db.write(sign_ins.issue, "session", owner, SESSION_SECONDS)
    set_cookie(bot, request, response, "session", secret, SESSION_SECONDS)


async def end(bot: Bot, request: Request, response: Response) -> None:
    await bot.db.write(sign_ins.spend, "session", read_cookie(bot, request, "session"))
    set_cookie(bot, request, response, "session", "", 0)


def read_cookie(bot: Bot, request: Request, purpose: str) -> str:
    return request.cookies.get(_cookie_name(bot, request, purpose), "")


def set_cookie(
    bot: Bot, request: Request, response: Response, purpose: str, value: str, seconds: int
) -> None:
    """Lax rather than Strict, so that a link from a check run arrives signed in."""
    name, secure = _cookie_name(bot, request, purpose), _is_https(bot, request)
    response.set_cookie(name, value, max_age=seconds, httponly=True, samesite="lax", secure=secure)


def _cookie_name(bot: Bot, request: Request, purpose: str) -> str:
    """Browsers share cookies between ports, and two bots on one machine must not sign each other out."""
    if _is_https(bot, request):
        return f"__Host-launchrail-{purpose}"
    public = bot.settings.server.public_url
    return f"launchrail-{purpose}" if public else f"launchrail-{purpose}-{bot.settings.server.port}"


def _is_https(bot: Bot, request: Request) -> bool:
    """Behind a proxy that ends TLS, only the public address tells."""
    public = urlsplit(bot.settings.server.public_url or "")
    by_proxy = public.scheme == "https" and public.hostname == request.url.hostname
    return request.url.scheme == "https" or by_proxy
