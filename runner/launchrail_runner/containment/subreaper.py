"""Linux without bubblewrap: a subreaper, Landlock where the kernel has it, and a block of ports."""

import os
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from launchrail_protocol.results import ContainmentReport

assert sys.platform == "linux"  # before these imports, which mypy cannot see into on Windows

# ruff: noqa: E402
from launchrail_runner.containment import landlock
from launchrail_runner.containment.base import Sandbox, SandboxSpec
from launchrail_runner.containment.environment import (
    job_environment,
    layered,
    operator_proxy_environment,
    write_ca_bundle,
)
from launchrail_runner.containment.limits import Limits
from launchrail_runner.containment.ports import port_block
from launchrail_runner.containment.session import InitOptions, open_session
from launchrail_runner.containment.settings import ContainmentSettings
from launchrail_runner.containment.view import View

# What bubblewrap would provide afresh. The resolver's file is often a link into /run.
SHARED_READABLE = ("/proc", "/sys", "/etc/resolv.conf")
DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "shm")


@dataclass(frozen=True)
class SubreaperContainment:
    settings: ContainmentSettings
    view: View
    limits: Limits
    landlock_version: int
    why_no_sandbox: str | None = None

    @property
    def report(self) -> ContainmentReport:
        gaps = [self.why_no_sandbox] if self.why_no_sandbox else []
        if os.geteuid() == 0:
            gaps.append("The runner is root, so there is no security boundary. Run it as an ordinary user.")
        if self.landlock_version:
            gaps.append(
                "Landlock keeps jobs from other files, but not from local sockets such as Docker's or the "
                "session bus, so it is no security boundary."
            )
        else:
            gaps.append(
                "The kernel has no Landlock: jobs can read and change all that the runner's user can."
            )
        if self.landlock_version < landlock.SCOPE_VERSION:
            gaps.append(
                "Jobs can signal other processes of the runner's user, the one that ends them included."
            )
        gaps.append(
            "Jobs share the machine's network: hosts are not filtered, and only PORT keeps ports apart."
        )
        return ContainmentReport(
            level="process",
            mechanism="subreaper with Landlock" if self.landlock_version else "subreaper",
            gaps=gaps + self.limits.gaps,
            boundary=False,
        )

    @asynccontextmanager
    async def open(self, spec: SandboxSpec) -> AsyncIterator[Sandbox]:
        spec.home.mkdir(parents=True, exist_ok=True)
        async with AsyncExitStack() as stack:
            port = stack.enter_context(port_block())
            # The init removes it too, for when this process is killed.
            folder = tempfile.TemporaryDirectory(prefix="launchrail-", ignore_cleanup_errors=True)
            temp = Path(stack.enter_context(folder))
            write_ca_bundle(self.settings, temp)
            env = layered(
                self.view.env,
                job_environment(self.settings, home=spec.home, temp=temp, port=port),
                operator_proxy_environment(),
                spec.env,
            )
            files = []
            if self.landlock_version:
                files.append(
                    stack.enter_context(landlock.ruleset(self._view(spec, temp), self.landlock_version))
                )
            options = InitOptions(ruleset=files[0] if files else None, temp=str(temp))
            group = stack.enter_context(self.limits.job_cgroup())
            session = await stack.enter_async_context(
                open_session(options, spec.workdir, env, pass_files=files)
            )
            await stack.enter_async_context(self.limits.enforced(session, group))
            yield session

    def _view(self, spec: SandboxSpec, temp: Path) -> View:
        readable = [*spec.readable, *map(Path, SHARED_READABLE)]
        writable = [*spec.writable, temp, *(Path("/dev", name) for name in DEVICES)]
        return self.view.for_job(replace(spec, readable=readable, writable=writable))
