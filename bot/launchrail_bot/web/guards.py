"""What every request from a browser passes: a check of its Host, and the headers that confine a page."""

from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from launchrail_bot.bot import Bot
from launchrail_bot.settings import ServerSettings
from launchrail_protocol import fleet

# Programs call these, by whatever name they know the bot. None of them reads a cookie or serves a page.
FOR_PROGRAMS = (f"{fleet.PREFIX}/", "/healthz", "/readyz", "/metrics")
FOREIGN_HOST = (
    "Launchrail does not answer to this host name. If it should, set server.public_url to this address."
)


def content_policy(form_action: str = "") -> str:
    """`form_action` is an address elsewhere that this page's forms may post or redirect to."""
    elsewhere = f" {origin_of(form_action)}" if form_action else ""
    return (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        f"base-uri 'none'; frame-ancestors 'none'; form-action 'self'{elsewhere}"
    )


def origin_of(address: str) -> str:
    parts = urlsplit(address)
    return f"{parts.scheme}://{parts.netloc}"


HEADERS = {
    "Content-Security-Policy": content_policy(),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


def is_own_host(server: ServerSettings, host: str) -> bool:
    """DNS rebinding needs a name, so a bare address is always accepted."""
    try:
        name = (urlsplit(f"//{host}").hostname or "").removesuffix(".")
        if name not in ("localhost", server.host.lower(), urlsplit(server.public_url or "").hostname):
            ip_address(name)
    except ValueError:
        return False
    return True


class Guards:
    def __init__(self, app: ASGIApp, bot: Bot) -> None:
        self._app = app
        self._bot = bot

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"].startswith(FOR_PROGRAMS):
            return await self._app(scope, receive, send)

        async def send_confined(message: Message) -> None:
            if message["type"] == "http.response.start":
                sent = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    sent.setdefault(name, value)
            await send(message)

        headers = Headers(scope=scope)
        by_token = scope["path"].startswith("/api/") and "cookie" not in headers
        welcome = by_token or is_own_host(self._bot.settings.server, headers.get("host", ""))
        app = self._app if welcome else PlainTextResponse(FOREIGN_HOST, 421)
        return await app(scope, receive, send_confined)
