"""The agents' record. Its rows repeat parts of the missions, so that they can be added up."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import asdict

from pydantic import ValidationError
from sqlalchemy import ColumnElement, RowMapping, case, delete, func, select

from launchrail_bot import scheduling
from launchrail_bot.missions.agent_stats import attempts
from launchrail_bot.missions.auto_agent import RECORD_DAYS, AgentScore
from launchrail_bot.missions.model import Mission
from launchrail_bot.store import missions, runners, tables, timestamps
from launchrail_bot.store.database import Transaction
from launchrail_bot.store.tables import record
from launchrail_protocol.durations import DAY
from launchrail_protocol.text import storable

FILLED_DOWN_TO = "record filled down to"  # a mission's number
BATCH = 50


def save(tx: Transaction, before: Mission, mission: Mission) -> None:
    if (before.created_at, attempts(before)) != (mission.created_at, attempts(mission)):
        tx.execute(delete(record).where(record.c.mission_id == mission.id))
        _add(tx, mission)


def _add(tx: Transaction, mission: Mission) -> None:
    place = {
        "mission_id": mission.id,
        "project_id": mission.project.id,
        "day": int(mission.created_at // DAY),
    }
    for number, attempt in enumerate(attempts(mission)):
        row = {**asdict(attempt), "model": attempt.model and storable(attempt.model)}
        tx.insert_new(record, number=number, **place, **row)


def fill(tx: Transaction) -> bool:
    """Adds a batch of the missions from before there was a record, newest first. False once all are in."""
    number, reached = tables.missions.c.id, timestamps.get(tx, FILLED_DOWN_TO)
    if reached == 0:
        return False
    earlier = select(number) if reached is None else select(number).where(number < int(reached))
    batch = tx.execute(earlier.order_by(number.desc()).limit(BATCH)).scalars().all()
    for each in batch:
        with suppress(ValidationError):  # one damaged mission must not keep out the rest
            _add(tx, missions.get(tx, each))
    timestamps.put(tx, FILLED_DOWN_TO, min(batch, default=0))
    return bool(batch)


def _count(condition: ColumnElement[bool]) -> ColumnElement[int]:
    return func.count(case((condition, 1)))


def by_day(tx: Transaction, projects: Collection[int], first_day: int) -> Sequence[RowMapping]:
    """Sums for each project, agent, model and day."""
    c = record.c
    keys = (c.project_id, c.agent, c.model, c.day)
    query = select(
        *keys,
        func.count().label("missions"),
        func.count(c.first_try).label("judged"),
        _count(c.first_try).label("green"),
        _count(c.merged).label("merged"),
        func.count(c.won).label("races"),
        _count(c.won).label("races_won"),
        _count(c.unpriced).label("unpriced"),
        func.sum(c.usd).label("usd"),
        func.sum(c.seconds).label("seconds"),
    )
    wanted = (c.project_id.in_(projects), c.day >= first_day)
    return tx.execute(query.where(*wanted).group_by(*keys)).mappings().all()


def scores(tx: Transaction, mission: Mission, lease: float) -> list[AgentScore]:
    """Of the agents that could take the mission."""
    c, decided = record.c, record.c.went_well.is_not(None)
    query = select(
        c.agent,
        func.count().label("missions"),
        _count(decided).label("decided"),
        _count(c.went_well).label("went_well"),
        _count(decided & c.unpriced).label("unpriced"),
        func.sum(case((decided, c.usd))).label("usd"),
    ).where(c.project_id == mission.project.id, c.day > int(tx.now // DAY) - RECORD_DAYS, c.default_model)
    known = {
        row.agent: AgentScore(
            row.agent, row.missions, row.decided, row.went_well, None if row.unpriced else row.usd
        )
        for row in tx.execute(query.group_by(c.agent))
    }
    return [known.get(name, AgentScore(name)) for name in _able_agents(tx, mission, lease)]


def _able_agents(tx: Transaction, mission: Mission, lease: float) -> list[str]:
    """Those that can start now or, if none can, those that may later."""
    ready, later = list[str](), list[str]()
    for runner in runners.everyone(tx):
        status = runner.status
        if status is None or not scheduling.serves(runner.repositories, mission.project.name):
            continue
        names = [offer.name for offer in status.agents]
        has_tags = {*status.tags, *names}.issuperset(mission.options.on)
        if has_tags and (status.takes_public or not mission.project.public):
            later += names
            if runner.seen_at >= tx.now - lease and not runner.draining:
                ready += [name for name in names if runner.paused_agents.get(name, 0) <= tx.now]
    return list(dict.fromkeys(ready or later))
