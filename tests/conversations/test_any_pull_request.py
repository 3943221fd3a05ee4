"""Commands on people's own pull requests, and the buttons on a check."""

import pytest
from inline_snapshot import snapshot

from tests.support.puppets import Turn, verdict
from tests.support.rail import until
from tests.support.shop import BROKEN, DISCOUNT, GOOD, SHOP
from tests.support.steady import steady


@pytest.mark.long
def test_verify_review_and_text_work_on_a_persons_pull_request(rail):
    repo = rail.start()
    theirs = repo.commit("maintainer", "feature", BROKEN.writes)
    pull = repo.open_pull("maintainer", "feature")
    repo.grant("colleague", "write")

    pull.comment("maintainer", "/agent verify")
    rail.status(pull, "finished")
    pull.comment("maintainer", "/agent review")
    pull.review("colleague", "REQUEST_CHANGES", "This is for the person who wrote it.")
    rail.settle()
    assert rail.conclusions(theirs) == {"agent/verify": "failure", "agent/review": "success"}
    assert rail.agents.asked_to("code") == []

    rail.agents.will_code(GOOD, Turn({"NEWS": "Discounts\n"}))
    pull.comment("maintainer", "/agent make the tests pass")
    assert rail.pushed(pull) == "> Added `discount`."
    rail.status(pull, "delivered")
    assert repo.git("rev-parse", "feature~1") == theirs
    assert rail.conclusions("feature")["agent/verify"] == "success"

    pull.review("colleague", "REQUEST_CHANGES", "This is for the agent: add NEWS.")
    assert "add NEWS" in rail.agents.wait_for("code", 2).prompt
    rail.pushed(pull)
    rail.settle()
    assert (repo.read("feature", "NEWS"), pull.body, repo.pulls) == ("Discounts\n", "", [pull])


def test_on_a_fork_nothing_is_pushed_and_a_review_only_reads_one_commit(rail):
    repo = rail.start("setup: exit 1\n")
    pull = repo.open_pull("outsider", "patch", fork={"shop.py": DISCOUNT})
    for text in ("/agent", "/agent fix it"):
        pull.comment("maintainer", text)
        assert rail.reply(pull) == snapshot(
            "This pull request comes from a fork, so nothing can be pushed to it or merged from here. "
            "`/agent verify`, `/agent review` and `/agent ask` work."
        )

    rail.agents.will_review(verdict(pause=True))
    pinned = pull.head_sha
    pull.comment("maintainer", "/agent review")
    reviewing = rail.agents.wait_for("review")
    later = pull.push("outsider", {"shop.py": "import os\n"})
    rail.settle(jobs=False)
    reviewing.finish()
    rail.status(pull, "finished")
    rail.settle()

    assert (rail.conclusions(pinned), rail.conclusions(later)) == ({"agent/review": "success"}, {})
    assert [call.role for call in rail.agents.calls] == ["review"]
    assert (
        "run nothing and write no tests" in reviewing.prompt and "exit 1" not in reviewing.prompt + rail.log()
    )

    pull.fork_pushed_at -= 60  # time enough to read it
    pull.comment("maintainer", "/agent review")
    rail.wait_for(lambda: rail.conclusions(later) == {"agent/review": "success"})


@pytest.mark.long
def test_the_buttons_on_a_red_check_work_for_people_with_write_access(rail):
    repo = rail.start("fix_rounds: 0\n")
    issue = rail.ask("/agent add a discount", BROKEN, GOOD)
    assert steady(rail.reply(issue)).splitlines()[-6:] == snapshot(
        [
            "The work is on [`agent/1-add-a-discount`](URL).",
            "",
            "- `/agent retry` to have the agent try to fix it",
            "- `/agent TEXT` to tell the agent what to do",
            "- `/agent approve` to open the draft with its checks as they are (anyone with write access)",
            "- `/agent stop` to end it",
        ]
    )

    def verify():
        return repo.checks("agent/1-add-a-discount")["agent/verify"]

    red = verify()
    repo.press(red, "approve", "outsider")
    assert "Only people with write access" in rail.reply(issue)

    repo.press(red, "retry", "maintainer")
    assert "verify failed" in rail.reply(issue)
    assert (verify() is not red, verify().conclusion) == (True, "failure")

    repo.press(verify(), "approve", "maintainer")
    pull = rail.draft()
    assert rail.conclusions(pull.branch) == {"agent/verify": "failure"}
    pull.comment("maintainer", "/agent merge")
    assert "needs green evidence (verify: failed" in rail.reply(pull)

    repo.press(verify(), "fix", "maintainer")
    assert "test_total" in rail.agents.wait_for("code", 2).prompt
    rail.settle()
    assert rail.conclusions(pull.branch)["agent/review"] == "success"

    repo.press(red, "fix", "maintainer")
    assert "is about an earlier commit" in rail.reply(pull)


