"""What a mission takes on, and what it lets go of, when a person tells it to go on."""

from launchrail_bot.missions.commands import Verb
from launchrail_bot.missions.decision import Decision
from launchrail_bot.missions.effects import RefreshPull, ShowCheck, ShowStatus
from launchrail_bot.missions.events import Commanded
from launchrail_bot.missions.model import Mission, Reason, Rounds, Stage
from launchrail_bot.missions.stages import branch, checking
from launchrail_bot.missions.wording.checks import checks_on

RESUMING = (Verb.WORK, Verb.RETRY, Verb.FIX, Verb.VERIFY)


def follow_rulebook(mission: Mission, event: Commanded) -> None:
    """Takes on the configuration as it is now, without making standing evidence stale for no cause."""
    fresh, old = event.rulebook, mission.rulebook
    if fresh is None:
        return
    idle = not mission.jobs and not mission.delegates
    commands_changed = fresh.config.recipe != old.config.recipe
    verify_anew = event.command.verb is Verb.VERIFY or mission.work.head is None
    renew = idle and event.command.verb in RESUMING and (commands_changed or verify_anew)
    config = fresh.config if renew else fresh.config.model_copy(update={"recipe": old.config.recipe})
    profile = fresh.profile if event.command.options.profile else old.profile
    commit = fresh.commit if renew else old.commit
    mission.rulebook = fresh.model_copy(update={"config": config, "commit": commit, "profile": profile})


def can_resume(mission: Mission) -> bool:
    if mission.published_as:
        return False
    return mission.stage is not Stage.MERGED and not (mission.parent and mission.stage is Stage.FINISHED)


def resume(decision: Decision, event: Commanded) -> None:
    """A person has spoken: the hold lifts, and the automatic rounds start afresh."""
    mission, options = decision.mission, event.command.options
    was = mission.hold.reason if mission.hold else None
    if options.agent and options.agent != mission.options.agent:
        mission.session = None
        mission.options = mission.options.model_copy(update={"model": None})
    given = {
        name: value
        for name in ("agent", "model", "profile", "on", "timeout")
        if (value := getattr(options, name))
    }
    mission.options = mission.options.model_copy(update=given)
    mission.rounds, mission.taking = Rounds(), False
    checking.forget_crashes(mission)
    had_ended = mission.ended
    if mission.hold or mission.ended:
        lift_hold(decision)
    if event.pull and event.pull.state == "open" and not mission.own_branch and not mission.code_job:
        mission.pull, mission.base = event.pull, event.pull.base
        branch.retarget(decision, event.pull.base_branch, event.pull.base)
        branch.move_head(decision, event.pull.head, by_person=True)
        branch.bring_in_base_if_asked(decision, event.command.text)
    elif mission.work.head and not mission.code_job and (had_ended or mission.local or was is Reason.TAKEN):
        decision.look(first=True)
    elif mission.can_start_afresh and (had_ended or was in (Reason.BAD_CONFIG, Reason.FORGE_REFUSED)):
        decision.look(first=True)  # the one at the end of its wait may have failed, or never come


def lift_hold(decision: Decision) -> None:
    """Whatever the forge refused meanwhile is tried again."""
    decision.release()
    if decision.mission.refusal is not None:
        decision.mission.refusal = None
        if not decision.mission.local:
            _show_again(decision)


def _show_again(decision: Decision) -> None:
    mission = decision.mission
    if mission.thread is not None:
        decision.emit(ShowStatus())
    for check in checks_on(mission, mission.work.head or ""):
        decision.emit(ShowCheck(name=check.name, commit=check.commit))
    if mission.pull and mission.own_branch:
        decision.emit(RefreshPull())
