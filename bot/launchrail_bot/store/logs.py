"""A mission's log: the output of all its jobs, in the order it arrived."""

from sqlalchemy import ColumnElement, bindparam, func, insert, select, update

from launchrail_bot.store.database import Transaction
from launchrail_bot.store.signals import mission_topic
from launchrail_bot.store.tables import attempts, log_chunks, logs
from launchrail_protocol.api import LogPart

CHUNKS_PER_READ = 256
MAX_TAIL_CHUNKS = 4096

_ATTEMPT = (attempts.c.job_id == bindparam("job"), attempts.c.number == bindparam("attempt"))
_STORED = select(attempts.c.log_size).where(*_ATTEMPT).with_for_update()
_SET_STORED = update(attempts).where(*_ATTEMPT)
_GROW = (
    update(logs)
    .where(logs.c.mission_id == bindparam("mission"))
    .values(size=logs.c.size + bindparam("more"))
    .returning(logs.c.size)
)


def append(
    tx: Transaction,
    mission_id: int,
    job_id: str,
    attempt: int,
    offset: int,
    data: bytes,
    part: LogPart = "work",
) -> int:
    """`offset` counts this attempt's bytes, so a repeated chunk is stored once. Returns the new offset."""
    ours = {"job": job_id, "attempt": attempt}
    stored: int = tx.execute(_STORED, ours).scalar_one()
    fresh = data[max(stored - offset, 0) :]
    if not fresh:
        return stored
    tx.insert_new(logs, mission_id=mission_id, size=0)
    ends_at = tx.execute(_GROW, {"mission": mission_id, "more": len(fresh)}).scalar_one()
    tx.execute(
        insert(log_chunks),
        {"mission_id": mission_id, "ends_at": ends_at, "data": fresh, "at": tx.now, "part": part},
    )
    tx.execute(_SET_STORED, {**ours, "log_size": offset + len(data)})
    tx.signal(mission_topic(mission_id))
    return offset + len(data)


def size(tx: Transaction, mission_id: int) -> int:
    return tx.execute(select(logs.c.size).where(logs.c.mission_id == mission_id)).scalar() or 0


def _chunks(mission_id: int, part: LogPart | None) -> ColumnElement[bool]:
    ours = log_chunks.c.mission_id == mission_id
    return ours & (log_chunks.c.part == part) if part else ours


def start_of_tail(tx: Transaction, mission_id: int, length: int, part: LogPart | None) -> int:
    """The position after which about `length` bytes of that part follow."""
    if part is None:
        return max(size(tx, mission_id) - length, 0)
    sizes = select(log_chunks.c.ends_at, func.length(log_chunks.c.data)).where(_chunks(mission_id, part))
    newest = tx.execute(sizes.order_by(log_chunks.c.ends_at.desc()).limit(MAX_TAIL_CHUNKS)).all()
    for ends_at, count in newest:
        if count >= length:
            return int(ends_at) - length
        length -= count
    return 0 if len(newest) < MAX_TAIL_CHUNKS else int(newest[-1].ends_at)


def read(
    tx: Transaction, mission_id: int, position: int, limit: int, part: LogPart | None = None
) -> tuple[bytes, int]:
    """What follows `position`, in whole chunks of about `limit` bytes together, and the position after it."""
    after = (_chunks(mission_id, part), log_chunks.c.ends_at > position)
    ends = tx.execute(
        select(log_chunks.c.ends_at).where(*after).order_by(log_chunks.c.ends_at).limit(CHUNKS_PER_READ)
    )
    candidates: list[int] = list(ends.scalars())
    if not candidates:
        return b"", position
    last = max((end for end in candidates if end <= position + limit), default=candidates[0])
    wanted = select(log_chunks.c.data, log_chunks.c.ends_at).where(*after, log_chunks.c.ends_at <= last)
    rows = tx.execute(wanted.order_by(log_chunks.c.ends_at))
    return b"".join(data[position - ends_at :] for data, ends_at in rows), last
