"""The audit trail: the rows of history that name who did it. Retention leaves them alone."""

from sqlalchemy import func, select

from launchrail_bot.store.database import Transaction
from launchrail_bot.store.missions import storable
from launchrail_bot.store.tables import history
from launchrail_protocol.admin import AuditEntry


def entries(
    tx: Transaction,
    limit: int,
    before: int | None = None,
    actor: str | None = None,
    mission: int | None = None,
) -> list[AuditEntry]:
    """Newest first. `before` is the id at which the last page ended."""
    query = select(history).where(history.c.actor.is_not(None))
    if before is not None:
        query = query.where(history.c.id < before)
    if actor:
        query = query.where(func.lower(history.c.actor) == func.lower(storable(actor).strip().lstrip("@")))
    if mission is not None:
        query = query.where(history.c.mission_id == mission)
    return [
        AuditEntry(id=row.id, at=row.at, actor=row.actor, mission=row.mission_id, text=row.text)
        for row in tx.execute(query.order_by(history.c.id.desc()).limit(limit))
    ]
