"""`launchrail runners ...` and `launchrail audit`, against a running bot."""

import json
import shlex

import httpx
import pytest

from launchrail.errors import Failure
from launchrail_bot.store import missions, runners, sign_ins
from launchrail_protocol.validation import InputError
from launchrail_runner import enrolment
from launchrail_runner.folders import Folders
from tests.support.bare_runner import STATUS, BareRunner
from tests.support.operating import launchrail
from tests.support.puppets import PATIENCE, Turn
from tests.support.rail import until
from tests.support.shop import GOOD


@pytest.mark.long
def test_the_printed_command_adds_a_runner_and_revoking_it_moves_its_job(rail):
    rail.start(runner=False)
    program, *arguments = shlex.split(launchrail(rail, "runners", "add", "--repo", "acme/*"))
    home = rail.folder / "desk"
    rail.write_config(home)
    process = rail.spawn(home, *arguments)
    rail.wait_for_runner("desk", process=process)
    rail.ask("/agent add a discount", Turn({"notes.txt": "Half done.\n"}, pause=True))
    rail.agents.wait_for("code")
    other = BareRunner(rail)

    assert "Jobs taken from it: 1." in launchrail(rail, "runners", "revoke", "Desk")

    assert program == "launchrail"
    assert not other.claim().endswith("/1")
    assert process.wait(PATIENCE) != 0
    assert "revoked. Enrol it again" in (home / "output.log").read_text()
    assert [each.read_text() for each in home.rglob("notes.txt")] == ["Half done.\n"]
    assert [each.name for each in rail.read(runners.everyone)] == ["bare"]
    assert other.post("/enrol", {"token": arguments[-1], "name": "again"}).status_code == 401


@pytest.mark.long
def test_a_drained_runner_takes_nothing_until_resumed_and_follows_its_budget(rail):
    rail.start()
    assert "takes no new jobs" in launchrail(rail, "runners", "drain", "runner-1")
    issue = rail.ask("/agent add a discount", GOOD)
    rail.status(issue, "is draining")
    launchrail(rail, "runners", "budget", "1", "--coding", "7")
    assert launchrail(rail, "runners", "budget", "#1", "--light", "5").endswith("coding 7, light 5.")
    until(lambda: rail.read(runners.get, 1).status.budget == {"coding": 7, "verify": 2, "light": 5})
    assert rail.agents.calls == []

    launchrail(rail, "runners", "budget", "1", "--reset")
    launchrail(rail, "runners", "resume", "runner-1")

    rail.draft()
    until(lambda: rail.read(runners.get, 1).status.budget["coding"] == 3)
    trail = launchrail(rail, "audit", "--actor", "@Operator", "--json").splitlines()
    assert [json.loads(line)["text"] for line in reversed(trail)] == [
        "Drained runner 1 (runner-1)",
        "Set the budget of runner 1 (runner-1) to coding 7",
        "Set the budget of runner 1 (runner-1) to coding 7, light 5",
        "Set the budget of runner 1 (runner-1) to its own settings",
        "Resumed runner 1 (runner-1)",
    ]
    assert "maintainer  mission 1: " in launchrail(rail, "audit", "--mission", "1")


def test_each_runner_of_a_pool_gets_its_own_credential_and_goes_with_the_pool(rail):
    rail.start(runner=False)
    first = launchrail(
        rail, "runners", "add", "--pool", "Linux", "--repo", "https://github.com/other/app.git, other/b"
    )
    key = launchrail(rail, "runners", "add", "--pool", "linux")

    def join(name, key):
        rail.write_config(rail.folder / name)
        launchrail(rail, "runners", "join", "--url", rail.url, "--token", key, home=rail.folder / name)
        return enrolment.load(Folders(rail.folder / name / "runner"))

    one, two, restarted = (join(name, key) for name in ("pod-1", "pod-2", "pod-1"))

    assert one == restarted and one.secret != two.secret
    assert [each.repositories for each in rail.read(runners.everyone)] == [["other/app", "other/b"]] * 2
    issue, pod = rail.ask(), BareRunner(rail)
    rail.status(issue)
    pod.secret = one.secret
    assert pod.post("/claim", {"id": "x", "status": STATUS}).json()["lease"] is None  # not its repository
    assert "Runners revoked: 2." in launchrail(rail, "runners", "revoke", "--pool", "linux")
    assert pod.post("/claim", {"id": "y", "status": STATUS}).status_code == 401
    for spent in (first, key):
        with pytest.raises(InputError, match="unknown, used or expired"):
            join("pod-3", spent)


def test_only_the_operator_administers_and_mistakes_get_their_fix(rail):
    rail.start(runner=False)
    for _ in range(2):
        rail.write(runners.enrol, rail.write(runners.invite), "twin")
    for command, fix in {
        "drain twin": "their numbers: 1, 2",
        "revoke a/b?c": "There is no runner a/b",
        "revoke --pool absent": "There is no pool",
        "budget 1": "Give --coding",
        "add --repo ''": "not a repository pattern",
        "add --pool 'a b'": "A pool's name",
        "add --valid-for 90": "Add a unit",
    }.items():
        with pytest.raises(Failure, match=fix):
            launchrail(rail, "runners", *shlex.split(command))

    session = rail.write(sign_ins.issue, "session", sign_ins.SessionOwner("maintainer", 1), 600)
    with httpx.Client(base_url=f"{rail.url}/api/v1", trust_env=False, verify=False) as person:
        assert person.post("/runners/1/revoke").status_code == 401
        cookie = f"launchrail-session-{rail.bot.settings.server.port}={session}"
        refused = person.get("/audit", headers={"Cookie": cookie})
    assert (refused.status_code, refused.json()["detail"][:17]) == (403, "Only the operator")
    refusals = launchrail(rail, "audit", "--refused")
    assert refusals == launchrail(rail, "audit")
    assert "maintainer  Refused GET /api/v1/audit: Only the operator" in refusals
    assert "operator  Refused POST /api/v1/pools/absent/revoke: There is no pool" in refusals

    rail.write(lambda tx: [missions.record(tx, None, f"{n}\n\x1b[2Jforged", "outsider") for n in range(1003)])
    lines = launchrail(rail, "audit", "--limit", "1002").splitlines()
    assert [line.split()[2] for line in lines] == [str(n) for n in range(1002, 0, -1)]
    assert "\x1b" not in lines[0]
