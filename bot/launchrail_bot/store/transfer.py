"""Copies one database into another, on either engine and at whichever schema the source has."""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import (
    JSON,
    Connection,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    event,
    insert,
    inspect,
    select,
    text,
)

from launchrail_bot.store import schema, tables
from launchrail_bot.store.database import CHANNEL
from launchrail_bot.store.schema import upgrade
from launchrail_protocol.text import storable
from launchrail_protocol.validation import InputError

VERSION_TABLE = "alembic_version"
BOOKKEEPING = {VERSION_TABLE, "marks"}  # a bot fills these merely by starting
FORMER_TABLES = ("baselines",)  # a database that is replaced may not have been migrated
NAMED_OUTSIDE = ("missions", "projects")  # their ids are in branches, markers and runners' folders
BATCH_ROWS = 200
BATCH_BYTES = 8 * 1024 * 1024


def copy(source: Connection, target: Connection, *, replace: bool) -> int:
    """Each in a transaction of the caller's, so a failure changes nothing. Returns the number of missions."""
    revision = schema.current_revision(source)
    if revision is None:
        raise InputError("There is nothing to copy: the source is not a Launchrail database.")
    if revision not in schema.revisions():
        raise InputError(
            f"The source has schema {revision}, from a newer Launchrail. Use that release for this."
        )
    _clear(target, replace)
    upgrade(target, revision)
    originals = _reflect(source).tables
    for name, table in _reflect(target).tables.items():
        if name != VERSION_TABLE:
            target.execute(table.delete())  # a migration may have put rows in
            for batch in _batches(source, originals[name]):
                target.execute(insert(table), batch)
            # From the counter, not the highest row: an id is in markers on GitHub after its row is gone.
            if _is_serial(table) and (last := _last_id(source, name)):
                _set_last_id(target, name, last)
    target.execute(text("UPDATE lanes SET holder = NULL, busy_until = 0 WHERE holder IS NOT NULL"))
    # These may have been sent since. As repeats, they look on GitHub before they post.
    target.execute(text("UPDATE outbox SET attempts = 1 WHERE attempts = 0"))
    return int(target.execute(text("SELECT count(*) FROM missions")).scalar_one())


def last_ids(connection: Connection) -> dict[str, int]:
    known = inspect(connection).get_table_names()
    return {name: (name in known and _last_id(connection, name)) or 0 for name in NAMED_OUTSIDE}


def skip_ids(connection: Connection, count: int, used: dict[str, int]) -> None:
    """Leaves out the next `count` ids, and any more that are known to be `used`."""
    for name, last in last_ids(connection).items():
        _set_last_id(connection, name, max(last + count, used[name]))


def access(connection: Connection) -> dict[str, dict[str, bool]]:
    """By their hashes, the runners' credentials with their standing, and the valid pool keys."""
    runners, pools = tables.runners.c, tables.pools.c
    if not {"runners", "pools"} <= set(inspect(connection).get_table_names()):
        return {}
    known: dict[str, dict[str, bool]] = {key: {} for key in connection.scalars(select(pools.key_hash))}
    for row in connection.execute(select(runners.secret_hash, runners.revoked, runners.draining)):
        known[row.secret_hash] = {"revoked": row.revoked, "draining": row.draining}
    return known


def limit_access(connection: Connection, known: dict[str, dict[str, bool]]) -> None:
    """A backup cannot say what was revoked since. A runner that is not `known` waits for the operator."""
    runners, pools = tables.runners, tables.pools
    for key in connection.scalars(select(runners.c.secret_hash).where(~runners.c.revoked)).all():
        standing = known.get(key, {"draining": True})
        connection.execute(runners.update().where(runners.c.secret_hash == key), standing)
    connection.execute(pools.delete().where(pools.c.key_hash.not_in(known)))
    connection.execute(tables.enrolments.delete())
    connection.execute(tables.sign_ins.delete())


def has_replicas(connection: Connection) -> bool:
    """On PostgreSQL, where each running bot listens. No other can start until this transaction ends."""
    connection.execute(text("SELECT pg_advisory_xact_lock(:key)"), {"key": schema.LOCK})
    listening = text("SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND query = :query")
    return connection.execute(listening, {"query": f"LISTEN {CHANNEL}"}).first() is not None


def _clear(target: Connection, replace: bool) -> None:
    if foreign := set(inspect(target).get_table_names()) - {
        VERSION_TABLE,
        *FORMER_TABLES,
        *tables.metadata.tables,
    }:
        raise InputError(
            f"The target has tables that this Launchrail does not know ({', '.join(sorted(foreign)[:5])}). "
            "Use an empty database."
        )
    present = _reflect(target)
    data = [table for name, table in present.tables.items() if name not in BOOKKEEPING]
    if not replace and any(target.execute(select(1).select_from(table).limit(1)).first() for table in data):
        raise InputError("The target database is not empty. Back it up, then add --replace to overwrite it.")
    present.drop_all(target)


def _reflect(connection: Connection) -> MetaData:
    found = MetaData()

    @event.listens_for(found, "column_reflect")
    def keep_nulls(_inspector: object, _table: Table, column: dict[str, Any]) -> None:
        if isinstance(column["type"], JSON):
            column["type"] = JSON(none_as_null=True)

    found.reflect(connection)
    return found


def _batches(source: Connection, table: Table) -> Iterator[list[dict[str, Any]]]:
    large = any(isinstance(column.type, LargeBinary) for column in table.columns)  # a bundle can be 100 MB
    batch: list[dict[str, Any]] = []
    size = 0
    with source.execute(select(table).execution_options(yield_per=1 if large else BATCH_ROWS)) as rows:
        for row in rows.mappings():
            batch.append(
                {key: storable(value) if isinstance(value, str) else value for key, value in row.items()}
            )
            size += sum(len(value) for value in row.values() if isinstance(value, str | bytes))
            if len(batch) >= BATCH_ROWS or size >= BATCH_BYTES:
                yield batch
                batch, size = [], 0
    if batch:
        yield batch


def _is_serial(table: Table) -> bool:
    return "id" in table.c and isinstance(table.c.id.type, Integer)


def _last_id(connection: Connection, table: str) -> int | None:
    query = "SELECT seq FROM sqlite_sequence WHERE name = :table"
    if connection.dialect.name == "postgresql":
        query = "SELECT pg_sequence_last_value(pg_get_serial_sequence(:table, 'id'))"
    last: int | None = connection.execute(text(query), {"table": table}).scalar()
    return last


def _set_last_id(connection: Connection, table: str, last: int) -> None:
    values = {"table": table, "last": last}
    if connection.dialect.name == "postgresql":
        connection.execute(text("SELECT setval(pg_get_serial_sequence(:table, 'id'), :last)"), values)
    else:
        connection.execute(text("DELETE FROM sqlite_sequence WHERE name = :table"), values)
        connection.execute(text("INSERT INTO sqlite_sequence (name, seq) VALUES (:table, :last)"), values)
