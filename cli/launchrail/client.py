"""The bot's API as typed calls. It reaches this machine's bot, or the one at LAUNCHRAIL_URL."""

import ipaddress
import os
import re
import time
from collections.abc import Iterator
from contextlib import closing
from typing import Any, TypeVar

import httpx
from pydantic import BaseModel, TypeAdapter, ValidationError

from launchrail import background
from launchrail.errors import Failure, Misuse, Unreachable, WrongBot
from launchrail_protocol import api, tls
from launchrail_protocol.config_file import load_settings
from launchrail_protocol.home import launchrail_home

T = TypeVar("T")

TIMEOUT = httpx.Timeout(api.MAX_WAIT_SECONDS + 60, connect=10)
RECONNECT_SECONDS = 60


class Client:
    def __init__(self, url: str, token: str, *, remote: bool = False) -> None:
        self.url, self.remote = url, remote
        if not token.isascii() or not token.isprintable():
            raise Misuse("The API token has characters that no token has. Copy it again.")
        self._http = httpx.Client(
            base_url=url + api.PREFIX,
            headers={"Authorization": f"Bearer {token}".strip()},
            timeout=TIMEOUT,
            trust_env=not is_loopback(url),
            verify=tls.verify_for(url),
        )

    def close(self) -> None:
        self._http.close()

    def call(self, kind: type[T], method: str, path: str, body: BaseModel | None = None, **query: Any) -> T:
        """Any route under /api/v1. Raises Failure with the bot's own sentence."""
        try:
            return TypeAdapter(kind).validate_json(self.fetch(method, path, body, **query) or b"null")
        except ValidationError:
            raise self._stranger() from None

    def fetch(self, method: str, path: str, body: BaseModel | None = None, **query: Any) -> bytes:
        try:
            response = self._http.request(
                method,
                path,
                params={name: value for name, value in query.items() if value is not None},
                json=body.model_dump(mode="json", exclude_unset=True) if body else None,
            )
        except httpx.TransportError as error:
            raise self._unreachable(error, wrote=method != "GET") from None
        self._check(response)
        return response.content

    def start(self, request: api.StartMission) -> api.MissionDetail:
        return self.call(api.MissionDetail, "POST", "/missions", request)

    def command(self, mission: int, request: api.CommandMission) -> api.MissionDetail:
        return self.call(api.MissionDetail, "POST", f"/missions/{mission}/commands", request)

    def mission(self, mission: int, since: str | None = None, wait: float = 0) -> api.MissionDetail:
        return self.call(api.MissionDetail, "GET", f"/missions/{mission}", since=since, wait=wait)

    def named(self, name: str) -> api.MissionDetail:
        return self.call(api.MissionDetail, "GET", "/missions/named", name=name)

    def missions(self, **query: Any) -> api.MissionPage:
        return self.call(api.MissionPage, "GET", "/missions", **query)

    def projects(self) -> list[api.ProjectView]:
        return self.call(list[api.ProjectView], "GET", "/projects")

    def runners(self) -> list[api.RunnerView]:
        return self.call(list[api.RunnerView], "GET", "/runners")

    def log(self, mission: int, position: int) -> api.LogPage:
        return self.call(api.LogPage, "GET", f"/missions/{mission}/log", position=position)

    def follow(self, mission: int, position: int = 0) -> Iterator[api.LogPage | api.MissionDetail]:
        """Goes on where it was after a lost connection or a restart of the bot."""
        heard_at = time.monotonic()
        while True:
            try:
                for item in self._events(mission, position):
                    position = item.position if isinstance(item, api.LogPage) else position
                    yield item
                    heard_at = time.monotonic()
            except (httpx.ConnectError, httpx.ConnectTimeout, Unreachable) as error:
                if time.monotonic() - heard_at > RECONNECT_SECONDS:
                    raise self._unreachable(error) from None
            except httpx.TransportError:
                heard_at = time.monotonic()
            else:
                heard_at = time.monotonic()
            time.sleep(0.5)

    def _events(self, mission: int, position: int) -> Iterator[api.LogPage | api.MissionDetail]:
        with self._http.stream(
            "GET", f"/missions/{mission}/events", params={"position": position}
        ) as response:
            self._check(response)
            pending = b""
            for chunk in response.iter_bytes():  # iter_lines would also break at U+2028 inside the JSON
                *events, pending = (pending + chunk).split(b"\n\n")
                for event in events:
                    data = event.partition(b"\ndata: ")[2]
                    if event.startswith(b"event: log\n"):
                        yield api.LogPage.model_validate_json(data)
                    elif event.startswith(b"event: mission\n"):
                        yield api.MissionDetail.model_validate_json(data)

    def _check(self, response: httpx.Response) -> None:
        status = response.status_code
        if response.is_success:
            return
        if status == 401:
            setting = "LAUNCHRAIL_TOKEN" if self.remote else "server.api_token in config.yml"
            raise WrongBot(f"The bot at {self.url} refused the token. Set {setting} to its own.")
        try:
            response.read()
            detail = str(response.json()["detail"])
        except (ValueError, KeyError, TypeError):
            if status >= 500:
                raise Unreachable(
                    f"The bot at {self.url} failed with status {status}. See its log."
                ) from None
            raise self._stranger() from None
        raise Unreachable(detail) if status >= 500 else Failure(detail)

    def _stranger(self) -> Failure:
        return WrongBot(f"What answers at {self.url} is not this release of Launchrail. Check the address.")

    def _unreachable(self, error: Exception, wrote: bool = False) -> Unreachable:
        if wrote and not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout):
            return Unreachable("The bot's answer was lost. Check `launchrail status` before you try again.")
        fix = "Check LAUNCHRAIL_URL." if self.remote else "Start it with `launchrail up`."
        return Unreachable(f"The bot at {self.url} does not answer. {fix}")


