"""A mission has stopped only once its jobs and its children have."""

from launchrail_bot.missions.commands import Command, Verb
from launchrail_bot.missions.decision import Decision
from launchrail_bot.missions.effects import CallOffMerge, DeleteBranches, SendEvent
from launchrail_bot.missions.events import BranchesDeleted, CommandGiven
from launchrail_bot.missions.model import Sync
from launchrail_bot.missions.states import ENDED, Ended, EndStage, Stage, Stopping


def stop(decision: Decision, ending: EndStage) -> None:
    mission = decision.mission
    decision.enter(Stopping(ending=ending))
    if ending is Stage.STOPPED and mission.pull and mission.branch.own:
        decision.emit(CallOffMerge())  # also one that a person has left to the forge
    mission.sync, mission.pending.takeover = Sync(), False
    if ending is not Stage.MERGED:
        mission.lapse("merge")
    decision.stop_jobs()
    stop_children(decision)


def stop_children(decision: Decision) -> None:
    order = CommandGiven(Command(verb=Verb.STOP), by=decision.mission.requester, at=decision.world.now)
    for child in decision.mission.family.children:
        if child.id is not None and child.stage not in ENDED:
            decision.emit(SendEvent(child.id, order))


def finish_stopping(decision: Decision) -> None:
    mission, state = decision.mission, decision.mission.state
    children_ended = all(child.stage in ENDED for child in mission.family.children if child.spawned)
    if isinstance(state, Stopping) and not mission.jobs and children_ended:
        end(decision, state.ending)


def end(decision: Decision, stage: EndStage) -> None:
    decision.enter(Ended(stage=stage))
    decision.record(f"Ended: {stage}")
    mission = decision.mission
    if stage is Stage.MERGED and mission.pull and (mission.branch.own or mission.kept):
        decision.emit(DeleteBranches())  # only now, when no job or child can push any more


def branches_deleted(decision: Decision, event: BranchesDeleted) -> None:
    decision.mission.branch.deleted = event.gone
    if event.gone:
        decision.record(f"Deleted after the merge: {', '.join(event.gone)}")
    for name, reason in event.kept.items():
        decision.record(f"Kept {name}: {reason}")
