"""Each migration meets missions in flight.

Before you add one, save a sample of the present schema, which every later release must then upgrade:
LAUNCHRAIL_TEST_SAVE_SAMPLE=1 pytest tests/bot/store/test_migrations.py
"""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import httpx
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from pydantic import TypeAdapter
from sqlalchemy import inspect, text
from sqlalchemy.exc import DBAPIError

from launchrail_bot import backups
from launchrail_bot.engine import Engine
from launchrail_bot.intake.inbox import NOTICE
from launchrail_bot.missions import events
from launchrail_bot.outbox.send import EFFECT
from launchrail_bot.settings import BotSettings
from launchrail_bot.store import missions, runners, schema, tables
from launchrail_bot.store.database import connect
from launchrail_bot.wording.check_runs import checks_on
from launchrail_protocol.config_file import update_settings
from launchrail_protocol.jobs import Job
from launchrail_protocol.results import Failure, FailureKind, JobResult
from launchrail_protocol.validation import InputError
from tests.support.databases import chosen_database
from tests.support.in_flight import finish_missions, leave_missions_in_flight
from tests.support.stores import Store, together

SAMPLES = Path(__file__).with_name("samples")
NEXT = """import sqlalchemy as sa
from alembic import op

revision, down_revision = "9999", {head!r}


def upgrade():
    op.add_column("missions", sa.Column("former_stage", sa.Text()))
    op.execute({statement!r})
"""


@pytest.fixture
def next_release(tmp_path, monkeypatch):
    def install(statement="UPDATE missions SET former_stage = stage"):
        folder = shutil.copytree(schema.MIGRATIONS, tmp_path / "migrations")
        script = NEXT.format(head=schema.revisions()[-1], statement=statement)
        (folder / "versions/9999_next.py").write_text(script)
        monkeypatch.setattr(schema, "MIGRATIONS", folder)

    return install


def assert_upgrades(sample, home):
    """Restored at its own schema and migrated, all of it can be read, and its missions take events."""
    home.mkdir()
    with closing(sqlite3.connect(home / "sample.db")) as file:
        file.executescript(sample)
    with chosen_database(home) as url:
        update_settings(home, {"database_url": url})
        backups.restore(home, home / "sample.db")
        store = Store(url)
        schema.migrate(store.engine)
        for column, kind in [(tables.inbox.c.payload, NOTICE), (tables.outbox.c.payload, EFFECT)]:
            assert [kind.validate_json(each) for each in store.column(column)]
        assert [TypeAdapter(Job).validate_json(each) for each in store.column(tables.jobs.c.spec)]
        assert store(runners.everyone)[0].status
        [working] = [each for each in store(missions.where) if each.jobs]
        crash = JobResult(failure=Failure(kind=FailureKind.CRASH, message="It crashed."))
        store(Engine(BotSettings()).apply, working.id, events.JobFinished(working.jobs[0].id, crash))
        assert store(missions.get, working.id).jobs != working.jobs
        store.engine.dispose()


def upgraded(document, home):
    """A mission as release 0.1.0 stored it, read by this one."""
    with closing(sqlite3.connect(home / "sample.db")) as file, file:
        file.executescript((SAMPLES / "0001.sql").read_text(encoding="utf-8"))
        file.execute("UPDATE missions SET document = ? WHERE id = 1", [json.dumps(document)])
    store = Store(f"sqlite:///{home / 'sample.db'}")
    schema.migrate(store.engine)
    mission = store(missions.get, 1)
    store.engine.dispose()
    return mission


def saved(name):
    return json.loads((SAMPLES / f"{name}.json").read_text(encoding="utf-8"))


def test_a_race_that_has_yet_to_push_its_winner_keeps_the_winners_evidence(tmp_path):
    race = upgraded(saved("0001_race_with_a_winner"), tmp_path)

    assert race.work.head is None
    assert [check.conclusion for check in checks_on(race, race.pending.to_adopt)] == ["success"] * 3


def test_a_stored_configuration_keeps_every_value(tmp_path):
    document, config = saved("0001_race_with_a_winner"), saved("0001_config")
    document["rulebook"]["config"] = config

    now = upgraded(document, tmp_path).config

    assert now.recipe.model_dump(exclude={"verify": {"__all__": {"artifacts"}}}) == config.pop("recipe")
    assert now.model_dump(include=set(config), exclude={"budget": {"mission_time"}}) == config


def test_the_migrations_build_the_schema_that_the_code_uses(store):
    with store.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []


def test_the_sample_of_every_earlier_schema_upgrades_and_missions_go_on(rail, next_release, tmp_path):
    *earlier, present = schema.revisions()
    issues = leave_missions_in_flight(rail)
    backups.backup(rail.home, tmp_path / "present.db")
    with closing(sqlite3.connect(tmp_path / "present.db")) as file:
        sample = "\n".join(file.iterdump())
    if os.environ.get("LAUNCHRAIL_TEST_SAVE_SAMPLE"):
        SAMPLES.mkdir(exist_ok=True)
        (SAMPLES / f"{present}.sql").write_text(sample, encoding="utf-8")
    next_release()

    for revision in earlier:
        assert_upgrades((SAMPLES / f"{revision}.sql").read_text(encoding="utf-8"), tmp_path / revision)
    assert_upgrades(sample, tmp_path / present)
    finish_missions(rail, issues)

    former = rail.read(
        lambda tx: tx.execute(text("SELECT former_stage FROM missions ORDER BY id")).scalars().all()
    )
    assert former == ["coding", "coding", None]


def test_replicas_that_start_together_migrate_once(tmp_path, next_release):
    next_release("INSERT INTO history (at, text) VALUES (0, 'migrated')")
    with chosen_database(tmp_path) as url:
        store = Store(url)
        store.engine.connect().close()  # turns on SQLite's write-ahead log, which one bot does alone
        engines = [connect(url) for _ in range(4)]

        together(lambda number: schema.migrate(engines[number]), 4)

        assert store.column(tables.history.c.text) == ["migrated"]
        for engine in (store.engine, *engines):
            engine.dispose()


def test_a_migration_that_fails_changes_nothing(store, next_release):
    before = schema.revisions()[-1]
    next_release("UPDATE nowhere SET x = 1")

    with pytest.raises(DBAPIError):
        schema.migrate(store.engine)

    with store.engine.connect() as connection:
        assert schema.current_revision(connection) == before
        assert "former_stage" not in [each["name"] for each in inspect(connection).get_columns("missions")]


def test_a_newer_schema_makes_a_replica_unready_and_is_refused_at_start(rail):
    rail.start(runner=False)
    with httpx.Client(base_url=rail.url, trust_env=False, verify=False) as anyone:
        assert anyone.get("/readyz").json() == {"status": "ready"}
        assert 'launchrail_backlog{queue="inbox"} 0' in anyone.get("/metrics").text

        rail.write(lambda tx: tx.execute(text("UPDATE alembic_version SET version_num = '9999'")))

        assert (anyone.get("/readyz").status_code, anyone.get("/healthz").status_code) == (503, 200)
    rail.stop_bot()
    with pytest.raises(InputError, match=r"has schema 9999.*Upgrade Launchrail"):
        rail.start_bot()
