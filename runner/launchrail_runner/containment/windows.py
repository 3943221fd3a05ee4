"""Windows: each sandbox is a Job Object. That contains processes and accidents, not an attacker."""

import asyncio
import os
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, closing, contextmanager, suppress
from pathlib import Path

import psutil

# ruff: noqa: E402  (the imports below exist only on Windows)
assert sys.platform == "win32"

from launchrail_protocol.results import ContainmentReport
from launchrail_runner.containment.base import ContainmentError, Process, Sandbox, SandboxSpec
from launchrail_runner.containment.environment import job_environment, layered
from launchrail_runner.containment.network.packages.mirrors import PackageMirrors
from launchrail_runner.containment.network.ports import SHARED_NETWORK, port_block
from launchrail_runner.containment.network.shared import way_out
from launchrail_runner.containment.settings import ContainmentSettings
from launchrail_runner.containment.watchdog import POLL_SECONDS, breaches
from launchrail_runner.containment.windows_command import command_line
from launchrail_runner.containment.windows_job import JobObject
from launchrail_runner.containment.windows_process import WindowsProcess
from launchrail_runner.workspace.files import remove_tree

STOP_SECONDS = 60
PAGE_BYTES = 4096

POLLED = "The Job Object kept no {} limit: it is polled, so a job can overshoot for a moment."
ALWAYS_OPEN = (
    "Jobs run as the runner's own user, so there is no security boundary: they can read and change all "
    "that it can, Launchrail's files included. Run it under a dedicated standard account.",
    SHARED_NETWORK,
)


class WindowsContainment:
    def __init__(
        self, settings: ContainmentSettings, state_dir: Path, mirrors: PackageMirrors | None = None
    ) -> None:
        self._settings = settings
        self._mirrors = mirrors or PackageMirrors()
        self._state_dir = state_dir
        try:
            with closing(JobObject()) as probe:
                gaps = [*ALWAYS_OPEN, *_set_limits(probe, settings)]
        except OSError as error:
            raise ContainmentError(f"No job can be started: Windows gives no Job Object. {error}") from error
        self.report = ContainmentReport(level="process", mechanism="Job Object", gaps=gaps, boundary=False)

    @asynccontextmanager
    async def open(self, spec: SandboxSpec) -> AsyncIterator[Sandbox]:
        with port_block() as port, _temp_folder(self._state_dir, port) as temp:
            env = job_environment(self._settings, self._mirrors.files, home=spec.home, temp=temp, port=port)
            async with way_out(self._mirrors, self._settings.ca_file) as proxies:
                sandbox = WindowsSandbox(self._settings, spec.workdir, temp, layered(env, proxies, spec.env))
                try:
                    yield sandbox
                finally:
                    await sandbox.close()


class WindowsSandbox:
    def __init__(
        self, settings: ContainmentSettings, workdir: Path, temp: Path, env: Mapping[str, str]
    ) -> None:
        self.hosts_used: set[str] = set()  # nothing observes the network here
        self.hosts_blocked: set[str] = set()
        self.temp: Path | None = temp
        self._settings = settings
        self._workdir = workdir
        self._env = env
        self._closed = False
        self._out_of_memory = False
        self._processes: list[WindowsProcess] = []
        self._job = JobObject()
        _set_limits(self._job, settings)
        self._watchers = [
            asyncio.create_task(self._watch_usage()),
            asyncio.create_task(self._watch_refusals()),
        ]

    @property
    def out_of_memory(self) -> bool:
        self._end_if_refused_memory()
        return self._out_of_memory

    async def start(
        self,
        command: Sequence[str] | str,
        *,
        env: Mapping[str, str] | None = None,
        merge_stderr: bool = False,
    ) -> Process:
        if self._closed:
            raise ContainmentError("The sandbox has ended, so nothing more can start in it.")
        full_env = layered(self._env, env)
        line = command_line(command, self._workdir, full_env)
        process = WindowsProcess(line, self._workdir, full_env, self._job, merge_stderr)
        self._processes.append(process)
        await process.connect_pipes()
        return process

    async def close(self) -> None:
        self._closed = True
        for watcher in self._watchers:
            watcher.cancel()
        self._end_if_refused_memory()
        async with AsyncExitStack() as stack:
            for process in self._processes:
                stack.push_async_callback(process.close)
            with closing(self._job):
                self._end_processes()

    def _end_processes(self) -> None:
        """Blocks on purpose: a caller takes its snapshot next, so even a cancelled one must wait."""
        deadline = time.monotonic() + STOP_SECONDS
        while (running := self._job.processes()) and time.monotonic() < deadline:
            self._job.terminate()
            for process in running:
                with suppress(psutil.Error):
                    process.wait(max(0, deadline - time.monotonic()))

    def _end_if_refused_memory(self) -> None:
        if self._job.was_refused_memory():
            self._out_of_memory = True
            self._job.terminate()

    async def _watch_refusals(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            self._end_if_refused_memory()

    async def _watch_usage(self) -> None:
        """Always on, since a limit that reads back may still not be enforced."""
        async for breach in breaches(self._job.processes, self._settings):
            self._out_of_memory |= breach == "memory"
            self._job.terminate()


def _set_limits(job: JobObject, settings: ContainmentSettings) -> list[str]:
    """Returns a sentence for each limit that Windows did not keep."""
    kept = {
        "memory": job.limit_memory(settings.memory_bytes // PAGE_BYTES * PAGE_BYTES),
        "process": job.limit_processes(settings.max_processes),
    }
    gaps = [POLLED.format(limit) for limit in kept if not kept[limit]]
    if settings.cpu_cores and not job.limit_cpu(settings.cpu_cores / (os.cpu_count() or 1)):
        gaps.append("The CPU limit is not enforced: the Job Object did not keep it.")
    return gaps


@contextmanager
def _temp_folder(state_dir: Path, port: int) -> Iterator[Path]:
    """Filed under the port block, so that the block's next holder removes what a killed job left."""
    parent = state_dir / "tmp" / str(port)
    with suppress(OSError):
        remove_tree(parent)
    parent.mkdir(parents=True, exist_ok=True)
    try:
        yield Path(tempfile.mkdtemp(prefix="", dir=parent))
    finally:
        with suppress(OSError):
            remove_tree(parent)
