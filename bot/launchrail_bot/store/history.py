"""What happened: a mission's timeline, and the audit trail of the rows that name who did it."""

from sqlalchemy import func, insert, select

from launchrail_bot.store.database import Transaction
from launchrail_bot.store.tables import history
from launchrail_protocol.admin import AuditEntry
from launchrail_protocol.api import TimelineEntry
from launchrail_protocol.text import one_line, storable

MAX_TIMELINE = 500


def record_refusal(tx: Transaction, mission_id: int | None, what: str, reason: str, actor: str) -> None:
    """For the audit trail alone: someone who may not even see a mission must not write in its timeline."""
    text = f"Refused {one_line(what)[:100]}: {one_line(reason)[:300]}"
    row = {"mission_id": mission_id, "at": tx.now, "text": storable(text), "actor": actor, "refused": True}
    tx.execute(insert(history), row)


def audit_trail(
    tx: Transaction,
    limit: int,
    before: int | None = None,
    actor: str | None = None,
    mission: int | None = None,
    only_refused: bool = False,
) -> list[AuditEntry]:
    """Newest first. `before` is the id at which the last page ended."""
    query = select(history).where(history.c.actor.is_not(None))
    if before is not None:
        query = query.where(history.c.id < before)
    if actor:
        query = query.where(func.lower(history.c.actor) == func.lower(storable(actor).strip().lstrip("@")))
    if mission is not None:
        query = query.where(history.c.mission_id == mission)
    if only_refused:
        query = query.where(history.c.refused)
    return [
        AuditEntry(**row._asdict(), mission=row.mission_id)
        for row in tx.execute(query.order_by(history.c.id.desc()).limit(limit))
    ]


def timeline(tx: Transaction, mission_id: int) -> list[TimelineEntry]:
    query = select(history).where(history.c.mission_id == mission_id, ~history.c.refused)
    rows = tx.execute(query.order_by(history.c.id.desc()).limit(MAX_TIMELINE)).all()
    return [TimelineEntry(at=row.at, text=row.text, actor=row.actor) for row in reversed(rows)]
