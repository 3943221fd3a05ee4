"""The set-up pages: choose, create the App on GitHub, install it, and watch the first command arrive."""

import hashlib
import hmac
import json
import secrets
from base64 import urlsafe_b64decode, urlsafe_b64encode
from urllib.parse import urlsplit

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import RedirectResponse

from launchrail_bot.bot import Bot
from launchrail_bot.forge import ForgeError, ForgeRefused, ForgeUnavailable
from launchrail_bot.setup import registration
from launchrail_bot.setup.manifest import CREATE, CREATED, PAGE, Choices
from launchrail_bot.setup.progress import progress
from launchrail_bot.store import cursors
from launchrail_bot.store.sign_ins import SessionOwner
from launchrail_bot.web import sessions
from launchrail_bot.web.page_routes import page_router
from launchrail_bot.web.rendering import render
from launchrail_bot.web.views.first_run import agent_trouble
from launchrail_protocol.validation import InputError

COOKIE = "setup"
FLOW_SECONDS = 3600  # GitHub's limit for the whole flow
WRONG_STATE = (
    "This reply from GitHub does not belong to a set-up that was started in this browser. Start again."
)


def router(bot: Bot) -> APIRouter:
    routes = page_router(bot)
    routes.dependencies.append(Depends(_operator_only))

    @routes.get(PAGE)
    async def show(request: Request) -> Response:
        return await (_progress_page(bot, request) if bot.app else _form(bot, request, {}))

    @routes.post(PAGE)
    async def remember_choices(request: Request) -> Response:
        """In a cookie, so that Back finds them on both pages."""
        if bot.app:
            return RedirectResponse(PAGE, 303)
        form = await sessions.read_form(request)
        try:
            choices = Choices.from_form(form, bot.settings.github)
            await registration.ensure_storable(bot.home)
        except InputError as error:
            return await _form(bot, request, form, str(error))
        chosen = f"{secrets.token_hex(8)}.{urlsafe_b64encode(choices.model_dump_json().encode()).decode()}"
        response = RedirectResponse(CREATE, 303)
        sessions.set_cookie(
            bot, request, response, COOKIE, f"{chosen}.{_state(request, chosen)}", FLOW_SECONDS
        )
        return response

    @routes.get(CREATE)
    async def leave_for_github(request: Request) -> Response:
        choices, state = _remembered(bot, request)
        if bot.app or choices is None:
            return RedirectResponse(PAGE, 303)
        manifest = choices.manifest(_address_in_browser(bot, request), bot.settings.server.local_url)
        return render(
            request,
            "setup/create.html",
            form_action=choices.web_url,
            choices=choices,
            action=f"{choices.registration_url}?state={state}",
            manifest=json.dumps(manifest),
            permissions=manifest["default_permissions"],
        )

    @routes.get(CREATED)
    async def return_from_github(request: Request, code: str = "", state: str = "") -> Response:
        response = RedirectResponse(PAGE, 303)
        if bot.app:
            return response
        choices, expected = _remembered(bot, request)
        if not (choices and code and hmac.compare_digest(expected.encode(), state.encode())):
            return await _form(bot, request, {}, WRONG_STATE)
        try:
            await registration.finish(bot, choices, code)
        except ForgeUnavailable as outage:
            problem = f"{outage} The App was created. Reload this page to fetch its credentials."
            return render(request, "error.html", status=503, heading="Set-up", problem=problem)
        except (ForgeRefused, InputError) as error:
            return await _form(bot, request, {}, str(error))
        # A public address changes the cookie's name.
        await sessions.begin(bot, request, response, SessionOwner())
        return response

    return routes


async def _operator_only(viewer: sessions.SignedIn) -> None:
    viewer.must_be_operator("set up Launchrail")


async def _form(bot: Bot, request: Request, typed: dict[str, str], problem: str = "") -> Response:
    defaults = {
        "organisation": "",
        "web_url": bot.settings.github.web_url,
        "public_url": bot.settings.server.public_url or "",
    }
    elsewhere = bot.db.shared and await bot.db.read(cursors.has_begun)
    earlier, _ = _remembered(bot, request)
    return render(
        request,
        "setup/choose.html",
        status=400 if problem else 200,
        form=defaults | (typed or (earlier.as_form() if earlier else {})),
        problem=problem,
        app_exists=elsewhere,
        agent_trouble=await bot.db.read(agent_trouble, bot.settings.limits.lease),
    )


def _remembered(bot: Bot, request: Request) -> tuple[Choices | None, str]:
    """The choices that were made in this session, with their state."""
    chosen, _, state = sessions.read_cookie(bot, request, COOKIE).rpartition(".")
    if not hmac.compare_digest(_state(request, chosen).encode(), state.encode()):
        return None, ""
    return Choices.model_validate_json(urlsafe_b64decode(chosen.partition(".")[2])), state


def _state(request: Request, remembered: str) -> str:
    """Binds GitHub's reply to this session and to the choices made in it, on whichever replica it lands."""
    return hmac.new(request.state.csrf.encode(), remembered.encode(), hashlib.sha256).hexdigest()


def _address_in_browser(bot: Bot, request: Request) -> str:
    """Behind a proxy that ends TLS, only the public address has the right scheme."""
    public = bot.settings.server.public_url
    if public and urlsplit(public).hostname == request.url.hostname:
        return public
    return f"{request.url.scheme}://{request.url.netloc}"


async def _progress_page(bot: Bot, request: Request) -> Response:
    try:
        reached, install_url = await progress(bot), await bot.github.install_url()
    except ForgeError as error:
        problem = f"{error} Reload this page to try again, or run `launchrail doctor`."
        return render(request, "error.html", status=503, heading="Set-up", problem=problem)
    github = bot.settings.github
    return render(
        request,
        "setup/progress.html",
        progress=reached,
        agent_trouble=await bot.db.read(agent_trouble, bot.settings.limits.lease),
        install_url=install_url,
        poll_seconds=round(github.poll_interval) or 1 if github.intake == "poll" else None,
        replicas=bot.db.shared,
        key_file=github.private_key_file or "app.pem",
        home=str(bot.home),
    )
