"""Tries to break each of the Job Object's limits with a real process, for `launchrail doctor`."""

import asyncio
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import psutil

# ruff: noqa: E402  (the imports below exist only on Windows)
assert sys.platform == "win32"

from launchrail_runner.containment.base import Containment, SandboxSpec
from launchrail_runner.containment.settings import ContainmentSettings
from launchrail_runner.containment.windows import WindowsContainment

TRIAL_SECONDS = 30

LEAVE_A_CHILD = """
import subprocess, sys
command = [sys.executable, "-S", "-c", "import time; time.sleep(60)"]
quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
print(subprocess.Popen(command, creationflags=subprocess.DETACHED_PROCESS, **quiet).pid)
"""
ALLOCATE = """
print("trying", flush=True)
block = bytes(256 * 2**20)
print("allowed")
"""
FILL_MEMORY = """
import time
block = b"x" * (256 * 2**20)
time.sleep(60)
"""
START_MANY = """
import subprocess, sys
try:
    for _ in range(10):
        subprocess.Popen([sys.executable, "-S", "-c", "input()"], stdout=subprocess.DEVNULL)
except OSError:
    print("refused")
"""
SPIN = """
import time
began, used = time.monotonic(), time.process_time()
while time.monotonic() < began + 3:
    pass
print("slowed" if time.process_time() - used < 1.5 else "not slowed")
"""


@dataclass(frozen=True)
class Finding:
    name: str
    holds: bool
    claim: str


@dataclass(frozen=True)
class _Trial:
    output: str
    out_of_memory: bool


async def run(state_dir: Path) -> list[Finding]:
    """Takes several seconds."""
    make = partial(WindowsContainment, state_dir=state_dir)
    child = (await _try(make(ContainmentSettings()), LEAVE_A_CHILD)).output
    child_ended = child.isdigit() and not psutil.pid_exists(int(child))
    little_memory = make(ContainmentSettings(memory_mb=96))
    filled = await _try(little_memory, FILL_MEMORY)
    allocated = (await _try(little_memory, ALLOCATE)).output
    refused = allocated.startswith("trying") and "allowed" not in allocated
    started = (await _try(make(ContainmentSettings(max_processes=8)), START_MANY)).output
    little_cpu = make(ContainmentSettings(cpu_cores=0.25))
    # A busy machine slows the trial too, so the limit must also have been kept.
    cpu_kept = not any("CPU" in gap for gap in little_cpu.report.gaps)
    slowed = cpu_kept and (await _try(little_cpu, SPIN)).output == "slowed"
    return [
        Finding("clean-up", child_ended, "A detached process ends with its job."),
        Finding("memory", filled.out_of_memory, "A job over its memory limit is ended."),
        Finding("memory cap", refused, "Windows refuses an allocation over the limit."),
        Finding("process cap", started == "refused", "Windows refuses a process over the limit."),
        Finding("CPU cap", slowed, "Windows holds a job to its share of the CPU."),
    ]


async def _try(containment: Containment, script: str) -> _Trial:
    # A virtualenv's python.exe is a launcher, which would double every process.
    python = getattr(sys, "_base_executable", sys.executable)
    with tempfile.TemporaryDirectory(prefix="launchrail-", ignore_cleanup_errors=True) as folder:
        async with containment.open(SandboxSpec(workdir=Path(folder), home=Path(folder))) as sandbox:
            process = await sandbox.start([python, "-I", "-S", "-c", script])
            with suppress(TimeoutError):
                await asyncio.wait_for(process.wait(), TRIAL_SECONDS)
        output = await process.stdout.read()
    return _Trial(output.decode(errors="replace").strip(), sandbox.out_of_memory)
