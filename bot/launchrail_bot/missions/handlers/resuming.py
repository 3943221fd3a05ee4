"""What a mission takes on, and what it lets go of, when a person tells it to go on."""

from launchrail_bot.missions import checks
from launchrail_bot.missions.checks.change import Change
from launchrail_bot.missions.commands import Verb
from launchrail_bot.missions.decision import Decision
from launchrail_bot.missions.effects import RefreshPull, ShowCheck, ShowStatus
from launchrail_bot.missions.events import CommandGiven
from launchrail_bot.missions.messages import Topic
from launchrail_bot.missions.model import Mission, Rounds
from launchrail_bot.missions.stages import branch, run_lifecycle
from launchrail_bot.missions.states import Reason, Stage
from launchrail_protocol.results import FailureKind

BEFORE_THE_START = (
    Reason.BAD_CONFIG,
    Reason.FORGE_REFUSED,
    Reason.BASE_GONE,
    Reason.BASE_FAILS,
    FailureKind.SETUP,
)


def follow_config(mission: Mission, event: CommandGiven) -> None:
    """Takes on the configuration as it is now, without making standing evidence stale for no cause."""
    fresh, old = event.snapshot, mission.snapshot
    if fresh is None:
        return
    idle = not mission.jobs and not mission.delegates
    commands_changed = fresh.config.recipe != old.config.recipe
    verify_anew = event.command.verb is Verb.VERIFY or mission.work.head is None
    renew = idle and event.command.row.renews_config and (commands_changed or verify_anew)
    snapshot = fresh if renew else fresh.with_commands(old.commit, old.config.recipe)
    profile = fresh.profile if event.command.options.profile else old.profile
    mission.snapshot = snapshot.model_copy(update={"profile": profile})


def can_resume(mission: Mission) -> bool:
    if mission.published_as:
        return False
    return mission.stage is not Stage.MERGED and not (mission.parent and mission.stage is Stage.FINISHED)


def changes_base(mission: Mission, event: CommandGiven) -> bool:
    return event.command.options.base not in (None, mission.branch.base_name)


def objection(mission: Mission, event: CommandGiven) -> Topic | None:
    """Where an option cannot take effect on this mission now."""
    options = event.command.options
    if options.new:
        return Topic.NEW_NEEDS_TEXT
    if options.agent and (mission.kind == "candidate" or (mission.kind == "race" and mission.delegates)):
        return Topic.RACE_KEEPS_ITS_AGENTS
    if not changes_base(mission, event):
        return None
    if mission.pull and not (mission.branch.own and mission.stage is Stage.CLOSED):
        return Topic.BASE_IS_THE_PULLS
    if mission.parent is not None or (mission.delegates and mission.family.begun):
        return Topic.BASE_IS_SHARED
    if mission.code_job or (mission.stage is Stage.DELIVERING and mission.hold is None):
        return Topic.BASE_IS_IN_USE
    return None


def take_options(decision: Decision, event: CommandGiven) -> None:
    mission, options = decision.mission, event.command.options
    if options.base and event.base and changes_base(mission, event):
        mission.pull = None  # a closed one, whose base GitHub lets nobody change
        branch.change_base(decision, options.base, event.base)
    given = {name: value for name, value in options if value}
    if "priority" in options.model_fields_set:
        given["priority"] = options.priority
    given["paths"] = list(dict.fromkeys([*mission.options.paths, *options.paths]))
    if options.agent and options.agent != mission.options.agent:
        mission.conversation.session, given["model"] = None, options.model
    mission.options = mission.options.model_copy(update=given)


def resume(decision: Decision, event: CommandGiven) -> None:
    """A person has spoken: the hold lifts, and the automatic rounds start afresh."""
    mission = decision.mission
    was = mission.hold_reason
    take_options(decision, event)
    mission.rounds, mission.pending.takeover = Rounds(), False
    run_lifecycle.forget_crashes(mission)
    had_ended = mission.ended
    if mission.hold or mission.ended:
        lift_hold(decision)
    if event.pull and event.pull.state == "open" and not mission.branch.own and not mission.code_job:
        mission.pull = event.pull
        # With the same head, its evidence would go stale with every move of the base.
        if event.pull.head != mission.branch_head:
            mission.branch.base = event.pull.base
        branch.retarget(decision, event.pull.base_branch, event.pull.base)
        branch.move_head(decision, event.pull.head, by_person=True)
    elif mission.work.head and not mission.code_job and (had_ended or mission.local or was is Reason.TAKEN):
        decision.refresh(first=True)
    elif mission.can_start_afresh and (had_ended or was in BEFORE_THE_START):
        decision.refresh(first=True)  # the one at the end of its wait may have failed, or never come
    if event.command.row.pushes:
        branch.bring_in_base_if_asked(decision, event.command.text, event.pull)


def lift_hold(decision: Decision) -> None:
    """Whatever the forge refused meanwhile is tried again."""
    decision.release()
    if decision.mission.sync.refusal is not None:
        decision.mission.sync.refusal = None
        if not decision.mission.local:
            _show_again(decision)


def _show_again(decision: Decision) -> None:
    mission = decision.mission
    if mission.status_threads:
        decision.emit(ShowStatus())
    for verdict in checks.shown(Change.of(mission)):
        decision.emit(ShowCheck(name=verdict.name, commit=verdict.change.commit))
    if mission.pull and mission.branch.own:
        decision.emit(RefreshPull())
