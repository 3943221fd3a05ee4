"""Commands that stop a mission, or put a person's choice in place of its own."""

from launchrail_bot.missions.commands import Verb
from launchrail_bot.missions.decision import Decision
from launchrail_bot.missions.effects import SendControl
from launchrail_bot.missions.events import CommandGiven
from launchrail_bot.missions.handlers.registry import handles
from launchrail_bot.missions.messages import Topic
from launchrail_bot.missions.model import Rounds
from launchrail_bot.missions.stages import deploying, ending, racing, run_lifecycle
from launchrail_bot.missions.states import Reason, Stage
from launchrail_protocol.fleet import Control
from launchrail_protocol.results import FailureKind


@handles(Verb.STOP)
def stop(decision: Decision, event: CommandGiven) -> bool:
    if decision.mission.ended:
        return deploying.call_off(decision)
    ending.stop(decision, Stage.STOPPED)
    return True


@handles(Verb.INTERRUPT)
def interrupt(decision: Decision, event: CommandGiven) -> bool:
    job = decision.mission.code_job
    if job is None or job.runner is None or job.stopping or job.step != "code":
        return False
    if job.interrupt is None:
        job.interrupt = decision.next_number()
        decision.emit(SendControl(job.id, Control(number=job.interrupt, action="interrupt")))
    return True


@handles(Verb.TAKE)
def take(decision: Decision, event: CommandGiven) -> bool:
    mission = decision.mission
    if mission.ended or mission.delegates or mission.checks.only or mission.stage is Stage.WAITING:
        return False
    if mission.hold_reason in (FailureKind.SECRET, FailureKind.PROTECTED_PATH, Reason.TAKEN):
        return mission.hold_reason is Reason.TAKEN
    decision.release()
    mission.pending.takeover = True
    decision.stop_jobs()
    return True


@handles(Verb.PICK)
def pick(decision: Decision, event: CommandGiven) -> bool:
    mission, wanted = decision.mission, event.command.argument or ""
    if mission.kind != "race" or mission.ended or mission.code_job:
        return False
    candidates = mission.family.children
    heads = [each.work.head for each in candidates]
    candidate = next((each for each in candidates if each.name.casefold() == wanted.casefold()), None)
    if candidate is None or candidate.work.head is None or candidate.busy:
        decision.refuse(Topic.CANNOT_PICK, wanted)
    elif event.commit not in (None, candidate.work.head):
        decision.refuse(Topic.NEWER_COMMIT, commit=candidate.work.head)
    elif mission.pending.checkpoint or mission.work.head not in (None, *heads):
        decision.refuse(Topic.TOO_LATE_TO_PICK)
    else:
        decision.stop_jobs()
        racing.choose(decision, candidate)
        run_lifecycle.forget_crashes(mission, candidate.work.head)  # or one would hold the race at once
        mission.rounds, mission.branch.shown_in_pull = Rounds(), None
        decision.release()
    return True
