"""A thread's screenshots, fetched through the signed links in GitHub's rendering of it."""

import html
import re

import httpx

from launchrail_bot.forge import ForgeUnavailable
from launchrail_bot.github.client import read_at_most, same_origin
from launchrail_bot.github.session import Session
from launchrail_protocol.results import image_type

MAX_IMAGES = 10
MAX_IMAGE_BYTES = 5 * 2**20
MIN_ID_CHARS = 8
IMAGE_HOSTS = tuple(
    f"{name}.githubusercontent.com" for name in ("private-user-images", "user-images", "camo")
)
SHOWN = re.compile(r'!\[\]\((https?://[^\s)]+)\)|<img src="(https?://[^\s"]+)">')
RENDERED = re.compile(r"<img\b[^<>]*>")
SOURCE = re.compile(r'\s(src|data-canonical-src)="([^"]*)"')


def addresses(visible_text: str) -> list[str]:
    return list(dict.fromkeys(markdown or tag for markdown, tag in SHOWN.findall(visible_text)))


def _signed_link(address: str, rendered: str) -> str | None:
    """An upload's signed link holds the id that ends its address; a proxied image names its original."""
    upload = address.partition("?")[0].rpartition("/")[2]
    for tag in RENDERED.findall(rendered):
        sources = {name: html.unescape(value) for name, value in SOURCE.findall(tag)}
        link = sources.get("src", "")
        if address in sources.values() or (len(upload) >= MIN_ID_CHARS and upload in link.partition("?")[0]):
            return link
    return None


def _is_githubs(url: httpx.URL, web_url: str) -> bool:
    web = httpx.URL(web_url)
    secure = url.scheme == "https" and url.port is None
    return same_origin(url, web) or (secure and url.host in (*IMAGE_HOSTS, f"media.{web.host}"))


async def fetch(session: Session, address: str, rendered: str) -> tuple[str, bytes] | None:
    """The image's file extension and content. None where it cannot be had, or is no image."""
    link = _signed_link(address, rendered)
    try:
        if link is None or not _is_githubs(httpx.URL(link), session.settings.web_url):
            return None
        response = await session.client.open(httpx.URL(link))
        content = await read_at_most(response, MAX_IMAGE_BYTES)
    except (ForgeUnavailable, httpx.InvalidURL):
        return None
    kind = image_type(content) if content and response.is_success else None
    return (kind.removeprefix("image/"), content) if kind and content else None
