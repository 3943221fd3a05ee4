import pytest

from launchrail_bot.missions.states import Reason, Stage
from launchrail_protocol.recipe import Recipe, VerifyStep
from tests.support.simulator import DAY, Simulator, run_of_an_older_base


def steps(world):
    return [job.spec.step if job.kind == "run" else job.kind for job in world.jobs.values()]


def after(last, **config):
    return Simulator(base_runs=[last], **config)


@pytest.mark.parametrize("recipe", [None, Recipe(verify=[VerifyStep(name="t", run="t")])])
def test_the_checks_ask_for_the_very_run_that_began_beside_the_agent(recipe):
    world = after(run_of_an_older_base(), recipe=recipe)
    assert steps(world) == ["code", "baseline"]
    assert [job.step for job in world.mission.jobs] == ["code"]
    early = world.mission.checks.runs[0]

    world.finish()
    world.finish("with tests", job=list(world.jobs.values())[-1])
    asked = next(run for run in world.mission.checks.runs[1:] if run.spec.step == "baseline")
    assert (asked.spec, asked.key) == (early.spec, early.key) and asked.job != early.job


def test_its_result_is_kept_for_the_checks_and_a_failure_holds_nothing():
    for ending, outcome in [("well", "passed"), ("badly", "failed"), ("crash", "could not run")]:
        world = after(run_of_an_older_base())
        world.finish(ending, job=list(world.jobs.values())[1], twice=True)
        world.finish()
        assert world.mission.checks.runs[0].outcome == outcome
        assert steps(world) == ["verify"] and not world.mission.hold


def test_there_is_none_where_that_base_has_just_been_run():
    last = run_of_an_older_base()
    early = after(last).mission.checks.runs[0]
    same = early.model_copy(update={"result": last.result, "ran_at": last.ran_at})
    assert steps(after(same)) == ["code"]
    assert steps(after(same.model_copy(update={"ran_at": same.ran_at - DAY}))) == ["code", "baseline"]


def test_a_second_mission_neither_waits_for_it_nor_starts_its_own():
    [early] = after(run_of_an_older_base()).mission.checks.runs
    assert early.tells_of_the_base and steps(after(early)) == ["code"]


def test_there_is_none_for_a_project_without_tests():
    last = run_of_an_older_base()
    report = last.report.model_copy(
        update={"steps": [last.report.steps[0].model_copy(update={"tests": None})]}
    )
    untested = last.model_copy(update={"result": last.result.model_copy(update={"report": report})})
    assert steps(after(untested)) == ["code"]


@pytest.mark.parametrize("has_started", [False, True])
@pytest.mark.parametrize("ending", ["unchanged", "question", "stop"])
def test_it_is_stopped_with_the_missions_work_and_nothing_waits_for_that(ending, has_started):
    world = after(run_of_an_older_base())
    early = list(world.jobs.values())[1]
    if has_started:
        world.start(early)
    world.command("stop") if ending == "stop" else world.finish(ending)

    state = world.mission.hold.reason if world.mission.hold else world.mission.stage
    assert state is {"unchanged": Stage.ANSWERED, "question": Reason.QUESTION, "stop": Stage.STOPPED}[ending]
    assert [(job, control.action) for job, control in world.controls] == [(early.id, "stop")] * has_started
    assert steps(world) == ["baseline"] * has_started
