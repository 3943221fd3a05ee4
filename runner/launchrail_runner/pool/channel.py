"""Whole messages over a pipe. Cancelling a call never loses or tears a message."""

import asyncio
from typing import Any

from launchrail_runner.pool import frames
from launchrail_runner.pool.pipe import Pipe


class ChannelClosed(Exception):
    """The other side has gone, or sent something damaged."""


class Channel:
    def __init__(self, pipe: Pipe) -> None:
        self._pipe = pipe
        self._closed = False
        self._send_turn = asyncio.Lock()
        self._receive_turn = asyncio.Lock()
        self._sending: asyncio.Task[None] | None = None
        self._receiving: asyncio.Task[bytes] | None = None

    async def send(self, message: bytes) -> None:
        """Returns once the operating system has the message, and so waits while the reader is behind."""
        async with self._send_turn:
            if self._sending:
                await _outcome(self._sending)  # a cancelled call's frame is finished first
            self._require_open()
            self._sending = asyncio.create_task(self._pipe.write(frames.encode(message)))
            self._sending.add_done_callback(_mark_seen)
            await _outcome(self._sending)

    async def receive(self) -> bytes:
        """Everything that was sent arrives before ChannelClosed, even if the sender has died since."""
        async with self._receive_turn:
            self._require_open()
            if not self._receiving:
                self._receiving = asyncio.create_task(frames.decode(self._pipe.read_exactly))
                self._receiving.add_done_callback(_mark_seen)
            try:
                await _outcome(self._receiving)
            except ChannelClosed:
                await self.close()
                raise
            finished, self._receiving = self._receiving, None
            return finished.result()

    async def close(self) -> None:
        self._closed = True
        running = [task for task in (self._sending, self._receiving) if task and task.cancel()]
        if running:
            await asyncio.wait(running)
        self._pipe.close()

    def _require_open(self) -> None:
        if self._closed:
            raise ChannelClosed("The channel is closed.")


async def _outcome(task: asyncio.Task[Any]) -> None:
    if not task.done():
        await asyncio.wait([task])  # unlike a plain await, leaves the task running when cancelled
    if task.cancelled():
        raise ChannelClosed("The channel is closed.")
    if error := task.exception():
        raise ChannelClosed(f"The channel is closed: {error}.") from error


def _mark_seen(task: asyncio.Task[Any]) -> None:
    """Keeps asyncio from logging the failure of a transfer whose caller was cancelled."""
    if not task.cancelled():
        task.exception()