@pytest.mark.long
def test_re_run_runs_one_check_or_all_of_them_again(rail):
    repo = rail.start()
    rail.ask("/agent add a discount", GOOD)
    pull = rail.draft()
    before = repo.checks(pull.branch)

    repo.rerun(before["agent/review"], "maintainer")
    rail.agents.wait_for("review", 2)
    rail.settle()
    assert repo.checks(pull.branch)["agent/verify"] is before["agent/verify"]

    repo.rerun(before["agent/verify"], "maintainer", whole_suite=True)
    rail.agents.wait_for("review", 3)
    until(lambda: rail.mission().stage == "delivered")
    rail.settle()
    assert repo.checks(pull.branch)["agent/verify"] is not before["agent/verify"]
    assert rail.conclusions(pull.branch)["agent/verify"] == "success"


@pytest.mark.long
def test_asking_to_resolve_a_conflict_on_a_persons_pull_request_brings_in_the_base(rail):
    repo = rail.start()
    theirs = repo.commit("maintainer", "feature", GOOD.writes)
    pull = repo.open_pull("maintainer", "feature")
    repo.protect("*", pull_required=False)  # it allows pushes, yet GitHub calls the branch protected
    base = repo.commit("maintainer", "main", {"shop.py": SHOP + "# Theirs\n"})
    rail.agents.will_code(Turn({"shop.py": DISCOUNT + "# Theirs\n"}, run="found = open('shop.py').read()"))

    pull.comment("maintainer", "/agent resolve the conflicts")
    rail.pushed(pull)
    rail.status(pull, "delivered")

    assert [repo.git("merge-base", each, "feature") for each in (theirs, base)] == [theirs, base]
    assert repo.read("feature", "shop.py") == DISCOUNT + "# Theirs\n"
    assert len(rail.agents.asked_to("code")) == 1


@pytest.mark.long
def test_a_branch_takes_one_mission_and_no_command_pushes_to_a_protected_one(rail):
    repo = rail.start()
    repo.commit("maintainer", "release", GOOD.writes)
    repo.protect("release")
    repo.protect("main", required_checks=["build"])
    pull = repo.open_pull("maintainer", "release")
    for verb in ("verify", "review", "merge"):
        pull.comment("maintainer", f"/agent {verb}")
        rail.settle()

    pull.comment("maintainer", "/agent --new add a tax")
    assert "a branch takes one mission at a time" in rail.reply(pull)
    pull.comment("maintainer", "/agent stop")
    for text in ("/agent add a tax", "/agent retry"):
        pull.comment("maintainer", text)
        assert "an agent may not push to it" in rail.reply(pull)


@pytest.mark.long
def test_a_change_of_base_takes_back_the_checks_of_earlier_heads_too(rail):
    repo = rail.start()
    repo.commit("maintainer", "release", {"RELEASE": "1\n"})
    first = repo.commit("maintainer", "feature", GOOD.writes)
    pull = repo.open_pull("maintainer", "feature")
    heads = [first]
    for files in ({"a": "A\n"}, {"b": "B\n"}, None):
        pull.comment("maintainer", "/agent verify")
        rail.settle()
        heads += [pull.push("maintainer", files)] if files else []
    assert [rail.conclusions(each)["agent/verify"] for each in heads] == ["success"] * 3

    pull.retarget("maintainer", "release")
    rail.settle()

    assert {it for each in heads for it in rail.conclusions(each).values()} == {"cancelled"}


@pytest.mark.long
@pytest.mark.parametrize("finished", [True, False])
def test_a_fork_that_is_given_another_base_loses_its_review_and_gets_no_new_one(rail, finished):
    repo = rail.start()
    repo.commit("maintainer", "release", {"RELEASE": "1\n"})
    pull = repo.open_pull("outsider", "patch", fork={"shop.py": DISCOUNT})
    pull.fork_pushed_at -= 60
    rail.agents.will_review(verdict(pause=not finished))
    pull.comment("maintainer", "/agent review")
    rail.agents.wait_for("review")
    if finished:
        rail.status(pull, "finished")

    pull.retarget("outsider", "release")

    until(lambda: rail.conclusions(pull.head_sha) == {"agent/review": "cancelled"}, "the check's end")
    rail.settle()
    assert rail.mission().ended and len(rail.agents.calls) == 1


@pytest.mark.long
@pytest.mark.parametrize("while_it_waits", [False, True])
@pytest.mark.parametrize("since", ["push", "close"])
def test_a_checked_pull_request_is_deployed_only_as_it_was_checked(rail, since, while_it_waits):
    repo = rail.start()
    head = repo.commit("maintainer", "feature", GOOD.writes)
    pull = repo.open_pull("maintainer", "feature")
    ci = repo.start_workflow(head, "CI")
    for verb in ["verify", "review", *["deploy production"] * while_it_waits]:
        pull.comment("maintainer", f"/agent {verb}")
        rail.settle()

    pull.push("maintainer", {"hotfix.py": "X = 1\n"}) if since == "push" else pull.close("maintainer")
    repo.finish_workflow(ci, "success", "test")
    if not while_it_waits:
        pull.comment("maintainer", "/agent deploy production")

    refusal = "nothing was deployed" if while_it_waits else "has changed" if since == "push" else "is closed"
    assert refusal in rail.reply(pull) and repo.deployments == []