def configured() -> Client:
    """It may not be running."""
    from launchrail_bot.settings import BotSettings

    server = load_settings(BotSettings, launchrail_home()).server
    token = os.environ.get("LAUNCHRAIL_TOKEN", "").strip()
    if url := os.environ.get("LAUNCHRAIL_URL", "").strip().rstrip("/").removesuffix(api.PREFIX):
        if not url.startswith(("http://", "https://")) or not _host(url):
            raise Misuse("LAUNCHRAIL_URL is not an address. Write it like https://bot.example.com.")
        # This machine's own token goes to no other.
        return Client(url, token or (is_loopback(url) and server.api_token) or "", remote=True)
    return Client(background.address(launchrail_home(), server.local_url), server.api_token or "")


def connect() -> Client:
    """Starts this machine's service if none is running."""
    with closing(configured()) as client:
        if not client.remote and not background.is_listening(client.url):
            background.start(launchrail_home(), client.url)
    return configured()  # only now, because a start may write the token and choose the port


def project_reference(text: str) -> str:
    """A path becomes absolute, as the bot has another working directory. A name stays as it is."""
    text = text.strip()
    typed = text if os.path.exists(text) else text.strip("\"'")
    is_path = re.match(r"[~/]|\.\.?(/|$)|[A-Za-z]:/|.*\\", typed) or (
        "/" in typed and os.path.exists(os.path.join(typed, ".git"))
    )
    return full_path(typed) if is_path else text


def full_path(text: str) -> str:
    typed = text if os.path.exists(text) else text.strip().strip("\"'")
    # Either system's absolute paths stay as typed: the bot may run on the other.
    return typed if re.match(r"$|/|[A-Za-z]:[/\\]", typed) else os.path.abspath(os.path.expanduser(typed))


def _host(url: str) -> str:
    try:
        return httpx.URL(url).host
    except (ValueError, httpx.InvalidURL):
        return ""


def is_loopback(url: str) -> bool:
    try:
        return ipaddress.ip_address(_host(url)).is_loopback
    except ValueError:
        return _host(url) == "localhost"
