"""The service that starts by itself, as real processes."""

import socket
import subprocess
import sys

import pytest

from tests.support.desk import TOKEN, Ran, new_checkout
from tests.support.ports import free_port
from tests.support.puppets import PATIENCE, Turn
from tests.support.shop import DISCOUNT, VERIFY


@pytest.fixture
def here(desk, rail, monkeypatch):
    """A machine on which Launchrail has never run."""
    port = free_port()
    monkeypatch.setenv("LAUNCHRAIL_HOME", str(rail.home))
    monkeypatch.setenv("LAUNCHRAIL_SERVER__PORT", str(port))
    rail.write_config(rail.home, {"server": {"api_token": None}, "github": {"app_id": None}})
    yield desk
    desk.run("down", "--now")


def start(*arguments):
    command = [sys.executable, "-m", "launchrail", *map(str, arguments)]
    return subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


def finish(process):
    output = process.communicate(timeout=PATIENCE)[0]
    return process.returncode, output


@pytest.mark.long
def test_racing_commands_start_one_service_and_down_keeps_the_work_whether_or_not_it_waits(here, rail):
    checkout = new_checkout(rail.folder / "myapp")
    racing = [start("project", "add", checkout.path, "--verify", VERIFY), start("status")]
    ended = [finish(each) for each in racing]
    assert [code for code, _ in ended] == [0, 0], ended
    assert sum("Started Launchrail" in output for _, output in ended) == 1

    rail.agents.will_code(
        Turn({"shop.py": DISCOUNT}, pause=True), Turn(reply="All there.\n[COMPLETE]", pause=True)
    )
    assert here.run("mission", "myapp", "-b", "Add a discount").out == "1\n"
    rail.agents.wait_for("code")
    stopped = here.run("down", "--now")
    assert stopped.code == 0 and "`launchrail retry ID`" in stopped.out
    assert checkout.git("show", "agent/salvage/1-1:shop.py") == DISCOUNT.strip()

    assert here.run("retry", "1").code == 0
    at_work, down = rail.agents.wait_for("code", 2), start("down")
    assert "Waiting for running jobs" in down.stdout.readline()
    at_work.finish()
    assert "has stopped" in finish(down)[1]
    assert checkout.git("show", "agent/1-add-a-discount:shop.py") == DISCOUNT.strip()
    assert here.run("down") == Ran(0, "Launchrail is not running.\n", "")

    watched = here.run("status", "1", "--watch")
    assert watched.code == 0 and "Mission 1: delivered" in watched.out


def test_a_service_on_any_free_port_is_started_found_and_stopped(here, rail, monkeypatch):
    monkeypatch.setenv("LAUNCHRAIL_SERVER__PORT", "0")
    first, second = here.run("status"), here.run("status")
    assert (first.code, second.code) == (0, 0)
    assert "Started Launchrail" in first.err and "Started Launchrail" not in second.err
    assert "has stopped" in here.run("down").out
    assert not (rail.home / "address").exists()
    assert here.run("down") == Ran(0, "Launchrail is not running.\n", "")


def test_the_token_does_not_go_to_whoever_has_the_port_of_a_killed_service(here, rail, monkeypatch):
    monkeypatch.setenv("LAUNCHRAIL_SERVER__PORT", "0")
    killed = start("--version")
    finish(killed)
    with socket.create_server(("127.0.0.1", 0)) as stranger:
        (rail.home / "address").write_text(f"{killed.pid} http://127.0.0.1:{stranger.getsockname()[1]}")
        assert here.run("down") == Ran(0, "Launchrail is not running.\n", "")


@pytest.mark.long
def test_a_service_that_cannot_start_says_why(here, monkeypatch):
    monkeypatch.setenv("LAUNCHRAIL_DATABASE_URL", "mysql://nowhere")
    ran = here.run("status")
    assert (ran.code, ran.out, ran.err.count("\n")) == (6, "", 1) and "database_url must look like" in ran.err


def test_the_machine_of_another_bots_runner_starts_no_service(here, rail):
    (rail.home / "runner").mkdir()
    (rail.home / "runner" / "credential.json").write_text("{}")
    ran = here.run("status")
    assert ran.code == 6 and "Set LAUNCHRAIL_URL and LAUNCHRAIL_TOKEN" in ran.err


def test_the_machine_of_a_bot_without_a_runner_starts_no_agents(here, rail, monkeypatch):
    monkeypatch.setenv("LAUNCHRAIL_SERVER__API_TOKEN", TOKEN)
    (rail.home / "launchrail.db").touch()
    ran = here.run("status")
    assert ran.code == 6 and "`launchrail bot`" in ran.err and not (rail.home / "runner").exists()
