"""Keeps workers started ahead of need, so that a job does not wait for Python's imports."""

import asyncio
from collections import deque
from typing import Self

from launchrail_runner.pool.worker import Worker, WorkerStartError, start_worker

# Without a pause, a worker that always dies idle would be restarted in a busy loop.
REPLACE_AFTER_SECONDS = 1.0

Start = asyncio.Future[Worker | WorkerStartError]


class WorkerPool:
    """Runs `python -m MODULE`. Leaving the block kills every worker, taken or not."""

    def __init__(self, module: str, ready: int = 1) -> None:
        self._module = module
        self._ready = ready
        self._open = False
        self._idle: deque[Start] = deque()
        self._lives: set[asyncio.Task[None]] = set()

    async def __aenter__(self) -> Self:
        self._open = True
        self._top_up()
        return self

    async def __aexit__(self, *_: object) -> None:
        self._open = False
        self._idle.clear()
        for life in self._lives:
            life.cancel()
        await asyncio.gather(*self._lives, return_exceptions=True)

    async def take(self) -> Worker:
        """A ready worker, which is the caller's from now on. Raises WorkerStartError."""
        while True:
            if not self._open:
                raise WorkerStartError("The worker pool is closed.")
            start = self._idle.popleft() if self._idle else self._start()
            self._top_up()
            # A start that went wrong earlier says nothing about now, so only a fresh one may fail the call.
            fresh = not start.done()
            try:
                outcome = await asyncio.shield(start)
            except asyncio.CancelledError:
                self._idle.appendleft(start)
                raise
            if isinstance(outcome, Worker):
                if fresh or outcome.alive:
                    return outcome
            elif fresh:
                raise outcome

    def _top_up(self) -> None:
        while self._open and len(self._idle) < self._ready:
            self._idle.append(self._start())

    def _start(self) -> Start:
        start: Start = asyncio.get_running_loop().create_future()
        life = asyncio.create_task(self._live(start))
        self._lives.add(life)

        def forget(_: object) -> None:
            self._lives.discard(life)
            if not start.done():
                start.set_result(WorkerStartError("The worker pool closed before a worker was ready."))

        life.add_done_callback(forget)
        return start

    async def _live(self, start: Start) -> None:
        try:
            worker = await start_worker(self._module)
        except WorkerStartError as error:
            start.set_result(error)
            return
        start.set_result(worker)
        try:
            await worker.wait()
        finally:
            worker.kill()
            await worker.wait()
        if start in self._idle:
            self._idle.remove(start)
            await worker.channel.close()
            await asyncio.sleep(REPLACE_AFTER_SECONDS)
            self._top_up()
