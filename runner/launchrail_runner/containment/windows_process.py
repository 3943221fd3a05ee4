"""One process of a Windows sandbox, in a Job Object of its own inside the sandbox's."""

import asyncio
import subprocess
import sys
import threading
from asyncio import windows_utils
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

# ruff: noqa: E402  (the imports below exist only on Windows)
assert sys.platform == "win32"

from launchrail_runner.containment.base import BUFFER_BYTES
from launchrail_runner.containment.windows_command import CommandLine
from launchrail_runner.containment.windows_job import CREATE_SUSPENDED, JobObject

LAST_OUTPUT_SECONDS = 2


class _Output(asyncio.StreamReaderProtocol):
    def eof_received(self) -> bool:
        super().eof_received()
        return False  # close the pipe; a socket would stay open for writing


class WindowsProcess:
    """asyncio's own subprocesses take no ready-made command line, and wait for their pipes to close."""

    stdin: asyncio.StreamWriter

    def __init__(
        self, line: CommandLine, workdir: Path, env: Mapping[str, str], sandbox: JobObject, merge_stderr: bool
    ) -> None:
        self._loop = asyncio.get_running_loop()
        self._exited = asyncio.Event()
        self._input: asyncio.WriteTransport | None = None
        self._outputs: list[asyncio.ReadTransport] = []
        self.stdout = asyncio.StreamReader(BUFFER_BYTES)
        self.stderr = asyncio.StreamReader(BUFFER_BYTES)
        self._popen: subprocess.Popen[bytes] = windows_utils.Popen(
            line.text,
            executable=line.program,
            cwd=workdir,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT if merge_stderr else subprocess.PIPE,
            # A console of its own keeps the terminal's Ctrl-C away.
            creationflags=CREATE_SUSPENDED | subprocess.CREATE_NO_WINDOW,
        )
        try:
            sandbox.add(self._popen.pid)
            self._job = JobObject()
            self._job.add(self._popen.pid, resume=True)
        except OSError:
            self._popen.kill()
            raise
        threading.Thread(target=self._await_exit, daemon=True).start()

    async def connect_pipes(self) -> None:
        self._input, protocol = await self._loop.connect_write_pipe(
            lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader()), self._popen.stdin
        )
        self.stdin = asyncio.StreamWriter(self._input, protocol, None, self._loop)
        await self._connect_output(self._popen.stdout, self.stdout)
        if self._popen.stderr is None:
            self.stderr.feed_eof()
        else:
            await self._connect_output(self._popen.stderr, self.stderr)

    async def wait(self) -> int:
        await self._exited.wait()
        return self._popen.wait()

    async def kill(self) -> None:
        self._job.terminate()
        await self.wait()

    async def close(self) -> None:
        """Called once the sandbox's processes are dead. Output that they left stays readable."""
        self._job.close()
        if self._input and not self._input.is_closing():
            self._input.abort()
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(LAST_OUTPUT_SECONDS):
                    while any(output.is_reading() for output in self._outputs):
                        await asyncio.sleep(0.005)
        finally:
            for output in self._outputs:
                output.close()

    async def _connect_output(self, pipe: object, reader: asyncio.StreamReader) -> None:
        transport, _ = await self._loop.connect_read_pipe(lambda: _Output(reader), pipe)
        self._outputs.append(transport)

    def _await_exit(self) -> None:
        self._popen.wait()
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._exited.set)
