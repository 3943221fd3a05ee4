"""Which commit of a mission each person has looked at."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from sqlalchemy import select, update

from launchrail_bot.store.database import Transaction
from launchrail_bot.store.tables import looks


@dataclass(frozen=True)
class LastViewed:
    commit: str
    before: str | None = None  # the one that they had looked at until then


def of(tx: Transaction, viewer: str, missions: Collection[int]) -> dict[int, LastViewed]:
    rows = tx.execute(select(looks).where(looks.c.viewer == viewer, looks.c.mission_id.in_(missions)))
    return {row.mission_id: LastViewed(row.commit_id, row.before_id) for row in rows}


def begin(tx: Transaction, viewer: str, commits: Mapping[int, str]) -> None:
    """Only where they have looked at none yet."""
    for mission, commit in commits.items():
        tx.insert_new(looks, mission_id=mission, viewer=viewer, commit_id=commit)


def move(tx: Transaction, viewer: str, mission: int, commit: str) -> None:
    begin(tx, viewer, {mission: commit})
    behind = (looks.c.viewer == viewer, looks.c.mission_id == mission, looks.c.commit_id != commit)
    tx.execute(update(looks).where(*behind).values(commit_id=commit, before_id=looks.c.commit_id))
