"""The full sandbox: private process, mount, network and IPC namespaces."""

import itertools
import os
import socket
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from launchrail_protocol.results import ContainmentReport

assert sys.platform == "linux"  # before these imports, which mypy cannot see into on Windows

# ruff: noqa: E402
from launchrail_runner.containment import egress, relay
from launchrail_runner.containment.base import Sandbox, SandboxSpec
from launchrail_runner.containment.environment import CA_BUNDLE_NAME, ca_bundle, job_environment, layered
from launchrail_runner.containment.hosts import HostPolicy
from launchrail_runner.containment.limits import Limits, counts_processes_per_namespace
from launchrail_runner.containment.session import INIT_SCRIPT, InitOptions, memory_file, open_session
from launchrail_runner.containment.settings import ContainmentSettings, split_address
from launchrail_runner.containment.view import View

JOB_PORT = 3000
PROXY_PORT = 19128
TEMP = Path("/tmp")
INIT_INSIDE = Path("/run/launchrail/init.py")
MEMORY_FOLDERS = ("/tmp", "/var/tmp", "/dev")
# fmt: off
NAMESPACES = (
    "--unshare-user", "--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts",
    "--unshare-cgroup-try", "--hostname", "localhost", "--as-pid-1", "--new-session", "--cap-drop", "ALL",
    # This follows the spawning thread. That is the event loop's, which outlasts the sandbox.
    "--die-with-parent",
)
# fmt: on


@dataclass(frozen=True)
class BubblewrapContainment:
    program: str
    settings: ContainmentSettings
    view: View
    limits: Limits

    @property
    def report(self) -> ContainmentReport:
        root = os.geteuid() == 0
        gaps = ["The runner is root, so the sandbox is no security boundary. Run it as an ordinary user."]
        return ContainmentReport(
            level="sandbox",
            mechanism="bubblewrap with cgroup v2" if self.limits.cgroup else "bubblewrap",
            gaps=(gaps if root else []) + self.limits.gaps,
            boundary=not root,
        )

    @asynccontextmanager
    async def open(self, spec: SandboxSpec) -> AsyncIterator[Sandbox]:
        spec.home.mkdir(parents=True, exist_ok=True)
        forwards = {port: split_address(address) for port, address in self.settings.forwards.items()}
        forwards |= {port: ("127.0.0.1", port) for port in spec.local_ports}
        proxy_port = next(port for port in itertools.count(PROXY_PORT) if port not in forwards)
        job_port = next(port for port in itertools.count(JOB_PORT) if port not in forwards)
        base = job_environment(self.settings, home=spec.home, temp=TEMP, port=job_port)
        env = layered(self.view.env, base, egress.proxy_environment(proxy_port, base), spec.env)
        max_processes = self.settings.max_processes if counts_processes_per_namespace() else None
        options = InitOptions((proxy_port, *forwards), MEMORY_FOLDERS, max_processes)
        async with AsyncExitStack() as stack:
            command, files = self._command(spec, stack)
            group = stack.enter_context(self.limits.job_cgroup())
            session = await stack.enter_async_context(
                open_session(
                    options, spec.workdir, env, wrapper=command, script=INIT_INSIDE, pass_files=files
                )
            )
            listeners, folders = session.files[: len(options.ports)], session.files[len(options.ports) :]
            proxy = egress.Proxy(
                self._policy(spec), session.hosts_used, session.hosts_blocked, self.settings.ca_file
            )
            handlers: list[relay.Handler] = [
                proxy.handle,
                *(partial(relay.forward, *target) for target in forwards.values()),
            ]
            for listener, handler in zip(listeners, handlers, strict=True):
                stack.enter_context(relay.serving(socket.socket(fileno=os.dup(listener)), handler))
            await stack.enter_async_context(self.limits.enforced(session, group, partial(_bytes_in, folders)))
            yield session

    def _policy(self, spec: SandboxSpec) -> HostPolicy:
        return HostPolicy(
            allowed=(*self.settings.allowed_hosts, *spec.allowed_hosts),
            any_public_host=spec.any_public_host,
            private_addresses=tuple(self.settings.private_addresses),
        )

    def _command(self, spec: SandboxSpec, stack: AsyncExitStack) -> tuple[list[str], list[int]]:
        command = [self.program, *NAMESPACES, "--proc", "/proc", "--dev", "/dev"]
        command += ["--tmpfs", "/tmp", "--tmpfs", "/var/tmp", "--ro-bind", str(INIT_SCRIPT), str(INIT_INSIDE)]
        files = []
        if self.settings.ca_file:
            files.append(memory_file(ca_bundle(self.settings.ca_file)))
            stack.callback(os.close, files[0])
            command += ["--file", str(files[0]), str(TEMP / CA_BUNDLE_NAME)]
        command += mount_arguments(self.view.for_job(spec))
        return [*command, "--remount-ro", "/", "--chdir", str(spec.workdir), "--"], files


def mount_arguments(view: View) -> list[str]:
    arguments, covers = [], []
    for path, access in sorted(view.rules.items()):  # parents first
        if access != "hidden":
            arguments += ["--bind" if access == "write" else "--ro-bind-try", str(path), str(path)]
        elif view.access(path.parent) in ("read", "write") and os.path.exists(path):
            if path.is_dir():
                arguments += ["--tmpfs", str(path)]
                covers += ["--remount-ro", str(path)]
            else:
                arguments += ["--dev-bind", "/dev/null", str(path)]
    for link, target in view.links.items():
        if view.access(link) in (None, "hidden"):
            arguments += ["--symlink", target, str(link)]
    return arguments + covers


def _bytes_in(folders: list[int]) -> int:
    return sum((usage.f_blocks - usage.f_bfree) * usage.f_frsize for usage in map(os.fstatvfs, folders))
