"""Races and plans do their work through child missions."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Literal

from launchrail_bot.missions.commands import Options, Verb
from launchrail_bot.missions.decision import Decision
from launchrail_bot.missions.effects import Spawn, Tell
from launchrail_bot.missions.events import Commanded
from launchrail_bot.missions.model import Child, Mission, Reason, Request, Stage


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
    decision.emit(
        Spawn(
            Mission(
                kind=kind,
                origin="parent",
                parent=parent.id,
                name=child.name,
                project=parent.project,
                requester=parent.requester,
                request=request,
                options=options,
                rulebook=parent.rulebook,
                talk_in=parent.thread,
                base_branch=parent.base_branch,
                base=parent.base,
                to_merge=list(start_from),
                notes=[
                    note.model_copy(update={"handled": True})
                    for note in parent.notes
                    if note.source == "person"
                ],
                counter=parent.counter,
            )
        )
    )


def forward(decision: Decision, event: Commanded, children: Iterable[Child]) -> bool:
    """False if there was no one to pass the command to."""
    order = replace(event, commit=None, pull=None, rulebook=None)
    told = False
    for child in children:
        if child.id is None:
            continue
        decision.emit(Tell(child.id, order))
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
        branch=mission.branch,
        work=mission.work,
        costs=mission.costs,
        waiting=next((job.waiting for job in mission.jobs if job.waiting), None),
    )


def reported(decision: Decision, report: Child) -> None:
    mission = decision.mission
    for index, child in enumerate(mission.children):
        if child.name == report.name:
            stopped = report.stage in (Stage.STOPPING, Stage.STOPPED)
            gave_out = (child.hold or child.gave_out) if stopped else None
            mission.children[index] = report.model_copy(
                update={"subtask": child.subtask, "gave_out": gave_out}
            )
    if report.busy and mission.hold and mission.hold.reason is Reason.NO_WINNER:
        decision.release()
