"""A whole Launchrail for one test: real bot, runner, git and sandbox; stand-in GitHub; puppet agents.

A test reads as a conversation. It fails if the bot posted a comment that the test never read.
"""

import asyncio
import json
import os
import subprocess
import sys
import threading
import time
from contextlib import AsyncExitStack, ExitStack, suppress
from functools import cache
from unittest.mock import patch

import fastapi
import psutil
from cachetools import LRUCache, cached
from sqlalchemy import bindparam, false, func, select

from launchrail import services
from launchrail_bot.github import credentials, webhooks
from launchrail_bot.store import database, logs, missions, runners, tables
from tests.support import openapi, task_pool
from tests.support.databases import chosen_database, engine_with_known_statements, skip_migrating
from tests.support.github import StandInGitHub
from tests.support.puppets import PATIENCE, Puppets
from tests.support.shop import shop_files


def field_key(field_info=None, **more):
    return type(field_info), field_info and repr(field_info.asdict()), *more.items()


# Every test's bot has the same RSA key, routes and statements, and working them out is most of its start.
make_field_once = cached(LRUCache(1000), field_key, threading.Lock())(fastapi.utils.create_model_field)
SAME_FOR_EVERY_BOT = [
    (database, "create_engine", engine_with_known_statements),
    (credentials, "load_pem_private_key", cache(credentials.load_pem_private_key)),
    (fastapi.routing, "create_model_field", make_field_once),
    (fastapi.dependencies.utils, "create_model_field", make_field_once),
]


def merged(base, changes):
    """Nested settings with some replaced. `agents` is replaced whole."""
    deeper = {
        key: merged(base[key], value)
        for key, value in changes.items()
        if key != "agents" and isinstance(value, dict) and isinstance(base.get(key), dict)
    }
    return {**base, **changes, **deeper}


def until(condition, what="a condition", patience=PATIENCE):
    """For state that sends no signal to this thread, such as rows, files and processes.

    Looking takes processor time from the work that is awaited, so in a long wait it looks less often.
    """
    start = time.monotonic()
    while not (found := condition()):
        waited = time.monotonic() - start
        assert waited < patience, f"gave up waiting for {what}"
        time.sleep(min(0.02 + waited / 5, 0.2))
    return found


@cache
def count_pending(jobs):
    pending = [
        select(func.count()).where(tables.deliveries.c.sorted == false()),
        select(func.count()).select_from(tables.inbox),
        select(func.count()).select_from(tables.outbox),
        select(func.count()).where(tables.missions.c.wake_at <= bindparam("now")),
        *([select(func.count()).where(tables.jobs.c.state != "done")] if jobs else []),
    ]
    return select(sum(query.scalar_subquery() for query in pending))


