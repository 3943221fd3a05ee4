"""Reading a request's body within a limit."""

from collections.abc import AsyncIterator

from fastapi import HTTPException, Request


async def stream_body(request: Request, limit: int) -> AsyncIterator[bytes]:
    """Refuses by the declared length before reading anything, and a stream as soon as it passes the limit."""
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > limit:
        raise _too_large(limit)
    size = 0
    async for chunk in request.stream():
        size += len(chunk)
        if size > limit:
            raise _too_large(limit)
        yield chunk


async def read_body(request: Request, limit: int) -> bytes:
    return b"".join([chunk async for chunk in stream_body(request, limit)])


def _too_large(limit: int) -> HTTPException:
    return HTTPException(413, f"The body is over the limit of {limit:,} bytes.", {"Connection": "close"})
