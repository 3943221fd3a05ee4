"""Accepts a job's connections, and copies bytes between two of them."""

import asyncio
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, closing, suppress

CONNECT_SECONDS = 30
RETRY_SECONDS = 0.1
MAX_CONNECTIONS = 256  # per port; more wait their turn
CHUNK_BYTES = 256 * 1024

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]
Handler = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]


async def forward(host: str, port: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    async with asyncio.timeout(CONNECT_SECONDS):
        far_reader, far_writer = await asyncio.open_connection(host, port)
    with closing(far_writer):
        await splice((reader, writer), (far_reader, far_writer))


@asynccontextmanager
async def serving(handler: Handler, listener: socket.socket | None = None) -> AsyncIterator[int]:
    """Gives the port, by default a free one on loopback. The listener and every connection end with the block."""
    with listener or socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        conversations: set[asyncio.Task[None]] = set()
        accepting = asyncio.create_task(_accept(listener, handler, conversations))
        try:
            yield listener.getsockname()[1]
        finally:
            for task in (accepting, *conversations):
                task.cancel()
            await asyncio.wait([accepting, *conversations])


async def _accept(listener: socket.socket, handler: Handler, conversations: set[asyncio.Task[None]]) -> None:
    while True:
        while len(conversations) >= MAX_CONNECTIONS:
            await asyncio.wait(conversations, return_when=asyncio.FIRST_COMPLETED)
        try:
            connection, _ = await asyncio.get_running_loop().sock_accept(listener)
        except OSError:  # such as too many open files
            await asyncio.sleep(RETRY_SECONDS)
        else:
            conversations.add(task := asyncio.create_task(_converse(connection, handler)))
            task.add_done_callback(conversations.discard)


async def _converse(connection: socket.socket, handler: Handler) -> None:
    with suppress(OSError, EOFError):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # Made as a server makes them, so that `start_tls` takes the server's side.
        made: list[Streams] = []
        protocol = asyncio.StreamReaderProtocol(asyncio.StreamReader(), lambda *both: made.append(both))
        await asyncio.get_running_loop().connect_accepted_socket(lambda: protocol, connection)
        reader, writer = made.pop()
        with closing(writer):
            await handler(reader, writer)


async def splice(near: Streams, far: Streams) -> None:
    await asyncio.gather(pump(near[0], far[1]), pump(far[0], near[1]))


async def pump(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while chunk := await reader.read(CHUNK_BYTES):
            writer.write(chunk)
            await writer.drain()
        if writer.can_write_eof():
            writer.write_eof()
            return
    writer.close()
