"""The commands, as a person types them."""

import asyncio
import io
import json
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from launchrail_bot.fleet import api as fleet_api
from launchrail_bot.store import missions
from launchrail_bot.web.access import Viewer
from launchrail_bot.web.views import queries
from launchrail_protocol.fleet import Push
from tests.support.dashboard import Visitor
from tests.support.desk import HOSTILE
from tests.support.puppets import Turn, plan, verdict
from tests.support.shop import BROKEN, DISCOUNT, GOOD, TEST


@pytest.mark.long
def test_exit_codes_tell_a_question_from_a_failed_verify_from_a_delivery(desk, rail):
    desk.start()
    desk.add_project("fix_rounds: 0\n")
    rail.agents.will_code(
        Turn({"draft.txt": "So far.\n"}, f"Which rate? {HOSTILE}\n[QUESTION]"), BROKEN, GOOD
    )

    asked = desk.run("mission", "myapp", f"Add a discount {HOSTILE}")
    assert asked.code == 3 and "`launchrail follow-up 1 TEXT` to answer" in asked.out
    for ran in (asked, desk.run("logs", "1"), desk.run("logs", "1", "-f"), desk.run("status")):
        assert "[bold]plain[/bold]" in ran.out
        assert not set(ran.out + ran.err) & set("\x1b\x07\x9b\u202e")
    assert "+So far." in desk.run("diff", "1").out
    misfit = desk.run("approve", "1")
    assert misfit.code == 1 and misfit.err.count("\n") == 1 and "`launchrail retry 1`" in misfit.err

    failed = desk.run("follow-up", "1", "Ten", "percent", "-f")
    assert failed.code == 4 and "test_total" in failed.out and "Which rate?" not in failed.out
    assert "Ten percent" in rail.agents.asked_to("code")[1].prompt

    assert desk.run("retry", "1").code == 0
    watched = desk.run("status", "1", "--watch", "--json")
    states = [json.loads(line)["state"] for line in watched.out.splitlines()]
    assert watched.code == 0 and states[-1] == "delivered"
    assert "runner-1\tonline\t" in desk.run("runners").out


@pytest.mark.long
@pytest.mark.parametrize("verb", ["verify", "review"])
def test_a_check_that_fails_without_a_failed_step_is_no_success(desk, rail, verb):
    desk.start(github=True)
    rail.repo.commit("maintainer", "feature", {"shop.py": "import os\nos._exit(0)\n"})
    rail.agents.script = lambda _: verdict(("blocking", "shop.py", 1, "It ends the process."))
    rail.repo.open_pull("maintainer", "feature").comment("maintainer", f"/agent {verb}")
    rail.settle()

    assert desk.run(verb, "1", "--follow").code == 4
    rail.settle()
    assert rail.conclusions("feature")[f"agent/{verb}"] == "failure"

    rail.repo.commit("maintainer", "release", {"RELEASE": "1\n"})
    rail.repo.pulls[0].retarget("maintainer", "release")
    rail.settle()
    assert desk.run("status", "1", "--watch").code == 3


@pytest.mark.long
def test_a_merge_that_is_followed_succeeds_only_if_it_merges(desk, rail):
    desk.start(github=True)
    rail.ask("/agent add a discount", Turn({"shop.py": DISCOUNT}), by="maintainer")
    pull = rail.draft()
    skips = TEST.replace("class Shop", "@unittest.skipIf(hasattr(shop, 'discount'), 'old')\nclass Shop")
    rail.repo.commit("maintainer", "main", {"tests/test_shop.py": skips})
    rail.agents.script = lambda call: Turn() if call.role == "code" else None

    assert desk.run("merge", "1", "--follow").code == 3 and "has left the line" in rail.reply(pull)
    assert desk.run("merge", "1", "--follow").code == 0 and pull.merged


