"""What is checked before a push, and what becomes of work that may not be pushed."""

import subprocess

import pytest

from launchrail_bot.store import projects
from tests.support.machines import (
    BRANCH,
    FINISH,
    linux_only,
    need_sandbox,
    script,
)
from tests.support.puppets import Turn
from tests.support.shop import DISCOUNT, GOOD, shop_files
from tests.support.tools import program

pytestmark = linux_only
long = pytest.mark.long
TOKEN = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0hJ3kLm"
WORKFLOW = ".github/workflows/ci.yml"


def kept_patch(rail):
    mission = rail.mission()
    assert mission.pending.checkpoint.kind == "bundle"
    name = mission.pending.checkpoint.location.removesuffix("bundle") + "patch"
    return rail.read(projects.artifact, 1, name).decode()


@pytest.mark.long
def test_a_secret_holds_the_mission_and_stays_out_of_history_when_another_runner_goes_on(rail):
    repo = rail.start(settings={"limits": {"lease": "6s"}}, runner=False)
    first = rail.start_runner("a", worker_processes=False)
    commit_it = (
        "import subprocess; subprocess.run('git add . && git commit -qm Keys', shell=True, check=True)"
    )
    leak = Turn(GOOD.writes | {"keys.py": f"KEY = '{TOKEN}'\n"}, run=commit_it)
    issue = rail.ask("/agent add a discount", leak, Turn({"keys.py": "KEY = None\n"}))

    said = rail.reply(issue)

    assert "contains a secret" in said and "keys.py line 1" in said and TOKEN not in said
    assert list(repo.branches()) == ["main"]
    assert "def discount" in kept_patch(rail) and TOKEN not in kept_patch(rail)
    first.kill()
    rail.add_runner("b")
    issue.comment("maintainer", "/agent retry")
    rail.draft()
    assert repo.read(BRANCH, "shop.py") == DISCOUNT
    assert TOKEN not in repo.git("cat-file", "--batch-all-objects", "--batch", "--buffer")


@long
def test_the_login_for_the_companys_proxy_is_never_pushed(rail, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "http://me:not-for-git@127.0.0.1:1")
    repo = rail.start(settings={"runner": {"containment": {"mode": "process"}}})
    save_it = "open('proxy.txt', 'w').write(os.environ['HTTPS_PROXY'])"

    said = rail.reply(rail.ask("/agent add a discount", Turn(GOOD.writes, run=save_it)))

    assert "contains a secret" in said and "proxy.txt line 1" in said and "not-for-git" not in said
    assert list(repo.branches()) == ["main"]


@long
def test_a_protected_path_holds_even_a_salvage_until_it_is_approved(rail):
    repo = rail.start()
    change = GOOD.writes | {".github/CODEOWNERS": "* @outsider\n"}
    issue = rail.ask("/agent add a discount", Turn(change, exit=1), FINISH)
    assert "was not pushed" in rail.reply(issue)
    issue.comment("maintainer", "/agent retry")

    said = rail.reply(issue)

    assert ".github/CODEOWNERS" in said and "+* @outsider" in said
    assert list(repo.branches()) == ["main"] and "CODEOWNERS" in kept_patch(rail)
    issue.comment("maintainer", "/agent approve")
    rail.draft()
    assert repo.read(BRANCH, ".github/CODEOWNERS") == "* @outsider\n"


@pytest.mark.long
def test_a_push_on_which_github_runs_out_of_time_is_repeated_and_not_blamed_on_workflows(rail):
    repo = rail.start()
    repo.workflow_checks_that_time_out = 3
    issue = rail.ask("/agent add a discount", GOOD, FINISH)

    said = rail.reply(issue)
    assert "kept running out of time" in said and "workflow files differ" not in said
    repo.workflow_checks_that_time_out = 2
    issue.comment("maintainer", "/agent retry")

    assert repo.read(rail.draft().head_sha, "shop.py") == DISCOUNT
    assert repo.workflow_checks_that_time_out == 0


