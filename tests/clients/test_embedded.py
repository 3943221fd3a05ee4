"""The service that starts by itself, as real processes."""

import json
import os
import socket
import subprocess
import sys

import pytest

from tests.support.desk import new_checkout
from tests.support.puppets import PATIENCE, Turn
from tests.support.shop import DISCOUNT, VERIFY


@pytest.fixture
def launchrail(rail):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    rail.write_config(rail.home, {"server": {"port": port, "api_token": None}, "github": {"app_id": None}})

    def start(*arguments):
        return subprocess.Popen(
            [sys.executable, "-m", "launchrail", *map(str, arguments)],
            env={**os.environ, "LAUNCHRAIL_HOME": str(rail.home)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    yield start
    finish(start("down", "--now"))


def finish(process):
    output = process.communicate(timeout=PATIENCE)[0]
    return process.returncode, output


@pytest.mark.long
def test_racing_commands_start_one_service_and_down_drains_it(launchrail, rail):
    checkout = new_checkout(rail.folder / "myapp")
    racing = [launchrail("project", "add", checkout.path, "--verify", VERIFY), launchrail("status")]
    ended = [finish(each) for each in racing]
    assert [code for code, _ in ended] == [0, 0], ended
    assert sum("Started Launchrail" in output for _, output in ended) == 1

    rail.agents.will_code(Turn({"shop.py": DISCOUNT}, pause=True))
    assert finish(launchrail("mission", "myapp", "-b", "Add a discount")) == (0, "1\n")
    at_work, down = rail.agents.wait_for("code"), launchrail("down")
    assert "Waiting for running jobs" in down.stdout.readline()
    at_work.finish()
    assert "has stopped" in finish(down)[1]
    assert "discount" in checkout.git("show", "agent/1-add-a-discount:shop.py")
    assert finish(launchrail("down")) == (0, "Launchrail is not running.\n")

    code, output = finish(launchrail("status", "1", "--watch"))
    assert code == 0 and "Mission 1: delivered" in output


@pytest.mark.long
def test_down_now_saves_the_work_of_a_running_agent_and_says_how_to_go_on(launchrail, rail):
    checkout = new_checkout(rail.folder / "myapp")
    rail.agents.will_code(Turn({"shop.py": DISCOUNT}, pause=True), Turn(reply="All there.\n[COMPLETE]"))
    assert finish(launchrail("mission", checkout.path, "-b", "Add a discount"))[0] == 0
    rail.agents.wait_for("code")

    code, output = finish(launchrail("down", "--now"))

    assert code == 0 and "`launchrail retry ID`" in output
    assert checkout.git("show", "agent/salvage/1-1:shop.py") == DISCOUNT.strip()
    code, output = finish(launchrail("retry", "1", "-f"))
    assert code == 0, output
    assert checkout.git("show", "agent/1-add-a-discount:shop.py") == DISCOUNT.strip()


@pytest.mark.long
def test_a_service_that_cannot_start_says_why(launchrail, rail):
    config = json.loads((rail.home / "config.yml").read_text())
    (rail.home / "config.yml").write_text(json.dumps({**config, "database_url": "mysql://nowhere"}))
    code, output = finish(launchrail("status"))
    assert code == 6 and "database_url must look like" in output and output.count("\n") == 1


def test_the_machine_of_another_bots_runner_starts_no_service(launchrail, rail):
    (rail.home / "runner").mkdir()
    (rail.home / "runner" / "credential.json").write_text("{}")
    code, output = finish(launchrail("status"))
    assert code == 6 and "Set LAUNCHRAIL_URL and LAUNCHRAIL_TOKEN" in output


def test_the_machine_of_a_bot_without_a_runner_starts_no_agents(launchrail, rail):
    config = json.loads((rail.home / "config.yml").read_text())
    config["server"]["api_token"] = "test-operator-token"
    (rail.home / "config.yml").write_text(json.dumps(config))
    (rail.home / "launchrail.db").touch()
    code, output = finish(launchrail("status"))
    assert code == 6 and "`launchrail bot`" in output and not (rail.home / "runner").exists()
