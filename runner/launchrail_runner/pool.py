"""Worker processes, one for each job. A worker and all that it starts end with the supervisor."""

import asyncio
import os
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from multiprocessing import Pipe
from typing import Any, NoReturn, Self

import psutil

from launchrail_runner.channel import Channel, ChannelClosed, Connection
from launchrail_runner.containment.watchdog import descendants
from launchrail_runner.load.clock import sleep_awake

if sys.platform == "win32":
    from launchrail_runner.containment.windows_job import CREATE_SUSPENDED, JobObject

WORKER_MODULE = "launchrail_runner.worker"
START_SECONDS = 120
TAIL_BYTES = 2000
LAST_OUTPUT_SECONDS = 2


class WorkerStartError(Exception):
    pass


class Worker:
    """Starts `python -m MODULE` at once. The block begins when it is ready, and ends it."""

    def __init__(self, module: str = WORKER_MODULE) -> None:
        try:
            ours, theirs = Pipe()
            with theirs:
                self.process = self._start(module, theirs.fileno())
        except OSError as error:
            raise WorkerStartError(f"The worker could not be started: {error}") from error
        self.channel = Channel(ours)
        self._tail = b""
        self._relay = threading.Thread(target=self._relay_output, daemon=True)
        self._reaper = threading.Thread(target=self._end_its_children_after_it, daemon=True)
        self._relay.start()
        self._reaper.start()

    async def __aenter__(self) -> Self:
        waiting = asyncio.create_task(sleep_awake(START_SECONDS))
        waiting.add_done_callback(lambda _: waiting.cancelled() or self.kill())
        try:
            await self.channel.receive()
        except BaseException as error:
            await self.close()
            if not isinstance(error, ChannelClosed):
                raise
            exited = f"exited with code {self.process.returncode} before it was ready"
            cause = f"was not ready after {START_SECONDS} seconds" if waiting.done() else exited
            await asyncio.to_thread(self._relay.join, LAST_OUTPUT_SECONDS)
            output = self._tail.decode(errors="replace").strip() or "(none)"
            raise WorkerStartError(f"The worker {cause}. Its last output:\n{output}") from None
        finally:
            waiting.cancel()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def processes(self) -> list[psutil.Process]:
        """What the job runs. On Linux that leaves out each sandbox's init, which ends it if the runner dies."""
        if sys.platform == "win32":
            return self._job.processes()
        found = []
        for process in descendants(self.process.pid):
            with suppress(psutil.Error):
                # On macOS the worker starts a job's commands itself, and marks them.
                if process.ppid() != self.process.pid or (
                    sys.platform == "darwin" and "LAUNCHRAIL_JOB" in process.environ()
                ):
                    found.append(process)
        return found

    def kill(self) -> None:
        """Ends the worker and what it started. Safe to call at any time."""
        if sys.platform == "win32":
            self._job.terminate()
        elif self.process.returncode is None:  # after that, the id may be someone else's
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)

    async def close(self) -> None:
        self.kill()
        await asyncio.to_thread(self._reaper.join)
        if sys.platform == "win32":
            self._job.close()
        await asyncio.to_thread(self.channel.close)

    def _start(self, module: str, handle: int) -> subprocess.Popen[bytes]:
        # Nothing is looked up in the working directory, which may be someone's repository.
        search_path = filter(os.path.isabs, os.environ.get("PYTHONPATH", "").split(os.pathsep))
        env = {"PYTHONPATH": os.pathsep.join(search_path), "NODEFAULTCURRENTDIRECTORYINEXEPATH": "1"}
        env["PYDANTIC_DISABLE_PLUGINS"] = "1"  # searching every package for them is slow
        # A console or session of its own keeps the terminal's Ctrl-C from the worker.
        options: dict[str, Any] = {"pass_fds": [handle], "start_new_session": True}
        if sys.platform == "win32":
            os.set_handle_inheritable(handle, True)
            options = {
                "startupinfo": subprocess.STARTUPINFO(lpAttributeList={"handle_list": [handle]}),
                "creationflags": CREATE_SUSPENDED | subprocess.CREATE_NO_WINDOW,
            }
        process = subprocess.Popen(
            [sys.executable, "-P", "-u", "-m", module, str(handle)],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=os.environ | env,
            **options,
        )
        if sys.platform == "win32":
            try:
                self._job = JobObject()
                self._job.add(process.pid, resume=True)
            except OSError:
                process.kill()
                raise
        return process

    def _end_its_children_after_it(self) -> None:
        assert self.process.stdin
        with self.process.stdin:  # on Linux, closing this is what ends them
            self.process.wait()
            self.kill()

    def _relay_output(self) -> None:
        assert self.process.stdout
        with self.process.stdout as output:
            while chunk := output.read(64 * 1024):
                self._tail = (self._tail + chunk)[-TAIL_BYTES:]
                with suppress(OSError):
                    os.write(2, chunk)


class WorkerPool:
    """Keeps a worker started ahead of need, so that a job does not wait for Python's imports."""

    def __init__(self, module: str = WORKER_MODULE) -> None:
        self._module = module
        self._next: Worker | None = None

    async def __aenter__(self) -> Self:
        self._start_next()
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._next:
            await self._next.close()

    @asynccontextmanager
    async def take(self) -> AsyncIterator[Worker]:
        """Raises WorkerStartError."""
        started = self._next
        self._start_next()
        if started and started.process.poll() is not None:  # what went wrong earlier says nothing about now
            await started.close()
            started = None
        async with started or Worker(self._module) as worker:
            yield worker

    def _start_next(self) -> None:
        self._next = None
        with suppress(WorkerStartError):  # `take` tries again, and reports it
            self._next = Worker(self._module)


def run_as_worker(serve: Callable[[Channel], Awaitable[None]]) -> NoReturn:
    """Tells the supervisor that this worker is ready, so call it after the imports that a job needs."""
    if len(sys.argv) != 2 or not sys.argv[1].isdecimal():
        sys.exit("A worker cannot run by itself. Start it with `launchrail runner`.")
    handle = int(sys.argv[1])
    if sys.platform == "win32":
        os.set_handle_inheritable(handle, False)
    else:
        os.set_inheritable(handle, False)
        # Standard input ends when the supervisor does. A process, unlike a thread, acts even if we hang.
        if os.getsid(0) == os.getpid():
            os.posix_spawn("/bin/sh", ["sh", "-c", "trap '' HUP INT TERM; read _; kill -KILL 0"], {})
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)

    async def main() -> None:
        channel = Channel(Connection(handle))
        await channel.send("ready")
        await serve(channel)

    # An ordinary exit would wait for the thread that is reading the channel.
    try:
        asyncio.run(main())
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)
