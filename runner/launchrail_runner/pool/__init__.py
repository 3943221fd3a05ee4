"""Worker processes, one for each job, and the channel between a worker and its supervisor."""

from launchrail_runner.pool.channel import Channel, ChannelClosed
from launchrail_runner.pool.child import connect_to_supervisor
from launchrail_runner.pool.frames import MAX_MESSAGE_BYTES, MessageTooLarge
from launchrail_runner.pool.pool import WorkerPool
from launchrail_runner.pool.worker import Worker, WorkerStartError

__all__ = [
    "MAX_MESSAGE_BYTES",
    "Channel",
    "ChannelClosed",
    "MessageTooLarge",
    "Worker",
    "WorkerPool",
    "WorkerStartError",
    "connect_to_supervisor",
]
