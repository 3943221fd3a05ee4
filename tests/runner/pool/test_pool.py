import asyncio
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from launchrail_runner.pool import ChannelClosed, WorkerPool, WorkerStartError
from launchrail_runner.pool import pool as pool_module
from launchrail_runner.pool import worker as worker_module

SUPERVISOR = """
import asyncio, os, signal, sys
from launchrail_runner.pool import WorkerPool

async def main():
    signal.signal(signal.SIGINT, lambda *_: None)
    async with WorkerPool("pool_worker", ready=0) as pool:
        worker = await pool.take()
        await worker.channel.send(b"spawn")
        print(os.getpid(), worker.pid, int(await worker.channel.receive()), flush=True)
        await asyncio.to_thread(input)
        await worker.channel.send(b"still here")
        print((await worker.channel.receive()).decode(), flush=True)

asyncio.run(main())
"""


@pytest.fixture(autouse=True)
def modules(monkeypatch, tmp_path):
    folder = tmp_path / "modules"
    folder.mkdir()
    monkeypatch.setenv("PYTHONPATH", f"{folder}{os.pathsep}{Path(__file__).parent}", prepend=os.pathsep)
    return folder


@pytest.fixture
def supervisor():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", SUPERVISOR], start_new_session=True, **pipes) as process:
        yield process
        process.kill()


async def until(condition):
    async with asyncio.timeout(60):
        while not (result := condition()):
            await asyncio.sleep(0.02)
    return result


def gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


async def ask(worker, message):
    await worker.channel.send(message)
    return await worker.channel.receive()


@pytest.fixture
def started(monkeypatch):
    """Every worker that has become ready."""
    workers = []

    async def start(module):
        workers.append(await worker_module.start_worker(module))
        return workers[-1]

    monkeypatch.setattr(pool_module, "start_worker", start)
    return workers


async def test_a_worker_waits_ready_and_is_replaced_when_taken(started):
    async with WorkerPool("pool_worker") as pool:
        await until(lambda: started)
        worker = await pool.take()
        assert worker is started[0]
        assert await ask(worker, bytes(range(256)) * 8192) == bytes(range(256)) * 8192
        await until(lambda: len(started) == 2)
    assert not any(worker.alive for worker in started)


async def test_a_worker_that_died_idle_is_replaced(started, monkeypatch):
    monkeypatch.setattr(pool_module, "REPLACE_AFTER_SECONDS", 0)
    async with WorkerPool("pool_worker") as pool:
        await until(lambda: started)
        started[0].kill()
        await until(lambda: len(started) == 2)
        assert await ask(await pool.take(), b"hello") == b"hello"


async def test_a_crash_ends_the_workers_children_and_harms_no_other_worker():
    async with WorkerPool("pool_worker", ready=0) as pool:
        crashing, other = await asyncio.gather(pool.take(), pool.take())
        child = int(await ask(crashing, b"spawn"))
        psutil.Process(crashing.pid).kill()
        with pytest.raises(ChannelClosed):
            await crashing.channel.receive()
        await until(lambda: gone(child))
        assert await ask(other, b"hello") == b"hello"


async def test_a_result_can_be_read_after_its_worker_exited_and_a_send_failed():
    async with WorkerPool("pool_worker", ready=0) as pool:
        worker = await pool.take()
        await worker.channel.send(b"finish")
        assert await worker.wait() == 7
        with pytest.raises(ChannelClosed):
            await worker.channel.send(b"too late")
        assert await worker.channel.receive() == b"result"
        worker.kill()


async def test_a_cancelled_take_leaves_its_worker_for_the_next(started):
    async with WorkerPool("pool_worker", ready=0) as pool:
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(pool.take(), 0.001)
        assert [await pool.take()] == started


async def test_a_worker_that_cannot_start_says_why_and_the_pool_recovers(modules):
    (modules / "fragile.py").write_text("import a_missing_library")
    async with WorkerPool("fragile", ready=0) as pool:
        with pytest.raises(WorkerStartError, match=r"(?s)`fragile` exited with code 1.*a_missing_library"):
            await pool.take()
        (modules / "fragile.py").write_text("import asyncio, pool_worker; asyncio.run(pool_worker.main())")
        assert await ask(await pool.take(), b"hello") == b"hello"


async def test_a_worker_that_never_gets_ready_is_given_up(modules, monkeypatch):
    monkeypatch.setattr(worker_module, "START_SECONDS", 0.1)
    (modules / "stuck.py").write_text("import time; time.sleep(300)")
    async with WorkerPool("stuck", ready=0) as pool:
        with pytest.raises(WorkerStartError, match="was not ready after"):
            await pool.take()


async def test_the_working_directory_is_not_importable_and_the_key_is_nowhere_to_read(tmp_path, monkeypatch):
    key = bytes(range(100, 132))
    monkeypatch.setattr(worker_module.secrets, "token_bytes", lambda _: key)
    (tmp_path / "json.py").write_text("raise SystemExit('imported from the working directory')")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", f".{os.pathsep}", prepend=os.pathsep)
    async with WorkerPool("pool_worker", ready=0) as pool:
        worker = await pool.take()
        seen = json.loads(await ask(worker, b"describe"))
        process = psutil.Process(worker.pid)
        assert not {"", ".", str(tmp_path)} & set(seen["path"])
        assert key.hex() not in repr([process.cmdline(), process.environ(), seen["stdin"]])


async def test_workers_and_their_children_die_when_the_supervisor_is_killed(supervisor):
    itself, worker, child = map(int, supervisor.stdout.readline().split())
    psutil.Process(worker).suspend()  # so that it cannot help
    psutil.Process(itself).kill()
    await until(lambda: gone(worker) and gone(child))


@pytest.mark.skipif(sys.platform == "win32", reason="sends Ctrl-C as a Unix terminal does")
def test_ctrl_c_does_not_reach_workers(supervisor):
    supervisor.stdout.readline()
    os.killpg(supervisor.pid, signal.SIGINT)
    assert supervisor.communicate("\n", timeout=60)[0] == "still here\n"
