"""Claims jobs within the machine's budget, and gives each to a worker process."""

import asyncio
import platform
import tempfile
import uuid
from collections import defaultdict
from contextlib import AsyncExitStack, ExitStack, suppress
from pathlib import Path

import structlog

from launchrail_protocol.fleet import Claim, ClaimReply, Decline, Lease, RunnerStatus
from launchrail_protocol.jobs import JOB_KINDS, CodeJob
from launchrail_protocol.results import Failure, FailureKind, JobResult
from launchrail_protocol.validation import InputError
from launchrail_runner.client import BotClient, BotRefused
from launchrail_runner.enrolment import Membership
from launchrail_runner.folders import PLATFORM
from launchrail_runner.job_run import JobRun
from launchrail_runner.journal import WORKING_BYTES, Journal
from launchrail_runner.load.budget import HostBudget
from launchrail_runner.load.disk import DiskWatch
from launchrail_runner.load.guardian import Guardian
from launchrail_runner.messages import Machine
from launchrail_runner.pool import WorkerPool
from launchrail_runner.spares import Spares
from launchrail_runner.worktree_cleanup import WorktreeCleanup

log = structlog.get_logger()

CLAIM_SECONDS = 20
ARCHITECTURES = {"x86_64": "x64", "amd64": "x64", "aarch64": "arm64"}


