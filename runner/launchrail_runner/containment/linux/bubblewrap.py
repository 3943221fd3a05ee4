"""The full sandbox: private process, mount, network and IPC namespaces."""

import asyncio
import itertools
import json
import os
import socket
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

from launchrail_protocol.results import ContainmentReport
from launchrail_runner.containment.network.packages.mirrors import PackageMirrors

assert sys.platform == "linux"

from launchrail_runner.containment.base import Sandbox, SandboxSpec
from launchrail_runner.containment.environment import job_environment, layered
from launchrail_runner.containment.linux import secret_files
from launchrail_runner.containment.linux.job_user import JobUser
from launchrail_runner.containment.linux.limits import Limits, counts_processes_per_namespace
from launchrail_runner.containment.linux.sandbox import INIT_SCRIPT, InitOptions, open_sandbox
from launchrail_runner.containment.linux.visible_files import View
from launchrail_runner.containment.network import proxy, relay
from launchrail_runner.containment.network.hosts import HostPolicy
from launchrail_runner.containment.settings import ContainmentSettings, split_address

FIRST_UNPRIVILEGED_PORT = 1024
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
# Only the sandbox's first process has these, to start the others as the job's user and to end them.
FOR_JOB_USER = (
    "--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID", "--cap-add", "CAP_CHOWN", "--cap-add", "CAP_KILL",
    "--cap-add", "CAP_DAC_READ_SEARCH",
    "--chmod", "1777", "/tmp", "--chmod", "1777", "/var/tmp", "--chmod", "1777", "/dev/shm",
)
# fmt: on


@dataclass(frozen=True)
class BubblewrapContainment:
    program: str
    settings: ContainmentSettings
    mirrors: PackageMirrors
    view: View
    limits: Limits
    user: JobUser | None = None
    gaps: tuple[str, ...] = ()

    @property
    def report(self) -> ContainmentReport:
        return ContainmentReport(
            level="sandbox",
            mechanism="bubblewrap with cgroup v2" if self.limits.cgroup else "bubblewrap",
            gaps=[*self.gaps, *self.limits.gaps],
            boundary=self.user is not None or os.geteuid() != 0,
        )

    def open(self, spec: SandboxSpec) -> AbstractAsyncContextManager[Sandbox]:
        return (self._without_secrets() if spec.untrusted else self)._open(spec)

    def _without_secrets(self) -> Self:
        """Folders under `readable_paths` hold toolchains. Single files are listed for the logins in them."""
        files = [path for path in self.view.named if path.is_file()]
        folders = [path for path in self.view.named if path not in files]
        view = replace(self.view, named=frozenset()).without([*files, *secret_files.logins(folders)])
        settings = self.settings.model_copy(update={"pass_env": [], "forwards": {}})
        named = [replace(each, authorization=None) for each in self.mirrors.named]
        mirrors = replace(self.mirrors, named=named)
        return replace(self, settings=settings, mirrors=mirrors, view=replace(view, named=frozenset(folders)))

    @asynccontextmanager
    async def _open(self, spec: SandboxSpec) -> AsyncIterator[Sandbox]:
        forwards = {port: split_address(address) for port, address in self.settings.forwards.items()}
        forwards |= {port: ("127.0.0.1", port) for port in spec.local_ports}
        mirrors = {
            port: host
            for port, host in self.mirrors.on_loopback.items()
            if port not in forwards and port >= FIRST_UNPRIVILEGED_PORT
        }
        proxy_port = next(port for port in itertools.count(PROXY_PORT) if port not in {*forwards, *mirrors})
        job_port = next(port for port in itertools.count(JOB_PORT) if port not in {*forwards, *mirrors})
        base = job_environment(self.settings, self.mirrors.files, home=spec.home, temp=TEMP, port=job_port)
        env = layered(self.view.env, base, proxy.proxy_environment(proxy_port, base), spec.env)
        max_processes = self.settings.max_processes if counts_processes_per_namespace() else None
        options = InitOptions((proxy_port, *forwards, *mirrors), MEMORY_FOLDERS, max_processes)
        async with AsyncExitStack() as stack:
            view = self.view.for_job(spec).without(secret_files.sockets())
            command = self._command(spec, view)
            if self.user:
                await asyncio.to_thread(self.user.share, spec, view.named)
            files: list[int] = []
            on_launch = _map_users(command, files, stack) if self.user else None
            group = stack.enter_context(self.limits.job_cgroup())
            sandbox = await stack.enter_async_context(
                open_sandbox(
                    options,
                    spec,
                    env,
                    self.user,
                    wrapper=[*command, "--"],
                    script=INIT_INSIDE,
                    pass_files=files,
                    on_launch=on_launch,
                )
            )
            listeners, folders = sandbox.files[: len(options.ports)], sandbox.files[len(options.ports) :]
            way_out = proxy.Proxy(
                self._policy(spec),
                sandbox.hosts_used,
                sandbox.hosts_blocked,
                self.settings.ca_file,
                self.mirrors,
            )
            handlers: list[relay.Handler] = [
                way_out.handle,
                *(partial(relay.forward, *target) for target in forwards.values()),
                *(partial(way_out.answer_for_mirror, host, port) for port, host in mirrors.items()),
            ]
            for listener, handler in zip(listeners, handlers, strict=True):
                await stack.enter_async_context(
                    relay.serving(handler, socket.socket(fileno=os.dup(listener)))
                )
            await stack.enter_async_context(self.limits.enforced(sandbox, group, partial(_bytes_in, folders)))
            yield sandbox

    def _policy(self, spec: SandboxSpec) -> HostPolicy:
        return HostPolicy(
            allowed=(*self.settings.allowed_hosts, *spec.allowed_hosts),
            any_public_host=spec.any_public_host,
            private_addresses=tuple(self.settings.private_addresses),
            registries=spec.registries,
        )

    def _command(self, spec: SandboxSpec, view: View) -> list[str]:
        command = [self.program, *NAMESPACES, "--proc", "/proc", "--dev", "/dev"]
        command += ["--tmpfs", "/tmp", "--tmpfs", "/var/tmp", "--ro-bind", str(INIT_SCRIPT), str(INIT_INSIDE)]
        if self.user:
            command += FOR_JOB_USER
        command += mount_arguments(view)
        return [*command, "--remount-ro", "/", "--chdir", str(spec.workdir)]


