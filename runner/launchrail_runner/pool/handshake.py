"""Each end of a pipe proves that it holds the worker's key, without sending it."""

import asyncio
import hmac
import secrets

from launchrail_runner.pool.pipe import Listener, Pipe

KEY_BYTES = 32
SUPERVISOR, WORKER = b"supervisor", b"worker"


async def authenticate(pipe: Pipe, key: bytes, *, me: bytes, peer: bytes) -> None:
    """A proof names its maker's role, so it cannot be reflected back."""
    mine = secrets.token_bytes(KEY_BYTES)
    await pipe.write(mine)
    theirs = await pipe.read_exactly(KEY_BYTES)
    await pipe.write(hmac.digest(key, me + mine + theirs, "sha256"))
    expected = hmac.digest(key, peer + theirs + mine, "sha256")
    if not hmac.compare_digest(await pipe.read_exactly(len(expected)), expected):
        raise PermissionError(f"The other end of the pipe is not the {peer.decode()}: its key is wrong.")


async def accept_worker(listener: Listener, key: bytes) -> Pipe:
    """The first caller that holds the key. Others, even silent ones, do not delay it."""
    admitted: asyncio.Future[Pipe] = asyncio.get_running_loop().create_future()

    async def examine(pipe: Pipe) -> None:
        try:
            await authenticate(pipe, key, me=SUPERVISOR, peer=WORKER)
        except OSError:
            pipe.close()
            return
        if not admitted.done():
            admitted.set_result(pipe)

    async def accept_all() -> None:
        while True:
            tasks.append(asyncio.create_task(examine(await listener.accept())))

    tasks = [asyncio.create_task(accept_all())]
    try:
        return await admitted
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
