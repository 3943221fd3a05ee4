"""One mission's part in the line for its base. Whole lines are in the conversations."""

import pytest

from launchrail_bot.missions import events, merge_line
from launchrail_bot.missions.config import Policy
from launchrail_bot.missions.facts import BranchState
from launchrail_bot.missions.model import LinePlace
from launchrail_bot.wording.pull import pull_body
from launchrail_bot.wording.status import status_comment
from launchrail_protocol.recipe import Recipe, VerifyStep
from tests.support.simulator import Simulator


def at_its_turn(world=None, **base):
    """The base has moved, and the merge has got as far as its first job."""
    world = world or Simulator().run()
    world.move_base(**base)
    assert world.run().command("merge") is None
    while not (world.jobs or world.mission.hold):
        world.send() if world.outbox else world.wait(0)
    return world


def resolving():
    world = at_its_turn(conflicts=True)
    while not world.mission.code_job:
        world.run(1)
    return world


def test_a_base_that_moves_during_the_run_is_verified_again():
    world = at_its_turn()
    world.move_base()
    world.complete(1)
    while not world.jobs:
        world.run(1)

    assert [job.spec.merge_into for job in world.jobs.values()] == [(world.base,)]
    assert world.pull_state == "open" and world.run().pull_state == "merged"


@pytest.mark.parametrize(("ending", "state"), [("lost", "merged"), ("flaky", "merged"), ("timeout", "open")])
def test_a_run_that_goes_wrong_is_repeated_or_holds(ending, state):
    world = at_its_turn()
    world.finish(ending)

    assert world.run().pull_state == state
    assert ("could not be verified together with main" in "".join(world.said)) == (state == "open")


@pytest.mark.parametrize(("ending", "as_it_was"), [("lost", True), ("timeout", False)])
def test_a_merge_that_could_not_be_compared_with_the_base_is_not_taken_as_verified(ending, as_it_was):
    world = at_its_turn()
    head = world.tip
    world.finish()
    assert [job.spec.step for job in world.jobs.values()] == ["baseline"]
    world.finish(ending)

    assert (world.run().pull_state == "merged", world.tip == head) == (as_it_was, as_it_was)


def test_a_flaky_run_that_may_not_count_is_repeated_later_with_the_same_approval():
    world = at_its_turn(Simulator(require=["verify"]).run())
    head = world.tip
    world.finish("flaky")

    assert not merge_line.entry(world.run().mission).blocks and "no test is flaky" in pull_body(world.mission)
    world.wait(world.mission.next_wake - world.now)
    assert (world.run().pull_state, world.tip) == ("merged", head)


def test_new_commands_verify_even_a_branch_that_holds_the_whole_base():
    world = Simulator().run()
    stricter = Recipe(verify=[VerifyStep(name="tests", run="make all")])
    world.snapshot = world.snapshot.with_commands(world.commit(), stricter)
    world.command("merge")
    while not world.jobs:
        world.run(1)

    [job] = world.jobs.values()
    assert (job.recipe, job.config_commit) == (stricter, world.snapshot.commit)
    assert world.run().pull_state == "merged"


def test_a_run_that_always_takes_its_runner_down_leaves_the_line():
    world = at_its_turn(Simulator(auto_rounds=2).run())
    for _ in range(3):
        world.finish("lost")

    assert (world.mission.hold.reason, world.mission.place, world.jobs) == ("out_of_rounds", None, {})
    assert world.run().command("retry") is None and world.run().pull_state == "merged"


def test_one_that_the_forges_own_queue_refuses_lets_the_others_pass():
    world = Simulator().run()
    world.command("merge")
    assert merge_line.entry(world.mission).blocks

    world.apply(1, events.MergeTried(world.tip, "refused", detail="a review", base=None))

    assert not merge_line.entry(world.mission).blocks


def test_ci_that_never_ends_lets_the_others_pass_and_the_draft_merges_once_it_does():
    world = Simulator().run()
    world.report_ci("running", "e2e")
    world.command("merge")
    world.run().wait(merge_line.PATIENCE_SECONDS - 1)
    assert merge_line.entry(world.run().mission).blocks and "Waiting for: CI" in pull_body(world.mission)

    for seconds in (1, 600, 86_400):
        world.move_base()
        world.wait(seconds)
        assert not merge_line.entry(world.run().mission).blocks
    for text in (status_comment(world.mission), pull_body(world.mission)):
        assert "has stepped aside" in text and "CI has not ended: `e2e`" in text

    world.report_ci("passed", "e2e")
    assert world.run().pull_state == "merged"


def test_one_whose_ci_ran_all_through_its_wait_does_not_use_up_a_turn_as_well():
    world = Simulator().run()
    world.report_ci("running")
    world.command("merge")
    world.run().now += merge_line.PATIENCE_SECONDS
    world.mission.place.stalls_at = None  # its turn has only just come
    world.wait(0)

    assert not merge_line.entry(world.run().mission).blocks


@pytest.mark.parametrize("job", ["verify", "update"])
def test_a_job_that_no_runner_takes_lets_the_others_pass(job):
    world = Simulator().run()
    if job == "update":
        world.move_base()
        world.run().command("merge")
        world.apply(1, events.MergeTried(world.tip, "outdated", base=(world.base, world.base)))
    else:
        at_its_turn(world)
    world.apply(1, events.JobWaits(world.job_of(1).id, "No online runner has the tag windows."))
    assert merge_line.entry(world.mission).blocks

    for _ in range(2):
        world.wait(merge_line.PATIENCE_SECONDS)
        while world.outbox:
            world.send()
        assert not merge_line.entry(world.mission).blocks
    assert "No runner has taken its job. No online runner has the tag windows." in pull_body(world.mission)
    assert world.run().pull_state == "merged"


