"""The life of a lease: heartbeats, announced pushes, the result, and what happens when it runs out."""

import asyncio

from launchrail_bot.bot import Bot
from launchrail_bot.fleet import quarantine
from launchrail_bot.forge import ForgeRefused
from launchrail_bot.missions import events
from launchrail_bot.store import jobs, projects, runners
from launchrail_bot.store.database import Transaction
from launchrail_bot.store.jobs import Attempt
from launchrail_bot.store.signals import job_topic
from launchrail_protocol.fleet import Heartbeat, HeartbeatReply, Push
from launchrail_protocol.jobs import CodeJob
from launchrail_protocol.results import QUARANTINE, Checkpoint, CodeReport, Failure, FailureKind, JobResult
from launchrail_protocol.wire import NO_COMMIT

MAX_ATTEMPTS = 3
HEADS = "refs/heads/"


class NotGranted(Exception):
    """The lease does not allow this."""


def _locked(tx: Transaction, attempt: Attempt) -> Attempt:
    projects.lock(tx, attempt.job.project.id)
    return jobs.attempt(tx, attempt.job.id, attempt.number) or attempt


async def heartbeat(bot: Bot, attempt: Attempt, beat: Heartbeat) -> HeartbeatReply:
    loop, job_id = asyncio.get_running_loop(), attempt.job.id
    deadline = loop.time() + min(beat.wait, bot.settings.limits.lease / 3)

    def read_reply(tx: Transaction) -> HeartbeatReply:
        now = jobs.attempt(tx, job_id, attempt.number)
        return HeartbeatReply(
            controls=jobs.controls_after(tx, job_id, beat.seen), superseded=not (now and now.current)
        )

    with bot.db.signals.watch(job_topic(job_id)) as changed:
        if not await bot.db.write(jobs.renew, job_id, attempt.number, bot.settings.limits.lease):
            await bot.db.write(_take_back, bot, attempt)
        while True:
            reply = await bot.db.read(read_reply)
            if reply.controls or reply.superseded or bot.closing or loop.time() >= deadline:
                return reply
            await changed.wait(deadline - loop.time())


def _take_back(tx: Transaction, bot: Bot, attempt: Attempt) -> Attempt:
    """A runner that slept past its lease goes on with the job, unless another has claimed it."""
    attempt = _locked(tx, attempt)
    if attempt.current and attempt.state == jobs.QUEUED:
        held = {"runner_id": attempt.runner_id, "lease_until": tx.now + bot.settings.limits.lease}
        jobs.change(tx, attempt.job.id, state=jobs.LEASED, waiting=None, **held)
        name = runners.name_for_missions(tx, runners.get(tx, attempt.runner_id))
        bot.engine.apply(tx, attempt.job.mission, events.JobStarted(attempt.job.id, name))
    return attempt


def decline(tx: Transaction, bot: Bot, attempt: Attempt, why: str) -> None:
    """The runner has no slot or no room after all. Nothing was started, so it is no attempt."""
    attempt = _locked(tx, attempt)
    job = attempt.job
    if attempt.stopping:
        stopped = Failure(kind=FailureKind.STOPPED, message="The job was stopped.")
        _finish(tx, bot, attempt, JobResult(failure=stopped))
    elif attempt.current and attempt.state == jobs.LEASED:
        jobs.forget_attempt(tx, attempt)
        name = runners.name_for_missions(tx, runners.get(tx, attempt.runner_id))
        bot.engine.apply(tx, job.mission, events.JobWaits(job.id, f"{name} handed it back: {why}"))


def acknowledge(tx: Transaction, bot: Bot, attempt: Attempt, number: int) -> None:
    if _locked(tx, attempt).current:
        bot.engine.apply(tx, attempt.job.mission, events.ControlTaken(attempt.job.id, number))


def grant_salvage(tx: Transaction, attempt: Attempt) -> str:
    """Even an attempt that has been replaced may save its work."""
    attempt = _locked(tx, attempt)
    if not isinstance(attempt.job, CodeJob) or attempt.reported:
        raise NotGranted("This job has nothing to salvage.")
    mission = attempt.job.mission
    name = attempt.salvage_branch or f"agent/salvage/{mission}-{jobs.salvages(tx, mission) + 1}"
    jobs.change_attempt(tx, attempt, salvage_branch=name)
    return name


async def announce(bot: Bot, attempt: Attempt, push: Push) -> Push:
    """Returns the one update that the gateway will admit for it."""
    if not isinstance(attempt.job, CodeJob) or push.new == NO_COMMIT:
        raise NotGranted("This job may not push.")
    granted = await quarantine.routed(bot, attempt.job, push)
    await bot.db.write(_grant, bot, attempt, attempt.job, push, granted)
    return granted


