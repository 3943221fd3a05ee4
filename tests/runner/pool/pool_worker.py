"""A worker that does what the tests tell it."""

import asyncio
import json
import os
import subprocess
import sys

from launchrail_runner.pool import connect_to_supervisor


async def main():
    channel = await connect_to_supervisor()
    while True:
        match await channel.receive():
            case b"describe":
                await channel.send(json.dumps({"path": sys.path, "stdin": sys.stdin.read()}).encode())
            case b"spawn":
                child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(300)"])
                await channel.send(str(child.pid).encode())
            case b"finish":
                await channel.send(b"result")
                os._exit(7)
            case message:
                await channel.send(message)


if __name__ == "__main__":
    asyncio.run(main())
