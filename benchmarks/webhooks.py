"""Signed 10 KB deliveries a second over 32 connections, against a handler that stores nothing."""

import asyncio
import hashlib
import hmac
import json
import statistics
import sys
import time

import psutil
from sqlalchemy import false, func, select

from benchmarks.common import Results, alternately, query, scratch_rail, spawn_bot
from launchrail_bot.store.tables import deliveries
from tests.faults.run import answers
from tests.support.ports import free_port
from tests.support.rail import until

CONNECTIONS, EACH, SIZE = 32, 150, 10_000


def delivery(rail):
    """An ordinary comment, as most deliveries are, with small fields added up to the size of a real one."""
    rail.github.create_repository("acme/shop", files={"a": ""}).open_issue("reporter", "Hello").comment(
        "reporter", "Hi"
    )
    rail.github.webhooks.flush()
    payload = rail.github.webhooks.deliveries[-1].payload
    while len(body := json.dumps(payload).encode()) < SIZE:
        payload["repository"][f"field_{len(body)}_url"] = "https://example.com/repos/acme/shop/something"
    signature = hmac.new(rail.github.app.webhook_secret.encode(), body, hashlib.sha256).hexdigest()
    head = f"X-GitHub-Event: issue_comment\r\nX-GitHub-Delivery: 1\r\nX-Hub-Signature-256: sha256={signature}"
    return (
        f"POST /webhook HTTP/1.1\r\nHost: 127.0.0.1\r\n{head}\r\nContent-Length: {len(body)}\r\n\r\n".encode()
        + body
    )


async def rate(port, request):
    async def connection():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for _ in range(EACH):
            writer.write(request)
            assert (await reader.readuntil(b"\r\n\r\n")).startswith(b"HTTP/1.1 202")
        writer.close()

    started = time.perf_counter()
    await asyncio.gather(*(connection() for _ in range(CONNECTIONS)))
    return CONNECTIONS * EACH / (time.perf_counter() - started)


def main(rail, results):
    spawn_bot(rail)
    request, bare_port = delivery(rail), free_port()
    command = [
        sys.executable,
        "-m",
        "benchmarks.bare_handler",
        str(bare_port),
        rail.github.app.webhook_secret,
    ]
    rail.processes.append(psutil.Popen(command))
    until(lambda: answers(f"http://127.0.0.1:{bare_port}/docs"))
    unsorted = select(func.count()).where(deliveries.c.sorted == false())

    read_too = []

    def stored():
        started = time.perf_counter()
        measured = asyncio.run(rate(int(rail.url.rpartition(":")[2]), request))
        # The reference must not share the machine with the parsing that follows.
        until(lambda: not query(rail, lambda tx: tx.execute(unsorted).scalar()))
        read_too.append(CONNECTIONS * EACH / (time.perf_counter() - started))
        return measured

    ours, reference = alternately(stored, lambda: asyncio.run(rate(bare_port, request)), rounds=9)
    detail = f"{ours:,.0f} against {reference:,.0f}; {statistics.median(read_too):,.0f} until all are parsed"
    results.at_least("Deliveries a second, ratio", ours / reference, 0.5, detail)


if __name__ == "__main__":
    with scratch_rail() as scratch:
        main(scratch, outcome := Results())
    outcome.exit()
