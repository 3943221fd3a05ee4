"""The inbox and the outbox: durable queues, in lanes that never block each other.

A lane is worked one item at a time, urgent ones first. A strand is the items that keep their order. An item that
fails waits by itself, and its strand moves to a side lane, so that even a slow failure holds up no other strand.
"""

from dataclasses import dataclass, fields

from sqlalchemy import (
    ColumnElement,
    Double,
    FromClause,
    Table,
    Text,
    bindparam,
    case,
    delete,
    exists,
    func,
    insert,
    or_,
    select,
    update,
)

from launchrail_bot.store import projects
from launchrail_bot.store.database import Transaction
from launchrail_bot.store.signals import MISSIONS, mission_topic
from launchrail_bot.store.tables import inbox, lanes, outbox
from launchrail_protocol.text import storable

ASIDE = ":aside"
KEEPS_FAILING = 5  # tries in a row, which take about four seconds
URGENT, ORDINARY = 0, 1

_LANE, _ME, _NOW = (
    bindparam("in_lane", type_=Text),
    bindparam("me", type_=Text),
    bindparam("now", type_=Double),
)
_HOLD = update(lanes).where(lanes.c.name == _LANE, or_(lanes.c.holder == _ME, lanes.c.busy_until <= _NOW))
_RELEASE = update(lanes).where(lanes.c.name == _LANE, lanes.c.holder == _ME)


@dataclass(frozen=True)
class Item:
    id: int
    lane: str
    strand: str
    project_id: int
    mission_id: int | None
    payload: str
    not_before: float
    attempts: int  # before this one
    faults: int  # of ours
    failures: int  # in a row
    trouble: str | None  # why the last attempt did not finish it

    @property
    def limited_until(self) -> float | None:
        return self.not_before if self.trouble is not None and self.failures == 0 else None


def _delayed(table: FromClause) -> ColumnElement[bool]:
    """It waits for a limit, or keeps failing."""
    return table.c.trouble.is_not(None) & or_(table.c.failures == 0, table.c.failures >= KEEPS_FAILING)


