"""A mission's wake-up time has come. What that means depends on what it was waiting for."""

from launchrail_bot.missions.decision import Decision
from launchrail_bot.missions.effects import SendEvent
from launchrail_bot.missions.events import BranchChanged
from launchrail_bot.missions.stages import admission, deploying, merging, run_lifecycle
from launchrail_bot.missions.states import Held, Hold, Merging, Reason, Waiting, Working
from launchrail_protocol.results import MAY_PASS


def woke(decision: Decision) -> None:
    mission = decision.mission
    deploying.send_those_due(decision)
    if mission.wake_at is None or mission.wake_at > decision.world.now:
        return
    mission.wake_at = None
    match mission.state:
        case Held(hold=Hold(reason=Reason.BUDGET)):
            decision.release()
        case Held(hold=Hold(reason=reason)) if reason in MAY_PASS:
            if decision.spend_round("going on after waiting for the model"):
                run_lifecycle.forget_crashes(mission)
                decision.release()
        case Waiting(blockers=blockers):
            for blocker in blockers:
                decision.emit(SendEvent(blocker.mission, BranchChanged()))
            decision.wake_in(admission.LOCAL_BLOCKER_SECONDS)
        case Merging() as state:
            merging.woke(decision, state)
        case Working() if mission.work.head:
            decision.refresh()
