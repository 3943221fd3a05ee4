"""Ways to a green check that was not earned, and the rules that close them."""

import pytest

from launchrail_bot.missions import events
from launchrail_bot.missions.checks.comparison import fails_alike
from launchrail_bot.missions.stages.planning import flaw_in
from launchrail_bot.wording.check_runs import checks_on
from launchrail_bot.wording.races_and_plans import family
from launchrail_bot.wording.status import status_comment
from launchrail_protocol.recipe import Recipe, VerifyStep
from launchrail_protocol.results import (
    ChangeSummary,
    JobResult,
    PlanReport,
    Problem,
    RunReport,
    StepReport,
    Subtask,
)
from launchrail_runner.checks.missing_dependencies import missing_dependencies
from tests.support.evidence import HONEST, answer, check, checked, ran, step_of
from tests.support.simulator import Simulator

BOTH = Recipe(verify=[VerifyStep(name="test", run="test", runs_on=["linux", "windows"])])


def step(outcome, *failing, name="test", output=""):
    problems = [Problem(kind="test", name=each) for each in failing]
    return StepReport(name=name, command=name, outcome=outcome, exit_code=1, problems=problems, output=output)


def queued(world, step):
    return next(job for job in world.jobs.values() if step_of(job) == step)


def end(world, job, report):
    del world.jobs[job.id]
    world.apply(job.mission, events.JobFinished(job.id, JobResult(report=report)))


def report(world, step, *steps, platform="linux"):
    job = queued(world, step)
    change = ChangeSummary(merge_base=job.base, test_files=["tests/conftest.py"])
    found = RunReport(commit=job.spec.commit, platform=platform, source="", steps=list(steps), change=change)
    end(world, job, found)


def conclusions(world):
    return {each.name: each.conclusion for each in checks_on(world.mission, world.tip)}


def coded(**config):
    world = Simulator(**config)
    world.finish()
    return world


PASSES = [step("passed")]


def test_where_proof_is_required_the_mission_holds_until_a_test_fails_before():
    world = checked({"require": ["proof"]}, proof=ran("old new"))

    assert "also passes without the change" in world.run().said[-1]
    assert (world.conclusions()["agent/proof"], world.pull_state) == ("action_required", None)

    world.command("retry")
    world.finish(job=queued(world, "code"))

    assert (check(world).run().conclusions()["agent/proof"], world.pull_state) == ("success", "open")


def test_a_base_is_not_blamed_when_nothing_comparable_was_printed():
    world = Simulator(fix_rounds=1)

    for turn in ("well", "unchanged"):
        world.finish(turn, queued(world, "code"))
        while world.jobs and step_of(job := world.job_of(1)) != "code":
            report(world, step_of(job), step("failed"))

    assert "on hold: verify failed" in world.run().said[-1]


def test_one_platform_alone_never_makes_the_whole_succeed():
    world = coded(recipe=BOTH)
    report(world, "verify", *PASSES)
    windows = world.job_of(1)
    world.apply(1, events.JobWaits(windows.id, "No online runner has the tag windows."))
    while world.outbox:
        world.send()

    assert windows.tags == ["windows"]
    assert "No online runner has the tag windows." in status_comment(world.mission)
    assert world.conclusions()["agent/verify (linux)"] == "success"
    assert (world.conclusions()["agent/verify"], world.pull_state) == (None, None)

    world.command("stop")

    assert world.run().conclusions()["agent/verify"] == "cancelled"


def test_the_base_is_run_on_the_platform_that_verified_the_change():
    world, tags = coded(), set()
    report(world, "verify", HONEST["verify"], platform="windows")
    while job := next((each for each in world.jobs.values() if each.kind == "run"), None):
        tags.add((step_of(job), *job.tags))
        answer(world, job, HONEST[step_of(job)])

    assert tags == {(each, "windows") for each in ("baseline", "old_tests", "proof", "faults")}


@pytest.mark.parametrize("require", [[], ["proof"]])
@pytest.mark.parametrize("crashing", ["proof", "faults"])
def test_a_proof_that_crashed_fails_and_holds_only_where_it_is_required(require, crashing):
    world = checked({"require": require}, **{crashing: "crash"}).run()

    assert conclusions(world)["agent/proof"] == "failure"
    assert (world.mission.hold and world.mission.hold.reason) == ("crash" if require else None)


def test_a_proof_whose_runner_was_lost_runs_again():
    endings = iter(["lost", HONEST["proof"]])

    assert conclusions(checked(proof=lambda _: next(endings)))["agent/proof"] == "success"


def test_a_crash_on_one_platform_never_leaves_the_other_to_speak_for_both():
    world = coded(recipe=BOTH)
    world.finish()
    world.finish("crash")
    assert conclusions(world)["agent/verify"] == "failure"

    world.command("work", "try something else")  # forgets the crash, and starts a turn

    assert conclusions(world) == {
        "agent/verify (linux)": "success",
        "agent/verify (windows)": "cancelled",
        "agent/verify": "cancelled",
    }


def test_a_report_from_the_wrong_platform_is_no_evidence():
    world = coded(recipe=BOTH)
    report(world, "verify", *PASSES)
    report(world, "verify", *PASSES)

    assert conclusions(world)["agent/verify"] == "failure"