class Queue:
    def __init__(self, table: Table, *, overtaking: bool) -> None:
        """With `overtaking`, a delayed item no longer holds up its strand, other than repeats of itself."""
        self.table = table
        self.topic = table.name
        self._columns = [table.c[field.name] for field in fields(Item)]
        ahead = table.alias("ahead")
        in_the_way = [ahead.c.strand == table.c.strand, ahead.c.attempts > 0, ahead.c.id < table.c.id]
        if overtaking:
            in_the_way.append(or_(~_delayed(ahead), ahead.c.payload == table.c.payload))
        free_to_go = ~exists().where(*in_the_way)
        held_by_others = case((lanes.c.holder == _ME, 0), else_=lanes.c.busy_until)
        self._lanes = (
            select(table.c.lane, func.min(table.c.not_before), func.max(held_by_others))
            .join_from(table, lanes, lanes.c.name == table.c.lane, isouter=True)
            .where(free_to_go)
            .group_by(table.c.lane)
        )
        due, this = (table.c.lane == _LANE, table.c.not_before <= _NOW), table.c.id == bindparam("item")
        self._next = (
            select(*self._columns).where(*due, free_to_go).order_by(table.c.rank, table.c.id).limit(1)
        )
        self._start = update(table).where(this, table.c.attempts == bindparam("tried"), *due)
        self._finish = delete(table).where(this)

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
        urgent: bool = False,
    ) -> None:
        """With `coalesce`, an equal item that has not been started stands for this one too."""
        table, not_before = self.table, tx.now + delay if delay else 0
        tx.signal(self.topic)
        # A strand stays in one lane, even one that was set aside.
        strands_lane = tx.execute(select(table.c.lane).where(table.c.strand == strand).limit(1)).scalar()
        if strands_lane:
            self._try_again_first(tx, strand, not_before)
            if urgent:
                tx.execute(update(table).where(table.c.strand == strand).values(rank=URGENT))
        if strands_lane and coalesce:
            equal = (table.c.strand == strand, table.c.payload == payload, table.c.attempts == 0)
            waiting = tx.execute(select(table.c.id, table.c.not_before).where(*equal)).first()
            if waiting and not_before < waiting.not_before:
                tx.execute(update(table).where(table.c.id == waiting.id).values(not_before=not_before))
            if waiting:
                return
        row = {
            "lane": strands_lane or f"{table.name}:{lane}",
            "strand": strand,
            "project_id": project_id,
            "mission_id": mission_id,
            "payload": payload,
            "not_before": not_before,
            "rank": URGENT if urgent else ORDINARY,
        }
        tx.execute(insert(table), row)

    def _try_again_first(self, tx: Transaction, strand: str, at: float, before: int | None = None) -> None:
        """An item that keeps failing gets a try just before it is overtaken, so an outage upsets no order."""
        table = self.table
        failing = [table.c.strand == strand, table.c.failures >= KEEPS_FAILING, table.c.not_before > at]
        earlier = [table.c.id < before] if before else []
        tx.execute(update(table).where(*failing, *earlier).values(not_before=at))

    def fail(self, tx: Transaction, item: Item, cause: str, pause: float, *, our_fault: bool = False) -> None:
        table, aside = self.table, item.lane.removesuffix(ASIDE) + ASIDE
        self._postpone(tx, item, cause, pause, failures=item.failures + 1, faults=item.faults + our_fault)
        self._try_again_first(tx, item.strand, tx.now + pause, before=item.id)
        tx.execute(update(table).where(table.c.strand == item.strand).values(lane=aside))

    def wait_for_limit(self, tx: Transaction, item: Item, cause: str, pause: float) -> None:
        """All that wait for one limit wait together. So they keep their order, and only the first is tried."""
        table = self.table
        self._postpone(tx, item, cause, pause, failures=0)
        same = (table.c.lane == item.lane, table.c.trouble == cause)
        # Another project's lock must not be needed here, so rows that a decision has locked are left out.
        others = select(table.c.id).where(*same).with_for_update(skip_locked=True)
        tx.execute(update(table).where(table.c.id.in_(others)).values(not_before=tx.now + pause))

    def _postpone(self, tx: Transaction, item: Item, cause: str, pause: float, **counts: int) -> None:
        projects.lock(tx, item.project_id)
        changes = {"trouble": storable(cause), "not_before": tx.now + pause, **counts}
        tx.execute(update(self.table).where(self.table.c.id == item.id).values(changes))
        tx.signal(self.topic)
        _tell_watchers(tx, item)

    def delayed(self, tx: Transaction, mission_id: int | None = None) -> list[Item]:
        """Of one mission, or all. Oldest first."""
        table = self.table
        ours = [table.c.mission_id == mission_id] if mission_id else []
        rows = tx.execute(select(*self._columns).where(_delayed(table), *ours).order_by(table.c.id))
        return [Item(*row) for row in rows]

    def lanes_due_in(self, tx: Transaction, holder: str) -> dict[str, float]:
        """Each lane that has items, with the seconds until it can be taken."""
        rows = tx.execute(self._lanes, {"me": holder})
        return {lane: max(not_before, busy_until or 0) - tx.now for lane, not_before, busy_until in rows}

    def start_next(self, tx: Transaction, lane: str, holder: str, lease: float) -> Item | None:
        """Records the attempt before it is made. With nothing to do, gives the lane up."""
        due = {"in_lane": lane, "now": tx.now}
        row = tx.execute(self._next, due).first()
        if row is None:
            self.release(tx, lane, holder)
            return None
        # Waits for a decision that is just now folding its change into this very item.
        projects.lock(tx, row.project_id)
        if not self.hold(tx, lane, holder, lease):
            return None
        unchanged = {"item": row.id, "tried": row.attempts, **due}
        if not tx.execute(self._start, {**unchanged, "attempts": row.attempts + 1}).rowcount:
            return self.start_next(tx, lane, holder, lease)  # the lane's last holder just dealt with it
        return Item(*row)

    def hold(self, tx: Transaction, lane: str, holder: str, lease: float) -> bool:
        values = {"holder": holder, "busy_until": tx.now + lease}
        renewed = tx.execute(_HOLD, {"in_lane": lane, "me": holder, "now": tx.now, **values}).rowcount
        return bool(renewed) or tx.insert_new(lanes, name=lane, **values)

    def renew(self, tx: Transaction, holder: str, lease: float, lane: str | None = None) -> bool:
        """Of one lane, or of all that the holder has. False where it has none."""
        ours = [lanes.c.holder == holder, *([lanes.c.name == lane] if lane else [])]
        return bool(tx.execute(update(lanes).where(*ours).values(busy_until=tx.now + lease)).rowcount)

    def release(self, tx: Transaction, lane: str, holder: str, pause: float = 0) -> None:
        values = {"holder": None, "busy_until": tx.now + pause if pause else 0}
        tx.execute(_RELEASE, {"in_lane": lane, "me": holder, **values})

    def finish(self, tx: Transaction, item: Item) -> bool:
        """False where another replica has finished it; its outcome must then not be applied again."""
        projects.lock(tx, item.project_id)
        if item.trouble:
            _tell_watchers(tx, item)
        return bool(tx.execute(self._finish, {"item": item.id}).rowcount)


def _tell_watchers(tx: Transaction, item: Item) -> None:
    """The dashboard and `launchrail status` show what is delayed."""
    tx.signal(MISSIONS, *([mission_topic(item.mission_id)] if item.mission_id else []))


# What people say is never taken out of order. What we send is checked against the mission when its turn comes.
INBOX, OUTBOX = Queue(inbox, overtaking=False), Queue(outbox, overtaking=True)


def forget_holders(tx: Transaction) -> None:
    """For SQLite, where a bot that starts is the only one."""
    tx.execute(update(lanes).where(lanes.c.holder.is_not(None)).values(holder=None, busy_until=0))
