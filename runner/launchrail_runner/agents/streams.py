"""Reads a process's output without trusting its size, its encoding, or that its pipes ever close."""

import asyncio
import codecs
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

from launchrail_protocol.text import parse_json
from launchrail_runner.containment.base import LINE_LIMIT
from launchrail_runner.containment.output import read_chunks

Message = dict[str, Any]

_CHUNK_BYTES = 64 * 1024


async def read_text(stream: asyncio.StreamReader, exited: asyncio.Future[int]) -> AsyncIterator[str]:
    decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
    async for chunk in read_chunks(stream, exited, _CHUNK_BYTES):
        if text := decoder.decode(chunk):
            yield text
    if text := decoder.decode(b"", final=True):
        yield text


async def read_messages(stream: asyncio.StreamReader, exited: asyncio.Future[int]) -> AsyncIterator[Message]:
    """One JSON object a line. Anything else is skipped, as is a line over the limit."""
    pieces: list[str] = []
    size = 0
    async for text in read_text(stream, exited):
        for position, piece in enumerate(text.split("\n")):
            if position:
                message = None
                with suppress(ValueError, RecursionError):
                    message = parse_json("".join(pieces))
                pieces, size = [], 0
                if isinstance(message, dict):
                    yield message
            size += len(piece)
            if size <= LINE_LIMIT:
                pieces.append(piece)
