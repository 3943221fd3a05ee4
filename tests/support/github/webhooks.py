"""Signed deliveries, sent one at a time from a background thread. As on GitHub, none is retried."""

from __future__ import annotations

import hashlib
import hmac
import itertools
import json
import random
import threading
import uuid
from contextlib import closing
from dataclasses import dataclass, field, replace
from http.client import HTTPConnection, HTTPException
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from tests.support.github.accounts import Installation, allows
from tests.support.github.errors import Json
from tests.support.github.locking import changes

if TYPE_CHECKING:
    from tests.support.github.repository import Repository
    from tests.support.github.world import World

DEADLINE_SECONDS = 10
LOOPBACK = ("127.0.0.1", "localhost", "::1")
PERMISSION_FOR_EVENT = {
    "check_run": "checks",
    "check_suite": "checks",
    "deployment": "deployments",
    "deployment_status": "deployments",
    "issue_comment": "issues",
    "issues": "issues",
    "merge_group": "merge_queues",
    "pull_request": "pull_requests",
    "pull_request_review": "pull_requests",
    "pull_request_review_comment": "pull_requests",
    "pull_request_review_thread": "pull_requests",
    "push": "contents",
    "repository": "metadata",
    "status": "statuses",
    "workflow_job": "actions",
    "workflow_run": "actions",
}


@dataclass(eq=False)
class Delivery:
    """One attempt. Attempts at the same event share its guid."""

    guid: str
    event: str
    payload: Json = field(repr=False)
    installation: Installation = field(repr=False)
    redelivery: bool = False
    id: int = 0
    status: int = 0  # 0: no answer
    at: float = 0

    @property
    def action(self) -> str | None:
        return self.payload.get("action")

    @property
    def failed(self) -> bool:
        return not 200 <= self.status < 300


class Webhooks:
    def __init__(self, world: World) -> None:
        self.world = world
        self.lock = world.lock
        self.deliveries: list[Delivery] = []  # finished attempts, oldest first
        self._queue: list[Delivery] = []
        self._paused = self._sending = self._stopped = False
        self._random = random.Random(0)
        self._repeat_rate = self._reorder_rate = 0.0
        self._turn = itertools.count()
        self._thread = threading.Thread(target=self._send_all, name="stand-in webhooks", daemon=True)

    @changes
    def send_to(self, *urls: str) -> None:
        """Several addresses take turns, like replicas behind a load balancer."""
        self.world.app.hook_urls = list(urls)

    def off(self) -> None:
        """The App has no hook, which is how it starts: events are neither sent nor recorded."""
        self.send_to()

    @changes
    def pause(self) -> None:
        self._paused = True

    @changes
    def resume(self, *, reverse: bool = False) -> None:
        if reverse:
            self._queue.reverse()
        self._paused = False

    @changes
    def disturb(self, *, repeat: float = 0, reorder: float = 0, seed: int = 0) -> None:
        """The chance that an event is sent twice, and that it overtakes those that are waiting."""
        self._repeat_rate, self._reorder_rate, self._random = repeat, reorder, random.Random(seed)

    @changes
    def redeliver(self, delivery: Delivery) -> None:
        self._queue.append(replace(delivery, redelivery=True))

    def flush(self, timeout: float = 60) -> None:
        """Waits until everything so far has been attempted."""
        self.world.wait_for(lambda: not self._queue and not self._sending, timeout)

    def wanted(self, repo: Repository, event: str) -> list[Installation]:
        def hears(it: Installation) -> bool:
            own_checks = event.startswith("check_") and allows(it.permissions, "checks", "write")
            subscribed = event in it.app.events and allows(
                it.permissions, PERMISSION_FOR_EVENT[event], "read"
            )
            return bool(it.app.hook_urls) and not it.suspended and (own_checks or subscribed)

        return [it for it in self.world.installations if repo.id in it.repository_ids and hears(it)]

    @changes
    def enqueue(self, installation: Installation, event: str, payload: Json) -> None:
        if not installation.app.hook_urls:
            return
        delivery = Delivery(str(uuid.uuid4()), event, payload, installation)
        for _ in range(2 if self._random.random() < self._repeat_rate else 1):
            overtakes = self._queue and self._random.random() < self._reorder_rate
            place = self._random.randrange(len(self._queue)) if overtakes else len(self._queue)
            self._queue.insert(place, replace(delivery))

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        with self.lock:
            self._stopped = True
            self.lock.notify_all()
        self._thread.join()

    def _send_all(self) -> None:
        while True:
            with self.lock:
                self.lock.wait_for(lambda: self._stopped or (self._queue and not self._paused))
                if self._stopped:
                    return
                delivery, self._sending = self._queue.pop(0), True
            status = self._post(delivery)
            with self.lock:
                delivery.id, delivery.status, delivery.at = next(self.world.ids), status, self.world.now()
                self.deliveries.append(delivery)
                self._sending = False
                self.lock.notify_all()

    def _post(self, delivery: Delivery) -> int:
        app = delivery.installation.app
        urls = app.hook_urls or [""]
        url = urlsplit(urls[next(self._turn) % len(urls)])
        if url.hostname not in LOOPBACK or url.scheme != "http":
            return 0
        body = json.dumps(delivery.payload, ensure_ascii=False, separators=(",", ":")).encode(
            errors="replace"
        )
        signature = hmac.new(app.webhook_secret.encode(), body, hashlib.sha256).hexdigest()
        headers = {
            "Content-Type": "application/json",
            "User-Agent": "GitHub-Hookshot/stand-in",
            "X-GitHub-Event": delivery.event,
            "X-GitHub-Delivery": delivery.guid,
            "X-GitHub-Hook-Installation-Target-Type": "integration",
            "X-GitHub-Hook-Installation-Target-ID": str(app.id),
            "X-Hub-Signature-256": f"sha256={signature}",
        }
        try:
            with closing(HTTPConnection(url.netloc, timeout=DEADLINE_SECONDS)) as connection:
                connection.request("POST", url.path, body, headers)
                reply = connection.getresponse()
                reply.read()
                return reply.status
        except (OSError, HTTPException):
            return 0