class Supervisor:
    def __init__(self, machine: Machine, membership: Membership) -> None:
        settings = machine.settings
        self._machine = machine
        self._client = BotClient(membership.url, membership.secret, settings.containment.ca_file)
        self._budget = HostBudget(settings.budget.limits(), settings.budget_folder)
        self._guardian = Guardian(settings.guardian, machine.folders.root)
        self.pool = WorkerPool()
        root = machine.folders.root
        self._disks = DiskWatch([root, root.parent, Path(tempfile.gettempdir())])
        self._worktrees = WorktreeCleanup(machine.folders, self._worktree_removed)
        self._spares = Spares(machine.folders, self._guardian)
        self._turns: defaultdict[int, asyncio.Lock] = defaultdict(asyncio.Lock)  # one code job a worktree
        self._runs: dict[JobRun, asyncio.Task[None]] = {}
        self._changed = asyncio.Event()
        self._signals = 0
        self._task: asyncio.Task[object] | None = None

    def wind_down(self) -> None:
        """The first call drains, the second stops the jobs and salvages, the third leaves at once."""
        self._signals += 1
        self._changed.set()
        running = [run.job.id for run in self._runs]
        if self._signals == 1 and running:
            log.info("draining; signal again to stop these jobs and salvage their work", jobs=running)
        elif self._signals == 2:
            log.info("stopping; signal again to leave now and salvage at the next start", jobs=running)
            for run in self._runs:
                run.stop()
        elif self._signals > 2 and self._task:
            self._task.cancel()

    async def run(self) -> None:
        report = self._machine.containment.report
        log.info(
            "runner started", agents=list(self._machine.agents), containment=report.level, by=report.mechanism
        )
        for gap in report.gaps:
            log.warning(f"containment gap: {gap}")
        for name, agent in self._machine.agents.items():
            if fix := agent.missing_credential:
                log.warning(f"{name} has no key or login, so it is not offered. {fix}")
        self._task = asyncio.current_task()
        async with AsyncExitStack() as stack:
            stack.push_async_callback(self._client.aclose)
            await stack.enter_async_context(self.pool)
            await stack.enter_async_context(self._spares)
            stack.callback(asyncio.create_task(self._guardian.run()).cancel)
            stack.push_async_callback(self._abandon_runs)
            for journal in Journal.unfinished(self._machine.folders):
                self._begin(journal, slot=None)
            try:
                await self._claim_jobs()
            except BotRefused as refusal:
                raise InputError(str(refusal)) from None
            while self._runs:
                await asyncio.wait(self._runs.values())

    async def _abandon_runs(self) -> None:
        """Their journals stay, so the next start salvages them."""
        tasks = list(self._runs.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _claim_jobs(self) -> None:
        claim_id = uuid.uuid4().hex
        while not self._signals:
            reply = await self._claim(claim_id)
            if reply is not None and await self._take(reply):
                claim_id = uuid.uuid4().hex
        if self._runs:
            # Tells the bot that we are draining, and picks up a lease that crossed the signal.
            await self._take(await self._client.ask("/claim", self._describe(claim_id, wait=0), ClaimReply))

    async def _claim(self, claim_id: str) -> ClaimReply | None:
        """None where this runner's state changed first. The same id then gets any lease that was missed."""
        self._changed.clear()
        asking = asyncio.create_task(
            self._client.ask("/claim", self._describe(claim_id, CLAIM_SECONDS), ClaimReply)
        )
        changes = (self._budget.changed(), self._guardian.changed(), self._changed.wait())
        waiting: list[asyncio.Task[object]] = [asking, *map(asyncio.create_task, changes)]
        try:
            await asyncio.wait(waiting, return_when=asyncio.FIRST_COMPLETED)
            return asking.result() if asking.done() else None
        finally:
            for task in waiting:
                task.cancel()

    def _describe(self, claim_id: str, wait: float) -> Claim:
        machine, report = self._machine, self._machine.containment.report
        architecture = platform.machine().lower()
        status = RunnerStatus(
            platform=PLATFORM,
            tags=[
                PLATFORM,
                ARCHITECTURES.get(architecture, architecture),
                *map(str.lower, machine.settings.tags),
            ],
            agents=[agent.offer for agent in machine.agents.values() if not agent.missing_credential],
            kinds=JOB_KINDS,
            containment=report,
            takes_public=machine.settings.containment.admits_public_repositories(report),
            budget=self._budget.limits,
            free=self._budget.free(),
            paused="It is shutting down." if self._signals else self._guardian.paused,
        )
        busy = {run.job.mission for run in self._runs}
        return Claim(
            id=claim_id,
            status=status,
            running=[run.job.id for run in self._runs],
            worktrees=[mission for mission in self._worktrees.missions() if mission not in busy],
            needs_room=self._guardian.disk_low and not self._worktrees.removing,
            wait=wait,
        )

    def _worktree_removed(self) -> None:
        if self._guardian.disk_low:
            self._guardian.check()
            self._changed.set()  # to ask for another, if that was not enough

    async def _take(self, reply: ClaimReply) -> bool:
        self._budget.limits = {**self._machine.settings.budget.limits(), **(reply.budget or {})}
        for mission in reply.finished_missions:
            self._worktrees.clean_up(mission)
            self._turns.pop(mission, None)
        if reply.lease:
            await self._accept(reply.lease)
        return reply.lease is not None

    async def _accept(self, lease: Lease) -> None:
        slot = self._budget.try_take(lease.job.weight)
        if slot is None:  # another runner on this machine was quicker
            await self._decline(lease, f"The {lease.job.weight} budget is in use.")
            return
        try:
            journal = Journal.begin(self._machine.folders, lease)
        except OSError as error:
            slot.close()
            log.error("a job cannot be recorded, so it is handed back", job=lease.job.id, cause=str(error))
            self._guardian.write_refused(len(lease.model_dump_json()) + WORKING_BYTES)
            await self._decline(lease, f"It cannot write to its disk ({error.strerror}).")
        else:
            self._begin(journal, slot)

    async def _decline(self, lease: Lease, why: str) -> None:
        with suppress(BotRefused):
            await self._client.tell(f"/jobs/{lease.job.id}/{lease.attempt}/decline", Decline(why=why))

    def _begin(self, journal: Journal, slot: ExitStack | None) -> None:
        """A job from before a restart has no slot, because salvage does not wait for room."""
        run = JobRun(journal, self._machine, self._client, self.pool)
        if self._signals > 1:
            run.stop()
        self._runs[run] = asyncio.create_task(self._work_and_report(run, slot))

    async def _work_and_report(self, run: JobRun, slot: ExitStack | None) -> None:
        job = run.job
        log.info("job taken", job=job.id, kind=job.kind, project=job.project.name)
        try:
            result = await self._work(run, slot)
            await run.report(result)
            log.info("job ended", job=job.id, failure=result.failure.kind.value if result.failure else None)
        except Exception:
            log.exception("a job was dropped; its journal is kept for the next start", job=job.id)
        finally:
            run.abandon()
            del self._runs[run]
            self._changed.set()

    async def _work(self, run: JobRun, slot: ExitStack | None) -> JobResult:
        job = run.job
        try:
            async with AsyncExitStack() as held:
                if slot:
                    held.enter_context(slot)
                if isinstance(job, CodeJob):
                    await held.enter_async_context(self._turns[job.mission])
                    await self._worktrees.reserve(job.mission, job.project.id)
                    self._spares.want(job.project.id, job.base)
                    # Once more at the end, as a first fetch can outlast the delay.
                    held.callback(self._spares.want, job.project.id, job.base)
                return await run.work(self._disks, after_restart=slot is None)
        except OSError as error:
            message = f"The runner cannot use its own folder: {error}"
            return JobResult(failure=Failure(kind=FailureKind.CRASH, message=message))
