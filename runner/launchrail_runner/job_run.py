"""The supervisor's side of one job: it keeps the lease, relays between bot and worker, and reports."""

import asyncio
from contextlib import suppress

import psutil
import structlog

from launchrail_protocol import fleet
from launchrail_protocol.fleet import Control, Push
from launchrail_protocol.jobs import CodeJob
from launchrail_protocol.results import Checkpoint, CodeReport, Failure, FailureKind, JobResult
from launchrail_runner import disk_cleanup, messages
from launchrail_runner.channel import ChannelClosed
from launchrail_runner.client import BotClient, BotRefused
from launchrail_runner.journal import Journal
from launchrail_runner.load.clock import sleep_awake
from launchrail_runner.load.disk import DiskWatch
from launchrail_runner.messages import Answer, Assignment, Machine, Progress
from launchrail_runner.outbound import authorities
from launchrail_runner.pool import Worker, WorkerPool, WorkerStartError
from launchrail_runner.workspace.remote import Remote

log = structlog.get_logger()

HUNG_SECONDS = 120
DYING_SECONDS = 10
LOG_PAUSE_SECONDS = 0.25
STOP = Control(number=0, action="stop")
RESTARTED = Failure(kind=FailureKind.RUNNER_LOST, message="The runner was restarted during this step.")


