"""A deployment waits for CI on its commit, is created on the forge, and reports how it went."""

from launchrail_bot.missions import events
from launchrail_bot.missions.decision import Decision
from launchrail_bot.missions.effects import Deploy
from launchrail_bot.missions.messages import Topic
from launchrail_bot.missions.model import Approval, Deployment

RETRY_SECONDS = 30  # no word comes of CI on a merge commit
PATIENCE_SECONDS = 6 * 3600  # the longest that GitHub lets a job run


def request(decision: Decision, environment: str, commit: str, approval: Approval | None) -> None:
    branch, world = decision.mission.branch, decision.world
    deployment = Deployment(
        number=decision.next_number(),
        environment=environment,
        commit=commit,
        approval=approval,
        requested_at=world.now,
        # Before the merge, CI may be starting for a push, a new draft or one that was just marked ready.
        retry_at=(branch.merged_at or world.now) + world.ci_start,
    )
    decision.mission.deployments.append(deployment)
    decision.record(f"Deploying {commit[:7]} to {environment}", approval.by.login if approval else None)
    send_those_due(decision)


def send_those_due(decision: Decision) -> None:
    for deployment in decision.mission.deployments:
        if deployment.retry_at is not None and deployment.retry_at <= decision.world.now:
            deployment.retry_at = None
            decision.emit(Deploy(number=deployment.number))


def _requested(decision: Decision, number: int) -> list[Deployment]:
    return [
        each for each in decision.mission.deployments if (each.number, each.state) == (number, "requested")
    ]


def waits(decision: Decision, event: events.DeployWaits) -> None:
    for deployment in _requested(decision, event.number):
        if decision.world.now < deployment.requested_at + PATIENCE_SECONDS:
            deployment.retry_at = decision.world.now + min(RETRY_SECONDS, decision.world.ci_start + 1)
        else:
            refused(decision, event.number, f"CI has not finished in six hours: {', '.join(event.running)}.")


def started(decision: Decision, event: events.DeployStarted) -> None:
    for deployment in _requested(decision, event.number):
        deployment.id, deployment.state = event.id, "running"
        for outcome in deployment.early_outcomes:
            finished(decision, events.DeployFinished(*outcome))


def finished(decision: Decision, event: events.DeployFinished) -> None:
    for deployment in decision.mission.deployments:
        if deployment.state == "requested":
            deployment.early_outcomes.append((event.id, event.succeeded, event.url))
        elif deployment.id == event.id and deployment.state == "running":
            deployment.state, deployment.url = "succeeded" if event.succeeded else "failed", event.url
            decision.record(f"The deployment to {deployment.environment} {deployment.state}")
            topic = Topic.DEPLOYED if event.succeeded else Topic.NOT_DEPLOYED
            decision.say(topic, event.url, deployment.commit, [deployment.environment])


def refused(decision: Decision, number: int, cause: str) -> None:
    for deployment in _requested(decision, number):
        deployment.state = "failed"
        decision.say(Topic.NOT_DEPLOYED, cause, deployment.commit, [deployment.environment])


def call_off(decision: Decision) -> bool:
    """Those that wait for CI. False if there are none."""
    waiting = [each for each in decision.mission.deployments if each.retry_at is not None]
    for deployment in waiting:
        deployment.retry_at = None
        refused(decision, deployment.number, "It was called off before it began.")
    return bool(waiting)


def blocked(decision: Decision, event: events.DeployBlocked) -> None:
    for deployment in _requested(decision, event.number):
        deployment.state = "failed"
        ignored = deployment.approval.ignored_ci if deployment.approval else []
        decision.say(
            Topic.CI_FAILED, f"deploy {deployment.environment}", deployment.commit, [*ignored, *event.failed]
        )
