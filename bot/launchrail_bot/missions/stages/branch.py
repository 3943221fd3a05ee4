"""What others do to a mission's branch: push to it, merge it, close it, or fail its CI.

A webhook only prompts a refresh. What that finds is believed, so late and repeated ones do no harm.
"""

import re

from launchrail_bot.missions import checks, events, prompts
from launchrail_bot.missions.checks.change import Change
from launchrail_bot.missions.decision import Decision
from launchrail_bot.missions.effects import ShowCheck, ShowStatus
from launchrail_bot.missions.facts import BranchState, CiCheck, Pull
from launchrail_bot.missions.messages import Topic
from launchrail_bot.missions.model import Ci, Mission
from launchrail_bot.missions.stages import admission, ending, merging, quarantine, train
from launchrail_bot.missions.states import UNMERGED, Merging, Reason, Stage
from launchrail_protocol.results import Checkpoint

RETRY_SECONDS = 3
RETRIES = 6
ASKS_FOR_THE_BASE = re.compile(r"\b(conflict|rebas)", re.IGNORECASE)


def move_head(decision: Decision, commit: str, *, by_person: bool) -> None:
    mission = decision.mission
    if commit == mission.work.head or (by_person and commit == mission.branch_head):
        return
    if by_person:
        _call_off_rebase(mission)
        quarantine.person_pushed(mission)
    if mission.work.head:
        mission.branch.past_heads.append(mission.work.head)
    mission.work.head, mission.branch.since, mission.branch.by_person = commit, decision.world.now, by_person
    mission.ci, mission.branch.conflicts_with, mission.checks.focus = Ci(), None, ""
    if by_person and mission.pending.checkpoint:
        # Their earlier head is either part of this one, or was force-pushed away.
        mission.pending.to_merge = [
            each for each in mission.pending.to_merge if each not in mission.branch.past_heads
        ] + [commit]
    _change_differs(decision, by_person=by_person)
    if not mission.quarantined:
        decision.record(
            f"{'Someone else' if by_person else 'The runner'} pushed {commit[:7]} to {mission.branch.name}"
        )


def retarget(decision: Decision, base_branch: str, base: str) -> None:
    """Against another base the same commit is another change, which nobody has checked or approved."""
    mission = decision.mission
    if base_branch == mission.branch.base_name:
        return
    mission.branch.base_name, mission.branch.base = base_branch, base
    mission.branch.shown_in_pull = mission.branch.conflicts_with = None
    _base_differs(decision)
    decision.record(f"The change now goes into {base_branch}")


def change_base(decision: Decision, base_branch: str, base: str, old_base_head: str | None = None) -> None:
    """Also merges the new base in: after a squash merge, the old one's commits would pass for our change.

    The old base's last commit goes first, so that what was undone there before the merge stays undone.
    """
    mission = decision.mission
    retarget(decision, base_branch, base)
    mission.pending.new_base = None
    if mission.work.head or mission.pending.checkpoint or mission.pending.to_adopt:
        mission.pending.to_merge += filter(None, [old_base_head, base])


def _follow_base(decision: Decision, seen: BranchState) -> None:
    """Where the base is gone, the change goes to the branch that it was merged into or renamed to."""
    mission = decision.mission
    if mission.parent is not None or not mission.branch.own:
        return
    if seen.base_branch and seen.base and seen.base_branch != mission.branch.base_name:
        if seen.state == "closed":
            mission.pull = None  # GitHub closed it along with its base, and lets nobody reopen it
        change_base(decision, seen.base_branch, seen.base, seen.old_base_head)
    elif seen.base is None and not (mission.pull or mission.jobs or mission.hold):
        decision.hold(Reason.BASE_GONE, f"There is no branch named {mission.branch.base_name} any more.")


def _base_differs(decision: Decision) -> None:
    """GitHub would show an earlier head's checks again the moment that someone pushes it back."""
    mission = decision.mission
    _change_differs(decision, by_person=True)
    if mission.parent is None and not mission.local:
        names = [each.name for it in checks.verdicts(Change.of(mission)) for each in (*it.parts, it)]
        for commit in dict.fromkeys(reversed(mission.branch.past_heads)):
            decision.effects += [ShowCheck(name=name, commit=commit, stale=True) for name in names]


