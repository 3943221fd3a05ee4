"""`launchrail doctor` and `launchrail config`, run as a user runs them."""

import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from launchrail.main import app
from launchrail_protocol.validation import InputError
from tests.support.puppets import PYTHON
from tests.support.shop import BROKEN, VERIFY, shop_files
from tests.support.tools import ROOT


def launchrail(*arguments, home=None):
    result = CliRunner().invoke(
        app, list(map(str, arguments)), env={"LAUNCHRAIL_HOME": home and str(home)}, catch_exceptions=False
    )
    return result.exit_code, result.output


def doctor(rail, *arguments, **settings):
    if not rail.bot:
        rail.write_config(rail.home, settings)
    return launchrail("doctor", *arguments, home=rail.home)


def test_a_healthy_machine_passes_while_its_service_runs(rail):
    rail.start()

    code, said = doctor(rail)

    assert code == 0, said
    for finding in ("git 2.", "GB free", "database is up to date", "clock agrees", "accepts the key"):
        assert finding in said
    for finding in ("every permission", "every event", "Installed on acme", "author uses", "contained by"):
        assert finding in said
    assert sys.platform != "win32" or "A detached process ends" in said


def test_each_fault_of_the_app_comes_with_its_fix(rail):
    github = rail.github
    del github.create_repository("acme/shop").installation.permissions["issues"]
    github.create_repository("stranger/site")
    github.app.permissions["checks"] = "read"
    github.app.events.remove("issue_comment")
    del github.app.permissions["members"]
    github.clock_offset = 45

    code, said = doctor(rail, "--bot", github={"webhook_secret": None})

    assert code == 1
    for fault in ("s behind GitHub's", "lacks permissions: checks: write.", "events: issue_comment."):
        assert fault in said
    for fault in ("webhook_secret is not set", "no webhook URL", "acme has not accepted permissions: issues"):
        assert fault in said
    assert said.count("FAULT") == said.count("Fix: ") == 6
    assert "lacks the organisation permission members: read" in said  # a note: not everyone names a team
    assert "installation on stranger is ignored" in said
    assert "Runner" not in said


@pytest.mark.parametrize(
    ("settings", "fault"),
    [
        ({"github": {"app_id": 7}}, "does not accept the key for App 7"),
        ({"github": {"private_key_file": "config.yml"}}, "not an RSA key"),
        ({"github": {"intake": "poll"}}, "installed on no allowed account"),
        ({"github": {"intak": "poll"}}, "intake"),
        ({"database_url": "mysql://db"}, "database_url must look like"),
    ],
)
def test_a_wrong_setting_is_named(rail, settings, fault):
    code, said = doctor(rail, "--bot", **settings)

    assert (code, fault in said) == (1, True), said


def test_a_damaged_database_and_refused_deliveries_are_faults(rail):
    rail.start(runner=False, settings={"github": {"webhook_secret": "another"}})
    rail.ask("/agent help")
    rail.github.webhooks.flush()
    assert "refused for its signature" in doctor(rail, "--bot")[1]

    (rail.folder / "damaged.db").write_text("not a database" * 100)
    rail.write_config(rail.home, {"database_url": f"sqlite:///{(rail.folder / 'damaged.db').as_posix()}"})
    assert "The database cannot be opened" in doctor(rail, "--bot")[1]


def test_a_runner_only_machine_has_its_agents_and_disk_checked(rail):
    script = rail.folder / "cli.py"
    script.write_text("print('9.8.7 (a stand-in)')")
    agents = {
        "claude": {"command": [PYTHON, str(script)], "api_key": "dummy"},
        "mine": {"driver": "command", "command": [str(rail.folder / "missing")]},
    }
    runner = rail.settings(rail.folder)["runner"] | {
        "agents": agents,
        "guardian": {"min_free_disk_gb": 10**9},
    }
    (rail.home / "config.yml").write_text(json.dumps({"runner": runner}))
    (rail.home / "runner").mkdir()
    (rail.home / "runner" / "credential.json").touch()

    code, said = launchrail("doctor", home=rail.home)

    assert code == 1
    assert "No bot runs from this folder" in said
    assert "claude 9.8.7 uses an API key" in said
    assert "runner.agents.mine: the program" in said
    assert "Free some space" in said
    assert "2 faults found." in said


