"""The mission of a merge group verifies its commit, carries the rest over, and does nothing else."""

import pytest

from launchrail_bot.missions import events
from launchrail_bot.missions.commands import ACTIONS, Verb
from launchrail_bot.missions.merge_group import ApprovedVerdict, CarriedCheck, MergeGroup
from launchrail_bot.missions.model import Branch, Checks, Mission, Work
from launchrail_bot.missions.stages.group_checks import RERUN, accepted_on
from launchrail_bot.missions.states import Stage
from tests.support.simulator import Simulator

VERIFY, PROOF, REVIEW = "agent/verify", "agent/proof", "agent/review"
ALTERED = ("with tests", "well", "badly")  # verify, the base, and the base's tests on the change


def group_world(required=(), **group):
    world = Simulator()
    world.jobs.clear()
    world.outbox.clear()
    commit = world.branches["queue"] = world.commit(world.base)
    world.missions[1] = Mission(
        **{
            name: getattr(world.mission, name)
            for name in ("id", "project", "requester", "request", "snapshot")
        },
        origin="merge_queue",
        branch=Branch(name="queue", own=False, by_person=True, base_name="main", base=world.base),
        work=Work(head=commit),
        checks=Checks(only=RERUN, required=list(required)),
        group=MergeGroup(pull=2, head="b" * 40, **group),
    )
    world.apply(1, events.Opened())
    return world


def approved(*endings, **changes):
    """What a person's approval of such a verify leaves on a pull request."""
    world = Simulator(require=["verify"], fix_rounds=0)
    world.complete(1, "well", *endings)
    assert world.command("approve") is None
    return [each.model_copy(update=changes) for each in accepted_on(world.mission, 2)]


@pytest.mark.parametrize(("ending", "conclusion"), [("well", "success"), ("badly", "failure")])
def test_verify_runs_and_nothing_else_does(ending, conclusion):
    world = group_world(carried=[CarriedCheck(name=REVIEW, conclusion="success", title="No findings")])
    commit = world.tip
    assert [job.spec.commit for job in world.jobs.values()] == [commit]

    world.finish(ending)

    assert world.run().conclusions() == {VERIFY: conclusion, REVIEW: "success"}
    assert world.checks[commit, REVIEW].title == "Carried over from #2: No findings"
    assert not any(check.buttons for check in world.checks.values())
    assert (world.mission.stage, world.said, world.spent(), world.tip) == (Stage.FINISHED, [], 0, commit)


@pytest.mark.parametrize(
    ("on_head", "free", "required"),
    [
        ("success", "success", "success"),
        ("failure", "failure", "failure"),
        ("neutral", "neutral", "action_required"),
        (None, "skipped", "action_required"),
    ],
)
def test_what_is_carried_over_is_never_greener(on_head, free, required):
    carried = [CarriedCheck(name=PROOF, conclusion=on_head)]

    assert group_world(carried=carried).run().conclusions()[PROOF] == free
    assert group_world([PROOF], carried=carried).run().conclusions()[PROOF] == required


@pytest.mark.parametrize(
    ("on_pull", "changes", "on_group", "conclusion"),
    [
        (["skipped"], {}, ["skipped"], "success"),
        (["skipped"], {}, ["flaky"], "action_required"),
        (["skipped"], {}, ["badly"], "failure"),
        (["flaky"], {"pull": 7}, ["flaky"], "action_required"),
        (ALTERED, {}, ALTERED, "success"),
        (ALTERED, {"pull": 7}, ALTERED, "success"),
        (ALTERED, {"advice": ["test_other"]}, ALTERED, "action_required"),
    ],
)
def test_an_approval_is_carried_over_only_for_what_the_person_saw(on_pull, changes, on_group, conclusion):
    accepted = approved(*on_pull, **changes)
    assert [type(each) for each in accepted] == [ApprovedVerdict]
    world = group_world([VERIFY], accepted=accepted)

    world.complete(1, *on_group)

    check = world.run().checks[world.tip, VERIFY]
    assert check.conclusion == conclusion
    assert check.title.startswith("Approved by maintainer on #") == (conclusion == "success")


@pytest.mark.parametrize(("required", "conclusion"), [([], "skipped"), ([VERIFY], "action_required")])
def test_what_may_not_be_run_is_answered_at_once(required, conclusion):
    world = group_world(
        required, obstacle="It holds a fork.", carried=[CarriedCheck(name=VERIFY, conclusion="success")]
    )

    assert (world.jobs, world.mission.stage) == ({}, Stage.FINISHED)
    assert world.run().conclusions() == {VERIFY: conclusion}


@pytest.mark.parametrize("news", ["destroyed", "deleted", "rebuilt"])
@pytest.mark.parametrize(("required", "conclusion"), [([], "skipped"), ([VERIFY], "cancelled")])
def test_a_group_that_is_gone_stops_its_runs(news, required, conclusion):
    world = group_world(required)
    commit, job = world.tip, world.job_of(1)
    world.start(job)
    world.branches["queue"] = world.commit(world.base) if news == "rebuilt" else None

    world.apply(1, events.GroupDestroyed() if news == "destroyed" else events.BranchChanged())
    while world.outbox:
        world.send()

    assert [(stopped, control.action) for stopped, control in world.controls] == [(job.id, "stop")]
    world.finish("lost")  # which is how a job that was told to stop ends
    assert (world.run().mission.stage, world.mission.work.head) == (Stage.CLOSED, commit)
    assert world.checks[commit, VERIFY].conclusion == conclusion


def test_neither_a_command_nor_a_refusal_sets_it_going():
    world = group_world()
    world.send("refused")
    world.run()

    for verb in set(ACTIONS.values()) - {Verb.STOP}:
        assert "only checks a commit of GitHub's merge queue" in world.command(verb, "Go on.")
    assert (world.jobs, world.outbox, world.mission.stage) == ({}, [], Stage.FINISHED)


def test_stopping_the_mission_does_not_let_its_group_pass():
    world = group_world()

    assert world.command("stop") is None

    assert world.run().conclusions() == {VERIFY: "cancelled"}
