"""The worker's side of start-up."""

import os
import sys

from launchrail_runner.pool import handshake, pipe
from launchrail_runner.pool.channel import Channel


async def connect_to_supervisor() -> Channel:
    """Tells the supervisor that this worker is ready, so call it after the imports that a job needs."""
    try:
        address, key_text = sys.stdin.buffer.readline().decode().split()
        key = bytes.fromhex(key_text)
    except ValueError:
        raise SystemExit("A worker cannot run by itself. Start it with `launchrail runner`.") from None
    _die_with_supervisor()
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    connection = await pipe.connect(address)
    await handshake.authenticate(connection, key, me=handshake.WORKER, peer=handshake.SUPERVISOR)
    return Channel(connection)


def _die_with_supervisor() -> None:
    """Standard input ends when the supervisor does. On Windows its Job Object does this work.

    The watcher is a process, not a thread, so it also acts when the worker hangs or was killed too.
    """
    if sys.platform != "win32" and os.getsid(0) == os.getpid():
        os.posix_spawn("/bin/sh", ["sh", "-c", "trap '' HUP INT TERM; read _; kill -KILL 0"], {})