@pytest.mark.parametrize(
    ("ours", "theirs", "alike"),
    [
        (step("failed", "a"), step("failed", "a", "b"), True),
        (step("failed", "a", "b"), step("failed", "a"), False),
        (step("failed", output="SyntaxError"), step("failed", "a"), False),
        (
            step("failed", output="1 bad in 0.31s /j/1-3.1/a"),
            step("failed", output="1 bad in 12.2s /j/27-4.2/a"),
            True,
        ),
        (step("failed", output="at /j/dbe0f/home/a"), step("failed", output="at /j/verify/home/a"), True),
        (step("failed", output="3 bad"), step("failed", output="1 bad"), False),
        (step("failed", output="passed 7/9"), step("failed", output="passed 8/9"), False),
        (step("failed", output="\n"), step("failed", output="\n"), False),
        (step("failed", "a"), step("flaky", "a"), False),
    ],
)
def test_the_base_is_blamed_only_for_the_same_failure(ours, theirs, alike):
    runs = [RunReport(commit="a" * 40, platform="linux", source="", steps=[each]) for each in (ours, theirs)]

    assert fails_alike(*runs) == alike


@pytest.mark.parametrize(
    ("message", "alike"),
    [
        ("Cannot find module '/j/2/work/sum/dist.js'", True),
        ("Cannot find module './fee'", False),
        ("3 == 4", False),
    ],
)
def test_a_new_test_that_lacks_what_the_base_lacks_is_no_failure_of_its_own(message, alike):
    old = Problem(kind="test", name="old", message="Cannot find module '/j/1/work/sum/dist.js'")

    def run(*problems):
        output = "\n".join(each.message for each in problems)
        failed = StepReport(name="t", command="t", outcome="failed", output=output, problems=problems)
        return RunReport(commit="a" * 40, platform="linux", source="", steps=[failed])

    assert fails_alike(run(old, Problem(kind="test", name="new", message=message)), run(old)) == alike


@pytest.mark.parametrize(
    ("output", "lacks"),
    [
        ("E   ModuleNotFoundError: No module named 'hypothesis'", ["hypothesis"]),
        ("ModuleNotFoundError: No module named 'shop.tax'", []),
        ("ModuleNotFoundError: No module named 'shop.fakes'", ["shop.fakes"]),
        ("could not import 'numpy': No module named 'numpy'", []),
        ("Cannot find module '../src/cart.js' from 'a.test.js'", []),
        ("Cannot find module '@/cart'", []),
        ("Error [ERR_MODULE_NOT_FOUND]: Cannot find package 'msw' imported from", ["msw"]),
        ("E       fixture 'mocker' not found", ["mocker"]),
        ("No such file or directory: 'samples/order.csv'", ["samples/order.csv"]),
        ("No such file or directory: '/tmp/receipt.txt'", []),
    ],
)
def test_what_the_tests_lack_on_the_base_is_told_from_what_they_test(output, lacks):
    changed = ["package.json", "samples/order.csv", "shop/fakes.py", "shop/tax/__init__.py", "src/cart.ts"]

    assert missing_dependencies(output, changed) == lacks


def race(*endings, **config):
    """For `author`, then `critic`: how its verify ends, and what each of its agents' turns costs."""
    world = Simulator("race", **config)
    while world.jobs and not world.mission.family.winner:
        job = next(iter(world.jobs.values()))
        ending, usd = endings[job.mission - 2]
        world.finish(ending if step_of(job) == "verify" else "well", job, usd=usd)
    return world


@pytest.mark.parametrize(
    ("first", "second", "winner"),
    [
        (("well", 1), ("well", 1), "author"),
        (("well", 2), ("well", 1), "critic"),
        (("flaky", 1), ("well", 2), "critic"),
        (("skipped", 1), ("flaky", 2), "critic"),
        (("altered tests", 1), ("well", 2), "critic"),
        (("crash", 1), ("skipped", 2), "critic"),
    ],
)
def test_evidence_ranks_candidates_before_cost_does(first, second, winner):
    assert race(first, second).mission.family.winner == winner


def test_candidates_share_one_budget_which_one_approval_extends():
    world = race(("well", 6), ("well", 6))

    assert [child.hold.reason for child in world.mission.family.children] == ["budget", "budget"]
    assert "`/agent approve` extends it" in family(world.mission)
    world.command("approve")
    assert world.run().mission.stage == "delivered"


def subtask(name, *after):
    return Subtask(id=name, instruction="Do it", after=list(after))


@pytest.mark.parametrize(
    ("subtasks", "flaw"),
    [
        ([], "1 to 20"),
        ([subtask(str(number)) for number in range(21)], "has 21"),
        ([subtask("a"), subtask("a")], "used twice"),
        ([subtask("a", "b")], "not in the plan"),
        ([subtask("a", "a")], "cycle"),
        ([subtask(" ")], "needs an id"),
    ],
)
def test_a_plan_is_validated(subtasks, flaw):
    assert flaw in flaw_in(subtasks)


def test_a_planners_words_cannot_break_out_of_the_graph():
    world = Simulator("plan")
    named = [subtask('a"] --> x\n```\n@everyone'), *(subtask(str(number)) for number in range(19))]
    end(world, next(iter(world.jobs.values())), PlanReport(subtasks=named))

    graph = family(world.mission).split("```")[1]

    assert world.mission.hold.reason == "approve_plan"
    assert (graph.count('"'), graph.count("-->"), graph.count("@")) == (40, 0, 0)
