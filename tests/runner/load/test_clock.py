import subprocess
import sys
import time

import psutil

from launchrail_runner.load.clock import TICK_SECONDS, AwakeClock

SLEEPER = """
import asyncio, os, time
from launchrail_runner.load import clock

async def main():
    clock.TICK_SECONDS, clock.LONGEST_AWAKE_GAP_SECONDS = 0.05, 0.5
    began = time.monotonic()
    sleeping = asyncio.create_task(clock.sleep_awake(2))
    await asyncio.sleep(0)
    print(os.getpid(), flush=True)
    await sleeping
    print(time.monotonic() - began)

asyncio.run(main())
"""


def test_a_long_gap_counts_as_one_tick():
    clock = AwakeClock(iter([100, 101, 102, 30_000, 30_001]).__next__)
    assert [clock.now() for _ in range(4)] == [1, 2, 2 + TICK_SECONDS, 3 + TICK_SECONDS]


def test_time_spent_frozen_does_not_count_towards_a_time_out():
    with subprocess.Popen([sys.executable, "-c", SLEEPER], stdout=subprocess.PIPE) as sleeper:
        process = psutil.Process(int(sleeper.stdout.readline()))
        process.suspend()
        time.sleep(1.5)  # the machine's sleep
        process.resume()
        assert float(sleeper.stdout.readline()) > 3
