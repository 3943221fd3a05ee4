"""Turns stored deliveries into notices in the inbox. Polling files its notices here too."""

import asyncio
from collections.abc import Sequence

import structlog
from sqlalchemy import bindparam, false, func, select, update
from sqlalchemy.exc import OperationalError

from launchrail_bot import notices
from launchrail_bot.bot import Bot
from launchrail_bot.github import webhooks
from launchrail_bot.inputs.comments import may_hold_command
from launchrail_bot.inputs.mentions import may_address_us
from launchrail_bot.notices import Notice
from launchrail_bot.store import missions, projects
from launchrail_bot.store.database import Transaction
from launchrail_bot.store.queues import INBOX
from launchrail_bot.store.signals import DELIVERIES
from launchrail_bot.store.tables import deliveries, requests

log = structlog.get_logger()

BATCH = 50
FLOOD_PAUSE_SECONDS = 0.5
IDLE_SECONDS = 30
TICK_SECONDS = 1e-6
COMMANDS = (notices.Commented, notices.Reviewed, notices.ButtonPressed)

_UNSORTED = select(deliveries).where(deliveries.c.sorted == false()).order_by(deliveries.c.id).limit(BATCH)
_FREE = (
    select(deliveries.c.id)
    .where(deliveries.c.id.in_(bindparam("ids")), ~deliveries.c.sorted)
    .order_by(deliveries.c.id)
    .with_for_update()
)
_MARK = update(deliveries).where(deliveries.c.id.in_(_FREE)).values(sorted=True).returning(deliveries.c.id)


async def parse_deliveries(bot: Bot) -> None:
    with bot.db.signals.watch(DELIVERIES) as arrived:
        while True:
            batch = await bot.db.read(_parse_unsorted, bot.app.id) if bot.app else {}
            owners = {_owner(notice) for found in batch.values() for notice in found}
            allowed = {owner for owner in owners if await bot.github.allows(owner)}
            for owner in owners - allowed:
                log.warning("ignoring an account that github.allowed_accounts does not list", account=owner)
            kept = {key: [each for each in found if _owner(each) in allowed] for key, found in batch.items()}
            if kept:
                await _file(bot, kept)
            if len(batch) < BATCH:
                await arrived.wait(IDLE_SECONDS)
            elif await arrived.wait(0):
                # In a flood, replies come first: GitHub drops a delivery that waits ten seconds.
                await asyncio.sleep(FLOOD_PAUSE_SECONDS)


async def _file(bot: Bot, batch: dict[int, list[Notice]]) -> None:
    """A delivery that cannot be filed is passed over, or it would block every later one for good."""
    try:
        await bot.db.write(_file_deliveries, batch)
    except OperationalError:
        raise  # the database is away, which is no fault of a delivery
    except Exception:
        if len(batch) > 1:
            for key, found in batch.items():
                await _file(bot, {key: found})
        else:
            log.exception("a delivery was passed over", delivery=min(batch))
            await bot.db.write(_file_deliveries, {key: [] for key in batch})


def _owner(notice: Notice) -> str:
    return notice.repository.name.partition("/")[0]


def _parse_unsorted(tx: Transaction, app_id: int) -> dict[int, list[Notice]]:
    return {row.id: webhooks.parse(row.event, row.guid, row.body, app_id) for row in tx.execute(_UNSORTED)}


def _file_deliveries(tx: Transaction, batch: dict[int, list[Notice]]) -> None:
    # Another replica may be filing the same ones. Whoever marks a delivery files it.
    ours = tx.execute(_MARK, {"ids": list(batch)})
    enqueue_notices(tx, [notice for key in sorted(ours.scalars()) for notice in batch[key]])


def enqueue_notices(tx: Transaction, found: Sequence[Notice]) -> None:
    # By repository, so that replicas take their row locks in one order.
    for notice in sorted(found, key=lambda each: each.repository.key):
        project = projects.for_repository(tx, notice.repository)
        if _concerns_us(tx, project.id, notice) and _is_new(tx, project.id, notice):
            strand = f"{project.id}:{_subject(notice)}"
            INBOX.put(tx, f"project:{project.id}", strand, project.id, notice.model_dump_json())


def _concerns_us(tx: Transaction, project_id: int, notice: Notice) -> bool:
    match notice:
        case notices.Commented() if not may_address_us(notice.body):
            is_reply = notice.inline is not None and notice.inline.reply_to is not None
            on_thread = missions.on_thread(tx, project_id, notice.thread.number)
            return any(each.asking or (is_reply and each.work.threads != "none") for each in on_thread)
        case _:
            return not isinstance(notice, notices.RepositoryChanged)


def _subject(notice: Notice) -> str:
    """Notices about one subject keep their order, whatever fails."""
    match notice:
        case notices.Commented() | notices.Labelled() | notices.Reviewed():
            return f"thread:{notice.thread.number}"
        case notices.IssueClosed() | notices.PullUpdated():
            return f"thread:{notice.number}"
        case notices.ButtonPressed() | notices.CiFinished() | notices.MergeGroupChanged():
            return f"commit:{notice.commit}"
        case _:
            return notice.kind


def _is_new(tx: Transaction, project_id: int, notice: Notice) -> bool:
    """What a person did is handled once. The other notices do no harm when repeated."""
    if not isinstance(notice, (*COMMANDS, notices.Labelled, notices.IssueClosed)):
        return True
    # People also talk to each other. That counts towards no limit, unless `count_as_command` is called.
    chat = isinstance(notice, notices.Commented | notices.Reviewed) and not may_hold_command(notice.body)
    login = notice.sender.login if isinstance(notice, COMMANDS) and not chat else None
    return tx.insert_new(
        requests,
        project_id=project_id,
        key=notice.key,
        login=login,
        closed_thread=notice.number if isinstance(notice, notices.IssueClosed) else None,
        at=notice.at if isinstance(notice, notices.IssueClosed) else _next_moment(tx, login),
    )


def count_as_command(tx: Transaction, project_id: int, notice: notices.Commented | notices.Reviewed) -> None:
    login = notice.sender.login
    this = (requests.c.project_id == project_id, requests.c.key == notice.key, requests.c.login.is_(None))
    tx.execute(update(requests).where(*this).values(login=login, at=_next_moment(tx, login)))


def _next_moment(tx: Transaction, login: str | None) -> float:
    """The hourly limit counts a person's earlier commands, so no two of them may share a moment."""
    last = login and tx.execute(select(func.max(requests.c.at)).where(requests.c.login == login)).scalar()
    return max(tx.now, last + TICK_SECONDS) if last else tx.now
