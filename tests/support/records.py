"""Rows of the agents' record, as missions would have left them."""

from sqlalchemy import func, insert, select

from launchrail_bot.store import tables
from launchrail_protocol.durations import DAY

MERGED = {
    "model": None,
    "default_model": True,
    "first_try": True,
    "merged": True,
    "went_well": True,
    "won": None,
    "usd": 1,
    "unpriced": False,
    "seconds": 300,
}
CLOSED = {"first_try": False, "merged": False, "went_well": False}


def add_record(tx, project, agent, changes=(), times=1, days_ago=0):
    """Under numbers that no mission of a test reaches."""
    number = tx.execute(select(func.count()).select_from(tables.record)).scalar()
    row = {**MERGED, **dict(changes), "project_id": project, "agent": agent, "day": tx.now // DAY - days_ago}
    for each in range(times):
        tx.execute(insert(tables.record), {**row, "mission_id": 10**6, "number": number + each})
