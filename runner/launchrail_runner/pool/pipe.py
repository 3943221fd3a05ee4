"""A two-way byte pipe between local processes: a named pipe on Windows, a Unix socket on Linux.

asyncio's streams are avoided on purpose: one failed write makes them drop what is still unread, such as
the result of a worker that has just exited. Here the only buffer is the operating system's.
"""

import asyncio
import secrets
import sys
import weakref
from typing import Any

_CHUNK_BYTES = 64 * 1024


class Pipe:
    def __init__(self, endpoint: Any) -> None:
        self._endpoint = endpoint  # the loop's sock_ methods also take a Windows pipe handle
        self.close = weakref.finalize(self, endpoint.close)

    async def read_exactly(self, size: int) -> bytes:
        loop = asyncio.get_running_loop()
        received = bytearray()
        while len(received) < size:
            chunk = await loop.sock_recv(self._endpoint, min(size - len(received), _CHUNK_BYTES))
            if not chunk:
                raise BrokenPipeError("the other side closed the pipe")
            received += chunk
        return bytes(received)

    async def write(self, data: bytes) -> None:
        loop = asyncio.get_running_loop()
        for start in range(0, len(data), _CHUNK_BYTES):
            await loop.sock_sendall(self._endpoint, data[start : start + _CHUNK_BYTES])


if sys.platform == "win32":
    import _winapi
    import contextlib
    from asyncio.windows_utils import PipeHandle

    _REJECT_REMOTE_CLIENTS = 0x8

    class Listener:
        def __init__(self) -> None:
            self.address = rf"\\.\pipe\launchrail-{secrets.token_hex(16)}"
            self._waiting = self._instance(_winapi.FILE_FLAG_FIRST_PIPE_INSTANCE)

        def _instance(self, flags: int = 0) -> PipeHandle:
            mode = _winapi.PIPE_ACCESS_DUPLEX | _winapi.FILE_FLAG_OVERLAPPED | flags
            instances, size = _winapi.PIPE_UNLIMITED_INSTANCES, _CHUNK_BYTES
            return PipeHandle(
                _winapi.CreateNamedPipe(
                    self.address, mode, _REJECT_REMOTE_CLIENTS, instances, size, size, 0, _winapi.NULL
                )
            )

        async def accept(self) -> Pipe:
            loop: Any = asyncio.get_running_loop()
            # Where the client has already left, the first read will show it.
            with contextlib.suppress(BrokenPipeError, ConnectionResetError):
                await loop._proactor.accept_pipe(self._waiting)
            connected, self._waiting = self._waiting, self._instance()
            return Pipe(connected)

        def close(self) -> None:
            self._waiting.close()

    async def connect(address: str) -> Pipe:
        loop: Any = asyncio.get_running_loop()
        return Pipe(await loop._proactor.connect_pipe(address))

else:
    import socket

    def _socket() -> socket.socket:
        return socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK)

    class Listener:
        """Its address is abstract, so a killed supervisor leaves no file behind."""

        def __init__(self) -> None:
            self.address = f"launchrail-{secrets.token_hex(16)}"
            self._socket = _socket()
            self._socket.bind("\0" + self.address)
            self._socket.listen()

        async def accept(self) -> Pipe:
            connected, _ = await asyncio.get_running_loop().sock_accept(self._socket)
            return Pipe(connected)

        def close(self) -> None:
            self._socket.close()

    async def connect(address: str) -> Pipe:
        endpoint = _socket()
        pipe = Pipe(endpoint)
        await asyncio.get_running_loop().sock_connect(endpoint, "\0" + address)
        return pipe
