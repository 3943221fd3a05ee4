"""Wakes whoever waits for a change. A signal is only a hint: the database is the truth."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

DELIVERIES, RUNNERS, MISSIONS = "deliveries", "runners", "missions"


def job_topic(job: str) -> str:
    return f"job:{job}"


def queue_topic(weight: str) -> str:
    """Wakes only the runners that have room for such a job."""
    return f"queue:{weight}"


def ended_topic(mission: int) -> str:
    return f"ended:{mission}"


def mission_topic(mission: int) -> str:
    """Its state, or its log."""
    return f"mission:{mission}"


class Watch:
    def __init__(self) -> None:
        self._event = asyncio.Event()

    def wake(self) -> None:
        self._event.set()

    async def wait(self, timeout: float) -> bool:
        """Whether a signal came. One since the last wait counts, so none is missed between look and wait."""
        with suppress(TimeoutError):
            async with asyncio.timeout(max(timeout, 0)):
                await self._event.wait()
        signalled = self._event.is_set()
        self._event.clear()
        return signalled


class Signals:
    def __init__(self) -> None:
        self._watches: defaultdict[str, set[Watch]] = defaultdict(set)

    @contextmanager
    def watch(self, *topics: str) -> Iterator[Watch]:
        watch = Watch()
        for topic in topics:
            self._watches[topic].add(watch)
        try:
            yield watch
        finally:
            for topic in topics:
                self._watches[topic].discard(watch)
                if not self._watches[topic]:
                    del self._watches[topic]

    def publish(self, topics: Iterable[str]) -> None:
        for topic in topics:
            for watch in self._watches.get(topic, ()):
                watch.wake()

    def wake_all(self) -> None:
        self.publish(list(self._watches))
