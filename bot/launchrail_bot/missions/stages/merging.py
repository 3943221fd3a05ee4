"""From an open gate to a merge. The outbox asks the gate again, with CI as it is, before each attempt."""

from launchrail_bot.missions import events, policy
from launchrail_bot.missions.commands import Verb
from launchrail_bot.missions.decision import Decision
from launchrail_bot.missions.effects import CallOffMerge
from launchrail_bot.missions.gate import gate, unseen
from launchrail_bot.missions.messages import Topic
from launchrail_bot.missions.stages import deploying, ending, train
from launchrail_bot.missions.states import Merging, Reason, Stage

WAITS_FOR = {
    "queued": "the merge queue",
    "waiting": "its turn, and its verify together with the base",
    "refused": "the repository's required checks",
    "outdated": "the forge to see that the branch is up to date",
    "moved": "a look at what has changed in the pull request",
    "conflict": "a conflict with the base to be resolved",
}


def advance(decision: Decision) -> bool:
    """True while a merge is under way."""
    mission = decision.mission
    if policy.may_merge(mission):
        if not isinstance(mission.state, Merging):
            begin(decision)
        train.advance(decision)
        return True
    approval = mission.approval("merge", mission.work.head)
    if approval is None:
        return False
    found = gate(mission, approval)
    if found.failed_ci:
        mission.lapse("merge")
        decision.say(Topic.CI_FAILED, Verb.MERGE, mission.work.head, [*approval.ignored_ci, *found.failed_ci])
    elif found.unmet:
        if mission.place:  # with the base merged in, a required check has a new doubt
            decision.say(Topic.NOT_GREEN, Verb.MERGE)
    elif mission.branch.update and (worse := unseen(mission, approval)):
        mission.lapse("merge")
        decision.say(Topic.LEFT_THE_LINE, worse[0].cause, mission.branch.update.ours, worse[0].advice)
    return False


def begin(decision: Decision) -> None:
    decision.enter(Merging())
    train.join(decision)
    train.try_merge(decision)


def woke(decision: Decision, state: Merging) -> None:
    if state.step == "ready":
        decision.enter(Merging(step="trying"))
    train.try_merge(decision)
    if state.queued:
        decision.refresh()


def tried(decision: Decision, event: events.MergeTried) -> None:
    mission, state = decision.mission, decision.mission.state
    if event.ci is not None and event.commit == mission.work.head:
        mission.ci.checks = event.ci
    if event.state == "merged":
        merged(decision, event.merge_commit or event.commit, event.commit)
    elif not isinstance(state, Merging) or event.commit != mission.work.head:
        if event.state == "queued" and not mission.branch.merge_commit:
            decision.emit(CallOffMerge())  # the mission moved on while the request was on its way
    elif train.saw_base(decision, event):
        return
    elif event.state == "ready":
        # Marking a draft ready starts CI that the draft skipped, and a push may be just as new.
        decision.enter(Merging(step="ready", waits_for="the repository's CI to start"))
        decision.wake_in(decision.world.ci_start)
    else:
        step = "queued" if event.state == "queued" else state.step
        decision.enter(Merging(step=step, waits_for=event.detail or WAITS_FOR[event.state]))
        train.try_later(decision)
        if event.state == "moved":
            decision.refresh()


def refused(decision: Decision, message: str) -> None:
    decision.mission.lapse("merge")
    if isinstance(decision.mission.state, Merging):
        decision.hold(Reason.MERGE_REFUSED, message)


def dropped_from_queue(decision: Decision) -> None:
    """Queueing it again unasked could go on for ever."""
    decision.enter(Merging(step="trying"))
    decision.hold(Reason.DEQUEUED, "The pull request's timeline says why.")


def lapse_approval(decision: Decision) -> None:
    mission = decision.mission
    standing = [each for each in mission.approvals if each.grant == "merge" and not each.lapsed]
    mission.lapse("merge")
    for approval in standing:
        decision.record(f"The approval to merge by {approval.by.login} lapsed")
        decision.say(Topic.APPROVAL_LAPSED, approval.by.login, approval.commit)


def merged(decision: Decision, merge_commit: str, merged_head: str | None) -> None:
    mission = decision.mission
    if mission.branch.merge_commit is not None:
        return
    mission.branch.merge_commit, mission.branch.merged_at = merge_commit, decision.world.now
    # Someone may have pushed and merged at once. Our evidence is then not about what was merged.
    mission.work.head = merged_head or mission.work.head
    called_off = mission.winding_up
    ending.stop(decision, Stage.MERGED)
    ending.finish_stopping(decision)
    if not called_off and policy.deploys_unasked(mission):
        deploying.request(decision, mission.config.environment, merge_commit, approval=None)
