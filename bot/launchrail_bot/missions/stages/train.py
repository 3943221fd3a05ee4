"""The merge train: a mission waits for its turn, and meanwhile verifies what its merge is expected to give."""

from launchrail_bot.missions import events, merge_line
from launchrail_bot.missions.checks import CHECKS
from launchrail_bot.missions.checks.base import Verdict
from launchrail_bot.missions.checks.change import Change
from launchrail_bot.missions.decision import Decision
from launchrail_bot.missions.effects import Merge
from launchrail_bot.missions.gate import gate
from launchrail_bot.missions.messages import Topic
from launchrail_bot.missions.model import Approval, BaseMerge, Grant, LinePlace, Mission, Obstacle
from launchrail_bot.missions.runs import DUE, Outcome
from launchrail_bot.missions.stages import run_lifecycle
from launchrail_bot.missions.states import Merging, Reason, Stage
from launchrail_protocol.results import FailureKind, ReviewReport

RETRY_SECONDS = 120  # in case word of a finished check never comes
MAX_RETRY_SECONDS = 3600
MAX_CHAIN = 20  # further back than this, a mission waits for its turn to verify
CARRIED: tuple[Grant, ...] = ("merge", "checks")  # approvals that survive a clean merge of the base


def join(decision: Decision) -> None:
    """One that comes back with the base merged in keeps its place."""
    place = decision.mission.place
    decision.mission.place = (
        LinePlace(since=place.since, strict=place.strict) if place else LinePlace(since=decision.world.now)
    )


def try_merge(decision: Decision) -> None:
    mission, state = decision.mission, decision.mission.state
    if isinstance(state, Merging) and mission.work.head:
        has_turn = not (mission.place and mission.place.ahead)
        if state.step == "draft" or (state.step == "trying" and has_turn):
            decision.emit(Merge(commit=mission.work.head))


def try_again(decision: Decision) -> None:
    """After word that what the forge refused it for may be mended. A try by the clock holds up nobody."""
    if place := decision.mission.place:
        place.obstacle, place.tries = None if place.obstacle == "refused" else place.obstacle, 0
    try_merge(decision)


def try_later(decision: Decision) -> None:
    """Any number may have stepped aside, for days, and each try costs a dozen requests."""
    place = decision.mission.place
    if place and place.obstacle in ("refused", "stalled"):
        decision.wake_in(min(RETRY_SECONDS * 2**place.tries, MAX_RETRY_SECONDS))
        place.tries += 1
    else:
        decision.wake_in(RETRY_SECONDS)


def advance(decision: Decision) -> None:
    mission = decision.mission
    if isinstance(mission.state, Merging) and mission.state.queued:
        mission.place = None  # the forge's own queue has it
        return
    place = mission.place = mission.place or LinePlace(since=decision.world.now)
    ahead, waited = merge_line.ahead_of(mission, decision.world.line), bool(place.ahead)
    place.ahead = [each.id for each in ahead]
    # The first try, while it is still a draft, brings the commands that it is verified by.
    if ahead and place.obstacle is None and place.config_commit:
        chain = ahead[-1].chain
        place.onto = chain if len(chain) < MAX_CHAIN else ()
    elif waited and not ahead:
        try_merge(decision)
    change = Change.of(mission)
    for spec in merge_line.specs(mission):
        run = change.run(spec)
        lost = run is not None and run.failure_kind is FailureKind.RUNNER_LOST
        if lost and not decision.spend_round("running verify again after its runner was lost"):
            return
        if lost or change.outcome(spec) in DUE:
            run_lifecycle.start(decision, spec, change.commit)


def line_changed(decision: Decision, event: events.LineChanged) -> None:
    """What was verified on top of one that has left without merging is of no use."""
    place = decision.mission.place
    if place and event.dropped in place.onto:
        place.onto = ()


def run_finished(decision: Decision) -> None:
    if not merge_line.is_verifying(decision.mission):
        try_merge(decision)


