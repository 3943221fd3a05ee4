"""The one interface through which a job starts processes. Each platform implements it."""

import asyncio
from collections.abc import Awaitable, Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, TypeVar

from launchrail_protocol.results import ContainmentReport
from launchrail_protocol.validation import InputError

T = TypeVar("T")


class ContainmentError(InputError):
    """Containment cannot be had as asked. The message names the cause and the fix."""


@dataclass(frozen=True)
class SandboxSpec:
    """Paths are the same inside and outside. `workdir`, `home` and `writable` outlive the sandbox."""

    workdir: Path
    home: Path
    env: Mapping[str, str] = field(default_factory=dict)
    readable: Sequence[Path] = ()
    writable: Sequence[Path] = ()
    read_only_workdir: bool = False
    allowed_hosts: Sequence[str] = ()
    registries: Collection[str] = ()  # the kinds of package that it may fetch from the runner's registries
    any_public_host: bool = False
    untrusted: bool = False  # it gets none of the variables, logins and ports that the operator passes in
    # Ports on the runner's loopback, such as the model proxy's, reachable under the same number.
    local_ports: Sequence[int] = ()


class Process(Protocol):
    """Standard input, output and error are pipes. Read them in chunks: a line may be `LINE_LIMIT` long."""

    stdin: asyncio.StreamWriter
    stdout: asyncio.StreamReader
    stderr: asyncio.StreamReader

    async def wait(self) -> int:
        """The exit code, as soon as the process itself ends, even if a child still holds its pipes."""

    async def kill(self) -> None:
        """Ends the process and its process group. Closing the sandbox ends whatever escaped that."""


LINE_LIMIT = 16 * 1024 * 1024
BUFFER_BYTES = 1024 * 1024  # a reader holds about twice this before the process has to wait


class Sandbox(Protocol):
    """Its processes share one network and temp folder, so a service is reachable from the others."""

    temp: Path | None  # None where it is kept in memory, and counts against the memory limit
    hosts_used: set[str]
    hosts_blocked: set[str]

    @property
    def out_of_memory(self) -> bool:
        """Whether its processes were killed for passing the memory limit."""

    async def start(
        self,
        command: Sequence[str] | str,
        *,
        env: Mapping[str, str] | None = None,
        merge_stderr: bool = False,
    ) -> Process:
        """Starts a program, or for a string the platform's shell, in the working directory.

        The environment is an allowlist (with HOME, PORT and the temp folder), then the spec's, then `env`.
        Raises FileNotFoundError where the program does not exist.
        """


class Containment(Protocol):
    @property
    def report(self) -> ContainmentReport: ...

    def open(self, spec: SandboxSpec) -> AbstractAsyncContextManager[Sandbox]:
        """When the block ends, for any reason, everything started in it is dead."""


async def despite_cancellation(work: Awaitable[T]) -> T:
    """A caller takes its snapshot next, so even a cancelled one must not go on while processes live."""
    task = asyncio.ensure_future(work)
    try:
        return await asyncio.shield(task)
    finally:
        while not task.done():
            with suppress(asyncio.CancelledError):
                await asyncio.shield(asyncio.gather(task, return_exceptions=True))
