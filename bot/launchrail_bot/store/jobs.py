"""The job queue, leases, and the numbered controls that reach a running job."""

import json
from collections.abc import Sequence
from functools import cache
from typing import Any

from pydantic import BaseModel, Json
from sqlalchemy import Row, Select, bindparam, delete, func, insert, select, update

from launchrail_bot import scheduling
from launchrail_bot.scheduling import QueuedJob
from launchrail_bot.store.database import Transaction
from launchrail_bot.store.signals import job_topic, queue_topic
from launchrail_bot.store.tables import attempts, controls, jobs, projects
from launchrail_protocol.fleet import Control, Push
from launchrail_protocol.jobs import CodeJob, Job, RunJob
from launchrail_protocol.wire import Weight

QUEUED, LEASED, DONE = "queued", "leased", "done"

_CHANGE = update(jobs).where(jobs.c.id == bindparam("job"))
_CURRENT = ((jobs.c.state != DONE) & (jobs.c.attempt == attempts.c.number)).label("current")
_ATTEMPTS = select(attempts, jobs.c.spec.label("job"), jobs.c.state, jobs.c.stopping, _CURRENT).join_from(
    attempts, jobs, jobs.c.id == attempts.c.job_id
)
_ATTEMPT = _ATTEMPTS.where(attempts.c.job_id == bindparam("job"), attempts.c.number == bindparam("number"))
_CLAIMED = _ATTEMPTS.where(
    attempts.c.runner_id == bindparam("runner"), attempts.c.claim == bindparam("claim")
)


class Attempt(BaseModel, frozen=True, from_attributes=True):
    """One runner's go at a job."""

    job: Json[Job]
    number: int
    runner_id: int
    state: str  # of the job
    current: bool  # the job is unfinished and has no newer attempt
    reported: bool
    stopping: bool
    salvage_branch: str | None
    branch_push: Json[Push] | None
    salvage_push: Json[Push] | None


def enqueue(tx: Transaction, job: Job, priority: int, prefer_runner: int | None) -> None:
    agent = None if isinstance(job, RunJob) else job.agent.name or scheduling.ANY_AGENT
    if isinstance(job, CodeJob) and job.weight == "light":
        agent = None  # it only pushes
    row = {
        "id": job.id,
        "mission_id": job.mission,
        "project_id": job.project.id,
        "spec": job.model_dump_json(),
        "state": QUEUED,
        "weight": job.weight,
        "needs": json.dumps([agent, sorted(set(job.tags)), job.kind]),
        "priority": priority,
        "rank": scheduling.rank(tx.now, priority),
        "prefer_runner": prefer_runner,
        "queued_at": tx.now,
    }
    tx.execute(insert(jobs), row)
    tx.signal(queue_topic(job.weight))


def requeue(tx: Transaction, job: Job, **values: Any) -> None:
    change(tx, job.id, state=QUEUED, lease_until=None, waiting=None, **values)
    tx.signal(queue_topic(job.weight))


def change(tx: Transaction, job_id: str, **values: Any) -> None:
    tx.execute(_CHANGE, {"job": job_id, **values})


def finish(tx: Transaction, job_id: str) -> None:
    change(tx, job_id, state=DONE, lease_until=None, waiting=None)
    tx.execute(delete(controls).where(controls.c.job_id == job_id))
    tx.signal(job_topic(job_id))


def send_control(tx: Transaction, job_id: str, control: Control) -> None:
    tx.execute(
        insert(controls), {"job_id": job_id, "number": control.number, "payload": control.model_dump_json()}
    )
    if control.action == "stop":
        change(tx, job_id, stopping=True)
    tx.signal(job_topic(job_id))


def controls_after(tx: Transaction, job_id: str, seen: int) -> list[Control]:
    query = select(controls.c.payload).where(controls.c.job_id == job_id, controls.c.number > seen)
    return [
        Control.model_validate_json(text) for text in tx.execute(query.order_by(controls.c.number)).scalars()
    ]


def is_queued(tx: Transaction, job_id: str) -> bool:
    return tx.execute(select(jobs.c.state).where(jobs.c.id == job_id).with_for_update()).scalar() == QUEUED


def queued_missions(tx: Transaction, project_id: int) -> list[int]:
    queued = select(jobs.c.mission_id).where(jobs.c.state == QUEUED, jobs.c.project_id == project_id)
    return sorted(set(tx.execute(queued).scalars()))


_KIND = (jobs.c.project_id, jobs.c.weight, jobs.c.needs, jobs.c.prefer_runner)
_LISTED = (
    select(*jobs.c["id", "mission_id", "priority", "queued_at", "waiting"], *_KIND)
    .add_columns(projects.c.name, projects.c.public)
    .join(projects, projects.c.id == jobs.c.project_id)
    .order_by(jobs.c.rank)
)


