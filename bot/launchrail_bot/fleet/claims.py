"""A runner asks for work and waits until there is some."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from sqlalchemy import false

from launchrail_bot import scheduling
from launchrail_bot.bot import Bot
from launchrail_bot.forge import FALLBACK_COMMITTER, ForgeError
from launchrail_bot.missions import events
from launchrail_bot.missions.states import Stage
from launchrail_bot.scheduling import QueuedJob, Runner
from launchrail_bot.store import jobs, missions, projects, runners
from launchrail_bot.store.database import Transaction
from launchrail_bot.store.jobs import Attempt
from launchrail_bot.store.signals import RUNNERS, ended_topic, mission_topic, queue_topic
from launchrail_bot.store.tables import missions as mission_table
from launchrail_protocol.fleet import Claim, ClaimReply, Lease
from launchrail_protocol.jobs import CodeJob
from launchrail_protocol.wire import Weight


async def claim(bot: Bot, runner_id: int, request: Claim, gone: Callable[[], Awaitable[bool]]) -> ClaimReply:
    loop, lease = asyncio.get_running_loop(), bot.settings.limits.lease
    deadline = loop.time() + min(request.wait, lease / 3)
    of_worktree = mission_topic if request.needs_room else ended_topic
    topics = (RUNNERS, *map(queue_topic, _room(request)), *map(of_worktree, request.worktrees))
    with bot.db.signals.watch(*topics) as changed:
        await bot.db.write(runners.report, runner_id, request.status, deadline - loop.time())
        attempt = await bot.db.read(jobs.claimed, runner_id, request.id)
        while True:
            runner, job, patience, finished = await bot.db.read(_look, runner_id, request, lease)
            if attempt is None and job and bot.caught_up.is_set() and not await gone():
                attempt = await bot.db.write(_lease, bot, runner_id, request.id, job)
                if attempt is None:
                    continue  # another runner was quicker
            left = deadline - loop.time()
            retuned = runner.budget is not None and not runner.budget.items() <= request.status.budget.items()
            if attempt or finished or retuned or left <= 0 or bot.closing or await gone():
                break
            await changed.wait(min(left, patience))
    return ClaimReply(
        lease=await _describe(bot, attempt) if attempt else None,
        finished_missions=finished,
        budget=dict(runner.budget) if runner.budget else None,
    )


def _room(request: Claim) -> list[Weight]:
    return [weight for weight, free in request.status.free.items() if free]


def _look(
    tx: Transaction, runner_id: int, request: Claim, lease: float
) -> tuple[Runner, QueuedJob | None, float, list[int]]:
    """The runner, its next job, when to look again unasked, and which of its worktrees can go."""
    runner = runners.get(tx, runner_id)
    queue = jobs.front_of_queue(tx, _room(request), request.running)
    needs_others = any(
        each.prefer_runner or tx.now - each.queued_at < scheduling.YIELD_SECONDS for each in queue
    )
    job = scheduling.pick(runner, runners.online(tx, lease) if needs_others else [], queue, tx.now)
    return runner, job, scheduling.look_again_in(runner, queue, tx.now), _unneeded(tx, request)


def _unneeded(tx: Transaction, request: Claim) -> list[int]:
    """A delivered mission's worktree only saves time, so for room they go one by one, the oldest first."""
    if not request.worktrees:
        return []
    here = mission_table.c.id.in_(request.worktrees)
    ended = missions.ids(tx, here, mission_table.c.live == false())
    if ended or not request.needs_room:
        return ended
    return missions.ids(tx, here, mission_table.c.stage == Stage.DELIVERED.value)[:1]


def _lease(tx: Transaction, bot: Bot, runner_id: int, claim_id: str, job: QueuedJob) -> Attempt | None:
    projects.lock(tx, job.project_id)
    runner = runners.get(tx, runner_id, lock=True)
    if repeated := jobs.claimed(tx, runner_id, claim_id):
        return repeated
    if runner.draining:
        return None
    attempt = jobs.lease(tx, job.id, runner_id, claim_id, bot.settings.limits.lease)
    if attempt:
        runners.change(tx, runner_id, served={**runner.served, job.turn: tx.now}, waiting_until=0)
        name = runners.name_for_missions(tx, runner)
        bot.engine.apply(tx, attempt.job.mission, events.JobStarted(job.id, name))
    return attempt


async def _describe(bot: Bot, attempt: Attempt) -> Lease:
    committer = FALLBACK_COMMITTER
    if isinstance(attempt.job, CodeJob):
        # Only the name on the commit suffers; the job reports any real trouble.
        with suppress(ForgeError):
            committer = await bot.source(await bot.db.read(projects.get, attempt.job.project.id)).committer()
    return Lease(
        job=attempt.job, attempt=attempt.number, seconds=bot.settings.limits.lease, committer=committer
    )