def mount_arguments(view: View) -> list[str]:
    arguments, covers, way_in = [], [], view.way_in()
    for path in sorted({*view.rules, *view.links, *way_in}):  # parents first
        access, in_sight = view.rules.get(path), view.access(path.parent) in ("read", "write")
        if access in ("read", "write"):
            arguments += ["--bind" if access == "write" else "--ro-bind-try", str(path), str(path)]
        elif path in view.copies and in_sight:
            arguments += ["--ro-bind", str(view.copies[path]), str(path)]
        elif access == "hidden" and in_sight and path.is_dir():
            arguments += ["--tmpfs", str(path)]
            covers += ["--remount-ro", str(path)]
        elif access == "hidden" and in_sight and os.path.exists(path):
            arguments += ["--dev-bind", "/dev/null", str(path)]
        elif path in view.links and not in_sight:
            arguments += ["--symlink", view.links[path], str(path)]
        elif path in way_in and not in_sight:
            arguments += ["--dir", str(path)]  # those that bubblewrap makes unasked are its owner's alone
    return arguments + covers


def _map_users(command: list[str], files: list[int], stack: AsyncExitStack) -> Callable[[], Awaitable[None]]:
    """Bubblewrap would map root alone into the sandbox. So it is told to wait, while we map every user."""
    report, reported = socket.socketpair()
    go, waiting = socket.socketpair()
    for end in (report, reported, go, waiting):
        stack.enter_context(end)
    files += [reported.fileno(), waiting.fileno()]
    command += ["--info-fd", str(reported.fileno()), "--userns-block-fd", str(waiting.fileno())]

    async def write_maps() -> None:
        reported.close()
        report.setblocking(False)
        with go:
            said = b""
            while more := await asyncio.get_running_loop().sock_recv(report, 4096):
                said += more
            for name in ("uid_map", "gid_map") if said else ():
                ranges = map(str.split, Path("/proc/self", name).read_text().splitlines())
                same = "".join(f"{first} {first} {count}\n" for first, _, count in ranges)
                Path("/proc", str(json.loads(said)["child-pid"]), name).write_text(same)

    return write_maps


def _bytes_in(folders: list[int]) -> int:
    return sum((usage.f_blocks - usage.f_bfree) * usage.f_frsize for usage in map(os.fstatvfs, folders))
