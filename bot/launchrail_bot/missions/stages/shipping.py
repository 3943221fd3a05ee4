"""Merging and deploying. Each needs green evidence, and policy or a person's approval of that commit."""

from launchrail_bot.missions import authority, events
from launchrail_bot.missions.decision import Decision
from launchrail_bot.missions.effects import Deploy, Merge
from launchrail_bot.missions.facts import Person
from launchrail_bot.missions.model import Deployment, Reason, Stage
from launchrail_bot.missions.stages import ending
from launchrail_bot.missions.wording import replies

MERGE_RETRY_SECONDS = 120  # in case word of a finished check never comes


def advance(decision: Decision) -> bool:
    """True while a merge is under way."""
    mission = decision.mission
    head = mission.work.head or ""
    if not authority.may_merge(mission, head):
        return False
    if mission.stage is not Stage.MERGING:
        mission.stage, mission.merge_queued = Stage.MERGING, False
        decision.emit(Merge(commit=head))
    return True


def merge_tried(decision: Decision, event: events.MergeTried) -> None:
    mission = decision.mission
    if event.state == "merged":
        merged(decision, event.merge_commit or event.commit, event.commit)
    elif mission.stage is Stage.MERGING and mission.hold is None and event.commit == mission.work.head:
        mission.merge_queued = event.state == "queued"
        mission.merge_waits_for = event.detail or replies.MERGE_WAITS[event.state]
        decision.wake_in(MERGE_RETRY_SECONDS)
        if event.state in ("moved", "conflict"):
            decision.look()
    elif event.state == "queued" and not mission.merge_commit:
        decision.call_off_merge(by_anyone=True)  # the mission moved on while the request was on its way


def merge_refused(decision: Decision, message: str) -> None:
    mission = decision.mission
    for approval in mission.approvals:
        approval.lapsed |= approval.grant == "merge"
    if mission.stage is Stage.MERGING and mission.hold is None:
        decision.hold(Reason.MERGE_REFUSED, message)


def left_queue(decision: Decision) -> None:
    """Queueing it again unasked could go on for ever."""
    mission = decision.mission
    if mission.stage is Stage.MERGING and mission.merge_queued and mission.hold is None:
        mission.merge_queued, mission.merge_waits_for = False, None
        decision.hold(Reason.DEQUEUED, "The pull request's timeline says why.")


def merged(decision: Decision, merge_commit: str, merged_head: str | None) -> None:
    mission = decision.mission
    if mission.merge_commit is not None:
        return
    mission.merge_commit = merge_commit
    if merged_head and merged_head != mission.work.head:
        mission.work.head = merged_head  # someone pushed and merged at once; our evidence is not about it
    called_off = mission.ended or mission.stage is Stage.STOPPING
    ending.stop(decision, Stage.MERGED)
    ending.finish_stopping(decision)
    if mission.stage is Stage.MERGED and not called_off and authority.deploys_unasked(mission):
        deploy(decision, mission.config.environment, merge_commit, approved_by=None)


def deploy(decision: Decision, environment: str, commit: str, approved_by: Person | None) -> None:
    number = decision.next_number()
    decision.mission.deployments.append(
        Deployment(number=number, environment=environment, commit=commit, approved_by=approved_by)
    )
    decision.record(f"Deploying {commit[:7]} to {environment}", approved_by.login if approved_by else None)
    decision.emit(Deploy(number=number))


def deploy_started(decision: Decision, event: events.DeployStarted) -> None:
    for deployment in decision.mission.deployments:
        if deployment.number == event.number and deployment.state == "requested":
            deployment.id, deployment.state = event.id, "running"
            for outcome in deployment.early_outcomes:
                deploy_finished(decision, events.DeployFinished(*outcome))


def deploy_finished(decision: Decision, event: events.DeployFinished) -> None:
    for deployment in decision.mission.deployments:
        if deployment.state == "requested":
            deployment.early_outcomes.append((event.id, event.succeeded, event.url))
        elif deployment.id == event.id and deployment.state == "running":
            deployment.state, deployment.url = "succeeded" if event.succeeded else "failed", event.url
            decision.record(f"The deployment to {deployment.environment} {deployment.state}")
            decision.say(replies.deployed(decision.mission, deployment))


def deploy_refused(decision: Decision, number: int, message: str) -> None:
    for deployment in decision.mission.deployments:
        if deployment.number == number and deployment.state == "requested":
            deployment.state = "failed"
            decision.say(replies.deployed(decision.mission, deployment, message))
