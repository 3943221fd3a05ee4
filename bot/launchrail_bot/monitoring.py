"""GET /metrics and GET /readyz. Neither needs a token, so neither names a repository, a person or a machine."""

import asyncio
import shutil
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import get_args

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse
from sqlalchemy.exc import SQLAlchemyError

from launchrail_bot.bot import Bot
from launchrail_bot.missions.states import Stage
from launchrail_bot.scheduling import Runner
from launchrail_bot.store import metrics, runners, schema, timestamps
from launchrail_bot.store.database import Transaction
from launchrail_protocol.wire import Weight

MAX_TAGS = 200  # people can type any tag, and each is a series
UNTAGGED = "any"
READY_SECONDS = 3
MIN_FREE_BYTES = 2**20
WEIGHTS: tuple[str, ...] = get_args(Weight)

Metric = tuple[str, str, str, Mapping[str, float]]  # name, meaning, label, and the value for each label


def router(bot: Bot) -> APIRouter:
    routes = APIRouter(include_in_schema=False)
    scraping = asyncio.Lock()  # so that scrapes never take all of the database's readers
    probing = asyncio.Lock()  # and probes never queue up in front of a delivery
    expected = schema.revisions()[-1]

    @routes.get("/metrics")
    async def metrics() -> Response:
        async with scraping:
            text = await bot.db.read(measure, bot.settings.limits.lease)
        return Response(text, media_type="text/plain; version=0.0.4")

    @routes.get("/readyz")
    async def readyz() -> Response:
        obstacle = (
            "The bot is shutting down." if bot.closing else await _database_fault(bot, expected, probing)
        )
        return JSONResponse({"status": obstacle or "ready"}, 503 if obstacle else 200)

    return routes


async def _database_fault(bot: Bot, expected: str, probing: asyncio.Lock) -> str | None:
    fault = "The database is not available."
    try:
        async with asyncio.timeout(READY_SECONDS), probing:
            if await bot.db.read(lambda tx: schema.current_revision(tx.connection)) != expected:
                return "The database has another release's schema. Upgrade this replica."
            # On a full disk a small write can still fit into SQLite's log, when a delivery no longer does.
            file = None if bot.db.shared else bot.db.engine.url.database
            if file and shutil.disk_usage(file).free < MIN_FREE_BYTES:
                return "The database's disk is full."
            fault = "The database cannot be written to."
            await bot.db.write(lambda tx: timestamps.put(tx, "probed", tx.now))
    except (SQLAlchemyError, OSError):  # which a time-out is too
        return fault
    return None


def measure(tx: Transaction, lease: float) -> bytes:
    """Read from the database, so every replica reports the whole installation."""
    from prometheus_client import CollectorRegistry, Gauge, generate_latest

    registry, fleet = CollectorRegistry(), runners.everyone(tx)
    for name, meaning, label, values in (*_jobs(tx, fleet), *_work(tx), *_runners(fleet, tx.now - lease)):
        gauge = Gauge(f"launchrail_{name}", meaning, [label], registry=registry)
        for key, value in values.items():
            gauge.labels(key).set(value)
    return generate_latest(registry)


def _jobs(tx: Transaction, fleet: Sequence[Runner]) -> Iterator[Metric]:
    groups = metrics.job_groups(tx)
    queued, running = [each for each in groups if each.queued], [each for each in groups if not each.queued]
    offered = [tag for each in fleet if each.status for tag in each.status.tags]
    totals, waits = dict.fromkeys(WEIGHTS, 0), dict.fromkeys(WEIGHTS, 0.0)
    for group in groups:
        totals[group.weight] += group.jobs
        waits[group.weight] = max(waits[group.weight], group.oldest_seconds if group.queued else 0)
    yield "jobs_queued", "Waiting jobs, counted under each tag they need.", "tag", _by_tag(queued, offered)
    yield "jobs_running", "Running jobs, counted under each tag they need.", "tag", _by_tag(running, offered)
    yield "jobs", "Waiting and running jobs, each counted once.", "weight", totals
    yield "job_wait_seconds", "The age of the oldest waiting job.", "weight", waits


def _work(tx: Transaction) -> Iterator[Metric]:
    sizes, ages = metrics.backlogs(tx)
    yield "missions", "Missions.", "stage", {each.value: 0 for each in Stage} | metrics.missions_by_stage(tx)
    yield "missions_held", "Missions that are on hold.", "reason", metrics.missions_by_hold(tx)
    yield "backlog", "Items yet to be handled.", "queue", sizes
    yield "backlog_age_seconds", "The age of the oldest item.", "queue", ages


def _runners(fleet: Sequence[Runner], online_since: float) -> Iterator[Metric]:
    states = dict.fromkeys(("online", "paused", "draining", "offline"), 0)
    free = Counter(dict.fromkeys(WEIGHTS, 0))
    for runner in fleet:
        state = _state(runner, online_since)
        states[state] += 1
        if runner.status and state == "online":
            free.update(runner.status.free)
    yield "runners", "Enrolled runners.", "state", states
    yield "slots_free", "Room for more jobs on online runners.", "weight", free


def _by_tag(groups: Sequence[metrics.JobGroup], offered: Sequence[str]) -> dict[str, int]:
    """The tags of runners come first, and are there at zero too."""
    counts = Counter(dict.fromkeys([UNTAGGED, *offered], 0))
    for group in sorted(groups, key=lambda each: -each.jobs):
        counts.update(dict.fromkeys(group.tags or [UNTAGGED], group.jobs))
    return dict(list(counts.items())[:MAX_TAGS])


def _state(runner: Runner, online_since: float) -> str:
    if runner.status is None or runner.seen_at < online_since:
        return "offline"
    return "draining" if runner.draining else "paused" if runner.status.paused else "online"
