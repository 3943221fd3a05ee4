import time
from types import SimpleNamespace

import pytest

from launchrail_bot import retention
from launchrail_bot.settings import BotSettings
from launchrail_bot.store import expiry, jobs, logs, missions, pools, projects, runners, sign_ins, tables
from launchrail_bot.store.database import Database
from launchrail_protocol.durations import DAY
from tests.support.stores import PROJECT

NOW = time.time()
OLD = NOW - 31 * DAY


@pytest.fixture
def sweep(store, monkeypatch):
    monkeypatch.setattr(expiry, "BATCH", 2)
    database = Database(store.url)
    yield lambda **keep: retention.sweep(SimpleNamespace(db=database, settings=BotSettings(retention=keep)))
    database.close()


def finished_job(store, name, mission, **attempt):
    store.job(name, mission)
    store(jobs.change_attempt, store(jobs.lease, name, 1, name, 60), **{"reported": True, **attempt})
    store(logs.append, mission, name, 1, 0, b"output", at=OLD)
    store(jobs.finish, name)


async def test_old_rows_go_and_everything_that_is_still_needed_stays(store, sweep):
    old, live, recent = store.mission(OLD, live=False), store.mission(OLD), store.mission(live=False)
    for name, mission in {"old": old, "live": live, "recent": recent}.items():
        finished_job(store, name, mission)
    finished_job(store, "silent", old, reported=False)
    finished_job(store, "salvaged", old, salvage_branch="agent/salvage/1-1")
    for guid, at, is_sorted in [("old", OLD, True), ("unread", OLD, False), ("new", NOW - 6 * DAY, True)]:
        store.add(tables.deliveries, guid=guid, event="ping", body=b"{}", at=at, sorted=is_sorted)
    for at in (OLD, NOW):
        store(runners.invite, (), DAY, at=at)
    for at in (NOW, OLD):
        store(sign_ins.issue, "session", sign_ins.SessionOwner(), DAY, at=at)
    store.add(tables.requests, project_id=PROJECT, key="comment:1", at=OLD)
    store(projects.put_artifact, PROJECT, "old.bundle", b"the only copy")
    store(missions.record, old, "Approved", "maintainer", at=OLD)

    assert await sweep(logs="60d", deliveries="60d") == {"tokens": 1, "sign_ins": 1}
    assert await sweep() == {"log_chunks": 3, "jobs": 1, "deliveries": 1}

    assert [store(logs.read, each, 0, 100)[0] for each in (old, live, recent)] == [b"", b"output", b"output"]
    for column in (tables.jobs.c.id, tables.attempts.c.job_id):
        assert store.column(column) == ["live", "recent", "salvaged", "silent"]
    assert store.column(tables.deliveries.c.guid) == ["new", "unread"]
    assert store.column(tables.requests.c.key) == ["comment:1"]
    assert store(projects.artifact, PROJECT, "old.bundle") == b"the only copy"
    assert store.column(tables.history.c.text) == ["Approved"]


async def test_a_pools_runner_leaves_the_list_once_it_is_gone(store, sweep):
    key = store(pools.new_key, "linux", [])
    ids = {name: store(pools.join, key, name, at=OLD).runner for name in ("gone", "draining", "here")}
    ids["laptop"] = store(runners.enrol, store(runners.invite), "laptop").runner
    for each in ids.values():
        store(runners.change, each, seen_at=OLD)
    store.job("j")
    store(jobs.lease, "j", ids["draining"], "claim", 60)
    store(pools.join, key, "starting")
    assert await sweep() == {}  # nobody has been heard since, so the fault may be the bot's

    store(runners.change, ids["here"], seen_at=NOW)

    assert await sweep() == {"pool_runners": 1}
    assert [each.name for each in store(runners.everyone)] == ["draining", "here", "laptop", "starting"]
