"""The commit has its evidence, or a person's word instead. Now it goes to people."""

from launchrail_bot.missions import events, policy
from launchrail_bot.missions.decision import Decision
from launchrail_bot.missions.effects import OpenPull, RefreshPull, RequestReview
from launchrail_bot.missions.messages import Topic
from launchrail_bot.missions.runs import MERGE_STEP
from launchrail_bot.missions.stages import coding, deploying, ending, merging, quarantine, review_threads
from launchrail_bot.missions.states import Reason, Stage

LOCAL_POLL_SECONDS = 60  # a local repository sends no word of a merge


def advance(decision: Decision) -> None:
    mission = decision.mission
    if any(job.step != MERGE_STEP for job in mission.jobs):
        return
    quarantine.release_in_place(decision)
    if mission.parent is not None or mission.checks.only:
        ending.end(decision, Stage.FINISHED)
    elif mission.work.head is None:
        ending.end(decision, Stage.ANSWERED)
        decision.say(Topic.ANSWERED, mission.work.summary)
    elif mission.quarantined and not policy.may_run_any_ci(mission, mission.work.head):
        decision.hold(Reason.APPROVE_CI)
    elif mission.off_branch:
        coding.start(decision, with_agent=False)  # pushes it again, and this time the gateway lets it pass
    elif mission.pull:
        if mission.branch.shown_in_pull != mission.work.head and mission.branch.own:
            mission.branch.shown_in_pull = mission.work.head
            decision.emit(RefreshPull())
        if not merging.advance(decision):
            _deliver(decision)
    elif mission.local or mission.config.policy.open_pr == "never":
        _deliver(decision)
    elif not policy.may_open_pull(mission):
        decision.hold(Reason.APPROVE_PULL)
    elif mission.stage is not Stage.DELIVERING:
        decision.go_to(Stage.DELIVERING)
        decision.emit(OpenPull())


def _deliver(decision: Decision) -> None:
    mission = decision.mission
    if mission.stage is not Stage.DELIVERED:
        if mission.pull and mission.branch.own and mission.stage is not Stage.DELIVERING:
            decision.refresh()  # a conflict that arose during a follow-up has been left alone until now
        decision.go_to(Stage.DELIVERED)
        decision.record(f"Delivered {(mission.work.head or '')[:7]} on {mission.branch.name}")
        if mission.pull is None and not mission.local:
            decision.say(Topic.BRANCH_READY)
    if mission.local and mission.wake_at is None:
        decision.wake_in(LOCAL_POLL_SECONDS)


def pull_opened(decision: Decision, event: events.PullOpened) -> None:
    mission = decision.mission
    if mission.pull is not None:
        return
    mission.pull, mission.branch.shown_in_pull = event.pull, event.commit
    decision.record(f"Opened draft pull request #{event.pull.number}")
    if not mission.requester.operator:
        decision.emit(RequestReview())
    moved = event.pull.base != mission.branch.base or event.pull.head != mission.work.head
    if moved or mission.branch.by_person:
        decision.refresh()  # only if one of them moved while we worked can there be a conflict


def published(decision: Decision, event: events.Published) -> None:
    upstream = decision.mission.upstream
    assert upstream
    upstream.mission = event.mission or decision.mission.published_as
    if event.mission is not None:
        decision.record(f"Went to {upstream.name} as mission {event.mission}")


def refused(decision: Decision, event: events.Refused) -> None:
    mission = decision.mission
    decision.record(f"Refused: {event.message}")
    if event.deployment is not None:
        deploying.refused(decision, event.deployment, event.message)
    elif event.effect == "merge":
        merging.refused(decision, event.message)
    elif event.effect == "call_off_merge":
        if mission.branch.merge_commit is None:
            decision.say(Topic.MAY_STILL_MERGE, event.message)
    elif event.effect == "read_threads":
        review_threads.read(decision, events.ThreadsRead({}, mission.work.head))
    elif event.effect == "show_findings":
        pass  # the check has them too
    elif event.effect == "publish":
        published(decision, events.Published(None))
        if mission.stage is Stage.DELIVERED and mission.hold is None:
            decision.hold(Reason.PUBLISH_REFUSED, event.message)
    else:
        _note_refusal(decision, event)


def _note_refusal(decision: Decision, event: events.Refused) -> None:
    mission = decision.mission
    if event.effect == "refresh":
        mission.sync.awaited = False
        if mission.sync.closing:
            ending.stop(decision, Stage.CLOSED)
    # A hold's own comment may be what was refused, and that must not replace the hold.
    if not (mission.winding_up or mission.group or (mission.hold and event.effect in ("say", "open_issue"))):
        mission.sync.refusal = mission.sync.refusal or event.message


def holds_for_refusal(decision: Decision) -> bool:
    """Work that is under way gets to finish, but nothing new starts."""
    mission = decision.mission
    if mission.sync.refusal is None:
        return False
    if not mission.jobs:
        decision.hold(Reason.FORGE_REFUSED, mission.sync.refusal)
    return True
