"""A repository on this machine, with and without the App on its remote."""

import json
import re

import pytest

from tests.support.desk import Checkout, new_checkout
from tests.support.puppets import PYTHON, Turn
from tests.support.shop import BROKEN, DISCOUNT, GOOD, GOOD_WITH_TEST, VERIFY

BRANCH = "agent/1-add-a-discount"


def test_a_local_mission_runs_the_operators_commands_delivers_a_branch_and_leaves_the_checkout_alone(
    desk, rail
):
    desk.start()
    checkout = desk.add_project()
    append = f"\"{PYTHON}\" -S -c \"open('shop.py', 'ab').write(b'# formatted')\""
    added = desk.run("project", "add", checkout.path, "--setup", "echo preparing-now", "--format", append)
    assert "setup:  echo preparing-now  (configured)" in added.out
    checkout.commit({".nvmrc": "1"})
    checkout.git("switch", "-qc", "mine")
    (checkout.path / "shop.py").write_text("staged = 1\n")
    checkout.git("add", "shop.py")
    (checkout.path / "shop.py").write_text("unstaged = 1\n")
    before = checkout.snapshot()
    rail.agents.will_code(GOOD_WITH_TEST)

    ran = desk.run("mission", checkout.path, "Add a discount")

    assert ran.code == 0 and "Running: verify" in ran.err, ran
    said = ran.out + ran.err  # proof's run fails, as it should
    assert "preparing-now" not in said and "FAILED" not in said and len(said.splitlines()) < 30, said
    assert ".nvmrc pins node 1. The runner lacks that" in ran.out and "as they were" not in said
    assert "\npreparing-now" in desk.run("logs", "1").out
    assert (
        "Added `discount`." in ran.out
        and "Mission 1: delivered" in ran.out
        and f"Branch: {BRANCH}" in ran.out
    )
    assert "\nRunning: " in ran.err
    assert checkout.git("show", f"{BRANCH}:shop.py") == f"{DISCOUNT}# formatted"
    assert checkout.snapshot() == before
    shown = json.loads(desk.run("status", "1", "--json").out)
    assert {check["name"]: check["conclusion"] for check in shown["evidence"]} == {
        "agent/verify": "success",
        "agent/review": "success",
        "agent/proof": "success",
    }
    assert "as they were" in shown["evidence"][0]["summary"]
    assert "approve" not in shown["actions"]
    assert "+def discount(price):" in desk.run("diff", "1").out
    assert f"git merge {BRANCH}" in desk.run("merge", "1").err

    checkout.git("switch", "-qf", "main")
    checkout.git("merge", "--ff-only", BRANCH)
    checkout.git("branch", "-d", BRANCH)
    desk.reaches(1, "merged")


@pytest.mark.long
def test_a_follow_up_leaves_a_checked_out_branch_alone_and_says_to_switch_away(desk, rail):
    desk.start()
    checkout = desk.add_project()
    rail.agents.will_code(GOOD, Turn({"more.txt": "More.\n"}), Turn(reply="All there.\n[COMPLETE]"))
    desk.run("mission", "myapp", "Add a discount")
    checkout.git("config", "receive.denyCurrentBranch", "updateInstead")
    checkout.git("switch", "-q", BRANCH)
    before = checkout.snapshot()

    refused = desk.run("follow-up", "1", "More", "-f")

    assert refused.code == 3 and "Switch to another branch" in refused.out, refused
    assert checkout.snapshot() == before
    checkout.git("switch", "-q", "main")
    assert desk.run("retry", "1", "-f").code == 0
    assert checkout.git("show", f"{BRANCH}:more.txt") == "More."


