"""What a step has to work with: its job, its log, its sandboxes, and the line to the supervisor."""

import asyncio
import traceback
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import ExitStack, asynccontextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any, ParamSpec, Self, TypeVar

from launchrail_protocol.fleet import MAX_LOG_BYTES, Acknowledgement, Control
from launchrail_protocol.jobs import RunJob
from launchrail_protocol.masking import StreamMasker, mask
from launchrail_protocol.results import Failure, FailureKind, JobFailed, JobResult, Report
from launchrail_protocol.text import storable
from launchrail_runner import messages
from launchrail_runner.agents.turn import Turn
from launchrail_runner.channel import Channel
from launchrail_runner.containment.base import Sandbox, SandboxSpec, despite_cancellation
from launchrail_runner.containment.environment import proxy_logins
from launchrail_runner.load.clock import sleep_awake
from launchrail_runner.load.disk import space
from launchrail_runner.messages import Answer, Assignment
from launchrail_runner.settings import RepositorySettings
from launchrail_runner.workspace.mirror import Mirror
from launchrail_runner.workspace.remote import RemoteUnreachable

P = ParamSpec("P")
T = TypeVar("T")

ALIVE_SECONDS = 10
GRACE_SECONDS = 5  # for an agent to end its turn and report what it used
LOG_PIECE = 64 * 1024
MAX_REMOTE_PAUSE = 10


class NotGranted(JobFailed):
    def __init__(self, message: str) -> None:
        super().__init__(FailureKind.PUSH_REFUSED, message)


def failure_of(error: Exception) -> Failure:
    """Anything but JobFailed is a fault of the runner's own, and comes with its traceback."""
    if isinstance(error, JobFailed):
        return error.failure
    output = "".join(traceback.format_exception(error))
    return Failure(kind=FailureKind.CRASH, message=f"The runner failed: {error}", output=output)


