"""GitHub's merge queue asks for our checks on commits of its own."""

import pytest

from launchrail_bot.intake import merge_groups
from tests.support.dashboard import Visitor
from tests.support.shop import BROKEN, GOOD

CHECKS = ["agent/verify", "agent/proof", "agent/review"]


def queued(rail, branch, files, *, fork=False, checked=True):
    repo = rail.repo
    if not fork:
        repo.commit("maintainer", branch, files)
    pull = repo.open_pull("maintainer", branch, fork=files if fork else None)
    for name in CHECKS if checked else []:  # as GitHub shows them, from any pull request of this commit
        repo.add_check(rail.github.app, name, pull.head_sha, {"conclusion": "success"})
    pull.enqueue("maintainer")
    return pull


@pytest.mark.long
def test_a_draft_goes_through_a_queue_that_requires_our_checks(rail):
    repo = rail.start()
    repo.protect("main", merge_queue=True, required_checks=CHECKS)
    rail.ask("/agent add a discount", GOOD)
    pull = rail.draft()
    pull.comment("maintainer", "/agent approve")  # of the proof, as it has no test
    pull.comment("maintainer", "/agent merge")
    rail.wait_for(lambda: pull.queued)
    asked = len(rail.agents.asked_to("review"))

    group = pull.build_group()
    behind = queued(
        rail, "faulty", {"tests/test_faulty.py": "from shop import discount\nassert discount(1) == 1\n"}
    )
    broken = behind.build_group()
    rail.settle()

    checks = repo.checks(group.sha)
    assert rail.conclusions(group.sha) == dict.fromkeys(CHECKS, "success")
    assert checks["agent/proof"].title.startswith(f"Carried over from #{pull.number}: Approved by maintainer")
    assert f"Verify on {group.sha[:7]}" in rail.log(2)
    assert rail.conclusions(broken.sha)["agent/verify"] == "failure" and "AssertionError" in rail.log(3)
    assert rail.conclusions(broken.sha)["agent/review"] == "action_required"
    assert len(rail.agents.asked_to("review")) == asked and behind.app_comments == []

    assert "Carried over" in Visitor(rail).as_operator().get("/missions/2").text

    pull.finish_queue()
    rail.settle()
    assert (rail.mission().stage, repo.commit_at("main")) == ("merged", group.sha)


@pytest.mark.long
def test_a_group_is_answered_once_and_never_with_a_forks_code(rail, monkeypatch):
    monkeypatch.setattr(merge_groups, "MAX_TRIES", 1)
    repo, webhooks = rail.start(runner=False), rail.github.webhooks
    rules = repo.protect("main", merge_queue=True)
    none_of_ours = queued(rail, "theirs", {"a.txt": "a"}, checked=False)
    none_of_ours.build_group()
    rail.settle()
    assert rail.mission(1) is None

    rules.required_checks += CHECKS
    first = queued(rail, "first", {"b.txt": "b"})
    group = first.build_group()
    rail.settle(jobs=False)
    request = webhooks.deliveries[
        -1 - [each.action for each in reversed(webhooks.deliveries)].index("checks_requested")
    ]
    webhooks.redeliver(request)
    rail.settle(jobs=False)
    assert rail.mission(1).branch.base == repo.commit_at("main") and rail.mission(2) is None
    assert sorted(run.name for run in repo.check_runs if run.head_sha == group.sha) == sorted(CHECKS)

    first.dequeue("maintainer")
    webhooks.redeliver(request)
    rail.settle()
    assert (rail.mission(1).stage, rail.mission(2)) == ("closed", None)
    assert rail.conclusions(group.sha)["agent/verify"] == "cancelled"

    fork = queued(rail, "forked", BROKEN.writes, fork=True)
    groups = [fork.build_group(), queued(rail, "behind", {"c.txt": "c"}).build_group()]
    rail.settle()
    for each in groups:
        verify = repo.checks(each.sha)["agent/verify"]
        assert (
            verify.conclusion == "action_required"
            and f"#{fork.number}, which comes from a fork" in verify.summary
        )

    fork.group = None  # it has left, and GitHub has not yet rebuilt the groups behind it
    late = queued(rail, "late", {"d.txt": "d"}).build_group()
    rail.settle()
    assert "does not say which pull requests" in repo.checks(late.sha)["agent/verify"].summary


@pytest.mark.long
def test_a_review_against_another_base_is_not_carried_over(rail):
    repo = rail.start()
    repo.commit("maintainer", "release", {"RELEASE": "1\n"})
    repo.protect("release", merge_queue=True, required_checks=["agent/review"])
    repo.commit("maintainer", "feature", GOOD.writes)
    pull = repo.open_pull("maintainer", "feature")
    pull.comment("maintainer", "/agent review")
    rail.settle()

    pull.base = "release"  # and word of that is late
    pull.enqueue("maintainer")
    group = pull.build_group()
    rail.settle()

    assert rail.conclusions(group.sha)["agent/review"] == "action_required"