def base_changes_meanwhile(rail, files):
    repo = rail.start(files=shop_files() | {WORKFLOW: "on: push\n"})
    repo.refuses_lagging_workflows = True
    issue = rail.ask("/agent add a discount", Turn(GOOD.writes, GOOD.reply, pause=True), by="maintainer")
    call = rail.agents.wait_for("code")
    repo.commit("maintainer", "main", {WORKFLOW: "on: pull_request\n", **files})
    call.finish()
    return repo, issue


@pytest.mark.long
def test_a_push_refused_over_the_bases_workflows_brings_in_the_base(rail):
    repo, _ = base_changes_meanwhile(rail, {})

    rail.draft()

    assert repo.git("diff", "--name-only", "main", BRANCH).split() == ["shop.py"]
    assert rail.mission().work.files == ["shop.py"]
    assert rail.conclusions(BRANCH)["agent/verify"] == "success"


@long
def test_where_the_base_cannot_be_brought_in_the_work_is_kept_as_a_bundle_and_a_patch(rail):
    repo, issue = base_changes_meanwhile(rail, {"shop.py": "# Rewritten.\n"})

    said = rail.reply(issue)

    assert "workflow" in said and "patch" in said
    assert list(repo.branches()) == ["main"]
    assert "+def discount" in kept_patch(rail) and "<<<<" not in kept_patch(rail)


@long
def test_the_formatter_runs_before_the_commit(rail):
    tidy = "text = open('shop.py').read()\nopen('shop.py', 'w').write(text.replace('\\t', '    '))\n"
    repo = rail.start(files=shop_files(f"format: '{script('tidy.py')}'") | {"tidy.py": tidy})
    rail.ask("/agent add a discount", Turn({"shop.py": DISCOUNT.replace("    ", "\t")}))

    rail.draft()

    assert repo.read(BRANCH, "shop.py") == DISCOUNT
    assert repo.git("rev-list", "--count", f"main..{BRANCH}").strip() == "1"


@long
def test_lfs_pointers_stay_intact_and_new_lfs_content_holds_the_mission(rail):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9\n"
    lfs = {".gitattributes": "*.png filter=lfs diff=lfs merge=lfs -text\n", "logo.png": pointer}
    repo = rail.start(files=shop_files() | lfs)
    issue = rail.ask("/agent add a discount", Turn(GOOD.writes | {"new.png": "PNG"}), Turn({"new.png": None}))

    assert "Git LFS" in rail.reply(issue)

    issue.comment("maintainer", "/agent do without the image")
    rail.draft()
    assert repo.git("diff", "--name-only", "main", BRANCH).split() == ["shop.py"]
    assert repo.read(BRANCH, "logo.png") == pointer


@long
def test_commits_and_salvage_are_signed_with_a_key_that_the_agent_cannot_read(rail):
    need_sandbox(rail)
    key = rail.folder / "keys" / "signing"
    key.parent.mkdir()
    subprocess.run([program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    repo = rail.start()
    repo.protect("agent/**", signed=True, pull_required=False)
    rail.github.add_signing_key("machine@example.com", key.with_suffix(".pub").read_text())
    look = f"found = [os.path.exists({f'{key}.pub'!r}), os.popen('cat {key} 2>&1').read()]"
    issue = rail.ask("/agent add a discount", GOOD, Turn({"NOTES.md": "Notes\n"}, run=look, exit=1), FINISH)
    assert "runner.signing" in rail.reply(issue)
    assert list(repo.branches()) == ["main"]
    rail.settle()
    rail.stop_bot()

    signing = {"key_file": str(key), "name": "machine", "email": "machine@example.com"}
    settings = {"signing": signing, "containment": {"readable_paths": [str(key.parent)]}}
    rail.start_bot({"runner": settings}, runner=True)
    issue.comment("maintainer", "/agent retry")

    assert "agent/salvage/1-" in rail.reply(issue)
    issue.comment("maintainer", "/agent retry")
    rail.draft()
    assert "gpgsig" in repo.git("cat-file", "commit", BRANCH)
    assert repo.read(BRANCH, "shop.py") == DISCOUNT
    folder_visible, key_text = rail.agents.asked_to("code")[1].found
    assert folder_visible and "PRIVATE KEY" not in key_text