@cache
def _front() -> Select[*tuple[Any, ...]]:
    place = func.row_number().over(partition_by=_KIND, order_by=(jobs.c.rank, jobs.c.id)).label("place")
    wanted = (jobs.c.weight.in_(bindparam("weights")), jobs.c.id.not_in(bindparam("excluding")))
    queue = select(jobs.c.id, place).where(jobs.c.state == QUEUED, *wanted).subquery()
    return _LISTED.where(jobs.c.id.in_(select(queue.c.id).where(queue.c.place == 1)))


def front_of_queue(tx: Transaction, weights: Sequence[Weight], excluding: list[str]) -> list[QueuedJob]:
    """Of jobs that are alike to the scheduler only the first, as no other could be picked."""
    return [_queued(row) for row in tx.execute(_front(), {"weights": weights, "excluding": excluding})]


def reasons_given(tx: Transaction, queued_before: float) -> list[tuple[QueuedJob, str | None]]:
    """One job for each kind and each reason for waiting that was last given."""
    queued = (jobs.c.state == QUEUED, jobs.c.queued_at < queued_before)
    examples = select(func.min(jobs.c.id)).where(*queued).group_by(*_KIND, jobs.c.waiting)
    return [(_queued(row), row.waiting) for row in tx.execute(_LISTED.where(jobs.c.id.in_(examples)))]


def whole_queue(tx: Transaction) -> list[tuple[QueuedJob, int, str | None]]:
    """Each with its mission, and the reason for waiting that was last given."""
    rows = tx.execute(_LISTED.where(jobs.c.state == QUEUED))
    return [(_queued(row), row.mission_id, row.waiting) for row in rows]


def _queued(row: Row[*tuple[Any, ...]]) -> QueuedJob:
    agent, tags, job_kind = json.loads(row.needs)
    return QueuedJob(
        id=row.id,
        project_id=row.project_id,
        project=row.name,
        public=row.public,
        weight=row.weight,
        tags=tuple(tags),
        agent=agent,
        job_kind=job_kind,
        priority=row.priority,
        queued_at=row.queued_at,
        prefer_runner=row.prefer_runner,
    )


def lease(tx: Transaction, job_id: str, runner_id: int, claim: str, seconds: float) -> Attempt | None:
    """None where the job is no longer queued."""
    values = {"state": LEASED, "runner_id": runner_id, "lease_until": tx.now + seconds, "waiting": None}
    taken = (
        update(jobs)
        .where(jobs.c.id == job_id, jobs.c.state == QUEUED)
        .values(attempt=jobs.c.attempt + 1, **values)
    )
    row = tx.execute(taken.returning(jobs.c.attempt, jobs.c.mission_id)).first()
    if row is None:
        return None
    keys = {"job_id": job_id, "number": row.attempt, "mission_id": row.mission_id}
    tx.execute(insert(attempts), {**keys, "runner_id": runner_id, "claim": claim})
    tx.signal(job_topic(job_id))
    return attempt(tx, job_id, row.attempt)


def forget_attempt(tx: Transaction, which: Attempt) -> None:
    """Puts the job back in the queue as if it had never been leased to this attempt."""
    requeue(tx, which.job, attempt=which.number - 1)
    tx.execute(delete(attempts).where(attempts.c.job_id == which.job.id, attempts.c.number == which.number))


def renew(tx: Transaction, job_id: str, number: int, seconds: float) -> bool:
    ours = (jobs.c.id == job_id, jobs.c.attempt == number, jobs.c.state == LEASED)
    return bool(tx.execute(update(jobs).where(*ours).values(lease_until=tx.now + seconds)).rowcount)


def expired(tx: Transaction, job_id: str | None = None) -> list[Attempt]:
    conditions = [jobs.c.state == LEASED, jobs.c.lease_until < tx.now, attempts.c.number == jobs.c.attempt]
    rows = tx.execute(_ATTEMPTS.where(*conditions, *([jobs.c.id == job_id] if job_id else [])))
    return [Attempt.model_validate(row) for row in rows]


def attempt(tx: Transaction, job_id: str, number: int) -> Attempt | None:
    row = tx.execute(_ATTEMPT, {"job": job_id, "number": number}).first()
    return Attempt.model_validate(row) if row else None


def claimed(tx: Transaction, runner_id: int, claim: str) -> Attempt | None:
    row = tx.execute(_CLAIMED, {"runner": runner_id, "claim": claim}).first()
    return Attempt.model_validate(row) if row else None


def change_attempt(tx: Transaction, which: Attempt, **values: Any) -> None:
    tx.execute(
        update(attempts).where(attempts.c.job_id == which.job.id, attempts.c.number == which.number), values
    )


def salvages(tx: Transaction, mission_id: int) -> int:
    counted = select(func.count(attempts.c.salvage_branch)).where(attempts.c.mission_id == mission_id)
    return tx.execute(counted).scalar_one()


def loads(tx: Transaction) -> dict[tuple[int, Weight], int]:
    """How many jobs of each weight each runner holds."""
    kind = (jobs.c.runner_id, jobs.c.weight)
    rows = tx.execute(select(*kind, func.count()).where(jobs.c.state == LEASED).group_by(*kind))
    return {(runner, weight): count for runner, weight, count in rows}
