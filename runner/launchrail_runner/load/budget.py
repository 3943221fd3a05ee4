"""How many jobs run at once on this machine, counted across all its runners. A running job locks a file."""

import asyncio
import contextlib
import itertools
import os
import sys
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from launchrail_protocol.wire import Weight
from launchrail_runner.load.locks import try_lock, unlock

# Nothing announces a release by another process, or its death.
CHECK_SECONDS = 1.0
TURN_SECONDS = 1.0


def machine_directory() -> Path:
    """The same for every user and every LAUNCHRAIL_HOME."""
    if sys.platform == "win32":
        return Path(os.environ.get("PROGRAMDATA", r"C:\ProgramData")) / "launchrail-budget"
    return Path("/var/tmp/launchrail-budget")


class HostBudget:
    """Where runners have different limits, each counts everyone's jobs against its own."""

    def __init__(self, limits: Mapping[Weight, int], directory: Path | None = None) -> None:
        self.limits = dict(limits)  # if they change, running jobs keep their slots and count against them
        self._directory = directory or machine_directory()
        self._changed_here = asyncio.Event()
        self._last_seen = self._count_free()

    def free(self) -> dict[Weight, int]:
        self._changed_here.clear()
        self._last_seen = self._count_free()
        return dict(self._last_seen)

    def try_take(self, weight: Weight) -> contextlib.ExitStack | None:
        """A slot, which is held until it is closed."""
        with self._turn() as ours:
            if not (ours and self._room(weight)):
                return None
            locks = (try_lock(self._directory / f"{weight}-{number}.lock") for number in itertools.count())
            slot = contextlib.ExitStack()
            slot.callback(self._changed_here.set)
            slot.callback(unlock, next(lock for lock in locks if lock is not None))
            return slot

    async def changed(self) -> None:
        """Returns when `free` may differ from its last answer."""
        while not self._changed_here.is_set() and self._count_free() == self._last_seen:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(CHECK_SECONDS):
                    await self._changed_here.wait()

    def _count_free(self) -> dict[Weight, int]:
        with self._turn() as ours:
            return {weight: self._room(weight) if ours else 0 for weight in self.limits}

    def _room(self, weight: Weight) -> int:
        held = 0
        for path in self._directory.glob(f"{weight}-*.lock"):
            if (lock := try_lock(path)) is None:
                held += 1
            else:
                unlock(lock)
        return max(0, self.limits.get(weight, 0) - held)

    @contextlib.contextmanager
    def _turn(self) -> Iterator[bool]:
        """Counting locks each file for a moment, so one process counts at a time. False if one is stuck."""
        deadline = time.monotonic() + TURN_SECONDS
        while (lock := try_lock(self._directory / "turn.lock")) is None and time.monotonic() < deadline:
            time.sleep(0.002)
        try:
            yield lock is not None
        finally:
            if lock is not None:
                unlock(lock)
