"""Time that stands still while the machine sleeps, so that closing a laptop times nothing out.

Platforms disagree on whether their monotonic clock runs during sleep, and none knows about a paused
virtual machine. So a thread looks at the clock often, and a long gap between two looks is left out.
"""

import asyncio
import functools
import threading
import time
from collections.abc import Callable

TICK_SECONDS = 0.5
LONGEST_AWAKE_GAP_SECONDS = 2.0


class AwakeClock:
    """Counts only while `now` is called at least every LONGEST_AWAKE_GAP_SECONDS."""

    def __init__(self, source: Callable[[], float] = time.monotonic) -> None:
        self._source = source
        self._last = source()
        self._awake = 0.0
        self._lock = threading.Lock()

    def now(self) -> float:
        with self._lock:
            current = self._source()
            gap, self._last = current - self._last, current
            # A long gap still counts as one tick, or a starved machine would never time anything out.
            self._awake += gap if gap <= LONGEST_AWAKE_GAP_SECONDS else TICK_SECONDS
            return self._awake


@functools.cache
def _running_clock() -> AwakeClock:
    clock = AwakeClock()

    def tick() -> None:
        while True:
            time.sleep(TICK_SECONDS)
            clock.now()

    threading.Thread(target=tick, name="awake-clock", daemon=True).start()
    return clock


def awake_time() -> float:
    """Like time.monotonic: only the difference of two readings in one process has a meaning."""
    return _running_clock().now()


async def sleep_awake(seconds: float) -> None:
    deadline = awake_time() + seconds
    await asyncio.sleep(seconds)
    while (remaining := deadline - awake_time()) > 0:
        await asyncio.sleep(remaining)
