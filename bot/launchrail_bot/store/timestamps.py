"""Named moments that replicas share."""

from sqlalchemy import select

from launchrail_bot.store.database import Transaction
from launchrail_bot.store.tables import marks


def get(tx: Transaction, name: str) -> float | None:
    return tx.execute(select(marks.c.at).where(marks.c.name == name)).scalar()


def first(tx: Transaction, name: str) -> float:
    """The moment at which this was first asked for."""
    tx.insert_new(marks, name=name, at=tx.now)
    return get(tx, name) or tx.now


def put(tx: Transaction, name: str, at: float) -> None:
    tx.put(marks, name=name, at=at)
