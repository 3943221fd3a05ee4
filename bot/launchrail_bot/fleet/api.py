"""The routes that runners call. Every write names its job and attempt."""

from importlib.metadata import version
from typing import Annotated, TypeVar

from fastapi import APIRouter, Depends, HTTPException, Path, Request, Response
from pydantic import BaseModel, ValidationError

from launchrail_bot.bot import Bot
from launchrail_bot.fleet import claims, gateway, leases
from launchrail_bot.forge import GitService
from launchrail_bot.http import read_body
from launchrail_bot.store import jobs, logs, missions, pools, projects, run_files, runners
from launchrail_bot.store.database import Transaction
from launchrail_bot.store.jobs import Attempt
from launchrail_protocol import fleet
from launchrail_protocol.api import LogPart
from launchrail_protocol.jobs import CodeJob, Job, RunJob
from launchrail_protocol.results import JobResult, checksum
from launchrail_protocol.text import one_line, storable

M = TypeVar("M", bound=BaseModel)

MAX_MESSAGE = 8 * 1024 * 1024
MAX_NAME = 64


async def _message(request: Request, model: type[M], limit: int = MAX_MESSAGE) -> M:
    try:
        return model.model_validate_json(await _checked_body(request, limit))
    except ValidationError as error:
        raise HTTPException(
            422, f"The message is not a valid {model.__name__}: {error.errors()[0]['msg']}"
        ) from None


async def _checked_body(request: Request, limit: int) -> bytes:
    body = await read_body(request, limit)
    if request.headers.get(fleet.CHECKSUM_HEADER) != checksum(body):
        raise HTTPException(400, "The body does not match its checksum. Send it again.")
    return body


async def _same_protocol(request: Request) -> None:
    theirs = request.headers.get(fleet.VERSION_HEADER)
    if theirs != str(fleet.PROTOCOL_VERSION):
        newer = (theirs or "").isdecimal() and int(theirs or 0) > fleet.PROTOCOL_VERSION
        fix = "Upgrade the bot" if newer else f"Upgrade this runner to Launchrail {version('launchrail')}"
        raise HTTPException(
            426,
            f"{fix}: the bot speaks runner protocol {fleet.PROTOCOL_VERSION}, and the runner {theirs or 'none'}. "
            "Its unfinished work is kept, and goes on after the upgrade.",
        )


def _identify(tx: Transaction, request: Request) -> int:
    runner_id = runners.identify(tx, request.headers.get("authorization", "").removeprefix("Bearer "))
    if runner_id is None:
        raise HTTPException(
            401, "This runner's credential is unknown or revoked. Enrol it again with a new token."
        )
    return runner_id


def _log_part(job: Job) -> LogPart:
    """In a run beside the change as it is, tests are often meant to fail."""
    if isinstance(job, RunJob):
        spec = job.spec
        compares = spec.commit == spec.base or spec.tests_from or spec.extra_test or spec.faults
        return "comparisons" if compares else "work"
    return "review" if job.kind == "review" else "work"


