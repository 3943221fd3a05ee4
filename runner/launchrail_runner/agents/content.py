"""Prepares what is sent to a CLI, and shortens what comes back for the log."""

import base64
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from launchrail_protocol.results import image_type

MAX_IMAGE_BYTES = 10 * 1024 * 1024  # GitHub's own limit
MAX_TOOL_DETAIL = 2000
MAX_TOOL_OUTPUT = 16_000


@dataclass(frozen=True)
class Image:
    media_type: str
    base64: str


def load_image(path: Path) -> Image | None:
    """None for a file that models do not take, which would otherwise fail the whole turn."""
    with path.open("rb") as file:
        data = file.read(MAX_IMAGE_BYTES + 1)
    media_type = image_type(data)
    if media_type is None or len(data) > MAX_IMAGE_BYTES:
        return None
    return Image(media_type, base64.b64encode(data).decode())


def as_message(text: str) -> str:
    """Keeps a person's text from being run as one of the CLI's own commands."""
    return f"Message:\n{text}" if text.lstrip().startswith(("/", "$", "!")) else text


def tool_detail(arguments: Any) -> str:
    if isinstance(arguments, dict):
        main = (arguments[key] for key in ("command", "file_path", "pattern", "path") if arguments.get(key))
        arguments = next(main, arguments)
    text = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
    return shorten(text, MAX_TOOL_DETAIL)


def shorten(text: str, limit: int = MAX_TOOL_OUTPUT) -> str:
    """Cuts between words, so that no secret is left as a half that masking would miss."""
    if len(text) <= limit:
        return text
    words = text[: limit + 1].rsplit(None, 1)
    kept = words[0] if len(words) == 2 else ""
    return f"{kept}\n[{len(text) - len(kept)} more characters]"


def text_of(content: Any) -> str:
    """The text in a string, a content block, or a list of blocks."""
    if isinstance(content, list):
        return "\n".join(filter(None, map(text_of, content)))
    if isinstance(content, dict):
        return text_of(content.get("text") or content.get("content"))
    return content if isinstance(content, str) else ""