@pytest.mark.long
def test_work_prints_as_a_patch_that_applies_whether_or_not_it_was_pushed(desk, rail):
    desk.start()
    checkout = desk.add_project()
    odd = {"old.txt": b"caf\xe9\n", "logo.bin": b"\0\xff"}
    write = f"for name, data in {odd!r}.items(): open(name, 'wb').write(data)"
    for number, file, source in (("1", ".github/ci.yml", "bundle"), ("2", "draft.txt", "branch")):
        rail.agents.will_code(Turn({file: "on: push\n"}, run=write))
        ran = desk.run("mission", "myapp", "Add CI", "--ignore-overlap")
        assert (f"`launchrail diff {number}`" in ran.out) == (source == "bundle")

        command = [sys.executable, "-m", "launchrail", "diff", number]
        patch = subprocess.run(command, capture_output=True, check=True).stdout
        apply = ["git", "-c", "core.autocrlf=false", "apply"]
        subprocess.run(apply, cwd=checkout.path, input=patch, check=True)

        assert {name: (checkout.path / name).read_bytes() for name in odd} == odd
        assert Visitor(rail).as_operator().get(f"/missions/{number}/patch").content == patch
        assert desk.api("GET", f"/missions/{number}/diff").json()["source"] == source
        checkout.git("clean", "-qfd")


@pytest.mark.long
def test_a_mission_from_a_comment_is_checked_merged_and_deployed_from_the_terminal(desk, rail):
    desk.start(github=True)
    rail.ask("/agent add a discount", GOOD)
    pull = rail.draft()
    shown, misfit = desk.run("status", "1", "--watch"), desk.run("pick", "1", "author")
    for advice in (shown.out, misfit.err):
        assert "`launchrail follow-up 1 TEXT` asks for changes; `launchrail merge 1` merges it." in advice
    member = Viewer(rail.bot, "maintainer")
    assert "`/agent merge`" in rail.call(queries.detail(member, 1)).next_step

    assert "Running: verify" in desk.run("verify", "1", "-f").err
    assert desk.run("review", "1", "-f").code == 0 and len(rail.agents.asked_to("review")) == 2
    head = rail.mission().work.head
    merged = desk.run("merge", "1", "--commit", head[:7], "-f")
    assert merged.code == 0 and pull.merged and "`launchrail deploy 1 ENV`" in merged.out, merged
    assert desk.run("deploy", "1", "staging", "--commit", "0000000").code == 1
    assert desk.run("deploy", "1", "staging", "--commit", head[:7]).code == 0
    [deployment] = rail.wait_for(lambda: rail.repo.deployments)
    assert (deployment.sha, deployment.environment) == (pull.merge_commit, "staging")


@pytest.mark.long
def test_take_hands_over_the_branch_and_retry_takes_it_back(desk, rail):
    desk.start()
    checkout = desk.add_project()
    rail.agents.will_code(Turn({"shop.py": DISCOUNT}, pause=True), Turn(reply="All there.\n[COMPLETE]"))
    desk.run("mission", "myapp", "-b", "Add a discount")
    rail.agents.wait_for("code")

    taken = desk.run("take", "1")

    assert taken.code == 0 and "`git switch agent/1-add-a-discount`" in taken.out, taken
    assert "session does not exist" in desk.run("take", "1", "--session").err
    checkout.git("switch", "-q", "agent/1-add-a-discount")
    assert checkout.git("show", "HEAD:shop.py") == DISCOUNT.strip()
    checkout.commit({"mine.txt": "By hand.\n"})
    checkout.git("switch", "-q", "main")
    assert desk.run("retry", "1", "-f").code == 0
    assert "mine.txt" in desk.run("diff", "1").out


