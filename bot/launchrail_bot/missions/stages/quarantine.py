"""Code that an outsider's text may have steered stays out of CI that has secrets, until a person allows it.

The gateway decides at each push (`fleet/quarantine.py`), and diverts the commit to a ref that starts no
workflow. The mission goes on with it as its head, so Launchrail's own checks run before anyone is asked.
"""

from dataclasses import replace

from launchrail_bot.missions import checks, events
from launchrail_bot.missions.checks.change import Change
from launchrail_bot.missions.decision import Decision
from launchrail_bot.missions.effects import ShowCheck
from launchrail_bot.missions.model import Mission
from launchrail_bot.missions.states import Reason, Stage
from launchrail_protocol.results import Checkpoint, CodeReport


def pushed(decision: Decision, checkpoint: Checkpoint) -> None:
    """Call before the head moves to it."""
    if checkpoint.exposed:
        _confine(decision.mission, checkpoint.commit, checkpoint.exposed)
        decision.record(f"Kept {checkpoint.commit[:7]} off {decision.mission.branch.name}, and so out of CI")
    elif decision.mission.quarantine.outsider_text:
        _release(decision, checkpoint.commit)


def relative_to_head(mission: Mission, report: CodeReport) -> CodeReport:
    """A runner reports a commit where it differs from the branch's, which is not the head for now."""
    checkpoint, adopted = report.checkpoint, mission.pending.to_adopt
    if checkpoint and checkpoint.exposed and checkpoint.commit == mission.work.head:
        checkpoint = None
    elif checkpoint is None and adopted and adopted == mission.branch_head:
        checkpoint = Checkpoint(kind="result", commit=adopted, location=mission.branch.name)
    return report.model_copy(update={"checkpoint": checkpoint})


def draft_exposed(decision: Decision, event: events.DraftExposed) -> None:
    mission = decision.mission
    if mission.stage is Stage.DELIVERING and event.commit == mission.work.head:
        _confine(mission, event.commit, event.exposed)
        decision.release()


def release_in_place(decision: Decision) -> None:
    """Where only the draft was held back, the branch needs no push."""
    mission, head = decision.mission, decision.mission.branch_head
    if head and head in mission.quarantine.commits and mission.approval("run_ci", head):
        _release(decision, head)


def as_if_pushed(decision: Decision, event: events.Refreshed) -> events.Refreshed:
    """A branch that is where the quarantine left it has been neither rewound nor deleted."""
    mission, seen = decision.mission, event.branch
    if not mission.quarantined:
        return event
    if seen.state == "merged" and seen.head != mission.work.head:
        _set_aside(mission)
    elif seen.head == mission.branch_head:
        return replace(event, branch=seen.model_copy(update={"head": mission.work.head}))
    elif seen.head and seen.head == mission.work.head:  # a person pushed it there
        _release(decision, seen.head)
        if mission.hold_reason is Reason.APPROVE_CI:
            decision.release()
    return event


def person_pushed(mission: Mission) -> None:
    """Their commit becomes the head, and the quarantined work is merged into it like any that is unfinished."""
    if mission.quarantined:
        mission.pending.checkpoint = mission.pending.checkpoint or _set_aside(mission)


def may_show_checks(mission: Mission, commit: str) -> bool:
    """A check run starts workflows too, and hands them its commit."""
    on_branch = commit in (mission.work.head, *mission.branch.past_heads)
    return not mission.quarantine.outsider_text or (on_branch and commit not in mission.quarantine.commits)


def _confine(mission: Mission, commit: str, exposed: list[str]) -> None:
    quarantine = mission.quarantine
    quarantine.branch_head, quarantine.exposed = mission.branch_head, exposed
    if commit not in quarantine.commits:
        quarantine.commits.append(commit)


def _release(decision: Decision, commit: str) -> None:
    mission = decision.mission
    if commit in mission.quarantine.commits:
        mission.quarantine.commits.remove(commit)
        decision.record(f"{commit[:7]} is on {mission.branch.name}, where CI may run it")
    if mission.parent is None:
        for verdict in checks.shown(Change.of(mission, commit)):
            decision.emit(ShowCheck(name=verdict.name, commit=commit))


def _set_aside(mission: Mission) -> Checkpoint:
    head, quarantine = mission.work.head or "", mission.quarantine
    built_on = quarantine.branch_head or mission.branch.base
    kept = Checkpoint(
        kind="salvage", commit=head, location=head, exposed=quarantine.exposed, built_on=built_on
    )
    mission.kept.append(kept)
    return kept
