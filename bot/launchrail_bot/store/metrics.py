"""Counts for the metrics. None of them reads a mission's document."""

import json
from dataclasses import dataclass

from sqlalchemy import false, func, select, true

from launchrail_bot.scheduling import ANY_AGENT
from launchrail_bot.store.database import Transaction
from launchrail_bot.store.jobs import LEASED, QUEUED
from launchrail_bot.store.tables import deliveries, inbox, jobs, missions, outbox


@dataclass(frozen=True)
class JobGroup:
    queued: bool  # else running
    weight: str
    tags: frozenset[str]  # its agent's name is one
    jobs: int
    oldest_seconds: float


def missions_by_stage(tx: Transaction) -> dict[str, int]:
    rows = tx.execute(select(missions.c.stage, func.count()).group_by(missions.c.stage))
    return {row[0]: row[1] for row in rows}


def missions_by_hold(tx: Transaction) -> dict[str, int]:
    held = select(missions.c.hold, func.count()).where(
        missions.c.live == true(), missions.c.hold.is_not(None)
    )
    return {row[0]: row[1] for row in tx.execute(held.group_by(missions.c.hold))}


def job_groups(tx: Transaction) -> list[JobGroup]:
    kind = (jobs.c.state, jobs.c.weight, jobs.c.needs)
    query = select(*kind, func.count(), func.min(jobs.c.queued_at)).where(jobs.c.state.in_([QUEUED, LEASED]))
    groups = []
    for state, weight, needs, count, since in tx.execute(query.group_by(*kind)):
        agent, tags, _ = json.loads(needs)
        named = frozenset([agent, *tags]) - {None, ANY_AGENT}
        groups.append(JobGroup(state == QUEUED, weight, named, count, tx.now - since))
    return groups


def backlogs(tx: Transaction) -> tuple[dict[str, int], dict[str, float]]:
    """The size of each queue, and the age of its oldest item."""
    queues = {
        "deliveries": select(func.count(), func.min(deliveries.c.at)).where(deliveries.c.sorted == false()),
        "inbox": select(func.count(), func.min(inbox.c.queued_at)),
        "outbox": select(func.count(), func.min(outbox.c.queued_at)),
    }
    sizes, ages = {}, {}
    for name, query in queues.items():
        sizes[name], since = tx.execute(query).one()
        ages[name] = max(tx.now - since, 0) if since else 0
    return sizes, ages
