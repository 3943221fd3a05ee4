import asyncio
import hashlib
import hmac
import json
import socket
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import httpx
import pytest
from sqlalchemy import select
from sqlalchemy.exc import OperationalError
from structlog.testing import capture_logs

from launchrail_bot.intake import receive
from launchrail_bot.store.tables import deliveries
from tests.support.tools import shared


@pytest.fixture
def deliver(rail):
    rail.start(runner=False, settings={"github": {"allowed_accounts": ["acme", "Codertocat", "octo-org"]}})

    def send(event, body, secret=rail.github.app.webhook_secret, **more):
        signature = "sha256=" + hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
        headers = {
            "X-GitHub-Event": event,
            "X-GitHub-Delivery": "guid",
            "X-Hub-Signature-256": signature,
            **more,
        }
        return client.post(f"{rail.url}/webhook", content=body, headers=headers).status_code

    with httpx.Client(trust_env=False, verify=False, timeout=60) as client:
        yield send


def stored(rail):
    return rail.read(
        lambda tx: tx.execute(select(deliveries.c.body).order_by(deliveries.c.id)).scalars().all()
    )


def test_a_bad_signature_gets_401_and_is_not_stored(rail, deliver):
    assert deliver("ping", b"{}", secret="another") == 401
    assert deliver("ping", b"{}", **{"X-Hub-Signature-256": ""}) == 401
    assert stored(rail) == []


def test_only_a_post_is_a_delivery(rail, deliver):
    answer = httpx.get(f"{rail.url}/webhook", trust_env=False)
    assert (answer.status_code, answer.headers["allow"]) == (405, "POST")


def test_a_delivery_that_cannot_be_stored_is_not_acknowledged(rail, deliver, monkeypatch):
    def refuse(_tx, _batch):
        raise OperationalError("INSERT", None, OSError("database or disk is full"))

    with monkeypatch.context() as patch:
        patch.setattr(receive, "_insert", refuse)
        assert deliver("ping", b"1") == 503
    assert deliver("ping", b"2") == 202 and stored(rail) == [b"2"]


def test_every_delivery_is_stored_by_the_time_it_is_acknowledged(rail, deliver):
    def acknowledged_and_stored(number):
        body = b'{"zen": %d}' % number
        return deliver("ping", body) == 202 and body in stored(rail)

    with ThreadPoolExecutor(16) as pool:
        assert all(pool.map(acknowledged_and_stored, range(64)))
    assert len(stored(rail)) == 64


def test_a_flood_is_stored_whole_and_in_order_and_a_command_behind_it_is_served(rail, deliver):
    flood = [receive.Delivery("guid", "ping", b"%d" % n) for n in range(receive.MAX_ROWS * 2 + 1)]

    async def at_once():
        commits = receive.GroupCommit(rail.bot)
        await asyncio.gather(*map(commits.store, flood))

    rail.call(at_once())

    assert stored(rail) == [each.body for each in flood]
    rail.status(rail.ask())


def test_a_body_over_25_mb_gets_413_before_it_is_sent(rail, deliver):
    address = urlsplit(rail.url)
    with socket.create_connection((address.hostname, address.port), timeout=60) as connection:
        connection.sendall(
            b"POST /webhook HTTP/1.1\r\nHost: bot\r\nContent-Length: %d\r\n\r\n" % (26 * 2**20)
        )
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_an_endless_body_is_cut_off_at_the_limit(rail, deliver):
    address, chunk, sent = urlsplit(rail.url), b"100000\r\n" + b"x" * 2**20 + b"\r\n", 0
    with socket.create_connection((address.hostname, address.port), timeout=60) as connection:
        connection.sendall(b"POST /webhook HTTP/1.1\r\nHost: bot\r\nTransfer-Encoding: chunked\r\n\r\n")
        with pytest.raises(ConnectionError):
            for sent in range(200):  # noqa: B007
                connection.sendall(chunk)
    assert 24 <= sent < 100 and stored(rail) == []


def test_nonsense_does_no_harm(rail, deliver):
    for body in (b"", b"null", b"[1]", b"\xff\xfe", b'{"action": null, "issue": null}', b"[" * 100_000):
        assert deliver("issue_comment", body) == deliver("brand_new_event", body) == 202
    rail.status(rail.ask())


def test_a_delivery_that_cannot_be_filed_blocks_no_later_one(rail, deliver):
    repository = {"id": 7, "full_name": "acme/other"}
    too_large_to_store = {"action": "edited", "installation": {"id": 2**70}, "repository": repository}
    assert deliver("repository", json.dumps(too_large_to_store).encode()) == 202
    rail.status(rail.ask())


def test_githubs_own_examples_do_no_harm(rail, deliver):
    examples = sorted(shared("webhook-examples").glob("*/*.json"))
    with capture_logs() as logged:
        for example in examples:
            assert deliver(example.parent.name, example.read_bytes()) == 202
        rail.settle()

    assert [each for each in logged if each["log_level"] == "error"] == []
    assert len(stored(rail)) == len(examples) > 90 and rail.mission() is None
    rail.status(rail.ask())