def _change_differs(decision: Decision, *, by_person: bool) -> None:
    """Lets go of what was approved, checked or held for the change as it was."""
    mission, hold = decision.mission, decision.mission.hold
    merging.lapse_approval(decision)
    mission.lapse("open_pr", "checks", "red_checks")
    if by_person:
        mission.place = None
    _call_off_rebase(mission)
    for job in mission.jobs:
        if job is not mission.code_job:
            decision.stop_job(job)
    outdated = hold is None or hold.judges_commit or mission.checks.only or hold.reason in UNMERGED
    if by_person and outdated and not (mission.winding_up or mission.blockers):
        decision.release()


def bring_in_base_if_asked(decision: Decision, text: str, pull: Pull | None) -> None:
    """Before its turn to merge, a branch gets the base only at a person's wish. The agent cannot make one itself.

    `pull` is as the forge showed it when they asked.
    """
    mission = decision.mission
    if mission.code_job or mission.checks.only or mission.pull is None or not ASKS_FOR_THE_BASE.search(text):
        return
    base = pull.base if pull and pull.may_need_base else mission.branch.conflicts_with
    if base and base not in mission.pending.to_merge:
        mission.pending.merge_base_in(base)


def changed(decision: Decision, event: events.BranchChanged) -> None:
    mission = decision.mission
    if event.dequeued and isinstance(mission.state, Merging) and mission.state.queued:
        decision.enter(mission.state.model_copy(update={"step": "left_queue"}))
    # Even a stopped mission's pull request can still be merged.
    if mission.work.head and (not mission.ended or (mission.pull and mission.stage is not Stage.MERGED)):
        mission.sync.retries = 0
        decision.refresh()


def refreshed(decision: Decision, event: events.Refreshed) -> None:
    mission, seen = decision.mission, event.branch
    awaited, mission.sync.awaited = mission.sync.awaited, False
    follows_base = seen.old_base_head and mission.branch.own and not (mission.ended or mission.checks.only)
    if mission.pull and seen.state != "closed" and not follows_base and seen.base_branch and seen.base:
        if mission.from_fork and seen.base_branch != mission.branch.base_name and not mission.winding_up:
            ending.stop(decision, Stage.STOPPED)  # an outsider's change of base must not start paid work
        retarget(decision, seen.base_branch, seen.base)
    if mission.work.head is None:
        if awaited and mission.can_start_afresh:
            _follow_base(decision, seen)
            admission.start_afresh(decision, event)
    elif seen.state == "merged" and (mission.pull or seen.head in (None, mission.work.head) or mission.local):
        merging.merged(decision, seen.merge_commit or seen.head or mission.work.head, seen.head)
    elif mission.winding_up:
        return
    elif (seen.state == "closed" and not follows_base) or seen.head is None or mission.sync.closing:
        if awaited and not mission.sync.closing:
            base_is_gone = mission.pull and mission.branch.own and seen.base is None
            decision.say(Topic.BASE_GONE if base_is_gone else Topic.CANNOT_GO_ON)
        ending.stop(decision, Stage.CLOSED)
    elif mission.from_fork:
        return  # its checks are of one commit: an outsider's push must not start paid work
    elif mission.code_job or event.known_head != mission.work.head:
        # Our own push may be what the forge showed.
        mission.sync.again, mission.sync.awaited = True, awaited
        if event.known_head == mission.work.head:  # the job may merge the new base in, which would hide this
            mission.branch.removed = mission.branch.removed or event.removed
    else:
        _follow_base(decision, seen)
        _note_force_push(decision, event.removed, seen.base)
        _compare(decision, seen, seen.head)


def _note_force_push(decision: Decision, removed: str | None, base: str | None) -> None:
    """Against the rewritten base, the branch is another change: one that brings the removed commits back."""
    mission = decision.mission
    if base is None or not (removed or mission.branch.removed):
        return
    if removed != mission.branch.removed or not (mission.pending.rebase or base == mission.branch.base):
        mission.branch.removed, mission.branch.base = removed, base
        _base_differs(decision)


def start_rebase(decision: Decision) -> None:
    """Work that is on its way reaches the branch first, so that the head holds the whole change."""
    mission, due = decision.mission, decision.mission.pending
    head, removed = mission.work.head, mission.branch.removed
    if not (head and removed) or due.checkpoint or due.to_merge or due.to_adopt:
        return
    due.checkpoint = Checkpoint(kind="salvage", commit=head, location=mission.location, built_on=removed)
    due.to_merge, due.rebase = [mission.branch.base], True
    decision.record(f"{removed[:7]} is no longer on {mission.branch.base_name}, so {head[:7]} is rebased")
    decision.spend_round("moving the change onto the rewritten base")