def test_a_long_run_keeps_its_turn():
    world = at_its_turn()
    world.start(world.job_of(1))
    world.wait(10 * merge_line.PATIENCE_SECONDS)

    assert merge_line.entry(world.mission).blocks


def test_one_that_is_refused_for_a_day_tries_ever_less_often_and_holds_up_nobody_until_a_review_comes():
    world = Simulator().run()
    world.command("merge")
    while world.mission.place.obstacle is None:
        world.send("waiting") if world.outbox else world.wait(0)
    start, tries = world.now, 0
    while world.now < start + 86_400:
        world.base, tries = world.commit(world.base), tries + 1
        world.wait(world.mission.next_wake - world.now)
        while world.outbox or world.jobs:
            world.send("waiting") if world.outbox else world.finish()
            assert not merge_line.entry(world.mission).blocks
    assert 24 <= tries <= 30

    world.apply(1, events.PullApproved())
    assert merge_line.entry(world.mission).blocks and world.run().pull_state == "merged"


def test_stopping_gives_up_the_place_and_the_run():
    world = at_its_turn()
    world.command("stop")

    assert (world.run().mission.stage, world.mission.place, world.pull_state) == ("stopped", None, "open")


def test_a_conflict_waits_for_its_turn_or_a_persons_word():
    world = Simulator().run()
    head = world.tip
    world.move_base(conflicts=True)

    assert world.run().tip == head and "It conflicts with `main`" in status_comment(world.mission)

    world.command("work", "resolve the conflicts")
    assert not world.run().conflicts


def test_under_auto_a_resolved_conflict_merges_with_no_round_and_no_person():
    world = Simulator(policy=Policy(merge="auto"), auto_rounds=0)
    world.move_base(conflicts=True)
    while not any(job.kind == "integrate" for job in world.jobs.values()):
        world.run(1)
    world.finish("badly")  # the agent had to step in

    assert world.run().pull_state == "merged"


def test_against_another_base_a_resolved_commit_is_reviewed_whole():
    world = resolving()
    world.finish("badly")
    assert world.run().mission.checks.runs[-1].resolution_of

    world.base = world.commit(min(world.commits))
    seen = BranchState(head=world.tip, base=world.base, state="open", base_branch="release")
    world.apply(1, events.Refreshed(world.tip, seen))

    review = world.run().mission.checks.runs[-1]
    assert (review.spec.kind, review.spec.base, review.resolution_of) == ("review", world.base, None)


def test_a_draft_that_a_person_last_pushed_to_keeps_its_approval_through_an_update():
    world = Simulator().run()
    world.push()
    world.run().move_base()
    world.run().command("merge")
    world.apply(1, events.MergeTried(world.tip, "outdated", base=(world.base, world.base)))

    assert world.run().pull_state == "merged"


def test_a_push_during_an_update_costs_the_place_and_the_approval():
    world = resolving()
    world.push()

    assert (world.run().mission.place, world.pull_state) == (None, "open")


def test_a_resolution_that_waits_for_a_review_on_the_forge_is_not_done_again_by_those_behind():
    world = resolving()
    world.finish("badly")
    world.run().command("merge")
    world.apply(1, events.MergeTried(world.tip, "refused", base=(world.base, world.base)))

    entry = merge_line.entry(world.mission)
    assert entry.resolving and not entry.blocks


def test_a_persons_branch_is_held_and_never_changed():
    world = Simulator(pull="own", only=["verify", "review"]).run()
    head = world.tip

    assert "It conflicts with main" in at_its_turn(world, conflicts=True).run().mission.hold.detail
    assert world.run().tip == head


@pytest.mark.parametrize(
    ("obstacle", "other", "waits"),
    [
        (None, {"blocks": True}, True),
        (None, {"blocks": True, "since": 9}, False),
        (None, {"resolving": True}, False),
        ("conflict", {"resolving": True}, True),
        ("conflict", {"resolving": True, "files": ["other"]}, False),
    ],
)
def test_whom_a_mission_waits_for(obstacle, other, waits):
    mission = Simulator().run().mission
    mission.place, mission.work.files = LinePlace(since=5, obstacle=obstacle), ["NEWS"]
    fields = {"id": 2, "since": 1, "blocks": False, "resolving": False, "chain": (), "files": ["NEWS"]}

    assert bool(merge_line.ahead_of(mission, [merge_line.LineEntry(**fields | other)])) == waits


@pytest.mark.parametrize("conflicted", [False, True])
def test_a_change_concerns_only_those_that_see_it_however_long_the_line(conflicted):
    fields = {"blocks": not conflicted, "conflicted": conflicted, "resolving": conflicted, "files": ["NEWS"]}
    first, *rest = [
        merge_line.LineEntry(id=number, since=number, chain=(), **fields) for number in range(300)
    ]
    mission = Simulator().run().mission
    mission.work.files = ["NEWS"]

    def sees_the_first(other):
        mission.place = LinePlace(since=other.since - 0.5, obstacle="conflict" if conflicted else None)
        return first in merge_line.ahead_of(mission, [first, *rest])

    assert (
        merge_line.waiting_for(first, rest)
        == rest[: merge_line.NEAREST]
        == list(filter(sees_the_first, rest[:30]))
    )
