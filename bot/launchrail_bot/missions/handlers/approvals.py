"""A person grants authority. Each approval is recorded, and bound to the commit that they saw."""

from launchrail_bot.missions import findings, policy
from launchrail_bot.missions.commands import ONLY_THE_CHECKS, Verb
from launchrail_bot.missions.decision import Decision
from launchrail_bot.missions.effects import Publish
from launchrail_bot.missions.events import CommandGiven
from launchrail_bot.missions.gate import gate
from launchrail_bot.missions.handlers import resuming
from launchrail_bot.missions.handlers.registry import handles
from launchrail_bot.missions.messages import Topic
from launchrail_bot.missions.model import Approval, Child, Grant
from launchrail_bot.missions.stages import admission, budget, children, deploying, merging, train
from launchrail_bot.missions.states import UNMERGED, Merging, Reason, Stage
from launchrail_protocol.results import FailureKind

# GitHub's times are whole seconds, from another clock.
CLOCK_TOLERANCE = 2


@handles(Verb.APPROVE)
def approve(decision: Decision, event: CommandGiven) -> bool:
    mission, hold, head = decision.mission, decision.mission.hold, decision.mission.work.head
    from_a_check = event.command.argument == ONLY_THE_CHECKS
    awaiting = policy.checks_to_approve(mission)
    if awaiting and (hold is None or from_a_check) and not policy.accepts_red_checks(mission):
        _grant(decision, event, ["checks"], head, mission.branch.since, lifts_hold=False)
        return True
    if from_a_check and not policy.accepts_red_checks(mission):
        return False
    if mission.stage is Stage.WAITING:
        admission.stop_waiting(decision)
    elif mission.delegates and any(child.hold for child in mission.family.children):
        return _approve_children(decision, event)
    elif hold is None or hold.reason is Reason.PUBLISH_REFUSED:
        return _publish(decision, event)
    elif hold.reason is Reason.BUDGET:
        if _grant(decision, event, ["budget"], head, hold.since):
            budget.extend(decision)
    elif hold.reason is Reason.APPROVE_PLAN and mission.config.policy.plan == "never":
        decision.refuse(Topic.PLANS_ENDED)
    elif hold.reason is Reason.APPROVE_PLAN:
        _grant(decision, event, ["plan"], mission.plan_id, hold.since)
    elif hold.reason is FailureKind.PROTECTED_PATH and mission.pending.checkpoint:
        _grant(decision, event, ["protected_path"], mission.pending.checkpoint.commit, hold.since)
    elif hold.reason is Reason.APPROVE_PULL:
        _grant(decision, event, ["open_pr"], head, mission.branch.since)
    elif hold.reason is Reason.APPROVE_CI:
        _grant(decision, event, ["run_ci", "open_pr"], head, hold.since)
    elif policy.accepts_red_checks(mission):
        # The hold says what CI would expose. A check's own button does not.
        informed = policy.asks_about_ci(mission) and not from_a_check
        # A check that is only neutral does not excuse the commit from those that come after it.
        neutral = hold.reason is Reason.CHECK_REQUIRED and awaiting
        grants: list[Grant] = ["checks" if neutral else "red_checks", "open_pr"]
        if (
            _grant(decision, event, [*grants, "run_ci"] if informed else grants, head, hold.since)
            and not neutral
        ):
            findings.set_aside(mission.work, event.by.login, decision.world.now)
    else:
        return False
    return True


def _approve_children(decision: Decision, event: CommandGiven) -> bool:
    mission = decision.mission
    if not policy.may_approve(mission.config, event.by):
        decision.refuse(Topic.NOT_AN_APPROVER)  # a child's refusal would reach no one
        return True
    # A comment is about what was announced before it. Anything else must have shown that very commit.
    by_comment = event.offer is None and event.commit is None

    def is_meant(child: Child) -> bool:
        reason, kept = child.hold and child.hold.reason, child.checkpoint
        shown = by_comment or (kept is not None and kept.commit == event.commit)
        return reason is Reason.BUDGET or (reason is FailureKind.PROTECTED_PATH and shown)

    return children.forward(decision, event, list(filter(is_meant, mission.family.children)))


def _publish(decision: Decision, event: CommandGiven) -> bool:
    mission, head, upstream = decision.mission, decision.mission.work.head, decision.mission.upstream
    if not (mission.stage is Stage.DELIVERED and head and upstream and upstream.mission is None):
        return False
    if _grant(decision, event, ["open_pr"], head, mission.branch.since):
        upstream.mission = "on its way"
        decision.emit(Publish(commit=head))
    return True


