"""A mission has stopped only once its jobs and its children have."""

from launchrail_bot.missions.commands import Command, Verb
from launchrail_bot.missions.decision import Decision
from launchrail_bot.missions.effects import Tell
from launchrail_bot.missions.events import Commanded
from launchrail_bot.missions.model import ENDED, Stage


def stop(decision: Decision, ending: Stage) -> None:
    mission = decision.mission
    if ending is not Stage.MERGED:
        decision.call_off_merge(by_anyone=ending is Stage.STOPPED and mission.own_branch)
    mission.merge_queued, mission.merge_waits_for = False, None
    mission.stage, mission.ending = Stage.STOPPING, ending
    mission.hold = mission.wake_at = mission.refusal = None
    mission.looking = mission.close_pending = mission.taking = False
    mission.blockers = []
    for approval in mission.approvals:
        approval.lapsed |= approval.grant == "merge" and ending is not Stage.MERGED
    for job in mission.jobs:
        decision.stop_job(job)
    stop_children(decision)


def stop_children(decision: Decision) -> None:
    order = Commanded(Command(verb=Verb.STOP), by=decision.mission.requester, at=decision.world.now)
    for child in decision.mission.children:
        if child.id is not None and child.stage not in ENDED:
            decision.emit(Tell(child.id, order))


def finish_stopping(decision: Decision) -> None:
    mission = decision.mission
    if not mission.jobs and all(child.stage in ENDED for child in mission.children if child.spawned):
        end(decision, mission.ending)


def end(decision: Decision, stage: Stage) -> None:
    decision.mission.stage = stage
    decision.mission.wake_at = None
    decision.record(f"Ended: {stage}")
