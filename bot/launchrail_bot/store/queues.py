"""The inbox and the outbox: durable queues, in lanes that keep their order and never block each other.

An item that keeps failing is set aside with its strand: the items that must never overtake it.
"""

from dataclasses import dataclass

from sqlalchemy import Table, case, delete, func, insert, or_, select, update

from launchrail_bot.store import projects
from launchrail_bot.store.database import Transaction
from launchrail_bot.store.tables import inbox, lanes, outbox

ASIDE = "aside"


@dataclass(frozen=True)
class Item:
    id: int
    lane: str
    strand: str
    project_id: int
    mission_id: int | None
    payload: str
    attempts: int  # before this one
    faults: int

    @property
    def aside(self) -> bool:
        return self.lane.split(":")[1] == ASIDE


class Queue:
    def __init__(self, table: Table) -> None:
        self.table = table
        self.topic = table.name

    def put(
        self,
        tx: Transaction,
        lane: str,
        strand: str,
        project_id: int,
        payload: str,
        mission_id: int | None = None,
        *,
        coalesce: bool = False,
        delay: float = 0,
    ) -> None:
        """With `coalesce`, an equal item that has not been started stands for this one too."""
        table, not_before = self.table, tx.now + delay if delay else 0
        tx.signal(self.topic)
        if coalesce:
            equal = (table.c.strand == strand, table.c.payload == payload, table.c.attempts == 0)
            waiting = tx.execute(select(table.c.id, table.c.not_before).where(*equal)).first()
            if waiting and not_before < waiting.not_before:
                tx.execute(update(table).where(table.c.id == waiting.id).values(not_before=not_before))
            if waiting:
                return
        row = {
            "strand": strand,
            "project_id": project_id,
            "mission_id": mission_id,
            "payload": payload,
            "not_before": not_before,
        }
        tx.execute(insert(table), {"lane": self._lane_of(tx, strand) or f"{table.name}:{lane}", **row})

    def _lane_of(self, tx: Transaction, strand: str) -> str | None:
        """A strand stays in one lane, even one that was set aside."""
        return tx.execute(select(self.table.c.lane).where(self.table.c.strand == strand).limit(1)).scalar()

    def set_aside(self, tx: Transaction, item: Item) -> None:
        """Gives the item's strand a lane of its own."""
        table, lane = self.table, f"{self.table.name}:{ASIDE}:{item.id}"
        projects.lock(tx, item.project_id)
        tx.execute(update(table).where(table.c.strand == item.strand).values(lane=lane))
        tx.signal(self.topic)

    def lanes_due_in(self, tx: Transaction, holder: str) -> dict[str, float]:
        """Each lane that has items, with the seconds until it can be taken."""
        table = self.table
        held_by_others = case((lanes.c.holder == holder, 0), else_=lanes.c.busy_until)
        query = select(table.c.lane, func.min(table.c.not_before), func.max(held_by_others))
        rows = tx.execute(
            query.join_from(table, lanes, lanes.c.name == table.c.lane, isouter=True).group_by(table.c.lane)
        )
        return {lane: max(not_before, busy_until or 0) - tx.now for lane, not_before, busy_until in rows}

    def start_next(self, tx: Transaction, lane: str, holder: str, lease: float) -> Item | None:
        """Records the attempt before it is made. With nothing to do, gives the lane up."""
        table = self.table
        due = select(table).where(table.c.lane == lane, table.c.not_before <= tx.now).order_by(table.c.id)
        row = tx.execute(due.limit(1)).first()
        if row is None:
            self.release(tx, lane, holder)
            return None
        # Waits for a decision that is just now folding its change into this very item.
        projects.lock(tx, row.project_id)
        if not self.hold(tx, lane, holder, lease):
            return None
        started = update(table).where(table.c.id == row.id).values(attempts=table.c.attempts + 1)
        attempts = tx.execute(started.returning(table.c.attempts)).scalar()
        if attempts is None:
            return self.start_next(tx, lane, holder, lease)  # the lane's last holder just finished it
        return Item(
            row.id, lane, row.strand, row.project_id, row.mission_id, row.payload, attempts - 1, row.faults
        )

    def hold(self, tx: Transaction, lane: str, holder: str, lease: float) -> bool:
        free = or_(lanes.c.holder == holder, lanes.c.busy_until <= tx.now)
        values = {"holder": holder, "busy_until": tx.now + lease}
        renewed = tx.execute(update(lanes).where(lanes.c.name == lane, free).values(values)).rowcount
        return bool(renewed) or tx.insert_new(lanes, name=lane, **values)

    def renew(self, tx: Transaction, holder: str, lease: float, lane: str | None = None) -> bool:
        """Of one lane, or of all that the holder has. False where it has none."""
        ours = [lanes.c.holder == holder, *([lanes.c.name == lane] if lane else [])]
        return bool(tx.execute(update(lanes).where(*ours).values(busy_until=tx.now + lease)).rowcount)

    def release(self, tx: Transaction, lane: str, holder: str, pause: float = 0) -> None:
        ours = (lanes.c.name == lane, lanes.c.holder == holder)
        tx.execute(update(lanes).where(*ours).values(holder=None, busy_until=tx.now + pause if pause else 0))

    def count_fault(self, tx: Transaction, item: Item) -> None:
        tx.execute(update(self.table).where(self.table.c.id == item.id).values(faults=item.faults + 1))

    def finish(self, tx: Transaction, item: Item) -> bool:
        """False where another replica has finished it; its outcome must then not be applied again."""
        projects.lock(tx, item.project_id)
        return bool(tx.execute(delete(self.table).where(self.table.c.id == item.id)).rowcount)


INBOX, OUTBOX = Queue(inbox), Queue(outbox)


def forget_holders(tx: Transaction) -> None:
    """For SQLite, where a bot that starts is the only one."""
    tx.execute(update(lanes).where(lanes.c.holder.is_not(None)).values(holder=None, busy_until=0))