@handles(Verb.MERGE)
def merge(decision: Decision, event: CommandGiven) -> bool:
    mission, head = decision.mission, decision.mission.work.head
    at_rest = mission.stage in (Stage.DELIVERED, Stage.MERGING, Stage.FINISHED)
    refused_before = mission.hold_reason in (*UNMERGED, Reason.FORGE_REFUSED)
    if mission.pull is None or head is None or not at_rest or (mission.hold and not refused_before):
        return False
    if mission.config.policy.merge == "never":
        decision.refuse(Topic.POLICY_FORBIDS, Verb.MERGE)
    elif _passes_gate(decision, event, "merge") and _grant(
        decision, event, ["merge"], head, mission.branch.since
    ):
        mission.checks.only = []
        if isinstance(mission.state, Merging):
            train.try_again(decision)
        else:
            merging.begin(decision)
    return True


@handles(Verb.DEPLOY)
def deploy(decision: Decision, event: CommandGiven) -> bool:
    mission = decision.mission
    checked = mission.stage is Stage.FINISHED and mission.pull is not None
    at_rest = checked or (
        mission.stage in (Stage.DELIVERED, Stage.MERGING, Stage.MERGED) and not mission.hold
    )
    commit = mission.branch.merge_commit or mission.work.head
    if mission.local or commit is None or not at_rest:
        return False
    if mission.config.policy.deploy == "never":
        decision.refuse(Topic.POLICY_FORBIDS, Verb.DEPLOY)
    elif _passes_gate(decision, event, "deploy") and _grant(
        decision, event, ["deploy"], commit, mission.branch.since
    ):
        environment = event.command.argument or mission.config.environment
        deploying.request(decision, environment, commit, mission.approvals[-1])
    return True


def _passes_gate(decision: Decision, event: CommandGiven, grant: Grant) -> bool:
    mission, command, pull = decision.mission, event.command, event.pull
    if pull and not mission.branch.merge_commit and not policy.is_as_checked(mission, pull):
        decision.refuse(Topic.NOT_CHECKED_YET, pull.base_branch, pull.head)
        decision.refresh()
        return False
    if event.ci is not None and pull and pull.head == mission.work.head:
        mission.ci.checks = event.ci
    found = gate(mission, _approval(decision, event, grant, mission.work.head))
    if found.unmet:
        decision.refuse(Topic.NOT_GREEN, grant)
    elif found.failed_ci:
        typed = " ".join(filter(None, [grant, command.argument]))
        decision.refuse(Topic.CI_FAILED, typed, mission.work.head, gate(mission).failed_ci)
    return not found.refuses


def _approval(decision: Decision, event: CommandGiven, grant: Grant, commit: str | None) -> Approval:
    ignored = event.command.options.ignore_ci
    checks = policy.awaiting_approval(decision.mission) if grant in ("checks", "red_checks") else []
    return Approval(
        grant=grant, commit=commit, by=event.by, at=decision.world.now, ignored_ci=ignored, checks=checks
    )


def _grant(
    decision: Decision,
    event: CommandGiven,
    grants: list[Grant],
    commit: str | None,
    since: float,
    *,
    lifts_hold: bool = True,
) -> bool:
    """`since` is when the thing to approve came to be. A command from before then meant something else."""
    mission, ignored = decision.mission, event.command.options.ignore_ci
    if not policy.may_approve(mission.config, event.by):
        decision.refuse(Topic.NOT_AN_APPROVER)
        return False
    same = (None, commit, mission.work.head if "deploy" in grants else None)  # a merge commit holds the head
    if event.at + CLOCK_TOLERANCE < since or event.commit not in same:
        decision.refuse(Topic.NEWER_COMMIT, commit=commit)
        return False
    mission.approvals += [_approval(decision, event, grant, commit) for grant in grants]
    what = " and ".join(grants) + (f" for {commit[:7]}" if commit else "")
    decision.record(
        f"Approved {what}" + (f", ignoring CI: {', '.join(ignored)}" if ignored else ""), event.by.login
    )
    if "checks" in grants:
        mission.branch.shown_in_pull = None
    if mission.hold and lifts_hold:
        resuming.lift_hold(decision)
    return True