def _call_off_rebase(mission: Mission) -> None:
    """It starts again if it is still needed. What it has made so far becomes work on top of the head."""
    made, head = mission.pending.checkpoint, mission.work.head
    if mission.pending.rebase:
        mission.pending.pushed()
        if made and made.commit != head:
            mission.pending.checkpoint = made.model_copy(update={"built_on": head})


def _compare(decision: Decision, seen: BranchState, head: str) -> None:
    mission, state = decision.mission, decision.mission.state
    # GitHub shows an earlier head for a moment after a push, and needs time to find conflicts.
    may_wake = mission.hold is None and not (isinstance(state, Merging) and state.step == "ready")
    lagging = head != mission.work.head and head in mission.branch.past_heads
    if (lagging or seen.conflicts is None) and mission.sync.retries < RETRIES and may_wake:
        decision.wake_in(RETRY_SECONDS * 2**mission.sync.retries)
        mission.sync.retries += 1
        if lagging and mission.sync.retries <= 2:
            return
    if head == mission.work.head and seen.conflicts is not None:
        mission.branch.conflicts_with = seen.base if seen.conflicts else None
    if head != mission.work.head:
        move_head(decision, head, by_person=True)
        # Their commit may have brought the base in; the change is measured from the merge base.
        mission.branch.base = seen.base or mission.branch.base
    elif isinstance(state, Merging) and state.step == "left_queue":
        merging.dropped_from_queue(decision)
    elif isinstance(state, Merging) and mission.wake_at is None:
        decision.wake_in(train.RETRY_SECONDS)


def ci_reported(decision: Decision, event: events.CiReported) -> None:
    mission = decision.mission
    if event.commit != mission.work.head:
        return
    # Even an ended mission must know: it can still be picked up, merged or deployed.
    known = mission.ci.checks if event.ci is None else event.ci
    others = [each for each in known if each.name != event.name]
    mission.ci.checks = [*others, CiCheck(name=event.name, state="failed" if event.failed else "passed")]
    to_merge = mission.approval("merge", event.commit)
    if not event.failed or (to_merge and to_merge.ignores(event.name)):
        train.try_again(decision)
        return
    ours = not (mission.branch.by_person or mission.checks.only or mission.parent)
    busy_or_over = mission.code_job or mission.winding_up
    if not ours or busy_or_over or event.name in mission.ci.told_author:
        return
    if mission.approval("red_checks", event.commit):
        return  # a person accepted this commit as failing
    mission.ci.told_author.append(event.name)
    already_due = bool(mission.open_notes)
    decision.tell_agent(prompts.ci_failed(event.name, event.excerpt))
    decision.record(f"CI failed on {event.commit[:7]}: {event.name}")
    if mission.hold is None and not already_due:
        decision.spend_round("fixing the failed CI")


def thread_closed(decision: Decision) -> None:
    mission = decision.mission
    if mission.winding_up:
        return
    if mission.pull:
        # Merging closes the issue, and word of that can come first.
        mission.sync.closing = True
        decision.refresh()
    else:
        ending.stop(decision, Stage.CLOSED)


def thread_gone(decision: Decision, event: events.ThreadGone) -> None:
    """The code is still here, so a pull request becomes the place to talk. Without one there is none."""
    mission = decision.mission
    if mission.thread != event.number:
        return
    decision.record(f"Issue #{mission.thread} was deleted or transferred")
    mission.thread = mission.conversation.thread = mission.pull.number if mission.pull else None
    if mission.winding_up:
        return
    if mission.pull is None:
        ending.stop(decision, Stage.CLOSED)
        return
    mission.sync.refusal = None  # a write to the issue may have been refused
    if mission.hold_reason is Reason.FORGE_REFUSED:
        decision.release()
    decision.emit(ShowStatus())


def repository_gone(decision: Decision) -> None:
    mission = decision.mission
    if not mission.winding_up:
        decision.record(f"{mission.project.name} was deleted, archived or removed from the App")
        ending.stop(decision, Stage.CLOSED)
