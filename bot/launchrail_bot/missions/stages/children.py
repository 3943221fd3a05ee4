"""Races and plans do their work through child missions."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Literal

from launchrail_bot.missions.commands import Options, Verb
from launchrail_bot.missions.decision import Decision
from launchrail_bot.missions.effects import SendEvent, Spawn
from launchrail_bot.missions.events import CommandGiven
from launchrail_bot.missions.model import (
    Branch,
    Child,
    Conversation,
    Mission,
    Pending,
    Quarantine,
    Request,
    Spending,
)
from launchrail_bot.missions.states import Reason, Stage


def spawn(
    decision: Decision,
    child: Child,
    kind: Literal["candidate", "subtask"],
    request: Request,
    options: Options,
    start_from: Iterable[str] = (),
) -> None:
    parent = decision.mission
    child.spawned = True
    heard = [note.model_copy(update={"handled": True}) for note in parent.peoples_notes]
    mission = Mission(
        kind=kind,
        origin="parent",
        parent=parent.id,
        name=child.name,
        project=parent.project,
        requester=parent.requester,
        request=request,
        options=options,
        snapshot=parent.snapshot,
        counter=parent.counter,
        branch=Branch(base_name=parent.branch.base_name, base=parent.branch.base),
        pending=Pending(to_merge=list(start_from)),
        quarantine=Quarantine(outsider_text=parent.quarantine.outsider_text),
        conversation=Conversation(thread=parent.thread, notes=heard),
        spending=Spending(extended_usd=parent.spending.extended_usd),
    )
    decision.emit(Spawn(mission))


def forward(decision: Decision, event: CommandGiven, children: Iterable[Child]) -> bool:
    """False if there was no one to pass the command to."""
    order = replace(event, commit=None, offer=None, pull=None)
    told = False
    for child in children:
        if child.id is None:
            continue
        decision.emit(SendEvent(child.id, order))
        told = True
        if event.command.verb in (Verb.WORK, Verb.RETRY) and not child.busy:
            # Its own word comes after this decision, which must not take it for still stuck.
            child.hold, child.stage = None, Stage.STARTING
    return told


def report_of(mission: Mission) -> Child:
    """What a child tells its parent."""
    return Child(
        name=mission.name or "",
        spawned=True,
        id=mission.id,
        stage=mission.stage,
        hold=mission.hold,
        branch=mission.location,
        work=mission.work,
        runs=mission.checks.runs,
        spending=mission.spending,
        waiting=next((job.waiting for job in mission.jobs if job.waiting), None),
        checkpoint=mission.pending.checkpoint,
        base=mission.branch.base,
        config_commit=mission.snapshot.commit,
        recipe=mission.config.recipe,
        outsider_text=mission.quarantine.outsider_text,
        heard={
            note.text: note.taken_at or mission.created_at for note in mission.peoples_notes if note.handled
        },
    )


def reported(decision: Decision, report: Child) -> None:
    mission = decision.mission
    mission.quarantine.outsider_text |= report.outsider_text
    for index, child in enumerate(mission.family.children):
        if child.name == report.name:
            if mission.delegates:
                _keep_up(mission, child, report)
            stopped = report.stage in (Stage.STOPPING, Stage.STOPPED)
            gave_out = (child.hold or child.gave_out) if stopped else None
            mission.family.children[index] = report.model_copy(
                update={"subtask": child.subtask, "gave_out": gave_out}
            )
    if report.busy and mission.hold_reason is Reason.NO_WINNER:
        decision.release()


def _keep_up(parent: Mission, earlier: Child, report: Child) -> None:
    """What one child was granted or has learnt holds for those that start later, and for the whole."""
    if (report.spending.extended_usd or 0) > (parent.spending.extended_usd or 0):
        parent.spending.extended_usd = report.spending.extended_usd
    parent.spending.extended_seconds = max(parent.spending.extended_seconds, report.spending.extended_seconds)
    for note in parent.peoples_notes:
        note.taken_at = note.taken_at or report.heard.get(note.text)
    if parent.kind == "race" or earlier.id is None:
        return  # a race follows only its winner
    if report.config_commit != earlier.config_commit:
        parent.snapshot = parent.snapshot.with_commands(report.config_commit, report.recipe)
    if report.base and report.base != earlier.base:
        parent.branch.base = report.base
