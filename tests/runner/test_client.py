"""The runner's connections to the bot."""

import asyncio
import gc

import psutil

from launchrail_runner.client import BotClient


async def answer(reader, writer):
    try:
        while await reader.readuntil(b"\r\n\r\n"):
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}")
    except (asyncio.IncompleteReadError, ConnectionError):
        writer.close()


async def cancel_at_every_step():
    async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
        port = server.sockets[0].getsockname()[1]
        client = BotClient(f"http://127.0.0.1:{port}")
        for steps in [*range(40)] * 3:
            poll = asyncio.create_task(client.tell("/claim", None))
            for _ in range(steps):
                await asyncio.sleep(0)
            poll.cancel()
            await asyncio.wait([poll])
        assert await client.tell("/claim", None) == b"{}"
        gc.collect()
        still_open = [each for each in psutil.Process().net_connections() if each.raddr[1:] == (port,)]
        await client.aclose()
        return len(still_open)


def test_polls_that_are_cancelled_at_any_step_leave_no_socket_open():
    assert asyncio.run(cancel_at_every_step()) == 1
