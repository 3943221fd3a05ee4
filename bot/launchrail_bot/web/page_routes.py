"""What all pages share: sign-in comes first, and a failure becomes a page."""

from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse
from fastapi.routing import APIRoute
from pydantic import ValidationError
from sqlalchemy.exc import OperationalError
from starlette.exceptions import HTTPException

from launchrail_bot.bot import Bot
from launchrail_bot.forge import ForgeRefused, ForgeUnavailable
from launchrail_bot.web.refusals import note_refusal
from launchrail_bot.web.rendering import render
from launchrail_bot.web.sessions import viewer_from_cookie
from launchrail_bot.web.sign_in import sign_in_page
from launchrail_bot.web.views.first_run import reminder
from launchrail_protocol.validation import InputError

NO_PAGE = "There is no page at this address."
SIGNED_OUT = "You are signed out. Sign in again in another tab, then reload this page."
HEADINGS = {403: "Not allowed", 404: "Not found", 503: "Not available right now"}
FAILURES = (
    HTTPException,
    RequestValidationError,
    ValidationError,
    InputError,
    ForgeRefused,
    ForgeUnavailable,
    OperationalError,
)


def page_router(bot: Bot) -> APIRouter:
    """None of its routes runs, or even has its parameters read, without a session."""

    class PageRoute(APIRoute):
        def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
            handle = super().get_route_handler()

            async def guarded(request: Request) -> Response:
                try:
                    if viewer := await viewer_from_cookie(bot, request):
                        if viewer.operator and request.method == "GET":
                            request.state.reminder = await bot.db.read(reminder, bot)
                        return await handle(request)
                except FAILURES as error:
                    await note_refusal(request, *_explain(error))
                    return problem(request, *_explain(error))
                return (
                    problem(request, 401, SIGNED_OUT) if _from_script(request) else sign_in_page(bot, request)
                )

            return guarded

    return APIRouter(route_class=PageRoute, include_in_schema=False)


def _explain(error: Exception) -> tuple[int, str]:
    match error:
        case HTTPException():
            return error.status_code, error.detail
        case RequestValidationError():
            return 404, NO_PAGE
        case ValidationError():
            first = error.errors()[0]
            return 422, f"The field `{first['loc'][-1]}` is not valid: {first['msg']}."
        case OperationalError():
            return 503, "The database is not available. Try again in a moment."
        case ForgeUnavailable():
            return 503, str(error)
    return (403 if isinstance(error, ForgeRefused) else 422), str(error)


def _from_script(request: Request) -> bool:
    return request.headers.get("accept") == "application/json"


def problem(request: Request, status: int, text: str) -> Response:
    if _from_script(request):
        return JSONResponse({"detail": text}, status)
    return render(
        request, "error.html", status=status, heading=HEADINGS.get(status, "That did not work"), problem=text
    )


def filled(form: dict[str, str], *names: str) -> dict[str, str]:
    return {name: form[name] for name in names if form.get(name, "").strip()}


def done(request: Request, location: str, message: str = "") -> Response:
    """The answer to a form, whether `page.js` or the browser itself sent it."""
    if _from_script(request):
        return JSONResponse({"location": location, "message": message})
    return RedirectResponse(location, 303)
