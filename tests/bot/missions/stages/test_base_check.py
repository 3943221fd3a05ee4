from launchrail_bot.missions import events
from launchrail_bot.missions.states import Reason
from launchrail_bot.wording.holds import call_for_action
from launchrail_protocol.recipe import Recipe, VerifyStep
from launchrail_protocol.results import FailureKind, JobResult, RunReport, StepReport, SuiteResults
from tests.support.simulator import Simulator


def steps(world):
    return [job.step for job in world.mission.jobs]


def test_configured_commands_are_not_tried_first():
    assert steps(Simulator(base_runs=[], recipe=Recipe(verify=[VerifyStep(name="t", run="t")]))) == ["code"]


def test_a_pass_with_configured_commands_says_nothing_of_the_detected_ones():
    configured = Simulator(recipe=Recipe(verify=[VerifyStep(name="t", run="t")]))
    configured.complete(1, "well", "with tests")
    base = [run for run in configured.mission.checks.runs if run.tells_of_the_base]
    assert base and steps(Simulator(base_runs=base)) == ["baseline"]


def test_a_second_mission_waits_for_the_run_that_is_under_way():
    first = Simulator(base_runs=[])
    second = Simulator(base_runs=first.mission.checks.runs)
    assert (steps(first), steps(second)) == (["baseline"], [])
    first.finish()
    second.base_runs = first.mission.checks.runs
    second.wait(2)
    assert steps(first) == steps(second) == ["code"]


def test_a_race_starts_no_candidate_on_a_failing_base_until_it_is_told_to():
    world = Simulator("race", base_runs=[])
    world.finish("badly")
    assert world.mission.hold.reason is Reason.BASE_FAILS and not world.jobs
    world.command("retry")
    while not world.jobs:
        world.send()
    assert [job.kind for job in world.jobs.values()] == ["code", "code"]


def test_a_failure_may_be_chance_and_holds_no_other_mission():
    first = Simulator(base_runs=[])
    job, _ = first.jobs.popitem()
    step = StepReport(name="t", command="t", outcome="failed", tests=SuiteResults(failed=["test_a"]))
    report = RunReport(commit=first.base, platform="linux", source="detected", steps=[step])
    first.apply(1, events.JobFinished(job, JobResult(report=report)))

    assert first.mission.hold.reason is Reason.BASE_FAILS
    assert steps(Simulator(base_runs=first.mission.checks.runs)) == ["baseline"]


def test_a_run_that_crashes_keeps_no_agent_back():
    world = Simulator(base_runs=[])
    world.finish("crash")
    assert steps(world) == ["code"]


def test_a_failed_set_up_holds_at_once_and_a_retry_tries_it_again():
    world = Simulator(base_runs=[])
    job = world.jobs.pop("1-1")
    setup = StepReport(name="set-up", command="npm ci", outcome="failed", exit_code=1)
    report = RunReport(
        commit=world.base, platform="linux", source="detected", setup=setup, notes=["Node 20 ran."]
    )
    world.apply(
        1, events.JobFinished(job.id, JobResult(report=report, blocked_hosts=["mirror.test at 10.0.0.7"]))
    )
    assert (world.mission.hold.reason, world.mission.hold.detail) == (
        FailureKind.SETUP,
        "npm ci exited with 1.\nNode 20 ran.",
    )
    assert 'private_addresses: ["10.0.0.7"]' in call_for_action(world.mission)
    world.command("retry")
    while not world.jobs:
        world.send()
    assert steps(world) == ["baseline"]


def test_a_hold_names_a_host_that_could_not_be_reached_only_while_that_is_so():
    world = Simulator(base_runs=[])
    setup = StepReport(name="set-up", command="npm ci", outcome="failed", exit_code=1)
    report = RunReport(commit=world.base, platform="linux", source="detected", setup=setup)

    def hold_after(*hosts):
        while not world.jobs:
            world.send()
        job, _ = world.jobs.popitem()
        world.apply(1, events.JobFinished(job, JobResult(report=report, blocked_hosts=hosts)))
        return call_for_action(world.mission)

    said = hold_after("registry.test unreachable")
    assert "could not reach `registry.test`" in said and "network: {allow" not in said
    world.command("retry")
    assert "registry.test" not in hold_after()
