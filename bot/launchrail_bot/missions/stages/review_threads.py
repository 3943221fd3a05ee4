"""Each finding has a conversation on the pull request. A maintainer who resolves one dismisses the finding."""

from launchrail_bot.missions import findings
from launchrail_bot.missions.checks import reproduction
from launchrail_bot.missions.checks.change import Change
from launchrail_bot.missions.decision import Decision
from launchrail_bot.missions.effects import ReadThreads, ShowFindings
from launchrail_bot.missions.events import ThreadsRead
from launchrail_bot.missions.model import Mission, TrackedFinding
from launchrail_bot.missions.runs import UNFINISHED, Outcome
from launchrail_bot.missions.states import Reason


def to_show(mission: Mission) -> list[TrackedFinding]:
    """None until the head's review has ended and its tests have run, since those decide what blocks."""
    if not (mission.pull and mission.work.findings) or mission.off_branch:
        return []
    change = Change.of(mission)
    outcomes = [change.outcome(change.for_review), *map(change.outcome, reproduction.specs(change))]
    if any(outcome in (*UNFINISHED, Outcome.CRASHED) for outcome in outcomes):
        return []
    return [each for each in mission.work.findings if each.thread and not each.dismissed_by]


def show_changes(decision: Decision, before: Mission) -> None:
    work, shown = decision.mission.work, to_show(decision.mission)
    if work.threads == "just read":
        work.threads = "posted"
    if any(each.open or work.threads != "none" for each in shown) and shown != to_show(before):
        work.threads = "posted"
        decision.emit(ShowFindings())


def refresh(decision: Decision) -> bool:
    """Has the conversations read, where that could tell something new.

    Polling hears nothing of a resolved one, so this is also done after each command and before each review.
    """
    mission, work = decision.mission, decision.mission.work
    due = work.threads == "posted" and any(each.open for each in work.findings)
    if due and mission.pull and not mission.branch.merge_commit:
        decision.emit(ReadThreads())
        return True
    return False


def read(decision: Decision, event: ThreadsRead) -> None:
    """A dismissal counts at once for the commit that was reviewed, and for good from the next review.

    People also resolve what they are about to fix, so until then the finding is kept, to be checked again.
    """
    mission, work, change = decision.mission, decision.mission.work, Change.of(decision.mission)
    if event.known_head != work.head:
        return  # they are read again before the new commit's review
    work.threads, review = "just read", change.run(change.for_review)
    dismissed = {each.id: each.dismissed_by for each in work.findings if each.dismissed_by}
    for finding in work.findings:
        if finding.open and (by := event.dismissed.get(finding.thread)):
            dismissed[finding.id] = by
            if not (review and finding.id in review.dismissed):
                decision.record(f"Dismissed {finding.id}", by)
            if change.outcome(change.for_review) not in (Outcome.PASSED, Outcome.FAILED):
                findings.dismiss(work, finding, by, decision.world.now)
    if review is None or review.dismissed == dismissed:
        return
    mission.checks.update(review, dismissed=dismissed)
    mission.branch.shown_in_pull = None
    blocked = any(each.blocks for each in reproduction.statuses(Change.of(mission)))
    if mission.hold_reason is Reason.REVIEW_BLOCKED and not blocked:
        decision.release()