@pytest.mark.long
def test_a_branch_named_agent_is_explained_at_the_start_or_at_the_push(desk, rail):
    desk.start()
    checkout = desk.add_project()
    checkout.git("branch", "agent")

    refused = desk.run("mission", "myapp", "Add a discount")

    assert refused.code == 1 and "has a branch named `agent`" in refused.err, refused
    [mend] = re.findall("`git (.+?)`", refused.err)
    checkout.git(*mend.split())
    rail.agents.will_code(Turn(GOOD.writes, pause=True), Turn(reply="All there.\n[COMPLETE]"))
    desk.run("mission", "myapp", "-b", "Add a discount")
    turn = rail.agents.wait_for("code")
    checkout.git("branch", "agent")
    turn.finish()

    assert "Rename the branch `agent`" in desk.run("status", "1", "--watch").out
    checkout.git("branch", "-D", "agent")
    assert desk.run("retry", "1", "-f").code == 0
    assert checkout.git("show", f"{BRANCH}:shop.py") == DISCOUNT.strip()


@pytest.mark.long
def test_a_mission_on_the_same_paths_waits_until_the_earlier_branch_is_deleted(desk, rail):
    desk.start()
    checkout = desk.add_project()
    rail.agents.will_code(GOOD, Turn(reply="Nothing to do.\n[COMPLETE]"))
    desk.run("mission", "myapp", "Add a discount", "--paths", "shop.py")

    waiting = desk.run("mission", "myapp", "Tidy shop.py")
    assert waiting.code == 3 and "Waits for mission 1" in waiting.out

    checkout.git("branch", "-D", BRANCH)
    desk.reaches(1, "closed")
    desk.reaches(2, "answered")


def test_projects_are_added_by_any_spelling_of_their_path_and_removed(desk, rail, monkeypatch):
    desk.start(runner=False)
    checkout = desk.add_project()
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(rail.folder))
    monkeypatch.chdir(checkout.path / "tests")
    for spelling in (".", "~/my code/myapp/", f'"{checkout.path}"'):
        assert "Added myapp (" in desk.run("project", "add", spelling, "--setup", "make deps").out
    namesake = new_checkout(rail.folder / "other" / "myapp")
    assert "Added myapp-2 (" in desk.run("project", "add", namesake.path).out
    first, _ = json.loads(desk.run("project", "list", "--json").out)
    assert first["commands"] == {"verify": VERIFY, "setup": "make deps"}
    assert (
        "is not in a git repository. Run `git init`" in desk.run("project", "add", rail.folder / "other").err
    )

    assert desk.run("mission", "MyApp", "-b", "Add", "a", "discount").out == "1\n"
    assert "`launchrail stop 1`" in desk.run("project", "remove", "myapp").err
    assert "Mission 1: stopped" in desk.run("stop", "#1").out
    assert desk.run("project", "remove", "myapp").code == 0
    assert desk.run("project", "list").out == f"myapp-2\t{namesake.path.resolve()}\t\n"
    assert "There is no project 'myapp'" in desk.run("mission", "myapp", "Again").err
    namesake.path.rename(rail.folder / "moved")
    assert "Removed myapp-2" in desk.run("project", "remove", namesake.path).out


def test_a_clone_without_its_whole_history_is_refused_with_commands_that_mend_it(desk, rail):
    desk.start(runner=False)
    origin = new_checkout(rail.folder / "origin")
    origin.commit({"shop.py": DISCOUNT})
    origin.git("config", "uploadpack.allowFilter", "true")
    for kind, option in (("shallow", "--depth=1"), ("partial", "--filter=blob:none")):
        copy = Checkout(rail.folder / kind)
        origin.git("clone", "-q", option, origin.path.as_uri(), str(copy.path))

        refused = desk.run("project", "add", copy.path)

        assert refused.code == 1 and f"is a {kind} clone" in refused.err
        for command in re.findall("`git (.+?)`", refused.err):
            copy.git(*command.split())
        assert desk.run("project", "add", copy.path).code == 0
        assert "?" not in copy.git("rev-list", "--objects", "--all", "--missing=print")


def clone(desk, rail):
    checkout = Checkout(rail.folder / "clone")
    Checkout(rail.folder).git(
        "clone", "-q", rail.repo.git("rev-parse", "--absolute-git-dir").strip(), "clone"
    )
    checkout.git("remote", "rename", "origin", "disk")
    checkout.git("remote", "add", "origin", rail.repo.clone_url)
    assert desk.run("project", "add", checkout.path).code == 0
    return checkout


