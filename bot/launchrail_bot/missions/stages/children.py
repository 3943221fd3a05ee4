"""Races and plans do their work through child missions."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Literal

from launchrail_bot.missions.commands import Options
from launchrail_bot.missions.decision import Decision
from launchrail_bot.missions.effects import Spawn, Tell
from launchrail_bot.missions.events import Commanded
from launchrail_bot.missions.model import Child, Mission, Request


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
    tells = [Tell(child.id, order) for child in children if child.id is not None]
    decision.effects.extend(tells)
    return bool(tells)