def test_take_opens_the_session_and_keeps_the_key_from_it(desk, rail, tmp_path, monkeypatch):
    desk.start()
    desk.add_project()
    rail.agents.will_code(Turn(reply="Which rate?\n[QUESTION]"))
    desk.run("mission", "myapp", "Add a discount")
    mission = rail.mission()
    mission.conversation.session = "s-1"
    rail.write(missions.save, mission)
    program, seen, key = tmp_path / "resumed.py", tmp_path / "seen.json", "dummy-" + "key-for-take"
    record = "[sys.argv[-1], os.getcwd(), os.environ['ANTHROPIC_API_KEY'][:16], 'key-for' in str(os.environ)]"
    program.write_text(f"import json, os, sys\njson.dump({record}, open({str(seen)!r}, 'w'))")
    author = {"driver": "claude", "command": [sys.executable, str(program)]}
    rail.write_config(rail.home, {"runner": {"agents": {"author": author}}})
    monkeypatch.setenv("ANTHROPIC_API_KEY", key)

    offered, opened = desk.run("take", "1"), desk.run("take", "1", "--session")

    assert "`launchrail take 1 --session`" in offered.out
    assert json.loads(seen.read_text()) == [
        "--resume=s-1",
        str((rail.home / "runner/m/1/work").resolve()),
        "launchrail-dummy",
        False,
    ]
    assert key not in offered.out + offered.err + opened.out + opened.err


@pytest.mark.long
def test_a_race_and_a_plan_run_from_the_terminal(desk, rail):
    desk.start(github=True, config="policy: {plan: ask, open_pr: never}\n")
    rail.agents.will_code(GOOD, Turn({"shop.py": DISCOUNT + "# Longer.\n"}))
    raced = desk.run("mission", "acme/shop", "--race", "author,critic", "Add a discount")
    assert raced.code == 0 and "the winner" in raced.out, raced
    assert desk.run("pick", "1", "nobody").code == 1
    race = json.loads(desk.run("status", "1", "--json").out)
    [other] = [child["name"] for child in race["children"] if not child["winner"]]
    picked = desk.run("pick", "1", other, "-f")
    assert picked.code == 0 and rail.mission(1).family.winner == other, picked
    assert "# Longer." in desk.run("diff", "1").out

    rail.agents.will_plan(plan(("a", "Write it", [])), plan(("a", "Write a", []), ("b", "Write b", ["a"])))
    rail.agents.will_code(Turn({"a.txt": "a\n"}), Turn(reply="Which b?\n[QUESTION]"), Turn({"b.txt": "b\n"}))
    desk.run("mission", rail.repo.url, "--plan", "Write both")
    planned = desk.run("follow-up", "4", "In two parts", "-f")
    assert planned.code == 3 and "b, after a: Write b" in planned.out, planned
    assert desk.run("approve", "4", "--commit", rail.repo.resolve("main")).code == 1
    asked = desk.run("approve", "4", "--commit", rail.mission(4).plan_id[:7], "-f")
    assert "b, after a: Write b" in asked.err
    assert asked.code == 3 and "`launchrail follow-up 6 TEXT`" in asked.out, asked
    [held] = desk.api("GET", "/missions", params={"group": "held"}).json()["missions"]
    assert (held["id"], held["group"], held["state"]) == (4, "held", "blocked")
    assert desk.run("follow-up", "4", "The letter", "-f").code == 0
    assert "+b" in desk.run("diff", "4").out


@pytest.mark.long
def test_waiting_for_a_plan_ends_when_its_last_running_subtask_is_stopped(desk, rail):
    desk.start(github=True, config="policy: {plan: auto, open_pr: never}\n")
    rail.agents.will_plan(plan(("a", "Write a", [])))
    rail.agents.will_code(Turn({"a.txt": "a\n"}, pause=True), GOOD)
    desk.run("mission", "acme/shop", "--plan", "Write it", "--background")
    rail.agents.wait_for("code")

    desk.run("stop", "2")

    desk.run("logs", "1", "-f")  # returns once the plan has settled
    shown = json.loads(desk.run("status", "1", "--json").out)
    assert shown["state"] == "blocked" and "`launchrail retry 1`" in shown["next_step"]
    assert desk.run("retry", "1", "-f").code == 0


