"""Signing in, by the operator's link or with GitHub, and out."""

import hmac
import secrets
from contextlib import aclosing
from urllib.parse import quote, unquote, urlencode

import httpx
from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from launchrail_bot.bot import Bot
from launchrail_bot.forge import ForgeError, ForgeRefused
from launchrail_bot.github import models
from launchrail_bot.github.client import Client, parse_reply
from launchrail_bot.store import missions, sign_ins
from launchrail_bot.store.sign_ins import SessionOwner
from launchrail_bot.web import sessions
from launchrail_bot.web.rendering import render

CALLBACK = "/auth/github/callback"
STATE_SECONDS = 600
SPENT_LINK = "That link has been used or has expired. Run `launchrail open` for a new one."
NOT_SET_UP = "Signing in with GitHub needs `github.client_id` and `github.client_secret` in config.yml."
WRONG_STATE = "That sign-in was not started in this browser, or took too long. Please try again."
DECLINED = "GitHub did not sign you in. Please try again."


class _Grant(models.Model):
    """GitHub reports a failure with status 200."""

    access_token: str = ""
    error: str = ""


def sign_in_page(bot: Bot, request: Request, problem: str = "", next: str | None = None) -> Response:
    """Shown in place of any page, and the same whether or not that page exists."""
    if next is None:
        here = quote(request.url.path) + (f"?{request.url.query}" if request.url.query else "")
        next = here if request.method == "GET" else "/"
    start = f"{bot.settings.server.url}/auth/github?{urlencode({'next': next})}"
    return render(request, "sign_in.html", status=401, problem=problem, github=_offers_github(bot) and start)


def _offers_github(bot: Bot) -> bool:
    return bool(bot.settings.github.client_id and bot.settings.github.client_secret)


def router(bot: Bot) -> APIRouter:
    routes = APIRouter(prefix="/auth", include_in_schema=False)

    async def welcome(request: Request, owner: SessionOwner, next: str) -> Response:
        response = RedirectResponse(sessions.local_path(next), 303)
        await sessions.begin(bot, request, response, owner)
        await bot.db.write(missions.record, None, "Signed in to the dashboard", owner.login or "operator")
        return response

    @routes.get("/link")
    async def follow_link(request: Request, token: str = "", next: str = "/") -> Response:
        if await bot.db.write(sign_ins.spend, "link", token.strip()):
            return await welcome(request, SessionOwner(), next)
        viewer = await sessions.viewer_from_cookie(bot, request)
        if viewer and viewer.operator:
            return RedirectResponse(sessions.local_path(next), 303)
        return sign_in_page(bot, request, SPENT_LINK, next)

    @routes.get("/github")
    async def go_to_github(request: Request, next: str = "/") -> Response:
        if not _offers_github(bot):
            return sign_in_page(bot, request, NOT_SET_UP, next)
        github, state = bot.settings.github, secrets.token_urlsafe(24)
        query = {
            "client_id": github.client_id,
            "redirect_uri": bot.settings.server.url + CALLBACK,
            "state": state,
        }
        response = RedirectResponse(f"{github.web_url}/login/oauth/authorize?{urlencode(query)}", 303)
        remembered = f"{state}.{quote(sessions.local_path(next), safe='')}"
        sessions.set_cookie(bot, request, response, "state", remembered, STATE_SECONDS)
        return response

    @routes.get(CALLBACK.removeprefix("/auth"))
    async def return_from_github(request: Request, state: str = "", code: str = "") -> Response:
        expected, _, quoted = sessions.read_cookie(bot, request, "state").partition(".")
        next = unquote(quoted) or "/"
        if not expected or not hmac.compare_digest(expected.encode(), state.encode()):
            return sign_in_page(bot, request, WRONG_STATE, next)
        try:
            response = await welcome(request, await _identify(bot, code), next)
        except ForgeError as error:
            response = sign_in_page(bot, request, str(error), next)
        sessions.set_cookie(bot, request, response, "state", "", 0)
        return response

    @routes.post("/sign-out")
    async def sign_out(request: Request) -> Response:
        try:
            if not await sessions.viewer_from_cookie(bot, request):
                return sign_in_page(bot, request)
        except HTTPException:
            # An older tab has an earlier session's token. The browser's word for where it is will do here.
            if request.headers.get("origin", "").partition("://")[2] != request.url.netloc:
                return render(request, "sign_out.html", status=403)
        response = RedirectResponse("/", 303)
        await sessions.end(bot, request, response)
        return response

    return routes


async def _identify(bot: Bot, code: str) -> SessionOwner:
    """The person's token tells who they are and is then dropped. The App asks what they may do."""
    if not code or not _offers_github(bot):
        raise ForgeRefused(DECLINED)
    github = bot.settings.github
    form = {"client_id": github.client_id, "client_secret": github.client_secret, "code": code}
    async with aclosing(Client(github.api_url)) as client:
        reply = await client.open(
            httpx.URL(f"{github.web_url}/login/oauth/access_token"),
            headers={"Accept": "application/json", "Content-Type": "application/x-www-form-urlencoded"},
            body=urlencode({**form, "redirect_uri": bot.settings.server.url + CALLBACK}).encode(),
            stream=False,
        )
        grant = parse_reply(_Grant, reply)
        if grant.error == "incorrect_client_credentials":
            raise ForgeRefused("GitHub refused the App's credentials. Check `github.client_secret`.")
        if not grant.access_token:
            raise ForgeRefused(DECLINED)
        user = parse_reply(models.User, await client.send("GET", "/user", grant.access_token, "your account"))
    return SessionOwner(user.login, user.id)