class JobRun:
    def __init__(self, journal: Journal, machine: Machine, client: BotClient, pool: WorkerPool) -> None:
        self.job, self.started, self.folders = journal.lease.job, journal.started, journal.folders
        self._worker: Worker | None = None
        self._evicted: list[psutil.Process] | None = None  # killed for filling the disk
        self._in_temp: list[disk_cleanup.Deletion] = []
        self._room_given_back = asyncio.Event()
        self._journal, self._machine, self._client, self._pool = journal, machine, client, pool
        self._path = f"/jobs/{self.job.id}/{journal.lease.attempt}"
        self._controls: asyncio.Queue[Control] = asyncio.Queue()
        self._acknowledged: asyncio.Queue[fleet.Acknowledgement] = asyncio.Queue()
        self._logged = asyncio.Event()
        self._log_complete = asyncio.Event()
        self._heard = False
        self._heartbeats = asyncio.create_task(self._keep_lease())
        self._shipping = asyncio.create_task(self._ship_log())
        self._acknowledging = asyncio.create_task(self._acknowledge())

    def stop(self) -> None:
        self._controls.put_nowait(STOP)

    def processes(self) -> list[psutil.Process]:
        return self._worker.processes() if self._worker else []

    async def evict(self) -> None:
        self._in_temp = await asyncio.to_thread(
            disk_cleanup.bulk_in_temp, self._journal, self._machine.folders
        )
        if self._worker:
            self._evicted = self.processes()
            self._worker.kill()
            for process in self._evicted:
                with suppress(psutil.Error):
                    process.kill()
        await self._room_given_back.wait()

    async def work(self, disks: DiskWatch, *, after_restart: bool) -> JobResult:
        result = self._journal.result()
        if result is None:
            outcome = RESTARTED if after_restart else await self._run_watched(disks)
            if (named := self._journal.progress.deleted) is not None:
                outcome = self._after_cleanup(outcome, named)
            result = outcome if isinstance(outcome, JobResult) else await self._rescue(outcome)
            with suppress(OSError):  # on a full disk the bot can still be told
                self._journal.keep(result)
        self._journal.free_scratch()
        return result

    async def report(self, result: JobResult) -> None:
        """The log and the acknowledgements go first, so that whoever sees the result has seen them."""
        self._log_complete.set()
        self._logged.set()
        await self._shipping
        await self._acknowledged.join()
        try:
            await self._client.tell(f"{self._path}/result", result)
        except BotRefused as refusal:
            log.error("the bot refused a result", job=self.job.id, cause=str(refusal))
        self.abandon()
        await asyncio.to_thread(self._journal.close)

    def abandon(self) -> None:
        for task in (self._heartbeats, self._shipping, self._acknowledging):
            task.cancel()

    async def _run_watched(self, disks: DiskWatch) -> JobResult | Failure:
        try:
            async with disks.over(self):
                outcome = await self._in_worker(rescue=None)
                await asyncio.to_thread(self._give_back_room, outcome)
                return outcome
        finally:
            self._room_given_back.set()

    def _give_back_room(self, outcome: JobResult | Failure) -> None:
        journal, folders = self._journal, self._machine.folders
        if self._evicted is not None:
            psutil.wait_procs(self._evicted, DYING_SECONDS)
        elif not (isinstance(self.job, CodeJob) and disk_cleanup.left_too_much(journal, folders)):
            return  # any other job's folders go when it is reported
        checkpoint = _checkpoint_of(outcome)
        pushed = checkpoint.commit if checkpoint and checkpoint.kind != "bundle" else None
        disk_cleanup.clear(
            journal, folders, pushed, before_agent=journal.progress.agent is None, in_temp=self._in_temp
        )

    def _after_cleanup(self, outcome: JobResult | Failure, named: list[str]) -> JobResult | Failure:
        """A result stands, unless what was deleted may be what kept the work from being pushed."""
        deleted = f" Deleted to make room: {'; '.join(named)}." if named else ""
        if isinstance(outcome, JobResult) and not (named and _is_unpushed(outcome)):
            self._log(f"\nThe runner's disk is nearly full.{deleted}\n")
            return outcome
        return Failure(kind=FailureKind.OUT_OF_DISK, message=f"The runner's disk was nearly full.{deleted}")

    def _log(self, text: str) -> None:
        with suppress(OSError):
            self._journal.append_log(text)
        self._logged.set()

    async def _rescue(self, failure: Failure) -> JobResult:
        if isinstance(self.job, CodeJob):
            outcome = await self._in_worker(rescue=failure)
            if isinstance(outcome, JobResult):
                return outcome
            message = (
                f"{failure.message} Its work could not be salvaged, so its worktree is kept on the runner."
            )
            failure = Failure(kind=FailureKind.SNAPSHOT, message=message, output=outcome.message)
        progress = self._journal.progress
        return JobResult(failure=failure, agent=progress.agent, usage=progress.usage)

    async def _in_worker(self, rescue: Failure | None) -> JobResult | Failure:
        """A Failure where the worker ended without a result."""
        journal, machine, client = self._journal, self._machine, self._client
        trusted = authorities(machine.settings.containment.ca_file, machine.folders.root)
        remote = Remote(f"{client.url}{self._path}/git", client.authorization, trusted, client.proxy)
        assignment = Assignment(journal.lease, machine, remote, journal.scratch, journal.progress, rescue)
        try:
            async with self._pool.take() as worker:
                return await self._talk_to(worker, assignment)
        except WorkerStartError as error:
            message = "No worker process could be started."
            return Failure(kind=FailureKind.CRASH, message=message, output=str(error))
        except ChannelClosed:
            message = f"The worker process ended with code {worker.process.returncode}."
            return Failure(kind=FailureKind.CRASH, message=message)

    async def _talk_to(self, worker: Worker, assignment: Assignment) -> JobResult:
        await worker.channel.send(assignment)
        self._worker = worker
        helpers = [asyncio.create_task(each) for each in (self._pass_controls(worker), self._watch(worker))]
        try:
            while not isinstance(message := await worker.channel.receive(), JobResult):
                self._heard = True
                match message:
                    case messages.Logged(text) if text:
                        self._log(text)
                    case Progress():
                        self._journal.note(message)
                    case fleet.Acknowledgement():
                        self._acknowledged.put_nowait(message)
                    case messages.AskSalvageBranch() | Push() | messages.Upload() | messages.Download():
                        helpers.append(asyncio.create_task(self._answer(worker, message)))
            return message
        finally:
            self._worker = None
            for helper in helpers:
                helper.cancel()

    async def _answer(self, worker: Worker, question: messages.Question) -> None:
        try:
            answer = Answer(await self._ask_bot(question))
        except (BotRefused, OSError) as refusal:
            answer = Answer(refusal=str(refusal))
        with suppress(ChannelClosed):
            await worker.channel.send(answer)

    async def _ask_bot(self, question: messages.Question) -> str:
        client, path = self._client, self._path
        match question:
            case messages.AskSalvageBranch():
                return (await client.ask(f"{path}/salvage", None, fleet.SalvageBranch)).name
            case Push():
                await self._acknowledged.join()  # the announced result may have to stand for the job's
                return (await client.ask(f"{path}/push", question, Push)).model_dump_json()
            case messages.Upload(name, file):
                await client.request("PUT", f"{path}/artifacts/{name}", file.read_bytes())
            case messages.Download(name, file):
                file.write_bytes(await client.request("GET", f"{path}/artifacts/{name}"))
        return ""

    async def _pass_controls(self, worker: Worker) -> None:
        with suppress(ChannelClosed):
            while True:
                await worker.channel.send(await self._controls.get())

    async def _watch(self, worker: Worker) -> None:
        """A worker gives a sign of life every few seconds. One that hangs would keep its lease for ever."""
        while True:
            self._heard = False
            await sleep_awake(HUNG_SECONDS)
            if not self._heard:
                worker.kill()

    async def _keep_lease(self) -> None:
        seen = 0
        with suppress(BotRefused):
            while True:
                beat = fleet.Heartbeat(seen=seen, wait=self._journal.lease.seconds / 3)
                reply = await self._client.ask(f"{self._path}/heartbeat", beat, fleet.HeartbeatReply)
                if reply.superseded:
                    break
                for control in reply.controls:
                    seen = control.number
                    self._controls.put_nowait(control)
        self.stop()

    async def _acknowledge(self) -> None:
        while True:
            acknowledgement = await self._acknowledged.get()
            with suppress(BotRefused):
                await self._client.tell(f"{self._path}/acknowledge", acknowledgement)
            self._acknowledged.task_done()

    async def _ship_log(self) -> None:
        offset = 0
        with suppress(BotRefused):
            while True:
                self._logged.clear()
                if chunk := self._journal.read_log(offset):
                    reply = await self._client.request("POST", f"{self._path}/log?offset={offset}", chunk)
                    offset = fleet.LogPosition.model_validate_json(reply).size
                    if len(chunk) < fleet.MAX_LOG_CHUNK:  # a suite prints a dot for each test
                        with suppress(TimeoutError):
                            await asyncio.wait_for(self._log_complete.wait(), LOG_PAUSE_SECONDS)
                elif self._log_complete.is_set():
                    return
                else:
                    await self._logged.wait()


def _checkpoint_of(outcome: JobResult | Failure) -> Checkpoint | None:
    report = outcome.report if isinstance(outcome, JobResult) else None
    return report.checkpoint if isinstance(report, CodeReport) else None


def _is_unpushed(result: JobResult) -> bool:
    if checkpoint := _checkpoint_of(result):
        return checkpoint.kind == "bundle"
    return result.failure is not None and result.failure.kind in (FailureKind.SNAPSHOT, FailureKind.TOO_LARGE)