def test_every_mistake_is_one_line_with_the_fix(desk, rail, monkeypatch):
    desk.start(github=True, runner=False)
    cases = [
        (["logs", "seven"], 2, "`launchrail status` lists them"),
        (["open", "seven"], 2, "`launchrail status` lists them"),
        (["logs", "7"], 1, "There is no mission 7"),
        (["mission", "acme/shop"], 2, "`launchrail mission --help`"),
        (["stauts"], 2, "`launchrail --help`"),
        (["mission", "acme/shop", " "], 1, "Say what the agent should do"),
        (["mission", "acme/shop", "x" * 70_000], 2, "limit of 65,536"),
        (["mission", "acme/nothing", "Go"], 1, "There is no project 'acme/nothing'"),
        (["mission", "acme/shop", "Go", "--timeout", "soon"], 1, "does not work as `timeout`"),
        (["mission", "acme/shop", "Go", "--base", "gone"], 1, "There is no branch named `gone`"),
        (["mission", "acme/shop", "Go", "--race", "author"], 1, "A race needs 2 to 8"),
        (["pick", "1", "x" * 200], 2, "at most 100 characters"),
        (["project", "remove", "acme/shop"], 1, "Uninstall the App"),
    ]
    for arguments, code, fix in cases:
        ran = desk.run(*arguments)
        assert (ran.code, ran.out, ran.err.count("\n")) == (code, "", 1) and fix in ran.err, ran

    def piped(encoding):
        data = "Café\r\nmore\r\n".encode(encoding)
        monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=io.BytesIO(data)))
        return desk.run("mission", "acme/shop", "-", "-b")

    assert all("Save the text as UTF-8" in piped(encoding).err for encoding in ("utf-16", "cp1252"))
    assert piped("utf-8-sig").out == "1\n"
    assert rail.mission(1).request.text == "Café\nmore"
    assert "No runner is online" in desk.run("runners").out

    monkeypatch.setenv("LAUNCHRAIL_URL", rail.url + "/")
    monkeypatch.setenv("HTTP_PROXY", rail.github.web_url)
    assert desk.run("status").out.startswith("1\tacme/shop\tqueued\t")
    completing = {
        "_LAUNCHRAIL_COMPLETE": "complete_bash",
        "COMP_WORDS": "launchrail logs ",
        "COMP_CWORD": "2",
    }
    completed = subprocess.run(
        [sys.executable, "-m", "launchrail"], env=os.environ | completing, capture_output=True
    )
    assert completed.stdout.split() == [b"1"]
    monkeypatch.setenv("LAUNCHRAIL_TOKEN", "wrong")
    assert desk.run("status").code == 6
    rail.stop_bot()
    assert "does not answer. Check LAUNCHRAIL_URL." in desk.run("status").err
    rail.start_bot()


@pytest.mark.long
@pytest.mark.parametrize("reply", ["Done.\n[COMPLETE]", "Ten percent?\n[QUESTION]"], ids=["done", "question"])
def test_take_between_the_agents_end_and_the_push_still_hands_over_the_work(desk, rail, monkeypatch, reply):
    desk.start()
    checkout, answers, read = desk.add_project(), [], fleet_api._message

    async def take_before_the_first_push(request, model, **limit):
        if model is Push and not answers:
            order = {"json": {"action": "take"}}
            answers.append(await asyncio.to_thread(desk.api, "POST", "/missions/1/commands", **order))
        return await read(request, model, **limit)

    monkeypatch.setattr(fleet_api, "_message", take_before_the_first_push)
    rail.agents.will_code(Turn({"shop.py": DISCOUNT}, reply))

    ran = desk.run("mission", "myapp", "Add a discount")

    assert [answer.status_code for answer in answers] == [200]
    assert "a person has taken over" in ran.out, ran
    assert checkout.git("show", "agent/1-add-a-discount:shop.py") == DISCOUNT.strip()
