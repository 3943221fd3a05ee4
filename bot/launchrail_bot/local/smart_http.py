"""Git's smart HTTP, answered by the repository itself."""

import re
import tempfile
import zlib
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import IO

from launchrail_bot.forge import ForgeRefused, GitReply, GitService, joined
from launchrail_bot.local.git import CHUNK_BYTES, Git

MAX_REQUEST_BYTES = 2 * 2**30
GZIP = 16 + zlib.MAX_WBITS
PROTOCOL = re.compile(r"[\w=:.-]{1,200}", re.ASCII)


async def _unzipped(body: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    stream = zlib.decompressobj(GZIP)
    try:
        async for chunk in body:
            while chunk and not stream.eof:
                yield stream.decompress(chunk, CHUNK_BYTES)
                chunk = stream.unconsumed_tail
        yield stream.flush()
    except zlib.error as error:
        raise ForgeRefused("The git request says that it is compressed with gzip, but is not.") from error


async def _spool(body: AsyncIterator[bytes], file: IO[bytes]) -> None:
    """The whole request first: git then never sees half a push, and no pipe can fill."""
    async for chunk in body:
        file.write(chunk)
        if file.tell() > MAX_REQUEST_BYTES:
            raise ForgeRefused(
                f"The push is larger than {MAX_REQUEST_BYTES // 2**30} GB. Leave large files out."
            )
    file.flush()
    file.seek(0)


@asynccontextmanager
async def exchange(
    git: Git, service: GitService, headers: Mapping[str, str], body: AsyncIterator[bytes] | None
) -> AsyncIterator[GitReply]:
    given = {name.lower(): value for name, value in headers.items()}
    if PROTOCOL.fullmatch(protocol := given.get("git-protocol", "")):
        git = replace(git, variables={"GIT_PROTOCOL": protocol})
    command = [service.removeprefix("git-"), "--stateless-rpc"]
    greeting, kind = b"", "result"
    with tempfile.TemporaryFile() as request:
        if body is None:
            line = f"# service={service}\n"
            greeting, kind = f"{len(line) + 4:04x}{line}0000".encode(), "advertisement"
            command.append("--advertise-refs")
        else:
            await _spool(_unzipped(body) if "gzip" in given.get("content-encoding", "") else body, request)
        async with git.start(*command, ".", stdin=request) as running:
            output = running.output()
            first = await anext(output, b"")
            if not first and running.process.returncode != 0:
                raise git.refusal(running.complaint())
            reply_headers = {"content-type": f"application/x-{service}-{kind}", "cache-control": "no-cache"}
            yield GitReply(200, reply_headers, joined(greeting + first, output))
