"""What each command does to a mission that already exists."""

from dataclasses import replace

from launchrail_bot.missions import offers
from launchrail_bot.missions.commands import Verb
from launchrail_bot.missions.decision import Decision, World
from launchrail_bot.missions.effects import Respond
from launchrail_bot.missions.events import CommandGiven

# Importing them registers their handlers.
from launchrail_bot.missions.handlers import approvals, control, recheck, resuming, work  # noqa: F401
from launchrail_bot.missions.handlers.registry import HANDLERS
from launchrail_bot.missions.messages import Message, Topic
from launchrail_bot.missions.model import Mission
from launchrail_bot.missions.states import Stage
from launchrail_protocol.jobs import RunSpec


def handle_command(decision: Decision, event: CommandGiven) -> None:
    mission, verb = decision.mission, event.command.verb
    mission.conversation.thread = event.thread or mission.conversation.thread
    mission.conversation.quiet &= verb is Verb.STATUS
    if verb is Verb.STATUS:
        decision.emit(Respond(Message(Topic.STATUS)))
    elif mission.group and verb is not Verb.STOP:
        decision.refuse(Topic.ONLY_A_MERGE_GROUP)
    elif mission.question and verb not in (Verb.STOP, Verb.RETRY, Verb.APPROVE):
        decision.refuse(Topic.DOES_NOT_FIT, verb)
    elif mission.from_fork and not event.command.row.on_forks:
        decision.refuse(Topic.NOT_ON_FORKS)
    elif _has_lost(decision) and verb is not Verb.STOP:
        decision.refuse(Topic.RACE_IS_OVER)
    elif event.offer and (now := try_out(mission, event, decision.world)) and now.id != event.offer:
        resuming.follow_config(mission, event)  # so that the next look shows what is on offer
        decision.refuse(Topic.OFFER_CHANGED, verb, now.commit)
    elif objection := resuming.objection(mission, event):
        decision.refuse(objection)
    elif not (mission.stage is Stage.STOPPING and verb is Verb.STOP):
        _run_handler(decision, event)


def try_out(mission: Mission, event: CommandGiven, world: World) -> offers.Offer | None:
    """What the command would do. None where it would be refused."""
    trial = Decision(mission.working_copy(), world)
    handle_command(trial, replace(event, offer=offers.ANY_OFFER))
    return None if trial.refused else offers.made(mission, trial.mission, event.command.verb)


def _has_lost(decision: Decision) -> bool:
    race = decision.world.parent
    return decision.mission.kind == "candidate" and race is not None and race.family.assembled


def _run_handler(decision: Decision, event: CommandGiven) -> None:
    mission, verb = decision.mission, event.command.verb
    snapshot, handler = mission.snapshot, HANDLERS.get(verb)
    resuming.follow_config(mission, event)
    if mission.stage is Stage.STOPPING or handler is None or not handler(decision, event):
        mission.snapshot = snapshot
        outdated = event.commit is not None and event.commit in mission.branch.past_heads
        decision.refuse(Topic.EARLIER_COMMIT if outdated else Topic.DOES_NOT_FIT, verb)
        return
    if mission.config.recipe != snapshot.config.recipe:  # a local project's can change with no commit
        mission.checks.runs = [run for run in mission.checks.runs if not isinstance(run.spec, RunSpec)]
    if not decision.refused:
        decision.record(f"Command: {verb}", event.by.login)
