"""Reads a contained process's pipe, which something that it left behind may hold open."""

import asyncio
import time
from collections.abc import AsyncIterator
from typing import Any

from launchrail_runner.containment.base import LINE_LIMIT

# What the process itself wrote is buffered by the time it ends. So from then on, reading stops after
# this much waiting in all, or after more than the buffers can hold.
LINGER_SECONDS = 2.0
LINGER_BYTES = 3 * LINE_LIMIT


async def read_chunks(
    stream: asyncio.StreamReader, exited: asyncio.Future[int], size: int
) -> AsyncIterator[bytes]:
    seconds_left, bytes_left = LINGER_SECONDS, LINGER_BYTES
    while bytes_left > 0:
        reading = asyncio.ensure_future(stream.read(size))
        try:
            either: list[asyncio.Future[Any]] = [reading, exited]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if not reading.done():
                await asyncio.sleep(0)  # lets a read of buffered output finish
            if not reading.done():
                since = time.monotonic()
                await asyncio.wait([reading], timeout=max(seconds_left, 0))
                seconds_left -= time.monotonic() - since
            if not reading.done() or not (chunk := reading.result()):
                return
        finally:
            reading.cancel()
        bytes_left -= len(chunk) if exited.done() else 0
        yield chunk
