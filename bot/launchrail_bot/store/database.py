"""Transactions. Store functions are plain and synchronous; this runs them off the event loop.

Building a statement costs more than running it, so those that run for every event are built once.
"""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, cached_property
from typing import Any, Concatenate, ParamSpec, TypeVar

from sqlalchemy import Connection, Engine, Insert, Table, create_engine, event, func, make_url, select, text
from sqlalchemy.dialects import sqlite
from sqlalchemy.exc import ArgumentError

from launchrail_bot.store.signals import Signals
from launchrail_protocol.validation import InputError

P = ParamSpec("P")
T = TypeVar("T")

CHANNEL = "launchrail"
THREADS = 4
KEEPALIVE = {"connect_timeout": 10, "keepalives_idle": 20, "keepalives_interval": 5, "keepalives_count": 4}


class Transaction:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.execute = connection.execute
        self.topics: set[str] = set()

    @property
    def on_postgres(self) -> bool:
        return self.connection.dialect.name == "postgresql"

    @cached_property
    def now(self) -> float:
        """The database's clock, on which all replicas agree."""
        if self.on_postgres:
            return float(self.execute(text("SELECT extract(epoch FROM clock_timestamp())")).scalar_one())
        return time.time()

    def signal(self, *topics: str) -> None:
        """Sent once the transaction has committed."""
        self.topics.update(topics)

    def insert_new(self, table: Table, **values: Any) -> bool:
        """False where a row with that key is there already."""
        return self.execute(_insert_new(table, self.on_postgres), values).first() is not None

    def put(self, table: Table, **values: Any) -> None:
        """Inserts the row, or changes the one that has its key."""
        if not self.insert_new(table, **values):
            this = [column == values[column.name] for column in table.primary_key]
            self.execute(table.update().where(*this), values)


@cache
def _insert_new(table: Table, on_postgres: bool) -> Insert:
    first = next(iter(table.primary_key))
    if on_postgres:
        from sqlalchemy.dialects import postgresql

        return postgresql.insert(table).on_conflict_do_nothing().returning(first)
    return sqlite.insert(table).on_conflict_do_nothing().returning(first)


def connect(url: str) -> Engine:
    expected = "database_url must look like postgresql://USER:PASSWORD@HOST/NAME, or be left out for SQLite."
    try:
        address = make_url(url)
    except (ArgumentError, ValueError):
        raise InputError(expected) from None
    if address.get_backend_name() == "sqlite":
        engine = create_engine(
            address, connect_args={"timeout": 60, "isolation_level": None}, hide_parameters=True
        )
        event.listen(engine, "connect", _prepare_sqlite)
        event.listen(engine, "begin", _begin_sqlite)
        return engine
    if address.get_backend_name() not in ("postgres", "postgresql"):
        raise InputError(expected)
    try:
        engine = create_engine(
            address.set(drivername="postgresql+psycopg"),
            pool_pre_ping=True,
            hide_parameters=True,
            connect_args=KEEPALIVE,
        )
    except ImportError:
        raise InputError(
            "PostgreSQL needs Launchrail's `postgres` extra. Install it with `[postgres]`."
        ) from None
    event.listen(engine, "connect", _prepare_postgres)
    return engine


def _prepare_postgres(connection: Any, _record: object) -> None:
    """A replica that vanishes inside a transaction must not keep its project locked."""
    connection.execute("SET idle_in_transaction_session_timeout = '5min'")
    connection.commit()


def _prepare_sqlite(connection: Any, _record: object) -> None:
    connection.execute("PRAGMA journal_mode=WAL")
    connection.execute("PRAGMA synchronous=FULL")
    connection.execute("PRAGMA cache_size=-500")  # KB; the system's cache serves all connections at once


def _begin_sqlite(connection: Connection) -> None:
    """A writer takes the lock at once, which on SQLite does the work of every row lock."""
    reading = connection.get_execution_options().get("reading")
    connection.exec_driver_sql("BEGIN" if reading else "BEGIN IMMEDIATE")


class Database:
    def __init__(self, url: str) -> None:
        self.engine = connect(url)
        self.signals = Signals()
        self.shared = self.engine.dialect.name == "postgresql"
        self._readers = ThreadPoolExecutor(THREADS, "database")
        self._writers = ThreadPoolExecutor(THREADS if self.shared else 1, "database-write")
        self._listener = ThreadPoolExecutor(1, "database-listen")
        self._closed = False

    async def read(
        self, work: Callable[Concatenate[Transaction, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        def run() -> T:
            with self.engine.connect() as connection:
                return work(Transaction(connection.execution_options(reading=True)), *args, **kwargs)

        return await asyncio.get_running_loop().run_in_executor(self._readers, run)

    async def write(
        self, work: Callable[Concatenate[Transaction, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        loop = asyncio.get_running_loop()

        def run() -> T:
            with self.engine.begin() as connection:
                transaction = Transaction(connection)
                result = work(transaction, *args, **kwargs)
                if self.shared and transaction.topics:
                    connection.execute(
                        select(*(func.pg_notify(CHANNEL, each) for each in transaction.topics))
                    )
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(self.signals.publish, transaction.topics)
            return result

        return await loop.run_in_executor(self._writers, run)

    async def now(self) -> float:
        return await self.read(lambda tx: tx.now)

    async def listen(self) -> None:
        """Passes on the signals of other replicas, until the connection breaks."""
        loop = asyncio.get_running_loop()
        listening = True

        def run() -> None:
            with self.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
                connection.exec_driver_sql(f"LISTEN {CHANNEL}")
                loop.call_soon_threadsafe(self.signals.wake_all)  # for those missed meanwhile
                driver: Any = connection.connection.driver_connection
                try:
                    while listening and not self._closed:
                        for notice in driver.notifies(timeout=0.5):
                            loop.call_soon_threadsafe(self.signals.publish, [notice.payload])
                    connection.exec_driver_sql("UNLISTEN *")  # a restore takes a listener for a running bot
                finally:
                    connection.invalidate()

        try:
            await loop.run_in_executor(self._listener, run)
        finally:
            listening = False

    def close(self) -> None:
        self._closed = True
        self._writers.shutdown()
        self._readers.shutdown()
        self._listener.shutdown()
        self.engine.dispose()
