"""`launchrail init` and `config check`, in a real checkout."""

import json
import sys

import pytest

from launchrail.check.init import agent_yml_for
from launchrail.detection import FilesOnDisk
from launchrail.main import run
from launchrail_bot.inputs.agent_yml import read_config
from launchrail_protocol.recipe import Recipe
from launchrail_runner.checks.detect import resolve
from tests.support.desk import Ran, new_checkout
from tests.support.sandboxes import write
from tests.support.shop import TEST, VERIFY
from tests.support.task_pool import TaskPool

CI = "on: pull_request\njobs:\n  test:\n    steps:\n      - run: sh ci/check.sh\n"
needs_sh = pytest.mark.skipif(sys.platform == "win32", reason="the repository's script needs sh")


@pytest.fixture
def shop(tmp_path, monkeypatch):
    """Only its workflow says how it is tested, and that is not committed yet."""
    path = new_checkout(tmp_path / "shop", "").path
    (path / ".github/agent.yml").unlink()
    (path / "tests/test_shop.py").rename(path / "tests/cases.py")
    write(path / "ci/check.sh", f"{VERIFY} -p cases.py\n")
    write(path / ".github/workflows/ci.yml", CI)
    readable = [sys.base_prefix] if sys.base_prefix != "/usr" else []
    settings = {
        "runner": {"agents": {}, "containment": {"readable_paths": readable}},
        "policy": {"merge": "never"},
    }
    monkeypatch.setenv(
        "LAUNCHRAIL_HOME", str(write(tmp_path / "home/config.yml", json.dumps(settings)).parent)
    )
    monkeypatch.setattr("launchrail.local_job.Worker", TaskPool().take)
    monkeypatch.chdir(path / "tests")
    return path


@pytest.fixture
def launchrail(capsys):
    return lambda *arguments: Ran(run(list(arguments)), *capsys.readouterr())


@needs_sh
def test_init_says_what_and_why_runs_it_and_writes_only_when_asked(shop, launchrail):
    write(shop / ".nvmrc", "1")
    ran, file = launchrail("init"), shop / ".github/agent.yml"
    assert ran.code == 0 and not file.exists(), ran
    assert "verify: sh ci/check.sh  (detected)" in ran.out and ".github/workflows/ci.yml" in ran.out
    assert "PASS  agent/verify: 1 test passed" in ran.out
    assert ".nvmrc pins node 1. The runner lacks that" in ran.out

    assert launchrail("init", "--write").code == 0
    assert [step.run for step in read_config(file.read_bytes()).verify] == ["sh ci/check.sh"]
    refused = launchrail("init", "--write")
    assert refused.code == 2 and "is there already" in refused.err


@needs_sh
def test_init_shows_the_failure(shop, launchrail):
    write(shop / "tests/cases.py", TEST.replace(", 3)", ", 4)"))
    ran = launchrail("init")
    assert ran.code == 1 and "3 != 4" in ran.out and "Baseline" not in ran.err, ran


@pytest.mark.parametrize("platform", ["linux", "windows", "macos"])
def test_the_written_file_gives_the_very_commands_that_were_detected(tmp_path, platform):
    files = {
        "pyproject.toml": "",
        "uv.lock": "",
        "test_a.py": "",
        "web/package.json": '{"scripts": {"test": "jest"}}',
    }
    tree = FilesOnDisk(tmp_path, [name for name, text in files.items() if write(tmp_path / name, text)])
    recipes = (Recipe(), read_config(agent_yml_for(tree).encode()).recipe)
    detected, written = (resolve(recipe, tree, platform) for recipe in recipes)
    assert (written.setup, written.steps, written.path) == (detected.setup, detected.steps, detected.path)


def test_config_check_shows_the_values_in_force(shop, launchrail):
    write(shop / ".github/agent.yml", "timeout: 1h\npolicy: {merge: auto}\n")
    ran = launchrail("config", "check")
    lines = [" ".join(line.split()) for line in ran.out.splitlines()]
    assert ran.code == 0
    assert {
        "verify: sh ci/check.sh (detected)",
        "timeout: 1h",
        "budget.mission_usd: 10 (default)",
        'protected_paths: [".github/**"] (default)',
        "fix_rounds: 2 (default)",
        "policy.merge: never (the most that config.yml allows)",
    } <= set(lines)


def test_config_check_does_not_take_a_checkout_that_git_refuses_for_an_empty_one(shop, launchrail):
    (shop / ".git/index").write_text("Not an index.")
    ran = launchrail("config", "check")
    assert ran.code == 1 and "git cannot read" in ran.err and "verify: none" not in ran.out