def saw_base(decision: Decision, event: events.MergeTried) -> bool:
    """At its turn, goes by the base as the forge has just shown it. True if that ends the attempt to merge."""
    mission, place = decision.mission, decision.mission.place
    if place is None or event.state == "moved":
        return False
    needs_base = event.state in ("conflict", "outdated")
    if commands := event.commands:
        tip = event.base[0] if event.base else None
        if needs_base or not (place.config_commit and merge_line.has_commands(mission, commands, tip)):
            place.config_commit, place.recipe = commands
    _meet(decision, place, _obstacle(decision, place, event))
    if event.base is None or place.obstacle == "stalled" or merge_line.ahead_of(mission, decision.world.line):
        return False
    base, tree = event.base
    if needs_base:
        return _bring_in(decision, base, event.state)
    crash = next(filter(None, (verdict.crash for verdict in merge_line.verdicts(mission))), None)
    if merge_line.is_verified(mission, base, tree):
        place.onto = place.onto or (base,)
    elif crash and place.onto == (base,):
        assert crash.failure
        mission.lapse("merge")
        cause = f"It could not be verified together with {mission.branch.base_name}."
        decision.hold(Reason.MERGE_REFUSED, f"{cause} {crash.failure.message}")
        return True
    elif not crash and merge_line.trees(mission) == {tree}:
        return not merge_line.is_verifying(mission) and _not_mergeable(decision, base)
    elif crash or len(place.onto) < 2 or merge_line.trees(mission):
        place.onto = (base,)  # else what is under way may well be for these very files
    return False


def _obstacle(decision: Decision, place: LinePlace, event: events.MergeTried) -> Obstacle | None:
    mission = decision.mission
    if event.state == "refused" or (event.state, place.obstacle) == ("waiting", "refused"):
        return "refused"
    if event.state == "conflict":
        return "conflict"
    stalled = place.obstacle == "stalled"
    overdue = decision.world.now >= max(place.since, mission.branch.since) + merge_line.PATIENCE_SECONDS
    if (stalled or overdue) and running_ci(mission):
        return "stalled"
    return "stalled" if stalled and any(job.runner is None for job in mission.jobs) else None


def running_ci(mission: Mission) -> list[str]:
    return gate(mission, mission.approval("merge", mission.work.head)).running_ci


def _meet(decision: Decision, place: LinePlace, obstacle: Obstacle | None) -> None:
    if obstacle == "stalled" != place.obstacle:
        decision.record("Stepped aside, so that the rest of the line can go on")
    place.obstacle = obstacle


def _time_the_turn(decision: Decision, place: LinePlace) -> None:
    """Whatever it waits for, be it CI, a runner or a request that keeps failing, the rest do not wait for ever."""
    mission, now = decision.mission, decision.world.now
    if place.ahead or not merge_line.blocks(mission) or any(job.runner for job in mission.jobs):
        place.stalls_at = None
    elif place.stalls_at is None:
        place.stalls_at = now + merge_line.PATIENCE_SECONDS
    elif place.stalls_at <= now:
        place.stalls_at = None
        _meet(decision, place, "stalled")


def _not_mergeable(decision: Decision, base: str) -> bool:
    """With the base merged in, the usual checks tell whose fault it is, and send it to its author."""
    mission = decision.mission
    if merge_line.conflicts(mission):
        assert mission.place
        mission.place.obstacle = "conflict"
        return not merge_line.ahead_of(mission, decision.world.line) and _bring_in(decision, base, "conflict")
    verdict, commands = merge_line.objections(mission)[0], merge_line.snapshot(mission)
    if verdict.outcome is Outcome.FLAKY or not verdict.fixable:
        _step_aside(decision, verdict)
        return True
    ran = [step for report in merge_line.reports(mission) for step in report.all_steps]
    steps = [step for step in ran if step.outcome == "failed"]
    failing = [name for step in steps for name in [each.name for each in step.problems] or [step.name]]
    cause = "" if failing else verdict.cause or ", ".join(verdict.doubts)
    mission.lapse("merge")
    mission.place = None
    if mission.branch.own:
        decision.say(Topic.LEFT_THE_LINE, cause, mission.work.head, failing or verdict.advice)
        mission.snapshot = commands
        _merge_base_in(decision, base)
    else:
        found = [
            f"verify says “{cause}”" if cause else "it fails",
            ", ".join([*failing, *verdict.advice][:5]),
        ]
        together = f"Together with {mission.branch.base_name} {': '.join(filter(None, found))}"
        decision.hold(Reason.MERGE_REFUSED, together)
    return True