@pytest.mark.long
def test_approval_opens_the_draft_but_never_carries_unpushed_commits(desk, rail):
    desk.start(github=True)
    checkout = clone(desk, rail)
    checkout.commit({"notes.txt": "Private so far.\n"})
    rail.agents.will_code(GOOD)
    assert "`launchrail approve 1` opens a draft" in desk.run("mission", "clone", "Add a discount").out
    assert "not 0000000" in desk.run("approve", "1", "--commit", "0000000").err

    refused = desk.run("approve", "1")
    assert refused.code == 3 and "Push main, then run `launchrail approve 1` again" in refused.out
    assert list(rail.repo.branches()) == ["main"]

    checkout.git("push", "-q", "disk", "main")
    rail.repo.move_ref("maintainer", "refs/heads/main", checkout.git("rev-parse", "main"))
    rail.repo.commit("maintainer", "main", {"later.txt": "The clone is behind.\n"})
    approved = desk.run("approve", "1", "--commit", checkout.git("rev-parse", "--short", BRANCH))

    assert approved.code == 0, approved
    pull, branch = rail.draft(), rail.mission(2).branch.name
    assert (pull.title, pull.draft) == ("Add a discount", True)
    assert "Pull request: " in approved.out
    assert rail.repo.git("diff", "--name-only", f"main...{branch}").split() == ["shop.py"]
    assert rail.conclusions(branch)["agent/verify"] == rail.conclusions(branch)["agent/review"] == "success"
    assert [call.agent for call in rail.agents.calls] == ["author", "critic", "critic"]
    for again in (["approve", "1"], ["follow-up", "1", "More"]):
        assert "as mission 2" in desk.run(*again).err
    assert [line.split("\t")[:4] for line in desk.run("stats").out.splitlines() if "\t" in line] == [
        ["acme/shop", "author", "-", "1"]
    ]


def test_approval_is_not_offered_where_the_app_is_not_installed(desk, rail):
    desk.start(github=True, runner=False)
    checkout = clone(desk, rail)
    checkout.git("remote", "set-url", "origin", rail.repo.clone_url.replace("shop", "elsewhere"))
    desk.run("mission", "clone", "-b", "Add a discount")
    assert rail.mission(1).upstream is None


@pytest.mark.long
def test_only_a_step_that_fails_shows_its_output_unless_all_is_asked_for(desk, rail):
    desk.start()
    desk.add_project("fix_rounds: 0\nsetup: echo preparing-now\n")
    rail.agents.will_code(BROKEN, GOOD, GOOD)

    failed = desk.run("mission", "myapp", "Add a discount").out
    assert failed.count("| AssertionError: 4 != 3") == 1 and "preparing-now" not in failed
    assert (
        desk.run("verify", "1", "-f").out.count("| AssertionError: 4 != 3") == 1
    )  # a new run of that commit
    retried = desk.run("retry", "1", "-f")
    assert retried.code == 0 and "Failed: " not in retried.out, retried
    assert "\nRan 1 test" in desk.run("mission", "myapp", "--verbose", "Add a discount").out


def test_a_failed_set_up_shows_a_cause_that_pages_of_usage_follow(desk, rail):
    desk.start()
    checkout = desk.add_project("setup: " + json.dumps(f'"{PYTHON}" -S install.py') + "\n")
    checkout.commit({"install.py": r"raise SystemExit('note\n' * 300 + 'error: stale\n' + 'usage\n' * 900)"})
    rail.agents.will_code(GOOD)

    held = desk.run("mission", "myapp", "Add a discount")

    assert "set-up failed" in held.out and "| error: stale\n" in held.out, held


def test_project_add_says_what_is_detected_on_the_default_branch(desk, rail):
    desk.start()
    checkout = new_checkout(rail.folder / "app", "")
    (checkout.path / "go.mod").write_text("module uncommitted")
    said = desk.run("project", "add", checkout.path).out
    assert "-m pytest  (detected)" in said and "Found tests/test_shop.py" in said and "go test" not in said