def _grant(tx: Transaction, bot: Bot, attempt: Attempt, job: CodeJob, push: Push, granted: Push) -> None:
    attempt = _take_back(tx, bot, attempt)
    if attempt.reported:
        raise NotGranted("This job may not push.")
    if push.ref == f"{HEADS}{attempt.salvage_branch}" and attempt.salvage_branch and push.old == NO_COMMIT:
        if _replaces_side_work(attempt.salvage_push, push):
            raise NotGranted("The salvage branch already holds what the agent set aside.")
        jobs.change_attempt(tx, attempt, salvage_push=granted.model_dump_json())
    elif push.ref != HEADS + job.branch or push.old != (job.branch_head or NO_COMMIT):
        raise NotGranted(f"This job was not granted that update of {push.ref}.")
    elif not attempt.current or attempt.stopping:
        raise NotGranted("This job was stopped or given to another runner. Only its salvage branch is open.")
    else:
        jobs.change_attempt(tx, attempt, branch_push=granted.model_dump_json())


def _replaces_side_work(earlier: Push | None, push: Push) -> bool:
    """The result will name that side work, and only its announcement backs it."""
    report = push.result.report
    return bool(earlier and isinstance(report, CodeReport) and report.side_work and report.checkpoint)


def admits(attempt: Attempt, ref: str, old: str, new: str) -> bool:
    announced = [attempt.salvage_push, attempt.branch_push if attempt.current else None]
    return not attempt.reported and any(
        push and (push.ref, push.old, push.new) == (ref, old, new) for push in announced
    )


async def finish(bot: Bot, attempt: Attempt, result: JobResult) -> None:
    cut_off = result.failure and result.failure.kind in (FailureKind.RUNNER_LOST, FailureKind.CRASH)
    if cut_off and not attempt.reported:
        result = await _landed(bot, attempt, attempt.branch_push) or result
    await bot.db.write(_finish, bot, attempt, result)


def _finish(tx: Transaction, bot: Bot, attempt: Attempt, result: JobResult) -> None:
    attempt = _locked(tx, attempt)
    if attempt.reported:
        return
    job, result = attempt.job, _backed_by_facts(tx, attempt, result)
    jobs.change_attempt(tx, attempt, reported=True)
    failure = result.failure
    if failure and failure.kind is FailureKind.QUOTA and failure.retry_at and result.agent:
        runners.pause_agent(tx, attempt.runner_id, result.agent.name, failure.retry_at)
    if not attempt.current:
        bot.engine.apply(tx, job.mission, events.LateResult(job, result, attempt.runner_id))
        return
    jobs.finish(tx, job.id)
    bot.engine.apply(tx, job.mission, events.JobFinished(job.id, result, attempt.runner_id))


def _backed_by_facts(tx: Transaction, attempt: Attempt, result: JobResult) -> JobResult:
    """Work counts only if it is the push that was announced, or a bundle that is stored here."""

    def backed(checkpoint: Checkpoint) -> bool:
        if checkpoint.kind == "bundle":
            return projects.has_artifact(tx, attempt.job.project.id, checkpoint.location)
        push = attempt.branch_push if checkpoint.kind == "result" else attempt.salvage_push
        return push is not None and (push.ref, push.new) == (checkpoint.ref, checkpoint.commit)

    report = result.report if isinstance(result.report, CodeReport) else CodeReport()
    if all(backed(each) for each in (report.checkpoint, report.side_work) if each):
        return result
    failure = Failure(kind=FailureKind.CRASH, message="The runner reported work that it had not delivered.")
    return result.model_copy(update={"report": None, "failure": failure})


async def _landed(bot: Bot, attempt: Attempt, push: Push | None) -> JobResult | None:
    """The result that was announced with a push, if the forge shows that the push happened."""
    if push is None:
        return None
    source = bot.source(await bot.db.read(projects.get, attempt.job.project.id))
    try:
        if push.ref.startswith(QUARANTINE):
            await source.files(push.new)  # refused where the commit never arrived
            return push.result
        branch = await source.branch(push.ref.removeprefix(HEADS))
    except ForgeRefused:
        return None
    return push.result if branch and branch.commit == push.new else None


async def expire(bot: Bot, attempt: Attempt) -> None:
    landed = await _landed(bot, attempt, attempt.branch_push) or await _landed(
        bot, attempt, attempt.salvage_push
    )
    await bot.db.write(_expire, bot, attempt, landed)


def _expire(tx: Transaction, bot: Bot, attempt: Attempt, landed: JobResult | None) -> None:
    job = attempt.job
    projects.lock(tx, job.project.id)
    jobs.is_queued(tx, job.id)  # locks the row against a heartbeat
    if jobs.expired(tx, job.id) != [attempt]:
        return  # it was renewed, or moved on, while we asked the forge
    if landed:
        _finish(tx, bot, attempt, landed)
    elif attempt.stopping or attempt.number >= MAX_ATTEMPTS:
        kind = FailureKind.STOPPED if attempt.stopping else FailureKind.RUNNER_LOST
        message = (
            "Its runner stopped answering. If that comes back, it will push what it has to a salvage branch."
        )
        jobs.finish(tx, job.id)
        bot.engine.apply(
            tx,
            job.mission,
            events.JobFinished(job.id, JobResult(failure=Failure(kind=kind, message=message))),
        )
    else:
        jobs.requeue(tx, job)
        bot.engine.apply(tx, job.mission, events.JobWaits(job.id, "Its runner stopped answering."))
