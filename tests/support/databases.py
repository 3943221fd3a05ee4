"""A fresh database for each test: SQLite, or PostgreSQL where LAUNCHRAIL_TEST_POSTGRES names a server."""

import atexit
import os
import tempfile
import uuid
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

from sqlalchemy import create_engine, make_url

from launchrail_bot.store.database import connect
from launchrail_bot.store.schema import migrate
from tests.support.tools import missing


@contextmanager
def postgres_database(template="template1"):
    server = os.environ.get("LAUNCHRAIL_TEST_POSTGRES") or missing("a PostgreSQL server")
    name, engine = f"test_{uuid.uuid4().hex}", connect(server)

    def administer(statement):
        with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            connection.exec_driver_sql(statement)

    administer(f"CREATE DATABASE {name} TEMPLATE {template}")
    try:
        yield make_url(server).set(database=name).render_as_string(hide_password=False)
    finally:
        administer(f"DROP DATABASE {name} WITH (FORCE)")
        engine.dispose()


@contextmanager
def chosen_database(folder, migrated=False):
    """LAUNCHRAIL_TEST_DATABASE=postgres runs the same tests on the other engine."""
    if os.environ.get("LAUNCHRAIL_TEST_DATABASE") == "postgres":
        with postgres_database(_migrated_template() if migrated else "template1") as url:
            yield url
    else:
        url = f"sqlite:///{(folder / 'launchrail.db').as_posix()}"
        if migrated:
            skip_migrating(url)
        yield url


@cache
def _migrated_template():
    held = ExitStack()
    atexit.register(held.close)
    url = held.enter_context(postgres_database())
    engine = connect(url)
    migrate(engine)
    engine.dispose()
    return make_url(url).database


def engine_with_known_statements(url, **options):
    """SQLAlchemy compiles each statement once for a dialect, and every engine would have one of its own."""
    engine = create_engine(url, **options)
    if engine.dialect.name == "sqlite":
        engine.dialect, engine._compiled_cache = _first_engine().dialect, _first_engine()._compiled_cache
    return engine


@cache
def _first_engine():
    engine = create_engine("sqlite://", query_cache_size=2000)
    engine.connect().close()  # the dialect learns what this SQLite can do
    return engine


def skip_migrating(url):
    """Makes a new SQLite database as a copy of one that was migrated earlier."""
    address = make_url(url)
    if address.get_backend_name() == "sqlite" and not os.path.exists(address.database):
        Path(address.database).write_bytes(_migrated())


@cache
def _migrated():
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "launchrail.db")
        engine = connect(f"sqlite:///{file.as_posix()}")
        migrate(engine)
        engine.dispose()
        return file.read_bytes()
