"""100,000 finished missions, 1,000 queued and 100 runners, against a tenth of each.

The runners are simulated over the real API. LAUNCHRAIL_TEST_DATABASE=postgres chooses PostgreSQL.
"""

import asyncio
import json
import statistics
import time
import uuid
from contextlib import ExitStack

import httpx
from sqlalchemy import insert, select

from benchmarks.common import Results, query, scratch_rail, spawn_bot
from launchrail_bot.engine import Engine
from launchrail_bot.missions.config import ConfigSnapshot, RepoConfig
from launchrail_bot.missions.facts import Person
from launchrail_bot.missions.model import Branch, Mission, Request
from launchrail_bot.missions.states import Ended, Stage
from launchrail_bot.settings import BotSettings
from launchrail_bot.store import jobs, projects, runners, tables
from launchrail_bot.store.database import connect
from launchrail_bot.store.schema import migrate
from launchrail_protocol import fleet
from launchrail_protocol.results import checksum
from tests.support.bare_runner import STATUS
from tests.support.rail import until

SAMPLES, PROJECTS, COMMIT = 400, 20, "a" * 40
BUSY = STATUS | {"free": {"coding": 0, "verify": 1, "light": 1}}


def populate(tx, folder, size):
    """`size` runners, ten times as many queued missions and a thousand times as many finished ones."""
    for number in range(PROJECTS):
        tx.insert_new(tables.projects, forge="local", key=str(folder / str(number)), name=f"project-{number}")

    def mission(number, **more):
        return Mission(
            origin="api",
            project=projects.get(tx, number % PROJECTS + 1),
            requester=Person(login="operator", operator=True),
            request=Request(text="Do the task", title=f"Task {number}"),
            snapshot=ConfigSnapshot(config=RepoConfig(), commit=COMMIT, default_branch="main"),
            branch=Branch(base_name="main", base=COMMIT),
            **more,
        )

    document = mission(0, state=Ended(stage=Stage.MERGED)).model_dump_json()
    for start in range(0, size * 1000, 1000):
        ids = range(start + 1, start + 1001)
        ended = {
            "stage": "merged",
            "live": False,
            "title": "Done",
            "created_at": tx.now,
            "updated_at": tx.now,
        }
        rows = [
            {"project_id": n % PROJECTS + 1, "document": document.replace('"id":0', f'"id":{n}', 1), **ended}
            for n in ids
        ]
        tx.execute(insert(tables.missions), rows)
        tx.execute(insert(tables.history), [{"mission_id": n, "at": tx.now, "text": "Ended"} for n in ids])
        done = {
            "spec": "",
            "state": "done",
            "weight": "coding",
            "needs": "",
            "priority": 0,
            "rank": 0,
            "queued_at": 0,
        }
        tx.execute(
            insert(tables.jobs), [{"id": f"{n}-1", "mission_id": n, "project_id": 1, **done} for n in ids]
        )
    engine = Engine(BotSettings())
    for number in range(size * 10):
        engine.open(tx, mission(number))
    return [runners.enrol(tx, runners.invite(tx), f"runner-{number}").secret for number in range(size)]


class Installation:
    def __init__(self, rail, size):
        self._rail, self._size = rail, size
        self._database = connect(rail.database_url)
        migrate(self._database)
        self._secrets = query(rail, populate, rail.folder, size)
        with self._database.begin() as connection:
            connection.exec_driver_sql("ANALYZE")
        spawn_bot(rail)
        self.seconds = {"Claim": [], "Status": [], "Dashboard": []}

    async def open(self):
        limits = httpx.Limits(max_connections=None)
        self._fleet = httpx.AsyncClient(base_url=self._rail.url, trust_env=False, timeout=60, limits=limits)
        self._person = httpx.AsyncClient(base_url=self._rail.url, trust_env=False, timeout=60)
        self._operator = {"Authorization": "Bearer benchmark"}
        link = await self._person.post("/api/v1/sign-in-links", headers=self._operator)
        await self._person.get(link.json())
        self._waiting = [asyncio.create_task(self._wait_for_work(secret)) for secret in self._secrets[1:]]
        unexplained = select(tables.jobs.c.id).where(
            tables.jobs.c.state == jobs.QUEUED, tables.jobs.c.waiting.is_(None)
        )

        def settled():
            return not query(self._rail, lambda tx: tx.execute(unexplained.limit(1)).first())

        await asyncio.to_thread(until, settled, "the queue to settle", 600)

    async def _claim(self, secret, status, wait):
        return await self._post(secret, "/claim", {"id": uuid.uuid4().hex, "status": status, "wait": wait})

    async def _post(self, secret, path, message=None):
        body = json.dumps(message).encode()
        headers = {
            "Authorization": f"Bearer {secret}",
            fleet.VERSION_HEADER: str(fleet.PROTOCOL_VERSION),
            fleet.CHECKSUM_HEADER: checksum(body),
        }
        return await self._fleet.post(f"{fleet.PREFIX}{path}", content=body, headers=headers)

    async def _wait_for_work(self, secret):
        while True:
            await self._claim(secret, BUSY, 20)

    async def _time(self, what, request):
        started = time.perf_counter()
        response = (await request).raise_for_status()
        self.seconds[what].append(time.perf_counter() - started)
        return response

    async def sample(self):
        lease = (await self._time("Claim", self._claim(self._secrets[0], STATUS, 0))).json()["lease"]
        declining = f"/jobs/{lease['job']['id']}/{lease['attempt']}/decline"  # so the queue keeps its size
        (await self._post(self._secrets[0], declining)).raise_for_status()
        await self._time("Status", self._person.get("/api/v1/missions", headers=self._operator))
        await self._time("Dashboard", self._person.get("/"))

    def close(self):
        for task in self._waiting:
            task.cancel()
        self._database.dispose()


async def measure(*installations):
    for each in installations:
        await each.open()
    for _ in range(SAMPLES):
        for each in installations:
            await each.sample()
    for each in installations:
        each.close()


if __name__ == "__main__":
    results = Results()
    with ExitStack() as held:
        large, small = (Installation(held.enter_context(scratch_rail()), size) for size in (100, 10))
        asyncio.run(measure(large, small))
    for what in large.seconds:
        ours, tenth = (statistics.quantiles(each.seconds[what], n=20)[-1] * 1000 for each in (large, small))
        results.at_most(f"{what} p95, ratio", ours / tenth, 2, f"{ours:.0f} ms against {tenth:.0f} ms")
    results.exit()