class Rail:
    def __init__(self, folder):
        self.folder = folder
        self.home = folder / "home"
        self._held = ExitStack()
        for remembered in SAME_FOR_EVERY_BOT:
            self._held.enter_context(patch.object(*remembered))
        self.github = self._held.enter_context(StandInGitHub(folder / "github"))
        self.agents = Puppets()
        self._held.callback(self.agents.close)
        self.home.mkdir()
        self.database_url = self._held.enter_context(chosen_database(self.home))
        self.bot = self.repo = self.supervisor = None
        self.processes = []
        self.worker_processes = False  # of the runners in this process
        self._read = set()
        self._port = 0
        self._services = AsyncExitStack()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    # Starting and stopping

    def start(self, config="", *, files=None, settings=None, runner=True, **repository):
        """The repository acme/shop, where `maintainer` can write, with a bot and by default a runner."""
        self.repo = self.github.create_repository(
            "acme/shop",
            files=shop_files(config) if files is None else files,
            **{"private": True, **repository},
        )
        self.repo.grant("maintainer", "write")
        skip_migrating(self.database_url)
        self.start_bot(settings, runner=runner)
        return self.repo

    def settings(self, home, changes=None):
        """Agents are always listed, so that none on this machine's PATH is ever found."""
        app = self.github.app
        (home / "app.pem").write_text(app.private_key)
        defaults = {
            "server": {"port": self._port, "api_token": "test-operator-token"},
            "database_url": self.database_url,
            "limits": {"ci_start": "0s"},
            "github": {
                "app_id": app.id,
                "webhook_secret": app.webhook_secret,
                "api_url": self.github.api_url,
                "web_url": self.github.web_url,
                "write_interval": 0,
                "allowed_accounts": ["acme"],
            },
            "runner": {
                "name": "runner-1" if home == self.home else home.name,
                "budget": {"coding": 3, "verify": 2, "light": 3},
                "budget_folder": str(home / "budget"),
                "guardian": {"cpu_percent": 100, "memory_percent": 100, "min_free_disk_gb": 0},
                "containment": {
                    "readable_paths": [sys.base_prefix] if sys.base_prefix != "/usr" else [],
                    "forwards": self.agents.forwards,
                },
                "agents": {name: self.agents.settings(name) for name in ("author", "critic")},
            },
        }
        return merged(defaults, changes or {})

    def write_config(self, home, changes=None):
        home.mkdir(exist_ok=True)
        (home / "config.yml").write_text(json.dumps(self.settings(home, changes), indent=1))

    def start_bot(self, settings=None, *, runner=False):
        """In this process, as `launchrail up` runs them. After `stop_bot` it comes back on the same port."""
        self.write_config(self.home, settings)
        self.call(self.serve(runner))
        self._port = self.bot.settings.server.port
        self.url = self.bot.settings.server.local_url
        self.github.webhooks.send_to(f"{self.url}/webhook")
        if runner:
            self.wait_for_runner("runner-1")

    async def serve(self, runner):
        self.bot = await self._services.enter_async_context(services.serving(self.home))
        if runner:
            self.supervisor = await self._supervise(self.home)

    async def _supervise(self, home):
        machine = self._services.enter_context(services.open_machine(home))
        supervisor = await services.own_runner(self.bot, machine)
        if not self.worker_processes:
            supervisor.pool = task_pool.TaskPool()
        self._services.push_async_callback(self._cancel, asyncio.create_task(supervisor.run()))
        return supervisor

    @staticmethod
    async def _cancel(task):
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task

    def stop_bot(self):
        self.call(self._services.aclose())

    def spawn(self, home, *arguments, env=None, python=sys.executable, worker_processes=True):
        """`launchrail ARGUMENTS` as a process of its own, logging to HOME/output.log."""
        program = ["-m", "launchrail"] if worker_processes else ["-P", task_pool.__file__]
        with (home / "output.log").open("ab") as output:
            environment = {**os.environ, "LAUNCHRAIL_HOME": str(home), **(env or {})}
            command = [python, *program, *arguments]
            process = psutil.Popen(
                command, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
        self.processes.append(process)
        return process

    def add_runner(self, name, settings=None):
        """One more runner in this process, until the bot stops. It costs far less than `start_runner`."""
        self.write_config(self.folder / name, {"runner": settings or {}})
        self.call(self._supervise(self.folder / name))
        self.wait_for_runner(name)

    def start_runner(self, name, settings=None, *, env=None, repositories=(), worker_processes=True):
        """A runner process. The same name again is the same machine after a restart."""
        home, since = self.folder / name, time.time()
        joining = (
            [] if home.exists() else ["--url", self.url, "--token", self.write(runners.invite, repositories)]
        )
        self.write_config(home, {"runner": settings or {}})
        process = self.spawn(home, "runner", *joining, env=env, worker_processes=worker_processes)
        self.wait_for_runner(name, since, process)
        return process

    def wait_for_runner(self, name, since=0, process=None):
        def has_claimed():
            assert process is None or process.poll() is None, (self.folder / name / "output.log").read_text()
            return any(each.name == name and each.seen_at > since for each in self.read(runners.everyone))

        until(has_claimed, f"the runner {name}")

    def close(self, check=True):
        try:
            if check and self.bot:
                self._check_ending()
        finally:
            for process in self.processes:
                with suppress(psutil.Error):
                    process.kill()
                process.wait()
            self.stop_bot()
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()
            self._held.close()

    def _check_ending(self):
        assert [call.prompt for call in self.agents.unscripted] == []
        assert self.github.violations == []
        if openapi.available():
            assert openapi.violations(self.github.requests) == []
        threads = [*self.repo.issues, *self.repo.pulls] if self.repo else []
        assert [comment.body for thread in threads for comment in self._unread(thread)] == []

    # Looking inside

    def call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(PATIENCE)

    def read(self, work, *arguments):
        return self.call(self.bot.db.read(work, *arguments))

    def write(self, work, *arguments):
        return self.call(self.bot.db.write(work, *arguments))

    def mission(self, number=1):
        return self.read(missions.find, number)

    def log(self, number=1):
        return self.read(logs.read, number, 0, 10**8)[0].decode()

    def notices_in(self, delivery):
        body = json.dumps(delivery.payload).encode()
        return webhooks.parse(delivery.event, delivery.guid, body, self.github.app.id)

    def settle(self, jobs=True):
        """Waits until every delivery, notice and effect is dealt with, and by default every job."""

        def count(tx):
            return tx.execute(count_pending(jobs), {"now": tx.now}).scalar()

        def quiet():
            sent = len(self.github.webhooks.deliveries)
            self.github.webhooks.flush()
            idle = not self.read(count)
            self.github.webhooks.flush()
            return idle and len(self.github.webhooks.deliveries) == sent

        until(quiet, "the bot to settle")

    # The conversation

    def ask(
        self, text="/agent add a discount", *turns, title="Discounts", body="We need them.", by="reporter"
    ):
        """Opens an issue, on which the maintainer gives a command. The author will take these turns."""
        self.agents.will_code(*turns)
        issue = self.repo.open_issue(by, title, body)
        issue.comment("maintainer", text)
        return issue

    def wait_for(self, condition, what="a change on GitHub"):
        try:
            return self.github.wait_for(condition, PATIENCE)
        except (TimeoutError, AssertionError):
            said = [
                each.body for thread in (*self.repo.issues, *self.repo.pulls) for each in thread.app_comments
            ]
            raise AssertionError(
                "\n\n".join([f"gave up waiting for {what}", *said, self.log()[-3000:]])
            ) from None

    def status(self, thread, containing="", mission=None):
        """The newest status comment, once it holds this text."""

        def found():
            ours = [each for each in thread.app_comments if self._is_status(each, mission)]
            return ours and containing in ours[-1].body and visible(ours[-1])

        return self.wait_for(found, f"a status with {containing!r}")

    def reply(self, thread):
        """The next comment that the test has not read, other than a status comment."""
        comment = self.wait_for(lambda: self._unread(thread), "a reply")[0]
        self._read.add(comment.id)
        return visible(comment)

    def pushed(self, thread):
        """The next comment is the agent's reply to a follow-up. Returns its words."""
        opening, _, words = self.reply(thread).partition(" The agent says:\n\n")
        assert opening.startswith(("Pushed ", "Committed ")), opening
        return words

    def replies(self, thread):
        """All that the test has not read by now."""
        return [self.reply(thread) for _ in self._unread(thread)]

    def draft(self, number=1):
        """The number-th pull request, once the bot is done with it."""
        pull = self.wait_for(lambda: self.repo.pulls[number - 1 :], "a pull request")[0]
        self.settle(jobs=False)
        return pull

    def conclusions(self, ref):
        return {name: check.conclusion for name, check in self.repo.checks(ref).items()}

    def _unread(self, thread):
        return [
            each for each in thread.app_comments if not self._is_status(each) and each.id not in self._read
        ]

    @staticmethod
    def _is_status(comment, mission=None):
        """Its marker is MISSION:KEY:GENERATION; that of any other comment has no colon."""
        marker = comment.body.rpartition("<!-- launchrail:")[2]
        return marker.startswith(f"{mission}:") if mission else ":" in marker


def visible(comment):
    return comment.body.rpartition("<!--")[0].strip()