async def in_thread(work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """If cancelled it still lets the thread finish, so that salvage never runs beside a git command."""
    return await despite_cancellation(asyncio.to_thread(work, *args, **kwargs))


class JobContext:
    def __init__(self, assignment: Assignment, channel: Channel) -> None:
        self.lease, self.job = assignment.lease, assignment.lease.job
        self.machine, self.remote, self.scratch = assignment.machine, assignment.remote, assignment.scratch
        self.progress, self.rescue = assignment.progress, assignment.rescue
        # A fork's reviewer only reads, and needs the operator's way to its model.
        self.untrusted = self.job.fork and isinstance(self.job, RunJob)
        self.repository = self.machine.settings.for_repository(self.job.project.name)
        if self.untrusted:
            self.repository = RepositorySettings()
        self.turn: Turn | None = None  # while an agent is running
        self.waiting_controls: list[Control] = []  # came while no agent was listening
        self.at_end = ExitStack()  # runs once the job's processes are dead
        self._channel = channel
        self._ending: asyncio.Future[Failure] = asyncio.get_running_loop().create_future()
        self._answers: asyncio.Queue[Answer] = asyncio.Queue()
        self._masker = StreamMasker(self.secrets)
        # The journal and the bot each keep the log, maybe on this one disk.
        self._log_room = self._log_limit = min(MAX_LOG_BYTES, space(self.machine.folders.root).free // 8)
        if isinstance(self.job, RunJob) and self.job.quiet:
            self._log_room = 0
        self._blocked_hosts: set[str] = set()
        self._background: list[asyncio.Task[None]] = []

    async def __aenter__(self) -> Self:
        self.scratch.mkdir(parents=True, exist_ok=True)
        self._background = [asyncio.create_task(self._listen()), asyncio.create_task(self._show_life())]
        return self

    async def __aexit__(self, *_: object) -> None:
        self.at_end.close()
        await self._send_log(self._masker.flush())
        for task in self._background:
            task.cancel()

    @cached_property
    def mirror(self) -> Mirror:
        job = self.job
        branches = {job.default_branch or job.base_branch: job.config_commit, job.base_branch: job.base}
        return Mirror(self.machine.folders.mirror(job.project.id), branches)

    @property
    def secrets(self) -> list[str]:
        of_agents = [secret for agent in self.machine.agents.values() for secret in agent.secrets]
        return [*of_agents, *self.repository.setup_secrets.values(), *proxy_logins()]

    def result(self, report: Report | None, failure: Failure | None = None) -> JobResult:
        result = JobResult(
            report=report,
            failure=failure,
            agent=self.progress.agent,
            usage=self.progress.usage,
            containment=self.machine.containment.report,
            blocked_hosts=sorted(self._blocked_hosts),
        )
        return JobResult.model_validate(_masked(result.model_dump(), self.secrets))

    # The supervisor

    async def log(self, text: str) -> None:
        for start in range(0, len(text) if self._log_room > 0 else 0, LOG_PIECE):
            await self._send_log(self._masker.feed(text[start : start + LOG_PIECE]))

    async def heading(self, text: str) -> None:
        await self.log(f"\n── {text}\n")

    async def note(self, **progress: object) -> None:
        self.progress = self.progress.model_copy(update=progress)
        await self._channel.send(self.progress)

    async def acknowledge(self, control: int) -> None:
        if control:
            await self._channel.send(Acknowledgement(number=control))

    async def ask(self, question: messages.Question) -> str:
        """Waits for as long as the bot is away."""
        await self._channel.send(question)
        # A question that is given up still takes its own answer, or the next question would get it.
        answer = await asyncio.shield(self._answers.get())
        if answer.refusal is not None:
            raise NotGranted(answer.refusal)
        return answer.value

    async def _send_log(self, text: str) -> None:
        if text and self._log_room > 0:
            self._log_room -= len(text.encode(errors="replace"))
            full = f"\n[The log is full at {self._log_limit // 2**20} MB. The job goes on.]\n"
            await self._channel.send(messages.Logged(text if self._log_room > 0 else full))

    async def _show_life(self) -> None:
        while True:
            await asyncio.sleep(ALIVE_SECONDS)
            await self._channel.send(messages.Logged(""))

    async def _listen(self) -> None:
        while True:
            message = await self._channel.receive()
            if isinstance(message, Answer):
                self._answers.put_nowait(message)
            elif isinstance(message, Control):
                await self.handle_control(message)

    async def handle_control(self, control: Control) -> None:
        if control.action == "stop":
            self.end(FailureKind.STOPPED, "The job was stopped.")
        elif self.turn and control.action == "steer":
            self.turn.steer(control.number, f"{control.author} says:\n\n{control.text}")
        elif self.turn:
            self.turn.interrupt(control.number)
        elif control.action == "steer" or self.progress.agent:
            self.waiting_controls.append(control)
        else:
            self.end(FailureKind.INTERRUPTED, "Interrupted before the agent had started.")
            await self.acknowledge(control.number)

    # Limits

    def end(self, kind: FailureKind, message: str) -> None:
        if not self._ending.done():
            self._ending.set_result(Failure(kind=kind, message=message))

    @property
    def ending(self) -> Failure | None:
        return self._ending.result() if self._ending.done() else None

    def start_clock(self) -> None:
        async def tick() -> None:
            await sleep_awake(self.job.timeout)
            self.end(FailureKind.TIMEOUT, f"The time limit of {format_duration(self.job.timeout)} passed.")

        self._background.append(asyncio.create_task(tick()))

    async def until_ended(self, work: Coroutine[Any, Any, T]) -> T:
        """Raises JobFailed on a stop or a time-out, once everything that `work` started is dead."""
        task = asyncio.create_task(work)
        either: list[asyncio.Future[Any]] = [task, self._ending]
        try:
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if task.done():
                return task.result()
            if self.turn:
                self.turn.interrupt(0)
                await asyncio.wait([task], timeout=GRACE_SECONDS)
        finally:
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)
        raise JobFailed.of(self._ending.result())

    # The world outside

    async def through_gateway(self, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        pause = 0.25
        while True:
            try:
                return await in_thread(work, *args, **kwargs)
            except RemoteUnreachable as error:
                if pause == 1:
                    await self.log(f"{error}\nThe repository cannot be reached. Trying again until it can.\n")
                await asyncio.sleep(pause)
                pause = min(pause * 2, MAX_REMOTE_PAUSE)

    async def fetch(self, *commits: str) -> None:
        await self.through_gateway(
            self.mirror.fetch, self.remote, [self.job.base, self.job.config_commit, *commits]
        )
        await in_thread(self.mirror.refresh_tags, self.remote)

    @asynccontextmanager
    async def sandbox(self, spec: SandboxSpec) -> AsyncIterator[Sandbox]:
        if self.untrusted and not self.machine.containment.report.boundary:
            raise JobFailed(FailureKind.SETUP, "A fork's code runs only on a runner with the full sandbox.")
        spec.home.mkdir(parents=True, exist_ok=True)
        async with self.machine.containment.open(replace(spec, untrusted=self.untrusted)) as sandbox:
            if sandbox.temp:
                await self.note(temp=sandbox.temp)
            try:
                yield sandbox
            except JobFailed:
                if not sandbox.out_of_memory:
                    raise
            finally:
                self._blocked_hosts |= sandbox.hosts_blocked
            if sandbox.out_of_memory:
                limit = self.machine.settings.containment.memory_bytes // 2**20
                raise JobFailed(
                    FailureKind.OUT_OF_MEMORY, f"The job passed its memory limit of {limit:,} MB."
                )


def format_duration(seconds: float) -> str:
    return f"{seconds / 60:g} min" if seconds >= 60 else f"{seconds:g} s"


def _masked(value: Any, secrets: list[str]) -> Any:
    if isinstance(value, dict):
        return {key: _masked(each, secrets) for key, each in value.items()}
    if isinstance(value, list):
        return [_masked(each, secrets) for each in value]
    return mask(storable(value), secrets) if type(value) is str else value