def router(bot: Bot) -> APIRouter:
    routes = APIRouter(prefix=fleet.PREFIX, include_in_schema=False)
    versioned = [Depends(_same_protocol)]

    async def own_attempt(
        request: Request, job: str, attempt: Annotated[int, Path(ge=1, lt=2**31)]
    ) -> Attempt:
        def find(tx: Transaction) -> Attempt:
            runner_id, found = _identify(tx, request), jobs.attempt(tx, storable(job), attempt)
            if found is None or found.runner_id != runner_id:
                raise HTTPException(404, "This runner holds no such lease.")
            return found

        return await bot.db.read(find)

    leased = APIRouter(prefix="/jobs/{job}/{attempt}")
    Own = Annotated[Attempt, Depends(own_attempt)]

    @routes.post("/enrol", dependencies=versioned)
    async def enrol(request: Request) -> fleet.Credential:
        enrolment = await _message(request, fleet.Enrolment, limit=4096)
        name = one_line(enrolment.name)[:MAX_NAME]
        if member := await bot.db.write(pools.join, enrolment.token, name):
            return member
        credential = await bot.db.write(runners.enrol, enrolment.token, name)
        if credential is None:
            raise HTTPException(401, "This enrolment token is unknown, used or expired. Ask for a new one.")
        await bot.db.write(missions.record, None, f"Enrolled as runner {credential.runner}", name)
        return credential

    @routes.post("/claim", dependencies=versioned)
    async def claim(request: Request) -> fleet.ClaimReply:
        runner_id = await bot.db.read(_identify, request)
        return await claims.claim(
            bot, runner_id, await _message(request, fleet.Claim), request.is_disconnected
        )

    @leased.post("/heartbeat")
    async def heartbeat(request: Request, own: Own) -> fleet.HeartbeatReply:
        return await leases.heartbeat(bot, own, await _message(request, fleet.Heartbeat))

    @leased.post("/decline")
    async def decline(request: Request, own: Own) -> None:
        await bot.db.write(leases.decline, bot, own, (await _message(request, fleet.Decline)).why)

    @leased.post("/acknowledge")
    async def acknowledge(request: Request, own: Own) -> None:
        await bot.db.write(
            leases.acknowledge, bot, own, (await _message(request, fleet.Acknowledgement)).number
        )

    @leased.post("/log")
    async def log(request: Request, own: Own, offset: int) -> fleet.LogPosition:
        data = await _checked_body(request, fleet.MAX_LOG_CHUNK)
        if not 0 <= offset <= fleet.MAX_LOG_BYTES + fleet.MAX_LOG_CHUNK:
            raise HTTPException(413, "This job's log is full.")
        job = own.job
        size = await bot.db.write(logs.append, job.mission, job.id, own.number, offset, data, _log_part(job))
        return fleet.LogPosition(size=size)

    @leased.post("/salvage")
    async def salvage(own: Own) -> fleet.SalvageBranch:
        return fleet.SalvageBranch(name=await bot.db.write(leases.grant_salvage, own))

    @leased.post("/push")
    async def push(request: Request, own: Own) -> fleet.Push:
        return await leases.announce(bot, own, await _message(request, fleet.Push))

    @leased.post("/result")
    async def result(request: Request, own: Own) -> None:
        await leases.finish(bot, own, await _message(request, JobResult))

    @leased.put("/artifacts/{name}")
    async def keep(request: Request, own: Own, name: str) -> None:
        if isinstance(own.job, RunJob) and any(step.artifacts for step in own.job.recipe.verify or []):
            data = await _checked_body(request, fleet.MAX_ARTIFACT_BYTES)
            if own.reported or not await bot.db.write(run_files.put, own.job, data):
                raise HTTPException(403, "This job may store no more artifacts.")
            return
        if not isinstance(own.job, CodeJob) or own.reported or not fleet.is_kept_work(name, own.job.id):
            raise HTTPException(403, "This job may store only its own bundle and patch.")
        data = await _checked_body(request, fleet.MAX_BUNDLE_BYTES)
        await bot.db.write(projects.put_artifact, own.job.project.id, name, data)

    @leased.get("/artifacts/{name}")
    async def fetch(own: Own, name: str) -> Response:
        job = own.job
        named = [] if isinstance(job, RunJob) else job.brief.images
        bundle = job.start_bundle if isinstance(job, CodeJob) else None
        data = (
            await bot.db.read(projects.artifact, job.project.id, name) if name in (*named, bundle) else None
        )
        if data is None:
            raise HTTPException(404, "This job has no such artifact.")
        return Response(data, media_type="application/octet-stream")

    @leased.get("/git/info/refs")
    async def advertise(request: Request, own: Own, service: GitService) -> Response:
        return await gateway.relay(bot, own, service, request)

    @leased.post("/git/{service}")
    async def exchange(request: Request, own: Own, service: GitService) -> Response:
        return await gateway.relay(bot, own, service, request)

    routes.include_router(leased)
    return routes
