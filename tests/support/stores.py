"""A migrated database on the chosen engine, used without a bot, and rows to put in it."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Barrier

from sqlalchemy import insert, select

from launchrail_bot.store import jobs, tables
from launchrail_bot.store.database import Transaction, connect
from launchrail_protocol.jobs import ProjectRef, Recipe, RunJob, RunSpec
from tests.support.databases import chosen_database

PROJECT = 1


class Store:
    def __init__(self, url):
        self.url, self.engine = url, connect(url)

    def __call__(self, work, *arguments, at=None, **named):
        """One transaction. `at` is what its clock shows."""
        with self.engine.begin() as connection:
            tx = Transaction(connection)
            if at is not None:
                tx.now = at
            return work(tx, *arguments, **named)

    def add(self, table, **row):
        return self(lambda tx: tx.execute(insert(table), row).inserted_primary_key[0])

    def column(self, column):
        return sorted(self(lambda tx: tx.execute(select(column)).scalars().all()))

    def mission(self, at=None, **row):
        at = time.time() if at is None else at
        return self.add(tables.missions, project_id=PROJECT, created_at=at, updated_at=at, **row)

    def job(self, name, mission=1, tags=(), at=None):
        job = RunJob(
            id=name,
            mission=mission,
            project=ProjectRef(id=PROJECT, name="acme/shop"),
            base_branch="main",
            **dict.fromkeys(("base", "config_commit"), "a" * 40),
            spec=RunSpec(step="verify", **dict.fromkeys(("base", "config_commit", "commit"), "a" * 40)),
            recipe=Recipe(),
            timeout=60,
            weight="verify",
            tags=list(tags),
        )
        self(jobs.enqueue, job, 0, None, at=at)


@contextmanager
def open_store(folder):
    with chosen_database(folder, migrated=True) as url:
        store = Store(url)
        try:
            store.add(tables.projects, forge="github", key="1", name="acme/shop")
            yield store
        finally:
            store.engine.dispose()


def together(work, count=6):
    """`work(number)` in that many threads, which start at one moment."""
    start = Barrier(count)

    def run(number):
        start.wait()
        return work(number)

    with ThreadPoolExecutor(count) as threads:
        return list(threads.map(run, range(count)))
