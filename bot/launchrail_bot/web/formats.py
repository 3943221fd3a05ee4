"""How values read on a page."""

import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from markdown_it import MarkdownIt
from markupsafe import Markup

from launchrail_protocol.text import clean

MARKDOWN_RULES = ("backticks", "emphasis", "entity", "escape", "fence", "heading", "list", "newline", "table")
UNITS = (("d", 86_400), ("h", 3600), ("min", 60))


def printable(value: object) -> object:
    if isinstance(value, str) and not isinstance(value, Markup):
        return clean(value)
    return "" if value is None else value


def ago(at: float) -> Markup:
    """The page's script keeps it current, and adds the reader's local time."""
    age = time.time() - at
    words = next((f"{age // size:.0f} {unit} ago" for unit, size in UNITS if age >= size), "just now")
    return _time(at, words)


def moment(at: float) -> Markup:
    """Where the exact time matters."""
    return _time(at, f"{datetime.fromtimestamp(at, UTC):%Y-%m-%d %H:%M:%S} UTC")


def _time(at: float, words: str) -> Markup:
    exact = datetime.fromtimestamp(at, UTC).isoformat(timespec="seconds")
    return Markup('<time datetime="{}">{}</time>').format(exact, words)


def dollars(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    return "under $0.01" if 0 < amount < 0.005 else f"${amount:,.2f}"


def link(address: str | None) -> str:
    """Only a web address may become a link."""
    return address if address and address.startswith(("https://", "http://")) else ""


def with_code(text: str) -> Markup:
    """Launchrail's own sentences mark commands with backticks."""
    parts = clean(text).split("`")
    if len(parts) % 2 == 0:
        return Markup("{}").format("`".join(parts))
    return Markup().join(
        Markup("<code>{}</code>").format(part) if n % 2 else part for n, part in enumerate(parts)
    )


def markdown(text: str) -> Markup:
    """A check's summary. Links, images and HTML are not among the rules, so they stay text."""
    reader = MarkdownIt("zero").enable(MARKDOWN_RULES)
    tokens = reader.parse(text)
    for token in tokens:
        token.attrs.pop("style", None)  # a column's alignment, which the CSP would refuse
    return Markup(clean(reader.renderer.render(tokens, reader.options, {})))


def sentence(text: str) -> str:
    """A check's name is never capitalised."""
    return text if text.startswith("agent/") else text[:1].upper() + text[1:]


FILTERS: dict[str, Callable[..., Any]] = {
    "ago": ago,
    "dollars": dollars,
    "link": link,
    "markdown": markdown,
    "moment": moment,
    "sentence": sentence,
    "with_code": with_code,
}