def _step_aside(decision: Decision, verdict: Verdict) -> None:
    """The change is not to blame, so it keeps its approval, and is verified afresh at its next try."""
    place, base = decision.mission.place, decision.mission.branch.base_name
    assert place
    place.obstacle, place.onto = "refused", ()
    flaky = f"a run together with {base} in which no test is flaky"
    waits_for = flaky if verdict.outcome is Outcome.FLAKY else f"{base}, which fails verify by itself"
    decision.enter(decision.mission.state.model_copy(update={"waits_for": waits_for}))
    try_later(decision)


def _bring_in(decision: Decision, base: str, why: str) -> bool:
    mission, name = decision.mission, decision.mission.branch.base_name
    assert mission.place
    if not mission.branch.own:  # a person's branch gets a merge commit only at their wish
        mission.lapse("merge")
        cause = f"It conflicts with {name}" if why == "conflict" else f"It must be up to date with {name}"
        decision.hold(Reason.MERGE_REFUSED, f"{cause}. Merge that in, or ask the agent to rebase it.")
        return True
    if base == Change.of(mission).summary.merge_base:
        return False  # the forge has yet to notice that it is in
    mission.place.obstacle, mission.place.updating = "conflict" if why == "conflict" else "outdated", True
    mission.place.strict = why == "outdated"
    decision.record(f"The branch {'conflicts with' if why == 'conflict' else 'is behind'} {name}")
    _merge_base_in(decision, base)
    return True


def _merge_base_in(decision: Decision, base: str) -> None:
    pending = decision.mission.pending
    pending.to_merge, pending.new_base = [base], base
    decision.release()


def before_update(mission: Mission, *, clean: bool) -> list[Approval]:
    """Takes the approvals that survive the update out of the way of the head's move."""
    head = mission.work.head
    kept = [each for grant in CARRIED if clean and (each := mission.approval(grant, head))]
    seen = [check.judge(Change.of(mission)).seen for check in CHECKS if check.runs_on_merges]
    for each in kept:
        each.lapsed, each.before_update = True, each.before_update or seen
    return kept


def after_update(decision: Decision, update: BaseMerge, approvals: list[Approval], *, clean: bool) -> None:
    """A clean merge leaves the change as it was approved and reviewed. A resolved conflict is new code."""
    mission = decision.mission
    mission.branch.update, mission.snapshot = update, merge_line.snapshot(mission)
    mission.approvals += [
        each.model_copy(update={"commit": update.commit, "lapsed": False}) for each in approvals
    ]
    if mission.place and not clean:
        mission.place.obstacle = "conflict"
    review = next(
        (run for run in mission.checks.runs[::-1] if run.head == update.ours and run.spec.kind == "review"),
        None,
    )
    if clean and review and review.result and review.review:
        result = review.result.model_copy(
            update={"report": ReviewReport(commit=update.commit, findings=review.findings)}
        )
        carried = {
            "job": f"{mission.id}-{decision.next_number()}",
            "head": update.commit,
            "spec": Change.of(mission).for_review,
            "result": result,
            "carried_from": review.carried_from or update.ours,
        }
        mission.checks.runs.append(review.model_copy(update=carried))


def tidy(decision: Decision) -> None:
    """Gives up a place that the mission no longer has a claim to, and the runs that it no longer needs."""
    mission, place = decision.mission, decision.mission.place
    if place and not isinstance(mission.state, Merging):
        at_rest = mission.stage is Stage.DELIVERED and place.obstacle != "conflict"
        if not place.updating or mission.hold or mission.winding_up or at_rest:
            mission.place = None
    if mission.place:
        _time_the_turn(decision, mission.place)
    wanted = merge_line.specs(mission) if isinstance(mission.state, Merging) else []
    for run in mission.checks.runs:
        if run.for_train and run.spec not in wanted and (job := mission.job(run.job)):
            decision.stop_job(job)
    mission.checks.runs = [run for run in mission.checks.runs if not run.for_train or run.spec in wanted]
