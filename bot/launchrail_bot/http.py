"""Reading a request's body within a limit."""

from fastapi import HTTPException, Request


async def read_body(request: Request, limit: int) -> bytes:
    """Refuses by the declared length before reading anything, and a stream as soon as it passes the limit."""
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > limit:
        raise _too_large(limit)
    chunks, size = [], 0
    async for chunk in request.stream():
        size += len(chunk)
        if size > limit:
            raise _too_large(limit)
        chunks.append(chunk)
    return b"".join(chunks)


def _too_large(limit: int) -> HTTPException:
    return HTTPException(413, f"The body is over the limit of {limit:,} bytes.", {"Connection": "close"})
