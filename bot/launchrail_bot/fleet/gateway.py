"""Git goes through the bot, which holds the token and admits only the pushes that a lease announced.

GitHub's tokens cannot be narrowed to a branch. This can.
"""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack

from fastapi import HTTPException, Request, Response
from fastapi.responses import PlainTextResponse, StreamingResponse
from starlette.types import Receive, Scope, Send

from launchrail_bot.bot import Bot
from launchrail_bot.fleet import leases, packets
from launchrail_bot.forge import ForgeRefused, GitReply, GitService, joined
from launchrail_bot.http import stream_body
from launchrail_bot.missions import events
from launchrail_bot.store import projects
from launchrail_bot.store.jobs import Attempt
from launchrail_protocol.jobs import CodeJob

MAX_PUSH_BYTES = 2 * 1024**3  # GitHub's own limit
MAX_FETCH_REQUEST_BYTES = 16 * 1024**2
PUSH_RESULT = "application/x-git-receive-pack-result"


class Relayed(StreamingResponse):
    """Closes the exchange with the forge however the one with the runner ends."""

    def __init__(self, reply: GitReply, exchange: AsyncExitStack) -> None:
        super().__init__(reply.body, reply.status, dict(reply.headers))
        self._exchange = exchange

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with self._exchange:
            await self.stream_response(send)


async def relay(bot: Bot, attempt: Attempt, service: GitService, request: Request) -> Response:
    pushing = service == "git-receive-pack"
    if attempt.reported or (pushing and not isinstance(attempt.job, CodeJob)):
        raise HTTPException(403, "This job has no access to the repository.")
    body = None
    if request.method == "POST":
        body = stream_body(request, MAX_PUSH_BYTES if pushing else MAX_FETCH_REQUEST_BYTES)
    if pushing and body:
        push, body = await _peek(request, body)
        if not push.updates:
            return Response(b"", media_type=PUSH_RESULT)
        if len(push.updates) > 1 or not all(
            leases.admits(attempt, each.ref, each.old, each.new) for each in push.updates
        ):
            async for _ in body:
                pass  # git reads the answer only once it has sent everything
            return Response(
                packets.refusal(push, "this job did not announce that update"), media_type=PUSH_RESULT
            )
    source = bot.source(await bot.db.read(projects.get, attempt.job.project.id))
    exchange = AsyncExitStack()
    try:
        reply = await exchange.enter_async_context(source.git(service, request.headers, body))
    except ForgeRefused as refusal:
        await bot.db.write(bot.engine.apply, attempt.job.mission, events.Refused("git", str(refusal)))
        return PlainTextResponse(f"{refusal}\n", 403)  # the only kind of body that git shows
    return Relayed(reply, exchange)


async def _peek(
    request: Request, body: AsyncIterator[bytes]
) -> tuple[packets.PushRequest, AsyncIterator[bytes]]:
    """The push's commands, and the body again from its start."""
    if request.headers.get("content-encoding", "identity") != "identity":
        raise HTTPException(415, "A push must not be compressed: the gateway has to read it.")
    start = b""

    async for chunk in body:
        start += chunk
        try:
            if push := packets.read_push(start):
                return push, joined(start, body)
        except packets.BadPush as error:
            raise HTTPException(400, str(error)) from None
    raise HTTPException(400, "The push ends before its commands do.")
