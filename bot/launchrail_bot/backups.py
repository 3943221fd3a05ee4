"""Backs up, restores and moves an installation's database. A backup is a SQLite file, whatever the engine."""

import math
import os
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from sqlalchemy import URL, Connection, Engine, NullPool, create_engine, func, select
from sqlalchemy.exc import DBAPIError

from launchrail_bot.settings import BotSettings
from launchrail_bot.store import cursors, tables, timestamps, transfer
from launchrail_bot.store.database import Transaction, connect
from launchrail_bot.store.missions import record
from launchrail_protocol.config_file import load_settings, update_settings
from launchrail_protocol.validation import InputError

IN_USE = "A bot is using {}. Stop every bot first; runners can stay, and will wait."
BACKED_UP = "backed up"
MISSIONS_PER_HOUR = 500  # each posts a comment, and GitHub lets an installation post no more


def backup(home: Path, file: Path, *, replace: bool = False) -> int:
    """A snapshot of one moment, while bots go on. Returns the number of missions, as the others do."""
    with _explained(), _engine(_configured(home)) as engine:
        if file.exists() and (live := _file_of(engine)) and live.exists() and file.samefile(live):
            raise InputError(f"{file} is the database itself. Give the backup another name.")
        if file.exists() and not replace:
            raise InputError(f"{file} exists. Give another name, or add --replace to overwrite it.")
        with _snapshot(engine) as source, _new_file(file) as partial:
            with _engine(_url_of(partial)) as copy, copy.begin() as target:
                missions = transfer.copy(source, target, replace=False)
                timestamps.put(Transaction(target), BACKED_UP, time.time())
            with closing(sqlite3.connect(partial)) as finished:
                finished.execute("PRAGMA journal_mode=DELETE")  # one file, which read-only media can hold
    return missions


def restore(home: Path, file: Path, *, replace: bool = False) -> int:
    if not file.is_file():
        raise InputError(f"There is no backup at {file}.")
    address = f"{file.resolve().as_uri()}?mode=ro"
    saved = create_engine("sqlite://", creator=lambda: sqlite3.connect(address, uri=True), poolclass=NullPool)
    with _explained(), saved.connect() as source:
        try:
            sound = source.exec_driver_sql("PRAGMA quick_check(1)").scalar() == "ok"
        except DBAPIError:
            sound = False
        if not sound:
            raise InputError(
                f"{file} is damaged, or was not made by `launchrail db backup`. Nothing was changed."
            )
        with _engine(_configured(home)) as engine, _unused(home, engine), _writing(engine) as target:
            used, access = transfer.last_ids(target), transfer.access(target)
            missions = transfer.copy(source, target, replace=replace)
            _allow_for_the_gap(Transaction(target), used)
            transfer.limit_access(target, access)
            record(Transaction(target), None, f"Restored the database from {file.name}", "operator")
    return missions


def move(home: Path, url: str, *, replace: bool = False) -> int:
    """Copies to PostgreSQL and points config.yml there. The old database is left as it was."""
    url = url.strip()
    with _explained(), _engine(_configured(home)) as old, _engine(url) as new:
        if new.dialect.name != "postgresql":
            raise InputError("Give the address of PostgreSQL, such as postgresql://USER:PASSWORD@HOST/NAME.")
        if old.dialect.name != "sqlite":
            raise InputError(
                "This installation is on PostgreSQL already. To change servers: "
                "`launchrail db backup`, set database_url, then `launchrail db restore`."
            )
        with _unused(home, old), _snapshot(old) as source:
            with _writing(new) as target:
                missions = transfer.copy(source, target, replace=replace)
                record(Transaction(target), None, "Moved the database from SQLite to PostgreSQL", "operator")
            update_settings(home, {"database_url": url})
    return missions


def _allow_for_the_gap(tx: Transaction, used: dict[str, int]) -> None:
    """What happened after the backup is still on GitHub and on runners, and must not be taken for new."""
    saved_at = tx.execute(select(func.max(tables.marks.c.at))).scalar() or tx.now
    hours = max(1, math.ceil((tx.now - saved_at) / 3600))
    transfer.skip_ids(tx.connection, hours * MISSIONS_PER_HOUR, used)
    cursors.note_restore(tx)


def _configured(home: Path) -> str:
    return load_settings(BotSettings, home).database(home)


def _url_of(file: Path) -> str:
    return URL.create("sqlite", database=file.as_posix()).render_as_string()


def _file_of(engine: Engine) -> Path | None:
    return Path(engine.url.database or "") if engine.dialect.name == "sqlite" else None


@contextmanager
def _engine(url: str) -> Iterator[Engine]:
    engine = connect(url)
    try:
        yield engine
    finally:
        engine.dispose()


@contextmanager
def _snapshot(engine: Engine) -> Iterator[Connection]:
    file = _file_of(engine)
    if file and not file.exists():
        raise InputError(f"There is no database at {file}. Set LAUNCHRAIL_HOME to the bot's folder.")
    with engine.connect() as connection:
        if file:
            connection.execution_options(reading=True)
        else:
            connection.execution_options(isolation_level="REPEATABLE READ")
            connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
        yield connection


@contextmanager
def _unused(home: Path, engine: Engine) -> Iterator[None]:
    """Keeps a bot off a SQLite database, by the lock that it takes itself."""
    with ExitStack() as held:
        if file := _file_of(engine):
            home.mkdir(parents=True, exist_ok=True, mode=0o700)
            try:
                held.enter_context(FileLock(home / "bot.lock", timeout=0))
            except Timeout:
                raise InputError(IN_USE.format(file)) from None
        yield


@contextmanager
def _writing(engine: Engine) -> Iterator[Connection]:
    file = _file_of(engine)
    if file and not file.exists():
        file.touch(mode=0o600)
    with engine.begin() as connection:
        if not file and transfer.has_replicas(connection):
            raise InputError(IN_USE.format(f"the database {engine.url.database}"))
        yield connection


@contextmanager
def _new_file(file: Path) -> Iterator[Path]:
    """Its owner's alone from the start, and under its name only once it is whole."""
    file.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    handle, name = tempfile.mkstemp(prefix=f".{file.name}.", dir=file.parent)
    os.close(handle)
    try:
        yield Path(name)
        os.replace(name, file)
    finally:
        Path(name).unlink(missing_ok=True)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except DBAPIError as error:
        cause = " ".join(str(error.orig).split())
        raise InputError(
            f"The copy failed, and nothing was changed: {cause}. Check the database's address and the free "
            "disk space. To restore over a damaged launchrail.db, first move launchrail.db* elsewhere."
        ) from None
    except OSError as error:
        raise InputError(
            f"{error.filename} cannot be used: {error.strerror}. Choose another place."
        ) from None
