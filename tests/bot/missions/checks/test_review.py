"""A finding that carries a test stands or falls by that test."""

import pytest

from launchrail_bot.missions.config import ReviewConfig
from launchrail_protocol.results import Finding, NewFile, Problem
from tests.support.evidence import check, checked, exited, ran, shown, told
from tests.support.simulator import Simulator

TEST = NewFile(path="tests/test_boundary.py", content="def test_100(): assert fee(100) == 0")
NAME = "tests/test_boundary.py::test_100"
FINDING = Finding(path="shop.py", line=4, severity="blocking", message="100 is charged.", test=TEST)
FAILS, PASSES = ran(failed=NAME), ran(NAME)
BY_EXIT_CODE = {"verify": exited(0), "baseline": exited(0), "old_tests": exited(0), "finding": exited(1)}


def reproduced(**config):
    return checked(config, review=[FINDING], finding=FAILS)


@pytest.mark.parametrize("severity", ["blocking", "advisory"])
@pytest.mark.parametrize("runs", [{"finding": FAILS}, BY_EXIT_CODE], ids=["named", "exit code"])
def test_a_finding_whose_test_fails_is_reproduced_and_blocks(severity, runs):
    world = checked(review=[FINDING.model_copy(update={"severity": severity})], **runs)

    review = shown(world, "review")
    assert (review.conclusion, review.title) == ("failure", "1 blocking finding, 1 reproduced")
    assert "| Reproduced |" in review.summary and TEST.content in review.text
    assert TEST.content in told(world)


@pytest.mark.parametrize(
    "run",
    [
        PASSES,
        ran(unloaded=[TEST.path]),
        ran(skipped=NAME),
        ran(failed="other"),
        exited(1, Problem(kind="other", name="E1")),
        exited(1),
    ],
    ids=[
        "passes",
        "does not load",
        "skips",
        "another test fails",
        "a linter refuses it",
        "the tests never start",
    ],
)
def test_any_other_is_advice(run):
    world = checked(review=[FINDING], finding=run).run()

    review = shown(world, "review")
    assert (review.conclusion, world.pull_state) == ("success", "open")
    assert "| advisory | Not reproduced |" in review.summary
    assert [each.severity for each in world.mission.work.findings] == ["advisory"]


@pytest.mark.parametrize("run", [FAILS, ran(skipped=NAME), ran(), ran(unloaded=[TEST.path])])
def test_it_blocks_until_that_test_passes_whatever_a_later_review_says(run):
    world = reproduced()
    world.finish()

    assert shown(check(world, finding=run), "review").conclusion == "failure"
    assert [each.open for each in world.mission.work.findings] == [True]

    world.finish()
    review = shown(check(world, finding=PASSES), "review")
    assert (review.conclusion, "| fixed |" in review.summary) == ("success", True)
    assert [each.open for each in world.mission.work.findings] == [False]


def test_it_outlives_commits_that_never_reached_a_review():
    world = reproduced()
    for _ in range(2):
        world.finish()
        check(world, verify=ran(failed="old"))
    world.finish()

    assert shown(check(world, finding=FAILS), "review").conclusion == "failure"


def test_a_disputed_test_goes_to_a_person_whose_approval_sets_it_aside():
    world = reproduced()
    world.finish("unchanged")

    hold = world.run().said[-1]
    assert "(reproduced): 100 is charged." in hold and "I did it." in hold and world.pull_state is None

    world.command("approve")
    assert (world.run().pull_state, world.conclusions()["agent/review"]) == ("open", "failure")

    world.now += 10
    world.command("review")
    while not world.jobs:
        world.send()
    review = shown(check(world, finding=FAILS), "review")
    assert (review.conclusion, "set aside by `maintainer`" in review.summary) == ("success", True)


def test_a_reproduced_finding_is_dismissed_only_while_its_conversation_stays_resolved():
    world = reproduced()
    world.finish("unchanged")
    world.run().command("approve")
    [finding] = world.run().mission.work.findings

    for resolved, conclusion in (({finding.thread: "maintainer"}, "success"), ({}, "failure")):
        world.dismissed = resolved
        world.command("status")
        assert world.run().conclusions()["agent/review"] == conclusion


def test_a_test_that_could_not_be_run_is_no_approval():
    world = checked({"review": ReviewConfig(rounds=1)}, review=[FINDING], finding="timeout")

    assert (shown(world, "review").conclusion, world.run().pull_state) == ("timed_out", None)


def test_no_test_is_run_on_a_fork():
    world = Simulator(pull="fork", only=["review"])
    [job] = world.jobs.values()

    assert not job.may_run
    assert shown(check(world, review=[FINDING]), "review").title == "1 blocking finding"