@pytest.mark.long
def test_a_repository_on_github_is_set_up_and_verified_with_no_agent(rail):
    setup = json.dumps(f'"{PYTHON}" -S -c "print(6 * 7)"')
    rail.github.create_repository("acme/shop", files=shop_files(f"setup: {setup}\napprovers: acme/release\n"))
    rail.github.teams["acme/release"] = {}

    code, said = doctor(rail, "--repo", "acme/shop", github={"intake": "poll"})

    assert code == 0, said
    assert " 42\n" in said and "Members of acme/release can approve" in said
    assert f"Verify `{VERIFY}` passed" in said
    assert rail.agents.calls == []
    assert list((rail.home / "runner").glob("doctor-*")) == []
    assert "not installed on acme/other" in doctor(rail, "--bot", "--repo", "acme/other")[1]


@pytest.mark.parametrize(
    ("files", "fault"),
    [
        (shop_files() | BROKEN.writes, "failed with exit code 1"),
        pytest.param({"README.md": "Shop\n"}, "No verify command", marks=pytest.mark.long),
        pytest.param(
            shop_files() | BROKEN.writes | {".nvmrc": "1"}, "pins node 1. The runner", marks=pytest.mark.long
        ),
        (shop_files("verfy: true\n"), "line 2"),
    ],
    ids=["failing", "none", "pinned", "misspelt"],
)
def test_a_local_repository_is_judged_by_its_default_branch(rail, files, fault):
    clone = rail.folder / "my shop"
    origin = rail.github.create_repository("acme/shop", files=files)
    subprocess.run(["git", "clone", "-q", str(origin.store.path), str(clone)], check=True)
    (clone / "shop.py").write_text(shop_files()["shop.py"])  # not committed, so it does not count

    code, said = doctor(rail, "--runner", "--repo", clone)

    assert (code, fault in said) == (1, True), said


def test_config_check_reads_agent_yml_and_every_profile(tmp_path):
    (tmp_path / ".github" / "agents").mkdir(parents=True)
    assert "It is optional" in launchrail("config", "check", tmp_path)[1]
    file = tmp_path / ".github" / "agent.yml"
    file.write_text("verify: make test\nprofile: writer\nreview: {profile: absent}\n")
    (file.parent / "agents" / "writer.json").write_text('{"identity": "You write."}')

    code, said = launchrail("config", "check", tmp_path)
    assert (code, said.count("is valid"), said.count("The profile `")) == (0, 2, 1)

    (file.parent / "agents" / "absent.agent.md").write_text("You review.")
    assert "The profile `" not in launchrail("config", "check", tmp_path)[1]

    file.write_text("verify: make test\ntimeot: 5m\n")
    (file.parent / "agents" / "writer.json").write_text('{"identiti": "You write."}')
    code, said = launchrail("config", "check", file)
    assert (code, said.count("FAULT")) == (1, 2)
    assert "line 2" in said
    assert "timeout" in said
    with pytest.raises(InputError, match="does not exist"):
        launchrail("config", "check", tmp_path / "absent.yml")


def test_config_check_shows_every_platforms_commands_and_a_steps_options(tmp_path):
    file = tmp_path / "agent.yml"
    file.write_text(
        "setup: {linux: a, windows: b}\n"
        "verify: [{name: plain, run: c}, {name: pack, run: {macos: d}, paths: [src]}]\n"
    )

    said = launchrail("config", "check", file)[1]

    for line in ("setup.windows: b", "pack.run.macos: d", 'pack.runs_on: ["macos"]', 'pack.paths: ["src"]'):
        assert line in said
    assert "verify.plain" not in said


def test_config_schema_prints_the_published_schema():
    published = json.loads((ROOT / "docs" / "agent.schema.json").read_text(encoding="utf-8"))

    assert json.loads(launchrail("config", "schema")[1]) == published


@pytest.mark.parametrize("intake", ["webhook", "poll"])
def test_an_app_that_cannot_hear_the_merge_queue_is_told_so(rail, intake):
    del rail.github.app.permissions["merge_queues"]
    rail.github.app.events.remove("merge_group")

    _, said = doctor(rail, "--bot", github={"intake": intake})

    assert ("lacks permissions: merge_queues: read." in said) == (intake == "webhook")
    assert ("events: merge_group." in said) == (intake == "webhook")
    assert ("Polling does not hear a merge queue" in said) == (intake == "poll")


def test_the_mirrors_that_jobs_get_are_listed_without_their_logins(rail, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", "http://me:not-for-jobs@127.0.0.2:1/simple")
    said = doctor(rail, "--runner")[1]
    assert "package mirror 127.0.0.2, and never see its login" in said and "not-for-jobs" not in said
